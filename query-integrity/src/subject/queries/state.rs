//! How far a builder has come. These types are inferred, and appear
//! only in compiler messages.

use std::rc::Rc;

use crate::subject::closure::Closure;
use crate::subject::{Judge, Rows};

/// Neither `.on` nor `.on_async` has been called.
pub enum NoSystem {}
/// After `.on`: the closures are plain ones.
pub enum Blocking {}
/// After `.on_async`: the closures are async.
pub enum Async {}

#[diagnostic::on_unimplemented(
    message = "`.run` needs a system to run on",
    label = "call `.on(system)` or `.on_async(system)` before this",
    note = "if the closure needs no system, write `.on(())`"
)]
/// Implemented by nothing.
pub trait AfterOn {}

/// `.run` has not been called.
#[non_exhaustive]
pub struct NoRun;

/// After `.run`: queries of type `Q` on a system `S` find rows that go by an `Id`.
pub struct Runs<S, Q, Id> {
    /// The ordinary way first, and then each route.
    pub(super) ways: Vec<Closure<S, Q, Rows<Id>>>,
    /// The names that the user gave the routes.
    pub(super) names: Vec<Rc<str>>,
    /// The same names, with a number added to each duplicate.
    pub(super) routes: Vec<Rc<str>>,
    pub(super) judge: Option<Judge<Id>>,
}

impl<S, Q, Id> Runs<S, Q, Id> {
    pub(super) fn new(main: Closure<S, Q, Rows<Id>>) -> Self {
        Self {
            ways: vec![main],
            names: Vec::new(),
            routes: Vec::new(),
            judge: None,
        }
    }

    pub(super) fn add_route(&mut self, name: &str, way: Closure<S, Q, Rows<Id>>) {
        let (mut route, mut number) = (Rc::from(name), 1);
        while self.routes.contains(&route) {
            number += 1;
            route = format!("{name} ({number})").into();
        }
        self.names.push(name.into());
        self.routes.push(route);
        self.ways.push(way);
    }
}
