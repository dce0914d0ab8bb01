//! How a test tells the process that started it about its explorations: a line of JSON for each
//! event, appended to the file that `ETA_REPORT` names.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::process::setting;
use super::stop::stop;
use super::time::TimeLeft;

/// An exploration that fails may have no event after `Began`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Report {
    /// A rehearsal has come to this model, and passed over it.
    Skipped { model: String, captures: bool },
    /// From here on, the test will stop by itself when `ETA_BUDGET` is used up.
    Began,
    /// `is_complete` is false for a shard, and for a stop at the test's own limit.
    Passed { executions: u64, is_complete: bool },
    /// What the explorer's search with this number has told its test.
    Explored {
        call: u32,
        executions: u64,
        cut_off: u64,
        unreached: Vec<String>,
    },
    /// Takes back an `OverBudget`: a bug turned up as the run was being stopped.
    Failed,
    /// An execution failed beside other workers, and not alone.
    Disturbed,
    OverBudget {
        executions: u64,
        /// The time spent, including that of the earlier runs that this one resumed.
        seconds: f64,
        left: Option<TimeLeft>,
        /// Whether the next run will go on from here.
        is_saved: bool,
    },
}

impl Report {
    pub(crate) const VARIABLE: &str = "ETA_REPORT";

    pub(super) fn is_wanted() -> bool {
        setting(Self::VARIABLE).is_some()
    }

    /// Appends this report to the file, if one is named. A failure to write stops the test, since
    /// `eta run` would otherwise take an unfinished test for one that has ended.
    pub(crate) fn send(&self) {
        let Some(path) = setting(Self::VARIABLE) else {
            return;
        };
        let line = serde_json::to_string(self).expect("a report is plain data") + "\n";
        let file = OpenOptions::new().create(true).append(true).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            let (variable, path) = (Self::VARIABLE, path.display());
            stop(format_args!("{variable}: cannot write {path}: {error}"));
        }
    }

    /// All that a test has sent. One that was killed may have left half a line.
    pub(crate) fn read(file: &Path) -> io::Result<Vec<Self>> {
        let lines = fs::read_to_string(file)?;
        Ok(lines.lines().flat_map(serde_json::from_str).collect())
    }
}
