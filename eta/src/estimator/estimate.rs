//! What an estimator is, and what it answers.

use crate::tree::Execution;

/// Estimates stop here, so that arithmetic on them stays finite.
pub(super) const HUGE: f64 = 1e300;

/// Guesses how long an exploration will take. Each value sees one exploration, from its start.
pub trait Estimator {
    /// Called after each execution, in order. Returns the estimate of the *total* time, the part
    /// that has elapsed included.
    fn estimate(&mut self, execution: &Execution<'_>) -> Estimate;
}

/// The estimated total time of an exploration, in the units of its trace.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The best guess.
    pub total: f64,
    /// The lower end of a range that should hold the truth at least four times in five.
    pub low: f64,
    /// The upper end of that range.
    pub high: f64,
    /// The run looks larger than any that the estimator knows, so this is likely too low.
    pub(crate) is_vast: bool,
}

impl Estimate {
    /// An estimate without a range: `low` and `high` are `total` too.
    pub fn new(total: f64) -> Self {
        Self {
            total,
            low: total,
            high: total,
            is_vast: false,
        }
    }

    /// The same estimate with a range.
    #[must_use]
    pub fn with_range(self, low: f64, high: f64) -> Self {
        Self { low, high, ..self }
    }

    /// A guess at the total with a wide range, for want of a measured one.
    pub(crate) fn roughly(total: f64, elapsed: f64) -> Self {
        super::climb::roughly(total, elapsed)
    }

    /// Changes the guess and both ends alike. `change` must keep their order.
    pub(crate) fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let total = change(self.total);
        Self { total, ..self }.with_range(change(self.low), change(self.high))
    }
}
