//! The methods of an [`Endpoint`] that describe its sorts.

use std::fmt::{self, Debug};

use proptest::collection::vec;
use proptest::strategy::{Just, Strategy};

use super::Endpoint;
use super::describe::set_input;
use super::parts::{ReadWith, Sort};
use super::stages::List;
use crate::subject::system::{tagged, typed};
use crate::subject::{Directed, Key};

/// What a report calls the sort that has no key.
#[derive(Clone)]
struct Relevance;

impl Debug for Relevance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("relevance")
    }
}

/// One key of a sort by several.
#[derive(Clone)]
struct SortKey<By> {
    by: By,
    is_descending: bool,
}

impl<By: Debug> Debug for SortKey<By> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.is_descending {
            " descending"
        } else {
            ""
        };
        write!(f, "{:?}{direction}", self.by)
    }
}

impl<S, Mode, P: 'static, Page: 'static, Row: 'static, Id, C: Clone + 'static, Last>
    Endpoint<S, Mode, List<S, P, Page, Row, Id, C, Last>>
{
    /// A sort parameter: `sorts` generates its values, `set` puts one in a request, and `key` gives
    /// a row's sort key for that value. The keys must never decrease along the list. Call this
    /// again for sorts whose keys have another type.
    ///
    /// `None` comes before `Some`. Where nulls come last, make the key `(value.is_none(), value)`.
    pub fn sort<By: Clone + Debug + 'static, K: PartialOrd + Debug + 'static>(
        self,
        sorts: impl Strategy<Value = By> + 'static,
        set: impl Fn(&mut P, By) + 'static,
        key: impl Fn(&Row, By) -> K + 'static,
    ) -> Self {
        self.add_sort(
            sorts,
            set,
            Some(Box::new(move |row, by| Key::new(key(row, typed(by))))),
            false,
        )
    }

    /// Like [`sort`](Self::sort), where only the server knows the order of the keys, as with text
    /// in its own collation. Rows with equal keys must be adjacent, and
    /// [`descending`](Self::descending) must reverse the order of the keys. So keys that are equal
    /// for the server must be equal here too: if it ignores case, return them in lower case.
    pub fn collated_sort<By: Clone + Debug + 'static, K: PartialOrd + Debug + 'static>(
        self,
        sorts: impl Strategy<Value = By> + 'static,
        set: impl Fn(&mut P, By) + 'static,
        key: impl Fn(&Row, By) -> K + 'static,
    ) -> Self {
        self.add_sort(
            sorts,
            set,
            Some(Box::new(move |row, by| Key::new(key(row, typed(by))))),
            true,
        )
    }

    /// For a list that sorts by several fields at once. `keys` generates a field, `add` appends one
    /// to a request (its `bool` is true for descending), and `key` gives a row's value for a field.
    /// Requests get one or two fields, each in either direction. If the fields have different
    /// types, return an enum or a tuple from `key`.
    pub fn multi_sort<By: Clone + Debug + 'static, K: PartialOrd + Debug + 'static>(
        self,
        keys: impl Strategy<Value = By> + 'static,
        add: impl Fn(&mut P, By, bool) + 'static,
        key: impl Fn(&Row, By) -> K + 'static,
    ) -> Self {
        let directed = (keys, proptest::bool::ANY)
            .prop_map(|(by, is_descending)| SortKey { by, is_descending });
        let sorts = vec(directed, 1..=2).prop_map(|mut keys| {
            keys.dedup_by_key(|key| format!("{:?}", key.by));
            keys
        });
        let set = move |params: &mut P, keys: Vec<SortKey<By>>| {
            for key in keys {
                add(params, key.by, key.is_descending);
            }
        };
        let mut endpoint = self.sort(sorts, set, move |row, keys| {
            let directed = |SortKey { by, is_descending }| Directed {
                key: key(row, by),
                is_descending,
            };
            Vec::from_iter(keys.into_iter().map(directed))
        });
        if let Some(sort) = endpoint.stage.parts.sorts.last_mut() {
            sort.has_directions = true;
        }
        endpoint
    }

    /// A sort whose key the rows do not show, such as relevance. The order is not checked, but the
    /// sort must find the same rows, and paging must still return each of them once.
    pub fn sort_by_relevance(self, set: impl Fn(&mut P) + 'static) -> Self {
        self.sort_without_keys(Just(Relevance), move |params, _| set(params))
    }

    /// Like `sort_by_relevance`, for several such sorts.
    pub(crate) fn sort_without_keys<By: Clone + Debug + 'static>(
        self,
        sorts: impl Strategy<Value = By> + 'static,
        set: impl Fn(&mut P, By) + 'static,
    ) -> Self {
        self.add_sort(sorts, set, None, false)
    }

    fn add_sort<By: Clone + Debug + 'static>(
        mut self,
        sorts: impl Strategy<Value = By> + 'static,
        set: impl Fn(&mut P, By) + 'static,
        key: Option<ReadWith<Row, Key>>,
        is_collated: bool,
    ) -> Self {
        let all = &mut self.stage.parts.sorts;
        all.push(Sort {
            values: tagged(all.len(), sorts),
            set: set_input(set),
            key,
            is_collated,
            has_directions: false,
        });
        self
    }

    /// How to ask for descending order, for any of the sorts. If that is not an exact reversal, as
    /// when nulls stay last, make the direction part of the sort's value instead.
    pub fn descending(mut self, set: impl Fn(&mut P) + 'static) -> Self {
        self.stage.parts.descending = Some(Box::new(move |params, ()| set(params)));
        self
    }
}
