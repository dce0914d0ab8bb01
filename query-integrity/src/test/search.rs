//! A test's cases: the stored ones and then new ones, up to the first failure.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use proptest::test_runner::{Config, contextualize_config};

use super::Test;
use super::clock::Clock;
use super::regressions::{self, Stored};
use super::store::{Store, digest};
use super::turns::Turns;
use crate::relation::Relation;
use crate::runner::{
    Budget, Caller, Evidence, Failure, Plan, Quota, Session, Tally, Trouble, seed,
};
use crate::subject::Backend;

const DEFAULT_SHRINK_MILLIS: u32 = 30_000;
const MOST_LEAVES: usize = 64;
/// How often a disturbed case is run again. Once may not be enough: even under the exclusive lock,
/// another test's builder can change the data.
pub(super) const MOST_RERUNS: u32 = 3;

pub(super) struct Search<'a> {
    pub(super) test: &'a Test,
    pub(super) config: Config,
    /// The seed, if one is fixed.
    pub(super) seed: Option<u64>,
    pub(super) clock: Clock<'a>,
    pub(super) turns: Option<Turns>,
    /// The case that is running. The watchdog's thread reports it if it hangs.
    pub(super) case: Arc<Mutex<Option<Stored>>>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Search<'a> {
    pub(super) fn new(test: &'a Test, clock: Clock<'a>, turns: Option<Turns>) -> Self {
        let config = contextualize_config(Config {
            cases: test.cases,
            max_shrink_time: DEFAULT_SHRINK_MILLIS,
            ..Config::default()
        });
        Self {
            seed: seed::fixed(&config).or(test.seed),
            test,
            config,
            clock,
            turns,
            case: Arc::default(),
            warnings: Vec::new(),
        }
    }

    /// The regression file, unless there is to be none.
    pub(super) fn file(&self) -> Option<&'a Path> {
        let file = self.test.regressions.as_deref();
        file.filter(|_| self.config.failure_persistence.is_some())
    }

    /// What shrinking may take.
    pub(super) fn budget(&self) -> Budget {
        Budget {
            time: match self.config.max_shrink_time {
                0 => Duration::MAX,
                millis => Duration::from_millis(millis.into()),
            },
            steps: self.config.max_shrink_iters,
        }
    }

    pub(super) fn is_out_of_time(&self) -> bool {
        let waited = self.turns.as_ref().map(|turns| turns.waited);
        self.clock.is_over(waited.unwrap_or_default())
    }

    pub(super) fn nothing_checked(&self, tally: &Tally) -> Option<String> {
        match tally.checks {
            0 if self.is_out_of_time() => {
                Some("nothing was checked: time ran out before the first case".to_owned())
            }
            _ => tally.nothing_checked(),
        }
    }

    /// Runs the cases. The error says why no more could be checked.
    pub(super) fn cases<S: Backend>(
        &mut self,
        session: &mut Session<S>,
        mut store: Option<impl Store<S::Record>>,
    ) -> Result<Option<Failure>, String> {
        let Test {
            relation, leaves, ..
        } = self.test;
        if leaves.is_empty() || *leaves.start() == 0 || *leaves.end() > MOST_LEAVES {
            return Err(format!(
                "`leaves` must be a range within 1..={MOST_LEAVES}, not {leaves:?}"
            ));
        }
        if let Relation::Rule(_) = relation {
            session.variety.allow_alike();
        }
        let budget = self.budget();
        let stored = self.file().map_or(Ok(Vec::new()), regressions::read)?;
        // A replay line must give its own failure, whatever else has been stored since.
        let is_replay = stored.iter().any(|stored| Some(stored.seed) == self.seed);
        let mut runs = Vec::from_iter(stored.into_iter().map(Some));
        runs.insert(if is_replay { 0 } else { runs.len() }, None);
        for stored in runs {
            let (seed, cases) = match stored {
                Some(stored) => {
                    self.warn_if_changed(stored, || {
                        digest(session, relation, stored.seed, stored.case)
                    });
                    (stored.seed, Which::Stored(Some(stored.case)))
                }
                None => (
                    self.seed.unwrap_or_else(seed::random),
                    Which::New(Quota::new(self.config.cases.into(), session)),
                ),
            };
            let plan = Plan::new(
                seed,
                vec![relation.clone()],
                leaves.clone(),
                &session.abilities,
            );
            let mut caller = Cases {
                search: self,
                seed,
                which: cases,
                store: store.as_mut().map(|store| store as _),
                done: (0, 0),
                suspicion: None,
                has_begun_to_take_turns: false,
                lost: None,
                evidence: None,
            };
            let ended = session.search(&plan, budget, &mut caller);
            let ended = caller.lost.take().map_or(ended, Err);
            if let Some(mut evidence) = caller.evidence.take() {
                let case = caller.case().map(|case| Stored {
                    digest: digest(session, relation, seed, case.case),
                    ..case
                });
                evidence.report.title = caller.search.test.name.clone();
                let stored = caller
                    .store
                    .as_mut()
                    .map_or(Ok(None), |store| store.put(case, &evidence));
                let case = case.unwrap_or(Stored {
                    seed,
                    case: 0,
                    digest: None,
                });
                evidence.report.footer.extend(ended.err());
                evidence
                    .report
                    .footer
                    .extend(self.test.footer(case, stored));
                return Ok(Some(evidence.into_failure()));
            }
            ended?;
        }
        Ok(None)
    }

    pub(super) fn warn_if_changed(
        &mut self,
        Stored {
            seed,
            case,
            digest: then,
        }: Stored,
        digest: impl FnOnce() -> Option<u32>,
    ) {
        if let (Some(then), Some(file)) = (then, self.file())
            && digest().is_some_and(|now| now != then)
        {
            self.warnings.push(format!(
                "`seed {seed} case {case}` in {} now stands for another case, because the strategies have changed",
                file.display()
            ));
        }
    }
}

