use std::time::Instant;

use indicatif::HumanCount;

use super::budget::{Budget, OverBudget};
use super::display::{Display, span};
use crate::estimator::Estimate;

/// The clock of one run: shows how far it is, and holds it to `ETA_BUDGET`.
pub(crate) struct Progress {
    started: Instant,
    display: Display,
    budget: Option<Budget>,
}

/// In seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimeLeft {
    pub likely: f64,
    pub low: f64,
    pub high: f64,
}

impl Progress {
    /// Call this on the test's own thread, which has its name. Panics if `ETA_BUDGET` is malformed.
    #[track_caller]
    pub(crate) fn start() -> Self {
        Self {
            started: Instant::now(),
            display: Display::new(super::test_name().unwrap_or_else(super::program_name)),
            budget: Budget::from_env(),
        }
    }

    /// Call this every 20 to 200 ms, with the estimated total number of executions if there is one.
    pub(crate) fn update(
        &mut self,
        executions: u64,
        total: Option<Estimate>,
    ) -> Result<(), OverBudget> {
        let elapsed = self.started.elapsed();
        let done = executions as f64;
        let total = total.filter(|_| executions > 0);
        let left = total.map(|total| {
            let seconds = |total: f64| (total - done).max(0.0) * elapsed.as_secs_f64() / done;
            TimeLeft {
                likely: seconds(total.total),
                low: seconds(total.low),
                high: seconds(total.high),
            }
        });
        let share = total.map_or(0.0, |total| (done / total.total).min(0.99));
        self.display
            .show(elapsed, share, status(executions, share, left));
        match &mut self.budget {
            Some(budget) => budget.check(elapsed, executions, left),
            None => Ok(()),
        }
    }

    /// Tells the user something now, past the test harness's capture.
    pub(crate) fn note(&self, text: &str) {
        self.display.line(text);
    }

    /// For a run that explored everything. One that fails or is cut short just drops its progress.
    pub(crate) fn finish(self, executions: u64) {
        if self.display.has_shown() {
            let took = span(self.started.elapsed().as_secs_f64());
            self.note(&format!(
                "explored all {} executions in {took}",
                HumanCount(executions)
            ));
        }
    }
}

fn status(executions: u64, share: f64, left: Option<TimeLeft>) -> String {
    let executions = HumanCount(executions);
    let Some(left) = left else {
        return format!("{executions} executions, no estimate yet");
    };
    let percent = match 100.0 * share {
        ..0.1 => "<0.1".into(),
        percent @ ..10.0 => format!("{percent:.1}"),
        percent => format!("{percent:.0}"),
    };
    let [likely, low, high] = [left.likely, left.low, left.high].map(span);
    format!("{executions} executions, {percent}% done, about {likely} left ({low} to {high})")
}
