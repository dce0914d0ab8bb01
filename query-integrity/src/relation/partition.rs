//! `A`, `not A` and "`A` is unknown" hold every row exactly once.

use super::check::{Check, Query};
use super::definition::{Definition, Draw, Given};
use super::law::Law;
use super::not::Not;
use crate::expr::{Connectives, Expr};
use crate::subject::Abilities;

pub(super) struct Partition;

impl Definition for Partition {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        Not.lacks(abilities)
    }

    fn arity(&self, connectives: Connectives) -> usize {
        if connectives.all { 1 } else { 2 }
    }

    fn accepts(&self, operands: &[Expr]) -> bool {
        operands.get(1) != operands.first()
    }

    fn operands(&self, draw: &mut Draw) -> Option<Vec<Expr>> {
        let a = draw.first_to_negate();
        if draw.abilities.connectives.all {
            return Some(vec![a]);
        }
        let b = draw.second(&a);
        (a != b).then(|| vec![a, b])
    }

    fn checks(
        &self,
        Given {
            operands,
            abilities,
            ..
        }: &Given,
    ) -> Vec<Check> {
        let (connectives, mut queries) = (abilities.connectives, Vec::new());
        for (expr, roles) in operands.iter().zip([
            ["A", "not A", "A is unknown"],
            ["B", "not B", "B is unknown"],
        ]) {
            queries.extend([
                Query::new(roles[0], expr.clone()),
                Query::new(roles[1], expr.negated()),
            ]);
            queries.extend(
                connectives
                    .unknown
                    .then(|| Query::new(roles[2], expr.unknown())),
            );
        }
        queries.extend(connectives.all.then(|| Query::new("all", Expr::All)));
        vec![Check::new(
            if connectives.all {
                Law::Partition
            } else {
                Law::TwoPartitions
            },
            queries,
        )]
    }
}
