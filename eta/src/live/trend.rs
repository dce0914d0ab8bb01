//! Whether an estimate can be believed yet.

use serde::{Deserialize, Serialize};

/// Compares the estimated total with what it was at a half to a quarter of the executions so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Trend {
    /// The executions done, and the estimate then. The second has at least twice those of the first.
    marks: [Option<(f64, f64)>; 2],
}

impl Trend {
    /// Takes in an estimate. True if it has grown faster than the square root of the work done.
    /// One that merely keeps ahead of the work grows as fast as that, and a settled one not at all.
    pub(super) fn is_rising(&mut self, done: f64, total: f64) -> bool {
        let [older, newer] = &mut self.marks;
        if newer.is_none_or(|(then, _)| done >= 2.0 * then) {
            *older = newer.replace((done, total));
        }
        older.is_some_and(|(then, estimate)| total / estimate > (done / then).sqrt())
    }
}

#[test]
fn an_estimate_is_rising_until_it_has_settled() {
    let mut trend = Trend::default();
    let mut at = |done: u32| trend.is_rising(done.into(), f64::from(done.min(100)) * 30.0);
    let rising = Vec::from_iter((1..2000).filter(|&done| at(done)));
    assert!((2..=100).all(|done| rising.contains(&done)));
    assert!(rising.iter().all(|&done| done < 400));
}
