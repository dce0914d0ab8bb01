//! `ETA_BUDGET`: when to give up on a run.

use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::HumanCount;

use super::process::setting;
use super::report::Report;
use super::stop::stop;
use super::time::{TimeLeft, span};

/// A run is stopped early only if even the low end of its range is this many times the budget.
/// Stopping a run that would have made it is the worse mistake, and estimates of real test suites
/// can be far too high. docs/estimators.md has the figures.
const MARGIN: f64 = 100.0;

pub(super) struct Budget {
    limit: Duration,
    /// What earlier explorations have used of it.
    used: Duration,
    /// Whether to stop a hopeless run before its time is up.
    gives_up: bool,
    /// Since when every estimate has said that the run is hopeless.
    hopeless_since: Option<Duration>,
}

impl Budget {
    #[track_caller]
    pub(super) fn from_env() -> Option<Self> {
        static FIRST_RUN: LazyLock<Instant> = LazyLock::new(Instant::now);
        let text = setting("ETA_BUDGET")?;
        let text = text.to_string_lossy();
        let mut budget = match humantime::parse_duration(text.trim()) {
            Ok(limit) => Self::new(limit),
            Err(why) => stop(format_args!(
                "ETA_BUDGET=`{text}` is not a duration such as 90s or 10m: {why}"
            )),
        };
        // In a turn, all of the test's models share the budget. If the search is saved for another
        // turn, the parent decides when to give up.
        if Report::is_wanted() {
            (budget.used, budget.gives_up) = (FIRST_RUN.elapsed(), setting("ETA_RESUME").is_none());
        }
        Some(budget)
    }

    fn new(limit: Duration) -> Self {
        Self {
            limit,
            used: Duration::ZERO,
            gives_up: true,
            hopeless_since: None,
        }
    }

    pub(super) fn limit(&self) -> Duration {
        self.limit
    }

    pub(super) fn never_give_up(&mut self) {
        self.gives_up = false;
    }

    pub(super) fn left(&self, elapsed: Duration) -> Duration {
        self.limit.saturating_sub(self.used + elapsed)
    }

    pub(super) fn must_stop(&mut self, elapsed: Duration, left: Option<TimeLeft>) -> bool {
        let at_least = left.map(|left| elapsed.as_secs_f64() + left.low);
        let hopeless = at_least.is_some_and(|total| total > MARGIN * self.limit.as_secs_f64());
        self.hopeless_since = hopeless.then(|| self.hopeless_since.unwrap_or(elapsed));
        // The first estimates are wild, and any one may be, so the verdict has to last: for a
        // hundredth of the budget, and at least a second.
        let patience = (self.limit / 100).max(Duration::from_secs(1));
        let confident = (self.hopeless_since).is_some_and(|since| elapsed >= since + patience);
        self.left(elapsed).is_zero() || (self.gives_up && confident)
    }
}

/// The run must stop and its test must fail, with this as the message.
#[derive(Clone, Debug)]
pub(crate) struct OverBudget {
    pub(super) limit: Duration,
    /// The time spent, including that of the earlier runs that this one resumed.
    pub(super) seconds: f64,
    pub(super) executions: u64,
    pub(super) left: Option<TimeLeft>,
    pub(super) saved_in: Option<PathBuf>,
}

impl fmt::Display for OverBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = humantime::format_duration(self.limit);
        write!(f, "the exploration cannot finish within ETA_BUDGET={limit}")?;
        if let Some(left) = self.left {
            write!(f, ": it would need {}", left.words(self.seconds, ""))?;
        }
        writeln!(
            f,
            "\nIt was stopped after {} and {} executions, none of which failed; the rest is \
             unchecked.",
            span(self.seconds),
            HumanCount(self.executions),
        )?;
        match &self.saved_in {
            Some(file) => write!(f, "Run the test again to go on from {}.", file.display()),
            None => write!(f, "Raise the budget, or make the model smaller."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which a budget of ten minutes stops a run, given the seconds left at each.
    fn stops_at(left: impl Fn(u64) -> Option<f64>) -> Option<u64> {
        let mut budget = Budget::new(Duration::from_secs(600));
        (0..1000).find(|&second| {
            let left = left(second).map(|likely| TimeLeft {
                likely,
                low: likely / 2.0,
                high: likely * 2.0,
                is_rising: false,
            });
            budget.must_stop(Duration::from_secs(second), left)
        })
    }

    #[test]
    fn a_hopeless_run_stops_early() {
        assert_eq!(stops_at(|_| Some(1e6)), Some(6));
    }

    #[test]
    fn passing_spikes_do_not_stop_a_run() {
        assert_eq!(
            stops_at(|s| Some(if s % 5 == 0 { 1.0 } else { 1e9 })),
            Some(600)
        );
    }

    #[test]
    fn a_run_without_an_estimate_stops_at_the_budget() {
        assert_eq!(stops_at(|_| None), Some(600));
    }
}
