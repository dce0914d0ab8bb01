//! PostgreSQL's dialect.

pub(super) mod audit;
pub(super) mod catalog;
mod errors;
mod lexer;
mod routes;

use super::{Existing, Liberty, Profile, Settings};
use crate::sql::Value;
use crate::sql::select::OPTIMISER_OFF;

pub(super) static PROFILE: Profile = Profile {
    name: "postgres",
    version: "SHOW server_version",
    identity: "SELECT current_setting('server_version_num'), pg_catalog.pg_my_temp_schema()",
    templates: include_str!("templates.txt"),
    errors: errors::ERRORS,

    is_loose: false,
    has_bare_columns: false,
    transaction_outlives_an_error: false,
    liberties: &LIBERTIES,
    every_type: "SELECT 1, 2.0, CAST(1e30 AS FLOAT), 'NULL', '', TRUE, DATE '2020-01-01', ARRAY[1], NULL",

    hints: None,
    planner_routes: routes::planner_routes,
    // DuckDB's, which has no planner settings.
    switches: &[[
        OPTIMISER_OFF,
        "PRAGMA disable_optimizer",
        "PRAGMA enable_optimizer",
    ]],
    explain: "EXPLAIN (COSTS OFF)",
    plan_step,

    existing: Some(EXISTING),

    // Every table is then a temporary one, which the server removes however the session ends.
    scratch: Settings {
        for_safety: &["SET search_path = pg_temp", "SET statement_timeout = '10s'"],
        optional: &["SET jit = off"],
        has_time_limit: true,
    },
    integrity_check: None,
    contents: None,
    is_last_row_id: |_| false,
    undo,
    is_shared: true,
    neighbours: None,
    escape: |sql, _| lexer::escape(sql).map(str::to_owned),
};

const EXISTING: Existing = Existing {
    null_safe: &["IS DISTINCT FROM"],
    containment: &["@>", "<@", "&&"],
    string: lexer::string,
    listing: catalog::LISTING,
    one_row_in: |_, step| {
        Some(format!(
            "TABLESAMPLE BERNOULLI (100.0 / {step}) REPEATABLE (0)"
        ))
    },
    shortened: |value, most| {
        // The hash keeps two rows apart that an indexed expression can tell apart.
        let text = format!("({value})::text");
        format!(
            "(left({text}, {most}) || CASE WHEN length({text}) > {most} THEN hashtext({text} COLLATE \"C\")::text ELSE '' END)"
        )
    },
    lets_writers_in: None,
    read_only: Settings {
        for_safety: &["SET LOCAL statement_timeout = '60s'"],
        optional: &[
            "SET LOCAL jit = off",
            // Otherwise two floats may have one text, and their rows one identity.
            "SET LOCAL extra_float_digits = 3",
            // Do not wait long for a lock: behind a migration, we would be one more in the queue
            // that blocks the table.
            "SET LOCAL lock_timeout = '5s'",
            // With these two, a scan gives its rows in the same order each time, and takes one core.
            "SET LOCAL synchronize_seqscans = off",
            "SET LOCAL max_parallel_workers_per_gather = 0",
        ],
        has_time_limit: true,
    },
    transaction: Some("BEGIN READ ONLY"),
    snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
};

const LIBERTIES: [Liberty; 6] = [
    Liberty {
        name: "the width of FLOAT and REAL",
        query: "SELECT CASE WHEN CAST(16777217 AS FLOAT) = CAST(16777216 AS FLOAT) THEN 'narrow' ELSE 'wide' END
            || CASE WHEN CAST(16777217 AS REAL) = CAST(16777216 AS REAL) THEN ' narrow' ELSE ' wide' END",
        usual: None,
        features: &[&["floating point"]],
    },
    Liberty {
        name: "the digits that DECIMAL keeps",
        query: "SELECT CAST(CAST(0.123456 AS DECIMAL) AS TEXT)",
        usual: None,
        features: &[&["decimal", "CAST"]],
    },
    Liberty {
        name: "a null within a row value",
        query: "SELECT CASE WHEN ((1, CAST(NULL AS INT)) = (1, CAST(NULL AS INT))) IS NULL THEN 'unknown' ELSE 'known' END",
        usual: Some("unknown"),
        features: &[&["row value"]],
    },
    Liberty {
        name: "the division of integers",
        query: "SELECT CASE WHEN 1 / 2 = 0 THEN 'whole' ELSE 'exact' END",
        usual: None,
        features: &[&["division"]],
    },
    Liberty {
        name: "where a sort puts nulls",
        query: "WITH r AS (SELECT 1 AS a UNION ALL SELECT NULL)
            SELECT CAST(coalesce((SELECT a FROM r ORDER BY a LIMIT 1), 0) * 10
                + coalesce((SELECT a FROM r ORDER BY a DESC LIMIT 1), 0) AS TEXT)",
        usual: None,
        features: &[&[
            "ORDER BY",
            "scalar subquery",
            "window function",
            "window frame",
            "ordered aggregate",
        ]],
    },
    Liberty {
        name: "a null in place of an array",
        query: "SELECT CASE WHEN (1 >= ALL (CAST(NULL AS INTEGER[]))) IS NULL THEN 'unknown' ELSE 'known' END
            || CASE WHEN (NULL || CAST(ARRAY[1] AS INTEGER[])) IS NULL THEN ' null' ELSE ' empty' END",
        usual: None,
        features: &[&["array", "ANY"]],
    },
];

/// Each step is followed by details, such as `Filter: ...`.
fn plan_step(row: &[Value]) -> Option<String> {
    let line = row.last()?.text().trim_start_matches([' ', '-', '>']);
    (!line.contains(": ")).then(|| line.to_owned())
}

fn undo(words: &[&str]) -> Vec<String> {
    match words {
        ["SET", name, ..] => vec![format!("RESET {name}")],
        _ => Vec::new(),
    }
}
