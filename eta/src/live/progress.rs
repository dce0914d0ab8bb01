use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::HumanCount;

use super::budget::{Budget, OverBudget};
use super::display::Display;
use super::process::{program_name, test_name};
use super::report::Report;
use super::sampler::Sampler;
use super::time::{TimeLeft, span};
use super::trend::Trend;
use crate::estimator::Estimate;

/// The clock of one run: shows how far it is, holds it to `ETA_BUDGET`, and reports to `eta run`.
pub(crate) struct Progress {
    started: Instant,
    /// The time of the whole search, less that of this run.
    offset: f64,
    display: Display,
    budget: Option<Budget>,
    saved_in: Option<PathBuf>,
    max_executions: f64,
    max_seconds: f64,
    /// The tool looks at the clock once in this many executions.
    clock_interval: u64,
    is_unbounded: bool,
    /// Shown before the executions.
    other_count: String,
    pub trend: Trend,
}

impl Progress {
    /// How often a driver should call [`update`](Self::update).
    pub(crate) const TICK: Duration = Duration::from_millis(100);

    /// Call this on the test's own thread, which has its name. Panics if `ETA_BUDGET` is malformed.
    #[track_caller]
    pub(crate) fn start() -> Self {
        Report::Began.send();
        Self {
            started: Instant::now(),
            offset: 0.0,
            display: Display::new(test_name().unwrap_or_else(program_name)),
            budget: Budget::from_env(),
            saved_in: None,
            max_executions: f64::INFINITY,
            max_seconds: f64::INFINITY,
            clock_interval: 1,
            is_unbounded: false,
            other_count: String::new(),
            trend: Trend::default(),
        }
    }

    /// For a run that the user has told to stop at a limit, however much is left to explore.
    pub(crate) fn limited_to(self, executions: Option<usize>, time: Option<Duration>) -> Self {
        Self {
            max_executions: executions.map_or(f64::INFINITY, |limit| limit as f64),
            max_seconds: time.map_or(f64::INFINITY, |limit| limit.as_secs_f64()),
            ..self
        }
    }

    /// For a tool that goes on past its time limit until the next multiple of so many executions.
    pub(crate) fn looking_at_the_clock_every(self, executions: usize) -> Self {
        Self {
            clock_interval: executions.max(1) as u64,
            ..self
        }
    }

    /// Says whether this is a loom model that has no preemption bound.
    pub(crate) fn unbounded(self, is_unbounded: bool) -> Self {
        Self {
            is_unbounded,
            ..self
        }
    }

    /// An estimator that suits this run.
    pub(crate) fn sampler(&self) -> Sampler {
        Sampler::new(self.is_unbounded)
    }

    /// Notes that the search is saved in `file`. None of its time is then wasted, so it uses its
    /// whole budget even if it cannot finish.
    pub(crate) fn is_saved_in(&mut self, file: &Path) {
        self.saved_in = Some(file.into());
        self.budget.iter_mut().for_each(Budget::never_give_up);
    }

    /// Sets the time that the executions so far have taken, in this run or in those that it goes on
    /// from. Setting the run up counts towards the budget, but says nothing about its pace.
    pub(crate) fn count_from(&mut self, seconds: f64) {
        self.offset = seconds - self.started.elapsed().as_secs_f64();
    }

    /// The time of the whole search so far.
    pub(crate) fn seconds(&self) -> f64 {
        self.offset + self.started.elapsed().as_secs_f64()
    }

    pub(crate) fn budget_left(&self) -> Option<Duration> {
        (self.budget.as_ref()).map(|budget| budget.left(self.started.elapsed()))
    }

    /// Whether the next [`update`](Self::update) is sure to stop the run.
    pub(crate) fn is_out_of_time(&self) -> bool {
        self.budget_left() == Some(Duration::ZERO)
    }

    /// Whether the test itself has asked to stop at some number of executions, or after some time.
    pub(crate) fn has_a_limit(&self) -> bool {
        self.max_executions.is_finite() || self.max_seconds.is_finite()
    }

