//! Compares a table's indexes with the table, each dialect in its own way.

use std::sync::Arc;
use std::time::Duration;

use super::catalog::{Ask, Memo};
use super::{Dialect, ONLY_HUNTS, Table, postgres, sqlite};
use crate::engine::{Audit, Depth, Part};
use crate::subject::Fault;

/// How long reading `bytes` may take before the engine counts as stuck: a second for each megabyte.
pub(super) fn reading_time(bytes: u64) -> Duration {
    Duration::from_secs(bytes >> 20)
}

pub(in crate::sql) enum Auditor {
    Sqlite(Box<sqlite::audit::Auditor>),
    Postgres(postgres::audit::Auditor),
}

impl Auditor {
    /// Reads how `table` is stored. With `None`, it audits what the engine stores for itself.
    pub(in crate::sql) async fn new(
        dialect: Dialect,
        ask: &mut impl Ask,
        table: Option<&Table>,
        memo: Arc<Memo>,
    ) -> Result<Self, Fault> {
        Ok(match dialect {
            Dialect::Sqlite => {
                Self::Sqlite(sqlite::audit::Auditor::new(ask, table, memo).await?.into())
            }
            Dialect::Postgres => Self::Postgres(postgres::audit::Auditor::new(ask, table).await?),
            Dialect::MySql => return Err(Fault::Lost(ONLY_HUNTS.to_owned())),
        })
    }

    pub(in crate::sql) fn parts(&self) -> Vec<Part> {
        match self {
            Self::Sqlite(auditor) => auditor.parts(),
            Self::Postgres(auditor) => auditor.parts(),
        }
    }

    /// How much longer than usual a statement of the audit may take.
    pub(in crate::sql) fn extra_time(&self, at: usize) -> Duration {
        reading_time(match self {
            Self::Sqlite(auditor) => auditor.bytes(),
            Self::Postgres(auditor) => auditor.bytes(at),
        })
    }

    /// Audits the part at index `at`. Damage to an index is returned as `Audit::Damaged`. An `Err`
    /// that is a sign of damage means that the table itself cannot be read.
    pub(in crate::sql) async fn audit(
        &mut self,
        ask: &mut impl Ask,
        at: usize,
        depth: Depth,
    ) -> Result<Audit, Fault> {
        match self {
            Self::Sqlite(auditor) => auditor.audit(ask, at, depth).await,
            Self::Postgres(auditor) => auditor.audit(ask, at, depth).await,
        }
    }
}
