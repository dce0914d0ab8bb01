//! Finds entries whose document is gone. A query that fetches documents passes over those in
//! silence, but a count or a covered query does not.

use std::collections::BTreeMap;

use mongodb::bson::{Bson, Document, RawDocument, doc};

use super::Auditor;
use super::sums::Sums;
use crate::mongo::shell;
use crate::subject::{Damage, Fault, Problem};

/// How often an entry must outlast the search for its document, where a writer could fake that.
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
    /// Shows `visit` each entry's record and key, without reading the documents.
    async fn for_each_entry(
        &self,
        mut visit: impl FnMut(Record, &RawDocument),
    ) -> Result<(), Fault> {
        let project =
            doc! { "_id": 0, "record": { "$meta": "recordId" }, "key": { "$meta": "indexKey" } };
        let find = doc! { "aggregate": self.collection, "pipeline": [{ "$project": project }], "hint": &self.index.name, "cursor": {} };
        self.server
            .for_each(find, |entry| {
                record(entry)
                    .into_iter()
                    .for_each(|record| visit(record, entry))
            })
            .await
    }

    async fn for_each_record(&self, mut visit: impl FnMut(Record)) -> Result<(), Fault> {
        let find = doc! {
            "find": self.collection,
            "hint": { "$natural": 1 },
            "projection": { "_id": 1, "record": { "$meta": "recordId" } },
        };
        self.server
            .for_each(find, |found| record(found).into_iter().for_each(&mut visit))
            .await
    }

    /// `fetched` is how many documents were read through the index, if it was read so.
    pub(super) async fn find_dangling_entries(
        &mut self,
        fetched: Option<u64>,
    ) -> Result<(), Fault> {
        // Each shard numbers its own documents.
        if self.damage.is_some() || self.server.is_a_router {
            return Ok(());
        }
        let mut sums = Sums::new();
        self.for_each_entry(|record, _| sums.add(record)).await?;
        if sums.added == 0 || Some(sums.added) == fetched {
            return Ok(());
        }
        let read = doc! {
            "find": self.collection,
            "hint": &self.index.name,
            "projection": { "_id": 1, "record": { "$meta": "recordId" } },
        };
        let subtract = |found: &RawDocument| {
            record(found)
                .into_iter()
                .for_each(|record| sums.subtract(record))
        };
        self.server.for_each(read, subtract).await?;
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
        // No writer can make a number be in the index, then be missing from the collection, and
        // then be in the index again.
        let rounds = match suspects.keys().next() {
            Some(Record::Id(_)) => ROUNDS,
            _ => 1,
        };
        for _ in 0..rounds {
            if suspects.is_empty() {
                return Ok(());
            }
            self.for_each_record(|record| drop(suspects.remove(&record)))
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
