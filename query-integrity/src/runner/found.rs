//! A failure, with all that it takes to make it happen again.

use super::outcome::FailureKind;
use super::panics;
use super::pool::Pool;
use super::session::Session;
use crate::expr::Expr;
use crate::relation::{Check, Law, Query, Relation, Violation};
use crate::report::{self, QueryLine, Report, counted};
use crate::subject::{Answer, Backend, Drawn};

/// An experiment: load the data, send the history, run the check.
pub(crate) struct Trial<S: Backend> {
    pub(super) data: Option<Drawn<S::Data>>,
    pub(crate) pool: Pool<S::Leaf>,
    pub(crate) history: Vec<Query>,
    /// What the relation made the check from.
    pub(super) operands: Vec<Expr>,
    pub(crate) check: Check,
}

impl<S: Backend> Clone for Trial<S> {
    fn clone(&self) -> Self {
        let Self {
            data,
            pool,
            history,
            operands,
            check,
        } = self;
        Self {
            data: data.clone(),
            pool: pool.clone(),
            history: history.clone(),
            operands: operands.clone(),
            check: check.clone(),
        }
    }
}

impl<S: Backend> Trial<S> {
    /// The history, and then the check's queries.
    pub(crate) fn queries(&self) -> impl Iterator<Item = &Query> {
        self.history.iter().chain(&self.check.queries)
    }
}

pub(crate) enum Problem<Id> {
    Violation {
        violation: Violation,
        answers: Vec<Answer<Id>>,
    },
    /// An error or a panic, from the query at this position or else from loading.
    Fault {
        query: Option<usize>,
        message: String,
        panicked_at: Option<String>,
    },
}

impl<Id> Problem<Id> {
    pub(super) fn kind(&self) -> FailureKind {
        match self {
            Problem::Violation { .. } => FailureKind::Violation,
            Problem::Fault {
                panicked_at: None, ..
            } => FailureKind::Error,
            Problem::Fault { .. } => FailureKind::Panic,
        }
    }

    /// Whether shrinking may put `other` in this one's place.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.signature() == other.signature()
    }

    /// Messages often quote the query, so only an error's first word counts.
    fn signature(&self) -> Option<(bool, Result<&str, &str>)> {
        let Problem::Fault {
            query,
            message,
            panicked_at,
        } = self
        else {
            return None;
        };
        let first_word = message
            .split(|letter: char| !letter.is_lowercase() && !letter.is_uppercase())
            .next()
            .unwrap_or("");
        Some((query.is_some(), panicked_at.as_deref().ok_or(first_word)))
    }
}

pub(crate) struct Found<S: Backend> {
    pub(crate) relation: Relation,
    pub(crate) case: u64,
    pub(crate) trial: Trial<S>,
    pub(crate) problem: Problem<S::Id>,
    conditions_at_first: usize,
    /// Shrinking was stopped before it was done.
    pub(super) cut_short: bool,
}

impl<S: Backend> Found<S> {
    pub(super) fn new(
        relation: Relation,
        case: u64,
        mut trial: Trial<S>,
        mut problem: Problem<S::Id>,
    ) -> Self {
        // An error belongs to one query. Those before it become history, in case they matter.
        if let Problem::Fault {
            query: Some(at), ..
        } = &mut problem
        {
            let culprit = trial.check.queries[*at].clone();
            if trial.data.is_some() {
                trial.history.extend_from_slice(&trial.check.queries[..*at]);
            }
            trial.operands = vec![culprit.expr.clone()];
            trial.check = Check::new(Law::Runs, [Query::new("A", culprit.expr).by(culprit.route)]);
            *at = 0;
        }
        Self {
            relation,
            case,
            conditions_at_first: trial.check.conditions(),
            trial,
            problem,
            cut_short: false,
        }
    }
}

impl<S: Backend> Session<S> {
    /// The report on `found`. This leaves the failing data loaded.
    pub(crate) fn describe(&mut self, title: &str, found: &Found<S>) -> Report {
        let Found { trial, problem, .. } = found;
        let leaves = &trial.pool.leaves;
        if let Some(data) = &trial.data {
            // The evidence is already in hand, so a failure here only costs the plans.
            let _ = self.load(data);
        }
        let labels: Vec<_> = trial.check.queries.iter().map(Query::label).collect();
        let mut queries = Vec::new();
        for (index, query) in trial.check.queries.iter().enumerate() {
            let mut outcome = match problem {
                Problem::Violation { answers, .. } => report::outcome(&answers[index]),
                Problem::Fault { .. } => "no answer".to_owned(),
            };
            if let Ok(Some(native)) = self.build(query, leaves)
                && let Ok(Some(plan)) =
                    panics::catch(|| Ok(self.wait(async |subject| subject.explain(native).await)))
            {
                outcome = format!("{outcome}, by {plan}");
            }
            queries.push(QueryLine {
                label: labels[index].clone(),
                text: self.text(query, leaves),
                outcome,
            });
        }
        // People read from `A` to what was made of it.
        queries.sort_by_key(|line| line.label != "A");

        let (headline, evidence) = summarise(problem, &labels);
        Report {
            title: title.to_owned(),
            headline,
            queries,
            evidence,
            data: trial
                .data
                .as_ref()
                .map(|data| self.subject.show_data(&data.value())),
            history: trial
                .history
                .iter()
                .map(|query| self.text(query, leaves))
                .collect(),
            footer: vec![progress(found)],
            comment: self.abilities.comment,
        }
    }

    fn text(&self, query: &Query, leaves: &[S::Leaf]) -> String {
        let native = self
            .build(query, leaves)
            .ok()
            .flatten()
            .and_then(|native| self.subject.show(&native));
        native.unwrap_or_else(|| report::spell_out(&query.expr, leaves))
    }
}

/// The headline, and the offending rows or the error.
fn summarise<Id: std::fmt::Debug>(
    problem: &Problem<Id>,
    labels: &[String],
) -> (String, Option<String>) {
    match problem {
        Problem::Violation { violation, answers } => {
            let (headline, name) = violation.describe(labels);
            if violation.rows.is_empty() {
                let lists = answers
                    .iter()
                    .zip(labels)
                    .filter(|(answer, _)| matches!(answer, Answer::Rows(_)));
                let lists = lists.map(|(answer, label)| {
                    format!("rows of `{label}`: {}", report::list(answer.ids().iter()))
                });
                return (headline, Some(lists.collect::<Vec<_>>().join("\n")));
            }
            let rows = report::list(
                violation
                    .rows
                    .iter()
                    .map(|&(list, at)| &answers[list].ids()[at]),
            );
            (headline, Some(format!("{name}: {rows}")))
        }
        Problem::Fault {
            query,
            message,
            panicked_at,
        } => {
            let culprit = if query.is_some() {
                "a query"
            } else {
                "loading the data"
            };
            match panicked_at {
                Some(location) => (
                    format!("{culprit} panicked"),
                    Some(format!("panicked at {location}: {message}")),
                ),
                None => (
                    format!("{culprit} ended in an error"),
                    Some(format!("error: {message}")),
                ),
            }
        }
    }
}

fn progress<S: Backend>(found: &Found<S>) -> String {
    let mut line = format!("failed at case {}", found.case);
    let (before, after) = (found.conditions_at_first, found.trial.check.conditions());
    if after < before {
        line += &format!(
            "; shrunk from {} to {after}",
            counted(before as u64, "condition")
        );
    }
    if found.cut_short {
        line += "; shrinking was stopped early";
    }
    line
}
