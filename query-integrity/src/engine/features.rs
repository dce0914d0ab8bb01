//! Features: the facts about a case by which failures are told apart, and known bugs are avoided.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::dice::Dice;

/// Such as `sparse index` or `$lte`. Each names a kind of thing, never a field or an ordinary value.
/// Findings and JSON Lines have them under the key `traits`.
pub(crate) type Features = BTreeSet<String>;

/// What an adapter knows of one of its features.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Feature {
    pub(crate) name: &'static str,
    /// The feature that it is another way to write.
    pub(crate) alias: Option<&'static str>,
    /// It only brings about some plan or some rows, so one bug needs now this and now that.
    pub(crate) is_incidental: bool,
    /// Cases can be drawn without it.
    pub(crate) is_optional: bool,
}

impl Feature {
    pub(crate) fn new(name: &'static str) -> Self {
        Self {
            name,
            alias: None,
            is_incidental: false,
            is_optional: false,
        }
    }

    pub(crate) fn optional(name: &'static str) -> Self {
        Self {
            is_optional: true,
            ..Self::new(name)
        }
    }

    /// The optional feature that a user means by `name`, in any letter case.
    pub(super) fn named(vocabulary: &[Feature], name: &str) -> Result<&'static str, String> {
        let optional = vocabulary.iter().filter(|feature| feature.is_optional);
        let mut all = Vec::from_iter(optional.map(|feature| feature.name));
        all.sort_by_key(|feature| feature.to_lowercase());
        let found = (all.iter()).find(|feature| feature.eq_ignore_ascii_case(name.trim()));
        found.copied().ok_or_else(|| {
            format!(
                "there is no feature `{name}` to leave out; the features are: {}",
                all.join(", ")
            )
        })
    }
}

/// What a generator keeps out of its cases. All copies share the known bugs.
#[derive(Clone, Default)]
pub(crate) struct Avoided {
    /// The user wants nothing with these.
    pub(crate) left_out: Vec<&'static str>,
    bugs: Arc<Mutex<Vec<KnownBug>>>,
}

struct KnownBug {
    features: Features,
    /// The odds against drawing it.
    odds: usize,
}

impl Avoided {
    /// No bug is avoided more than this, since a second bug may need the same features.
    const LONGEST_ODDS: usize = 200;

    fn bugs(&self) -> MutexGuard<'_, Vec<KnownBug>> {
        self.bugs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lengthens the odds against a case with all of `features`.
    pub(super) fn add(&self, features: &Features, odds: usize) {
        let mut bugs = self.bugs();
        match bugs.iter_mut().find(|bug| bug.features == *features) {
            Some(bug) => bug.odds = (bug.odds + odds).min(Self::LONGEST_ODDS),
            None if features.is_empty() => {}
            None => bugs.push(KnownBug {
                features: features.clone(),
                odds,
            }),
        }
    }

    /// Whether to draw again, because something with the features `drawn` would meet a known bug.
    ///
    /// `loaded` are those of the data that it is about. `added` are those that a check may put around
    /// it. Only the whole of a bug is avoided, since each of its features may be part of another.
    pub(crate) fn bars(
        &self,
        drawn: impl FnOnce() -> Features,
        loaded: &Features,
        added: &[&str],
        dice: &mut Dice,
    ) -> bool {
        let drawn = LazyCell::new(drawn);
        self.bugs().iter().any(|bug| {
            let mut rest = bug.features.iter().filter(|name| !loaded.contains(*name));
            (rest.clone()).all(|name| drawn.contains(name) || added.contains(&name.as_str()))
                && rest.any(|name| drawn.contains(name))
                && dice.below(bug.odds + 1) > 0
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_completes_a_known_bug_is_barred() {
        let set = |names: &[&str]| Features::from_iter(names.iter().map(|&name| name.to_owned()));
        let (avoided, mut dice) = (Avoided::default(), Dice::new(1, 0));
        avoided.add(&set(&["LEFT JOIN", "row value", "NOT"]), 3);
        let mut barred = |drawn: &[&str], loaded: &[&str]| {
            let bars = |_: &u32| avoided.bars(|| set(drawn), &set(loaded), &["NOT"], &mut dice);
            (0..1000).filter(bars).count()
        };
        assert!((700..800).contains(&barred(&["row value", "IN"], &["LEFT JOIN"])));
        assert_eq!(barred(&["row value", "NOT"], &["join"]), 0);
        assert_eq!(barred(&["IN"], &["LEFT JOIN"]), 0);
        assert_eq!(barred(&["IN"], &["LEFT JOIN", "row value"]), 0);
    }
}
