//! What is tested: the interface that the runner drives, and the builders that implement it.

#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
mod audit;
mod backend;
mod claim;
mod closure;
#[cfg(feature = "cli")]
mod contents;
mod endpoint;
mod error;
mod fault;
mod listing;
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
mod outcome;
mod policy;
mod queries;
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
mod recorder;
mod request;
mod rows;
mod sealed;
mod shrinkable;
mod system;
mod validator;

#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
pub(crate) use audit::{Audit, Damage, Depth, Part, Problem, Proof, WRONG_ROWS};
#[cfg(feature = "mongodb-bare")]
pub(crate) use backend::Together;
pub(crate) use backend::{Abilities, Backend, ListAbilities};
pub use claim::Claim;
pub(crate) use claim::Comparison;
#[cfg(feature = "cli")]
pub(crate) use contents::{Contents, Object, ObjectKind};
pub use endpoint::Endpoint;
pub use error::Result;
pub(crate) use error::describe;
pub(crate) use fault::Fault;
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
pub(crate) use fault::Hindrance;
pub(crate) use listing::{Figure, Key, Listing, Number, Whence};
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
pub(crate) use outcome::{Gap, Why};
#[cfg(feature = "cli")]
pub(crate) use outcome::{Outcome, Outcomes, Status};
pub use queries::{Queries, state};
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
pub(crate) use recorder::{Incident, Recorder, feature_among};
pub(crate) use request::{
    Ask, Input, InputKind, Options, PageSize, Request, Route, StatementKind, Step, Values,
};
pub(crate) use rows::Answer;
pub use rows::{IntoCount, IntoRows, Rows};
pub use sealed::{IntoSubject, Subject};
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
pub(crate) use shrinkable::Simpler;
pub(crate) use shrinkable::{Seeds, Shrinkable, Walk};
pub(crate) use validator::Judge;
pub use validator::Validator;

/// What could be the cause of a failure, such as `sparse index` or `$lte`.
///
/// A failure is taken to repeat an earlier one if it has all of that one's features. So a feature
/// should name a kind of thing, never a field or an ordinary value.
pub(crate) type Features = std::collections::BTreeSet<String>;
