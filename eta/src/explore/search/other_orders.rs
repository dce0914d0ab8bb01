//! A few random runs at the end of every search, in orders that the search skipped as equivalent.
//!
//! The search relies on tasks sharing nothing. If they share a lock or a cell after all, these runs
//! are where it can show.

use std::time::{Duration, Instant};

use super::{Stop, Tally};
use crate::explore::diagnosis::Finding;
use crate::explore::runtime::{Ending, Execution, Executor, Input, Program, Scheduler};
use crate::explore::schedule::{Follower, Sampling, Script};

/// The least number of samples, and for how many runs of the search one more is added. The second
/// pair is for a program with a `World::at_end` check, which suggests that its tasks write to
/// shared variables.
const SAMPLES: (u64, u64) = (24, 200);
const SAMPLES_WITH_SHARED_CHECK: (u64, u64) = (200, 2);
const MOST_SAMPLES: u64 = 10_000;
const MOST_TIME: Duration = Duration::from_secs(1);
/// A sample starts its tasks in the order of their spawning, so the first few are also run backwards.
const REVERSED: u64 = 8;

/// How much the tasks interacted in the samples, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::explore) enum Company {
    #[default]
    OneTask,
    /// They send nothing, and tell no observer of anything.
    Silent,
    NeverMet,
    /// One has received another's message, or they have taken turns at an observer.
    Met,
}

pub(super) fn try_other_orders(program: Program<'_>, search: Tally) -> Result<Company, Stop> {
    let (mut executor, mut sampling) = (Executor::new(program), Sampling::default());
    // Use seeds far from those of the samples that ran beside the search, so as not to repeat them.
    sampling.seed = fastrand::Rng::with_seed(!program.settings.seed).u64(..);
    let (began, mut company) = (Instant::now(), Company::OneTask);
    for number in 0..MOST_SAMPLES {
        run(&mut executor, &mut sampling)?;
        let execution = executor.execution();
        company = company.max(company_in(execution));
        let (fewest, runs_for_one) = match execution.has_shared_check {
            true => SAMPLES_WITH_SHARED_CHECK,
            false => SAMPLES,
        };
        if number < REVERSED {
            execution.dice = None;
            let reversed = Script::reversed(execution);
            run(&mut executor, &mut Follower::exact(&reversed))?;
        } else if number >= fewest.max(search.runs / runs_for_one) || began.elapsed() > MOST_TIME {
            break;
        }
    }
    Ok(company)
}

fn run(executor: &mut Executor<'_>, scheduler: &mut impl Scheduler) -> Result<(), Stop> {
    match executor.run(scheduler) {
        Ending::Failed(failure) => Err(Stop::Found(Finding::new(failure, executor.execution()))),
        _ => Ok(()),
    }
}

fn company_in(execution: &Execution) -> Company {
    // The set-up is the first task.
    let is_from_another = |task, message| {
        let sender = execution.network.message(message).sender;
        sender != task && sender != 0
    };
    let have_met = execution
        .steps
        .iter()
        .any(|step| match step.input.message() {
            Some(message) => is_from_another(step.task, message),
            None => matches!(step.input, Input::Turn(_)),
        });
    let is_silent =
        execution.network.messages.is_empty() && !execution.steps.iter().any(|step| step.told);
    match (have_met, execution.tasks().len()) {
        (true, _) => Company::Met,
        (false, ..=2) => Company::OneTask,
        (false, _) if is_silent => Company::Silent,
        (false, _) => Company::NeverMet,
    }
}
