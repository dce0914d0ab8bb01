//! Looks for the shortest story of a failure.

use std::time::{Duration, Instant};

use crate::explore::runtime::{Ending, Execution, Executor, Failure, Input, Program, Scheduler};
use crate::explore::schedule::{Follower, Reduction, Sampling, Script, causal_past};
use crate::explore::tape::Source;

/// The steps that each stage may spend. Steps, not time, so that the report is reproducible.
const STAGE_WORK: u64 = 150_000;

/// For programs whose steps are slow.
const STAGE_TIME: Duration = Duration::from_secs(3);

/// The steps of a failed run that belong in its story.
pub(super) fn relevant_steps(execution: &Execution, failure: &Failure) -> Vec<usize> {
    // Overtime begins only once all steps before it are taken.
    match failure.step().filter(|_| execution.overtime.is_none()) {
        Some(step) => causal_past(
            execution,
            step,
            matches!(
                failure,
                Failure::Panic {
                    observer: Some(_),
                    ..
                }
            ),
        ),
        None => (0..execution.steps.len()).collect(),
    }
}

/// The shortest script found that fails like `script`, which is what the result falls back on.
pub(super) fn shrink(program: Program<'_>, script: Script, failure: &Failure) -> Script {
    let mut executor = Executor::new(program);
    executor.checks = matches!(failure, Failure::Panic { step: None, .. });
    // A hanging execution uses up its whole limit in overtime, so shrink with a twentieth of that
    // limit. The result is checked with the full one.
    if matches!(failure, Failure::Hang) {
        executor.patience = executor.patience.map(|patience| patience.div_ceil(20));
    }
    let mut shrinker = Shrinker {
        executor,
        failure,
        best: script.clone(),
        size: (u32::MAX, 0),
        work: 0,
        since: Instant::now(),
    };
    shrinker.attempt(&mut Follower::plainly(&script));
    shrinker.simplify();
    // If the program is small enough to be searched to the end, the result is a true minimum.
    if !shrinker.search() {
        shrinker.sample();
    }
    shrinker.simplify();
    shrinker.best
}

struct Shrinker<'a> {
    executor: Executor<'a>,
    failure: &'a Failure,
    best: Script,
    /// Lines, then faults.
    size: (u32, usize),
    /// What the current stage has spent.
    work: u64,
    since: Instant,
}

impl Shrinker<'_> {
    fn simplify(&mut self) {
        self.begin_stage();
        'again: loop {
            for script in self.best.clone().simplifications() {
                if !self.may_go_on() {
                    return;
                }
                if self.attempt(&mut Follower::plainly(&script)) {
                    continue 'again;
                }
            }
            return;
        }
    }

    fn search(&mut self) -> bool {
        self.begin_stage();
        let mut reduction = Reduction::default();
        while self.may_go_on() {
            self.attempt(&mut reduction);
            if !self.executor.execution().tape.advance() {
                return true;
            }
        }
        false
    }

    fn sample(&mut self) {
        self.begin_stage();
        let mut sampling = Sampling::default();
        while self.may_go_on() {
            self.attempt(&mut sampling);
        }
    }

    fn begin_stage(&mut self) {
        (self.work, self.since) = (0, Instant::now());
        let execution = self.executor.execution();
        execution.tape.load(Vec::new(), Source::Suggestion);
        (execution.guide, execution.dice) = Default::default();
    }

    fn may_go_on(&self) -> bool {
        self.work < STAGE_WORK && self.since.elapsed() < STAGE_TIME
    }

    /// Makes one run, and keeps it if it is the best so far.
    fn attempt(&mut self, scheduler: &mut impl Scheduler) -> bool {
        let ending = self.executor.run(scheduler);
        let execution = &*self.executor.execution();
        self.work += u64::from(execution.work) + 1;
        let Ending::Failed(failure) = ending else {
            return false;
        };
        if !failure.is_like(self.failure) {
            return false;
        }
        let relevant = relevant_steps(execution, &failure);
        let counts = |&&step: &&usize| step < execution.scheduled_steps();
        let steps = || {
            relevant
                .iter()
                .filter(counts)
                .map(|&step| &execution.steps[step])
        };
        let is_faulty = |input: Input, crashed: bool| crashed || !input.is_free();
        let size = (
            steps().map(|step| step.events).sum(),
            steps()
                .filter(|step| is_faulty(step.input, step.crashed))
                .count(),
        );
        let is_better = size < self.size;
        if is_better {
            (self.best, self.size) = (Script::of(execution, relevant), size);
        }
        is_better
    }
}
