//! A generated statement, and the query that it becomes along each route.

use std::rc::Rc;

use mongodb::bson::{Bson, Document, doc};

use super::setup::{COLLECTION, Setup, TWIN};
use crate::engine::Equality;
use crate::mongo::condition::descendants;
use crate::mongo::query::{MongoQuery, Operation, Write};
use crate::mongo::routes::{Routes, Way};
use crate::mongo::simpler;
use crate::subject::Simpler;

const PLAIN_COPY: &str = "a plain copy";
/// For a write: the documents are found first, and then written by their keys.
const HELD_OFF: &str = "the optimiser held off";
/// No document has this field, so no index covers a pipeline that keeps it, and turns missing into null.
pub(super) const ABSENT: &str = "z";

#[derive(Clone, Debug)]
pub(in crate::mongo) struct Statement {
    pub(super) form: Form,
    pub(super) equality: Equality,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    /// The stages after the filter, whose documents are compared without their `_id`.
    Documents(Vec<Document>),
    /// The stages after the filter, with a `$group` among them.
    Groups(Vec<Document>),
    Joined {
        /// One stage after the filter, which puts documents into `j`.
        join: Document,
        /// A filter that follows an `$unwind` of `j`. The server merges both into the join.
        unwound: Option<Document>,
    },
    Find {
        sort: Option<Document>,
        projection: Document,
        skip: i64,
        limit: Option<i64>,
    },
    Distinct(String),
    /// Without an update, it deletes.
    Write {
        filter: Document,
        update: Option<Bson>,
    },
}

/// The names of the routes for a statement, those that differ most from the ordinary way first.
pub(in crate::mongo) fn routes(routes: &Routes) -> Vec<Rc<str>> {
    let mut names = routes.names();
    names.retain(|name| matches!(routes.get(name), Some(Way::Index(_))));
    [vec![PLAIN_COPY.into(), HELD_OFF.into()], names].concat()
}

impl Statement {
    /// Its query on the documents that `filter` finds, or `None` if it cannot take that route.
    pub(in crate::mongo) fn query(
        &self,
        setup: &Setup,
        routes: &Routes,
        filter: Document,
        route: Option<&str>,
    ) -> Option<MongoQuery> {
        let is_held_off = route == Some(HELD_OFF);
        let mut query = MongoQuery {
            filter,
            on_twin: route == Some(PLAIN_COPY),
            collation: setup.collation.clone(),
            equality: Some(self.equality),
            ..MongoQuery::default()
        };
        if let Some(name) = route.filter(|_| !is_held_off && !query.on_twin) {
            query = routes.get(name)?.apply(query);
        }
        let filter = doc! { "$match": &query.filter };
        let source = if query.on_twin { TWIN } else { setup.queried() };
        let adapted = |stages: Vec<Document>| {
            Vec::from_iter(stages.iter().map(|stage| uncovered(reading(stage, source))))
        };
        let mut stages = match self.form.clone() {
            Form::Documents(stages) => [
                vec![filter],
                adapted(stages),
                vec![doc! { "$project": { "_id": 0 } }],
            ]
            .concat(),
            Form::Groups(stages) => [vec![filter], adapted(stages)].concat(),
            Form::Joined { join, unwound } => {
                let join = reading(&join, source);
                let rest = match unwound {
                    Some(test) => vec![
                        doc! { "$unwind": "$j" },
                        doc! { "$match": test },
                        doc! { "$project": { "_id": 0, "k": 1, "their_key": "$j.k" } },
                    ],
                    // The joined documents come in no set order.
                    None => vec![
                        doc! { "$project": { "_id": 0, "k": 1, "joined": { "$size": "$j" }, "their_keys": { "$sum": "$j.k" } } },
                    ],
                };
                // With the filter last, a document is joined after others, which must make no difference.
                match is_held_off {
                    true => [vec![join, filter], rest].concat(),
                    false => [vec![filter, join], rest].concat(),
                }
            }
            Form::Find {
                sort: Some(sort), ..
            } if !sort.contains_key("k") && !setup.has_one_value_at(&sort) => return None,
            Form::Find {
                sort,
                projection,
                skip,
                limit,
            } if is_held_off => {
                let stages = [
                    Some(filter),
                    sort.map(|sort| doc! { "$sort": sort }),
                    (skip > 0).then(|| doc! { "$skip": skip }),
                    limit.map(|limit| doc! { "$limit": limit }),
                ];
                stages
                    .into_iter()
                    .flatten()
                    .chain([doc! { "$project": projection }])
                    .collect()
            }
            Form::Find {
                sort,
                projection,
                skip,
                limit,
            } => {
                return Some(MongoQuery {
                    sort,
                    projection: Some(projection),
                    skip: (skip > 0).then_some(skip),
                    limit,
                    ..query
                });
            }
            Form::Distinct(path) => {
                return (route.is_none() || query.on_twin).then_some(MongoQuery {
                    operation: Operation::Distinct(path),
                    ..query
                });
            }
            Form::Write { filter, update } => {
                let operation = Operation::Write(Write {
                    update,
                    is_by_keys: is_held_off,
                });
                return setup.takes_writes().then_some(MongoQuery {
                    filter,
                    operation,
                    projection: Some(doc! { "_id": 0 }),
                    ..query
                });
            }
        };
        if is_held_off {
            // Nothing moves past this stage, so no two of the others are merged or swapped, and none uses an index.
            let barrier = doc! { "$_internalInhibitOptimization": {} };
            stages = stages
                .into_iter()
                .flat_map(|stage| [barrier.clone(), stage])
                .collect();
        }
        query.operation = Operation::Aggregate(stages);
        Some(query)
    }
}

