//! Finds entries whose document is gone. A query that fetches documents passes over those in
//! silence, but a count or a covered query does not.

use std::collections::BTreeMap;

use mongodb::bson::{Document, RawDocument, doc};

use super::Auditor;
use super::sums::Sums;
use crate::mongo::shell;
use crate::subject::{Damage, Fault, Problem};

/// The number of a document in storage. A clustered collection has none.
fn record(result: &RawDocument) -> Option<i64> {
    result.get_i64("record").ok()
}

impl Auditor<'_> {
    /// Shows `visit` each entry's record and key, without reading the documents.
    async fn for_each_entry(&self, mut visit: impl FnMut(i64, &RawDocument)) -> Result<(), Fault> {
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

    async fn for_each_record(
        &self,
        filter: Document,
        mut visit: impl FnMut(i64),
    ) -> Result<(), Fault> {
        let find = doc! {
            "find": self.collection,
            "filter": filter,
            "collation": self.index.collation(),
            "hint": { "$natural": 1 },
            "projection": { "_id": 1, "record": { "$meta": "recordId" } },
        };
        self.server
            .for_each(find, |found| record(found).into_iter().for_each(&mut visit))
            .await
    }

    /// `fetched` is how many documents were read through the index.
    pub(super) async fn find_dangling_entries(&mut self, fetched: u64) -> Result<(), Fault> {
        let mut sums = Sums::new();
        self.for_each_entry(|record, _| sums.add(record)).await?;
        if [0, fetched].contains(&sums.added) {
            return Ok(());
        }
        self.for_each_record(self.index.members(), |record| sums.subtract(record))
            .await?;
        sums.trim();

        // A record's number is not used twice. So no writer can make one be in the index, then be
        // missing from the collection, and then be in the index again.
        let mut suspects = BTreeMap::new();
        let collect = |record, entry: &RawDocument| {
            if sums.is_suspect(record) {
                suspects.insert(record, Document::from_reader(entry.as_bytes()).ok());
            }
        };
        self.for_each_entry(collect).await?;
        self.for_each_record(Document::new(), |record| drop(suspects.remove(&record)))
            .await?;
        if suspects.is_empty() {
            return Ok(());
        }
        let mut rows = Vec::new();
        let show = |record, _: &RawDocument| {
            let entry = suspects.remove(&record);
            rows.extend(
                entry.map(|entry| shell::document(&entry.unwrap_or(doc! { "record": record }))),
            );
        };
        self.for_each_entry(show).await?;
        self.damage = (!rows.is_empty()).then(|| Damage::in_rows(Problem::Stale, rows));
        Ok(())
    }
}
