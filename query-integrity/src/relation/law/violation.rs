//! How a law was broken, and by which rows.

use super::clause::{Clause, Side};
use super::counts::{Counts, Place};
use crate::subject::Answer;

#[derive(Debug)]
pub(crate) struct Violation {
    pub(super) clause: Clause,
    /// In the order of the answers. Empty if it is not single rows that are wrong.
    pub(crate) rows: Vec<Place>,
    /// The rows are on both sides, but more often on one.
    pub(super) repeated: bool,
}

impl Violation {
    pub(super) fn consider(&mut self, place: Place, counts: &Counts) {
        match &self.clause {
            Clause::Apart(a, b) if counts[*a] > 0 && counts[*b] > 0 => self.rows.push(place),
            Clause::Within(narrow, wide) if narrow.count(counts) > wide.count(counts) => {
                self.rows.push(place);
                self.repeated &= wide.count(counts) > 0;
            }
            _ => {}
        }
    }

    /// If some row is in none of the parts of a partition, the position of the first of those parts.
    pub(crate) fn partition_that_misses_rows(&self) -> Option<usize> {
        match &self.clause {
            Clause::Within(_, Side::Sum(parts)) if parts.len() > 1 && !self.repeated => {
                Some(parts.start)
            }
            _ => None,
        }
    }

    pub(crate) fn is_about_contents(&self) -> bool {
        matches!(&self.clause, Clause::Complaint(complaint) if complaint.is_about_contents)
    }

    /// The offending rows, given the answers that it is about.
    pub(crate) fn rows_in<'a, Id>(
        &self,
        answers: &'a [Answer<Id>],
    ) -> impl ExactSizeIterator<Item = &'a Id> {
        self.rows.iter().map(|&(list, at)| &answers[list].ids()[at])
    }

    pub(crate) fn breaks_same_clause(&self, other: &Violation) -> bool {
        match (&self.clause, &other.clause) {
            // Where there are offending rows, they say whether it is the same.
            (Clause::Complaint(a), Clause::Complaint(b)) if !self.rows.is_empty() => {
                a.headline == b.headline
            }
            (a, b) => a == b,
        }
    }

    pub(crate) fn advice(&self) -> Option<&'static str> {
        match &self.clause {
            Clause::Complaint(complaint) => complaint.advice,
            _ => None,
        }
    }

    /// What came back, unless the offending rows say it all, and what should have.
    pub(crate) fn contrast(&self, labels: &[String]) -> (Option<&str>, String) {
        let expected = match &self.clause {
            Clause::Complaint(complaint) => {
                return (Some(&complaint.got), complaint.expected.clone());
            }
            Clause::Counted => "a count that is the number of rows".to_owned(),
            Clause::CountedAlike => "the same count in both".to_owned(),
            Clause::Alike => "the same rows in both".to_owned(),
            Clause::Apart(a, b) => format!("no row in both `{}` and `{}`", labels[*a], labels[*b]),
            Clause::Within(narrow, wide) => format!(
                "each row of {} in {} too{}",
                narrow.name(labels),
                wide.name(labels),
                if self.repeated { ", and as often" } else { "" }
            ),
        };
        (None, expected)
    }

    /// What is wrong, and what to call the offending rows, given the labels of the queries.
    pub(crate) fn describe(&self, labels: &[String]) -> (String, String) {
        let by_validator =
            |claim: String| (format!("the validator denies that {claim}"), String::new());
        match &self.clause {
            Clause::Complaint(complaint) => (complaint.headline.clone(), "row".to_owned()),
            Clause::Counted => (
                "the count of `A` is not the number of its rows".to_owned(),
                String::new(),
            ),
            Clause::CountedAlike => ("the two counts differ".to_owned(), String::new()),
            Clause::Alike => {
                by_validator(format!("`{}` and `{}` are the same", labels[0], labels[1]))
            }
            Clause::Apart(a, b) => {
                let both = format!("`{}` and `{}`", labels[*a], labels[*b]);
                if self.rows.is_empty() {
                    return by_validator(format!("{both} are disjoint"));
                }
                (format!("a row is in both {both}"), "in both".to_owned())
            }
            Clause::Within(narrow, wide) => {
                let (narrow, wide) = (narrow.name(labels), wide.name(labels));
                if self.rows.is_empty() {
                    by_validator(format!("{narrow} lies within {wide}"))
                } else if self.repeated {
                    (
                        format!("a row comes more often in {narrow} than in {wide}"),
                        format!("more often in {narrow}"),
                    )
                } else {
                    (
                        format!("a row of {narrow} is missing from {wide}"),
                        format!("only in {narrow}"),
                    )
                }
            }
        }
    }
}
