//! Follows shuttle's own depth-first scheduler, and changes none of its choices.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ::shuttle::scheduler::{DfsScheduler, Schedule, Scheduler, Task, TaskId};

use super::prober::{Prober, StepCounts};
use crate::estimator::Estimate;
use crate::live::{Fork, Memory, OverBudget, Progress, Recorder, Report, Sampler, blend, stop};

/// A shorter run has no use for an estimate, so its model is not probed.
const PROBE_AFTER: Duration = Duration::from_millis(500);
const SAMPLE_EVERY: u64 = 16;

pub(super) struct Watched {
    pub dfs: DfsScheduler,
    pub search: Rc<RefCell<Search>>,
}

impl Scheduler for Watched {
    fn new_execution(&mut self) -> Option<Schedule> {
        let mut search = self.search.borrow_mut();
        search.end_execution();
        let schedule = self.dfs.new_execution()?;
        search.begin_execution().then_some(schedule)
    }

    fn next_task(
        &mut self,
        runnable: &[&Task],
        current: Option<TaskId>,
        is_yielding: bool,
    ) -> Option<TaskId> {
        let next = self.dfs.next_task(runnable, current, is_yielding)?;
        let mut search = self.search.borrow_mut();
        search.steps.count(next);
        if runnable.len() > 1 {
            search.path.push(Fork {
                added: runnable.len() as u32,
                marked: runnable.len() as u32,
                finished: runnable.iter().take_while(|task| task.id() != next).count() as u32,
            });
        }
        Some(next)
    }

    fn next_u64(&mut self) -> u64 {
        self.dfs.next_u64()
    }
}

pub(super) struct Search {
    progress: Progress,
    memory: Memory,
    recorder: Option<Recorder>,
    /// `None` for a model that might notice the extra executions.
    prober: Option<Prober>,
    sampler: Sampler,
    began: Instant,
    next_tick: Duration,
    executions: u64,
    running: bool,
    /// These two are of the execution in progress, or else of the last one.
    path: Vec<Fork>,
    steps: StepCounts,
    over_budget: Option<OverBudget>,
}

impl Search {
    pub(super) fn new(
        progress: Progress,
        memory: Memory,
        recorder: Option<Recorder>,
        prober: Option<Prober>,
    ) -> Self {
        Self {
            sampler: progress.sampler(),
            progress,
            memory,
            recorder,
            prober,
            began: Instant::now(),
            next_tick: Progress::TICK,
            executions: 0,
            running: false,
            path: Vec::new(),
            steps: StepCounts::default(),
            over_budget: None,
        }
    }

    fn end_execution(&mut self) {
        if !std::mem::take(&mut self.running) {
            return;
        }
        if self.executions.is_multiple_of(SAMPLE_EVERY) {
            self.sampler.sample(&self.path, self.executions + 1);
        }
        self.executions += 1;
        self.memory.see(self.executions, &self.path);
        if let Some(recorder) = &mut self.recorder {
            recorder.record(&self.path, self.steps.total());
        }
    }

    /// Whether the search may go on.
    fn begin_execution(&mut self) -> bool {
        if self.began.elapsed() >= self.next_tick {
            self.over_budget = self.tick().err();
            self.next_tick = self.began.elapsed() + Progress::TICK;
        }
        self.path.clear();
        self.steps.clear();
        self.running = self.over_budget.is_none();
        self.running
    }

    fn tick(&mut self) -> Result<(), OverBudget> {
        self.recorder.iter_mut().for_each(Recorder::flush);
        if self.began.elapsed() >= PROBE_AFTER
            && let Some(prober) = &mut self.prober
            && prober.probe(self.executions, &self.steps).is_err()
        {
            self.progress.note(
                "the model failed under a random schedule, which is in the test's output; \
                 the search goes on to its own first failure",
            );
        }
        let estimate = (self.memory.estimate(self.executions)).or_else(|| self.estimate());
        self.progress.update(self.executions, estimate)
    }

    fn estimate(&self) -> Option<Estimate> {
        let done = self.executions as f64;
        let by_tree =
            (self.sampler.estimate()).map(|total| total.map(|total| (total - done).max(1.0)));
        let left = blend(
            by_tree,
            self.prober
                .as_ref()
                .and_then(|it| it.left_after(&self.path)),
        )?;
        Some(left.map(|left| done + left))
    }

    #[track_caller]
    pub(super) fn finish(mut self) {
        self.end_execution();
        if let Some(over) = &self.over_budget {
            match self.prober.as_mut().and_then(Prober::failure) {
                Some(failure) => {
                    Report::Failed.send();
                    std::panic::resume_unwind(failure)
                }
                None => stop(over),
            }
        }
        let exhausted = self
            .path
            .iter()
            .all(|fork| fork.finished + 1 == fork.marked);
        if exhausted && self.executions > 0 {
            if let Some(recorder) = self.recorder {
                recorder.finish();
            }
            self.memory.keep(self.executions);
            self.progress.finish(self.executions);
        } else {
            self.progress.stop_at_limit(self.executions);
        }
    }
}
