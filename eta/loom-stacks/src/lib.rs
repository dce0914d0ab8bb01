//! A stand-in for the part of the `generator` crate that loom uses.
//!
//! loom runs each thread of a model as a generator: a function with a stack of its own, which can
//! pause. The real crate maps and unmaps a stack for every thread of every execution, and that is
//! most of loom's time. This one reuses its stacks. One line in the workspace's `Cargo.toml`
//! switches it on:
//!
//! ```toml
//! [patch.crates-io]
//! generator = { path = "CHECKOUT/eta/loom-stacks" }
//! ```
//!
//! It has only what loom calls, so any other user of `generator` 0.8 stops compiling.

#[cfg(unix)]
mod overflow;
mod pool;

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};

/// Tells `eta::loom` that the patch is in effect.
pub const REUSES_STACKS: bool = true;

/// What loom sends to a generator: the body of a thread.
type Body = Option<Box<dyn FnOnce()>>;

/// Why a generator gave control back.
enum Pause {
    Yielded,
    #[cfg(unix)]
    Overflowed,
}

type Switch = Yielder<(), Pause>;

thread_local! {
    /// The generator that is running on this thread.
    static RUNNING: Cell<Option<Running>> = const { Cell::new(None) };
    /// The value on its way from [`Generator::set_para`] to [`yield_`].
    static SENT: Cell<Option<Body>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
struct Running {
    /// Lies on the generator's stack. `None` until the generator has started.
    switch: Option<NonNull<Switch>>,
    /// The addresses of its stack, the guard page included.
    stack: (usize, usize),
}

/// Makes generators.
pub struct Gn;

impl Gn {
    /// A generator with a stack of the default size.
    #[allow(clippy::new_ret_no_self)]
    pub fn new(body: impl FnOnce() + 'static) -> Generator<'static, Body, ()> {
        Self::new_opt(0, body)
    }

    /// A generator with a stack of at least `words` machine words, the unit of the real crate.
    pub fn new_opt(words: usize, body: impl FnOnce() + 'static) -> Generator<'static, Body, ()> {
        #[cfg(unix)]
        overflow::watch();
        let stack = pool::take(words.saturating_mul(size_of::<usize>()));
        let addresses = stack.limit().get()..stack.base().get();
        let coroutine = Coroutine::with_stack(stack, move |switch: &Switch, ()| {
            let switch = Some(NonNull::from(switch));
            RUNNING.set(RUNNING.get().map(|running| Running { switch, ..running }));
            body();
        });
        Generator {
            coroutine: Some(coroutine),
            switch: None,
            stack: addresses,
            sent: None,
            signature: PhantomData,
        }
    }
}

/// A function that can pause. The parameters are there because loom names them.
pub struct Generator<'a, A, T> {
    /// `None` once it has been abandoned.
    coroutine: Option<Coroutine<(), Pause, (), DefaultStack>>,
    switch: Option<NonNull<Switch>>,
    stack: Range<usize>,
    sent: Option<Body>,
    signature: PhantomData<&'a (A, T)>,
}

impl Generator<'static, Body, ()> {
    /// Sets what [`yield_`] returns when the generator goes on.
    pub fn set_para(&mut self, body: Body) {
        self.sent = Some(body);
    }

    /// Runs the generator until it pauses or ends. Its panic becomes the caller's.
    #[inline]
    pub fn resume(&mut self) -> Option<()> {
        let coroutine = self.coroutine.as_mut().filter(|it| !it.done())?;
        if let Some(body) = self.sent.take() {
            SENT.set(Some(body));
        }
        let caller = Restore(RUNNING.replace(Some(Running {
            switch: self.switch,
            stack: (self.stack.start, self.stack.end),
        })));
        let result = coroutine.resume(());
        self.switch = RUNNING.get().and_then(|running| running.switch);
        drop(caller);
        match result {
            CoroutineResult::Yield(Pause::Yielded) => Some(()),
            CoroutineResult::Return(()) => None,
            #[cfg(unix)]
            CoroutineResult::Yield(Pause::Overflowed) => {
                // It stopped in the middle of an instruction, so it can neither go on nor unwind.
                std::mem::forget(self.coroutine.take());
                panic!(
                    "a thread of the loom model has overflowed its stack of {} KiB; \
                     `loom::thread::Builder::stack_size` gives it a larger one",
                    self.stack.len() / 1024
                )
            }
        }
    }

    /// Whether the generator has ended.
    pub fn is_done(&self) -> bool {
        self.coroutine.as_ref().is_none_or(Coroutine::done)
    }
}

impl<A, T> Drop for Generator<'_, A, T> {
    fn drop(&mut self) {
        match self.coroutine.take() {
            Some(coroutine) if coroutine.done() => pool::give_back(coroutine.into_stack()),
            // The model has failed, and this thread was paused. Unwinding it would drop loom's
            // objects outside the model, which panics again and aborts the whole test program.
            // So it is leaked, stack and all, since other threads may point into it.
            paused => std::mem::forget((paused, self.sent.take())),
        }
    }
}

/// Puts the caller's state back, after a panic too.
struct Restore(Option<Running>);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        RUNNING.set(self.0);
    }
}

#[inline]
fn pause(why: Pause) {
    let switch = RUNNING.get().and_then(|running| running.switch);
    let switch = switch.expect("only a generator can yield");
    // SAFETY: `RUNNING` names a generator only during its `resume`, and the innermost one. So this
    // code was called by that generator's body, which the `Switch` on its stack outlives.
    unsafe { switch.as_ref() }.suspend(why);
}

/// Pauses the running generator.
#[inline]
pub fn yield_with((): ()) {
    pause(Pause::Yielded);
}

/// Pauses the running generator, and returns what [`Generator::set_para`] was given meanwhile.
pub fn yield_((): ()) -> Option<Body> {
    pause(Pause::Yielded);
    SENT.take()
}

/// Ends the running generator. Use it in the generator's own function.
#[macro_export]
macro_rules! done {
    () => {
        return
    };
}
