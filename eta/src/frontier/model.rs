//! Divides a loom or shuttle model, which fails by a panic and may share memory with its test.
//!
//! Workers are threads, so whatever the model stores is there for the test to check.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rehearsal::{Settled, Test};
use super::{Job, Plan, Slice, Stopped, Totals, Worker, turns};
use crate::live::{Progress, Report, Role, Run, stop};

pub(crate) trait Model: Sync {
    type Point: Clone + Send + Serialize + DeserializeOwned;

    /// Goes on with `job` for so many executions, adding each to `begun` as it begins, and returns
    /// what is left. Panics if one of them fails.
    fn run(
        &self,
        job: &Job<Self::Point>,
        executions: u64,
        begun: &Arc<AtomicU64>,
    ) -> Option<Job<Self::Point>>;

    /// Tells the user how to replay the execution of `job` that comes after `passed` others, unless
    /// the tool has done so.
    fn offer_replay(&self, _job: &Job<Self::Point>, _passed: u64) {}
}

/// What became of a model that the environment may have asked to divide.
pub(crate) enum Divided {
    /// It passed, with so many executions. In a turn, this is also said of one that has been paused.
    Passed(u64),
    /// It was not divided, so the caller must run the tool's own search.
    No(Box<Progress>),
}

/// Explores `model` as `plan` says. Panics as the model does.
#[track_caller]
pub(crate) fn check<M: Model>(
    mut plan: Plan,
    run: &Run,
    settings: &str,
    progress: Progress,
    model: &M,
) -> Divided {
    let passed = |reports: &[Report]| {
        let mut executions = reports.iter().filter_map(|report| match report {
            Report::Passed { executions, .. } => Some(*executions),
            _ => None,
        });
        Divided::Passed(executions.nth(run.call as usize - 1).unwrap_or(0))
    };
    if let Some(reports) = turns::passed_in_turns(&mut plan, run, &progress) {
        return passed(&reports);
    }
    if !plan.is_divided() {
        return Divided::No(progress.into());
    }
    let worker = || Local(model);
    let mut panic = match super::search(&plan, run, settings, progress, &mut worker(), worker) {
        Ok(totals) => return Divided::Passed(totals.executions),
        Err(Stopped::OverBudget(_)) if Role::is_taking_a_turn() => return Divided::Passed(0),
        Err(Stopped::OverBudget(over)) => stop(over),
        Err(Stopped::Refused(why)) => stop(why),
        Err(Stopped::Failed(panic)) => panic,
    };
    // The first execution runs before any other worker starts.
    if plan.workers() > 1 && !panic.job.path.is_empty() {
        // A model that resets a static can fail spuriously when another worker runs it at the same
        // time. So run the failed job again alone. First rerun the first execution, which passed:
        // if it now fails, the static has been corrupted.
        let is_sound = worker().run(&Job::whole_tree(), 1).is_ok();
        match is_sound.then(|| worker().run(&panic.job, panic.passed + 1)) {
            Some(Err(alone)) if alone.message() == panic.message() => panic = alone,
            _ => {
                Progress::note_for_this_test(
                    "an execution failed beside other workers and not alone, so the model shares \
                     state between executions; the test starts over with one worker",
                );
                if Role::is_taking_a_turn() {
                    Report::Disturbed.send();
                    resume_unwind(panic.payload);
                }
                let reports = turns::run_alone(run);
                let _ = (Test::of_this_thread().settled).set(Settled::Passed(reports.clone()));
                return passed(&reports);
            }
        }
    }
    model.offer_replay(&panic.job, panic.passed);
    resume_unwind(panic.payload)
}

/// Runs the model on the calling thread.
struct Local<'a, M>(&'a M);

struct Panic<P> {
    payload: Box<dyn Any + Send>,
    job: Job<P>,
    /// The executions of `job` before the one that failed.
    passed: u64,
}

impl<P> Panic<P> {
    fn message(&self) -> Option<&str> {
        (self.payload.downcast_ref::<String>().map(String::as_str))
            .or_else(|| self.payload.downcast_ref::<&str>().copied())
    }
}

impl<M: Model> Worker for Local<'_, M> {
    type Point = M::Point;
    type Failure = Panic<M::Point>;

    /// A slice costs about as much as twenty executions.
    const LONGEST_SLICE: u64 = 2000;

    fn run(&mut self, job: &Job<M::Point>, runs: u64) -> Result<Slice<M::Point>, Self::Failure> {
        let begun = Arc::default();
        match catch_unwind(AssertUnwindSafe(|| self.0.run(job, runs, &begun))) {
            Ok(rest) => Ok(Slice {
                rest,
                totals: Totals::of(begun.load(Relaxed)),
            }),
            Err(payload) => Err(Panic {
                payload,
                job: job.clone(),
                passed: begun.load(Relaxed).saturating_sub(1),
            }),
        }
    }
}
