//! The replay line, and reading `ETA_REPLAY` back.
//!
//! A code (version 1) is `CALL:TAPE`. `CALL` counts the test's explorations from 1. `TAPE` is the
//! decisions of the plain scheduler, with dots between them and no zeros at the end. The code of
//! any later version is to begin with that version, as in `v2:`.

use std::path::PathBuf;

use crate::live;

const VARIABLE: &str = "ETA_REPLAY";

/// Which of this thread's explorations this is. Each test has a thread of its own.
#[derive(Clone, Copy)]
pub(in crate::explore) struct Call(pub u32);

impl Call {
    /// The tape that the environment asks this call to replay.
    pub(in crate::explore) fn tape_to_replay(self) -> Result<Option<Vec<u32>>, String> {
        let code = std::env::var_os(VARIABLE).unwrap_or_default();
        let code = code.to_string_lossy();
        if code.trim().is_empty() {
            return Ok(None);
        }
        let (call, tape) = parse(code.trim()).ok_or_else(|| refusal(code.trim()))?;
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
        let command = shlex::try_join(rerun().iter().map(String::as_str)).unwrap_or_default();
        format!("{VARIABLE}={}:{} {command}", self.0, numbers.join("."))
    }
}

/// The words of a command that runs this test or program again.
fn rerun() -> Vec<String> {
    let arguments: Vec<_> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let Some(test) = live::test_name() else {
        return arguments;
    };
    let package = workspace_member();
    let mut words = vec!["cargo", "test"];
    words.extend(package.iter().flat_map(|name| ["-p", name]));
    words.extend(["--", "--exact", &test]);
    if (arguments.iter()).any(|word| word == "--ignored" || word == "--include-ignored") {
        words.push("--include-ignored");
    }
    words.into_iter().map(String::from).collect()
}

/// The running package, if it lies within another. A bare `cargo test` up there may leave it out,
/// and pass.
fn workspace_member() -> Option<String> {
    let folder = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR")?);
    let mut above = folder.ancestors().skip(1);
    above.find(|folder| folder.join("Cargo.toml").exists())?;
    std::env::var("CARGO_PKG_NAME").ok()
}

fn refusal(code: &str) -> String {
    let version = || code.strip_prefix('v')?.split_once(':')?.0.parse().ok();
    match version() {
        Some(version @ 2u32..) => format!(
            "{VARIABLE}={code} is a replay code of version {version}, and this eta reads only \
             version 1; update query-integrity-eta"
        ),
        _ => format!(
            "{VARIABLE}={code} is not a replay code, which looks like 1:0.2.1; copy it from a \
             failure report"
        ),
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
