//! One of SQLite's B-trees, a table or an index, and how to read it in short statements.
//!
//! Outside WAL mode a reader keeps writers out. So each statement reads a few milliseconds' worth
//! of entries, and the next one seeks to where it ended.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use foldhash::quality::FixedState;

use crate::sql::Value;
use crate::sql::dialect::catalog::{Ask, cell};
use crate::subject::{Fault, Hindrance};

const FIRST_CHUNK: usize = 256;
/// A chunk grows until it reaches one of these.
const CHUNK_ROWS: usize = 4096;
const CHUNK_BYTES: usize = 2 << 20;
const CHUNK_TIME: Duration = Duration::from_millis(20);
/// How often to ask for a chunk again while a writer has the file.
const RETRIES: usize = 5;

#[derive(Clone)]
pub(super) struct Tree {
    /// In quotes.
    pub(super) table: String,
    /// What makes SQLite read this tree.
    pub(super) hint: String,
    /// The condition of a partial index.
    pub(super) filter: Option<String>,
    /// What the entries are sorted by. Together these tell them apart.
    pub(super) columns: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Column {
    /// A name, or an expression in brackets.
    pub(super) sql: String,
    pub(super) is_expression: bool,
    /// Quoted and in capitals. The rowid has none.
    pub(super) collation: Option<String>,
    pub(super) is_descending: bool,
}

impl Column {
    /// The left side of a comparison that this tree can answer.
    pub(super) fn collated(&self) -> String {
        match &self.collation {
            Some(collation) => format!("{} COLLATE {collation}", self.sql),
            None => self.sql.clone(),
        }
    }

    /// SQLite's order in this tree. `None` where only SQLite can tell.
    fn compare(&self, a: &Value, b: &Value) -> Option<Ordering> {
        // Beyond this, not every integer is a float.
        let exact = |integer: i64| (integer.unsigned_abs() < 1 << 53).then_some(integer as f64);
        let order = match (a, b) {
            (Value::Integer(a), Value::Integer(b)) => a.cmp(b),
            (Value::Real(a), Value::Real(b)) => a.partial_cmp(b)?,
            (Value::Integer(a), Value::Real(b)) => exact(*a)?.partial_cmp(b)?,
            (Value::Real(a), Value::Integer(b)) => a.partial_cmp(&exact(*b)?)?,
            (Value::Text(a), Value::Text(b)) => match self.collation.as_deref()? {
                "\"BINARY\"" => a.cmp(b),
                "\"RTRIM\"" => a.trim_end_matches(' ').cmp(b.trim_end_matches(' ')),
                "\"NOCASE\"" => {
                    let small = |byte: u8| byte.to_ascii_lowercase();
                    a.bytes().map(small).cmp(b.bytes().map(small))
                }
                _ => return None,
            },
            _ => a.parts().cmp(&b.parts()),
        };
        Some(if self.is_descending {
            order.reverse()
        } else {
            order
        })
    }

    /// The conditions for what comes after `value`, in the tree's order. Null is the least value.
    fn after(&self, value: &Value) -> Vec<String> {
        let column = self.collated();
        match (value, self.is_descending) {
            (Value::Null, false) => vec![format!("{column} IS NOT NULL")],
            (Value::Null, true) => Vec::new(),
            (_, false) => vec![format!("{column} > {}", literal(value))],
            (_, true) => vec![
                format!("{column} < {}", literal(value)),
                format!("{column} IS NULL"),
            ],
        }
    }
}

impl Tree {
    /// The first column in which two entries differ, if they are known to be in the right order.
    pub(super) fn rises_at(&self, a: &[Value], b: &[Value]) -> Option<usize> {
        for (at, column) in self.columns.iter().enumerate() {
            match column.compare(cell(a, at), cell(b, at))? {
                Ordering::Less => return Some(at),
                Ordering::Equal => {}
                Ordering::Greater => return None,
            }
        }
        None
    }

    /// A query for `what` in the entries that meet `condition`.
    pub(super) fn select(&self, what: &str, condition: &str) -> String {
        let filter = self
            .filter
            .as_ref()
            .map(|filter| format!(" AND ({filter})"));
        format!(
            "SELECT {what} FROM {} {} WHERE {condition}{}",
            self.table,
            self.hint,
            filter.unwrap_or_default()
        )
    }

    /// The clause for the tree's own order, among entries that agree in the first `equal` columns.
    pub(super) fn order(&self, equal: usize) -> String {
        let term =
            |column: &Column| column.collated() + if column.is_descending { " DESC" } else { "" };
        let terms = Vec::from_iter(self.columns[equal..].iter().map(term));
        format!(" ORDER BY {}", terms.join(", "))
    }

    /// The name of a chunk of a [`Walk`], which cannot be the table's.
    fn chunk(&self) -> String {
        self.table.replacen('"', "\"chunk of ", 1)
    }

    /// A value of a chunk's row. The `+` takes its affinity away.
    pub(super) fn value(&self, at: usize) -> String {
        format!("+{}.v{at}", self.chunk())
    }

