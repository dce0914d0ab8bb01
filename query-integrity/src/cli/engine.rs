//! What the command needs of a database.

use super::args::Check;
use crate::hunt::Adapter;
use crate::runner::{Executor, Session};
use crate::subject::{Backend, Result, describe};

/// A database that the command line has named.
pub(super) trait Engine: Sync {
    type Sampled: Backend;
    type Scratch: Adapter;

    /// The subject for an existing collection or table.
    async fn sample(&self, check: &Check) -> Result<Self::Sampled>;

    /// The subject for a hunt or a replay. Each thread makes its own.
    async fn scratch(&self) -> Result<Self::Scratch>;
}

/// Makes a subject on a runtime of its own.
pub(super) fn open<S: Backend>(
    subject: impl Future<Output = Result<S>>,
) -> Result<Session<S>, String> {
    let mut executor = Executor::default();
    executor.start()?;
    let subject = executor.wait(subject).map_err(|error| describe(&*error))?;
    Session::new(subject, executor)
}
