//! Sets a stored finding up, and answers its queries.

use mongodb::bson::rawdoc;
use serde::Deserialize;
use serde_json::Value;

use super::database::{ScratchCollection, row_key};
use super::setup::Setup;
use crate::engine::{Finding, REFERENCE, RUNS};
use crate::mongo::json;
use crate::mongo::key::{Key, integer};
use crate::mongo::query::{MongoQuery, Operation};
use crate::subject::{Answer, Fault};

impl ScratchCollection {
    pub(super) async fn answers_of(
        &mut self,
        finding: &Finding,
    ) -> Result<Vec<Answer<Key>>, Fault> {
        let read = |list: &str, entries: &[Value]| {
            let read = |(at, entry)| {
                MongoQuery::deserialize(entry)
                    .map(|query| MongoQuery {
                        equality: finding.equality,
                        ..query
                    })
                    .map_err(|cause| Fault::Lost(format!("entry {} of `{list}`: {cause}", at + 1)))
            };
            entries
                .iter()
                .enumerate()
                .map(read)
                .collect::<Result<Vec<_>, _>>()
        };
        let (warm_up, queries) = (
            read("warm_up", &finding.warm_up)?,
            read("queries", &finding.queries)?,
        );
        let setup = Setup::deserialize(&finding.setup)
            .map_err(|cause| Fault::Lost(format!("`setup`: {cause}")))?;
        match self.create(setup).await {
            Ok(None) => {}
            // A case that ends in a fault is written down before the server has refused its part.
            Ok(Some(_)) if finding.is_about(RUNS) => {}
            Ok(Some(cause)) | Err(Fault::Refused(cause) | Fault::Unknown(cause)) => {
                return Err(Fault::Lost(format!(
                    "MongoDB {} refuses the set-up: {cause}",
                    self.version
                )));
            }
            Err(fault) => return Err(fault),
        }
        for query in &warm_up {
            match self.answer(query).await {
                Ok(_) | Err(Fault::Refused(_) | Fault::Unknown(_)) => {}
                Err(fault) => return Err(fault),
            }
        }

        let mut answers = Vec::new();
        for (at, query) in queries.iter().enumerate() {
            let is_count = at == 0
                && finding.is_about("count")
                && matches!(query.operation, Operation::Aggregate(_));
            let answer = match &self.reference {
                _ if at == 0 || !finding.is_about(REFERENCE) => self.answer(query).await?,
                Some(_) => self.ask_the_reference(query).await?,
                None => finding
                    .stored_answer(|row| stored_row(row, finding))
                    .map_err(Fault::Lost)?,
            };
            answers.push(match answer {
                any if finding.is_about(RUNS) || finding.equality.is_some() => any,
                Answer::Count(count) => Answer::Count(count),
                // A pipeline that counts gives one document with one number, or none for zero.
                Answer::Rows(rows) if is_count => {
                    let count = rows.ids.first().map_or(Some(0), |row| {
                        row.fields()
                            .iter()
                            .filter(|(name, _)| *name != "_id")
                            .find_map(|(_, value)| integer(value))
                    });
                    Answer::Count(
                        count
                            .ok_or_else(|| Fault::Lost("query 1 must give a count".into()))?
                            .unsigned_abs(),
                    )
                }
                rows => {
                    let keys = rows
                        .ids()
                        .iter()
                        .map(|id| row_key(id).map(key))
                        .collect::<Option<_>>();
                    Answer::Rows(keys.ok_or_else(|| {
                        Fault::Lost(format!(
                            "query {} gives a document without an integer `k`",
                            at + 1
                        ))
                    })?)
                }
            });
        }
        Ok(answers)
    }
}

/// One form for a row key, whatever type of number a file has given it.
fn key(k: i64) -> Key {
    Key::new(&rawdoc! { "k": k })
}

fn stored_row(row: &Value, finding: &Finding) -> Option<Key> {
    match finding.equality {
        Some(equality) => Some(Key::whole(json::read_document(row).ok()?, equality)),
        None => row.as_i64().map(key),
    }
}
