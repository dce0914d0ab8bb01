//! `sqlite_master`, which has no index. It is read once, and not once for each table.

use std::collections::HashMap;
use std::sync::Arc;

use crate::sql::Value;
use crate::sql::dialect::catalog::{Ask, Memo, cell};
use crate::subject::Fault;

pub(in crate::sql) struct Schema {
    /// SQLite's count of the changes to it.
    version: Option<i64>,
    /// By their names in small letters.
    entries: HashMap<String, Entry>,
}

/// A table, a view or an index.
#[derive(Clone, PartialEq)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) is_view: bool,
    /// The first page of its tree. A view or a virtual table has 0.
    pub(super) root: i64,
    /// An index that a constraint made has none.
    pub(super) sql: String,
    table: String,
}

impl Schema {
    pub(super) async fn read(ask: &mut impl Ask, memo: &Memo) -> Result<Arc<Self>, Fault> {
        let version = ask("PRAGMA schema_version").await.unwrap_or_default();
        let version = version.first().and_then(|row| cell(row, 0).integer());
        let known = memo.schema.lock().unwrap().clone();
        if let Some(known) = known.filter(|known| version.is_some() && known.version == version) {
            return Ok(known);
        }
        let select =
            "SELECT name, type, rootpage, sql, tbl_name FROM sqlite_master WHERE type <> 'trigger'";
        let entry = |row: &Vec<Value>| {
            let text = |at| cell(row, at).text().to_owned();
            let entry = Entry {
                name: text(0),
                is_view: text(1) == "view",
                root: cell(row, 2).integer().unwrap_or(0),
                sql: text(3),
                table: text(4).to_ascii_lowercase(),
            };
            (entry.name.to_ascii_lowercase(), entry)
        };
        let entries = ask(select).await?.iter().map(entry).collect();
        let schema = Arc::new(Self { version, entries });
        *memo.schema.lock().unwrap() = Some(schema.clone());
        Ok(schema)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.get(&name.to_ascii_lowercase())
    }

    /// Whether `table` and its indexes are the same in `other`.
    pub(super) fn agrees_on(&self, table: &str, other: &Self) -> bool {
        let table = table.to_ascii_lowercase();
        let is_in = |a: &Self, b: &Self| {
            let mut entries = a.entries.iter();
            entries.all(|(name, entry)| entry.table != table || b.entries.get(name) == Some(entry))
        };
        self.version.is_some() && self.version == other.version
            || is_in(self, other) && is_in(other, self)
    }
}

impl Entry {
    pub(super) fn is_a_table_or_view(&self) -> bool {
        self.name.eq_ignore_ascii_case(&self.table)
    }
}
