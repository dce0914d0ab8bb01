//! Waits for a subject's futures, so that the rest of the runner is plain blocking code.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// At most one tokio runtime, for set-up, all cases and shrinking: database clients die with the
/// runtime that made them. A sync subject gets none, so it is free to start its own.
#[derive(Default)]
pub(crate) struct Executor {
    #[cfg(feature = "tokio")]
    runtime: Option<tokio::runtime::Runtime>,
}

#[cfg(feature = "tokio")]
impl Executor {
    /// Starts the runtime, unless it is running.
    pub(crate) fn start(&mut self) -> Result<(), String> {
        if self.runtime.is_none() {
            if tokio::runtime::Handle::try_current().is_ok() {
                return Err("an async subject gets a runtime of its own: call it from `#[test]`, not `#[tokio::test]`".into());
            }
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            self.runtime =
                Some(runtime.map_err(|error| format!("cannot start a tokio runtime: {error}"))?);
        }
        Ok(())
    }

    pub(crate) fn wait<F: Future>(&self, future: F) -> F::Output {
        match &self.runtime {
            Some(runtime) => runtime.block_on(future),
            None => ready(future),
        }
    }

    /// `None` if the future takes longer than `limit`. It may be one that another thread completes.
    pub(crate) fn wait_for<F: Future>(&self, limit: Duration, future: F) -> Option<F::Output> {
        match &self.runtime {
            Some(runtime) => {
                runtime.block_on(async { tokio::time::timeout(limit, future).await.ok() })
            }
            None => parked(limit, future),
        }
    }

    /// Runs blocking code that may spawn tasks, as dropping a client does.
    pub(crate) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let _context = self.runtime.as_ref().map(tokio::runtime::Runtime::enter);
        work()
    }

    /// Sleeps, while the subject's background tasks go on.
    pub(crate) fn pause(&self, time: Duration) {
        let sleep = move || std::thread::sleep(time);
        match &self.runtime {
            Some(runtime) => drop(runtime.block_on(runtime.spawn_blocking(sleep))),
            None => sleep(),
        }
    }
}

#[cfg(not(feature = "tokio"))]
impl Executor {
    pub(crate) fn start(&mut self) -> Result<(), String> {
        Err("an async builder or subject needs the `tokio` feature of query-integrity".into())
    }

    pub(crate) fn wait<F: Future>(&self, future: F) -> F::Output {
        ready(future)
    }

    pub(crate) fn wait_for<F: Future>(&self, limit: Duration, future: F) -> Option<F::Output> {
        parked(limit, future)
    }

    pub(crate) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }

    pub(crate) fn pause(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

/// Waits for a future without a runtime.
fn parked<F: Future>(limit: Duration, future: F) -> Option<F::Output> {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Arc::new(Unpark(std::thread::current())).into();
    let (mut future, started) = (pin!(future), Instant::now());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        std::thread::park_timeout(limit.checked_sub(started.elapsed())?);
    }
}

/// The output of a sync subject's future.
pub(super) fn ready<F: Future>(future: F) -> F::Output {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("a subject that waits says that it is async"),
    }
}
