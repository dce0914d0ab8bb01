//! Has a subject audit its indexes, and turns the damage into evidence.

use super::{Audit, Audited, Damage, Depth, Part};
use crate::relation::Relation;
use crate::report::QueryLine;
use crate::runner::{Evidence, Extension, Session, Worth};
use crate::subject::{Fault, Gap};

/// A longer row would bury the rest of the report.
const LONGEST_ROW: usize = 200;

/// What the runner does for a subject on existing data beyond its usual work.
pub(crate) struct OnExisting;

impl<S: Audited> Extension<S> for OnExisting {
    fn incidents(&self, session: &mut Session<S>) -> Vec<Evidence> {
        let bugs = session.take_bugs().into_iter();
        bugs.map(|(_, evidence)| evidence).collect()
    }

    fn plan(&self, session: &mut Session<S>, query: S::Query) -> Option<String> {
        session.explain(query)
    }
}

impl<S: Audited> Session<'_, S> {
    pub(crate) fn parts(&self) -> Vec<Part> {
        self.subject().parts()
    }

    pub(crate) fn gaps(&self) -> Vec<Gap> {
        self.subject().gaps()
    }

    /// Audits the part at this place in [`parts`](Self::parts). After an error the session is of no more use.
    pub(crate) fn audit(&mut self, at: usize, depth: Depth) -> Result<Audit, Fault> {
        let mut has_crashed = false;
        loop {
            self.recover().map_err(Fault::Lost)?;
            return match self.call(async |subject| subject.audit(at, depth).await) {
                Ok(audit) => Ok(audit),
                Err(lost @ Fault::Lost(_)) => Err(lost),
                // Someone may have ended the process, so a crash counts only if it happens again.
                Err(Fault::Crashed(_)) if !std::mem::replace(&mut has_crashed, true) => continue,
                Err(fault) if fault.is_bug() => {
                    Ok(Audit::Damaged(Damage::unreadable(fault).into()))
                }
                Err(fault) => Ok(Audit::NotChecked(fault.into())),
            };
        }
    }

    pub(crate) fn evidence_of_damage(&self, part: &Part, damage: Damage) -> Evidence {
        let culprit = match (&part.index, &part.table) {
            (Some(index), _) if damage.rebuild.is_some() => format!("the index {index}"),
            (_, Some(table)) => format!("the table {table}"),
            _ if part.is_the_engines_own => "the file".to_owned(),
            _ => "the table".to_owned(),
        };
        let shorten = |row: &String| match row.char_indices().nth(LONGEST_ROW) {
            Some((end, _)) => format!("{}...", &row[..end]),
            None => row.clone(),
        };
        let error = damage.fault.clone().map(Fault::into_message);
        let lines = damage.rows.iter().map(shorten);
        let lines = Vec::from_iter(lines.chain(error.map(|error| format!("error: {error}"))));
        let mut evidence = Evidence::new(
            format!("{culprit} is damaged: {}", damage.problem),
            lines.join("\n"),
        );
        let report = &mut evidence.report;
        (report.title, report.comment) = (Relation::Indexes.to_string(), self.abilities.comment);
        report.queries.extend(damage.proof.map(|proof| QueryLine {
            label: proof.label.to_owned(),
            text: proof.query,
            outcome: proof.outcome,
        }));
        report.footer.extend(match (damage.rebuild, damage.advice) {
            (Some(rebuild), _) => Some(format!("to rebuild it: {rebuild}")),
            (None, None) => Some("rebuilding an index will not mend this: restore a backup".into()),
            (None, Some(_)) => None,
        });
        report.footer.extend(damage.advice.map(str::to_owned));
        evidence.fault = damage.fault;
        evidence
    }

    /// For a test: the first damage. What was not checked, or not whole, goes to `warnings`.
    pub(crate) fn audit_all(
        &mut self,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Evidence>, String> {
        let mut left_out = Vec::new();
        for (at, part) in self.parts().iter().enumerate() {
            match self.audit(at, Depth::Full).map_err(Fault::into_message)? {
                Audit::Damaged(damage) => return Ok(Some(self.evidence_of_damage(part, *damage))),
                Audit::NotChecked(why) => {
                    left_out.push(format!("left out the {part}: {why}"));
                    continue;
                }
                Audit::Whole(0) => continue,
                Audit::Sampled(extent) => {
                    warnings.push(format!("only sampled the {part}: {extent}"))
                }
                Audit::Whole(_) => {}
            }
            if part.index.is_some() && !part.is_the_engines_own {
                self.tally.record(Worth::Effective);
            }
        }
        if self.tally.effective == 0 {
            left_out.insert(
                0,
                "nothing was checked: there is no index that can be audited".to_owned(),
            );
            return Err(left_out.join("\n  "));
        }
        warnings.extend(left_out);
        Ok(None)
    }
}
