//! A request in the terms of a list: which parameters it sets, and how a report writes it.

use std::rc::Rc;

use super::parts::{Condition, Parts, Takes};
use crate::expr::{Expr, Op, leaves_of};
use crate::subject::system::{Tagged, typed};
use crate::subject::{Ask, Input, PageSize, Request, Route, Values};

#[derive(Clone)]
pub(crate) struct Call {
    pub(super) ask: Ask,
    pub(super) context: Input,
    /// What is sent to the server.
    pub(super) filters: Filters,
    /// The filters that are not sent, and that we apply to the rows with the user's `.means`.
    pub(super) meant: Filters,
    /// Set if the call asks for the rows on which a query is unknown (null): the filters of that
    /// query, and those of its negation.
    pub(super) neither: Option<[Filters; 2]>,
    pub(super) has_filters_reversed: bool,
    pub(super) shape: Option<Tagged>,
    pub(super) is_backwards: bool,
    /// It is for the user's `.count`.
    pub(super) is_own_count: bool,
    pub(super) sort: Option<Tagged>,
    pub(super) descending: bool,
    /// The index of the paging method in `Paging::ways`.
    pub(super) way: usize,
    pub(super) page_size: PageSize,
    /// The writes to make between two pages, and how many pages come before them.
    pub(super) writes: Vec<Input>,
    pub(super) pages_before_writes: usize,
}

#[derive(Clone, Default)]
pub(super) struct Filters {
    /// In the order of the builder, and at most one for each filter.
    pub(super) plain: Vec<Param>,
    pub(super) tree: Option<Tree>,
}

/// What one plain filter is set to.
#[derive(Clone)]
pub(super) struct Param {
    pub(super) filter: usize,
    /// More than one only for a filter that takes a list.
    pub(super) conditions: Vec<Condition>,
    pub(super) is_opposite: bool,
}

/// Whether all of `truths` hold, or any of them. `None` is a truth that is not known.
pub(super) fn joined(op: Op, truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let (decisive, mut is_known) = (op == Op::Or, true);
    for truth in truths {
        if truth == Some(decisive) {
            return truth;
        }
        is_known &= truth.is_some();
    }
    is_known.then_some(!decisive)
}

/// The value of the filter that takes a tree.
#[derive(Clone)]
pub(super) struct Tree {
    pub(super) filter: usize,
    expr: Expr,
    leaves: Rc<[Condition]>,
}

impl Tree {
    fn leaf(&self, at: usize) -> Option<Input> {
        let leaf = &self.leaves[at];
        (leaf.filter == self.filter).then(|| leaf.value.clone())
    }

    /// Whether it holds, given whether each of its conditions does.
    pub(super) fn holds(&self, condition: &dyn Fn(&Input) -> Option<bool>) -> Option<bool> {
        fn holds(expr: &Expr, leaf: &dyn Fn(usize) -> Option<bool>) -> Option<bool> {
            match expr {
                Expr::Leaf(at) => leaf(*at),
                Expr::Not(inner) => holds(inner, leaf).map(|holds| !holds),
                Expr::Join(op, ..) => joined(*op, expr.children().map(|child| holds(child, leaf))),
                Expr::All => Some(true),
                Expr::Unknown(_) => Some(false),
            }
        }
        holds(&self.expr, &|at| condition(&self.leaves[at].value))
    }
}

impl Call {
    /// The same call with other filters, asking only for the rows' ids.
    pub(super) fn with(&self, filters: Filters) -> Self {
        Self {
            ask: Ask::Ids,
            filters,
            ..self.clone()
        }
    }

    /// The same with every filter sent to the server.
    pub(super) fn as_sent(&self) -> Self {
        let mut plain = [&self.filters.plain[..], &self.meant.plain].concat();
        plain.sort_by_key(|param| param.filter);
        let tree = self.filters.tree.clone().or(self.meant.tree.clone());
        self.with(Filters { plain, tree })
    }
}

