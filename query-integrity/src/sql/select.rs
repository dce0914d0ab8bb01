//! The routes of a query, and the `SELECT` for an expression along each of them.

use std::borrow::Cow;
use std::rc::Rc;

use super::dialect::PlannerRoute;
use super::{Dialect, Setting, Value};
use crate::expr::{Connectives, Expr, Op};
use crate::subject::{Abilities, Answer, Ask, Fault, Kind, Request, Route};

/// A limit that cuts nothing off, but keeps an optimiser from merging a subquery with its parent.
pub(super) const FENCE: &str = "LIMIT 1000000000000";

/// The name of a setting that switches a whole optimiser off. No other route differs more.
pub(super) const OPTIMISER_OFF: &str = "optimiser off";

/// A statement that is ready to run.
#[derive(Clone)]
pub(crate) struct Statement {
    pub(super) sql: String,
    /// The settings to run it under.
    pub(super) planner: Option<Rc<PlannerRoute>>,
    pub(super) counts: bool,
}

impl Statement {
    /// `sql`, under the planner settings of `detour` if it has any.
    pub(super) fn new(sql: String, detour: Option<&Detour>) -> Self {
        Self {
            sql,
            planner: match detour {
                Some(Detour::Planner(route)) => Some(route.clone()),
                _ => None,
            },
            counts: false,
        }
    }

    /// What is sent: the statement and its settings as one, so that an error undoes the settings.
    pub(super) fn text(&self) -> Cow<'_, str> {
        match &self.planner {
            Some(route) => [
                &route.before[..],
                std::slice::from_ref(&self.sql),
                &route.after,
            ]
            .concat()
            .join("; ")
            .into(),
            None => self.sql.as_str().into(),
        }
    }

    /// The text that asks for its plan, where `explain` is the dialect's word for that.
    pub(super) fn explained(&self, explain: &str) -> String {
        let explained = Self {
            sql: format!("{explain} {}", self.sql),
            ..self.clone()
        };
        explained.text().into_owned()
    }

    /// Reads the query's rows, each through `identity`.
    pub(super) fn answer<Id>(
        &self,
        rows: Vec<Vec<Value>>,
        identity: impl Fn(Vec<Value>) -> Option<Id>,
    ) -> Result<Answer<Id>, Fault> {
        answer(rows, self.counts, identity)
    }
}

/// Reads a query's rows as the one number that it `counts`, or else each through `identity`.
pub(super) fn answer<Id>(
    rows: Vec<Vec<Value>>,
    counts: bool,
    identity: impl Fn(Vec<Value>) -> Option<Id>,
) -> Result<Answer<Id>, Fault> {
    let answer = match &rows[..] {
        [row] if counts => row
            .first()
            .and_then(|count| count.integer()?.try_into().ok())
            .map(Answer::Count),
        _ if counts => None,
        _ => rows
            .into_iter()
            .map(identity)
            .collect::<Option<_>>()
            .map(Answer::Rows),
    };
    answer.ok_or_else(|| {
        Fault::Unknown("a query did not return the integer that it selects".to_owned())
    })
}

/// How a route differs from the ordinary way.
pub(super) enum Detour {
    /// The condition stands inside `CASE`, where an optimiser cannot use it.
    HiddenCondition,
    /// The condition is tested with `IS TRUE`.
    IsTrue,
    /// The condition is a column of a subquery.
    ConditionAsColumn,
    Distinct,
    GroupBy,
    /// The condition stands in `HAVING`.
    Having,
    OrderBy(String),
    /// Through this `FROM` clause, which means the same.
    From(String),
    /// The same, where each source is wrapped in something that has no row ids.
    Wrapped(String),
    Planner(Rc<PlannerRoute>),
    /// Under one of the engine's own settings.
    Setting(Setting),
    /// On a copy of the tables that has no index to choose.
    PlainCopy,
    /// The other statement that the template of a generated one gives.
    Rewrite,
    /// With its expressions written in another way, wherever they stand.
    Restated(Restating),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Restating {
    /// Each by the rewrite that its template gives.
    Rewritten,
    /// Each test inside `CASE`.
    InsideCase,
    /// What does not depend on the row is worked out first, and read from a table.
    Stored,
}

impl Detour {
    /// Whether a query for row keys can take it.
    fn suits_keys(&self) -> bool {
        !matches!(self, Self::Rewrite)
    }

