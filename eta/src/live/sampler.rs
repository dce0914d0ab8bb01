use super::Fork;
use crate::estimator::Estimate;

/// The default estimator, fed with the path of a depth-first search now and then.
#[derive(Default)]
pub(crate) struct Sampler {
    estimate: Option<Estimate>,
}

impl Sampler {
    /// `executions` is how many have ended, the one along `path` included.
    pub(crate) fn sample(&mut self, path: &[Fork], executions: u64) {
        let share = path.iter().rev().fold(1.0, |below, fork| {
            (f64::from(fork.finished) + below) / f64::from(fork.marked)
        });
        let done = executions as f64;
        let total = done / f64::max(share, 1e-200);
        let left = total - done;
        self.estimate = Some(Estimate::new(total).with_range(done + left / 3.0, done + left * 3.0));
    }

    /// The total number of executions.
    pub(crate) fn estimate(&self) -> Option<Estimate> {
        self.estimate
    }
}
