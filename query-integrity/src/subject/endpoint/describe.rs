//! The optional methods of an [`Endpoint`]: its filters, sorts, paging, figures and rules.

use std::any::TypeId;
use std::error::Error;
use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use proptest::strategy::{Just, Strategy};

use super::Endpoint;
use super::parts::{
    Change, Condition, Facet, Filter, ReadWith, SetInput, Sort, Sum, Takes, Total, Way,
};
use super::stages::{Amount, HasFilter, LastFilter, List, PageSizes, Position};
use crate::expr::Expr;
use crate::subject::closure::{Closure, Loaded};
use crate::subject::state::{Async, Blocking};
use crate::subject::system::{tagged, typed, typed_data, untyped, untyped_async};
use crate::subject::{Input, Key, Queries};

/// The builder once the last filter's values are of type `V`.
type Filtered<S, Mode, P, Page, Row, Id, C, V> =
    Endpoint<S, Mode, List<S, P, Page, Row, Id, C, LastFilter<V>>>;

fn set_input<P, V: Clone + 'static>(set: impl Fn(&mut P, V) + 'static) -> SetInput<P> {
    Box::new(move |params, value| set(params, typed(value)))
}

/// What a report calls the sort that has no key.
#[derive(Clone)]
struct Relevance;

impl Debug for Relevance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("relevance")
    }
}

