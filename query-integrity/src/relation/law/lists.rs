//! The laws that look at more than which rows were found: their order, their pages, the figures.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::clause::{Clause, Complaint};
use super::counts::Place;
use super::{Law, Verdict, Violation};
use crate::subject::{Answer, Ending, Figure, Judge, Key, Listing, Number, Whence};

/// If a key cannot be compared with the one before it, how far back to look for one that it can.
const KEYS_LOOKED_BACK: usize = 100;

/// `None` if it is up to the laws about multisets.
pub(super) fn verdict<Id: Eq + Hash>(
    law: Law,
    answers: &[Answer<Id>],
    judge: Option<&Judge<Id>>,
) -> Option<Verdict> {
    if let Some(verdict) = answers
        .iter()
        .filter_map(Answer::listing)
        .find_map(never_ends)
    {
        return Some(verdict);
    }
    let same_rows = || Law::Same.verdict(answers, judge);
    Some(match law {
        Law::Sequence => match same_rows() {
            Verdict::Held if answers[0].ids() != answers[1].ids() => {
                let got = "the same rows in two orders".to_owned();
                broken("the rows come in another order", got, "one order", [])
            }
            verdict => verdict,
        },
        Law::Ordered => out_of_order(&answers[0]).unwrap_or_else(|| match same_rows() {
            // The start of a list has an order too.
            Verdict::CutOff if keys(&answers[0]).is_some_and(|keys| keys.len() > 1) => {
                Verdict::Held
            }
            verdict => verdict,
        }),
        Law::Backwards => backwards(answers),
        Law::Shaped => match same_rows() {
            verdict @ (Verdict::Broken(_) | Verdict::Empty) => verdict,
            verdict => shaped(answers).unwrap_or(verdict),
        },
        Law::Reversed => reversed(answers).unwrap_or(Verdict::Empty),
        Law::Paged => paged(answers, same_rows()),
        Law::PagedAcrossWrites => across_writes(answers).unwrap_or(Verdict::Empty),
        Law::Recounted => recounted(&answers[0]),
        Law::EachRow => each_row(&answers[0]),
        Law::Fresh => fresh(answers, same_rows),
        _ => return None,
    })
}

fn never_ends(listing: &Listing) -> Option<Verdict> {
    let (got, expected, advice) = match listing.ending {
        Ending::Complete | Ending::CutOff => return None,
        Ending::Endless => (
            format!(
                "{} pages, and on the last ones no new row",
                listing.pages.len()
            ),
            "an empty page, or no cursor",
            "If the server tells the last page in another way, add `.has_more(..)`",
        ),
        Ending::StuckWithoutASize => (
            "the first page again in place of the second, when no page size is given".to_owned(),
            "the next rows, as with a page size",
            "If clients must give one, set it in `.params(..)`",
        ),
    };
    Some(broken("the paging never ends", got, expected, []).advising(advice))
}

impl Verdict {
    fn advising(mut self, advice: &'static str) -> Self {
        if let Verdict::Broken(violation) = &mut self
            && let Clause::Complaint(complaint) = &mut violation.clause
        {
            complaint.advice = Some(advice);
        }
        self
    }
}

fn broken(
    headline: impl Into<String>,
    got: String,
    expected: impl Into<String>,
    rows: impl Into<Vec<Place>>,
) -> Verdict {
    let complaint = Complaint {
        headline: headline.into(),
        got,
        expected: expected.into(),
        advice: None,
        is_about_contents: false,
    };
    Verdict::Broken(Violation {
        clause: Clause::Complaint(complaint.into()),
        rows: rows.into(),
        repeated: false,
    })
}

fn keys<Id>(answer: &Answer<Id>) -> Option<&[Key]> {
    answer.listing()?.keys.as_deref()
}

fn out_of_order<Id>(answer: &Answer<Id>) -> Option<Verdict> {
    let keys = keys(answer)?;
    let Some(backwards) = answer.listing()?.backwards else {
        let mut seen = HashSet::new();
        let at = (0..keys.len()).find(|&at| {
            (at == 0 || !keys[at].ties_with(&keys[at - 1])) && !seen.insert(keys[at].to_string())
        })?;
        let got = format!("the key {} again, after {}", keys[at], keys[at - 1]);
        return Some(broken(
            "rows with one sort key are not together",
            got,
            "equal keys side by side",
            [(0, at - 1), (0, at)],
        ));
    };
    // A key that compares with nothing, such as NaN, must not hide the order of those around it.
    let (earlier, at) = (1..keys.len()).find_map(|at| {
        let mut before = (at.saturating_sub(KEYS_LOOKED_BACK)..at).rev();
        let (earlier, order) = before.find_map(|it| Some((it, keys[it].compare(&keys[at])?)))?;
        (order == backwards).then_some((earlier, at))
    })?;
    let (first, second) = (&keys[earlier], &keys[at]);
    let (got, expected) = (
        format!("the key {first} before {second}"),
        format!("{second} before {first}"),
    );
    Some(broken(
        "the rows are out of order",
        got,
        expected,
        [(0, earlier), (0, at)],
    ))
}

