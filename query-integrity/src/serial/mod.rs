//! The relation `serial`: operations that run at once give the replies and the final state of some
//! order of them, one at a time.
//!
//! `choice` picks the next `case`, and `outcomes` runs its serial orders. `together` or `orders`
//! then runs its operations at once, as `examiner` decides. `shrink` and `report` take a failure.

mod case;
mod choice;
mod examiner;
mod flight;
mod operations;
mod orders;
mod outcomes;
mod printed;
mod report;
mod rig;
mod sequencer;
mod shrink;
mod tally;
mod threads;
mod together;

pub(crate) use case::Case;
pub(crate) use choice::{Chooser, Next};
pub(crate) use examiner::{Effort, Examiner, Race};
pub(crate) use flight::Flight;
pub use operations::Operations;
pub(crate) use outcomes::{Harm, Serial};
pub(crate) use report::Report;
pub(crate) use rig::{Rig, Stop};
pub(crate) use sequencer::{Decision, Event, Order, Sequencer, Trace, What};
