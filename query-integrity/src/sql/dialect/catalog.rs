//! What an engine knows about a table or view.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::sqlite::schema::Schema;
use crate::sql::Value;
use crate::subject::Fault;

/// What is learnt of a whole database, so that it is not done again for each table.
#[derive(Default)]
pub(crate) struct Memo {
    pub(super) schema: Mutex<Option<Arc<Schema>>>,
    /// SQLite's check of all the pages has found nothing.
    pub(super) is_verified: AtomicBool,
}

/// A table or a view. Everything in it is SQL, quoted where it has to be.
pub(in crate::sql) struct Table {
    pub(in crate::sql) name: String,
    pub(in crate::sql) columns: Vec<String>,
    /// Columns that are unique together and never null.
    pub(in crate::sql) key: Option<Vec<String>>,
    pub(in crate::sql) indexes: Vec<Index>,
    pub(in crate::sql) is_view: bool,
    /// SQLite's schema, as it was when this was read.
    pub(super) schema: Option<Arc<Schema>>,
    /// The name of SQLite's rowid, which not every table has.
    pub(in crate::sql) rowid: Option<String>,
}

/// What a view is made of.
pub(in crate::sql) struct Definitions {
    /// Its own, and then those of the views that it reads. Square brackets are quotes in them.
    pub(in crate::sql) views: Vec<String>,
    /// The functions that may give another result in another plan, in small letters.
    pub(in crate::sql) unsteady_functions: Vec<String>,
}

pub(in crate::sql) struct Index {
    pub(in crate::sql) name: String,
    /// Its columns and expressions.
    pub(in crate::sql) keys: Vec<String>,
    /// The condition of a partial index.
    pub(in crate::sql) filter: Option<String>,
}

/// Runs a statement, and gives its rows.
pub(in crate::sql) trait Ask:
    AsyncFnMut(&str) -> Result<Vec<Vec<Value>>, Fault>
{
}
impl<F: AsyncFnMut(&str) -> Result<Vec<Vec<Value>>, Fault>> Ask for F {}

pub(in crate::sql) fn cell(row: &[Value], at: usize) -> &Value {
    row.get(at).unwrap_or(&Value::Null)
}