impl Filters {
    pub(super) fn conditions(&self) -> Vec<&Condition> {
        let plain = self.plain.iter().flat_map(|param| &param.conditions);
        let in_tree = (self.tree.iter()).flat_map(|tree| {
            leaves_of([&tree.expr])
                .into_iter()
                .map(|at| &tree.leaves[at])
        });
        plain.chain(in_tree).collect()
    }
}

impl<P, Page, Row, Id> Parts<P, Page, Row, Id> {
    /// `None` if the request cannot be said with these parameters.
    pub(super) fn call(&self, request: &Request, values: &Values<Condition>) -> Option<Call> {
        let (options, input) = (&request.options, |at: usize| values.inputs[at].clone());
        let filters_for = |expr: &Expr| self.filters_for(expr, &values.leaves);
        let (mut filters, neither) = match (filters_for(&request.expr), &request.expr) {
            (None, Expr::Unknown(query)) => (
                Filters::default(),
                Some([filters_for(query)?, filters_for(&query.negated())?]),
            ),
            (filters, _) => (filters?, None),
        };
        let mut meant = Filters::default();
        if request.ask == Ask::Meant {
            (meant.plain, filters.plain) = filters
                .plain
                .into_iter()
                .partition(|param| self.filters[param.filter].means.is_some());
            // In three-valued logic, a row that fails a condition may fail its negation too. So
            // `.means` cannot decide a tree that has a `not`.
            let has_two_values = self.trees().all(|(_, connectives)| !connectives.unknown);
            meant.tree = filters.tree.take_if(|tree| {
                self.filters[tree.filter].means.is_some()
                    && (has_two_values
                        || tree
                            .expr
                            .nodes()
                            .iter()
                            .all(|node| !matches!(node, Expr::Not(_))))
            });
            if meant.plain.is_empty() && meant.tree.is_none() {
                return None;
            }
        }
        let sort: Option<Tagged> = options.sort.map(|sort| typed(&input(sort)));
        if options.descending && (sort.iter()).any(|sort| self.sorts[sort.from].has_directions) {
            return None;
        }
        let is_own_count = request.ask == Ask::Count && request.route != Route::Main;
        let call = Call {
            ask: request.ask.clone(),
            context: match self.context {
                Some(_) => input(options.context?),
                None => self.only_context.clone(),
            },
            filters,
            meant,
            neither,
            has_filters_reversed: options.has_filters_reversed,
            shape: options.shape.map(|shape| typed(&input(shape))),
            is_backwards: options.is_backwards,
            is_own_count,
            sort,
            descending: options.descending,
            way: match &request.route {
                Route::Named(name) if !is_own_count => self
                    .paging
                    .ways
                    .iter()
                    .position(|way| way.name() == &**name)?,
                _ => options.paging,
            },
            page_size: options.page_size,
            writes: options.writes.iter().map(|&write| input(write)).collect(),
            pages_before_writes: options.pages_before_writes + 1,
        };
        let is_runnable = |runnable: &dyn Fn(&P) -> bool| runnable(&self.params(&call.as_sent()));
        self.runnable
            .as_deref()
            .is_none_or(is_runnable)
            .then_some(call)
    }