    /// Its place among the routes of a generated statement, if such a statement can take it. The
    /// first two differ the most from the ordinary way.
    fn rank_for_statements(&self) -> Option<u8> {
        match self {
            Self::Rewrite => Some(0),
            Self::Setting(setting) if setting.name == OPTIMISER_OFF => Some(1),
            Self::PlainCopy => Some(2),
            Self::HiddenCondition
            | Self::From(_)
            | Self::Wrapped(_)
            | Self::Planner(_)
            | Self::Restated(_)
            | Self::Setting(_) => Some(3),
            _ => None,
        }
    }
}

/// One route.
pub(super) struct Way {
    pub(super) name: Rc<str>,
    /// What the engine must support for this way to work.
    pub(super) feature: &'static str,
    pub(super) detour: Detour,
}

/// The ways to ask for the rows of one `FROM` clause.
#[derive(Default)]
pub(super) struct Selects {
    /// The columns that identify a row.
    key: Vec<String>,
    from: String,
    pub(super) ways: Vec<Way>,
}

impl Selects {
    /// Starts with the routes in which an optimiser cannot use the condition.
    pub(super) fn new(key: &[String], from: &str) -> Self {
        let mut selects = Self {
            key: key.to_vec(),
            from: from.to_owned(),
            ways: Vec::new(),
        };
        selects.add("CASE", "CASE", Detour::HiddenCondition);
        selects.add("IS TRUE", "IS TRUE", Detour::IsTrue);
        selects.add(
            "subquery in FROM",
            "a computed column",
            Detour::ConditionAsColumn,
        );
        selects
    }

    pub(super) fn add(&mut self, feature: &'static str, name: &str, detour: Detour) {
        let is_ordinary = matches!(&detour, Detour::From(from) if *from == self.from);
        if !is_ordinary && self.way(name).is_none() {
            self.ways.push(Way {
                name: name.into(),
                feature,
                detour,
            });
        }
    }

    /// Adds a route through another `FROM` clause that means the same.
    pub(super) fn add_from(&mut self, feature: &'static str, name: &str, from: &str) {
        self.add(feature, name, Detour::From(from.to_owned()));
    }

    /// Adds routes that sort, since that decides which index is read, and in which direction.
    pub(super) fn add_sorted(&mut self, keys: &[String]) {
        for order in [keys.join(", "), keys.join(" DESC, ") + " DESC"] {
            self.add(
                "ORDER BY",
                &format!("ORDER BY {order}"),
                Detour::OrderBy(order),
            );
        }
    }

    /// Adds the routes that only hold where no two rows share a key.
    pub(super) fn add_grouped(&mut self, dialect: Dialect) {
        self.add("DISTINCT", "DISTINCT", Detour::Distinct);
        self.add("GROUP BY", "GROUP BY", Detour::GroupBy);
        if dialect.profile().has_bare_columns {
            self.add("HAVING", "HAVING", Detour::Having);
        }
    }

    /// Adds the routes that change the planner's settings, if the dialect has any.
    pub(super) fn add_planner_settings(&mut self, dialect: Dialect, has_joins: bool) {
        for route in (dialect.profile().planner_routes)(has_joins) {
            self.add(
                "planner settings",
                route.name,
                Detour::Planner(route.into()),
            );
        }
    }

    pub(super) fn way(&self, name: &str) -> Option<&Way> {
        self.ways.iter().find(|way| *way.name == *name)
    }

    /// The routes of a query for row keys.
    pub(super) fn names(&self) -> Vec<Rc<str>> {
        let ways = self.ways.iter().filter(|way| way.detour.suits_keys());
        ways.map(|way| way.name.clone()).collect()
    }

    /// The routes of a generated statement.
    pub(super) fn names_for_statements(&self) -> Vec<Rc<str>> {
        let ranked = |way: &Way| Some((way.detour.rank_for_statements()?, way.name.clone()));
        let mut names = Vec::from_iter(self.ways.iter().filter_map(ranked));
        names.sort_by_key(|(rank, _)| *rank);
        names.into_iter().map(|(_, name)| name).collect()
    }

