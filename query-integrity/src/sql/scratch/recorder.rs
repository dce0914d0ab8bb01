//! Writes the loaded schema and its queries down, for a finding.

use serde_json::{Value as Json, json};

use super::row::ResultRow;
use super::script::{Action, Reading, Script, Tables};
use super::{Condition, ScratchTables};
use crate::engine::{Equality, Features, Recorder, Role};
use crate::sql::Engine;
use crate::sql::select::Statement;
use crate::subject::{Request, Values};

impl<E: Engine> Recorder for ScratchTables<E> {
    fn record_failed_statement(&self) -> Option<Json> {
        self.workspace
            .failed_statement
            .as_ref()
            .map(|statement| json!(statement))
    }

    fn record_setup(&self) -> Json {
        json!(self.workspace.script)
    }

    fn record_query(&self, script: &Script) -> Vec<(Json, Role)> {
        let has_no_copy =
            script.on == Tables::PlainCopy && matches!(self.loaded().copied, Some(Err(_)));
        match self.record_failed_statement().filter(|_| has_no_copy) {
            Some(failed) => vec![(failed, Role::Answer)],
            None => script.steps.iter().flat_map(entries).collect(),
        }
    }

    fn equality(&self, script: &Script) -> Option<Equality> {
        match script.reading {
            Reading::Whole(equality) => Some(equality),
            Reading::Keys | Reading::Count | Reading::Nothing => None,
        }
    }

    fn record_row(&self, row: &ResultRow) -> Json {
        row.to_json()
    }

    fn features(&self, requests: &[&Request], values: &Values<Condition>) -> Features {
        self.features_of(requests, values)
    }
}

/// One for each statement that is sent for a step.
fn entries((action, role): &(Action, Role)) -> Vec<(Json, Role)> {
    let Action::Send(Statement {
        sql,
        planner: Some(planner),
        ..
    }) = action
    else {
        return vec![(json!(action.text()), *role)];
    };
    let before = planner
        .before
        .iter()
        .map(|setting| (json!(setting), Role::Run));
    let after = planner
        .after
        .iter()
        .map(|setting| (json!(setting), Role::Undo));
    before.chain([(json!(sql), *role)]).chain(after).collect()
}
