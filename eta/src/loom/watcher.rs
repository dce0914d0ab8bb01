//! The part that runs beside the model: turns checkpoints into progress and a trace.

use std::sync::mpsc::RecvTimeoutError;
use std::time::Instant;

use super::checkpoint;
use super::tap::{Feed, Message};
use crate::live::{Fork, Memory, Progress, Recorder, Sampler, stop};

/// loom does not say how many steps an execution took, so each counts the same.
const TIME: u64 = 1;

pub(super) struct Watcher {
    progress: Progress,
    recorder: Option<Recorder>,
    sampler: Sampler,
    memory: Option<Memory>,
    /// What is known of the path of the execution in progress.
    path: Vec<Fork>,
    /// The path that a resumed run began at.
    origin: Vec<Fork>,
    unreadable: Option<String>,
}

impl Watcher {
    pub(super) fn new(
        progress: Progress,
        recorder: Option<Recorder>,
        memory: Option<Memory>,
    ) -> Self {
        Self {
            sampler: progress.sampler(),
            progress,
            recorder,
            memory,
            path: Vec::new(),
            origin: Vec::new(),
            unreadable: None,
        }
    }

    pub(super) fn watch(mut self, Feed { messages, tap }: Feed) -> Self {
        let mut last_tick = Instant::now();
        loop {
            let read = match messages.recv_timeout(Progress::TICK) {
                Ok(Message::Closed) | Err(RecvTimeoutError::Disconnected) => return self,
                Ok(Message::Resumed(json)) => self.resume(&json),
                Ok(Message::Checkpoint(number, json)) => self.advance(number, &json),
                Err(RecvTimeoutError::Timeout) => Ok(()),
            };
            if let Err(why) = read {
                let _ = tap.failure.set(why.clone());
                self.unreadable = Some(why);
            }
            if last_tick.elapsed() >= Progress::TICK {
                last_tick = Instant::now();
                self.recorder.iter_mut().for_each(Recorder::flush);
                let ended = tap.executions().saturating_sub(1);
                let remembered = self.memory.as_ref().and_then(|it| it.estimate(ended));
                let total = remembered.or(self.sampler.estimate());
                if let Err(over) = self.progress.update(ended, total) {
                    let _ = tap.failure.set(over.to_string());
                }
            }
        }
    }

    fn resume(&mut self, json: &[u8]) -> Result<(), String> {
        self.origin = checkpoint::parse(json)?.forks();
        self.progress
            .note("resumed from loom's checkpoint file; what came before it is not checked again");
        Ok(())
    }

    fn advance(&mut self, number: u64, json: &[u8]) -> Result<(), String> {
        let mut path = checkpoint::parse(json)?.forks();
        self.leave_out_earlier_runs(&mut path);
        if let Some(recorder) = self.recorder.as_mut().filter(|_| number > 1) {
            // The execution that has just ended took the child before at the new path's last fork.
            // Below that we know only what its own checkpoint said.
            let mut ended = path.clone();
            if let Some(turn) = ended.last_mut() {
                turn.finished -= 1;
            }
            ended.extend(self.path.iter().skip(path.len()));
            recorder.record(&ended, TIME);
        }
        self.memory.iter_mut().for_each(|it| it.see(number, &path));
        self.sampler.sample(&path, number);
        self.path = path;
        Ok(())
    }

    fn leave_out_earlier_runs(&self, path: &mut [Fork]) {
        for (fork, origin) in path.iter_mut().zip(&self.origin) {
            fork.added -= origin.finished;
            fork.marked -= origin.finished;
            fork.finished -= origin.finished;
            if fork.finished > 0 {
                break;
            }
        }
    }

    #[track_caller]
    pub(super) fn finish(self, executions: u64) {
        if let Some(why) = self.unreadable {
            stop(why);
        }
        if let Some(mut recorder) = self.recorder {
            recorder.record(&self.path, TIME);
            recorder.finish();
        }
        self.memory.into_iter().for_each(|it| it.keep(executions));
        self.progress.finish(executions);
    }

    pub(super) fn stop_at_limit(self, executions: u64) {
        self.progress.stop_at_limit(executions);
    }
}
