//! The conditions of a case. They are few and related, because planners go wrong where two
//! conditions meet on one field or one value.

use std::fmt::Debug;
use std::ops::Range;

use super::session::Session;
use crate::dice::Dice;
use crate::expr::Expr;
use crate::relation::{Check, rule};
use crate::subject::{Backend, Claim, Fault, Input, Options, Request, Seeds, Shrinkable, Values};

/// A fault, with the request that it came from if it came from one.
pub(super) type Mishap = (Fault, Option<Box<Request>>);

/// How many queries a search for a boundary may send.
const MOST_PROBES: usize = 24;

#[derive(Clone)]
pub(super) struct Conditions<L> {
    pub(super) values: Values<L>,
    /// One for each of its conditions.
    pub(super) sources: Vec<Source<L>>,
    /// One for each of its inputs.
    pub(super) input_sources: Vec<Shrinkable<Input>>,
}

/// Where a condition came from, and so how it shrinks.
#[derive(Clone)]
pub(super) enum Source<L> {
    Leaf(Shrinkable<L>),
    /// This condition and the next are the sides of a claim, and only change together.
    Claim(Shrinkable<Claim<L>>),
    SecondSide,
}

impl<L: Clone + Debug + 'static> Conditions<L> {
    pub(super) fn new() -> Self {
        Self {
            values: Values {
                leaves: Vec::with_capacity(8),
                inputs: Vec::new(),
            },
            input_sources: Vec::new(),
            sources: Vec::with_capacity(8),
        }
    }

    fn push(&mut self, leaf: Shrinkable<L>) {
        self.values.leaves.push(leaf.value());
        self.sources.push(Source::Leaf(leaf));
    }

    /// Returns its place.
    pub(super) fn push_input(&mut self, input: Shrinkable<Input>) -> usize {
        self.values.inputs.push(input.value());
        self.input_sources.push(input);
        self.input_sources.len() - 1
    }

    pub(super) fn set_input(&mut self, at: usize, input: Shrinkable<Input>) {
        (self.values.inputs[at], self.input_sources[at]) = (input.value(), input);
    }

    /// Adds a small change of the condition at `original`, and returns its place. A claim has none.
    pub(super) fn push_neighbour<S: Backend<Leaf = L>>(
        &mut self,
        original: usize,
        subject: &S,
        seeds: &mut Seeds,
    ) -> Option<usize> {
        let Source::Leaf(source) = &self.sources[original] else {
            return None;
        };
        let own = subject.draw_neighbour(&self.values.leaves[original], seeds);
        self.push(own.unwrap_or_else(|| simplified(source, &mut seeds.dice)));
        Some(self.sources.len() - 1)
    }

    pub(super) fn push_claim(&mut self, drawn: Shrinkable<Claim<L>>) -> Check {
        let claim = drawn.value();
        let check = rule::check(claim.comparison, self.values.leaves.len());
        self.values.leaves.extend(claim.sides);
        self.sources
            .extend([Source::Claim(drawn), Source::SecondSide]);
        check
    }

    /// Adds three to seven conditions. Some are small changes of the one before them, such as
    /// `price < 99` beside `price < 100`. With options to `ask` with, one pair may come from a search
    /// for a boundary.
    pub(super) fn refill<S: Backend<Leaf = L>>(
        &mut self,
        session: &mut Session<S>,
        seeds: &mut Seeds,
        ask: Option<&Options>,
    ) -> Result<Range<usize>, Mishap> {
        let draw = |session: &Session<S>, seeds: &mut Seeds| {
            session
                .subject()
                .draw_leaf(seeds)
                .map_err(|fault| (fault, None))
        };
        let size = seeds.dice.between(3, 6);
        let mut at_boundary = Vec::new();
        if let Some(options) = ask
            && seeds.dice.percent(50)
        {
            at_boundary = self.boundary(draw(session, seeds)?, session, options)?;
        }
        let start = self.values.leaves.len();
        at_boundary.into_iter().for_each(|leaf| self.push(leaf));
        while self.values.leaves.len() - start < size {
            self.push(draw(session, seeds)?);
            let takes_one_value = (session.abilities.list())
                .is_some_and(|list| !list.has_tree && !list.has_lists_of_values);
            if !takes_one_value && seeds.dice.percent(45) {
                self.push_neighbour(self.sources.len() - 1, session.subject(), seeds);
            }
        }
        Ok(start..self.values.leaves.len())
    }

    /// Simplifies `leaf` for as long as it finds the same rows. That ends at a value in the data,
    /// where off-by-one faults are. Returns the conditions on both sides of that edge.
    fn boundary<S: Backend<Leaf = L>>(
        &mut self,
        leaf: Shrinkable<L>,
        session: &mut Session<S>,
        options: &Options,
    ) -> Result<Vec<Shrinkable<L>>, Mishap> {
        let mut probe = |leaf: &Shrinkable<L>, value: L| {
            let request = Request {
                options: options.clone(),
                ..Request::new(Expr::Leaf(self.values.leaves.len()))
            };
            self.values.leaves.push(value);
            self.sources.push(Source::Leaf(leaf.clone()));
            match session.ask(&request, &self.values) {
                Ok(answer) => Ok(answer.map(|answer| answer.fingerprint())),
                Err(Fault::Refused(_) | Fault::Hindered(..)) => Ok(None),
                Err(fault) => Err((fault, Some(request.into()))),
            }
        };
        // A condition that is refused is kept, for a check to count.
        let Some(rows) = probe(&leaf, leaf.value())? else {
            return Ok(vec![leaf]);
        };
        let (mut walk, mut kept) = (leaf.walk(), true);
        let (mut inside, mut outside, mut gap) = (leaf, None, u64::MAX);
        for _ in 0..MOST_PROBES {
            if !walk.step(kept) {
                break;
            }
            let here = walk.here();
            let Some(other) = probe(&here, here.value())? else {
                return Ok(vec![inside, here]);
            };
            kept = other == rows;
            if kept {
                inside = here;
            } else if other.0.abs_diff(rows.0) <= gap {
                (outside, gap) = (Some(here), other.0.abs_diff(rows.0));
            }
        }
        Ok([inside].into_iter().chain(outside).collect())
    }
}

/// One of the simplifications of `leaf`.
fn simplified<L: 'static>(leaf: &Shrinkable<L>, dice: &mut Dice) -> Shrinkable<L> {
    // Stepping back again and again ends next to the original; stepping on ends far from it.
    let onwards = *dice.pick(&[0, 0, 50, 100]);
    let (mut walk, mut kept) = (leaf.walk(), true);
    for _ in 0..dice.between(1, 14) {
        if !walk.step(kept) {
            break;
        }
        kept = dice.percent(onwards);
    }
    walk.here()
}