    /// The parameters that express `expr`, if any do. Separate parameters always combine with
    /// "and". An "or" or a "not" must lie within the tree filter, or within one filter that has an
    /// opposite or takes a list.
    fn filters_for(&self, expr: &Expr, leaves: &[Condition]) -> Option<Filters> {
        let tree_filter = self.trees().next().map(|(at, _)| at);
        let is_in_tree = |expr: &Expr| {
            tree_filter.is_some()
                && leaves_of([expr])
                    .iter()
                    .all(|&at| Some(leaves[at].filter) == tree_filter)
        };
        let (mut plain, mut tree, mut open) = (Vec::new(), None::<Expr>, vec![expr]);
        while let Some(part) = open.pop() {
            match part {
                Expr::All => {}
                _ if is_in_tree(part) => {
                    tree = Some(tree.map_or(part.clone(), |tree| tree.join(Op::And, part)))
                }
                Expr::Join(Op::And, left, right) => open.extend([&**right, &**left]),
                _ => plain.push(part),
            }
        }
        let filter_of = |part: &Expr| leaves_of([part]).first().map(|&at| leaves[at].filter);
        plain.sort_by_key(|part| filter_of(part));
        let plain = (plain.chunk_by(|a, b| filter_of(a) == filter_of(b)))
            .map(|parts| self.param_for(parts, leaves))
            .collect::<Option<_>>()?;
        let tree = tree.zip(tree_filter).map(|(expr, filter)| Tree {
            filter,
            expr,
            leaves: leaves.into(),
        });
        if let Some(tree) = &tree
            && let Takes::Tree { set, .. } = &self.filters[tree.filter].takes
        {
            drop(set(&tree.expr, &|at| tree.leaf(at))?);
        }
        Some(Filters { plain, tree })
    }

    /// The one parameter that says all of `parts`, if there is one.
    fn param_for(&self, parts: &[&Expr], leaves: &[Condition]) -> Option<Param> {
        let mut places = leaves_of(parts.iter().copied());
        places.sort_unstable();
        let at = leaves[*places.first()?].filter;
        let (filter, is_one) = (
            &self.filters[at],
            parts.iter().all(|part| *part == parts[0]),
        );
        let is_leaf = |part: &Expr| matches!(part, Expr::Leaf(_));
        let is_union = |part: &Expr| matches!(part, Expr::Leaf(_) | Expr::Join(Op::Or, ..));
        let is_opposite = matches!(parts[0], Expr::Not(inner) if is_leaf(inner));
        let can_say = match filter.several {
            _ if is_opposite => is_one && filter.opposite.is_some(),
            Some((Op::Or, _)) => is_one && parts[0].nodes().into_iter().all(is_union),
            Some((Op::And, _)) => parts.iter().copied().all(is_leaf),
            None => is_one && is_leaf(parts[0]),
        };
        (can_say && places.iter().all(|&place| leaves[place].filter == at)).then(|| Param {
            filter: at,
            conditions: places.iter().map(|&place| leaves[place].clone()).collect(),
            is_opposite,
        })
    }

    /// The parameters of a call, but for its page.
    pub(super) fn params(&self, call: &Call) -> P {
        let mut params = (self.start)();
        let mut plain = Vec::from_iter(&call.filters.plain);
        if call.has_filters_reversed {
            self.set_tree(&mut params, call);
            plain.reverse();
        }
        for param in plain {
            let filter = &self.filters[param.filter];
            match (&param.conditions[..], &filter.takes, &filter.several) {
                ([condition], Takes::Value(set), _) => {
                    let opposite = filter.opposite.as_ref().filter(|_| param.is_opposite);
                    opposite.unwrap_or(set)(&mut params, &condition.value)
                }
                (conditions, _, Some((_, set))) => set(&mut params, conditions),
                _ => {}
            }
        }
        if !call.has_filters_reversed {
            self.set_tree(&mut params, call);
        }
        if let Some(shape) = &call.shape {
            (self.shapes[shape.from].set)(&mut params, &shape.value);
        }
        if let Some(sort) = &call.sort {
            (self.sorts[sort.from].set)(&mut params, &sort.value);
        }
        if let Some(reverse) = self.descending.as_ref().filter(|_| call.descending) {
            reverse(&mut params, ());
        }
        params
    }

    fn set_tree(&self, params: &mut P, call: &Call) {
        if let Some(tree) = &call.filters.tree
            && let Takes::Tree { set, .. } = &self.filters[tree.filter].takes
            && let Some(change) = set(&tree.expr, &|at| tree.leaf(at))
        {
            change(params);
        }
    }

