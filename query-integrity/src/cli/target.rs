//! What a check needs of a database.

use crate::engine::{Audited, Contents, Object};
use crate::subject::{Fault, Result};

/// What the command line says of a check's data, beside the URL.
pub(super) struct Source {
    pub(super) database: Option<String>,
    /// The text of a filter file.
    pub(super) filters: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// This needs only the catalogue, and no sample of the rows.
    Audit,
    RandomChecks,
}

/// A database that the command line has named.
pub(super) trait Target: Sync {
    type Sampled: Audited;

    async fn contents(&self, source: &Source) -> Result<Contents, Fault>;

    /// Whether the database still answers.
    async fn ping(&self) -> Result<(), Fault>;

    /// The subject for an existing collection or table.
    async fn sample(
        &self,
        source: &Source,
        object: &Object,
        purpose: Purpose,
    ) -> Result<Self::Sampled, Fault>;
}
