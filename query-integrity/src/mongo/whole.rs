//! A document that is compared as a whole, and when two count as the same.

use std::hash::{Hash, Hasher};

use mongodb::bson::{Bson, Document};

use super::key::integer;
use super::shell;
use crate::engine::Equality;

#[derive(Clone)]
pub(crate) struct Whole {
    pub(super) document: Document,
    /// One text for all documents that count as the same.
    identity: String,
}

impl Whole {
    pub(super) fn new(document: Document, equality: Equality) -> Self {
        Self {
            identity: shell::document(&fields(&document, equality)),
            document,
        }
    }
}

/// In the order of their names, since a time series keeps none of its own.
fn fields(document: &Document, equality: Equality) -> Document {
    let mut fields: Vec<_> = document
        .iter()
        .map(|(name, inner)| (name.clone(), value(inner, equality)))
        .collect();
    if equality == Equality::Loose {
        // An index has null for a missing field, and so has a projection that it covers.
        fields.retain(|(_, inner)| {
            *inner != Bson::Null && inner.as_document().is_none_or(|inner| !inner.is_empty())
        });
    }
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    fields.into_iter().collect()
}

fn value(bson: &Bson, equality: Equality) -> Bson {
    match bson {
        Bson::Document(document) => fields(document, equality).into(),
        Bson::Array(items) => items.iter().map(|item| value(item, equality)).collect(),
        // The driver makes a new `_id` at each load. Our own are all zeros or all ones.
        Bson::ObjectId(id) if ![[0; 12], [0xff; 12]].contains(&id.bytes()) => "a new id".into(),
        _ if equality == Equality::Exact => bson.clone(),
        Bson::String(text) => collated(text).into(),
        Bson::Double(number) => (number + 0.0).into(),
        Bson::Decimal128(number) => (number.to_string().parse().unwrap_or(f64::NAN) + 0.0).into(),
        _ => integer(bson).map_or_else(|| bson.clone(), |number| (number as f64).into()),
    }
}

/// One text for those of the generated ones that a generated collation takes for equal.
fn collated(text: &str) -> String {
    text.to_lowercase()
        .replace('á', "a")
        .replace('\0', "")
        .trim_start_matches('0')
        .to_owned()
}

impl PartialEq for Whole {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Whole {}

impl Hash for Whole {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use mongodb::bson::doc;

    use super::*;

    #[test]
    fn only_loose_equality_merges_what_a_grouping_or_an_index_may() {
        let same = |a: &Document, b: &Document, equality| {
            Whole::new(a.clone(), equality) == Whole::new(b.clone(), equality)
        };
        for (a, b) in [
            (doc! { "a": [1, -0.0] }, doc! { "a": [1.0, 0i64] }),
            (doc! { "a": "Á" }, doc! { "a": "a" }),
            (doc! { "a": { "x": null } }, doc! {}),
        ] {
            assert!(
                same(&a, &b, Equality::Loose) && !same(&a, &b, Equality::Exact),
                "{a}"
            );
        }
        let new_id = || doc! { "_id": mongodb::bson::oid::ObjectId::new() };
        assert!(same(&new_id(), &new_id(), Equality::Exact));
        assert!(!same(
            &doc! { "a": [1, 2] },
            &doc! { "a": [2, 1] },
            Equality::Loose
        ));
        assert!(same(
            &doc! { "a": f64::NAN, "b": 1 },
            &doc! { "b": 1, "a": f64::NAN },
            Equality::Exact
        ));
    }
}
