//! `query-integrity api` and `Api`. `.ci/apis` runs the ignored tests, on real servers.

mod books;
mod descriptions;
mod documents;
mod probing;
mod real;
mod safety;
mod server;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

struct Ran {
    status: i32,
    printed: String,
}

fn api_in(folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_query-integrity"));
    command.args(["api", "--seed", "1"]).args(arguments);
    let output = command
        .envs(variables.iter().copied())
        .current_dir(folder)
        .output()
        .unwrap();
    Ran {
        status: output.status.code().unwrap(),
        printed: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    }
}

fn api(arguments: &[&str]) -> Ran {
    api_in(tempfile::tempdir().unwrap().path(), arguments, &[])
}

/// Runs a description.
fn described(description: &str, variables: &[(&str, &str)]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("list.toml"), description).unwrap();
    api_in(
        folder.path(),
        &["list.toml", "--requests", "600"],
        variables,
    )
}

impl Ran {
    #[track_caller]
    fn expect(&self, status: i32, all_words: &[&str]) -> &Self {
        let missing = all_words
            .iter()
            .find(|words| !self.printed.contains(**words));
        assert!(
            self.status == status && missing.is_none(),
            "status {}, lacking {missing:?}:\n{}",
            self.status,
            self.printed
        );
        self
    }

    /// The JSON lines of this type.
    fn records(&self, kind: &str) -> Vec<Value> {
        let lines = self
            .printed
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["type"] == kind).collect()
    }
}
