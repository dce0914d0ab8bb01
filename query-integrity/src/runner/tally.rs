//! Counts what a run really checked.

use std::collections::{BTreeMap, HashSet};

use crate::report::counted;
use crate::subject::Fault;

/// How many distinct reasons for skipping are kept. Messages that quote the query are all distinct.
const MOST_REASONS: usize = 20;
/// The same for unknown errors. Any further ones are counted together.
const MOST_UNKNOWN: usize = 50;
const UNSTABLE: &str = "the answers changed when asked again";

/// What one draw of a relation's operands was worth. Where a draw leads to several checks, the
/// greatest counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Worth {
    Unsayable,
    Identical,
    Empty,
    /// It found rows, but no condition has matched one so far.
    Unmatched,
    CutOff,
    Refused(String),
    Unknown(String),
    Unstable,
    LoadsDiffer,
    Effective,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) cases: u64,
    /// The queries sent, those for confirming and shrinking included.
    pub(crate) queries: u64,
    /// Those of `queries` that the subject accepted, where they are sent one at a time.
    pub(crate) answered: u64,
    /// In a hunt: a hash of each distinct plan among a sample of the queries.
    pub(crate) plans: HashSet<u64>,
    pub(crate) refused_features: Vec<String>,
    pub(crate) checks: u64,
    /// The checks that could have failed.
    pub(crate) effective: u64,
    /// The checks given up because of an error that is no failure.
    pub(crate) errors: u64,
    /// The checks given up because their answers changed.
    pub(crate) unstable: u64,
    /// The `errors` by their reason.
    reasons: BTreeMap<String, u64>,
    /// Those of `errors` in which the error was an unknown one.
    pub(crate) skipped_for_unknown: u64,
    /// The errors that are not known to be right or wrong, by their cause.
    pub(crate) unknown: BTreeMap<String, UnknownError>,
    unsayable: u64,
    identical: u64,
    empty: u64,
    unmatched: u64,
    cut_off: u64,
    pub(super) loads_differ: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct UnknownError {
    pub(crate) times: u64,
    /// One whole message, with the statement that it came from.
    pub(crate) example: String,
}

impl Tally {
    pub(crate) fn record(&mut self, worth: Worth) {
        self.checks += 1;
        *match worth {
            Worth::Unsayable => &mut self.unsayable,
            Worth::Identical => &mut self.identical,
            Worth::Empty => &mut self.empty,
            Worth::Unmatched => &mut self.unmatched,
            Worth::CutOff => &mut self.cut_off,
            Worth::LoadsDiffer => &mut self.loads_differ,
            Worth::Unstable => &mut self.unstable,
            Worth::Effective => &mut self.effective,
            Worth::Unknown(cause) => {
                self.add_reason(cause, 1);
                self.skipped_for_unknown += 1;
                &mut self.errors
            }
            Worth::Refused(reason) => {
                self.add_reason(reason, 1);
                &mut self.errors
            }
        } += 1;
    }

    pub(crate) fn note_unknown(&mut self, error: &Fault, statement: impl FnOnce() -> String) {
        let example = || {
            format!("{}\n{}", error.message(), statement())
                .trim_end()
                .to_owned()
        };
        self.add_unknown(error.cause(), 1, example);
    }

    fn add_unknown(&mut self, mut cause: String, times: u64, example: impl FnOnce() -> String) {
        if self.unknown.len() >= MOST_UNKNOWN && !self.unknown.contains_key(&cause) {
            cause = "others".to_owned();
        }
        self.unknown
            .entry(cause)
            .or_insert_with(|| UnknownError {
                times: 0,
                example: example(),
            })
            .times += times;
    }

    /// The list of unknown errors that ends a run, the most frequent first.
    pub(crate) fn unknown_errors(&self) -> Option<String> {
        let mut errors = Vec::from_iter(self.unknown.values());
        errors.sort_by_key(|error| std::cmp::Reverse(error.times));
        let lines = errors.iter().map(|error| {
            format!(
                "\n  {}, such as: {}",
                counted(error.times, "time"),
                error.example.replace('\n', "\n    ")
            )
        });
        (!errors.is_empty()).then(|| {
            format!(
                "not checked, for errors that are not known to be right or wrong:{}",
                lines.collect::<String>()
            )
        })
    }

    /// The checks whose answers did not hold still.
    pub(super) fn unsteady(&self) -> u64 {
        self.unstable + self.loads_differ
    }

    /// Whether there have been at least `checks` checks, and none had queries worth sending.
    pub(crate) fn has_had_nothing_to_send(&self, checks: u64) -> bool {
        self.checks >= checks && self.unsayable + self.identical == self.checks
    }

