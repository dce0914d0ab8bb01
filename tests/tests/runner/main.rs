//! The macro and the runner, from the outside.

mod attribute;
mod builder;
mod empty_passes;
mod false_alarms;
mod persistence;
mod reports;
mod silent_passes;

use query_integrity::{FailureKind, Queries, Relation, Subject, Test};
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

/// Returns the report.
#[track_caller]
fn assert_fails(
    relation: Relation,
    subject: impl Subject,
    kind: FailureKind,
    words: &str,
) -> String {
    let failure = test(relation).try_run(|| subject).unwrap_err();
    assert!(
        failure.kind() == kind && failure.to_string().contains(words),
        "{:?}: {failure}",
        failure.kind()
    );
    failure.to_string()
}
