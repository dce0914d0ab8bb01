//! Systematic exploration of concurrent programs, and estimates of when it will finish.

// The unit tests of the explorer include its examples.
#[cfg(test)]
extern crate self as eta;

pub mod estimator;
mod explore;
mod harness;
#[allow(dead_code, unused_imports)]
mod live;
#[cfg(feature = "loom")]
pub mod loom;
#[allow(dead_code)]
mod score;
#[cfg(feature = "shuttle")]
pub mod shuttle;
#[allow(dead_code)]
mod trace;
#[allow(dead_code)]
mod tree;

pub use explore::{Address, Either, Explorer, Mailbox, Report, Task, World, explore};
pub use harness::{Harness, Within};
