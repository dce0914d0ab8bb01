//! The relation `serial`, from the outside.

#[cfg(feature = "postgres")]
mod gate;
mod refusals;
mod verdicts;

use std::sync::Mutex;
use std::time::Duration;

use query_integrity::state::Blocking;
use query_integrity::{Failure, FailureKind, Operations, Relation, Summary, Test};

fn test() -> Test {
    (Test::new("bank::serial", Relation::Serial).seed(1)).cases(30)
}

/// Returns the report.
#[track_caller]
fn assert_fails(outcome: Result<Summary, Failure>, kind: FailureKind, words: &[&str]) -> String {
    let failure = outcome.unwrap_err();
    let report = failure.to_string();
    let has_them = words.iter().all(|word| report.contains(word));
    assert!(
        failure.kind() == kind && has_them,
        "{:?}: {report}",
        failure.kind()
    );
    report
}

/// Lets another thread run, however few cores are free.
fn pause() {
    std::thread::sleep(Duration::from_micros(300));
}

/// A balance, and deposits of 1 to 3.
fn account() -> Operations<Mutex<u32>, u32, Blocking> {
    Operations::on(Mutex::new(0))
        .data(0..50u32, |account, balance| {
            *account.lock().unwrap() = balance
        })
        .op("deposit", 1..4u32)
        .state(|account| *account.lock().unwrap())
}

fn deposit(account: &Mutex<u32>, amount: u32) {
    let mut balance = account.lock().unwrap();
    pause();
    *balance += amount;
}

fn careless_deposit(account: &Mutex<u32>, amount: u32) {
    let balance = *account.lock().unwrap();
    pause();
    *account.lock().unwrap() = balance + amount;
}
