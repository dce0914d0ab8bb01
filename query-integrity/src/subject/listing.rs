//! What a list endpoint returns, over all of its pages.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::{self, Debug, Display};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use crate::text::debug;

/// What is known of an answer's rows beyond their identities. A row goes by its place in the answer.
pub(crate) struct Listing {
    /// The number of rows on each page.
    pub(crate) pages: Vec<usize>,
    /// The page size that was asked for.
    pub(crate) page_size: Option<u32>,
    pub(crate) ending: Ending,
    /// In the order of sending. Empty unless the user has said how to show a request.
    pub(crate) requests: Vec<Sent>,
    /// Writes a row out.
    pub(crate) show: Box<dyn Fn(usize, Layout) -> String>,
    /// Each row's sort key, if the sort has keys.
    pub(crate) keys: Option<Vec<Key>>,
    /// The result of comparing a key with the next that means they are out of order. `None` if only
    /// the server knows their order.
    pub(crate) backwards: Option<Ordering>,
    pub(crate) figures: Vec<Figure>,
    /// The rows that break the row rule that was asked about.
    pub(crate) offenders: Vec<usize>,
}

/// One request for a page, as it was sent.
#[derive(Clone)]
pub(crate) struct Sent {
    pub(crate) text: String,
    /// The places of the rows that it brought.
    pub(crate) rows: Range<usize>,
}

/// How the pages of a list came to an end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Complete,
    CutOff,
    /// The pages kept coming, with no new row on them.
    Endless,
    /// The first page came again, because the request for the second had no page size.
    StuckWithoutASize,
}

#[derive(Clone, Copy)]
pub(crate) enum Layout {
    /// All of the row, on one line.
    Whole,
    /// What two answers must agree on, on one line.
    Contents,
    /// The same with a line for each value, as `{:#?}` writes it.
    ContentsInLines,
}

impl Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listing")
            .field("pages", &self.pages)
            .finish_non_exhaustive()
    }
}

/// A sort key of the user's type.
#[derive(Clone)]
pub(crate) struct Key(Rc<dyn AnyKey>);

trait AnyKey: Any + Debug {
    fn compare(&self, other: &dyn Any) -> Option<Ordering>;
    fn text(&self) -> String;
}

impl<K: PartialOrd + Debug + 'static> AnyKey for K {
    fn compare(&self, other: &dyn Any) -> Option<Ordering> {
        self.partial_cmp(other.downcast_ref()?)
    }

    fn text(&self) -> String {
        debug(self)
    }
}

impl Key {
    pub(super) fn new(key: impl PartialOrd + Debug + 'static) -> Self {
        Self(Rc::new(key))
    }

    pub(crate) fn compare(&self, other: &Self) -> Option<Ordering> {
        (*self.0).compare(&*other.0)
    }

    /// A key that cannot be compared, such as NaN, ties with one that is written the same.
    pub(crate) fn ties_with(&self, other: &Self) -> bool {
        self.compare(other)
            .map_or_else(|| self.to_string() == other.to_string(), Ordering::is_eq)
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&(*self.0).text())
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_string().hash(state);
    }
}

/// One key of a sort by several. A `Vec` of them compares as the sort should.
#[derive(PartialEq)]
pub(crate) struct Directed<K> {
    pub(crate) key: K,
    pub(crate) is_descending: bool,
}

impl<K: PartialOrd> PartialOrd for Directed<K> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match self.is_descending {
            true => other.key.partial_cmp(&self.key),
            false => self.key.partial_cmp(&other.key),
        }
    }
}

impl<K: Debug> Debug for Directed<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&debug(&self.key))
    }
}

/// A number that a page gives about the whole list.
pub(crate) struct Figure {
    /// Such as `the total`.
    pub(crate) name: Rc<str>,
    pub(crate) page: Whence,
    /// `None` for a facet's value that is left out.
    pub(crate) said: Option<Number>,
    /// What it should be and why, if that was asked and can be known.
    pub(crate) due: Option<(Number, Rc<str>)>,
}

/// The page that a figure is from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Whence {
    /// Counted from 1.
    Page(usize),
    /// The one at this offset, where there are no more rows.
    BeyondTheEnd(u64),
}

impl Display for Whence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Page(number) => write!(f, "on page {number}"),
            Self::BeyondTheEnd(offset) => write!(f, "at offset {offset}, beyond the last row"),
        }
    }
}

impl Figure {
    pub(crate) fn said(&self) -> String {
        self.said
            .map_or("left out".to_owned(), |said| said.to_string())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Whole(i128),
    /// Rounding may have moved it by as much as `error`.
    Float {
        value: f64,
        error: f64,
    },
}

impl Number {
    pub(crate) const ZERO: Self = Self::Whole(0);

    fn parts(self) -> (f64, f64) {
        match self {
            Self::Whole(value) => (value as f64, 0.0),
            Self::Float { value, error } => (value, error),
        }
    }

    /// The sum of `terms`. For floats, its error bound covers adding them in any order: each
    /// addition may round by about the terms' combined error.
    pub(super) fn sum(terms: &[Self]) -> Self {
        let whole = |sum: i128, term: &Self| match term {
            Self::Whole(value) => sum.checked_add(*value),
            Self::Float { .. } => None,
        };
        terms
            .iter()
            .try_fold(0, whole)
            .map(Self::Whole)
            .unwrap_or_else(|| {
                let (value, error) = terms
                    .iter()
                    .map(|term| term.parts())
                    .fold((0.0, 0.0), |sum, term| (sum.0 + term.0, sum.1 + term.1));
                Self::Float {
                    value,
                    error: error * (terms.len() + 1) as f64,
                }
            })
    }

    pub(crate) fn agrees_with(self, other: Self) -> bool {
        if let (Self::Whole(a), Self::Whole(b)) = (self, other) {
            return a == b;
        }
        let ((a, a_error), (b, b_error)) = (self.parts(), other.parts());
        a == b
            || a.is_nan() && b.is_nan()
            || (a - b).is_finite() && (a - b).abs() <= a_error + b_error
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(value) => write!(f, "{value}"),
            Self::Float { value, .. } => write!(f, "{value:?}"),
        }
    }
}
