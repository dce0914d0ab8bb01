//! Rules of the user's own domain.

/// How two results must relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Same,
    Subset,
    Disjoint,
}

/// How the results of two simple queries must relate. A [rule](super::Queries::rule) generates
/// these.
#[derive(Clone, Debug)]
pub struct Claim<L> {
    pub(crate) comparison: Comparison,
    pub(crate) sides: [L; 2],
}

impl<L> Claim<L> {
    /// Both find the same rows.
    pub fn same(a: L, b: L) -> Self {
        Self {
            comparison: Comparison::Same,
            sides: [a, b],
        }
    }

    /// Every row of `narrow` is a row of `wide`.
    pub fn subset(narrow: L, wide: L) -> Self {
        Self {
            comparison: Comparison::Subset,
            sides: [narrow, wide],
        }
    }

    /// No row is found by both.
    pub fn disjoint(a: L, b: L) -> Self {
        Self {
            comparison: Comparison::Disjoint,
            sides: [a, b],
        }
    }
}
