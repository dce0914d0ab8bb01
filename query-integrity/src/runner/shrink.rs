//! Makes a failure as small as it gets: its history, its expressions, its data and its values.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::confirm::ROUNDS;
use super::found::{Found, Trial};
use super::pool::Source;
use super::problem::Problem;
use super::session::Session;
use super::trail::Trail;
use crate::expr::{Expr, leaves_of, shapes, smaller};
use crate::relation::{Check, Law, Query};
use crate::subject::{Backend, Drawn, Route};

/// A quick confirmation for each step. The result gets the full one.
const ROUNDS_PER_STEP: u32 = 2;
/// How many unrelated small checks to try, once the failing one has no smaller part that fails.
const MOST_FRESH_CHECKS: usize = 600;

/// When shrinking must stop.
pub(crate) struct Budget<'a> {
    pub(crate) time: Duration,
    pub(crate) steps: u32,
    pub(crate) interrupted: &'a dyn Fn() -> bool,
}

pub(crate) struct Shrinker<'a, S: Backend> {
    session: &'a mut Session<S>,
    found: &'a mut Found<S>,
    budget: Budget<'a>,
    started: Instant,
    /// The failure as it was fully confirmed, once a smaller one has taken its place.
    original: Option<(Trial<S>, Problem<S::Id>)>,
    /// Checks that did not fail on the present data and values.
    passed: HashSet<Check>,
}

impl<'a, S: Backend> Shrinker<'a, S> {
    pub(crate) fn new(
        session: &'a mut Session<S>,
        found: &'a mut Found<S>,
        budget: Budget<'a>,
    ) -> Self {
        found.cut_short = false;
        Self {
            session,
            found,
            budget,
            started: Instant::now(),
            original: None,
            passed: HashSet::new(),
        }
    }

    /// Shrinks all but the data and the values, which takes few steps.
    pub(crate) fn expressions(&mut self) -> bool {
        let mut progress = self.history();
        while self.first_failing(self.parts()) {
            progress = true;
        }
        progress
    }

    /// Restates the failure, if it can, as some part of it that differs from one of the three
    /// plainest routes. Every relation then shows one cause in one form.
    #[cfg(any(feature = "mongodb", feature = "sql"))]
    pub(crate) fn recast_as_routes(&mut self) {
        use crate::relation::Relation;

        let (present, connectives) = (self.found.trial.clone(), self.session.abilities.connectives);
        let mut parts: Vec<_> = present
            .check
            .exprs()
            .flat_map(Expr::nodes)
            .filter(|part| part.leaf_count() > 0)
            .collect();
        parts.retain(|part| !matches!(part, Expr::Unknown(_)));
        parts.sort_by_key(|part| part.node_count());
        let routes: Vec<_> = self.session.subject.routes().into_iter().take(3).collect();
        for part in parts {
            let operands = vec![part.clone()];
            for check in Relation::Routes
                .definition()
                .checks(&operands, connectives, &routes)
            {
                if self.passed.insert(check.clone())
                    && self.attempt(Trial {
                        operands: operands.clone(),
                        check,
                        ..present.clone()
                    })
                {
                    self.found.relation = Relation::Routes;
                    return;
                }
            }
        }
    }

    /// Shrinks until nothing more can go.
    pub(crate) fn fully(mut self) {
        self.shapes();
        self.data();
        self.shapes();
        while self.values(Start::AsDrawn) {}
        while self.values(Start::Present) | self.data() | self.shapes() | self.together() {}
        let Found { trial, problem, .. } = self.found;
        if trial.data.is_none()
            && let Some(original) = self.original
            && self.session.persists(trial, problem, ROUNDS) == Ok(false)
        {
            (*trial, *problem) = original;
        }
    }

    fn shapes(&mut self) -> bool {
        let mut progress = self.expressions();
        while self.first_failing(self.fresh()) {
            self.expressions();
            progress = true;
        }
        progress
    }

    /// Takes `trial` as the failure if it fails in the same way.
    fn attempt(&mut self, trial: Trial<S>) -> bool {
        let budget = &mut self.budget;
        self.found.cut_short |=
            budget.steps == 0 || self.started.elapsed() > budget.time || (budget.interrupted)();
        if self.found.cut_short {
            return false;
        }
        budget.steps -= 1;
        let session = &mut *self.session;
        let may_change = trial.data.is_none() || session.abilities.settle.is_some();
        let problem = session
            .reproduce(&trial, &self.found.problem)
            .and_then(|problem| match problem {
                Some(problem)
                    if may_change && !session.persists(&trial, &problem, ROUNDS_PER_STEP)? =>
                {
                    Ok(None)
                }
                problem => Ok(problem),
            });
        // With the server gone, the failure is reported as it stands.
        self.found.cut_short = problem.is_err();
        let Ok(Some(problem)) = problem else {
            return false;
        };
        let before = (
            std::mem::replace(&mut self.found.trial, trial),
            std::mem::replace(&mut self.found.problem, problem),
        );
        self.original.get_or_insert(before);
        true
    }

