//! The builder that makes a subject of a list endpoint. Here are its first steps. `filters`, `sorts`,
//! `paging` and `describe` have its optional methods, and the other files ask and read a described list.

mod backend;
mod call;
mod describe;
mod figures;
mod filters;
mod meant;
mod paging;
mod parts;
mod sorts;
mod stages;
mod usage;
mod walk;

use std::fmt::{self, Debug};
use std::hash::Hash;
use std::marker::PhantomData;
use std::rc::Rc;

use proptest::strategy::Strategy;

use self::parts::Parts;
use self::stages::{
    AfterItems, BeforeGet, BeforeGetting, BeforeItems, FromDefault, FromFunction, IntoPage, Start,
};
pub(crate) use self::stages::{List, NoFilter};
use super::Input;
use super::closure::Closure;
use super::policy::Policy;
use super::state::{Async, Blocking};
use super::system::{System, typed};

/// Describes a list endpoint: a struct of parameters that gives a page of rows.
///
/// Name the system with [`on`](Self::on) or [`on_async`](Self::on_async), say how to `get` a page,
/// and where its [`items`](Self::items) are. Every later method is optional, may come in any
/// order, and makes another test possible.
///
/// | test | needs |
/// |---|---|
/// | `subset`, `algebra` | [`filter`](Self::filter) |
/// | `model` | [`means`](Self::means) |
/// | `order` | [`sort`](Self::sort) |
/// | `pages` | [`limit`](Self::limit), with [`offset`](Self::offset), [`cursor`](Self::cursor) or [`page_number`](Self::page_number) |
/// | `totals` | [`total`](Self::total), [`sum`](Self::sum) or [`facets`](Self::facets) |
/// | `shapes` | [`shape`](Self::shape) |
/// | `fresh` | `data`, and best with `writes` |
/// | `rules(name)` | [`each_row`](Self::each_row) |
/// | `not`, `partition` | [`opposite`](Self::opposite) or [`filter_tree`](Self::filter_tree) |
/// | `equal` | [`filter_tree`](Self::filter_tree) |
/// | `routes`, `count` | two ways to page; a total, or `count` |
///
/// ```
/// use proptest::collection::vec;
/// use query_integrity::{Endpoint, Relation, Result, Test};
///
/// #[derive(Default)]
/// struct Params { below: Option<u32>, limit: usize, offset: usize }
///
/// fn list(prices: &[u32], p: &Params) -> Result<Vec<(usize, u32)>> {
///     let rows = prices.iter().copied().enumerate();
///     let rows = rows.filter(|(_, price)| p.below.is_none_or(|below| *price < below));
///     Ok(rows.skip(p.offset).take(p.limit).collect())
/// }
///
/// for relation in [Relation::Model, Relation::Pages] {
///     Test::new("prices", relation).run(|| {
///         Endpoint::on(Vec::new())
///             .get(|prices, (), p: Params| list(prices, &p))
///             .items(|page| page, |(id, _)| *id)
///             .data(vec(0..9u32, 0..9), |prices, new| *prices = new)
///             .filter("below", 0..9u32, |p, below| p.below = Some(below))
///             .means(|(_, price), below| *price < below)
///             .limit(50, |p, n| p.limit = n)
///             .offset(|p, n| p.offset = n)
///     });
/// }
/// ```
#[must_use = "a subject does nothing until it is tested"]
pub struct Endpoint<S, Mode, Stage> {
    system: System<S>,
    policy: Policy,
    stage: Stage,
    mode: PhantomData<Mode>,
}

impl<S, Mode, Stage> Debug for Endpoint<S, Mode, Stage> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

impl<S, Mode, Stage> Endpoint<S, Mode, Stage> {
    fn advance<Next>(self, next: impl FnOnce(Stage) -> Next) -> Endpoint<S, Mode, Next> {
        Endpoint {
            system: self.system,
            policy: self.policy,
            stage: next(self.stage),
            mode: PhantomData,
        }
    }
}

impl<S, Mode> Endpoint<S, Mode, BeforeGet<(), FromDefault>> {
    fn new(system: S, is_async: bool) -> Self {
        Self {
            system: System::new(system, is_async),
            policy: Policy::default(),
            stage: BeforeGet {
                context: None,
                start: FromDefault,
                types: PhantomData,
            },
            mode: PhantomData,
        }
    }
}

impl<S> Endpoint<S, Blocking, BeforeGet<(), FromDefault>> {
    /// Names the system under test: the application, or a client of it. `get`, `data` and `writes`
    /// get it as `&mut S`.
    pub fn on(system: S) -> Self {
        Self::new(system, false)
    }
}

impl<S> Endpoint<S, Async, BeforeGet<(), FromDefault>> {
    /// Like [`on`](Self::on), but the closures of `get`, `data` and `writes` are async.
    pub fn on_async(system: S) -> Self {
        Self::new(system, true)
    }
}

