//! What an audit compares, and what comes of it.

mod contents;
mod session;

use std::fmt;

pub(crate) use self::contents::*;
pub(crate) use self::session::OnExisting;
use super::Adapter;
use crate::report::counted;
use crate::subject::{Fault, Gap, Why};

/// A subject on a table or a collection of the user's.
pub(crate) trait Audited: Adapter<Record = ()> {
    /// What it stores.
    fn parts(&self) -> Vec<Part>;

    /// Audits the part at this place. A fault that is a bug is damage in the table's rows.
    async fn audit(&mut self, part: usize, depth: Depth) -> Result<Audit, Fault>;

    /// What the random checks do not cover.
    fn gaps(&self) -> Vec<Gap>;
}

/// How many wrong rows an audit looks for. One is proof, and a few show the pattern.
pub(crate) const WRONG_ROWS: usize = 5;

/// One thing that a table stores: an index, or the rows themselves.
#[derive(Clone, PartialEq)]
pub(crate) struct Part {
    /// `None` for the rows.
    pub(crate) index: Option<String>,
    /// Which table it belongs to, if the subject has several, as it has with partitions.
    pub(crate) table: Option<String>,
    /// The engine keeps it for itself, so few logins may read it.
    pub(crate) is_the_engines_own: bool,
}

impl Part {
    pub(crate) const ROWS: Self = Self {
        index: None,
        table: None,
        is_the_engines_own: false,
    };

    /// The pages of a database that is one file.
    #[cfg(feature = "sql")]
    pub(crate) const FILE: Self = Self {
        is_the_engines_own: true,
        index: None,
        table: None,
    };

    pub(crate) fn index(name: &str) -> Self {
        Self {
            index: Some(name.to_owned()),
            ..Self::ROWS
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.index, &self.table) {
            (Some(index), _) => write!(f, "index {index}"),
            (None, Some(table)) => write!(f, "rows of {table}"),
            (None, None) if self.is_the_engines_own => f.write_str("pages"),
            (None, None) => f.write_str("rows"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// What can be seen in a fraction of a second.
    Quick,
    Full,
}

pub(crate) enum Audit {
    /// All of it was read and compared. It is for this many rows.
    Whole(u64),
    /// Nothing is wrong in what could be compared, which the text describes.
    Sampled(String),
    NotChecked(Why),
    Damaged(Box<Damage>),
}

impl Audit {
    pub(crate) fn unsupported(reason: impl Into<String>) -> Self {
        Self::NotChecked(Why::Unsupported(reason.into()))
    }
}

/// What is wrong with an index or with the rows.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Problem {
    Missing,
    Stale,
    Duplicates,
    #[default]
    Unreadable,
    /// One that only some engine has, as a clause: "its entries are out of order".
    Other(&'static str),
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "it lacks rows of the table, or cannot find them",
            Self::Stale => "it has entries that match no row of the table",
            Self::Duplicates => {
                "it is unique, but rows share a key; change those rows before you rebuild it"
            }
            Self::Unreadable => "it cannot be read",
            Self::Other(clause) => clause,
        })
    }
}

#[derive(Default)]
pub(crate) struct Damage {
    pub(crate) problem: Problem,
    pub(crate) rows: Vec<String>,
    /// The error, if reading ended in one.
    pub(crate) fault: Option<Fault>,
    pub(crate) proof: Option<Proof>,
    /// The command that builds the index again. `None` if the damage is in the table itself.
    pub(crate) rebuild: Option<String>,
    /// What else to know before running it.
    pub(crate) advice: Option<&'static str>,
}

/// A query that shows the damage.
pub(crate) struct Proof {
    pub(crate) label: &'static str,
    pub(crate) query: String,
    /// What it gives.
    pub(crate) outcome: String,
}

impl Proof {
    pub(crate) fn through_the_index(query: String, outcome: String) -> Self {
        Self {
            label: "through the index",
            query,
            outcome,
        }
    }

    /// `query` lists the rows that keep an index from being built, which are `count` groups.
    pub(crate) fn of_conflicts(query: String, count: u64) -> Self {
        Self {
            label: "all that have to be changed",
            query,
            outcome: counted(count, "conflict"),
        }
    }
}

impl Damage {
    pub(crate) fn in_rows(problem: Problem, mut rows: Vec<String>) -> Self {
        rows.truncate(WRONG_ROWS);
        Self {
            problem,
            rows,
            advice: match problem {
                Problem::Missing => Some(
                    "a rebuild takes the table to be right, so look at these rows first, and keep a copy of the database",
                ),
                Problem::Stale => Some(
                    "if it is the table that has lost these rows, a rebuild will not bring them back",
                ),
                _ => None,
            },
            ..Self::default()
        }
    }

    pub(crate) fn unreadable(fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..Self::default()
        }
    }

    /// Blames the index that `rebuild` builds again.
    pub(crate) fn mended_by(mut self, rebuild: String) -> Audit {
        self.rebuild = Some(rebuild);
        Audit::Damaged(self.into())
    }
}
