//! The check of a whole database: damage is found, and nothing else is reported.

#[cfg(unix)]
mod cluster;
mod connections;
#[cfg(unix)]
mod damage;
mod mongodb;
mod mongodb_members;
mod postgres;
mod postgres_gaps;
#[cfg(unix)]
mod postgres_servers;
mod sqlite;
#[cfg(unix)]
mod sqlite_files;

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

/// What a run with `--json` printed.
struct Checked {
    status: i32,
    lines: Vec<Value>,
    printed: String,
}

fn check(url: &str, arguments: &str) -> Checked {
    let output = Command::new(env!("CARGO_BIN_EXE_query-integrity"))
        .args(["--json", "-u", url])
        .args(arguments.split_whitespace())
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    Checked {
        status: output.status.code().unwrap(),
        lines: printed
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
        printed: printed + &String::from_utf8(output.stderr).unwrap(),
    }
}

impl Checked {
    fn of_type(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.lines.iter().filter(move |line| line["type"] == kind)
    }

    /// The objects with this result, but for the engine's own.
    fn objects(&self, result: &str) -> Vec<&str> {
        let objects = self
            .of_type("object")
            .filter(|line| line["result"] == result);
        objects
            .map(|line| line["object"].as_str().unwrap())
            .filter(|name| !["sqlite_master", "pg_catalog"].contains(name))
            .collect()
    }

    /// The indexes with this result, sorted and without quotes. Of the engine's own, only those that failed.
    fn indexes(&self, result: &str) -> Vec<&str> {
        let checks = self
            .of_type("object")
            .flat_map(|line| line["checks"].as_array().unwrap());
        let names = checks.filter(|check| check["result"] == result);
        let names = names.filter_map(|check| check["name"].as_str()?.strip_prefix("index "));
        let mut names = Vec::from_iter(names.map(|name| name.trim_matches('"')));
        names.retain(|name| result == "failed" || !name.starts_with("pg_"));
        names.sort_unstable();
        names
    }

    /// The violation that names `index`.
    #[track_caller]
    fn damage(&self, index: &str) -> &Value {
        let is_it = |line: &&Value| {
            line["index"]
                .as_str()
                .is_some_and(|name| name.trim_matches('"') == index)
        };
        self.of_type("violation")
            .find(is_it)
            .unwrap_or_else(|| panic!("{index}: {}", self.printed))
    }

    #[track_caller]
    fn assert_damage(&self, index: &str, words: &str) {
        let report = self.damage(index)["report"].as_str().unwrap();
        assert!(report.contains(words), "{report}");
    }

    /// The lines of the report on `index` between its headline and its queries.
    fn named_rows(&self, index: &str) -> Vec<&str> {
        let lines = self.damage(index)["report"].as_str().unwrap().lines();
        lines
            .skip(1)
            .map_while(|line| line.strip_prefix("-- "))
            .collect()
    }

    /// The flags that the summary offers.
    fn to_accept(&self) -> String {
        let words = self.lines.last().unwrap()["to_accept"].as_array().unwrap();
        Vec::from_iter(words.iter().filter_map(Value::as_str)).join(" ")
    }

    #[track_caller]
    fn assert_left_out(&self, object: &str, words: &str) {
        let line = self.of_type("object").find(|line| line["object"] == object);
        let left_out = line.and_then(|line| line["left_out"].as_array());
        let is_said = left_out
            .into_iter()
            .flatten()
            .any(|what| what.as_str().unwrap().contains(words));
        assert!(is_said, "{object}: {}", self.printed);
    }

    #[track_caller]
    fn with_status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}", self.printed);
        self
    }
}

#[track_caller]
fn wait_until(mut is_so: impl FnMut() -> bool) {
    let is_so_soon = |_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        is_so()
    };
    assert!(
        (0..6000).any(is_so_soon),
        "it did not happen in two minutes"
    );
}

/// Runs `work` while another thread runs `write`, which is to end once its argument returns false.
fn while_writing<T>(write: impl FnOnce(&dyn Fn() -> bool) + Send, work: impl FnOnce() -> T) -> T {
    struct Running<'a>(&'a AtomicBool);
    impl Drop for Running<'_> {
        fn drop(&mut self) {
            self.0.store(false, Ordering::Relaxed);
        }
    }
    let goes_on = AtomicBool::new(true);
    std::thread::scope(|scope| {
        let _running = Running(&goes_on);
        scope.spawn(|| write(&|| goes_on.load(Ordering::Relaxed)));
        work()
    })
}
