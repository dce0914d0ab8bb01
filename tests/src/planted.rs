//! Each planted bug, with the relation that shows it and the size of its smallest example.

use query_integrity::Relation::{self, *};
use query_integrity::{Failure, FailureKind, Test};

use crate::{Catalog, Filter, Product, Shop, SqliteShop, shop, sqlite_shop, subject};

/// The number of conditions in the longest query, and the number of products.
pub type Size = (usize, usize);

/// A shop with one bug in it.
pub struct Planted {
    /// The shop and the bug.
    pub name: String,
    /// A relation that the bug breaks.
    pub relation: Relation,
    /// No failing check of that relation is smaller.
    pub smallest: Size,
    /// Makes the shop.
    pub shop: Box<dyn Fn() -> Box<dyn Catalog>>,
}

impl Planted {
    /// Tests the shop with the default settings.
    pub fn find(&self, seed: u64) -> Option<Failure> {
        let failure = Test::new(&self.name, self.relation.clone())
            .seed(seed)
            .try_run(|| subject((self.shop)()))
            .err();
        failure.filter(|failure| failure.kind() == FailureKind::Violation)
    }
}

/// The size of the example in a report.
pub fn size(failure: &Failure) -> Size {
    (
        failure.conditions(),
        failure.to_string().matches("Product {").count(),
    )
}

/// All the bugs of both shops.
pub fn all() -> Vec<Planted> {
    let in_memory = {
        use shop::Bug::*;
        [
            (NegatedRangeLosesBoundary, Partition, (1, 1)),
            (NegatedRangeKeepsBoundary, Not, (1, 1)),
            (UnratedLostUnderNot, Partition, (1, 1)),
            (WrongDeMorgan, Equal, (2, 1)),
            (TagListsConcatenated, Algebra, (2, 1)),
            (CacheKeyWithoutRating, Not, (1, 1)),
            (PagingSkipsTies, Routes, (1, 3)),
            (LooserLimitWins, Subset, (2, 1)),
            (RepeatedBranchDropped, Subset, (4, 1)),
            (NestedNegationLost, Algebra, (3, 1)),
            (OrCountedTwice, Count, (2, 1)),
            (TagsCaseSensitive, Rule("ignores_case".into()), (1, 1)),
        ]
    };
    let in_sqlite = {
        use sqlite_shop::Bug::*;
        [
            (NegatedRangeLosesBoundary, Partition, (1, 1)),
            (NullUnderNot, Partition, (1, 1)),
            (OrWithoutParentheses, Subset, (3, 1)),
            (NotWithoutParentheses, Equal, (2, 1)),
            (JoinRepeatsProducts, Algebra, (2, 1)),
            (CacheKeyWithoutParameters, Not, (1, 1)),
            (PagingSkipsTies, Routes, (1, 3)),
            (BothTagsOnOneRow, Algebra, (2, 1)),
            (CountSkipsNull, Count, (1, 1)),
            (NegationInsideExists, Not, (1, 1)),
            (ParametersOutOfOrder, Equal, (2, 1)),
            (TighterLimitWins, Subset, (2, 1)),
        ]
    };
    let in_memory = in_memory.map(|(bug, relation, smallest)| Planted {
        name: format!("memory::{bug:?}"),
        relation,
        smallest,
        shop: Box::new(move || Box::new(Shop::default().with(bug))),
    });
    let in_sqlite = in_sqlite.map(|(bug, relation, smallest)| Planted {
        name: format!("sqlite::{bug:?}"),
        relation,
        smallest,
        shop: Box::new(move || Box::new(SqliteShop::default().with(bug))),
    });
    in_memory.into_iter().chain(in_sqlite).collect()
}

impl Catalog for Box<dyn Catalog> {
    fn stock(&mut self, products: Vec<Product>) {
        (**self).stock(products);
    }

    fn search(&mut self, filter: &Filter) -> Vec<u32> {
        (**self).search(filter)
    }

    fn search_by_pages(&mut self, filter: &Filter) -> Vec<u32> {
        (**self).search_by_pages(filter)
    }

    fn count(&mut self, filter: &Filter) -> usize {
        (**self).count(filter)
    }
}
