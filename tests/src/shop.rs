//! A product search over in-memory indexes.

use std::collections::{BTreeSet, HashMap};

use crate::catalog::PAGE;
use crate::{Catalog, Filter, Filter::*, Product};

/// A mistake that can be planted in a [`Shop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// "Not below n" becomes "above n".
    NegatedRangeLosesBoundary,
    /// "Not at least n" becomes "at most n".
    NegatedRangeKeepsBoundary,
    /// Negating a rating looks only at rated products.
    UnratedLostUnderNot,
    /// "Not (a and b)" becomes "not a and not b".
    WrongDeMorgan,
    /// The lists of two tags are joined without removing repeats.
    TagListsConcatenated,
    /// The cache's key leaves out the rating asked for.
    CacheKeyWithoutRating,
    /// The next page starts after the last price, not after the last product.
    PagingSkipsTies,
    /// Of two upper limits on the price, the looser is kept.
    LooserLimitWins,
    /// A repeated compound branch of an "or" is removed together with its original.
    RepeatedBranchDropped,
    /// In "a and (b or not c)", the negation is lost.
    NestedNegationLost,
    /// An "or" is counted as the sum of its branches.
    OrCountedTwice,
    /// Tags are looked up as typed.
    TagsCaseSensitive,
}

/// Products, with an index for each field and a cache of results.
#[derive(Default)]
pub struct Shop {
    bug: Option<Bug>,
    prices: Vec<u32>,
    by_price: BTreeSet<(u32, u32)>,
    by_rating: BTreeSet<(u32, u32)>,
    by_tag: HashMap<&'static str, Vec<u32>>,
    cache: HashMap<Filter, Vec<u32>>,
}

impl Shop {
    /// A correct shop with these products.
    pub fn new(products: Vec<Product>) -> Self {
        let mut shop = Self::default();
        for (
            id,
            Product {
                price,
                tags,
                rating,
            },
        ) in (0..).zip(products)
        {
            shop.prices.push(price);
            shop.by_price.insert((price, id));
            shop.by_rating.extend(rating.map(|rating| (rating, id)));
            tags.into_iter()
                .for_each(|tag| shop.by_tag.entry(tag).or_default().push(id));
        }
        shop
    }

    /// A correct shop with two dozen products.
    pub fn sample() -> Self {
        let tags: [&[&str]; 5] = [
            &["red"],
            &["green"],
            &["blue", "red"],
            &[],
            &["green", "blue"],
        ];
        let product = |n: u32| Product {
            price: n * 137 % 500,
            tags: tags[n as usize % 5].to_vec(),
            rating: (!n.is_multiple_of(4)).then_some(1 + n % 5),
        };
        Self::new((0..24).map(product).collect())
    }

    /// The same shop with a bug in it.
    pub fn with(self, bug: Bug) -> Self {
        Self {
            bug: Some(bug),
            ..self
        }
    }

    /// The products that match.
    pub fn search(&mut self, filter: &Filter) -> Vec<u32> {
        let key = match filter {
            RatingAtLeast(_) if self.has(Bug::CacheKeyWithoutRating) => RatingAtLeast(0),
            _ => filter.clone(),
        };
        if let Some(found) = self.cache.get(&key) {
            return found.clone();
        }
        let found: Vec<u32> = match filter {
            Or(a, b)
                if self.has(Bug::TagListsConcatenated)
                    && matches!((&**a, &**b), (Tag(_), Tag(_))) =>
            {
                self.find(a).into_iter().chain(self.find(b)).collect()
            }
            _ => self.find(filter).into_iter().collect(),
        };
        self.cache.insert(key, found.clone());
        found
    }

    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    fn find(&self, filter: &Filter) -> BTreeSet<u32> {
        let id = |entry: &(u32, u32)| entry.1;
        match filter {
            All => self.by_price.iter().map(id).collect(),
            PriceBelow(limit) => self.by_price.range(..(*limit, 0)).map(id).collect(),
            PriceAtLeast(limit) => self.by_price.range((*limit, 0)..).map(id).collect(),
            RatingAtLeast(limit) => self.by_rating.range((*limit, 0)..).map(id).collect(),
            Tag(tag) => {
                let tag = if self.has(Bug::TagsCaseSensitive) {
                    tag.clone()
                } else {
                    tag.to_lowercase()
                };
                self.by_tag
                    .get(tag.as_str())
                    .into_iter()
                    .flatten()
                    .copied()
                    .collect()
            }
            And(a, b) => self.both(a, b),
            Or(a, b) if a == b && a.conditions() > 1 && self.has(Bug::RepeatedBranchDropped) => {
                BTreeSet::new()
            }
            Or(a, b) => &self.find(a) | &self.find(b),
            Not(inner) => self.all_but(inner),
        }
    }

    fn both(&self, a: &Filter, b: &Filter) -> BTreeSet<u32> {
        match (a, b) {
            (PriceBelow(a), PriceBelow(b)) => {
                self.find(&PriceBelow(*if self.has(Bug::LooserLimitWins) {
                    a.max(b)
                } else {
                    a.min(b)
                }))
            }
            (a, Or(b, c)) if self.has(Bug::NestedNegationLost) => {
                let c = if let Not(c) = &**c { c } else { c };
                &self.find(a) & &(&self.find(b) | &self.find(c))
            }
            _ => &self.find(a) & &self.find(b),
        }
    }

    fn all_but(&self, filter: &Filter) -> BTreeSet<u32> {
        match filter {
            PriceBelow(limit) => self.find(&PriceAtLeast(
                limit + u32::from(self.has(Bug::NegatedRangeLosesBoundary)),
            )),
            PriceAtLeast(limit) => self.find(&PriceBelow(
                limit + u32::from(self.has(Bug::NegatedRangeKeepsBoundary)),
            )),
            RatingAtLeast(_) if self.has(Bug::UnratedLostUnderNot) => {
                &self.find(&RatingAtLeast(0)) - &self.find(filter)
            }
            And(a, b) if self.has(Bug::WrongDeMorgan) => &self.all_but(a) & &self.all_but(b),
            _ => &self.find(&All) - &self.find(filter),
        }
    }
}

impl Catalog for Shop {
    fn stock(&mut self, products: Vec<Product>) {
        *self = Self {
            bug: self.bug,
            ..Self::new(products)
        };
    }

    fn search(&mut self, filter: &Filter) -> Vec<u32> {
        Shop::search(self, filter)
    }

    fn search_by_pages(&mut self, filter: &Filter) -> Vec<u32> {
        let matching = self.find(filter);
        let (mut found, mut from) = (Vec::new(), (0, 0));
        loop {
            let page: Vec<u32> = self
                .by_price
                .range(from..)
                .map(|entry| entry.1)
                .filter(|id| matching.contains(id))
                .take(PAGE)
                .collect();
            let Some(&last) = page.last() else {
                return found;
            };
            let price = self.prices[last as usize];
            from = if self.has(Bug::PagingSkipsTies) {
                (price + 1, 0)
            } else {
                (price, last + 1)
            };
            found.extend(page);
        }
    }

    fn count(&mut self, filter: &Filter) -> usize {
        match filter {
            Or(a, b) if self.has(Bug::OrCountedTwice) => self.find(a).len() + self.find(b).len(),
            _ => self.find(filter).len(),
        }
    }
}
