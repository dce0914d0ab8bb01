//! Tries what the checks rely on beyond an engine's grammar: whole rows, rollbacks and constraints.

use super::script::{BEGIN, ROLLBACK};
use super::template::{Place, Tag, Template};
use super::workspace::Workspace;
use crate::sql::{Engine, Value};
use crate::subject::Fault;

/// A kind of constraint, and how to see whether an engine enforces it.
pub(super) struct Constraint {
    pub(super) name: &'static str,
    /// That of the templates which ask for it.
    tag: Tag,
    /// It is made by an index, after the table.
    is_an_index: bool,
    /// The definition of the only column.
    column: &'static str,
    /// A value that breaks it, in a table that holds 1.
    bad_key: &'static str,
}

pub(super) const CONSTRAINTS: [Constraint; 5] = [
    Constraint {
        is_an_index: true,
        ..Constraint::new("UNIQUE INDEX", Tag::Unique, "k INT", "1")
    },
    Constraint::new("UNIQUE", Tag::Unique, "k INT UNIQUE", "1"),
    Constraint::new("PRIMARY KEY", Tag::PrimaryKey, "k INTEGER PRIMARY KEY", "1"),
    Constraint::new("NOT NULL", Tag::NotNull, "k INT NOT NULL", "NULL"),
    Constraint::new("CHECK", Tag::Check, "k INT CHECK (k > 0)", "0"),
];

impl Constraint {
    const fn new(
        name: &'static str,
        tag: Tag,
        column: &'static str,
        bad_key: &'static str,
    ) -> Self {
        Self {
            name,
            tag,
            is_an_index: false,
            column,
            bad_key,
        }
    }

    pub(super) fn is_asked_for_by(&self, template: &Template) -> bool {
        template.is(self.tag) && (template.place == Place::Index) == self.is_an_index
    }

    /// Succeeds if the engine takes the constraint, and then takes a row that breaks it. Its
    /// optimiser may rightly trust the constraint all the same.
    pub(super) async fn is_ignored<E: Engine>(
        &self,
        workspace: &mut Workspace<E>,
    ) -> Result<(), Fault> {
        workspace.clear().await?;
        create(workspace, "t0", self.column).await?;
        let index = self
            .is_an_index
            .then(|| "CREATE UNIQUE INDEX i0 ON t0(k)".to_owned());
        let inserts = ["1", self.bad_key].map(|key| format!("INSERT INTO t0 VALUES ({key})"));
        for statement in index.into_iter().chain(inserts) {
            workspace.execute(statement).await?;
        }
        Ok(())
    }
}

async fn create<E: Engine>(
    workspace: &mut Workspace<E>,
    table: &str,
    column: &str,
) -> Result<(), Fault> {
    workspace
        .execute(format!("CREATE TABLE {table}({column})"))
        .await?;
    workspace.has_created(table);
    Ok(())
}

pub(super) async fn require_whole_rows<E: Engine>(
    workspace: &mut Workspace<E>,
) -> Result<(), String> {
    let query = "SELECT 1, 'a', NULL";
    let got = match workspace.connection.ask(query).await {
        Ok(rows) => match rows.first().map(Vec::as_slice) {
            Some([one, letter, Value::Null])
                if one.integer() == Some(1) && letter.text() == "a" =>
            {
                return Ok(());
            }
            _ => format!("{rows:?}"),
        },
        Err(fault) => fault.into_message(),
    };
    Err(format!(
        "the engine must return whole rows, with every column, but `{query}` gave: {got}"
    ))
}

/// What an engine's `ROLLBACK` takes back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rollback {
    Nothing,
    Rows,
    RowsAndTables,
}

impl<E: Engine> Workspace<E> {
    /// Sets [`rollback`](Self::rollback), and leaves the workspace empty.
    pub(super) async fn learn_what_rolls_back(&mut self) -> Result<(), String> {
        if let Err(fault) = self.try_to_roll_back().await {
            self.note(&fault, &[]);
        }
        if self.is_in_transaction || self.failed_statement.is_some() || self.clear().await.is_err()
        {
            self.restart(None).await.map_err(Fault::into_message)?;
        }
        Ok(())
    }

    async fn try_to_roll_back(&mut self) -> Result<(), Fault> {
        const CREATE: &str = "CREATE TABLE t1(k INT)";
        create(self, "t0", "k INT").await?;
        self.run_and_roll_back("INSERT INTO t0 VALUES (1)").await?;
        if self.ask("SELECT k FROM t0").await?.is_empty() {
            self.rollback = Rollback::Rows;
            self.has_created("t1");
            self.run_and_roll_back(CREATE).await?;
            self.ask(CREATE).await?;
            self.rollback = Rollback::RowsAndTables;
        }
        Ok(())
    }

    async fn run_and_roll_back(&mut self, statement: &str) -> Result<(), Fault> {
        self.ask(BEGIN).await?;
        self.is_in_transaction = true;
        self.execute(statement.to_owned()).await?;
        self.ask(ROLLBACK).await?;
        self.is_in_transaction = false;
        Ok(())
    }
}
