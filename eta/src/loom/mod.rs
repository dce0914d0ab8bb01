//! Live estimates for [loom] models. Needs the feature `loom`.
//!
//! Write `eta::loom::model` where you had `loom::model`:
//!
//! ```
//! use loom::sync::Arc;
//! use loom::sync::atomic::{AtomicUsize, Ordering::SeqCst};
//!
//! eta::loom::model(|| {
//!     let count = Arc::new(AtomicUsize::new(0));
//!     let theirs = count.clone();
//!     let thread = loom::thread::spawn(move || theirs.fetch_add(1, SeqCst));
//!     count.fetch_add(1, SeqCst);
//!     thread.join().unwrap();
//!     assert_eq!(count.load(SeqCst), 2);
//! });
//! ```
//!
//! The model has the same executions and the same failures as before. A run of more than two
//! seconds shows its progress, and [the `ETA_` variables](crate#environment) apply: they give it a
//! budget, and split it among cores and machines.
//!
//! **Your project must use loom 0.7.** Beside loom 0.5 or 0.6 the test cannot run, and the usual
//! sign is a link error: each loom brings its own version of the `generator` crate.

mod checkpoint;
mod replay;
mod slices;
mod tap;
mod watcher;

use std::borrow::Borrow;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use ::loom::model::Builder;
use tempfile::TempDir;
use tracing_subscriber::EnvFilter;

use crate::frontier::model::{self, Divided};
use crate::frontier::{Plan, is_skipped, say_once};
use crate::live::{Memory, Progress, Recorder, Run, Tool, stop};
use slices::Slices;
use tap::{Halt, Tap};
use watcher::Watcher;

/// [`loom::model`](::loom::model()) with a live estimate.
///
/// # Panics
///
/// If the model fails, or cannot finish within `ETA_BUDGET`.
#[track_caller]
pub fn model<F>(f: F)
where
    F: Fn() + Sync + Send + 'static,
{
    // `loom::model` honours LOOM_LOG, and its builder alone does not.
    let logger = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::from_env("LOOM_LOG"))
        .with_test_writer()
        .without_time();
    let _logging = tracing::subscriber::set_default(logger.finish());
    check(Builder::new(), f);
}

/// [`Builder::check`] with a live estimate. All the builder's settings keep their meaning.
///
/// ```
/// let mut builder = loom::model::Builder::new();
/// builder.preemption_bound = Some(3);
/// eta::loom::check(builder, || {
///     loom::thread::spawn(|| {}).join().unwrap();
/// });
/// ```
///
/// # Panics
///
/// If the model fails, or cannot finish within `ETA_BUDGET`.
#[track_caller]
pub fn check<F>(builder: impl Borrow<Builder>, f: F)
where
    F: Fn() + Sync + Send + 'static,
{
    let (run, f) = (Run::next(Tool::Loom, &f), Arc::new(f));
    if is_skipped(&run) {
        return;
    }
    let (mut builder, mut plan) = (copy_of(builder.borrow()), Plan::from_env());
    // loom looks at its limits only when a checkpoint is due, and stops before that execution.
    let max_executions = (builder.max_permutations).and_then(|limit| {
        limit
            .max(1)
            .checked_next_multiple_of(builder.checkpoint_interval)
    });
    let progress = (Progress::start())
        .limited_to(max_executions.map(|next| next - 1), builder.max_duration)
        .looking_at_the_clock_every(builder.checkpoint_interval)
        .unbounded(builder.preemption_bound.is_none());
    let settings = format!(
        "loom, preemptions {:?}, branches {}, threads {}, explicit {}",
        builder.preemption_bound,
        builder.max_branches,
        builder.max_threads,
        builder.expect_explicit_explore,
    );

    let users_checkpoint = (builder.checkpoint_file.as_ref()).and_then(|file| fs::read(file).ok());
    if let Some((replay, job)) = users_checkpoint.as_deref().and_then(checkpoint::replay_in) {
        builder.checkpoint_file = None;
        if replay.is_of(&run) {
            replay::run(&builder, &f, &run, replay, job);
            // Go on to the whole search. An edit may only have moved the bug, or
            // `LOOM_CHECKPOINT_FILE` may have been left set by mistake.
            progress.note("the replayed execution passes, so all are explored");
        }
    }
    if builder.checkpoint_file.is_some() {
        if plan.is_divided() {
            progress.note(
                "ETA_JOBS, ETA_SHARD and ETA_RESUME are not used for a model that has loom's own \
                 checkpoint file",
            );
        }
        return watch(builder, f, &run, progress, None);
    }
    if plan.workers() > 1 && !reuses_stacks() {
        say_once(NEEDS_PATCH);
        plan.jobs = None;
    }
    let plan = plan.permitted(Tool::Loom, &run, &progress);
    let slices = Slices::new(&builder, &f, &run);
    if let Divided::No(progress) = model::check(plan, &run, &settings, progress, &slices) {
        let memory = Memory::recall(&run.file_stem(), &settings);
        watch(builder, f, &run, *progress, Some(memory));
    }
}

