//! One test's files in the folder of `ETA_RESUME`, and how long a pass is kept there.
//!
//! A saved pass can go stale, since a model may read something that has changed. But if no pass
//! were kept, a suite that needs several runs would never finish. So a pass is kept only if its own
//! search took several runs, and only as long as the last run that used it left some other search
//! unfinished.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::plan::Plan;
use super::shard::Shard;
use crate::live::{Role, Run, write_whole};

const UNFINISHED: &str = "frontier";
const PASSED: &str = "passed";
/// A further extension on a file that a turn has saved. It is removed once the rest of the test has
/// passed in that turn.
const UNCONFIRMED: &str = "unconfirmed";

#[derive(Clone)]
pub(super) struct Folder {
    pub path: PathBuf,
    /// What the names of this test's files begin with.
    prefix: String,
    /// The modification time given to each pass that this run makes or uses. It is earlier than all
    /// else that the run saves, so a pass that is newer than every unfinished search shows that its
    /// run left nothing unfinished.
    began: SystemTime,
    is_going_on: bool,
}

/// A folder as this process first found it.
struct Found {
    began: SystemTime,
    last_unfinished: Option<SystemTime>,
    /// Whether each test, by its prefix, had anything to go on from.
    tests: BTreeMap<String, bool>,
}

/// `name` with this shard's number before it. Shards may share a folder, and need their own files
/// even for a model that each of them runs whole.
pub(super) fn in_shard(name: String) -> String {
    match Plan::from_env().shard {
        Some(Shard { number, count }) => format!("{number}-of-{count}.{name}"),
        None => name,
    }
}

impl Folder {
    /// Opens the test's part of the folder. The first call for a test removes its stale passes.
    pub(super) fn open(path: &Path, run: &Run) -> Result<Self, String> {
        Self::open_for(path, in_shard(run.test_stem())).map_err(|error| cannot(path, error))
    }

    fn open_for(path: &Path, prefix: String) -> io::Result<Self> {
        static FOLDERS: Mutex<BTreeMap<PathBuf, Found>> = Mutex::new(BTreeMap::new());
        /// File times come from a coarse clock, which may be this far behind `SystemTime::now`.
        const LAG: Duration = Duration::from_millis(20);
        fs::create_dir_all(path)?;
        let mut folder = Self {
            path: std::path::absolute(path)?,
            prefix,
            began: SystemTime::now() - LAG,
            is_going_on: true,
        };
        if Role::is_taking_a_turn() {
            return Ok(folder);
        }
        let mut folders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        let last_unfinished = || {
            let unfinished = files(path, "", UNFINISHED);
            let last = unfinished.iter().filter_map(|file| date(file)).max();
            // With nothing unfinished, remove every test's pass now. Under nextest, a later test's
            // process could find this test's new search unfinished, and so keep a stale pass.
            if last.is_none() {
                remove(files(path, "", PASSED));
            }
            last
        };
        let found = folders.entry(folder.path.clone()).or_insert_with(|| {
            let last_unfinished = last_unfinished();
            // Even if this run starts within `LAG` of the last, date it after all that the last one
            // saved.
            let after_it = last_unfinished.map(|date| date + Duration::from_micros(1));
            Found {
                began: after_it.map_or(folder.began, |date| date.max(folder.began)),
                last_unfinished,
                tests: BTreeMap::new(),
            }
        });
        folder.began = found.began;
        folder.is_going_on = *found.tests.entry(folder.prefix.clone()).or_insert_with(|| {
            let passes = folder.files(PASSED).into_iter();
            remove(passes.filter(|pass| date(pass) > found.last_unfinished));
            remove(folder.files(UNCONFIRMED));
            !(folder.files(PASSED).is_empty() && folder.files(UNFINISHED).is_empty())
        });
        Ok(folder)
    }

    /// The file that has the search of this name, if there is one.
    pub(super) fn find(&self, name: &str) -> Option<PathBuf> {
        let files = [UNFINISHED, PASSED].map(|ending| self.path.join(format!("{name}.{ending}")));
        files.into_iter().find(|file| file.exists())
    }

    pub(super) fn save(&self, name: &str, json: &[u8], has_passed: bool) -> Result<(), String> {
        let ending = if has_passed { PASSED } else { UNFINISHED };
        let file = self.path.join(format!("{name}.{ending}.{UNCONFIRMED}"));
        write_whole(&file, json).map_err(|error| cannot(&file, error))?;
        if Role::is_taking_a_turn() {
            return Ok(());
        }
        self.confirm(&file)?;
        if has_passed && !self.is_going_on {
            remove([file.with_extension("")]);
        }
        Ok(())
    }

    /// Keeps what a turn has saved, or else throws it away.
    pub(super) fn conclude_turn(&self, has_passed: bool) -> Result<(), String> {
        let saved = self.files(UNCONFIRMED);
        if has_passed {
            return saved.iter().try_for_each(|file| self.confirm(file));
        }
        remove(saved);
        Ok(())
    }

    /// Call this when a test has passed in turns. Its files are removed, unless it went on from an
    /// earlier run.
    pub(super) fn conclude_test(&self) {
        if !self.is_going_on {
            self.forget_test();
        }
    }

    pub(super) fn forget_test(&self) {
        remove([UNFINISHED, PASSED].iter().flat_map(|it| self.files(it)));
    }

    fn confirm(&self, unconfirmed: &Path) -> Result<(), String> {
        let file = unconfirmed.with_extension("");
        let has_passed = file.extension() == Some(PASSED.as_ref());
        let confirm = || {
            if has_passed {
                (File::options().write(true).open(unconfirmed)?).set_modified(self.began)?;
            }
            fs::rename(unconfirmed, &file)
        };
        confirm().map_err(|error| cannot(&file, error))?;
        remove([file.with_extension(if has_passed { UNFINISHED } else { PASSED })]);
        Ok(())
    }

    fn files(&self, ending: &str) -> Vec<PathBuf> {
        files(&self.path, &self.prefix, ending)
    }
}

/// The files in `folder` with this prefix and extension. Only names that we could have made count,
/// since the folder may hold the user's files too.
fn files(folder: &Path, prefix: &str, ending: &str) -> Vec<PathBuf> {
    let is_ours = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(prefix)
            && file.extension() == Some(ending.as_ref())
            && name.split('-').filter(|part| is_checksum(part)).count() >= 2
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_ours).collect()
}

fn is_checksum(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn date(file: &Path) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}

/// Removes the files, ignoring errors. If removing fails, writing will too, and the next save
/// reports that.
fn remove(files: impl IntoIterator<Item = PathBuf>) {
    files.into_iter().for_each(|file| _ = fs::remove_file(file));
}

fn cannot(path: &Path, error: io::Error) -> String {
    format!("ETA_RESUME: cannot write {}: {error}", path.display())
}
