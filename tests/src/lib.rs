//! Systems under test: one product search over in-memory indexes and one over SQLite, each with
//! bugs that can be switched on.

mod catalog;
pub mod plain;
pub mod planted;
pub mod shop;
pub mod sqlite_shop;

pub use catalog::{Catalog, Filter, Product, leaves, product, subject};
pub use shop::Shop;
pub use sqlite_shop::SqliteShop;

#[cfg(doctest)]
#[doc = include_str!("../../docs/explorer.md")]
struct ExplorerManual;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/subjects.md")]
struct SubjectsManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/mongodb.md")]
struct MongodbManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/sql.md")]
struct SqlManual;

#[cfg(all(doctest, feature = "http"))]
#[doc = include_str!("../../docs/api.md")]
struct ApiManual;
