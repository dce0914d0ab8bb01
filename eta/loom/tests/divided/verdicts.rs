//! Whatever the variables, a test has the verdict that plain loom gives it.

use std::collections::BTreeSet;

use crate::Case;
use crate::suite::eta_run;

const SHAPES: [&str; 14] = [
    "shapes::asserts_in_the_model",
    "shapes::forbids_what_a_capture_has",
    "shapes::forbids_what_a_static_has",
    "shapes::demands_what_a_static_has",
    "shapes::demands_it_if_the_model_ran",
    "shapes::counts_its_executions",
    "shapes::catches_the_panic",
    "shapes::takes_cases_in_any_order",
    "shapes::runs_on_a_helper_thread",
    "shapes::resets_a_static",
    "shapes::spoils_a_static",
    "shapes::fails_only_at_first_sight",
    "shapes::has_a_limit_of_its_own",
    "shapes::expects_a_panic",
];

/// Each shard runs all of a smaller model.
const SIZES: std::ops::Range<usize> = 750..1500;

/// Goes on with a budget that is too short at first, until the test has a verdict.
fn resumed(case: &Case) -> bool {
    let mut budgets = (0..).map(|run| format!("{}ms", 50 << run));
    let verdict = budgets.find_map(|budget| {
        let (passed, said) = case.run(&[("ETA_RESUME", "saved"), ("ETA_BUDGET", &budget)]);
        (passed || !said.contains("eta stopped these")).then_some(passed)
    });
    verdict.unwrap()
}

fn in_turns(case: &Case) -> bool {
    let times = (0..).map(|run| format!("{}ms", 50 << run));
    let mut codes = times.map(|time| eta_run(case, &time, &["--ignored", "--exact", case.test]).0);
    codes.find(|&code| code != 3) == Some(0)
}

/// The shapes on one random model, looking for an outcome that it has and for one that it has not.
/// False if the model does not suit.
fn compare_with_plain_loom(seed: u64, steps: u64, shapes: &[&'static str]) -> bool {
    let (seed_text, steps) = (seed.to_string(), steps.to_string());
    let bound = (2 + seed % 2).to_string();
    let mut variables = vec![
        ("SEED", &*seed_text),
        ("STEPS", &*steps),
        ("LOOM_MAX_PREEMPTIONS", &*bound),
    ];
    let model = Case::new("child::random", &variables);
    let limit = (SIZES.end + 1).to_string();
    let limits = ["LOOM_MAX_PERMUTATIONS", "LOOM_CHECKPOINT_INTERVAL"].map(|name| (name, &*limit));
    model.passes(&[("PLAIN", "1"), limits[0], limits[1]]);
    let log = model.take_log();
    if !SIZES.contains(&log.len()) {
        return false;
    }
    model.passes(&[("ETA_SHARD", "1/2")]);
    let in_first_shard = model.take_log();
    let executions = log.len().to_string();
    variables.push(("EXECUTIONS", &executions));
    // One that first comes up well into the search, so that only some parts have it.
    let early = BTreeSet::from_iter(log[..log.len() / 3].iter().chain(&in_first_shard));
    let Some(late) = log.iter().find(|it| !early.contains(it)) else {
        return false;
    };

    for &shape in shapes {
        let mut verdicts = BTreeSet::new();
        for target in [late, "none"] {
            let case = Case::new(shape, &[&variables[..], &[("TARGET", target)]].concat());
            let passes = |variable| case.run(&[variable]).0;
            let expected = passes(("PLAIN", "1"));
            let shards = ["1/2", "2/2"].map(|shard| passes(("ETA_SHARD", shard)));
            for (way, passed) in [
                ("jobs", passes(("ETA_JOBS", "2"))),
                ("shards", shards == [true; 2]),
                ("resumed", resumed(&case)),
                ("eta run", in_turns(&case)),
            ] {
                assert_eq!(passed, expected, "{shape}, {way}, seed {seed}, {target}");
            }
            verdicts.insert(expected);
        }
        let is_telling = verdicts.len() == 2 || shape.contains("counts") || shape.contains("limit");
        assert!(is_telling, "{shape} does not depend on its target");
    }
    true
}

#[test]
fn on_a_random_model() {
    assert!((0..100).any(|seed| compare_with_plain_loom(seed, 3, &SHAPES[..7])));
}

#[test]
fn on_another_random_model() {
    assert!((100..200).any(|seed| compare_with_plain_loom(seed, 3, &SHAPES[7..])));
}

#[test]
#[ignore = "takes minutes"]
fn on_many_random_models() {
    let compared = (200..300).filter(|&seed| compare_with_plain_loom(seed, 3, &SHAPES));
    assert_eq!(compared.take(6).count(), 6);
}

#[test]
fn a_stop_of_etas_own_is_not_the_panic_that_a_test_expects() {
    let model = [("SEED", "0"), ("STEPS", "9"), ("TARGET", "none")];
    for shape in ["shapes::expects_a_panic", "shapes::catches_the_panic"] {
        for variable in [
            ("ETA_BUDGET", "1ms"),
            ("ETA_BUDGET", "soon"),
            ("ETA_JOBS", "many"),
            ("ETA_SHARD", "5/4"),
            ("ETA_TRACE", "log/traces"),
        ] {
            let case = Case::new(shape, &model);
            case.take_log();
            let said = case.fails(&[variable]);
            assert!(said.contains(&format!("had a verdict: {shape}")), "{said}");
        }
    }
}

#[test]
fn a_model_that_is_not_divided_says_why() {
    let model = [("SEED", "0"), ("STEPS", "1"), ("TARGET", "none")];
    for (shape, why) in [
        ("shapes::forbids_what_a_capture_has", "captures a value"),
        ("shapes::expects_a_panic", "it expects a panic"),
        (
            "shapes::runs_on_a_helper_thread",
            "did not come to this model",
        ),
        (
            "shapes::takes_cases_in_any_order",
            "one model several times",
        ),
    ] {
        let (_, said) = Case::new(shape, &model).run(&[("ETA_RESUME", "saved")]);
        assert!(said.contains(why), "{said}");
    }
}

#[test]
fn tests_whose_models_run_on_nameless_threads_keep_their_own_verdicts() {
    let case = Case::new("", &[("SEED", "0"), ("STEPS", "1")]);
    for variable in [("ETA_RESUME", "saved"), ("ETA_SHARD", "1/2")] {
        let mut command = case.command(&[variable]);
        command.args(["shapes::nameless::right", "shapes::nameless::wrong"]);
        let said = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(
            said.contains("right ... ok") && said.contains("wrong ... FAILED"),
            "{said}"
        );
    }
}
