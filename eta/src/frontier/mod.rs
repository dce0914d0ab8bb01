//! What is left of a search, in a form that can be split, dealt out and saved.
//!
//! A [`Job`] is a path from the root, with the subtrees beside it that are still to be explored.
//! The frontier is the set of all jobs. `ETA_JOBS` has workers take from it, `ETA_SHARD` keeps a
//! part of it, and `ETA_RESUME` saves and loads it. A tool only has to be a [`Worker`]: to run a
//! job for a number of executions, and say what is left of it. [`search`] does the rest.
//!
//! None of this may change a test's verdict. `rehearsal` decides what is safe for a test, and
//! `model` and `turns` see to it that the test still gets to check what its model has stored.

mod folder;
mod job;
#[cfg(any(feature = "loom", feature = "shuttle"))]
pub(crate) mod model;
mod plan;
mod rehearsal;
mod search;
mod set;
mod shard;
mod store;
#[cfg(test)]
mod tests;
mod turns;
mod worker;

pub(crate) use job::{Branch, Job};
pub(crate) use plan::Plan;
pub(crate) use rehearsal::{is_skipped, say_once};
pub(crate) use search::search;
pub(crate) use turns::passed_in_turns;
pub(crate) use worker::{Slice, Stopped, Totals, Worker};
