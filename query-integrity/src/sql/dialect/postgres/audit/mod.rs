//! Audits PostgreSQL's indexes and rows.
//!
//! Each comparison is one statement that reads both the table and the index. So it has one
//! snapshot, which no writer can upset, and only digests leave the server.

mod amcheck;
mod btree;
mod conflicts;
mod layout;
mod lookups;
mod reader;
mod rows;

use std::rc::Rc;

use self::amcheck::{Amcheck, Verdict};
use self::layout::{Heap, Index};
use self::reader::{Reader, Sample, Stop};
use super::catalog;
use crate::engine::{Audit, Damage, Depth, Part, Problem};
use crate::sql::dialect::Table;
use crate::sql::dialect::catalog::Ask;
use crate::subject::{Fault, Hindrance, Why};

/// A full look at a btree or at the rows of a table of this size is quick.
const SMALL_BYTES: u64 = 1 << 20;
const UNSOUND: Problem =
    Problem::Other("the server cannot read it, or finds it corrupt or out of order");
const MAY_CONFLICT: &str =
    "a rebuild fails if rows conflict under it, and they could not all be compared";
const IF_IN_TOAST: &str = "if the error is about the chunks of a long value, REINDEX TABLE may mend it; otherwise restore a backup";

pub(in crate::sql) struct Auditor {
    stored: Vec<Stored>,
    amcheck: Amcheck,
    /// The name of the audited table, or `None` for the catalogue. A part names its own table only
    /// if that is another one, such as a partition.
    name: Option<String>,
}

enum Stored {
    Rows(Rc<Heap>),
    Index(Index),
}

impl Stored {
    fn heap(&self) -> &Heap {
        match self {
            Stored::Rows(heap) | Stored::Index(Index { heap, .. }) => heap,
        }
    }
}

impl Auditor {
    /// With `None`, it audits the catalogue.
    pub(in crate::sql::dialect) async fn new(
        ask: &mut impl Ask,
        table: Option<&Table>,
    ) -> Result<Self, Fault> {
        let heaps = layout::heaps(ask, table).await?;
        let mut indexes = layout::indexes(ask, &heaps).await?;
        let mut stored = Vec::new();
        for heap in heaps {
            let indexes = indexes.remove(&heap.oid).unwrap_or_default();
            stored.extend(heap.owner.is_none().then_some(Stored::Rows(heap)));
            stored.extend(indexes.into_iter().map(Stored::Index));
        }
        Ok(Self {
            stored,
            amcheck: Amcheck::find(ask).await?,
            name: table.map(|table| table.name.clone()),
        })
    }

    pub(in crate::sql::dialect) fn parts(&self) -> Vec<Part> {
        let part = |stored: &Stored| {
            let heap = stored.heap();
            Part {
                index: match stored {
                    Stored::Rows(_) => None,
                    Stored::Index(index) => Some(index.name.clone()),
                },
                table: Some(heap.name.clone()).filter(|name| Some(name) != self.name.as_ref()),
                is_the_engines_own: heap.owner.is_some(),
            }
        };
        self.stored.iter().map(part).collect()
    }

    pub(in crate::sql::dialect) fn bytes(&self, at: usize) -> u64 {
        self.stored[at].heap().bytes
    }

    pub(in crate::sql::dialect) async fn audit(
        &self,
        ask: &mut impl Ask,
        at: usize,
        depth: Depth,
    ) -> Result<Audit, Fault> {
        let heap = self.stored[at].heap();
        if heap.has_no_data {
            let why = Why::Empty("it holds no data on this server".to_owned());
            return Ok(Audit::NotChecked(why));
        }
        let is_small = heap.bytes <= SMALL_BYTES;
        let audit = match &self.stored[at] {
            Stored::Rows(_) if is_small => self.audit_rows(ask, at, Depth::Full).await,
            Stored::Rows(_) => self.audit_rows(ask, at, depth).await,
            Stored::Index(index) if is_small && index.method == "btree" => {
                self.audit_index(ask, index, Depth::Full).await
            }
            Stored::Index(index) => self.audit_index(ask, index, depth).await,
        };
        match audit {
            Ok(Audit::Whole(_) | Audit::Sampled(_)) | Err(Fault::Lost(_)) => audit,
            _ if heap.has_changed(ask).await == Ok(true) => Ok(Audit::NotChecked(Why::Changed)),
            _ => audit,
        }
    }

