//! Estimates from random walks down the tree.

use crate::estimator::Estimate;

/// With fewer probes than this, their spread says nothing.
const ENOUGH: f64 = 8.0;

/// The mean of independent, unbiased guesses at a number of executions, such as one over the
/// probability of a random walk from the root to a leaf.
#[derive(Clone, Debug, Default)]
pub(crate) struct Probes {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Probes {
    pub(crate) fn add(&mut self, guess: f64) {
        // The square must stay finite.
        let guess = guess.min(1e140);
        self.count += 1.0;
        self.sum += guess;
        self.squares += guess * guess;
    }

    pub(crate) fn estimate(&self) -> Option<Estimate> {
        if self.count < ENOUGH || self.sum == 0.0 {
            return None;
        }
        let mean = self.sum / self.count;
        let variance = (self.squares / self.count - mean * mean).max(0.0);
        // The second term stands for the rare, heavy guess that has not come up yet. For the same
        // reason the truth is more often above the mean than below.
        let error = (variance / self.count).sqrt() / mean + 1.0 / self.count;
        Some(Estimate::new(mean).with_range(mean / (1.5 * error).exp(), mean * (2.5 * error).exp()))
    }
}

/// Two estimates of the same total as one, in which the narrower range counts for more.
pub(crate) fn blend(a: Option<Estimate>, b: Option<Estimate>) -> Option<Estimate> {
    let (Some(a), Some(b)) = (a, b) else {
        return a.or(b);
    };
    let vagueness = |e: Estimate| (e.high / e.low).ln().powi(2) + 1e-9;
    let share = vagueness(b) / (vagueness(a) + vagueness(b));
    let mix = |a: f64, b: f64| a.powf(share) * b.powf(1.0 - share);
    Some(Estimate::new(mix(a.total, b.total)).with_range(mix(a.low, b.low), mix(a.high, b.high)))
}
