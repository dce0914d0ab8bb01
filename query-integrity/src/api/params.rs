//! The parameters of one request, and how they get into a URL or a body.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use super::place::segments;

/// Escapes all but the characters that every server accepts unescaped. A space becomes `%20`, since
/// not every server reads `+` as one.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'$')
    .remove(b',')
    .remove(b':');

/// The parameters of a request to an [`Api`](super::Api). A name that starts with `/` is a JSON
/// Pointer into the body, and any other goes into the query.
#[derive(Clone, Debug, Default)]
pub struct Params {
    pub(super) pairs: Vec<(String, Value)>,
    /// The server's own link to a page, which then stands for all of `pairs`.
    pub(super) link: Option<String>,
    pub(super) size: Option<u64>,
    pub(super) is_a_later_page: bool,
    /// The places of the description's filters that are set.
    pub(super) filters: Vec<usize>,
}

impl Params {
    /// Adds a parameter. Adding one name twice to the query sends it twice. A parameter of the same
    /// name in the description's URL is replaced.
    pub fn add(&mut self, name: &str, value: impl Into<Value>) {
        self.pairs.push((name.to_owned(), value.into()));
    }

    pub(super) fn of(pairs: impl IntoIterator<Item = (String, Value)>) -> Self {
        Self {
            pairs: pairs.into_iter().collect(),
            ..Self::default()
        }
    }

    /// `url` with those of the parameters that go into its query.
    pub(super) fn in_url(&self, url: &Url) -> Url {
        let own = || self.pairs.iter().filter(|(name, _)| !name.starts_with('/'));
        let kept = pairs_of(url).filter(|pair| own().all(|(name, _)| *name != name_of(pair)));
        let added = own().map(|(name, value)| format!("{}={}", encode(name), encode(&text(value))));
        with_query(url, kept.map(str::to_owned).chain(added))
    }

    /// `body` with the parameters whose names are JSON Pointers. Two lists for one pointer are
    /// joined.
    pub(super) fn in_body(&self, body: Option<&Value>) -> Option<Value> {
        let mut body = body.cloned();
        let mut written = Vec::new();
        for (name, value) in self.pairs.iter().filter(|(name, _)| name.starts_with('/')) {
            let place = segments(name).fold(body.get_or_insert(json!({})), |outer, segment| {
                let index = segment
                    .parse::<usize>()
                    .ok()
                    .filter(|&at| outer.get(at).is_some());
                if index.is_none() && !outer.is_object() {
                    *outer = json!({});
                }
                match index {
                    Some(at) => &mut outer[at],
                    None => &mut outer[&*segment],
                }
            });
            match (place, value) {
                (Value::Array(list), Value::Array(more)) if written.contains(&name) => {
                    list.extend(more.iter().cloned())
                }
                (place, _) => *place = value.clone(),
            }
            written.push(name);
        }
        body
    }
}

pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub(super) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A value as a query has it: text without quotes, and anything else as JSON.
pub(super) fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Each `name=value` of the URL's query, not decoded, since a server may care how it is escaped.
pub(super) fn pairs_of(url: &Url) -> impl Iterator<Item = &str> {
    let pairs = url.query().unwrap_or_default().split('&');
    pairs.filter(|pair| !pair.is_empty())
}

pub(super) fn name_of(pair: &str) -> String {
    decode(pair.split('=').next().unwrap_or_default())
}

pub(super) fn with_query(url: &Url, pairs: impl Iterator<Item = String>) -> Url {
    let (mut url, query) = (url.clone(), Vec::from_iter(pairs).join("&"));
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    url
}

/// Puts `value` in place of each `{}` of `template`, escaped to suit the quotes around it.
pub(super) fn fill(template: &str, value: &str) -> String {
    let in_json = Value::from(value).to_string();
    let mut pieces = template.split("{}");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |before, after| {
        let value = match (before.chars().last(), after.chars().next()) {
            (Some('\''), Some('\'')) => value.replace('\'', "''"),
            (Some('"'), Some('"')) => in_json[1..in_json.len() - 1].to_owned(),
            _ => value.to_owned(),
        };
        format!("{before}{value}{after}")
    })
}

/// A name without its case and punctuation.
pub(super) fn letters(name: &str) -> String {
    String::from_iter(name.chars().filter(char::is_ascii_alphanumeric)).to_ascii_lowercase()
}
