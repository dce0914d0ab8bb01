//! A model that fails says how, wherever it ran.

use std::process::{Command, Stdio};

use crate::{Case, wait_until};

const NONE: (&str, &str) = ("ETA_JOBS", "");
const JOBS: (&str, &str) = ("ETA_JOBS", "2");

/// Runs the replay line, and returns what it printed.
#[cfg(unix)]
fn replay(case: &Case, said: &str) -> String {
    let line = said.lines().find_map(|line| line.strip_prefix("replay: "));
    case.take_log();
    let mut shell = case.with_variables(Command::new("/bin/sh"), &[JOBS]);
    let output = shell.args(["-c", line.expect(said)]).output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

/// These share the file of their replay, so they take turns.
#[cfg(unix)]
#[test]
fn a_failure_has_looms_message_and_a_replay() {
    for (fault, variable, message) in [
        ("panic", NONE, "the planted fault"),
        ("panic", JOBS, "the planted fault"),
        ("panic", ("ETA_RESUME", "saved"), "the planted fault"),
        ("deadlock", JOBS, "deadlock; threads"),
        ("deadlock", NONE, "deadlock; threads"),
    ] {
        let mut case = Case::new("child::loom", &[("ADDS", "5"), ("FAULT", fault)]);
        let said = case.fails(&[variable]);
        assert!(said.contains(message), "{said}");
        let replayed = replay(&case, &said);
        let is_own_search = replayed.contains("all are explored");
        assert!(replayed.contains(message) && !is_own_search, "{replayed}");
        assert_eq!(case.take_log().last().unwrap(), "[2, 4, 5, 8, 9]");
        // Once the fault is mended, the replay is no pass by itself.
        case.variables.pop();
        assert!(replay(&case, &said).contains("so all are explored"));
    }
}

#[test]
fn shuttle_shows_its_failing_schedule() {
    let said = Case::new("child::shuttle", &[("ADDS", "5"), ("FAULT", "panic")]).fails(&[JOBS]);
    assert!(
        said.contains("the planted fault") && said.contains("failing schedule"),
        "{said}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_turn_does_not_outlive_a_test_that_is_killed() {
    let case = Case::new("child::endless", &[("ETA_RESUME", "saved")]);
    let mut test = case.command(&[]).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| !case.logged().is_empty());
    let worker = case.logged().remove(0);
    assert_ne!(worker, test.id().to_string());
    test.kill().unwrap();
    test.wait().unwrap();
    crate::wait_for_the_end_of(&worker);
}
