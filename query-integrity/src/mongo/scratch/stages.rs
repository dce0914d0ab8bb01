//! Generates statements: pipelines, sorted and projected finds, `distinct`, and writes.
//!
//! Each must have one answer whatever the plan. So an order is either total or compared by its keys,
//! and what picks one of several equal values is compared loosely.

use mongodb::bson::{Bson, Document, doc};

use super::generate::{Release, stage};
use super::setup::{COLLECTION, LARGE, Setup};
use super::statement::{ABSENT, Form, Statement};
use crate::dice::Dice;
use crate::engine::Equality;
use crate::mongo::condition::{Field, has_position};
use crate::subject::StatementKind;

const WINDOWS_SINCE: Release = (5, 0);
const FILTERED_JOINS_SINCE: Release = (5, 0);
const TOP_SINCE: Release = (5, 2);

pub(super) fn statement(
    kind: StatementKind,
    setup: &Setup,
    release: Release,
    dice: &mut Dice,
) -> Statement {
    // An expression has no array positions, so the path ends before one.
    let whole = |field: &Field| match has_position(&field.path) {
        true => Field {
            path: field.path[..1].to_owned(),
            ..field.clone()
        },
        false => field.clone(),
    };
    let mut generator = Generator {
        fields: setup.fields.iter().map(whole).collect(),
        setup,
        release,
        dice,
    };
    let (form, equality) = match kind {
        StatementKind::Values => generator.values(),
        StatementKind::Groups => (generator.groups(), Equality::Loose),
        StatementKind::Order => (generator.order(), Equality::Loose),
        StatementKind::Write => (generator.write(), Equality::Exact),
    };
    Statement { form, equality }
}

pub(super) struct Generator<'a> {
    setup: &'a Setup,
    fields: Vec<Field>,
    release: Release,
    pub(super) dice: &'a mut Dice,
}

