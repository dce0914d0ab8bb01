//! Finds entries whose document is gone. A query that fetches documents passes over those in
//! silence, but a count or a covered query does not.

use std::collections::BTreeMap;

use mongodb::bson::{Bson, Document, RawDocument, doc};

use super::Auditor;
use super::sums::Sums;
use crate::engine::{Damage, Problem};
use crate::mongo::shell;
use crate::subject::Fault;

/// How many rounds an entry must stay in the index while its document is missing. This applies
/// where record ids come from `_id`, so that a writer who deletes and reinserts a document could
/// fake one round.
const ROUNDS: usize = 12;

/// The place of a document in storage.
#[derive(Hash, PartialEq, Eq, PartialOrd, Ord)]
enum Record {
    /// It is never used twice.
    Number(i64),
    /// In a clustered collection or a time series, it is made from the `_id`.
    Id(String),
}

fn record(result: &RawDocument) -> Option<Record> {
    Some(match Bson::try_from(result.get("record").ok()??).ok()? {
        Bson::Int64(number) => Record::Number(number),
        other => Record::Id(shell::value(&other)),
    })
}

impl Auditor<'_> {
    /// Shows `visit` each record that `hint` leads to, with the `fields`.
    async fn read(
        &self,
        hint: impl Into<Bson>,
        mut fields: Document,
        mut visit: impl FnMut(Record, &RawDocument),
    ) -> Result<(), Fault> {
        fields.insert("record", doc! { "$meta": "recordId" });
        let aggregate = doc! { "aggregate": self.collection, "pipeline": [{ "$project": fields }], "hint": hint.into(), "cursor": {} };
        let visit = |found: &RawDocument| {
            record(found)
                .into_iter()
                .for_each(|record| visit(record, found))
        };
        self.server.for_each(aggregate, visit).await
    }

    /// Visits each entry of the index with its key, without reading the documents.
    async fn for_each_entry(&self, visit: impl FnMut(Record, &RawDocument)) -> Result<(), Fault> {
        let fields = doc! { "_id": 0, "key": { "$meta": "indexKey" } };
        self.read(&self.index.name, fields, visit).await
    }

    /// Visits each document that `hint` leads to. The query asks for a field that no index has, so
    /// that the document itself must be read.
    async fn for_each_document(
        &self,
        hint: impl Into<Bson>,
        mut visit: impl FnMut(Record),
    ) -> Result<(), Fault> {
        let fields = doc! { "_id": 0, "query integrity": 1 };
        self.read(hint, fields, |record, _| visit(record)).await
    }

    /// `fetched` is how many documents were read through the index, if it was read so.
    pub(super) async fn find_dangling_entries(
        &mut self,
        fetched: Option<u64>,
    ) -> Result<(), Fault> {
        // Through a router, record ids are not unique: each shard numbers its own documents.
        if self.damage.is_some() || self.server.is_a_router {
            return Ok(());
        }
        let mut sums = Sums::new();
        self.for_each_entry(|record, _| sums.add(record)).await?;
        if sums.added == 0 || Some(sums.added) == fetched {
            return Ok(());
        }
        self.for_each_document(&self.index.name, |record| sums.subtract(record))
            .await?;
        sums.trim();

        let mut suspects = BTreeMap::new();
        let collect = |record, entry: &RawDocument| {
            if sums.is_suspect(&record) {
                suspects.insert(
                    record,
                    Document::from_reader(entry.as_bytes()).unwrap_or_default(),
                );
            }
        };
        if !sums.agree() {
            self.for_each_entry(collect).await?;
        }
        // A numeric record id is never reused. So if it is in the index, then missing from the
        // collection, and then still in the index, no writer can be the cause, and one round is
        // enough.
        let rounds = match suspects.keys().next() {
            Some(Record::Id(_)) => ROUNDS,
            _ => 1,
        };
        for _ in 0..rounds {
            if suspects.is_empty() {
                return Ok(());
            }
            self.for_each_document(doc! { "$natural": 1 }, |record| {
                drop(suspects.remove(&record))
            })
            .await?;
            let mut earlier = std::mem::take(&mut suspects);
            self.for_each_entry(|record, _| suspects.extend(earlier.remove_entry(&record)))
                .await?;
        }
        let rows = Vec::from_iter(suspects.values().map(shell::document));
        self.damage = (!rows.is_empty()).then(|| Damage::in_rows(Problem::Stale, rows));
        Ok(())
    }
}
