//! Runs the current test once more, in a process of its own.

use std::io::{self, Read, Seek};
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use super::process::setting;
use super::report::Report;
use super::run::Run;

const VARIABLE: &str = "ETA_ROLE";

/// How much of the end of the other process's output is kept, in bytes.
const OUTPUT_KEPT: u64 = 1 << 18;

/// What a test has started this process for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// To run the test with its models skipped.
    Rehearsal,
    /// To go on with its saved searches until `ETA_BUDGET` is used up, and then to run the rest of it.
    FirstTurn,
    LaterTurn,
    /// To run it as usual, with one worker.
    Alone,
}

impl Role {
    /// `None` in a process that the user or `eta run` has started.
    pub(crate) fn of_this_process() -> Option<Self> {
        static ROLE: LazyLock<Option<Role>> = LazyLock::new(|| {
            let name = setting(VARIABLE)?;
            let all = [
                Role::Rehearsal,
                Role::FirstTurn,
                Role::LaterTurn,
                Role::Alone,
            ];
            let role = all.into_iter().find(|role| name == *role.name())?;
            // Standard input is a pipe from the parent test. It closes however the parent ends, and
            // then this process must end too.
            thread::spawn(|| {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                process::exit(1)
            });
            Some(role)
        });
        *ROLE
    }

    pub(crate) fn is_taking_a_turn() -> bool {
        matches!(
            Self::of_this_process(),
            Some(Self::FirstTurn | Self::LaterTurn)
        )
    }

    fn name(self) -> String {
        format!("{self:?}")
    }
}

/// The command that runs this test and no other, or else this program as it was started.
pub(crate) fn same_test(run: &Run) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    match &run.test {
        Some(test) => command.args(["--exact", test, "--include-ignored"]),
        None => command.args(std::env::args_os().skip(1)),
    };
    Ok(command)
}

/// How the test went in the other process.
pub(crate) struct Again {
    /// `None` if it took too long, and was killed.
    pub status: Option<ExitStatus>,
    pub reports: Vec<Report>,
    /// The end of its standard output, where the harness shows what a failed test has printed.
    pub output: String,
}

impl Again {
    /// Runs `command`, which comes from [`same_test`], for at most `limit`.
    pub(crate) fn run(mut command: Command, role: Role, limit: Duration) -> io::Result<Self> {
        let (report, mut output) = (tempfile::NamedTempFile::new()?, tempfile::tempfile()?);
        command.env(VARIABLE, role.name());
        command.env(Report::VARIABLE, report.path());
        command.stdin(Stdio::piped()).stdout(output.try_clone()?);
        let (mut child, began) = (command.spawn()?, Instant::now());
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break Some(status);
            }
            if began.elapsed() >= limit {
                child.kill()?;
                child.wait()?;
                break None;
            }
            thread::sleep(polling_pause(began.elapsed()));
        };
        let start = output.metadata()?.len().saturating_sub(OUTPUT_KEPT);
        let mut printed = Vec::new();
        output.seek(io::SeekFrom::Start(start))?;
        output.read_to_end(&mut printed)?;
        Ok(Self {
            status,
            reports: Report::read(report.path())?,
            output: String::from_utf8_lossy(&printed).into(),
        })
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// How long to wait for a process that has run for `so_far`, before looking at it again.
pub(crate) fn polling_pause(so_far: Duration) -> Duration {
    (so_far / 50).clamp(Duration::from_micros(300), Duration::from_millis(20))
}
