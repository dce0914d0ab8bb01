//! Estimates the size of a search from random runs, the probes. Each is an execution like any other,
//! and may run into a failure.
//!
//! There are two kinds. `descents` go down the reduction's tree, and are the more accurate where
//! tasks only exchange messages. With faults most late branches hang on a fault that a descent seldom
//! has, so it misses most of the tree. There, `walks` count the executions directly. With timeouts
//! alone either kind may be the better, and both are made.

mod descents;
mod odds;
mod walks;

use super::tally::Tally;
use crate::estimator::Estimate;
use crate::explore::diagnosis::Finding;
use crate::explore::runtime::Program;
use crate::live::Probes;
use descents::Descents;
use walks::{Freedom, Walks};

/// A search that has outlasted its estimate is taken to go on for at least this share of its length
/// so far, and the more the further off the estimate was, up to the second share.
const OVERTIME: (f64, f64) = (0.05, 9.0);

pub(in crate::explore) struct Prober<'a> {
    walks: Walks<'a>,
    descents: Descents<'a>,
    /// Known from the first probe on, which is a walk.
    freedom: Option<Freedom>,
    walked: u64,
    /// The descents' guesses at the search's time, and the walks' at its executions.
    times: Probes,
    counts: Probes,
    /// What the probes have cost.
    pub spent: Tally,
}

impl<'a> Prober<'a> {
    pub(in crate::explore) fn new(program: Program<'a>) -> Self {
        Self {
            walks: Walks::new(program),
            descents: Descents::new(program),
            freedom: None,
            walked: 0,
            times: Probes::default(),
            counts: Probes::default(),
            spent: Tally::default(),
        }
    }

    /// Makes the probes that a search of this many runs has earned. Their share of the runs falls
    /// from a third to under a hundredth after a million.
    pub(in crate::explore) fn catch_up(&mut self, runs: u64) -> Result<(), Finding> {
        while self.spent.runs < (runs / 2).min(8 * runs.isqrt()) {
            self.probe()?;
        }
        Ok(())
    }

    pub(super) fn probe(&mut self) -> Result<(), Finding> {
        let descends = match self.freedom {
            Some(Freedom::Messages) => true,
            Some(Freedom::Timeouts) => 2 * self.walked > self.spent.runs,
            Some(Freedom::More) | None => false,
        };
        if descends {
            self.times.add(self.descents.probe(&mut self.spent)?);
        } else {
            self.counts.add(self.walks.probe(&mut self.spent)?);
            self.walked += 1;
            self.freedom = self.freedom.max(Some(self.walks.freedom()));
        }
        Ok(())
    }

    /// How many executions there are, if they all take as long as those of `so_far`.
    pub(super) fn executions(&self, so_far: Tally) -> Option<Estimate> {
        let rate = so_far.executions() as f64 / so_far.time.max(1) as f64;
        let by_time = self
            .times
            .estimate()
            .map(|time| time.map(|time| rate * time));
        // Both kinds err by missing a rare and large part, so the larger is the likelier.
        let both = by_time.into_iter().chain(self.counts.estimate());
        both.max_by(|a, b| a.total.total_cmp(&b.total))
    }

    /// How many times as long as so far the whole search is.
    pub(in crate::explore) fn length(&self, search: Tally) -> Option<Estimate> {
        let done = Some(search.executions() as f64).filter(|&done| done > 0.0)?;
        let Estimate {
            total, low, high, ..
        } = self.executions(search)?.map(|all| all / done);
        let least = 1.0 + (1.0 / total - 1.0).clamp(OVERTIME.0, OVERTIME.1);
        Some(Estimate::new(total.max(least)).with_range(low.max(1.0), high.max(1.2 * least)))
    }
}
