//! The relations. Each turns generated expressions into a few queries and the law that their rows
//! must obey, and does no I/O.

mod algebra;
mod count;
mod equal;
mod law;
mod not;
mod partition;
mod routes;
pub(crate) mod rule;
mod subset;
mod tally;

use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::str::FromStr;

pub(crate) use law::{Law, Verdict, Violation};

use crate::dice::Dice;
use crate::expr::shapes::Shapes;
use crate::expr::{Connectives, Expr, leaves_of};
use crate::subject::{Abilities, Route};

/// What must hold between the results of related queries. A result is a multiset of identities.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Relation {
    /// `A` and `not A` share no row.
    Not,
    /// `A and B` lies within `A`, and `A` within `A or B`.
    Subset,
    /// A logical rewrite of `A` finds the same rows.
    Equal,
    /// `A`, `not A` and, in SQL, "`A` is unknown" hold every row exactly once.
    Partition,
    /// `A and B` is the intersection, and `A or B` the union.
    Algebra,
    /// Every other way to run `A` finds the same rows.
    Routes,
    /// The count of `A` is the number of its rows.
    Count,
    /// The claims of the subject's [rule](crate::Queries::rule) of this name hold.
    Rule(String),
}

impl Relation {
    /// The built-in relations.
    pub const ALL: &[Relation] = &[
        Self::Not,
        Self::Subset,
        Self::Equal,
        Self::Partition,
        Self::Algebra,
        Self::Routes,
        Self::Count,
    ];

    pub(crate) fn definition(&self) -> &'static dyn Definition {
        match self {
            Self::Not => &not::Not,
            Self::Subset => &subset::Subset,
            Self::Equal => &equal::Equal,
            Self::Partition => &partition::Partition,
            Self::Algebra => &algebra::Algebra,
            Self::Routes => &routes::Routes,
            Self::Count => &count::Count,
            Self::Rule(_) => &rule::Rule,
        }
    }

    /// What the subject would need before this relation could check anything.
    pub(crate) fn lacks(&self, abilities: &Abilities) -> Option<String> {
        match self {
            Self::Rule(name) => rule::lacks(name, abilities),
            _ => self.definition().lacks(abilities).map(str::to_owned),
        }
    }
}

impl fmt::Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Not => "not",
            Self::Subset => "subset",
            Self::Equal => "equal",
            Self::Partition => "partition",
            Self::Algebra => "algebra",
            Self::Routes => "routes",
            Self::Count => "count",
            Self::Rule(name) => name,
        })
    }
}

/// Reads the name of a built-in relation, in any letter case.
impl FromStr for Relation {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL
            .iter()
            .find(|relation| relation.to_string().eq_ignore_ascii_case(name));
        known.cloned().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(Self::to_string).collect();
            format!(
                "unknown relation `{name}`; the relations are {}",
                names.join(", ")
            )
        })
    }
}

/// How a relation makes its checks.
pub(crate) trait Definition {
    fn lacks(&self, _abilities: &Abilities) -> Option<&'static str> {
        None
    }

    /// How many expressions it is about: just `A`, or `A` and `B`.
    fn arity(&self, _connectives: Connectives) -> usize {
        1
    }

    fn operands(&self, draw: &mut Draw) -> Option<Vec<Expr>> {
        let a = draw.first();
        let b = (self.arity(draw.connectives) == 2).then(|| draw.second(&a));
        Some([a].into_iter().chain(b).collect())
    }

    /// The operands to try when shrinking, given small expressions to make them of.
    fn operands_from(&self, pieces: &[Expr], connectives: Connectives) -> Vec<Vec<Expr>> {
        if self.arity(connectives) == 1 {
            return pieces.iter().map(|a| vec![a.clone()]).collect();
        }
        // Every pair would be too many, so one of the two is a single condition.
        let singles = pieces.iter().filter(|piece| piece.leaf_count() == 1);
        let pairs = singles.flat_map(|single| pieces.iter().map(move |piece| (single, piece)));
        pairs
            .flat_map(|(a, b)| [vec![a.clone(), b.clone()], vec![b.clone(), a.clone()]])
            .collect()
    }

    /// Whether the checks still follow for operands that shrinking has changed.
    fn accepts(&self, _operands: &[Expr]) -> bool {
        true
    }

    /// The laws for these operands. Those that the subject cannot say are dropped later.
    fn checks(&self, operands: &[Expr], connectives: Connectives, routes: &[Rc<str>])
    -> Vec<Check>;
}

/// What a relation draws its operands from.
pub(crate) struct Draw<'a> {
    pub(crate) shapes: &'a Shapes,
    pub(crate) connectives: Connectives,
    pub(crate) pool: Range<usize>,
    /// Counts the draws of a run. `None` asks for something short.
    pub(crate) turn: Option<u64>,
    pub(crate) dice: &'a mut Dice,
}

impl Draw<'_> {
    fn first(&mut self) -> Expr {
        match self.turn {
            Some(turn) => self.shapes.draw(turn, self.pool.clone(), self.dice),
            None => self.shapes.draw_least(self.pool.clone(), self.dice),
        }
    }

    fn second(&mut self, first: &Expr) -> Expr {
        if self.turn.is_none() {
            return self.first();
        }
        if self.dice.percent(12) {
            return (*self.dice.pick(&first.nodes())).clone();
        }
        self.shapes.draw_short(self.pool.clone(), self.dice)
    }
}

/// One query of a check.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    /// Its part in the relation, such as `A and B`.
    role: &'static str,
    pub(crate) route: Route,
    pub(crate) expr: Expr,
}

impl Query {
    pub(crate) fn new(role: &'static str, expr: Expr) -> Self {
        Self {
            role,
            route: Route::Main,
            expr,
        }
    }

    pub(crate) fn by(self, route: Route) -> Self {
        Self { route, ..self }
    }

    pub(crate) fn label(&self) -> String {
        match &self.route {
            Route::Main => self.role.to_owned(),
            Route::Count => format!("count of {}", self.role),
            Route::Named(name) => format!("{} via {name}", self.role),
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

    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Expr> + Clone {
        self.queries.iter().map(|query| &query.expr)
    }

    /// Whether the check would be empty if its two queries came out alike in the subject's terms.
    pub(crate) fn may_compare_with_itself(&self) -> bool {
        self.law == Law::Same && self.queries[0].route == self.queries[1].route
    }

    /// The number of conditions in the longest query.
    pub(crate) fn conditions(&self) -> usize {
        self.exprs().map(Expr::leaf_count).max().unwrap_or(0)
    }

    /// What shrinking lowers.
    pub(crate) fn size(&self) -> [usize; 3] {
        [
            self.conditions(),
            self.exprs().map(Expr::node_count).sum(),
            leaves_of(self.exprs()).len(),
        ]
    }
}
