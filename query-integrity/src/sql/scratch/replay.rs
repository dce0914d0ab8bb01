//! Sets a stored finding up, and answers its queries.

use serde_json::Value as Json;

use super::promises::Rollback;
use super::reference::Reference;
use super::row::ResultRow;
use super::script::{Action, BEGIN, ROLLBACK, Reading, Script};
use super::workspace::Workspace;
use crate::engine::{Finding, REFERENCE, RUNS, Role};
use crate::sql::dialect::errors::is_about_a_value;
use crate::sql::{Dialect, Engine};
use crate::subject::{Answer, Fault, without_values};

pub(super) async fn replay<E: Engine>(
    workspace: &mut Workspace<E>,
    reference: Option<&mut Reference<E>>,
    finding: &Finding,
) -> Result<Vec<Answer<ResultRow>>, Fault> {
    if !finding.is_about(REFERENCE) {
        return answers(workspace, finding, None).await;
    }
    let mut both = answers(workspace, finding, Some(0)).await?;
    let Some(reference) = reference else {
        both.push(
            finding
                .stored_answer(|row| ResultRow::from_json(row, finding.equality))
                .map_err(Fault::Lost)?,
        );
        return Ok(both);
    };
    reference.loaded = None;
    let theirs = answers(&mut reference.workspace, finding, Some(1)).await;
    both.extend(
        theirs.map_err(|fault| Fault::Lost(format!("the reference: {}", fault.into_message())))?,
    );
    Ok(both)
}

/// All the answers, or `only` the one at that position.
async fn answers<E: Engine>(
    workspace: &mut Workspace<E>,
    finding: &Finding,
    only: Option<usize>,
) -> Result<Vec<Answer<ResultRow>>, Fault> {
    workspace
        .clear()
        .await
        .map_err(|fault| Fault::Lost(fault.into_message()))?;
    // A file may hold any statement. On a server, a transaction takes back whatever it does.
    let rolls_back = workspace.rollback == Rollback::RowsAndTables;
    let connection = &mut workspace.connection;
    let is_shared = connection.dialect.profile().is_shared;
    let is_a_server = is_shared && connection.is_the_dialects_own().await;
    // Another engine has a database of its own, and may lack the savepoints that a write needs.
    let has_writes = finding
        .warm_up
        .iter()
        .chain(&finding.queries)
        .any(|entry| entry == BEGIN);
    let has_begun =
        (is_a_server || is_shared && rolls_back && !has_writes) && connection.accepts(BEGIN).await;
    if is_a_server && !has_begun {
        return Err(Fault::Lost(
            "it is not safe to replay without `BEGIN`, which failed".to_owned(),
        ));
    }
    let answers = run(workspace, finding, only, has_begun).await;
    // After a crash there is nothing to roll back, and nothing to drop either.
    if has_begun && (workspace.connection.accepts(ROLLBACK).await || workspace.connection.is_down())
    {
        workspace.forget();
    }
    answers
}

