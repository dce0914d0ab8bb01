//! Compares an index's entries with those that its documents call for, in constant memory.
//!
//! An entry is a document's `_id` and its first key in the index's order. A first pass adds up
//! their hashes in buckets. If some buckets differ, a second pass collects the entries in those.

use std::collections::HashMap;

use mongodb::bson::{Bson, Document, RawDocument, doc};

use super::Auditor;
use super::sums::Sums;
use crate::engine::WRONG_ROWS;
use crate::subject::Fault;

pub(super) struct Compared {
    /// How many belong in the index.
    pub(super) documents: u64,
    /// How many were read through it.
    pub(super) fetched: u64,
    /// The entries that only one side has.
    pub(super) suspects: Vec<Entry>,
    /// `suspects` has all of them.
    pub(super) is_complete: bool,
    /// In a unique index, the `_id`s of neighbours with one key.
    pub(super) sharing_a_key: Vec<[Bson; 2]>,
}

pub(super) struct Entry {
    pub(super) id: Bson,
    /// `None` for a collation's key that is not UTF-8.
    pub(super) key: Option<Vec<Bson>>,
}

impl Entry {
    fn read(bytes: &[u8]) -> Option<Self> {
        let field =
            |name| Bson::try_from(RawDocument::from_bytes(bytes).ok()?.get(name).ok()??).ok();
        Some(Self {
            id: field("_id")?,
            key: field("key").and_then(|key| key.as_array().cloned()),
        })
    }
}

impl Auditor<'_> {
    /// A command whose results are entries, with `key` as their expression for the key.
    fn entries(
        &self,
        hint: impl Into<Bson>,
        mut stages: Vec<Document>,
        key: impl Into<Bson>,
    ) -> Document {
        stages.push(doc! { "$project": { "_id": 1, "key": key.into() } });
        doc! {
            "aggregate": self.collection,
            "pipeline": stages,
            "hint": hint.into(),
            "collation": self.index.collation(),
            "allowDiskUse": true,
            "cursor": {},
        }
    }

    pub(super) fn reading_the_index(&self) -> Document {
        let key = doc! { "$map": { "input": { "$objectToArray": { "$meta": "indexKey" } }, "in": "$$this.v" } };
        self.entries(&self.index.name, Vec::new(), key)
    }

    fn reading_the_collection(&self) -> Document {
        let (index, scan) = (self.index, doc! { "$natural": 1 });
        let mut stages = vec![doc! { "$match": index.members() }];
        if !index.has_plain_keys() || self.is_multikey && !index.is_hashed() {
            // A sort makes its keys just as an index does.
            stages.push(doc! { "$sort": &index.key });
            return self.entries(scan, stages, doc! { "$meta": "sortKey" });
        }
        let key = index.key.iter().map(|(path, kind)| match kind.as_str() {
            Some(_) => {
                doc! { "$toHashedIndexKey": { "$ifNull": [format!("${path}"), null] } }.into()
            }
            None => Bson::from(format!("${path}")),
        });
        self.entries(scan, stages, Vec::from_iter(key))
    }

    pub(super) async fn compare_entries(&self) -> Result<Compared, Fault> {
        let mut sums = Sums::new();
        let add = |entry: &RawDocument| sums.add(entry.as_bytes());
        self.server
            .for_each(self.reading_the_collection(), add)
            .await?;

        let (mut last, mut sharing_a_key, is_unique) =
            (Vec::new(), Vec::new(), self.index.is_unique());
        let subtract = |entry: &RawDocument| {
            sums.subtract(entry.as_bytes());
            if is_unique && sharing_a_key.len() < WRONG_ROWS {
                if stored_key(&last) == stored_key(entry.as_bytes())
                    && let (Some(first), Some(second)) =
                        (Entry::read(&last), Entry::read(entry.as_bytes()))
                {
                    sharing_a_key.push([first.id, second.id]);
                }
                entry.as_bytes().clone_into(&mut last);
            }
        };
        self.server
            .for_each(self.reading_the_index(), subtract)
            .await?;

        let is_complete = sums.trim();
        let suspects = match sums.agree() {
            true => Vec::new(),
            false => self.differences(&sums).await?,
        };
        Ok(Compared {
            documents: sums.added,
            fetched: sums.subtracted,
            suspects,
            is_complete,
            sharing_a_key,
        })
    }

    /// The entries that only one side has, of the buckets that differ.
    async fn differences(&self, sums: &Sums) -> Result<Vec<Entry>, Fault> {
        let mut balances = HashMap::<Vec<u8>, i64>::new();
        for (command, sign) in [
            (self.reading_the_collection(), 1),
            (self.reading_the_index(), -1),
        ] {
            let count = |entry: &RawDocument| {
                if sums.is_suspect(entry.as_bytes()) {
                    *balances.entry(entry.as_bytes().to_vec()).or_default() += sign;
                }
            };
            self.server.for_each(command, count).await?;
        }
        let mut differences =
            Vec::from_iter(balances.into_iter().filter(|(_, balance)| *balance != 0));
        differences.sort();
        Ok(differences
            .iter()
            .filter_map(|(entry, _)| Entry::read(entry))
            .collect())
    }
}

fn stored_key(entry: &[u8]) -> Option<&[u8]> {
    Some(
        RawDocument::from_bytes(entry)
            .ok()?
            .get_array("key")
            .ok()?
            .as_bytes(),
    )
}
