//! The user's strategies and closures without their types, and the calls that load and read data.

use std::any::Any;
use std::cell::Cell;
use std::fmt::Debug;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use proptest::strategy::BoxedStrategy;
use proptest::test_runner::{Config, RngAlgorithm};

use super::case::{Case, MOST_KINDS};
use super::flight::Cue;
use super::printed::Printed;
use super::report::Report;
use super::sequencer::Sequencer;
use crate::runner::{Executor, FailureKind};
use crate::subject::watch::{self, Overdue};
use crate::subject::{Data, Fault, Input, Result, describe, panics};

pub(super) type Pending<T> = Pin<Box<dyn Future<Output = T>>>;
pub(super) type Allowance = Arc<dyn Fn(&dyn Any) -> bool + Send + Sync>;
type Apply = Box<dyn Fn(&Input, Cue) -> Pending<Result<Reply, Fault>>>;
type Load = Box<dyn Fn(Data) -> Pending<Result<()>>>;

/// What the builder has been given.
#[derive(Default)]
pub(crate) struct Parts {
    pub(super) is_async: bool,
    pub(super) data: Option<Rc<BoxedStrategy<Data>>>,
    pub(super) kinds: Vec<(String, Rc<BoxedStrategy<Input>>)>,
    pub(super) load: Option<Load>,
    pub(super) apply: Option<Apply>,
    pub(super) state: Option<Box<dyn Fn() -> Pending<Result<Printed>>>>,
    pub(super) allowances: Vec<Allowance>,
    /// Last, so that the application closes its connections before the gate goes.
    pub(crate) gate: Option<Box<dyn Sequencer>>,
}

#[derive(Clone)]
pub(crate) struct Reply {
    pub(super) value: Printed,
    pub(super) is_allowed: bool,
    pub(super) time: Duration,
    /// Set if the operation panicked instead of replying.
    pub(super) panic: Option<Fault>,
}

impl Reply {
    pub(super) fn new<R: Debug + 'static>(time: Duration, reply: &R, cue: &Cue) -> Self {
        Self {
            value: Printed::of(reply),
            is_allowed: cue.allowances.iter().any(|allows| allows(reply)),
            time,
            panic: None,
        }
    }

    pub(super) fn of_a_panic(panic: Fault) -> Self {
        Self {
            value: Printed::of(&format_args!("{}", panic.clone().into_message())),
            is_allowed: false,
            time: Duration::ZERO,
            panic: Some(panic),
        }
    }
}

/// What ends a test at once, since nothing after it could be believed.
pub(crate) enum Stop {
    /// A call failed, hung or panicked, or a serial order gave two outcomes.
    Case(Box<Report>),
    /// An error that is not about any one case, such as a lost connection.
    Lost(String),
}

/// A complete subject, and what its calls need.
pub(crate) struct Rig {
    pub(super) parts: Parts,
    pub(super) executor: Executor,
    pub(super) timeout: Duration,
    pub(super) proptest: Rc<Config>,
    /// How often data was loaded.
    pub(super) runs: Cell<u64>,
}

pub(super) const COMPLETE: &str = "`Rig::new` has checked that it is there";

impl Rig {
    pub(crate) fn new(parts: Parts, executor: Executor, timeout: Duration) -> Result<Self, String> {
        let proptest = Config {
            failure_persistence: None,
            rng_algorithm: RngAlgorithm::XorShift,
            ..Config::default()
        };
        let mut rig = Self {
            parts,
            executor,
            timeout,
            proptest: Rc::new(proptest),
            runs: Cell::new(0),
        };
        let parts = &rig.parts;
        let needs = [
            (
                parts.load.is_none(),
                "`.data(..)`, to start each run from the same state. For a fixture, write `.data(Just(()), ..)` with a closure that restores it",
            ),
            (parts.kinds.is_empty(), "a kind of operation: add `.op(..)`"),
            (
                parts.apply.is_none(),
                "a way to run an operation: add `.apply(..)`",
            ),
            (
                parts.state.is_none(),
                "a way to read its data: add `.state(..)`",
            ),
        ];
        if let Some((_, need)) = needs.iter().find(|(is_missing, _)| *is_missing) {
            return Err(format!(
                "`serial` can check nothing here. The subject needs {need}"
            ));
        }
        if parts.kinds.len() > MOST_KINDS {
            return Err(format!(
                "`.op` is called more than {MOST_KINDS} times: divide the kinds among several tests"
            ));
        }
        if parts.is_async {
            rig.executor.start()?;
        }
        Ok(rig)
    }

    /// Begins a run.
    pub(super) fn load(&self, case: &Case) -> Result<(), Stop> {
        self.runs.set(self.runs.get() + 1);
        let load = self.parts.load.as_ref().expect(COMPLETE);
        self.call(case, "loading the data", || load(case.data.value()))
    }

    pub(super) fn state(&self, case: &Case) -> Result<Printed, Stop> {
        let what = "reading the state";
        match self.call(case, what, self.parts.state.as_ref().expect(COMPLETE))? {
            // The same error after every order would look like agreement.
            state if state.is_error() => Err(stop(case, what, Fault::Internal(state.brief()))),
            state => Ok(state),
        }
    }

    fn call<T>(
        &self,
        case: &Case,
        what: &str,
        begin: impl FnOnce() -> Pending<Result<T>>,
    ) -> Result<T, Stop> {
        watch::announce(|| what.to_owned());
        let _watched = watch::Call::start();
        let result = panics::catch(|| match self.executor.wait_for(self.timeout, begin()) {
            Some(result) => result.map_err(|error| Fault::Internal(describe(&*error))),
            None => Err(Fault::Hung(Overdue(self.timeout).to_string())),
        });
        result.map_err(|fault| stop(case, what, fault))
    }
}

/// The `Stop` that reports a fault in the call that `what` names.
pub(super) fn stop(case: &Case, what: &str, fault: Fault) -> Stop {
    let (kind, verb) = match fault {
        Fault::Panic { .. } => (FailureKind::Panic, "panics"),
        Fault::Hung(_) => (FailureKind::Error, "never ends"),
        _ => (FailureKind::Error, "fails"),
    };
    let report = Report {
        has_hung: matches!(fault, Fault::Hung(_)),
        ..Report::of_a_fault(kind, format!("{what} {verb}"), case, fault.into_message())
    };
    Stop::Case(Box::new(report))
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Dropping a client may spawn a task.
        self.executor
            .enter(|| drop(std::mem::take(&mut self.parts)));
    }
}

impl Stop {
    /// Adds to the headline that the fault came when the operations ran at once. Each serial order
    /// had ended without one.
    pub(super) fn at_once(mut self) -> Self {
        if let Self::Case(report) = &mut self {
            report.headline += " when the operations run at once";
        }
        self
    }
}
