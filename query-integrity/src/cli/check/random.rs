//! Checks the relations on one table, with random conditions.

use std::time::{Duration, Instant};

use serde_json::json;

use super::Run;
use super::results::{Check, Extent, Results, What};
use crate::cli::target::{Purpose, Target};
use crate::interrupt;
use crate::relation::Relation;
use crate::report::counted;
use crate::runner::{Budget, Caller, Evidence, Plan, Quota, Session, Tally};
use crate::subject::{Fault, Gap, Outcome, Why};

const SHRINKING: Budget = Budget {
    time: Duration::from_secs(30),
    steps: u32::MAX,
};

const WHOSE_FAULT: &str = "damaged data and a bug in the engine look alike here: if a dump of the table, \
loaded into a new database, gives the right answers, it is the data";

/// The cases of one relation, up to its first failure.
struct Cases<'a> {
    quota: Quota,
    /// No case starts after this, so that the later relations get their part of the table's time.
    deadline: Option<Instant>,
    is_out_of_time: bool,
    /// The causes of the faults that other relations have met.
    faults: &'a [String],
    met_a_known_fault: bool,
    evidence: Option<Evidence>,
}

impl Caller for Cases<'_> {
    fn next_case(&mut self, tally: &Tally) -> Option<u64> {
        let is_over = self.evidence.is_some() || self.met_a_known_fault;
        let case = self.quota.next_case(tally).filter(|_| !is_over)?;
        self.is_out_of_time = self.must_stop() || super::is_past(self.deadline);
        (!self.is_out_of_time).then_some(case)
    }

    fn first_seen(&mut self, evidence: &Evidence) -> Result<bool, String> {
        self.met_a_known_fault |=
            (evidence.fault.as_ref()).is_some_and(|fault| self.faults.contains(&fault.cause()));
        Ok(!self.met_a_known_fault && self.evidence.is_none())
    }

    fn conclude(&mut self, evidence: Option<Evidence>) -> Result<(), String> {
        self.evidence = self.evidence.take().or(evidence);
        Ok(())
    }
}

impl<T: Target> Run<'_, T> {
    /// Runs the random checks of each relation on one table. An `Err` ends the whole run.
    pub(super) fn check_at_random(&self, results: &mut Results) -> Result<(), String> {
        self.console
            .progress(&format!("sampling {}", results.title()));
        let is_waiting =
            |check: &Check| !check.is_of_the_audit() && check.why() == Some(&Why::TimeRanOut);
        let mut session = match self.open(&results.object, Purpose::RandomChecks) {
            Ok(session) => session,
            // The filter file may be at fault, so end the run. Otherwise other collections could
            // make it pass.
            Err(fault) if self.source.filters.is_some() && !interrupt::is_requested() => {
                return Err(self.about(results, fault.message()));
            }
            Err(fault) => return self.give_up(results, fault, is_waiting),
        };
        results
            .checks
            .retain(|check| check.what != What::RandomChecks);
        for relation in &self.relations {
            results.set(Check::gap(
                What::Relation(relation.clone()),
                Why::TimeRanOut,
            ));
        }
        let (mut faults, mut cut_short) = (Vec::new(), Vec::new());
        let ended = self
            .relations
            .iter()
            .enumerate()
            .try_for_each(|(at, relation)| {
                self.console
                    .progress(&format!("checking {}: {relation}", results.title()));
                let time = interrupt::time_left() / (self.relations.len() - at) as u32;
                let mut cases = Cases {
                    quota: Quota::new(self.args.cases(), &session),
                    deadline: Instant::now().checked_add(time),
                    is_out_of_time: false,
                    faults: &faults,
                    met_a_known_fault: false,
                    evidence: None,
                };
                let ended = self.check_relation(&mut session, relation, &mut cases, results);
                if cases.is_out_of_time && session.tally.effective > 0 {
                    cut_short.push(relation.to_string());
                }
                let fault = cases.evidence.and_then(|evidence| evidence.fault);
                faults.extend(fault.map(|fault| fault.cause()));
                results.tally.add(std::mem::take(&mut session.tally));
                ended
            });
        let gaps = session.gaps();
        for gap in &gaps {
            self.console
                .remember(self.about(results, &format!("left out {gap}")));
        }
        if !cut_short.is_empty() {
            let what = format!("some cases of {}", cut_short.join(", "));
            results.left_out.push(Gap::new(what, Why::TimeRanOut));
        }
        results.left_out.extend(gaps);
        let closed = session.close();
        self.console.warn(
            closed
                .remarks
                .warnings
                .iter()
                .map(|warning| self.about(results, warning)),
        );
        if let Some(evidence) = closed.failure {
            results.report_reading(&evidence, self.console)?;
        }
        ended.or_else(|error| self.give_up(results, Fault::Lost(error), is_waiting))
    }

    /// `text` with the table's name before it, unless there is only one table.
    fn about(&self, results: &Results, text: &str) -> String {
        match self.is_one_object {
            true => text.to_owned(),
            false => format!("{}: {text}", results.title()),
        }
    }

    fn check_relation(
        &self,
        session: &mut Session<T::Sampled>,
        relation: &Relation,
        cases: &mut Cases,
        results: &mut Results,
    ) -> Result<(), String> {
        let (name, what) = (relation.to_string(), What::Relation(relation.clone()));
        let plan = Plan::new(
            self.seed,
            vec![relation.clone()],
            Plan::DEFAULT_LEAVES,
            &session.abilities,
        );
        let ended = session.search(&plan, SHRINKING, cases);
        cases.is_out_of_time |= ended.is_err() && interrupt::is_requested();

        if let Some(evidence) = &mut cases.evidence {
            evidence.report.title = self.about(results, &name);
            evidence.report.footer.push(WHOSE_FAULT.to_owned());
            evidence.report.footer.push(format!(
                "replay: the same command with --relation {name} --seed {}",
                self.seed.cast_signed()
            ));
            let keys = json!({ "relation": name });
            results.set(Check::report(
                what,
                &results.object,
                evidence,
                keys,
                self.console,
            )?);
            return ended;
        }
        let tally = &session.tally;
        if cases.met_a_known_fault {
            results.repeats += 1;
            results.set(Check::gap(what, Why::Damaged));
        } else if let Some(causes) = tally.why_nothing_held() {
            if ended.is_ok() && !cases.is_out_of_time {
                let causes = Vec::from_iter(causes.lines().map(str::trim)).join("; ");
                results.set(Check::gap(what, Why::Unsupported(causes)));
            }
        } else {
            let outcome = Outcome::Held(Extent::Cases(tally.effective));
            results.set(Check { what, outcome });
            self.say_that_it_held(&name, tally, results);
        }
        ended
    }

    fn say_that_it_held(&self, relation: &str, tally: &Tally, results: &Results) {
        let (held, skipped) = (tally.effective, tally.skipped());
        let record = json!({ "type": "held", "relation": relation, "object": results.object.name, "cases": held, "skipped": skipped });
        if self.is_one_object {
            let mut text = format!("{relation:9} held in {}", counted(held, "case"));
            text.extend((skipped > 0).then(|| format!(", {skipped} skipped")));
            let idle = tally.checks - held - skipped;
            text.extend((idle > 0).then(|| format!(" ({idle} more could not have failed)")));
            self.console.say(&text, record);
            self.console.warn(
                tally
                    .warning()
                    .map(|warning| format!("{relation}: {warning}")),
            );
        } else {
            self.console.record(record);
        }
    }
}