    /// Drops earlier queries: all of them, then by halves, and at last one by one.
    fn history(&mut self) -> bool {
        let before = self.found.trial.history.len();
        let mut chunk = before;
        while chunk > 0 {
            let mut start = 0;
            while start < self.found.trial.history.len() {
                let mut trial = self.found.trial.clone();
                trial
                    .history
                    .drain(start..(start + chunk).min(trial.history.len()));
                if !self.attempt(trial) {
                    start += chunk;
                }
            }
            chunk /= 2;
        }
        self.found.trial.history.len() < before
    }

    /// The failure with one node, or one condition, taken out.
    fn parts(&self) -> Vec<Candidate> {
        let Trial {
            operands, history, ..
        } = &self.found.trial;
        let exprs: Vec<_> = operands
            .iter()
            .chain(history.iter().map(|query| &query.expr))
            .cloned()
            .collect();
        // A claim's sides are its own business, and a long history has too many variants.
        if operands.is_empty() || history.len() > 8 {
            return Vec::new();
        }
        let variants = smaller::steps(&exprs).into_iter().flat_map(|mut operands| {
            let exprs = operands.split_off(operands.len() - history.len());
            let history = history
                .iter()
                .zip(exprs)
                .map(|(old, expr)| Query::new("A", expr).by(old.route.clone()));
            self.candidates(operands, history.collect())
        });
        variants.collect()
    }

    /// Small checks on the failure's conditions and subexpressions. The smallest failure often
    /// has another shape than the one that was drawn.
    fn fresh(&self) -> Vec<Candidate> {
        let Trial {
            operands,
            history,
            check,
            ..
        } = &self.found.trial;
        if operands.is_empty() {
            return Vec::new();
        }
        let connectives = self.session.abilities.connectives;
        let leaves: Vec<_> = leaves_of(check.exprs())
            .into_iter()
            .map(Expr::Leaf)
            .collect();
        let nodes = check
            .exprs()
            .flat_map(Expr::nodes)
            .filter(|node| !matches!(node, Expr::All | Expr::Unknown(_)));
        let mut pieces: Vec<_> = nodes.cloned().collect();
        (1..=check.conditions().min(2))
            .for_each(|size| pieces.extend(shapes::every(size, &leaves, connectives)));
        let mut seen = HashSet::new();
        pieces.retain(|piece| seen.insert(piece.clone()));

        let all_operands = match check.law {
            Law::Runs => pieces.into_iter().map(|piece| vec![piece]).collect(),
            _ => self
                .found
                .relation
                .definition()
                .operands_from(&pieces, connectives),
        };
        all_operands
            .into_iter()
            .flat_map(|operands| self.candidates(operands, history.clone()))
            .collect()
    }

    /// The checks for `operands` that are smaller than the failing one.
    fn candidates(&self, operands: Vec<Expr>, history: Vec<Query>) -> Vec<Candidate> {
        let (present, definition) = (&self.found.trial, self.found.relation.definition());
        let connectives = self.session.abilities.connectives;
        let mut checks = if present.check.law == Law::Runs {
            vec![Check::new(
                Law::Runs,
                [Query::new("A", operands[0].clone()).by(present.check.queries[0].route.clone())],
            )]
        } else {
            let named = |query: &Query| {
                if let Route::Named(name) = &query.route {
                    Some(name.clone())
                } else {
                    None
                }
            };
            let routes: Vec<Rc<str>> = present.check.queries.iter().filter_map(named).collect();
            definition.checks(&operands, connectives, &routes)
        };
        let limit = size(&present.check, &present.history);
        checks.retain(|check| {
            size(check, &history) < limit && check.exprs().all(|expr| connectives.can_say(expr))
        });
        checks.retain(|check| check.law == Law::Runs || definition.accepts(&operands));
        checks
            .into_iter()
            .map(|check| Candidate {
                operands: operands.clone(),
                history: history.clone(),
                check,
            })
            .collect()
    }

    /// Takes the smallest of `candidates` that fails.
    fn first_failing(&mut self, mut candidates: Vec<Candidate>) -> bool {
        candidates.sort_by_cached_key(|candidate| size(&candidate.check, &candidate.history));
        let mut left = MOST_FRESH_CHECKS;
        for Candidate {
            operands,
            history,
            check,
        } in candidates
        {
            if history.is_empty() && !self.passed.insert(check.clone()) {
                continue;
            }
            let Trial { data, pool, .. } = &self.found.trial;
            if self.attempt(Trial {
                data: data.clone(),
                pool: pool.clone(),
                history,
                operands,
                check,
            }) {
                return true;
            }
            left -= 1;
            if left == 0 || self.found.cut_short {
                break;
            }
        }
        false
    }

