//! One query, with all that says how it is run: as a command, as mongosh text and in a finding.

use mongodb::bson::{Bson, Document, doc};
use serde::{Deserialize, Serialize};

use super::json::{self, Extended};
use super::key::integer;
use super::shell;
use crate::engine::Equality;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Operation {
    #[default]
    Find,
    Count,
    /// The whole pipeline, the filter's `$match` included.
    Aggregate(Vec<Document>),
    /// The values at this path.
    Distinct(String),
    /// Only in scratch space. Its answer is the documents that it leaves, and it is then taken back.
    Write(Write),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Write {
    /// An update document or a pipeline. Without one, it deletes.
    pub(super) update: Option<Bson>,
    /// The documents are found first, and then written by their keys.
    pub(super) is_by_keys: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Entry", try_from = "Entry")]
pub(crate) struct MongoQuery {
    pub(super) filter: Document,
    pub(super) operation: Operation,
    /// Ask the plain copy of a scratch collection.
    pub(super) on_twin: bool,
    pub(super) hint: Option<Bson>,
    pub(super) sort: Option<Document>,
    pub(super) projection: Option<Document>,
    pub(super) collation: Option<Document>,
    /// Fetch the result in pages, with skip and limit.
    pub(super) page_size: Option<i64>,
    /// Runs to make beforehand, so that the plan is cached.
    pub(super) warm_ups: usize,
    /// The filter of those runs, if it has other values than `filter`.
    pub(super) warm_up_filter: Option<Document>,
    pub(super) skip: Option<i64>,
    pub(super) limit: Option<i64>,
    /// How its documents are compared, unless only their row keys are.
    pub(super) equality: Option<Equality>,
    pub(super) on_reference: bool,
}

impl MongoQuery {
    /// One of the runs that come before it.
    pub(super) fn warming(&self) -> Self {
        let filter = self.warm_up_filter.as_ref().unwrap_or(&self.filter).clone();
        Self {
            filter,
            warm_ups: 0,
            ..self.clone()
        }
    }

    fn window(&self) -> impl Iterator<Item = (&str, i64)> {
        [("skip", self.skip), ("limit", self.limit)]
            .into_iter()
            .filter_map(|(name, number)| Some((name, number?)))
    }

    /// The command for all of the result. For a write, it finds what would be written.
    pub(super) fn command(&self, collection: &str) -> Document {
        // The default of 101 documents would cost nearly every query a second round trip.
        let batch = 1_000_000;
        let mut command = match &self.operation {
            Operation::Distinct(path) => {
                doc! { "distinct": collection, "key": path, "query": &self.filter }
            }
            Operation::Find | Operation::Write(_) => {
                doc! { "find": collection, "filter": &self.filter, "batchSize": batch }
            }
            Operation::Count => doc! { "count": collection, "query": &self.filter },
            Operation::Aggregate(pipeline) => {
                doc! { "aggregate": collection, "pipeline": pipeline, "cursor": { "batchSize": batch } }
            }
        };
        command.extend(self.options());
        if self.operation == Operation::Find {
            command.extend(
                self.window()
                    .map(|(name, number)| (name.to_owned(), number.into())),
            );
            command.extend(
                self.sort
                    .iter()
                    .map(|sort| ("sort".to_owned(), sort.into())),
            );
            command.extend(
                self.projection
                    .iter()
                    .map(|projection| ("projection".to_owned(), projection.into())),
            );
        }
        command
    }

    /// The options that every operation takes.
    fn options(&self) -> Document {
        let hint = self
            .hint
            .iter()
            .map(|hint| ("hint".to_owned(), hint.clone()));
        hint.chain(
            self.collation
                .iter()
                .map(|collation| ("collation".to_owned(), collation.into())),
        )
        .collect()
    }

    /// `collection` is the mongosh expression for it.
    pub(super) fn script(&self, collection: &str) -> String {
        let (filter, options) = (shell::document(&self.filter), self.options());
        let extra = if options.is_empty() {
            String::new()
        } else {
            format!(", {}", shell::document(&options))
        };
        let mut call = match &self.operation {
            Operation::Count => return format!("{collection}.count({filter}{extra})"),
            Operation::Aggregate(pipeline) => {
                return format!(
                    "{collection}.aggregate({}{extra})",
                    shell::documents(pipeline)
                );
            }
            Operation::Distinct(path) => {
                return format!(
                    "{collection}.distinct({}, {filter}{extra})",
                    shell::string(path)
                );
            }
            Operation::Find | Operation::Write(_) => {
                let projection = self
                    .projection
                    .as_ref()
                    .map(|projection| format!(", {}", shell::document(projection)));
                format!(
                    "{collection}.find({filter}{})",
                    projection.unwrap_or_default()
                )
            }
        };
        call.extend(
            self.sort
                .iter()
                .map(|sort| format!(".sort({})", shell::document(sort))),
        );
        call.extend(
            options
                .iter()
                .map(|(name, value)| format!(".{name}({})", shell::value(value))),
        );
        call.extend(
            self.window()
                .map(|(name, number)| format!(".{name}({number})")),
        );
        if let Some(size) = self.page_size {
            let page = format!("{call}.skip(rows.length).limit({size}).toArray()");
            return format!(
                "var rows = [], page; do {{ page = {page}; rows.push(...page) }} while (page.length == {size}); rows"
            );
        }
        let warm_ups =
            (0..self.warm_ups).map(|_| self.warming().script(collection) + ".toArray(); ");
        warm_ups.collect::<String>() + &call
    }
}

/// A query as a finding file has it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a query such as one with a `filter`")]
struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<Extended<Document>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    op: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pipeline: Option<Extended<Vec<Document>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<Extended<Bson>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sort: Option<Extended<Document>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    projection: Option<Extended<Document>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    collation: Option<Extended<Document>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page_size: Option<serde_json::Value>,
    // The rest is of format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    skip: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<i64>,
    /// The path of `distinct`.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    update: Option<Extended<Bson>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_keys: bool,
}

impl From<MongoQuery> for Entry {
    fn from(query: MongoQuery) -> Self {
        let (mut pipeline, mut key, mut update, mut by_keys) = (None, None, None, false);
        let op = match query.operation {
            Operation::Find => None,
            Operation::Count => Some("count"),
            Operation::Aggregate(stages) => {
                pipeline = Some(Extended(stages));
                Some("aggregate")
            }
            Operation::Distinct(path) => {
                key = Some(path);
                Some("distinct")
            }
            Operation::Write(write) => {
                (update, by_keys) = (write.update.map(Extended), write.is_by_keys);
                Some(if update.is_some() { "update" } else { "delete" })
            }
        };
        Self {
            filter: Some(Extended(query.filter)),
            op: op.map(str::to_owned),
            pipeline,
            on: query.on_twin.then(|| "twin".to_owned()),
            hint: query.hint.map(Extended),
            sort: query.sort.map(Extended),
            projection: query.projection.map(Extended),
            collation: query.collation.map(Extended),
            page_size: query.page_size.map(Into::into),
            skip: query.skip,
            limit: query.limit,
            key,
            update,
            by_keys,
        }
    }
}

impl TryFrom<Entry> for MongoQuery {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        let word = |word: &str| word.trim().to_ascii_lowercase();
        if entry.filter.is_none() && entry.pipeline.is_none() {
            return Err("a query needs a `filter`".to_owned());
        }
        if let Some(on) = entry.on.as_ref().filter(|on| word(on) != "twin") {
            return Err(format!("`on` can only be \"twin\", not `{on}`"));
        }
        let page_size = entry.page_size.map(|size| {
            let number = integer(&json::read(&size)?).filter(|&size| size > 0);
            number.ok_or_else(|| format!("`page_size` must be 1 or more, not `{size}`"))
        });
        let (filter, mut sort) = (
            json::or_default(entry.filter),
            entry.sort.map(|sort| sort.0),
        );
        let operation = match (
            word(entry.op.as_deref().unwrap_or("find")).as_str(),
            entry.pipeline,
        ) {
            ("find", None) => Operation::Find,
            ("count", None) => Operation::Count,
            ("distinct", None) => Operation::Distinct(entry.key.ok_or("`distinct` needs a `key`")?),
            ("delete", None) => Operation::Write(Write {
                update: None,
                is_by_keys: entry.by_keys,
            }),
            ("update", None) => Operation::Write(Write {
                update: Some(
                    entry
                        .update
                        .ok_or("`\"op\": \"update\"` needs an `update`")?
                        .0,
                ),
                is_by_keys: entry.by_keys,
            }),
            ("aggregate", pipeline) => {
                let (mut pipeline, stage) = (
                    only_reading(json::or_default(pipeline))?,
                    doc! { "$match": &filter },
                );
                // Compared as JSON, where NaN is equal to itself.
                let is_there = pipeline
                    .iter()
                    .any(|other| json::write_document(other) == json::write_document(&stage));
                if !filter.is_empty() && !is_there {
                    pipeline.insert(0, stage);
                }
                pipeline.extend(sort.take().map(|sort| doc! { "$sort": sort }));
                Operation::Aggregate(pipeline)
            }
            ("find" | "count" | "distinct" | "update" | "delete", Some(_)) => {
                return Err("a `pipeline` needs `\"op\": \"aggregate\"`".to_owned());
            }
            (other, _) => {
                return Err(format!(
                    "`op` must be \"find\", \"count\", \"aggregate\", \"distinct\", \"update\" or \"delete\", not `{other}`"
                ));
            }
        };
        Ok(Self {
            filter,
            operation,
            on_twin: entry.on.is_some(),
            hint: entry.hint.map(|hint| hint.0),
            sort,
            projection: entry.projection.map(|projection| projection.0),
            collation: entry.collation.map(|collation| collation.0),
            page_size: page_size.transpose()?,
            skip: entry.skip,
            limit: entry.limit,
            ..Self::default()
        })
    }
}

/// A finding is a file that people pass around, so its pipelines must not reach beyond scratch space.
pub(super) fn only_reading(stages: Vec<Document>) -> Result<Vec<Document>, String> {
    match stages
        .iter()
        .flat_map(Document::keys)
        .find(|name| ["$out", "$merge"].contains(&name.as_str()))
    {
        Some(name) => Err(format!("`{name}` writes, and a finding may only read")),
        None => Ok(stages),
    }
}
