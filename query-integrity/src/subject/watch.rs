//! Gives each call of the user's closures a time limit.

use std::cell::RefCell;
use std::error::Error;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::error::Result;
use crate::watchdog::Watchdog;

thread_local! {
    /// The watch of the test that runs on this thread.
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

struct Watch {
    watchdog: Watchdog,
    limit: Duration,
    /// What the calls are for at present, in the words of a report.
    purpose: String,
}

/// An async call was given up.
#[derive(Debug)]
pub(crate) struct Overdue(pub(crate) Duration);

impl fmt::Display for Overdue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = humantime::format_duration(self.0);
        write!(
            f,
            "the call had not returned after {limit}. If it is only slow, raise `timeout = \"{limit}\"` in the attribute"
        )
    }
}

impl Error for Overdue {}

/// Runs `work`, in which `watchdog` keeps each call to `limit`.
pub(crate) fn during<T>(watchdog: Watchdog, limit: Duration, work: impl FnOnce() -> T) -> T {
    let purpose = String::new();
    let outer = WATCH.replace(Some(Watch {
        watchdog,
        limit,
        purpose,
    }));
    let result = work();
    WATCH.set(outer);
    result
}

/// Records what the next calls are for, for the report if one hangs. It must be done beforehand,
/// because only this thread can build the text, and a call that hangs blocks it.
pub(crate) fn announce(purpose: impl FnOnce() -> String) {
    if WATCH.with_borrow(Option::is_some) {
        let purpose = purpose();
        WATCH.with_borrow_mut(|watch| watch.as_mut().map(|watch| watch.purpose = purpose));
    }
}

fn with_watch<T>(act: impl FnOnce(&Watch) -> T) -> Option<T> {
    WATCH.with_borrow(|watch| watch.as_ref().map(act))
}

/// A call that is under way. It may end in a panic.
pub(crate) struct Call;

impl Call {
    pub(crate) fn start() -> Self {
        with_watch(|watch| watch.watchdog.start(&watch.purpose, watch.limit));
        Self
    }

    /// Waits for `reply`, but not beyond the limit.
    pub(super) async fn wait<T>(self, reply: impl Future<Output = Result<T>>) -> Result<T> {
        let mut reply = pin!(reply);
        poll_fn(|context| {
            if let Poll::Ready(reply) = reply.as_mut().poll(context) {
                return Poll::Ready(reply);
            }
            let overdue =
                |watch: &Watch| watch.watchdog.poll(context.waker()).then_some(watch.limit);
            match with_watch(overdue).flatten() {
                Some(limit) => Poll::Ready(Err(Overdue(limit).into())),
                None => Poll::Pending,
            }
        })
        .await
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        with_watch(|watch| watch.watchdog.stop());
    }
}