    /// The index of each filter that is set, with its text as `name=value`.
    pub(super) fn words(&self, filters: &Filters) -> Vec<(usize, String)> {
        let plain = filters.plain.iter().map(|param| {
            let values = param.conditions.iter().map(|it| format!("{:?}", it.value));
            let filter = &self.filters[param.filter];
            let op = filter.several.as_ref().map_or("", |(op, _)| op.word());
            let values = Vec::from_iter(values).join(&format!(" {op} "));
            let not = if param.is_opposite {
                "the opposite of "
            } else {
                ""
            };
            (param.filter, format!("{not}{}={values}", filter.name))
        });
        let tree = filters.tree.as_ref().and_then(|tree| {
            let filter = &self.filters[tree.filter];
            let Takes::Tree { show, .. } = &filter.takes else {
                return None;
            };
            Some((
                tree.filter,
                format!("{}={}", filter.name, show(&tree.expr, &|at| tree.leaf(at))?),
            ))
        });
        plain.chain(tree).collect()
    }

    /// The size of a call's pages and their greatest number, where those are fixed.
    pub(super) fn small_pages(&self, call: &Call) -> Option<(u32, usize)> {
        let is_small = call.page_size != PageSize::Largest;
        self.paging.small_pages.filter(|_| is_small)
    }

    /// The page size that a call asks for.
    pub(super) fn page_size(&self, call: &Call) -> Option<u32> {
        let (sizes, _) = self.paging.limit.as_ref()?;
        if let Some((size, _)) = self.small_pages(call) {
            return (size > 0).then_some(size);
        }
        match call.page_size {
            PageSize::Largest => Some(*sizes.end()),
            PageSize::Rows(rows) => Some(rows.saturating_add(sizes.start() - 1).min(*sizes.end())),
            // A page of unknown size could reach beyond the deepest offset.
            PageSize::Unsaid => (self.paging.deepest_offset < u64::MAX).then_some(*sizes.end()),
        }
    }

    pub(super) fn show(&self, call: &Call) -> String {
        let words = |filters| {
            let mut words = Vec::from_iter(self.words(filters).into_iter().map(|(_, word)| word));
            if call.has_filters_reversed {
                words.reverse();
            }
            words.join(" ")
        };
        let mut text = Some(words(&call.filters))
            .filter(|text| !text.is_empty())
            .unwrap_or("no filter".to_owned());
        if let Some(sort) = &call.sort {
            text += &format!(
                ", sorted by {sort:?}{}",
                if call.descending { ", descending" } else { "" }
            );
        }
        if let Some(shape) = &call.shape {
            text += &format!(", with {}={shape:?}", self.shapes[shape.from].name);
        }
        if let Some(way) = self
            .paging
            .ways
            .get(call.way)
            .filter(|_| call.page_size != PageSize::Largest || call.way > 0)
        {
            let size = self
                .page_size(call)
                .map_or("the default size".to_owned(), |size| size.to_string());
            text += &format!(", in pages of {size} by {}", way.name());
        }
        if call.is_backwards {
            text += ", from the last page back";
        }
        if self.context.is_some() {
            text += &format!(", as {:?}", call.context);
        }
        if call.ask == Ask::Meant {
            text += &match (self.is_the_commands, words(&call.meant)) {
                (true, words) => format!("\nkeeping the rows that {words} should find"),
                (false, words) => format!("\nkeeping the rows that `.means` accepts for {words}"),
            };
        }
        if call.neither.is_some() {
            text += "\nkeeping the rows with a null that neither of the two finds";
        }
        if let Some(show) = self.show.as_ref().filter(|_| call.is_own_count) {
            text += &format!(
                "\nthe count for: {}",
                show(&self.params(call), &call.context)
            );
        }
        text.extend(
            call.writes
                .iter()
                .map(|write| format!("\nafter page {}, write {write:?}", call.pages_before_writes)),
        );
        text
    }
}
