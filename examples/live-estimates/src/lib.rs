//! Run these in this folder:
//!
//! ```text
//! ETA_TRACE=target/traces cargo test --test models    # watch the estimates, and record the runs
//! cargo test --test estimates                         # check the estimator on the recordings
//! ```