async fn run<E: Engine>(
    workspace: &mut Workspace<E>,
    finding: &Finding,
    only: Option<usize>,
    has_begun: bool,
) -> Result<Vec<Answer<ResultRow>>, Fault> {
    let dialect = workspace.connection.dialect;
    let mut neighbours = Vec::new();
    if let Some(query) = dialect.profile().neighbours {
        match workspace.connection.ask(query).await {
            Ok(rows) => neighbours.extend(rows.iter().flatten().map(|name| name.text().to_owned())),
            // An engine that only borrows the dialect may have no other database.
            Err(_) if !workspace.connection.is_the_dialects_own().await => {}
            Err(fault) => {
                let cause = fault.into_message();
                return Err(Fault::Lost(format!(
                    "it is not safe to replay without `{query}`, which failed: {cause}"
                )));
            }
        }
    }
    let read = |key, list| {
        statements(dialect, &neighbours, key, list, has_begun, finding.format).map_err(Fault::Lost)
    };
    let setup = finding
        .setup
        .as_array()
        .ok_or_else(|| Fault::Lost("`setup` must be a list of SQL statements".to_owned()))?;
    let (setup, warm_up, queries) = (
        read("setup", setup)?,
        read("warm_up", &finding.warm_up)?,
        read("queries", &finding.queries)?,
    );
    let at = |place: &str, fault: Fault| match fault.is_bug() {
        true => fault,
        false => Fault::Lost(format!("{place}: {}", fault.message())),
    };
    for (place, action) in setup {
        let done = workspace.execute(action.text().into_owned()).await;
        done.map_err(|fault| at(&place, fault))?;
        note_what_to_undo(workspace, &action.text());
    }
    for (place, action) in warm_up {
        match workspace
            .run(&Script::new(
                vec![(action.clone(), Role::Run)],
                Reading::Nothing,
            ))
            .await
        {
            Ok(_) => note_what_to_undo(workspace, &action.text()),
            // It may have been refused when it was found, too.
            Err(fault) if fault.is_skipped() => {}
            Err(fault) => return Err(at(&place, fault)),
        }
    }
    let mut answers = Vec::new();
    for (number, range) in finding.scripts().into_iter().enumerate() {
        if only.is_some_and(|only| only != number) {
            continue;
        }
        let reading = match finding.equality {
            _ if finding.is_about(RUNS) => Reading::Nothing,
            _ if finding.counts_at(number) => Reading::Count,
            Some(equality) => Reading::Whole(equality),
            None => Reading::Keys,
        };
        let place = &queries[range.start].0;
        let steps = range.map(|at| (queries[at].1.clone(), finding.role(at)));
        let script = Script::new(steps.collect(), reading);
        answers.push(match workspace.run(&script).await {
            Ok(answer) => {
                if let Some(statement) = script.query() {
                    note_what_to_undo(workspace, &statement.sql);
                }
                answer
            }
            // It took a second route to show that this error is a bug.
            Err(Fault::Unknown(message))
                if (finding.fault.as_ref()).is_some_and(|then| {
                    without_values(&then.message) == without_values(&message)
                }) =>
            {
                return Err(Fault::Internal(message));
            }
            // The engine has run the statement, and found a fault with a value.
            Err(Fault::Refused(message))
                if reading == Reading::Nothing && is_about_a_value(&message) =>
            {
                Answer::Count(0)
            }
            Err(fault) => return Err(at(place, fault)),
        });
    }
    Ok(answers)
}

/// A file has only the text of a statement, so its first words must tell what it has made.
fn note_what_to_undo<E: Engine>(workspace: &mut Workspace<E>, statement: &str) {
    let words = statement.split([' ', '(']).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.take(4));
    match words[..] {
        ["CREATE", "TABLE", name, ..] | ["CREATE", "VIRTUAL", "TABLE", name] => {
            workspace.has_created(name)
        }
        ["CREATE", "VIEW", name, ..] => workspace.undoing.push(format!("DROP VIEW {name}")),
        _ => (workspace.undoing).extend((workspace.connection.dialect.profile().undo)(&words)),
    }
}

/// The statements of the list called `key`, each after its place in the file. Where the replay
/// `has_begun` a transaction, those of the file become savepoints.
fn statements(
    dialect: Dialect,
    neighbours: &[String],
    key: &str,
    list: &[Json],
    has_begun: bool,
    format: u64,
) -> Result<Vec<(String, Action)>, String> {
    let read = |(at, entry): (usize, &Json)| {
        let place = format!("entry {} of `{key}`", at + 1);
        let check = dialect.profile().integrity_check;
        let action = match entry.as_str().map(str::trim) {
            Some(BEGIN) if format > 1 && has_begun => Action::plain("SAVEPOINT write"),
            Some(ROLLBACK) if format > 1 && has_begun => Action::plain("ROLLBACK TO write"),
            Some(ROLLBACK) if format > 1 => Action::Rollback,
            Some(sql) if !sql.is_empty() => match (dialect.profile().escape)(sql, neighbours) {
                Some(word) => {
                    return Err(format!(
                        "{place}: `{word}` would reach beyond scratch space"
                    ));
                }
                None if sql == BEGIN => Action::Begin,
                None => check
                    .filter(|check| check.eq_ignore_ascii_case(sql))
                    .map_or_else(|| Action::plain(sql), Action::CheckIntegrity),
            },
            _ => return Err(format!("{place} must be a SQL statement, not {entry}")),
        };
        Ok((place, action))
    };
    list.iter().enumerate().map(read).collect()
}
