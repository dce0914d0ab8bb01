//! The runner's time per query beside the same check written by hand in proptest, and how the
//! time to compare results grows with their size.

use std::time::Instant;

use proptest::prelude::*;
use query_integrity::{Queries, Relation, Subject, Test};
use query_integrity_tests::{Catalog, Filter, Product, Shop, leaves, plain, subject};

/// The least of several tries, which is the one least disturbed by other processes.
fn nanoseconds_per(mut run: impl FnMut() -> u64) -> f64 {
    let time = |_| {
        let started = Instant::now();
        let units = run();
        started.elapsed().as_nanos() as f64 / units as f64
    };
    (0..5).map(time).fold(f64::MAX, f64::min)
}

/// Answers at once, so that nothing but the checking is timed.
struct Instantaneous;

impl Catalog for Instantaneous {
    fn stock(&mut self, _: Vec<Product>) {}

    fn search(&mut self, filter: &Filter) -> Vec<u32> {
        fn finds_all(filter: &Filter) -> bool {
            match filter {
                Filter::And(a, b) => finds_all(a) && finds_all(b),
                Filter::Or(a, b) => finds_all(a) || finds_all(b),
                Filter::Not(a) => !finds_all(a),
                _ => true,
            }
        }
        (0..if finds_all(filter) { 10 } else { 0 }).collect()
    }

    fn search_by_pages(&mut self, filter: &Filter) -> Vec<u32> {
        self.search(filter)
    }

    fn count(&mut self, filter: &Filter) -> usize {
        self.search(filter).len()
    }
}

fn on_fixed_data(shop: impl Catalog) -> impl Subject {
    Queries::new(leaves())
        .and(Filter::and)
        .or(Filter::or)
        .not(Filter::not)
        .on(shop)
        .run(|shop, filter| shop.search(&filter))
}

fn compare<C: Catalog>(name: &str, shop: fn() -> C, restock: bool) {
    for relation in [Relation::Not, Relation::Subset, Relation::Equal] {
        let test = || Test::new(name, relation.clone()).seed(1).cases(2000);
        let ours = nanoseconds_per(|| {
            let summary = if restock {
                test().try_run(|| subject(shop()))
            } else {
                test().try_run(|| on_fixed_data(shop()))
            };
            summary.unwrap().queries
        });
        let by_hand = nanoseconds_per(|| plain::check(shop(), &relation, restock, 12_000, 1).0);
        println!(
            "| {name} | {relation} | {ours:.0} | {by_hand:.0} | {:.2} |",
            ours / by_hand
        );
    }
}

/// The time per query when each gives `rows` rows, in an order of its own.
fn on_large_results(rows: u64) -> f64 {
    let orders =
        [1, 7919].map(|stride| (0..rows).map(|row| row * stride % rows).collect::<Vec<_>>());
    nanoseconds_per(|| {
        let subject = Queries::new(Just(()))
            .on(orders.clone())
            .run(|orders, ()| orders[0].clone())
            .route("other", |orders, ()| orders[1].clone());
        Test::new("large", Relation::Routes)
            .seed(1)
            .cases(2)
            .try_run(|| subject)
            .unwrap()
            .queries
    })
}

fn main() {
    println!("| subject | relation | ns per query | by hand | ratio |\n|---|---|---|---|---|");
    compare("answers at once", || Instantaneous, false);
    compare("shop, fixed data", Shop::sample, false);
    compare("shop, generated data", Shop::default, true);
    let [small, large] = [100_000, 1_000_000].map(on_large_results);
    println!(
        "\n100,000 rows: {:.1} ms a query; 1,000,000 rows: {:.1} ms; ratio {:.1}",
        small / 1e6,
        large / 1e6,
        large / small
    );
}
