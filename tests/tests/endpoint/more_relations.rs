//! Paging backwards, shapes, lists of values, opposites, two sort keys, and a count of its own. Each
//! passes on a correct list and catches its planted bug.

use std::cmp::Reverse;

use proptest::collection::vec;
use proptest::prelude::*;
use query_integrity::{Endpoint, Relation, Result, Subject};

use crate::{fails, passes};

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    None,
    PreviousPageIsReversed,
    ShapeJoinsAway,
    ShapeDropsTheSort,
    LaterFilterWins,
    ListTakesItsFirstValue,
    ExclusionsAreJoinedByOr,
    OppositesOverlap,
    OppositesLeaveAGap,
    SecondKeyGoesUp,
    CountIgnoresFilters,
}

#[derive(Clone, Debug)]
struct Row {
    id: usize,
    tag: u8,
    rank: Option<u8>,
}

#[derive(Debug)]
enum Filter {
    Tags(Vec<u8>),
    NotTags(Vec<u8>),
    Below(u8),
    AtLeast(u8),
}

#[derive(Clone, Copy, Debug)]
enum By {
    Tag,
    Rank,
}

#[derive(Debug, Default)]
struct Params {
    filters: Vec<Filter>,
    sorts: Vec<(By, bool)>,
    expand: bool,
    limit: Option<usize>,
    /// Where the page starts, and whether it was reached backwards.
    cursor: (usize, bool),
}

struct Page {
    rows: Vec<Row>,
    next: Option<usize>,
    previous: Option<usize>,
}

fn key(row: &Row, by: By) -> Option<u8> {
    match by {
        By::Tag => Some(row.tag),
        By::Rank => row.rank,
    }
}

fn found(rows: &[Row], p: &Params, bug: Bug) -> Vec<Row> {
    let holds = |row: &Row, filter: &Filter| match filter {
        Filter::Tags(tags) if bug == Bug::ListTakesItsFirstValue => tags[0] == row.tag,
        Filter::Tags(tags) => tags.contains(&row.tag),
        Filter::NotTags(tags) if bug == Bug::ExclusionsAreJoinedByOr => {
            tags.iter().any(|tag| *tag != row.tag)
        }
        Filter::NotTags(tags) => !tags.contains(&row.tag),
        Filter::Below(bound) => row.rank.is_some_and(|rank| rank < *bound),
        Filter::AtLeast(bound) => row.rank.is_some_and(|rank| {
            rank + u8::from(bug == Bug::OppositesOverlap)
                >= bound + u8::from(bug == Bug::OppositesLeaveAGap)
        }),
    };
    let starts_anew =
        |filter: &Filter| bug == Bug::LaterFilterWins && matches!(filter, Filter::Tags(_));
    let filters = &p.filters[p.filters.iter().rposition(starts_anew).unwrap_or(0)..];
    let mut rows = rows.to_vec();
    rows.retain(|row| filters.iter().all(|filter| holds(row, filter)));
    rows.retain(|row| !(bug == Bug::ShapeJoinsAway && p.expand && row.rank.is_none()));
    for (at, &(by, is_down)) in p.sorts.iter().enumerate().rev() {
        match is_down && !(at > 0 && bug == Bug::SecondKeyGoesUp) {
            _ if bug == Bug::ShapeDropsTheSort && p.expand => {}
            true => rows.sort_by_key(|row| Reverse(key(row, by))),
            false => rows.sort_by_key(|row| key(row, by)),
        }
    }
    rows
}

