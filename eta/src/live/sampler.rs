use super::fork::Fork;
use crate::estimator::{Estimate, Forecast, Step};

/// The default estimator, fed with the path of a depth-first search now and then.
pub(crate) struct Sampler {
    forecast: Forecast,
    path: Vec<Step>,
    executions: u64,
}

impl Sampler {
    /// `is_unbounded` is for a loom model that has no preemption bound.
    pub(super) fn new(is_unbounded: bool) -> Self {
        Self {
            forecast: Forecast::new(is_unbounded),
            path: Vec::new(),
            executions: 0,
        }
    }

    /// `executions` is how many have ended, the one along `path` included.
    pub(crate) fn sample(&mut self, path: &[Fork], executions: u64) {
        self.path.clear();
        self.path.extend((0..).zip(path).map(|(depth, fork)| Step {
            node: depth,
            child: fork.finished,
            added: fork.added,
            marked: fork.marked,
            finished: fork.finished,
        }));
        let advance = |forecast: &mut Forecast| {
            forecast.advance(&self.path, executions as f64, 1.0, executions)
        };
        // When a search is split among workers, the path that stands for it can jump back.
        if executions < self.executions || !advance(&mut self.forecast) {
            self.forecast = Forecast::new(self.forecast.is_unbounded);
            advance(&mut self.forecast);
        }
        self.executions = executions;
    }

    /// The total number of executions.
    pub(crate) fn estimate(&self) -> Option<Estimate> {
        (self.executions > 0).then(|| self.forecast.estimate())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::trace::Input;
    use crate::tree::Replay;

    /// The path of each execution as loom's checkpoint has it: down to where it leaves the one before.
    fn paths(trace: &Input) -> Vec<Vec<Fork>> {
        let (mut replay, mut paths) = (Replay::new(trace.open().unwrap()), Vec::new());
        while let Some(execution) = replay.next().unwrap() {
            let choices = execution.path().filter(|node| node.added_children() > 1);
            let mut path = Vec::from_iter(choices.map(|node| Fork {
                added: node.added_children() as u32,
                marked: node.marked_children() as u32,
                finished: node.explored_children().saturating_sub(1) as u32,
            }));
            while path.pop_if(|fork| fork.finished == 0).is_some() {}
            paths.push(path);
        }
        paths
    }

    /// From one execution that is seen to the next.
    type Gaps = fn(usize) -> usize;
    const PLAIN_RUN: Gaps = |_| 100;
    /// Slices grow to their longest.
    const DIVIDED_RUN: Gaps = |seen| (3 * seen).clamp(1, 2000);

    /// The estimate over the truth, at seven checkpoints of each trace.
    fn errors(traces: &Path, gap: Gaps) -> Vec<Estimate> {
        let mut errors = Vec::new();
        for paths in Input::find(traces).unwrap().iter().map(paths) {
            for percent in [1, 5, 10, 25, 50, 75, 90] {
                let (mut sampler, last) = (Sampler::new(false), paths.len() * percent / 100);
                let seen = std::iter::successors(Some(0), |&seen| Some(seen + gap(seen)));
                for seen in seen.take_while(|&seen| seen < last).chain([last]) {
                    sampler.sample(&paths[seen], seen as u64 + 1);
                }
                let estimate = sampler.estimate().unwrap();
                errors.push(estimate.map(|total| total / paths.len() as f64));
            }
        }
        errors
    }

    fn accuracy(errors: &[Estimate]) -> f64 {
        let each = errors.iter().map(|it| it.total.min(it.total.recip()));
        100.0 * each.sum::<f64>() / errors.len() as f64
    }

    #[test]
    fn executions_that_go_unseen_cost_little_accuracy() {
        let trace = Path::new("tests/data/rwcache_3_2_2_pb3.trace.gz");
        let of_all = accuracy(&errors(trace, |_| 1));
        for gaps in [PLAIN_RUN, DIVIDED_RUN] {
            let of_some = accuracy(&errors(trace, gaps));
            assert!(of_some > 0.75 * of_all, "{of_some} against {of_all}");
        }
    }

    #[test]
    #[ignore = "needs a folder of loom traces"]
    fn live_accuracy() {
        let folder = std::env::var_os("ETA_CORPUS").expect("ETA_CORPUS names a folder of traces");
        for (run, gaps) in [("plain", PLAIN_RUN), ("divided", DIVIDED_RUN)] {
            let errors = errors(Path::new(&folder), gaps);
            let held = errors.iter().filter(|it| it.low <= 1.0 && 1.0 <= it.high);
            let mut widths = Vec::from_iter(errors.iter().map(|it| it.high / it.low));
            widths.sort_by(f64::total_cmp);
            println!(
                "{run}: accuracy {:.0}%, in range {}%, width {:.1}x, low end at most {:.0}x the truth",
                accuracy(&errors),
                100 * held.count() / errors.len(),
                widths[widths.len() / 2],
                errors.iter().map(|it| it.low).fold(0.0, f64::max),
            );
        }
    }
}
