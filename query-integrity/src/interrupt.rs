//! Whether work has to stop: the user has asked the command to, or the time that the command gave
//! this thread is over. The library installs no signal handler and sets no deadline.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The message of a run or a statement that was stopped.
pub(crate) const MESSAGE: &str = "interrupted";

static IS_REQUESTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub(crate) fn request() {
    IS_REQUESTED.store(true, Ordering::Relaxed);
}

/// Runs `work`, to which passing `deadline` looks like an interrupt.
pub(crate) fn at<T>(deadline: Option<Instant>, work: impl FnOnce() -> T) -> T {
    let outer = DEADLINE.replace(deadline);
    let result = work();
    DEADLINE.set(outer);
    result
}

/// Until this thread's deadline.
pub(crate) fn time_left() -> Duration {
    DEADLINE.get().map_or(Duration::MAX, |deadline| {
        deadline.saturating_duration_since(Instant::now())
    })
}

pub(crate) fn is_requested() -> bool {
    IS_REQUESTED.load(Ordering::Relaxed) || time_left().is_zero()
}
