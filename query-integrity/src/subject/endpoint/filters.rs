//! The methods of an [`Endpoint`] that describe its filters.

use std::any::TypeId;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::rc::Rc;

use proptest::strategy::Strategy;

use super::Endpoint;
use super::describe::set_input;
use super::parts::{Change, Condition, Filter, Takes};
use super::stages::{HasFilter, LastFilter, List};
use crate::expr::{Expr, Op};
use crate::subject::system::typed;
use crate::subject::{Input, Queries};

type Listed<S, Mode, P, Page, Row, Id, C, Last> =
    Endpoint<S, Mode, List<S, P, Page, Row, Id, C, Last>>;
/// The builder once the last filter's values are of type `V`.
type Filtered<S, Mode, P, Page, Row, Id, C, V> =
    Listed<S, Mode, P, Page, Row, Id, C, LastFilter<V>>;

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

    /// A parameter that takes an expression in a filter language. `language` is a [`Queries`] that
    /// gives the simple conditions and how to combine them. An endpoint can have only one such
    /// parameter. A [`means`](Self::means) after it describes one simple condition.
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
            several: None,
            opposite: None,
            is_null: None,
        });
        self.retyped()
    }

    /// The same builder, with another mark for its last filter.
    pub(crate) fn retyped<Other>(self) -> Listed<S, Mode, P, Page, Row, Id, C, Other> {
        self.advance(|list| List {
            get: list.get,
            count: list.count,
            parts: list.parts,
            usage: list.usage,
            types: PhantomData,
        })
    }

    /// Which combinations of parameters the server accepts. A check that would need another
    /// combination is drawn again. After several calls, a request must satisfy each.
    pub fn runnable(mut self, runnable: impl Fn(&P) -> bool + 'static) -> Self {
        let earlier = self.stage.parts.runnable.take();
        self.stage.parts.runnable = Some(Box::new(move |params| {
            runnable(params) && earlier.as_ref().is_none_or(|earlier| earlier(params))
        }));
        self
    }

    fn with_last_filter(mut self, change: impl FnOnce(&mut Filter<P, Row>)) -> Self {
        if let Some(filter) = self.stage.parts.filters.last_mut() {
            change(filter);
        }
        self
    }

    /// Says whether the preceding filter should find a row, given the filter's value. `model`
    /// compares the server's answers with this.
    pub fn means(self, means: impl Fn(&Row, Last::Value) -> bool + 'static) -> Self
    where
        Last: HasFilter<Value: Clone + 'static>,
    {
        self.means_where_clear(move |row, value| Some(means(row, value)))
    }

    /// Like `means`, but the closure returns `None` for a row that the filter is free to find or
    /// not.
    pub(crate) fn means_where_clear(
        self,
        means: impl Fn(&Row, Last::Value) -> Option<bool> + 'static,
    ) -> Self
    where
        Last: HasFilter<Value: Clone + 'static>,
    {
        let means = Box::new(move |row: &Row, value: &Input| means(row, typed(value)));
        self.with_last_filter(|filter| filter.means = Some(means))
    }

    /// How to give the preceding filter a list of values, where a row must match any one of them,
    /// as in `state=open,closed`. `algebra` and `subset` then check that the result is the union.
    pub fn any_of(self, set: impl Fn(&mut P, Vec<Last::Value>) + 'static) -> Self
    where
        Last: HasFilter<Value: Clone + 'static>,
    {
        self.several(Op::Or, set)
    }

    /// Like [`any_of`](Self::any_of), where a row must match all of the values: a list of required
    /// labels, say, or of states to exclude.
    pub fn all_of(self, set: impl Fn(&mut P, Vec<Last::Value>) + 'static) -> Self
    where
        Last: HasFilter<Value: Clone + 'static>,
    {
        self.several(Op::And, set)
    }

    fn several<V: Clone + 'static>(self, op: Op, set: impl Fn(&mut P, Vec<V>) + 'static) -> Self {
        let set = Box::new(move |params: &mut P, conditions: &[Condition]| {
            set(
                params,
                conditions.iter().map(|it| typed(&it.value)).collect(),
            )
        });
        self.with_last_filter(|filter| filter.several = Some((op, set)))
    }

    /// How to negate the preceding filter: `>=` for `<`, say, or `false` for `true`. This enables
    /// `not` and `partition`. A row for which `is_null` returns true may be missing from both the
    /// filter's result and its opposite's.
    pub fn opposite(
        self,
        set: impl Fn(&mut P, Last::Value) + 'static,
        is_null: impl Fn(&Row) -> bool + 'static,
    ) -> Self
    where
        Last: HasFilter<Value: Clone + 'static>,
    {
        self.with_last_filter(|filter| filter.opposite = Some(set_input(set)))
            .nulls(move |row, _| is_null(row))
    }

    /// Which rows may be found neither by the last filter nor by its negation.
    pub(crate) fn nulls(self, is_null: impl Fn(&Row, Last::Value) -> bool + 'static) -> Self
    where
        Last: HasFilter<Value: Clone + 'static>,
    {
        let is_null = Box::new(move |row: &Row, value: &Input| is_null(row, typed(value)));
        self.with_last_filter(|filter| filter.is_null = Some(is_null))
    }
}
