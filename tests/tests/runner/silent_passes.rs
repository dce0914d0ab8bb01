//! Wrong subjects that could get through unnoticed.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use proptest::prelude::*;
use query_integrity::{Claim, Failure, FailureKind, Queries, Relation, Subject, Validator};
use query_integrity_tests::{Catalog, Filter, Shop, leaves, product};

use crate::{assert_fails, filters, test};

#[test]
fn a_wrong_answer_on_our_own_data_is_a_failure_even_if_it_does_not_come_back() {
    let mut calls = 0;
    let subject = filters()
        .on(Shop::default())
        .data(prop::collection::vec(product(), 5..9), Shop::stock)
        .run(|shop, filter| shop.search(&filter))
        .route("again", move |shop, filter| {
            calls += 1;
            [
                shop.search(&filter),
                // The first may be put down to another test, and then this one goes on alone.
                Vec::from_iter((calls % 500 == 40).then_some(99)),
            ]
            .concat()
        });
    let report = assert_fails(
        Relation::Routes,
        subject,
        FailureKind::Violation,
        "seen once",
    );
    assert!(
        report.contains("only in `A via again`: 99") && report.contains("Product {"),
        "{report}"
    );
}

/// The rows `0..size`, in pages of two. `order` arranges them before each page and each whole list.
fn paged(
    order: impl Fn(u64, &mut [u32]) + Copy + 'static,
    is_main_sorted: bool,
) -> Queries<
    u32,
    u32,
    u64,
    query_integrity::state::Blocking,
    query_integrity::state::Runs<u64, u32, u32>,
> {
    let list = move |clock: &mut u64, size: u32| {
        *clock += 1;
        let mut rows = Vec::from_iter(0..size);
        order(*clock, &mut rows);
        rows
    };
    Queries::new(2..30u32)
        .on(0)
        .run(move |clock, size| {
            if is_main_sorted {
                list(clock, size)
            } else {
                Vec::from_iter(0..size)
            }
        })
        .route("pages", move |clock, size| {
            let page = |skip| list(clock, size).into_iter().skip(skip).take(2);
            Vec::from_iter((0..size as usize).step_by(2).flat_map(page))
        })
}

fn shuffled(clock: u64, rows: &mut [u32]) {
    let mix = |x: u64| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    rows.sort_by_key(|&row| mix(mix(mix(clock) + u64::from(row))));
}

#[test]
fn paging_over_an_unstable_order_fails_on_data_that_is_not_ours() {
    assert_fails(
        Relation::Routes,
        paged(shuffled, false),
        FailureKind::Violation,
        "`.confirm(..)` switches this rule off",
    );
    let confirmed = || paged(shuffled, false).confirm(1, Duration::ZERO);
    let summary = test(Relation::Routes).cases(8).try_run(confirmed).unwrap();
    assert!(
        summary.warnings[0].contains("answers that changed"),
        "{summary:?}"
    );
}

#[test]
fn a_writer_that_only_moves_rows_within_the_order_raises_no_alarm() {
    let one_to_the_end =
        |clock: u64, rows: &mut [u32]| rows.rotate_left(clock as usize % rows.len());
    for order in [shuffled, one_to_the_end] {
        let summary = test(Relation::Routes)
            .cases(8)
            .try_run(|| paged(order, true))
            .unwrap();
        assert!(summary.skipped > 0, "{summary:?}");
    }
}

#[test]
fn every_count_is_checked() {
    for wrong in [1, 2] {
        let count = |number| {
            move |shop: &mut Shop, filter: Filter| {
                shop.count(&filter) + usize::from(number == wrong)
            }
        };
        let subject = filters()
            .on(Shop::sample())
            .run(|shop, filter| shop.search(&filter))
            .count(count(1))
            .count(count(2));
        assert_fails(
            Relation::Count,
            subject,
            FailureKind::Violation,
            &format!("count of A via .count number {wrong}"),
        );
    }
}

#[test]
fn routes_and_rules_of_one_name_get_a_warning_and_are_all_checked() {
    let subject = |limit| {
        let same = || leaves().prop_map(|filter| Claim::same(filter.clone(), filter));
        filters()
            .rule("mine", same())
            .rule("mine", same())
            .on(Shop::sample())
            .run(|shop, filter| shop.search(&filter))
            .route("pages", |shop, filter| shop.search_by_pages(&filter))
            .route("pages", move |shop, filter| {
                Vec::from_iter(shop.search(&filter).into_iter().take(limit))
            })
    };
    let warnings = test(Relation::Routes)
        .cases(4)
        .try_run(|| subject(usize::MAX))
        .unwrap()
        .warnings;
    assert!(
        warnings[0].starts_with("two routes are named `pages`")
            && warnings[1].starts_with("two rules are named `mine`"),
        "{warnings:?}"
    );
    assert_fails(
        Relation::Routes,
        subject(1),
        FailureKind::Violation,
        "`A via pages (2)`",
    );
}

