//! The command on SQL engines. `OLD_SQLITE3` names the program of SQLite 3.28.0, and
//! `POSTGRES_URL` a server.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::variable;

/// The exit status, and all that was printed.
pub(crate) fn run(folder: &Path, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_query-integrity"));
    let output = command
        .args(arguments)
        .current_dir(folder)
        .env_remove("MONGODB_URI")
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
pub(crate) fn expect(folder: &Path, arguments: &[&str], status: i32, words: &str) {
    let (got, printed) = run(folder, arguments);
    assert!(
        got == status && printed.contains(words),
        "status {got}: {printed}"
    );
}

fn write_finding(folder: &Path, engine: &str, setup: Value) {
    let queries = [
        "SELECT k FROM t WHERE k > 1",
        "SELECT k FROM t WHERE NOT (k > 1)",
    ];
    let finding =
        json!({ "engine": engine, "setup": setup, "relation": "not", "queries": queries });
    fs::write(folder.join("finding.json"), finding.to_string()).unwrap();
}

#[test]
#[ignore = "needs OLD_SQLITE3"]
fn a_hunt_finds_bugs_of_an_old_sqlite_that_the_bundled_one_lacks() {
    let (folder, old) = (tempfile::tempdir().unwrap(), variable("OLD_SQLITE3"));
    let folder = folder.path();
    let hunt = "hunt --seed 1 --threads 1 --cases 3000 --out . --shell";
    let hunt = Vec::from_iter(hunt.split(' ').chain([old.as_str()]));
    expect(folder, &hunt, 1, "saved as");
    expect(
        folder,
        &["replay", "sqlite-001.json", "--shell", &old],
        1,
        "is violated",
    );
    expect(folder, &["replay", "sqlite-001.json"], 0, "holds");
}

#[test]
#[ignore = "needs OLD_SQLITE3"]
fn a_file_is_neither_changed_nor_created() {
    let (folder, old) = (tempfile::tempdir().unwrap(), variable("OLD_SQLITE3"));
    let (folder, name) = (folder.path(), "-my shop?.db");
    let db = rusqlite::Connection::open(folder.join(name)).unwrap();
    db.execute_batch("CREATE TABLE t(a); INSERT INTO t VALUES (1), (1.0), (NULL), (x'00'), ('it''s' || char(10) || '.quit'); CREATE VIEW v AS SELECT a FROM t").unwrap();
    let before = fs::read(folder.join(name)).unwrap();
    fs::write(
        folder.join("notes.txt"),
        "This is not a database, though it is long enough.".repeat(9),
    )
    .unwrap();

    let url = format!("sqlite:{name}");
    for shell in [&[][..], &["--shell", &old]] {
        let expect = |arguments: &[&str], status, words| {
            expect(folder, &[arguments, shell].concat(), status, words)
        };
        expect(
            &["-u", &url, "--table", "v", "--cases", "30"],
            0,
            "0 violations",
        );
        expect(
            &["-u", "sqlite:absent.db", "-c", "t"],
            2,
            "cannot open absent.db",
        );
        expect(&["-u", "sqlite:notes.txt", "-c", "t"], 2, "not a database");
    }
    let hunt = [
        "hunt",
        "-u",
        &url,
        "--cases",
        "20",
        "--seed",
        "1",
        "--threads",
        "1",
    ];
    expect(folder, &hunt, 0, "0 violations");
    assert_eq!(fs::read(folder.join(name)).unwrap(), before);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 2);
}

#[test]
fn the_server_of_an_application_is_not_hunted_in_unasked() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    for words in [&["hunt"][..], &["replay", "a.json"]] {
        let output = Command::new(env!("CARGO_BIN_EXE_query-integrity"))
            .args(words)
            .env(
                "MONGODB_URI",
                format!("mongodb://{}", server.local_addr().unwrap()),
            )
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("may crash its server"));
    }
    assert!(server.accept().is_err());
}

#[test]
#[ignore = "needs OLD_SQLITE3"]
fn a_finding_cannot_give_commands_to_the_program() {
    let (folder, old) = (tempfile::tempdir().unwrap(), variable("OLD_SQLITE3"));
    let folder = folder.path();
    for statement in [
        ".once made.txt",
        "SELECT 1;\n.once made.txt",
        "SELECT 'open",
        "ATTACH 'made.txt' AS other; CREATE TABLE other.t(k)",
        "SELECT writefile('made.txt', 'x')",
    ] {
        write_finding(folder, "sqlite", json!([statement]));
        expect(
            folder,
            &["replay", "finding.json", "--shell", &old],
            2,
            "entry 1 of `setup`",
        );
    }
    assert!(!folder.join("made.txt").exists());
    expect(
        folder,
        &["hunt", "--shell", "true"],
        2,
        "does not answer as sqlite3 does",
    );
}

