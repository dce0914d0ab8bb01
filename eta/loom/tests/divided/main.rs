//! `ETA_JOBS`, `ETA_SHARD`, `ETA_RESUME` and `eta run`, on real loom and shuttle.
//!
//! Each test starts this program again for the tests in `child` and `shapes`, which log their executions.

extern crate real_loom as loom;

mod child;
mod failures;
mod outcomes;
mod shapes;
mod suite;
mod verdicts;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Runs one of those tests, as often as needed, with one log.
struct Case {
    test: &'static str,
    variables: Vec<(&'static str, String)>,
    folder: TempDir,
}

impl Case {
    fn new(test: &'static str, variables: &[(&'static str, &str)]) -> Self {
        Self {
            test,
            variables: (variables.iter().map(|&(name, value)| (name, value.into()))).collect(),
            folder: TempDir::new().unwrap(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn with_variables(&self, mut command: Command, more: &[(&str, &str)]) -> Command {
        command.env_clear().current_dir(&self.folder);
        command
            .env("LOG", self.path("log"))
            .env("TMPDIR", self.folder.path());
        command
            .envs(self.variables.clone())
            .envs(more.iter().copied());
        command
    }

    fn command(&self, more: &[(&str, &str)]) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--exact", self.test]);
        self.with_variables(command, more)
    }

    /// Whether it passed, and all that it printed.
    fn run(&self, more: &[(&str, &str)]) -> (bool, String) {
        let output = self.command(more).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), said)
    }

    #[track_caller]
    fn passes(&self, more: &[(&str, &str)]) -> String {
        let (passed, said) = self.run(more);
        assert!(passed && said.contains("1 passed"), "{said}");
        said
    }

    #[track_caller]
    fn fails(&self, more: &[(&str, &str)]) -> String {
        let (passed, said) = self.run(more);
        assert!(!passed, "{said}");
        said
    }

    fn logged(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        log.lines().map(String::from).collect()
    }

    /// The executions since the last call.
    fn take_log(&self) -> Vec<String> {
        let logged = self.logged();
        fs::write(self.path("log"), "").unwrap();
        logged
    }
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120));
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[cfg(target_os = "linux")]
#[track_caller]
fn wait_for_the_end_of(process: &str) {
    wait_until(|| {
        let state = fs::read_to_string(format!("/proc/{process}/stat"));
        state.map_or(true, |state| state.contains(") Z "))
    });
}
