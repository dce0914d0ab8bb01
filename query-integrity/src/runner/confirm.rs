//! Tells a bug from data that changed under the test.

use std::collections::HashSet;

use super::failing::{Confirmation, FailingCase, Trial};
use super::problem::{Culprit, Problem};
use super::session::{Checked, Session};
use super::tally::Worth;
use crate::dice::Dice;
use crate::relation::{Check, Law};
use crate::report;
use crate::subject::{Answer, Ask, Backend, Fault, Request, Route, Step};

/// How often a violation on data that is not ours must come back. A writer that flips one row at
/// random fakes a round with a chance of at most a half.
pub(super) const ROUNDS: u32 = 24;
/// How often to load our own data again for a failure that does not show every time.
const RELOADS: usize = 4;

impl<S: Backend> Session<'_, S> {
    /// Whether two queries of a correct system may see different data.
    pub(super) fn may_change(&self, trial: &Trial<S>) -> bool {
        trial.data.is_none() || self.abilities.settle.is_some()
    }

    /// Makes a failure happen again, without its history if it can. Says whether it is one. The
    /// error is a fatal one.
    pub(super) fn confirm(&mut self, failing: &mut FailingCase<S>) -> Result<bool, String> {
        let first = &failing.witness;
        // A clock can make two loads, or two copies of a row, differ now and then, which is no bug.
        let is_about_contents = matches!(&first.problem, Problem::Violation { violation, .. } if violation.is_about_contents());
        if first.trial.check.law == Law::Fresh || is_about_contents {
            for _ in 0..RELOADS {
                if self.reproduce(&first.trial, &first.problem)?.is_none() {
                    self.tally.record(if is_about_contents {
                        Worth::Unstable
                    } else {
                        Worth::LoadsDiffer
                    });
                    return Ok(false);
                }
            }
        }
        let is_crash = matches!(first.problem.fault(), Some(Fault::Crashed(_)));
        let needs_reloading = first.trial.data.is_some()
            && (first.problem.fault().is_some() || self.abilities.settle.is_none());
        if !is_crash && !needs_reloading {
            return Ok(true);
        }
        let alone = Trial {
            history: Vec::new(),
            ..first.trial.clone()
        };
        for trial in [alone]
            .into_iter()
            .chain(std::iter::repeat_n(first.trial.clone(), RELOADS))
        {
            if let Some(problem) = self.reproduce(&trial, &first.problem)? {
                failing.witness = self.witness(&failing.relation, trial, problem);
                return Ok(true);
            }
        }
        match first.problem.fault() {
            // A crash that does not come back says nothing about the user's data: someone may have
            // killed the server.
            Some(fault) if first.trial.data.is_none() => return Err(fault.message().to_owned()),
            _ => failing.confirmation = Confirmation::SeenOnce,
        }
        Ok(true)
    }

    /// Whether a hang is still one with the usual time limit. If not, it is counted as a skip.
    pub(super) fn hangs_again(&mut self, failing: &FailingCase<S>) -> Result<bool, String> {
        let hangs = (self.reproduce(&failing.witness.trial, &failing.witness.problem)?).is_some();
        if !hangs {
            self.tally.record(Worth::Refused(
                "a statement was slow, but ended in time once it was shrunk".to_owned(),
            ));
        }
        Ok(hangs)
    }

    /// The problem that `trial` shows, if it is of the same kind as `like`.
    pub(super) fn reproduce(
        &mut self,
        trial: &Trial<S>,
        like: &Problem<S::Id>,
    ) -> Result<Option<Problem<S::Id>>, String> {
        if let Some(Err(fault)) = trial.data.as_ref().map(|data| self.load(data)) {
            let load = Trial {
                history: Vec::new(),
                check: Check::new(Law::Runs, []),
                ..trial.clone()
            };
            return Ok(self.compare(Checked::from_fault(fault, Culprit::Load)?, &load, like));
        }

        for (at, step) in trial.history.iter().enumerate() {
            let up_to = |end: usize, check| Trial {
                history: trial.history[..end].to_vec(),
                check,
                ..trial.clone()
            };
            let request = match step {
                Step::Read(request) => request,
                Step::Write(input) => {
                    self.replies.push(String::new());
                    let Err(fault) = self.write(*input, &trial.pool.values) else {
                        continue;
                    };
                    let problem = self.compare(
                        Checked::from_fault(fault, Culprit::Write)?,
                        &up_to(at + 1, Check::new(Law::Runs, [])),
                        like,
                    );
                    return Ok(problem.filter(|_| at + 1 == trial.history.len()));
                }
            };
            match self.ask(request, &trial.pool.values) {
                Err(Fault::Lost(cause)) => return Err(cause),
                Err(fault @ Fault::Crashed(_)) => {
                    self.note_crash(
                        up_to(at, Check::runs(request.clone())),
                        Problem::Fault {
                            culprit: Culprit::Query(0),
                            fault,
                        },
                        like,
                    );
                    return Ok(None);
                }
                Err(fault) => self.replies.push(format!("error: {}", fault.message())),
                Ok(answer) => self.replies.push(
                    answer
                        .as_ref()
                        .map(report::whole_outcome)
                        .unwrap_or_default(),
                ),
            }
        }
        let checked = self.run(&trial.check, &trial.pool.values)?;
        Ok(self.compare(checked, trial, like))
    }

    fn compare(
        &mut self,
        checked: Checked<S::Id>,
        trial: &Trial<S>,
        like: &Problem<S::Id>,
    ) -> Option<Problem<S::Id>> {
        let Checked::Failed(problem) = checked else {
            return None;
        };
        if problem.is_like(like, &self.abilities.kind) {
            return Some(problem);
        }
        self.note_crash(trial.clone(), problem, like);
        None
    }

    /// A crash on the way to another failure is one of its own.
    fn note_crash(&mut self, trial: Trial<S>, problem: Problem<S::Id>, sought: &Problem<S::Id>) {
        let is_crash =
            |problem: &Problem<S::Id>| matches!(problem.fault(), Some(Fault::Crashed(_)));
        if is_crash(&problem) && !is_crash(sought) && trial.data.is_some() {
            self.note_incident(trial, problem);
        }
    }

    /// Keeps a fault to report later. One is enough, since shrinking may meet the same hundreds of times.
    fn note_incident(&mut self, mut trial: Trial<S>, mut problem: Problem<S::Id>) {
        if self.incidents.is_empty() {
            trial.narrow_to_culprit(&mut problem);
            let mut evidence = self.evidence(None, &trial, &problem);
            evidence.is_cut_short = true;
            self.incidents.push(evidence);
        }
    }

    /// Whether a violation is still there, round after round, and why that is no writer's doing.
    ///
    /// Either some row is wrong every time, while others may change: a bug on a busy collection is
    /// still a bug. Or the main answer never changes, while another route never agrees with it.
    pub(super) fn persists(
        &mut self,
        trial: &Trial<S>,
        problem: &Problem<S::Id>,
        rounds: u32,
    ) -> Result<Option<Confirmation>, String> {
        self.afresh(|session| session.comes_back(trial, problem, session.extension.rounds(rounds)))
    }

    pub(super) fn afresh<T>(&mut self, ask: impl FnOnce(&mut Self) -> T) -> T {
        self.extension.ask_afresh(true);
        let answer = ask(self);
        self.extension.ask_afresh(false);
        answer
    }

    fn comes_back(
        &mut self,
        trial: &Trial<S>,
        problem: &Problem<S::Id>,
        rounds: u32,
    ) -> Result<Option<Confirmation>, String> {
        let Problem::Violation { violation, answers } = problem else {
            return Ok(Some(Confirmation::Repeated));
        };
        let mut witnesses: HashSet<_> = violation.rows_in(answers).collect();
        let mut is_same = true;
        let mut steady = self
            .main_query(&trial.check)
            .map(|main| (main, answers[main].sequence()));
        let (pauses, pause) = self.abilities.settle.unwrap_or_default();
        let mut dice = Dice::new(0, 0);
        let first_pause = if self.extension.settles_last() {
            rounds
        } else {
            0
        };
        for round in 0..pauses + rounds {
            if (first_pause..first_pause + pauses).contains(&round) {
                self.executor.pause(pause);
            }
            let mut see = |query: usize, answer: &Answer<S::Id>| {
                steady.take_if(|(main, sequence)| query == *main && answer.sequence() != *sequence);
            };
            let Some(Problem::Violation {
                violation: again,
                answers: now,
            }) = self.run_shuffled(trial, &mut dice, &mut see)?
            else {
                return Ok(None);
            };
            is_same &= again.breaks_same_clause(violation)
                && if violation.rows.is_empty() {
                    answers
                        .iter()
                        .zip(&now)
                        .all(|(before, now)| match before.listing() {
                            Some(_) => before.sequence() == now.sequence(),
                            None => before.size() == now.size(),
                        })
                } else {
                    let wrong_now: HashSet<_> = again.rows_in(&now).collect();
                    witnesses.retain(|id| wrong_now.contains(id));
                    !witnesses.is_empty()
                };
            if !is_same && steady.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(if is_same {
            Confirmation::Repeated
        } else {
            Confirmation::SteadyMain
        }))
    }

    /// The position of the main query, if the check compares it with another route and an
    /// unchanging main answer would show that nobody is writing. That does not hold for an adapter:
    /// a database may move a row during an index scan without changing the main answer, and there
    /// is no `.confirm` to turn the rule off.
    fn main_query(&self, check: &Check) -> Option<usize> {
        let is_main = |request: &Request| request.ask == Ask::Ids && request.route == Route::Main;
        let [a, b] = &check.queries[..] else {
            return None;
        };
        let is_one_query = match check.law {
            Law::Paged => true,
            Law::Same | Law::Count => {
                a.request.expr == b.request.expr
                    && is_main(&a.request) != is_main(&b.request)
                    && b.request.ask != Ask::Meant
            }
            _ => false,
        };
        let applies =
            is_one_query && self.abilities.kind.has_strategies() && self.abilities.settle.is_none();
        check.requests().position(is_main).filter(|_| applies)
    }

    /// Runs the check in another order, some queries twice, so as not to keep step with a regular
    /// writer. `see` is shown every answer.
    fn run_shuffled(
        &mut self,
        trial: &Trial<S>,
        dice: &mut Dice,
        see: &mut dyn FnMut(usize, &Answer<S::Id>),
    ) -> Result<Option<Problem<S::Id>>, String> {
        let queries = &trial.check.queries;
        let mut order: Vec<_> = (0..queries.len()).collect();
        order.extend(dice.percent(50).then(|| dice.below(queries.len())));
        dice.shuffle(&mut order);
        let mut answers: Vec<_> = queries.iter().map(|_| None).collect();
        for index in order {
            // A query of a list takes a fixed number of requests, so a regular writer could stay in
            // step with it too. Send a random number of extra requests first.
            if self.abilities.list().is_some() {
                let filler = Request {
                    ask: Ask::FirstPage,
                    options: queries[index].request.options.whole(),
                    ..Request::new(queries[index].request.expr.clone())
                };
                for _ in 0..dice.below(4) {
                    // What comes back is of no interest, and an error comes again with the query itself.
                    let _ = self.ask(&filler, &trial.pool.values);
                }
            }
            match self.ask(&queries[index].request, &trial.pool.values) {
                Ok(answer) => answers[index] = answer.inspect(|answer| see(index, answer)),
                Err(Fault::Lost(message)) => return Err(message),
                Err(fault) => {
                    if matches!(
                        fault,
                        Fault::Internal(_)
                            | Fault::Damaged(_)
                            | Fault::Hung(_)
                            | Fault::Panic { .. }
                    ) {
                        self.note_incident(
                            trial.clone(),
                            Problem::Fault {
                                culprit: Culprit::Query(index),
                                fault,
                            },
                        );
                    }
                    return Ok(None);
                }
            }
        }
        let answers = answers.into_iter().collect::<Option<_>>();
        Ok(
            match answers.map(|answers| self.judge(&trial.check, answers)) {
                Some(Checked::Failed(problem)) => Some(problem),
                _ => None,
            },
        )
    }
}
