//! On every page, the total, the sums and the facets agree with the rows.

use super::check::{Check, Query};
use super::definition::{Definition, Draw, DrawInput, Given};
use super::law::Law;
use crate::subject::{Abilities, Ask, Fault, Options};

pub(super) struct Totals;

impl Definition for Totals {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        let has_figures = abilities.list().is_some_and(|list| list.has_figures);
        (!has_figures).then_some("a figure about the whole list: add `.total(..)`, `.sum(..)` or `.facets(..)` to an `Endpoint`")
    }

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
        let a = Query::new("A", operands[0].clone()).with(options.clone());
        vec![Check::new(Law::Recounted, [a.asking(Ask::Recount)])]
    }
}