    /// The rarest reason makes room, since one that comes late in a run may become the commonest.
    fn add_reason(&mut self, reason: String, times: u64) {
        if self.reasons.len() >= MOST_REASONS && !self.reasons.contains_key(&reason) {
            let rarest = self.reasons.iter().min_by_key(|(_, times)| **times);
            if let Some(rarest) = rarest.map(|(reason, _)| reason.clone()) {
                self.reasons.remove(&rarest);
            }
        }
        *self.reasons.entry(reason).or_default() += times;
    }

    pub(crate) fn add(&mut self, other: Tally) {
        self.cases += other.cases;
        self.queries += other.queries;
        self.answered += other.answered;
        self.plans.extend(other.plans);
        if self.refused_features.is_empty() {
            self.refused_features = other.refused_features;
        }
        self.checks += other.checks;
        self.effective += other.effective;
        self.errors += other.errors;
        self.skipped_for_unknown += other.skipped_for_unknown;
        for (cause, error) in other.unknown {
            self.add_unknown(cause, error.times, || error.example);
        }
        self.unstable += other.unstable;
        self.unsayable += other.unsayable;
        self.identical += other.identical;
        self.empty += other.empty;
        self.unmatched += other.unmatched;
        self.cut_off += other.cut_off;
        self.loads_differ += other.loads_differ;
        other
            .reasons
            .into_iter()
            .for_each(|(reason, times)| self.add_reason(reason, times));
    }

    /// How much of an engine a hunt has reached.
    pub(crate) fn reach(&self) -> String {
        format!(
            "reached: {} of {} queries accepted, {} in a sample of them, {} refused",
            self.answered,
            self.queries,
            counted(self.plans.len() as u64, "distinct plan"),
            counted(self.refused_features.len() as u64, "feature")
        )
    }

    /// How many checks were skipped for each reason.
    pub(crate) fn skipped_for(&self) -> BTreeMap<&str, u64> {
        let errors = self
            .reasons
            .iter()
            .map(|(reason, times)| (reason.as_str(), *times));
        errors
            .chain((self.unstable > 0).then_some((UNSTABLE, self.unstable)))
            .collect()
    }

    pub(crate) fn skipped(&self) -> u64 {
        self.errors + self.unstable
    }

    /// Why a run with no effective check is no pass.
    pub(crate) fn nothing_checked(&self) -> Option<String> {
        Some(format!("nothing was checked: {}", self.why_nothing_held()?))
    }

    /// `None` if some check was effective. Each line after the first is one cause.
    pub(crate) fn why_nothing_held(&self) -> Option<String> {
        (self.effective == 0).then(|| match self.checks {
            0 => "the number of cases is 0".to_owned(),
            checks => format!(
                "none of {} could have failed{}",
                counted(checks, "check"),
                self.advice()
            ),
        })
    }

    pub(crate) fn warning(&self) -> Option<String> {
        // Answers that change so often may be a bug that could not be told from a writer.
        let is_restless = self.unstable * 4 > self.checks;
        (self.effective > 0 && (self.effective * 10 < self.checks || is_restless)).then(|| {
            format!(
                "only {} of {} checks could have failed{}",
                self.effective,
                self.checks,
                self.advice()
            )
        })
    }

    /// What the other checks came to, the most frequent first, and what to change.
    fn advice(&self) -> String {
        let commonest = self
            .reasons
            .iter()
            .max_by_key(|(_, times)| **times)
            .map_or("", |(reason, _)| reason);
        let errors = format!("ended in an error that is skipped, such as: {commonest}");
        let mut causes = [
            (
                self.empty,
                "had only empty results: add data, or generate conditions that match it",
            ),
            (
                self.unmatched,
                "found rows only because no condition matches any: generate conditions that match the data",
            ),
            (
                self.cut_off,
                "had results that were cut off: raise the limit, or generate narrower conditions",
            ),
            (self.errors, errors.as_str()),
            (
                self.loads_differ,
                "cannot be checked, because two fresh systems disagree, as with random ids or timestamps: make `.data` give the same rows each time, or leave `fresh` out",
            ),
            (
                self.unstable,
                "had answers that changed when asked again: test on data that holds still, or add `.confirm(..)`",
            ),
            (
                self.unsayable,
                "could not be said, because a connective returned `None` or `.runnable` said no: generate conditions that combine",
            ),
            (
                self.identical,
                "compared a query with itself: this relation has nothing to check here, so leave it out",
            ),
        ];
        causes.sort_by_key(|(times, _)| std::cmp::Reverse(*times));
        causes
            .iter()
            .filter(|(times, _)| *times > 0)
            .map(|(times, cause)| format!("\n  {times} {cause}"))
            .collect()
    }
}
