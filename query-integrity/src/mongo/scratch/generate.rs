//! Generates a collection. Each one has few fields and few values, so that its documents, indexes
//! and conditions are about the same things.

use mongodb::bson::{Bson, Document, doc};

use super::setup::LARGE;
use super::{Setup, values};
use crate::dice::Dice;
use crate::mongo::condition::Field;

/// A major and a minor version.
pub(in crate::mongo) type Release = (u32, u32);

const CLUSTERED_SINCE: Release = (5, 3);
const TIME_SERIES_SINCE: Release = (5, 0);

/// What a top-level field holds.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Scalar,
    Array,
    Object,
    Objects,
    Mixed,
}

impl Shape {
    /// The paths below the field that are worth asking about, the empty one included.
    fn paths(self) -> &'static [&'static str] {
        match self {
            Shape::Scalar => &[""],
            Shape::Array => &["", "", "", ".0", ".1"],
            Shape::Object => &[".x", ".x", ".y", ""],
            Shape::Objects | Shape::Mixed => {
                &["", "", ".x", ".x", ".y", ".0", ".0.x", ".x.x", ".x.0"]
            }
        }
    }

    fn value(self, pool: &[Bson], dice: &mut Dice) -> Bson {
        let several = |shape: Shape, dice: &mut Dice| {
            (0..dice.below(4))
                .map(|_| shape.value(pool, dice))
                .collect()
        };
        match self {
            Shape::Scalar => dice.pick(pool).clone(),
            Shape::Array if dice.percent(80) => several(Shape::Scalar, dice),
            Shape::Objects if dice.percent(80) => several(Shape::Object, dice),
            Shape::Array => Shape::Scalar.value(pool, dice),
            // The names are in order, because a time series sorts those of its metadata.
            Shape::Object | Shape::Objects => {
                let member = |name: &str| {
                    let shape = if dice.percent(10) {
                        Shape::Mixed
                    } else {
                        Shape::Scalar
                    };
                    dice.percent(75)
                        .then(|| (name.to_owned(), shape.value(pool, dice)))
                };
                ["x", "y"]
                    .into_iter()
                    .filter_map(member)
                    .collect::<Document>()
                    .into()
            }
            Shape::Mixed if dice.percent(20) => several(Shape::Mixed, dice),
            Shape::Mixed => dice
                .pick(&[
                    Shape::Scalar,
                    Shape::Scalar,
                    Shape::Array,
                    Shape::Object,
                    Shape::Objects,
                ])
                .value(pool, dice),
        }
    }
}

/// A top-level field.
struct Column {
    name: &'static str,
    shape: Shape,
    pool: Vec<Bson>,
    /// In what percentage of documents it is missing.
    missing: usize,
}

