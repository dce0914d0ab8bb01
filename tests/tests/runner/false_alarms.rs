//! Correct subjects that look wrong for a moment.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use query_integrity::{FailureKind, Relation, Rows, Subject};
use query_integrity_tests::shop::Bug;
use query_integrity_tests::{Catalog, Filter, Product, Shop, product};

use crate::{assert_fails, filters, test};

/// A shop in which someone else sets the price of one more product before each query.
fn with_writer(shop: fn() -> Shop, price: fn(u32) -> u32) -> impl Subject {
    let find = move |(shop, clock): &mut (Shop, u32), filter: Filter| {
        *clock += 1;
        let mut other = Shop::new(vec![Product {
            price: price(*clock),
            tags: vec![],
            rating: None,
        }]);
        let mut rows = shop.search(&filter);
        rows.extend(other.search(&filter).iter().map(|_| 999));
        rows
    };
    filters()
        .on((shop(), 0))
        .run(find)
        .route("again", find)
        .count(move |system, filter| find(system, filter).len())
}

#[test]
fn a_writer_raises_no_alarm_whatever_its_rhythm() {
    let rhythms: [fn(u32) -> u32; 3] = [
        |clock| clock % 2 * 499,
        |clock| clock % 3 * 249,
        |clock| clock.wrapping_mul(clock).wrapping_mul(2_654_435_761) >> 23,
    ];
    for relation in Relation::ALL {
        let run = |rhythm| {
            test(relation.clone())
                .cases(20)
                .try_run(|| with_writer(Shop::sample, rhythm))
                .unwrap()
                .skipped
        };
        assert!(
            rhythms.map(run).iter().sum::<u64>() > 0,
            "the writer never disturbed `{relation}`"
        );
    }
}

#[test]
fn a_bug_is_still_found_beside_a_writer() {
    let subject = with_writer(
        || Shop::sample().with(Bug::LooserLimitWins),
        |clock| clock % 2 * 499,
    );
    let report = assert_fails(
        Relation::Subset,
        subject,
        FailureKind::Violation,
        "a row of `A and B` is missing from",
    );
    assert!(report.matches("PriceBelow").count() == 3, "{report}");
}

#[test]
fn cut_off_results_raise_no_alarm() {
    let subject = |limit| {
        let find = move |shop: &mut Shop, filter: Filter| {
            let mut rows = shop.search(&filter);
            // Which rows make the cut depends on the query.
            let turn = filter.conditions().min(rows.len());
            rows.rotate_left(turn);
            Rows::top(rows.into_iter().take(8), limit)
        };
        filters()
            .on(Shop::sample())
            .run(find)
            .route("pages", |shop, filter| shop.search_by_pages(&filter))
            .count(|shop, filter| shop.count(&filter))
    };
    for relation in Relation::ALL {
        test(relation.clone()).cases(40).run(|| subject(8));
    }
    assert_fails(
        Relation::Subset,
        subject(usize::MAX),
        FailureKind::Violation,
        "is missing from",
    );
}

#[test]
fn an_eventually_consistent_store_gets_time_to_settle() {
    const LAG: Duration = Duration::from_millis(5);
    #[derive(Clone, Copy)]
    enum Lag {
        Unnoticed,
        /// With the time of the last wrong answer.
        Since(Instant),
        CaughtUp,
    }
    // The store catches up only while nobody asks it anything. Until then its negations find every
    // row. A slow machine can only lengthen a pause, so no verdict here depends on its speed.
    let wrong_answers = Rc::new(Cell::new(0));
    let subject = || {
        let wrong_answers = wrong_answers.clone();
        filters()
            .on((Shop::default(), Lag::CaughtUp))
            .data(
                proptest::collection::vec(product(), 1..5),
                |store, products| *store = (Shop::new(products), Lag::Unnoticed),
            )
            .run(move |(shop, lag), filter| {
                if matches!(lag, Lag::Since(asked) if asked.elapsed() >= LAG) {
                    *lag = Lag::CaughtUp;
                }
                match (filter, *lag) {
                    (Filter::Not(_), Lag::Unnoticed | Lag::Since(_)) => {
                        wrong_answers.set(wrong_answers.get() + 1);
                        *lag = Lag::Since(Instant::now());
                        shop.search(&Filter::All)
                    }
                    (filter, _) => shop.search(&filter),
                }
            })
    };
    test(Relation::Not)
        .cases(10)
        .run(|| subject().confirm(2, LAG));
    assert!(wrong_answers.get() >= 10);
    assert_fails(
        Relation::Not,
        subject(),
        FailureKind::Violation,
        "a row is in both `A` and `not A`",
    );
}
