//! A search over tantivy, and its tests. Two things set a search engine apart from a database: it
//! gives only the best results, and a query cannot consist of exclusions alone.

use std::ops::Bound;

use tantivy::collector::{Count, DocSetCollector, TopDocs};
use tantivy::directory::RamDirectory;
use tantivy::query::{BooleanQuery, Occur, PhraseQuery, Query, RangeQuery, TermQuery};
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TEXT};
use tantivy::{DocAddress, Index, Result, Searcher, TantivyDocument, Term, doc};

const TITLE: Field = Field::from_field_id(0);
const PRICE: Field = Field::from_field_id(1);

/// How many results a search gives.
pub const PAGE: usize = 10;

#[derive(Clone, Debug)]
pub enum Simple {
    Word(&'static str),
    Phrase(&'static str, &'static str),
    PriceBelow(u64),
}

/// A query, and whether its documents are wanted or excluded. It is not `Clone`.
#[derive(Debug)]
pub struct Search(Occur, Box<dyn Query>);

impl Search {
    pub fn simple(simple: Simple) -> Self {
        let word = |word| Term::from_field_text(TITLE, word);
        let query: Box<dyn Query> = match simple {
            Simple::Word(text) => {
                Box::new(TermQuery::new(word(text), IndexRecordOption::WithFreqs))
            }
            Simple::Phrase(first, second) => {
                Box::new(PhraseQuery::new(vec![word(first), word(second)]))
            }
            Simple::PriceBelow(limit) => Box::new(RangeQuery::new(
                Bound::Unbounded,
                Bound::Excluded(Term::from_field_u64(PRICE, limit)),
            )),
        };
        Self(Occur::Must, query)
    }

    pub fn is_exclusion(&self) -> bool {
        self.0 == Occur::MustNot
    }

    pub fn excluded(self) -> Self {
        Self(
            if self.is_exclusion() {
                Occur::Must
            } else {
                Occur::MustNot
            },
            self.1,
        )
    }

    pub fn and(self, other: Self) -> Self {
        if self.is_exclusion() && other.is_exclusion() {
            return Self(
                Occur::MustNot,
                Box::new(BooleanQuery::union(vec![self.1, other.1])),
            );
        }
        Self(
            Occur::Must,
            Box::new(BooleanQuery::new(vec![
                (self.0, self.1),
                (other.0, other.1),
            ])),
        )
    }

    /// `None` if either is an exclusion.
    pub fn or(self, other: Self) -> Option<Self> {
        (!self.is_exclusion() && !other.is_exclusion()).then(|| {
            Self(
                Occur::Must,
                Box::new(BooleanQuery::union(vec![self.1, other.1])),
            )
        })
    }
}

pub struct Catalog(Searcher);

impl Catalog {
    /// Each product is a title and a price.
    pub fn new(products: Vec<(String, u64)>) -> Result<Self> {
        let mut schema = Schema::builder();
        schema.add_text_field("title", TEXT);
        schema.add_u64_field("price", INDEXED | FAST);
        let index = Index::builder().schema(schema.build());
        let mut writer = index
            .single_segment_index_writer::<TantivyDocument>(RamDirectory::create(), 1 << 20)?;
        for (title, price) in products {
            writer.add_document(doc!(TITLE => title, PRICE => price))?;
        }
        Ok(Self(writer.finalize()?.reader()?.searcher()))
    }

    pub fn best(&self, search: &Search) -> Result<Vec<DocAddress>> {
        let hits = self
            .0
            .search(&search.1, &TopDocs::with_limit(PAGE).order_by_score())?;
        Ok(hits.into_iter().map(|(_, address)| address).collect())
    }

    pub fn unranked(&self, search: &Search) -> Result<std::collections::HashSet<DocAddress>> {
        self.0.search(&search.1, &DocSetCollector)
    }

    pub fn count(&self, search: &Search) -> Result<usize> {
        self.0.search(&search.1, &Count)
    }
}

#[cfg(test)]
mod tests {
    use query_integrity::proptest::prelude::*;
    use query_integrity::{Queries, Result, Rows, Subject, metamorphic};

    use super::{Catalog, PAGE, Search, Simple};

    fn subject(or: fn(Search, Search) -> Option<Search>, phrases: bool) -> Result<impl Subject> {
        let word = || prop::sample::select(&["red", "green", "oak", "desk", "lamp"][..]);
        let simple = prop_oneof![
            (word(), word()).prop_map(move |(first, second)| if phrases {
                Simple::Phrase(first, second)
            } else {
                Simple::Word(first)
            }),
            word().prop_map(Simple::Word),
            (0..100u64).prop_map(Simple::PriceBelow),
        ];
        let title = prop::collection::vec(word(), 0..4).prop_map(|words| words.join(" "));
        Ok(Queries::build(simple, Search::simple)
            .and(Search::and)
            .or(or)
            .not(Search::excluded)
            .runnable(|search| !search.is_exclusion())
            .on(Catalog::new(Vec::new())?)
            .data(
                prop::collection::vec((title, 0..100u64), 0..25),
                |catalog, products| Catalog::new(products).map(|new| *catalog = new),
            )
            .run(|catalog, search| catalog.best(&search).map(|hits| Rows::top(hits, PAGE)))
            .route("unranked", |catalog, search| catalog.unranked(&search))
            .count(|catalog, search| catalog.count(&search)))
    }

    #[metamorphic(subset, equal, algebra, routes, count, cases = 64)]
    fn search() -> Result<impl Subject> {
        subject(Search::or, false)
    }

    /// A find in tantivy 0.27 itself: an excluded phrase trips a debug assertion in its scorer.
    #[metamorphic(subset)]
    #[should_panic(expected = "phrase_scorer.rs")]
    fn with_phrases() -> Result<impl Subject> {
        subject(Search::or, true)
    }

    /// The usual mistake: in tantivy, `a OR -b` means "a, without b".
    #[metamorphic(subset)]
    #[should_panic(expected = "a row of `A` is missing from `A or B`")]
    fn exclusion_under_or() -> Result<impl Subject> {
        subject(
            |a, b| {
                if b.is_exclusion() && !a.is_exclusion() {
                    Some(a.and(b))
                } else {
                    a.or(b)
                }
            },
            false,
        )
    }
}
