//! A statement that a hunt had to give up because its own time was over.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use crate::interrupt;
use crate::subject::{Gap, Why};

/// On a case's few rows, a statement that has run for this long may well never end.
const SUSPICIOUS: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub(crate) struct Stall(OnceCell<Gap>);

impl Stall {
    /// Takes a statement that was `started` and has failed.
    pub(crate) fn note(&self, started: Instant, statement: impl FnOnce() -> String) {
        if interrupt::time_left().is_zero() && started.elapsed() > SUSPICIOUS {
            let seconds = started.elapsed().as_secs_f32();
            let what = || {
                format!(
                    "whether `{}` hangs, which had run for {seconds:.0} seconds",
                    statement()
                )
            };
            self.0.get_or_init(|| Gap::new(what(), Why::TimeRanOut));
        }
    }

    pub(crate) fn gap(&self) -> Option<Gap> {
        self.0.get().cloned()
    }
}
