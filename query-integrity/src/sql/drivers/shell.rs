//! SQLite in a `sqlite3` program, so that any build of it can be tested.

use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use crate::sql::{Dialect, Engine, Value, text};
use crate::subject::Result;

/// Printed after each reply. Its quote is left open, so that it cannot be part of a value.
const END: &str = "query-integrity's end";

pub(crate) struct Shell {
    program: PathBuf,
    /// The database to read. Without one, there is an empty one in memory.
    file: Option<PathBuf>,
    /// `None` after a crash, until the next statement starts it again.
    process: Option<Process>,
}

impl Shell {
    pub(crate) fn start(program: &Path, file: Option<&Path>) -> Result<Self> {
        let process = Some(Process::start(program, file)?);
        Ok(Self {
            program: program.to_owned(),
            file: file.map(Path::to_owned),
            process,
        })
    }
}

impl Engine for Shell {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        // On one line that starts with a letter, nothing can be read as a command to the program.
        let sql = text::one_line(sql).ok_or("a quote is not closed")?;
        if !sql.starts_with(|c: char| c.is_ascii_alphabetic()) || sql.contains('\0') {
            return Err("this is not a SQL statement".into());
        }
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(&self.program, self.file.as_deref())?,
        };
        let patience = Duration::from_secs(if self.file.is_some() { 120 } else { 20 });
        let reply = process
            .exchange(&format!("{sql};"), patience)
            .map_err(|_| "the sqlite3 program crashed or hung")?;
        let rows = parse(&reply).ok_or_else(|| message(&reply));
        // A database that a bug has corrupted cannot even drop its tables.
        if !rows
            .as_ref()
            .is_err_and(|message| message.contains("malformed"))
        {
            self.process = Some(process);
        }
        Ok(rows?)
    }
}

struct Process {
    input: ChildStdin,
    /// Both standard output and standard error, in the order they were written.
    output: BufReader<PipeReader>,
    watched: Arc<Mutex<Watched>>,
}

struct Watched {
    child: Child,
    deadline: Option<Instant>,
}

impl Process {
    fn start(program: &Path, file: Option<&Path>) -> Result<Self> {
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
        // Ctrl-C is for us to handle. The program ends when its input does.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let mut child = command
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        drop(command);

        let input = child.stdin.take().expect("the input is a pipe");
        let watched = Arc::new(Mutex::new(Watched {
            child,
            deadline: None,
        }));
        let weak = Arc::downgrade(&watched);
        thread::spawn(move || watch(&weak));
        let mut process = Self {
            input,
            output: BufReader::new(output),
            watched,
        };
        let greeting = process.exchange(
            ".mode quote\n.explain off\n.timeout 5000\nSELECT 1;",
            Duration::from_secs(5),
        );
        match greeting {
            Ok(reply) if reply.trim_ascii() == b"1" => Ok(process),
            Ok(reply) if file.is_some() => Err(message(&reply).into()),
            _ => Err(format!("{} does not answer as sqlite3 does", program.display()).into()),
        }
    }

