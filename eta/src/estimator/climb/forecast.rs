//! Turns the climb's answers, which jump about, into a steady estimate with a range.

use super::outlook::{Outlook, limited};
use super::search::{Search, Step};
use super::weights::{self, Weights};
use crate::estimator::estimate::Estimate;

/// The climb is made again once the elapsed time has grown by this share of itself, or of what is left.
const STALE: f64 = 0.005;
/// How far an answer is drawn towards the mean of the earlier ones.
const MEMORY: f64 = 0.2;
/// The range is fitted to traces, in which every execution is seen. A live search's is this much wider.
const LIVE_WIDENING: f64 = 1.25;
/// In no recorded loom run without a preemption bound was [`Search::compounded`] this far too high.
const COMPOUNDING_ERROR: f64 = 15.0;
/// In the corpus, [`Outlook::growth_by_power`] is this far above the climb once in 2,000 times.
const POWER_EXCESS: f64 = 2.0;

/// The default estimator for a depth-first search, which may be seen only now and then.
pub(crate) struct Forecast {
    pub(super) search: Search,
    /// For a search without reduction, and for one with it.
    pub(super) weights: [Weights; 2],
    /// Known to have no preemption bound, which a trace does not say.
    pub is_unbounded: bool,
    latest: Option<Latest>,
}

#[derive(Clone, Copy)]
struct Latest {
    elapsed: f64,
    /// The logarithm of the total as recent climbs had it. Older ones fade as the elapsed time grows.
    mean: f64,
    estimate: Estimate,
}

impl Default for Forecast {
    fn default() -> Self {
        Self {
            search: Search::default(),
            weights: [weights::UNREDUCED, weights::REDUCED],
            is_unbounded: false,
            latest: None,
        }
    }
}

impl Forecast {
    /// For a live search, of which only a few executions are seen.
    pub(crate) fn new(is_unbounded: bool) -> Self {
        let mut forecast = Self {
            is_unbounded,
            ..Self::default()
        };
        for weights in &mut forecast.weights {
            weights.range = weights.range.map(|side| LIVE_WIDENING * side);
        }
        forecast
    }

    /// Takes in the path of an execution that has just ended, in `time`, as the last of `executions`.
    /// Returns `false` if the order is not depth-first.
    pub(crate) fn advance(
        &mut self,
        path: &[Step],
        elapsed: f64,
        time: f64,
        executions: u64,
    ) -> bool {
        if !self.search.advance(path, elapsed, time, executions) {
            return false;
        }
        let is_stale = |latest: Latest| {
            elapsed - latest.elapsed
                >= STALE * latest.elapsed.min(latest.estimate.total - latest.elapsed)
        };
        if self.search.unit.is_normal() && self.latest.is_none_or(is_stale) {
            self.climb();
        }
        true
    }

    pub(crate) fn estimate(&self) -> Estimate {
        let elapsed = self.search.elapsed;
        let estimate = self
            .latest
            .map_or(Estimate::new(elapsed), |latest| latest.estimate);
        estimate.with_range(estimate.low.max(elapsed), estimate.high)
    }

    fn climb(&mut self) {
        let weights = &self.weights[usize::from(self.search.reduced)];
        let elapsed = self.search.elapsed;
        let outlook = Outlook::of(&self.search);
        let climbed = outlook.growth(weights);
        let mut fresh = climbed;
        // The weights come from runs that finished, and cannot see that a run is vast.
        if self.search.reduced {
            fresh = fresh.max(outlook.growth_by_power() - POWER_EXCESS);
        }
        if self.is_unbounded {
            fresh = fresh.max((self.search.compounded() - COMPOUNDING_ERROR) / 2.0);
        }
        let total = elapsed.ln() + fresh;
        let mean = (self.latest).map_or(total, |l| total + (l.mean - total) * l.elapsed / elapsed);
        let remembered = (mean - elapsed.ln()).clamp(fresh / 2.0, fresh * 2.0);
        let growth = fresh + MEMORY * limited(remembered - fresh);
        let estimate = Estimate {
            is_vast: fresh > climbed,
            ..ranged(growth, elapsed, weights.range)
        };
        self.latest = Some(Latest {
            elapsed,
            mean,
            estimate,
        });
    }
}

/// How the error in a logarithm of total over elapsed time grows with that logarithm.
pub(super) fn spread(growth: f64) -> f64 {
    (growth + growth * growth / 20.0).sqrt()
}

fn ranged(growth: f64, elapsed: f64, [below, above]: [f64; 2]) -> Estimate {
    let total = |growth: f64| elapsed * growth.clamp(0.0, 400.0).exp();
    let spread = spread(growth);
    Estimate::new(total(growth)).with_range(
        total(growth - below * spread),
        total(growth + above * spread),
    )
}

/// Another estimator's answer, with a wide range.
pub(in crate::estimator) fn roughly(total: f64, elapsed: f64) -> Estimate {
    let growth = if total > elapsed {
        (total / elapsed).ln().min(400.0)
    } else {
        0.0
    };
    ranged(growth, elapsed, [0.8, 1.5])
}
