//! The features of a case: plain facts about what it is made of.

use mongodb::bson::{Bson, Document};

use super::Setup;
use crate::engine::{Feature, Features};
use crate::mongo::condition::{descendants, has_position};
use crate::mongo::key::integer;
use crate::mongo::query::{MongoQuery, Operation};

const FAR_DATE: &str = "a date at the ends of 32-bit time";

/// Those that a user can leave out.
const OPTIONAL: &str = "a time series, a clustered collection, a collation, a view, a compound index, a wildcard index, \
    a sparse index, a hashed index, a partial index, an array position, an array, NaN, MinKey as operand, \
    MaxKey as operand, null as operand, a bit test, $all, $elemMatch, $exists, $expr, $jsonSchema, $mod, $regex, $size, $type, \
    distinct, $group, $lookup, $graphLookup, $unwind, $setWindowFields, $redact, $unionWith, an update, a delete";
/// The rest, but for further operators.
const OTHERS: &str = "an index, a nested path in the view, a cached plan, a projection, a limit, a computed group key, \
    a stored MinKey or MaxKey, the time field, an array or a document as operand, a huge number as operand, \
    several conditions, a sort, a count";
/// Features that do not tell causes apart. One bug in the bounds of a scan shows under many
/// different comparisons.
const INCIDENTAL: [&str; 1] = ["a range"];

pub(super) fn vocabulary() -> Vec<Feature> {
    let others = OTHERS.split(", ").chain([FAR_DATE]).map(Feature::new);
    let incidental = INCIDENTAL.map(|name| Feature {
        is_incidental: true,
        ..Feature::new(name)
    });
    let optional = OPTIONAL.split(", ").map(Feature::optional);
    optional.chain(others).chain(incidental).collect()
}

pub(in crate::mongo) fn features(
    setup: &Setup,
    leaves: &[&Document],
    queries: &[MongoQuery],
) -> Features {
    let mut features = Features::new();
    let mut note = |holds: bool, name: &str| features.extend(holds.then(|| name.to_owned()));
    let is_series = setup.options.contains_key("timeseries");
    note(is_series, "a time series");
    note(
        setup.options.contains_key("clusteredIndex"),
        "a clustered collection",
    );
    note(
        setup.options.contains_key("collation") || setup.collation.is_some(),
        "a collation",
    );
    note(setup.view.is_some(), "a view");
    for (stage, fields) in setup.view.iter().flatten().flatten() {
        note(true, &format!("{stage} in the view"));
        note(
            fields
                .as_document()
                .is_some_and(|fields| fields.keys().any(|path| path.contains('.'))),
            "a nested path in the view",
        );
    }
    for index in &setup.indexes {
        let key = index.get_document("key").cloned().unwrap_or_default();
        let is_wildcard = key.keys().any(|path| path.contains("$**"));
        note(true, "an index");
        note(key.len() > 1, "a compound index");
        note(is_wildcard, "a wildcard index");
        note(
            is_wildcard || index.contains_key("sparse"),
            "a sparse index",
        );
        note(
            key.values().any(|kind| kind.as_str() == Some("hashed")),
            "a hashed index",
        );
        note(
            index.contains_key("partialFilterExpression"),
            "a partial index",
        );
        note(index.contains_key("collation"), "a collation");
        note(
            key.keys().any(|path| has_position(path)),
            "an array position",
        );
    }
    let mut conditions = leaves.to_vec();
    for query in queries {
        let stages = if let Operation::Aggregate(pipeline) = &query.operation {
            &pipeline[..]
        } else {
            &[]
        };
        note(
            query.sort.is_some() || stages.iter().any(|stage| stage.contains_key("$sort")),
            "a sort",
        );
        note(query.operation == Operation::Count, "a count");
        note(query.warm_ups > 0, "a cached plan");
        if query.equality.is_some() {
            note(
                query.operation == Operation::Find && query.sort.is_none(),
                "a projection",
            );
            note(query.skip.or(query.limit).is_some(), "a limit");
            note(
                matches!(query.operation, Operation::Distinct(_)),
                "distinct",
            );
            if let Operation::Write(write) = &query.operation {
                note(
                    true,
                    if write.update.is_some() {
                        "an update"
                    } else {
                        "a delete"
                    },
                );
                conditions.push(&query.filter);
            }
            let groups = stages
                .iter()
                .filter_map(|stage| stage.get_document("$group").ok());
            for key in groups.filter_map(|group| group.get("_id")) {
                note(
                    matches!(key, Bson::Array(_) | Bson::Document(_)),
                    "a computed group key",
                );
            }
            let mut stored = setup
                .documents
                .iter()
                .flat_map(Document::values)
                .flat_map(descendants);
            note(
                stored.any(|value| matches!(value, Bson::MinKey | Bson::MaxKey)),
                "a stored MinKey or MaxKey",
            );
            // The first filter is that of `leaves`.
            let later = stages
                .iter()
                .filter_map(|stage| stage.get_document("$match").ok());
            conditions.extend(later.skip(1));
            let operators = stages
                .iter()
                .flat_map(Document::values)
                .flat_map(descendants)
                .filter_map(Bson::as_document);
            for key in stages.iter().chain(operators).flat_map(Document::keys) {
                stage_operator(key).iter().for_each(|name| note(true, name));
            }
        }
    }
    for value in setup
        .documents
        .iter()
        .flat_map(Document::values)
        .flat_map(descendants)
    {
        note(matches!(value, Bson::Array(_)), "an array");
        note(operand(value) == Some("NaN"), "NaN");
        note(is_far_date(value), FAR_DATE);
    }
    of_conditions(features, setup, &conditions)
}

