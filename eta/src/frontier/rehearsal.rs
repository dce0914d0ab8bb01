//! Decides how far a model can be divided without a change to its test's verdict.
//!
//! A test may expect its model to panic, or look afterwards at what the executions have stored. A
//! part of the search would then fail it for no reason. To find out, the test is *rehearsed*: run
//! in another process with its models skipped. If it still passes, it depends on no particular
//! execution, and its search is safe to divide.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use super::plan::Plan;
use crate::live::{Again, Progress, Report, Role, Run, Tool, same_test};

/// A rehearsal that takes longer may be waiting for something that the test itself holds.
const LIMIT: Duration = Duration::from_secs(20);

/// Whether this process is a rehearsal, in which case the caller must skip its model.
pub(crate) fn is_skipped(run: &Run) -> bool {
    let is_rehearsal = Role::of_this_process() == Some(Role::Rehearsal);
    if is_rehearsal {
        let (model, captures) = (run.model_id(), run.captures);
        Report::Skipped { model, captures }.send();
    }
    is_rehearsal
}

impl Plan {
    /// This plan without the parts that are not safe for this model. The user is told of each.
    pub(crate) fn permitted(mut self, tool: Tool, run: &Run, progress: &Progress) -> Self {
        // The test that gave out this turn has rehearsed it.
        let is_rehearsed = Role::is_taking_a_turn();
        let test = Test::of_this_thread();
        let rehearsal = || test.rehearsal.get_or_init(|| Rehearsal::of(run));
        let captures = || run.captures.then_some(CAPTURES);
        let has_limit = || progress.has_a_limit().then_some(HAS_LIMIT);
        let is_lost = || (!is_rehearsed && !rehearsal().reached(run)).then_some(IS_LOST);
        let needs_all = || (!is_rehearsed && !rehearsal().has_passed).then_some(NEEDS_ALL);
        let permits = |variable: &str, objection: Option<&str>| {
            if let Some(why) = objection {
                say_once(&format!("{variable} is not used, since {why}"));
            }
            objection.is_none()
        };

        // The explorer uses several threads even without `ETA_JOBS`, so there is nothing to permit.
        if tool != Tool::Explorer && self.workers() > 1 {
            let objection = has_limit().or_else(is_lost).or_else(needs_all);
            self.jobs = self.jobs.filter(|_| permits("ETA_JOBS", objection));
        }
        self.shard = self.shard.filter(|_| {
            let objection = captures().or_else(has_limit).or_else(is_lost);
            permits("ETA_SHARD", objection.or_else(needs_all))
        });
        self.resume = self.resume.filter(|_| {
            if is_rehearsed {
                return true;
            }
            let objection = (captures().or_else(is_lost))
                .or_else(needs_all)
                .or_else(|| rehearsal().objection_to_saving());
            permits("ETA_RESUME", objection)
        });
        self
    }
}

const CAPTURES: &str = "the model's closure captures a value, which another process could not see";
const HAS_LIMIT: &str =
    "the model has a limit of its own, and must meet the same executions before it";
const IS_LOST: &str = "the test, run again by its thread's name, did not come to this model";
const NEEDS_ALL: &str =
    "the test fails when its model is skipped: it expects a panic, or checks what the model stored";

/// What is known of a test, for all its models.
#[derive(Default)]
pub(super) struct Test {
    rehearsal: OnceCell<Rehearsal>,
    said: RefCell<BTreeSet<String>>,
    /// Set once copies of the test in other processes have passed or failed.
    pub settled: OnceCell<Settled>,
}

pub(super) enum Settled {
    /// The test passed in other processes with all its models, so this process skips them. Holds
    /// what those processes reported.
    Passed(Vec<Report>),
    /// The test failed in another process after only a part of a search. Only a whole run can tell
    /// whether that is a real failure.
    MustRunWhole,
}

impl Test {
    /// The state of the test on this thread. It is not looked up by the thread's name, which the
    /// helper threads of several tests may share.
    pub(super) fn of_this_thread() -> Rc<Self> {
        thread_local!(static TEST: Rc<Test> = Rc::default());
        TEST.with(Rc::clone)
    }
}

/// A note that is not repeated, though a test may run its model a thousand times.
pub(crate) fn say_once(text: &str) {
    if Test::of_this_thread().said.borrow_mut().insert(text.into()) {
        Progress::note_for_this_test(text);
    }
}

#[derive(Default)]
struct Rehearsal {
    has_passed: bool,
    /// Each call of a model, and whether it captures.
    models: Vec<(String, bool)>,
}

impl Rehearsal {
    /// Rehearses the test. If it cannot be started again, the result has no models, so nothing is
    /// divided.
    fn of(run: &Run) -> Self {
        // A thread without a name could belong to any test.
        if std::thread::current().name().is_none() {
            return Self::default();
        }
        let again = same_test(run).and_then(|mut command| {
            command.stderr(Stdio::null());
            Again::run(command, Role::Rehearsal, LIMIT)
        });
        let Ok(again) = again else {
            return Self::default();
        };
        let has_passed = again.has_passed();
        let models = again.reports.into_iter().filter_map(|report| match report {
            Report::Skipped { model, captures } => Some((model, captures)),
            _ => None,
        });
        Self {
            has_passed,
            models: models.collect(),
        }
    }

    fn reached(&self, run: &Run) -> bool {
        let id = run.model_id();
        self.models.iter().any(|(model, _)| *model == id)
    }

    /// A turn runs all the models of a test, and each must find its own saved search.
    fn objection_to_saving(&self) -> Option<&'static str> {
        let distinct = BTreeSet::from_iter(self.models.iter().map(|(model, _)| model));
        if self.models.iter().any(|(_, captures)| *captures) {
            Some("another model of the test captures a value")
        } else if distinct.len() < self.models.len() {
            Some("the test runs one model several times, and the runs cannot be told apart")
        } else {
            None
        }
    }
}
