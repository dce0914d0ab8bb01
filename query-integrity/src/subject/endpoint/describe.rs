//! The methods of an [`Endpoint`] that describe its figures, its rows and its system.

use std::any::TypeId;
use std::error::Error;
use std::fmt::Debug;
use std::rc::Rc;
use std::time::Duration;

use proptest::strategy::Strategy;

use super::Endpoint;
use super::parts::{Facet, SetInput, Shape, Sum, Total};
use super::stages::{Amount, List};
use crate::subject::closure::{Closure, Loaded};
use crate::subject::state::{Async, Blocking};
use crate::subject::system::{tagged, typed, typed_data, untyped, untyped_async};
use crate::subject::{Input, IntoCount};

pub(super) fn set_input<P, V: Clone + 'static>(set: impl Fn(&mut P, V) + 'static) -> SetInput<P> {
    Box::new(move |params, value| set(params, typed(value)))
}

impl<S, Mode, P: 'static, Page: 'static, Row: 'static, Id, C: Clone + 'static, Last>
    Endpoint<S, Mode, List<S, P, Page, Row, Id, C, Last>>
{
    /// Reads from a page the total number of rows in the list, for `totals` and `count`. Return an
    /// integer, or an `Option` of one if some pages lack it.
    pub fn total<N: Amount>(self, total: impl Fn(&Page) -> N + 'static) -> Self {
        self.capped_total(u64::MAX, total)
    }

    /// Like [`total`](Self::total), where the server may stop counting at `cap`.
    pub fn capped_total<N: Amount>(
        mut self,
        cap: u64,
        total: impl Fn(&Page) -> N + 'static,
    ) -> Self {
        self.stage.parts.totals.push(Total {
            said: Box::new(move |page| total(page).number()),
            cap,
        });
        self
    }

    /// Reads from a page the number of pages in the list. It is checked along with the totals.
    pub(crate) fn page_count(
        mut self,
        name: &str,
        pages: impl Fn(&Page) -> Option<i64> + 'static,
    ) -> Self {
        let said = Box::new(move |page: &Page| pages(page).number());
        self.stage.parts.page_counts.push((name.into(), said));
        self
    }

    /// A sum over the whole list, for `totals`. `sum` reads it from a page, and `term` gives what
    /// one row adds to it. Each returns an integer, a float, or an `Option` of one. Floats may
    /// differ by their rounding error.
    pub fn sum<N: Amount, T: Amount>(
        mut self,
        name: &str,
        sum: impl Fn(&Page) -> N + 'static,
        term: impl Fn(&Row) -> T + 'static,
    ) -> Self {
        self.stage.parts.sums.push(Sum {
            name: name.into(),
            said: Box::new(move |page| sum(page).number()),
            term: Box::new(move |row| term(row).number()),
        });
        self
    }

    /// A facet: a count of rows for each value of a field, for `totals`. `counts` reads the counts
    /// from a page, and `choose` sets the parameter that selects one value. Each count must equal
    /// the number of rows that choosing its value finds.
    ///
    /// If a filter has the same name, the counts must ignore that filter, and may omit one of its
    /// values only if that value finds no rows. If the server lists only the commonest values, give
    /// the facet a name that no filter has.
    pub fn facets<V: Clone + Debug + 'static, N: Amount, I: IntoIterator<Item = (V, N)>>(
        self,
        name: &str,
        counts: impl Fn(&Page) -> I + 'static,
        choose: impl Fn(&mut P, V) + 'static,
    ) -> Self {
        self.add_facet(name, counts, choose, false)
    }

    /// Like [`facets`](Self::facets), for a server that counts only the rows of the current result.
    /// The filter of the same name then narrows the counts too.
    pub fn facets_of_result<
        V: Clone + Debug + 'static,
        N: Amount,
        I: IntoIterator<Item = (V, N)>,
    >(
        self,
        name: &str,
        counts: impl Fn(&Page) -> I + 'static,
        choose: impl Fn(&mut P, V) + 'static,
    ) -> Self {
        self.add_facet(name, counts, choose, true)
    }

    fn add_facet<V: Clone + Debug + 'static, N: Amount, I: IntoIterator<Item = (V, N)>>(
        mut self,
        name: &str,
        counts: impl Fn(&Page) -> I + 'static,
        choose: impl Fn(&mut P, V) + 'static,
        heeds_own_filter: bool,
    ) -> Self {
        let said = move |page: &Page| {
            counts(page)
                .into_iter()
                .map(|(value, count)| (Rc::new(value) as Input, count.number()))
                .collect()
        };
        self.stage.parts.facets.push(Facet {
            name: name.into(),
            said: Box::new(said),
            choose: set_input(choose),
            value_type: TypeId::of::<V>(),
            heeds_own_filter,
            known_values: Vec::new(),
        });
        self
    }

    /// A parameter that changes which fields a row has, such as `fields` or `expand`: its name for
    /// reports, its values, and how to set it. `shapes` checks that it changes neither the rows
    /// found nor their order. A row must keep its id, and may lose any other field.
    pub fn shape<V: Clone + Debug + 'static>(
        mut self,
        name: &str,
        values: impl Strategy<Value = V> + 'static,
        set: impl Fn(&mut P, V) + 'static,
    ) -> Self {
        let all = &mut self.stage.parts.shapes;
        all.push(Shape {
            name: name.into(),
            values: tagged(all.len(), values),
            set: set_input(set),
        });
        self
    }

    /// How to write one request in a report, as a URL or a `curl` line, say. A report then has the
    /// requests as they were sent, cursors included.
    pub fn show(mut self, show: impl Fn(C, &P) -> String + 'static) -> Self {
        self.stage.parts.show = Some(Box::new(move |params, context| {
            show(typed(context), params)
        }));
        self
    }

    /// Sends every request with this one context, which reports do not mention.
    pub(crate) fn only_context(mut self, context: C) -> Self
    where
        C: Debug,
    {
        (self.stage.parts.context, self.stage.parts.only_context) = (None, Rc::new(context));
        self
    }

    /// Marks the endpoint as built by the command, whose reports give no advice about builder
    /// methods.
    pub(crate) fn for_the_command(mut self) -> Self {
        self.stage.parts.is_the_commands = true;
        self
    }

    /// Selects the part of a row that `pages` and `fresh` compare between two answers. By default
    /// they compare all of its `Debug` text.
    ///
    /// Use it if a row has a field that depends on the request, such as its position on the page. A
    /// field that differs between two identical requests, such as the current time, is ignored
    /// anyway.
    pub fn contents<T: Debug + 'static>(mut self, contents: impl Fn(&Row) -> T + 'static) -> Self {
        self.stage.parts.contents = Some(Rc::new(move |row| Rc::new(contents(row))));
        self
    }

    /// A rule that every row of every page must satisfy, given the context: for example, that the
    /// user who asks may see the row. It becomes a test once `rules(..)` in the attribute lists its
    /// name.
    pub fn each_row(mut self, name: &str, holds: impl Fn(C, &Row) -> bool + 'static) -> Self {
        self.stage.parts.row_rules.push((
            name.to_owned(),
            Box::new(move |row, context| holds(typed(context), row)),
        ));
        self
    }

    /// Which errors are expected and do not fail the test, as for
    /// [`Queries::skip_errors`](crate::Queries::skip_errors). A request that gives one is skipped
    /// and counted. A write that gives one is assumed to have changed nothing.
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

