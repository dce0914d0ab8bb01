//! One test: what `#[metamorphic]` expands to.

use std::io::Write;
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::path::PathBuf;
use std::time::Duration;

use proptest::test_runner::{Config, contextualize_config};

use super::cargo::{self, Selection};
use super::case::Plan;
use super::evidence::Evidence;
use super::executor::Executor;
use super::regressions::Stored;
use super::search::{Caller, Quota};
use super::session::Session;
use super::shrink::Budget;
use super::store::Store;
use super::tally::Tally;
use super::{Failure, FailureKind, Summary, seed};
use crate::relation::Relation;
use crate::subject::{Abilities, Backend, IntoSubject, describe};

const DEFAULT_SHRINK_MILLIS: u32 = 30_000;
const MOST_LEAVES: usize = 64;

/// Checks one relation on one subject. [`metamorphic`](crate::metamorphic) writes these for you.
///
/// proptest's environment variables win over what is set here: `PROPTEST_CASES`,
/// `PROPTEST_RNG_SEED`, `PROPTEST_MAX_SHRINK_TIME`, `PROPTEST_MAX_SHRINK_ITERS` and
/// `PROPTEST_DISABLE_FAILURE_PERSISTENCE`.
///
/// ```
/// use proptest::prelude::*;
/// use query_integrity::{FailureKind, Queries, Relation, Test};
///
/// let failure = Test::new("ranges::not", Relation::Not)
///     .cases(100)
///     .try_run(|| {
///         Queries::new((0..10u32).prop_map(|high| 0..=high))
///             .not(|range| *range.end()..=9) // should start one higher
///             .on(())
///             .run(|_, range| range.collect::<Vec<_>>())
///     })
///     .unwrap_err();
/// assert_eq!(failure.kind(), FailureKind::Violation);
/// ```
#[derive(Clone, Debug)]
#[must_use = "a test does nothing until it is run"]
pub struct Test {
    name: String,
    relation: Relation,
    cases: u32,
    leaves: RangeInclusive<usize>,
    seed: Option<u64>,
    regressions: Option<PathBuf>,
    selection: Selection,
    /// It speaks for an attribute that lists no relation.
    is_default: bool,
}

impl Test {
    /// `name` is the test's name as `cargo test` knows it, for the report and its replay line.
    pub fn new(name: impl Into<String>, relation: Relation) -> Self {
        Self {
            name: name.into(),
            relation,
            cases: Plan::DEFAULT_CASES,
            leaves: Plan::DEFAULT_LEAVES,
            seed: None,
            regressions: None,
            selection: Selection::default(),
            is_default: false,
        }
    }

    /// The test `module::function`, in the package that cargo is running.
    #[doc(hidden)]
    pub fn generated(
        module: &str,
        function: &str,
        relation: Relation,
        ignored: bool,
        should_panic: bool,
    ) -> Self {
        let (target, path) = module.split_once("::").unwrap_or((module, ""));
        let mut test = Self::new(format!("{path}::{function}"), relation);
        test.selection = Selection::here(ignored);
        // A failure that is meant to happen is no regression.
        test.regressions = (!should_panic).then(|| cargo::regression_file(target, &test.name));
        test
    }

    /// For one of the tests of a bare `#[metamorphic]`: warns of what that leaves untested.
    #[doc(hidden)]
    pub fn by_default(mut self, is_default: bool) -> Self {
        self.is_default = is_default;
        self
    }

    /// How many cases to run; 256 by default. Checks that could not have failed are drawn again,
    /// up to ten times as many cases.
    pub fn cases(mut self, cases: u32) -> Self {
        self.cases = cases;
        self
    }

    /// How many conditions a generated expression has; `1..=5` by default, and at most 64.
    pub fn leaves(mut self, leaves: impl RangeBounds<usize>) -> Self {
        let low = match leaves.start_bound() {
            Bound::Included(&low) => low,
            Bound::Excluded(&low) => low.saturating_add(1),
            Bound::Unbounded => 1,
        };
        let high = match leaves.end_bound() {
            Bound::Included(&high) => high,
            Bound::Excluded(&high) => high.saturating_sub(1),
            Bound::Unbounded => usize::MAX,
        };
        self.leaves = low..=high;
        self
    }

