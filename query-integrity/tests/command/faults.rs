//! The command on damaged databases, and on engines that crash, hang or are stopped.
//!
//! The stand-ins for `sqlite3` are shell scripts around `OLD_SQLITE3`.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::sql::{expect, run};
use crate::{postgres, variable};

/// Only the route that hides the condition from the optimiser has this.
const TRIGGER: &str = "^SELECT.* WHERE CASE WHEN .* GLOB ";
const ENDLESS: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";

/// Writes the program `./sqlite3`, whose input goes through the `sed` command `edit`.
pub(crate) fn stand_in(folder: &Path, before: &str, edit: &str) {
    let script = format!(
        "#!/bin/sh\n{before}\nsed -u '{edit}' | {} \"$@\"\n",
        variable("OLD_SQLITE3")
    );
    // A child of another test may still hold open what this process writes, and then it could not be run.
    let written = Command::new("sh")
        .args(["-c", r#"printf %s "$0" >sqlite3"#, &script])
        .current_dir(folder)
        .status();
    assert!(written.unwrap().success());
    fs::set_permissions(folder.join("sqlite3"), PermissionsExt::from_mode(0o755)).unwrap();
}

/// Hunts with the stand-in, and returns the findings that are about a fault of this kind.
fn hunt(folder: &Path, kind: &str, cases: u32) -> Vec<String> {
    let arguments = format!(
        "hunt --shell ./sqlite3 --relation routes --seed 1 --threads 1 --cases {cases} --out found --json"
    );
    let (status, printed) = run(folder, &Vec::from_iter(arguments.split(' ')));
    assert_eq!(status, 1, "{printed}");
    let lines = printed
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let faults = lines.filter(|line| {
        line["fault"]["kind"] == kind && !line["report"].to_string().contains("integrity")
    });
    faults
        .map(|line| line["file"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
#[ignore = "needs OLD_SQLITE3"]
fn a_crash_or_a_corruption_is_one_finding_that_replays() {
    for (kind, edit) in [
        ("crash", "/ GLOB /Q"),
        (
            "error",
            "s/.* GLOB .*/.print Error: database disk image is malformed/",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        stand_in(folder, "", edit);
        let [file] = &hunt(folder, kind, 1000)[..] else {
            panic!("not one {kind}")
        };
        expect(
            folder,
            &["replay", file, "--shell", "./sqlite3"],
            1,
            "is violated",
        );
        expect(folder, &["replay", file], 0, "holds");
    }
}

#[test]
#[ignore = "needs OLD_SQLITE3"]
fn a_hang_is_one_finding_and_is_shrunk() {
    let folder = tempfile::tempdir().unwrap();
    stand_in(
        folder.path(),
        "",
        &format!("s/^SELECT.* WHERE CASE WHEN .*) AND (.*/{ENDLESS};/"),
    );
    let [file] = &hunt(folder.path(), "hang", 1)[..] else {
        panic!("not one hang")
    };
    let finding: Value =
        serde_json::from_slice(&fs::read(folder.path().join(file)).unwrap()).unwrap();
    assert!(finding["setup"].as_array().unwrap().len() <= 3, "{finding}");
}

#[test]
#[ignore = "needs OLD_SQLITE3"]
fn a_program_that_stays_dead_gives_a_finding_and_ends_the_hunt() {
    let folder = tempfile::tempdir().unwrap();
    stand_in(
        folder.path(),
        "[ -s dead ] && exit 1",
        &format!("/{TRIGGER}/{{e echo >dead\nQ}}"),
    );
    let arguments = "hunt --shell ./sqlite3 --relation routes --time 5m --threads 1 --out .";
    let (status, printed) = run(folder.path(), &Vec::from_iter(arguments.split(' ')));
    assert!(
        status == 1
            && printed.contains("the engine stayed dead")
            && printed.contains("did not come back"),
        "{printed}"
    );
}

/// A file with a table of 900 rows and two indexes, and a zeroed leaf in the one called `damaged`.
fn with_a_zeroed_page(folder: &Path, damaged: &str) {
    let db = rusqlite::Connection::open(folder.join("shop.db")).unwrap();
    db.execute_batch(
        "CREATE TABLE t(id INTEGER PRIMARY KEY, a TEXT, b INT); CREATE INDEX by_a ON t(a); CREATE INDEX by_b ON t(b);
         WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900) INSERT INTO t SELECT i, 'item number ' || i, i * 7 % 1000 FROM n",
    )
    .unwrap();
    let leaf = "SELECT max(pgoffset) FROM dbstat WHERE name = ? AND pagetype = 'leaf'";
    let offset: u32 = db.query_row(leaf, [damaged], |row| row.get(0)).unwrap();
    let file = fs::File::options()
        .write(true)
        .open(folder.join("shop.db"))
        .unwrap();
    file.write_all_at(&[0; 4096], offset.into()).unwrap();
}

#[test]
fn a_zeroed_page_in_sqlite_is_reported_once_with_its_index() {
    for damaged in ["by_a", "by_b", "t"] {
        let folder = tempfile::tempdir().unwrap();
        with_a_zeroed_page(folder.path(), damaged);
        let (status, printed) = run(
            folder.path(),
            &[
                "-u",
                "sqlite:shop.db",
                "-c",
                "t",
                "--seed",
                "1",
                "--cases",
                "40",
            ],
        );
        assert!(status == 1 && printed.contains(" 1 violation"), "{printed}");
        for index in ["by_a", "by_b"] {
            assert_eq!(
                printed.contains(&format!("the index \"{index}\" is damaged")),
                index == damaged,
                "{printed}"
            );
        }
    }
}

#[test]
#[ignore = "needs POSTGRES_URL"]
fn a_zeroed_page_in_postgres_is_reported_with_its_index() {
    let (server, database) = (
        variable("POSTGRES_URL"),
        format!("zeroed_{}", std::process::id()),
    );
    let (url, copy) = (format!("{server}/{database}"), format!("{database}_copy"));
    postgres(&server, &format!("CREATE DATABASE {database}"));
    postgres(
        &url,
        "CREATE TABLE t AS SELECT i, 'item number ' || i AS a FROM generate_series(1, 900) AS i; CREATE INDEX by_a ON t(a)",
    );
    // A copy of the files has no page in the server's cache, so the server need not be stopped.
    postgres(
        &server,
        &format!("CREATE DATABASE {copy} TEMPLATE {database} STRATEGY FILE_COPY"),
    );
    let url = format!("{server}/{copy}");
    let path = postgres(
        &url,
        "SELECT current_setting('data_directory') || '/' || pg_relation_filepath('by_a')",
    );
    fs::File::options()
        .write(true)
        .open(path.unwrap())
        .unwrap()
        .write_all_at(&[0; 8192], 2 * 8192)
        .unwrap();

    let (status, printed) = run(
        Path::new("."),
        &["-u", &url, "-c", "t", "--seed", "1", "--cases", "40"],
    );
    for name in [database, copy] {
        postgres(&server, &format!("DROP DATABASE {name} WITH (FORCE)"));
    }
    assert!(
        status == 1 && printed.contains("the index by_a is damaged"),
        "{printed}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_ends_a_query_that_would_not_end() {
    let folder = tempfile::tempdir().unwrap();
    let db = rusqlite::Connection::open(folder.path().join("shop.db")).unwrap();
    db.execute_batch(&format!("CREATE VIEW v AS {ENDLESS}"))
        .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_query-integrity"));
    let check = command
        .args(["-u", "sqlite:shop.db", "-c", "v", "--json"])
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // Only the endless query uses a third of a second of the processor, however busy the machine is.
    let ticks = || {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", check.id())).unwrap();
        assert!(!status.contains(") Z "), "it has ended by itself");
        let field = status.rsplit(") ").next().unwrap().split(' ').nth(11);
        field.unwrap().parse::<u32>().unwrap()
    };
    while ticks() < 33 {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(
        Command::new("kill")
            .arg(check.id().to_string())
            .status()
            .unwrap()
            .success()
    );
    // The summary shows that it wound down by itself, and was not cut off.
    let output = check.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .contains("interrupted")
    );
}

#[test]
fn a_name_cannot_give_orders_to_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let db = rusqlite::Connection::open(folder.path().join("shop.db")).unwrap();
    db.execute_batch("CREATE TABLE \"a\x1b[2J\u{9b}\"(k)")
        .unwrap();
    for json in [&[][..], &["--json"]] {
        let (_, printed) = run(
            folder.path(),
            &[&["-u", "sqlite:shop.db", "-c", "t"], json].concat(),
        );
        assert!(
            printed.contains(r"a\u001b[2J\u009b") && !printed.contains(['\x1b', '\u{9b}']),
            "{printed:?}"
        );
    }
}
