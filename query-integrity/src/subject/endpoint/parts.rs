//! The description of a list, as the builder stores it.

use std::any::TypeId;
use std::fmt;
use std::ops::RangeInclusive;
use std::rc::Rc;

use proptest::strategy::BoxedStrategy;

use crate::expr::{Connectives, Expr, Op};
use crate::subject::closure::Closure;
use crate::subject::listing::{Key, Number};
use crate::subject::{Input, ListAbilities};

/// A walk stops after this many pages, unless the user says otherwise.
const MOST_PAGES: usize = 100;

/// Takes the context and the parameters.
pub(super) type Get<S, P, Page> = Closure<S, (Input, P), Page>;
pub(super) type Set<P, T> = Box<dyn Fn(&mut P, T)>;
pub(super) type SetInput<P> = Box<dyn Fn(&mut P, &Input)>;
pub(super) type SetInputs<P> = Box<dyn Fn(&mut P, &[Condition])>;
/// Where a page has a cursor, and how to send it.
pub(super) type Link<P, Page> = (Read<Page, Option<Input>>, SetInput<P>);
/// Reads something from a page or a row.
pub(super) type Read<Of, T> = Box<dyn Fn(&Of) -> T>;
/// Reads something from a row, given a filter's value, a sort or a context.
pub(super) type ReadWith<Row, T> = Box<dyn Fn(&Row, &Input) -> T>;
/// A page count's name in reports, and how to read it from a page.
pub(super) type PageCount<Page> = (Rc<str>, Read<Page, Option<Number>>);
pub(super) type Items<Page, Row> = Rc<dyn Fn(&Page) -> &[Row]>;
pub(super) type Contents<Row> = Rc<dyn Fn(&Row) -> Input>;
/// Takes a tree of conditions, and the values of those that belong to the parameter.
pub(super) type WithTree<T> = Box<dyn Fn(&Expr, &dyn Fn(usize) -> Option<Input>) -> Option<T>>;
/// Sets one parameter.
pub(super) type Change<P> = Box<dyn FnOnce(&mut P)>;

pub(super) struct Parts<P, Page, Row, Id> {
    pub(super) context: Option<Rc<BoxedStrategy<Input>>>,
    /// The context of every request, if none is generated.
    pub(super) only_context: Input,
    /// The parameters of the widest list.
    pub(super) start: Box<dyn Fn() -> P>,
    pub(super) items: Items<Page, Row>,
    pub(super) id: Read<Row, Id>,
    /// What two answers must agree on, if not all of a row.
    pub(super) contents: Option<Contents<Row>>,
    pub(super) filters: Vec<Filter<P, Row>>,
    pub(super) sorts: Vec<Sort<P, Row>>,
    pub(super) descending: Option<Set<P, ()>>,
    pub(super) shapes: Vec<Shape<P>>,
    /// Whether the parameters go together.
    pub(super) runnable: Option<Read<P, bool>>,
    /// Writes a request out, given its context.
    pub(super) show: Option<ReadWith<P, String>>,
    pub(super) is_the_commands: bool,
    pub(super) paging: Paging<P, Page>,
    pub(super) totals: Vec<Total<Page>>,
    pub(super) page_counts: Vec<PageCount<Page>>,
    pub(super) sums: Vec<Sum<Page, Row>>,
    pub(super) facets: Vec<Facet<P, Page>>,
    pub(super) row_rules: Vec<(String, ReadWith<Row, bool>)>,
}

pub(super) struct Filter<P, Row> {
    pub(super) name: Rc<str>,
    pub(super) values: Rc<BoxedStrategy<Condition>>,
    pub(super) value_type: TypeId,
    pub(super) takes: Takes<P>,
    /// It gives `None` for a row that the filter may find or not.
    pub(super) means: Option<ReadWith<Row, Option<bool>>>,
    /// How it takes a list of values, and what joins them.
    pub(super) several: Option<(Op, SetInputs<P>)>,
    pub(super) opposite: Option<SetInput<P>>,
    /// Whether a row may be found neither by the filter nor by its negation.
    pub(super) is_null: Option<ReadWith<Row, bool>>,
}

pub(super) struct Shape<P> {
    pub(super) name: Rc<str>,
    /// Its values, each tagged with the index of this shape.
    pub(super) values: Rc<BoxedStrategy<Input>>,
    pub(super) set: SetInput<P>,
}

pub(super) enum Takes<P> {
    Value(SetInput<P>),
    Tree {
        connectives: Connectives,
        set: WithTree<Change<P>>,
        show: WithTree<String>,
    },
}

