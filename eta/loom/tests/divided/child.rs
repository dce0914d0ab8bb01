//! The models. They do nothing unless another test runs them, with `LOG` set.

use std::fs::OpenOptions;
use std::io::Write;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) fn number(name: &str) -> Option<u64> {
    std::env::var(name).ok()?.parse().ok()
}

pub(crate) fn is_wanted() -> bool {
    std::env::var_os("LOG").is_some()
}

/// Writes a line for an execution. With `PAUSE`, it also takes that many milliseconds.
fn log(line: &str) {
    let path = std::env::var_os("LOG").unwrap();
    let mut file = OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
    std::thread::sleep(Duration::from_millis(number("PAUSE").unwrap_or(0)));
}

/// Three threads do random things. An execution is logged as what each step saw, in order.
pub(crate) fn random_program() -> String {
    use loom::sync::atomic::AtomicUsize;
    let (seed, steps) = (number("SEED").unwrap(), number("STEPS").unwrap());
    let cells = [0, 0].map(AtomicUsize::new);
    let shared = Arc::new((cells, loom::sync::Mutex::new(0), loom::sync::Notify::new()));
    let story = Arc::new(Mutex::new(String::new()));
    let (in_threads, told) = (shared.clone(), story.clone());
    let work = move |me: usize| {
        let (cells, lock, notify) = &*in_threads;
        let mut dice = fastrand::Rng::with_seed(10 * seed + me as u64);
        for _ in 0..steps {
            let cell = &cells[dice.usize(..2)];
            let saw = match dice.u8(..12) {
                0..2 => cell.load(Relaxed),
                2..4 => {
                    cell.store(me + 1, Release);
                    0
                }
                4..6 => cell.fetch_add(1, AcqRel),
                6..8 => std::mem::replace(&mut *lock.lock().unwrap(), me),
                8..10 if cell.load(Acquire) % 2 == 1 => cell.swap(me, SeqCst),
                10 if me == 0 => {
                    loom::stop_exploring();
                    let saw = cell.load(Relaxed);
                    loom::explore();
                    saw
                }
                11 if me == 1 && cell.load(Relaxed) > 2 => {
                    loom::skip_branch();
                    0
                }
                _ => {
                    loom::thread::yield_now();
                    0
                }
            };
            *told.lock().unwrap() += &format!("{me}:{saw} ");
        }
        if me == 2 {
            notify.notify();
        }
    };
    let threads = [1, 2].map(|me| {
        let work = work.clone();
        loom::thread::spawn(move || work(me))
    });
    if seed.is_multiple_of(3) {
        // This may wake up for no reason.
        shared.2.wait();
    }
    work(0);
    threads
        .into_iter()
        .for_each(|thread| thread.join().unwrap());
    let story = story.lock().unwrap().clone();
    log(&story);
    story
}

#[test]
#[ignore = "run by other tests"]
fn random() {
    match number("PLAIN") {
        _ if !is_wanted() => {}
        Some(_) => loom::model(|| drop(random_program())),
        None => eta::loom::model(|| drop(random_program())),
    }
}

/// Two threads each add to a counter `adds` times. Returns what one of them saw.
macro_rules! counter {
    ($name:ident, $tool:ident) => {
        fn $name(adds: u64) -> Vec<usize> {
            let count = Arc::new($tool::sync::atomic::AtomicUsize::new(0));
            let add = move || (0..adds).map(|_| count.fetch_add(1, SeqCst)).collect();
            let thread = $tool::thread::spawn(add.clone());
            let seen = add();
            thread.join().unwrap();
            log(&format!("{seen:?}"));
            seen
        }
    };
}
counter!(on_loom, loom);
counter!(on_shuttle, shuttle);

/// One execution of five adds, late in the search, goes wrong in the way that `FAULT` says.
fn plant_a_fault(seen: &[usize]) {
    match std::env::var("FAULT").as_deref() {
        _ if seen != [2, 4, 5, 8, 9] => {}
        Ok("panic") => panic!("the planted fault"),
        Ok("file") => assert!(!std::path::Path::new("bad").exists(), "the planted fault"),
        // Dropping this while the deadlock unwinds aborts the process.
        Ok("deadlock") => {
            let _held = loom::sync::Arc::new(());
            loom::thread::park();
        }
        _ => {}
    }
}

#[test]
#[ignore = "run by other tests"]
fn loom() {
    if is_wanted() {
        // A turn and a replay must find their way past another model.
        eta::loom::model(|| loom::thread::spawn(|| {}).join().unwrap());
        eta::loom::model(|| plant_a_fault(&on_loom(number("ADDS").unwrap())));
    }
}

#[test]
#[ignore = "run by other tests"]
fn shuttle() {
    if is_wanted() {
        let model = || plant_a_fault(&on_shuttle(number("ADDS").unwrap()));
        match number("PLAIN") {
            Some(_) => shuttle::check_dfs(model, None),
            None => eta::shuttle::check_dfs(model, None),
        }
    }
}

/// Each execution logs its process, and then never ends.
#[test]
#[ignore = "run by other tests"]
fn endless() {
    if is_wanted() {
        eta::loom::model(|| {
            log(&std::process::id().to_string());
            loop {
                std::thread::park();
            }
        });
    }
}

mod suite {
    use super::*;

    fn count_to<const ADDS: u64>() {
        if is_wanted() {
            eta::loom::model(|| plant_a_fault(&on_loom(ADDS)));
        }
    }

    #[test]
    #[ignore = "run by other tests"]
    fn a_vast_one() {
        count_to::<30>();
    }

    #[test]
    #[ignore = "run by other tests"]
    fn a_small_one() {
        count_to::<5>();
    }
}
