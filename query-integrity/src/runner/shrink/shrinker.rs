//! The failure so far, and the budget for trying smaller ones.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::relation::{Check, Relation};
use crate::runner::confirm::ROUNDS;
use crate::runner::failing::{Confirmation, FailingCase, Trial, Witness};
use crate::runner::search::Caller;
use crate::runner::session::Session;
use crate::subject::Backend;

/// A quick confirmation for each step. The result gets the full one.
const ROUNDS_PER_STEP: u32 = 2;

/// About how many trials it takes to shrink a failure.
const USUAL_TRIALS: u32 = 300;

/// When shrinking must stop. The time that an engine needs to start again does not count.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) time: Duration,
    pub(crate) steps: u32,
}

impl Budget {
    /// Whether trials that take as long as `trial` would use it up before shrinking is done.
    pub(in crate::runner) fn is_tight_for(self, trial: Duration) -> bool {
        self.steps < USUAL_TRIALS || trial.saturating_mul(USUAL_TRIALS) > self.time
    }
}

pub(in crate::runner) struct Shrinker<'a, 's, S: Backend> {
    pub(super) session: &'a mut Session<'s, S>,
    pub(super) failing: &'a mut FailingCase<S>,
    budget: Budget,
    caller: &'a dyn Caller<S::Record>,
    started: Instant,
    /// The session's `time_down` when shrinking began.
    time_down: Duration,
    /// The failure as it was fully confirmed, once a smaller one has taken its place.
    original: Option<Witness<S>>,
    /// Checks that did not fail on the present data and values.
    pub(super) passed: HashSet<Check>,
}

impl<'a, 's, S: Backend> Shrinker<'a, 's, S> {
    pub(in crate::runner) fn new(
        session: &'a mut Session<'s, S>,
        failing: &'a mut FailingCase<S>,
        budget: Budget,
        caller: &'a dyn Caller<S::Record>,
    ) -> Self {
        failing.cut_short = false;
        Self {
            time_down: session.time_down,
            session,
            failing,
            budget,
            caller,
            started: Instant::now(),
            original: None,
            passed: HashSet::new(),
        }
    }

    /// The smallest trial so far that fails.
    pub(super) fn present(&self) -> &Trial<S> {
        &self.failing.witness.trial
    }

    /// Takes `trial` as the failure if it fails in the same way.
    pub(super) fn attempt(&mut self, trial: Trial<S>) -> bool {
        self.attempt_as(self.failing.relation.clone(), trial)
    }

    /// The same, for a trial that `relation` made.
    pub(super) fn attempt_as(&mut self, relation: Relation, trial: Trial<S>) -> bool {
        self.failing.cut_short |= self.budget.steps == 0
            || self
                .started
                .elapsed()
                .saturating_sub(self.session.time_down - self.time_down)
                > self.budget.time
            || self.caller.must_stop();
        if self.failing.cut_short {
            return false;
        }
        self.budget.steps -= 1;
        self.take_if_failing(relation, trial)
    }

    fn take_if_failing(&mut self, relation: Relation, trial: Trial<S>) -> bool {
        let session = &mut *self.session;
        // Where the wrong rows differ each time, a small case often comes out right by luck.
        let rounds = match self.failing.confirmation {
            Confirmation::SteadyMain => ROUNDS,
            _ => ROUNDS_PER_STEP,
        };
        let problem = session
            .reproduce(&trial, &self.failing.witness.problem)
            .and_then(|problem| match problem {
                Some(problem)
                    if session.may_change(&trial)
                        && session.persists(&trial, &problem, rounds)?.is_none() =>
                {
                    Ok(None)
                }
                problem => Ok(problem),
            });
        // With the server gone, the failure is reported as it stands.
        self.failing.cut_short |= problem.is_err();
        let Ok(Some(problem)) = problem else {
            return false;
        };
        let smaller = session.witness(&relation, trial, problem);
        self.failing.relation = relation;
        self.original
            .get_or_insert(std::mem::replace(&mut self.failing.witness, smaller));
        true
    }

    /// On data that is not ours, gives the smallest failure the full confirmation, or else goes back to the first.
    pub(super) fn conclude(self) {
        if self.present().data.is_none()
            && let Some(original) = self.original
            && self.failing.confirmation != Confirmation::SteadyMain
        {
            let Witness { trial, problem, .. } = &self.failing.witness;
            match self.session.persists(trial, problem, ROUNDS) {
                Ok(Some(confirmation)) => self.failing.confirmation = confirmation,
                _ => self.failing.witness = original,
            }
        }
    }
}
