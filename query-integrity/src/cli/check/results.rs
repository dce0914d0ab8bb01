//! What has been found out about one table, view or collection.
//!
//! Each thing to check starts as a gap, and stays one until a check has come to an end.

use std::fmt;

use serde_json::json;

use super::names::Skips;
use crate::cli::console::Console;
use crate::engine::{Depth, Object, ObjectKind, Part};
use crate::relation::Relation;
use crate::runner::{Evidence, Tally};
use crate::subject::{Fault, Gap, Hindrance, Outcome, Why};

pub(super) struct Results {
    pub(super) object: Object,
    pub(super) checks: Vec<Check>,
    /// What the random checks did not cover.
    pub(super) left_out: Vec<Gap>,
    pub(super) tally: Tally,
    /// How many relations met an error that another had reported.
    pub(super) repeats: u64,
}

pub(super) struct Check {
    pub(super) what: What,
    pub(super) outcome: Outcome<Extent, Failure>,
}

#[derive(Clone, PartialEq)]
pub(super) enum What {
    Part(Part),
    /// Stands for all of the object's parts, until they have been listed.
    Audit,
    Relation(Relation),
    /// Stands for all of the relations, until the random checks begin.
    RandomChecks,
    /// Reading the catalogue or the sample of rows. It is listed only if that meets damage.
    Reading,
}

/// How much was checked.
pub(super) enum Extent {
    /// All of an index or of a table, which has this many rows.
    Whole(u64),
    /// What the text describes.
    Sampled(String),
    /// Like `Sampled`, from a quick audit. A full audit is still due.
    Glanced(String),
    Cases(u64),
}

pub(super) struct Failure {
    pub(super) headline: String,
    pub(super) report: String,
}

impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            What::Part(part) => part.fmt(f),
            What::Audit => f.write_str("indexes"),
            What::Relation(relation) => relation.fmt(f),
            What::RandomChecks => f.write_str("random checks"),
            What::Reading => f.write_str("reading"),
        }
    }
}

impl Check {
    pub(super) fn gap(what: What, why: impl Into<Why>) -> Self {
        Self {
            outcome: Outcome::Unchecked(Gap::new(what.to_string(), why)),
            what,
        }
    }

    /// Prints a failure. `keys` are added to its JSON line.
    pub(super) fn report(
        what: What,
        object: &Object,
        evidence: &Evidence,
        mut keys: serde_json::Value,
        console: &Console,
    ) -> Result<Self, String> {
        keys["object"] = json!(object.name);
        keys["member"] = json!(object.member);
        console.report(evidence, keys)?;
        let outcome = Outcome::Violated(Failure {
            headline: evidence.report.headline.clone(),
            report: evidence.report.to_string(),
        });
        Ok(Self { what, outcome })
    }

    pub(super) fn why(&self) -> Option<&Why> {
        match &self.outcome {
            Outcome::Unchecked(gap) => Some(&gap.why),
            _ => None,
        }
    }

    pub(super) fn part(&self) -> Option<&Part> {
        match &self.what {
            What::Part(part) => Some(part),
            _ => None,
        }
    }

    pub(super) fn is_violated(&self) -> bool {
        matches!(self.outcome, Outcome::Violated(_))
    }

    pub(super) fn has_held(&self) -> bool {
        matches!(self.outcome, Outcome::Held(_))
    }

    pub(super) fn is_of_the_audit(&self) -> bool {
        matches!(self.what, What::Part(_) | What::Audit)
    }

    /// Whether a look of this depth is worth taking.
    pub(super) fn is_due(&self, depth: Depth) -> bool {
        self.is_open() && (depth == Depth::Full || !self.has_held())
    }

