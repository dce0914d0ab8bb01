//! The same checks written by hand in proptest, on plain random trees: the peer in the benchmarks.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use query_integrity::Relation;

use crate::catalog::products;
use crate::planted::Size;
use crate::{Catalog, Filter, Product, leaves};

fn trees() -> impl Strategy<Value = Filter> {
    leaves().prop_recursive(3, 8, 2, |inner| {
        prop_oneof![
            (inner.clone(), inner.clone()).prop_map(|(a, b)| a.and(b)),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| a.or(b)),
            inner.prop_map(Filter::not),
        ]
    })
}

/// Runs `cases` cases, on the shop's own products unless `restock` is set. Returns the number of
/// queries sent, and the size of the shrunk failure if there is one.
pub fn check(
    shop: impl Catalog,
    relation: &Relation,
    restock: bool,
    cases: u32,
    seed: u64,
) -> (u64, Option<Size>) {
    let has_two_operands = matches!(relation, Relation::Subset | Relation::Algebra);
    let data = if restock {
        products().boxed()
    } else {
        Just(Vec::<Product>::new()).boxed()
    };
    let second = if has_two_operands {
        trees().boxed()
    } else {
        Just(Filter::All).boxed()
    };
    let (shop, queries) = (RefCell::new(shop), Cell::new(0));
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&(data, trees(), second), |(products, a, b)| {
        let shop = &mut *shop.borrow_mut();
        if restock {
            shop.stock(products);
        }
        prop_assert!(holds(shop, relation, a, b, &queries));
        Ok(())
    });
    let size = match result {
        Err(TestError::Fail(_, (products, a, b))) => {
            Some((a.conditions() + b.conditions(), products.len()))
        }
        _ => None,
    };
    (queries.get(), size)
}

fn holds(
    shop: &mut impl Catalog,
    relation: &Relation,
    a: Filter,
    b: Filter,
    queries: &Cell<u64>,
) -> bool {
    let sorted = |mut rows: Vec<u32>| {
        queries.set(queries.get() + 1);
        rows.sort_unstable();
        rows
    };
    let mut rows = |filter: &Filter| sorted(shop.search(filter));
    let set = |rows: Vec<u32>| HashSet::<u32>::from_iter(rows);
    let of_a = rows(&a);
    match relation {
        Relation::Not => set(of_a).is_disjoint(&set(rows(&a.not()))),
        Relation::Subset => {
            let of_a = set(of_a);
            set(rows(&a.clone().and(b.clone()))).is_subset(&of_a)
                && of_a.is_subset(&set(rows(&a.or(b))))
        }
        Relation::Equal => {
            let rewritten = match a {
                Filter::And(x, y) => y.not().or(x.not()).not(),
                Filter::Or(x, y) => y.not().and(x.not()).not(),
                other => other.not().not(),
            };
            of_a == rows(&rewritten)
        }
        Relation::Partition => {
            let mut parts = [of_a, rows(&a.not())].concat();
            parts.sort_unstable();
            parts == rows(&Filter::All)
        }
        Relation::Algebra => {
            let (of_a, of_b) = (set(of_a), set(rows(&b)));
            let is = |rows: Vec<u32>, wanted: HashSet<u32>| {
                rows.len() == wanted.len() && set(rows) == wanted
            };
            is(rows(&a.clone().and(b.clone())), &of_a & &of_b) && is(rows(&a.or(b)), &of_a | &of_b)
        }
        Relation::Routes => of_a == sorted(shop.search_by_pages(&a)),
        Relation::Count => of_a.len() == shop.count(&a),
        _ => match a {
            Filter::Tag(tag) => of_a == rows(&Filter::Tag(tag.to_uppercase())),
            _ => true,
        },
    }
}
