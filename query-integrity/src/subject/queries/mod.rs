//! The builder that makes a subject of any search code.

pub(super) mod backend;
pub(super) mod grammar;

pub mod state;

use std::error::Error;
use std::fmt::{self, Debug};
use std::hash::Hash;
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use proptest::strategy::Strategy;

use self::grammar::Grammar;

use self::state::{Async, Blocking, NoRun, NoSystem, Runs};
use super::closure::{Closure, Loaded};
use super::policy::Policy;
use super::system::{System, typed, typed_data, untyped, untyped_async};
use super::{Claim, IntoCount, IntoRows, Validator, validator};

/// Describes a subject: how to make simple queries, how to combine them, and what to run them on.
///
/// Start with [`new`](Self::new) or [`build`](Self::build), name the system with [`on`](Self::on)
/// or [`on_async`](Self::on_async), and then say how to [`run`](Self::run) a query. The rest is optional.
///
/// ```
/// use query_integrity::{Queries, Relation, Test};
///
/// // A query is a set of the numbers below 8, written as bits.
/// Test::new("bits::algebra", Relation::Algebra).run(|| {
///     Queries::new(0..=255u8)
///         .and(|a, b| a & b)
///         .or(|a, b| a | b)
///         .not(|a| !a)
///         .on(0..8u8)
///         .run(|rows, bits| rows.clone().filter(|row| bits >> row & 1 == 1).collect::<Vec<_>>())
/// });
/// ```
#[must_use = "a subject does nothing until it is tested"]
pub struct Queries<L, Q = L, S = (), Mode = NoSystem, Run = NoRun> {
    pub(super) grammar: Grammar<L, Q>,
    policy: Policy,
    system: System<S>,
    counts: Vec<Closure<S, Q, u64>>,
    run: Run,
    mode: PhantomData<Mode>,
}

impl<L, Q, S, Mode, Run> Debug for Queries<L, Q, S, Mode, Run> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queries").finish_non_exhaustive()
    }
}

impl<Q: Clone + Debug + 'static> Queries<Q> {
    /// Starts from a strategy for simple queries: single conditions, which the connectives combine.
    pub fn new(simple: impl Strategy<Value = Q> + 'static) -> Self {
        Self::build(simple, |query| query).show(|query| format!("{query:?}"))
    }
}

impl<L: Clone + Debug + 'static, Q: 'static> Queries<L, Q> {
    /// Starts from descriptions of simple queries, for a query type that is not `Clone` or `Debug`.
    pub fn build(
        simple: impl Strategy<Value = L> + 'static,
        make: impl Fn(L) -> Q + 'static,
    ) -> Self {
        Self {
            grammar: Grammar::new(simple.boxed(), Box::new(make)),
            policy: Policy::default(),
            system: System::new((), false),
            counts: Vec::new(),
            run: NoRun,
            mode: PhantomData,
        }
    }

    /// Names the system under test. The closures that follow get it as `&mut S`.
    pub fn on<S>(self, system: S) -> Queries<L, Q, S, Blocking> {
        self.with_system(system, false)
    }

    /// Like [`on`](Self::on), but the closures that follow are async: `async |system, query| ..`.
    pub fn on_async<S>(self, system: S) -> Queries<L, Q, S, Async> {
        self.with_system(system, true)
    }

    /// A stub that gives a helpful compiler error when `.on` was forgotten.
    #[doc(hidden)]
    pub fn run(self, _: impl state::AfterOn) -> Self {
        self
    }

    fn with_system<S, Mode>(self, value: S, is_async: bool) -> Queries<L, Q, S, Mode> {
        Queries {
            grammar: self.grammar,
            policy: self.policy,
            system: System::new(value, is_async),
            counts: Vec::new(),
            run: NoRun,
            mode: PhantomData,
        }
    }
}

impl<L: Debug + 'static, Q: 'static, S, Mode, Run> Queries<L, Q, S, Mode, Run> {
    /// How to combine two queries with AND. Return `None` for a pair that cannot be combined.
    pub fn and<R: Into<Option<Q>>>(mut self, and: impl Fn(Q, Q) -> R + 'static) -> Self {
        self.grammar.and = Some(Box::new(move |a, b| and(a, b).into()));
        self
    }

    /// How to combine two queries with OR. Return `None` for a pair that cannot be combined.
    pub fn or<R: Into<Option<Q>>>(mut self, or: impl Fn(Q, Q) -> R + 'static) -> Self {
        self.grammar.or = Some(Box::new(move |a, b| or(a, b).into()));
        self
    }

    /// How to negate a query. Return `None` for a query that cannot be negated.
    pub fn not<R: Into<Option<Q>>>(mut self, not: impl Fn(Q) -> R + 'static) -> Self {
        self.grammar.not = Some(Box::new(move |a| not(a).into()));
        self
    }

    /// Which queries can be run on their own. Some are valid only inside another query, such as a
    /// bare negation in a search engine. A check that would run one of those is drawn again.
    pub fn runnable(mut self, runnable: impl Fn(&Q) -> bool + 'static) -> Self {
        self.grammar.runnable = Box::new(runnable);
        self
    }

    /// The query for every row. Without it, `partition` compares two partitions with each other.
    pub fn all(mut self, all: impl Fn() -> Q + 'static) -> Self {
        self.grammar.all = Some(Box::new(all));
        self
    }

