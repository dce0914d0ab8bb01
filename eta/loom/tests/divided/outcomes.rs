//! However a search is divided, it has the executions of the tool's own search.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;

use crate::{Case, wait_until};

const RESUME: (&str, &str) = ("ETA_RESUME", "saved");

/// Several executions may be logged alike. Then there must be as many of them, or more.
#[track_caller]
fn assert_same_outcomes(log: &[String], plain: &[String]) {
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    for (side, lines) in [log, plain].into_iter().enumerate() {
        for line in lines {
            counts.entry(line).or_default()[side] += 1;
        }
    }
    let wrong = (counts.iter()).find(|(_, [ours, theirs])| ours < theirs || *theirs == 0);
    assert!(wrong.is_none() && !plain.is_empty(), "{wrong:?}");
}

/// Returns the executions of three workers, four shards and resumed runs, over those of `plain`.
fn divide(case: &Case, plain: &[String]) -> [f64; 3] {
    let work = || {
        let log = case.take_log();
        assert_same_outcomes(&log, plain);
        log.len() as f64 / plain.len() as f64
    };
    case.passes(&[("ETA_JOBS", "3")]);
    let jobs = work();

    for shard in ["1/4", "2/4", "3/4", "4/4"] {
        let said = case.passes(&[("ETA_SHARD", shard)]);
        assert!(
            said.contains(&format!("only a part, shard {shard}")),
            "{said}"
        );
    }
    let shards = work();

    // Stopped by the budget, killed, stopped again with two workers, and then left to finish.
    let said = case.fails(&[RESUME, ("ETA_BUDGET", "100ms"), ("PAUSE", "2")]);
    assert!(said.contains("Run the test again to go on"), "{said}");
    let before = case.logged().len();
    let mut command = case.command(&[RESUME, ("PAUSE", "2")]);
    let mut child = (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()).unwrap();
    wait_until(|| case.logged().len() > before + (plain.len() / 4).min(600));
    child.kill().unwrap();
    child.wait().unwrap();
    case.run(&[RESUME, ("ETA_BUDGET", "100ms"), ("ETA_JOBS", "2")]);
    let said = case.passes(&[RESUME]);
    assert!(said.contains("explored all"), "{said}");
    [jobs, shards, work()]
}

/// `None` if its number of executions is not within `sizes`.
fn random_model(seed: u64, steps: u64, sizes: std::ops::Range<usize>) -> Option<(usize, [f64; 3])> {
    let (seed_text, steps) = (seed.to_string(), steps.to_string());
    let mut case = Case::new("child::random", &[("SEED", &seed_text), ("STEPS", &steps)]);
    if seed % 2 == 1 {
        case.variables
            .push(("LOOM_MAX_PREEMPTIONS", (2 + seed / 2 % 2).to_string()));
    }
    let limit = (sizes.end + 1).to_string();
    let limits = ["LOOM_MAX_PERMUTATIONS", "LOOM_CHECKPOINT_INTERVAL"].map(|name| (name, &*limit));
    case.passes(&[("PLAIN", "1"), limits[0], limits[1]]);
    let plain = case.take_log();
    (sizes.contains(&plain.len())).then(|| (plain.len(), divide(&case, &plain)))
}

#[test]
fn a_random_model_without_a_bound() {
    (0..40)
        .step_by(2)
        .find_map(|seed| random_model(seed, 3, 1000..3000))
        .unwrap();
}

#[test]
fn a_random_model_with_a_bound() {
    (1..40)
        .step_by(2)
        .find_map(|seed| random_model(seed, 3, 1000..3000))
        .unwrap();
}

#[test]
#[ignore = "takes minutes"]
fn many_random_models() {
    for seed in 0..40 {
        let sizes = 2000..40_000;
        if let Some((size, work)) =
            (3..6).find_map(|steps| random_model(seed, steps, sizes.clone()))
        {
            println!(
                "seed {seed}, {size} executions; jobs, shards, resumed: {work:.2?} times the work"
            );
        }
    }
}

#[test]
fn shuttle() {
    let case = Case::new("child::shuttle", &[("ADDS", "6")]);
    case.passes(&[("PLAIN", "1")]);
    let plain = case.take_log();
    let [jobs, ..] = divide(&case, &plain);
    assert_eq!(jobs, 1.0, "without a reduction, nothing is run twice");
}

