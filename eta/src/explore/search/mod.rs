//! The ways to go through a program's executions.
//!
//! - `tree`: one of each class of equivalent executions, on all cores, with an estimate;
//! - `parts`: the same as a shard, or in several sittings;
//! - `states`: each state once, in place of `tree`;
//! - `deepening`: `tree` or `states` with ever more faults;
//! - `samples`: random executions, on their own or beside the others;
//! - `other_orders`: the random ones that end each search.

mod deepening;
mod other_orders;
mod parts;
mod pool;
mod prober;
mod samples;
mod scout;
mod states;
mod tally;
mod tree;
mod walker;

use std::time::Instant;

use super::diagnosis::Finding;
use super::runtime::{Goals, Program};
use super::settings::{Extent, Settings};
use crate::estimator::Estimate;
use crate::frontier::Plan;
use crate::live::{Progress, Run, setting};
pub(super) use other_orders::Company;
#[cfg(test)]
pub(super) use prober::Prober;
pub(super) use tally::Tally;

/// Why a search stopped short.
pub(super) enum Stop {
    Found(Finding),
    /// With its report ready.
    Refused(String),
    /// A setting in the environment, such as `ETA_BUDGET`, stopped the search, so the program has
    /// no verdict. Holds the message.
    Interrupted(String),
    /// A turn is over. The rest of the test runs, and the next turn goes on with the search.
    Paused,
    /// The test's own time is up, which is no failure.
    OutOfTime,
}

/// What a search has covered.
#[derive(Default)]
pub(super) struct Coverage {
    pub tally: Tally,
    pub goals: Goals,
    pub states: Option<u64>,
    /// Every execution was covered.
    pub is_complete: bool,
    pub is_shard: bool,
    /// Every execution with at most this many faults was covered.
    pub fault_bound: Option<u32>,
    /// How many executions there are in all, if only samples were run.
    pub estimated_executions: Option<f64>,
    pub company: Company,
}

/// Shows a search's progress, and stops it when its time is up.
struct Clock {
    progress: Progress,
    deadline: Option<Instant>,
    /// The executions of the searches that came before this one in the same exploration.
    earlier: u64,
}

impl Clock {
    fn is_up(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn show(&mut self, executions: u64, total: Option<Estimate>) -> Result<(), Stop> {
        // One round of deepening does not know how many will follow.
        let total = match self.deadline {
            Some(_) => Some(Estimate::new(f64::MAX)),
            None => total,
        };
        (self.progress.update(self.earlier + executions, total))
            .map_err(|over| Stop::Interrupted(over.to_string()))
    }
}

#[track_caller]
pub(super) fn search(program: Program<'_>, plan: &Plan, run: &Run) -> (Coverage, Option<Stop>) {
    let (mut coverage, mut stop) = search_as_asked(program, plan, run);
    if matches!(stop, None | Some(Stop::OutOfTime)) {
        match other_orders::try_other_orders(program, coverage.tally) {
            Ok(company) => coverage.company = company,
            Err(failure) => stop = Some(failure),
        }
    }
    (coverage, stop)
}

#[track_caller]
fn search_as_asked(mut program: Program<'_>, plan: &Plan, run: &Run) -> (Coverage, Option<Stop>) {
    let (settings, progress) = (&mut program.settings, Progress::start());
    settings.threads = plan.jobs.or(settings.threads);
    let (executions, time) = match settings.extent {
        _ if plan.is_partial() && settings.is_divisible() => {
            return parts::search(program, plan, run, progress);
        }
        Extent::All => (None, None),
        Extent::Sample { executions, time } => (executions, time),
        Extent::Deepen(time) => (None, Some(time)),
    };
    match (plan.shard, settings.extent) {
        (None, _) => {}
        // The first shard has the samples that the test has without shards.
        (Some(shard), Extent::Sample { .. }) => settings.seed ^= (shard.number as u64 - 1) << 32,
        _ => progress.note(
            "ETA_SHARD does not divide `merge_states` or `deepen`, so each shard runs all of it",
        ),
    }
    let has_tree = !settings.merges_states && !matches!(settings.extent, Extent::Sample { .. });
    if !has_tree && setting("ETA_TRACE").is_some() {
        progress.note("ETA_TRACE records no trace of `merge_states` or `sample`");
    }
    if plan.resume.is_some() {
        progress.note(
            "ETA_RESUME cannot save `merge_states`, `sample` or `deepen`, so this starts over",
        );
    }

    let mut clock = Clock {
        progress: progress.limited_to(executions.map(|limit| limit as usize), time),
        deadline: time.and_then(|time| Instant::now().checked_add(time)),
        earlier: 0,
    };
    let (coverage, stop) = match settings.extent {
        Extent::All => exhaust(program, &mut clock),
        Extent::Sample { .. } => {
            samples::sample(program, executions.unwrap_or(u64::MAX), &mut clock)
        }
        Extent::Deepen(_) => deepening::deepen(program, &mut clock),
    };
    match stop {
        None if coverage.is_complete => clock.progress.finish(coverage.tally.executions()),
        None | Some(Stop::OutOfTime) => clock.progress.stop_at_limit(coverage.tally.executions()),
        Some(_) => {}
    }
    (coverage, stop)
}

#[track_caller]
fn exhaust(program: Program<'_>, clock: &mut Clock) -> (Coverage, Option<Stop>) {
    match program.settings.merges_states {
        true => states::search(program, clock),
        false => tree::search(program, clock),
    }
}

fn threads(settings: &Settings) -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    settings.threads.unwrap_or_else(cores)
}
