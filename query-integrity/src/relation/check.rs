//! What a relation asks of a subject.

use super::law::Law;
use crate::expr::{Expr, leaves_of};
use crate::subject::{Ask, Options, Request, Route};

/// One query of a check.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    /// Its part in the relation, such as `A and B`.
    role: &'static str,
    pub(crate) request: Request,
}

impl Query {
    pub(crate) fn new(role: &'static str, expr: Expr) -> Self {
        Self {
            role,
            request: Request::new(expr),
        }
    }

    pub(crate) fn by(mut self, route: Route) -> Self {
        self.request.route = route;
        self
    }

    pub(crate) fn with(mut self, options: Options) -> Self {
        self.request.options = options;
        self
    }

    pub(crate) fn asking(mut self, ask: Ask) -> Self {
        self.request.ask = ask;
        self
    }

    pub(crate) fn label(&self) -> String {
        let wanted = match self.request.ask {
            Ask::Count => format!("count of {}", self.role),
            Ask::Meant => format!("what {} means", self.role),
            _ => self.role.to_owned(),
        };
        match &self.request.route {
            Route::Main => wanted,
            Route::Fresh => format!("{wanted} on a fresh system"),
            Route::Reference => format!("{wanted} on the reference"),
            Route::Named(name) => format!("{wanted} via {name}"),
        }
    }
}

/// A few queries, and the law that their answers must obey.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Check {
    pub(crate) law: Law,
    pub(crate) queries: Vec<Query>,
}

impl Check {
    pub(crate) fn new(law: Law, queries: impl Into<Vec<Query>>) -> Self {
        Self {
            law,
            queries: queries.into(),
        }
    }

    /// The check that one request is answered at all.
    pub(crate) fn runs(request: Request) -> Self {
        Self::new(Law::Runs, [Query { role: "A", request }])
    }

    /// The check that the reference gives the same answer to one request.
    pub(crate) fn against_the_reference(request: Request) -> Self {
        let law = match request.ask {
            Ask::Sorted => Law::Sequence,
            _ => Law::Same,
        };
        let theirs = request.for_the_reference();
        Self::new(
            law,
            [request, theirs].map(|request| Query { role: "A", request }),
        )
    }

    pub(crate) fn asks_the_reference(&self) -> bool {
        self.requests()
            .any(|request| request.route == Route::Reference)
    }

    /// If this check is about a single request (`runs` or `against_the_reference`), the same check
    /// for a changed request. `None` for a check that a relation has made.
    pub(crate) fn for_request(&self, request: impl FnOnce(&Request) -> Request) -> Option<Self> {
        let first = &self.queries.first()?.request;
        match self.law {
            Law::Runs => Some(Self::runs(request(first))),
            _ if self.asks_the_reference() => Some(Self::against_the_reference(request(first))),
            _ => None,
        }
    }

    pub(crate) fn requests(&self) -> impl Iterator<Item = &Request> + Clone {
        self.queries.iter().map(|query| &query.request)
    }

    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Expr> + Clone {
        self.requests().map(|request| &request.expr)
    }

    /// Whether the check would prove nothing if the subject built its two queries alike.
    pub(crate) fn may_compare_with_itself(&self) -> bool {
        let way = |at: usize| {
            (
                &self.queries[at].request.ask,
                &self.queries[at].request.route,
            )
        };
        self.law == Law::Same && way(0) == way(1)
    }

    /// The number of conditions in the longest query.
    pub(crate) fn conditions(&self) -> usize {
        self.exprs().map(Expr::leaf_count).max().unwrap_or(0)
    }

    /// A measure of how complex the check is, which shrinking tries to lower.
    pub(crate) fn size(&self) -> [usize; 3] {
        [
            self.conditions(),
            self.exprs().map(Expr::node_count).sum(),
            leaves_of(self.exprs()).len(),
        ]
    }
}
