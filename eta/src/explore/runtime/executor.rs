//! Polls a program's tasks in the order that a scheduler asks for.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use super::current;
use super::ending::Ending;
use super::execution::{Body, Execution, Phase, Status};
use super::failure::Failure;
use super::ids::TaskId;
use super::narration::{Deed, Narration};
use super::network::Input;
use super::panics::{self, Panic, Volume};
use super::world::World;
use crate::explore::settings::Settings;

/// The user's set-up closure, and the rules to run it by.
#[derive(Clone, Copy)]
pub(in crate::explore) struct Program<'a> {
    pub set_up: &'a (dyn Fn(World) + Sync),
    pub settings: Settings,
}

pub(in crate::explore) trait Scheduler {
    /// Whether the other tasks go on after one has panicked.
    const OUTLASTS_PANICS: bool = false;

    /// Called before the set-up runs.
    fn begin(&mut self, _execution: &mut Execution) {}

    /// The next step, or `None` to end the run.
    fn next(&mut self, execution: &mut Execution) -> Option<(TaskId, Input)>;

    /// Called after the last step, unless the run reached the step limit.
    fn end(&mut self, _execution: &mut Execution) -> Result<(), Failure> {
        Ok(())
    }
}

pub(in crate::explore) struct Executor<'a> {
    /// Whether to run the checks at the end of a complete execution. They run by default.
    pub checks: bool,
    /// The work that an execution may take in overtime. With `None` it is not run.
    pub patience: Option<u32>,
    /// Whether a panic is also printed, as it would be without us.
    pub loud: bool,
    program: Program<'a>,
    /// `None` only during a run, when the thread holds it.
    execution: Option<Box<Execution>>,
    wakers: Vec<Waker>,
}

impl<'a> Executor<'a> {
    pub(in crate::explore) fn new(program: Program<'a>) -> Self {
        let mut execution = Box::<Execution>::default();
        execution.settings = program.settings;
        Self {
            checks: true,
            patience: Some(program.settings.step_limit),
            loud: false,
            program,
            execution: Some(execution),
            wakers: Vec::new(),
        }
    }

    /// An executor whose runs keep names and texts.
    pub(in crate::explore) fn narrating(program: Program<'a>, numbers_addresses: bool) -> Self {
        let mut executor = Self::new(program);
        executor.execution().narration = Some(Narration {
            numbers_addresses,
            ..Narration::default()
        });
        executor
    }

    /// The log of the last run, and the tape for the next.
    pub(in crate::explore) fn execution(&mut self) -> &mut Execution {
        self.execution.as_mut().expect("no run is in progress")
    }

    pub(in crate::explore) fn run(&mut self, scheduler: &mut impl Scheduler) -> Ending {
        self.execution().reset();
        scheduler.begin(self.execution());
        let outer = current::replace(self.execution.take());
        let volume = panics::set_volume(if self.loud {
            Volume::Loud
        } else {
            Volume::Quiet
        });
        // The user's panics are caught further in. This one would be ours, and must not be muted.
        let ending = panics::catch(|| self.run_installed(scheduler));
        panics::set_volume(volume);
        self.execution = current::replace(outer);
        ending.unwrap_or_else(|bug| panic!("a bug in eta's explorer: {bug:?}"))
    }

    fn run_installed(&mut self, scheduler: &mut impl Scheduler) -> Ending {
        let set_up = panics::catch(|| (self.program.set_up)(World::new()));
        current::with(|execution| {
            conclude(execution, set_up.map(Poll::Ready));
            if execution.tasks().len() == 1 {
                execution.fail(Failure::NoTasks);
            }
        });
        self.take_steps(scheduler);
        let mut ending = current::with(|execution| {
            let verdict = match execution.failure {
                Some(Failure::Endless) => Ok(()),
                _ => scheduler.end(execution),
            };
            if execution.tape.strayed || execution.tape.position() < execution.tape.points.len() {
                return Ending::Failed(Failure::Strayed);
            }
            match execution.failure.take().or(verdict.err()) {
                Some(failure) => Ending::Failed(failure),
                None => execution.ending(),
            }
        });
        let mut is_over = matches!(ending, Ending::Complete);
        if let (Ending::Overtime, Some(patience)) = (&ending, self.patience) {
            ending = self.run_overtime(patience);
            // A server's timer may be one of those that are withheld.
            is_over =
                matches!(ending, Ending::Overtime) && !self.program.settings.withholds_timeouts;
        }
        if let Err(panic) = wind_up(self.checks && is_over) {
            ending = Ending::Failed(Failure::Panic {
                step: None,
                observer: None,
                panic: *panic,
            });
        }
        ending
    }

    #[cold]
    fn run_overtime(&mut self, patience: u32) -> Ending {
        struct Fair;
        impl Scheduler for Fair {
            fn next(&mut self, execution: &mut Execution) -> Option<(TaskId, Input)> {
                execution.next_in_overtime()
            }
        }
        current::with(|execution| execution.begin_overtime(patience));
        self.take_steps(&mut Fair);
        current::with(|execution| execution.failure.take()).map_or(Ending::Overtime, Ending::Failed)
    }

