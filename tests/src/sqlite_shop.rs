//! The same product search, as a query builder over SQLite.

use std::collections::HashMap;

use rusqlite::types::Value;
use rusqlite::{Connection, params, params_from_iter};

use crate::catalog::PAGE;
use crate::{Catalog, Filter, Filter::*, Product};

/// A mistake that can be planted in a [`SqliteShop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// "Not below n" is written `price > n`.
    NegatedRangeLosesBoundary,
    /// `NOT (rating >= n)` is NULL for a product without a rating.
    NullUnderNot,
    /// An `OR` has no parentheses around it.
    OrWithoutParentheses,
    /// A `NOT` has no parentheses after it.
    NotWithoutParentheses,
    /// Either of two tags is found by a join, once for each tag that matches.
    JoinRepeatsProducts,
    /// Results are cached by the SQL text, without its parameters.
    CacheKeyWithoutParameters,
    /// The next page starts after the last price, not after the last product.
    PagingSkipsTies,
    /// Two tags are asked of one row of the tag table.
    BothTagsOnOneRow,
    /// `count(rating)` in place of `count(*)`.
    CountSkipsNull,
    /// "Without this tag" is written as "with another tag".
    NegationInsideExists,
    /// The parameters of an `OR` are bound right branch first.
    ParametersOutOfOrder,
    /// Of two alternative limits on the price, the tighter is kept.
    TighterLimitWins,
}

/// Products in an in-memory SQLite database, with a cache of results.
pub struct SqliteShop {
    bug: Option<Bug>,
    db: Connection,
    cache: HashMap<String, Vec<u32>>,
}

const SCHEMA: &str = "
    CREATE TABLE product(id INTEGER PRIMARY KEY, price INT NOT NULL, rating INT);
    CREATE INDEX by_price ON product(price);
    CREATE TABLE tag(product INT, name TEXT COLLATE NOCASE, PRIMARY KEY (product, name)) WITHOUT ROWID;
";

impl Default for SqliteShop {
    fn default() -> Self {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(SCHEMA).unwrap();
        Self {
            bug: None,
            db,
            cache: HashMap::new(),
        }
    }
}

impl SqliteShop {
    /// The same shop with a bug in it.
    pub fn with(self, bug: Bug) -> Self {
        Self {
            bug: Some(bug),
            ..self
        }
    }

    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    fn condition(&self, filter: &Filter, values: &mut Vec<Value>) -> String {
        let mut bind = |sql: &str, value: Value| {
            values.push(value);
            sql.to_owned()
        };
        let tagged =
            |test: &str| format!("EXISTS (SELECT 1 FROM tag WHERE product = id AND {test})");
        match filter {
            All => "1".to_owned(),
            PriceBelow(limit) => bind("price < ?", (*limit).into()),
            PriceAtLeast(limit) => bind("price >= ?", (*limit).into()),
            RatingAtLeast(limit) if self.has(Bug::NullUnderNot) => {
                bind("rating >= ?", (*limit).into())
            }
            RatingAtLeast(limit) => bind("coalesce(rating, 0) >= ?", (*limit).into()),
            Tag(tag) => bind(&tagged("name = ?"), tag.clone().into()),
            And(a, b) => match (&**a, &**b) {
                (Tag(a), Tag(b)) if self.has(Bug::BothTagsOnOneRow) => {
                    values.extend([a.clone().into(), b.clone().into()]);
                    tagged("name = ? AND name = ?")
                }
                _ => format!(
                    "{} AND {}",
                    self.condition(a, values),
                    self.condition(b, values)
                ),
            },
            Or(a, b) => match (&**a, &**b) {
                (PriceBelow(a), PriceBelow(b)) => bind(
                    "price < ?",
                    (*if self.has(Bug::TighterLimitWins) {
                        a.min(b)
                    } else {
                        a.max(b)
                    })
                    .into(),
                ),
                _ if self.has(Bug::ParametersOutOfOrder) => format!(
                    "({1} OR {0})",
                    self.condition(b, values),
                    self.condition(a, values)
                ),
                _ if self.has(Bug::OrWithoutParentheses) => format!(
                    "{} OR {}",
                    self.condition(a, values),
                    self.condition(b, values)
                ),
                _ => format!(
                    "({} OR {})",
                    self.condition(a, values),
                    self.condition(b, values)
                ),
            },
            Not(inner) => match &**inner {
                PriceBelow(limit) if self.has(Bug::NegatedRangeLosesBoundary) => {
                    bind("price > ?", (*limit).into())
                }
                Tag(tag) if self.has(Bug::NegationInsideExists) => {
                    bind(&tagged("name <> ?"), tag.clone().into())
                }
                _ if self.has(Bug::NotWithoutParentheses) => {
                    format!("NOT {}", self.condition(inner, values))
                }
                _ => format!("NOT ({})", self.condition(inner, values)),
            },
        }
    }

