//! One run of a case's operations, from their start to their replies.

use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::case::{Case, letter};
use super::rig::{Allowance, COMPLETE, Pending, Reply, Rig, Stop, stop};
use crate::subject::Fault;
use crate::subject::watch::{self, Overdue};

/// A sleep or a yield takes about this long at least, so a thread spins through shorter waits.
const LONGEST_SPIN: Duration = Duration::from_micros(200);

/// When an operation runs, counted from the moment at which all are ready.
#[derive(Clone, Default)]
pub(super) struct Timing {
    pub(super) delay: Duration,
    /// An async operation is not polled in this time. A thread cannot be paused.
    pub(super) pause: Range<Duration>,
}

/// What the operations of a run have in common, on whatever threads they are.
#[derive(Default)]
struct Shared {
    /// How many threads have not yet reached the start barrier.
    absent: AtomicUsize,
    running: AtomicUsize,
    has_overlapped: AtomicBool,
}

/// What one call of `apply` is given beside its operation.
pub(super) struct Cue {
    pub(super) place: usize,
    pub(super) allowances: Vec<Allowance>,
    delay: Duration,
    shared: Arc<Shared>,
}

/// A call of `apply` that is under way.
pub(super) struct Call<'a>(&'a Shared, Instant);

impl Cue {
    /// Blocks until all threads have reached the start barrier, and then for this operation's
    /// delay.
    pub(super) fn wait(&self) {
        let (absent, arrived) = (&self.shared.absent, Instant::now());
        let _ = absent.fetch_update(SeqCst, SeqCst, |absent| absent.checked_sub(1));
        while absent.load(SeqCst) > 0 {
            match arrived.elapsed() < LONGEST_SPIN {
                true => std::hint::spin_loop(),
                false => std::thread::yield_now(),
            }
        }
        if self.delay > LONGEST_SPIN {
            std::thread::sleep(self.delay);
        } else if !self.delay.is_zero() {
            let started = Instant::now();
            while started.elapsed() < self.delay {}
        }
    }

    pub(super) fn begin(&self) -> Call<'_> {
        let call = Call(&self.shared, Instant::now());
        if self.shared.running.fetch_add(1, SeqCst) > 0 {
            self.shared.has_overlapped.store(true, SeqCst);
        }
        call
    }
}

impl Call<'_> {
    /// Says how long it took.
    pub(super) fn end(self) -> Duration {
        self.0.running.fetch_sub(1, SeqCst);
        self.1.elapsed()
    }
}

enum Stage {
    Waiting,
    Running(Pending<Result<Reply, Fault>>, Timing),
    Ended(Reply),
}

pub(crate) struct Flight<'a> {
    rig: &'a Rig,
    case: &'a Case,
    stages: Vec<Stage>,
    shared: Arc<Shared>,
    began: Instant,
    _watched: watch::Call,
}

impl<'a> Flight<'a> {
    /// Loads the case's data. No operation runs yet.
    pub(super) fn new(rig: &'a Rig, case: &'a Case) -> Result<Self, Stop> {
        rig.load(case)?;
        watch::announce(|| case.operations().join("\n  "));
        let mut flight = Self {
            rig,
            case,
            stages: case.ops.iter().map(|_| Stage::Waiting).collect(),
            shared: Arc::default(),
            began: Instant::now(),
            _watched: watch::Call::start(),
        };
        flight.land()?;
        Ok(flight)
    }

    pub(crate) fn len(&self) -> usize {
        self.stages.len()
    }

    pub(crate) fn has_started(&self, op: usize) -> bool {
        !matches!(self.stages[op], Stage::Waiting)
    }

    pub(crate) fn has_ended(&self, op: usize) -> bool {
        matches!(self.stages[op], Stage::Ended(_))
    }

    pub(super) fn has_overlapped(&self) -> bool {
        self.shared.has_overlapped.load(SeqCst)
    }

    pub(crate) fn start(&mut self, op: usize) {
        self.start_with(op, Timing::default());
    }

