//! Starts a case's operations together, with small random delays. That works on any store.

use std::time::Duration;

use super::flight::Timing;
use crate::dice::Dice;

/// The timings of one try, for operations that take these `times` alone.
///
/// One operation leads. The others start with it, or at some moment of its run. In half of the
/// tries the leader is paused while they run, which widens the gap between two of its requests.
pub(super) fn timings(times: &[Duration], dice: &mut Dice) -> Vec<Timing> {
    let leader = dice.below(times.len());
    let is_paused = dice.percent(50);
    let mut part_of = |time: Duration| time.mul_f64(dice.below(1000) as f64 / 1000.0);
    let mut timings = vec![Timing::default(); times.len()];
    let moment = part_of(times[leader]);
    if is_paused {
        let others = times.iter().sum::<Duration>() - times[leader];
        timings[leader].pause = moment..moment + part_of(3 * others);
    }
    for follower in (0..times.len()).filter(|&op| op != leader) {
        if dice.percent(60) {
            timings[follower].delay = moment;
        }
    }
    timings
}