    /// Sends lines, and returns all that is printed in reply.
    fn exchange(&mut self, lines: &str, patience: Duration) -> io::Result<Vec<u8>> {
        lock(&self.watched).deadline = Some(Instant::now() + patience);
        self.input
            .write_all(format!("{lines}\n.print \"{END}\"\n").as_bytes())?;
        let mut reply = Vec::new();
        loop {
            let start = reply.len();
            if self.output.read_until(b'\n', &mut reply)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if reply[start..].trim_ascii_end().ends_with(END.as_bytes()) {
                reply.truncate(start);
                lock(&self.watched).deadline = None;
                return Ok(reply);
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = &mut lock(&self.watched).child;
        child.kill().and_then(|()| child.wait()).ok();
    }
}

fn lock(watched: &Mutex<Watched>) -> MutexGuard<'_, Watched> {
    watched.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends a program that is late with its reply, which ends the wait for it.
fn watch(watched: &Weak<Mutex<Watched>>) {
    while let Some(watched) = watched.upgrade() {
        let mut guard = lock(&watched);
        if guard
            .deadline
            .is_some_and(|deadline| deadline < Instant::now())
        {
            guard.child.kill().ok();
        }
        drop(guard);
        thread::sleep(Duration::from_millis(500));
    }
}

/// The error in a reply, without the line number that the program puts before it.
fn message(reply: &[u8]) -> String {
    let reply = String::from_utf8_lossy(reply);
    let line = reply
        .lines()
        .find(|line| line.contains("rror"))
        .unwrap_or(reply.trim());
    let numbered = line
        .split_once("near line ")
        .and_then(|(_, rest)| rest.split_once(": "));
    numbered.map_or(line, |(_, message)| message).to_owned()
}

/// Reads rows of SQL literals. `None` if there is anything else, which can only be an error.
fn parse(mut reply: &[u8]) -> Option<Vec<Vec<Value>>> {
    let (mut rows, mut row) = (Vec::new(), Vec::new());
    while !reply.is_empty() {
        row.push(literal(&mut reply)?);
        reply = match reply {
            [b',', rest @ ..] => rest,
            [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] => {
                rows.push(std::mem::take(&mut row));
                rest
            }
            _ => return None,
        };
    }
    Some(rows)
}

fn literal(input: &mut &[u8]) -> Option<Value> {
    let length = input.iter().position(|byte| b",'\r\n".contains(byte))?;
    let word = str::from_utf8(input.split_off(..length)?).ok()?;
    Some(match word {
        "NULL" => Value::Null,
        "" => Value::from_text(quoted(input)?),
        "x" | "X" => Value::Blob(
            quoted(input)?
                .chunks(2)
                .map(hexadecimal)
                .collect::<Option<_>>()?,
        ),
        // Newer programs spell control characters as `\u000a`, and so a backslash as two.
        "unistr(" => {
            let (spelled, mut bytes) = (quoted(input)?, Vec::new());
            *input = input.strip_prefix(b")")?;
            let mut rest = &spelled[..];
            while let Some(&first) = rest.first() {
                let (byte, length) = match rest {
                    [b'\\', b'u', ..] => (hexadecimal(rest.get(2..6)?)?, 6),
                    [b'\\', ..] => (first, 2),
                    _ => (first, 1),
                };
                bytes.push(byte);
                rest = rest.get(length..)?;
            }
            Value::from_text(bytes)
        }
        _ => word
            .parse()
            .map(Value::Integer)
            .or_else(|_| word.parse().map(Value::Real))
            .ok()?,
    })
}

fn quoted(input: &mut &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        *input = input.strip_prefix(b"'")?;
        let length = input.iter().position(|&byte| byte == b'\'')?;
        bytes.extend(&input.split_off(..=length)?[..length]);
        if !input.starts_with(b"'") {
            return Some(bytes);
        }
        bytes.push(b'\'');
    }
}

fn hexadecimal(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_kind_of_value() {
        let rows = parse(b"1,'a'',\nb',X'00ff',NULL\n-Inf,unistr('\\\\\\u000a'),'',0.5\n").unwrap();
        let text = |text: &str| Value::Text(text.to_owned());
        assert_eq!(
            rows[0],
            [
                Value::Integer(1),
                text("a',\nb"),
                Value::Blob(vec![0, 255]),
                Value::Null
            ]
        );
        assert_eq!(
            rows[1],
            [
                Value::Real(f64::NEG_INFINITY),
                text("\\\n"),
                text(""),
                Value::Real(0.5)
            ]
        );
    }

    #[test]
    fn an_error_after_some_rows_is_an_error() {
        let reply = b"1\nRuntime error near line 9: integer overflow\n2\n";
        assert!(parse(reply).is_none());
        assert_eq!(message(reply), "integer overflow");
    }
}
