//! The command on the servers that `MYSQL_URL` and `MARIADB_URL` name.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mysql_async::prelude::Queryable;
use serde_json::{Value, json};

use crate::sql::{expect, run};
use crate::{block_on, variable};

/// One test at a time, so that each can tell whose a scratch database is.
pub(crate) fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first column of what the first statement gives.
fn ask(url: &str, statements: &str) -> Vec<String> {
    block_on(async {
        let mut connection = mysql_async::Conn::from_url(url).await.unwrap();
        let rows = connection.query(statements).await.unwrap();
        connection.disconnect().await.unwrap();
        rows
    })
}

fn scratch_databases(url: &str) -> Vec<String> {
    ask(url, "SHOW DATABASES LIKE 'query_integrity_scratch_%'")
}

fn write_finding(folder: &Path, statement: &str) {
    let finding =
        json!({ "engine": "mysql", "relation": "runs", "setup": [], "queries": [statement] });
    fs::write(folder.join("finding.json"), finding.to_string()).unwrap();
}

#[test]
#[ignore = "needs MYSQL_URL and MARIADB_URL"]
fn a_hunt_is_understood_and_leaves_nothing_behind() {
    let _turn = take_turn();
    for (server, lacks) in [
        ("MYSQL_URL", &[][..]),
        // It lets no subquery in FROM see the columns of the queries around it, and `lag` has no default.
        (
            "MARIADB_URL",
            &[
                "histogram",
                "FROM (SELECT … AS a FROM",
                "JOIN (SELECT … AS a FROM",
                "lag(…, ",
            ],
        ),
    ] {
        let (url, folder) = (variable(server), tempfile::tempdir().unwrap());
        let hunt = "hunt --json --seed 1 --threads 1 --cases 600 --out . -u";
        let (status, printed) = run(
            folder.path(),
            &Vec::from_iter(hunt.split(' ').chain([&*url])),
        );
        let summary = printed
            .lines()
            .find(|line| line.contains(r#""type":"summary""#));
        let summary: Value = serde_json::from_str(summary.expect(&printed)).unwrap();
        let reached = &summary["reached"];
        let [queries, accepted, plans] =
            [&summary["queries"], &reached["accepted"], &reached["plans"]]
                .map(|count| count.as_u64().unwrap());
        // Both servers have real bugs, which a hunt may find.
        assert!(
            status < 2 && accepted * 10 > queries * 9 && plans > 10,
            "{printed}"
        );
        for refused in reached["refused_features"].as_array().unwrap() {
            let is_meant = |lack: &&str| refused.as_str().unwrap().contains(lack);
            assert!(lacks.iter().any(is_meant), "{server}: {refused}");
        }
        assert_eq!(scratch_databases(&url), [""; 0]);
    }
}

#[test]
#[ignore = "needs MYSQL_URL"]
fn a_finding_cannot_reach_another_database() {
    let (_turn, url, folder) = (
        take_turn(),
        variable("MYSQL_URL"),
        tempfile::tempdir().unwrap(),
    );
    ask(
        &url,
        "CREATE DATABASE shop; CREATE TABLE shop.orders AS SELECT 'kept' AS state",
    );
    let replay = ["replay", "finding.json", "-u", &format!("{url}/shop")];
    for (statement, words) in [
        ("DELETE FROM shop.orders", "`shop.` would reach beyond"),
        (
            "SELECT 1; DROP DATABASE shop",
            "`DROP DATABASE` would reach beyond",
        ),
        ("DELETE FROM orders", "doesn't exist"),
    ] {
        write_finding(folder.path(), statement);
        expect(folder.path(), &replay, 2, words);
    }
    assert_eq!(
        ask(&url, "SELECT state FROM shop.orders; DROP DATABASE shop"),
        ["kept"]
    );
}

#[test]
#[cfg(unix)]
#[ignore = "needs MYSQL_URL"]
fn an_interrupt_ends_the_statement_and_removes_the_database() {
    let (_turn, url, folder) = (
        take_turn(),
        variable("MYSQL_URL"),
        tempfile::tempdir().unwrap(),
    );
    write_finding(folder.path(), "CREATE TABLE t0 AS SELECT sleep(600) AS k");
    let mut replay = Command::new(env!("CARGO_BIN_EXE_query-integrity"));
    replay
        .args(["replay", "finding.json", "-u", &url])
        .current_dir(&folder);
    let mut replay = replay
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let sleepers = || {
        ask(
            &url,
            "SELECT db FROM information_schema.processlist WHERE state = 'User sleep'",
        )
    };
    while sleepers().is_empty() {
        assert!(replay.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    let interrupt = Command::new("kill")
        .args(["-INT", &replay.id().to_string()])
        .status();
    assert!(interrupt.unwrap().success());
    assert_eq!(replay.wait().unwrap().code(), Some(2));
    assert_eq!([sleepers(), scratch_databases(&url)].concat(), [""; 0]);
}

#[test]
#[ignore = "needs MYSQL_URL"]
fn what_cannot_be_done_is_said_without_the_password() {
    let (_turn, url, here) = (take_turn(), variable("MYSQL_URL"), Path::new("."));
    ask(&url, "CREATE USER ann IDENTIFIED BY 'hush@1'");
    let ann = url.replace("root", "ann:hush%401");
    let says = |arguments: &[&str], words: &str| {
        let (status, printed) = run(here, arguments);
        assert!(
            status == 2 && printed.contains(words) && !printed.contains("hush"),
            "{printed}"
        );
    };
    says(
        &["-u", &ann],
        "an existing MySQL or MariaDB database cannot be checked",
    );
    says(&["hunt", "-u", &ann.replace("%40", "")], "Access denied");
    says(
        &["hunt", "-u", &format!("{ann}?colour=red")],
        "parameter `colour'",
    );
    let rights = r"all privileges on `query\_integrity\_scratch\_%`.*";
    says(&["hunt", "-u", &ann], rights);

    ask(&url, &format!("GRANT {rights} TO ann"));
    let with_tls = format!("{ann}?require_ssl=true&verify_ca=false&verify_identity=false");
    let hunt = [
        "hunt",
        "--cases=1",
        "--seed=1",
        "--threads=1",
        "-u",
        &with_tls,
    ];
    expect(here, &hunt, 0, "hunting in mysql");
    ask(&url, "DROP USER ann");
}
