//! Audits the indexes and the rows of one table.

use serde_json::json;

use super::Run;
use super::results::{Check, Extent, Results, What};
use crate::cli::target::{Purpose, Target};
use crate::engine::{Audit, Damage, Depth, Part};
use crate::interrupt;
use crate::relation::Relation;
use crate::runner::Session;
use crate::subject::{Fault, Outcome, Why};

impl<T: Target> Run<'_, T> {
    /// Audits the parts of a table that earlier rounds have not finished. An `Err` ends the whole
    /// run.
    pub(super) fn audit(&self, results: &mut Results, depth: Depth) -> Result<(), String> {
        self.console
            .progress(&format!("auditing {}", results.title()));
        let mut session = match self.open(&results.object, Purpose::Audit) {
            Ok(session) => session,
            // Failing to open is worth another try in the next round, which `Lost` would prevent.
            Err(Fault::Lost(error)) => {
                return self.give_up(results, Fault::Unknown(error), Check::is_open);
            }
            Err(fault) => return self.give_up(results, fault, Check::is_open),
        };
        let parts = session.parts();
        let ended = self.audit_each(&mut session, parts, results, depth);
        if let Some(evidence) = session.close().failure {
            results.report_reading(&evidence, self.console)?;
            results.explain(&Why::Damaged, |check| check.what == What::Audit);
        }
        ended
    }

    fn audit_each(
        &self,
        session: &mut Session<T::Sampled>,
        parts: Vec<Part>,
        results: &mut Results,
        depth: Depth,
    ) -> Result<(), String> {
        results.list_parts(parts.clone(), &self.skips);
        for (at, part) in parts.into_iter().enumerate() {
            if !results.checks[at].is_due(depth) {
                continue;
            }
            self.console
                .progress(&format!("auditing {}: {part}", results.title()));
            let of_its_table = |check: &Check| {
                check.is_open() && check.part().is_some_and(|other| other.table == part.table)
            };
            let extent = match session.audit(at, depth) {
                Ok(Audit::Whole(rows)) => Extent::Whole(rows),
                Ok(Audit::Sampled(extent)) if depth == Depth::Quick => Extent::Glanced(extent),
                Ok(Audit::Sampled(extent)) => Extent::Sampled(extent),
                // Each further part would wait for the same lock, or find the same change.
                Ok(Audit::NotChecked(why @ (Why::Locked(_) | Why::Changed))) => {
                    results.explain(&why, Check::is_open);
                    return Ok(());
                }
                // Leave it open: the full audit has other methods to try.
                Ok(Audit::NotChecked(Why::Unsupported(_) | Why::NoRights(_)))
                    if depth == Depth::Quick =>
                {
                    continue;
                }
                Ok(Audit::NotChecked(why)) => {
                    results.checks[at] = Check::gap(What::Part(part), why);
                    continue;
                }
                Ok(Audit::Damaged(damage)) => {
                    if damage.rebuild.is_none() {
                        results.explain(&Why::Damaged, of_its_table);
                    }
                    self.report_damage(session, part, *damage, results)?;
                    continue;
                }
                Err(fault) => {
                    let fault = Fault::Lost(format!("at the {part}: {}", fault.message()));
                    if !interrupt::is_requested() {
                        results.checks[at] = Check::gap(What::Part(part), fault.clone());
                    }
                    return self.give_up(results, fault, Check::is_open);
                }
            };
            results.checks[at].outcome = Outcome::Held(extent);
        }
        Ok(())
    }

    fn report_damage(
        &self,
        session: &Session<T::Sampled>,
        mut part: Part,
        damage: Damage,
        results: &mut Results,
    ) -> Result<(), String> {
        part.index.take_if(|_| damage.rebuild.is_none());
        if results
            .checks
            .iter()
            .any(|check| check.part() == Some(&part) && check.is_violated())
        {
            return Ok(());
        }
        let keys = json!({
            "relation": Relation::Indexes.to_string(),
            "index": part.index,
            "rebuild": damage.rebuild,
        });
        let mut evidence = session.evidence_of_damage(&part, damage);
        evidence.report.title = results.title();
        let what = What::Part(part);
        let check = Check::report(what, &results.object, &evidence, keys, self.console)?;
        results.set(check);
        Ok(())
    }
}
