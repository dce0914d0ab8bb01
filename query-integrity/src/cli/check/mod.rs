//! Checks what a database holds: first the indexes and rows of every table, and then random conditions.

mod audit;
pub(super) mod junit;
mod names;
mod random;
mod results;
pub(super) mod table;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub(super) use self::junit::Junit;
use self::names::Skips;
use self::results::{Check, Results, What};
use super::args;
use super::console::{Console, Totals};
use super::target::{Purpose, Source, Target};
use crate::engine::{Contents, Depth, Object, ObjectKind, OnExisting};
use crate::interrupt;
use crate::relation::Relation;
use crate::runner::{Evidence, Session};
use crate::subject::{Fault, Why};

/// What the random checks of one table get without `--time`.
const TIME_FOR_A_TABLE: Duration = Duration::from_secs(60);
/// In a shorter turn, connecting and sampling would be all that gets done.
const SHORTEST_TURN: Duration = Duration::from_secs(1);
/// The rounds of audits: the depth of each, and the share of the remaining time that it divides
/// among the tables. Each round takes up what the last one left unfinished. An audit that is cut
/// off has to start again, so a short round first gets the small tables out of the way. The quick
/// rounds run only with `--time`.
const AUDIT_ROUNDS: [(Depth, f64); 5] = [
    (Depth::Quick, 1.0),
    (Depth::Quick, 1.0),
    (Depth::Full, 0.1),
    (Depth::Full, 1.0),
    (Depth::Full, 1.0),
];

pub(super) fn run(
    target: &impl Target,
    args: &args::Check,
    console: &Console,
    totals: &mut Totals,
) -> Result<(), String> {
    let mut all = Vec::new();
    let seed = *totals.seed.insert(args.choice.seed());
    let mut ended = check_all(target, args, console, seed, &mut all);
    if interrupt::is_requested() {
        ended = ended.and(Err(interrupt::MESSAGE.to_owned()));
    }
    for results in all.iter_mut().filter(|_| ended.is_err()) {
        results.explain(&Why::Stopped, |check| check.why() == Some(&Why::TimeRanOut));
    }
    let ended = ended.and_then(|()| require_a_result(&all));

    table::print(&all, console);
    totals.suites = all.iter().map(junit::suite).collect();
    totals.to_accept = names::to_skip(&all);
    for results in all {
        for check in &results.checks {
            if check.why().is_none() || results.owes(check) {
                totals.outcomes.add(&check.outcome);
            }
            let is_an_index = check.part().is_some_and(|part| part.index.is_some());
            totals.indexes +=
                u64::from(is_an_index && check.has_held() && !results.is_the_engines_own(check));
        }
        totals.repeats += results.repeats;
        totals.tally.add(results.tally);
    }
    ended
}

/// Fails if nothing was checked. Checking only the engine's own catalogue does not count, unless
/// the user asked for just that.
fn require_a_result(all: &[Results]) -> Result<(), String> {
    let is_a_result = |check: &Check| check.why().is_none();
    let mut own = Vec::from_iter(all.iter());
    own.retain(|results| {
        results.object.kind != ObjectKind::Catalogue
            || !results.object.is_default
            || results.is_damaged()
    });
    let reason = match own[..] {
        _ if own.iter().flat_map(|own| &own.checks).any(is_a_result) => return Ok(()),
        [] => Some("the database has no table or collection".to_owned()),
        [only] => only.checks.iter().find_map(Check::why).map(Why::to_string),
        _ => None,
    };
    Err(match reason {
        Some(reason) => format!("nothing was checked: {reason}"),
        None => "nothing was checked".to_owned(),
    })
}