fn uncovered(mut stage: Document) -> Document {
    if let Ok(kept) = stage.get_document_mut("$project") {
        kept.insert(ABSENT, 1);
    }
    stage
}

/// `stage` with every join and union in it reading from `collection`.
fn reading(stage: &Document, collection: &str) -> Document {
    fn within(name: &str, value: &Bson, collection: &str) -> Bson {
        match value {
            Bson::Array(items) => items
                .iter()
                .map(|item| within("", item, collection))
                .collect(),
            Bson::Document(fields) => reading(fields, collection).into(),
            Bson::String(text) if text == COLLECTION && ["from", "coll"].contains(&name) => {
                collection.into()
            }
            other => other.clone(),
        }
    }
    let field = |(name, value): (&String, _)| (name.clone(), within(name, value, collection));
    stage.iter().map(field).collect()
}

impl Setup {
    /// An array sorts by one of its elements, so documents that tie need not look alike.
    pub(super) fn has_one_value_at(&self, sort: &Document) -> bool {
        let values = sort.keys().flat_map(|path| {
            self.documents
                .iter()
                .filter_map(|document| document.get(path.split('.').next()?))
        });
        self.view.is_none()
            && values
                .flat_map(descendants)
                .all(|value| value.as_array().is_none())
    }
}

impl Simpler for Statement {
    fn simpler(&self) -> Vec<Self> {
        let forms: Vec<Form> = match &self.form {
            Form::Documents(stages) => simpler::each_changed(stages, simpler_stage)
                .into_iter()
                .filter(|stages| has_one_answer(stages))
                .map(Form::Documents)
                .collect(),
            Form::Groups(stages) => {
                let mut lists = simpler::each_changed(stages, simpler_stage);
                lists.retain(|stages| {
                    has_one_answer(stages) && stages.iter().any(|it| it.contains_key("$group"))
                });
                lists.into_iter().map(Form::Groups).collect()
            }
            Form::Find {
                sort,
                projection,
                skip,
                limit,
            } => {
                let find = |skip, limit| Form::Find {
                    sort: sort.clone(),
                    projection: projection.clone(),
                    skip,
                    limit,
                };
                [
                    (*skip > 0).then(|| find(0, *limit)),
                    limit.map(|_| find(*skip, None)),
                ]
                .into_iter()
                .flatten()
                .collect()
            }
            Form::Write { filter, update } => {
                let filters = (!filter.is_empty())
                    .then(Document::new)
                    .into_iter()
                    .chain(simpler::filters(filter));
                filters
                    .map(|filter| Form::Write {
                        filter,
                        update: update.clone(),
                    })
                    .collect()
            }
            Form::Joined { join, unwound } => {
                Vec::from_iter(unwound.as_ref().map(|_| Form::Joined {
                    join: join.clone(),
                    unwound: None,
                }))
            }
            Form::Distinct(_) => Vec::new(),
        };
        forms
            .into_iter()
            .map(|form| Self {
                form,
                equality: self.equality,
            })
            .collect()
    }
}

fn simpler_stage(stage: &Document) -> Vec<Document> {
    if let Ok(group) = stage.get_document("$group") {
        let without = |name: &String| {
            Document::from_iter(group.clone().into_iter().filter(|(other, _)| other != name))
        };
        return group
            .keys()
            .filter(|name| *name != "_id")
            .map(|name| doc! { "$group": without(name) })
            .collect();
    }
    let filters = stage
        .get_document("$match")
        .into_iter()
        .flat_map(simpler::filters);
    filters.map(|filter| doc! { "$match": filter }).collect()
}

/// It still begins with its sort, if it takes a page or an end of a group.
fn has_one_answer(stages: &[Document]) -> bool {
    let groups = stages
        .iter()
        .filter_map(|stage| stage.get_document("$group").ok());
    let accumulators = groups
        .flat_map(Document::values)
        .filter_map(Bson::as_document);
    let mut operators = stages.iter().chain(accumulators).flat_map(Document::keys);
    !operators.any(|it| ["$limit", "$skip", "$first", "$last"].contains(&it.as_str()))
        || stages[0].contains_key("$sort")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shrinking_keeps_the_sort_that_a_page_or_an_end_of_a_group_needs() {
        let sort = doc! { "$sort": { "k": 1 } };
        for (form, rest) in [
            (Form::Documents as fn(_) -> _, doc! { "$limit": 1 }),
            (
                Form::Groups,
                doc! { "$group": { "_id": 1, "n": { "$last": "$k" } } },
            ),
        ] {
            let statement = Statement {
                form: form(vec![sort.clone(), rest.clone()]),
                equality: Equality::Loose,
            };
            let simpler = format!("{:?}", statement.simpler());
            assert!(simpler.contains("$sort"), "{simpler}");
            assert!(
                !simpler.contains(&format!("{:?}", form(vec![rest]))),
                "{simpler}"
            );
        }
    }
}