    fn data(&mut self) -> bool {
        let Some(data) = self.found.trial.data.clone() else {
            return false;
        };
        self.simplify(
            data,
            Start::Present,
            |subject, data| subject.outline_data(data),
            |trial, data, _| {
                trial.data = Some(data);
                true
            },
        )
    }

    fn together(&mut self) -> bool {
        let present = self.found.trial.clone();
        let Some(data) = &present.data else {
            return false;
        };
        let used = leaves_of(present.queries().map(|query| &query.expr));
        let leaves: Vec<_> = used
            .iter()
            .map(|&at| present.pool.leaves[at].clone())
            .collect();
        self.session
            .subject
            .simpler_together(&data.value(), &leaves)
            .into_iter()
            .any(|(data, leaves)| {
                let mut trial = Trial {
                    data: Some(data),
                    ..present.clone()
                };
                for (&at, leaf) in used.iter().zip(leaves) {
                    (trial.pool.leaves[at], trial.pool.sources[at]) =
                        (leaf.value(), Source::Leaf(leaf));
                }
                self.attempt(trial)
            })
    }

    fn values(&mut self, start: Start) -> bool {
        let mut progress = false;
        for at in leaves_of(self.found.trial.queries().map(|query| &query.expr)) {
            progress |= match self.found.trial.pool.sources[at].clone() {
                Source::Leaf(leaf) => self.simplify(
                    leaf,
                    start,
                    |_, leaf| format!("{leaf:?}"),
                    |trial, leaf, value| {
                        (trial.pool.leaves[at], trial.pool.sources[at]) =
                            (value, Source::Leaf(leaf));
                        true
                    },
                ),
                Source::Claim(claim) => {
                    let comparison = claim.value().comparison;
                    self.simplify(
                        claim,
                        start,
                        |_, claim| format!("{claim:?}"),
                        |trial, claim, value| {
                            trial.pool.leaves[at..at + 2].clone_from_slice(&value.sides);
                            trial.pool.sources[at] = Source::Claim(claim);
                            value.comparison == comparison
                        },
                    )
                }
                Source::SecondSide => false,
            };
        }
        progress
    }

    /// Walks the simplifications of one value. `put` sets a value in a trial, or refuses it.
    fn simplify<T: 'static>(
        &mut self,
        mut best: Drawn<T>,
        start: Start,
        text: impl Fn(&S, &T) -> String,
        put: impl Fn(&mut Trial<S>, Drawn<T>, T) -> bool,
    ) -> bool {
        let fails = |this: &mut Self, drawn: Drawn<T>| {
            let (mut trial, value) = (this.found.trial.clone(), drawn.value());
            put(&mut trial, drawn, value) && this.attempt(trial)
        };
        let first = text(&self.session.subject, &best.value());
        let mut present = first.clone();
        let mut walk = match (start, best.origin()) {
            (Start::Present, _) => best.walk(),
            (Start::AsDrawn, Some(origin)) => origin.walk(),
            (Start::AsDrawn, None) => return false,
        };
        let mut kept = true;
        while !self.found.cut_short && walk.step(kept) {
            let candidate = text(&self.session.subject, &walk.value());
            // proptest steps back onto the value that it came from, and a walk from the start
            // passes values that are no better than the present one.
            let is_on_the_way = candidate == present
                || start == Start::AsDrawn
                    && (candidate.len(), &candidate) > (present.len(), &present);
            kept = is_on_the_way || fails(self, walk.here());
            if kept && !is_on_the_way {
                (best, present) = (walk.here(), candidate);
            }
        }

        while !self.found.cut_short {
            let trail = Trail::of(&best, |value| text(&self.session.subject, value));
            let shorter = trail.refused_removals().find_map(|step| {
                let variant = trail.with_removal(step, |value| text(&self.session.subject, value));
                let candidate = text(&self.session.subject, &variant.value());
                (candidate.len() < present.len() && fails(self, variant.clone()))
                    .then_some((variant, candidate))
            });
            let Some(shorter) = shorter else { break };
            (best, present) = shorter;
        }
        if present != first {
            self.passed.clear();
        }
        present != first
    }
}

/// Where the walk through a value's simplifications begins.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Present,
    /// A neighbour or a boundary value has already ruled out simplifications that may fail.
    AsDrawn,
}

struct Candidate {
    operands: Vec<Expr>,
    history: Vec<Query>,
    check: Check,
}

fn size(check: &Check, history: &[Query]) -> ([usize; 3], usize) {
    (
        check.size(),
        history.iter().map(|query| query.expr.node_count()).sum(),
    )
}
