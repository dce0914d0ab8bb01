//! Systematic exploration of concurrent programs, and estimates of when it will finish.

// The unit tests of the explorer include its examples.
#[cfg(test)]
extern crate self as eta;

pub mod estimator;
mod explore;
mod harness;
#[allow(dead_code, unused_imports)]
mod live;
#[allow(dead_code)]
mod score;
#[allow(dead_code)]
mod trace;
#[allow(dead_code)]
mod tree;

pub use explore::{Address, Either, Explorer, Mailbox, Report, Task, World, explore};
pub use harness::{Harness, Within};
