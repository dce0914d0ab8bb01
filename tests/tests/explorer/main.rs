//! `eta::explore`, used from outside.

#[path = "../../../eta/examples/workloads/catalog.rs"]
mod catalog;
mod counts;
mod enumeration;
mod faults;
mod hangs;
mod merging;
mod observers;
mod partial;
mod random_programs;
mod reports;
mod shared_state;
mod soundness;
mod stored_codes;
mod workloads;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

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

/// Runs the calling test again in a process of its own, with these variables. Returns whether it
/// passed, and all that it printed.
fn in_child(variables: &[(&str, &str)]) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env("RUST_BACKTRACE", "0")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), printed)
}

/// The numbered lines of a report, without their numbers and padding.
fn story(report: &str) -> Vec<String> {
    let lines = report
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>());
    lines
        .filter(|words| {
            words
                .first()
                .is_some_and(|word| word.parse::<u32>().is_ok())
        })
        .map(|words| words[1..].join(" "))
        .collect()
}
