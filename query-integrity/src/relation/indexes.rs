//! Each index agrees with its table. The adapter audits them itself, so no check is generated.

use super::check::Check;
use super::definition::{Definition, Given};
use crate::subject::{Abilities, Kind};

pub(super) struct Indexes;

impl Definition for Indexes {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        (!matches!(abilities.kind, Kind::Existing))
            .then_some("an existing table or collection: use `Sql::sample` or `Mongo::sample`")
    }

    fn checks(&self, _: &Given) -> Vec<Check> {
        Vec::new()
    }
}
