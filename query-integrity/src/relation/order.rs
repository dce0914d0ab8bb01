//! The keys of a sorted list never go backwards, and no sort changes which rows are found.

use super::check::{Check, Query};
use super::definition::{Definition, Draw, DrawInput, Given};
use super::law::Law;
use crate::subject::{Abilities, Fault, Options};

pub(super) struct Order;

impl Definition for Order {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        let has_sorts = abilities.list().is_some_and(|list| list.has_sorts);
        (!has_sorts).then_some("a way to sort: add `.sort(..)` to an `Endpoint`")
    }

    fn takes_whole_lists(&self) -> bool {
        true
    }

    fn options(&self, draw: &mut Draw, input: &mut DrawInput) -> Result<Options, Fault> {
        draw.list_options(input, true, false)
    }

    fn checks(
        &self,
        &Given {
            operands,
            options,
            abilities,
            ..
        }: &Given,
    ) -> Vec<Check> {
        if options.sort.is_none() {
            return Vec::new();
        }
        let query = |role| Query::new(role, operands[0].clone());
        let sorted = query("A sorted").with(options.clone());
        let mut checks = vec![Check::new(Law::Ordered, [sorted.clone(), query("A")])];
        // Only a collated sort needs comparing with its reverse. With any other, `Ordered` already
        // catches a wrong direction.
        if abilities
            .list()
            .is_some_and(|list| list.has_collated_sort && list.has_descending)
        {
            let reversed = Options {
                descending: !options.descending,
                ..options.whole()
            };
            checks.push(Check::new(
                Law::Reversed,
                [sorted, query("A reversed").with(reversed)],
            ));
        }
        checks
    }
}
