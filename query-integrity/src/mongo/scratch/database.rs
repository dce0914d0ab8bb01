//! Makes a generated collection in a database of our own, asks it, and removes it.

use std::cell::Cell;
use std::time::Duration;

use mongodb::Client;
use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Document, RawDocument, doc};
use mongodb::error::ErrorKind;

use super::features::features;
use super::generate::Release;
use super::reference::Reference;
use super::setup::{COLLECTION, SHELL_DATABASE, Setup, TWIN, VIEW};
use super::write;
use crate::engine::{Avoided, Equality, ErrorRules, Features, Incident, Stall};
use crate::interrupt;
use crate::mongo::key::{Key, integer};
use crate::mongo::query::{MongoQuery, Operation};
use crate::mongo::routes::Routes;
use crate::mongo::server::Server;
use crate::mongo::{errors, shell};
use crate::subject::{Answer, Fault};

/// How long to wait for the scratch database to go, once the user has interrupted the command.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(3);
/// The same otherwise.
const USUAL_TIME_TO_CLEAN_UP: Duration = Duration::from_secs(45);

pub(crate) struct ScratchCollection {
    pub(in crate::mongo) server: Server,
    pub(in crate::mongo) version: String,
    pub(in crate::mongo) release: Release,
    /// What the server took of the last load.
    pub(in crate::mongo) setup: Setup,
    pub(in crate::mongo) routes: Routes,
    /// Those of `setup`.
    pub(super) features: Features,
    pub(super) avoided: Avoided,
    pub(crate) error_rules: Option<ErrorRules>,
    pub(super) stall: Stall,
    pub(in crate::mongo) reference: Option<Box<Reference>>,
    /// The script of the last load, if it was completed.
    loaded: Option<String>,
    has_twin: Cell<bool>,
    /// A write has been made and taken back, which may have left traces in the indexes.
    pub(super) is_written: Cell<bool>,
    is_created: bool,
    /// A warning for each database that could not be removed.
    pub(in crate::mongo) left_behind: Vec<String>,
    /// The unknown errors that loading passed over.
    pub(in crate::mongo) incidents: Vec<Incident>,
}

impl ScratchCollection {
    pub(in crate::mongo) async fn new(client: &Client) -> Result<Self, String> {
        let server = Server::scratch(
            client.database(&format!("query_integrity_scratch_{}", ObjectId::new())),
        );
        let build = server
            .command(doc! { "buildInfo": 1 })
            .await
            .map_err(Fault::into_message)?;
        let version = build.get_str("version").unwrap_or("unknown").to_owned();
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        let release = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        let (setup, routes) = Default::default();
        Ok(Self {
            server,
            version,
            release,
            setup,
            routes,
            features: Features::new(),
            avoided: Avoided::default(),
            error_rules: None,
            stall: Stall::default(),
            reference: None,
            loaded: None,
            has_twin: false.into(),
            is_written: false.into(),
            is_created: false,
            left_behind: Vec::new(),
            incidents: Vec::new(),
        })
    }