/// Adds to `features` what the conditions say. How they are combined is up to the relation.
pub(super) fn of_conditions(
    mut features: Features,
    setup: &Setup,
    leaves: &[&Document],
) -> Features {
    let is_series = setup.options.contains_key("timeseries");
    let mut note = |holds: bool, name: &str| features.extend(holds.then(|| name.to_owned()));
    for leaf in leaves {
        let leaf = Bson::from((*leaf).clone());
        for part in descendants(&leaf) {
            note(is_far_date(part), FAR_DATE);
            operand(part).iter().for_each(|name| note(true, name));
            for (key, value) in part.as_document().into_iter().flatten() {
                note(has_position(key), "an array position");
                note(
                    is_series && (key == "t" || descendants(value).contains(&&Bson::from("$t"))),
                    "the time field",
                );
                note(
                    ["$eq", "$ne", "$lt", "$lte", "$gt", "$gte"].contains(&key.as_str())
                        && is_compound(value, leaf.as_document()),
                    "an array or a document as operand",
                );
                operator(key).iter().for_each(|name| note(true, name));
            }
        }
    }
    note(leaves.len() > 1, "several conditions");
    features
}

/// A time series rounds dates down to its buckets, which span up to a month.
fn is_far_date(value: &Bson) -> bool {
    const MONTH: i64 = 31 * 86_400_000;
    value
        .as_datetime()
        .is_some_and(|date| !(MONTH..(1 << 31) * 1000 - MONTH).contains(&date.timestamp_millis()))
}

/// In an expression, an array is only the list of operands.
fn is_compound(operand: &Bson, leaf: Option<&Document>) -> bool {
    matches!(operand, Bson::Array(_) | Bson::Document(_))
        && !leaf.is_some_and(|leaf| leaf.contains_key("$expr"))
}

/// The stages and accumulators that have optimisations of their own. Mirror images share theirs.
fn stage_operator(key: &str) -> Option<&str> {
    match key {
        "$min" | "$max" => Some("$min or $max"),
        "$first" | "$last" => Some("$first or $last"),
        "$top" | "$bottom" | "$topN" | "$bottomN" => Some("$top or $bottom"),
        "$minN" | "$maxN" => Some("$minN or $maxN"),
        "$limit" | "$skip" => Some("a limit"),
        "$group" | "$lookup" | "$graphLookup" | "$unwind" | "$set" | "$setWindowFields"
        | "$redact" | "$unionWith" | "$replaceWith" | "$convert" | "$dateTrunc" => Some(key),
        _ => None,
    }
}

fn operator(key: &str) -> Option<&str> {
    match key {
        "$eq" | "$ne" | "$in" | "$nin" | "$not" | "$options" | "$ifNull" => None,
        "$lt" | "$lte" | "$gt" | "$gte" => Some("a range"),
        "$and" | "$or" => Some("several conditions"),
        "$literal" => Some("an array or a document as operand"),
        _ if key.starts_with("$bits") => Some("a bit test"),
        _ => key.starts_with('$').then_some(key),
    }
}

fn operand(value: &Bson) -> Option<&'static str> {
    let number = match value {
        Bson::Null => return Some("null as operand"),
        Bson::MinKey => return Some("MinKey as operand"),
        Bson::MaxKey => return Some("MaxKey as operand"),
        Bson::RegularExpression(_) => return Some("$regex"),
        Bson::Double(number) => *number,
        Bson::Decimal128(number) => number.to_string().parse().ok()?,
        other => integer(other)? as f64,
    };
    if number.is_nan() {
        Some("NaN")
    } else {
        (number.abs() >= 2f64.powi(53)).then_some("a huge number as operand")
    }
}
