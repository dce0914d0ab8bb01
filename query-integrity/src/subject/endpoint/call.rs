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
    /// What is left to the user's `.means`.
    pub(super) meant: Filters,
    pub(super) sort: Option<Tagged>,
    pub(super) descending: bool,
    /// The place of the way to page.
    pub(super) way: usize,
    pub(super) page_size: PageSize,
    /// The writes to make between two pages, and how many pages come before them.
    pub(super) writes: Vec<Input>,
    pub(super) pages_before_writes: usize,
}

#[derive(Clone, Default)]
pub(super) struct Filters {
    /// In the order of the builder, and at most one for each filter.
    pub(super) plain: Vec<Condition>,
    pub(super) tree: Option<Tree>,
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
    pub(super) fn holds(&self, condition: &dyn Fn(&Input) -> bool) -> bool {
        fn holds(expr: &Expr, leaf: &dyn Fn(usize) -> bool) -> bool {
            match expr {
                Expr::Leaf(at) => leaf(*at),
                Expr::Not(inner) => !holds(inner, leaf),
                Expr::Join(Op::Or, ..) => expr.children().any(|child| holds(child, leaf)),
                Expr::Join(Op::And, ..) | Expr::All => {
                    expr.children().all(|child| holds(child, leaf))
                }
                Expr::Unknown(_) => false,
            }
        }
        holds(&self.expr, &|at| condition(&self.leaves[at].value))
    }
}

impl<P, Page, Row, Id> Parts<P, Page, Row, Id> {
    /// `None` if the request cannot be said with these parameters.
    pub(super) fn call(&self, request: &Request, values: &Values<Condition>) -> Option<Call> {
        let (options, input) = (&request.options, |at: usize| values.inputs[at].clone());
        let (mut filters, mut meant) = (
            self.filters_for(&request.expr, &values.leaves)?,
            Filters::default(),
        );
        if request.ask == Ask::Meant {
            (meant.plain, filters.plain) = filters
                .plain
                .into_iter()
                .partition(|condition| self.filters[condition.filter].means.is_some());
            // With three values, a row that a condition does not mean need not be meant by its negation.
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
        Some(Call {
            ask: request.ask.clone(),
            context: match self.context {
                Some(_) => input(options.context?),
                None => Rc::new(()),
            },
            filters,
            meant,
            sort: options.sort.map(|sort| typed(&input(sort))),
            descending: options.descending,
            way: match &request.route {
                Route::Named(name) => self
                    .paging
                    .ways
                    .iter()
                    .position(|way| way.name() == &**name)?,
                Route::Main | Route::Fresh | Route::Reference => options.paging,
            },
            page_size: options.page_size,
            writes: options.writes.iter().map(|&write| input(write)).collect(),
            pages_before_writes: options.pages_before_writes + 1,
        })
    }

    /// Parameters can only say "and", and only one value for each filter. Anything else must lie
    /// within the tree.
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
                Expr::Leaf(at) => plain.push(*at),
                Expr::Join(Op::And, left, right) => open.extend([&**right, &**left]),
                _ => return None,
            }
        }
        plain.sort_by_key(|&at| (leaves[at].filter, at));
        plain.dedup();
        if plain
            .windows(2)
            .any(|pair| leaves[pair[0]].filter == leaves[pair[1]].filter)
        {
            return None;
        }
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
        Some(Filters {
            plain: plain.into_iter().map(|at| leaves[at].clone()).collect(),
            tree,
        })
    }

    /// The parameters of a call, but for its page.
    pub(super) fn params(&self, call: &Call) -> P {
        let mut params = (self.start)();
        for condition in &call.filters.plain {
            if let Takes::Value(set) = &self.filters[condition.filter].takes {
                set(&mut params, &condition.value);
            }
        }
        if let Some(tree) = &call.filters.tree
            && let Takes::Tree { set, .. } = &self.filters[tree.filter].takes
            && let Some(change) = set(&tree.expr, &|at| tree.leaf(at))
        {
            change(&mut params);
        }
        if let Some(sort) = &call.sort {
            (self.sorts[sort.from].set)(&mut params, &sort.value);
        }
        if let Some(reverse) = self.descending.as_ref().filter(|_| call.descending) {
            reverse(&mut params, ());
        }
        params
    }

    /// Each filter as `name=value`, after its place.
    pub(super) fn words(&self, filters: &Filters) -> Vec<(usize, String)> {
        let plain = filters
            .plain
            .iter()
            .map(|condition| (condition.filter, format!("{condition:?}")));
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

    /// The page size that a call asks for.
    pub(super) fn page_size(&self, call: &Call) -> Option<u32> {
        let (sizes, _) = self.paging.limit.as_ref()?;
        match call.page_size {
            PageSize::Largest => Some(*sizes.end()),
            PageSize::Rows(rows) => Some(rows.saturating_add(sizes.start() - 1).min(*sizes.end())),
            // A page of unknown size could reach beyond the deepest offset.
            PageSize::Unsaid => (self.paging.deepest_offset < u64::MAX).then_some(*sizes.end()),
        }
    }

    pub(super) fn show(&self, call: &Call) -> String {
        let words = |filters| {
            Vec::from_iter(self.words(filters).into_iter().map(|(_, word)| word)).join(" ")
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
        if self.context.is_some() {
            text += &format!(", as {:?}", call.context);
        }
        if call.ask == Ask::Meant {
            text += &format!(
                "\nkeeping the rows that `.means` accepts for {}",
                words(&call.meant)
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
