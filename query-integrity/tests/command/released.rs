//! The files in `released/` are as earlier releases wrote them. They must stay as they are.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sql::{expect, run};
use crate::variable;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/command/released")
}

/// Each finding of `engine` is violated, with the answers that it records.
fn assert_violated(engine: &str, arguments: &[&str]) -> Vec<String> {
    let names = fs::read_dir(folder())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.starts_with(engine)).collect();
    for name in &names {
        let finding: Value =
            serde_json::from_slice(&fs::read(folder().join(name)).unwrap()).unwrap();
        expect(
            &folder(),
            &[&["replay", name], arguments].concat(),
            1,
            &format!("got {}", finding["got"]),
        );
    }
    assert!(names.len() >= 2);
    names
}

#[test]
#[ignore = "needs OLD_SQLITE3"]
fn findings_of_sqlite_give_the_same_verdicts() {
    for name in assert_violated("sqlite", &["--shell", &variable("OLD_SQLITE3")]) {
        expect(&folder(), &["replay", &name], 0, "holds");
    }
}

#[test]
#[ignore = "needs OLD_SQLITE3"]
fn findings_with_traits_replay_and_are_known_unless_a_trait_is_no_feature() {
    let old = variable("OLD_SQLITE3");
    for name in ["002", "003", "004"].map(|number| format!("with-traits/sqlite-{number}.json")) {
        expect(
            &folder(),
            &["replay", &name, "--shell", &old],
            1,
            "is violated",
        );
        expect(&folder(), &["replay", &name], 0, "holds");
    }
    let hunt = "hunt --known with-traits --cases 1 --threads 1 --seed 1";
    let (_, printed) = run(&folder(), &Vec::from_iter(hunt.split(' ')));
    for (number, is_named) in [("002", false), ("003", true), ("004", false)] {
        let name = format!("sqlite-{number}.json");
        assert_eq!(printed.contains(&name), is_named, "{printed}");
    }
}

#[test]
#[ignore = "needs MONGODB_URI"]
fn findings_of_mongodb_give_the_same_verdicts() {
    assert_violated("mongodb", &["-u", &variable("MONGODB_URI")]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs OLD_SQLITE3"]
fn json_lines_keep_their_keys() {
    let out = tempfile::tempdir().unwrap();
    crate::faults::stand_in(out.path(), "", "s/ELSE 0 END = 1/ELSE 1 END = 1/");
    let parse = |text: &str| {
        Vec::<Value>::from_iter(
            text.lines()
                .filter_map(|line| serde_json::from_str(line).ok()),
        )
    };
    let hunt =
        "hunt --shell ./sqlite3 --relation routes --seed 1 --cases 1 --threads 1 --out . --json";
    let (_, printed) = run(out.path(), &Vec::from_iter(hunt.split(' ')));
    let now = parse(&printed);
    for then in parse(&fs::read_to_string(folder().join("hunt.jsonl")).unwrap()) {
        let line = now
            .iter()
            .find(|line| line["type"] == then["type"])
            .unwrap_or_else(|| panic!("{printed}"));
        for (key, value) in then.as_object().unwrap() {
            assert_eq!(
                line.get(key).map(std::mem::discriminant),
                Some(std::mem::discriminant(value)),
                "{key} in {line}"
            );
        }
    }
}
