//! An engine in any language: a program that answers one JSON object with another.

use std::error::Error;
use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::child::{Died, Killer, Output};
use crate::sql::dialect::errors::Unusable;
use crate::sql::{Dialect, Engine, ErrorClass, Value};
use crate::subject::Result;

const MOST_MEGABYTES_IN_A_REPLY: u64 = 16;
/// How much of the program's standard error is kept, in bytes. It has room for a backtrace.
const KEPT_OF_STANDARD_ERROR: usize = 1 << 16;
/// How many lines of that go into a finding, and how many characters of each line or wrong reply.
const LAST_LINES: usize = 4;
const QUOTED: usize = 300;
const TIME_FOR_LAST_WORDS: Duration = Duration::from_secs(1);

/// An [`Engine`] that is a program in any language, with an empty database of its own.
///
/// It reads one JSON object a line, and answers each with one, of at most 16 MB:
///
/// ```text
/// {"sql": "SELECT 1, 'a', NULL, x'00', 9e999"}
/// {"result": [[1, "a", null, {"blob": "00"}, {"real": "inf"}]]}   or   {"err": "no such table: t"}
/// ```
///
/// This is sqllogictest's protocol for external engines, with typed values. A program that gives
/// every value as a string works too. One that exits or hangs has crashed, and is started again.
///
/// ```no_run
/// use query_integrity::sql::{Dialect, External, Sql};
/// use std::{process::Command, time::Duration};
///
/// let hunted = Sql::hunt(Duration::from_secs(60), async || {
///     External::start(Command::new("./serve-my-engine"), Dialect::Sqlite)
/// });
/// hunted.unwrap();
/// ```
pub struct External {
    command: Command,
    dialect: Dialect,
    killer: Killer,
    /// `None` after a crash, until the next statement starts it again.
    process: Option<Process>,
    /// The strings that stand for `NULL` and for the empty text, in a program that has only strings.
    /// `None` until it has been asked.
    stand_ins: Option<Vec<(Value, Value)>>,
}

struct Process {
    input: ChildStdin,
    output: BufReader<Output<ChildStdout>>,
    /// Gets the end of its standard error, once that is closed.
    errors: Receiver<Vec<u8>>,
}

impl External {
    /// Starts the program, which speaks `dialect`. Its standard streams are taken over.
    ///
    /// # Errors
    ///
    /// If it cannot be run.
    pub fn start(mut command: Command, dialect: Dialect) -> Result<Self> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut external = Self {
            command,
            dialect,
            killer: Killer::default(),
            process: None,
            stand_ins: None,
        };
        external.process = Some(external.spawn()?);
        Ok(external)
    }

    fn spawn(&mut self) -> Result<Process> {
        let (input, output, stderr) = self.killer.spawn(&mut self.command, |child| {
            Some((
                child.stdin.take()?,
                child.stdout.take()?,
                child.stderr.take()?,
            ))
        })?;
        let (sender, errors) = mpsc::channel();
        let stderr = self.killer.output(stderr);
        std::thread::spawn(move || sender.send(end_of(stderr)));
        Ok(Process {
            input,
            output: BufReader::new(self.killer.output(output)),
            errors,
        })
    }

    fn exchange(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.spawn()?,
        };
        // If this fails the program is gone, and what it said last is still there to be read.
        let _ = process
            .input
            .write_all(format!("{}\n", json!({ "sql": sql })).as_bytes());
        let reply = process.reply().map_err(|mistake| {
            let status = self.killer.kill();
            match mistake {
                Some(mistake) => not_the_protocol(sql, &mistake),
                None => {
                    let errors = process
                        .errors
                        .recv_timeout(TIME_FOR_LAST_WORDS)
                        .unwrap_or_default();
                    Died {
                        program: "engine's",
                        status,
                        last_words: last_words(&String::from_utf8_lossy(&errors)),
                    }
                    .into()
                }
            }
        })?;
        self.process = Some(process);
        match (&reply["err"], rows(&reply["result"])) {
            (Json::String(message), _) => Err(message.as_str().into()),
            (Json::Null, Some(rows)) => Ok(rows),
            _ => Err(not_the_protocol(
                sql,
                &format!("`{}`", start_of(&reply.to_string())),
            )),
        }
    }

    fn ask_for_stand_ins(&mut self) -> Result<Vec<(Value, Value)>> {
        let row = match self.exchange("SELECT 1, NULL, ''") {
            Ok(rows) => rows.into_iter().next().unwrap_or_default(),
            Err(error) if error.is::<Died>() || error.is::<Unusable>() => return Err(error),
            Err(_) => Vec::new(),
        };
        Ok(match <[Value; 3]>::try_from(row) {
            Ok([Value::Text(_), null, empty]) => {
                vec![(null, Value::Null), (empty, Value::Text(String::new()))]
            }
            _ => Vec::new(),
        })
    }
}

