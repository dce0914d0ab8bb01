//! `eta run`.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::Case;

/// `cargo test` builds it, as an example of this package.
fn eta_command() -> Command {
    let tests = std::env::current_exe().unwrap();
    Command::new(tests.with_file_name("../examples/eta"))
}

/// The exit status, each test's line of JSON, and what else was printed.
pub(crate) fn eta_run(
    case: &Case,
    time: &str,
    arguments: &[&str],
) -> (i32, BTreeMap<String, Value>, String) {
    let mut eta = case.with_variables(eta_command(), &[]);
    eta.args(["run", "--json", "--state", "state", "--time", time, "--"]);
    let output = (eta
        .arg(std::env::current_exe().unwrap())
        .args(arguments)
        .output())
    .unwrap();
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let named = |line: Value| {
        (
            line["test"].as_str().unwrap().replace("child::suite::", ""),
            line,
        )
    };
    (
        output.status.code().unwrap(),
        lines.map(Result::unwrap).map(named).collect(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn it_goes_on_until_all_that_can_finish_have() {
    let mut case = Case::new("", &[("PAUSE", "2")]);
    let mut vast_executions = Vec::new();
    let has_finished = (0..40).any(|_| {
        let (code, tests, said) = eta_run(&case, "1s", &["--ignored", "child::suite::a_"]);
        assert_eq!((code, tests.len()), (3, 2), "{said}");
        assert_eq!(tests["a_vast_one"]["status"], "unfinished");
        vast_executions.extend(tests["a_vast_one"]["executions"].as_u64());
        said.contains("1 finished, 0 failed, 1 unfinished") && said.contains(" left")
    });
    assert!(has_finished && vast_executions.is_sorted());

    // With nothing unfinished among the chosen tests, no pass is kept.
    case.variables = vec![("FAULT", "file".into())];
    let small = ["--ignored", "a_small_one"];
    for (code, is_bad) in [(0, false), (1, true)] {
        if is_bad {
            std::fs::write(case.path("bad"), "").unwrap();
        }
        case.take_log();
        assert_eq!(eta_run(&case, "1h", &small).0, code);
        assert!(!case.take_log().is_empty());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn its_test_ends_when_it_is_ended() {
    let case = Case::new("", &[]);
    let mut eta = case.with_variables(eta_command(), &[]);
    eta.args(["run", "--state", "state", "--time", "1h", "--"]);
    eta.arg(std::env::current_exe().unwrap());
    eta.args(["--ignored", "endless"]);
    let mut eta = eta.stdout(std::process::Stdio::null()).spawn().unwrap();
    crate::wait_until(|| !case.logged().is_empty());
    let kill = format!("kill -TERM {}", eta.id());
    Command::new("/bin/sh")
        .args(["-c", &kill])
        .status()
        .unwrap();
    assert_eq!(eta.wait().unwrap().code(), Some(3));
    crate::wait_for_the_end_of(&case.logged()[0]);
}

#[test]
fn a_failure_is_shown_each_time_even_after_an_abort() {
    let case = Case::new("", &[("FAULT", "deadlock")]);
    for _ in 0..2 {
        let (code, tests, said) = eta_run(&case, "1h", &["--ignored", "a_small_one"]);
        assert!(code == 1 && said.contains("deadlock; threads"), "{said}");
        assert_eq!(tests["a_small_one"]["status"], "failed");
    }
}

#[test]
fn no_test_is_no_pass() {
    // Without `--ignored`, none of these would run.
    let (code, _, said) = eta_run(&Case::new("", &[]), "1h", &["child::suite"]);
    assert!(code == 2 && said.contains("has no test to run"), "{said}");
}
