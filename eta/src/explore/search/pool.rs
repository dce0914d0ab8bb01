//! Passes subtrees from busy workers to idle ones. A job is made only when a worker waits for
//! one, so the queue cannot grow with the search.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Every worker reads the flags after every run, so nothing busy may share their cache line.
#[repr(align(128))]
pub(super) struct Pool<J> {
    state: Mutex<State<J>>,
    changed: Condvar,
    /// More workers are idle than there are jobs.
    hungry: AtomicBool,
    closed: AtomicBool,
}

struct State<J> {
    jobs: Vec<J>,
    idle: usize,
    busy: usize,
}

/// A worker. When one leaves, for whatever reason, the search is over for all.
pub(super) struct Member<'a, J> {
    pool: &'a Pool<J>,
    is_busy: bool,
}

impl<J> Pool<J> {
    /// A pool with one job, the default.
    pub(super) fn new() -> Self
    where
        J: Default,
    {
        Self {
            state: Mutex::new(State {
                jobs: vec![J::default()],
                idle: 0,
                busy: 0,
            }),
            changed: Condvar::new(),
            hungry: AtomicBool::new(false),
            closed: AtomicBool::new(false),
        }
    }

    pub(super) fn join(&self) -> Member<'_, J> {
        Member {
            pool: self,
            is_busy: false,
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// Queues the job that `split` makes, if a worker is waiting for one.
    #[inline]
    pub(super) fn share(&self, split: impl FnOnce() -> Option<J>) {
        if self.hungry.load(Relaxed) {
            let mut state = self.lock();
            if state.idle > state.jobs.len() {
                state.jobs.extend(split());
                self.hungry.store(state.idle > state.jobs.len(), Relaxed);
                self.changed.notify_one();
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<J>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<J> Member<'_, J> {
    /// Waits for a job. `None` when all are done or the pool is closed.
    pub(super) fn next_job(&mut self) -> Option<J> {
        let pool = self.pool;
        let mut state = pool.lock();
        state.busy -= usize::from(self.is_busy);
        state.idle += 1;
        while state.jobs.is_empty() && state.busy > 0 && !pool.is_closed() {
            pool.hungry.store(true, Relaxed);
            state = pool
                .changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        let job = state.jobs.pop().filter(|_| !pool.is_closed());
        self.is_busy = job.is_some();
        state.busy += usize::from(self.is_busy);
        state.idle -= 1;
        pool.hungry.store(state.idle > state.jobs.len(), Relaxed);
        job
    }
}

impl<J> Drop for Member<'_, J> {
    fn drop(&mut self) {
        let _state = self.pool.lock();
        self.pool.closed.store(true, Relaxed);
        self.pool.changed.notify_all();
    }
}