    async fn audit_rows(
        &self,
        ask: &mut impl Ask,
        at: usize,
        depth: Depth,
    ) -> Result<Audit, Fault> {
        let heap = self.stored[at].heap();
        let toast = match at.checked_sub(1).map(|before| &self.stored[before]) {
            Some(Stored::Index(index)) if index.heap.owner == Some(heap.oid) => Some(index),
            _ => None,
        };
        if let Some(toast) = toast.filter(|_| depth == Depth::Full)
            && let Verdict::Damaged(_) = self.amcheck.structure(ask, toast).await?
        {
            return Ok(Audit::NotChecked(Why::Damaged));
        }
        let long_values = toast.map(|index| &*index.heap);
        let error = match rows::audit(ask, heap, long_values, &self.amcheck, depth).await {
            Err(Fault::Internal(error)) => error,
            audit => return audit,
        };
        if !self.indexes_named_by(ask, heap, &error).await.is_empty() {
            return Ok(Audit::NotChecked(Why::Damaged));
        }
        let mut damage = Damage::unreadable(Fault::Internal(error));
        if let Some(toast) = toast {
            match self.audit_index(ask, toast, Depth::Full).await {
                Ok(Audit::Damaged(_)) => return Ok(Audit::NotChecked(Why::Damaged)),
                Err(Fault::Hindered(Hindrance::Rights, _)) => damage.advice = Some(IF_IN_TOAST),
                _ => {}
            }
        }
        Ok(Audit::Damaged(damage.into()))
    }

    async fn audit_index(
        &self,
        ask: &mut impl Ask,
        index: &Index,
        depth: Depth,
    ) -> Result<Audit, Fault> {
        if !index.is_valid {
            return Ok(Audit::unsupported(
                "it is not valid: it is being built, or a build has failed",
            ));
        }
        let verdict = match depth {
            Depth::Quick => Verdict::Unknown,
            Depth::Full => self.amcheck.index(ask, index).await?,
        };
        let structure = match verdict {
            Verdict::Damaged(_) => self.amcheck.structure(ask, index).await?,
            _ => Verdict::Unknown,
        };
        let problem = match structure {
            Verdict::Sound => Problem::Missing,
            _ => UNSOUND,
        };
        let mut reader = Reader::new(ask, index);
        let has_all_rows = index.method == "btree" && matches!(verdict, Verdict::Sound);
        let compared = match index.method.as_str() {
            _ if let Verdict::Damaged(fault) = structure => Err(fault.into()),
            // Most TOAST tables are empty, and no query reads their keys alone.
            "btree" if has_all_rows && index.heap.owner.is_some() && index.heap.bytes == 0 => {
                Ok(Audit::Whole(0))
            }
            "btree" if has_all_rows => btree::audit_after_amcheck(&mut reader).await,
            "btree" => btree::audit(&mut reader, depth).await,
            _ => lookups::audit(&mut reader, depth).await,
        };
        // Our own comparison names rows, so it goes before what amcheck has said.
        let damage = match (compared, verdict) {
            (Err(Stop::Damage(damage)), _) => *damage,
            (Err(Stop::Fault(Fault::Internal(error))), _)
            | (_, Verdict::Damaged(Fault::Internal(error))) => {
                // The planner reads the first page of every index, so the error may be another's.
                match &self.indexes_named_by(reader.ask, &index.heap, &error).await[..] {
                    [] => drop(rows::read(reader.ask, &index.heap, Sample::All).await?),
                    named if named.contains(&index.name) => {}
                    _ => return Ok(Audit::NotChecked(Why::Damaged)),
                }
                Damage {
                    problem,
                    ..Damage::unreadable(Fault::Internal(error))
                }
            }
            (Err(Stop::Fault(Fault::Hindered(Hindrance::Rights, _))), _) if has_all_rows => {
                return Ok(Audit::Whole(index.heap.estimated_rows));
            }
            (Err(Stop::Fault(fault)), _) => return Err(fault),
            (Ok(_), _) if index.heap.has_hidden_rows && !has_all_rows => {
                return Err(rows::hidden_rows());
            }
            // The planner will not use this unique index, but it must still keep duplicates out.
            (Ok(audit @ Audit::NotChecked(Why::Unsupported(_))), _)
                if depth == Depth::Full && index.is_unique =>
            {
                let duplicates = conflicts::find(&mut reader).await?;
                return Ok(duplicates.map_or(audit, |damage| with_its_cure(damage, index)));
            }
            (Ok(audit), _) => return Ok(audit),
        };
        let damage = match conflicts::find(&mut reader).await {
            Ok(Some(conflicts)) => conflicts,
            Ok(None) | Err(Fault::Internal(_)) => damage,
            Err(_) => Damage {
                advice: Some(MAY_CONFLICT),
                ..damage
            },
        };
        Ok(with_its_cure(damage, index))
    }

    /// Those of `heap`'s indexes that `error` names.
    async fn indexes_named_by(&self, ask: &mut impl Ask, heap: &Heap, error: &str) -> Vec<String> {
        let names = self.stored.iter().filter_map(|stored| match stored {
            Stored::Index(index) if index.heap.oid == heap.oid => Some(index.name.clone()),
            _ => None,
        });
        catalog::damaged_indexes(ask, &Vec::from_iter(names), error).await
    }
}

fn with_its_cure(damage: Damage, index: &Index) -> Audit {
    // `REINDEX CONCURRENTLY` is not available for the catalogue or for an exclusion constraint. It
    // also reads the old index, so that must be readable.
    let is_concurrent = !index.heap.is_in_the_catalogue
        && index.keys.iter().all(|key| key.conflict.is_none())
        && damage.fault.is_none();
    let way = if is_concurrent { " CONCURRENTLY" } else { "" };
    damage.mended_by(format!("REINDEX INDEX{way} {};", index.name))
}
