//! What only the adapters for databases have. Each adapter has two subjects: one on the user's data,
//! which is [`Audited`], and one on [`Scratch`] tables, whose failures are written down as findings
//! and in which a [`Hunt`] looks for the engine's bugs.

mod adapter;
mod audit;
mod errors;
mod features;
mod finding;
mod hunt;
mod record;
mod replay;
mod scratch;
mod splits;
mod stall;

pub(crate) use adapter::{Adapter, Incident};
pub(crate) use audit::*;
pub(crate) use errors::{ErrorRules, reads_like_a_bug};
pub(crate) use features::{Avoided, Feature, Features};
pub(crate) use finding::{Equality, FaultRecord, Finding, REFERENCE, RUNS, Role};
pub use hunt::Hunt;
pub(crate) use hunt::{Hunted, Observer};
pub(crate) use record::OnScratch;
pub(crate) use replay::Wrong;
pub(crate) use scratch::{Recorder, Scratch};
pub(crate) use splits::splits;
pub(crate) use stall::Stall;
