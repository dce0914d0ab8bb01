//! The varieties of SQL. Each has a folder, with all that is particular to it: its templates,
//! catalogue queries, lexer, routes and errors. The rest of the crate reads its `Profile`.

mod audit;
mod catalog;
pub(super) mod errors;
mod mysql;
mod postgres;
mod profile;
pub(super) mod sqlite;

pub(super) use self::audit::Auditor;
pub(crate) use self::catalog::Memo;
use self::catalog::{Ask, cell};
pub(super) use self::catalog::{Definitions, Table};
use self::profile::{Existing, Hints, Profile};
pub(super) use self::profile::{Liberty, PlannerRoute, Settings};
use crate::subject::Fault;

/// A variety of SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// SQLite's, in which a value of any type may be used anywhere.
    Sqlite,
    /// PostgreSQL's, and the one to choose for an engine that checks types.
    Postgres,
    /// That of MySQL and MariaDB. It works only with scratch tables: existing tables cannot be
    /// checked.
    MySql,
}

/// Why a dialect without [`Existing`] is refused on the user's data.
pub(crate) const ONLY_HUNTS: &str = "an existing MySQL or MariaDB database cannot be checked. \
    `hunt` and `Sql::scratch` look for bugs in the server itself";

impl Dialect {
    /// In the order of the variants.
    pub(super) const ALL: [Self; 3] = [Self::Sqlite, Self::Postgres, Self::MySql];

    pub(super) fn profile(self) -> &'static Profile {
        match self {
            Self::Sqlite => &sqlite::PROFILE,
            Self::Postgres => &postgres::PROFILE,
            Self::MySql => &mysql::PROFILE,
        }
    }

    /// The dialect of this name, in any letter case.
    pub(crate) fn named(name: &str) -> Option<Self> {
        (Self::ALL.into_iter()).find(|dialect| dialect.profile().name.eq_ignore_ascii_case(name))
    }

    pub(super) fn existing(self) -> &'static Existing {
        (self.profile().existing.as_ref())
            .expect("no other dialect gets a connection to the user's data")
    }

    /// The file of the templates that all dialects share, and then its own.
    pub(super) fn templates(self) -> [&'static str; 2] {
        [include_str!("templates.txt"), self.profile().templates]
    }

    /// Says which of a table's indexes `error`, a sign of damage, comes from, if that can be known.
    pub(super) async fn damaged_indexes(
        self,
        ask: &mut impl Ask,
        table: &Table,
        error: &str,
    ) -> Vec<String> {
        match self {
            Self::Sqlite => sqlite::catalog::damaged_indexes(ask, table, error).await,
            Self::Postgres => {
                let names = Vec::from_iter(table.indexes.iter().map(|index| index.name.clone()));
                postgres::catalog::damaged_indexes(ask, &names, error).await
            }
            Self::MySql => Vec::new(),
        }
    }

    /// Reads how the view `table` is defined.
    pub(super) async fn definitions(
        self,
        ask: &mut impl Ask,
        table: &Table,
    ) -> Result<Definitions, Fault> {
        match self {
            Self::Sqlite => sqlite::catalog::definitions(ask, table).await,
            Self::Postgres => postgres::catalog::definitions(ask, table).await,
            Self::MySql => Err(Fault::Lost(ONLY_HUNTS.to_owned())),
        }
    }

    /// Reads the table or view `name` from the catalogue.
    pub(super) async fn table(
        self,
        ask: &mut impl Ask,
        name: &str,
        memo: &Memo,
    ) -> Result<Table, Fault> {
        let table = match self {
            Self::Sqlite => sqlite::catalog::table(ask, name, memo).await,
            Self::Postgres => postgres::catalog::table(ask, name).await,
            Self::MySql => Err(Fault::Lost(ONLY_HUNTS.to_owned())),
        };
        if let Some(table) = table? {
            return Ok(table);
        }
        let rows = ask(self.existing().listing).await?;
        let of_the_user = rows
            .iter()
            .filter(|row| cell(row, 1).integer() == Some(1) && cell(row, 2).text() != "catalogue");
        let others: Vec<_> = of_the_user
            .take(30)
            .map(|row| cell(row, 0).text())
            .collect();
        let others = if others.is_empty() {
            "none".to_owned()
        } else {
            others.join(", ")
        };
        Err(Fault::Refused(format!(
            "there is no table or view `{name}`; the database has {others}"
        )))
    }
}
