//! Shrinks a failure's expressions, and the queries that must run before them.

use std::collections::HashSet;
use std::rc::Rc;

use super::shrinker::Shrinker;
use crate::expr::{Expr, leaves_of, shapes, smaller};
use crate::relation::{Check, Definition, Given, Relation};
use crate::runner::failing::Trial;
use crate::subject::{Backend, Kind, Options, Request, Route, Step};

/// How many unrelated small checks to try, once the failing one has no smaller part that fails.
const MOST_FRESH_CHECKS: usize = 600;

impl<S: Backend> Shrinker<'_, '_, S> {
    /// Shrinks all but the data and the values, which takes few steps.
    pub(super) fn expressions(&mut self) -> bool {
        let mut progress = self.history() | self.plainest_request();
        while self.first_failing(self.parts()) || self.first_failing(self.plainer_requests()) {
            progress = true;
        }
        progress
    }

    /// Where a failure is about one request, tries it for the row keys alone, and in the ordinary way.
    fn plainest_request(&mut self) -> bool {
        let present = self.present().clone();
        let changes: [fn(&Request) -> Request; 2] = [
            |request| Request::new(request.expr.clone()),
            |request| Request {
                route: Route::Main,
                ..request.clone()
            },
        ];
        let checks = changes.map(|change| present.check.for_request(change));
        let is_scratch = matches!(self.session.abilities.kind, Kind::Scratch);
        let mut checks = (checks.into_iter().flatten()).take_while(|check| *check != present.check);
        is_scratch
            && checks.any(|check| {
                self.attempt(Trial {
                    options: check.queries[0].request.options.clone(),
                    check,
                    ..present.clone()
                })
            })
    }

    /// Restates the failure, if it can, as some part of it that differs from one of the three
    /// plainest routes, or from its own. Every relation then shows one cause in one form.
    pub(super) fn recast_as_routes(&mut self) {
        let present = self.present().clone();
        if present.check.asks_the_reference() {
            return;
        }
        let mut parts: Vec<_> = present
            .check
            .exprs()
            .flat_map(Expr::nodes)
            .filter(|part| part.leaf_count() > 0)
            .collect();
        parts.retain(|part| !matches!(part, Expr::Unknown(_)));
        parts.sort_by_key(|part| part.node_count());
        // A statement may have gone wrong only because its `FROM` clause has.
        parts.extend(present.options.statement.map(|_| &Expr::All));
        let is_taken = |name: &Rc<str>| {
            present
                .check
                .requests()
                .any(|request| request.route == Route::Named(name.clone()))
        };
        let routes = self.session.subject().routes(None).into_iter().enumerate();
        let routes: Vec<_> = routes
            .filter(|(at, name)| *at < 3 || is_taken(name))
            .map(|(_, name)| name)
            .collect();
        for part in parts {
            let operands = vec![part.clone()];
            let given = Given {
                operands: &operands,
                options: &Options::default(),
                abilities: &self.session.abilities,
                routes: &routes,
            };
            for check in Relation::Routes.checks(&given) {
                if self.passed.insert(check.clone())
                    && self.attempt_as(
                        Relation::Routes,
                        Trial {
                            operands: operands.clone(),
                            options: Options::default(),
                            check,
                            ..present.clone()
                        },
                    )
                {
                    return;
                }
            }
        }
    }

    /// Shrinks the expressions, and also tries others over the same conditions.
    pub(super) fn shapes(&mut self) -> bool {
        let mut progress = self.expressions();
        while self.first_failing(self.fresh()) {
            self.expressions();
            progress = true;
        }
        progress
    }

    /// Drops earlier queries: all of them, then by halves, and at last one by one.
    pub(super) fn history(&mut self) -> bool {
        let before = self.present().history.len();
        let mut chunk = before;
        while chunk > 0 {
            let (mut start, mut needed) = (0, Vec::new());
            while start < self.present().history.len() {
                let mut trial = self.present().clone();
                let end = (start + chunk).min(trial.history.len());
                let dropped = Vec::from_iter(trial.history.drain(start..end));
                // Within a run of one write, it makes no difference which of them go.
                if dropped == needed || !self.attempt(trial) {
                    (start, needed) = (end, dropped);
                }
            }
            chunk /= 2;
        }
        self.present().history.len() < before
    }

    /// The failure with one node, or one condition, taken out.
    fn parts(&self) -> Vec<Candidate> {
        let Trial {
            operands, history, ..
        } = self.present();
        let exprs: Vec<_> = operands
            .iter()
            .chain(
                history
                    .iter()
                    .filter_map(Step::request)
                    .map(|request| &request.expr),
            )
            .cloned()
            .collect();
        // A claim has no operands and shrinks only as a whole. A long history has too many variants
        // to try.
        if operands.is_empty() || history.len() > 8 {
            return Vec::new();
        }
        let variants = smaller::steps(&exprs).into_iter().flat_map(|mut variant| {
            let mut exprs = variant.split_off(operands.len()).into_iter();
            let step = |step: &Step| match step {
                Step::Read(request) => exprs.next().map(|expr| Step::Read(request.about(expr))),
                Step::Write(_) => Some(step.clone()),
            };
            self.candidates(
                variant,
                &self.present().options,
                history.iter().filter_map(step).collect(),
            )
        });
        variants.collect()
    }

