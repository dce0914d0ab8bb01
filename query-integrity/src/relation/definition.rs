//! What each relation's file implements.

use std::ops::Range;
use std::rc::Rc;

use super::check::Check;
use crate::dice::Dice;
use crate::expr::shapes::Shapes;
use crate::expr::{Connectives, Expr, Op};
use crate::subject::{Abilities, Fault, InputKind, Options, PageSize};

/// How a relation makes its checks.
pub(crate) trait Definition {
    fn lacks(&self, _abilities: &Abilities) -> Option<&'static str> {
        None
    }

    /// How many expressions it is about: just `A`, or `A` and `B`.
    fn arity(&self, _connectives: Connectives) -> usize {
        1
    }

    fn operands(&self, draw: &mut Draw) -> Option<Vec<Expr>> {
        let a = if self.takes_whole_lists() {
            draw.first_or_all()
        } else {
            draw.first()
        };
        let b = (self.arity(draw.abilities.connectives) == 2).then(|| draw.second(&a));
        Some([a].into_iter().chain(b).collect())
    }

    /// Whether a list with no filter is worth checking too.
    fn takes_whole_lists(&self) -> bool {
        false
    }

    /// Draws the rest of a request to a list, beside its filters and its context: the sort, the
    /// paging and so on.
    fn options(&self, _draw: &mut Draw, _input: &mut DrawInput) -> Result<Options, Fault> {
        Ok(Options::default())
    }

    /// The operands to try when shrinking, given small expressions to make them of.
    fn operands_from(&self, pieces: &[Expr], connectives: Connectives) -> Vec<Vec<Expr>> {
        if self.arity(connectives) == 1 {
            return pieces.iter().map(|a| vec![a.clone()]).collect();
        }
        // Every pair would be too many, so one of the two is a single condition.
        let singles = pieces.iter().filter(|piece| piece.leaf_count() == 1);
        let pairs = singles.flat_map(|single| pieces.iter().map(move |piece| (single, piece)));
        pairs
            .flat_map(|(a, b)| [vec![a.clone(), b.clone()], vec![b.clone(), a.clone()]])
            .collect()
    }

    /// Whether the checks still follow for operands that shrinking has changed.
    fn accepts(&self, _operands: &[Expr]) -> bool {
        true
    }

    /// The laws for these operands. Those that the subject cannot say are dropped later.
    fn checks(&self, given: &Given) -> Vec<Check>;

    /// More laws for the same operands. They run after all of a case's other checks, so that a line
    /// of a regression file that was stored without them still stands for the same queries.
    fn later_checks(&self, _given: &Given) -> Vec<Check> {
        Vec::new()
    }
}

/// What a relation makes its checks from.
pub(crate) struct Given<'a> {
    pub(crate) operands: &'a [Expr],
    pub(crate) options: &'a Options,
    pub(crate) abilities: &'a Abilities,
    pub(crate) routes: &'a [Rc<str>],
}

/// Draws a value of the subject's, and gives its place among the case's inputs.
pub(crate) type DrawInput<'a> = dyn FnMut(InputKind) -> Result<usize, Fault> + 'a;

/// How often, in percent, a request to a list has no filter, a sort, and small pages.
const NO_FILTER: usize = 30;
const SORTED: usize = 70;
const PAGED: usize = 40;

/// What a relation draws its operands from.
pub(crate) struct Draw<'a> {
    pub(crate) shapes: &'a Shapes,
    pub(crate) abilities: &'a Abilities,
    pub(crate) pool: Range<usize>,
    /// Counts the draws of a run. `None` asks for something short.
    pub(crate) turn: Option<u64>,
    pub(crate) dice: &'a mut Dice,
}

impl Draw<'_> {
    pub(super) fn first(&mut self) -> Expr {
        match self.turn {
            _ if self.pool.is_empty() => Expr::All,
            Some(_) if self.has_only_parameters() => {
                // Each further filter leaves fewer rows.
                let more = *self.dice.pick(&[0, 0, 0, 1, 1, 2]);
                (0..more).fold(self.condition(), |expr, _| {
                    expr.join(Op::And, &self.condition())
                })
            }
            Some(turn) => self.shapes.draw(turn, self.pool.clone(), self.dice),
            None => self.shapes.draw_least(self.pool.clone(), self.dice),
        }
    }

    /// An expression that the subject can negate. A list without a tree filter can negate only a
    /// single condition, by its `.opposite`.
    pub(super) fn first_to_negate(&mut self) -> Expr {
        match self.has_only_parameters() {
            true => self.condition(),
            false => self.first(),
        }
    }

    pub(super) fn first_or_all(&mut self) -> Expr {
        let is_all = self.abilities.may_omit_the_condition()
            && (self.pool.is_empty() || self.dice.percent(NO_FILTER));
        if is_all { Expr::All } else { self.first() }
    }

    fn has_only_parameters(&self) -> bool {
        self.abilities.list().is_some_and(|list| !list.has_tree)
    }

    fn condition(&mut self) -> Expr {
        Expr::Leaf(self.pool.start + self.dice.below(self.pool.len()))
    }

    /// A sort and a way to page, each of them now and then unless it is required.
    pub(super) fn list_options(
        &mut self,
        input: &mut DrawInput,
        needs_sort: bool,
        needs_pages: bool,
    ) -> Result<Options, Fault> {
        let (mut options, dice) = (Options::default(), &mut *self.dice);
        let Some(list) = self.abilities.list() else {
            return Ok(options);
        };
        if list.has_sorts && (needs_sort || dice.percent(SORTED)) {
            options.sort = Some(input(InputKind::Sort)?);
            options.descending = list.has_descending && dice.percent(50);
        }
        if list.pagings > 0 && (needs_pages || dice.percent(PAGED)) {
            options.paging = dice.below(list.pagings);
            options.page_size = match (list.limit, dice.below(10)) {
                (None, _) => PageSize::Largest,
                (_, 0) => PageSize::Unsaid,
                (Some(largest), 1) => PageSize::Rows(dice.between(1, largest as usize) as u32),
                (_, 2) => PageSize::Rows(dice.between(4, 12) as u32),
                _ => PageSize::Rows(dice.between(1, 3) as u32),
            };
        }
        Ok(options)
    }

    pub(super) fn second(&mut self, first: &Expr) -> Expr {
        if self.has_only_parameters() {
            return self.condition();
        }
        if self.turn.is_none() {
            return self.first();
        }
        if self.dice.percent(12) {
            return (*self.dice.pick(&first.nodes())).clone();
        }
        self.shapes.draw_short(self.pool.clone(), self.dice)
    }
}