    /// The query for the rows on which a query is neither true nor false: `(A) IS NULL` in SQL.
    /// `partition` needs it where the logic has three values.
    pub fn unknown(mut self, unknown: impl Fn(Q) -> Q + 'static) -> Self {
        self.grammar.unknown = Some(Box::new(unknown));
        self
    }

    /// A rule of your own domain: `claims` generates pairs of simple queries, each with how their
    /// results must relate. It becomes a test once `rules(..)` in the attribute lists its name.
    pub fn rule(mut self, name: &str, claims: impl Strategy<Value = Claim<L>> + 'static) -> Self {
        self.grammar
            .rules
            .push((name.to_owned(), Rc::new(claims.boxed())));
        self
    }

    /// How a report writes a query, in place of `Debug`: as the SQL or the URL that it turns into,
    /// say. Queries that are written alike are taken to be the same query.
    pub fn show(mut self, show: impl Fn(&Q) -> String + 'static) -> Self {
        self.grammar.show = Some(Box::new(show));
        self
    }

    /// Which errors are expected and do not fail the test, such as a query being too complex. A
    /// check that meets one is skipped and counted.
    ///
    /// The error cannot be downcast here, so go by its text: `|error| error.to_string().contains(..)`.
    pub fn skip_errors(mut self, expected: impl Fn(&dyn Error) -> bool + 'static) -> Self {
        self.policy.expected_errors.push(Box::new(expected));
        self
    }

    /// For a store that is eventually consistent. After a violation, the test waits for `pause` and
    /// asks again, up to `times` times. It fails only if the violation is still there each time.
    pub fn confirm(mut self, times: u32, pause: Duration) -> Self {
        self.policy.settle = Some((times, pause));
        self
    }
}

impl<L, Q, S, Mode, Id: Eq + Hash + Clone> Queries<L, Q, S, Mode, Runs<S, Q, Id>> {
    /// Replaces how results are compared: when two are the same, when one is a subset of another,
    /// and when they are disjoint.
    pub fn validator(mut self, validator: impl Validator<Id> + 'static) -> Self {
        self.run.judge = Some(validator::judge(validator));
        self
    }
}

/// The methods that take a closure over the system, once for plain closures and once for async ones.
macro_rules! closure_methods {
    ($mode:ident, $bound:ident, $wrap:ident, $adapt:expr) => {
        impl<L, Q: 'static, S: 'static> Queries<L, Q, S, $mode> {
            /// How to run a query. Return the identities of the rows found: see [`IntoRows`].
            ///
            /// Two rows may share an identity only if no query can tell them apart.
            pub fn run<R, M>(
                self,
                run: impl $bound(&mut S, Q) -> R + 'static, // after `.on_async`, write `async |system, query| ..`
            ) -> Queries<L, Q, S, $mode, Runs<S, Q, R::Id>>
            where
                R: IntoRows<M, Id: Eq + Hash + Debug + 'static> + 'static,
            {
                let run = Runs::new(Closure::$wrap(run, R::into_rows));
                Queries {
                    grammar: self.grammar,
                    policy: self.policy,
                    system: self.system,
                    counts: self.counts,
                    run,
                    mode: PhantomData,
                }
            }
        }

        impl<L, Q: 'static, S: 'static, Run> Queries<L, Q, S, $mode, Run> {
            /// Generates data for each case, and shrinks it together with the query. `load` must
            /// replace all earlier data, and may return a `Result`.
            pub fn data<T: Debug + 'static, R: Loaded<M> + 'static, M>(
                mut self,
                data: impl Strategy<Value = T> + 'static,
                load: impl $bound(&mut S, T) -> R + 'static,
            ) -> Self {
                let load = Closure::$wrap($adapt(load, typed_data), R::into_result);
                self.system.set_data(data, load);
                self
            }

            /// Generates writes, which need [`data`](Self::data). Every test then runs its queries,
            /// makes a write, and runs the same queries again. That finds caches and search indexes
            /// that go stale.
            ///
            /// `apply` may return a `Result`. A write to a row that is not there should do nothing,
            /// or give an error that [`skip_errors`](Self::skip_errors) expects.
            pub fn writes<W: Clone + Debug + 'static, R: Loaded<M> + 'static, M>(
                mut self,
                writes: impl Strategy<Value = W> + 'static,
                apply: impl $bound(&mut S, W) -> R + 'static,
            ) -> Self {
                let apply = Closure::$wrap($adapt(apply, |write| typed(&write)), R::into_result);
                self.system.add_writes(writes, apply);
                self
            }

            /// How to count a query's rows without listing them, for `count`. See [`IntoCount`].
            /// If there are several ways, each is checked.
            pub fn count<R: IntoCount<M> + 'static, M>(
                mut self,
                count: impl $bound(&mut S, Q) -> R + 'static,
            ) -> Self {
                self.counts.push(Closure::$wrap(count, R::into_count));
                self
            }
        }

        impl<L, Q: 'static, S: 'static, Id: 'static> Queries<L, Q, S, $mode, Runs<S, Q, Id>> {
            /// Another way to run a query that must give the same rows, for `routes`: without the
            /// index, past the cache, page by page.
            pub fn route<R, M>(
                mut self,
                name: &str,
                run: impl $bound(&mut S, Q) -> R + 'static,
            ) -> Self
            where
                R: IntoRows<M, Id = Id> + 'static,
            {
                self.run.add_route(name, Closure::$wrap(run, R::into_rows));
                self
            }
        }
    };
}
closure_methods!(Blocking, FnMut, from_sync, untyped);
closure_methods!(Async, AsyncFnMut, from_async, untyped_async);