    /// The failure with less said in its requests to a list: no filter, no sort, fewer pages.
    fn plainer_requests(&self) -> Vec<Candidate> {
        let Trial {
            operands,
            options,
            history,
            ..
        } = self.present();
        if operands.is_empty() || !self.session.abilities.may_omit_the_condition() {
            return Vec::new();
        }
        // An earlier request may have to stay the same as the check's, to fill a cache for it.
        let changed = |change: &dyn Fn(&mut Request)| {
            let mut history = history.clone();
            for step in &mut history {
                if let Step::Read(request) = step {
                    change(request);
                }
            }
            history
        };
        let mut candidates = Vec::new();
        if self
            .failing
            .relation
            .define(&self.session.abilities, |definition| {
                definition.takes_whole_lists()
            })
        {
            for history in [
                changed(&|request| request.expr = Expr::All),
                history.clone(),
            ] {
                candidates.extend(self.candidates(vec![Expr::All], options, history));
            }
        }
        for simpler in options.simpler() {
            let alike = changed(&|request| {
                request.options = Options {
                    context: request.options.context,
                    writes: request.options.writes.clone(),
                    ..simpler.clone()
                }
            });
            for history in [alike, history.clone()] {
                candidates.extend(self.candidates(operands.clone(), &simpler, history));
            }
        }
        for (at, earlier) in history
            .iter()
            .enumerate()
            .filter_map(|(at, step)| Some((at, step.request()?)))
        {
            // The writes between its pages may be all that it is needed for.
            let only_writes =
                Vec::from_iter(earlier.options.writes.iter().copied().map(Step::Write));
            let simpler = earlier.options.simpler().into_iter().map(|options| {
                vec![Step::Read(Request {
                    options,
                    ..earlier.clone()
                })]
            });
            for steps in simpler.chain([only_writes]) {
                candidates.extend(self.candidates(
                    operands.clone(),
                    options,
                    [&history[..at], &steps, &history[at + 1..]].concat(),
                ));
            }
        }
        candidates
    }

    /// Small checks on the failure's conditions and subexpressions. The smallest failure often
    /// has another shape than the one that was drawn.
    fn fresh(&self) -> Vec<Candidate> {
        let Trial {
            operands,
            history,
            check,
            ..
        } = self.present();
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

        let all_operands = match check.for_request(Request::clone) {
            Some(_) => pieces.into_iter().map(|piece| vec![piece]).collect(),
            None => self
                .failing
                .relation
                .define(&self.session.abilities, |definition| {
                    definition.operands_from(&pieces, connectives)
                }),
        };
        all_operands
            .into_iter()
            .flat_map(|operands| {
                self.candidates(operands, &self.present().options, history.clone())
            })
            .collect()
    }

    /// The checks for `operands` that are smaller than the failing one.
    fn candidates(
        &self,
        operands: Vec<Expr>,
        options: &Options,
        history: Vec<Step>,
    ) -> Vec<Candidate> {
        let (present, relation) = (self.present(), &self.failing.relation);
        let connectives = self.session.abilities.connectives;
        let of_one_request = present.check.for_request(|request| Request {
            options: options.clone(),
            ..request.about(operands[0].clone())
        });
        let mut checks = if let Some(check) = of_one_request {
            vec![check]
        } else {
            let named = |request: &Request| match &request.route {
                Route::Named(name) => Some(name.clone()),
                Route::Main | Route::Fresh | Route::Reference => None,
            };
            let routes: Vec<Rc<str>> = present.check.requests().filter_map(named).collect();
            let given = Given {
                operands: &operands,
                options,
                abilities: &self.session.abilities,
                routes: &routes,
            };
            let accepts = |definition: &dyn Definition| definition.accepts(&operands);
            if !relation.define(given.abilities, accepts) {
                return Vec::new();
            }
            [relation.checks(&given), relation.later_checks(&given)].concat()
        };
        let limit = size(&present.check, &present.history);
        checks.retain(|check| {
            size(check, &history) < limit && check.exprs().all(|expr| connectives.can_say(expr))
        });
        checks
            .into_iter()
            .map(|check| Candidate {
                operands: operands.clone(),
                options: options.clone(),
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
            options,
            history,
            check,
        } in candidates
        {
            if history.is_empty() && !self.passed.insert(check.clone()) {
                continue;
            }
            let Trial { data, pool, .. } = self.present();
            if self.attempt(Trial {
                data: data.clone(),
                pool: pool.clone(),
                history,
                operands,
                options,
                check,
            }) {
                return true;
            }
            left -= 1;
            if left == 0 || self.failing.cut_short {
                break;
            }
        }
        false
    }
}

struct Candidate {
    operands: Vec<Expr>,
    options: Options,
    history: Vec<Step>,
    check: Check,
}

fn size(check: &Check, history: &[Step]) -> ([usize; 3], usize, usize) {
    let earlier = || history.iter().filter_map(Step::request);
    let weight =
        |request: &Request| request.expr.node_count() + usize::from(request.expr != Expr::All);
    (
        check.size(),
        earlier().map(weight).sum(),
        earlier()
            .chain(check.requests())
            .map(|request| request.options.size())
            .sum(),
    )
}
