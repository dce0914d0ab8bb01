//! `eta::explore`, used from outside.

#[path = "../../../eta/examples/workloads/catalog.rs"]
mod catalog;
mod counts;
mod enumeration;
mod random_programs;
mod reports;
mod soundness;
mod workloads;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// The report of an exploration that must fail.
#[track_caller]
fn failure_of(explore: impl FnOnce() -> eta::Report) -> String {
    let payload = catch_unwind(AssertUnwindSafe(explore)).expect_err("the exploration should fail");
    *payload.downcast().expect("a report is a string")
}

#[track_caller]
fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}