fn backwards<Id: Eq>(answers: &[Answer<Id>]) -> Verdict {
    let (forwards, backwards) = (answers[0].ids(), answers[1].ids());
    let pages = answers[0].listing().map_or(&[][..], |it| &it.pages);
    if pages.iter().filter(|&&rows| rows > 0).count() < 2 {
        return Verdict::Empty;
    }
    if forwards == backwards {
        return Verdict::Held;
    }
    let pairs = forwards.iter().rev().zip(backwards.iter().rev());
    let alike = pairs.take_while(|(a, b)| a == b).count();
    let place = |list: usize| Some((list, answers[list].ids().len().checked_sub(alike + 1)?));
    let got = match [place(0), place(1)] {
        [Some(_), Some(_)] => "the second of these rows in place of the first",
        [Some(_), None] => "no page with this row",
        _ => "this row too",
    };
    broken(
        "paging backwards gives other pages",
        format!("on the way back from the last page, {got}"),
        "the pages that came on the way there",
        Vec::from_iter(place(0).into_iter().chain(place(1))),
    )
}

/// A shaped row may lack its sort key, so that is taken from the same row in the plain answer.
fn shaped<Id: Eq + Hash>(answers: &[Answer<Id>]) -> Option<Verdict> {
    let (keys, shaped) = (keys(&answers[0])?, answers[1].ids());
    let by_id: HashMap<_, _> = answers[0].ids().iter().zip(keys).collect();
    let has_moved = |(id, key): (&Id, &Key)| by_id.get(id).is_some_and(|own| !own.ties_with(key));
    Some(match shaped.iter().zip(keys).position(has_moved) {
        Some(at) => broken(
            "shaping the rows changes their order",
            format!(
                "in place {}, a row with the key {}",
                at + 1,
                by_id[&shaped[at]]
            ),
            format!("one with the key {}", keys[at]),
            [(0, at), (1, at)],
        ),
        None if shaped.iter().any(|id| by_id.contains_key(id)) => Verdict::Held,
        None => return None,
    })
}

fn reversed<Id>(answers: &[Answer<Id>]) -> Option<Verdict> {
    let (forwards, backwards) = (keys(&answers[0])?, keys(&answers[1])?);
    if answers.iter().any(Answer::is_cut_off) {
        return Some(Verdict::CutOff);
    }
    // If the rows themselves differ, the law `Ordered` reports that.
    if forwards.len() != backwards.len() || forwards.len() < 2 {
        return None;
    }
    let last = forwards.len() - 1;
    Some(
        (0..=last)
            .find(|&at| !forwards[at].ties_with(&backwards[last - at]))
            .map_or(Verdict::Held, |at| {
                let got = format!(
                    "the key {} in place {} from the start, and {} as far from the other's end",
                    forwards[at],
                    at + 1,
                    backwards[last - at]
                );
                broken(
                    "the other direction is not the reverse order",
                    got,
                    "the same key in both places",
                    [(0, at), (1, last - at)],
                )
            }),
    )
}

/// The first place where two answers have different keys.
fn other_keys<Id>(answers: &[Answer<Id>], headline: &str) -> Option<Verdict> {
    let (a, b) = (keys(&answers[0])?, keys(&answers[1])?);
    let at = a.iter().zip(b).position(|(a, b)| !a.ties_with(b))?;
    let got = format!(
        "in place {}, the key {} in one answer and {} in the other",
        at + 1,
        a[at],
        b[at]
    );
    Some(broken(
        headline,
        got,
        "the same key in both",
        [(0, at), (1, at)],
    ))
}

fn paged<Id: Eq + Hash>(answers: &[Answer<Id>], same_rows: Verdict) -> Verdict {
    if let Some(Listing {
        pages,
        page_size: Some(size),
        ..
    }) = answers[1].listing()
        && let Some(rows) = pages.iter().find(|&&rows| rows > *size as usize)
    {
        let (got, expected) = (format!("a page of {rows} rows"), format!("at most {size}"));
        return broken("a page has more rows than its limit", got, expected, [])
            .advising("If the server has a smallest page size, give `.limit` a range");
    }
    match same_rows {
        Verdict::Broken(_) | Verdict::Empty => same_rows,
        Verdict::Held | Verdict::CutOff => {
            // Even the start of a list that is cut off must have no row twice.
            let repeated = || {
                let at = first_repeat(answers[1].ids()).filter(|_| {
                    answers[0].is_cut_off() && first_repeat(answers[0].ids()).is_none()
                })?;
                Some(broken(
                    "a row is on two pages",
                    "this row twice".to_owned(),
                    "each row once",
                    [(1, at)],
                ))
            };
            other_keys(
                answers,
                "the pages come in another order than the whole list",
            )
            .or_else(repeated)
            .unwrap_or(Verdict::Held)
        }
    }
}

