//! How a test ended.

use std::fmt;

use super::tally::Tally;
use crate::report::printable;
use crate::subject::Fault;

/// What a passing test checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The cases drawn. A case is one load of data with several checks on it.
    pub cases: u64,
    /// The checks drawn.
    pub checks: u64,
    /// The checks that could have failed: not skipped, not all empty, not cut off.
    pub effective: u64,
    /// The checks skipped for an error that is no failure, or because their answers changed.
    pub skipped: u64,
    /// The queries sent. For `serial`, the runs of operations.
    pub queries: u64,
    /// In a hunt: the distinct plans among a sample of the queries.
    pub plans: u64,
    /// In a hunt: the failures that were not reported, because their cause was already known.
    pub repeats: u64,
    /// What [`Test::run`](crate::Test::run) prints although the test passes.
    pub warnings: Vec<String>,
    /// Remarks on how much the test covered, such as the number of preemptions up to which a search
    /// was complete. `cargo test` shows these with `--nocapture`.
    pub notes: Vec<String>,
}

impl Summary {
    pub(crate) fn new(tally: &Tally, mut warnings: Vec<String>) -> Self {
        warnings.extend(tally.warning().into_iter().chain(tally.unknown_errors()));
        let warnings = warnings.iter().map(|warning| printable(warning)).collect();
        let Tally {
            cases,
            checks,
            effective,
            queries,
            ..
        } = *tally;
        Self {
            cases,
            checks,
            effective,
            skipped: tally.skipped(),
            queries,
            plans: tally.plans.len() as u64,
            repeats: 0,
            warnings,
            notes: Vec::new(),
        }
    }
}

/// Why a test failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The relation does not hold.
    Violation,
    /// The subject returned an error. Of a database engine: an error that no correct one gives, a
    /// crash or a hang.
    Error,
    /// The subject panicked.
    Panic,
    /// Nothing could be checked: the set-up failed, the server went away, or no check could have failed.
    NotChecked,
}

impl FailureKind {
    /// For a wrong answer, or for the bug that came in its place.
    pub(crate) fn of(fault: Option<&Fault>) -> Self {
        match fault {
            None => Self::Violation,
            Some(Fault::Panic { .. }) => Self::Panic,
            Some(_) => Self::Error,
        }
    }
}

/// A failed test. It displays as the report.
#[derive(Clone)]
pub struct Failure {
    pub(super) kind: FailureKind,
    pub(super) conditions: usize,
    pub(super) report: String,
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, report: &str) -> Self {
        Self {
            kind,
            conditions: 0,
            report: printable(report),
        }
    }

    /// Why the test failed.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The number of conditions in the longest query of the report, for measuring the shrinker.
    #[doc(hidden)]
    pub fn conditions(&self) -> usize {
        self.conditions
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

// So that `unwrap` shows the report as it is meant to be read.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

impl std::error::Error for Failure {}