/// The methods that take a closure over the system, once for plain closures and once for async ones.
macro_rules! closure_methods {
    ($mode:ident, $bound:ident, $wrap:ident, $adapt:expr $(, $async:ident, $await:ident)?) => {
        impl<S: 'static, P: 'static, Page, Row, Id, C: Clone + 'static, Last>
            Endpoint<S, $mode, List<S, P, Page, Row, Id, C, Last>>
        {
            /// A total that takes a request of its own, for `count`: `|system, context, params| ..`.
            /// It gets the filters and no page, and returns an integer or a `Result` of one.
            pub fn count<R: IntoCount<M> + 'static, M>(
                mut self,
                mut count: impl $bound(&mut S, C, P) -> R + 'static,
            ) -> Self {
                let count = $($async)? move |system: &mut S, (context, params): (Input, P)| {
                    count(system, typed(&context), params)$(.$await)?
                };
                self.stage.count = Some(Closure::$wrap(count, R::into_count));
                self
            }

            /// Generates data for each case, as for [`Queries`](crate::Queries). `load` must replace all earlier
            /// data and empty every cache, and may return a `Result`.
            pub fn data<T: Debug + 'static, R: Loaded<M> + 'static, M>(
                mut self,
                data: impl Strategy<Value = T> + 'static,
                load: impl $bound(&mut S, T) -> R + 'static,
            ) -> Self {
                let load = Closure::$wrap($adapt(load, typed_data), R::into_result);
                self.system.set_data(data, load);
                self
            }

            /// Generates writes, as for [`Queries`](crate::Queries). They need `data`, because
            /// reproducing a failure starts with loading the data again.
            pub fn writes<W: Clone + Debug + 'static, R: Loaded<M> + 'static, M>(
                mut self,
                writes: impl Strategy<Value = W> + 'static,
                apply: impl $bound(&mut S, W) -> R + 'static,
            ) -> Self {
                let apply = Closure::$wrap($adapt(apply, |write| typed(&write)), R::into_result);
                self.system.add_writes(writes, apply);
                self
            }
        }
    };
}
closure_methods!(Blocking, FnMut, from_sync, untyped);
closure_methods!(Async, AsyncFnMut, from_async, untyped_async, async, await);