    #[inline]
    fn take_steps(&mut self, scheduler: &mut impl Scheduler) {
        while let Some((task, body, waker)) = current::with(|e| self.begin_step(e, scheduler)) {
            self.step(task, body, waker);
        }
    }

    #[inline]
    fn begin_step<S: Scheduler>(
        &mut self,
        execution: &mut Execution,
        scheduler: &mut S,
    ) -> Option<(TaskId, Body, Option<Waker>)> {
        let may_go_on = match execution.failure {
            Some(Failure::Panic {
                step: Some(1..), ..
            }) => S::OUTLASTS_PANICS,
            ref failure => failure.is_none(),
        };
        if !may_go_on || execution.tape.strayed {
            return None;
        }
        let (task, input) = scheduler.next(execution)?;
        if execution.work >= execution.work_limit && input != Input::Start {
            execution.fail(Failure::Endless);
            return None;
        }
        while self.wakers.len() <= task as usize {
            self.wakers
                .push(Arc::new(TaskWaker(self.wakers.len() as TaskId)).into());
        }
        execution.waker = self.wakers[task as usize].data().addr();
        let waker = execution.begin_step(task, input);
        let body = execution
            .task_mut(task)
            .body
            .take()
            .expect("a task with an input is alive");
        Some((task, body, waker))
    }

    #[inline]
    fn step(&self, task: TaskId, mut body: Body, waker: Option<Waker>) {
        let mut context = Context::from_waker(&self.wakers[task as usize]);
        if let Some(waker) = waker {
            waker.wake();
        }
        loop {
            let poll = panics::catch(|| body.as_mut().poll(&mut context));
            let mut slot = Some(body);
            let again = current::with(|execution| {
                let again = conclude(execution, poll);
                if !again && execution.task(task).status == Status::Live {
                    execution.task_mut(task).body = slot.take();
                }
                again
            });
            match slot {
                Some(unfinished) if again => body = unfinished,
                Some(over) => return discard(over),
                None => return,
            }
        }
    }
}

/// Deals with the result of a poll. True if the task is to be polled again at once.
#[inline]
fn conclude(execution: &mut Execution, poll: Result<Poll<()>, Box<Panic>>) -> bool {
    let woken = std::mem::take(&mut execution.woken);
    let step = execution.steps.len() as u32 - 1;
    match poll {
        // It was halted.
        _ if execution.phase == Phase::Inert => {}
        Ok(Poll::Ready(())) => execution.retire(Status::Finished),
        Ok(Poll::Pending) if woken => return execution.count_work().is_ok(),
        Ok(Poll::Pending) if execution.task(execution.running).waits.is_empty() => {
            execution.fail(Failure::ForeignWait { step });
        }
        Ok(Poll::Pending) => return execution.suspend().is_err() && execution.restarting,
        Err(panic) => {
            let observer = match execution.phase {
                Phase::Observing(observer) => Some(observer),
                _ => None,
            };
            if observer.is_none() {
                execution.log(Deed::Panics);
            }
            execution.retire(Status::Panicked);
            execution.fail(Failure::Panic {
                step: Some(step),
                observer,
                panic: *panic,
            });
        }
    }
    false
}

/// Runs the checks if asked to, then drops all that the program has left.
fn wind_up(check: bool) -> Result<(), Box<Panic>> {
    let mut checks = current::with(|execution| {
        execution.phase = if check { Phase::Checking } else { Phase::Inert };
        std::mem::take(&mut execution.checks)
    });
    let verdict = panics::catch(|| checks.drain(..).filter(|_| check).for_each(|run| run()));
    let mut from = 0;
    while let Some(body) = current::with(|execution| {
        execution.phase = Phase::Inert;
        let count = execution.tasks().len() as TaskId;
        from = (from..count).find(|&task| execution.task(task).body.is_some())?;
        execution.task_mut(from).body.take()
    }) {
        discard(body);
    }
    let (mut stores, observers) = current::with(|execution| {
        (
            std::mem::take(&mut execution.stores),
            std::mem::take(&mut execution.observers),
        )
    });
    let _ = panics::catch(|| drop(observers));
    while panics::catch(|| stores.iter_mut().for_each(|store| store.clear())).is_err() {}
    current::with(|execution| (execution.stores, execution.checks) = (stores, checks));
    if check { verdict } else { Ok(()) }
}

/// A crashed or abandoned task would never have run its destructors, so their panics are no bugs.
#[inline]
fn discard(body: Body) {
    let _ = panics::catch(|| drop(body));
}

/// Only combinators such as `FuturesUnordered` use wakers, to have their own task polled again.
struct TaskWaker(TaskId);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        current::try_with(|execution| match execution.phase {
            Phase::Acting if execution.running == self.0 => execution.woken = true,
            Phase::Acting => {
                execution.fail(Failure::ForeignWake {
                    step: execution.steps.len() as u32 - 1,
                });
            }
            Phase::Checking | Phase::Observing(_) | Phase::Inert => {}
        });
    }
}
