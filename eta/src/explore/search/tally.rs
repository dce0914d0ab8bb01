//! What a search has done so far.

use std::ops::AddAssign;

use crate::explore::runtime::{Ending, Execution};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::explore) struct Tally {
    pub complete: u64,
    /// Those that ended only beyond their budget of timeouts.
    pub overtime: u64,
    pub cut_off: u64,
    /// All runs, with those that the reduction began and that led to no new execution.
    pub runs: u64,
    pub time: u64,
}

impl Tally {
    /// A run's duration, in steps.
    pub(in crate::explore) fn time_of(execution: &Execution) -> u64 {
        u64::from(execution.work.max(1))
    }

    pub(in crate::explore) fn count(&mut self, ending: &Ending, execution: &Execution) {
        self.complete += u64::from(matches!(ending, Ending::Complete));
        self.overtime += u64::from(matches!(ending, Ending::Overtime));
        self.cut_off += u64::from(matches!(ending, Ending::CutOff));
        self.runs += 1;
        self.time += Self::time_of(execution);
    }

    pub(in crate::explore) fn executions(self) -> u64 {
        self.complete + self.overtime + self.cut_off
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.complete += other.complete;
        self.overtime += other.overtime;
        self.cut_off += other.cut_off;
        self.runs += other.runs;
        self.time += other.time;
    }
}