    /// Fixes the seed, which is otherwise new in each run.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// The file in which failing cases are kept, to run first next time. By default there is none.
    pub fn regressions(mut self, file: impl Into<PathBuf>) -> Self {
        self.regressions = Some(file.into());
        self
    }

    /// Builds the subject and runs the test.
    ///
    /// # Panics
    ///
    /// With the report, if the test fails.
    #[track_caller]
    pub fn run<B: IntoSubject<M>, M>(self, builder: impl FnOnce() -> B) {
        conclude(&self.name.clone(), self.try_run(builder));
    }

    /// Like [`run`](Self::run), for an async builder. The test has a tokio runtime of its own, so
    /// call this from a plain `#[test]`.
    ///
    /// # Panics
    ///
    /// With the report, if the test fails.
    #[track_caller]
    pub fn run_async<B: IntoSubject<M>, M>(self, builder: impl AsyncFnOnce() -> B) {
        conclude(&self.name.clone(), self.try_run_async(builder));
    }

    /// Like [`run`](Self::run), but returns the outcome and prints nothing.
    pub fn try_run<B: IntoSubject<M>, M>(
        self,
        builder: impl FnOnce() -> B,
    ) -> Result<Summary, Failure> {
        self.check(builder().into_subject(), Executor::default())
    }

    /// Like [`run_async`](Self::run_async), but returns the outcome and prints nothing.
    pub fn try_run_async<B: IntoSubject<M>, M>(
        self,
        builder: impl AsyncFnOnce() -> B,
    ) -> Result<Summary, Failure> {
        let mut executor = Executor::default();
        executor.start().map_err(|cause| self.not_checked(&cause))?;
        self.check(
            executor.wait(async { builder().await.into_subject() }),
            executor,
        )
    }

    fn check<S: Backend>(
        &self,
        subject: crate::Result<S>,
        executor: Executor,
    ) -> Result<Summary, Failure> {
        let subject = subject.map_err(|error| {
            self.not_checked(&format!("the set-up failed: {}", describe(&*error)))
        })?;
        let mut session =
            Session::new(subject, executor).map_err(|cause| self.not_checked(&cause))?;
        let mut warnings = Vec::new();
        let searched = self.search(&mut session, &mut warnings);
        // An adapter has its routes and its count whether or not the user wants them.
        warnings.extend(
            unlisted(&session.abilities).filter(|_| self.is_default && session.abilities.is_users),
        );
        #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
        warnings.extend(session.gaps().iter().map(|gap| format!("left out {gap}")));
        let mut closed = session.close();
        closed.warnings.extend(warnings);
        match (searched, closed.failure) {
            (Ok(Some(failure)), _) => Err(failure),
            (_, Some(mut evidence)) => {
                evidence.report.title = self.name.clone();
                Err(evidence.into_failure())
            }
            (Err(cause), None) => Err(self.not_checked(&cause)),
            (Ok(None), None) => match closed.tally.nothing_checked() {
                Some(cause) => {
                    let notes = closed
                        .warnings
                        .into_iter()
                        .chain(closed.tally.unknown_errors());
                    Err(self
                        .not_checked(&notes.fold(cause, |text, note| format!("{text}\n  {note}"))))
                }
                None => Ok(Summary::new(&closed.tally, closed.warnings)),
            },
        }
    }

