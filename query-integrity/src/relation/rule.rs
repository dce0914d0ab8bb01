//! A user's own rule holds: its claims about two queries, or what it says of each row.

use super::check::{Check, Query};
use super::definition::{Definition, Draw, DrawInput, Given};
use super::law::Law;
use crate::expr::Expr;
use crate::subject::{Abilities, Ask, Comparison, Fault, Options};

/// A rule of this name. The check of a claim comes whole from [`check`], so only a rule about rows
/// has operands to draw and to shrink.
pub(super) struct Rule<'a>(pub(super) &'a str);

impl Definition for Rule<'_> {
    fn takes_whole_lists(&self) -> bool {
        true
    }

    fn options(&self, draw: &mut Draw, input: &mut DrawInput) -> Result<Options, Fault> {
        draw.list_options(input, false, false)
    }

    fn checks(
        &self,
        &Given {
            operands, options, ..
        }: &Given,
    ) -> Vec<Check> {
        let check = |a: &Expr| {
            Check::new(
                Law::EachRow,
                [Query::new("A", a.clone())
                    .with(options.clone())
                    .asking(Ask::Offenders(self.0.into()))],
            )
        };
        operands.iter().map(check).collect()
    }
}

pub(super) fn lacks(name: &str, abilities: &Abilities) -> Option<String> {
    let (method, rules) = match abilities.list() {
        Some(list) => ("each_row", &list.row_rules),
        None => ("rule", &abilities.rules),
    };
    let others = match rules.as_slice() {
        rules if rules.iter().any(|rule| rule == name) => return None,
        [] => String::new(),
        rules => format!(" (it has `{}`)", rules.join("`, `")),
    };
    Some(format!(
        "a rule of that name{others}: add `.{method}({name:?}, ..)`"
    ))
}

/// The check for a claim whose two sides are the conditions `first` and `first + 1`.
pub(crate) fn check(comparison: Comparison, first: usize) -> Check {
    let law = match comparison {
        Comparison::Same => Law::Same,
        Comparison::Subset => Law::Subset,
        Comparison::Disjoint => Law::Disjoint,
    };
    Check::new(
        law,
        [
            Query::new("A", Expr::Leaf(first)),
            Query::new("B", Expr::Leaf(first + 1)),
        ],
    )
}