    /// The number of executions at which the test's own limits stop the run, as far as known now.
    pub(crate) fn last_execution(&mut self, executions: u64) -> u64 {
        if self.seconds() >= self.max_seconds {
            let next_look = (executions + 1).next_multiple_of(self.clock_interval);
            self.max_executions = self.max_executions.min(next_look as f64);
        }
        self.max_executions as u64
    }

    /// For a search whose work is better told by something else than its executions.
    pub(crate) fn also_show(&mut self, count: u64, things: &str) {
        self.other_count = format!("{} {things}, ", HumanCount(count));
    }

    /// Call this every tick or so, with the estimated total number of executions if there is one.
    pub(crate) fn update(
        &mut self,
        executions: u64,
        total: Option<Estimate>,
    ) -> Result<(), OverBudget> {
        let (elapsed, spent) = (self.started.elapsed(), self.seconds());
        let left = (total.filter(|_| executions > 0))
            .map(|total| self.time_left(executions as f64, spent, total));
        let share = left.map_or(0.0, |left| left.share(spent));
        let outlook = left.map_or("no estimate yet".into(), |left| left.status(spent));
        let status = format!(
            "{}{} executions, {outlook}",
            self.other_count,
            HumanCount(executions)
        );
        self.display.show(elapsed, share, status);
        match (self.budget.as_mut()).is_some_and(|budget| budget.must_stop(elapsed, left)) {
            true => Err(self.over_budget(executions, spent, left, self.saved_in.as_deref())),
            false => Ok(()),
        }
    }

    /// Reports that the budget stops the search at this point.
    pub(crate) fn over_budget(
        &self,
        executions: u64,
        seconds: f64,
        left: Option<TimeLeft>,
        saved_in: Option<&Path>,
    ) -> OverBudget {
        let report = Report::OverBudget {
            executions,
            seconds,
            left,
            is_saved: saved_in.is_some(),
        };
        report.send();
        OverBudget {
            limit: self.budget.as_ref().map_or(Duration::MAX, Budget::limit),
            seconds,
            executions,
            left,
            saved_in: saved_in.map(Path::to_owned),
        }
    }

    fn time_left(&mut self, done: f64, spent: f64, total: Estimate) -> TimeLeft {
        let interval = self.clock_interval as f64;
        let in_time = (self.max_seconds / spent * done).max(done + 1.0);
        let limit = ((in_time / interval).ceil() * interval).min(self.max_executions);
        let seconds = |total: f64| (total.min(limit) / done * spent - spent).max(0.0);
        TimeLeft {
            likely: seconds(total.total),
            low: seconds(total.low),
            high: seconds(total.high),
            is_rising: self.trend.is_rising(done, total.total.min(limit))
                || (total.is_vast && total.total < limit),
        }
    }

    /// A [`note`](Self::note) for when no run is in progress.
    pub(crate) fn note_for_this_test(text: &str) {
        Display::new(test_name().unwrap_or_else(program_name)).line(text);
    }

    /// Tells the user something now, past the test harness's capture.
    pub(crate) fn note(&self, text: &str) {
        self.display.line(text);
    }

    /// For a run that passes although it stopped at the user's own limit.
    pub(crate) fn stop_at_limit(self, executions: u64) {
        report_pass(executions, false);
        if self.display.has_shown() || self.budget.is_some() {
            let executions = HumanCount(executions);
            self.note(&format!(
                "incomplete: stopped at the test's own limit, after {executions} executions"
            ));
        }
    }

    /// For a run that explored everything. One that fails or is cut short just drops its progress.
    pub(crate) fn finish(self, executions: u64) {
        report_pass(executions, true);
        if self.display.has_shown() || self.saved_in.is_some() {
            let (executions, took) = (HumanCount(executions), span(self.seconds()));
            self.note(&format!("explored all {executions} executions in {took}"));
        }
    }

    /// For a shard that explored all that it was dealt.
    pub(crate) fn finish_part(self, shard: &str, executions: u64) {
        report_pass(executions, false);
        let (executions, took) = (HumanCount(executions), span(self.seconds()));
        self.note(&format!(
            "explored only a part, shard {shard}: {executions} executions in {took}; \
             the other shards must pass too"
        ));
    }
}

fn report_pass(executions: u64, is_complete: bool) {
    let report = Report::Passed {
        executions,
        is_complete,
    };
    report.send();
}