impl Process {
    /// The error says what came instead of JSON. It is `None` if the output has ended.
    fn reply(&mut self) -> Result<Json, Option<String>> {
        // The line break after the last reply is still there.
        while self
            .output
            .fill_buf()
            .is_ok_and(|waiting| waiting.first().is_some_and(u8::is_ascii_whitespace))
        {
            self.output.consume(1);
        }
        let waiting = self.output.buffer();
        let start = waiting[..waiting.len().min(QUOTED)].to_vec();
        let mut limited = (&mut self.output).take(MOST_MEGABYTES_IN_A_REPLY << 20);
        let reply = Json::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited));
        reply.map_err(|error| match limited.limit() {
            0 => Some(format!("more than {MOST_MEGABYTES_IN_A_REPLY} MB")),
            _ if error.is_eof() || error.is_io() => None,
            _ => Some(format!(
                "`{}`, which is not JSON ({error})",
                String::from_utf8_lossy(&start).trim()
            )),
        })
    }
}

fn rows(result: &Json) -> Option<Vec<Vec<Value>>> {
    let row = |row: &Json| row.as_array()?.iter().map(Value::from_json).collect();
    result.as_array()?.iter().map(row).collect()
}

fn not_the_protocol(sql: &str, reply: &str) -> Box<dyn Error> {
    let expected = r#"a reply must be {"result": [[value, ...], ...]} or {"err": "message"}, and all else belongs on standard error"#;
    Unusable(format!(
        "the program answered `{}` with {reply}; {expected}",
        start_of(sql)
    ))
    .into()
}

fn start_of(text: &str) -> String {
    text.chars().take(QUOTED).collect()
}

/// Reads until the stream is closed, so that the program never blocks on it.
fn end_of(mut stream: Output<ChildStderr>) -> Vec<u8> {
    let (mut kept, mut chunk) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = stream.read(&mut chunk) {
        kept.extend(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_OF_STANDARD_ERROR));
    }
    kept
}

/// The place and the message of a Rust panic, which a long backtrace may follow, or else the last lines.
fn last_words(errors: &str) -> String {
    let lines: Vec<_> = errors
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let telling = match lines.iter().position(|line| line.contains("panicked at")) {
        Some(panic) => &lines[panic..lines.len().min(panic + 2)],
        None => &lines[lines.len().saturating_sub(LAST_LINES)..],
    };
    Vec::from_iter(telling.iter().map(|line| start_of(line))).join("\n")
}

impl Engine for External {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        if self.stand_ins.is_none() {
            self.stand_ins = Some(self.ask_for_stand_ins()?);
        }
        let mut rows = self.exchange(sql)?;
        for value in rows.iter_mut().flatten() {
            if let Some((_, meant)) = self
                .stand_ins
                .iter()
                .flatten()
                .find(|(stand_in, _)| stand_in == value)
            {
                *value = meant.clone();
            }
        }
        Ok(rows)
    }

    fn classify(&self, error: &(dyn Error + 'static)) -> Option<ErrorClass> {
        error.is::<Died>().then_some(ErrorClass::Crashed)
    }

    fn interrupter(&self) -> Option<Box<dyn Fn() + Send>> {
        Some(self.killer.interrupter())
    }
}

impl fmt::Debug for External {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Its arguments may hold a password.
        f.debug_struct("External")
            .field("program", &self.command.get_program())
            .finish_non_exhaustive()
    }
}

impl Drop for External {
    fn drop(&mut self) {
        self.killer.kill();
    }
}
