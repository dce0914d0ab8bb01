//! Writes a failure of a scratch subject down as a finding.

use std::rc::Rc;

use serde_json::{Value, json};

use super::finding::FORMAT;
use super::{FaultRecord, Features, Finding, RUNS, Role, Scratch};
use crate::relation::Law;
use crate::runner::{Culprit, Evidence, Extension, Problem, Recurrence, Session, Together, Trial};
use crate::subject::{Answer, Ask, Fault, Outcome, Request, Route, StatementKind, Step, Values};

/// How many further routes decide which of two answers is right.
const VOTERS: usize = 3;

/// What the runner does for a scratch subject beyond its usual work.
pub(crate) struct OnScratch;

impl<S: Scratch> Extension<S> for OnScratch {
    fn incidents(&self, session: &mut Session<S>) -> Vec<Evidence<Finding>> {
        let bugs = session.take_bugs().into_iter();
        let recorded = bugs.map(|(incident, mut evidence)| {
            evidence.record = Some(Finding {
                queries: vec![json!(incident.statement)],
                ..session.finding(&evidence, json!(incident.setup), incident.features)
            });
            evidence.is_on_our_data = true;
            evidence
        });
        recorded.collect()
    }

    fn plan(&self, session: &mut Session<S>, query: S::Query) -> Option<String> {
        session.explain(query)
    }

    /// An unknown error is a bug if it keeps coming, and the same question is answered along another route.
    fn weigh_error(
        &self,
        session: &mut Session<S>,
        request: &Request,
        values: &Values<S::Leaf>,
        error: Fault,
    ) -> Fault {
        let (Fault::Unknown(message), true) = (&error, request.ask.expects_an_answer()) else {
            return error;
        };
        for route in session.subject().witnesses(&request.route, message) {
            let other = Request {
                route,
                ..request.clone()
            };
            match session.ask(&other, values) {
                Ok(Some(_))
                    if session
                        .ask(request, values)
                        .is_err_and(|again| again.cause() == error.cause()) =>
                {
                    let way = match &other.route {
                        Route::Named(name) => format!("via {name}"),
                        _ => "in the ordinary way".to_owned(),
                    };
                    return Fault::Internal(format!("{message}\nthe same query is answered {way}"));
                }
                Err(fault) if !fault.is_skipped() => return fault,
                _ => {}
            }
        }
        error
    }

    fn hurry(&self, subject: &mut S, is_hurried: bool) {
        subject.hurry(is_hurried);
    }

    fn simpler_together(
        &self,
        subject: &S,
        data: &S::Data,
        leaves: &[S::Leaf],
    ) -> Vec<Together<S>> {
        subject.simpler_together(data, leaves)
    }

    fn record(
        &self,
        session: &Session<S>,
        trial: &Trial<S>,
        problem: &Problem<S::Id>,
        evidence: &Evidence<Finding>,
    ) -> Option<Finding> {
        let (subject, values) = (session.subject(), trial.values());
        if let Problem::Fault {
            culprit: Culprit::Load,
            ..
        } = problem
        {
            return Some(Finding {
                queries: Vec::from_iter(subject.record_failed_statement()),
                ..session.finding(
                    evidence,
                    subject.record_setup(),
                    subject.features(&[], values),
                )
            });
        }
        let features = subject.features(&Vec::from_iter(trial.check.requests()), values);
        let mut finding = session.finding(evidence, subject.record_setup(), features);
        let build = |request: &Request| session.build(request, values).ok().flatten();
        let earlier = trial.history.iter().filter_map(Step::request);
        for earlier in earlier
            .filter(|request| request.route != Route::Reference)
            .filter_map(build)
        {
            let mut earlier = [earlier];
            finding.warm_up.extend(subject.record_warm_up(&mut earlier));
            let steps = subject.record_query(&earlier[0]).into_iter();
            finding.warm_up.extend(steps.map(|(entry, _)| entry));
        }
        let mut queries: Vec<_> = trial.check.requests().filter_map(build).collect();
        if let Problem::Violation { answers, .. } = problem {
            finding.equality = queries.first().and_then(|query| subject.equality(query));
            finding.ordered = trial.check.law == Law::Sequence;
            finding.got = session.got(answers, finding.ordered);
        }
        if let Law::Joined(op) = trial.check.law {
            finding.connective = Some(op.word().to_owned());
        }
        finding.warm_up.extend(subject.record_warm_up(&mut queries));
        let steps = queries.iter().flat_map(|query| subject.record_query(query));
        (finding.queries, finding.roles) = steps.unzip();
        if finding.roles.iter().all(|role| *role == Role::Answer) {
            finding.roles.clear();
        }
        Some(finding)
    }

