//! Asks an index about single documents, and compares that with the documents themselves.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use mongodb::bson::{Bson, Document, RawDocument, doc};

use super::Auditor;
use super::entries::Entry;
use crate::dice::Dice;
use crate::mongo::query::MongoQuery;
use crate::mongo::shell;
use crate::report::counted;
use crate::subject::{Damage, Fault, Problem};

/// How often the same wrong answer must come back. A writer fakes a round with a chance of at most
/// a quarter, since both sides must give what they gave at first.
const ROUNDS: usize = 24;
const TIME_FOR_A_SAMPLE: Duration = Duration::from_secs(4);
/// The first documents get longer, so that a small collection's result does not depend on the load.
const FIRST_DOCUMENTS: u64 = 1000;
const TIME_FOR_THE_FIRST: Duration = Duration::from_secs(30);
/// What a sample may hold, counted in bytes of its filters and `_id`s.
const SAMPLE_BYTES: usize = 4 << 20;

/// A filter, and the sampled documents that meet it.
struct Lookup {
    filter: Document,
    ids: Vec<Bson>,
    /// How many documents came before the first of them.
    earlier: u64,
}

impl Auditor<'_> {
    /// The query for those of `ids` that belong in the index and meet `filter`.
    fn query(&self, filter: &Document, ids: &[Bson], hint: impl Into<Bson>) -> MongoQuery {
        let mut terms = vec![
            filter.clone(),
            self.index.partial_filter(),
            doc! { "_id": { "$in": ids } },
        ];
        terms.retain(|term| !term.is_empty());
        MongoQuery {
            filter: doc! { "$and": terms },
            projection: Some(doc! { "_id": 1 }),
            hint: Some(hint.into()),
            collation: Some(self.index.collation()),
            ..MongoQuery::default()
        }
    }

    async fn count(&self, query: &MongoQuery) -> Result<u64, Fault> {
        let mut count = 0;
        self.server
            .for_each(query.command(self.collection), |_| count += 1)
            .await?;
        Ok(count)
    }

    /// The document `id`, and the hint that reads it without the index under audit.
    async fn fetch(&self, id: &Bson) -> Result<Option<(Document, Document)>, Fault> {
        // The index on `_id` may have lost it.
        let hints = [doc! { "_id": 1 }, doc! { "$natural": 1 }];
        for hint in hints.into_iter().skip(self.index.is_on_id().into()) {
            let find = doc! { "find": self.collection, "filter": { "_id": { "$eq": id } }, "hint": &hint, "limit": 1 };
            if let Some(document) = self.server.documents(find).await?.pop() {
                return Ok(Some((document, hint)));
            }
        }
        Ok(None)
    }

    pub(super) async fn try_suspect(&mut self, suspect: &Entry) -> Result<(), Fault> {
        let (mut filters, mut other_way) = (vec![Document::new()], doc! { "$natural": 1 });
        if !self.index.is_on_id() {
            let Some((document, hint)) = self.fetch(&suspect.id).await? else {
                return Ok(());
            };
            (filters, other_way) = (self.index.filters(&document, self.is_multikey), hint);
            filters.extend(
                suspect
                    .key
                    .as_ref()
                    .and_then(|key| self.index.filter_for_key(key, self.is_multikey)),
            );
        }
        for filter in filters.iter().filter(|filter| self.index.covers(filter)) {
            if self.try_lookup(filter, &suspect.id, &other_way).await? {
                break;
            }
        }
        Ok(())
    }

    /// Says whether the index is wrong about the document `id` under `filter`, and notes that.
    async fn try_lookup(
        &mut self,
        filter: &Document,
        id: &Bson,
        other_way: &Document,
    ) -> Result<bool, Fault> {
        let ids = std::slice::from_ref(id);
        let queries = [
            self.query(filter, ids, &self.index.name),
            self.query(filter, ids, other_way),
        ];
        let [through_the_index, in_fact] = [
            self.count(&queries[0]).await?,
            self.count(&queries[1]).await?,
        ];
        if through_the_index == in_fact {
            return Ok(false);
        }
        // In a changing order, so as not to keep step with a regular writer.
        let (mut sides, mut dice) = ([0, 1].repeat(ROUNDS), Dice::new(0, 0));
        dice.shuffle(&mut sides);
        for side in sides {
            if self.count(&queries[side]).await? != [through_the_index, in_fact][side] {
                return Ok(false);
            }
        }
        // The index on `_id` may be the one that is wrong.
        if self
            .count(&self.query(filter, ids, doc! { "$natural": 1 }))
            .await?
            != in_fact
        {
            return Ok(false);
        }
        let problem = if through_the_index < in_fact {
            Problem::Missing
        } else {
            Problem::Stale
        };
        let outcome = format!(
            "{}, though a scan finds {in_fact}",
            counted(through_the_index, "document")
        );
        let proof = (queries[0].script(self.script), outcome);
        self.note(problem, ids, filter).proof.get_or_insert(proof);
        Ok(true)
    }

    pub(super) async fn try_duplicates(&mut self, ids: &[Bson; 2]) -> Result<(), Fault> {
        let Some((document, hint)) = self.fetch(&ids[0]).await? else {
            return Ok(());
        };
        let filters = self.index.filters(&document, self.is_multikey);
        let is_a_whole_key = |filter: &&Document| filter.len() == self.index.key.len();
        for filter in filters.iter().filter(is_a_whole_key) {
            let (both, mut rounds) = (self.query(filter, ids, &hint), 0);
            while rounds < ROUNDS && self.count(&both).await? == 2 {
                rounds += 1;
            }
            if rounds == ROUNDS {
                self.note(Problem::Duplicates, ids, filter);
                break;
            }
        }
        Ok(())
    }

    fn note(&mut self, problem: Problem, ids: &[Bson], filter: &Document) -> &mut Damage {
        let damage = self
            .damage
            .get_or_insert_with(|| Damage::in_rows(problem, Vec::new()));
        let start = format!(
            "_id {}",
            Vec::from_iter(ids.iter().map(shell::value)).join(" and ")
        );
        if !damage
            .rows
            .iter()
            .any(|row| row.split(", under ").next() == Some(&start))
        {
            damage.rows.push(match filter.is_empty() {
                true => start,
                false => format!("{start}, under {}", shell::document(filter)),
            });
        }
        damage
    }

    /// Looks up every key of about `size` of the `count` documents, while that is quick. Says how
    /// many they were, and whether that was all.
    pub(super) async fn look_up_a_sample(
        &mut self,
        size: u64,
        count: u64,
    ) -> Result<(u64, bool), Fault> {
        let (lookups, documents, is_all) = self.sample(size, count).await?;
        let (started, mut has_a_plan, mut refusal) = (Instant::now(), false, None);
        for Lookup {
            filter,
            ids,
            earlier,
        } in lookups
        {
            let time = if earlier < FIRST_DOCUMENTS {
                TIME_FOR_THE_FIRST
            } else {
                TIME_FOR_A_SAMPLE
            };
            if self.has_enough() || has_a_plan && started.elapsed() > time {
                return Ok((earlier.max(1), false));
            }
            let command = self
                .query(&filter, &ids, &self.index.name)
                .command(self.collection);
            let found = async {
                if !has_a_plan {
                    self.confirm_plan(command.clone()).await?;
                }
                self.server.documents(command).await
            };
            let found = match found.await {
                // A wildcard index may leave the path out.
                Err(fault @ Fault::Refused(_)) if !self.index.can_be_read_whole() => {
                    refusal = Some(fault);
                    continue;
                }
                found => found?,
            };
            has_a_plan = true;
            let found: HashSet<_> = found
                .iter()
                .filter_map(|found| found.get("_id").map(shell::value))
                .collect();
            for id in ids.iter().filter(|id| !found.contains(&shell::value(id))) {
                if !self.has_enough()
                    && let Some((_, hint)) = self.fetch(id).await?
                {
                    self.try_lookup(&filter, id, &hint).await?;
                }
            }
        }
        refusal
            .filter(|_| !has_a_plan)
            .map_or(Ok((documents, is_all)), Err)
    }

    /// The lookups, how many documents they are for, and whether those are all.
    async fn sample(&self, size: u64, count: u64) -> Result<(Vec<Lookup>, u64, bool), Fault> {
        let mut stages = vec![doc! { "$match": self.index.members() }];
        if !self.index.can_be_read_whole() {
            stages[0] = doc! { "$match": self.index.partial_filter() };
        }
        if count > size {
            stages.push(doc! { "$match": { "$sampleRate": size as f64 / count as f64 } });
        }
        let fields = self
            .index
            .key
            .keys()
            .map(|path| path.split('.').next().unwrap_or(path));
        let fields: Document = fields
            .map(|field| (field.to_owned(), Bson::Int32(1)))
            .collect();
        stages.extend((!fields.contains_key("$**")).then(|| doc! { "$project": fields }));

        let (mut lookups, mut places) = (Vec::<Lookup>::new(), HashMap::new());
        let (mut documents, mut bytes) = (0, 0);
        let add = |raw: &RawDocument| {
            let Some(document) = (bytes < SAMPLE_BYTES)
                .then(|| Document::from_reader(raw.as_bytes()).ok())
                .flatten()
            else {
                return;
            };
            let Some(id) = document.get("_id") else {
                return;
            };
            let mut filters = self.index.filters(&document, self.is_multikey);
            filters.retain(|filter| !filter.is_empty());
            let earlier = documents;
            documents += u64::from(!filters.is_empty());
            for filter in filters {
                let text = shell::document(&filter);
                bytes += text.len() + shell::value(id).len();
                let place = *places.entry(text).or_insert(lookups.len());
                if place == lookups.len() {
                    lookups.push(Lookup {
                        filter,
                        ids: Vec::new(),
                        earlier,
                    });
                }
                lookups[place].ids.push(id.clone());
            }
        };
        let scan = doc! {
            "aggregate": self.collection,
            "pipeline": stages,
            "hint": { "$natural": 1 },
            "collation": self.index.collation(),
            "cursor": {},
        };
        self.server.for_each(scan, add).await?;
        Ok((lookups, documents, count <= size && bytes < SAMPLE_BYTES))
    }
}
