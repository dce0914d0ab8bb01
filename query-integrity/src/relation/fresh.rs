//! Reads change nothing: an answer is the same on a system that was asked nothing before.

use super::check::{Check, Query};
use super::definition::{Definition, Draw, DrawInput, Given};
use super::law::Law;
use crate::subject::{Abilities, Ask, Fault, Options, Route};

pub(super) struct Fresh;

impl Definition for Fresh {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        if !abilities.kind.has_strategies() {
            return Some("to be a `Queries` or an `Endpoint`");
        }
        (!abilities.has_data).then_some("a way to start again: add `.data(..)`")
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
            operands,
            options,
            abilities,
            ..
        }: &Given,
    ) -> Vec<Check> {
        let a = Query::new("A", operands[0].clone()).with(options.clone());
        let check = |a: Query| Check::new(Law::Fresh, [a.clone(), a.by(Route::Fresh)]);
        match (abilities.list(), abilities.counts.first()) {
            (Some(_), _) => vec![check(a.asking(Ask::Figures))],
            (None, None) => vec![check(a)],
            (None, Some(route)) => vec![
                check(a.clone()),
                check(a.asking(Ask::Count).by(route.clone())),
            ],
        }
    }
}
