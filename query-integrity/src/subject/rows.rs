//! What a query returns.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use super::error::{IntoError, Result};
use super::listing::Listing;
use super::request::Ask;

/// The identities of the rows that a query found, and whether there may be more.
///
/// A plain `Vec` or set will do as a result. This type is for [`Rows::top`], and for collecting
/// from an iterator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rows<Id> {
    pub(crate) ids: Vec<Id>,
    pub(crate) cut_off: bool,
}

impl<Id> Rows<Id> {
    /// The result of a query that returns at most `limit` rows.
    ///
    /// With fewer than `limit` rows, the result is complete. Otherwise rows may be missing, and a
    /// relation checks only what must hold whatever those rows are.
    pub fn top(ids: impl IntoIterator<Item = Id>, limit: usize) -> Self {
        let ids = Vec::from_iter(ids);
        Self {
            cut_off: ids.len() >= limit,
            ids,
        }
    }
}

impl<Id> FromIterator<Id> for Rows<Id> {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Self {
        Self {
            ids: Vec::from_iter(ids),
            cut_off: false,
        }
    }
}

/// What [`Queries::run`](super::Queries::run) may return: a `Vec`, a set, [`Rows`], or a `Result`
/// of one.
///
/// `M` only tells the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of rows",
    note = "return the rows' identities as a `Vec`, a set or `Rows`, or a `Result` of one",
    note = "an async closure needs `.on_async(..)` in place of `.on(..)`"
)]
pub trait IntoRows<M = ()> {
    /// What tells one row from another.
    type Id;

    /// The rows, or the error that the query ended with.
    fn into_rows(self) -> Result<Rows<Self::Id>>;
}

impl<Id> IntoRows for Rows<Id> {
    type Id = Id;
    fn into_rows(self) -> Result<Self> {
        Ok(self)
    }
}

macro_rules! collections {
    ($($collection:ident<Id $(, $extra:ident)?>),*) => {$(
        impl<Id $(, $extra)?> IntoRows for $collection<Id $(, $extra)?> {
            type Id = Id;
            fn into_rows(self) -> Result<Rows<Id>> {
                Ok(self.into_iter().collect())
            }
        }
    )*};
}
collections!(Vec<Id>, VecDeque<Id>, BTreeSet<Id>, HashSet<Id, S>);

impl<R: IntoRows, E: IntoError<M>, M> IntoRows<(M,)> for Result<R, E> {
    type Id = R::Id;
    fn into_rows(self) -> Result<Rows<R::Id>> {
        self.map_err(E::into_error)?.into_rows()
    }
}

/// What [`Queries::count`](super::Queries::count) may return: an integer, or a `Result` of one.
///
/// `M` only tells the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a count",
    note = "return an integer, or a `Result` of one"
)]
pub trait IntoCount<M = ()> {
    /// The count, or the error that the query ended with.
    fn into_count(self) -> Result<u64>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl IntoCount for $integer {
            fn into_count(self) -> Result<u64> {
                u64::try_from(self).map_err(|_| format!("{self} is not a number of rows").into())
            }
        }
    )*};
}
integers!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

impl<C: IntoCount, E: IntoError<M>, M> IntoCount<(M,)> for Result<C, E> {
    fn into_count(self) -> Result<u64> {
        self.map_err(E::into_error)?.into_count()
    }
}

/// A subject's answer to one query.
#[derive(Debug)]
pub(crate) enum Answer<Id> {
    Rows(Rows<Id>),
    Count(u64),
    List(Rows<Id>, Box<Listing>),
}

impl<Id> Answer<Id> {
    pub(crate) fn ids(&self) -> &[Id] {
        match self {
            Answer::Rows(rows) | Answer::List(rows, _) => &rows.ids,
            Answer::Count(_) => &[],
        }
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Answer::Rows(rows) | Answer::List(rows, _) => rows.ids.len() as u64,
            Answer::Count(count) => *count,
        }
    }

    /// The size, and a hash of the rows that does not depend on their order.
    pub(crate) fn fingerprint(&self) -> (u64, u64)
    where
        Id: Hash,
    {
        let hashes = self
            .ids()
            .iter()
            .map(|id| FixedState::default().hash_one(id));
        (self.size(), hashes.fold(0, u64::wrapping_add))
    }

    /// A hash of all that `ask` wanted of it.
    pub(crate) fn digest(&self, ask: &Ask) -> (u64, u64)
    where
        Id: Hash,
    {
        match ask {
            Ask::Sorted => (self.size(), self.sequence()),
            _ => self.fingerprint(),
        }
    }

    /// A hash that changes when a row moves. Where there are sort keys, they say where a row is, so
    /// the order of ties does not count.
    pub(crate) fn sequence(&self) -> u64
    where
        Id: Hash,
    {
        match self.listing().and_then(|listing| listing.keys.as_ref()) {
            Some(keys) => self
                .ids()
                .iter()
                .zip(keys)
                .map(|row| FixedState::default().hash_one(row))
                .fold(0, u64::wrapping_add),
            None => FixedState::default().hash_one((self.size(), self.ids())),
        }
    }

    pub(crate) fn listing(&self) -> Option<&Listing> {
        match self {
            Answer::List(_, listing) => Some(listing),
            _ => None,
        }
    }

    pub(crate) fn is_cut_off(&self) -> bool {
        matches!(self, Answer::Rows(rows) | Answer::List(rows, _) if rows.cut_off)
    }
}
