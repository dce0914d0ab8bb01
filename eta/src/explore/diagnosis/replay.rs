//! The replay line, and reading `ETA_REPLAY` back.
//!
//! A code (version 1) is `CALL:TAPE`. `CALL` counts the test's explorations from 1. `TAPE` is the
//! decisions of the plain scheduler, with dots between them and no zeros at the end.

use std::cell::Cell;

use crate::live;

const VARIABLE: &str = "ETA_REPLAY";

/// Which of this thread's explorations this is. Each test has a thread of its own.
#[derive(Clone, Copy)]
pub(in crate::explore) struct Call(u32);

impl Call {
    pub(in crate::explore) fn next() -> Self {
        thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
        CALLS.set(CALLS.get() + 1);
        Self(CALLS.get())
    }

    /// The tape that the environment asks this call to replay.
    pub(in crate::explore) fn tape_to_replay(self) -> Result<Option<Vec<u32>>, String> {
        let code = std::env::var_os(VARIABLE).unwrap_or_default();
        let code = code.to_string_lossy();
        if code.trim().is_empty() {
            return Ok(None);
        }
        let (call, tape) = parse(code.trim()).ok_or_else(|| {
            format!("{VARIABLE}={code} is not a replay code, which looks like 1:0.2.1; copy it from a failure report")
        })?;
        Ok((call == self.0).then_some(tape))
    }

    /// A shell command that replays `tape`.
    pub(super) fn command(self, tape: &[u32]) -> String {
        let used = tape
            .iter()
            .rposition(|&number| number > 0)
            .map_or(1, |last| last + 1);
        let numbers: Vec<_> = (0..used)
            .map(|at| tape.get(at).unwrap_or(&0).to_string())
            .collect();
        let arguments: Vec<_> = std::env::args_os()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let words = match live::test_name() {
            Some(test) => {
                let ignored = arguments
                    .iter()
                    .any(|word| word == "--ignored" || word == "--include-ignored");
                let mut words = ["cargo", "test", "--", "--exact", &test]
                    .map(String::from)
                    .to_vec();
                words.extend(ignored.then(|| "--include-ignored".into()));
                words
            }
            None => arguments,
        };
        let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        format!("{VARIABLE}={}:{} {command}", self.0, numbers.join("."))
    }
}

fn parse(code: &str) -> Option<(u32, Vec<u32>)> {
    let (call, tape) = code.split_once(':')?;
    let tape = tape
        .split('.')
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    Some((call.parse().ok().filter(|&call| call > 0)?, tape))
}
