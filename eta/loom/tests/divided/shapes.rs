//! The ways in which a test can use its model. `verdicts` runs these, on loom itself and through eta.
//!
//! Each looks for the outcome `TARGET` of a random model, and does nothing unless `LOG` is set.

use std::collections::{BTreeSet, HashSet};
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::child::{is_wanted, number, random_program};

fn check(builder: loom::model::Builder, model: impl Fn() + Send + Sync + 'static) {
    match number("PLAIN") {
        Some(_) => builder.check(model),
        None => eta::loom::check(builder, model),
    }
}

fn model(model: impl Fn() + Send + Sync + 'static) {
    check(loom::model::Builder::new(), model);
}

fn target() -> String {
    std::env::var("TARGET").unwrap()
}

fn avoid_the_target() {
    assert_ne!(random_program(), target(), "found");
}

static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn collect_in_a_static() -> Vec<String> {
    model(|| {
        let outcome = random_program();
        SEEN.lock().unwrap().push(outcome);
    });
    SEEN.lock().unwrap().clone()
}

macro_rules! shapes {
    ($($(#[$attribute:meta])* fn $name:ident() $body:block)*) => {$(
        #[test]
        #[ignore = "run by other tests"]
        $(#[$attribute])*
        fn $name() {
            if is_wanted() $body
        }
    )*};
}

shapes! {
    fn asserts_in_the_model() {
        model(avoid_the_target);
    }

    fn forbids_what_a_capture_has() {
        let seen = Arc::new(Mutex::new(BTreeSet::new()));
        let sink = seen.clone();
        model(move || {
            let outcome = random_program();
            sink.lock().unwrap().insert(outcome);
        });
        assert!(!seen.lock().unwrap().contains(&target()));
    }

    fn forbids_what_a_static_has() {
        assert!(!collect_in_a_static().contains(&target()));
    }

    fn demands_what_a_static_has() {
        assert!(collect_in_a_static().contains(&target()));
    }

    // This passes with no execution and with all, and fails with most parts.
    fn demands_it_if_the_model_ran() {
        let seen = collect_in_a_static();
        assert!(seen.is_empty() || seen.contains(&target()));
    }

    fn counts_its_executions() {
        assert_eq!(Some(collect_in_a_static().len() as u64), number("EXECUTIONS"));
    }

    fn catches_the_panic() {
        assert!(catch_unwind(|| model(avoid_the_target)).is_err());
    }

    fn takes_cases_in_any_order() {
        static CASE: AtomicUsize = AtomicUsize::new(0);
        for case in HashSet::from([0, 1]) {
            CASE.store(case, SeqCst);
            model(|| assert!(random_program() != target() || CASE.load(SeqCst) == 0));
        }
    }

    // The thread has the name of another test.
    fn runs_on_a_helper_thread() {
        let helper = std::thread::Builder::new().name("shapes::asserts_in_the_model".into());
        helper.spawn(|| model(|| assert_ne!(random_program(), target()))).unwrap().join().unwrap();
    }

    fn resets_a_static() {
        static RUNS: AtomicUsize = AtomicUsize::new(0);
        model(|| {
            RUNS.store(0, SeqCst);
            avoid_the_target();
            assert_eq!(RUNS.fetch_add(1, SeqCst), 0);
        });
    }

    // An execution that is disturbed leaves the count too high for all that follow.
    fn spoils_a_static() {
        static RUNNING: AtomicUsize = AtomicUsize::new(0);
        model(|| {
            assert!(RUNNING.fetch_add(1, SeqCst) == 0);
            avoid_the_target();
            RUNNING.fetch_sub(1, SeqCst);
        });
    }

    // No execution fails when it is run again.
    fn fails_only_at_first_sight() {
        static SIGHTINGS: AtomicUsize = AtomicUsize::new(0);
        model(|| assert!(random_program() != target() || SIGHTINGS.fetch_add(1, SeqCst) > 0));
    }

    fn has_a_limit_of_its_own() {
        let mut builder = loom::model::Builder::new();
        builder.checkpoint_interval = 1;
        builder.max_permutations = number("EXECUTIONS").map(|all| all as usize / 2);
        check(builder, avoid_the_target);
    }
}

#[test]
#[ignore = "run by other tests"]
#[should_panic]
fn expects_a_panic() {
    assert!(is_wanted());
    model(avoid_the_target);
}

mod nameless {
    use super::*;

    shapes! {
        fn right() {
            std::thread::spawn(|| model(|| drop(random_program()))).join().unwrap();
        }

        fn wrong() {
            std::thread::spawn(|| model(|| assert!(random_program().is_empty()))).join().unwrap();
        }
    }
}
