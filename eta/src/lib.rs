//! Systematic exploration of concurrent programs, and estimates of when it will finish.

pub mod estimator;
mod harness;
#[allow(dead_code, unused_imports)]
mod live;
#[allow(dead_code)]
mod score;
#[allow(dead_code)]
mod trace;
#[allow(dead_code)]
mod tree;

pub use harness::{Harness, Within};
