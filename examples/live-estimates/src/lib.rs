//! Run these in this folder:
//!
//! ```text
//! ETA_TRACE=target/traces cargo test --test models    # watch the estimates, and record the runs
//! cargo test --test estimates                         # check the estimator on the recordings
//! ```

/// The manual's samples, which need loom and shuttle as this crate does.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/traces.md")]
#[doc = include_str!("../../../docs/estimators.md")]
#[doc = include_str!("../../../docs/live-estimates.md")]
pub struct Manual;
