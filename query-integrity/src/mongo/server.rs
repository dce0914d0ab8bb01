//! Sends commands, each with a time limit.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mongodb::Database;
use mongodb::bson::{Bson, Document, RawDocument, doc};
use mongodb::error::Error;
use mongodb::options::{ReadPreference, SelectionCriteria, ServerAddress};

use super::errors;
use super::key::{Key, integer};
use super::query::{MongoQuery, Operation};
use crate::interrupt;
use crate::subject::{Answer, Fault};

/// The server gives a query up after this long. On the user's data, its check is skipped.
const TIME_LIMIT_ON_THE_USERS_DATA: Duration = Duration::from_secs(30);
const TIME_LIMIT_ON_OURS: Duration = Duration::from_secs(10);
/// The limit while a hang is shrunk.
const TIME_LIMIT_IN_A_HURRY: Duration = Duration::from_millis(500);
/// A server that has not even said so by then is taken to be gone.
const PATIENCE: Duration = Duration::from_secs(45);
/// How often a wait looks whether the user has interrupted the command.
const TICK: Duration = Duration::from_millis(100);

pub(super) struct Server {
    pub(super) db: Database,
    read_from: SelectionCriteria,
    /// The database is our own scratch space.
    is_ours: bool,
    /// It is the `mongos` of a sharded cluster. That is known once it is [pinned](Self::pin).
    pub(super) is_a_router: bool,
    /// A command on a time series is about its buckets.
    pub(super) reads_buckets: bool,
    pub(super) is_hurried: bool,
    /// For reading a whole collection: a cursor may take any time in all, and each of its batches
    /// this much longer than usual.
    pub(super) extra_time: Option<Duration>,
}

impl Server {
    pub(super) fn new(db: Database, read_from: Option<&SelectionCriteria>) -> Self {
        Self {
            db,
            read_from: read_from.cloned().unwrap_or(ReadPreference::Primary.into()),
            is_ours: false,
            is_a_router: false,
            reads_buckets: false,
            is_hurried: false,
            extra_time: None,
        }
    }

    pub(super) fn scratch(db: Database) -> Self {
        Self {
            is_ours: true,
            ..Self::new(db, None)
        }
    }

    /// Keeps to the member that the read preference chooses now. Two members number their documents
    /// differently, and one may be behind the other.
    pub(super) async fn pin(&mut self) -> Result<(), Fault> {
        let hello = self.command(doc! { "isMaster": 1 }).await?;
        self.is_a_router = hello.contains_key("msg");
        if self.is_a_router {
            // A router may pick another secondary of each shard for each query, so read from the
            // primaries.
            self.read_from = ReadPreference::Primary.into();
        } else if let Ok(me) = hello.get_str("me") {
            // A direct connection may know this member by another address than its own, so select
            // it by excluding all the others.
            let lists = ["hosts", "passives", "arbiters"].map(|key| hello.get_array(key));
            let members = lists
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(Bson::as_str);
            let others = Vec::from_iter(
                members
                    .filter(|member| *member != me)
                    .flat_map(ServerAddress::parse),
            );
            self.read_from = SelectionCriteria::Predicate(Arc::new(move |server| {
                !others.contains(server.address())
            }));
        }
        Ok(())
    }

    fn on_its_data(&self, mut command: Document) -> Document {
        if self.reads_buckets {
            command.insert("rawData", true);
            // A login that may only read cannot fetch a second batch of raw buckets, so ask for all
            // in one.
            if command.contains_key("find") {
                command.insert("batchSize", i32::MAX);
            }
        }
        command
    }

    fn time_limit_in_millis(&self) -> i64 {
        let limit = match (self.is_ours, self.is_hurried) {
            (false, _) => TIME_LIMIT_ON_THE_USERS_DATA,
            (true, false) => TIME_LIMIT_ON_OURS,
            (true, true) => TIME_LIMIT_IN_A_HURRY,
        };
        limit.as_millis() as i64
    }

    /// Waits for an operation. Giving it up closes its connection, and the server then stops it.
    pub(super) async fn patiently<T>(
        &self,
        work: impl IntoFuture<Output = Result<T, Error>>,
    ) -> Result<T, Fault> {
        self.while_it_answers(work, &Cell::new(false)).await
    }

    /// The same for work in several steps, which sets `has_answered` after each.
    async fn while_it_answers<T>(
        &self,
        work: impl IntoFuture<Output = Result<T, Error>>,
        has_answered: &Cell<bool>,
    ) -> Result<T, Fault> {
        let (mut work, mut started) = (pin!(work.into_future()), Instant::now());
        while !interrupt::is_requested() {
            if let Ok(result) = tokio::time::timeout(TICK, &mut work).await {
                return result.map_err(|error| errors::fault(&error, self.is_ours));
            }
            if has_answered.take() {
                started = Instant::now();
            }
            if started.elapsed() > PATIENCE + self.extra_time.unwrap_or_default() {
                let gone = if self.is_ours {
                    Fault::Crashed
                } else {
                    Fault::Lost
                };
                return Err(gone(format!(
                    "the MongoDB server has not answered for {} seconds",
                    started.elapsed().as_secs()
                )));
            }
        }
        Err(Fault::Lost(interrupt::MESSAGE.to_owned()))
    }

