//! The verdict on a check's answers.

mod clause;
mod contents;
mod counts;
mod lists;
mod violation;

use std::hash::Hash;
use std::ops::Range;

use self::clause::{Clause, Side};
pub(crate) use self::contents::Unsteady;
use self::counts::MOST_QUERIES;
pub(crate) use self::violation::Violation;
use crate::expr::Op;
use crate::subject::{Answer, Comparison, Judge};

/// What must hold between the answers to a check's queries, which go by their position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Law {
    /// The two share no row.
    Disjoint,
    /// The first lies within the second.
    Subset,
    Same,
    /// The two have the same rows in the same order.
    Sequence,
    /// The first is the number of rows in the second.
    Count,
    /// The last is the sum of the others.
    Partition,
    /// The first half and the second half have the same sum.
    TwoPartitions,
    /// The third is the intersection or the union of the first two.
    Joined(Op),
    /// The first is in the order of its keys, and has the rows of the second.
    Ordered,
    /// The keys of the second are those of the first, from the end.
    Reversed,
    /// The second, which came in pages, has the rows of the first in the same order of keys.
    Paged,
    /// The second came in pages, with writes in between. It has exactly once each row whose sort
    /// key is the same in the first (before the writes) and the third (after them).
    PagedAcrossWrites,
    /// The second, which was fetched from its last page on, has the rows of the first in their order.
    Backwards,
    /// The second has the rows of the first, in the order of the keys that they have there.
    Shaped,
    /// The figures on the pages of the only answer are what they should be.
    Recounted,
    /// No row of the only answer breaks the rule.
    EachRow,
    /// The two have the same rows, keys and figures.
    Fresh,
    /// Nothing more than that the queries run. An error is shrunk under this law.
    Runs,
}

pub(crate) enum Verdict {
    Held,
    /// No row was found, so nothing could have failed.
    Empty,
    /// The answers were cut off, and too little follows from what is left.
    CutOff,
    Broken(Violation),
}

impl Law {
    /// How many queries the law is about.
    pub(crate) fn queries(self) -> std::ops::RangeInclusive<usize> {
        match self {
            Law::Recounted | Law::EachRow => 1..=1,
            Law::Disjoint | Law::Subset | Law::Same | Law::Count => 2..=2,
            Law::Sequence | Law::Ordered | Law::Reversed | Law::Paged | Law::Fresh => 2..=2,
            Law::Backwards | Law::Shaped => 2..=2,
            Law::Joined(_) | Law::PagedAcrossWrites => 3..=3,
            Law::Partition | Law::TwoPartitions => 3..=MOST_QUERIES,
            Law::Runs => 0..=MOST_QUERIES,
        }
    }

