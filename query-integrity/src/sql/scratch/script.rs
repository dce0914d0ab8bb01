//! The statements that give one answer. A check and a replay run them in the same way.

use std::borrow::Cow;

use super::refusals::Ingredients;
use super::row::ResultRow;
use super::workspace::Workspace;
use crate::engine::{Equality, Role};
use crate::sql::Engine;
use crate::sql::connection::Reply;
use crate::sql::select::{self, Statement};
use crate::subject::{Answer, Fault};

pub(super) const BEGIN: &str = "BEGIN";
pub(super) const ROLLBACK: &str = "ROLLBACK";

pub(crate) struct Script {
    pub(super) steps: Vec<(Action, Role)>,
    pub(super) reading: Reading,
    pub(super) on: Tables,
    /// Those that are blamed if it is refused.
    pub(super) ingredients: Ingredients,
    pub(super) writes: bool,
}

#[derive(Clone)]
pub(super) enum Action {
    Send(Statement),
    Begin,
    Rollback,
    /// A step in taking back a write that no `ROLLBACK` would.
    Restore(String),
    /// With the dialect's query for that.
    CheckIntegrity(&'static str),
}

/// What the rows of a script's answer are taken as.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Keys,
    Count,
    Whole(Equality),
    Nothing,
}

/// Whose tables a script is about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tables {
    Loaded,
    PlainCopy,
    Reference,
}

impl Action {
    pub(super) fn plain(sql: impl Into<String>) -> Self {
        Self::Send(Statement::new(sql.into(), None))
    }

    pub(super) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Send(statement) => statement.text(),
            Self::Begin => BEGIN.into(),
            Self::Rollback => ROLLBACK.into(),
            Self::Restore(statement) => statement.into(),
            Self::CheckIntegrity(query) => (*query).into(),
        }
    }
}

impl Script {
    pub(super) fn new(steps: Vec<(Action, Role)>, reading: Reading) -> Self {
        Self {
            steps,
            reading,
            on: Tables::Loaded,
            ingredients: Vec::new(),
            writes: false,
        }
    }

    /// The query whose plan says how the script gets its answer. A write has none.
    pub(super) fn query(&self) -> Option<&Statement> {
        match &self.steps[..] {
            [(Action::Send(query), _)] if self.on != Tables::Reference => Some(query),
            _ => None,
        }
    }
}

impl<E: Engine> Workspace<E> {
    pub(super) async fn run(&mut self, script: &Script) -> Result<Answer<ResultRow>, Fault> {
        if self.is_spoiled {
            return Err(Fault::Refused(
                "an earlier write could not be taken back".to_owned(),
            ));
        }
        let mut outcome = Ok(Vec::new());
        for (action, role) in &script.steps {
            if outcome.is_err() && *role != Role::Undo {
                continue;
            }
            let reply = self.act(action).await;
            self.is_spoiled |= reply.is_err() && matches!(action, Action::Restore(_));
            outcome = outcome.and_then(|rows| match (role, reply) {
                (Role::Answer, reply) => reply,
                (Role::Refused, Ok(_)) => Err(Fault::Refused("the write was accepted".to_owned())),
                (Role::Refused, Err(fault)) if fault.is_skipped() => Ok(rows),
                (_, reply) => reply.map(|_| rows),
            });
        }
        select::answer(
            outcome?,
            script.reading == Reading::Count,
            |row| match script.reading {
                Reading::Whole(equality) => Some(ResultRow::whole(row, equality)),
                Reading::Keys | Reading::Count => row.first()?.integer().map(ResultRow::Key),
                Reading::Nothing => Some(ResultRow::Key(0)),
            },
        )
    }

    async fn act(&mut self, action: &Action) -> Reply {
        if let Action::CheckIntegrity(query) = action {
            return self.check_integrity(query).await.map(|()| Vec::new());
        }
        self.is_in_transaction |= matches!(action, Action::Begin);
        let rows = self.ask(&action.text()).await?;
        self.is_in_transaction &= !matches!(action, Action::Rollback);
        Ok(rows)
    }
}
