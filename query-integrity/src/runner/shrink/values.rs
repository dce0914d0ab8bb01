//! Shrinks a failure's data, the values in its conditions, and its contexts, sorts and writes.

use std::collections::HashSet;

use super::shrinker::Shrinker;
use super::trail::Trail;
use crate::expr::leaves_of;
use crate::runner::conditions::Source;
use crate::runner::failing::Trial;
use crate::subject::{Backend, Shrinkable, Step};

/// How many removals of a row are tried with each change of a write. In data of at most this many
/// rows, a removal shortens the text by more than a simpler value does.
const MOST_ROWS_TO_REMOVE: usize = 40;

/// How many rows a slow subject is first tried without.
const FIRST_LEAP: usize = 4;

/// Where the walk through a value's simplifications begins.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Present,
    /// A neighbour or a boundary value has already ruled out simplifications that may fail.
    AsDrawn,
}

impl<S: Backend> Shrinker<'_, '_, S> {
    pub(super) fn data(&mut self) -> bool {
        let Some(data) = self.present().data.clone() else {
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

    /// Removes rows many at a time, for a slow subject. proptest offers removals one by one before
    /// it simplifies any value, so this accepts several of them untested, and runs only the result.
    pub(super) fn rows_in_leaps(&mut self) {
        let Some(mut here) = self.present().data.clone() else {
            return;
        };
        let (mut was_kept, mut leap) = (true, FIRST_LEAP);
        while !self.failing.cut_short {
            let commas = |data: &S::Data| {
                self.session
                    .subject()
                    .outline_data(data)
                    .matches(',')
                    .count()
            };
            let present = self.present().data.as_ref().expect("it has data");
            let (mut walk, mut length) = (here.walk(), commas(&present.value()));
            let (mut kept, mut removals) = (was_kept, Vec::new());
            while removals.len() < leap && walk.step(kept) {
                match commas(&walk.value()) {
                    shorter if shorter < length => {
                        length = shorter;
                        removals.push(walk.here());
                    }
                    // After a removal that was turned down, it steps back to the present value.
                    _ if !kept => {}
                    _ => break,
                }
                kept = true;
            }
            let Some(last) = removals.pop() else {
                return;
            };
            let trial = Trial {
                data: Some(last.clone()),
                ..self.present().clone()
            };
            if self.attempt(trial) {
                (here, was_kept, leap) = (last, true, 2 * leap);
            } else if removals.is_empty() {
                (here, was_kept, leap) = (last, false, FIRST_LEAP);
            } else {
                leap = removals.len().div_ceil(2);
            }
        }
    }

    pub(super) fn together(&mut self) -> bool {
        let present = self.present().clone();
        let Some(data) = &present.data else {
            return false;
        };
        let used = leaves_of(present.requests().map(|request| &request.expr));
        let leaves: Vec<_> = used
            .iter()
            .map(|&at| present.pool.values.leaves[at].clone())
            .collect();
        (self.session.extension)
            .simpler_together(self.session.subject(), &data.value(), &leaves)
            .into_iter()
            .any(|(data, leaves)| {
                let mut trial = Trial {
                    data: Some(data),
                    ..present.clone()
                };
                for (&at, leaf) in used.iter().zip(leaves) {
                    (trial.pool.values.leaves[at], trial.pool.sources[at]) =
                        (leaf.value(), Source::Leaf(leaf));
                }
                self.attempt(trial)
            })
    }

    pub(super) fn values(&mut self, start: Start) -> bool {
        let mut progress = false;
        for at in leaves_of(self.present().requests().map(|request| &request.expr)) {
            progress |= match self.present().pool.sources[at].clone() {
                Source::Leaf(leaf) => self.simplify(
                    leaf,
                    start,
                    |_, leaf| format!("{leaf:?}"),
                    |trial, leaf, value| {
                        (trial.pool.values.leaves[at], trial.pool.sources[at]) =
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
                            trial.pool.values.leaves[at..at + 2].clone_from_slice(&value.sides);
                            trial.pool.sources[at] = Source::Claim(claim);
                            value.comparison == comparison
                        },
                    )
                }
                Source::SecondSide => false,
            };
        }
        for at in self.present().inputs() {
            let input = self.present().pool.input_sources[at].clone();
            progress |= self.simplify(
                input,
                start,
                |_, input| format!("{input:?}"),
                |trial, input, _| {
                    trial.pool.set_input(at, input);
                    true
                },
            );
        }
        progress
    }

    /// Removes a row and changes a write in one step. A write often names its row by a number that
    /// the rows before it decide, so that neither could go alone.
    pub(super) fn data_and_writes(&mut self) -> bool {
        let present = self.present().clone();
        let in_pages = present
            .requests()
            .flat_map(|request| request.options.writes.iter().copied());
        let writes: Vec<_> = present
            .history
            .iter()
            .filter_map(Step::write)
            .chain(in_pages)
            .collect();
        let Some(data) = present.data.as_ref().filter(|_| !writes.is_empty()) else {
            return false;
        };
        let text = |data: &S::Data| self.session.subject().outline_data(data);
        let (trail, length) = (Trail::of(data, text), text(&data.value()).len());
        let mut smaller: Vec<_> = trail
            .refused_removals()
            .map(|step| trail.with_removal(step, text))
            .collect();
        smaller.extend(data.turned_down());
        smaller.retain(|data| {
            text(&data.value()).len() < length * (MOST_ROWS_TO_REMOVE - 1) / MOST_ROWS_TO_REMOVE
        });
        smaller.truncate(MOST_ROWS_TO_REMOVE);

        let mut seen = HashSet::new();
        let others = writes.iter().flat_map(|&at| {
            present.pool.input_sources[at]
                .turned_down()
                .into_iter()
                .map(move |write| (at, write))
        });
        let others: Vec<_> = others
            .filter(|(at, write)| seen.insert((*at, format!("{:?}", write.value()))))
            .collect();
        let has_shrunk = smaller.iter().any(|data| {
            others.iter().any(|(at, write)| {
                let mut trial = Trial {
                    data: Some(data.clone()),
                    ..present.clone()
                };
                trial.pool.set_input(*at, write.clone());
                self.attempt(trial)
            })
        });
        if has_shrunk {
            self.passed.clear();
        }
        has_shrunk
    }

    /// Walks the simplifications of one value. `put` sets a value in a trial, or refuses it.
    fn simplify<T: 'static>(
        &mut self,
        mut best: Shrinkable<T>,
        start: Start,
        text: impl Fn(&S, &T) -> String,
        put: impl Fn(&mut Trial<S>, Shrinkable<T>, T) -> bool,
    ) -> bool {
        let fails = |this: &mut Self, drawn: Shrinkable<T>| {
            let (mut trial, value) = (this.present().clone(), drawn.value());
            put(&mut trial, drawn, value) && this.attempt(trial)
        };
        let first = text(self.session.subject(), &best.value());
        let mut present = first.clone();
        let mut walk = match (start, best.origin()) {
            (Start::Present, _) => best.walk(),
            (Start::AsDrawn, Some(origin)) => origin.walk(),
            (Start::AsDrawn, None) => return false,
        };
        let mut kept = true;
        while !self.failing.cut_short && walk.step(kept) {
            let candidate = text(self.session.subject(), &walk.value());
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

        while !self.failing.cut_short {
            let trail = Trail::of(&best, |value| text(self.session.subject(), value));
            let shorter = trail.refused_removals().find_map(|step| {
                let variant = trail.with_removal(step, |value| text(self.session.subject(), value));
                let candidate = text(self.session.subject(), &variant.value());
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
