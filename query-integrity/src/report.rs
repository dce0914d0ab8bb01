//! The text of a failure.

use std::fmt::{self, Debug, Display};

use crate::subject::{Answer, Layout};
use crate::text::debug;
pub(crate) use crate::text::{counted, printable};

/// More offending rows than this would bury the queries.
const MOST_ROWS: usize = 10;
/// Of a longer walk, the requests at both ends are shown, and those that brought an offending row.
const MOST_REQUESTS: usize = 6;
const REQUESTS_AT_AN_END: usize = 2;
const MOST_HISTORY: usize = 30;
const MOST_DATA_LINES: usize = 200;
/// The column of row counts does not move right for a query that is longer than this.
const WIDEST_QUERY: usize = 72;

/// Everything that is said about one failure.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    /// The test's name.
    pub(crate) title: String,
    pub(crate) headline: String,
    pub(crate) queries: Vec<QueryLine>,
    /// The offending rows, or the error.
    pub(crate) evidence: Option<String>,
    pub(crate) data: Option<String>,
    /// The queries that must run first for the failure to show.
    pub(crate) history: Vec<String>,
    pub(crate) footer: Vec<String>,
    /// For a list, or a case with writes: the steps of the history, which then stand for it. The
    /// report is laid out as numbered steps.
    pub(crate) steps: Option<Vec<QueryLine>>,
    /// What starts a comment, if the report is to be a script for the engine's shell.
    pub(crate) comment: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct QueryLine {
    pub(crate) label: String,
    pub(crate) text: String,
    /// How many rows it found.
    pub(crate) outcome: String,
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = match (self.comment, &self.steps) {
            (Some(comment), _) => self.as_script(comment),
            (None, Some(steps)) => self.as_steps(steps),
            (None, None) => self.as_table(),
        };
        f.write_str(lines.join("\n").trim_end())
    }
}

impl Report {
    /// People read from `A` to what was made of it.
    fn queries_to_read(&self) -> Vec<&QueryLine> {
        let mut queries = Vec::from_iter(&self.queries);
        queries.sort_by_key(|line| line.label != "A");
        queries
    }

    fn as_table(&self) -> Vec<String> {
        let width = |text: &String| text.chars().count();
        let label_width = self
            .queries
            .iter()
            .map(|query| width(&query.label))
            .max()
            .unwrap_or(0);
        let text_widths = self.queries.iter().map(|query| width(&query.text));
        let text_width = text_widths
            .filter(|&width| width <= WIDEST_QUERY)
            .max()
            .unwrap_or(0);

        let mut body = Vec::new();
        for QueryLine {
            label,
            text,
            outcome,
        } in self.queries_to_read()
        {
            body.push(format!(
                "{label:label_width$}  {text:text_width$}   {outcome}"
            ));
        }
        body.extend(self.evidence.clone());
        if !self.history.is_empty() {
            body.push(
                "\nonly after these queries on the same data, so suspect a stale cache:".to_owned(),
            );
            body.extend(
                self.history
                    .iter()
                    .take(MOST_HISTORY)
                    .map(|query| format!("  {query}")),
            );
            body.extend(more(self.history.len(), MOST_HISTORY).map(|more| format!("  {more}")));
        }
        if let Some(data) = &self.data {
            let shown: Vec<_> = data.lines().take(MOST_DATA_LINES).collect();
            body.push(format!("\ndata: {}", shown.join("\n")));
            body.extend(
                more(data.lines().count(), MOST_DATA_LINES).map(|more| format!("{more} lines")),
            );
        }
        body.push(format!("\n{}", self.footer.join("\n")));

        let mut lines = vec![format!("{}: {}\n", self.title, self.headline)];
        lines.extend(body.iter().map(|text| prefixed(" ", text)));
        lines
    }

    /// Numbered steps from an empty system to the failure, and then what is wrong.
    fn as_steps(&self, history: &[QueryLine]) -> Vec<String> {
        let load = self.data.as_ref().map(|data| {
            let shown = data.lines().take(MOST_DATA_LINES).map(str::to_owned);
            let shown = shown.chain(
                more(data.lines().count(), MOST_DATA_LINES).map(|more| format!("{more} lines")),
            );
            QueryLine {
                label: "load".to_owned(),
                text: Vec::from_iter(shown).join("\n"),
                outcome: String::new(),
            }
        });
        let steps: Vec<_> = load.iter().chain(history).chain(&self.queries).collect();
        let width = steps
            .iter()
            .map(|step| step.label.chars().count())
            .max()
            .unwrap_or(0);
        let mut lines = vec![format!("{}: {}\n", self.title, self.headline)];
        for (
            number,
            QueryLine {
                label,
                text,
                outcome,
            },
        ) in (1..).zip(steps)
        {
            let start = format!("{number:>3}. {label:width$}  ");
            let mut margins = [start.clone()]
                .into_iter()
                .chain(std::iter::repeat(" ".repeat(start.chars().count())));
            let outcome = (!outcome.is_empty()).then(|| format!("-> {outcome}"));
            lines.extend(
                text.lines()
                    .chain(outcome.as_deref())
                    .map(|line| margins.next().unwrap_or_default() + line),
            );
        }
        for part in self.evidence.iter().chain([&self.footer.join("\n")]) {
            lines.push(format!("\n{}", prefixed(" ", part)));
        }
        lines
    }

