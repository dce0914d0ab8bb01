//! `ETA_TRACE`: writes a run as a trace.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::fork::Fork;
use super::process::{program_name, setting, test_name};
use super::stop::stop;
use crate::trace::Event;

/// How many runs each test has recorded, so that a second one does not replace the first.
static RUNS: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());

/// Writes the executions of a depth-first search, in order.
///
/// Unless it is [finished](Self::finish), the trace ends inside an execution, so a run that failed
/// or was cut short never reads as complete.
pub(crate) struct Recorder {
    path: PathBuf,
    file: BufWriter<File>,
    /// The first write that failed. Nothing is written after it.
    error: Option<io::Error>,
    /// The path of the last execution, each fork with the id of its first child.
    forks: Vec<(Fork, u64)>,
    next_id: u64,
    finished: bool,
}

impl Recorder {
    /// `None` without `ETA_TRACE`. Call this on the test's own thread, which has its name. Panics
    /// if the file cannot be made.
    #[track_caller]
    pub(crate) fn from_env() -> Option<Self> {
        let folder = PathBuf::from(setting("ETA_TRACE")?);
        let path = folder.join(file_name());
        match fs::create_dir_all(&folder).and_then(|()| Self::create(&path)) {
            Ok(recorder) => Some(recorder),
            Err(error) => stop(format_args!(
                "ETA_TRACE: cannot create {}: {error}",
                path.display()
            )),
        }
    }

    fn create(path: &Path) -> io::Result<Self> {
        let file = File::create(path)?;
        // For `is_being_recorded`. The lock goes when the run does, even by an abort. On Windows
        // it would keep us from writing.
        if cfg!(unix) {
            let _ = file.lock_shared();
        }
        let mut recorder = Self {
            path: path.to_owned(),
            file: BufWriter::new(file),
            error: None,
            forks: Vec::new(),
            next_id: 1,
            finished: false,
        };
        recorder.write(Event::AddNode {
            node: 0,
            parent: None,
        });
        Ok(recorder)
    }

    /// Records an execution, with its path as known once it has ended.
    pub(crate) fn record(&mut self, path: &[Fork], time: u64) {
        self.write(Event::Start);
        let mut node = 0;
        for (depth, &fork) in path.iter().enumerate() {
            if depth == self.forks.len() {
                self.add_children(node, fork);
            }
            let (before, first) = self.forks[depth];
            if before.finished != fork.finished {
                self.forks.truncate(depth + 1);
            }
            self.forks[depth].0 = fork;
            for child in before.marked.max(fork.finished + 1)..fork.marked {
                self.write(Event::Explore(first + u64::from(child)));
            }
            node = first + u64::from(fork.finished);
            self.write(Event::Transition(node));
        }
        self.write(Event::End(time as f64));
    }

    fn add_children(&mut self, parent: u64, fork: Fork) {
        let first = self.next_id;
        self.next_id += u64::from(fork.added);
        for node in first..self.next_id {
            let parent = Some(parent);
            self.write(Event::AddNode { node, parent });
        }
        self.forks.push((Fork { marked: 0, ..fork }, first));
    }

    /// Lets `eta estimate --follow` see the run so far. Call it now and then.
    pub(crate) fn flush(&mut self) {
        if self.error.is_none() {
            self.error = self.file.flush().err();
        }
    }

    /// For a run that explored everything. Panics if any of the trace could not be written.
    #[track_caller]
    pub(crate) fn finish(mut self) {
        self.finished = true;
        self.flush();
        if let Some(error) = &self.error {
            stop(format_args!(
                "ETA_TRACE: cannot write {}: {error}",
                self.path.display()
            ));
        }
    }

    fn write(&mut self, event: Event) {
        if self.error.is_none() {
            self.error = writeln!(self.file, "{event}").err();
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if !self.finished {
            self.write(Event::Start);
        }
    }
}

/// Whether a [`Recorder`] in any process still has this file.
pub(crate) fn is_being_recorded(path: &Path) -> bool {
    let is_locked = |file: File| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock));
    cfg!(unix) && File::open(path).is_ok_and(is_locked)
}

/// `PROGRAM-TEST.trace`, since two test binaries may each have a test of one name.
fn file_name() -> String {
    let mut name = program_name();
    if let Some(test) = test_name() {
        name = format!("{name}-{}", test.replace("::", "-"));
    }
    let name = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    let mut runs = RUNS.lock().unwrap_or_else(PoisonError::into_inner);
    let run = runs
        .entry(name.clone())
        .and_modify(|run| *run += 1)
        .or_insert(1);
    match *run {
        1 => format!("{name}.trace"),
        run => format!("{name}-{run}.trace"),
    }
}