pub(super) fn generate(release: Release, dice: &mut Dice) -> Setup {
    let pool = values::pool(dice);
    let is_flat = dice.percent(35);
    let column = |name, dice: &mut Dice| {
        let shapes = [
            Shape::Scalar,
            Shape::Scalar,
            Shape::Scalar,
            Shape::Array,
            Shape::Array,
            Shape::Object,
            Shape::Objects,
            Shape::Mixed,
        ];
        Column {
            name,
            shape: if is_flat {
                Shape::Scalar
            } else {
                *dice.pick(&shapes)
            },
            pool: pool.clone(),
            missing: *dice.pick(&[0, 15, 15, 35]),
        }
    };
    let mut columns: Vec<_> = ["a", "b", "c"][..dice.between(1, 3)]
        .iter()
        .map(|name| column(*name, dice))
        .collect();

    let mut options = Document::new();
    let kind = dice.below(100);
    let is_series = kind < 24 && release >= TIME_SERIES_SINCE;
    let is_clustered = (24..38).contains(&kind) && release >= CLUSTERED_SINCE;
    if is_series {
        columns.truncate(2);
        columns.insert(
            0,
            Column {
                name: "t",
                shape: Shape::Scalar,
                pool: values::dates(dice),
                missing: 0,
            },
        );
        columns.insert(dice.below(2), column("m", dice));
        options.insert("timeseries", doc! { "timeField": "t", "metaField": "m", "granularity": *dice.pick(&["seconds", "minutes", "hours"]) });
    } else if is_clustered || dice.percent(12) {
        columns.truncate(2);
        columns.insert(
            0,
            Column {
                name: "_id",
                shape: Shape::Scalar,
                pool: pool.clone(),
                missing: 0,
            },
        );
        options.extend(is_clustered.then(|| {
            (
                "clusteredIndex".to_owned(),
                doc! { "key": { "_id": 1 }, "unique": true }.into(),
            )
        }));
    }
    let has_text = pool.iter().any(|value| value.as_str().is_some());
    let collated = if has_text { 30 } else { 3 };
    if dice.percent(collated) {
        // `simple` is the default anyway, and naming it for a time series crashes MongoDB 8.3.7.
        let collation = collation(dice);
        if collation != doc! { "locale": "simple" } {
            options.insert("collation", collation);
        }
    }

    let size = if dice.percent(2) {
        LARGE
    } else {
        *dice.pick(&[2, 6, 12, 12, 20, 25])
    };
    let documents: Vec<_> = (1..=size as i32)
        .map(|k| document(k, &columns, dice))
        .collect();
    let fields: Vec<_> = columns
        .iter()
        .flat_map(|column| fields(column, &documents, dice))
        .collect();
    let indexes = (1..=*dice.pick(&[0, 1, 1, 1, 2, 2, 2, 3, 4]))
        .map(|number| index(number, &fields, collated, dice))
        .collect();
    let view = (!options.contains_key("collation") && dice.percent(14)).then(|| {
        (0..dice.between(1, 2))
            .map(|_| stage(&fields, dice))
            .collect()
    });
    let collation = (view.is_none() && dice.percent(collated / 2)).then(|| collation(dice));
    Setup {
        options,
        documents,
        indexes,
        indexes_first: true,
        view,
        collation,
        fields: fields.into(),
    }
}

fn document(k: i32, columns: &[Column], dice: &mut Dice) -> Document {
    let mut document = doc! { "k": k };
    for column in columns {
        if column.name == "_id" {
            // The pool has too few values to go round, and the server refuses a repeat.
            let id = column
                .pool
                .get(k as usize - 1)
                .cloned()
                .unwrap_or_else(|| values::any(dice));
            document.insert(
                "_id",
                if matches!(id, Bson::Array(_) | Bson::RegularExpression(_)) {
                    (k + 10).into()
                } else {
                    id
                },
            );
        } else if !dice.percent(column.missing) {
            document.insert(column.name, column.shape.value(&column.pool, dice));
        }
    }
    document
}

fn fields(column: &Column, documents: &[Document], dice: &mut Dice) -> Vec<Field> {
    let mut values = [&column.pool[..], &column.pool[..]].concat();
    // Some operands are whole stored values, and some are strangers to the data.
    values.extend((0..2).filter_map(|_| dice.pick(documents).get(column.name).cloned()));
    values.extend([values::any(dice), values::any(dice)]);
    let field = |path: String, members| Field {
        path,
        values: values.clone(),
        has_arrays: !matches!(column.shape, Shape::Scalar | Shape::Object),
        members,
    };

    let mut paths: Vec<_> = (0..2).map(|_| *dice.pick(column.shape.paths())).collect();
    paths.dedup();
    let has_members = matches!(column.shape, Shape::Objects | Shape::Mixed);
    let members = || {
        ["x", "y"]
            .into_iter()
            .filter(|_| has_members)
            .map(|name| field(name.to_owned(), Vec::new()))
            .collect()
    };
    paths
        .into_iter()
        .map(|path| field(format!("{}{path}", column.name), members()))
        .collect()
}

fn collation(dice: &mut Dice) -> Document {
    match dice.below(5) {
        0 => doc! { "locale": "en", "strength": 1 },
        1 => doc! { "locale": "en", "numericOrdering": true },
        2 => doc! { "locale": "simple" },
        _ => doc! { "locale": "en", "strength": 2 },
    }
}