/// The cases of one seed.
struct Cases<'s, 'a, Record> {
    search: &'s mut Search<'a>,
    seed: u64,
    which: Which,
    store: Option<&'s mut dyn Store<Record>>,
    /// How many cases count so far, and how many queries were sent.
    done: (u64, u64),
    /// What went wrong in this case while another test was running, and how often.
    suspicion: Option<(String, u32)>,
    has_begun_to_take_turns: bool,
    /// The error, if taking the lock between tests failed.
    lost: Option<String>,
    evidence: Option<Evidence<Record>>,
}

enum Which {
    /// `None` once it has run.
    Stored(Option<u64>),
    New(Quota),
}

impl<Record> Cases<'_, '_, Record> {
    fn case(&self) -> Option<Stored> {
        *self
            .search
            .case
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn with_turns(&mut self, act: impl FnOnce(&mut Turns) -> std::io::Result<()>) {
        let failed = self
            .search
            .turns
            .as_mut()
            .and_then(|turns| act(turns).err());
        let failed = failed.map(|error| format!("cannot take turns with the other tests: {error}"));
        self.lost = self.lost.take().or(failed);
    }

    fn show_progress(&self) {
        self.search.clock.show_progress(|| {
            let ((done, queries), cases) = (self.done, self.search.config.cases);
            format!("{done} of {cases} cases and {queries} queries; `time = \"30s\"` in the attribute would bound it")
        });
    }
}

impl<Record> Caller<Record> for Cases<'_, '_, Record> {
    fn next_case(&mut self, tally: &Tally) -> Option<u64> {
        if self.evidence.is_some() || self.lost.is_some() {
            return None;
        }
        let is_out_of_time = self.search.is_out_of_time();
        let case = match &mut self.which {
            Which::Stored(case) => case.take(),
            Which::New(quota) => {
                // Start counting again: the cases so far may have run on another test's data.
                if std::mem::take(&mut self.has_begun_to_take_turns) {
                    quota.reset(tally);
                }
                self.done = (quota.done(tally), tally.queries);
                quota.next_case(tally).filter(|_| !is_out_of_time)
            }
        };
        *self
            .search
            .case
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = case.map(|case| Stored {
            seed: self.seed,
            case,
            digest: None,
        });
        // Another test's data could make a stored case pass.
        let is_stored = matches!(self.which, Which::Stored(_));
        self.with_turns(|turns| case.map_or(Ok(()), |_| turns.take(is_stored)));
        case
    }

    fn ends_the_case(&self) -> bool {
        self.show_progress();
        matches!(self.which, Which::New(_)) && self.search.is_out_of_time()
    }

    fn wants_it_again(&mut self, trouble: Option<Trouble>) -> bool {
        let suspicion = self.suspicion.take();
        let Some(trouble) = trouble else {
            if let Some((what, _)) = suspicion {
                self.has_begun_to_take_turns = true;
                self.search.warnings.push(format!(
                    "it took turns with the other tests, which seem to load data into the same place. Beside them {what}, and alone the same case passed"
                ));
            }
            return false;
        };
        let (what, reruns) = suspicion.unwrap_or_else(|| match trouble {
            Trouble::Failure(headline) => (format!("a case failed ({headline})"), 0),
            Trouble::AnswersChanged => ("a case's answers changed".to_owned(), 0),
        });
        if reruns == MOST_RERUNS
            || !self
                .search
                .turns
                .as_mut()
                .is_some_and(Turns::was_overlapped)
        {
            return false;
        }
        self.suspicion = Some((what, reruns + 1));
        self.with_turns(|turns| {
            turns.is_always_alone = true;
            turns.take_anew(true)
        });
        true
    }

    fn first_seen(&mut self, evidence: &Evidence<Record>) -> Result<bool, String> {
        let (is_first, case) = (self.evidence.is_none(), self.case());
        if let Some(store) = self.store.as_mut().filter(|_| is_first) {
            // If this fails, so does storing the shrunk case, and the report says why.
            let _ = store.put(case, evidence);
        }
        self.with_turns(Turns::stay_alone);
        Ok(is_first)
    }

    fn conclude(&mut self, evidence: Option<Evidence<Record>>) -> Result<(), String> {
        self.evidence = self.evidence.take().or(evidence);
        if let (None, Some(store)) = (&self.evidence, &mut self.store) {
            store.withdraw();
        }
        Ok(())
    }

    fn must_stop(&self) -> bool {
        self.search
            .clock
            .show_progress(|| "it has failed, and the case is being shrunk".to_owned());
        self.search.is_out_of_time()
    }
}
