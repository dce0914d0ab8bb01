//! Where something is in a reply or a row.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::Reply;
use super::params::text;

/// A JSON Pointer. Within an array, `-` is also the last element, `key=value` the first one with
/// that value, and `*` all of them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct Pointer(String);

/// A place in a reply.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) enum Place {
    Body(Pointer),
    Header(String),
    /// The link with this relation in the `Link` header.
    Link(String),
}

pub(super) fn segments(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    pointer
        .split('/')
        .skip(1)
        .map(|segment| match segment.contains('~') {
            true => segment.replace("~1", "/").replace("~0", "~").into(),
            false => segment.into(),
        })
}

impl Pointer {
    pub(super) fn child(&self, key: &str) -> Self {
        Self(format!(
            "{}/{}",
            self.0,
            key.replace('~', "~0").replace('/', "~1")
        ))
    }

    pub(super) fn keys(&self) -> Vec<Cow<'_, str>> {
        segments(&self.0).collect()
    }

    /// The value at this pointer, even if it is null.
    pub(super) fn find<'a>(&self, value: &'a Value) -> Option<Cow<'a, Value>> {
        fn find<'a>(value: &'a Value, keys: &[Cow<str>]) -> Option<Cow<'a, Value>> {
            let [key, rest @ ..] = keys else {
                return Some(Cow::Borrowed(value));
            };
            let inner = match (value, &**key) {
                (Value::Array(all), "*") => {
                    let found = all.iter().filter_map(|inner| find(inner, rest));
                    return Some(Cow::Owned(found.map(Cow::into_owned).collect()));
                }
                (Value::Array(all), key) => all.get(position(all, key)?),
                (_, key) => value.get(key),
            };
            find(inner?, rest)
        }
        find(value, &self.keys())
    }

    /// The value at this pointer, unless it is null.
    pub(super) fn get<'a>(&self, value: &'a Value) -> Option<Cow<'a, Value>> {
        self.find(value).filter(|found| !found.is_null())
    }

    pub(super) fn blank_out(&self, value: &mut Value) {
        fn blank_out(value: &mut Value, keys: &[Cow<str>]) {
            let [key, rest @ ..] = keys else {
                return *value = Value::Null;
            };
            let inner = match (value, &**key) {
                (Value::Array(all), "*") => Vec::from_iter(all),
                (Value::Array(all), key) => {
                    Vec::from_iter(position(all, key).and_then(|at| all.get_mut(at)))
                }
                (value, key) => Vec::from_iter(value.get_mut(key)),
            };
            inner.into_iter().for_each(|inner| blank_out(inner, rest));
        }
        blank_out(value, &self.keys());
    }
}

/// The element of an array that one segment of a pointer names.
fn position(all: &[Value], segment: &str) -> Option<usize> {
    match segment.split_once('=') {
        Some((key, wanted)) => {
            (all.iter()).position(|inner| inner.get(key).is_some_and(|it| text(it) == wanted))
        }
        None if segment == "-" => all.len().checked_sub(1),
        None => segment.parse().ok(),
    }
}

impl Place {
    /// The value at this place, unless it is null or an empty string.
    pub(super) fn get(&self, reply: &Reply) -> Option<Value> {
        let found = match self {
            Place::Body(pointer) => pointer.get(reply.json.as_ref()?)?.into_owned(),
            Place::Header(name) => reply.headers.get(name)?.to_str().ok()?.into(),
            Place::Link(relation) => link(reply, relation)?.into(),
        };
        Some(found).filter(|found| found != "")
    }

    /// A number, which may be written as text or end a `Content-Range`.
    pub(super) fn number(&self, reply: &Reply) -> Option<i64> {
        text(&self.get(reply)?)
            .rsplit('/')
            .next()?
            .trim()
            .parse()
            .ok()
    }
}

/// The URL with this `relation` in the `Link` header. Servers do not always escape commas and
/// semicolons in it, so everything between `<` and `>` is taken as the URL.
fn link(reply: &Reply, relation: &str) -> Option<String> {
    let headers = reply.headers.get_all("link").into_iter();
    let links = headers.filter_map(|header| header.to_str().ok());
    links.flat_map(|links| links.split('<')).find_map(|link| {
        let (url, attributes) = link.rsplit_once('>')?;
        let relations = attributes.split_once("rel=")?.1.split([';', ',']).next()?;
        let mut relations = relations.split(['"', ' ']);
        relations
            .any(|it| it.eq_ignore_ascii_case(relation))
            .then(|| url.to_owned())
    })
}

impl TryFrom<String> for Pointer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.is_empty() || text.starts_with('/') {
            true => Ok(Self(text)),
            false => Err("a JSON Pointer starts with `/`, as in \"/owner/name\""),
        }
    }
}

impl TryFrom<String> for Place {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once(':') {
            Some(("header", name)) => Ok(Place::Header(name.trim().to_owned())),
            Some(("link", relation)) => Ok(Place::Link(relation.trim().to_owned())),
            _ => (Pointer::try_from(text).map(Place::Body)).map_err(|_| {
                "a place is a JSON Pointer such as \"/meta/total\", or \"header:NAME\", or \"link:next\""
            }),
        }
    }
}

impl From<Place> for String {
    fn from(place: Place) -> Self {
        place.to_string()
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Body(pointer) => pointer.fmt(f),
            Place::Header(name) => write!(f, "header:{name}"),
            Place::Link(relation) => write!(f, "link:{relation}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_pointer_blanks_out_what_it_finds() {
        for (pointer, found, left) in [
            ("/a/0/u", json!(1), json!([null, 2])),
            ("/a/-/u", json!(2), json!([1, null])),
            ("/a/k=y/u", json!(2), json!([1, null])),
            ("/a/*/u", json!([1, 2]), json!([null, null])),
        ] {
            let mut row = json!({ "a": [{ "k": "x", "u": 1 }, { "k": "y", "u": 2 }] });
            let pointer = Pointer(pointer.to_owned());
            assert_eq!(*pointer.find(&row).unwrap(), found);
            pointer.blank_out(&mut row);
            assert_eq!(json!([row["a"][0]["u"], row["a"][1]["u"]]), left);
        }
    }
}
