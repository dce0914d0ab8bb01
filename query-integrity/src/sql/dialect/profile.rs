//! What a dialect tells the rest of the crate.

use super::Table;
use super::errors::ErrorTable;
use crate::sql::Value;

pub(in crate::sql) struct Profile {
    /// The `engine` of a finding file.
    pub(in crate::sql) name: &'static str,
    /// The query for the engine's version.
    pub(in crate::sql) version: &'static str,
    /// A query that succeeds only in the dialect's original engine, and not in another engine that
    /// speaks the dialect.
    pub(in crate::sql) identity: &'static str,
    /// What it adds to the shared templates.
    pub(super) templates: &'static str,
    pub(in crate::sql) errors: ErrorTable,

    /// A value of any type may stand anywhere.
    pub(in crate::sql) is_loose: bool,
    /// `HAVING` may use a column that is not grouped by.
    pub(in crate::sql) has_bare_columns: bool,
    /// A transaction can go on after a statement in it was refused.
    pub(in crate::sql) transaction_outlives_an_error: bool,
    pub(in crate::sql) liberties: &'static [Liberty],
    /// A query for one row with a value of each type, which shows the form that a driver gives them.
    pub(in crate::sql) every_type: &'static str,

    pub(in crate::sql) hints: Option<Hints>,
    /// The routes that steer the planner by settings, given whether the query has a join.
    pub(in crate::sql) planner_routes: fn(bool) -> Vec<PlannerRoute>,
    /// Settings that change the plan: a name, the statement that makes one, and that which takes it
    /// back. Each that the engine accepts is a route on scratch tables.
    pub(in crate::sql) switches: &'static [[&'static str; 3]],
    /// What goes before a query to ask for its plan.
    pub(in crate::sql) explain: &'static str,
    /// Reads one row of a plan, if it is a step.
    pub(in crate::sql) plan_step: fn(&[Value]) -> Option<String>,

    /// `None` for a dialect that works only with scratch tables.
    pub(in crate::sql) existing: Option<Existing>,

    /// The settings of a session with scratch tables.
    pub(in crate::sql) scratch: Settings,
    /// A query that gives `ok`, or else says what is damaged.
    pub(in crate::sql) integrity_check: Option<&'static str>,
    /// Where scratch tables need a database of their own, the query for what is in it.
    pub(in crate::sql) contents: Option<&'static str>,
    /// Whether storing this literal as a row id may make the engine draw later ones at random.
    pub(in crate::sql) is_last_row_id: fn(&str) -> bool,
    /// Takes the first words of a statement other than `CREATE`, and gives those that undo it.
    pub(in crate::sql) undo: fn(&[&str]) -> Vec<String>,
    /// A finding is replayed in a transaction that is rolled back, since others share the database.
    pub(in crate::sql) is_shared: bool,
    /// The query for the names of the server's other databases, in an engine that cannot roll back
    /// what a finding does to them.
    pub(in crate::sql) neighbours: Option<&'static str>,
    /// The word with which a finding's statement would reach beyond scratch space. It is given the
    /// names that `neighbours` found.
    pub(in crate::sql) escape: fn(&str, &[String]) -> Option<String>,
}

/// What it takes to check the user's own tables.
pub(in crate::sql) struct Existing {
    /// The comparisons that take `NULL` as a value.
    pub(in crate::sql) null_safe: &'static [&'static str],
    /// The operators on arrays, JSON, ranges and shapes that an index may answer.
    pub(in crate::sql) containment: &'static [&'static str],
    /// Writes a string as a literal, on one line.
    pub(in crate::sql) string: fn(&str) -> String,
    /// The query for all tables and views. A row has the name; 1 if it is part of checking the whole
    /// database; `table`, `view` or `catalogue`; 1 if it reads a foreign table; and other spellings of the name.
    pub(in crate::sql) listing: &'static str,
    /// What follows a table's name to give about one row in this many, without reading every column.
    pub(in crate::sql) one_row_in: fn(&Table, i64) -> Option<String>,
    /// The expression cut to this many characters.
    pub(in crate::sql) shortened: fn(&str, usize) -> String,
    /// For an engine in which a reader blocks writers: a query, and the answer that means that this
    /// database does not block them.
    pub(in crate::sql) lets_writers_in: Option<(&'static str, &'static str)>,
    /// The settings of a session on the user's data.
    pub(in crate::sql) read_only: Settings,
    /// The statement that begins a transaction around each query. It is for an engine whose
    /// sessions a pooler may share, where `read_only` must be set for one transaction at a time.
    pub(in crate::sql) transaction: Option<&'static str>,
    /// Begins a transaction whose queries all see the same data.
    pub(in crate::sql) snapshot: &'static str,
}

/// A matter in which two correct engines of the dialect may differ.
pub(in crate::sql) struct Liberty {
    pub(in crate::sql) name: &'static str,
    /// Gives one text, which shows what an engine has chosen.
    pub(in crate::sql) query: &'static str,
    /// The text that rewrites take for granted, if any do. In an engine that gives another, they are not used.
    pub(in crate::sql) usual: Option<&'static str>,
    /// It may affect a case that has at least one feature from each of these lists.
    pub(in crate::sql) features: &'static [&'static [&'static str]],
}

impl Liberty {
    /// In `features`, stands for a case that has any string in it. Strings are too common to be
    /// recorded as a feature of a finding.
    pub(in crate::sql) const TEXT: &str = "any text";
}

pub(in crate::sql) struct Settings {
    /// Without these, we might harm the user's data or server.
    pub(in crate::sql) for_safety: &'static [&'static str],
    pub(in crate::sql) optional: &'static [&'static str],
    /// They make the server itself give a statement up at our time limit.
    pub(in crate::sql) has_time_limit: bool,
}

/// The words after a table's name that say how to read it.
pub(in crate::sql) struct Hints {
    pub(in crate::sql) no_index: &'static str,
    /// The name of an index follows, between `brackets`.
    pub(in crate::sql) index: &'static str,
    pub(super) brackets: [&'static str; 2],
}

impl Hints {
    pub(in crate::sql) fn through(&self, index: &str) -> String {
        let [open, close] = self.brackets;
        format!("{} {open}{index}{close}", self.index)
    }
}

/// Statements around a query that give it another plan.
pub(in crate::sql) struct PlannerRoute {
    pub(in crate::sql) name: &'static str,
    pub(in crate::sql) before: Vec<String>,
    pub(in crate::sql) after: Vec<String>,
}
