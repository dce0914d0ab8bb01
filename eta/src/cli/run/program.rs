//! The test program: listing its tests, and running one of them for a while.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::live::{Report, checksum, polling_pause, target_folder_of};

/// How long a test that uses eta may take to notice that its turn is over, and save its search.
const GRACE: Duration = Duration::from_secs(2);

/// Set by Ctrl-C or SIGTERM. The test that is running is killed, and no other is started.
pub(super) static IS_ENDED: AtomicBool = AtomicBool::new(false);

pub(super) struct Program {
    pub path: PathBuf,
    /// Holds the tests' frontiers, their output, and the record of the suite.
    pub state: PathBuf,
}

/// One turn of one test.
pub(super) struct Attempt {
    pub took: Duration,
    /// `None` if it had to be killed.
    pub status: Option<ExitStatus>,
    pub reports: Vec<Report>,
    /// The file with its output.
    pub log: PathBuf,
}

impl Program {
    pub(super) fn new(path: &Path, state: Option<&Path>) -> Result<Self, String> {
        let path = path.canonicalize().map_err(|error| {
            format!(
                "cannot find the test program {}: {error}; `cargo test --no-run` prints its path",
                path.display()
            )
        })?;
        let state = state.map_or_else(
            || (target_folder_of(&path).unwrap_or_else(|| "target".into())).join("eta/run"),
            Path::to_owned,
        );
        // A test may change its working folder.
        let state = (fs::create_dir_all(&state).and_then(|()| state.canonicalize()))
            .map_err(|error| format!("cannot create {}: {error}", state.display()))?;
        Ok(Self { path, state })
    }

    /// A file of this program's in the state folder, which other programs may share.
    pub(super) fn file(&self, ending: &str) -> PathBuf {
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        self.state.join(format!("{name}.{ending}"))
    }

    /// The folder in which a test saves its searches.
    fn searches_of(&self, test: &str) -> PathBuf {
        self.file(&format!("{:08x}", checksum(test.as_bytes())))
    }

    /// Makes the test's next turn start from the beginning.
    pub(super) fn forget(&self, test: &str) -> Result<(), String> {
        let folder = self.searches_of(test);
        match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(format!("cannot remove {}: {error}", folder.display()))
            }
            _ => Ok(()),
        }
    }

    /// The tests that it would run with these arguments.
    pub(super) fn list(&self, arguments: &[OsString]) -> Result<Vec<String>, String> {
        let mut tests = self.listed(arguments, &[])?;
        if !(arguments.iter()).any(|word| word == "--ignored" || word == "--include-ignored") {
            let ignored = self.listed(arguments, &["--ignored"])?;
            tests.retain(|test| !ignored.contains(test));
        }
        if tests.is_empty() {
            return Err(format!("{} has no test to run", self.path.display()));
        }
        Ok(tests)
    }

    fn listed(&self, arguments: &[OsString], more: &[&str]) -> Result<Vec<String>, String> {
        let mut command = Command::new(&self.path);
        command.args(["--list", "--format", "terse"]).args(more);
        let cannot = |why| format!("cannot list the tests of {}: {why}", self.path.display());
        let output =
            (command.args(arguments).output()).map_err(|error| cannot(error.to_string()))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(cannot(format!("{}\n{}", output.status, said.trim_end())));
        }
        let lines = String::from_utf8_lossy(&output.stdout);
        let tests = lines.lines().filter_map(|line| line.strip_suffix(": test"));
        Ok(tests.map(String::from).collect())
    }

    /// Runs a test for `turn`, and never much longer than `time_left`.
    pub(super) fn attempt(
        &self,
        test: &str,
        turn: Duration,
        time_left: Duration,
    ) -> Result<Attempt, String> {
        let mut command = Command::new(&self.path);
        command.args(["--exact", test, "--include-ignored"]);
        command.env("ETA_BUDGET", humantime::format_duration(turn).to_string());
        command.env("ETA_RESUME", self.searches_of(test));
        let log = self.searches_of(test).with_added_extension("log");
        let cannot = |error| format!("cannot run {test} of {}: {error}", self.path.display());
        let attempt = supervise(&mut command, &log, turn, time_left).map_err(cannot)?;
        // An abort loses the output that the harness has captured, and loom's message with it.
        if !IS_ENDED.load(Relaxed) && (attempt.status).is_some_and(|status| status.code().is_none())
        {
            let (second_log, time_left) = (
                log.with_extension("2.log"),
                time_left.saturating_sub(attempt.took),
            );
            let again = supervise(
                command.arg("--nocapture"),
                &second_log,
                turn.min(time_left),
                time_left,
            );
            if again.map_err(cannot)?.status == attempt.status {
                return Ok(Attempt {
                    log: second_log,
                    ..attempt
                });
            }
        }
        Ok(attempt)
    }
}

fn supervise(
    command: &mut Command,
    log: &Path,
    turn: Duration,
    time_left: Duration,
) -> io::Result<Attempt> {
    let (output, report) = (File::create(log)?, log.with_extension("report"));
    File::create(&report)?;
    command.env(Report::VARIABLE, &report).stdin(Stdio::null());
    let began = Instant::now();
    let mut child = command.stdout(output.try_clone()?).stderr(output).spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break Some(status);
        }
        let uses_eta = || report.metadata().is_ok_and(|file| file.len() > 0);
        let took = began.elapsed();
        let is_overdue = took >= (2 * turn).min(time_left) + GRACE;
        if IS_ENDED.load(Relaxed) || (took >= turn && (!uses_eta() || is_overdue)) {
            child.kill()?;
            child.wait()?;
            break None;
        }
        std::thread::sleep(polling_pause(took));
    };
    let reports = Report::read(&report)?;
    fs::remove_file(&report)?;
    Ok(Attempt {
        took: began.elapsed(),
        status,
        reports,
        log: log.into(),
    })
}
