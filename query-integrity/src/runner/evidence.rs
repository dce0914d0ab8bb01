//! All that is known of a failure, copied out when it is seen. Reports, finding files and regression
//! files are made from this copy, so they need no live subject.

use super::failing::{Confirmation, FailingCase, Trial, Witness};
use super::problem::{Culprit, Problem};
use super::session::Session;
use super::summary::{Failure, FailureKind};
use crate::expr::Expr;
use crate::relation::{Law, Relation, Violation};
use crate::report::{self, QueryLine, Report, counted};
use crate::subject::{Answer, Ask, Backend, Fault, Kind, Request, Route, Step, Values, panics};

#[derive(Clone)]
pub(crate) struct Evidence<Record = ()> {
    /// Its title is the name of the relation.
    pub(crate) report: Report,
    /// `None` for a wrong answer.
    pub(crate) fault: Option<Fault>,
    /// The number of conditions in the longest query.
    conditions: usize,
    pub(crate) is_on_our_data: bool,
    pub(crate) recurrence: Recurrence,
    /// Shrinking was stopped before it was done.
    pub(crate) is_cut_short: bool,
    pub(crate) record: Option<Record>,
}

/// What is known of whether a failure happens again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recurrence {
    /// As far as is known, it does whenever it is tried.
    Repeatable,
    SeenOnce,
    /// It could not be tried.
    EngineStayedDead,
}

impl<Record> Evidence<Record> {
    pub(crate) fn new(headline: String, evidence: String) -> Self {
        Self {
            report: Report {
                headline,
                evidence: Some(evidence),
                ..Report::default()
            },
            fault: None,
            conditions: 0,
            is_on_our_data: false,
            recurrence: Recurrence::Repeatable,
            is_cut_short: false,
            record: None,
        }
    }

    /// The evidence for a fault with no trial behind it. `culprit` says what met the fault, such as
    /// "a query".
    pub(crate) fn of_fault(culprit: &str, fault: Fault) -> Self {
        let (headline, error) = summarise_fault(culprit, &fault);
        let mut evidence = Self::new(headline, error);
        (evidence.report.title, evidence.fault) = ("runs".to_owned(), Some(fault));
        evidence
    }

    /// The same crash, once it is clear that the engine will not come back.
    pub(super) fn of_a_dead_engine(mut self) -> Self {
        self.report.footer.push(
            "the engine stayed dead, so this could be neither confirmed nor shrunk".to_owned(),
        );
        self.recurrence = Recurrence::EngineStayedDead;
        self
    }

    pub(crate) fn kind(&self) -> FailureKind {
        FailureKind::of(self.fault.as_ref())
    }

    pub(crate) fn into_failure(self) -> Failure {
        let mut failure = Failure::new(self.kind(), &self.report.to_string());
        failure.conditions = self.conditions;
        failure
    }
}

