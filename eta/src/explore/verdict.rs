//! Whether an exploration passes, and what a test that passes is told.

use std::cell::Cell;

use indicatif::HumanCount;

use super::diagnosis::{self, Call};
use super::runtime::Program;
use super::search::{self, Company, Coverage, Stop};
use super::settings::{Extent, Settings};
use crate::frontier::{Plan, is_skipped, passed_in_turns, say_once};
use crate::live::{self, Progress, Role, Run, Tool, stop};

/// A test that explores many programs in a loop is warned of cut-off executions this often.
const MOST_WARNINGS: u32 = 3;

const NEVER_MET: &str = "the tasks never meet, since none receives a message from another. The explorer \
    does not switch tasks at another library's lock or channel. Give the shared state to one task, or check \
    such code with shuttle-tokio.";

/// What an exploration covered, when nothing failed.
#[derive(Clone, Debug)]
pub struct Report {
    executions: u64,
    cut_off: u64,
    states: Option<u64>,
    is_complete: bool,
    fault_bound: Option<u32>,
    unreached: Vec<String>,
}

impl Report {
    fn of(coverage: &Coverage) -> Self {
        Self {
            executions: coverage.tally.complete,
            cut_off: coverage.tally.overtime + coverage.tally.cut_off,
            states: coverage.states,
            is_complete: coverage.is_complete,
            fault_bound: coverage.fault_bound,
            unreached: coverage.goals.unreached(),
        }
    }

    /// The report for a search that is skipped or only paused here, because another process runs or
    /// finishes it. It claims to be complete if that search will be, so that a test's check under
    /// `is_complete()` still runs.
    fn of_a_search_elsewhere(settings: &Settings) -> Self {
        Self {
            is_complete: settings.extent == Extent::All && Plan::from_env().shard.is_none(),
            ..Self::of(&Coverage::default())
        }
    }

    /// The complete executions. In a complete search no two are equivalent, and with
    /// [merged states](crate::Explorer::merge_states) no two end in the same state. Otherwise some
    /// may be repeats.
    pub fn executions(&self) -> u64 {
        self.executions
    }

    /// The number of executions that could have gone on only with more
    /// [timeouts](crate::Explorer::timeouts) than their budget allows. What could follow was not
    /// searched. Each was only continued to its end in one way, with no more faults and with timers
    /// that fire fairly, unless one of its tasks had crashed for good.
    pub fn cut_off(&self) -> u64 {
        self.cut_off
    }

    /// Whether every execution was covered. A sample, a shard and a deepening that ran out of time
    /// cover only a part.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The distinct states of a complete search that [merged](crate::Explorer::merge_states) them.
    pub fn states(&self) -> Option<u64> {
        self.states
    }

    /// After [deepening](crate::Explorer::deepen), every execution with at most this many faults
    /// was covered. `None` if not even those with no fault were.
    pub fn fault_bound(&self) -> Option<u32> {
        self.fault_bound
    }

    /// The names of the [`sometimes`](crate::World::sometimes) conditions that a partial search
    /// never saw hold.
    pub fn unreached(&self) -> &[String] {
        &self.unreached
    }
}

/// The error is the text of the test's failure.
#[track_caller]
pub(super) fn verdict(program: Program<'_>, run: &Run) -> Result<Report, String> {
    let elsewhere = || Report::of_a_search_elsewhere(&program.settings);
    let (mut plan, is_divisible) = (Plan::from_env(), program.settings.is_divisible());
    // A turn runs only the searches that can be saved. The parent process runs the others.
    if is_skipped(run) || Role::is_taking_a_turn() && !(is_divisible && plan.resume.is_some()) {
        return Ok(elsewhere());
    }
    let call = Call(run.call);
    // Its notes go past the test harness's capture, so they are seen when the test passes.
    let voice = Progress::start();
    if let Some(tape) = call.tape_to_replay().unwrap_or_else(|why| stop(why)) {
        diagnosis::replay(program, call, &tape)?;
        // A change may only have moved the bug, or the variable may have been left set.
        voice.note("ETA_REPLAY: that execution passes, so all are explored");
    }
    if is_divisible {
        plan = plan.permitted(Tool::Explorer, run, &voice);
        if plan.resume.is_some()
            && let Some(reports) = passed_in_turns(&mut plan, run, &voice)
            && let Some(report) = told_in_a_turn(reports, run, elsewhere())
        {
            return Ok(report);
        }
    }
    let verdict = match search::search(program, &plan, run) {
        (coverage, Some(Stop::Found(finding))) => Err(diagnosis::explain(
            program,
            call,
            finding,
            coverage.tally.executions(),
        )),
        (_, Some(Stop::Refused(report))) => Err(report),
        (_, Some(Stop::Interrupted(why))) => stop(why),
        (_, Some(Stop::Paused)) => return Ok(elsewhere()),
        (coverage, None | Some(Stop::OutOfTime)) => judge(program, &coverage, &voice),
    };
    if Role::is_taking_a_turn() {
        let told = |report: &Report| live::Report::Explored {
            call: run.call,
            executions: report.executions,
            cut_off: report.cut_off,
            unreached: report.unreached.clone(),
        };
        verdict.as_ref().map_or(live::Report::Failed, told).send();
    }
    verdict
}

