//! Asks an engine about a stored finding.

use serde_json::Value;

use super::{Finding, REFERENCE, RUNS, Scratch};
use crate::expr::Op;
use crate::relation::{Law, Relation, Verdict};
use crate::runner::Session;
use crate::subject::{Answer, Fault, Gap, Outcome, Why};

/// What a finding that still fails has shown.
pub(crate) struct Wrong {
    pub(crate) headline: String,
    /// The bug that came in place of an answer.
    pub(crate) fault: Option<Fault>,
    pub(crate) got: Vec<Value>,
}

/// A finding that holds gives its answers.
type Replayed = Outcome<Vec<Value>, Wrong>;

impl<S: Scratch> Session<'_, S> {
    /// A finding holds only if all that was in flight with it does.
    pub(crate) fn replay(&mut self, finding: &Finding) -> Replayed {
        let mut replay = |finding| {
            let unchecked = |fault| Outcome::Unchecked(Gap::new("the finding", Why::Failed(fault)));
            self.replay_one(finding).unwrap_or_else(unchecked)
        };
        let mut outcome = replay(finding);
        for other in &finding.also_in_flight {
            outcome = match outcome {
                Outcome::Violated(_) => break,
                so_far => match replay(other) {
                    Outcome::Held(_) => so_far,
                    worse => worse,
                },
            };
        }
        outcome
    }

    /// The error says why the finding could not be checked.
    fn replay_one(&mut self, finding: &Finding) -> Result<Replayed, Fault> {
        let (law, (engine, _)) = (law(finding).map_err(Fault::Lost)?, self.subject().engine());
        if engine != finding.engine {
            return Err(Fault::Lost(format!(
                "this finding is for {}, but the URL is for {engine}",
                finding.engine
            )));
        }
        self.recover().map_err(Fault::Lost)?;
        self.tally.queries += (finding.warm_up.len() + finding.queries.len()) as u64;
        let answers = match self.call(async |subject| subject.replay(finding).await) {
            Ok(_) if law == Law::Runs => return Ok(Outcome::Held(Vec::new())),
            Ok(answers) => counts_where_due(finding, answers).map_err(Fault::Lost)?,
            Err(fault) if fault.is_bug() => {
                return Ok(Outcome::Violated(Wrong {
                    headline: fault.clone().into_message(),
                    fault: Some(fault),
                    got: Vec::new(),
                }));
            }
            Err(fault) => return Err(fault),
        };
        let labels = Vec::from_iter((1..=answers.len()).map(|number| format!("query {number}")));
        let got = self.got(&answers, finding.ordered);
        Ok(match law.verdict(&answers, None) {
            Verdict::Broken(violation) => Outcome::Violated(Wrong {
                headline: violation.describe(&labels).0,
                fault: None,
                got,
            }),
            _ => Outcome::Held(got),
        })
    }
}

/// What must hold between a finding's queries, if it has the right number of them.
fn law(finding: &Finding) -> Result<Law, String> {
    let same = if finding.ordered {
        Law::Sequence
    } else {
        Law::Same
    };
    let law = match finding.is_about(RUNS) {
        true => return Ok(Law::Runs),
        false if finding.is_about(REFERENCE) => same,
        false => match Relation::named(finding.relation.trim())? {
            Relation::Not => Law::Disjoint,
            Relation::Subset => Law::Subset,
            Relation::Partition => Law::Partition,
            Relation::Count => Law::Count,
            Relation::Algebra => {
                let word = finding.connective.as_deref().unwrap_or_default().trim();
                let op = Op::BOTH
                    .into_iter()
                    .find(|op| op.word().eq_ignore_ascii_case(word));
                Law::Joined(op.ok_or("`algebra` needs a `connective` of `and` or `or`")?)
            }
            Relation::Equal
            | Relation::Routes
            | Relation::Values
            | Relation::Groups
            | Relation::Order
            | Relation::Writes => same,
            other => return Err(format!("a finding cannot be about `{other}`")),
        },
    };
    let (wanted, given) = (law.queries(), finding.scripts().len());
    if wanted.contains(&given) {
        return Ok(law);
    }
    let wanted = match wanted.into_inner() {
        (low, high) if low == high => low.to_string(),
        (low, high) => format!("{low} to {high}"),
    };
    Err(format!(
        "`{}` is about {wanted} queries, but `queries` has {given}",
        finding.relation
    ))
}

/// Makes sure that the first answer of `count` is a count, and that no other is.
fn counts_where_due<Id>(
    finding: &Finding,
    answers: Vec<Answer<Id>>,
) -> Result<Vec<Answer<Id>>, String> {
    for (at, answer) in answers.iter().enumerate() {
        match (answer, finding.is_about("count") && at == 0) {
            (Answer::Count(_), true) => {}
            (_, true) => return Err("the first query of `count` must give a count".to_owned()),
            (Answer::Count(_), false) if !finding.is_about(REFERENCE) => {
                return Err(format!("query {} must give rows, not a count", at + 1));
            }
            _ => {}
        }
    }
    Ok(answers)
}
