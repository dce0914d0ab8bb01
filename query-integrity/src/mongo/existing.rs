//! A user's collection or view. Everything here only reads.

use std::time::Duration;

use mongodb::Collection;
use mongodb::bson::{Document, doc};

use super::audit::{self, Index};
use super::condition::{Field, mentions};
use super::filter_file::{self, Listed};
use super::key::{Key, integer};
use super::query::{MongoQuery, Operation};
use super::routes::{self, Routes, Way};
use super::sample::Sample;
use super::server::Server;
use super::{shell, view};
use crate::dice::Dice;
use crate::engine::{Audit, Depth, Part};
use crate::subject::{Answer, Fault, Gap, Why};

/// The sample is this many stretches of documents, at fixed places so that a seed gives the same queries.
const STRETCHES: i64 = 10;
const STRETCH: i64 = 100;
/// Skipping further than this takes too long.
const FURTHEST: i64 = 1_000_000;
const PAGES: i64 = 4;
/// The slowest reading that an audit still takes for a server at work.
const DOCUMENTS_PER_SECOND: u64 = 1000;

pub(crate) struct Existing {
    pub(super) server: Server,
    pub(super) name: String,
    pub(super) routes: Routes,
    /// The projection that tells the documents apart: `_id`, or else all their steady fields.
    pub(super) identity: Option<Document>,
    indexes: Vec<Index>,
    /// The collection that has `indexes`.
    stored_in: String,
    pub(super) conditions: Conditions,
    pub(super) warnings: Vec<String>,
    /// Why the indexes could not be listed.
    index_refusal: Option<Fault>,
    /// The fields that the random checks do not cover.
    left_out: Vec<Gap>,
    /// `collection`, `view` or `timeseries`. `None` if it is not listed.
    kind: Option<String>,
    /// As `listIndexes` has them.
    listed_indexes: Vec<Document>,
    size: i64,
    /// The fields of a view whose values may depend on the plan.
    unsteady: Vec<String>,
}

pub(super) enum Conditions {
    /// An indexed field is listed several times.
    Sampled(Vec<Field>),
    Listed(Vec<Listed>),
}

impl Existing {
    pub(crate) async fn sampled(collection: &Collection<Document>) -> Result<Self, String> {
        let mut existing = Self::open(collection).await.map_err(Fault::into_message)?;
        let mut sample = Sample::default();
        let stride = (existing.size.min(FURTHEST) / STRETCHES).max(STRETCH);
        for skip in (0..STRETCHES)
            .map(|stretch| stretch * stride)
            .take_while(|&skip| skip < existing.size.max(1))
        {
            let find = doc! { "find": &existing.name, "skip": skip, "limit": STRETCH };
            let add = |raw: &mongodb::bson::RawDocument| {
                Document::from_reader(raw.as_bytes())
                    .iter()
                    .for_each(|document| sample.add(document))
            };
            existing
                .server
                .for_each(find, add)
                .await
                .map_err(Fault::into_message)?;
        }

        let mut fields = sample.fields();
        fields.retain(|field| existing.is_steady(&field.path));
        if fields.is_empty() {
            return Err(format!(
                "the documents of `{}` have no field that a filter can name",
                existing.name
            ));
        }
        // The planner has most to decide on indexed fields, so they get about half of the conditions.
        let keys = existing
            .listed_indexes
            .iter()
            .filter_map(|index| index.get_document("key").ok());
        let paths = Vec::from_iter(keys.flat_map(Document::keys));
        let indexed: Vec<_> = fields
            .iter()
            .filter(|field| field.path != "_id" && paths.contains(&&field.path))
            .cloned()
            .collect();
        fields.extend(
            indexed
                .iter()
                .cycle()
                .take(fields.len())
                .cloned()
                .collect::<Vec<_>>(),
        );
        existing.conditions = Conditions::Sampled(fields);
        Ok(existing)
    }

    /// Reads only the catalogue. The subject can be audited, and has no conditions to draw.
    pub(crate) async fn for_audit(collection: &Collection<Document>) -> Result<Self, Fault> {
        let existing = Self::describe(collection).await?;
        existing.require_its_indexes()?;
        Ok(existing)
    }

