//! Runs relations against a subject: generates cases, confirms what fails, shrinks it and reports it.
//!
//! `search` is the one loop that does so, for a test, a hunt and the command alike. `session` is
//! the only caller of the subject.

mod case;
mod conditions;
mod confirm;
mod evidence;
mod executor;
mod extension;
mod failing;
mod long_list;
mod problem;
mod reference;
mod repeat;
mod search;
pub(crate) mod seed;
mod session;
mod shrink;
mod summary;
mod tally;
mod variety;

pub(crate) use case::Plan;
pub(crate) use evidence::{Evidence, Recurrence};
pub(crate) use executor::Executor;
pub(crate) use extension::{Extension, NoExtension, Together};
pub(crate) use failing::Trial;
pub(crate) use problem::{Culprit, Problem};
pub(crate) use search::{Caller, Quota, Trouble};
pub(crate) use session::Session;
pub(crate) use shrink::{Budget, Trail};
pub use summary::{Failure, FailureKind, Summary};
pub(crate) use tally::{Tally, Worth};
