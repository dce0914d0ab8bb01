//! `pages` and `fresh` compare what rows hold.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};

use proptest::collection::vec;
use query_integrity::Relation::{Fresh, Pages};
use query_integrity::{Endpoint, Result};

use crate::{fails, passes};

#[derive(Clone, Copy, PartialEq)]
enum Trait {
    CacheOutlivesRename,
    NoNameAfterTheFirstPage,
    /// A field is new in each request.
    Clock,
    /// A field is new only now and then, as a time in whole seconds is.
    SlowClock,
    /// A field takes one of two values in turn.
    Replicas,
    /// A field counts how often the row was read since the load.
    Views,
    PlaceOnThePage,
}
use Trait::*;

#[derive(Clone, Debug)]
struct Row {
    id: usize,
    name: u8,
    extra: u64,
    /// It prints in a new order each time.
    #[expect(dead_code, reason = "it is only printed")]
    labels: HashSet<u8>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Params {
    limit: Option<usize>,
    offset: usize,
}

#[derive(Default)]
struct Api {
    traits: Vec<Trait>,
    names: Vec<u8>,
    cache: HashMap<Params, Vec<u8>>,
    views: u64,
    requests: u64,
}

impl Api {
    fn list(&mut self, p: Params) -> Result<Vec<Row>> {
        static TIME: AtomicU64 = AtomicU64::new(0);
        (self.views, self.requests) = (self.views + 1, self.requests + 1);
        let names = self
            .cache
            .entry(p.clone())
            .or_insert_with(|| self.names.clone());
        let has = |wanted| self.traits.contains(&wanted);
        let row = |(id, &name): (usize, &u8)| Row {
            id,
            name: if p.offset > 0 && has(NoNameAfterTheFirstPage) {
                0
            } else {
                name
            },
            extra: match () {
                () if has(Clock) => TIME.fetch_add(1, Ordering::Relaxed),
                () if has(SlowClock) => self.requests / 97,
                () if has(Replicas) => self.requests % 2,
                () if has(Views) => self.views,
                () if has(PlaceOnThePage) => (id - p.offset) as u64,
                () => 0,
            },
            labels: (0..5).collect(),
        };
        let rows = names.iter().enumerate().skip(p.offset);
        Ok(rows.take(p.limit.unwrap_or(3)).map(row).collect())
    }

    fn rename(&mut self, (at, name): (usize, u8)) {
        self.names
            .iter_mut()
            .skip(at)
            .take(1)
            .for_each(|old| *old = name);
        if !self.traits.contains(&CacheOutlivesRename) {
            self.cache.clear();
        }
    }
}

macro_rules! names {
    ($traits:expr) => {
        Endpoint::on(Api {
            traits: $traits.to_vec(),
            ..Api::default()
        })
        .get(|api, (), p: Params| api.list(p))
        .items(|rows| rows, |row| row.id)
        .data(vec(0..9u8, 0..8), |api, names| {
            (api.names, api.cache, api.views) = (names, HashMap::new(), 0);
        })
        .writes((0..6usize, 0..9u8), Api::rename)
        .limit(20, |p, n| p.limit = Some(n))
        .offset(|p, n| p.offset = n)
    };
}

#[test]
fn a_cache_that_keeps_a_renamed_row_fails_fresh() {
    let report = fails(Fresh, names!([CacheOutlivesRename]), "`name` has ");
    assert!(
        report.contains("load                 [") && report.contains("write"),
        "{report}"
    );
}

#[test]
fn wrong_contents_on_a_later_page_fail_pages() {
    fails(
        Pages,
        names!([NoNameAfterTheFirstPage]),
        "`name` has 1 in the whole list, and 0 in pages",
    );
}

#[test]
fn a_field_that_differs_when_asked_twice_is_named_and_hides_no_other() {
    for unsteady in [Clock, SlowClock, Replicas, Views] {
        for (relation, bug) in [
            (Pages, NoNameAfterTheFirstPage),
            (Fresh, CacheOutlivesRename),
        ] {
            let warnings = passes(relation.clone(), names!([unsteady])).warnings;
            assert!(
                matches!(&warnings[..], [only] if only.ends_with("asked twice: `extra`")),
                "{warnings:?}"
            );
            fails(relation, names!([unsteady, bug]), "`name` has ");
        }
    }
    assert_eq!(passes(Pages, names!([])).warnings, [""; 0]);
}

#[test]
fn a_field_that_says_how_the_row_was_asked_for_can_be_left_out() {
    fails(Pages, names!([PlaceOnThePage]), "`.contents(..)`");
    passes(Pages, names!([PlaceOnThePage]).contents(|row| row.name));
    let only_extra = names!([PlaceOnThePage]).contents(|row| row.extra);
    fails(Pages, only_extra, "the row has 1 in the whole list");
}