impl<S: Backend> Session<'_, S> {
    /// `trial` must be the last thing that ran.
    pub(super) fn witness(
        &self,
        relation: &Relation,
        trial: Trial<S>,
        problem: Problem<S::Id>,
    ) -> Witness<S> {
        Witness {
            evidence: self.evidence(Some(relation), &trial, &problem),
            trial,
            problem,
        }
    }

    /// A fault needs no `relation`.
    pub(super) fn evidence(
        &self,
        relation: Option<&Relation>,
        trial: &Trial<S>,
        problem: &Problem<S::Id>,
    ) -> Evidence<S::Record> {
        let values = &trial.pool.values;
        let reports_as_steps = self.abilities.list().is_some()
            || trial.history.iter().any(|step| step.write().is_some());
        let labels: Vec<_> = trial
            .check
            .queries
            .iter()
            .map(|query| query.label())
            .collect();
        let mut evidence = match problem {
            Problem::Fault {
                culprit: Culprit::Query(_),
                fault,
            } => Evidence::of_fault("a query", fault.clone()),
            Problem::Fault {
                culprit: Culprit::Load,
                fault,
            } => Evidence::of_fault("loading the data", fault.clone()),
            Problem::Fault {
                culprit: Culprit::Write,
                fault,
            } => Evidence::of_fault("a write", fault.clone()),
            Problem::Violation { violation, answers } => {
                let (mut headline, name) = violation.describe(&labels);
                let is_meant = |at: usize| trial.check.queries[at].request.ask == Ask::Meant;
                if let Some(&(list, _)) = violation.rows.first()
                    && (0..labels.len()).any(is_meant)
                    && !self.takes_advice()
                {
                    // The command's user has never seen `.means`, so say it in plainer words.
                    headline = match is_meant(list) {
                        true => "the filter misses a row",
                        false => "the filter finds a row too many",
                    }
                    .to_owned();
                }
                let evidence = match violation.rows.is_empty() {
                    _ if reports_as_steps
                        || trial.check.law == Law::Fresh && violation.rows.is_empty() =>
                    {
                        contrast(violation, answers, &labels, &name, self.takes_advice())
                    }
                    true => whole_answers(answers, &labels),
                    false => format!("{name}: {}", report::list(violation.rows_in(answers))),
                };
                Evidence::new(headline, evidence)
            }
        };
        (evidence.conditions, evidence.is_on_our_data) =
            (trial.check.conditions(), trial.data.is_some());

        let report = &mut evidence.report;
        if trial.check.asks_the_reference() {
            report.title = "reference".to_owned();
        } else if let Some(relation) = relation {
            report.title = relation.to_string();
        }
        report.comment = self.abilities.comment;
        report.data = trial
            .data
            .as_ref()
            .map(|data| self.subject().show_data(&data.value()));
        // A load that fails does so before the history and the check.
        if !matches!(
            problem,
            Problem::Fault {
                culprit: Culprit::Load,
                ..
            }
        ) {
            let text = |request| self.text(request, values);
            report.history = trial
                .history
                .iter()
                .filter_map(Step::request)
                .map(text)
                .collect();
            report.steps = reports_as_steps.then(|| self.steps(trial));
            for (at, (label, request)) in labels.into_iter().zip(trial.check.requests()).enumerate()
            {
                let outcome = match problem {
                    Problem::Violation { answers, .. } if reports_as_steps => {
                        report::whole_outcome(&answers[at])
                    }
                    Problem::Violation { answers, .. } => report::outcome(&answers[at]),
                    Problem::Fault { .. } => "no answer".to_owned(),
                };
                let mut text = text(request);
                if let Problem::Violation { violation, answers } = problem {
                    let offenders = violation.rows.iter().filter(|(list, _)| *list == at);
                    let offenders = Vec::from_iter(offenders.map(|(_, row)| *row));
                    text += &report::requests(&answers[at], &offenders);
                }
                report.queries.push(QueryLine {
                    label,
                    text,
                    outcome,
                });
            }
        }
        evidence.record = self.extension.record(self, trial, problem, &evidence);
        evidence
    }

    /// Whether the report may give advice about builder methods. It may not if the command built
    /// the subject.
    fn takes_advice(&self) -> bool {
        !(self.abilities.list()).is_some_and(|list| list.is_the_commands)
    }

    /// The history of a trial, with what came back if that is known.
    fn steps(&self, trial: &Trial<S>) -> Vec<QueryLine> {
        let mut at = 0;
        let line = |same: &[Step]| {
            let write = |input: &usize| format!("{:?}", trial.pool.values.inputs[*input]);
            let (label, text) = match &same[0] {
                Step::Read(request) if request.route == Route::Fresh => {
                    ("ask a fresh system", self.text(request, &trial.pool.values))
                }
                Step::Read(request) => ("ask", self.text(request, &trial.pool.values)),
                Step::Write(input) if same.len() == 1 => ("write", write(input)),
                Step::Write(input) => ("write", format!("{} times {}", same.len(), write(input))),
            };
            let outcome = self.replies.get(at).cloned().unwrap_or_default();
            at += same.len();
            QueryLine {
                label: label.to_owned(),
                text,
                outcome,
            }
        };
        let is_repeated_write = |a: &Step, b: &Step| a.write().is_some() && a == b;
        trial
            .history
            .chunk_by(is_repeated_write)
            .map(line)
            .collect()
    }

    /// Adds to the evidence what takes more queries, and how the failure was found.
    pub(super) fn describe(&mut self, failing: FailingCase<S>, case: u64) -> Evidence<S::Record> {
        let notes = [
            self.doubt(&failing).filter(|_| self.takes_advice()),
            caveat(failing.confirmation, self.takes_advice()),
            self.takes_advice().then(|| progress(&failing, case)),
        ];
        let Witness {
            trial,
            problem,
            mut evidence,
        } = failing.witness;
        evidence.is_cut_short = failing.cut_short;
        if failing.confirmation == Confirmation::SeenOnce {
            // Nothing shows that the earlier queries matter.
            evidence.report.history.clear();
            evidence.recurrence = Recurrence::SeenOnce;
        }
        // Asking for the plan of a query that brought the engine down may do so again.
        let is_harmless = matches!(
            evidence.fault,
            None | Some(Fault::Internal(_) | Fault::Damaged(_))
        );
        if is_harmless && matches!(self.abilities.kind, Kind::Existing | Kind::Scratch) {
            self.add_plans(&trial, &mut evidence.report.queries);
        }
        self.extension
            .complete(self, &trial, &problem, &mut evidence);
        self.extension.verify(self, &mut evidence);
        evidence.report.footer.extend(notes.into_iter().flatten());
        evidence
    }

    /// The evidence is already in hand, so a failure here only costs the plans.
    fn add_plans(&mut self, trial: &Trial<S>, lines: &mut [QueryLine]) {
        if trial
            .data
            .as_ref()
            .is_some_and(|data| self.load(data).is_err())
        {
            return;
        }
        for (line, request) in lines.iter_mut().zip(trial.check.requests()) {
            if let Ok(Some(query)) = self.build(request, &trial.pool.values)
                && let Some(plan) = self.extension.plan(self, query)
            {
                line.outcome += &format!(", by {plan}");
            }
        }
    }

    /// A hint to add `.unknown(..)`, if a correct system with three-valued logic could have failed
    /// in this way.
    fn doubt(&self, failing: &FailingCase<S>) -> Option<String> {
        let Witness {
            trial,
            problem: Problem::Violation { violation, .. },
            ..
        } = &failing.witness
        else {
            return None;
        };
        let operand = &trial.check.queries[violation.partition_that_misses_rows()?]
            .request
            .expr;
        // An expression is unknown only where one of its conditions is, and shrinking has tried each alone.
        let could_be_unknown = matches!(operand, Expr::Leaf(_)) || failing.cut_short;
        let is_partition = matches!(trial.check.law, Law::Partition | Law::TwoPartitions);
        // An adapter knows how many values its logic has.
        let may_have_three_values =
            self.abilities.kind.has_strategies() && !self.abilities.connectives.unknown;
        (is_partition && could_be_unknown && may_have_three_values && failing.confirmation != Confirmation::SeenOnce).then(|| {
            "if a row may rightly match neither a query nor its negation, as NULL does in SQL, add `.unknown(..)`".to_owned()
        })
    }

    /// A request as its user would write it.
    pub(super) fn text(&self, request: &Request, values: &Values<S::Leaf>) -> String {
        let query = self.build(request, values).ok().flatten();
        self.text_of(query.as_ref(), request, values)
    }

    /// The same, where its query has been built.
    pub(super) fn text_of(
        &self,
        query: Option<&S::Query>,
        request: &Request,
        values: &Values<S::Leaf>,
    ) -> String {
        let shown = panics::catch(|| Ok(query.and_then(|query| self.subject().show(query))));
        let plain = || {
            request
                .expr
                .spell_out(&|at| format!("{:?}", values.leaves[at]))
        };
        match shown {
            Ok(text) => text.unwrap_or_else(plain),
            Err(panic) => format!("{} (`.show` {})", plain(), panic.into_message()),
        }
    }
}