    fn clauses(self, queries: usize) -> Vec<Clause> {
        let one = |index| Side::Sum(index..index + 1);
        let equal = |a: Side, b: Side| [Clause::Within(a.clone(), b.clone()), Clause::Within(b, a)];
        let apart = |parts: Range<usize>| {
            parts
                .clone()
                .flat_map(move |a| (a + 1..parts.end).map(move |b| Clause::Apart(a, b)))
        };
        match self {
            Law::Disjoint => vec![Clause::Apart(0, 1)],
            Law::Subset => vec![Clause::Within(one(0), one(1))],
            Law::Same => equal(one(0), one(1)).into(),
            Law::Partition => {
                let parts = 0..queries - 1;
                apart(parts.clone())
                    .chain(equal(one(parts.end), Side::Sum(parts)))
                    .collect()
            }
            Law::TwoPartitions => {
                let (first, second) = (0..queries / 2, queries / 2..queries);
                apart(first.clone())
                    .chain(apart(second.clone()))
                    .chain(equal(Side::Sum(first), Side::Sum(second)))
                    .collect()
            }
            // Operand by operand, so that one still counts when the other is cut off.
            Law::Joined(op @ Op::And) => {
                vec![
                    Clause::Within(one(2), one(0)),
                    Clause::Within(one(2), one(1)),
                    Clause::Within(Side::Joined(op), one(2)),
                ]
            }
            Law::Joined(op @ Op::Or) => {
                vec![
                    Clause::Within(one(0), one(2)),
                    Clause::Within(one(1), one(2)),
                    Clause::Within(one(2), Side::Joined(op)),
                ]
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn verdict<Id: Eq + Hash>(
        self,
        answers: &[Answer<Id>],
        judge: Option<&Judge<Id>>,
    ) -> Verdict {
        if let Some(verdict) = lists::verdict(self, answers, judge) {
            return verdict;
        }
        if answers.iter().all(|answer| answer.size() == 0) {
            return Verdict::Empty;
        }
        let is_complete = !answers.iter().any(Answer::is_cut_off);
        let broken = |clause| {
            Verdict::Broken(Violation {
                clause,
                rows: Vec::new(),
                repeated: false,
            })
        };
        match (self, judge) {
            (Law::Runs, _) => return Verdict::Held,
            (Law::Count, _) => {
                let (count, listed) = (answers[0].size(), answers[1].size());
                return match is_complete {
                    _ if count < listed => broken(Clause::Counted),
                    true if count > listed => broken(Clause::Counted),
                    true => Verdict::Held,
                    false => Verdict::CutOff,
                };
            }
            (Law::Same, _) if matches!(answers, [Answer::Count(_), Answer::Count(_)]) => {
                return match answers[0].size() == answers[1].size() {
                    true => Verdict::Held,
                    false => broken(Clause::CountedAlike),
                };
            }
            (Law::Same, None) if is_complete && answers[0].ids() == answers[1].ids() => {
                return Verdict::Held;
            }
            (Law::Same, Some(judge)) if is_complete => {
                if judge(
                    Comparison::Same,
                    &Side::Sum(0..1).rows(answers),
                    &Side::Sum(1..2).rows(answers),
                ) {
                    return Verdict::Held;
                }
                let by_multisets = self.verdict(answers, None);
                return if matches!(by_multisets, Verdict::Broken(_)) {
                    by_multisets
                } else {
                    broken(Clause::Alike)
                };
            }
            _ => {}
        }

        let mut found: Vec<_> = (self.clauses(answers.len()).into_iter())
            .filter(|clause| clause.follows(answers))
            .map(|clause| Violation {
                clause,
                rows: Vec::new(),
                repeated: true,
            })
            .collect();
        // With a cut-off answer, a clause counts only if it had rows to test.
        if !is_complete
            && !found
                .iter()
                .any(|violation| violation.clause.has_rows(answers))
        {
            return Verdict::CutOff;
        }
        counts::for_each_row(answers, |place, counts| {
            found
                .iter_mut()
                .for_each(|violation| violation.consider(place, counts));
        });
        let judge_may_accuse = matches!(self, Law::Disjoint | Law::Subset | Law::Same);
        let is_broken = |violation: &Violation| match judge {
            Some(judge) if judge_may_accuse || !violation.rows.is_empty() => {
                !violation.clause.satisfies(judge, answers)
            }
            _ => !violation.rows.is_empty(),
        };
        found
            .into_iter()
            .find(is_broken)
            .map_or(Verdict::Held, |mut violation| {
                violation.rows.sort_unstable();
                violation.repeated &= !violation.rows.is_empty();
                Verdict::Broken(violation)
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subject::Rows;

    /// Each character of an answer is a row, and a final `+` marks it as cut off.
    fn verdict(law: Law, answers: &[&str]) -> String {
        let rows = |text: &&str| Rows {
            ids: text.trim_end_matches('+').chars().collect(),
            cut_off: text.ends_with('+'),
        };
        let answers: Vec<_> = answers.iter().map(rows).map(Answer::Rows).collect();
        match law.verdict(&answers, None) {
            Verdict::Held => "held".to_owned(),
            Verdict::Empty => "empty".to_owned(),
            Verdict::CutOff => "cut off".to_owned(),
            Verdict::Broken(violation) => violation
                .rows
                .iter()
                .map(|&(list, at)| answers[list].ids()[at])
                .collect(),
        }
    }

    #[test]
    fn compares_multisets() {
        for (law, answers, wanted) in [
            (Law::Same, &["abb", "bab"][..], "held"),
            (Law::Same, &["abb", "ab"], "b"),
            (Law::Same, &["", ""], "empty"),
            (Law::Subset, &["aa", "ab"], "a"),
            (Law::Disjoint, &["ab", "cb"], "b"),
            (Law::Joined(Op::And), &["aab", "aaac", "aa"], "held"),
            (Law::Joined(Op::And), &["aab", "aaac", "a"], "a"),
            (Law::Joined(Op::Or), &["aab", "ac", "aabc"], "held"),
            (Law::Joined(Op::Or), &["aab", "ac", "aaabc"], "a"),
            (Law::Partition, &["a", "b", "c", "cba"], "held"),
            (Law::Partition, &["a", "b", "cba"], "c"),
            (Law::Partition, &["a", "a", "aa"], "a"),
            (Law::TwoPartitions, &["a", "b", "", "ab"], "held"),
            (Law::TwoPartitions, &["a", "b", "", "a"], "b"),
        ] {
            assert_eq!(verdict(law, answers), wanted, "{law:?} on {answers:?}");
        }
    }

    #[test]
    fn checks_only_what_follows_from_cut_off_answers() {
        for (law, answers, wanted) in [
            (Law::Same, &["ab+", "cd+"][..], "cut off"),
            (Law::Same, &["ab+", "a"], "b"),
            (Law::Subset, &["c", "ab+"], "cut off"),
            (Law::Subset, &["ab+", "b"], "a"),
            (Law::Disjoint, &["ab+", "bc+"], "b"),
            (Law::Disjoint, &["ab+", ""], "cut off"),
            (Law::Joined(Op::And), &["ab+", "c", "c"], "held"),
            (Law::Joined(Op::And), &["ab+", "a", ""], "a"),
            (Law::Joined(Op::Or), &["a", "b", "cd+"], "cd"),
            (Law::Partition, &["ab+", "e", "cd+"], "held"),
        ] {
            assert_eq!(verdict(law, answers), wanted, "{law:?} on {answers:?}");
        }
    }

    #[test]
    fn finds_one_wrong_row_among_many() {
        let answers = [0..50_000, 1..50_001].map(|ids| Answer::Rows(ids.rev().collect()));
        let Verdict::Broken(violation) = Law::Subset.verdict(&answers, None) else {
            panic!("row 0 is missing")
        };
        assert_eq!(violation.rows, [(0, 49_999)]);
    }
}
