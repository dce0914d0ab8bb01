//! The builder that makes a subject of an application's operations.

use std::any::Any;
use std::fmt::{self, Debug};
use std::future::ready;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use proptest::strategy::Strategy;

use super::printed::Printed;
use super::rig::{Parts, Reply};
use super::threads::Threads;
use crate::subject::state::{Async, Blocking};
use crate::subject::{Data, Input, Loaded, panics, typed, typed_data};

/// Describes an application for the relation `serial`: its operations, and how to load and read its data.
///
/// Start with [`on`](Self::on) or [`on_async`](Self::on_async), and call [`data`](Self::data),
/// [`op`](Self::op), [`apply`](Self::apply) and [`state`](Self::state).
///
/// Replies and states are compared as `Debug` prints them, except that a map or a set has no order.
/// Keep generated ids and times out of both, and sort rows.
///
/// ```
/// use std::sync::Mutex;
/// use query_integrity::{Operations, Relation, Test};
///
/// Test::new("stock::serial", Relation::Serial).cases(8).run(|| {
///     Operations::on(Mutex::new(0))
///         .data(0..3, |stock, items| *stock.lock().unwrap() = items)
///         .op("buy", -2..0)
///         .op("deliver", 1..3)
///         .apply(|stock, change: i32| {
///             let mut stock = stock.lock().unwrap();
///             let is_possible = *stock + change >= 0;
///             # std::thread::sleep(std::time::Duration::from_micros(50));
///             *stock += if is_possible { change } else { 0 };
///             is_possible
///         })
///         .state(|stock| *stock.lock().unwrap())
/// });
/// ```
#[must_use = "a subject does nothing until it is tested"]
pub struct Operations<S, Op, Mode, R = NoApply> {
    system: Arc<S>,
    pub(crate) parts: Parts,
    types: PhantomData<(Op, Mode, R)>,
}

/// `.apply` has not been called.
pub enum NoApply {}

impl<S, Op, Mode, R> Operations<S, Op, Mode, R> {
    /// The builder's closures. Each holds the system, so that outlives the builder.
    pub(crate) fn into_parts(self) -> Parts {
        self.parts
    }
}

impl<S, Op, Mode, R> Debug for Operations<S, Op, Mode, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operations").finish_non_exhaustive()
    }
}

impl<S: 'static, Op: Clone + Debug + 'static, Mode, R> Operations<S, Op, Mode, R> {
    fn new(system: S, is_async: bool) -> Self {
        Self {
            system: Arc::new(system),
            parts: Parts {
                is_async,
                ..Parts::default()
            },
            types: PhantomData,
        }
    }

    fn with_reply<Other>(self) -> Operations<S, Op, Mode, Other> {
        Operations {
            system: self.system,
            parts: self.parts,
            types: PhantomData,
        }
    }

    fn set_data<T: Debug + 'static>(&mut self, data: impl Strategy<Value = T> + 'static) {
        let data = data.prop_map(|data| Box::new(data) as Data);
        self.parts.data = Some(Rc::new(data.boxed()));
    }

    /// Adds a kind of operation: its name for reports, and a strategy for its values. Each kind is
    /// run concurrently with every kind, itself included.
    ///
    /// Draw keys from the same two or three values as the data, so that operations touch the same
    /// rows.
    pub fn op(mut self, name: &str, ops: impl Strategy<Value = Op> + 'static) -> Self {
        let ops = ops.prop_map(|op| Rc::new(op) as Input).boxed();
        self.parts.kinds.push((name.to_owned(), Rc::new(ops)));
        self
    }
}

impl<S, Op, Mode, R: Debug + 'static> Operations<S, Op, Mode, R> {
    /// Which replies mean that an operation lost a conflict with another and did nothing, such as a
    /// deadlock error or HTTP 409. Such a reply is no failure, as long as the state and the other
    /// replies are as if that operation had not run. Call this after `apply`.
    pub fn allow(mut self, is_allowed: impl Fn(&R) -> bool + Send + Sync + 'static) -> Self {
        let is_allowed = move |reply: &dyn Any| reply.downcast_ref().is_some_and(&is_allowed);
        self.parts.allowances.push(Arc::new(is_allowed));
        self
    }
}

