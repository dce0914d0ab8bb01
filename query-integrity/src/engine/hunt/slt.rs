//! Writes a SQL finding as a sqllogictest file, which fails until the bug is fixed.

use serde_json::Value;

use crate::engine::{Finding, REFERENCE, RUNS, Role};

/// The file's text. There is none unless the right answer is known, and fits that format.
pub(super) fn text(finding: &Finding) -> Option<String> {
    let mut text = format!("# {}\n", finding.title.as_deref()?.replace('\n', " "));
    for sql in finding.setup.as_array()?.iter().chain(&finding.warm_up) {
        text += &statement(sql.as_str()?);
    }
    let right = match finding.is_about(RUNS) {
        true => None,
        false => Some(finding.got.get(finding.right?)?),
    };
    // The reference was asked the same as the engine.
    let scripts = finding
        .scripts()
        .into_iter()
        .take(if finding.is_about(REFERENCE) {
            1
        } else {
            usize::MAX
        });
    for at in scripts.flatten() {
        let sql = finding.queries[at].as_str()?;
        match (finding.role(at), right) {
            (Role::Refused, _) => text += &format!("\nstatement error\n{sql}\n"),
            (Role::Answer, Some(right)) => text += &query(sql, right, finding.ordered)?,
            _ => text += &statement(sql),
        }
    }
    Some(text)
}

fn statement(sql: &str) -> String {
    match sql {
        "PRAGMA integrity_check" => format!("\nquery T\n{sql}\n----\nok\n"),
        _ => format!("\nstatement ok\n{sql}\n"),
    }
}

/// `answer` is a count, a list of row keys or a list of whole rows.
fn query(sql: &str, answer: &Value, is_ordered: bool) -> Option<String> {
    fn items(value: &Value) -> &[Value] {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    }
    let letter = |value: &Value| match value {
        Value::Number(number) if number.is_i64() => 'I',
        Value::Number(_) => 'R',
        _ => 'T',
    };
    let types: String = items(answer).first().map_or("I".to_owned(), |row| {
        items(row).iter().map(letter).collect()
    });
    let rows = items(answer)
        .iter()
        .map(|row| items(row).iter().map(cell).collect());
    let mut rows: Vec<Vec<String>> = rows.collect::<Option<_>>()?;
    if !is_ordered {
        rows.sort();
    }
    let rows: String = rows.iter().map(|row| row.join(" ") + "\n").collect();
    Some(format!(
        "\nquery {types} {}\n{sql}\n----\n{rows}",
        if is_ordered { "nosort" } else { "rowsort" }
    ))
}

/// The format has no agreed form for a blob, an infinity, or a text of only spaces.
fn cell(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some("NULL".to_owned()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) if text.is_empty() => Some("(empty)".to_owned()),
        Value::String(text) if !text.trim().is_empty() && !text.contains(char::is_control) => {
            Some(text.clone())
        }
        _ => None,
    }
}