#[test]
fn subset_sees_a_connective_that_forgets_its_right_side() {
    let search = |shop: &mut Shop, filter: Filter| shop.search(&filter);
    let or = Queries::new(leaves())
        .or(|left, _| left)
        .on(Shop::sample())
        .run(search);
    assert_fails(
        Relation::Subset,
        or,
        FailureKind::Violation,
        "a row of `B` is missing from `A or B`",
    );
    let and = Queries::new(leaves())
        .and(|left, _| left)
        .on(Shop::sample())
        .run(search);
    assert_fails(
        Relation::Subset,
        and,
        FailureKind::Violation,
        "a row of `A and B` is missing from `B`",
    );
}

#[test]
fn equal_soon_says_that_the_connectives_allow_no_rewrite() {
    let loads = Rc::new(Cell::new(0));
    let counted = loads.clone();
    let subject = Queries::new(any::<u8>())
        .and(|a, b| a & b)
        .on(())
        .data(Just(()), move |(), ()| counted.set(counted.get() + 1))
        .run(|(), bits| vec![bits]);
    assert_fails(
        Relation::Equal,
        subject,
        FailureKind::NotChecked,
        "allow no rewrite",
    );
    assert!(loads.get() <= 4, "{} loads", loads.get());
}

#[test]
fn partition_suggests_unknown_only_where_that_could_be_the_cause() {
    // One `all` lacks a row, and the other subject loses one only under two negations.
    for (lacks_a_row, depth) in [(true, usize::MAX), (false, 2)] {
        let subject = filters()
            .all(|| Filter::All)
            .on(Shop::sample())
            .run(move |shop, filter| {
                let is_wrong = lacks_a_row && matches!(filter, Filter::All)
                    || format!("{filter:?}").matches("Not(").count() == depth;
                Vec::from_iter(shop.search(&filter).into_iter().skip(usize::from(is_wrong)))
            });
        let report = assert_fails(
            Relation::Partition,
            subject,
            FailureKind::Violation,
            "is missing from",
        );
        assert!(!report.contains("unknown"), "{report}");
    }
}

#[test]
fn a_panic_is_reported_wherever_the_subject_has_it() {
    let search = |shop: &mut Shop, filter: Filter| shop.search(&filter);
    let panics = |failure: Failure| {
        assert!(
            failure.kind() == FailureKind::Panic && failure.to_string().contains("oops"),
            "{failure}"
        )
    };

    // Some of the first queries only look for a boundary, and belong to no check.
    for fatal in 0..30 {
        let mut calls = 0..;
        let subject = filters().on(Shop::sample()).run(move |shop, filter| {
            assert!(calls.next() != Some(fatal), "oops");
            shop.search(&filter)
        });
        panics(
            test(Relation::Not)
                .seed(fatal)
                .try_run(|| subject)
                .unwrap_err(),
        );
    }

    let strategy = (0..99u32).prop_map(|price| {
        if price < 90 {
            Filter::PriceBelow(price)
        } else {
            panic!("oops")
        }
    });
    panics(
        test(Relation::Not)
            .try_run(|| {
                Queries::new(strategy)
                    .not(Filter::not)
                    .on(Shop::sample())
                    .run(search)
            })
            .unwrap_err(),
    );

    struct Fragile;
    impl Validator<u32> for Fragile {
        fn disjoint(&self, _: &[u32], _: &[u32]) -> bool {
            panic!("oops")
        }
    }
    panics(
        test(Relation::Not)
            .try_run(|| filters().on(Shop::sample()).run(search).validator(Fragile))
            .unwrap_err(),
    );

    struct Brittle(Shop);
    impl Drop for Brittle {
        fn drop(&mut self) {
            panic!("oops")
        }
    }
    fn brittle() -> impl Subject {
        filters()
            .on(Brittle(Shop::sample()))
            .run(|shop, filter| shop.0.search(&filter))
    }
    panics(test(Relation::Not).cases(1).try_run(brittle).unwrap_err());
}
