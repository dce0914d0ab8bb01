//! Counts how often each row comes in each of a check's answers, in linear time.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::{FixedState, RandomState};

use crate::subject::Answer;

/// Two partitions of three parts each.
pub(super) const MOST_QUERIES: usize = 6;

/// How often one identity comes in each answer.
pub(super) type Counts = [u32; MOST_QUERIES];

/// Where a row stands: which answer, and where in it.
pub(crate) type Place = (usize, usize);

/// A table for this many rows still fits the processor's cache.
const ROWS_PER_TABLE: usize = 1 << 14;

/// Shows `visit` each distinct row once, with the first place where it stands.
pub(super) fn for_each_row<Id: Eq + Hash>(
    answers: &[Answer<Id>],
    mut visit: impl FnMut(Place, &Counts),
) {
    let total: usize = answers.iter().map(|answer| answer.ids().len()).sum();
    let places = answers
        .iter()
        .enumerate()
        .flat_map(|(list, answer)| (0..answer.ids().len()).map(move |at| (list, at)));
    let id = |(list, at): Place| &answers[list].ids()[at];
    let mut table =
        HashMap::with_capacity_and_hasher(total.min(ROWS_PER_TABLE), RandomState::default());
    let mut count = |places: &mut dyn Iterator<Item = Place>| {
        for place in places {
            table
                .entry(id(place))
                .or_insert((place, Counts::default()))
                .1[place.0] += 1;
        }
        table
            .drain()
            .for_each(|(_, (place, counts))| visit(place, &counts));
    };
    if total <= ROWS_PER_TABLE {
        return count(&mut { places });
    }
    // One table for a million rows would miss the cache at every step, and take a hundred megabytes.
    let mut groups = vec![Vec::new(); total.div_ceil(ROWS_PER_TABLE)];
    let group_count = groups.len() as u64;
    for place in places {
        let group = ((FixedState::default().hash_one(id(place)) >> 32) * group_count) >> 32;
        groups[group as usize].push(place.1 * MOST_QUERIES + place.0);
    }
    for group in groups {
        count(
            &mut group
                .into_iter()
                .map(|packed| (packed % MOST_QUERIES, packed / MOST_QUERIES)),
        );
    }
}
