//! The part that runs inside the model, before each execution.
//!
//! loom gives the model a very small stack, so this only picks up the checkpoint's bytes and passes
//! them to another thread.

use std::fs;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ::loom::model::Builder;

use super::checkpoint;
use super::replay::Trail;
use crate::frontier::Job;
use crate::live::{Run, stop};

/// A checkpoint costs about as much as an execution, so progress makes do with one in this many.
const SAMPLE_EVERY: usize = 100;

/// Unwinds out of loom, which has no other way to be stopped.
pub(super) enum Halt {
    AtLimit,
    Fail(String),
}

pub(super) enum Message {
    /// The user's own checkpoint, from which loom goes on.
    Resumed(Vec<u8>),
    /// The checkpoint before the execution of this number, counting from 1.
    Checkpoint(u64, Vec<u8>),
    Closed,
}

/// The watcher's end of a [`Tap`].
pub(super) struct Feed {
    pub messages: Receiver<Message>,
    pub tap: Arc<Tap>,
}

pub(super) struct Tap {
    file: PathBuf,
    interval: usize,
    users: UserSettings,
    began: Instant,
    started: AtomicUsize,
    messages: SyncSender<Message>,
    pub trail: Arc<Trail>,
    /// Set by the watcher to fail the test.
    pub failure: OnceLock<String>,
}

/// The settings that depend on loom's checkpoint interval. We change that, so we take them over.
struct UserSettings {
    interval: usize,
    file: Option<PathBuf>,
    max_permutations: Option<usize>,
    max_duration: Option<Duration>,
}

impl Tap {
    /// Makes the builder write its checkpoints to `file`.
    #[track_caller]
    pub(super) fn install(
        builder: &mut Builder,
        run: &Run,
        file: PathBuf,
        every_execution: bool,
    ) -> (Arc<Self>, Feed) {
        let users = UserSettings {
            interval: builder.checkpoint_interval,
            file: builder.checkpoint_file.replace(file.clone()),
            max_permutations: builder.max_permutations.take(),
            max_duration: builder.max_duration.take(),
        };
        let serves_user =
            |ours: &usize| users.file.is_none() || users.interval.is_multiple_of(*ours);
        let most = if every_execution { 1 } else { SAMPLE_EVERY };
        builder.checkpoint_interval = (1..=most).rfind(serves_user).unwrap_or(1);

        let (sender, messages) = sync_channel(256);
        let mut start = checkpoint::of_job(&Job::whole_tree(), builder);
        if let Some(theirs) = users.file.as_ref().filter(|theirs| theirs.exists()) {
            match fs::read(theirs).and_then(|json| fs::write(&file, &json).map(|()| json)) {
                Ok(json) => start = json,
                Err(error) => stop(format_args!(
                    "cannot resume from {}: {error}",
                    theirs.display()
                )),
            }
            let _ = sender.send(Message::Resumed(start.clone()));
        }
        let tap = Arc::new(Self {
            file,
            interval: builder.checkpoint_interval,
            users,
            began: Instant::now(),
            started: AtomicUsize::new(0),
            messages: sender,
            trail: Trail::new(run, start, 0),
            failure: OnceLock::new(),
        });
        (tap.clone(), Feed { messages, tap })
    }

    pub(super) fn before_execution(&self) {
        let number = self.started.load(Relaxed) + 1;
        match self.admit(number) {
            Ok(()) => self.started.store(number, Relaxed),
            // Unlike `panic!`, this prints nothing.
            Err(halt) => resume_unwind(Box::new(halt)),
        }
    }

    fn admit(&self, number: usize) -> Result<(), Halt> {
        let users_turn = number.is_multiple_of(self.users.interval);
        if number.is_multiple_of(self.interval) {
            let json = self.take_checkpoint()?;
            if let Some(theirs) = self.users.file.as_ref().filter(|_| users_turn) {
                let failed =
                    |error| Halt::Fail(format!("cannot write {}: {error}", theirs.display()));
                fs::write(theirs, &json).map_err(failed)?;
            }
            self.trail.advance(Some(&json));
            let _ = self.messages.send(Message::Checkpoint(number as u64, json));
        } else {
            self.trail.advance(None);
        }
        if let Some(why) = self.failure.get() {
            return Err(Halt::Fail(why.clone()));
        }
        let too_many = || {
            self.users
                .max_permutations
                .is_some_and(|limit| number >= limit)
        };
        let too_long = || {
            self.users
                .max_duration
                .is_some_and(|limit| self.began.elapsed() >= limit)
        };
        if users_turn && (too_many() || too_long()) {
            return Err(Halt::AtLimit);
        }
        Ok(())
    }

    /// Removes the file too: some file systems write a file to disk at once if it is overwritten.
    fn take_checkpoint(&self) -> Result<Vec<u8>, Halt> {
        fs::read(&self.file)
            .and_then(|json| fs::remove_file(&self.file).map(|()| json))
            .map_err(|error| Halt::Fail(format!("eta cannot read loom's checkpoint: {error}")))
    }

    /// The executions that have begun.
    pub(super) fn executions(&self) -> u64 {
        self.started.load(Relaxed) as u64
    }

    /// Ends the watch, and returns the number of executions.
    pub(super) fn close(&self) -> u64 {
        let _ = self.messages.send(Message::Closed);
        self.executions()
    }
}
