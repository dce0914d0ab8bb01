//! Audits MongoDB's indexes.
//!
//! There is no snapshot, so reading an index and its collection only yields suspects. An index is
//! reported as damaged only if it answers one query about one such document wrongly time after
//! time.

mod dangling;
mod entries;
mod index;
mod lookups;
mod sums;
mod text;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use mongodb::bson::{Document, doc};

pub(super) use self::index::Index;
use super::server::{self, Server};
use crate::engine::{Audit, Damage, Depth, WRONG_ROWS};
use crate::report::counted;
use crate::subject::{Fault, Why};

/// How many documents to look up in an index whose entries were all compared, and in any other.
const FEW: u64 = 200;
const MANY: u64 = 20_000;
/// How many of a collection's first documents a quick audit looks at.
const GLANCE: u64 = 50;
/// A writer can make suspects without end.
const TIME_FOR_SUSPECTS: Duration = Duration::from_secs(30);

/// One index under audit.
struct Auditor<'a> {
    server: &'a Server,
    collection: &'a str,
    index: &'a Index,
    /// Some document has several keys.
    is_multikey: bool,
    /// The wrong documents so far.
    damage: Option<Damage>,
    /// Their `_id`s, so that each is named once.
    noted: HashSet<String>,
}

/// Audits one index of a collection that has about `count` documents. `script` is the mongosh
/// expression for the collection. An `Err` that is a sign of damage means that the collection
/// itself cannot be read.
pub(super) async fn audit(
    server: &Server,
    collection: &str,
    script: &str,
    index: &Index,
    count: u64,
    depth: Depth,
) -> Result<Audit, Fault> {
    if let Some(reason) = index.obstacle() {
        return Ok(Audit::unsupported(reason));
    }
    let mut auditor = Auditor {
        server,
        collection,
        index,
        is_multikey: true,
        damage: None,
        noted: HashSet::new(),
    };
    let audit = match depth {
        Depth::Quick if count > GLANCE => auditor.glance().await,
        _ => auditor.compare(count).await,
    };
    let is_sound =
        auditor.damage.is_none() && matches!(audit, Ok(Audit::Whole(_) | Audit::Sampled(_)));
    if !is_sound && auditor.has_changed().await? {
        return Ok(Audit::NotChecked(Why::Changed));
    }
    let damage = match (auditor.damage.take(), audit) {
        (Some(damage), _) => damage,
        (None, Err(fault @ Fault::Internal(_))) => {
            read_documents(server, collection, Depth::Full).await?;
            Damage::unreadable(fault)
        }
        (None, audit) => return audit,
    };
    // Look for duplicates before advising a rebuild. With any, the old index would be dropped and
    // the new one could not be built.
    if index.is_unique() {
        let _ = auditor.find_duplicates().await;
    }
    Ok(auditor
        .damage
        .unwrap_or(damage)
        .mended_by(index.rebuild(script)))
}

pub(super) async fn read_documents(
    server: &Server,
    collection: &str,
    depth: Depth,
) -> Result<Audit, Fault> {
    let limit = (depth == Depth::Quick).then(|| doc! { "$limit": GLANCE as i64 });
    let stages = Vec::from_iter(limit.into_iter().chain([doc! { "$project": { "_id": 1 } }]));
    let scan = doc! { "aggregate": collection, "pipeline": stages, "hint": { "$natural": 1 }, "cursor": {} };
    let mut count = 0;
    server.for_each(scan, |_| count += 1).await?;
    Ok(match depth {
        Depth::Quick => Audit::Sampled(format!("{} read", counted(count, "document"))),
        Depth::Full => Audit::Whole(count),
    })
}

impl Auditor<'_> {
    /// Whether the index has been dropped, or made again in another way.
    async fn has_changed(&self) -> Result<bool, Fault> {
        match self
            .server
            .documents(doc! { "listIndexes": self.collection })
            .await
        {
            Ok(listed) => Ok(!listed.contains(&self.index.options)),
            Err(Fault::Refused(_)) => Ok(true),
            Err(fault) => Err(fault),
        }
    }

    async fn glance(&mut self) -> Result<Audit, Fault> {
        Ok(
            match self.look_up(doc! { "$limit": GLANCE as i64 }).await? {
                (0, _) => Audit::unsupported("the first documents have no value to look up"),
                (found, _) => Audit::Sampled(format!("{} looked up", counted(found, "document"))),
            },
        )
    }

    /// The result, unless it has left `damage`.
    async fn compare(&mut self, count: u64) -> Result<Audit, Fault> {
        if !self.index.can_be_read_whole() {
            let (found, _) = self.look_up_a_sample(MANY, count).await?;
            match self.find_dangling_entries(None).await {
                // Not every kind can be read without a condition.
                Ok(()) | Err(Fault::Refused(_) | Fault::Unknown(_)) => {}
                Err(fault) => return Err(fault),
            }
            return Ok(match found {
                0 if count == 0 => Audit::Whole(0),
                0 => Audit::NotChecked(Why::Empty("no document has a value to look up".to_owned())),
                _ => Audit::Sampled(format!(
                    "{found} of {} looked up",
                    counted(count.max(found), "document")
                )),
            });
        }
        self.is_multikey = self.confirm_plan(self.reading_the_index()).await?;
        let compared = self.compare_entries().await?;

        let started = Instant::now();
        let mut is_complete = compared.is_complete;
        for pair in &compared.sharing_a_key {
            self.try_duplicates(pair).await?;
        }
        for suspect in &compared.suspects {
            if self.has_enough() || started.elapsed() > TIME_FOR_SUSPECTS {
                is_complete = false;
                break;
            }
            self.try_suspect(suspect).await?;
        }
        self.find_dangling_entries(Some(compared.fetched)).await?;
        let count = compared.documents;
        if self.damage.is_some() || count == 0 {
            return Ok(Audit::Whole(count));
        }
        let (found, is_all) = self
            .look_up_a_sample(if self.is_multikey { MANY } else { FEW }, count)
            .await?;
        let documents = counted(count, "document");
        Ok(match is_complete {
            false => Audit::Sampled(format!("{documents}, but for some that kept changing")),
            true if self.server.is_a_router => Audit::Sampled(format!(
                "{documents}, but a router does not show entries that have none"
            )),
            true if self.is_multikey && !is_all => Audit::Sampled(format!(
                "the first key of {documents}, and all keys of {found}"
            )),
            true => Audit::Whole(count),
        })
    }

    /// Fails unless `command` reads the index. Says whether that is a multikey one.
    async fn confirm_plan(&self, command: Document) -> Result<bool, Fault> {
        let explained = self.server.explain(command).await?.into();
        let stages = server::stages(&explained);
        if !stages.iter().any(|stage| {
            stage
                .split_once(' ')
                .is_some_and(|(_, name)| name == self.index.name)
        }) {
            return Err(Fault::Refused(format!(
                "the planner will not read it: {}",
                stages.join(" < ")
            )));
        }
        let parts = super::condition::descendants(&explained).into_iter();
        Ok(parts
            .filter_map(|part| part.as_document())
            .any(|stage| stage.get_bool("isMultiKey").unwrap_or(false)))
    }

    fn has_enough(&self) -> bool {
        self.damage
            .as_ref()
            .is_some_and(|damage| damage.rows.len() >= WRONG_ROWS)
    }
}