    fn search<S: Backend>(
        &self,
        session: &mut Session<S>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Failure>, String> {
        self.relation.require(&session.abilities)?;
        #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
        if self.relation == Relation::Indexes {
            return Ok(session.audit_all(warnings)?.map(|mut evidence| {
                evidence.report.title = self.name.clone();
                evidence.into_failure()
            }));
        }
        if self.leaves.is_empty() || *self.leaves.start() == 0 || *self.leaves.end() > MOST_LEAVES {
            return Err(format!(
                "`leaves` must be a range within 1..={MOST_LEAVES}, not {:?}",
                self.leaves
            ));
        }
        if let Relation::Rule(_) = self.relation {
            session.variety.allow_alike();
        }
        let config = contextualize_config(Config {
            cases: self.cases,
            max_shrink_time: DEFAULT_SHRINK_MILLIS,
            ..Config::default()
        });
        let budget = Budget {
            time: match config.max_shrink_time {
                0 => Duration::MAX,
                millis => Duration::from_millis(millis.into()),
            },
            steps: config.max_shrink_iters,
        };
        let file = self
            .regressions
            .as_deref()
            .filter(|_| config.failure_persistence.is_some());
        let mut store = file.map(Store::open).transpose()?;
        let stored = store
            .as_ref()
            .map_or(Vec::new(), |store| store.lines.clone());

        // A replay line must give its own failure, whatever else has been stored since.
        let fixed = seed::fixed(&config).or(self.seed);
        let is_replay = fixed.is_some_and(|seed| stored.iter().any(|stored| stored.seed == seed));
        if fixed.is_none()
            && let Some(failure) = self.replay_findings(session, store.as_ref())?
        {
            return Ok(Some(failure));
        }
        let mut runs: Vec<_> = stored
            .iter()
            .map(|stored| (stored.seed, Some(*stored)))
            .collect();
        runs.insert(
            if is_replay { 0 } else { runs.len() },
            (fixed.unwrap_or_else(seed::random), None),
        );
        for (seed, stored) in runs {
            if let (
                Some(Stored {
                    case,
                    digest: Some(digest),
                    ..
                }),
                Some(store),
            ) = (stored, &store)
                && session
                    .digest(&self.relation, seed, case)
                    .is_some_and(|now| now != digest)
            {
                warnings.push(format!("`seed {seed} case {case}` in {} now stands for another case, because the strategies have changed", store.file().display()));
            }
            let mut run = Run {
                test: self,
                seed,
                cases: match stored {
                    Some(stored) => Cases::One(Some(stored.case)),
                    None => Cases::Many(Quota::new(config.cases.into(), session)),
                },
                case: None,
                digest: None,
                store: store.as_mut(),
                evidence: None,
            };
            let plan = Plan::new(
                seed,
                vec![self.relation.clone()],
                self.leaves.clone(),
                &session.abilities,
            );
            let ended = session.search(&plan, budget, &mut run);
            if run.evidence.is_some() {
                run.digest = run
                    .case
                    .and_then(|case| session.digest(&self.relation, seed, case));
                return Ok(run.into_failure(ended.err()));
            }
            ended?;
        }
        self.replay_findings(session, store.as_ref().filter(|_| fixed.is_some()))
    }

    /// The first of the stored finding files that still fails.
    #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
    fn replay_findings<S: Backend>(
        &self,
        session: &mut Session<S>,
        store: Option<&Store>,
    ) -> Result<Option<Failure>, String> {
        for file in store.into_iter().flat_map(Store::findings) {
            let in_file = |cause| format!("{}: {cause}", file.display());
            let finding = crate::finding::Finding::read(&file).map_err(in_file)?;
            let replayed = session.replay(&finding).map_err(in_file)?;
            session.tally.record(super::tally::Outcome::Effective);
            if let Some(failure) = replayed.failure {
                let then = finding
                    .report
                    .map(|report| format!("When it was stored:\n\n{report}\n\n"))
                    .unwrap_or_default();
                let report = format!(
                    "{}: {} still fails: {failure}\n{then}replay: {}",
                    self.name,
                    file.display(),
                    self.selection.command(&self.name)
                );
                return Ok(Some(Failure::new(
                    FailureKind::of(replayed.fault.as_ref()),
                    &report,
                )));
            }
        }
        Ok(None)
    }

    #[cfg(not(any(feature = "mongodb-bare", feature = "sql")))]
    fn replay_findings<S: Backend>(
        &self,
        _: &mut Session<S>,
        _: Option<&Store>,
    ) -> Result<Option<Failure>, String> {
        Ok(None)
    }

    fn not_checked(&self, cause: &str) -> Failure {
        Failure::new(FailureKind::NotChecked, &format!("{}: {cause}", self.name))
    }
}

/// The cases of one seed, up to the first failure.
struct Run<'a, 's> {
    test: &'a Test,
    seed: u64,
    cases: Cases,
    /// The one under way.
    case: Option<u64>,
    digest: Option<u32>,
    store: Option<&'a mut Store<'s>>,
    evidence: Option<Evidence>,
}

enum Cases {
    /// A stored one, until it has run.
    One(Option<u64>),
    Many(Quota),
}

impl Caller for Run<'_, '_> {
    fn next_case(&mut self, tally: &Tally) -> Option<u64> {
        if self.evidence.is_some() {
            return None;
        }
        self.case = match &mut self.cases {
            Cases::One(case) => case.take(),
            Cases::Many(quota) => quota.next_case(tally),
        };
        self.case
    }

