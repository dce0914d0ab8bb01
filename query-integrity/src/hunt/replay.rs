//! Asks an engine about a stored finding.

use serde_json::{Value, json};

use super::{Adapter, Finding};
use crate::relation::{Law, Verdict};
use crate::runner::Session;
use crate::subject::{Answer, Fault};

pub(crate) struct Replayed {
    /// What is wrong, or `None` if the relation holds.
    pub(crate) violation: Option<String>,
    pub(crate) got: Vec<Value>,
}

pub(crate) fn replay<S: Adapter>(
    session: &mut Session<S>,
    finding: &Finding,
) -> Result<Replayed, String> {
    if finding.engine != session.subject.engine() {
        return Err(format!(
            "this finding is for {}, but the URL is for {}",
            finding.engine,
            session.subject.engine()
        ));
    }
    let law = finding.law()?;
    let answers = session
        .wait(async |subject| subject.replay(finding).await)
        .map_err(Fault::into_message)?;
    session.tally.queries += (finding.warm_up.len() + finding.queries.len()) as u64;
    let answers = counts_where_due(law, answers)?;
    let violation = match law.verdict(&answers, None) {
        Verdict::Broken(violation) => {
            let labels: Vec<_> = (1..=answers.len())
                .map(|number| format!("query {number}"))
                .collect();
            Some(violation.describe(&labels).0)
        }
        _ => None,
    };
    Ok(Replayed {
        violation,
        got: answers
            .iter()
            .map(|answer| got(answer, |key| *key))
            .collect(),
    })
}

/// Makes sure that the first answer of `count` is a count, and that no other is. A SQL engine
/// gives its count as a row.
fn counts_where_due(law: Law, answers: Vec<Answer<i64>>) -> Result<Vec<Answer<i64>>, String> {
    let check =
        |(index, answer): (usize, Answer<i64>)| match (&answer, law == Law::Count && index == 0) {
            (Answer::Count(_), true) | (Answer::Rows(_), false) => Ok(answer),
            (Answer::Rows(rows), true) => match rows.ids[..] {
                [count] if count >= 0 => Ok(Answer::Count(count.unsigned_abs())),
                _ => Err("the first query of `count` must give a count".to_owned()),
            },
            (Answer::Count(_), false) => {
                Err(format!("query {} must give rows, not a count", index + 1))
            }
        };
    answers.into_iter().enumerate().map(check).collect()
}

/// An entry of `got`.
pub(super) fn got<Id>(answer: &Answer<Id>, key: impl Fn(&Id) -> i64) -> Value {
    match answer {
        Answer::Count(count) => json!(count),
        Answer::Rows(rows) => {
            let mut keys: Vec<_> = rows.ids.iter().map(key).collect();
            keys.sort_unstable();
            json!(keys)
        }
    }
}
