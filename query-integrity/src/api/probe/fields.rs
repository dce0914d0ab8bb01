//! The fields of the rows, and the names that a parameter may have for them.

use std::collections::HashSet;

use serde_json::Value;

use super::conventions::{OF_THE_REQUEST, WRAPPERS};
use super::letters;
use super::rows::outside_lists;
use crate::api::compare::{elements, moment, number};
use crate::api::list::Row;
use crate::api::meaning::Means;
use crate::api::place::Pointer;
use crate::api::secrets::is_secret_field;

const MOST_FIELDS: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Flag,
    Number,
    Time,
    Text,
    List,
}

#[derive(Clone)]
pub(super) struct Field {
    pub(super) place: Pointer,
    /// Such as `["owner", "name"]`.
    path: Vec<String>,
    pub(super) kind: Kind,
    /// Its values are JSON's numbers or booleans, and so are written without quotes.
    pub(super) is_bare: bool,
    pub(super) has_nulls: bool,
    pub(super) distinct: usize,
}

impl Field {
    pub(super) fn name(&self, separator: &str) -> String {
        self.path.join(separator)
    }

    /// How it may be written as a parameter, the likeliest way first.
    pub(super) fn names(&self) -> Vec<String> {
        let snake = |name: String| {
            let spell = |letter: char| match letter {
                '-' => "_".to_owned(),
                'A'..='Z' => format!("_{}", letter.to_ascii_lowercase()),
                _ => letter.into(),
            };
            Some(String::from_iter(name.chars().map(spell)))
                .filter(|_| name.starts_with(char::is_lowercase))
        };
        let mut names = vec![self.name(".")];
        match &self.path[..] {
            [outer, id] if id == "id" => {
                names.extend([outer.clone(), self.name("_"), self.name("__")])
            }
            [_, _, ..] => names.push(self.name("__")),
            _ => names.extend(snake(self.name(".")).filter(|name| *name != self.name("."))),
        }
        names
    }

    /// The name of a time field without its suffix: `created` for `created_at`, whose filter may be
    /// `created_after`.
    pub(super) fn stem(&self) -> Option<String> {
        let name = self.name(".");
        let stem = ["_at", "_on", "_date", "_time", "At"]
            .iter()
            .find_map(|end| name.strip_suffix(end));
        stem.filter(|_| self.kind == Kind::Time).map(str::to_owned)
    }

    /// Whether a filter with this meaning could be about it. Servers differ on bounds on text.
    pub(super) fn suits(&self, means: Means) -> bool {
        match self.kind {
            _ if means.is_about_nulls() => self.has_nulls,
            _ if self.distinct < 2 && !self.has_nulls => false,
            kind if means.is_a_bound() => matches!(kind, Kind::Number | Kind::Time),
            kind if means.is_about_text() => kind == Kind::Text,
            _ => true,
        }
    }
}

/// The fields of `rows`, the most revealing first: those that vary, are not nested, and have ties.
pub(super) fn of(rows: &[Row]) -> Vec<Field> {
    let mut seen = HashSet::new();
    let places = rows
        .iter()
        .flat_map(|row| outside_lists(row))
        .filter(|(_, value)| !value.is_object());
    let places = places
        .map(|(place, _)| place)
        .filter(|place| seen.insert(place.to_string()));
    let mut fields = Vec::from_iter(places.filter_map(|place| field(place, rows)));
    fields.sort_by_key(|field| {
        let has_ties = (2..rows.len()).contains(&field.distinct);
        (
            field.distinct < 2,
            field.path.len(),
            !has_ties,
            field.kind == Kind::List,
        )
    });
    fields.truncate(MOST_FIELDS);
    fields
}

fn field(place: Pointer, rows: &[Row]) -> Option<Field> {
    let keys = place.keys();
    let mut path = Vec::from_iter(keys.iter().map(|key| key.to_string()));
    path.retain(|key| path_has(&keys, key));
    // A name goes into templates and parameters as it stands.
    let is_usable = |key: &String| {
        key.chars()
            .all(|it| it.is_alphanumeric() || "_-".contains(it))
            && !is_secret_field(key)
            && !OF_THE_REQUEST[..4].contains(&&*letters(key))
    };
    let values = Vec::from_iter(rows.iter().filter_map(|row| place.get(row)));
    let all = |is: &dyn Fn(&Value) -> bool| values.iter().all(|value| is(value));
    let is_a_link = |value: &Value| {
        value
            .as_str()
            .is_some_and(|text| text.contains("://") || text.starts_with('/'))
    };
    let kind = match () {
        _ if path.is_empty() || !path.iter().all(is_usable) || all(&is_a_link) => return None,
        _ if all(&Value::is_boolean) => Kind::Flag,
        _ if all(&|value| number(value).is_some()) => Kind::Number,
        _ if all(&|value| value.as_str().and_then(moment).is_some()) => Kind::Time,
        _ if all(&|value| {
            elements(value).is_some_and(|all| !all.iter().any(|it| it.is_object() || it.is_array()))
        }) =>
        {
            Kind::List
        }
        _ if all(&Value::is_string) => Kind::Text,
        _ => return None,
    };
    Some(Field {
        is_bare: all(&|value| !value.is_string()),
        has_nulls: values.len() < rows.len(),
        distinct: HashSet::<_>::from_iter(&values).len(),
        place: place.clone(),
        path,
        kind,
    })
}

/// A key that only wraps the row's fields, or JSON:API's relations, is no part of a name.
fn path_has(keys: &[std::borrow::Cow<str>], key: &str) -> bool {
    let wraps = WRAPPERS.contains(&key)
        || keys[0] == "relationships" && ["relationships", "data"].contains(&key);
    !wraps || keys.last().is_some_and(|last| last == key)
}