    pub(super) async fn command(&self, command: Document) -> Result<Document, Fault> {
        self.patiently(
            self.db
                .run_command(command)
                .selection_criteria(self.read_from.clone()),
        )
        .await
    }

    /// Shows `visit` each document of a command that returns a cursor.
    pub(super) async fn for_each(
        &self,
        mut command: Document,
        mut visit: impl FnMut(&RawDocument),
    ) -> Result<(), Fault> {
        if self.extra_time.is_none() {
            command.insert("maxTimeMS", self.time_limit_in_millis());
        }
        let has_answered = Cell::new(false);
        let read = async {
            let mut cursor = self
                .db
                .run_cursor_command(self.on_its_data(command))
                .selection_criteria(self.read_from.clone())
                .await?;
            while cursor.advance().await? {
                visit(cursor.current());
                has_answered.set(true);
            }
            Ok(())
        };
        self.while_it_answers(read, &has_answered).await
    }

    pub(super) async fn documents(&self, command: Document) -> Result<Vec<Document>, Fault> {
        let mut documents = Vec::new();
        self.for_each(command, |raw| {
            documents.extend(Document::from_reader(raw.as_bytes()))
        })
        .await?;
        Ok(documents)
    }

    pub(super) async fn answer(
        &self,
        collection: &str,
        query: &MongoQuery,
        key: impl Fn(&RawDocument) -> Key,
    ) -> Result<Answer<Key>, Fault> {
        let mut command = query.command(collection);
        if query.operation == Operation::Count {
            command.insert("maxTimeMS", self.time_limit_in_millis());
            let count = self.command(command).await?.get("n").and_then(integer);
            return count
                .map(|count| Answer::Count(count.unsigned_abs()))
                .ok_or_else(|| Fault::Lost("the server's count is no number".into()));
        }
        for _ in 0..query.warm_ups {
            self.for_each(query.warming().command(collection), |_| ())
                .await?;
        }
        let mut keys = Vec::new();
        loop {
            let (mut page, skip) = (command.clone(), keys.len() as i64);
            match (query.page_size, page.get_array_mut("pipeline")) {
                (None, _) => {}
                (Some(limit), Ok(pipeline)) => pipeline.extend([
                    doc! { "$skip": skip }.into(),
                    doc! { "$limit": limit }.into(),
                ]),
                (Some(limit), Err(_)) => page.extend(doc! { "skip": skip, "limit": limit }),
            }
            self.for_each(page, |document| keys.push(key(document)))
                .await?;
            if query.page_size != Some(keys.len() as i64 - skip) {
                return Ok(Answer::Rows(keys.into_iter().collect()));
            }
        }
    }

    /// The stages of the winning plan, outermost first.
    pub(super) async fn plan(&self, collection: &str, query: &MongoQuery) -> Option<String> {
        let stages = stages(&self.explain(query.command(collection)).await.ok()?.into());
        (!stages.is_empty()).then(|| stages.join(" < "))
    }

    /// The number of documents, from the collection's metadata. It is wrong after an unclean
    /// shutdown, and includes the orphans on a sharded cluster.
    pub(super) async fn stored_count(&self, collection: &str) -> Result<u64, Fault> {
        let reply = self
            .command(self.on_its_data(doc! { "count": collection }))
            .await?;
        Ok(reply.get("n").and_then(integer).unwrap_or(0).unsigned_abs())
    }

    pub(super) async fn explain(&self, command: Document) -> Result<Document, Fault> {
        self.command(doc! { "explain": self.on_its_data(command), "verbosity": "queryPlanner" })
            .await
    }
}

/// Those of the winning plan, each with the name of its index if it reads one.
pub(super) fn stages(explained: &Bson) -> Vec<String> {
    let mut stages = Vec::new();
    collect_stages(explained, false, &mut stages);
    stages
}

fn collect_stages(value: &Bson, is_winning: bool, stages: &mut Vec<String>) {
    match value {
        Bson::Array(items) => items
            .iter()
            .for_each(|item| collect_stages(item, is_winning, stages)),
        Bson::Document(fields) => {
            if let (true, Ok(stage)) = (is_winning, fields.get_str("stage")) {
                stages.push(
                    fields
                        .get_str("indexName")
                        .map_or(stage.to_owned(), |index| format!("{stage} {index}")),
                );
            }
            let inner = fields
                .iter()
                .filter(|(key, _)| !["rejectedPlans", "filter", "command"].contains(&key.as_str()));
            inner.for_each(|(key, value)| {
                collect_stages(value, is_winning || key == "winningPlan", stages)
            });
        }
        _ => {}
    }
}
