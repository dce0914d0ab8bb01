//! The threads on which blocking operations run. They are never joined, so one that hangs can be left behind.

use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};
use std::thread;

use super::rig::Pending;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Threads(RefCell<Vec<Sender<Job>>>);

impl Threads {
    /// Starts `work` at once, on the thread of this number.
    pub(super) fn run<T: Send + 'static>(
        &self,
        number: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Pending<T> {
        let mut threads = self.0.borrow_mut();
        while threads.len() <= number {
            let (sender, jobs) = mpsc::channel::<Job>();
            thread::spawn(move || jobs.into_iter().for_each(|job| job()));
            threads.push(sender);
        }
        let slot = Arc::new(Mutex::new((None, Waker::noop().clone())));
        let filled = slot.clone();
        let job = move || {
            let result = work();
            let mut slot = filled.lock().unwrap_or_else(PoisonError::into_inner);
            slot.0 = Some(result);
            slot.1.wake_by_ref();
        };
        (threads[number].send(Box::new(job))).expect("a job catches its own panics");
        Box::pin(poll_fn(move |context| {
            let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
            slot.1.clone_from(context.waker());
            slot.0.take().map_or(Poll::Pending, Poll::Ready)
        }))
    }
}