#[test]
fn a_saved_search_is_used_only_by_the_same_model() {
    let case = Case::new("child::loom", &[("ADDS", "30")]);
    let stopped =
        |more: &[(&str, &str)]| case.fails(&[&[RESUME, ("ETA_BUDGET", "50ms")], more].concat());
    stopped(&[]);
    assert!(stopped(&[]).contains("going on after"));
    assert!(stopped(&[("ADDS", "31")]).contains("a model that began differently"));
    assert!(stopped(&[("LOOM_MAX_PREEMPTIONS", "9")]).contains("other settings"));

    let edit = |from: &str, to: &str| {
        for file in fs::read_dir(case.path("saved")).unwrap() {
            let path = file.unwrap().path();
            if path.extension() == Some("frontier".as_ref()) {
                fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
            }
        }
    };
    edit(r#""build":""#, r#""build":"0"#);
    assert!(stopped(&[]).contains("another build"));
    edit(r#""version":1"#, r#""version":2"#);
    assert!(stopped(&[]).contains("has version 2"));
    edit("}", "");
    assert!(stopped(&[]).contains("is not a saved frontier"));
}

#[test]
fn a_pass_is_kept_only_while_another_search_goes_on() {
    let mut case = Case::new("child::suite::a_vast_one", &[RESUME]);
    let mut run = |test, more: &[(&str, &str)]| {
        case.test = test;
        let (passed, _) = case.run(more);
        (passed, case.take_log().len())
    };
    let (vast, small) = ("child::suite::a_vast_one", "child::suite::a_small_one");
    let short = [("ETA_BUDGET", "20ms"), ("PAUSE", "1")];
    let (_, all) = run(small, &[("ETA_RESUME", "")]);
    assert!(run(small, &[]).0);
    assert!(run(small, &[]).1 >= all);

    assert!(!run(small, &short).0 && !run(vast, &short).0);
    assert!(run(small, &[]).0 && !run(vast, &short).0);
    assert_eq!(run(small, &[]), (true, 1), "only its first execution");
    // The other search has not gone on since.
    assert!(run(small, &[]).1 >= all);
}

#[test]
fn looms_own_limit_still_stops_a_divided_search() {
    let limits = [
        ("LOOM_MAX_PERMUTATIONS", "90"),
        ("LOOM_CHECKPOINT_INTERVAL", "50"),
    ];
    let case = Case::new("child::loom", &[("ADDS", "20"), limits[0], limits[1]]);
    case.passes(&[("ETA_JOBS", "2")]);
    let plain = case.take_log();
    assert_eq!(plain.len(), 99);
    case.passes(&[RESUME]);
    assert_same_outcomes(&case.take_log(), &plain);
}

/// The first run is quick. The second is slowed down until the budget stops it.
#[test]
fn a_repeated_run_knows_its_size() {
    let case = Case::new("child::loom", &[("ADDS", "6")]);
    // A copy in a folder that looks like Cargo's, so that no other test has the same memory.
    fs::write(case.path("CACHEDIR.TAG"), "").unwrap();
    let program = case.path("program");
    let ours = std::env::current_exe().unwrap();
    (fs::hard_link(&ours, &program).or_else(|_| fs::copy(&ours, &program).map(drop))).unwrap();
    let run = |more: &[(&str, &str)]| {
        let mut command = case.with_variables(std::process::Command::new(&program), more);
        command.args(["--ignored", "--exact", "child::loom"]);
        // Another thread's new process may have the copy open for a moment.
        wait_until(|| command.output().is_ok());
    };
    let estimate = || {
        run(&[
            ("PAUSE", "3"),
            ("ETA_BUDGET", "1500ms"),
            ("ETA_REPORT", "report"),
        ]);
        let reports = fs::read_to_string(case.path("report")).unwrap();
        let last: serde_json::Value =
            serde_json::from_str(reports.lines().last().unwrap()).unwrap();
        let [done, seconds, left] = [
            &last["executions"],
            &last["seconds"],
            &last["left"]["likely"],
        ]
        .map(|number| number.as_f64().unwrap());
        (done * (1.0 + left / seconds)).round() as usize
    };
    run(&[]);
    let size = case.take_log().len();
    assert_eq!(estimate(), size);
}