impl<S: Send + Sync + 'static, Op: Clone + Debug + Send + 'static> Operations<S, Op, Blocking> {
    /// Names the application, or a client of it. Each operation runs on a thread of its own.
    pub fn on(system: S) -> Self {
        Self::new(system, false)
    }

    /// How to run an operation. Return its reply, which may be a `Result`.
    pub fn apply<R: Debug + 'static>(
        mut self,
        apply: impl Fn(&S, Op) -> R + Send + Sync + 'static,
    ) -> Operations<S, Op, Blocking, R> {
        let (system, apply, threads) = (self.system.clone(), Arc::new(apply), Threads::default());
        self.parts.apply = Some(Box::new(move |op, cue| {
            let (system, apply, op) = (system.clone(), apply.clone(), typed(op));
            threads.run(cue.place, move || {
                cue.wait();
                panics::catch(|| {
                    let call = cue.begin();
                    let reply = apply(&system, op);
                    Ok(Reply::new(call.end(), &reply, &cue))
                })
            })
        }));
        self.with_reply()
    }
}

impl<S: 'static, Op: Clone + Debug + 'static, R> Operations<S, Op, Blocking, R> {
    /// Generates the data that the operations start from. `load` must replace all earlier data, and
    /// may return a `Result`. It runs thousands of times, so it should be quick.
    pub fn data<T: Debug + 'static, L: Loaded<M>, M>(
        mut self,
        data: impl Strategy<Value = T> + 'static,
        load: impl Fn(&S, T) -> L + 'static,
    ) -> Self {
        self.set_data(data);
        let system = self.system.clone();
        self.parts.load = Some(Box::new(move |data| {
            Box::pin(ready(load(&system, typed_data(data)).into_result()))
        }));
        self
    }

    /// How to read all that the operations can change. It may return a `Result`.
    pub fn state<T: Debug>(mut self, read: impl Fn(&S) -> T + 'static) -> Self {
        let system = self.system.clone();
        self.parts.state = Some(Box::new(move || {
            Box::pin(ready(Ok(Printed::of(&read(&system)))))
        }));
        self
    }
}

impl<S: 'static, Op: Clone + Debug + 'static> Operations<S, Op, Async> {
    /// Like [`on`](Self::on), but the closures that follow are async. The operations run on one
    /// thread, so they interleave only at an `.await`.
    pub fn on_async(system: S) -> Self {
        Self::new(system, true)
    }

    /// How to run an operation. Return its reply, which may be a `Result`.
    pub fn apply<R: Debug + 'static>(
        mut self,
        apply: impl AsyncFn(&S, Op) -> R + 'static,
    ) -> Operations<S, Op, Async, R> {
        let shared = Rc::new((self.system.clone(), apply));
        self.parts.apply = Some(Box::new(move |op, cue| {
            let (shared, op) = (shared.clone(), typed(op));
            Box::pin(panics::catch_async(async move {
                let call = cue.begin();
                let reply = shared.1(&shared.0, op).await;
                Ok(Reply::new(call.end(), &reply, &cue))
            }))
        }));
        self.with_reply()
    }
}

impl<S: 'static, Op: Clone + Debug + 'static, R> Operations<S, Op, Async, R> {
    /// Generates the data that the operations start from. `load` must replace all earlier data, and
    /// may return a `Result`. It runs thousands of times, so it should be quick.
    pub fn data<T: Debug + 'static, L: Loaded<M>, M>(
        mut self,
        data: impl Strategy<Value = T> + 'static,
        load: impl AsyncFn(&S, T) -> L + 'static,
    ) -> Self {
        self.set_data(data);
        let shared = Rc::new((self.system.clone(), load));
        self.parts.load = Some(Box::new(move |data| {
            let shared = shared.clone();
            Box::pin(async move { shared.1(&shared.0, typed_data(data)).await.into_result() })
        }));
        self
    }

    /// How to read all that the operations can change. It may return a `Result`.
    pub fn state<T: Debug>(mut self, read: impl AsyncFn(&S) -> T + 'static) -> Self {
        let shared = Rc::new((self.system.clone(), read));
        self.parts.state = Some(Box::new(move || {
            let shared = shared.clone();
            Box::pin(async move { Ok(Printed::of(&shared.1(&shared.0).await)) })
        }));
        self
    }
}
