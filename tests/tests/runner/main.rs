//! The macro and the runner, from the outside.

mod attribute;
mod builder;
mod empty_passes;
mod false_alarms;
mod persistence;
mod reports;

use query_integrity::{Queries, Relation, Test};
use query_integrity_tests::{Filter, leaves};

fn test(relation: Relation) -> Test {
    Test::new(format!("search::{relation}"), relation).seed(1)
}

fn filters() -> Queries<Filter> {
    Queries::new(leaves())
        .and(Filter::and)
        .or(Filter::or)
        .not(Filter::not)
}
