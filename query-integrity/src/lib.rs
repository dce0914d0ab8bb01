//! Tests for search code that need no expected results. They generate related queries and check
//! that the answers agree: nothing matches both `A` and `not A`, `A and B` lies within `A`.
//!
//! ```
//! use proptest::prelude::*;
//! use query_integrity::{Queries, Subject, metamorphic};
//!
//! #[derive(Clone, Debug)]
//! enum Filter {
//!     Below(u32),
//!     And(Box<Filter>, Box<Filter>),
//!     Not(Box<Filter>),
//! }
//!
//! fn matches(filter: &Filter, price: u32) -> bool {
//!     match filter {
//!         Filter::Below(limit) => price < *limit,
//!         Filter::And(a, b) => matches(a, price) && matches(b, price),
//!         Filter::Not(a) => !matches(a, price),
//!     }
//! }
//!
//! // Makes the tests `search::not`, `search::subset` and `search::equal`.
//! #[metamorphic(not, subset, equal)]
//! fn search() -> impl Subject {
//!     Queries::new((0..100u32).prop_map(Filter::Below))
//!         .and(|a, b| Filter::And(a.into(), b.into()))
//!         .not(|a| Filter::Not(a.into()))
//!         .on(vec![5, 20, 75])
//!         .run(|prices, filter| prices.iter().copied().filter(|&price| matches(&filter, price)).collect::<Vec<_>>())
//! }
//! # query_integrity::Test::new("search::equal", query_integrity::Relation::Equal).run(search);
//! ```
//!
//! [`metamorphic`] makes the tests, [`Queries`] or [`Endpoint`] describes what they run on, and [`Relation`] lists
//! what can be checked. [`Test`] does the same without the macro. [`Operations`] describes
//! requests that run at the same time.
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `tokio` (default) | async builders and subjects |
//! | `http` | `Api`, an `Endpoint` for any JSON list, from its URL or a description |
//! | `mongodb` | `Mongo`, subjects for MongoDB |
//! | `mongodb-bare` | the same, where your own `mongodb` dependency alone is to choose BSON and TLS |
//! | `sql` | `Sql`, subjects for any engine that can run a statement |
//! | `sqlite`, `postgres` | `sql`, and a driver for `rusqlite` or `tokio-postgres`. The second also has `Gate` |
//! | `mysql` | `sql`, and `sql::MySql`, for hunts in MySQL and MariaDB |
//! | `cli` | the `query-integrity` command, with every adapter |

#![cfg_attr(docsrs, feature(doc_cfg))]
// Only the command uses everything, so only its build can tell what is dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "http")]
pub mod api;
pub mod awkward;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod dice;
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
mod engine;
mod expr;
mod files;
#[cfg(feature = "postgres")]
mod gate;
mod interrupt;
#[cfg(feature = "mongodb-bare")]
mod mongo;
mod relation;
mod report;
mod runner;
mod serial;
#[cfg(feature = "sql")]
pub mod sql;
mod subject;
mod test;
mod text;
mod watchdog;

#[cfg(feature = "http")]
#[doc(no_inline)]
pub use api::Api;
// The first feature implies the second, and is here for the compiler to suggest.
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
pub use engine::Hunt;
#[cfg(feature = "postgres")]
pub use gate::Gate;
#[cfg(any(feature = "mongodb", feature = "mongodb-bare"))]
pub use mongo::Mongo;
/// The version of proptest whose strategies this crate takes.
pub use proptest;
pub use query_integrity_macros::metamorphic;
pub use relation::Relation;
pub use runner::{Failure, FailureKind, Summary};
pub use serial::Operations;
#[cfg(feature = "sql")]
#[doc(no_inline)]
pub use sql::Sql;
#[doc(hidden)]
pub use subject::state;
pub use subject::{Claim, Endpoint, IntoCount, IntoRows, Queries, Result, Rows, Validator};
pub use test::{IntoSubject, Subject, Test};
