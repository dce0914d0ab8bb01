//! Reads a plan from any engine that has `EXPLAIN`.

use super::workspace::Workspace;
use crate::sql::select::Statement;
use crate::sql::{Engine, Value};

/// The most words of a plan that are kept. It stands on one line of a report.
const MOST_WORDS: usize = 30;

#[derive(Clone, Copy)]
pub(super) enum Plans {
    OfTheDialect,
    /// The engine only borrows the dialect. It is asked with these words.
    InAnyForm(&'static str),
}

impl<E: Engine> Workspace<E> {
    pub(super) async fn plan(&mut self, query: &Statement, plans: Plans) -> Option<String> {
        let Plans::InAnyForm(explain) = plans else {
            return self.connection.explain(query).await;
        };
        let rows = self.connection.ask(&query.explained(explain)).await.ok()?;
        let outline = outline(rows.iter().flatten().map(Value::text), &query.sql);
        (!outline.is_empty()).then_some(outline)
    }
}

/// The words of a plan that are the engine's own choice, each once. The rest repeats the query or
/// gives estimates, and would make every plan a new one.
fn outline<'a>(plan: impl Iterator<Item = &'a str>, query: &str) -> String {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
    }
    let (asked, mut own) = (Vec::from_iter(words(query)), Vec::new());
    // A step is named at the start of its line, and its details follow a sign.
    let lines = plan
        .flat_map(str::lines)
        .map(|line| line.trim_start_matches(|letter: char| !letter.is_alphabetic()));
    let steps = lines.filter_map(|line| line.split(['(', '[', '=', ':']).next());
    for word in steps.flat_map(words) {
        let is_a_name = word.len() > 1 && !word.contains(|letter: char| letter.is_ascii_digit());
        if is_a_name
            && !own.contains(&word)
            && !asked.iter().any(|it| it.eq_ignore_ascii_case(word))
        {
            own.push(word);
        }
    }
    own[..own.len().min(MOST_WORDS)].join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plans_differ_by_their_steps_and_not_by_their_details() {
        let read =
            |plan: &str| outline([plan].into_iter(), "SELECT k FROM t0 WHERE lower(c0) = 'a'");
        let scan = read("FilterExec: lower(c0) = Utf8(a)\n  Scan t0 (rows=20)");
        assert_eq!(scan, "FilterExec Scan");
        assert_eq!(
            scan,
            read("│ FilterExec │\n│ lower(c0) │\n│ Scan │\n│ ~3 │")
        );
        assert_ne!(scan, read("FilterExec\n  IndexScan i0"));
    }
}
