//! A running `sqlite3` program.

use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::time::Duration;

use super::reply::{message, parse};
use crate::interrupt;
use crate::sql::drivers::child::{Died, Killer, Output};
use crate::subject::Result;
use crate::watchdog::Watchdog;

/// Printed after each reply. Its quote is left open, so that it cannot be part of a value.
const END: &str = "query-integrity's end";
const GREETING: &str = ".mode quote\n.explain off\n.timeout 5000\nSELECT 1;";
const TIME_TO_START: Duration = Duration::from_secs(60);
/// How many characters of a dying program's last line are kept.
const LAST_WORDS: usize = 300;

pub(super) struct Process {
    input: ChildStdin,
    /// Both standard output and standard error, in the order they were written.
    output: BufReader<Output<PipeReader>>,
    killer: Killer,
}

impl Process {
    pub(super) fn start(program: &Path, file: Option<&Path>, killer: &Killer) -> Result<Self> {
        let (output, writer) = io::pipe()?;
        let mut command = Command::new(program);
        command.args([
            "-batch",
            "-init",
            if cfg!(windows) { "NUL" } else { "/dev/null" },
        ]);
        if let Some(file) = file {
            command.arg("-readonly").arg(file);
        }
        // Keeps glibc from returning memory to the kernel after each subquery.
        command.env("MALLOC_TRIM_THRESHOLD_", "16000000");
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let input = killer.spawn(&mut command, |child| child.stdin.take())?;
        drop(command);

        let mut process = Self {
            input,
            output: BufReader::new(killer.output(output)),
            killer: killer.clone(),
        };
        let watchdog = Watchdog::new(Some(killer.interrupter()));
        watchdog.start(GREETING, TIME_TO_START.min(interrupt::time_left()));
        let greeting = process.exchange(GREETING);
        watchdog.stop();
        match greeting {
            Ok(reply) if reply.trim_ascii() == b"1" => Ok(process),
            Ok(reply) if file.is_some() => Err(message(&reply).into()),
            _ => Err(format!("{} does not answer as sqlite3 does", program.display()).into()),
        }
    }

    /// Sends lines, and returns all that is printed in reply.
    pub(super) fn exchange(&mut self, lines: &str) -> Result<Vec<u8>, Died> {
        // If this fails the program is gone, and what it said last is still there to be read.
        let _ = self
            .input
            .write_all(format!("{lines}\n.print \"{END}\"\n").as_bytes());
        let mut reply = Vec::new();
        loop {
            let start = reply.len();
            if !matches!(self.output.read_until(b'\n', &mut reply), Ok(1..)) {
                let mut lines = reply.split_inclusive(|byte| *byte == b'\n');
                let last =
                    lines.rfind(|line| !line.trim_ascii().is_empty() && parse(line).is_none());
                let last_words = String::from_utf8_lossy(last.unwrap_or_default())
                    .trim()
                    .chars()
                    .take(LAST_WORDS)
                    .collect();
                return Err(Died {
                    program: "sqlite3",
                    status: self.killer.kill(),
                    last_words,
                });
            }
            if reply[start..].trim_ascii_end().ends_with(END.as_bytes()) {
                reply.truncate(start);
                return Ok(reply);
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.killer.kill();
    }
}
