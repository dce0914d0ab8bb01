use crate::estimator::{Estimate, Named};
use crate::trace::{Error, ErrorKind, Reader};
use crate::tree::Replay;

/// What each estimator said after each execution. Which executions are the checkpoints is known
/// only at the end, so all are kept, compactly.
pub(crate) struct History {
    elapsed: Vec<f64>,
    answers: Vec<Answers>,
}

#[derive(Clone, Default)]
struct Answers {
    totals: Vec<f64>,
    /// `low` and `high` as multiples of the total. Ends with the last answer that had a range.
    ranges: Vec<[f32; 2]>,
}

/// One estimator's answer at one checkpoint.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checkpoint {
    pub executions: u64,
    pub elapsed: f64,
    pub estimate: Estimate,
    pub truth: f64,
}

impl History {
    /// With `allow_incomplete`, the time that an unfinished trace got to stands in for the truth.
    pub(crate) fn record(
        reader: Reader<'_>,
        estimators: &[Named],
        allow_incomplete: bool,
    ) -> Result<Self, Error> {
        let mut estimators: Vec<_> = estimators.iter().map(Named::make).collect();
        let mut history = Self {
            elapsed: Vec::new(),
            answers: vec![Answers::default(); estimators.len()],
        };
        let mut replay = Replay::new(reader);
        while let Some(execution) = replay.next()? {
            history.elapsed.push(execution.elapsed());
            for (estimator, answers) in estimators.iter_mut().zip(&mut history.answers) {
                answers.push(estimator.estimate(&execution));
            }
        }
        replay.accept(allow_incomplete)?;
        if history.total() == 0.0 {
            let cause = "the total time is 0, so there is nothing to estimate";
            return Err(replay.reader.error(ErrorKind::Malformed, cause));
        }
        Ok(history)
    }

    pub(crate) fn executions(&self) -> u64 {
        self.elapsed.len() as u64
    }

    pub(crate) fn total(&self) -> f64 {
        self.elapsed[self.elapsed.len() - 1]
    }

    /// An estimator's answer after the first execution that reaches `percent` of the total time.
    pub(crate) fn at(&self, estimator: usize, percent: f64) -> Checkpoint {
        let truth = self.total();
        // No division, so that a tie between whole numbers is exact.
        let at = (self.elapsed).partition_point(|elapsed| 100.0 * elapsed < percent * truth);
        Checkpoint {
            executions: at as u64 + 1,
            elapsed: self.elapsed[at],
            estimate: self.answers[estimator].get(at),
            truth,
        }
    }
}

impl Answers {
    fn push(
        &mut self,
        Estimate {
            total, low, high, ..
        }: Estimate,
    ) {
        if low < high && total > 0.0 {
            self.ranges.resize(self.totals.len(), [1.0; 2]);
            self.ranges
                .push([low, high].map(|end| (end / total) as f32));
        }
        self.totals.push(total);
    }

    fn get(&self, at: usize) -> Estimate {
        let total = self.totals[at];
        let [low, high] = self.ranges.get(at).copied().unwrap_or([1.0; 2]);
        Estimate::new(total).with_range(total * f64::from(low), total * f64::from(high))
    }
}

impl Checkpoint {
    /// From 0 to 1: the smaller of estimate and truth over the larger.
    pub(crate) fn accuracy(&self) -> f64 {
        let ratio = self.estimate.total / self.truth;
        if ratio > 0.0 {
            ratio.min(1.0 / ratio)
        } else {
            0.0
        }
    }
}
