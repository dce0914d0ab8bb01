//! A filter finds exactly the rows of the wider list that it means, each once.

use super::check::{Check, Query};
use super::definition::{Definition, Given};
use super::law::Law;
use crate::subject::{Abilities, Ask};

pub(super) struct Model;

impl Definition for Model {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        let has_means = abilities.list().is_some_and(|list| list.has_means);
        (!has_means).then_some(
            "to know what a filter means: add `.means(..)` after a `.filter(..)` of an `Endpoint`",
        )
    }

    fn checks(&self, Given { operands, .. }: &Given) -> Vec<Check> {
        let a = Query::new("A", operands[0].clone());
        vec![Check::new(Law::Same, [a.clone(), a.asking(Ask::Meant)])]
    }
}
