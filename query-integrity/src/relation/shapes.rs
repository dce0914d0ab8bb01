//! A parameter that only shapes the rows changes neither which are found nor their order.

use super::check::{Check, Query};
use super::definition::{Definition, Draw, DrawInput, Given};
use super::law::Law;
use crate::subject::{Abilities, Fault, InputKind, Options};

pub(super) struct Shapes;

impl Definition for Shapes {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        let has_shapes = abilities.list().is_some_and(|list| list.has_shapes);
        (!has_shapes).then_some("a parameter that shapes rows: add `.shape(..)` to an `Endpoint`")
    }

    fn takes_whole_lists(&self) -> bool {
        true
    }

    fn options(&self, draw: &mut Draw, input: &mut DrawInput) -> Result<Options, Fault> {
        // Use small pages often. A cursor is built from the last row of a page, so it may break
        // when a shape leaves out a field.
        let needs_pages = draw.dice.percent(50);
        Ok(Options {
            shape: Some(input(InputKind::Shape)?),
            ..draw.list_options(input, false, needs_pages)?
        })
    }

    fn checks(&self, given: &Given) -> Vec<Check> {
        let shaped = |role, shape| {
            Query::new(role, given.operands[0].clone()).with(Options {
                shape,
                ..given.options.clone()
            })
        };
        let check = |shape| {
            Check::new(
                Law::Shaped,
                [shaped("A", None), shaped("A shaped", Some(shape))],
            )
        };
        Vec::from_iter(given.options.shape.map(check))
    }
}
