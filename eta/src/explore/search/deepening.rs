//! All executions with no fault, then with at most one, and so on.
//!
//! A bound on the sum of the faults is covered by searching each way to divide it among the kinds.
//! That repeats the smaller searches, but they are cheap beside the last.

use super::{Clock, Coverage, Stop, exhaust};
use crate::explore::runtime::Program;
use crate::explore::settings::Faults;

#[track_caller]
pub(super) fn deepen(program: Program<'_>, clock: &mut Clock) -> (Coverage, Option<Stop>) {
    let most = program.settings.faults;
    let mut all = Coverage::default();
    for bound in 0..=u32::MAX {
        for faults in divisions(bound, &most.to_array()) {
            let faults = Faults::from_array(faults.try_into().expect("one number for each kind"));
            let mut round = program;
            round.settings.faults = faults;
            round.settings.withholds_timeouts = faults.timeouts < most.timeouts;
            let (mut coverage, stop) = exhaust(round, clock);
            all.goals.merge(&coverage.goals);
            if stop.is_none() && faults == most {
                (coverage.goals, coverage.fault_bound) = (all.goals, Some(bound));
                return (coverage, None);
            }
            clock.earlier += coverage.tally.executions();
            // What a round cuts off for want of timeouts, a later round goes on with.
            if round.settings.withholds_timeouts {
                (coverage.tally.overtime, coverage.tally.cut_off) = (0, 0);
            }
            all.tally += coverage.tally;
            if stop.is_some() || clock.is_up() {
                return (all, stop);
            }
        }
        all.fault_bound = Some(bound);
    }
    (all, None)
}

/// Each list of numbers that add up to `sum`, none above its entry in `most`.
fn divisions(sum: u32, most: &[u32]) -> Vec<Vec<u32>> {
    let Some((&first, rest)) = most.split_first() else {
        return vec![Vec::new()];
    };
    let room = rest
        .iter()
        .fold(0u32, |room, &most| room.saturating_add(most));
    let with = |share| {
        divisions(sum - share, rest)
            .into_iter()
            .map(move |rest| [vec![share], rest].concat())
    };
    (sum.saturating_sub(room)..=sum.min(first))
        .rev()
        .flat_map(with)
        .collect()
}