impl<S, Mode, From> Endpoint<S, Mode, BeforeGet<(), From>> {
    /// Generates the context in which requests are made: a user, a tenant or a session. All queries
    /// of a check use the same context, and the check is then repeated in another. Without this
    /// call, the context is `()`.
    pub fn context<C: Clone + Debug + 'static>(
        self,
        contexts: impl Strategy<Value = C> + 'static,
    ) -> Endpoint<S, Mode, BeforeGet<C, From>> {
        let context = Some(Rc::new(
            contexts
                .prop_map(|context| Rc::new(context) as Input)
                .boxed(),
        ));
        self.advance(|stage| BeforeGet {
            context,
            start: stage.start,
            types: PhantomData,
        })
    }
}

impl<S, Mode, C> Endpoint<S, Mode, BeforeGet<C, FromDefault>> {
    /// The parameters that each request starts from, in place of `Default`. They must give the
    /// widest possible list, because every filter is expected to narrow it. So turn on here
    /// whatever adds rows, such as `include_archived` or `state=all`.
    pub fn params<P>(
        self,
        widest: impl Fn() -> P + 'static,
    ) -> Endpoint<S, Mode, BeforeGet<C, FromFunction<P>>> {
        self.advance(|stage| BeforeGet {
            context: stage.context,
            start: FromFunction(Box::new(widest)),
            types: PhantomData,
        })
    }
}

/// `get`, once for a plain closure and once for an async one.
macro_rules! get {
    ($mode:ident, $bound:ident, $wrap:ident $(, $async:ident, $await:ident)?) => {
        impl<S: 'static, C: Clone + 'static, From> Endpoint<S, $mode, BeforeGet<C, From>> {
            /// How to fetch one page: `|system, context, params: Params| ..`. It returns a `Result`
            /// of your own response type.
            pub fn get<P: 'static, R: IntoPage<M, Page: 'static> + 'static, M>(
                self,
                mut get: impl $bound(&mut S, C, P) -> R + 'static, // after `on_async`, write `async |system, context, params| ..`
            ) -> Endpoint<S, $mode, BeforeItems<S, P, R::Page, C>>
            where
                From: Start<P>,
            {
                let get = $($async)? move |system: &mut S, (context, params): (Input, P)| {
                    get(system, typed(&context), params)$(.$await)?
                };
                self.advance(|stage| BeforeItems {
                    context: stage.context,
                    start: stage.start.into_function(),
                    get: Closure::$wrap(get, R::into_page),
                    types: PhantomData,
                })
            }
        }
    };
}
get!(Blocking, FnMut, from_sync);
get!(Async, AsyncFnMut, from_async, async, await);

impl<S, Mode, P, Page, C> Endpoint<S, Mode, BeforeItems<S, P, Page, C>> {
    /// How to get the rows from a page, and the id from a row. A row needs only `Debug`. Reports
    /// show its `Debug` text, and `pages` and `fresh` compare that text between two answers.
    #[expect(
        clippy::type_complexity,
        reason = "an alias would hide what the call fixes"
    )]
    pub fn items<Row: Debug, Id: Eq + Hash + Debug>(
        self,
        rows: impl Fn(&Page) -> &[Row] + 'static,
        id: impl Fn(&Row) -> Id + 'static,
    ) -> Endpoint<S, Mode, List<S, P, Page, Row, Id, C, NoFilter>> {
        self.advance(|stage| List {
            get: stage.get,
            count: None,
            parts: Parts::new(stage.context, stage.start, Rc::new(rows), Box::new(id)),
            usage: Default::default(),
            types: PhantomData,
        })
    }
}

/// Stub methods that give a helpful compiler error when a method is called too early or too late.
macro_rules! misplaced {
    ($bound:ident: $($method:ident($($other:ident),*)),*) => {$(
        #[doc(hidden)]
        pub fn $method<$($other),*>(self, _: impl $bound, $(_: $other),*) -> Self {
            self
        }
    )*};
}

impl<S, Mode, C, From> Endpoint<S, Mode, BeforeGet<C, From>> {
    misplaced!(AfterItems: data(A), writes(A), filter(A, B), sort(A, B), limit(A));
}

impl<S, Mode, P, Page, C> Endpoint<S, Mode, BeforeItems<S, P, Page, C>> {
    misplaced!(AfterItems: data(A), writes(A), filter(A, B), sort(A, B), limit(A));
    misplaced!(BeforeGetting: context(), params());
}

impl<S, Mode, P, Page, Row, Id, C, V> Endpoint<S, Mode, List<S, P, Page, Row, Id, C, V>> {
    misplaced!(BeforeGetting: context(), params());
}
