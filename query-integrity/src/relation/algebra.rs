//! `A and B` is the intersection, and `A or B` the union. The order of a list's parameters makes no
//! difference.

use super::check::{Check, Query};
use super::definition::{Definition, Given};
use super::law::Law;
use super::subset::Subset;
use crate::expr::{Connectives, Op};
use crate::subject::{Abilities, Options};

pub(super) struct Algebra;

impl Definition for Algebra {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        Subset.lacks(abilities)
    }

    fn arity(&self, _: Connectives) -> usize {
        2
    }

    fn checks(&self, Given { operands, .. }: &Given) -> Vec<Check> {
        let (a, b) = (&operands[0], &operands[1]);
        let check = |(op, role)| {
            let queries = [
                Query::new("A", a.clone()),
                Query::new("B", b.clone()),
                Query::new(role, a.join(op, b)),
            ];
            Check::new(Law::Joined(op), queries)
        };
        [(Op::And, "A and B"), (Op::Or, "A or B")].map(check).into()
    }

    fn later_checks(&self, given: &Given) -> Vec<Check> {
        let both = |role| Query::new(role, given.operands[0].join(Op::And, &given.operands[1]));
        let reversed = both("the same in reverse").with(Options {
            has_filters_reversed: true,
            ..Options::default()
        });
        let check = Check::new(Law::Same, [both("A and B"), reversed]);
        Vec::from_iter(given.abilities.list().map(|_| check))
    }
}
