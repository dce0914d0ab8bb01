//! The published loom on top of the stand-in.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::panic::catch_unwind;
use std::sync::Mutex;

use loom::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use loom::sync::Arc;
use loom::thread;

fn failure(model: fn()) -> String {
    let panic = catch_unwind(|| loom::model(model)).unwrap_err();
    *panic.downcast::<String>().unwrap()
}

/// Uses about this many KiB of stack.
fn descend(kib: usize) -> usize {
    let page = [0u8; 1024];
    match kib {
        0 => 0,
        _ => descend(kib - 1) + usize::from(black_box(&page)[0]),
    }
}

#[test]
fn every_order_is_run() {
    static SEEN: Mutex<BTreeSet<Vec<usize>>> = Mutex::new(BTreeSet::new());
    loom::model(|| {
        let count = Arc::new(AtomicUsize::new(0));
        let add = move || (0..3).map(|_| count.fetch_add(1, SeqCst)).collect();
        let other = thread::spawn(add.clone());
        let mine: Vec<_> = add();
        other.join().unwrap();
        SEEN.lock().unwrap().insert(mine);
    });
    assert_eq!(SEEN.lock().unwrap().len(), 20, "6 choose 3");
}

#[test]
fn a_failure_keeps_its_message_while_other_threads_hold_looms_objects() {
    let message = failure(|| {
        let count = Arc::new(AtomicUsize::new(0));
        for _ in 0..2 {
            let count = count.clone();
            thread::spawn(move || assert_eq!(count.fetch_add(1, SeqCst), 0, "second"));
        }
        count.fetch_add(1, SeqCst);
    });
    assert!(message.contains("second"), "{message}");
    loom::model(|| thread::spawn(|| {}).join().unwrap());
}

#[test]
fn a_deadlock_is_reported() {
    let message = failure(|| thread::spawn(thread::park).join().unwrap());
    assert!(message.contains("deadlock"), "{message}");
}

#[test]
fn a_backtrace_leads_from_the_model_to_the_test() {
    #[inline(never)]
    fn in_the_model() {
        panic!("{}", std::backtrace::Backtrace::force_capture());
    }
    let trace = failure(in_the_model);
    assert!(trace.contains("in_the_model"), "{trace}");
    assert!(trace.contains("loom::failure"), "{trace}");
}

#[test]
fn a_thread_gets_the_stack_that_it_asks_for() {
    loom::model(|| {
        thread::spawn(|| descend(500)).join().unwrap();
        let large = thread::Builder::new().stack_size(2 << 20);
        large.spawn(|| descend(6000)).unwrap().join().unwrap();
    });
}

#[cfg(unix)]
#[test]
fn an_overflow_fails_only_its_own_model() {
    for _ in 0..2 {
        let message = failure(|| _ = thread::spawn(|| descend(usize::MAX)).join());
        assert!(message.contains("overflowed its stack"), "{message}");
    }
    loom::model(|| thread::spawn(|| {}).join().unwrap());
}
