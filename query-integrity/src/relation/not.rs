//! `A` and `not A` share no row.

use super::check::{Check, Query};
use super::definition::{Definition, Draw, Given};
use super::law::Law;
use crate::expr::Expr;
use crate::subject::Abilities;

pub(super) struct Not;

impl Definition for Not {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        (!abilities.connectives.not).then_some("a way to negate a query: add `.not(..)`")
    }

    fn operands(&self, draw: &mut Draw) -> Option<Vec<Expr>> {
        Some(vec![draw.first_to_negate()])
    }

    fn checks(&self, Given { operands, .. }: &Given) -> Vec<Check> {
        let a = &operands[0];
        vec![Check::new(
            Law::Disjoint,
            [Query::new("A", a.clone()), Query::new("not A", a.negated())],
        )]
    }
}
