//! Asks the same again after a write, in another context, or with one filter changed. That is where
//! caches and search indexes go stale.

use super::case::{Case, Drawing, Stop};
use super::problem::Culprit;
use super::session::{Checked, Session};
use super::tally::Worth;
use super::variety::variant;
use crate::expr::{Expr, Op, leaves_of};
use crate::relation::{Check, Law, Relation};
use crate::subject::{Backend, Fault, InputKind};

/// How often, in percent, checks are repeated in each way that the subject allows.
const IN_ANOTHER_CONTEXT: usize = 35;
const WITH_ANOTHER_FILTER: usize = 35;
const AFTER_WRITES: usize = 60;
/// The writes know nothing of the rows that were found, so it takes several for one to hit them.
const MOST_WRITES: usize = 6;
/// How often, in percent, the writes before a repeat are of one kind, and how many draws may go
/// into finding each.
const OF_ONE_KIND: usize = 75;
const DRAWS_PER_WRITE: usize = 10;

/// The writes to make, and what to ask then.
type Round<'a> = (Vec<usize>, Drawing<'a>);

impl<S: Backend> Session<'_, S> {
    /// Runs a drawing's checks, and then perhaps again. Gives the greatest worth among them.
    pub(super) fn try_and_repeat(
        &mut self,
        drawing: &Drawing,
        case: &mut Case<S>,
    ) -> Result<Worth, Stop<S>> {
        let rounds = self.draw_rounds(drawing, case)?;
        let mut worth = self.try_round(drawing, rounds.is_empty(), case)?;
        if worth <= Worth::Identical {
            return Ok(worth);
        }
        // For `fresh`, the first round only warms the caches, so it does not count as a check.
        if *drawing.relation == Relation::Fresh && !rounds.is_empty() {
            worth = Worth::Unsayable;
        }
        for (at, (writes, again)) in rounds.iter().enumerate() {
            for &write in writes {
                self.try_write(write, drawing.relation, case)?;
            }
            let is_last = at + 1 == rounds.len();
            let this = self.try_round(again, is_last, case)?;
            if is_last || *drawing.relation != Relation::Fresh {
                worth = worth.max(this);
            }
        }
        Ok(worth)
    }

    /// Makes the write at this place among the inputs. An unexpected error is a failure.
    pub(super) fn try_write(
        &mut self,
        write: usize,
        relation: &Relation,
        case: &Case<S>,
    ) -> Result<(), Stop<S>> {
        match self.write(write, &case.pool.values) {
            Ok(()) => Ok(()),
            Err(fault) => self.weigh_write(fault, relation, case),
        }
    }

    /// For a fault of the last write.
    pub(super) fn weigh_write(
        &mut self,
        fault: Fault,
        relation: &Relation,
        case: &Case<S>,
    ) -> Result<(), Stop<S>> {
        let (checked, check) = (
            Checked::from_fault(fault, Culprit::Write)?,
            Check::new(Law::Runs, []),
        );
        self.weigh(checked, usize::MAX, check, &Drawing::new(relation), case)
            .map(drop)
    }

    /// A comparison with a fresh system costs a load, and empties every cache. So `fresh` makes it
    /// only in the last round, and before that just asks.
    fn try_round(
        &mut self,
        drawing: &Drawing,
        is_last: bool,
        case: &Case<S>,
    ) -> Result<Worth, Stop<S>> {
        let mut worth = Worth::Unsayable;
        for mut check in drawing.checks(&self.abilities) {
            if check.law == Law::Fresh && !is_last {
                check = Check::runs(check.queries.swap_remove(0).request);
            }
            worth = worth.max(self.try_check(check, drawing, case)?);
        }
        Ok(worth)
    }

    fn draw_rounds<'r>(
        &self,
        drawing: &Drawing<'r>,
        case: &mut Case<S>,
    ) -> Result<Vec<Round<'r>>, String> {
        let (mut rounds, may_vary) = (
            Vec::new(),
            self.abilities.list().is_some() || *drawing.relation == Relation::Fresh,
        );
        if !may_vary && !self.abilities.has_writes {
            return Ok(rounds);
        }
        let mut same = drawing.clone();
        same.options.writes.clear();
        if drawing.options.context.is_some() && case.later_seeds.dice.percent(IN_ANOTHER_CONTEXT) {
            let mut other = same.clone();
            other.options.context = self.draw_context(case)?;
            rounds.push((Vec::new(), other));
        }
        if may_vary && !case.dealt.is_empty() && case.later_seeds.dice.percent(WITH_ANOTHER_FILTER)
        {
            rounds.extend(
                self.with_another_filter(&same, case)
                    .map(|other| (Vec::new(), other)),
            );
        }
        if self.abilities.has_writes && case.later_seeds.dice.percent(AFTER_WRITES) {
            rounds.push((self.draw_writes(case)?, same));
        }
        Ok(rounds)
    }

    /// Mostly they are of one kind, since a write that empties a cache hides one that forgets to.
    fn draw_writes(&self, case: &mut Case<S>) -> Result<Vec<usize>, String> {
        let count = case.later_seeds.dice.between(1, MOST_WRITES);
        let is_of_one_kind = case.later_seeds.dice.percent(OF_ONE_KIND);
        let (mut writes, mut first_kind) = (Vec::new(), None);
        for _ in 0..count * DRAWS_PER_WRITE {
            let write = self
                .subject()
                .draw_input(InputKind::Write, &mut case.later_seeds);
            let write = write.map_err(Fault::into_message)?;
            let kind = is_of_one_kind.then(|| variant(&write.value()));
            if kind == *first_kind.get_or_insert_with(|| kind.clone()) {
                writes.push(case.pool.push_input(write));
            }
            if writes.len() == count {
                break;
            }
        }
        Ok(writes)
    }

    /// The same with one more condition, or with another value in one of its conditions.
    fn with_another_filter<'r>(
        &self,
        drawing: &Drawing<'r>,
        case: &mut Case<S>,
    ) -> Option<Drawing<'r>> {
        let (mut other, dice) = (drawing.clone(), &mut case.later_seeds.dice);
        let leaves = leaves_of(&drawing.operands);
        if leaves.is_empty() || dice.percent(50) {
            let added = Expr::Leaf(case.dealt.start + dice.below(case.dealt.len()));
            for operand in &mut other.operands {
                *operand = if *operand == Expr::All {
                    added.clone()
                } else {
                    operand.join(Op::And, &added)
                };
            }
        } else {
            let old = *dice.pick(&leaves);
            let new = case
                .pool
                .push_neighbour(old, self.subject(), &mut case.later_seeds)?;
            for operand in &mut other.operands {
                *operand = operand.substitute(&Expr::Leaf(old), &Expr::Leaf(new));
            }
        }
        Some(other)
    }
}