    /// The query for a request, whose conditions are written by `leaf`.
    pub(super) fn build<'a>(
        &self,
        request: &Request,
        leaf: &impl Fn(usize) -> &'a str,
    ) -> Option<Statement> {
        let condition = condition(&request.expr, leaf);
        let columns = match &request.route {
            _ if request.ask == Ask::Count => "count(*)".to_owned(),
            Route::Named(name) => return Some(self.along(&self.way(name)?.detour, &condition)),
            Route::Main | Route::Fresh | Route::Reference => self.key.join(", "),
        };
        let sql = match request.expr {
            Expr::All => ["SELECT ", &columns, " FROM ", &self.from].concat(),
            _ => [
                "SELECT ", &columns, " FROM ", &self.from, " WHERE ", &condition,
            ]
            .concat(),
        };
        Some(Statement {
            counts: request.ask == Ask::Count,
            ..Statement::new(sql, None)
        })
    }

    /// The query for the keys of the rows that `condition` finds.
    pub(super) fn along(&self, detour: &Detour, condition: &str) -> Statement {
        let (key, from) = (self.key.join(", "), &self.from);
        let select = |from: &str, condition: &str| {
            ["SELECT ", &key, " FROM ", from, " WHERE ", condition].concat()
        };
        let sql = match detour {
            Detour::HiddenCondition => select(from, &hidden(condition)),
            Detour::IsTrue => select(from, &format!("({condition}) IS TRUE")),
            Detour::ConditionAsColumn => {
                let names = Vec::from_iter((0..self.key.len()).map(|at| format!("k{at}")));
                let named = |(column, name)| format!("{column} AS {name}, ");
                let columns = String::from_iter(self.key.iter().zip(&names).map(named));
                format!(
                    "SELECT {} FROM (SELECT {columns}({condition}) AS hit FROM {from} {FENCE}) AS q WHERE hit",
                    names.join(", ")
                )
            }
            Detour::Distinct => format!("SELECT DISTINCT {key} FROM {from} WHERE {condition}"),
            Detour::GroupBy => format!("{} GROUP BY {key}", select(from, condition)),
            Detour::Having => format!("SELECT {key} FROM {from} GROUP BY {key} HAVING {condition}"),
            Detour::OrderBy(order) => format!("{} ORDER BY {order}", select(from, condition)),
            Detour::From(other) | Detour::Wrapped(other) => select(other, condition),
            Detour::Planner(_)
            | Detour::Setting(_)
            | Detour::PlainCopy
            | Detour::Rewrite
            | Detour::Restated(_) => select(from, condition),
        };
        Statement::new(sql, Some(detour))
    }
}

/// `condition` in a form that an optimiser cannot use.
pub(super) fn hidden(condition: &str) -> String {
    ["CASE WHEN ", condition, " THEN 1 ELSE 0 END = 1"].concat()
}

/// The text of an expression, whose conditions are written by `leaf`.
pub(super) fn condition<'a>(expr: &Expr, leaf: &impl Fn(usize) -> &'a str) -> String {
    let mut sql = String::with_capacity(256);
    write(expr, leaf, &mut sql);
    sql
}

fn write<'a>(expr: &Expr, leaf: &impl Fn(usize) -> &'a str, sql: &mut String) {
    let mut enclosed = |before, operand: &Expr, after| {
        sql.extend([before, "("]);
        write(operand, leaf, sql);
        sql.extend([")", after]);
    };
    match expr {
        Expr::Leaf(index) => sql.push_str(leaf(*index)),
        Expr::All => sql.push_str("1 = 1"),
        Expr::Not(inner) => enclosed("NOT ", inner, ""),
        Expr::Unknown(inner) => enclosed("", inner, " IS NULL"),
        Expr::Join(op, left, right) => {
            enclosed("", left, if *op == Op::And { " AND " } else { " OR " });
            enclosed("", right, "");
        }
    }
}

/// What both SQL subjects can do.
pub(super) fn abilities(kind: Kind) -> Abilities {
    Abilities {
        kind,
        connectives: Connectives {
            unknown: true,
            ..Connectives::TWO_VALUED
        },
        has_routes: true,
        counts: vec![Route::Main],
        is_async: true,
        checks_per_case: 1,
        comment: Some("--"),
        ..Abilities::default()
    }
}