/// The headline and the error.
fn summarise_fault(culprit: &str, fault: &Fault) -> (String, String) {
    let what = match fault {
        Fault::Panic { .. } => {
            return (format!("{culprit} panicked"), fault.clone().into_message());
        }
        Fault::Crashed(_) => "crashed the engine",
        Fault::Hung(_) => "hangs",
        _ => "ended in an error",
    };
    (
        format!("{culprit} {what}"),
        format!("error: {}", fault.message()),
    )
}

/// What came back and what should have, with the rows that show it.
fn contrast<Id: std::fmt::Debug>(
    violation: &Violation,
    answers: &[Answer<Id>],
    labels: &[String],
    name: &str,
    takes_advice: bool,
) -> String {
    let (got, mut expected) = violation.contrast(labels);
    expected.extend((violation.advice().filter(|_| takes_advice)).map(|it| format!(". {it}")));
    let mut lines = Vec::from_iter(got.map(|got| format!("got: {got}")));
    lines.push(format!("expected: {expected}"));
    // If no single row is at fault, as with a wrong total, show all the rows.
    let all = Vec::from_iter((0..answers[0].ids().len()).map(|at| (0, at)));
    let (name, places) = if violation.rows.is_empty() {
        ("row", &all)
    } else {
        (name, &violation.rows)
    };
    lines.extend(
        report::whole_rows(answers, places)
            .iter()
            .map(|row| format!("{name}: {row}")),
    );
    lines.join("\n")
}

fn whole_answers<Id: std::fmt::Debug>(answers: &[Answer<Id>], labels: &[String]) -> String {
    let lists = answers
        .iter()
        .zip(labels)
        .filter(|(answer, _)| !matches!(answer, Answer::Count(_)));
    let lists = lists
        .map(|(answer, label)| format!("rows of `{label}`: {}", report::list(answer.ids().iter())));
    lists.collect::<Vec<_>>().join("\n")
}

/// A note for a failure that was not confirmed in the usual way. Its second line is advice, which
/// is left out unless `takes_advice`.
fn caveat(confirmation: Confirmation, takes_advice: bool) -> Option<String> {
    let (caveat, advice) = match confirmation {
        Confirmation::Repeated => return None,
        Confirmation::SeenOnce => (
            "seen once: it did not come back when the same data was loaded again, so it is not shrunk.",
            "No other test loaded data meanwhile, so suspect a race, an unstable order, state that outlives a load, or another program that writes there",
        ),
        Confirmation::SteadyMain => (
            "the wrong rows differ each time while `A` stays the same, so suspect paging over an unstable order.",
            "If others write to this data and move rows within the order, `.confirm(..)` switches this rule off",
        ),
    };
    Some(match takes_advice {
        true => format!("{caveat}\n{advice}"),
        false => caveat.to_owned(),
    })
}

fn progress<S: Backend>(failing: &FailingCase<S>, case: u64) -> String {
    let mut line = format!("failed at case {case}");
    let (before, after) = (
        failing.conditions_at_first,
        failing.witness.trial.check.conditions(),
    );
    if after < before {
        line += &format!(
            "; shrunk from {} to {after}",
            counted(before as u64, "condition")
        );
    }
    if failing.cut_short {
        line += "; shrinking was stopped early";
    }
    line
}