/// One filter with one value.
#[derive(Clone)]
pub(crate) struct Condition {
    pub(super) filter: usize,
    pub(super) name: Rc<str>,
    pub(super) value: Input,
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={:?}", self.name, self.value)
    }
}

pub(super) struct Sort<P, Row> {
    /// Its values, each tagged with the index of this sort.
    pub(super) values: Rc<BoxedStrategy<Input>>,
    pub(super) set: SetInput<P>,
    /// `None` for an order by relevance.
    pub(super) key: Option<ReadWith<Row, Key>>,
    /// Only the server knows the order of the keys.
    pub(super) is_collated: bool,
    /// Its values say the direction, so `descending` is not for it.
    pub(super) has_directions: bool,
}

pub(super) struct Paging<P, Page> {
    pub(super) limit: Option<(RangeInclusive<u32>, Set<P, u64>)>,
    /// Cursors come first, since they know when the list ends.
    pub(super) ways: Vec<Way<P, Page>>,
    pub(super) previous: Option<Link<P, Page>>,
    /// It gives `None` for a page that does not say.
    pub(super) has_more: Option<Read<Page, Option<bool>>>,
    /// Beyond the last page, the server may give an earlier one again.
    pub(super) may_repeat_a_page: bool,
    pub(super) deepest_offset: u64,
    pub(super) most_pages: usize,
    /// The page size to use whenever a check asks for small pages, and the most such pages to
    /// fetch.
    pub(super) small_pages: Option<(u32, usize)>,
}

/// A way to the next page.
pub(super) enum Way<P, Page> {
    Cursor {
        next: Read<Page, Option<Input>>,
        set: SetInput<P>,
        /// It is an offset underneath, so writes shift it.
        is_offset: bool,
    },
    Offset(Set<P, u64>),
    /// It takes the number of pages before the wanted one.
    Number(Set<P, u64>),
}

impl<P, Page> Way<P, Page> {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Way::Cursor { .. } => "cursor",
            Way::Offset(_) => "offset",
            Way::Number(_) => "page number",
        }
    }

    pub(super) fn counts_rows(&self) -> bool {
        !matches!(
            self,
            Way::Cursor {
                is_offset: false,
                ..
            }
        )
    }
}

/// One of the figures that the user has described, by its place among those of its kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Described {
    Total(usize),
    PageCount(usize),
    Sum(usize),
    Facet(usize),
}

pub(super) struct Total<Page> {
    pub(super) said: Read<Page, Option<Number>>,
    /// The server may stop counting here.
    pub(super) cap: u64,
}

pub(super) struct Sum<Page, Row> {
    pub(super) name: Rc<str>,
    pub(super) said: Read<Page, Option<Number>>,
    pub(super) term: Read<Row, Option<Number>>,
}

pub(super) struct Facet<P, Page> {
    pub(super) name: Rc<str>,
    pub(super) said: Read<Page, Vec<(Input, Option<Number>)>>,
    pub(super) choose: SetInput<P>,
    pub(super) value_type: TypeId,
    /// It counts only rows that its own filter lets through.
    pub(super) heeds_own_filter: bool,
    /// Some values of the filter of the same name.
    pub(super) known_values: Vec<Input>,
}

impl<P, Page, Row, Id> Parts<P, Page, Row, Id> {
    pub(super) fn new(
        context: Option<Rc<BoxedStrategy<Input>>>,
        start: Box<dyn Fn() -> P>,
        items: Items<Page, Row>,
        id: Read<Row, Id>,
    ) -> Self {
        Self {
            context,
            only_context: Rc::new(()),
            start,
            items,
            id,
            contents: None,
            filters: Vec::new(),
            sorts: Vec::new(),
            descending: None,
            shapes: Vec::new(),
            runnable: None,
            show: None,
            is_the_commands: false,
            paging: Paging {
                limit: None,
                ways: Vec::new(),
                previous: None,
                has_more: None,
                may_repeat_a_page: false,
                deepest_offset: u64::MAX,
                most_pages: MOST_PAGES,
                small_pages: None,
            },
            totals: Vec::new(),
            page_counts: Vec::new(),
            sums: Vec::new(),
            facets: Vec::new(),
            row_rules: Vec::new(),
        }
    }

    /// The places of the filters that take a tree, each with its connectives.
    pub(super) fn trees(&self) -> impl Iterator<Item = (usize, Connectives)> {
        self.filters
            .iter()
            .enumerate()
            .filter_map(|(at, filter)| match filter.takes {
                Takes::Tree { connectives, .. } => Some((at, connectives)),
                Takes::Value(_) => None,
            })
    }

