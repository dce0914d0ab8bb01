//! What a running exploration shows, records and is limited by, whichever tool drives it.
//!
//! The parts are independent. A driver gets an [`Estimate`](crate::estimator::Estimate) of the
//! total number of executions from a [`Sampler`], from [`Probes`] or from a [`blend`] of both, and
//! hands it to [`Progress`] now and then. If there is a [`Recorder`], it gets every execution.

mod again;
mod budget;
mod display;
mod files;
mod fork;
mod memory;
mod probes;
mod process;
mod progress;
mod recorder;
mod report;
mod run;
mod sampler;
mod stop;
mod time;
mod trend;

pub(crate) use again::{Again, Role, polling_pause, same_test};
pub(crate) use budget::OverBudget;
#[cfg(feature = "cli")]
pub(crate) use display::Display;
pub(crate) use files::{checksum, write_whole};
pub(crate) use fork::Fork;
pub(crate) use memory::{Landmark, Memory};
pub(crate) use probes::{Probes, blend};
pub(crate) use process::{
    build_of, setting, target_folder, target_folder_of, test_name, this_build,
};
pub(crate) use progress::Progress;
pub(crate) use recorder::{Recorder, is_being_recorded};
pub(crate) use report::Report;
pub(crate) use run::{Run, Tool};
pub(crate) use sampler::Sampler;
pub(crate) use stop::stop;
pub(crate) use time::{TimeLeft, span};
pub(crate) use trend::Trend;