fn list(bug: Bug) -> impl Subject {
    let row = (0..3u8, proptest::option::of(0..4u8));
    Endpoint::on(Vec::new())
        .get(move |rows, (), p: Params| -> Result<Page> {
            let (all, size, (start, is_back)) =
                (found(rows, &p, bug), p.limit.unwrap_or(5), p.cursor);
            let mut rows = Vec::from_iter(all.iter().skip(start).take(size).cloned());
            if is_back && bug == Bug::PreviousPageIsReversed {
                rows.reverse();
            }
            // A shaped row need not have its sort key.
            rows.iter_mut()
                .for_each(|row| _ = row.rank.take_if(|_| p.expand));
            let next = Some(start + size).filter(|next| *next < all.len());
            Ok(Page {
                rows,
                next,
                previous: start.checked_sub(size),
            })
        })
        .items(|page| &page.rows, |row| row.id)
        .data(vec(row, 0..9), |rows, new| {
            *rows = (new.into_iter().enumerate())
                .map(|(id, (tag, rank))| Row { id, tag, rank })
                .collect()
        })
        .filter("tag", 0..3u8, |p, tag| {
            p.filters.push(Filter::Tags(vec![tag]))
        })
        .any_of(|p, tags| p.filters.push(Filter::Tags(tags)))
        .filter("not_tag", 0..3u8, |p, tag| {
            p.filters.push(Filter::NotTags(vec![tag]))
        })
        .all_of(|p, tags| p.filters.push(Filter::NotTags(tags)))
        .means(|row, tag| row.tag != tag)
        .filter("below", 0..4u8, |p, bound| {
            p.filters.push(Filter::Below(bound))
        })
        .opposite(
            |p, bound| p.filters.push(Filter::AtLeast(bound)),
            |row| row.rank.is_none(),
        )
        .multi_sort(
            prop_oneof![Just(By::Tag), Just(By::Rank)],
            |p, by, is_down| p.sorts.push((by, is_down)),
            key,
        )
        .shape("expand", Just(true), |p, expand| p.expand = expand)
        .limit(20, |p, n| p.limit = Some(n))
        .cursor(|page| page.next, |p, start| p.cursor = (start, false))
        .previous(|page| page.previous, |p, start| p.cursor = (start, true))
        .count(move |rows, (), p: Params| match bug {
            Bug::CountIgnoresFilters => rows.len(),
            _ => found(rows, &p, bug).len(),
        })
        .show(|(), p| format!("GET /rows?start={}&limit={:?}", p.cursor.0, p.limit))
}

#[test]
fn the_correct_list_passes() {
    use Relation::*;
    for relation in [
        Not, Subset, Partition, Algebra, Count, Model, Order, Pages, Shapes,
    ] {
        let summary = passes(relation.clone(), list(Bug::None));
        assert!(summary.effective >= 160, "{relation}: {summary:?}");
    }
}

#[test]
fn each_bug_is_caught() {
    for (bug, relation, words) in [
        (
            Bug::PreviousPageIsReversed,
            Relation::Pages,
            "paging backwards gives other pages",
        ),
        (
            Bug::ShapeJoinsAway,
            Relation::Shapes,
            "a row of `A` is missing from `A shaped`",
        ),
        (
            Bug::ShapeDropsTheSort,
            Relation::Shapes,
            "shaping the rows changes their order",
        ),
        (
            Bug::LaterFilterWins,
            Relation::Algebra,
            "the same in reverse",
        ),
        (
            Bug::ListTakesItsFirstValue,
            Relation::Algebra,
            "is missing from `A or B`",
        ),
        (Bug::ExclusionsAreJoinedByOr, Relation::Algebra, " and "),
        (
            Bug::OppositesOverlap,
            Relation::Not,
            "the opposite of below=",
        ),
        (
            Bug::OppositesLeaveAGap,
            Relation::Partition,
            "a row of `all` is missing from",
        ),
        (Bug::SecondKeyGoesUp, Relation::Order, " descending]"),
        (Bug::CountIgnoresFilters, Relation::Count, "its own request"),
    ] {
        fails(relation, list(bug), words);
    }
}

#[test]
fn a_report_has_each_request_as_it_was_sent() {
    let report = fails(Relation::Pages, list(Bug::PreviousPageIsReversed), "");
    let starts = report
        .lines()
        .filter_map(|line| line.trim().strip_prefix("GET /rows?start="));
    assert_eq!(
        Vec::from_iter(starts),
        [
            "0&limit=Some(2)",
            "2&limit=Some(2)",
            "2&limit=Some(2)",
            "0&limit=Some(2)"
        ],
        "{report}"
    );
}

#[test]
fn a_list_with_no_filter_can_be_counted() {
    let list = |extra: usize| {
        Endpoint::on(vec![1, 2])
            .get(|rows, (), ()| -> Result<_> { Ok(rows.clone()) })
            .items(|page| page, |row| *row)
            .total(move |page| page.len() + extra)
    };
    passes(Relation::Count, list(0));
    fails(Relation::Count, list(1), "counts 3");
}

#[test]
fn json_prints_as_json() {
    let rows =
        vec![serde_json::json!({ "id": "2", "tags": [1, null, true], "text": "String(\"Null\")" })];
    let list = Endpoint::on(rows)
        .get(|rows, (), ()| -> Result<_> { Ok(rows.clone()) })
        .items(|page| page, |row| row["id"].clone())
        .each_row("none", |(), _| false);
    let report = fails(Relation::Rule("none".into()), list, r#"1 row: "2""#);
    assert!(
        report.contains(r#"{"id": "2", "tags": [1, null, true], "text": "String(\"Null\")"}"#),
        "{report}"
    );
}