    /// `json` is the text of a filter file.
    pub(crate) async fn with_filters(
        collection: &Collection<Document>,
        json: &str,
    ) -> Result<Self, String> {
        let mut listed = filter_file::parse(json)?;
        let mut existing = Self::open(collection).await.map_err(Fault::into_message)?;
        // A script may read any field.
        listed.retain(|entry| {
            existing.is_steady(&entry.field)
                && (existing.unsteady.is_empty() || !entry.filter.contains_key("$where"))
        });
        if listed.is_empty() {
            return Err("every condition is on a field that may depend on the plan".to_owned());
        }
        for Listed { place, filter, .. } in &listed {
            let find = doc! { "find": &existing.name, "filter": filter, "projection": { "_id": 1 }, "limit": 1 };
            match existing.server.documents(find).await {
                Ok(found) if found.is_empty() => existing.warnings.push(format!(
                    "{place} matches nothing: {}. Check the field's name, and the value's type: a date is written {{\"$date\": ..}}",
                    shell::document(filter)
                )),
                Ok(_) => {}
                Err(Fault::Refused(cause) | Fault::Unknown(cause)) => return Err(format!("{place}: the server refuses it: {cause}")),
                Err(fault) => return Err(fault.into_message()),
            }
        }
        existing.conditions = Conditions::Listed(listed);
        Ok(existing)
    }

    /// Reads the catalogue, and no document.
    pub(super) async fn describe(collection: &Collection<Document>) -> Result<Self, Fault> {
        let (namespace, name) = (collection.namespace(), collection.name().to_owned());
        let mut server = Server::new(
            collection.client().database(&namespace.db),
            collection.selection_criteria(),
        );
        server.pin().await?;
        let list = doc! { "listCollections": 1, "filter": { "name": &name }, "nameOnly": true, "authorizedCollections": true };
        let listed = server.documents(list).await?.pop();
        let kind = listed.map(|listed| listed.get_str("type").unwrap_or("collection").to_owned());
        let listed_indexes = match kind.as_deref() {
            None | Some("view") => Ok(Vec::new()),
            Some(_) => server.documents(doc! { "listIndexes": &name }).await,
        };
        // A user with no right but `find` can still have the random checks.
        let mut index_refusal = listed_indexes.as_ref().err().cloned();
        let listed_indexes = listed_indexes.unwrap_or_default();
        // The indexes of a time series are on its buckets, under other keys.
        let (stored_in, stored_indexes) = match kind.as_deref() {
            Some("timeseries") => {
                // A server without `rawData` lists them only on `system.buckets`, which needs a
                // privilege of its own.
                let mut buckets = name.clone();
                let mut stored = server
                    .documents(doc! { "listIndexes": &name, "rawData": true })
                    .await;
                if stored.is_err() {
                    buckets = format!("system.buckets.{name}");
                    stored = server.documents(doc! { "listIndexes": &buckets }).await;
                }
                index_refusal = index_refusal.or(stored.as_ref().err().cloned());
                (buckets, stored.unwrap_or_default())
            }
            _ => (name.clone(), listed_indexes.clone()),
        };
        let indexes = stored_indexes
            .iter()
            .filter_map(|stored| Index::new(stored, &listed_indexes));
        Ok(Self {
            server,
            name,
            routes: Routes::new(&listed_indexes, false),
            identity: None,
            indexes: indexes.collect(),
            stored_in,
            conditions: Conditions::Listed(Vec::new()),
            warnings: Vec::new(),
            index_refusal,
            left_out: Vec::new(),
            kind,
            listed_indexes,
            size: 0,
            unsteady: Vec::new(),
        })
    }