    /// Where two answers differ, finds out which is right, and which routes give it.
    fn complete(
        &self,
        session: &mut Session<S>,
        trial: &Trial<S>,
        problem: &Problem<S::Id>,
        evidence: &mut Evidence<Finding>,
    ) {
        let (Some(finding), Problem::Violation { answers, .. }, [first, second]) =
            (&mut evidence.record, problem, &trial.check.queries[..])
        else {
            return;
        };
        let requests = [&first.request, &second.request];
        let sides = match (&requests[1].route, &requests[0].ask) {
            (_, Ask::BeforeWrite) if requests[1].route == Route::Main => {
                return finding.right = Some(0);
            }
            (Route::Main | Route::Fresh, _) => return,
            _ => session.sides_of_the_routes(trial, answers),
        };
        let mut votes = [0, 1];
        let others =
            (sides.iter()).filter(|(name, _)| Route::Named(name.clone()) != requests[1].route);
        for side in others.take(VOTERS).filter_map(|(_, side)| *side) {
            votes[side] += 1;
        }
        let is_plainer = |name: &str| session.subject().is_plainer(name);
        let is_in_doubt = (sides.iter()).any(|(name, side)| *side != Some(0) && is_plainer(name));
        finding.right = match &requests[1].route {
            Route::Reference => Some(1),
            _ if votes[0] > votes[1] && is_in_doubt => None,
            _ => (0..2).find(|&side| votes[side] >= 2 && votes[side] > votes[1 - side]),
        };
        let Some(right) = finding.right else {
            return;
        };
        let are_right = sides.iter().filter(|(_, side)| *side == Some(right));
        finding.right_routes = Some(are_right.map(|(name, _)| name.to_string()).collect());
        // The route that happened to show the right answer is no part of the cause.
        finding.features = Some(
            session
                .subject()
                .features(&[requests[1 - right]], trial.values()),
        );
    }

    fn verify(&self, session: &mut Session<S>, evidence: &mut Evidence<Finding>) {
        // A hang has just been tried again, and each try costs the whole time limit.
        if evidence.recurrence == Recurrence::Repeatable
            && !matches!(evidence.fault, Some(Fault::Hung(_)))
            && let Some(finding) = &evidence.record
            && let Outcome::Held(_) = session.replay(finding)
        {
            evidence.recurrence = Recurrence::SeenOnce;
            let note = "it did not come back when just these statements were run again";
            evidence.report.footer.push(note.to_owned());
        }
    }
}

impl<S: Scratch> Session<'_, S> {
    /// Asks the trial's first query along each route that can take it. Says which of `answers` each
    /// gives, if any.
    fn sides_of_the_routes(
        &mut self,
        trial: &Trial<S>,
        answers: &[Answer<S::Id>],
    ) -> Vec<(Rc<str>, Option<usize>)> {
        let first = &trial.check.queries[0].request;
        // Every kind of statement has the same routes.
        let statement = first.options.statement.map(|_| StatementKind::Values);
        let mut sides = Vec::new();
        for name in self.subject().routes(statement) {
            let request = Request {
                route: Route::Named(name.clone()),
                ..first.clone()
            };
            match self.ask(&request, trial.values()) {
                Ok(Some(vote)) => {
                    let is_alike =
                        |answer: &Answer<_>| answer.digest(&first.ask) == vote.digest(&first.ask);
                    sides.push((name, answers.iter().position(is_alike)));
                }
                Err(fault) if !fault.is_skipped() => break,
                Ok(None) | Err(_) => {}
            }
        }
        sides
    }

    /// The entries of `got`.
    pub(super) fn got(&self, answers: &[Answer<S::Id>], is_ordered: bool) -> Vec<Value> {
        let entry = |answer: &Answer<S::Id>| {
            if let Answer::Count(count) = answer {
                return json!(count);
            }
            let mut rows =
                Vec::from_iter(answer.ids().iter().map(|id| self.subject().record_row(id)));
            if !is_ordered {
                rows.sort_by_cached_key(|row| (row.as_i64(), row.to_string()));
            }
            json!(rows)
        };
        answers.iter().map(entry).collect()
    }

    /// A finding without its queries.
    fn finding(&self, evidence: &Evidence<Finding>, setup: Value, features: Features) -> Finding {
        let (engine, version) = self.subject().engine();
        let fault = evidence.fault.as_ref().map(FaultRecord::from);
        let relation = if fault.is_some() {
            RUNS
        } else {
            &evidence.report.title
        };
        Finding {
            format: FORMAT,
            engine: engine.to_owned(),
            version: Some(version.to_owned()),
            title: Some(evidence.report.headline.clone()),
            setup,
            relation: relation.to_owned(),
            features: Some(features),
            fault,
            ..Finding::default()
        }
    }
}