    pub(in crate::mongo) fn collection(&self, query: &MongoQuery) -> &'static str {
        if query.on_twin {
            TWIN
        } else {
            self.setup.queried()
        }
    }

    pub(in crate::mongo) fn script(&self, query: &MongoQuery) -> String {
        let call = match &query.operation {
            Operation::Write(write) => {
                write::script(&self.forced(query), write, self.collection(query))
            }
            _ => self
                .forced(query)
                .script(&format!("{SHELL_DATABASE}.{}", self.collection(query))),
        };
        if !query.on_twin {
            return call;
        }
        let (options, source) = (
            shell::document(&self.setup.twin_options()),
            self.setup.queried(),
        );
        let copy = format!(
            "{SHELL_DATABASE}.{source}.find().forEach(row => {SHELL_DATABASE}.{TWIN}.insertOne(row))"
        );
        format!(
            "{SHELL_DATABASE}.{TWIN}.drop(); {SHELL_DATABASE}.createCollection(\"{TWIN}\", {options}); {copy}\n{call}"
        )
    }

    /// The twin still has its `_id` index. Most versions take no hint for `distinct`.
    fn forced(&self, query: &MongoQuery) -> MongoQuery {
        let scan = (query.on_twin && !matches!(query.operation, Operation::Distinct(_)))
            .then(|| doc! { "$natural": 1 }.into());
        MongoQuery {
            hint: scan.or(query.hint.clone()),
            ..query.clone()
        }
    }

    /// Makes the collection. Documents and indexes that the server refuses are left out, since
    /// only it knows which arrays an index can hold.
    pub(super) async fn make(&mut self, setup: Setup) -> Result<(), Fault> {
        let script = setup.script();
        if self.loaded.as_ref() == Some(&script) && !self.is_written.get() {
            // Shrinking a query loads the same data again and again.
            match self
                .server
                .command(doc! { "planCacheClear": self.setup.stored_in() })
                .await
            {
                // A user without `planCacheWrite` may still make the collection anew.
                Err(Fault::Refused(_) | Fault::Unknown(_) | Fault::Lost(_)) => {}
                cleared => return cleared.map(drop),
            }
        }
        self.create(setup).await?;
        self.loaded = Some(script);
        Ok(())
    }

    /// Returns the first refusal of a document or an index.
    pub(super) async fn create(&mut self, setup: Setup) -> Result<Option<String>, Fault> {
        let had_view = std::mem::replace(&mut self.setup, setup).view.is_some();
        (self.loaded, self.routes, self.is_created) = (None, self.setup.routes(), true);
        self.has_twin.set(false);
        self.is_written.set(false);
        self.reference
            .iter_mut()
            .for_each(|reference| reference.loaded = None);
        if had_view {
            self.drop_collection(VIEW).await?;
        }
        self.recreate(COLLECTION, &self.setup.options).await?;

        let refusals = match self.setup.indexes_first {
            true => [self.add_indexes().await?, self.add_documents().await?],
            false => [self.add_documents().await?, self.add_indexes().await?],
        };
        (self.routes, self.features) = (self.setup.routes(), features(&self.setup, &[], &[]));
        if let Some(pipeline) = &self.setup.view {
            let mut create = doc! { "create": VIEW, "viewOn": COLLECTION, "pipeline": pipeline };
            create.extend(self.setup.twin_options());
            self.server.command(create).await?;
        }
        Ok(refusals.into_iter().flatten().next())
    }

    async fn add_documents(&mut self) -> Result<Option<String>, Fault> {
        let refused = self.insert(COLLECTION, &self.setup.documents).await?;
        refused
            .iter()
            .rev()
            .for_each(|(at, _)| drop(self.setup.documents.remove(*at)));
        Ok(refused
            .first()
            .map(|(at, cause)| format!("document {}: {cause}", at + 1)))
    }

    async fn add_indexes(&mut self) -> Result<Option<String>, Fault> {
        let (mut taken, mut refusal) = (Vec::new(), None);
        for (number, index) in (1..).zip(&self.setup.indexes) {
            match self
                .server
                .command(doc! { "createIndexes": COLLECTION, "indexes": [index] })
                .await
            {
                // The server also says "ok" to an index that it already has under another name.
                Ok(reply)
                    if reply
                        .get("numIndexesAfter")
                        .is_some_and(|after| reply.get("numIndexesBefore") == Some(after)) => {}
                Ok(_) => taken.push(index.clone()),
                Err(fault @ Fault::Unknown(_)) => {
                    refusal = refusal.or(Some(format!("index {number}: {}", fault.message())));
                    self.incidents.push(Incident::new(
                        fault,
                        format!("createIndexes {}", shell::document(index)),
                    ));
                }
                Err(Fault::Refused(cause)) => {
                    refusal = refusal.or(Some(format!("index {number}: {cause}")))
                }
                Err(fault) => return Err(fault),
            }
        }
        self.setup.indexes = taken;
        Ok(refusal)
    }

    async fn drop_collection(&self, name: &str) -> Result<(), Fault> {
        self.server
            .patiently(self.server.db.collection::<Document>(name).drop())
            .await
    }

    async fn recreate(&self, name: &str, options: &Document) -> Result<(), Fault> {
        self.drop_collection(name).await?;
        let mut create = doc! { "create": name };
        create.extend(
            options
                .clone()
                .into_iter()
                .filter(|(option, _)| option != "create"),
        );
        self.server.command(create).await.map(drop)
    }

    /// Returns the position of each document that was refused, and why.
    pub(super) async fn insert(
        &self,
        name: &str,
        documents: &[Document],
    ) -> Result<Vec<(usize, String)>, Fault> {
        if documents.is_empty() {
            return Ok(Vec::new());
        }
        let refused = self
            .server
            .patiently(async {
                let Err(error) = self
                    .server
                    .db
                    .collection::<Document>(name)
                    .insert_many(documents)
                    .ordered(false)
                    .await
                else {
                    return Ok(Vec::new());
                };
                let ErrorKind::InsertMany(failure) = &*error.kind else {
                    return Err(error);
                };
                let mut refused: Vec<_> = failure
                    .write_errors
                    .iter()
                    .flatten()
                    .map(|refusal| {
                        (
                            refusal.index,
                            errors::refused(refusal.code, "a write error", &refusal.message, true),
                        )
                    })
                    .collect();
                refused.sort_by_key(|(at, _)| *at);
                if refused.is_empty() {
                    Err(error)
                } else {
                    Ok(refused)
                }
            })
            .await?;
        let unless_a_bug = |(at, fault): (usize, Fault)| {
            if fault.is_bug() {
                Err(fault)
            } else {
                Ok((at, fault.into_message()))
            }
        };
        refused.into_iter().map(unless_a_bug).collect()
    }

    pub(in crate::mongo) async fn answer(&self, query: &MongoQuery) -> Result<Answer<Key>, Fault> {
        if query.on_twin && !self.has_twin.get() {
            // The copy is read back, because a view changes documents and a time series reorders their fields.
            let documents = self
                .server
                .documents(doc! { "find": self.setup.queried() })
                .await?;
            self.recreate(TWIN, &self.setup.twin_options()).await?;
            if let Some((_, cause)) = self.insert(TWIN, &documents).await?.pop() {
                return Err(Fault::Refused(format!(
                    "the plain copy cannot hold these documents: {cause}"
                )));
            }
            self.has_twin.set(true);
        }
        let query = self.forced(query);
        let ask = async || match &query.operation {
            Operation::Write(write) => self.write(&query, write).await,
            _ => self.read(&query).await,
        };
        let answer = ask().await;
        // To a client, a failed assertion looks like any other numbered error. But the server counts them.
        if let Err(Fault::Unknown(message)) = &answer
            && let Some(before @ 1..) = self.failed_assertions().await
            && ask().await.is_err()
            && self.failed_assertions().await > Some(before)
        {
            return Err(Fault::Internal(format!(
                "{message}\nthe server counts this as a failed assertion"
            )));
        }
        answer
    }

    pub(super) async fn read(&self, query: &MongoQuery) -> Result<Answer<Key>, Fault> {
        let collection = self.collection(query);
        let key = |document: &RawDocument| match query.equality {
            Some(equality) => Key::whole(
                Document::from_reader(document.as_bytes()).unwrap_or_default(),
                equality,
            ),
            None => only_row_key(document),
        };
        if let Operation::Distinct(_) = query.operation {
            let reply = self.server.command(query.command(collection)).await?;
            let values = reply.get_array("values").into_iter().flatten();
            return Ok(Answer::Rows(
                values
                    .map(|value| Key::whole(doc! { "value": value }, Equality::Loose))
                    .collect(),
            ));
        }
        self.server.answer(collection, query, key).await
    }

    pub(in crate::mongo) async fn ask_the_reference(
        &mut self,
        query: &MongoQuery,
    ) -> Result<Answer<Key>, Fault> {
        let reference = self
            .reference
            .as_mut()
            .ok_or_else(|| Fault::Lost("there is no reference".to_owned()))?;
        reference.answer(&self.setup, query).await
    }

    async fn failed_assertions(&self) -> Option<i64> {
        let status = self.server.command(doc! { "serverStatus": 1 }).await.ok()?;
        status
            .get_document("asserts")
            .ok()?
            .get("tripwire")
            .and_then(integer)
    }

    /// Goes on in the same database. The client of `fresh` already knows that the server is back.
    pub(super) async fn reconnect(&mut self, fresh: Option<Self>) -> Result<(), Fault> {
        if let Some(fresh) = fresh {
            self.server.db = fresh.server.db.client().database(self.server.db.name());
        }
        self.loaded = None;
        self.server.command(doc! { "ping": 1 }).await.map(drop)
    }

    pub(in crate::mongo) async fn remove(&mut self) {
        if let Some(reference) = &mut self.reference {
            Box::pin(reference.scratch.remove()).await;
            self.left_behind.append(&mut reference.scratch.left_behind);
        }
        if !self.is_created {
            return;
        }
        let time = if interrupt::is_requested() {
            TIME_TO_CLEAN_UP
        } else {
            USUAL_TIME_TO_CLEAN_UP
        };
        let cause = match tokio::time::timeout(
            time.min(interrupt::time_left().max(TIME_TO_CLEAN_UP)),
            self.server.db.drop(),
        )
        .await
        {
            Ok(Ok(())) => return,
            Ok(Err(error)) => errors::fault(&error, false).into_message(),
            Err(_) => "the server does not answer".to_owned(),
        };
        self.left_behind.push(format!(
            "the scratch database `{}` may be left behind: {cause}",
            self.server.db.name()
        ));
    }
}

/// A document's `k`, whatever else the projection lets through.
fn only_row_key(document: &RawDocument) -> Key {
    let Some(k) = document.get("k").ok().flatten().and_then(|k| k.as_i32()) else {
        return Key::new(document);
    };
    Key::new(&mongodb::bson::rawdoc! { "k": k })
}

pub(in crate::mongo) fn row_key(key: &Key) -> Option<i64> {
    key.fields().get("k").and_then(integer)
}
