//! The statements about multisets that every law comes down to.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use super::counts::Counts;
use crate::expr::Op;
use crate::subject::{Answer, Comparison, Judge};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Clause {
    Apart(usize, usize),
    Within(Side, Side),
    /// A validator's own `same`.
    Alike,
    /// A count is the number of rows.
    Counted,
    /// Two counts are the same.
    CountedAlike,
    /// What a law about lists has to say, which is no statement about multisets.
    Complaint(Box<Complaint>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Complaint {
    pub(super) headline: String,
    pub(super) got: String,
    pub(super) expected: String,
    /// Advice on which builder method to call, in case the system is right to behave so.
    pub(super) advice: Option<&'static str>,
    /// The rows are the right ones, and only what they hold differs.
    pub(super) is_about_contents: bool,
}

/// A multiset made of answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Sum(Range<usize>),
    /// The intersection or the union of the first two.
    Joined(Op),
}

impl Clause {
    /// A cut-off answer still shows that its rows are there, but never that a row is missing.
    pub(super) fn follows<Id>(&self, answers: &[Answer<Id>]) -> bool {
        match self {
            Clause::Within(_, wide) => !answers[wide.answers()].iter().any(Answer::is_cut_off),
            _ => true,
        }
    }

    pub(super) fn has_rows<Id>(&self, answers: &[Answer<Id>]) -> bool {
        match self {
            Clause::Apart(a, b) => answers[*a].size() > 0 && answers[*b].size() > 0,
            Clause::Within(narrow, _) => answers[narrow.answers()]
                .iter()
                .any(|answer| answer.size() > 0),
            Clause::Alike | Clause::Counted | Clause::CountedAlike | Clause::Complaint(_) => true,
        }
    }

    pub(super) fn satisfies<Id: Eq + Hash>(
        &self,
        judge: &Judge<Id>,
        answers: &[Answer<Id>],
    ) -> bool {
        let rows = |index: usize| Side::Sum(index..index + 1).rows(answers);
        match self {
            Clause::Apart(a, b) => judge(Comparison::Disjoint, &rows(*a), &rows(*b)),
            Clause::Within(narrow, wide) => judge(
                Comparison::Subset,
                &narrow.rows(answers),
                &wide.rows(answers),
            ),
            Clause::Alike | Clause::Counted | Clause::CountedAlike | Clause::Complaint(_) => true,
        }
    }
}

impl Side {
    fn answers(&self) -> Range<usize> {
        match self {
            Side::Sum(range) => range.clone(),
            Side::Joined(_) => 0..2,
        }
    }

    pub(super) fn count(&self, counts: &Counts) -> u32 {
        match self {
            Side::Sum(range) => counts[range.clone()].iter().sum(),
            Side::Joined(Op::And) => counts[0].min(counts[1]),
            Side::Joined(Op::Or) => counts[0].max(counts[1]),
        }
    }

    /// The multiset written out, for a validator.
    pub(super) fn rows<'a, Id: Eq + Hash>(&self, answers: &'a [Answer<Id>]) -> Vec<&'a Id> {
        let mut seen = HashMap::<&Id, Counts>::new();
        let rows = self
            .answers()
            .flat_map(|list| answers[list].ids().iter().map(move |id| (list, id)));
        let adds_one = |&(list, id): &(usize, &'a Id)| {
            let counts = seen.entry(id).or_default();
            let before = self.count(counts);
            counts[list] += 1;
            self.count(counts) > before
        };
        rows.filter(adds_one).map(|(_, id)| id).collect()
    }

    pub(super) fn name(&self, labels: &[String]) -> String {
        let parts = labels[self.answers()]
            .iter()
            .map(|label| format!("`{label}`"))
            .collect::<Vec<_>>();
        match self {
            Side::Sum(_) => parts.join(" + "),
            Side::Joined(Op::And) => format!("both {}", parts.join(" and ")),
            Side::Joined(Op::Or) => format!("the union of {}", parts.join(" and ")),
        }
    }
}
