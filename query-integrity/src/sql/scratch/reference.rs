//! A second engine, which is given the statements that the first has accepted.

use std::cell::LazyCell;

use super::row::ResultRow;
use super::script::{Reading, Script};
use super::workspace::Workspace;
use crate::engine::{Equality, Features};
use crate::sql::Engine;
use crate::sql::dialect::Liberty;
use crate::subject::{Answer, Fault};

pub(super) struct Reference<E> {
    pub(super) workspace: Workspace<E>,
    /// The two drivers give values in one form, so that whole rows can be compared.
    has_the_same_values: bool,
    /// Those in which the two engines do differ.
    liberties: Vec<&'static Liberty>,
    /// How loading the present case went. `None` until its first query.
    pub(super) loaded: Option<Result<(), Fault>>,
}

impl<E: Engine> Reference<E> {
    pub(super) async fn open(engine: E, under_test: &mut Workspace<E>) -> Result<Self, String> {
        let dialect = under_test.connection.dialect;
        if engine.dialect() != dialect {
            return Err(format!(
                "the reference must speak the engine's own dialect, which is {}",
                dialect.profile().name
            ));
        }
        let mut workspace = Workspace::open(engine)
            .await
            .map_err(|cause| format!("the reference: {cause}"))?;
        (workspace.learn_what_rolls_back().await)
            .map_err(|cause| format!("the reference: {cause}"))?;
        // Both get the same statements.
        under_test.rollback = under_test.rollback.min(workspace.rollback);
        let mut liberties = Vec::new();
        for liberty in dialect.profile().liberties {
            let ours = under_test.connection.value(liberty.query).await;
            if ours.map(|value| value.text().to_owned())
                != workspace
                    .connection
                    .value(liberty.query)
                    .await
                    .map(|value| value.text().to_owned())
            {
                liberties.push(liberty);
            }
        }
        let every_type = async |workspace: &mut Workspace<E>| {
            let row = workspace
                .connection
                .ask(dialect.profile().every_type)
                .await
                .ok()?
                .pop()?;
            Some(ResultRow::whole(row, Equality::Exact))
        };
        let ours = every_type(under_test).await;
        let has_the_same_values = ours.is_some() && ours == every_type(&mut workspace).await;
        Ok(Self {
            has_the_same_values,
            workspace,
            liberties,
            loaded: None,
        })
    }

    /// Whether the engines may rightly give different answers in a case with `features`.
    pub(super) fn may_differ(&self, reading: Reading, features: impl FnOnce() -> Features) -> bool {
        let features = LazyCell::new(features);
        let has_any = |names: &&[&str]| names.iter().any(|name| features.contains(*name));
        matches!(reading, Reading::Whole(_)) && !self.has_the_same_values
            || (self.liberties.iter()).any(|liberty| liberty.features.iter().all(has_any))
    }

    pub(super) fn warning(&self) -> Option<String> {
        let mut names: Vec<_> = self.liberties.iter().map(|liberty| liberty.name).collect();
        names.extend(
            (!self.has_the_same_values)
                .then_some("whole rows, whose values the two drivers give in different forms"),
        );
        (!names.is_empty()).then(|| {
            format!(
                "not compared with the reference, since engines may differ there: {}",
                names.join("; ")
            )
        })
    }

    /// The reference is not under test, so whatever goes wrong in it counts as a refusal. The first
    /// `statements` of `original` have loaded the case.
    pub(super) async fn run(
        &mut self,
        original: &Workspace<E>,
        statements: usize,
        script: &Script,
    ) -> Result<Answer<ResultRow>, Fault> {
        if self.loaded.is_none() {
            let restarted = self.workspace.restart(None).await;
            restarted
                .map_err(|fault| Fault::Lost(format!("the reference: {}", fault.into_message())))?;
            self.workspace.undoing.clone_from(&original.undoing);
            self.loaded = Some(self.load(&original.script[..statements]).await);
        }
        let answer = match self.loaded.clone() {
            Some(Err(fault)) => Err(fault),
            _ => self.workspace.run(script).await,
        };
        if self.workspace.connection.is_down() {
            self.loaded = None;
        }
        answer.map_err(|fault| match fault {
            Fault::Lost(cause) => Fault::Lost(format!("the reference: {cause}")),
            other => Fault::Refused(other.into_message()),
        })
    }

    async fn load(&mut self, setup: &[String]) -> Result<(), Fault> {
        for statement in setup {
            self.workspace.execute(statement.clone()).await?;
        }
        Ok(())
    }
}
