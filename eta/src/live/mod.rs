//! What a running exploration shows, records and is limited by, whichever tool drives it.
//!
//! The parts are independent. A driver gets an [`Estimate`](crate::estimator::Estimate) of the
//! total number of executions from a [`Sampler`], from [`Probes`] or from a [`blend`] of both, and
//! hands it to [`Progress`] now and then. If there is a [`Recorder`], it gets every execution.

mod budget;
mod display;
mod probes;
mod progress;
mod recorder;
mod sampler;

pub(crate) use budget::OverBudget;
#[cfg(feature = "cli")]
pub(crate) use display::Display;
pub(crate) use probes::{Probes, blend};
pub(crate) use progress::Progress;
pub(crate) use recorder::Recorder;
pub(crate) use sampler::Sampler;

/// A point of choice on the path of a depth-first search.
///
/// Children have no identity here but the order in which the search takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fork {
    /// The children that could be taken.
    pub added: u32,
    /// Those that the search has decided to take so far, `finished` and the current one included.
    pub marked: u32,
    /// Those that it took before the one on this path.
    pub finished: u32,
}

/// The running test's name, which the standard harness gives to its thread.
pub(crate) fn test_name() -> Option<String> {
    let thread = std::thread::current();
    thread
        .name()
        .filter(|&name| name != "main")
        .map(String::from)
}

/// The running program's name, without the hash that Cargo adds to a test binary.
fn program_name() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let name = program.file_stem().unwrap_or_default().to_string_lossy();
    match name.rsplit_once('-') {
        Some((name, hash)) if hash.len() == 16 => name.into(),
        _ => name.into(),
    }
}

/// An environment variable that is set to something.
fn setting(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
