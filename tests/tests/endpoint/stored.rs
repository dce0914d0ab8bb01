//! The files in `stored/` are as a release wrote them: regression lines of an `Endpoint`, and the
//! requests that each stood for. Users have such lines, so these must stay as they are.

use std::cell::RefCell;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use proptest::collection::vec;
use proptest::sample::select;
use query_integrity::{Endpoint, FailureKind, Relation, Subject};

use crate::api::Quirk::{self, *};
use crate::api::{Api, By, Params, row, write};
use crate::test;

pub(crate) const BUGS: [(Relation, Quirk); 5] = [
    (Relation::Model, BelowIncludesLimit),
    (Relation::Order, DescendingIgnored),
    (Relation::Pages, CursorIgnoresTies),
    (Relation::Totals, TotalFromTheOffset),
    (Relation::Fresh, TotalCachedAcrossWrites),
];

/// It writes all that it is sent to `log`.
pub(crate) fn logged(quirks: &[Quirk], log: Rc<RefCell<String>>) -> impl Subject + use<> {
    Endpoint::on((Api::new(quirks), log))
        .context(0..3u8)
        .get(|(api, log), user, p: Params| {
            let sent = (
                user,
                p.below,
                p.tag,
                p.by,
                p.descending,
                p.limit,
                p.offset,
                p.cursor,
            );
            writeln!(log.borrow_mut(), "{sent:?}").unwrap();
            api.list(&p)
        })
        .items(|page| &page.rows, |row| row.id)
        .data(vec(row(), 0..10), |(api, log), rows| {
            let ranks = Vec::from_iter(rows.iter().map(|row| row.rank));
            writeln!(log.borrow_mut(), "load {ranks:?}").unwrap();
            api.load(rows);
        })
        .writes(write(), |(api, log), write| {
            writeln!(log.borrow_mut(), "{write:?}").unwrap();
            api.apply(write);
        })
        .filter("tag", 0..3u8, |p, tag| p.tag = Some(tag))
        .filter("below", 0..5u8, |p, below| p.below = Some(below))
        .means(|row, below| row.rank < below)
        .sort(
            select(&[By::Rank]),
            |p, by| p.by = Some(by),
            |row, _| row.rank,
        )
        .descending(|p| p.descending = true)
        .limit(20, |p, n| p.limit = Some(n))
        .offset(|p, n| p.offset = Some(n))
        .cursor(|page| page.next, |p, cursor| p.cursor = Some(cursor))
        .total(|page| page.total)
}

#[test]
fn a_stored_line_sends_the_same_requests_and_shows_the_same_bug() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/endpoint/stored");
    for (relation, bug) in BUGS {
        let lines = tempfile::NamedTempFile::new().unwrap();
        fs::copy(folder.join(format!("{relation}.txt")), &lines).unwrap();
        let only_stored = || test(relation.clone()).cases(0).regressions(lines.path());

        let log = Rc::default();
        let summary = only_stored()
            .try_run(|| logged(&[], Rc::clone(&log)))
            .unwrap();
        let sent = fs::read_to_string(folder.join(format!("{relation}.sent"))).unwrap();
        assert!(
            log.borrow().lines().eq(sent.lines()),
            "{relation} now sends:\n{}",
            log.borrow()
        );
        assert_eq!(summary.warnings, [""; 0]);

        let failure = only_stored()
            .try_run(|| logged(&[bug], Rc::default()))
            .unwrap_err();
        assert_eq!(failure.kind(), FailureKind::Violation, "{failure}");
    }
}
