//! Audits MongoDB's indexes.
//!
//! There is no snapshot, so reading an index and its collection only yields suspects. What convicts
//! the index is one query about one document, which it answers wrongly time after time.

mod dangling;
mod entries;
mod index;
mod lookups;
mod sums;

use std::time::{Duration, Instant};

use mongodb::bson::{Document, doc};

pub(super) use self::index::Index;
use super::key::integer;
use super::server::{self, Server};
use crate::report::counted;
use crate::subject::{Audit, Damage, Fault, WRONG_ROWS};

/// How many documents to look up in an index whose entries were all compared, and in any other.
const FEW: u64 = 200;
const MANY: u64 = 20_000;
/// A writer can make suspects without end.
const TIME_FOR_SUSPECTS: Duration = Duration::from_secs(30);

/// One index under audit.
struct Auditor<'a> {
    server: &'a Server,
    collection: &'a str,
    /// The collection in mongosh.
    script: &'a str,
    index: &'a Index,
    /// Some document has several keys.
    is_multikey: bool,
    /// The wrong documents so far.
    damage: Option<Damage>,
}

/// `script` is the collection in mongosh. A fault that is a sign of damage is one in the collection.
pub(super) async fn audit(
    server: &Server,
    collection: &str,
    script: &str,
    index: &Index,
) -> Result<Audit, Fault> {
    if let Some(reason) = index.obstacle() {
        return Ok(Audit::unsupported(reason));
    }
    let mut auditor = Auditor {
        server,
        collection,
        script,
        index,
        is_multikey: true,
        damage: None,
    };
    let audit = auditor.compare().await;
    let damage = match (auditor.damage, audit) {
        (Some(damage), _) => damage,
        (None, Err(fault @ Fault::Internal(_))) => {
            let scan = doc! { "find": collection, "filter": { "_id": { "$exists": false } }, "hint": { "$natural": 1 } };
            server.for_each(scan, |_| ()).await?;
            Damage::unreadable(fault)
        }
        (None, audit) => return audit,
    };
    Ok(damage.mended_by(index.rebuild(script)))
}

impl Auditor<'_> {
    /// The result, unless it has left `damage`.
    async fn compare(&mut self) -> Result<Audit, Fault> {
        if !self.index.can_be_read_whole() {
            let count = self
                .server
                .command(doc! { "count": self.collection })
                .await?;
            let count = count.get("n").and_then(integer).unwrap_or(0).unsigned_abs();
            return Ok(match self.look_up_a_sample(MANY, count).await? {
                (0, _) => Audit::unsupported("no document has a value to look up"),
                (found, _) => Audit::Sampled(format!(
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
        if self.damage.is_none() {
            self.find_dangling_entries(compared.fetched).await?;
        }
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
