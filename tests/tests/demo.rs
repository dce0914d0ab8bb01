//! A test that fails on purpose, to show a report: `cargo test --test demo -- --ignored`.

use query_integrity::{Queries, Subject, metamorphic};
use query_integrity_tests::shop::Bug;
use query_integrity_tests::{Filter, Shop, leaves};

#[metamorphic(not, subset, equal)]
#[ignore = "fails on purpose"]
fn planted() -> impl Subject {
    Queries::new(leaves())
        .and(Filter::and)
        .or(Filter::or)
        .not(Filter::not)
        .on(Shop::sample().with(Bug::LooserLimitWins))
        .run(|shop, filter| shop.search(&filter))
}
