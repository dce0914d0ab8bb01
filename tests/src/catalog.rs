//! What the two shops have in common: products, filters, and how they are tested.

use proptest::prelude::*;
use query_integrity::{Claim, Queries, Subject};

/// A product. Its identity is its position in the list that a shop was stocked with.
#[derive(Clone, Debug)]
pub struct Product {
    /// In whole coins.
    pub price: u32,
    /// In lower case, each at most once.
    pub tags: Vec<&'static str>,
    /// `None` until someone has rated it.
    pub rating: Option<u32>,
}

/// A search.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// Every product.
    All,
    /// Cheaper than this.
    PriceBelow(u32),
    /// This price or more.
    PriceAtLeast(u32),
    /// Has this tag, in any letter case.
    Tag(String),
    /// Rated, and at least this well.
    RatingAtLeast(u32),
    /// Both.
    And(Box<Filter>, Box<Filter>),
    /// Either.
    Or(Box<Filter>, Box<Filter>),
    /// Every product that the filter does not find.
    Not(Box<Filter>),
}

impl Filter {
    /// Both.
    pub fn and(self, other: Self) -> Self {
        Self::And(self.into(), other.into())
    }

    /// Either.
    pub fn or(self, other: Self) -> Self {
        Self::Or(self.into(), other.into())
    }

    /// Every product that this filter does not find.
    #[allow(clippy::should_implement_trait)]
    pub fn not(self) -> Self {
        Self::Not(self.into())
    }

    /// How many simple filters this one is made of.
    pub fn conditions(&self) -> usize {
        match self {
            Self::All => 0,
            Self::And(a, b) | Self::Or(a, b) => a.conditions() + b.conditions(),
            Self::Not(a) => a.conditions(),
            _ => 1,
        }
    }
}

const TAGS: &[&str] = &["red", "green", "blue"];

/// Simple filters.
pub fn leaves() -> impl Strategy<Value = Filter> {
    prop_oneof![
        (0..500u32).prop_map(Filter::PriceBelow),
        (0..500u32).prop_map(Filter::PriceAtLeast),
        prop::sample::select(TAGS).prop_map(|tag| Filter::Tag(tag.to_owned())),
        (1..=5u32).prop_map(Filter::RatingAtLeast),
    ]
}

/// Any product.
pub fn product() -> impl Strategy<Value = Product> {
    (0..500u32, 0..8usize, prop::option::of(1..=5u32)).prop_map(|(price, bits, rating)| {
        let tags = (0..TAGS.len())
            .filter(|tag| bits >> tag & 1 == 1)
            .map(|tag| TAGS[tag])
            .collect();
        Product {
            price,
            tags,
            rating,
        }
    })
}

/// How many products a page holds.
pub(crate) const PAGE: usize = 2;

/// A product search.
pub trait Catalog: 'static {
    /// Replaces all products.
    fn stock(&mut self, products: Vec<Product>);
    /// The products that match.
    fn search(&mut self, filter: &Filter) -> Vec<u32>;
    /// The same, fetched a page at a time in order of price.
    fn search_by_pages(&mut self, filter: &Filter) -> Vec<u32>;
    /// How many products match.
    fn count(&mut self, filter: &Filter) -> usize;
}

pub(crate) fn products() -> impl Strategy<Value = Vec<Product>> {
    prop::collection::vec(product(), 0..20)
}

/// A shop with all that the seven relations and the rule `ignores_case` need.
pub fn subject<C: Catalog>(shop: C) -> impl Subject {
    let same_in_capitals =
        |tag: &str| Claim::same(Filter::Tag(tag.to_uppercase()), Filter::Tag(tag.to_owned()));
    Queries::new(leaves())
        .and(Filter::and)
        .or(Filter::or)
        .not(Filter::not)
        .all(|| Filter::All)
        .rule(
            "ignores_case",
            prop::sample::select(TAGS).prop_map(same_in_capitals),
        )
        .on(shop)
        .data(products(), C::stock)
        .run(|shop, filter| shop.search(&filter))
        .route("pages", |shop, filter| shop.search_by_pages(&filter))
        .count(|shop, filter| shop.count(&filter))
}
