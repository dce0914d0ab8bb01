//! The random runs beside a search of the tree: probes for its estimate, and samples.
//!
//! A depth-first search stays near where it began, and these find the bugs elsewhere.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::prober::Prober;
use super::samples::Sampler;
use super::{Stop, Tally};
use crate::estimator::Estimate;
use crate::explore::runtime::Program;
use crate::live::Progress;

/// Random runs get half of the time, until they have had this many seconds of a search that is
/// estimated to take `whole`. So they cost a search that finishes little. The second part is for a
/// search of some ten seconds, whose 4% would be too few runs to find much.
fn allowance(whole: f64) -> f64 {
    0.04 * whole + (0.1 * (whole - 1.0)).clamp(0.0, 1.0)
}

/// On the first thread, one in so many of them is a probe.
const PROBE_EVERY: u64 = 4;

/// What the scouts of one search share.
pub(super) struct Orders {
    began: Instant,
    /// The microseconds that each may have spent.
    allowance: AtomicU64,
    next_sample: AtomicU64,
}

impl Orders {
    pub(super) fn new() -> Self {
        Self {
            began: Instant::now(),
            allowance: AtomicU64::new(0),
            next_sample: AtomicU64::new(0),
        }
    }

    /// For a search that goes on from an earlier one, which has run the first samples.
    pub(super) fn skip_samples_below(&self, number: u64) {
        self.next_sample.fetch_max(number, Relaxed);
    }
}

/// One worker's random runs.
pub(super) struct Scout<'a> {
    orders: &'a Orders,
    sampler: Sampler<'a>,
    prober: Prober<'a>,
    /// Whether it has been asked for an estimate, as only the first worker's is.
    probes: bool,
    runs: u64,
    spent: Duration,
}

impl<'a> Scout<'a> {
    pub(super) fn new(program: Program<'a>, orders: &'a Orders) -> Self {
        Self {
            orders,
            sampler: Sampler::new(program),
            prober: Prober::new(program),
            probes: false,
            runs: 0,
            spent: Duration::ZERO,
        }
    }

    /// Makes the random runs that are due.
    pub(super) fn roam(&mut self) -> Result<(), Stop> {
        let allowance = Duration::from_micros(self.orders.allowance.load(Relaxed));
        let due = allowance.min(self.orders.began.elapsed() / 2);
        // A long backlog must not keep the search from its clock.
        let due = due.min(self.spent + Progress::TICK);
        while self.spent < due {
            let began = Instant::now();
            self.runs += 1;
            if self.probes && self.runs.is_multiple_of(PROBE_EVERY) {
                self.prober.probe().map_err(Stop::Found)?;
            } else {
                self.sampler
                    .run(self.orders.next_sample.fetch_add(1, Relaxed))?;
            }
            self.spent += began.elapsed();
        }
        Ok(())
    }

    /// Sets the allowance for random runs. Returns the executions that the search would count if
    /// it went on at its mean rate so far until its estimated end. `own_runs` are this worker's.
    pub(super) fn estimate(
        &mut self,
        search: Tally,
        own_runs: u64,
    ) -> Result<Option<Estimate>, Stop> {
        let began = Instant::now();
        self.probes = true;
        self.prober.catch_up(own_runs).map_err(Stop::Found)?;
        self.spent += began.elapsed();

        let (elapsed, random) = (
            self.orders.began.elapsed().as_secs_f64(),
            self.spent.as_secs_f64(),
        );
        let seconds = (self.prober.length(search))
            .map(|length| length.map(|times| times * (elapsed - random)));
        let allowed = seconds.map_or(elapsed / 4.0, |seconds| allowance(seconds.total));
        self.orders.allowance.store((1e6 * allowed) as u64, Relaxed);
        let rate = search.executions() as f64 / elapsed;
        Ok(seconds.map(|seconds| {
            seconds.map(|seconds| rate * (seconds + random.max(allowance(seconds))))
        }))
    }
}
