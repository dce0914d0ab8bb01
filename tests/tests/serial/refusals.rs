//! A test that could not have failed does not pass.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use proptest::prelude::*;
use query_integrity::{FailureKind, Operations, Queries, Relation, Subject, Test};

use super::{account, assert_fails, deposit, pause, test};

#[track_caller]
fn assert_refused(subject: impl Subject, words: &[&str]) {
    assert_fails(test().try_run(|| subject), FailureKind::NotChecked, words);
}

#[test]
fn one_order_with_two_outcomes() {
    let ids = AtomicU32::new(0);
    let with_an_id = account().apply(move |account, amount| {
        deposit(account, amount);
        ids.fetch_add(1, Relaxed)
    });
    assert_refused(
        with_an_id,
        &["gives two outcomes", "the reply of A", "drop generated ids"],
    );

    #[derive(Debug)]
    #[expect(dead_code)]
    struct State {
        balance: u32,
        read_at: std::time::Instant,
    }
    let with_a_time = account().apply(deposit).state(|account| State {
        balance: *account.lock().unwrap(),
        read_at: std::time::Instant::now(),
    });
    assert_refused(with_a_time, &["the state, at `read_at"]);
}

#[test]
fn operations_that_never_affect_each_other() {
    assert_refused(
        account().apply(|_, _| pause()),
        &["no two operations affected each other"],
    );
}

#[test]
fn operations_that_never_overlap() {
    let subject = Operations::on_async(Cell::new(0))
        .data(0..5, async |total, n| total.set(n))
        .op("add", 1..3)
        .apply(async |total, amount: i32| total.update(|n| n + amount))
        .state(async |total| total.get());
    assert_refused(
        subject,
        &["no two operations overlapped", "`Operations::on`"],
    );
}

#[test]
fn a_kind_that_always_fails_or_does_nothing() {
    let subject = |reply: Result<(), &'static str>| {
        account()
            .op("close", 100..200u32)
            .apply(move |account, amount| {
                if amount >= 100 {
                    return reply;
                }
                deposit(account, amount);
                Ok(())
            })
    };
    assert_refused(subject(Err("404")), &["`close` was not checked", "404"]);
    let warnings = test().try_run(|| subject(Ok(()))).unwrap().warnings;
    assert!(
        warnings[0].starts_with("`close` never affected"),
        "{warnings:?}"
    );
}

#[test]
fn a_state_that_no_operation_changes() {
    let subject = || {
        account().apply(|account, amount| {
            let mut balance = account.lock().unwrap();
            pause();
            *balance += amount;
            *balance
        })
    };
    assert_refused(
        subject().state(|_| 0),
        &["no operation changed what `.state` reads"],
    );
    test().try_run(|| subject().state(|_| ())).unwrap();
}

#[test]
fn a_state_that_cannot_be_read() {
    let subject = account()
        .apply(deposit)
        .state(|_| Err::<(), _>("no such table"));
    let words = ["reading the state fails", "no such table"];
    assert_fails(test().try_run(|| subject), FailureKind::Error, &words);
}

#[test]
fn a_subject_that_lacks_a_part_or_is_for_another_relation() {
    assert_refused(account(), &["add `.apply(..)`"]);
    assert_refused(Operations::on(()).op("nothing", Just(())), &["`.data(..)`"]);
    assert_refused(
        Queries::new(0..1).on(()).run(|(), n| vec![n]),
        &["`Operations`"],
    );
    let outcome = Test::new("bank::not", Relation::Not).try_run(|| account().apply(deposit));
    assert_fails(
        outcome,
        FailureKind::NotChecked,
        &["`#[metamorphic(serial)]`"],
    );
}