fn first_repeat<Id: Eq + Hash>(ids: &[Id]) -> Option<usize> {
    let mut seen = HashSet::new();
    ids.iter().position(|id| !seen.insert(id))
}

fn across_writes<Id: Eq + Hash>(answers: &[Answer<Id>]) -> Option<Verdict> {
    let [before, paged, after] = answers else {
        return None;
    };
    if answers.iter().any(Answer::is_cut_off) {
        return Some(Verdict::CutOff);
    }
    if first_repeat(before.ids()).is_some() {
        return None;
    }
    let (keys_before, keys_after) = (keys(before)?, keys(after)?);
    let places_after: HashMap<_, _> = after.ids().iter().zip(0..).collect();
    let stays = |(at, id)| {
        Some((
            at,
            *places_after
                .get(id)
                .filter(|&&then: &&usize| Key::ties_with(&keys_before[at], &keys_after[then]))?,
        ))
    };
    let unmoved: Vec<(usize, usize)> = before.ids().iter().enumerate().filter_map(stays).collect();
    // If rows with unchanged keys have swapped places, ties are broken by a field that a write has
    // changed. The cursor may then rightly skip a row.
    if unmoved.is_empty() || !unmoved.is_sorted_by_key(|(_, then)| then) {
        return None;
    }
    let times = |at: usize| {
        paged
            .ids()
            .iter()
            .filter(|id| **id == before.ids()[at])
            .count()
    };
    Some(
        unmoved
            .iter()
            .find(|(at, _)| times(*at) != 1)
            .map_or(Verdict::Held, |&(at, _)| {
                let (verb, got) = match times(at) {
                    0 => ("skip", "no page with this row".to_owned()),
                    times => ("repeat", format!("this row {times} times")),
                };
                let expected = "it once, since it has the same sort key before and after";
                broken(
                    format!("a write between two pages makes the cursor {verb} a row"),
                    got,
                    expected,
                    [(0, at)],
                )
                .advising("If the cursor is an offset underneath, use `.offset_cursor(..)`")
            }),
    )
}

fn figures<Id>(answer: &Answer<Id>) -> &[Figure] {
    answer.listing().map_or(&[], |listing| &listing.figures)
}

fn recounted<Id>(answer: &Answer<Id>) -> Verdict {
    let mut verdict = if answer.is_cut_off() {
        Verdict::CutOff
    } else {
        Verdict::Empty
    };
    for figure @ Figure {
        name,
        page,
        said,
        due,
    } in figures(answer)
    {
        let Some((due, reason)) = due else { continue };
        if !said.unwrap_or(Number::ZERO).agrees_with(*due) {
            return broken(
                format!("{name} is wrong"),
                format!("{} {page}", figure.said()),
                format!("{due}, {reason}"),
                [],
            );
        }
        if answer.size() > 0 {
            verdict = Verdict::Held;
        }
    }
    verdict
}

fn each_row<Id>(answer: &Answer<Id>) -> Verdict {
    match answer
        .listing()
        .map_or(&[][..], |listing| &listing.offenders)
    {
        [] if answer.size() == 0 => Verdict::Empty,
        [] => Verdict::Held,
        offenders => {
            let rows = Vec::from_iter(offenders.iter().map(|&at| (0, at)));
            broken(
                "a row breaks the rule",
                "a row for which the rule is false".to_owned(),
                "no such row on any page",
                rows,
            )
        }
    }
}

fn fresh<Id>(answers: &[Answer<Id>], same_rows: impl Fn() -> Verdict) -> Verdict {
    let stale = |name: &str, got: String, expected: String| {
        broken(
            format!("{name} depends on what was asked before"),
            got,
            format!("{expected}, as on a fresh system"),
            [],
        )
    };
    if let [Answer::Count(used), Answer::Count(fresh)] = answers {
        return match (used, fresh) {
            (0, 0) => Verdict::Empty,
            _ if used == fresh => Verdict::Held,
            _ => stale("the count", used.to_string(), fresh.to_string()),
        };
    }
    let rows = same_rows();
    if let Verdict::Broken(_) = rows {
        return rows;
    }
    // The pages may be cut at other places, but each figure is about the whole list.
    let on_first_page = |answer| {
        figures(answer)
            .iter()
            .filter(|figure| figure.page == Whence::Page(1))
    };
    let said = |answer, name| {
        on_first_page(answer)
            .find(|figure| figure.name == name)
            .and_then(|figure| figure.said)
    };
    for name in answers
        .iter()
        .flat_map(on_first_page)
        .map(|figure| &figure.name)
    {
        let [used, fresh] = [0, 1].map(|at| said(&answers[at], name.clone()));
        // A server may leave a figure out, as it does a facet with no rows.
        let or_zero = |said: Option<Number>| said.unwrap_or(Number::ZERO);
        if !or_zero(used).agrees_with(or_zero(fresh)) {
            return stale(name, or_zero(used).to_string(), or_zero(fresh).to_string());
        }
    }
    other_keys(answers, "the order depends on what was asked before").unwrap_or(rows)
}
