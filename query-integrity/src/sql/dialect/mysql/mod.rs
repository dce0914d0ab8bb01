//! The dialect of MySQL and MariaDB. It has no catalogue queries and no audit, since it is used
//! only on scratch tables.

mod errors;
mod escape;

use super::{Hints, Liberty, Profile, Settings};
use crate::sql::Value;

pub(super) static PROFILE: Profile = Profile {
    name: "mysql",
    version: "SELECT version()",
    identity: "SELECT @@innodb_version",
    templates: include_str!("templates.txt"),
    errors: errors::ERRORS,

    // MySQL accepts a value of any type anywhere, but its manual leaves the result of many such
    // mixtures undefined.
    is_loose: false,
    has_bare_columns: false,
    transaction_outlives_an_error: true,
    liberties: &LIBERTIES,
    every_type: "SELECT 1, 2.50, 1e30, 'NULL', '', TRUE, DATE '2020-01-01', x'61', NULL",

    hints: Some(Hints {
        no_index: "USE INDEX ()",
        index: "FORCE INDEX",
        brackets: ["(", ")"],
    }),
    planner_routes: |_| Vec::new(),
    switches: &SWITCHES,
    explain: "EXPLAIN FORMAT=TRADITIONAL",
    plan_step,

    existing: None,

    scratch: Settings {
        for_safety: &[],
        // The server's own defaults might cut answers short, or store another value than was given.
        optional: &[
            "SET NAMES utf8mb4",
            "SET sql_mode = 'TRADITIONAL'",
            "SET autocommit = 1, sql_safe_updates = 0, sql_select_limit = 1000000000",
        ],
        has_time_limit: false,
    },
    integrity_check: None,
    contents: Some("SHOW TABLES"),
    is_last_row_id: |_| false,
    undo,
    is_shared: false,
    neighbours: Some("SHOW DATABASES"),
    escape: escape::escape,
};

const USUAL_PLANS: &str = "SET optimizer_switch = DEFAULT";

/// The first five are for both servers, the next four for MySQL, and the last three for MariaDB.
#[rustfmt::skip]
const SWITCHES: [[&str; 3]; 12] = [
    ["no semijoin", "SET optimizer_switch = 'semijoin=off'", USUAL_PLANS],
    ["subqueries row by row", "SET optimizer_switch = 'semijoin=off,materialization=off'", USUAL_PLANS],
    ["no first match", "SET optimizer_switch = 'firstmatch=off,materialization=off'", USUAL_PLANS],
    ["views not merged", "SET optimizer_switch = 'derived_merge=off'", USUAL_PLANS],
    ["plain index reads", "SET optimizer_switch = 'index_condition_pushdown=off,index_merge=off'", USUAL_PLANS],
    ["no hash join", "SET optimizer_switch = 'block_nested_loop=off'", USUAL_PLANS],
    ["batched keys", "SET optimizer_switch = 'mrr=on,mrr_cost_based=off,batched_key_access=on'", USUAL_PLANS],
    ["subqueries as joins", "SET optimizer_switch = 'subquery_to_derived=on'", USUAL_PLANS],
    ["nothing pushed down", "SET optimizer_switch = 'derived_merge=off,derived_condition_pushdown=off'", USUAL_PLANS],
    ["no join buffer", "SET join_cache_level = 0", "SET join_cache_level = DEFAULT"],
    ["hash join", "SET join_cache_level = 4", "SET join_cache_level = DEFAULT"],
    ["no rewriting", "SET optimizer_switch = 'table_elimination=off,exists_to_in=off,condition_pushdown_for_derived=off,condition_pushdown_for_subquery=off,condition_pushdown_from_having=off,subquery_cache=off'", USUAL_PLANS],
];

const LIBERTIES: [Liberty; 2] = [
    Liberty {
        name: "the default collation",
        query: "SELECT concat(@@collation_connection, ' ', @@collation_database)",
        usual: None,
        features: &[&[Liberty::TEXT]],
    },
    Liberty {
        name: "the conversions that MySQL and MariaDB each define for themselves",
        query: "SELECT if(version() LIKE '%MariaDB%', 'MariaDB', 'MySQL')",
        usual: None,
        features: &[&[
            "CAST",
            "mixed types",
            "unsigned",
            "bit operator",
            "date",
            "large number",
            "function",
            "floating point",
        ]],
    },
];

/// The kind of select, the table, how it is read and by which index, and the remarks.
fn plan_step(row: &[Value]) -> Option<String> {
    let words = row.iter().map(Value::text);
    // Leave out the numbers, which are estimates.
    let words = words.filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()));
    Some(Vec::from_iter(words).join(" "))
}

fn undo(words: &[&str]) -> Vec<String> {
    match words {
        ["SET", name, "=", ..] => vec![format!("SET {name} = DEFAULT")],
        _ => Vec::new(),
    }
}