#[test]
#[ignore = "needs POSTGRES_URL"]
fn postgres_is_hunted_in_and_left_as_it_was() {
    let (folder, url) = (tempfile::tempdir().unwrap(), variable("POSTGRES_URL"));
    let folder = folder.path();
    expect(
        folder,
        &["hunt", "-u", &url, "--seed", "1", "--cases", "300"],
        0,
        "0 violations",
    );
    write_finding(
        folder,
        "postgres",
        json!([
            "CREATE TABLE public.left_behind(k INT)",
            "CREATE TABLE t AS SELECT generate_series(1, 2) AS k"
        ]),
    );
    expect(
        folder,
        &["replay", "finding.json", "-u", &url],
        0,
        "got [[2],[1]]",
    );
    write_finding(
        folder,
        "postgres",
        json!([
            "CREATE TABLE public.left_behind(k INT)",
            "SELECT $q$'$q$; COMMIT; SELECT ''"
        ]),
    );
    expect(
        folder,
        &["replay", "finding.json", "-u", &url],
        2,
        "entry 2 of `setup`: `COMMIT`",
    );
    expect(
        folder,
        &["-u", &url, "-c", "left_behind"],
        2,
        "the database has none",
    );
    expect(
        folder,
        &["-u", &url, "-c", "pg_catalog.pg_type", "--cases", "20"],
        0,
        "0 violations",
    );
}

#[test]
fn a_finding_whose_statements_did_not_run_does_not_hold() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let write = |name: &str, relation: &str, queries: Value| {
        let setup = ["CREATE TABLE t(k INT NOT NULL)"];
        let finding = json!({ "format": 2, "engine": "sqlite", "setup": setup, "relation": relation, "ordered": true, "queries": queries });
        fs::write(folder.join(name), finding.to_string()).unwrap();
    };
    write("misspelt", "runs", json!(["SELEKT k"]));
    write("constraint", "runs", json!(["INSERT INTO t VALUES (NULL)"]));
    write("unknown", "later", json!(["SELECT 1", "SELECT 1"]));
    expect(
        folder,
        &["replay", "misspelt"],
        2,
        "entry 1 of `queries`: near \"SELEKT\": syntax error",
    );
    expect(
        folder,
        &["replay", "unknown"],
        2,
        "unknown relation `later`",
    );
    expect(folder, &["replay", "constraint"], 0, "`runs` holds");
    expect(
        folder,
        &["replay", "constraint", "misspelt", "--json"],
        3,
        r#""type":"not checked""#,
    );
}

#[test]
fn a_server_that_does_not_start_is_an_error_with_its_last_words() {
    let url = format!("postgres://127.0.0.1:{}", crate::mongod::free_port());
    let arguments = [
        "hunt",
        "-u",
        &url,
        "--start",
        "echo no such folder >&2; false",
    ];
    expect(
        Path::new("."),
        &arguments,
        2,
        "before the server answered\n  no such folder",
    );
}

#[test]
fn an_authors_templates_are_generated_and_checked() {
    let folder = tempfile::tempdir().unwrap();
    let manual = include_str!("../../../docs/hunts.md").split("```text\n");
    let mut blocks = manual.filter_map(|rest| rest.split("```").next());
    let sample = blocks
        .find(|block| block.starts_with("[expression"))
        .unwrap();
    let hunt = "hunt --templates mine.txt --relation routes --seed 1 --threads 1 --cases 1000";
    for (text, status, words) in [
        (sample.to_owned(), 0, "0 features refused"),
        (sample.replace("< 1", "< 2"), 1, "it takes: empty"),
        (sample.replace("ltrim", "left_trim"), 0, "`left_trim(…, …)`"),
        (
            sample.replace("$T", "$Q"),
            2,
            "mine.txt, line 2: there is no hole `$Q`",
        ),
    ] {
        fs::write(folder.path().join("mine.txt"), text).unwrap();
        expect(
            folder.path(),
            &Vec::from_iter(hunt.split(' ')),
            status,
            words,
        );
    }
}
