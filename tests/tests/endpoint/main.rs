//! `Endpoint`, on an API in memory. `examples/tracker` has a real application.

mod api;
mod contents;
mod live;
mod manners;
mod more_relations;
mod reports;
mod servers;
mod stored;
mod unchecked;

use query_integrity::{FailureKind, Relation, Subject, Summary, Test};

/// The least description of the API: its rows and two filters, on generated data with writes.
macro_rules! endpoint {
    ($quirks:expr) => {
        query_integrity::Endpoint::on($crate::api::Api::new($quirks))
            .get(|api, (), p: $crate::api::Params| api.list(&p))
            .items(|page| &page.rows, |row| row.id)
            .data(
                proptest::collection::vec($crate::api::row(), 0..10),
                $crate::api::Api::load,
            )
            .writes($crate::api::write(), $crate::api::Api::apply)
            .filter("tag", 0..3u8, |p, tag| p.tag = Some(tag))
            .filter("below", 0..5u8, |p, below| p.below = Some(below))
            .means(|row, below| row.rank < below)
            .limit(20, |p, n| p.limit = Some(n))
    };
}
use endpoint;

fn test(relation: Relation) -> Test {
    Test::new(format!("list::{relation}"), relation).seed(1)
}

#[track_caller]
fn passes(relation: Relation, subject: impl Subject) -> Summary {
    test(relation).cases(40).try_run(|| subject).unwrap()
}

/// Returns the report.
#[track_caller]
fn fails(relation: Relation, subject: impl Subject, words: &str) -> String {
    let failure = test(relation).try_run(|| subject).unwrap_err();
    assert!(
        failure.kind() == FailureKind::Violation && failure.to_string().contains(words),
        "{failure}"
    );
    failure.to_string()
}
