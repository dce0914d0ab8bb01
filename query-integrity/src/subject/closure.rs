//! The user's closures, sync or async, behind one type.

use std::pin::Pin;

use super::error::{IntoError, Result};
use super::watch;

/// A closure that takes the system and an `A`, and whose result converts to a `T`.
pub(super) enum Closure<S, A, T> {
    Sync(Box<SyncCall<S, A, T>>),
    Async(Box<dyn AsyncCall<S, A, T>>),
}

type SyncCall<S, A, T> = dyn FnMut(&mut S, A) -> Result<T>;

impl<S: 'static, A: 'static, T: 'static> Closure<S, A, T> {
    pub(super) fn from_sync<R: 'static>(
        mut call: impl FnMut(&mut S, A) -> R + 'static,
        convert: fn(R) -> Result<T>,
    ) -> Self {
        Self::Sync(Box::new(move |system, input| convert(call(system, input))))
    }

    pub(super) fn from_async<R: 'static>(
        call: impl AsyncFnMut(&mut S, A) -> R + 'static,
        convert: fn(R) -> Result<T>,
    ) -> Self {
        Self::Async(Box::new((call, convert)))
    }

    pub(super) async fn call(&mut self, system: &mut S, input: A) -> Result<T> {
        let watched = watch::Call::start();
        match self {
            Self::Sync(call) => call(system, input),
            Self::Async(call) => watched.wait(call.call(system, input)).await,
        }
    }
}

/// An async closure behind a trait object, which `AsyncFnMut` itself cannot be.
pub(super) trait AsyncCall<S, A, T> {
    fn call<'a>(
        &'a mut self,
        system: &'a mut S,
        input: A,
    ) -> Pin<Box<dyn Future<Output = Result<T>> + 'a>>;
}

impl<S, A: 'static, T, R, F: AsyncFnMut(&mut S, A) -> R> AsyncCall<S, A, T>
    for (F, fn(R) -> Result<T>)
{
    fn call<'a>(
        &'a mut self,
        system: &'a mut S,
        input: A,
    ) -> Pin<Box<dyn Future<Output = Result<T>> + 'a>> {
        Box::pin(async move { (self.1)((self.0)(system, input).await) })
    }
}

/// What a closure that loads or writes data may return: nothing, or a `Result`.
#[diagnostic::on_unimplemented(
    message = "loading or writing data must return `()` or a `Result`, not `{Self}`"
)]
pub trait Loaded<M> {
    fn into_result(self) -> Result<()>;
}

impl Loaded<()> for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl<T, E: IntoError<M>, M> Loaded<(M,)> for Result<T, E> {
    fn into_result(self) -> Result<()> {
        self.map(drop).map_err(E::into_error)
    }
}
