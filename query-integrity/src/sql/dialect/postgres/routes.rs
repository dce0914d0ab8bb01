//! Steers PostgreSQL's planner.

use crate::sql::dialect::PlannerRoute;

/// PostgreSQL has no hints, so its routes take plans away from the planner.
const PLANNER_ROUTES: [(&str, &[&str]); 4] = [
    (
        "no index",
        &[
            "indexscan",
            "indexonlyscan",
            "bitmapscan",
            "partition_pruning",
        ],
    ),
    ("index scan", &["seqscan", "bitmapscan"]),
    ("bitmap scan", &["seqscan", "indexscan", "indexonlyscan"]),
    ("index scan, no sort", &["seqscan", "sort", "hashagg"]),
];
const JOIN_ROUTES: [(&str, &[&str]); 3] = [
    ("nested loop", &["hashjoin", "mergejoin", "seqscan"]),
    ("hash join", &["nestloop", "mergejoin"]),
    ("merge join", &["nestloop", "hashjoin"]),
];

pub(super) fn planner_routes(has_joins: bool) -> Vec<PlannerRoute> {
    let route = |&(name, plans): &(&'static str, &[&str])| PlannerRoute {
        name,
        before: plans
            .iter()
            .map(|plan| format!("SET enable_{plan} = off"))
            .collect(),
        after: plans
            .iter()
            .map(|plan| format!("RESET enable_{plan}"))
            .collect(),
    };
    PLANNER_ROUTES
        .iter()
        .chain(JOIN_ROUTES.iter().filter(|_| has_joins))
        .map(route)
        .collect()
}