fn index(number: usize, fields: &[Field], collated: usize, dice: &mut Dice) -> Document {
    let mut key = Document::new();
    for _ in 0..*dice.pick(&[1, 1, 1, 2, 2, 3]) {
        key.insert(&dice.pick(fields).path, *dice.pick(&[1, 1, -1]));
    }
    let mut index = doc! { "key": {}, "name": format!("i{number}") };
    let path = &dice.pick(fields).path;
    match dice.below(100) {
        0..7 => drop(key.insert(path, "hashed")),
        7..12 => key = doc! { "$**": 1 },
        12..18 => {
            let wildcard = format!("{}.$**", path.split('.').next().unwrap_or_default());
            key = key
                .into_iter()
                .skip(1)
                .chain([(wildcard, 1.into())])
                .collect();
        }
        18..36 => drop(index.insert("sparse", true)),
        36..39 => drop(index.insert("unique", true)),
        // With the row key in it, an index covers the whole query.
        39..55 => drop(key.insert("k", 1)),
        _ => {}
    }
    if !index.contains_key("sparse") && dice.percent(20) {
        index.insert("partialFilterExpression", partial_filter(fields, dice));
    }
    if dice.percent(collated) {
        index.insert("collation", collation(dice));
    }
    index.insert("key", key);
    index
}

/// A filter of the few operators that a partial index takes.
fn partial_filter(fields: &[Field], dice: &mut Dice) -> Document {
    let field = dice.pick(fields);
    let value = dice.pick(&field.values);
    match dice.below(12) {
        0..3 => doc! { &field.path: { "$exists": true } },
        3 => doc! { &field.path: { "$type": *dice.pick(&["number", "string", "array", "null"]) } },
        4 => doc! { &field.path: { "$in": [value, dice.pick(&field.values)] } },
        5 => {
            doc! { *dice.pick(&["$or", "$and"]): [partial_filter(fields, dice), partial_filter(fields, dice)] }
        }
        _ => doc! { &field.path: { *dice.pick(&["$eq", "$lt", "$lte", "$gt", "$gte"]): value } },
    }
}

/// A stage of a view. It keeps `_id` and `k`, and makes at most one document of each.
pub(super) fn stage(fields: &[Field], dice: &mut Dice) -> Document {
    let mut names: Vec<_> = fields
        .iter()
        .filter_map(|field| field.path.split('.').next())
        .collect();
    names.retain(|name| *name != "_id");
    names.dedup();
    let (name, field) = (*dice.pick(&names), dice.pick(fields));
    let source = format!("${}", field.path);
    let each_name = |value: &dyn Fn(&str) -> Bson| {
        names
            .iter()
            .chain(&["k"])
            .map(|name| ((*name).to_owned(), value(name)))
            .collect::<Document>()
    };
    match dice.below(12) {
        0 | 1 => doc! { "$match": field.condition(dice) },
        2 | 3 => doc! { "$set": { name: source } },
        4 => doc! { "$set": { format!("{name}.x"): source } },
        5 => {
            doc! { "$set": { name: { "$ifNull": [source, { "$literal": dice.pick(&field.values) }] } } }
        }
        6 => doc! { "$unset": format!("{name}{}", dice.pick(&["", ".x"])) },
        7 => {
            let mut kept = each_name(&|_| 1.into());
            kept.insert(
                name,
                if dice.percent(50) {
                    source.into()
                } else {
                    Bson::from(doc! { "x": 1 })
                },
            );
            doc! { "$project": kept }
        }
        8 => {
            let mut group = doc! { "_id": "$k" };
            group.extend(each_name(&|name| {
                doc! { "$first": format!("${name}") }.into()
            }));
            doc! { "$group": group }
        }
        9 => {
            let other = *dice.pick(&names);
            doc! { "$set": { name: format!("${other}"), other: format!("${name}") } }
        }
        10 => {
            let mut root = doc! { "_id": "$_id" };
            root.extend(each_name(&|name| format!("${name}").into()));
            root.insert(name, source);
            doc! { "$replaceWith": root }
        }
        _ => doc! { "$sort": { &field.path: *dice.pick(&[1, -1]) } },
    }
}