    pub(super) fn start_all(&mut self, timings: Vec<Timing>) {
        self.shared.absent.store(timings.len(), SeqCst);
        self.began = Instant::now();
        for (op, timing) in timings.into_iter().enumerate() {
            self.start_with(op, timing);
        }
    }

    fn start_with(&mut self, op: usize, timing: Timing) {
        let parts = &self.rig.parts;
        let cue = Cue {
            place: op,
            allowances: parts.allowances.clone(),
            delay: timing.delay,
            shared: self.shared.clone(),
        };
        let reply = parts.apply.as_ref().expect(COMPLETE)(&self.case.ops[op].value, cue);
        // A thread keeps to its delay by itself.
        let timing = if parts.is_async {
            timing
        } else {
            Timing::default()
        };
        self.stages[op] = Stage::Running(reply, timing);
    }

    /// Lets the operations run until `is_over` returns true, or until the deadline, and returns
    /// false in the second case. `is_over` is asked again when an operation ends, and when the
    /// waker that it was given is woken.
    pub(crate) fn wait(
        &mut self,
        deadline: Instant,
        mut is_over: impl FnMut(&Self, &Waker) -> bool,
    ) -> bool {
        loop {
            let (rig, now) = (self.rig, Instant::now());
            let ends_of_pauses = self.stages.iter().flat_map(|stage| match stage {
                Stage::Running(_, timing) => [timing.delay, timing.pause.end],
                _ => [Duration::ZERO; 2],
            });
            let alarms = ends_of_pauses.map(|end| self.began + end);
            let alarm = alarms.filter(|alarm| *alarm > now).fold(deadline, Ord::min);
            let work = poll_fn(|context| {
                self.poll(context);
                match is_over(self, context.waker()) {
                    true => Poll::Ready(()),
                    false => Poll::Pending,
                }
            });
            match rig.executor.wait_for(alarm - now, work) {
                Some(()) => return true,
                None if alarm == deadline => return false,
                None => {}
            }
        }
    }

    fn poll(&mut self, context: &mut Context) {
        let now = self.began.elapsed();
        // Nothing is gained by holding an operation back once all the others have ended.
        for is_holding_back in [true, false] {
            let mut is_any_running = false;
            for stage in &mut self.stages {
                if let Stage::Running(reply, timing) = stage {
                    if !is_holding_back {
                        *timing = Timing::default();
                    }
                    if now >= timing.delay && !timing.pause.contains(&now) {
                        match reply.as_mut().poll(context) {
                            Poll::Ready(reply) => {
                                *stage = Stage::Ended(reply.unwrap_or_else(Reply::of_a_panic))
                            }
                            Poll::Pending => is_any_running = true,
                        }
                    }
                }
            }
            if is_any_running {
                return;
            }
        }
    }

    /// Waits for the end of all that were started.
    pub(super) fn land(&mut self) -> Result<(), Stop> {
        let is_running = |flight: &Self, op| flight.has_started(op) && !flight.has_ended(op);
        let running = |flight: &Self| (0..flight.len()).find(|&op| is_running(flight, op));
        // An `Instant` cannot hold a timeout that means "never".
        let limit = self.rig.timeout.min(Duration::from_secs(u32::MAX.into()));
        self.wait(Instant::now() + limit, |flight, _| {
            running(flight).is_none()
        });
        if let Some(op) = running(self) {
            let fault = Fault::Hung(Overdue(limit).to_string());
            return Err(stop(self.case, &letter(op), fault));
        }
        if let Some(gate) = &self.rig.parts.gate {
            gate.drain(self);
        }
        Ok(())
    }

    /// The reply of each operation that was started.
    pub(super) fn replies(mut self) -> Result<Vec<Option<Reply>>, Stop> {
        self.land()?;
        let reply = |stage| match stage {
            Stage::Ended(reply) => Some(reply),
            _ => None,
        };
        Ok(self.stages.drain(..).map(reply).collect())
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        // An operation that is given up may hold a connection, which spawns a task when it is dropped.
        self.rig.executor.enter(|| self.stages.clear());
    }
}