    /// The condition that the first columns have these values.
    pub(super) fn matching(&self, values: impl IntoIterator<Item = String>) -> Vec<String> {
        let terms = self.columns.iter().zip(values);
        terms
            .map(|(column, value)| format!("{} IS {value}", column.collated()))
            .collect()
    }

    /// Conditions for all that follows `entry`, the last stretch first. Each is one seek, and
    /// comes with the number of columns that it fixes.
    fn ranges_after(&self, entry: &[Value]) -> Vec<(String, usize)> {
        let equal = self.matching(entry.iter().map(literal));
        let mut ranges = Vec::new();
        for (at, column) in self.columns.iter().enumerate() {
            for range in column.after(cell(entry, at)).into_iter().rev() {
                ranges.push(([&equal[..at], &[range]].concat().join(" AND "), at));
            }
        }
        ranges
    }
}

/// A pass through a tree. A row is the tree's columns, then the `extra` values, then the `tests`.
pub(super) struct Walk<'a> {
    tree: &'a Tree,
    values: Vec<String>,
    tests: &'a [String],
    /// What is left to read, the next range last.
    ranges: Vec<(String, usize)>,
    size: usize,
    /// The entries at which chunks have ended. In a tree that is out of order, a seek may lead back.
    stops: HashSet<u64>,
}

impl<'a> Walk<'a> {
    /// A test may use the row's values through [`Tree::value`].
    pub(super) fn new(tree: &'a Tree, extra: &[String], tests: &'a [String]) -> Self {
        let values = tree.columns.iter().map(|column| &column.sql).chain(extra);
        Self {
            tree,
            values: values.cloned().collect(),
            tests,
            ranges: vec![("1".to_owned(), 0)],
            size: FIRST_CHUNK,
            stops: HashSet::new(),
        }
    }

    /// The statement for the next chunk, unless the pass is over.
    fn statement(&self) -> Option<String> {
        let (tree, (range, equal)) = (self.tree, self.ranges.last()?);
        let select = tree.select(&self.values.join(", "), range) + &tree.order(*equal);
        let chunk = format!("{select} LIMIT {}", self.size);
        if self.tests.is_empty() {
            return Some(chunk);
        }
        let names = Vec::from_iter((0..self.values.len()).map(|at| format!("v{at}")));
        // `OFFSET 0` keeps SQLite from flattening the subquery, after which it could compute the
        // index's values from the table.
        Some(format!(
            "SELECT * FROM (WITH {name}({}) AS ({chunk} OFFSET 0) SELECT *, {} FROM {name})",
            names.join(", "),
            self.tests.join(", "),
            name = tree.chunk(),
        ))
    }

    pub(super) async fn next(
        &mut self,
        ask: &mut impl Ask,
    ) -> Result<Option<Vec<Vec<Value>>>, Fault> {
        let mut retries = 0..RETRIES;
        let (mut rows, time) = loop {
            let (Some(statement), started) = (self.statement(), Instant::now()) else {
                return Ok(None);
            };
            match ask(&statement).await {
                Err(Fault::Hindered(Hindrance::Lock, _)) if retries.next().is_some() => {
                    self.size = self.size.div_ceil(4)
                }
                rows => break (rows?, started.elapsed()),
            }
        };
        if rows.len() < self.size {
            self.ranges.pop();
            return Ok(Some(rows));
        }

        let bytes: usize = rows
            .iter()
            .flatten()
            .map(|value| value.parts().2.len())
            .sum();
        self.size = match time < CHUNK_TIME && bytes < CHUNK_BYTES {
            true => CHUNK_ROWS.min(self.size * 2),
            false => self.size.div_ceil(2),
        };
        let width = self.tree.columns.len();
        let is_plain = |row: &Vec<Value>| row.iter().take(width).all(is_easy_to_write);
        let last = rows.iter().rposition(is_plain).unwrap_or(rows.len() - 1);
        rows.truncate(last + 1);
        let stop = rows[last].get(..width).unwrap_or_default();
        if !self.stops.insert(FixedState::default().hash_one(stop)) {
            return Err(Fault::Refused(
                "reading it in order comes back to the same entry".to_owned(),
            ));
        }
        self.ranges = self.tree.ranges_after(stop);
        Ok(Some(rows))
    }
}

/// Whether `value` makes a simple and exact literal, for the seek to the next chunk. A blob may
/// really be text that is not UTF-8, and each control character needs a `char()` term of its own.
fn is_easy_to_write(value: &Value) -> bool {
    !matches!(value, Value::Blob(_)) && !value.text().contains(|c: char| c.is_ascii_control())
}

/// `value` as SQL. SQLite may parse a decimal literal as a neighbouring float, so a float is
/// written exactly, as an integer scaled by powers of two.
fn literal(value: &Value) -> String {
    let mut real = match value {
        Value::Real(real) if real.is_finite() => *real,
        _ => return format!("{value:?}"),
    };
    const STEP: f64 = 1024.0;
    let mut scale = String::new();
    while real.fract() != 0.0 {
        (real, scale) = (real * STEP, format!("{scale} / {STEP}"));
    }
    while real.abs() >= i64::MAX as f64 {
        (real, scale) = (real / STEP, format!("{scale} * {STEP}"));
    }
    format!("({} * 1.0{scale})", real as i64)
}