    async fn open(collection: &Collection<Document>) -> Result<Self, Fault> {
        let (mut existing, namespace) = (Self::describe(collection).await?, collection.namespace());
        // This comes first because a collection that the user may not read is not listed either.
        let first = doc! { "find": &existing.name, "projection": { "_id": 1 }, "limit": 1 };
        if existing.server.documents(first).await?.is_empty() {
            return Err(Fault::Lost(match existing.kind {
                Some(_) => {
                    format!("the collection `{namespace}` is empty, so there is nothing to check")
                }
                None => format!(
                    "there is no collection `{}`; the database `{}` has {}",
                    namespace.coll,
                    namespace.db,
                    collections(&existing.server).await?
                ),
            }));
        }
        if existing.kind.as_deref() == Some("view") {
            existing.find_unsteady_fields().await?;
        }
        // The stored count may be far too low, but for a large collection it has to do.
        let counted = existing.count(vec![doc! { "$limit": FURTHEST }]).await?;
        existing.size = match counted as i64 {
            FURTHEST => FURTHEST.max(existing.server.stored_count(&existing.name).await? as i64),
            size => size,
        };

        for order in existing.listed_indexes.iter().filter_map(routes::order) {
            existing.routes.add_sorts(order);
        }
        let by_id = doc! { "_id": 1 };
        if existing.has_unique_ids().await? {
            existing.routes.add_sorts(&by_id);
            existing.routes.add(
                "pages",
                Way::Pages(by_id.clone(), existing.size / PAGES + 1),
            );
            existing.identity = Some(by_id);
        } else if !existing.unsteady.is_empty() {
            existing.identity = Some(
                existing
                    .unsteady
                    .iter()
                    .map(|field| (field.clone(), 0.into()))
                    .collect(),
            );
        }
        Ok(existing)
    }

    async fn find_unsteady_fields(&mut self) -> Result<(), Fault> {
        let listed = self
            .server
            .documents(doc! { "listCollections": 1, "filter": { "type": "view" } })
            .await;
        let listed = match listed {
            Ok(listed) => listed,
            Err(fault) => {
                self.warnings.push(format!(
                    "without the view's definition, values that depend on the plan cannot be left out, and may fail a check: {}",
                    fault.message()
                ));
                return Ok(());
            }
        };
        let fields = view::unsteady_fields(&self.name, &listed).map_err(|cause| {
            Fault::Lost(format!(
                "the documents of {} may depend on the plan, because of {cause}",
                self.name
            ))
        })?;
        for (field, cause) in fields {
            if self.is_steady(&field) {
                let why =
                    Why::Unsupported(format!("it may depend on the plan, because of {cause}"));
                self.left_out
                    .push(Gap::new(format!("the field {field}"), why));
                self.unsteady.push(field);
            }
        }
        Ok(())
    }

    fn is_steady(&self, path: &str) -> bool {
        !self
            .unsteady
            .iter()
            .any(|field| path.split('.').next() == Some(field))
    }

    /// Views and time series may repeat `_id` or leave it out, and each shard has its own.
    async fn has_unique_ids(&self) -> Result<bool, Fault> {
        let is_on_id = |index: &Document| index.get_str("name").is_ok_and(|name| name == "_id_");
        if self.listed_indexes.iter().any(is_on_id) && !self.server.is_a_router {
            return Ok(true);
        }
        let stages = vec![
            doc! { "$group": { "_id": "$_id", "n": { "$sum": 1 } } },
            doc! { "$match": { "$or": [{ "n": { "$gt": 1 } }, { "_id": null }, { "_id": { "$type": "array" } }] } },
            doc! { "$limit": 1 },
        ];
        Ok(self.is_steady("_id") && self.count(stages).await? == 0)
    }

    /// How many documents come out of `stages`.
    async fn count(&self, mut stages: Vec<Document>) -> Result<u64, Fault> {
        stages.push(doc! { "$count": "n" });
        let aggregate = doc! { "aggregate": &self.name, "pipeline": stages, "cursor": {}, "allowDiskUse": true };
        Ok(self
            .server
            .documents(aggregate)
            .await?
            .first()
            .map_or(0, number))
    }

