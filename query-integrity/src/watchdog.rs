//! Stops a call that is past its time limit, or when the user interrupts the command.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use crate::interrupt;
use crate::text::printable;

const TICK: Duration = Duration::from_millis(50);
/// A call that is still there this long after it was told to stop is stuck. And a tick that takes
/// this long means that the whole process stood still, as it does in a debugger.
const PATIENCE: Duration = Duration::from_secs(2);

type Interrupter = Box<dyn Fn() + Send>;
/// Takes the text of a call that cannot be stopped.
type WhenStuck = Box<dyn Fn(&str) + Send>;

/// The handle of a watching thread, which ends when this is dropped.
pub(crate) struct Watchdog(Arc<Mutex<Watched>>);

#[derive(Default)]
struct Watched {
    interrupter: Option<Interrupter>,
    /// `None` between calls.
    deadline: Option<Instant>,
    fired_at: Option<Instant>,
    is_stuck: bool,
    /// The task of an async call, while it waits.
    waker: Option<Waker>,
    /// The text of the call under way, for the report if it is stuck. It is kept only where there
    /// is no interrupter.
    call: String,
}

impl Watchdog {
    /// For the statements of an engine.
    pub(crate) fn new(interrupter: Option<Interrupter>) -> Self {
        let warn = |statement: &str| {
            let _ = writeln!(
                std::io::stderr(),
                "warning: this statement is past its time limit, and only `Engine::interrupter` could stop it: {}",
                printable(statement)
            );
        };
        Self::spawn(interrupter, Box::new(warn))
    }

    /// For calls that can only be stopped where they await.
    pub(crate) fn when_stuck(act: impl Fn(&str) + Send + 'static) -> Self {
        Self::spawn(None, Box::new(act))
    }

    fn spawn(interrupter: Option<Interrupter>, when_stuck: WhenStuck) -> Self {
        let watched = Arc::new(Mutex::new(Watched {
            interrupter,
            ..Watched::default()
        }));
        let weak = Arc::downgrade(&watched);
        thread::spawn(move || watch(&weak, &when_stuck));
        Self(watched)
    }

    pub(crate) fn start(&self, call: &str, limit: Duration) {
        let mut watched = lock(&self.0);
        watched.deadline = Instant::now().checked_add(limit);
        (watched.fired_at, watched.is_stuck) = (None, false);
        if watched.interrupter.is_none() {
            call.clone_into(&mut watched.call);
        }
    }

    /// Whether the call is to be given up. If not, `waker` is woken once it is.
    pub(crate) fn poll(&self, waker: &Waker) -> bool {
        let mut watched = lock(&self.0);
        watched.waker = Some(waker.clone());
        watched.fired_at.is_some()
    }

    /// Says whether the call was told to stop.
    pub(crate) fn stop(&self) -> bool {
        let mut watched = lock(&self.0);
        (watched.deadline, watched.waker) = (None, None);
        watched.fired_at.is_some()
    }
}

fn lock(watched: &Mutex<Watched>) -> MutexGuard<'_, Watched> {
    watched.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch(watched: &Weak<Mutex<Watched>>, when_stuck: &WhenStuck) {
    let mut last_tick = Instant::now();
    while let Some(shared) = watched.upgrade() {
        // While this is held no other call can start, and be stopped by mistake.
        let mut watched = lock(&shared);
        let (pause, now) = (last_tick.elapsed(), Instant::now());
        if pause > PATIENCE {
            watched.deadline = watched
                .deadline
                .and_then(|deadline| deadline.checked_add(pause));
        }
        if (watched.deadline).is_some_and(|deadline| deadline < now || interrupt::is_requested()) {
            let fired_at = *watched.fired_at.get_or_insert(now);
            watched.waker.iter().for_each(Waker::wake_by_ref);
            if let Some(interrupter) = &watched.interrupter {
                interrupter();
            } else if now - fired_at > PATIENCE && !std::mem::replace(&mut watched.is_stuck, true) {
                when_stuck(&watched.call);
            }
        }
        drop(watched);
        drop(shared);
        last_tick = Instant::now();
        thread::sleep(TICK);
    }
}