    /// The connectives that the list's parameters can express, taken together.
    pub(super) fn connectives(&self) -> Connectives {
        let tree = self.trees().next().map(|(_, it)| it).unwrap_or_default();
        let any = |has: &dyn Fn(&Filter<P, Row>) -> bool| self.filters.iter().any(has);
        Connectives {
            and: !self.filters.is_empty(),
            or: tree.or || any(&|filter| matches!(filter.several, Some((Op::Or, _)))),
            not: tree.not || any(&|filter| filter.opposite.is_some()),
            all: true,
            unknown: tree.unknown || any(&|filter| filter.is_null.is_some()),
        }
    }

    pub(super) fn abilities(&self) -> ListAbilities {
        ListAbilities {
            filters: self.filters.len(),
            has_tree: self.trees().next().is_some(),
            has_means: self.filters.iter().any(|filter| filter.means.is_some()),
            has_lists_of_values: self.filters.iter().any(|filter| filter.several.is_some()),
            has_shapes: !self.shapes.is_empty(),
            has_previous: self.paging.previous.is_some(),
            is_the_commands: self.is_the_commands,
            has_context: self.context.is_some(),
            has_sorts: !self.sorts.is_empty(),
            has_collated_sort: self.sorts.iter().any(|sort| sort.is_collated),
            has_descending: self.descending.is_some(),
            limit: self.paging.limit.as_ref().map(|(sizes, _)| *sizes.end()),
            pagings: self.paging.ways.len(),
            has_stable_cursor: self
                .paging
                .ways
                .first()
                .is_some_and(|way| !way.counts_rows()),
            has_figures: !(self.totals.is_empty()
                && self.sums.is_empty()
                && self.facets.is_empty()),
            row_rules: self
                .row_rules
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
        }
    }

    /// What a report calls each total, sum and facet.
    pub(super) fn figure_names(&self) -> impl Iterator<Item = (Described, String)> {
        let totals =
            (0..self.totals.len()).map(|at| (Described::Total(at), "the total".to_owned()));
        let sums = (self.sums.iter().enumerate())
            .map(|(at, sum)| (Described::Sum(at), format!("the sum of {}", sum.name)));
        let facets = (self.facets.iter().enumerate())
            .map(|(at, facet)| (Described::Facet(at), format!("the facet {}", facet.name)));
        let page_counts = (self.page_counts.iter().enumerate())
            .map(|(at, (name, _))| (Described::PageCount(at), name.to_string()));
        totals.chain(page_counts).chain(sums).chain(facets)
    }

    /// Whether `page` has a number for `figure`.
    pub(super) fn shows(&self, figure: Described, page: &Page) -> bool {
        match figure {
            Described::Total(at) => (self.totals[at].said)(page).is_some(),
            Described::PageCount(at) => (self.page_counts[at].1)(page).is_some(),
            Described::Sum(at) => (self.sums[at].said)(page).is_some(),
            Described::Facet(at) => (self.facets[at].said)(page)
                .iter()
                .any(|(_, count)| count.is_some()),
        }
    }

    /// What the description gets wrong, if anything.
    pub(super) fn mistake(&self) -> Option<&'static str> {
        let Paging {
            limit,
            ways,
            deepest_offset,
            most_pages,
            ..
        } = &self.paging;
        if limit
            .as_ref()
            .is_some_and(|(sizes, _)| sizes.is_empty() || *sizes.start() == 0)
        {
            Some("`.limit` needs a page size of at least 1")
        } else if *deepest_offset == 0 || *most_pages == 0 {
            Some("`.deepest_offset` and `.most_pages` must be at least 1")
        } else if self.trees().count() > 1 {
            Some("only one parameter can take a tree, and `.filter_tree` was called twice")
        } else if self.filters.iter().any(|filter| {
            matches!(filter.takes, Takes::Tree { .. })
                && (filter.several.is_some() || filter.opposite.is_some())
        }) {
            Some(
                "a tree has its own connectives, so `.any_of`, `.all_of` and `.opposite` go after `.filter` only",
            )
        } else if self.paging.previous.is_some() && ways.is_empty() {
            Some("`.previous` needs a way to the last page, so add `.cursor(..)`")
        } else if self.descending.is_some() && self.sorts.is_empty() {
            Some("`.descending` reverses a sort, so add `.sort(..)`")
        } else if (1..ways.len())
            .any(|at| ways[..at].iter().any(|way| way.name() == ways[at].name()))
        {
            Some("a way to page is described twice")
        } else {
            None
        }
    }
}
