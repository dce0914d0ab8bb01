//! The command on an engine that is a program of its own. They all need `python3`.

#![cfg(unix)]

use std::fs;
use std::path::Path;

use crate::sql::{expect, run};

const DBAPI: &str = include_str!("../../../examples/external/dbapi.py");

/// The shipped program on Python's own SQLite, with one piece of its text changed.
fn engine(folder: &Path, old: &str, new: &str) {
    assert!(DBAPI.contains(old));
    fs::write(folder.join("engine.py"), DBAPI.replace(old, new)).unwrap();
}

fn line<'a>(command: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [
        &[
            command,
            "--external",
            "python3 engine.py sqlite3",
            "--dialect",
            "sqlite",
        ],
        more,
    ]
    .concat()
}

const SHORT_HUNT: [&str; 8] = [
    "--cases=2000",
    "--seed=1",
    "--threads=1",
    "--out",
    "found",
    "--relation",
    "count",
    "--json",
];

#[test]
#[ignore = "needs python3"]
fn a_reference_catches_a_wrong_engine_and_the_finding_replays_with_or_without_it() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    engine(
        folder,
        r#"json.loads(line)["sql"]"#,
        r#"json.loads(line)["sql"].replace(" = ", " <> ") if "WHERE" in line else json.loads(line)["sql"]"#,
    );
    let reference = ["--reference", "sqlite::memory:"];
    expect(
        folder,
        &line("hunt", &[&SHORT_HUNT[..], &reference].concat()),
        1,
        r#""relation":"reference""#,
    );
    let file = "found/sqlite-001.json";
    expect(folder, &line("replay", &[file]), 1, "is violated");
    expect(
        folder,
        &line("replay", &[file, reference[0], reference[1]]),
        1,
        "is violated",
    );
    expect(folder, &["replay", file], 0, "holds");
    expect(
        folder,
        &["replay", file, "--reference", "mongodb://127.0.0.1:1"],
        2,
        "of the same kind",
    );
}

