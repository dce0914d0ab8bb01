//! The climb itself: from the leaf to the root, the size of each subtree on the path.

use super::search::{KEPT_OF_RECENT, Level, Search};
use super::weights::Weights;

/// The chance that an unmarked sibling will be marked. It is a constant, because nothing that
/// predicted it in one crate's tests did so in another's.
const CHANCE: f64 = 0.5;
/// The weights were fitted on no run much longer than this, so a longer run is treated as if it had
/// this many executions.
const MOST_EXECUTIONS: f64 = 1e6;

/// One node of the path. Times are in units of the mean execution.
struct Rung {
    /// All but the last of each, which depends on the climb so far.
    size_clues: [f64; 6],
    lean_clues: [f64; 5],
    /// The logarithms of two other guesses at the size of a sibling.
    peer: Option<f64>,
    last: Option<f64>,
    /// The logarithm of [`Level::recent`].
    recent: Option<f64>,
    finished_time: f64,
    /// How many are expected still to come.
    siblings: f64,
}

/// Everything that the weights are applied to.
pub(super) struct Outlook {
    /// From the leaf up.
    rungs: Vec<Rung>,
    time: f64,
    elapsed: f64,
    /// The odds, by two simpler estimates. One takes all marked siblings to be equally large.
    even: f64,
    by_power: f64,
    reduced: bool,
}

impl Outlook {
    /// Some time must have elapsed.
    pub(super) fn of(search: &Search) -> Self {
        let (levels, elapsed) = (&search.levels, search.elapsed / search.unit);
        let has_turned = |level: &Level| level.step.finished > 0;
        let first_turn = levels.iter().position(has_turned).unwrap_or(levels.len());
        let second_ratio = search.second_ratio.get().unwrap_or(0.0);
        let age = elapsed.min(MOST_EXECUTIONS).ln() / 5.0 - 1.0;
        let flag = |condition: bool| f64::from(u8::from(condition));

        let mut turns_above = levels.iter().filter(|level| has_turned(level)).count();
        let mut even_share = 1.0;
        let rung = |(depth, level): (usize, &Level)| {
            let step = level.step;
            let [added, marked, finished] = [step.added, step.marked, step.finished].map(f64::from);
            even_share = (finished + even_share) / marked;
            turns_above -= usize::from(has_turned(level));
            let (first, below) = (flag(!has_turned(level)), levels.get(depth + 1));
            Rung {
                size_clues: [
                    first * second_ratio,
                    first * added.ln(),
                    first * below.map_or(0.0, |below| (added / f64::from(below.step.added)).ln()),
                    (turns_above as f64).ln_1p(),
                    flag(step.marked > 1),
                    age,
                ],
                lean_clues: [
                    first * second_ratio,
                    1.0 / (1.0 + depth as f64),
                    flag(below.is_some_and(has_turned)),
                    (first_turn.saturating_sub(depth) as f64).ln_1p() / 2.0,
                    flag(step.marked > 1),
                ],
                peer: search.peers[depth].get().map(|log| log - search.unit.ln()),
                last: has_turned(level).then(|| (level.last / search.unit).max(0.25).ln()),
                recent: level.recent.get().map(|log| log - search.unit.ln()),
                finished_time: (level.child_began - level.began) / search.unit,
                siblings: marked - finished - 1.0 + CHANCE * (added - marked),
            }
        };
        let rungs = levels.iter().enumerate().rev().map(rung).collect();

        // The search works its way up its first path. The time so far is some power of the levels
        // that it has climbed, and the whole is taken to be the same power of all of them.
        let all = search.first_depth.max(first_turn) as f64 + 1.0;
        let climbed = all - first_turn as f64;
        let power = elapsed.ln() / climbed.ln_1p();
        let growth = (power * ((all + 1.0) / (climbed + 0.5)).ln()).min(30.0);
        Self {
            rungs,
            time: (search.time / search.unit).max(0.25),
            elapsed,
            even: odds(1.0 / even_share.max(1e-100)),
            by_power: odds(growth.exp()),
            reduced: search.reduced,
        }
    }

    /// [`growth`](Self::growth) by the power of the levels alone, which needs no weights.
    pub(super) fn growth_by_power(&self) -> f64 {
        self.by_power.exp().ln_1p()
    }

    /// The logarithm of the total time over the elapsed time.
    pub(super) fn growth(&self, weights: &Weights) -> f64 {
        // The logarithm of the size of the latest subtrees that were not first children.
        let (mut size, mut recent) = (self.time, 0.0);
        for rung in &self.rungs {
            let log = size.ln();
            if rung.last.is_some() {
                recent = (rung.recent).map_or(log, |before| log + KEPT_OF_RECENT * (before - log));
            }
            size += rung.finished_time;
            if rung.siblings == 0.0 {
                continue;
            }
            let over_child = |other: Option<f64>| other.map_or(0.0, |other| limited(other - log));
            let price = weigh(&rung.size_clues, over_child(rung.peer), &weights.size);
            // Another value of a load repeats the child's subtree. A preemption adds one that is more
            // like the last preemption's, however large the child has grown.
            let lean = match self.reduced {
                true => share(weigh(
                    &rung.lean_clues,
                    over_child(rung.last),
                    &weights.lean,
                )),
                false => 0.0,
            };
            let sibling = (log + (price + lean * (recent - log)).min(5.0)).exp();
            size = (size + rung.siblings * sibling).min(1e100);
        }
        let climbed = odds(size / self.elapsed);
        let others = [self.even, self.by_power].map(|other| limited(other - climbed));
        let blended = climbed + weigh(&others, limited(climbed), &weights.blend);
        blended.exp().ln_1p()
    }
}

/// The logarithm of the time left over the time elapsed, from the total over the time elapsed.
fn odds(times: f64) -> f64 {
    (times - 1.0).max(1e-4).ln()
}

fn weigh(clues: &[f64], last_clue: f64, weights: &[f64]) -> f64 {
    let clues = clues.iter().chain([&last_clue]);
    clues.zip(weights).map(|(clue, weight)| clue * weight).sum()
}

/// From log-odds to a number between 0 and 1.
fn share(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// About `x` near 0, and never beyond 3 either way, so that no one clue can run away.
pub(super) fn limited(x: f64) -> f64 {
    3.0 * x / (9.0 + x * x).sqrt()
}