fn check_all(
    target: &impl Target,
    args: &args::Check,
    console: &Console,
    seed: u64,
    all: &mut Vec<Results>,
) -> Result<(), String> {
    let mut run = Run {
        target,
        args,
        source: Source {
            database: args.database.clone(),
            filters: args.file.as_deref().map(read).transpose()?,
        },
        skips: Skips::new(&args.skip),
        console,
        end: args.time.and_then(|time| Instant::now().checked_add(time)),
        threads: 1,
        is_one_object: false,
        seed,
        relations: args.relations(),
    };
    let contents = match run.contents() {
        Ok(contents) => contents,
        Err(fault @ Fault::Internal(_)) => {
            let name = "the list of tables".to_owned();
            let object = Object {
                name,
                ..Object::default()
            };
            let evidence = Evidence::of_fault("reading the list of tables", fault);
            all.push(Results::new(object, []));
            return all[0].report_reading(&evidence, console);
        }
        Err(_) if is_past(run.end) => {
            return Err(format!("nothing was checked: {}", Why::TimeRanOut));
        }
        Err(fault) => return Err(fault.into_message()),
    };
    // SQLite's connections in one process share one file lock. Two threads could keep it held all
    // the time, and starve a writer.
    if !contents.blocks_writers {
        run.threads = args.threads.unwrap_or(1);
    }
    run.list(contents, all)?;

    let is_open = |results: &&mut Results| results.checks.iter().any(Check::is_open);
    for (depth, share) in AUDIT_ROUNDS {
        if depth == Depth::Quick && run.end.is_none() {
            continue;
        }
        // A table that could not be read may have been dropped, or renamed.
        let mut gaps = all
            .iter()
            .flat_map(|results| &results.checks)
            .filter_map(Check::why);
        if gaps.any(|why| matches!(why, Why::Changed | Why::Failed(_)))
            && let Ok(contents) = run.contents()
        {
            run.list(contents, all)?;
        }
        let mut waiting = Vec::from_iter(all.iter_mut().filter(is_open));
        let share = if waiting.len() == 1 { 1.0 } else { share };
        waiting.retain(|results| results.checks.iter().any(|check| check.is_due(depth)));
        run.take_turns(waiting, share, None, |results| run.audit(results, depth))?;
    }

    let is_waiting =
        |check: &Check| check.what == What::RandomChecks && check.why() == Some(&Why::TimeRanOut);
    for results in all.iter_mut().filter(|results| results.is_damaged()) {
        results.explain(&Why::Damaged, is_waiting);
    }
    let waiting = all
        .iter_mut()
        .filter(|results| results.checks.iter().any(is_waiting));
    let waiting = Vec::from_iter(waiting);
    run.is_one_object = waiting.len() == 1;
    run.take_turns(waiting, 1.0, Some(TIME_FOR_A_TABLE), |results| {
        run.check_at_random(results)
    })
}

/// What all the tables' checks share.
struct Run<'a, T> {
    target: &'a T,
    args: &'a args::Check,
    source: Source,
    skips: Skips,
    console: &'a Console,
    /// When `--time` is over.
    end: Option<Instant>,
    threads: usize,
    /// Only one object gets random checks.
    is_one_object: bool,
    seed: u64,
    relations: Vec<Relation>,
}

