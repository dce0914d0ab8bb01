//! Subjects for MongoDB.
//!
//! The driver's `bson` may be version 2 or 3, so this module uses only what both have.

mod audit;
mod backend;
mod condition;
#[cfg(feature = "cli")]
mod contents;
mod errors;
mod existing;
mod filter_file;
mod json;
mod key;
#[cfg(feature = "cli")]
mod members;
mod query;
mod routes;
mod sample;
mod scratch;
mod server;
mod shell;
mod simpler;
mod view;
mod whole;

use std::borrow::Borrow;
use std::fmt;

use mongodb::bson::Document;
use mongodb::{Client, Collection};

#[cfg(feature = "cli")]
pub(crate) use self::contents::{contents, ping, validate_filters};
pub(crate) use self::existing::Existing;
#[cfg(feature = "cli")]
pub(crate) use self::members::{Cluster, cluster};
pub(crate) use self::scratch::ScratchCollection;
use crate::runner::{Failure, Summary};
use crate::subject::Result;
use crate::test::{Hunter, Run, Subject, Testable};

/// A MongoDB subject. The relations of [`Relation::ALL`](crate::Relation::ALL) work on it, and in scratch
/// space also `values`, `groups`, `order` and `writes`. Its reports can be pasted into mongosh.
///
/// ```no_run
/// use query_integrity::{Mongo, Result, Subject, metamorphic};
///
/// #[metamorphic(not, subset, equal)]
/// async fn listings() -> Result<impl Subject> {
///     let client = mongodb::Client::with_uri_str(std::env::var("MONGODB_URI")?).await?;
///     Ok(Mongo::sample(client.database("shop").collection("listings")).await?)
/// }
/// ```
#[must_use = "a subject does nothing until it is tested"]
pub struct Mongo(Kind);

enum Kind {
    Existing(Box<Existing>),
    Scratch(Box<ScratchCollection>),
}

impl Subject for Mongo {}

impl Testable for Mongo {
    fn test(self, run: Run) -> Result<Summary, Failure> {
        match self.0 {
            Kind::Existing(existing) => run.on_existing(*existing),
            Kind::Scratch(scratch) => run.on_scratch(*scratch),
        }
    }

    fn hunt(
        open: &(impl AsyncFn() -> Result<Self> + Sync),
        hunter: Hunter,
    ) -> Result<Summary, Failure> {
        hunter.run(&async || open().await?.into_scratch())
    }
}

impl fmt::Debug for Mongo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mongo").finish_non_exhaustive()
    }
}

impl Mongo {
    pub(crate) fn into_scratch(self) -> Result<ScratchCollection> {
        match self.0 {
            Kind::Scratch(scratch) => Ok(*scratch),
            Kind::Existing(_) => Err(Hunter::NEEDS_SCRATCH.into()),
        }
    }

    /// Checks a collection or a view, with conditions derived from a sample of its documents and
    /// from its indexes. It only reads. [`Relation::Indexes`](crate::Relation::Indexes) audits those indexes.
    ///
    /// For a collection of your own type, pass `collection.clone_with_type()`.
    ///
    /// # Errors
    ///
    /// If the collection cannot be read, does not exist or is empty.
    pub async fn sample(collection: Collection<Document>) -> Result<Self> {
        Ok(Self(Kind::Existing(
            Existing::sampled(&collection).await?.into(),
        )))
    }

    /// Checks a collection or a view, with the conditions of a filter file. It only reads.
    ///
    /// `json` is the file's text, as `include_str!` gives it: `{"field": {"operator": [[parameters], ...]}}`.
    ///
    /// # Errors
    ///
    /// As for [`sample`](Self::sample), and if the file is malformed or the server refuses one of its conditions.
    pub async fn with_filters(
        collection: Collection<Document>,
        json: impl AsRef<str>,
    ) -> Result<Self> {
        Ok(Self(Kind::Existing(
            Existing::with_filters(&collection, json.as_ref())
                .await?
                .into(),
        )))
    }

    /// Checks the server itself, on generated collections, indexes and documents, in a database
    /// that it creates and removes.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached.
    pub async fn scratch(client: impl Borrow<Client>) -> Result<Self> {
        Ok(Self(Kind::Scratch(
            ScratchCollection::new(client.borrow()).await?.into(),
        )))
    }

    /// Like [`scratch`](Self::scratch), and also compares every answer with that of a second server,
    /// such as another version. A query that only one of them accepts is listed at the end, and is no failure.
    ///
    /// # Errors
    ///
    /// If either server cannot be reached.
    pub async fn scratch_with_reference(
        client: impl Borrow<Client>,
        reference: impl Borrow<Client>,
    ) -> Result<Self> {
        let reference = ScratchCollection::new(reference.borrow())
            .await
            .map_err(|cause| format!("the reference: {cause}"))?;
        let scratch = ScratchCollection::new(client.borrow()).await?;
        Ok(Self(Kind::Scratch(
            scratch.with_reference(reference).into(),
        )))
    }
}
