//! The user's own way to compare results.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::claim::Comparison;

/// Decides when two results are the same, when one is a subset of another, and when they are
/// disjoint. Each method defaults to comparing multisets.
///
/// It decides `not`, `subset`, `equal`, `routes` and rules. `partition` and `algebra` compare with
/// unions and intersections, which have no order. There a validator can only be more lenient: it is
/// asked only if the comparison of multisets fails.
///
/// ```
/// use query_integrity::Validator;
///
/// struct OrderMatters;
///
/// impl Validator<u32> for OrderMatters {
///     fn same(&self, a: &[u32], b: &[u32]) -> bool {
///         a == b
///     }
/// }
///
/// assert!(!OrderMatters.same(&[1, 2], &[2, 1]));
/// assert!(OrderMatters.subset(&[1, 2], &[2, 1]));
/// ```
pub trait Validator<Id: Eq + Hash> {
    /// Whether `a` and `b` are the same result.
    fn same(&self, a: &[Id], b: &[Id]) -> bool {
        self.subset(a, b) && self.subset(b, a)
    }

    /// Whether all of `narrow` is in `wide`.
    fn subset(&self, narrow: &[Id], wide: &[Id]) -> bool {
        let mut spare = HashMap::<&Id, i64>::new();
        wide.iter()
            .for_each(|id| *spare.entry(id).or_default() += 1);
        narrow
            .iter()
            .for_each(|id| *spare.entry(id).or_default() -= 1);
        spare.values().all(|&count| count >= 0)
    }

    /// Whether `a` and `b` share nothing.
    fn disjoint(&self, a: &[Id], b: &[Id]) -> bool {
        let a: HashSet<_> = a.iter().collect();
        !b.iter().any(|id| a.contains(id))
    }
}

/// A [`Validator`] as the relations call it: whether the comparison holds.
pub(crate) type Judge<Id> = Box<dyn Fn(Comparison, &[&Id], &[&Id]) -> bool>;

pub(super) fn judge<Id: Eq + Hash + Clone>(validator: impl Validator<Id> + 'static) -> Judge<Id> {
    Box::new(move |comparison, a, b| {
        let [a, b] = [a, b].map(|ids| ids.iter().copied().cloned().collect::<Vec<Id>>());
        match comparison {
            Comparison::Same => validator.same(&a, &b),
            Comparison::Subset => validator.subset(&a, &b),
            Comparison::Disjoint => validator.disjoint(&a, &b),
        }
    })
}