    fn select(&self, sql: &str, values: &[Value]) -> Vec<u32> {
        let mut statement = self.db.prepare(sql).unwrap();
        statement
            .query_map(params_from_iter(values), |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }
}

impl Catalog for SqliteShop {
    fn stock(&mut self, products: Vec<Product>) {
        self.cache.clear();
        let db = self.db.transaction().unwrap();
        db.execute_batch("DELETE FROM product; DELETE FROM tag")
            .unwrap();
        let insert = |sql: &str, row: &[&dyn rusqlite::ToSql]| {
            db.prepare_cached(sql).unwrap().execute(row).unwrap()
        };
        for (
            id,
            Product {
                price,
                tags,
                rating,
            },
        ) in (0..).zip(products)
        {
            insert(
                "INSERT INTO product VALUES (?, ?, ?)",
                params![id, price, rating],
            );
            for tag in tags {
                insert("INSERT INTO tag VALUES (?, ?)", params![id, tag]);
            }
        }
        db.commit().unwrap();
    }

    fn search(&mut self, filter: &Filter) -> Vec<u32> {
        let mut values = Vec::new();
        let mut sql = format!(
            "SELECT id FROM product WHERE {}",
            self.condition(filter, &mut values)
        );
        if matches!(filter, Or(a, b) if matches!((&**a, &**b), (Tag(_), Tag(_))))
            && self.has(Bug::JoinRepeatsProducts)
        {
            sql = "SELECT id FROM product JOIN tag ON product = id WHERE name IN (?, ?)".to_owned();
        }
        let key = if self.has(Bug::CacheKeyWithoutParameters) {
            sql.clone()
        } else {
            format!("{sql} {values:?}")
        };
        if !self.cache.contains_key(&key) {
            self.cache.insert(key.clone(), self.select(&sql, &values));
        }
        self.cache[&key].clone()
    }

    fn search_by_pages(&mut self, filter: &Filter) -> Vec<u32> {
        let mut values = Vec::new();
        let condition = self.condition(filter, &mut values);
        let mut found: Vec<u32> = Vec::new();
        loop {
            let columns = if self.has(Bug::PagingSkipsTies) {
                "price"
            } else {
                "price, id"
            };
            let after = found.last().map_or("1".to_owned(), |last| {
                format!("({columns}) > (SELECT {columns} FROM product WHERE id = {last})")
            });
            let page = self.select(&format!("SELECT id FROM product WHERE ({condition}) AND {after} ORDER BY price, id LIMIT {PAGE}"), &values);
            found.extend(&page);
            if page.len() < PAGE {
                return found;
            }
        }
    }

    fn count(&mut self, filter: &Filter) -> usize {
        let mut values = Vec::new();
        let counted = if self.has(Bug::CountSkipsNull) {
            "rating"
        } else {
            "*"
        };
        let sql = format!(
            "SELECT count({counted}) FROM product WHERE {}",
            self.condition(filter, &mut values)
        );
        self.select(&sql, &values)[0] as usize
    }
}
