//! The explorer against plain enumeration, on random programs with every kind of fault.
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more of them.

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::enumeration::{Ending, enumerate};
use crate::failure_of;
use crate::random_programs::{Views, programs};

/// Larger programs are left out, to keep the enumeration quick.
const MOST_STATES: usize = 5_000;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_global_rejects: u32::MAX,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_outcome_is_reached_exactly_once(program in programs(), threads in 1..=3usize) {
        let endings = enumerate(&program, MOST_STATES);
        prop_assume!(endings.is_some());
        let endings = endings.unwrap();
        let with = |wanted| endings.iter().filter(move |(_, ending)| **ending == wanted).map(|(views, _)| views.clone());
        let expected: Vec<Views> = with(Ending::Complete).collect();

        let seen = Arc::new(Mutex::new(Vec::new()));
        let explore = || program.explorer().threads(threads).run(|world| {
            let seen = seen.clone();
            program.set_up(world, move |views| seen.lock().unwrap().push(views));
        });
        if with(Ending::Deadlock).count() > 0 {
            prop_assert!(failure_of(explore).starts_with("deadlock"));
        } else if expected.is_empty() {
            prop_assert!(failure_of(explore).starts_with("no execution is complete"));
        } else {
            let report = explore();
            let mut seen = seen.lock().unwrap().clone();
            seen.sort();
            prop_assert_eq!(report.executions(), expected.len() as u64);
            prop_assert_eq!(report.cut_off(), with(Ending::CutOff).count() as u64);
            prop_assert_eq!(seen, expected);
        }
    }

    /// A report is made by running its replay code, so this also shows that any outcome replays.
    #[test]
    fn any_one_outcome_is_reported(mut program in programs(), pick: prop::sample::Index) {
        program.tasks.iter_mut().for_each(|task| task.is_server = true);
        let endings = enumerate(&program, MOST_STATES / 5);
        prop_assume!(endings.is_some());
        let outcomes: Vec<Views> = endings.unwrap().into_keys().collect();

        let report = failure_of(|| program.explorer().run(|world| {
            let bad = pick.get(&outcomes).clone();
            program.set_up(world, move |views| assert!(views != bad, "the bad outcome"));
        }));
        prop_assert!(report.starts_with("the check at the end panicked"), "{report}");
        prop_assert!(report.contains("the bad outcome") && report.contains("replay: "), "{report}");
    }
}