impl Generator<'_> {
    pub(super) fn field(&mut self) -> Field {
        self.dice.pick(&self.fields).clone()
    }

    pub(super) fn reference(&mut self) -> String {
        format!("${}", self.field().path)
    }

    /// Mostly some keys of an index, since only then can it provide an order or cover a query.
    fn keys(&mut self) -> Document {
        let mut keys = Document::new();
        if !self.setup.indexes.is_empty() && self.dice.percent(70) {
            let index = self
                .dice
                .pick(&self.setup.indexes)
                .get_document("key")
                .cloned()
                .unwrap_or_default();
            let (skipped, sign) = (
                usize::from(index.len() > 1 && self.dice.percent(50)),
                *self.dice.pick(&[1, -1]),
            );
            let usable = index
                .iter()
                .skip(skipped)
                .filter(|(path, _)| !path.contains('$') && !has_position(path));
            keys.extend(
                usable.take(self.dice.between(1, 3)).map(|(path, order)| {
                    (path.clone(), (order.as_i32().unwrap_or(1) * sign).into())
                }),
            );
        }
        if keys.is_empty() {
            keys.insert(self.field().path, *self.dice.pick(&[1, -1]));
        }
        keys
    }

    fn total_order(&mut self) -> Document {
        let mut keys = self.keys();
        keys.entry("k".to_owned()).or_insert(1.into());
        keys
    }

    fn values(&mut self) -> (Form, Equality) {
        match self.dice.below(10) {
            0..2 => {
                let mut projection = projection_of(&self.keys());
                projection.extend(self.dice.percent(50).then(|| ("k".to_owned(), 1.into())));
                if self.dice.percent(30) {
                    projection.extend(doc! { "v": self.computed(), ABSENT: 1 });
                }
                (
                    Form::Find {
                        sort: None,
                        projection,
                        skip: 0,
                        limit: None,
                    },
                    Equality::Loose,
                )
            }
            2..5 if self.setup.documents.len() < LARGE => {
                let join = self.join(1);
                let unwound = self.dice.percent(35).then(|| {
                    let field = self.field();
                    doc! { format!("j.{}", field.path): field.test(self.dice, 0) }
                });
                (Form::Joined { join, unwound }, Equality::Exact)
            }
            _ => {
                let mut stages = self.page();
                stages.extend((0..self.dice.between(1, 3)).map(|_| self.stage()));
                stages.extend(
                    self.dice
                        .percent(60)
                        .then(|| doc! { "$match": self.setup.condition(None, self.dice) }),
                );
                (Form::Documents(stages), Equality::Exact)
            }
        }
    }

    /// Now and then, the stages that keep a few documents in a total order. No filter may move before them.
    fn page(&mut self) -> Vec<Document> {
        if !self.dice.percent(15) {
            return Vec::new();
        }
        let mut stages = vec![doc! { "$sort": self.total_order() }];
        for _ in 0..self.dice.between(1, 2) {
            let count = self.dice.between(1, 4) as i32;
            stages.push(doc! { *self.dice.pick(&["$limit", "$limit", "$skip"]): count });
        }
        stages
    }

    /// A stage that makes documents of each one, or of its neighbours in a total order.
    fn stage(&mut self) -> Document {
        match self.dice.below(20) {
            0..5 => self.unwind(),
            5..9 => doc! { "$set": { "v": self.expression() } },
            9 | 10 if self.release >= WINDOWS_SINCE => {
                let mut window = match self.dice.percent(30) {
                    true => doc! {
                        "sortBy": { self.field().path: *self.dice.pick(&[1, -1]) },
                        "output": { "v": { *self.dice.pick(&["$rank", "$denseRank"]): {} } },
                    },
                    false => doc! {
                        "sortBy": { "k": 1 },
                        "output": { "v": {
                            *self.dice.pick(&["$sum", "$min", "$max"]): "$k",
                            "window": { "range": self.dice.pick(&[[-2, 0], [-3, -1], [1, 2]]).to_vec() },
                        } },
                    },
                };
                if self.dice.percent(50) {
                    window.insert("partitionBy", self.reference());
                }
                doc! { "$setWindowFields": window }
            }
            11 => {
                doc! { "$redact": { "$cond": [self.field().expression(self.dice), "$$KEEP", "$$PRUNE"] } }
            }
            12 => doc! { "$unionWith": {
                "coll": COLLECTION,
                "pipeline": [{ "$match": self.setup.condition(None, self.dice) }],
            } },
            _ => loop {
                // After an `$unwind`, a group by `k` would pick one of several documents.
                let stage = stage(&self.setup.fields, self.dice);
                if !stage.contains_key("$group") {
                    break stage;
                }
            },
        }
    }

    fn unwind(&mut self) -> Document {
        let mut unwind =
            doc! { "path": self.reference(), "preserveNullAndEmptyArrays": self.dice.percent(40) };
        unwind.extend(
            self.dice
                .percent(25)
                .then(|| ("includeArrayIndex".to_owned(), "i".into())),
        );
        doc! { "$unwind": unwind }
    }

    /// A stage that puts other documents into `j`. Its own pipeline may join `depth` more times.
    fn join(&mut self, depth: usize) -> Document {
        let local = self.field();
        // Two unrelated fields seldom share a value.
        let foreign = match self.dice.percent(50) {
            true => local.clone(),
            false => self.field(),
        };
        let variable = doc! { "$expr": { *self.dice.pick(&["$eq", "$eq", "$lt", "$gte"]): [format!("${}", foreign.path), "$$outer"] } };
        match self.dice.below(if depth == 0 { 6 } else { 10 }) {
            0..2 => {
                let mut search = doc! {
                    "from": COLLECTION, "startWith": format!("${}", local.path), "connectFromField": &local.path,
                    "connectToField": &foreign.path, "maxDepth": self.dice.below(2) as i32, "as": "j",
                };
                search.extend(
                    (depth == 0).then(|| ("restrictSearchWithMatch".to_owned(), variable.into())),
                );
                doc! { "$graphLookup": search }
            }
            2..5 if depth == 0 => {
                doc! { "$lookup": { "from": COLLECTION, "pipeline": [{ "$match": variable }], "as": "j" } }
            }
            2..7 if depth > 0 => {
                let pipeline = match self.dice.below(5) {
                    0 | 2 => vec![
                        doc! { "$match": { "k": { "$lte": 2 } } },
                        self.join(depth - 1),
                        doc! { "$project": { "k": { "$sum": "$j.k" } } },
                    ],
                    1 => vec![
                        doc! { "$match": foreign.condition(self.dice) },
                        doc! { "$match": variable },
                    ],
                    _ => vec![doc! { "$match": variable }],
                };
                doc! { "$lookup": { "from": COLLECTION, "let": { "outer": format!("${}", local.path) }, "pipeline": pipeline, "as": "j" } }
            }
            _ => {
                let mut lookup = doc! { "from": COLLECTION, "localField": local.path, "foreignField": &foreign.path, "as": "j" };
                if self.release >= FILTERED_JOINS_SINCE && self.dice.percent(20) {
                    let filter = self.field().condition(self.dice);
                    lookup.insert("pipeline", vec![doc! { "$match": filter }]);
                }
                doc! { "$lookup": lookup }
            }
        }
    }

    fn groups(&mut self) -> Form {
        let keys = self.keys();
        let path = keys.keys().next().cloned().unwrap_or_default();
        if self.dice.percent(20) {
            return Form::Distinct(path);
        }
        let mut stages = self.page();
        stages.extend(self.dice.percent(35).then(|| self.stage()));
        let (id, key) = match self.dice.below(12) {
            0 | 1 => (Bson::Null, "_id"),
            2 => (vec![format!("${path}"), self.reference()].into(), "_id"),
            3 => (self.expression(), "_id"),
            4 => (
                doc! { "x": format!("${path}"), "y": self.reference() }.into(),
                "_id.x",
            ),
            5..9 if path == "t" => (self.of_time().into(), "_id"),
            _ => (format!("${path}").into(), "_id"),
        };
        let mut group = doc! { "_id": id };
        for name in &["n", "m"][..*self.dice.pick(&[0, 1, 1, 1, 2])] {
            group.insert(*name, self.accumulator(&keys, &mut stages));
        }
        stages.push(doc! { "$group": group });
        if self.dice.percent(30) {
            // Only these tests give one result for all the values that a group merges.
            let test = match self.dice.below(6) {
                0 => doc! { "$exists": self.dice.percent(50) },
                1 => doc! { "$type": *self.dice.pick(&["null", "number", "array"]) },
                _ => self
                    .field()
                    .comparison(&["$eq", "$ne", "$lt", "$gte"], self.dice),
            };
            stages.push(doc! { "$match": { key: test } });
        }
        if self.dice.percent(10) {
            let id = self.dice.pick(&[Bson::Null, "$n".into()]).clone();
            stages.push(doc! { "$group": { "_id": id, "n": { "$sum": 1 } } });
        }
        Form::Groups(stages)
    }

    /// One that needs an order takes that of `keys`. It is only drawn if no `stages` come before
    /// the group, and may add the sort to them.
    fn accumulator(&mut self, keys: &Document, stages: &mut Vec<Document>) -> Document {
        // Where documents tie, they still agree on a key. Servers have plans for just this form.
        let last = keys
            .keys()
            .last()
            .filter(|_| self.setup.has_one_value_at(keys));
        let (mut order, mut output) = (keys.clone(), "$k".to_owned());
        match last.filter(|_| self.dice.percent(50)) {
            Some(last) => output = format!("${last}"),
            None => drop(order.entry("k".to_owned()).or_insert(1.into())),
        }
        let has_top = self.release >= TOP_SINCE;
        match self.dice.below(16) {
            0..2 => doc! { "$sum": 1 },
            2 => doc! { *self.dice.pick(&["$sum", "$avg"]): "$k" },
            3 => doc! { "$sum": { "$cond": [self.field().expression(self.dice), 1, 0] } },
            4 | 5 if has_top && stages.is_empty() => {
                doc! { *self.dice.pick(&["$top", "$bottom"]): { "sortBy": order, "output": output } }
            }
            6 if has_top && stages.is_empty() => {
                doc! { *self.dice.pick(&["$topN", "$bottomN"]): { "n": 2, "sortBy": order, "output": output } }
            }
            4..11 if stages.is_empty() => {
                stages.push(doc! { "$sort": order });
                doc! { *self.dice.pick(&["$first", "$first", "$last"]): output }
            }
            11 if has_top => {
                doc! { *self.dice.pick(&["$minN", "$maxN"]): { "n": 2, "input": self.reference() } }
            }
            12 => doc! { *self.dice.pick(&["$min", "$max"]): self.computed() },
            _ => doc! { *self.dice.pick(&["$min", "$max"]): self.reference() },
        }
    }

    fn order(&mut self) -> Form {
        let sort = if self.dice.percent(50) {
            self.keys()
        } else {
            self.total_order()
        };
        let projection = if sort.contains_key("k") {
            doc! { "_id": 0, "k": 1 }
        } else {
            projection_of(&sort)
        };
        let limit = self
            .dice
            .percent(40)
            .then(|| self.dice.between(1, 4) as i64);
        Form::Find {
            sort: Some(sort),
            projection,
            skip: *self.dice.pick(&[0, 0, 0, 1, 2]),
            limit,
        }
    }

    fn write(&mut self) -> Form {
        let filter = self.setup.condition(None, self.dice);
        let Field { path, values, .. } = self.dice.pick(&self.setup.fields).clone();
        let value = self.dice.pick(&values).clone();
        let update = match self.dice.below(13) {
            _ if path == "_id" => {
                return Form::Write {
                    filter,
                    update: None,
                };
            }
            0 | 1 => {
                return Form::Write {
                    filter,
                    update: None,
                };
            }
            2 => doc! { "$unset": { path: 1 } },
            3 => doc! { "$inc": { path: 1 } },
            4 => doc! { *self.dice.pick(&["$min", "$max"]): { path: value } },
            5 | 6 => doc! { *self.dice.pick(&["$push", "$addToSet", "$pull"]): { path: value } },
            7 => doc! { "$rename": { path: self.field().path } },
            8 => doc! { "$set": { format!("{path}.$[]"): value } },
            9 => {
                return Form::Write {
                    filter,
                    update: Some(vec![doc! { "$set": { &path[..1]: self.reference() } }].into()),
                };
            }
            10 => doc! { *self.dice.pick(&["$pop", "$mul"]): { path: -1 } },
            _ => doc! { "$set": { path: value } },
        };
        Form::Write {
            filter,
            update: Some(update.into()),
        }
    }
}

/// The projection with just these paths. A path within another of them would be refused.
fn projection_of(keys: &Document) -> Document {
    let is_within_another = |path: &String| {
        keys.keys()
            .any(|other| path.starts_with(&format!("{other}.")))
    };
    let mut projection = doc! { "_id": 0 };
    projection.extend(
        keys.keys()
            .filter(|path| !is_within_another(path))
            .map(|path| (path.clone(), 1.into())),
    );
    projection
}
