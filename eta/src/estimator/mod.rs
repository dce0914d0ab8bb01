//! Estimators of an exploration's total time, and the trait for writing your own.
//!
//! An estimator is online. It is shown one finished execution at a time, with the tree as known so
//! far, and never a file's name, size or future.
//!
//! ```no_run
//! use eta::estimator::{Estimate, Estimator, Execution};
//! use eta::{Harness, Within};
//!
//! /// Takes the latest path to be typical of the whole tree.
//! struct Knuth;
//!
//! impl Estimator for Knuth {
//!     fn estimate(&mut self, execution: &Execution<'_>) -> Estimate {
//!         let choices = execution.path().map(|node| node.marked_children().max(1) as f64);
//!         Estimate::new(execution.time() * choices.product::<f64>())
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     Harness::new("tests/traces")
//!         .custom_estimator("knuth", || Knuth)
//!         .checkpoint(50, Within::factor(100.0))
//!         .run()
//! }
//! ```

mod climb;
mod fit;
mod named;
mod published;
#[cfg(test)]
mod tests;

pub use crate::tree::{Execution, Node};
pub(crate) use climb::{Forecast, Step};
pub(crate) use named::Named;

/// Estimates stop here, so that arithmetic on them stays finite.
const HUGE: f64 = 1e300;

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
}

impl Estimate {
    /// An estimate without a range: `low` and `high` are `total` too.
    pub fn new(total: f64) -> Self {
        Self {
            total,
            low: total,
            high: total,
        }
    }

    /// The same estimate with a range.
    #[must_use]
    pub fn with_range(self, low: f64, high: f64) -> Self {
        Self { low, high, ..self }
    }
}
