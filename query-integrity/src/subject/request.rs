//! What the runner sends to a subject.

use std::any::Any;
use std::fmt::Debug;
use std::rc::Rc;

use crate::expr::Expr;

/// One query for the subject. `ask` says what is wanted, and `route` how to fetch it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub(crate) ask: Ask,
    pub(crate) route: Route,
    pub(crate) expr: Expr,
    pub(crate) options: Options,
}

impl Request {
    /// For the identities of the rows that `expr` finds in the ordinary way.
    pub(crate) fn new(expr: Expr) -> Self {
        Self {
            ask: Ask::Ids,
            route: Route::Main,
            expr,
            options: Options::default(),
        }
    }

    /// The same request for the reference engine, which runs it in the ordinary way.
    pub(crate) fn for_the_reference(&self) -> Self {
        Self {
            route: Route::Reference,
            ..self.clone()
        }
    }

    /// The same question about another expression.
    pub(crate) fn about(&self, expr: Expr) -> Self {
        Self {
            expr,
            ..self.clone()
        }
    }
}

/// What is wanted of the rows that an expression finds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ask {
    Ids,
    Count,
    /// The rows of the wider list that the user's `.means` accept.
    Meant,
    /// The rows, with what each page says of their total, sums and facets.
    Figures,
    /// The same, with what each of those figures should be.
    Recount,
    /// The rows, with those that break the row rule of this name.
    Offenders(Rc<str>),
    /// Only the first page. It is fetched to give other clients time to write.
    FirstPage,
    /// The whole rows of the query in [`Options::statement`], or those that its write leaves.
    Rows,
    /// The same for a query that says in which order they come.
    Sorted,
    /// The rows of the table that the write is about, without making it.
    BeforeWrite,
    /// The same once the write has been made and rolled back.
    AfterRollback,
    /// The same once the write has been refused. There is no answer if it is accepted.
    AfterRefusal,
}

impl Ask {
    pub(crate) fn expects_an_answer(&self) -> bool {
        *self != Ask::AfterRefusal
    }
}

/// What a generated statement does beyond finding rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StatementKind {
    Values,
    Groups,
    Order,
    Write,
}

impl StatementKind {
    pub(crate) const ALL: [Self; 4] = [Self::Values, Self::Groups, Self::Order, Self::Write];
}

/// What a request says beside its expression. A number is a place in [`Values::inputs`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Options {
    pub(crate) context: Option<usize>,
    pub(crate) sort: Option<usize>,
    pub(crate) descending: bool,
    /// Which of the subject's ways to page.
    pub(crate) paging: usize,
    pub(crate) page_size: PageSize,
    /// The writes that are made between two pages.
    pub(crate) writes: Vec<usize>,
    /// How many pages are fetched between the first page and those writes.
    pub(crate) pages_before_writes: usize,
    /// A parameter that changes what a row shows, and must change nothing else.
    pub(crate) shape: Option<usize>,
    /// From the last page to the first.
    pub(crate) is_backwards: bool,
    /// The filters are set in the opposite order.
    pub(crate) has_filters_reversed: bool,
    /// For an adapter: the query or the write around the expression.
    pub(crate) statement: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum PageSize {
    #[default]
    Largest,
    Rows(u32),
    /// Whatever the server gives if it is not told.
    Unsaid,
}

impl Options {
    /// The same list in as few pages as can be, with nothing written meanwhile.
    pub(crate) fn whole(&self) -> Self {
        Self {
            context: self.context,
            sort: self.sort,
            descending: self.descending,
            ..Self::default()
        }
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = usize> {
        self.context
            .into_iter()
            .chain(self.sort)
            .chain(self.shape)
            .chain(self.statement)
            .chain(self.writes.iter().copied())
    }

    /// A measure of how complex the options are, which shrinking tries to lower.
    pub(crate) fn size(&self) -> usize {
        let page_size = match self.page_size {
            PageSize::Largest => 0,
            PageSize::Rows(rows) => rows as usize,
            PageSize::Unsaid => u32::MAX as usize / 1024,
        };
        usize::from(self.sort.is_some())
            + usize::from(self.descending)
            + usize::from(self.shape.is_some())
            + usize::from(self.is_backwards)
            + usize::from(self.has_filters_reversed)
            + self.paging
            + page_size
            + self.writes.len()
            + self.pages_before_writes
    }

    /// Options that are one step simpler.
    pub(crate) fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        let mut add = |change: &dyn Fn(&mut Self)| {
            let mut options = self.clone();
            change(&mut options);
            simpler.extend((options.size() < self.size()).then_some(options));
        };
        add(&|options| (options.sort, options.descending) = (None, false));
        add(&|options| options.descending = false);
        add(&|options| options.shape = None);
        add(&|options| options.is_backwards = false);
        add(&|options| options.has_filters_reversed = false);
        add(&|options| options.paging = 0);
        add(&|options| options.page_size = PageSize::Largest);
        for rows in [1, 2, 3, 5, 10] {
            add(&|options| options.page_size = PageSize::Rows(rows));
        }
        add(&|options| options.pages_before_writes = 0);
        for at in 0..self.writes.len() {
            add(&|options| options.writes = vec![self.writes[at]]);
            add(&|options| _ = options.writes.remove(at));
        }
        simpler
    }
}

/// The values that a case has drawn, which its requests and steps refer to by their place.
#[derive(Clone)]
pub(crate) struct Values<Leaf> {
    /// The conditions, which `Expr::Leaf` refers to.
    pub(crate) leaves: Vec<Leaf>,
    /// Contexts, sorts, shapes, writes and statements.
    pub(crate) inputs: Vec<Input>,
}

/// A value of one of the user's types. The type is erased, so that ours need no parameter for it.
pub(crate) trait AnyValue: Any + Debug {}
impl<T: Any + Debug> AnyValue for T {}

pub(crate) type Input = Rc<dyn AnyValue>;

#[derive(Clone, Copy)]
pub(crate) enum InputKind {
    Context,
    Sort,
    Shape,
    Write,
    Statement(StatementKind),
}

/// A way to fetch an answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    /// The ordinary way.
    Main,
    /// Another way that must give the same answer. It goes by name, because shrinking the data may
    /// remove other routes.
    Named(Rc<str>),
    /// The ordinary way, on a system that was loaded and written to but asked nothing. The session
    /// takes this route itself.
    Fresh,
    /// The ordinary way, on a second engine that has the same data.
    Reference,
}

/// One entry of a case's history.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Read(Request),
    /// The place of the write in [`Values::inputs`].
    Write(usize),
}

impl Step {
    pub(crate) fn request(&self) -> Option<&Request> {
        match self {
            Step::Read(request) => Some(request),
            Step::Write(_) => None,
        }
    }

    pub(crate) fn write(&self) -> Option<usize> {
        match self {
            Step::Read(_) => None,
            Step::Write(input) => Some(*input),
        }
    }
}