/// `report` with the figures that this search had in the last turn, if it was part of that.
fn told_in_a_turn(reports: Vec<live::Report>, run: &Run, report: Report) -> Option<Report> {
    reports.into_iter().find_map(|told| match told {
        live::Report::Explored {
            call,
            executions,
            cut_off,
            unreached,
        } if call == run.call => Some(Report {
            executions,
            cut_off,
            unreached,
            ..report.clone()
        }),
        _ => None,
    })
}

/// The verdict on a search in which no execution failed.
#[track_caller]
fn judge(program: Program<'_>, coverage: &Coverage, voice: &Progress) -> Result<Report, String> {
    let (tally, unreached) = (coverage.tally, coverage.goals.unreached());
    let is_sample = matches!(program.settings.extent, Extent::Sample { .. });
    if tally.complete == 0 && (coverage.is_complete || is_sample) {
        let which = if is_sample { " of those sampled" } else { "" };
        return Err(format!(
            "no execution{which} is complete: in each, a task is left waiting and a timeout is due, but the budget of \
             timeouts ({}) is spent. What follows is not explored, so raise `Explorer::timeouts`.",
            program.settings.faults.timeouts
        ));
    }
    if coverage.company == Company::Silent && coverage.is_complete && tally.executions() == 1 {
        return Err(format!("nothing was explored: {NEVER_MET}"));
    }
    let names = format!("`{}`", unreached.join("`, `"));
    if coverage.is_complete && !unreached.is_empty() {
        return Err(format!(
            "in no execution does this hold: {names}\nIt was given to `world.sometimes`. The model may be too \
             small to get there, or its budgets of faults too low."
        ));
    }

    // A shard has said so already.
    if !coverage.is_complete && !coverage.is_shard {
        voice.note(&how_partial(program.settings.extent, coverage));
    }
    if !unreached.is_empty() {
        voice.note(&format!("not reached in this part of the search: {names}"));
    }
    if matches!(coverage.company, Company::Silent | Company::NeverMet) {
        say_once(&format!("no order of the tasks was explored: {NEVER_MET}"));
    }
    thread_local!(static WARNINGS: Cell<u32> = const { Cell::new(0) });
    if tally.cut_off > 0 && WARNINGS.replace(WARNINGS.get().saturating_add(1)) < MOST_WARNINGS {
        voice.note(&format!(
            "{} of {} executions were cut off with a task waiting after a crash, for want of `Explorer::timeouts`",
            tally.cut_off,
            tally.executions()
        ));
    }
    Ok(Report::of(coverage))
}

fn how_partial(extent: Extent, coverage: &Coverage) -> String {
    let executions = coverage.tally.executions();
    let count = HumanCount(executions);
    match (extent, coverage.fault_bound, coverage.estimated_executions) {
        (Extent::Deepen(_), Some(bound), _) => {
            let faults = if bound == 1 { "fault" } else { "faults" };
            format!(
                "incomplete: explored all executions with at most {bound} {faults} before the time was up"
            )
        }
        (Extent::Deepen(_), None, _) => {
            format!(
                "incomplete: the time was up after {count} executions, before all with no fault were explored"
            )
        }
        (_, _, Some(all)) if all > executions as f64 => {
            let percent = match 100.0 * executions as f64 / all {
                ..0.1 => "under 0.1".into(),
                percent => format!("at most {percent:.1}"),
            };
            format!("incomplete: sampled {count} executions, {percent}% of an estimated {all:.0e}")
        }
        (_, _, Some(all)) => format!(
            "incomplete: sampled {count} executions with repeats; there are only about {all:.0}, so a full search may be quicker"
        ),
        (_, _, None) => format!("incomplete: sampled {count} executions, of an unknown number"),
    }
}
