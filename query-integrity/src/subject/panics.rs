//! Catches a subject's panics without printing them: shrinking provokes hundreds.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Once;
use std::task::Poll;

use crate::subject::Fault;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static LOCATION: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    // The hook is the whole process's, so every other panic goes on to the one that was there.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(location) if CATCHING.get() => LOCATION.set(location.to_string()),
            _ => previous(info),
        }));
    });

    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    result.unwrap_or_else(|payload| {
        let message = payload
            .downcast_ref::<&str>()
            .copied()
            .or(payload.downcast_ref::<String>().map(String::as_str));
        Err(Fault::Panic {
            message: message.unwrap_or("(no message)").to_owned(),
            location: LOCATION.take(),
        })
    })
}

/// The same for async work.
pub(crate) async fn catch_async<T>(
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let mut work = pin!(work);
    poll_fn(|context| {
        catch(|| Ok(work.as_mut().poll(context))).unwrap_or_else(|panic| Poll::Ready(Err(panic)))
    })
    .await
}