    fn first_seen(&mut self, evidence: &Evidence) -> Result<bool, String> {
        let is_first = self.evidence.is_none();
        if is_first {
            // If this fails, so does storing the shrunk case, and the report says why.
            let _ = self.store(evidence);
        }
        Ok(is_first)
    }

    fn conclude(&mut self, evidence: Option<Evidence>) -> Result<(), String> {
        self.evidence = self.evidence.take().or(evidence);
        if let (None, Some(store)) = (&self.evidence, &mut self.store) {
            store.withdraw();
        }
        Ok(())
    }
}

impl Run<'_, '_> {
    fn store(&mut self, evidence: &Evidence) -> Result<Option<PathBuf>, String> {
        let case = self.case.map(|case| Stored {
            seed: self.seed,
            case,
            digest: self.digest,
        });
        self.store
            .as_mut()
            .map_or(Ok(None), |store| store.put(case, evidence))
    }

    /// `ended` is why the search could not have gone on.
    fn into_failure(mut self, ended: Option<String>) -> Option<Failure> {
        let mut evidence = self.evidence.take()?;
        let Test {
            name,
            selection,
            cases,
            ..
        } = self.test;
        evidence.report.title = name.clone();
        let stored = self.store(&evidence);
        let footer = &mut evidence.report.footer;
        footer.extend(ended);
        match stored {
            Ok(file) => {
                footer.extend(file.map(|file| format!("this case is stored in {}", file.display())))
            }
            Err(error) => footer.push(error),
        }
        // The case may lie beyond the end of a run with the test's own number of cases.
        let beyond = self.case.filter(|&case| case > u64::from(*cases));
        let cases = beyond
            .map(|case| format!(" PROPTEST_CASES={case}"))
            .unwrap_or_default();
        footer.push(format!(
            "replay: PROPTEST_RNG_SEED={}{cases} {}",
            self.seed,
            selection.command(name)
        ));
        Some(evidence.into_failure())
    }
}

/// What a subject was given for relations that a bare attribute does not test.
fn unlisted(abilities: &Abilities) -> Option<String> {
    let mut words = Vec::new();
    words.extend(abilities.has_routes.then(|| "routes".to_owned()));
    words.extend((!abilities.counts.is_empty()).then(|| "count".to_owned()));
    if !abilities.rules.is_empty() {
        words.push(format!("rules({})", abilities.rules.join(", ")));
    }
    (!words.is_empty()).then(|| {
        format!("only `not`, `subset` and `equal` are tested; for the rest, write `#[metamorphic(not, subset, equal, {})]`", words.join(", "))
    })
}

#[track_caller]
fn conclude(name: &str, outcome: Result<Summary, Failure>) {
    let summary = match outcome {
        Ok(summary) => summary,
        Err(failure) => panic!("{failure}\n"),
    };
    for warning in summary.warnings {
        // `eprintln!` would be captured, and so never seen from a test that passes.
        let _ = writeln!(std::io::stderr(), "warning: {name}: {warning}");
    }
}
