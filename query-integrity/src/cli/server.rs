//! `--start`: a server that the command starts, starts again after a crash, and stops.
//!
//! It runs under a second copy of this program, the keeper, whose standard input is a pipe from the
//! first. So the server is stopped however the first copy ends, even by `kill -9`.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::pin::pin;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::descendants;
use crate::interrupt;
use crate::subject::Result;

const TIME_TO_START: Duration = Duration::from_secs(60);
/// A server that has answered before, and is still running but has not answered for this long, is
/// stopped and started again.
const TIME_TO_RECOVER: Duration = Duration::from_secs(20);
const TICK: Duration = Duration::from_millis(50);
/// How many of the last lines of its output an error quotes, and how many characters of each.
const LAST_LINES: usize = 5;
const QUOTED: usize = 300;

pub(super) struct Server<'a> {
    command: &'a str,
    keeper: Mutex<Option<Keeper>>,
}

struct Keeper {
    process: Child,
    /// Gives the last lines of the server's output, once that has ended.
    output: Option<JoinHandle<Vec<String>>>,
    has_answered: bool,
}

impl<'a> Server<'a> {
    pub(super) fn new(command: &'a str) -> Self {
        Self {
            command,
            keeper: Mutex::default(),
        }
    }

    /// Calls `open` until it succeeds, and meanwhile sees to it that the server runs.
    pub(super) async fn open<S>(&self, open: &impl AsyncFn() -> Result<S>) -> Result<S> {
        let started = Instant::now();
        loop {
            let mut opening = pin!(open());
            // A driver may wait for seconds before it notices that the server is gone.
            let opened = loop {
                self.keep_running(started.elapsed())?;
                if let Ok(opened) = tokio::time::timeout(TICK, &mut opening).await {
                    break opened;
                }
            };
            match opened {
                Ok(subject) => {
                    let mut keeper = self.keeper.lock().unwrap_or_else(PoisonError::into_inner);
                    keeper
                        .iter_mut()
                        .for_each(|keeper| keeper.has_answered = true);
                    return Ok(subject);
                }
                Err(error) if started.elapsed() > TIME_TO_START || interrupt::is_requested() => {
                    return Err(format!("the server of --start does not answer: {error}").into());
                }
                Err(_) => tokio::time::sleep(TICK).await,
            }
        }
    }

    /// `silence` is how long the caller has waited for an answer.
    fn keep_running(&self, silence: Duration) -> Result<(), String> {
        let mut slot = self.keeper.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(keeper) = &mut *slot {
            let has_ended = !matches!(keeper.process.try_wait(), Ok(None));
            if has_ended && !keeper.has_answered {
                let lines = keeper.output.take().and_then(|output| output.join().ok());
                *slot = None;
                let lines =
                    String::from_iter(lines.iter().flatten().map(|line| format!("\n  {line}")));
                return Err(format!(
                    "the command of --start ended before the server answered{lines}"
                ));
            }
            if !(has_ended || keeper.has_answered && silence > TIME_TO_RECOVER) {
                return Ok(());
            }
        }
        // The old one has to be gone first, since it has the port.
        *slot = None;
        let keeper = Keeper::start(self.command);
        *slot =
            Some(keeper.map_err(|error| format!("cannot run the command of --start: {error}"))?);
        Ok(())
    }
}

impl Keeper {
    fn start(command: &str) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        let mut keeper = Command::new(std::env::current_exe()?);
        keeper.args(["keep", "--", command]);
        keeper
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        // Ctrl-C is for us to handle, so that scratch space is removed before the server stops.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut keeper, 0);
        Ok(Self {
            process: keeper.spawn()?,
            output: Some(std::thread::spawn(move || last_lines(output))),
            has_answered: false,
        })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // `wait` first closes the keeper's standard input, which tells it to stop the server.
        let _ = self.process.wait();
    }
}

fn last_lines(output: impl io::Read) -> Vec<String> {
    let mut lines = VecDeque::new();
    for line in BufReader::new(output)
        .split(b'\n')
        .map_while(io::Result::ok)
    {
        lines.push_back(
            String::from_utf8_lossy(&line)
                .trim_end()
                .chars()
                .take(QUOTED)
                .collect(),
        );
        lines.drain(..lines.len().saturating_sub(LAST_LINES));
    }
    lines.into()
}

/// The keeper: runs `command` until it ends, or until standard input does.
pub(super) fn keep(command: &str) -> ExitCode {
    descendants::adopt_orphans();
    let (shell, flag) = if cfg!(windows) {
        ("cmd", "/C")
    } else {
        ("sh", "-c")
    };
    let mut shell = Command::new(shell);
    shell.args([flag, command]).stdin(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut shell, 0);
    let mut server = match shell.spawn() {
        Ok(server) => server,
        Err(error) => {
            eprintln!("cannot run a shell: {error}");
            return ExitCode::FAILURE;
        }
    };
    let (has_ended, end) = std::sync::mpsc::channel();
    let (input_has_ended, group) = (has_ended.clone(), server.id());
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        input_has_ended.send(())
    });
    std::thread::spawn(move || {
        // A command that succeeds may have left the server behind as a daemon.
        if server.wait().is_ok_and(|status| status.success()) {
            descendants::wait_for_all();
        }
        has_ended.send(())
    });
    let _ = end.recv();
    end_the_group(group);
    descendants::end_all();
    ExitCode::SUCCESS
}

#[cfg(unix)]
fn end_the_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = Pid::from_raw(leader.cast_signed()) {
        let _ = kill_process_group(group, Signal::TERM);
    }
}

#[cfg(not(unix))]
fn end_the_group(leader: u32) {
    let _ = Command::new("taskkill")
        .args(["/T", "/F", "/PID", &leader.to_string()])
        .status();
}