impl<S, Mode, P: 'static, Page: 'static, Row: 'static, Id, C: Clone + 'static, Last>
    Endpoint<S, Mode, List<S, P, Page, Row, Id, C, Last>>
{
    /// A parameter that narrows the list: its name for reports, its values, and how to set it.
    /// Several filters in one request must mean "and".
    pub fn filter<V: Clone + Debug + 'static>(
        self,
        name: &str,
        values: impl Strategy<Value = V> + 'static,
        set: impl Fn(&mut P, V) + 'static,
    ) -> Filtered<S, Mode, P, Page, Row, Id, C, V> {
        self.add_filter(name, values, Takes::Value(set_input(set)))
    }

    /// The one parameter that takes a filter language, described by the conditions and connectives
    /// of a [`Queries`]. A [`means`](Self::means) after it is about one condition.
    pub fn filter_tree<L: Clone + Debug + 'static, Q: 'static>(
        self,
        name: &str,
        language: Queries<L, Q>,
        set: impl Fn(&mut P, Q) + 'static,
    ) -> Filtered<S, Mode, P, Page, Row, Id, C, L> {
        let (grammar, set) = (Rc::new(language.grammar), Rc::new(set));
        let (values, connectives) = (grammar.simple.clone(), grammar.connectives());
        let for_show = grammar.clone();
        let set = move |expr: &Expr, leaf: &dyn Fn(usize) -> Option<Input>| {
            let query = grammar
                .say(expr, &|at| leaf(at).as_ref().map(typed))
                .filter(&grammar.runnable)?;
            let set = set.clone();
            Some(Box::new(move |params: &mut P| set(params, query)) as Change<P>)
        };
        let show = move |expr: &Expr, leaf: &dyn Fn(usize) -> Option<Input>| match &for_show.show {
            Some(show) => Some(show(
                &for_show.say(expr, &|at| leaf(at).as_ref().map(typed))?,
            )),
            None => Some(
                expr.spell_out(&|at| leaf(at).map(|leaf| format!("{leaf:?}")).unwrap_or_default()),
            ),
        };
        self.add_filter(
            name,
            values,
            Takes::Tree {
                connectives,
                set: Box::new(set),
                show: Box::new(show),
            },
        )
    }

    fn add_filter<V: Debug + 'static>(
        mut self,
        name: &str,
        values: impl Strategy<Value = V> + 'static,
        takes: Takes<P>,
    ) -> Filtered<S, Mode, P, Page, Row, Id, C, V> {
        let filters = &mut self.stage.parts.filters;
        let (filter, shared) = (filters.len(), Rc::<str>::from(name));
        let values = values.prop_map(move |value| Condition {
            filter,
            name: shared.clone(),
            value: Rc::new(value),
        });
        filters.push(Filter {
            name: name.into(),
            values: Rc::new(values.boxed()),
            value_type: TypeId::of::<V>(),
            takes,
            means: None,
        });
        self.advance(
            |List {
                 get, parts, usage, ..
             }| List {
                get,
                parts,
                usage,
                types: PhantomData,
            },
        )
    }

    /// Which rows the filter before this call should find, for `model`.
    pub fn means(mut self, means: impl Fn(&Row, Last::Value) -> bool + 'static) -> Self
    where
        Last: HasFilter<Value: Clone + 'static>,
    {
        if let Some(filter) = self.stage.parts.filters.last_mut() {
            filter.means = Some(Box::new(move |row, value| means(row, typed(value))));
        }
        self
    }

    /// The ways to sort, how to ask for one, and a row's key under it. The keys must never go down.
    /// Call it again for sorts whose keys have another type.
    ///
    /// `None` comes before `Some`. Where nulls come last, make the key `(value.is_none(), value)`.
    pub fn sort<By: Clone + Debug + 'static, K: PartialOrd + Debug + 'static>(
        self,
        sorts: impl Strategy<Value = By> + 'static,
        set: impl Fn(&mut P, By) + 'static,
        key: impl Fn(&Row, By) -> K + 'static,
    ) -> Self {
        self.add_sort(
            sorts,
            set,
            Some(Box::new(move |row, by| Key::new(key(row, typed(by))))),
            false,
        )
    }

    /// Like [`sort`](Self::sort), where only the server knows the order of the keys, as under its
    /// own collation. Equal keys must stay together, and [`descending`](Self::descending) must
    /// reverse them. So keys that the server takes for equal must be equal here: lower their case.
    pub fn collated_sort<By: Clone + Debug + 'static, K: PartialOrd + Debug + 'static>(
        self,
        sorts: impl Strategy<Value = By> + 'static,
        set: impl Fn(&mut P, By) + 'static,
        key: impl Fn(&Row, By) -> K + 'static,
    ) -> Self {
        self.add_sort(
            sorts,
            set,
            Some(Box::new(move |row, by| Key::new(key(row, typed(by))))),
            true,
        )
    }

    /// An order that has no key. It must still find the same rows, and page through them.
    pub fn sort_by_relevance(self, set: impl Fn(&mut P) + 'static) -> Self {
        self.add_sort(Just(Relevance), move |params, _| set(params), None, false)
    }

    fn add_sort<By: Clone + Debug + 'static>(
        mut self,
        sorts: impl Strategy<Value = By> + 'static,
        set: impl Fn(&mut P, By) + 'static,
        key: Option<ReadWith<Row, Key>>,
        is_collated: bool,
    ) -> Self {
        let all = &mut self.stage.parts.sorts;
        all.push(Sort {
            values: tagged(all.len(), sorts),
            set: set_input(set),
            key,
            is_collated,
        });
        self
    }

    /// How to reverse any of the sorts. Where that is no plain reversal, as when nulls stay last,
    /// make the direction part of the sort's value instead.
    pub fn descending(mut self, set: impl Fn(&mut P) + 'static) -> Self {
        self.stage.parts.descending = Some(Box::new(move |params, ()| set(params)));
        self
    }

    /// The largest page size, or a range such as `10..=100` if there is a smallest too, and how to
    /// set it. With no way to the next page, a full page counts as cut off.
    pub fn limit<N: Position>(
        mut self,
        sizes: impl PageSizes,
        set: impl Fn(&mut P, N) + 'static,
    ) -> Self {
        self.stage.parts.paging.limit = Some((
            sizes.range(),
            Box::new(move |params, size| set(params, N::from_count(size))),
        ));
        self
    }

    /// How to skip rows. The list ends with an empty page.
    pub fn offset<N: Position>(mut self, set: impl Fn(&mut P, N) + 'static) -> Self {
        self.stage
            .parts
            .paging
            .ways
            .push(Way::Offset(Box::new(move |params, rows| {
                set(params, N::from_count(rows))
            })));
        self
    }

    /// The number of the first page, and how to ask for a page by its number. The list ends with an
    /// empty page.
    pub fn page_number<N: Position>(
        mut self,
        first: u32,
        set: impl Fn(&mut P, N) + 'static,
    ) -> Self {
        self.stage
            .parts
            .paging
            .ways
            .push(Way::Number(Box::new(move |params, before| {
                set(params, N::from_count(before + u64::from(first)))
            })));
        self
    }

    /// Where a page has the cursor for the next one, and how to send it. A write between two pages
    /// must not make it skip or repeat a row that the write leaves in its place.
    pub fn cursor<T: Clone + Debug + 'static>(
        self,
        next: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
    ) -> Self {
        self.add_cursor(next, set, false)
    }

    /// Like [`cursor`](Self::cursor), for one that is an offset underneath, so that writes may shift it.
    pub fn offset_cursor<T: Clone + Debug + 'static>(
        self,
        next: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
    ) -> Self {
        self.add_cursor(next, set, true)
    }

    fn add_cursor<T: Clone + Debug + 'static>(
        mut self,
        next: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
        is_offset: bool,
    ) -> Self {
        let next = Box::new(move |page: &Page| next(page).map(|cursor| Rc::new(cursor) as Input));
        self.stage.parts.paging.ways.insert(
            0,
            Way::Cursor {
                next,
                set: set_input(set),
                is_offset,
            },
        );
        self
    }

    /// Whether a page says that another follows. No page beyond the last is then asked for, which
    /// some servers answer with an error or with the last page again.
    pub fn has_more(mut self, has_more: impl Fn(&Page) -> bool + 'static) -> Self {
        self.stage.parts.paging.has_more = Some(Box::new(has_more));
        self
    }

    /// The server gives no rows beyond this many, by offset or by page number. A list that reaches
    /// them counts as cut off.
    pub fn deepest_offset(mut self, rows: u64) -> Self {
        self.stage.parts.paging.deepest_offset = rows;
        self
    }

    /// After how many pages a list counts as cut off; 100 by default.
    pub fn most_pages(mut self, pages: usize) -> Self {
        self.stage.parts.paging.most_pages = pages;
        self
    }

    /// Where a page has the number of rows on all pages: an integer, or an `Option` of one if some
    /// pages lack it.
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

    /// Where a page has a sum over all pages, and each row's part in it. Either is an integer, a
    /// float, or an `Option` of one. Floats may differ by their rounding.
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

    /// Where a page has a count for each value of a field, and how to choose a value.
    ///
    /// The filter of the same name is the facet's own. The counts ignore it, and may leave out one
    /// of its values only if that finds no rows. For counts that list only the commonest values, give
    /// them another name.
    pub fn facets<V: Clone + Debug + 'static, N: Amount, I: IntoIterator<Item = (V, N)>>(
        self,
        name: &str,
        counts: impl Fn(&Page) -> I + 'static,
        choose: impl Fn(&mut P, V) + 'static,
    ) -> Self {
        self.add_facet(name, counts, choose, false)
    }

    /// Like [`facets`](Self::facets), where the counts are of the rows found, so that their own
    /// filter narrows them too.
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

    /// The part of a row that must be the same in two answers, for `pages` and `fresh`; by default
    /// all of its `Debug` text. It is for a row that also says how it was asked for, as with its place
    /// on the page. What differs when the same is asked twice, such as a clock, is left out anyway.
    pub fn contents<T: Debug + 'static>(mut self, contents: impl Fn(&Row) -> T + 'static) -> Self {
        self.stage.parts.contents = Some(Rc::new(move |row| Rc::new(contents(row))));
        self
    }

    /// What must hold for every row of every page, given the context: who may see it, say. It
    /// becomes a test once `rules(..)` in the attribute lists its name.
    pub fn each_row(mut self, name: &str, holds: impl Fn(C, &Row) -> bool + 'static) -> Self {
        self.stage.parts.row_rules.push((
            name.to_owned(),
            Box::new(move |row, context| holds(typed(context), row)),
        ));
        self
    }

    /// Errors that are no failure, as for [`Queries::skip_errors`]. A request with one is skipped
    /// and counted, and a write with one is taken to have done nothing.
    pub fn skip_errors(mut self, expected: impl Fn(&dyn Error) -> bool + 'static) -> Self {
        self.policy.expected_errors.push(Box::new(expected));
        self
    }

    /// For a store that is eventually consistent: a violation counts only if it is still there
    /// after each of `times` pauses.
    pub fn confirm(mut self, times: u32, pause: Duration) -> Self {
        self.policy.settle = Some((times, pause));
        self
    }
}

/// The methods that take a closure over the system, once for plain closures and once for async ones.
macro_rules! closure_methods {
    ($mode:ident, $bound:ident, $wrap:ident, $adapt:expr) => {
        impl<S: 'static, P, Page, Row, Id, C, Last>
            Endpoint<S, $mode, List<S, P, Page, Row, Id, C, Last>>
        {
            /// Generates data for each case, as for [`Queries`]. `load` must replace all earlier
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

            /// Generates writes, as for [`Queries`]. They need `data`, since a failure must be
            /// made again from the start.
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
closure_methods!(Async, AsyncFnMut, from_async, untyped_async);
