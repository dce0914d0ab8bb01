//! A failure, with all that it takes to make it happen again.

use std::collections::BTreeSet;

use super::conditions::Conditions;
use super::evidence::Evidence;
use super::problem::{Culprit, Problem};
use crate::expr::Expr;
use crate::relation::{Check, Relation};
use crate::subject::{Backend, Options, Request, Shrinkable, Step, Values};

/// An experiment: load the data, go through the history, run the check.
pub(crate) struct Trial<S: Backend> {
    pub(super) data: Option<Shrinkable<S::Data>>,
    pub(super) pool: Conditions<S::Leaf>,
    pub(crate) history: Vec<Step>,
    /// What the relation made the check from.
    pub(super) operands: Vec<Expr>,
    pub(super) options: Options,
    pub(crate) check: Check,
}

impl<S: Backend> Clone for Trial<S> {
    fn clone(&self) -> Self {
        Self {
            data: self.data.clone(),
            pool: self.pool.clone(),
            history: self.history.clone(),
            operands: self.operands.clone(),
            options: self.options.clone(),
            check: self.check.clone(),
        }
    }
}

impl<S: Backend> Trial<S> {
    pub(crate) fn values(&self) -> &Values<S::Leaf> {
        &self.pool.values
    }

    /// Those of the history, and then those of the check.
    pub(super) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.history
            .iter()
            .filter_map(Step::request)
            .chain(self.check.requests())
    }

    /// The places of the contexts, sorts and writes that it uses, each once.
    pub(super) fn inputs(&self) -> BTreeSet<usize> {
        let writes = self.history.iter().filter_map(Step::write);
        self.requests()
            .flat_map(|request| request.options.inputs())
            .chain(writes)
            .collect()
    }

    /// Makes the check about the one query that a fault came from. Those before it become history,
    /// in case they matter.
    pub(super) fn narrow_to_culprit(&mut self, problem: &mut Problem<S::Id>) {
        let Problem::Fault {
            culprit: Culprit::Query(at),
            ..
        } = problem
        else {
            return;
        };
        let culprit = self.check.queries[*at].request.clone();
        if self.data.is_some() {
            self.history
                .extend(self.check.requests().take(*at).cloned().map(Step::Read));
        }
        self.options = culprit.options.clone();
        (self.operands, self.check, *at) = (vec![culprit.expr.clone()], Check::runs(culprit), 0);
    }
}

/// A trial that failed, and what it showed.
pub(super) struct Witness<S: Backend> {
    pub(super) trial: Trial<S>,
    pub(super) problem: Problem<S::Id>,
    pub(super) evidence: Evidence<S::Record>,
}

pub(super) struct FailingCase<S: Backend> {
    pub(super) relation: Relation,
    /// The smallest so far.
    pub(super) witness: Witness<S>,
    pub(super) conditions_at_first: usize,
    pub(super) confirmation: Confirmation,
    /// Shrinking was stopped before it was done.
    pub(super) cut_short: bool,
}

/// Why a failure is believed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Confirmation {
    /// It happened again, or it is an error and needs no second witness.
    Repeated,
    /// The wrong rows differ each time, but the main answer holds still.
    SteadyMain,
    /// It did not happen again, on data that we have loaded ourselves.
    SeenOnce,
}
