//! SQLite's dialect.

pub(super) mod audit;
pub(super) mod catalog;
mod errors;
pub(in crate::sql) mod lexer;
pub(super) mod schema;

use super::{Existing, Hints, Liberty, Profile, Settings};

pub(super) static PROFILE: Profile = Profile {
    name: "sqlite",
    version: "SELECT sqlite_version()",
    identity: "SELECT sqlite_version()",
    templates: include_str!("templates.txt"),
    errors: errors::ERRORS,

    is_loose: true,
    has_bare_columns: true,
    transaction_outlives_an_error: true,
    liberties: &LIBERTIES,
    every_type: "SELECT 1, 2.0, 0.1234567, 1e100, 'NULL', '', x'61', NULL",

    hints: Some(Hints {
        no_index: "NOT INDEXED",
        index: "INDEXED BY",
        brackets: ["", ""],
    }),
    planner_routes: |_| Vec::new(),
    switches: &[],
    explain: "EXPLAIN QUERY PLAN",
    plan_step: |row| Some(row.last()?.text().to_owned()),

    existing: Some(EXISTING),

    scratch: Settings {
        for_safety: &[],
        optional: &[],
        has_time_limit: false,
    },
    integrity_check: Some("PRAGMA integrity_check"),
    contents: Some("SELECT name FROM sqlite_master"),
    is_last_row_id,
    undo,
    is_shared: false,
    neighbours: None,
    escape: |sql, _| lexer::escape(sql).map(str::to_owned),
};

const EXISTING: Existing = Existing {
    null_safe: &["IS", "IS NOT"],
    containment: &[],
    string: lexer::string,
    listing: catalog::LISTING,
    one_row_in: |table, step| {
        Some(format!(
            "NOT INDEXED WHERE {} % {step} = 1",
            table.rowid.as_ref()?
        ))
    },
    shortened: |value, most| {
        format!(
            "CASE WHEN length({value}) > {most} THEN substr({value}, 1, {most}) ELSE {value} END"
        )
    },
    lets_writers_in: Some(("PRAGMA journal_mode", "wal")),
    read_only: Settings {
        for_safety: &["PRAGMA query_only = ON"],
        optional: &[],
        has_time_limit: false,
    },
    transaction: None,
    snapshot: "BEGIN",
};

const LIBERTIES: [Liberty; 3] = [
    Liberty {
        name: "the text of a real with many digits",
        query: "SELECT (0.1 + 0.2) || ' ' || (1.0 / 3) || ' ' || 9007199254740992.0 || ' ' || 1e100 || ' ' || 1e999",
        usual: None,
        features: &[
            &["inexact real", "division", "large number"],
            &[
                "text affinity",
                "CAST",
                "concatenation",
                "LIKE",
                "GLOB",
                "full-text table",
                "function",
                "JSON",
                "length",
                "ordered aggregate",
            ],
        ],
    },
    Liberty {
        name: "LIKE and GLOB on a blob",
        query: "SELECT CAST(x'61' LIKE 'a' AS TEXT)",
        usual: None,
        features: &[&["LIKE", "GLOB"], &["blob", "CAST"]],
    },
    Liberty {
        name: "a negative zero in a numeric column",
        // SQLite 3.53 stores the integer 0, and 3.55 a real. Only a table shows which, so any two
        // versions are taken to differ.
        query: "SELECT sqlite_version()",
        usual: None,
        features: &[&["negative zero", "sign"]],
    },
];

/// Once a table has the largest row id, SQLite gives new rows random ones.
fn is_last_row_id(literal: &str) -> bool {
    let number = literal.trim_matches(['\'', ' ']).parse::<f64>();
    number.is_ok_and(|number| number.abs() >= i64::MAX as f64)
}

fn undo(words: &[&str]) -> Vec<String> {
    match words {
        ["PRAGMA", name, "=", "ON"] => vec![format!("PRAGMA {name} = OFF")],
        ["PRAGMA", name, "=", _] => vec![format!("PRAGMA {name} = ON")],
        ["ANALYZE"] => ["stat1", "stat4"]
            .map(|name| format!("DROP TABLE IF EXISTS sqlite_{name}"))
            .into(),
        _ => Vec::new(),
    }
}