#[test]
#[ignore = "needs python3"]
fn a_program_that_gives_only_strings_works_too() {
    let folder = tempfile::tempdir().unwrap();
    engine(
        folder.path(),
        "to_json(value) for",
        r#""NULL" if value is None else str(value) or "(empty)" for"#,
    );
    let (status, printed) = run(
        folder.path(),
        &line(
            "hunt",
            &[
                "--cases=1000",
                "--seed=1",
                "--threads=1",
                "--relation=count,order",
            ],
        ),
    );
    assert!(
        status < 2 && printed.contains("queries accepted"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs python3"]
fn a_panic_is_one_finding_with_its_message() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let panic = r#"if "count(*)" in line and " LIKE " in line: sys.exit("thread 'main' panicked at src/like.rs:7:9:\nno pattern\n" + "frame\n" * 99)"#;
    engine(
        folder,
        "        try:",
        &format!("        {panic}\n        try:"),
    );
    let (status, printed) = run(folder, &line("hunt", &SHORT_HUNT));
    assert!(
        status == 1 && printed.contains(r"src/like.rs:7:9:\nno pattern"),
        "{printed}"
    );
    // Python's SQLite has real bugs too, which the hunt may find.
    let files = fs::read_dir(folder.join("found")).unwrap();
    let is_the_panic =
        |file: &std::path::PathBuf| fs::read_to_string(file).unwrap().contains("like.rs");
    let panics = Vec::from_iter(files.map(|file| file.unwrap().path()).filter(is_the_panic));
    assert_eq!(panics.len(), 1, "{printed}");
    expect(
        folder,
        &line("replay", &[panics[0].to_str().unwrap()]),
        1,
        "no pattern",
    );
    expect(
        folder,
        &line(
            "hunt",
            &[&SHORT_HUNT[..], &["--known", "found", "--seed=2"]].concat(),
        ),
        0,
        r#""violations":0"#,
    );
}

#[test]
#[ignore = "needs python3"]
fn a_reply_that_is_not_the_protocol_is_an_error_and_no_finding() {
    let folder = tempfile::tempdir().unwrap();
    for (reply, words) in [
        (r#""hello""#, "`hello`, which is not JSON"),
        (r#"json.dumps({"rows": []})"#, r#"with `{"rows":[]}`"#),
        (
            r#"json.dumps({"result": [[{"blob": "xy"}]]})"#,
            "a reply must be",
        ),
        (
            r#"json.dumps({"err": "a" * 17_000_000})"#,
            "more than 16 MB",
        ),
    ] {
        engine(
            folder.path(),
            "json.dumps(reply)",
            &format!(r#"{reply} if "INSERT" in line else json.dumps(reply)"#),
        );
        expect(
            folder.path(),
            &line("hunt", &SHORT_HUNT),
            2,
            &words.replace('\\', ""),
        );
    }
    expect(
        folder.path(),
        &["hunt", "--external", "./absent", "--dialect", "sqlite"],
        2,
        "cannot run ./absent",
    );
    expect(
        folder.path(),
        &[
            "hunt",
            "--external",
            "python3 engine.py no_such_module",
            "--dialect",
            "sqlite",
        ],
        2,
        "No module named",
    );
}

/// The shipped program, which runs the Python statement `fault` before each `sql`. That is its `number`th.
fn faulty(folder: &Path, fault: &str) {
    let start = "    for number, line in enumerate(sys.stdin):\n        import os, subprocess, time\n        sql = json.loads(line)['sql']";
    let fault = fault.replace('\n', "\n        ");
    engine(
        folder,
        "    for line in sys.stdin:",
        &format!("{start}\n        {fault}"),
    );
}

fn hunt<'a>(more: &[&'a str]) -> Vec<&'a str> {
    line(
        "hunt",
        &[&["--seed=1", "--threads=1", "--relation=count"], more].concat(),
    )
}

#[test]
#[ignore = "needs python3"]
fn a_hang_that_comes_once_is_a_finding_and_one_that_time_cuts_short_is_a_gap() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    faulty(
        folder,
        "if number == 3000 and not os.path.exists('hung'): open('hung', 'w'); time.sleep(600)",
    );
    let (status, printed) = run(folder, &hunt(&["--cases=3000"]));
    assert!(
        status == 1 && printed.contains("hangs") && printed.contains("seen once"),
        "{printed}"
    );

    faulty(
        folder,
        "if 'WHERE NOT (' in sql and sql.startswith('SELECT count(*)'): time.sleep(600)",
    );
    expect(
        folder,
        &hunt(&["--time=6s"]),
        3,
        "not checked: whether `SELECT count(*)",
    );
}

#[test]
#[ignore = "needs python3"]
fn a_crash_is_seen_although_a_helper_keeps_the_output_open_and_the_helper_is_ended() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    faulty(
        folder,
        "if number == 3000 and not os.path.exists('pid'):\n    \
         print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid, file=open('pid', 'w'), flush=True)\n    \
         os._exit(3)",
    );
    expect(
        folder,
        &hunt(&["--cases=3000"]),
        1,
        "died with exit status: 3",
    );
    let helper = fs::read_to_string(folder.join("pid")).unwrap();
    assert!(!Path::new("/proc").join(helper.trim()).exists());
}

#[test]
#[ignore = "needs python3"]
fn an_error_that_reads_like_a_bug_is_one_unless_the_author_says_otherwise() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let answering = |error: &str| {
        faulty(
            folder,
            &format!(
                "if ' LEFT JOIN ' in sql: print(json.dumps({{'err': {error:?}}}), flush=True); continue"
            ),
        );
    };
    answering("index out of bounds: the len is 0 but the index is 3");
    expect(folder, &hunt(&["--cases=30"]), 1, "it takes: LEFT JOIN");
    expect(
        folder,
        &hunt(&["--cases=30", "--expected=len is [0-9]"]),
        0,
        "refused them: LEFT JOIN",
    );

    answering("E42: the flux is off");
    expect(folder, &hunt(&["--cases=30"]), 0, "refused them: LEFT JOIN");
    expect(
        folder,
        &hunt(&["--cases=30", "--bug=^E4", "--out=."]),
        1,
        "E42",
    );
    expect(
        folder,
        &line("replay", &["sqlite-001.json", "--bug=^E4"]),
        1,
        "is violated",
    );
    expect(folder, &hunt(&["--bug=("]), 2, "unclosed group");
}

#[test]
#[ignore = "needs python3"]
fn a_slow_engine_gets_time_to_start_but_no_more_than_the_hunt_has() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    faulty(folder, "time.sleep(0.5)");
    // The probe alone would take ten minutes.
    expect(
        folder,
        &hunt(&["--time=2s"]),
        2,
        "ended before its first case",
    );

    faulty(folder, "if number == 0: time.sleep(11)");
    expect(folder, &hunt(&["--cases=30"]), 0, "0 violations");
}
