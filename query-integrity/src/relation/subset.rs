//! `A and B` lies within each of `A` and `B`, and each of them within `A or B`.

use super::check::{Check, Query};
use super::definition::{Definition, Given};
use super::law::Law;
use crate::expr::{Connectives, Expr, Op};
use crate::subject::Abilities;

pub(super) struct Subset;

impl Definition for Subset {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        abilities
            .connectives
            .ops()
            .is_empty()
            .then_some("a way to combine queries: add `.and(..)` or `.or(..)`")
    }

    fn arity(&self, _: Connectives) -> usize {
        2
    }

    fn checks(
        &self,
        Given {
            operands,
            abilities,
            ..
        }: &Given,
    ) -> Vec<Check> {
        let a = Query::new("A", operands[0].clone());
        let mut checks = around(a.clone(), operands);
        // A list's parameters usually cannot say "or", so also check `A` against the list with no
        // filter.
        checks.extend(
            abilities
                .list()
                .is_some()
                .then(|| Check::new(Law::Subset, [a, Query::new("all", Expr::All)])),
        );
        checks
    }

    fn later_checks(&self, Given { operands, .. }: &Given) -> Vec<Check> {
        around(Query::new("B", operands[1].clone()), operands)
    }
}

/// The checks that `middle`, one of the operands, lies between their `and` and their `or`.
fn around(middle: Query, operands: &[Expr]) -> Vec<Check> {
    let joined = |role, op| Query::new(role, operands[0].join(op, &operands[1]));
    vec![
        Check::new(Law::Subset, [joined("A and B", Op::And), middle.clone()]),
        Check::new(Law::Subset, [middle, joined("A or B", Op::Or)]),
    ]
}
