//! The relations for whole statements that an adapter generates: every way to run a query gives the
//! same values, and every way to make a write leaves the same rows.

use std::rc::Rc;

use super::check::{Check, Query};
use super::definition::{Definition, Draw, DrawInput, Given};
use super::law::Law;
use crate::expr::Expr;
use crate::subject::{Abilities, Ask, Fault, InputKind, Options, Route, StatementKind};

pub(super) struct Statements(pub(super) StatementKind);

impl Definition for Statements {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        let need = "to be `Sql::scratch` or `Mongo::scratch`";
        (!abilities.statements.contains(&self.0)).then_some(need)
    }

    fn takes_whole_lists(&self) -> bool {
        true
    }

    /// A write has a condition of its own, since it is about one table of the case.
    fn operands(&self, draw: &mut Draw) -> Option<Vec<Expr>> {
        Some(vec![match self.0 {
            StatementKind::Write => Expr::All,
            _ => draw.first_or_all(),
        }])
    }

    fn options(&self, _: &mut Draw, input: &mut DrawInput) -> Result<Options, Fault> {
        Ok(Options {
            statement: Some(input(InputKind::Statement(self.0))?),
            ..Options::default()
        })
    }

    fn checks(&self, given: &Given) -> Vec<Check> {
        let query = |role, ask| {
            Query::new(role, given.operands[0].clone())
                .with(given.options.clone())
                .asking(ask)
        };
        let (main, law) = match self.0 {
            StatementKind::Order => (query("A", Ask::Sorted), Law::Sequence),
            StatementKind::Write => (query("the outcome of a write", Ask::Rows), Law::Same),
            StatementKind::Values | StatementKind::Groups => (query("A", Ask::Rows), Law::Same),
        };
        let by_route = |name: &Rc<str>| {
            let other = main.clone().by(Route::Named(name.clone()));
            Check::new(law, [main.clone(), other])
        };
        let mut checks: Vec<_> = given.routes.iter().map(by_route).collect();
        if self.0 == StatementKind::Write {
            let before = query("the table before", Ask::BeforeWrite);
            let unchanged = [
                query("the table after a rollback", Ask::AfterRollback),
                query("the table after a refused write", Ask::AfterRefusal),
            ];
            checks.extend(unchanged.map(|after| Check::new(Law::Same, [before.clone(), after])));
        }
        checks
    }
}