impl<T: Target> Run<'_, T> {
    fn contents(&self) -> Result<Contents, Fault> {
        interrupt::at(self.end, || wait(self.target.contents(&self.source)))
    }

    /// Makes `all` the objects that are to be checked, and keeps what is known of each.
    fn list(&self, contents: Contents, all: &mut Vec<Results>) -> Result<(), String> {
        let objects = names::select(&contents, &self.args.collection)?;
        let place = |object: &Object| (object.name.clone(), object.member.clone());
        let known = all.drain(..).map(|old| (place(&old.object), old));
        let mut known = HashMap::<_, _>::from_iter(known);
        for object in objects {
            let results = known.remove(&place(&object));
            all.extend(results.or_else(|| self.plan(object, Why::TimeRanOut)));
        }
        for (member, why) in contents.unreached {
            let object = Object {
                name: member.clone(),
                kind: ObjectKind::Copy,
                member: Some(member),
                ..Object::default()
            };
            known.remove(&place(&object));
            all.extend(self.plan(object, why));
        }
        all.extend(known.into_values().filter(Results::is_damaged));
        Ok(())
    }

    /// What is to be checked of `object`, as gaps for `why`. `None` if that is nothing.
    fn plan(&self, object: Object, why: Why) -> Option<Results> {
        let why = match self.skips.has(&object) {
            true => Why::Skipped,
            false => why,
        };
        let audit = (self.args.audits() && object.kind != ObjectKind::View)
            .then(|| (What::Audit, why.clone()));
        let why = match why {
            Why::TimeRanOut if object.is_foreign => Why::Unsupported(
                "it reads a foreign table, which is done only if -c names it".to_owned(),
            ),
            why => why,
        };
        let is_queried = matches!(object.kind, ObjectKind::Table | ObjectKind::View);
        let random =
            (is_queried && !self.relations.is_empty()).then_some((What::RandomChecks, why));
        let results = Results::new(object, audit.into_iter().chain(random));
        (!results.checks.is_empty()).then_some(results)
    }

    /// Does `work` on each of `waiting`, for an equal part of `share` of the time that is left when
    /// its turn comes. Without `--time`, a turn lasts for at most `longest`.
    fn take_turns(
        &self,
        waiting: Vec<&mut Results>,
        share: f64,
        longest: Option<Duration>,
        work: impl Fn(&mut Results) -> Result<(), String> + Sync,
    ) -> Result<(), String> {
        let (bar, threads) = (&self.console.bar, self.threads.min(waiting.len()));
        bar.set_length(waiting.len() as u64);
        bar.set_position(0);
        let queue = Mutex::new(waiting.into_iter());
        let next = || {
            let mut queue = queue.lock().unwrap();
            let (now, turns) = (Instant::now(), queue.len().div_ceil(threads).max(1));
            let deadline = match self.end {
                Some(end) => {
                    let turn = end
                        .saturating_duration_since(now)
                        .mul_f64(share / turns as f64);
                    Some(end.min(now + turn.max(SHORTEST_TURN)))
                }
                None => longest.map(|longest| now + longest),
            };
            let is_over = interrupt::is_requested() || is_past(self.end);
            Some((queue.next().filter(|_| !is_over)?, deadline))
        };
        let serve = || {
            while let Some((results, deadline)) = next() {
                interrupt::at(deadline, || work(results))
                    .inspect_err(|_| *queue.lock().unwrap() = Vec::new().into_iter())?;
                bar.inc(1);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(serve)));
            workers.into_iter().try_for_each(|worker| {
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }

    fn open(&self, object: &Object, purpose: Purpose) -> Result<Session<'_, T::Sampled>, Fault> {
        // `Session::open` returns only an error's message, so keep the `Fault` itself on the side.
        let (object, refusal) = (object.clone(), Rc::new(Cell::new(None)));
        let kept = refusal.clone();
        let open = async move || {
            let opened = self.target.sample(&self.source, &object, purpose).await;
            opened.map_err(|fault| {
                kept.set(Some(fault.clone()));
                fault.into_message().into()
            })
        };
        match Session::open(&OnExisting, open) {
            Ok(session) => Ok(session.without_reopening()),
            Err(message) => Err(refusal.take().unwrap_or(Fault::Lost(message))),
        }
    }

    /// Records `fault` as the reason for the `picked` gaps, unless the time has run out. Returns an
    /// error if the database itself no longer answers.
    fn give_up(
        &self,
        results: &mut Results,
        fault: Fault,
        picked: impl Fn(&Check) -> bool,
    ) -> Result<(), String> {
        if interrupt::is_requested() {
            return Ok(());
        }
        results.explain(&fault.into(), picked);
        match wait(self.target.ping()) {
            Err(fault) if !interrupt::is_requested() => Err(fault.into_message()),
            _ => Ok(()),
        }
    }
}

fn is_past(end: Option<Instant>) -> bool {
    end.is_some_and(|end| end <= Instant::now())
}

fn wait<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime
        .map_err(|error| Fault::Lost(format!("cannot start a tokio runtime: {error}")))?
        .block_on(work)
}

fn read(path: &Path) -> Result<String, String> {
    let text = match path == "-" {
        true => std::io::read_to_string(std::io::stdin()),
        false => std::fs::read_to_string(path),
    };
    text.map_err(|error| format!("cannot read {}: {error}", path.display()))
}
