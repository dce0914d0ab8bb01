//! The replay line of a failed model, and running it.
//!
//! loom does not say which path failed. So a replay file has the last path that is known, and the
//! number of executions that passed from there on.

use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::{env, panic, thread};

use ::loom::model::Builder;

use super::checkpoint::{self, Point, Replay};
use super::slices::Slices;
use super::{copy_of, scratch_folder};
use crate::frontier::Job;
use crate::frontier::model::Model;
use crate::live::{Progress, Run, same_test, stop, target_folder, write_whole};

/// Where a search is: a checkpoint, and how many executions have begun from it.
pub(super) struct Trail {
    run: Run,
    place: Mutex<(Vec<u8>, u64)>,
}

thread_local! {
    /// Of the model that this thread is running.
    static TRAIL: RefCell<Option<Arc<Trail>>> = const { RefCell::new(None) };
    /// The panics of the current execution.
    static PANICS: Cell<u32> = const { Cell::new(0) };
}

impl Trail {
    pub(super) fn new(run: &Run, checkpoint: Vec<u8>, begun: u64) -> Arc<Self> {
        Arc::new(Self {
            run: run.clone(),
            place: Mutex::new((checkpoint, begun)),
        })
    }

    /// Call it before each execution, with its checkpoint if loom has written one.
    pub(super) fn advance(&self, checkpoint: Option<&[u8]>) {
        let mut place = self.place.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(checkpoint) = checkpoint {
            *place = (checkpoint.into(), 0);
        }
        place.1 += 1;
        PANICS.set(0);
    }

    /// Runs loom, and prints the replay line if it is about to abort. That happens when a destructor
    /// panics while a failed execution unwinds, so the sign is a second panic in one execution.
    pub(super) fn follow(self: &Arc<Self>, check: impl FnOnce()) {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                earlier(panic);
                // `generator` ends each thread with a panic that has no message.
                if panic.payload_as_str().is_some()
                    && let Ok(Some(trail)) = TRAIL.try_with(|trail| trail.borrow().clone())
                    && PANICS.replace(PANICS.get() + 1) == 1
                {
                    // Use a new thread, because the stack of a model's thread is too small for
                    // this.
                    let _ = thread::spawn(move || trail.offer_replay()).join();
                }
            }));
        });
        struct Leaving;
        impl Drop for Leaving {
            fn drop(&mut self) {
                TRAIL.set(None);
            }
        }
        TRAIL.set(Some(self.clone()));
        let _leaving = Leaving;
        check();
    }

    /// Writes the file that replays the current execution, and prints the command for it.
    pub(super) fn offer_replay(&self) {
        let (json, begun) = (self.place.lock().unwrap_or_else(PoisonError::into_inner)).clone();
        let file = file_of(&self.run);
        let line = checkpoint::with_replay(&json, Replay::of(&self.run, begun.saturating_sub(1)))
            .and_then(|json| write_whole(&file, &json))
            .and_then(|()| command(&self.run, &file));
        match line {
            Ok(command) => eprintln!("replay: {command}"),
            Err(error) => eprintln!("eta cannot write {} for a replay: {error}", file.display()),
        }
    }
}

fn file_of(run: &Run) -> PathBuf {
    let folder = target_folder().unwrap_or_else(env::temp_dir);
    folder.join(format!("eta/failures/{}.json", run.file_stem()))
}

fn command(run: &Run, file: &Path) -> std::io::Result<String> {
    let mut command = same_test(run)?;
    if run.test.is_some() {
        command.arg("--nocapture");
    }
    let quoted = |word: &OsStr| {
        let word = word.to_string_lossy();
        shlex::try_quote(&word).unwrap_or_default().into_owned()
    };
    let words = [command.get_program()].into_iter();
    let words = Vec::from_iter(words.chain(command.get_args()).map(quoted));
    let branches = env::var_os("LOOM_MAX_BRANCHES")
        .map(|limit| format!("LOOM_MAX_BRANCHES={} ", quoted(&limit)));
    Ok(format!(
        "{}LOOM_CHECKPOINT_FILE={} {}",
        branches.unwrap_or_default(),
        quoted(file.as_os_str()),
        words.join(" "),
    ))
}

/// Runs the execution that a replay file names. Panics if it fails.
#[track_caller]
pub(super) fn run<F>(builder: &Builder, model: &Arc<F>, run: &Run, replay: Replay, job: Job<Point>)
where
    F: Fn() + Sync + Send + 'static,
{
    let mut builder = copy_of(builder);
    builder.preemption_bound = replay.preemption_bound;
    let mut job = Some(job);
    if replay.executions_before > 0 {
        let mut quiet = copy_of(&builder);
        (quiet.log, quiet.location) = (false, false);
        job = tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), || {
            let slices = Slices::new(&quiet, model, run);
            slices.run(&job?, replay.executions_before, &Arc::default())
        });
        Progress::note_for_this_test("the execution to replay begins here");
    }
    let Some(job) = job else { return };
    let scratch = scratch_folder();
    let file = scratch.path().join("checkpoint.json");
    if let Err(error) = std::fs::write(&file, checkpoint::of_one_execution(&job, &builder)) {
        stop(format_args!("eta cannot write loom's checkpoint: {error}"));
    }
    (builder.checkpoint_file, builder.checkpoint_interval) = (Some(file), usize::MAX);
    let model = model.clone();
    builder.check(move || model());
}
