//! A suite that knows nothing of eta.

use std::process::Command;

use loom::sync::Arc;
use loom::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// What one of two threads saw as they each added to a counter.
fn count(adds: usize) -> Vec<usize> {
    let count = std::sync::Arc::new(AtomicUsize::new(0));
    let add = move || (0..adds).map(|_| count.fetch_add(1, SeqCst)).collect();
    let thread = loom::thread::spawn(add.clone());
    let seen = add();
    thread.join().unwrap();
    seen
}

#[test]
fn by_the_function() {
    loom::model(|| drop(count(6)));
}

#[test]
fn by_the_builder() {
    let mut builder = loom::model::Builder::new();
    builder.max_branches = 500;
    builder.check(|| drop(count(6)));
}

/// Dropping the `Arc` while the deadlock unwinds aborts the test program.
#[test]
#[ignore = "run by another test"]
fn loses_a_wake_up() {
    loom::model(|| {
        if count(5) == [2, 4, 5, 8, 9] {
            let _held = Arc::new(());
            loom::thread::park();
        }
    });
}

/// Whether the command passed, and all that it printed.
fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.env("RUST_BACKTRACE", "0").output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), said)
}

fn this_program() -> Command {
    Command::new(std::env::current_exe().unwrap())
}

#[test]
fn both_entry_points_obey_the_variables() {
    let (passed, said) = outcome(this_program().arg("by_the_").env("ETA_SHARD", "1/2"));
    let parts = said.matches("explored only a part").count();
    assert!(passed && parts == 2, "{said}");
}

#[cfg(unix)]
#[test]
fn a_failure_that_aborts_has_its_replay_line() {
    let (passed, said) = outcome(this_program().args(["--ignored", "loses_a_wake_up"]));
    assert!(!passed && !said.contains("test result"), "{said}");
    let line = said.lines().find_map(|line| line.strip_prefix("replay: "));
    let (passed, said) = outcome(Command::new("/bin/sh").args(["-c", line.expect(&said)]));
    assert!(!passed && said.contains("deadlock"), "{said}");
    assert!(!said.contains("all are explored"), "{said}");
}
