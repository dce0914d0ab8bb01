//! Probes that go down the reduction's tree at random (Knuth's method).

use crate::explore::diagnosis::Finding;
use crate::explore::runtime::{Ending, Executor, Program};
use crate::explore::schedule::{Evidence, Reduction};
use crate::explore::search::Tally;
use crate::explore::tape::Source;

pub(super) struct Descents<'a> {
    executor: Executor<'a>,
    reduction: Reduction,
    random: fastrand::Rng,
    by_port: Vec<Sightings>,
}

impl<'a> Descents<'a> {
    pub(super) fn new(program: Program<'a>) -> Self {
        // The messages of overtime would look like races.
        let mut executor = Executor::new(program);
        executor.patience = None;
        Self {
            executor,
            reduction: Reduction::default(),
            random: fastrand::Rng::with_seed(0),
            by_port: Vec::new(),
        }
    }

    /// A random leaf's time, over the chance of reaching that leaf.
    ///
    /// Whether a point has a late branch shows only when a run has gone on from it. So the probe
    /// runs to the end, goes over the points, and runs again whenever it turns into a late branch.
    pub(super) fn probe(&mut self, spent: &mut Tally) -> Result<f64, Finding> {
        self.executor
            .execution()
            .tape
            .load(Vec::new(), Source::Random(self.random.fork()));
        let (mut weight, mut settled) = (1.0, 0);
        // The tasks that were made to wait on a mere hint, and from which step.
        let mut guesses = Vec::new();
        'run: loop {
            let ending = self.executor.run(&mut self.reduction);
            if let Ending::Failed(failure) = ending {
                return Err(Finding::new(failure, self.executor.execution()));
            }
            let races = self.races_by_point();
            let execution = self.executor.execution();
            spent.count(&ending, execution);
            while let Some(point) = execution.tape.points.get(settled) {
                // How many options the late branch is worth. This sets only the variance.
                let (step, Sightings { proved, hinted }) = races[settled];
                let late = if proved > 0.0 {
                    proved
                } else {
                    hinted.min(1.0)
                } * 0.75;
                let all = late + f64::from(point.options);
                weight *= all;
                settled += 1;
                if self.random.f64() * all < late {
                    weight /= late;
                    guesses.extend((proved == 0.0).then(|| (execution.steps[step].task, step)));
                    execution.tape.go_late_at(settled - 1);
                    continue 'run;
                }
            }
            // If the hinted message never came, that branch is most likely not in the tree at all.
            let came = |&(task, from): &(_, usize)| {
                execution.steps[from..].iter().any(|step| step.task == task)
            };
            let is_real = guesses.iter().all(came);
            return Ok(if is_real {
                weight * Tally::time_of(execution) as f64
            } else {
                0.0
            });
        }
    }

    /// Each point's step and races. A hint counts as far as those on its port have been borne out.
    fn races_by_point(&mut self) -> Vec<(usize, Sightings)> {
        let execution = &*self.executor.execution();
        let mut by_point = vec![(0, Sightings::default()); execution.tape.points.len()];
        let ports = self.by_port.len().max(execution.network.port_count());
        self.by_port.resize(ports, Sightings::default());
        for race in self.reduction.races(execution, Evidence::Proof) {
            self.by_port[race.port].proved += 1.0;
            by_point[race.point].0 = race.step;
            by_point[race.point].1.proved += 1.0;
        }
        for race in self.reduction.races(execution, Evidence::Hint) {
            let port = &mut self.by_port[race.port];
            port.hinted += 1.0;
            by_point[race.point].0 = race.step;
            by_point[race.point].1.hinted += (port.proved + 1.0) / (port.hinted + 1.0);
        }
        by_point
    }
}

#[derive(Clone, Copy, Default)]
struct Sightings {
    proved: f64,
    hinted: f64,
}
