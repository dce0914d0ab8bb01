//! Measures the tree by running the model under random schedules.
//!
//! One over the probability of a schedule is an unbiased guess at the number of schedules. Counting
//! only those that the search has yet to reach makes it a guess at what is left.

use std::any::Any;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use ::shuttle::scheduler::{DfsScheduler, Schedule, Scheduler, Task, TaskId};
use ::shuttle::{Config, Runner};

use crate::estimator::Estimate;
use crate::live::{Fork, Probes};

/// By this many, more probes would add little but memory.
const MOST: u64 = 20_000;

/// How many steps each task has taken in one execution.
#[derive(Clone, Default)]
pub(super) struct StepCounts(Vec<u32>);

impl StepCounts {
    pub(super) fn count(&mut self, task: TaskId) {
        let task = usize::from(task);
        if self.0.len() <= task {
            self.0.resize(task + 1, 0);
        }
        self.0[task] += 1;
    }

    pub(super) fn total(&self) -> u64 {
        self.0.iter().copied().map(u64::from).sum()
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    fn of(&self, task: TaskId) -> f64 {
        self.0
            .get(usize::from(task))
            .map_or(0.0, |&steps| steps.into())
    }
}

struct Probe {
    /// Which child it took at each fork.
    choices: Vec<u32>,
    weight: f64,
}

pub(super) struct Prober {
    model: Arc<dyn Fn() + Send + Sync>,
    config: Config,
    allow_random_data: bool,
    probes: Vec<Probe>,
    failure: Option<Box<dyn Any + Send>>,
}

impl Prober {
    pub(super) fn new(
        model: Arc<dyn Fn() + Send + Sync>,
        mut config: Config,
        allow_random_data: bool,
    ) -> Self {
        config.max_time = None;
        Self {
            model,
            config,
            allow_random_data,
            probes: Vec::new(),
            failure: None,
        }
    }

    /// Keeps the probes at about one for every fifty executions. Fails once, if the model does.
    pub(super) fn probe(&mut self, executions: u64, typical: &StepCounts) -> Result<(), ()> {
        let wanted = (32 + executions / 50).min(executions / 10).min(MOST);
        let missing = wanted.saturating_sub(self.probes.len() as u64);
        if missing == 0 || self.failure.is_some() {
            return Ok(());
        }
        let (results, finished) = channel();
        let walker = Walker {
            missing,
            random: fastrand::Rng::with_seed(self.probes.len() as u64),
            typical: typical.clone(),
            taken: StepCounts::default(),
            data: DfsScheduler::new(None, self.allow_random_data),
            allow_random_data: self.allow_random_data,
            probe: None,
            results,
        };
        // shuttle keeps its state per thread, so on another one a probe leaves no mark on the search.
        let (model, config) = (self.model.clone(), self.config.clone());
        let run = move || Runner::new(walker, config).run(move || model());
        self.failure = std::thread::spawn(run).join().err();
        self.probes.extend(finished.try_iter());
        self.failure.as_ref().map_or(Ok(()), |_| Err(()))
    }

    /// The number of executions that come after the one along `path`.
    pub(super) fn left_after(&self, path: &[Fork]) -> Option<Estimate> {
        let mut left = Probes::default();
        for probe in &self.probes {
            let ahead = (probe.choices.iter()).gt(path.iter().map(|fork| &fork.finished));
            left.add(if ahead { probe.weight } else { 0.0 });
        }
        left.estimate()
    }

    /// The model's panic, if a probe met one.
    pub(super) fn failure(&mut self) -> Option<Box<dyn Any + Send>> {
        self.failure.take()
    }
}

struct Walker {
    missing: u64,
    random: fastrand::Rng,
    typical: StepCounts,
    taken: StepCounts,
    /// Gives the model the same random data as the search does.
    data: DfsScheduler,
    allow_random_data: bool,
    probe: Option<Probe>,
    results: Sender<Probe>,
}

impl Scheduler for Walker {
    fn new_execution(&mut self) -> Option<Schedule> {
        if let Some(probe) = self.probe.take() {
            let _ = self.results.send(probe);
        }
        self.missing = self.missing.checked_sub(1)?;
        self.probe = Some(Probe {
            choices: Vec::new(),
            weight: 1.0,
        });
        self.taken.clear();
        self.data = DfsScheduler::new(None, self.allow_random_data);
        self.data.new_execution()
    }

    fn next_task(&mut self, runnable: &[&Task], _: Option<TaskId>, _: bool) -> Option<TaskId> {
        // Among independent tasks, odds in proportion to the steps that each has left make every
        // schedule equally likely, and every guess exact. Even odds would nearly always guess low.
        let odds = |task: &&Task| (self.typical.of(task.id()) - self.taken.of(task.id())).max(1.0);
        let all: f64 = runnable.iter().map(odds).sum();
        let mut ticket = self.random.f64() * all;
        let drawn = runnable.iter().position(|task| {
            ticket -= odds(task);
            ticket < 0.0
        });
        let choice = drawn.unwrap_or(runnable.len() - 1);
        if let Some(probe) = self.probe.as_mut().filter(|_| runnable.len() > 1) {
            probe.choices.push(choice as u32);
            probe.weight *= all / odds(&runnable[choice]);
        }
        self.taken.count(runnable[choice].id());
        Some(runnable[choice].id())
    }

    fn next_u64(&mut self) -> u64 {
        self.data.next_u64()
    }
}
