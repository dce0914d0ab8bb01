//! Hunts for bugs in an engine: every relation on generated data, on several threads, going on
//! after each finding.

mod builder;
mod cause;
mod known;
mod ledger;
mod slt;
mod worker;

pub use builder::Hunt;
pub(crate) use ledger::Observer;
pub(crate) use worker::Hunted;