    /// Whether this is a part of the audit that another round could get further with.
    pub(super) fn is_open(&self) -> bool {
        self.is_of_the_audit()
            && match &self.outcome {
                Outcome::Held(extent) => matches!(extent, Extent::Glanced(_)),
                Outcome::Violated(_) => false,
                Outcome::Unchecked(Gap { why, .. }) => match why {
                    // Do not retry: it may have been our reading that brought the server down.
                    Why::Failed(Fault::Lost(_)) => false,
                    Why::Failed(Fault::Hindered(Hindrance::TimeLimit, _)) => false,
                    Why::TimeRanOut | Why::Locked(_) | Why::Changed | Why::Failed(_) => true,
                    _ => false,
                },
            }
    }
}

impl Results {
    /// Nothing has been checked yet of `wanted`.
    pub(super) fn new(object: Object, wanted: impl IntoIterator<Item = (What, Why)>) -> Self {
        let checks = wanted.into_iter().map(|(what, why)| Check::gap(what, why));
        Self {
            object,
            checks: checks.collect(),
            left_out: Vec::new(),
            tally: Tally::default(),
            repeats: 0,
        }
    }

    /// The object's name, with its member's.
    pub(super) fn title(&self) -> String {
        match &self.object.member {
            Some(member) if *member != self.object.name => {
                format!("{} on {member}", self.object.name)
            }
            _ => self.object.name.clone(),
        }
    }

    /// Puts `check` in the place of what was known of the same thing.
    pub(super) fn set(&mut self, check: Check) {
        match self.checks.iter_mut().find(|old| old.what == check.what) {
            Some(old) => *old = check,
            None => self.checks.push(check),
        }
    }

    /// Makes `parts` the first checks, in their order, and keeps what is known of each.
    pub(super) fn list_parts(&mut self, parts: Vec<Part>, skips: &Skips) {
        let mut known = std::mem::take(&mut self.checks);
        for part in parts {
            let check = match known.iter().position(|old| old.part() == Some(&part)) {
                Some(at) => known.remove(at),
                None if skips.has_part(&self.object, &part) => {
                    Check::gap(What::Part(part), Why::Skipped)
                }
                None => Check::gap(What::Part(part), Why::TimeRanOut),
            };
            self.checks.push(check);
        }
        if self.checks.is_empty() {
            self.set(Check::gap(
                What::Audit,
                Why::Empty("it stores nothing".to_owned()),
            ));
        }
        // The other parts have been dropped from the database.
        known.retain(|old| !old.is_of_the_audit() || old.is_violated());
        self.checks.extend(known);
    }

    /// Gives `why` as the reason for each gap that is `picked`.
    pub(super) fn explain(&mut self, why: &Why, picked: impl Fn(&Check) -> bool) {
        for check in self.checks.iter_mut().filter(|check| picked(check)) {
            if let Outcome::Unchecked(gap) = &mut check.outcome {
                gap.why = why.clone();
            }
        }
    }

    /// Prints and keeps a sign of damage that was met beside any check.
    pub(super) fn report_reading(
        &mut self,
        evidence: &Evidence,
        console: &Console,
    ) -> Result<(), String> {
        let keys = json!({ "relation": evidence.report.title });
        let check = Check::report(What::Reading, &self.object, evidence, keys, console)?;
        self.set(check);
        Ok(())
    }

    pub(super) fn is_damaged(&self) -> bool {
        self.checks.iter().any(Check::is_violated)
    }

    pub(super) fn is_the_engines_own(&self, check: &Check) -> bool {
        self.object.kind == ObjectKind::Catalogue
            || check.part().is_some_and(|part| part.is_the_engines_own)
    }

    /// Whether `check` is a part of the audit that should have been checked and was not. Any other
    /// gap is only listed, and does not affect the exit status.
    pub(super) fn lacks(&self, check: &Check) -> bool {
        match check.why() {
            None | Some(Why::Empty(_)) => false,
            Some(Why::NoRights(_) | Why::Unsupported(_)) if self.is_the_engines_own(check) => false,
            Some(_) => check.is_of_the_audit(),
        }
    }

    /// Whether the audit `lacks` this check, and the user has not accepted that with `--skip`.
    pub(super) fn owes(&self, check: &Check) -> bool {
        self.lacks(check) && check.why() != Some(&Why::Skipped)
    }
}