    pub(super) async fn answer(&self, query: &MongoQuery) -> Result<Answer<Key>, Fault> {
        let answer = self.server.answer(&self.name, query, Key::new).await?;
        // For a filter that the server sees to be always true, `count` gives the stored count.
        if query.operation == Operation::Count
            && self.kind.as_deref() == Some("collection")
            && answer.size() == self.server.stored_count(&self.name).await?
        {
            return self
                .count(vec![doc! { "$match": &query.filter }])
                .await
                .map(Answer::Count);
        }
        Ok(answer)
    }

    pub(super) fn gaps(&self) -> Vec<Gap> {
        let indexes = self
            .index_refusal
            .clone()
            .map(|fault| Gap::new("the indexes", fault));
        indexes.into_iter().chain(self.left_out.clone()).collect()
    }

    /// Fails unless all that there is to audit is known.
    pub(super) fn require_its_indexes(&self) -> Result<(), Fault> {
        let gone = || Fault::Refused(format!("there is no collection `{}`", self.name));
        self.kind.as_ref().ok_or_else(gone)?;
        self.index_refusal.clone().map_or(Ok(()), Err)
    }

    /// The audit of `_id_` reads every document. A clustered collection has no such index.
    pub(super) fn parts(&self) -> Vec<Part> {
        let indexes = self.indexes.iter().map(|index| Part::index(&index.name));
        let is_stored = self.kind.as_deref().is_some_and(|kind| kind != "view");
        let has_rows = is_stored && !self.indexes.iter().any(Index::is_on_id);
        indexes.chain(has_rows.then_some(Part::ROWS)).collect()
    }

    pub(super) async fn audit(&mut self, at: usize, depth: Depth) -> Result<Audit, Fault> {
        self.server.reads_buckets =
            self.kind.as_deref() == Some("timeseries") && self.stored_in == self.name;
        let audit = self.audit_what_is_stored(at, depth).await;
        (self.server.reads_buckets, self.server.extra_time) = (false, None);
        audit
    }

    async fn audit_what_is_stored(&mut self, at: usize, depth: Depth) -> Result<Audit, Fault> {
        let count = self.server.stored_count(&self.stored_in).await?;
        self.server.extra_time = Some(Duration::from_secs(count / DOCUMENTS_PER_SECOND));
        let (server, collection, script) = (&self.server, &self.stored_in, self.script());
        match self.indexes.get(at) {
            Some(index) => audit::audit(server, collection, &script, index, count, depth).await,
            None => audit::read_documents(server, collection, depth).await,
        }
    }

    /// The collection in mongosh.
    pub(super) fn script(&self) -> String {
        shell::collection(self.server.db.name(), &self.name)
    }
}

/// The first few names that the user could have meant.
async fn collections(server: &Server) -> Result<String, Fault> {
    let list = doc! { "listCollections": 1, "nameOnly": true, "authorizedCollections": true };
    let listed = server.documents(list).await?;
    let mut names: Vec<_> = listed
        .iter()
        .filter_map(|entry| entry.get_str("name").ok())
        .filter(|name| !name.starts_with("system."))
        .collect();
    names.sort_unstable();
    names.truncate(30);
    Ok(if names.is_empty() {
        "none".to_owned()
    } else {
        names.join(", ")
    })
}

fn number(reply: &Document) -> u64 {
    reply.get("n").and_then(integer).unwrap_or(0).unsigned_abs()
}

impl Conditions {
    /// A condition, on the same field as `beside` if that is given.
    pub(super) fn draw(&self, beside: Option<&Document>, dice: &mut Dice) -> Document {
        match self {
            Conditions::Sampled(fields) => {
                let same = beside
                    .and_then(|filter| fields.iter().find(|field| mentions(filter, &field.path)));
                same.unwrap_or_else(|| dice.pick(fields)).condition(dice)
            }
            Conditions::Listed(listed) => {
                let same: Vec<_> = listed
                    .iter()
                    .filter(|entry| beside.is_some_and(|filter| mentions(filter, &entry.field)))
                    .collect();
                if same.is_empty() {
                    dice.pick(listed)
                } else {
                    *dice.pick(&same)
                }
                .filter
                .clone()
            }
        }
    }
}
