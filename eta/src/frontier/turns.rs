//! `ETA_SHARD` and `ETA_RESUME`: the test gives turns to copies of itself.
//!
//! A model may store what it sees in a static, for the test to check afterwards. So an execution
//! counts as done only once the rest of the test has run after it, and passed. In a turn, each
//! model goes on for a while and returns, the test runs to its end, and only then is the saved search
//! confirmed. This process waits meanwhile. It is still there to fail the test when time is up, and
//! to run it whole if a part was not enough for its check.

use std::time::{Duration, Instant};

use super::folder::Folder;
use super::plan::Plan;
use super::rehearsal::{Settled, Test};
use crate::live::{Again, Progress, Report, Role, Run, same_test, stop};

/// The bounds on a turn's length, which is three times that of all the turns before it. Short turns
/// lose less when the test is killed, and long ones start fewer processes.
const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(60);

/// Runs the test in turns, if `plan` has a shard or a folder to resume from and no earlier model of
/// the test has done so. Returns what the turns reported if the test passed in them, and the caller
/// then skips its model. If it did not pass, `plan` is reset to a whole run in this process.
#[track_caller]
pub(crate) fn passed_in_turns(
    plan: &mut Plan,
    run: &Run,
    progress: &Progress,
) -> Option<Vec<Report>> {
    let test = Test::of_this_thread();
    if plan.is_partial() && !Role::is_taking_a_turn() && test.settled.get().is_none() {
        let _ = test.settled.set(take_turns(plan, run, progress));
    }
    match test.settled.get()? {
        Settled::Passed(reports) => Some(reports.clone()),
        Settled::MustRunWhole => {
            *plan = Plan::default();
            None
        }
    }
}

/// Gives out turns until the test has passed. Fails it if a model does, or if the budget is used up.
#[track_caller]
fn take_turns(plan: &Plan, run: &Run, progress: &Progress) -> Settled {
    let open = |path| Folder::open(path, run).unwrap_or_else(|why| stop(why));
    let folder = plan.resume.as_deref().map(open);
    let saved_in = folder.as_ref().map(|folder| &*folder.path);
    let (began, mut role, mut jobs) = (Instant::now(), Role::FirstTurn, plan.jobs);
    loop {
        let wanted = saved_in.map(|_| (3 * began.elapsed()).clamp(SHORTEST, LONGEST));
        let time = wanted.into_iter().chain(progress.budget_left()).min();
        let turn = again(run, role, |command| {
            command.envs(time.map(|it| ("ETA_BUDGET", humantime::format_duration(it).to_string())));
            command.env(
                "ETA_JOBS",
                jobs.map_or(String::new(), |jobs| jobs.to_string()),
            );
            command.env("ETA_RESUME", saved_in.unwrap_or("".as_ref()));
        });
        role = Role::LaterTurn;
        if let Some(folder) = &folder {
            (folder.conclude_turn(turn.has_passed())).unwrap_or_else(|why| stop(why));
        }
        match turn.reports.last() {
            Some(Report::Disturbed) => {
                jobs = Some(1);
                continue;
            }
            Some(Report::Passed { .. } | Report::Explored { .. } | Report::OverBudget { .. })
                if turn.has_passed() => {}
            Some(Report::Began | Report::Failed) if !turn.has_passed() => fail(&turn),
            // The failure is not in a model, or the test has caught it, or it came to no model.
            _ => {
                folder.inspect(Folder::forget_test);
                progress
                    .note("the test did not pass after a part of its search, so it is run whole");
                return Settled::MustRunWhole;
            }
        }
        let passes = turn
            .reports
            .iter()
            .filter(|it| matches!(it, Report::Passed { .. }));
        let pause = turn
            .reports
            .iter()
            .find(|it| matches!(it, Report::OverBudget { .. }));
        let Some(&Report::OverBudget {
            executions,
            seconds,
            left,
            ..
        }) = pause
        else {
            passes.for_each(Report::send);
            folder.inspect(Folder::conclude_test);
            return Settled::Passed(turn.reports);
        };
        if saved_in.is_none() || progress.is_out_of_time() {
            passes.for_each(Report::send);
            stop(progress.over_budget(executions, seconds, left, saved_in));
        }
    }
}

/// Runs the test again in a new process, with one worker and fresh statics, and takes its verdict.
#[cfg(any(feature = "loom", feature = "shuttle"))]
#[track_caller]
pub(super) fn run_alone(run: &Run) -> Vec<Report> {
    let alone = again(run, Role::Alone, |command| _ = command.env("ETA_JOBS", "1"));
    alone.reports.iter().for_each(Report::send);
    if !alone.has_passed() {
        fail(&alone);
    }
    alone.reports
}

#[track_caller]
fn again(run: &Run, role: Role, prepare: impl FnOnce(&mut std::process::Command)) -> Again {
    let again = same_test(run).and_then(|mut command| {
        prepare(&mut command);
        Again::run(command, role, Duration::MAX)
    });
    again.unwrap_or_else(|error| stop(format_args!("eta cannot start the test again: {error}")))
}

#[track_caller]
fn fail(again: &Again) -> ! {
    let ending = again.status.unwrap_or_default();
    panic!(
        "the test failed in the process that ran its model ({ending}):\n\n{}",
        again.output.trim()
    )
}