const NEEDS_PATCH: &str = "ETA_JOBS is not used, since workers that map their own stacks slow each other down; \
    add `generator` from eta/loom-stacks to `[patch.crates-io]`";

/// Whether loom's `generator` is our stand-in.
fn reuses_stacks() -> bool {
    // The stand-in has a constant of this name, which hides ours.
    #[allow(dead_code)]
    const REUSES_STACKS: bool = false;
    {
        #[allow(unused_imports)]
        use generator::*;
        REUSES_STACKS
    }
}

/// loom's builder is not `Clone`.
fn copy_of(builder: &Builder) -> Builder {
    let mut copy = Builder::new();
    copy.max_threads = builder.max_threads;
    copy.max_branches = builder.max_branches;
    copy.max_permutations = builder.max_permutations;
    copy.max_duration = builder.max_duration;
    copy.preemption_bound = builder.preemption_bound;
    copy.checkpoint_file = builder.checkpoint_file.clone();
    copy.checkpoint_interval = builder.checkpoint_interval;
    copy.expect_explicit_explore = builder.expect_explicit_explore;
    (copy.location, copy.log) = (builder.location, builder.log);
    copy
}

/// A folder of our own: loom silently resumes from any checkpoint file that it finds.
#[track_caller]
fn scratch_folder() -> TempDir {
    match tempfile::Builder::new().prefix("eta-loom-").tempdir() {
        Ok(scratch) => scratch,
        Err(error) => stop(format_args!(
            "eta cannot make a folder for loom's checkpoints: {error}"
        )),
    }
}

/// Lets loom run its own search, and follows it from another thread.
#[track_caller]
fn watch<F>(mut builder: Builder, f: Arc<F>, run: &Run, progress: Progress, memory: Option<Memory>)
where
    F: Fn() + Sync + Send + 'static,
{
    let recorder = Recorder::from_env();
    let scratch = scratch_folder();
    let file = scratch.path().join("checkpoint.json");
    let (tap, feed) = Tap::install(&mut builder, run, file, recorder.is_some());
    let watcher = Watcher::new(progress, recorder, memory);
    let watching = std::thread::spawn(move || watcher.watch(feed));

    let tapped = tap.clone();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        tap.trail.follow(|| {
            builder.check(move || {
                tapped.before_execution();
                f();
            });
        });
    }));
    let executions = tap.close();
    let watcher = watching.join().unwrap_or_else(|panic| resume_unwind(panic));

    match outcome.map_err(|panic| panic.downcast::<Halt>()) {
        Ok(()) => watcher.finish(executions),
        Err(Ok(halt)) => match *halt {
            Halt::AtLimit => watcher.stop_at_limit(executions),
            Halt::Fail(why) => stop(why),
        },
        Err(Err(failure)) => {
            tap.trail.offer_replay();
            resume_unwind(failure)
        }
    }
}
