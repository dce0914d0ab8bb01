//! Audits PostgreSQL's indexes.
//!
//! Each comparison is one statement that reads both the table and the index. So it has one
//! snapshot, which no writer can upset, and only digests leave the server.

mod btree;
mod index;
mod lookups;
mod reader;

use std::time::Duration;

use self::index::Index;
use self::reader::{Reader, Stop};
use super::catalog;
use crate::report::counted;
use crate::sql::dialect::Table;
use crate::sql::dialect::audit::Ask;
use crate::subject::{Audit, Damage, Fault};

pub(in crate::sql) struct Auditor(Vec<Index>);

impl Auditor {
    pub(in crate::sql::dialect) async fn new(
        ask: &mut impl Ask,
        table: &Table,
    ) -> Result<Self, Fault> {
        Ok(Self(index::read(ask, table).await?))
    }

    pub(in crate::sql::dialect) fn indexes(&self) -> Vec<String> {
        self.0.iter().map(|index| index.name.clone()).collect()
    }

    pub(in crate::sql::dialect) fn extra_time(&self, at: usize) -> Duration {
        self.0[at].reading_time
    }

    pub(in crate::sql::dialect) async fn audit(
        &self,
        ask: &mut impl Ask,
        at: usize,
    ) -> Result<Audit, Fault> {
        let index = &self.0[at];
        if !index.is_valid {
            return Ok(Audit::unsupported(
                "it is not valid, so no query uses it".to_owned(),
            ));
        }
        let mut reader = Reader::new(ask, index);
        let audited = match index.method.as_str() {
            "btree" => btree::audit(&mut reader).await,
            _ => lookups::audit(&mut reader).await,
        };
        let rebuild = format!("REINDEX INDEX CONCURRENTLY {};", index.name);
        match audited {
            Ok(Audit::Whole(rows @ 1..)) if index.has_hidden_rows => Ok(Audit::Sampled(format!(
                "the {} that row security shows",
                counted(rows, "row")
            ))),
            Ok(audit) => Ok(audit),
            Err(Stop::Damage(damage)) => Ok(damage.mended_by(rebuild)),
            Err(Stop::Fault(Fault::Internal(error))) => {
                // The planner reads the first page of every index, so the error may be another's.
                let mut run =
                    async |sql: &str| (reader.ask)(sql).await.map_err(Fault::into_message);
                match &catalog::damaged_indexes(&mut run, &self.indexes(), &error).await[..] {
                    [] => reader.read_the_table().await?,
                    named if named.contains(&index.name) => {}
                    [other, ..] => {
                        return Ok(Audit::unsupported(format!(
                            "the damage in {other} stops every query"
                        )));
                    }
                }
                // Unlike the concurrent one, this way does not read the old index.
                Ok(Damage::unreadable(Fault::Internal(error))
                    .mended_by(format!("REINDEX INDEX {};", index.name)))
            }
            Err(Stop::Fault(fault)) => Err(fault),
        }
    }
}