    /// Only the statements are not comments, so the whole report can be pasted.
    fn as_script(&self, comment: &str) -> Vec<String> {
        let note = |text: &str| prefixed(comment, text);
        let mut lines = vec![note(&format!("{}: {}", self.title, self.headline))];
        lines.extend(self.evidence.as_deref().map(note));
        lines.push(String::new());
        lines.extend(
            self.data
                .iter()
                .filter(|data| !data.is_empty())
                .map(|data| format!("{}\n", data.trim_end())),
        );
        if !self.history.is_empty() {
            lines.push(note("it shows only after these queries:"));
            lines.push(format!("{}\n", self.history.join("\n")));
        }
        for QueryLine {
            label,
            text,
            outcome,
        } in self.queries_to_read()
        {
            lines.extend([note(&format!("{label}: {outcome}")), text.clone()]);
        }
        lines.push(String::new());
        lines.extend(self.footer.iter().map(|line| note(line)));
        lines
    }
}

/// `text` with `prefix` before each line, whatever a shell may take for the end of one.
fn prefixed(prefix: &str, text: &str) -> String {
    let lines = text.split(['\n', '\r', '\u{2028}', '\u{2029}']);
    let lines = lines.map(|line| {
        if line.is_empty() {
            String::new()
        } else {
            format!("{prefix} {}", line.trim_end())
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn more(total: usize, shown: usize) -> Option<String> {
    (total > shown).then(|| format!("and {} more", total - shown))
}

pub(crate) fn outcome<Id>(answer: &Answer<Id>) -> String {
    match answer {
        Answer::Count(count) => format!("counts {count}"),
        _ if answer.is_cut_off() => format!("{}, cut off", counted(answer.size(), "row")),
        _ => counted(answer.size(), "row"),
    }
}

/// The same with the rows themselves, page by page, and with the total.
pub(crate) fn whole_outcome<Id: Debug>(answer: &Answer<Id>) -> String {
    let (mut text, mut ids) = (outcome(answer), answer.ids());
    let mut lengths = answer
        .listing()
        .map_or(vec![ids.len()], |listing| listing.pages.clone());
    // Most lists end with an empty page, which says nothing.
    lengths.pop_if(|length| *length == 0);
    if !ids.is_empty() {
        let page = |length: &usize| list(ids.split_off(..*length).unwrap_or_default().iter());
        let pages = lengths
            .iter()
            .take(MOST_ROWS)
            .map(page)
            .chain(more(lengths.len(), MOST_ROWS));
        text += &format!(": {}", Vec::from_iter(pages).join(" | "));
    }
    let total = answer.listing().and_then(|listing| listing.figures.first());
    text.extend(total.map(|figure| format!("; {} is {}", figure.name, figure.said())));
    text
}

/// The requests that an answer took, each after a line break. `offenders` are places in it.
pub(crate) fn requests<Id>(answer: &Answer<Id>, offenders: &[usize]) -> String {
    let all = answer.listing().map_or(&[][..], |it| &it.requests);
    let offenders = &offenders[..offenders.len().min(REQUESTS_AT_AN_END)];
    let (mut text, mut left_out) = (String::new(), 0);
    for (at, request) in all.iter().enumerate() {
        let is_shown = all.len() <= MOST_REQUESTS
            || at.min(all.len() - 1 - at) < REQUESTS_AT_AN_END
            || offenders.iter().any(|row| request.rows.contains(row));
        if !is_shown {
            left_out += 1;
            continue;
        }
        if left_out > 0 {
            text += &format!(
                "\n# {} between",
                counted(std::mem::take(&mut left_out), "page")
            );
        }
        text += &format!("\n{}", request.text);
    }
    text
}

/// Rows of `answers`, one on each line: whole where the subject has them so.
pub(crate) fn whole_rows<Id: Debug>(
    answers: &[Answer<Id>],
    places: &[(usize, usize)],
) -> Vec<String> {
    let row = |&(list, at): &(usize, usize)| {
        answers[list].listing().map_or_else(
            || debug(&answers[list].ids()[at]),
            |listing| (listing.show)(at, Layout::Whole),
        )
    };
    places
        .iter()
        .take(MOST_ROWS)
        .map(row)
        .chain(more(places.len(), MOST_ROWS))
        .collect()
}

/// The first few of `rows`.
pub(crate) fn list<'a, Id: Debug + 'a>(rows: impl ExactSizeIterator<Item = &'a Id>) -> String {
    let more = more(rows.len(), MOST_ROWS);
    let shown: Vec<_> = rows.take(MOST_ROWS).map(debug).chain(more).collect();
    if shown.is_empty() {
        "none".to_owned()
    } else {
        shown.join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_break_out_of_a_comment() {
        let report = Report {
            evidence: Some("a\nDROP TABLE t;\rb".to_owned()),
            comment: Some("--"),
            ..Report::default()
        };
        assert!(
            report
                .to_string()
                .split(['\n', '\r'])
                .all(|line| line.starts_with("--")),
            "{report}"
        );
    }
}
