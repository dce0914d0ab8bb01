//! `ETA_SHARD` and `ETA_RESUME`: the search of the tree as a worker of the shared frontier.

use serde::{Deserialize, Serialize};

use super::scout::{Orders, Scout};
use super::walker::Walker;
use super::{Coverage, Stop, Tally, threads};
use crate::estimator::Estimate;
use crate::explore::runtime::Program;
use crate::explore::tape::{Late, Point, Source, Tape};
use crate::frontier::{self, Branch, Job, Plan, Slice, Stopped, Totals, Worker};
use crate::live::{Progress, Role, Run};

/// The names of what is counted in a saved frontier. `GOAL` is followed by the name of a
/// `sometimes` condition, whose count is 0 until it has held.
const OVERTIME: &str = "overtime";
const CUT_OFF: &str = "cut_off";
const STEPS: &str = "steps";
const GOAL: &str = "sometimes:";

pub(super) fn search(
    program: Program<'_>,
    plan: &Plan,
    run: &Run,
    progress: Progress,
) -> (Coverage, Option<Stop>) {
    let settings = &program.settings;
    let plan = Plan {
        jobs: Some(threads(settings)),
        ..plan.clone()
    };
    let tree = format!(
        "{:?} {} {}",
        settings.faults, settings.any_order, settings.step_limit
    );
    let orders = Orders::new();
    let new_worker = |is_first| PartWorker {
        walker: Walker::new(program, is_first),
        scout: Scout::new(program, &orders),
        orders: &orders,
        last_seen: Tally::default(),
    };
    let mut first = new_worker(true);
    let (mut coverage, stop) =
        match frontier::search(&plan, run, &tree, progress, &mut first, || {
            new_worker(false)
        }) {
            Ok(totals) => (coverage_of(&totals), None),
            Err(Stopped::Failed(stop)) => (Coverage::default(), Some(stop)),
            Err(Stopped::OverBudget(_)) if Role::is_taking_a_turn() => {
                (Coverage::default(), Some(Stop::Paused))
            }
            Err(Stopped::OverBudget(over)) => (
                Coverage::default(),
                Some(Stop::Interrupted(over.to_string())),
            ),
            Err(Stopped::Refused(why)) => (Coverage::default(), Some(Stop::Interrupted(why))),
        };
    if stop.is_some() {
        coverage.tally = first.last_seen;
    }
    coverage.is_complete = stop.is_none() && plan.shard.is_none();
    coverage.is_shard = plan.shard.is_some();
    (coverage, stop)
}

fn coverage_of(totals: &Totals) -> Coverage {
    let count = |name| totals.counts.get(name).copied().unwrap_or(0);
    let mut coverage = Coverage {
        tally: Tally {
            complete: totals
                .executions
                .saturating_sub(count(OVERTIME) + count(CUT_OFF)),
            overtime: count(OVERTIME),
            cut_off: count(CUT_OFF),
            runs: totals.runs,
            time: count(STEPS),
        },
        ..Coverage::default()
    };
    for (name, &hits) in &totals.counts {
        if let Some(name) = name.strip_prefix(GOAL) {
            coverage.goals.note(name, hits > 0);
        }
    }
    coverage
}

/// What the tape needs to pass a point again. The late branch is the child numbered `options`.
#[derive(Clone, Serialize, Deserialize)]
struct SavedPoint {
    options: u32,
    has_late: bool,
    digest: u64,
}

struct PartWorker<'a> {
    walker: Walker<'a>,
    scout: Scout<'a>,
    orders: &'a Orders,
    /// The whole search's tally at the last tick, and this worker's runs since.
    last_seen: Tally,
}

impl Worker for PartWorker<'_> {
    type Point = SavedPoint;
    type Failure = Stop;
    const LONGEST_SLICE: u64 = 10_000;

    fn run(&mut self, job: &Job<SavedPoint>, runs: u64) -> Result<Slice<SavedPoint>, Stop> {
        let (mut rest, mut tally) = (Some(job.clone()), Tally::default());
        // The tape can only count through a point's options, so the job's own points, which may
        // have any of them left, are advanced in the job.
        while let Some(job) = rest.take_if(|_| tally.runs < runs) {
            load(&mut self.walker.execution().tape, &job);
            rest = loop {
                self.walker
                    .run(&mut tally)
                    .inspect_err(|_| self.last_seen += tally)?;
                let tape = &mut self.walker.execution().tape;
                if !tape.advance_below(job.path.len()) {
                    break extended(job, tape).advance();
                }
                if tally.runs == runs {
                    break Some(extended(job, tape));
                }
            };
        }
        self.last_seen += tally;

        let goals = std::mem::take(&mut self.walker.execution().goals);
        let goals = goals
            .all()
            .map(|(name, held)| (format!("{GOAL}{name}"), u64::from(held)));
        let totals = Totals {
            runs: tally.runs,
            executions: tally.executions(),
            counts: goals
                .chain([(OVERTIME.into(), tally.overtime)])
                .chain([(CUT_OFF.into(), tally.cut_off), (STEPS.into(), tally.time)])
                .collect(),
        };
        Ok(Slice { rest, totals })
    }

    fn estimate(&mut self, so_far: &Totals, _: Option<Estimate>) -> Result<Option<Estimate>, Stop> {
        self.last_seen = coverage_of(so_far).tally;
        self.orders
            .skip_samples_below(so_far.runs.saturating_sub(self.walker.runs));
        let estimate = self.scout.estimate(self.last_seen, self.walker.runs)?;
        // Here and not in `run`, whose time sets the length of the next slice.
        self.scout.roam()?;
        Ok(estimate)
    }
}

fn load(tape: &mut Tape, job: &Job<SavedPoint>) {
    let point = |branch: &Branch<SavedPoint>| {
        let SavedPoint {
            options,
            has_late,
            digest,
        } = branch.point;
        let is_open = has_late && !branch.is_marked(options);
        Point {
            taken: branch.taken,
            options,
            has_late,
            late: if is_open { Late::Open } else { Late::Closed },
            untried: 0..0,
            digest,
        }
    };
    tape.load(job.path.iter().map(point).collect(), Source::Suggestion);
}

/// `job` with the late branches that its runs have shown, and the points that they added below it.
fn extended(mut job: Job<SavedPoint>, tape: &Tape) -> Job<SavedPoint> {
    for (depth, point) in tape.points.iter().enumerate() {
        let &Point {
            taken,
            options,
            has_late,
            digest,
            ..
        } = point;
        if depth == job.path.len() {
            job.path.push(Branch {
                point: SavedPoint {
                    options,
                    has_late,
                    digest,
                },
                options: options + u32::from(has_late),
                taken,
                waiting: point.untried.clone().collect(),
                others: (0..taken).collect(),
            });
        }
        if matches!(point.late, Late::Due) {
            job.path[depth].waiting.push(options);
        }
    }
    job
}
