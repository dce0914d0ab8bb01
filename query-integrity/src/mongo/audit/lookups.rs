//! Asks an index about single documents, and compares that with the documents themselves.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use mongodb::bson::{Bson, Document, RawDocument, doc};

use super::Auditor;
use super::entries::Entry;
use super::text;
use crate::dice::Dice;
use crate::engine::{Damage, Problem, Proof, WRONG_ROWS};
use crate::mongo::query::MongoQuery;
use crate::mongo::shell;
use crate::report::counted;
use crate::subject::{Fault, Why};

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
    /// The query for those of `ids` that belong in the index and meet `filter`. A `hint` makes it
    /// read something else than the index.
    fn query(&self, filter: &Document, ids: &[Bson], hint: Option<&Document>) -> MongoQuery {
        let mut filter = filter.clone();
        let hint = match hint {
            Some(hint) => {
                filter.remove("$text");
                Some(hint.into())
            }
            // `$text` chooses its index, and takes no hint.
            None => (!self.index.is_of_text()).then(|| self.index.name.as_str().into()),
        };
        let mut terms = vec![
            filter,
            self.index.partial_filter(),
            doc! { "_id": { "$in": ids } },
        ];
        terms.retain(|term| !term.is_empty());
        MongoQuery {
            filter: doc! { "$and": terms },
            projection: Some(doc! { "_id": 1 }),
            hint,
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
            self.query(filter, ids, None),
            self.query(filter, ids, Some(other_way)),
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
            .count(&self.query(filter, ids, Some(&doc! { "$natural": 1 })))
            .await?
            != in_fact
        {
            return Ok(false);
        }
        if self.has_changed().await? {
            return Err(Fault::Unknown(Why::Changed.to_string()));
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
        let collection = match self.server.reads_buckets {
            true => format!("system.buckets.{}", self.collection),
            false => self.collection.to_owned(),
        };
        let proof = Proof::through_the_index(
            queries[0].script(&shell::collection(self.server.db.name(), &collection)),
            outcome,
        );
        self.note(problem, ids, filter).proof.get_or_insert(proof);
        Ok(true)
    }

    /// Looks for documents that share a key without the index, which may not show them.
    pub(super) async fn find_duplicates(&mut self) -> Result<(), Fault> {
        let names = Vec::from_iter((0..self.index.key.len()).map(|at| format!("k{at}")));
        let paths = names.iter().zip(self.index.key.keys());
        let keys = Document::from_iter(
            paths.map(|(name, path)| (name.clone(), format!("${path}").into())),
        );
        let mut stages = vec![
            doc! { "$match": self.index.members() },
            doc! { "$project": keys },
        ];
        stages.extend(names.iter().map(|name| doc! { "$unwind": { "path": format!("${name}"), "preserveNullAndEmptyArrays": true } }));
        let key = Vec::from_iter(names.iter().map(|name| format!("${name}")));
        stages.extend([
            doc! { "$group": { "_id": key, "first": { "$first": "$_id" }, "last": { "$last": "$_id" } } },
            doc! { "$match": { "$expr": { "$ne": ["$first", "$last"] } } },
            doc! { "$limit": WRONG_ROWS as i64 },
        ]);
        for group in self.server.documents(self.scan(stages)).await? {
            if let (Some(first), Some(last)) = (group.get("first"), group.get("last")) {
                self.try_duplicates(&[first.clone(), last.clone()]).await?;
            }
        }
        Ok(())
    }

    fn scan(&self, stages: Vec<Document>) -> Document {
        doc! {
            "aggregate": self.collection,
            "pipeline": stages,
            "hint": { "$natural": 1 },
            "collation": self.index.collation(),
            "allowDiskUse": true,
            "cursor": {},
        }
    }

    pub(super) async fn try_duplicates(&mut self, ids: &[Bson; 2]) -> Result<(), Fault> {
        let (Some((document, first)), Some((_, second))) =
            (self.fetch(&ids[0]).await?, self.fetch(&ids[1]).await?)
        else {
            return Ok(());
        };
        let hint = if first == second {
            first
        } else {
            doc! { "$natural": 1 }
        };
        let filters = self.index.filters(&document, self.is_multikey);
        let is_a_whole_key = |filter: &&Document| filter.len() == self.index.key.len();
        for filter in filters.iter().filter(is_a_whole_key) {
            let (both, mut rounds) = (self.query(filter, ids, Some(&hint)), 0);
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
        let ids = Vec::from_iter(ids.iter().map(shell::value)).join(" and ");
        let row = match filter.is_empty() {
            true => format!("_id {ids}"),
            false => format!("_id {ids}, under {}", shell::document(filter)),
        };
        if self.damage.is_none() {
            self.noted.clear();
        }
        let damage = self
            .damage
            .get_or_insert_with(|| Damage::in_rows(problem, Vec::new()));
        damage.rows.extend(self.noted.insert(ids).then_some(row));
        damage
    }

    /// Looks up every key of about `size` of the `count` documents, while that is quick. Says how
    /// many they were, and whether that was all.
    pub(super) async fn look_up_a_sample(
        &mut self,
        size: u64,
        count: u64,
    ) -> Result<(u64, bool), Fault> {
        let rate = (size as f64 / count.max(1) as f64).min(1.0);
        let (found, is_all) = self
            .look_up(doc! { "$match": { "$sampleRate": rate } })
            .await?;
        Ok((found, is_all && count <= size))
    }

    /// Looks up in the index the documents that the pipeline stage `choice` selects. Returns how
    /// many it looked up, and whether that was all of them.
    pub(super) async fn look_up(&mut self, choice: Document) -> Result<(u64, bool), Fault> {
        let (lookups, documents, is_all) = self.sample(choice).await?;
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
            let command = self.query(&filter, &ids, None).command(self.collection);
            let found = async {
                if !has_a_plan {
                    self.confirm_plan(command.clone()).await?;
                }
                self.server.documents(command.clone()).await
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
            if self.index.is_of_text()
                && found.is_empty()
                && text::has_no_terms(&self.server.explain(command).await?.into())
            {
                continue;
            }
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
    async fn sample(&self, choice: Document) -> Result<(Vec<Lookup>, u64, bool), Fault> {
        let mut stages = vec![doc! { "$match": self.index.members() }];
        if !self.index.can_be_read_whole() {
            stages[0] = doc! { "$match": self.index.partial_filter() };
        }
        stages.push(choice);
        stages.extend(
            self.index
                .projection()
                .map(|fields| doc! { "$project": fields }),
        );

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
        self.server.for_each(self.scan(stages), add).await?;
        Ok((lookups, documents, bytes < SAMPLE_BYTES))
    }
}
