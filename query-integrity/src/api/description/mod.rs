//! What is known of a list: where its rows are, and what its parameters do. `docs/api.md` describes
//! the keys, which are a stored format.

mod file;
mod mistakes;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::meaning::Means;
use super::params::{fill, text};
use super::place::{Place, Pointer};

const FORMAT: u32 = 1;

/// Parameters by their name.
pub(crate) type Pairs = Map<String, Value>;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Each `evidence` says why the probe believes a part, and is saved as a comment.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Description {
    pub(crate) format: u32,
    pub(crate) url: String,
    pub(crate) method: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Option<Value>,
    pub(crate) rows: Pointer,
    pub(crate) columns: Option<Pointer>,
    pub(crate) id: Pointer,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) ignore: Vec<Pointer>,
    pub(crate) total: Option<Place>,
    pub(crate) count: Option<Count>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) paging: Paging,
    pub(crate) two_sorts: Option<Joining>,
    pub(crate) language: Option<Language>,
    #[serde(default, rename = "sort")]
    pub(crate) sorts: Vec<Sort>,
    #[serde(default, rename = "filter")]
    pub(crate) filters: Vec<Filter>,
    #[serde(default, rename = "shape")]
    pub(crate) shapes: Vec<Shape>,
    #[serde(default, rename = "facet")]
    pub(crate) facets: Vec<Facet>,
    #[serde(default, rename = "login")]
    pub(crate) logins: Vec<Login>,
    #[serde(default, rename = "rule")]
    pub(crate) rules: Vec<Rule>,
    /// What the probe has seen and made no use of.
    #[serde(skip)]
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Paging {
    pub(crate) size: Option<String>,
    pub(crate) smallest: Option<u32>,
    pub(crate) largest: Option<u32>,
    /// A link, or with `cursor` the value for that parameter.
    pub(crate) next: Option<Place>,
    pub(crate) cursor: Option<String>,
    pub(crate) previous: Option<Place>,
    pub(crate) previous_cursor: Option<String>,
    pub(crate) offset: Option<String>,
    pub(crate) first_offset: Option<u32>,
    pub(crate) page: Option<String>,
    pub(crate) first_page: Option<u32>,
    pub(crate) more: Option<Place>,
    /// `pages` is the place of the number of pages. `last` is that of a link to the last page,
    /// which has its page number.
    pub(crate) pages: Option<Place>,
    pub(crate) last: Option<Place>,
    /// There is a `next` even beyond the last row.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ends_empty: bool,
    /// Every reply has all of its rows.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) whole: bool,
}

impl Paging {
    pub(crate) fn has_a_way(&self) -> bool {
        self.next.is_some() || self.offset.is_some() || self.page.is_some()
    }
}

/// A total that takes a request of its own.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Count {
    pub(crate) method: Option<String>,
    pub(crate) path: Option<String>,
    pub(crate) total: Place,
}

/// How several values go into one request.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Joining {
    Comma,
    /// The parameter comes once for each. In a body, they form a list.
    Repeat,
}

/// A parameter that takes the filters that have a `condition`. Each `{}` stands for an operand.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Language {
    pub(crate) name: String,
    pub(crate) format: Option<String>,
    pub(crate) and: Option<String>,
    pub(crate) or: Option<String>,
    pub(crate) not: Option<String>,
    /// In a body, the expression is JSON and not text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) json: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sort {
    pub(crate) field: Option<Pointer>,
    pub(crate) up: Option<Pairs>,
    pub(crate) down: Option<Pairs>,
    /// Only the server knows the order of the field's values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) collated: bool,
    #[serde(skip)]
    pub(crate) evidence: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Filter {
    pub(crate) name: Option<String>,
    pub(crate) format: Option<String>,
    pub(crate) condition: Option<String>,
    pub(crate) field: Option<Pointer>,
    pub(crate) means: Option<Means>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) any_case: bool,
    /// The field is a time, and the filter takes only its date.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) days: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) values: Vec<Value>,
    pub(crate) any_of: Option<Joining>,
    pub(crate) all_of: Option<Joining>,
    pub(crate) opposite: Option<String>,
    #[serde(skip)]
    pub(crate) evidence: String,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shape {
    pub(crate) name: String,
    pub(crate) values: Vec<Value>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Facet {
    /// The filter that chooses a value.
    pub(crate) filter: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) ask: Pairs,
    /// A list of entries with `value` and `count` in each, or else an object from values to counts.
    pub(crate) counts: Pointer,
    pub(crate) value: Option<Pointer>,
    pub(crate) count: Option<Pointer>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Login {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub(crate) name: String,
    /// The login that the rule applies to, or `None` for all of them.
    pub(crate) login: Option<String>,
    pub(crate) field: Pointer,
    pub(crate) means: Means,
    pub(crate) value: Value,
}

impl Description {
    pub(crate) fn new(url: &str) -> Self {
        Self {
            format: FORMAT,
            url: url.to_owned(),
            ..Self::default()
        }
    }

    /// The index of the filter with this title, by which `opposite` and facets refer to it.
    pub(crate) fn filter_called(&self, title: &str) -> Option<usize> {
        self.filters
            .iter()
            .position(|filter| filter.title() == title)
    }
}

impl Sort {
    pub(crate) fn direction(&self, is_down: bool) -> Option<&Pairs> {
        if is_down {
            self.down.as_ref()
        } else {
            self.up.as_ref()
        }
    }
}

pub(crate) fn show_pairs(pairs: &Pairs) -> String {
    let pairs = pairs
        .iter()
        .map(|(name, value)| format!("{name}={}", text(value)));
    Vec::from_iter(pairs).join("&")
}

impl Filter {
    /// Such as `price__gte`, `price=gte.{}` or `price ge {}`.
    pub(crate) fn title(&self) -> String {
        let name = self.name.as_ref().or(self.condition.as_ref());
        let format = self.format.as_ref().map(|format| format!("={format}"));
        name.into_iter().chain(&format).cloned().collect()
    }

    /// The parameters that give it `values`.
    pub(super) fn pairs(&self, values: &[Value]) -> Vec<(String, Value)> {
        let name = self.name.clone().unwrap_or_default();
        let joined = || Value::from(Vec::from_iter(values.iter().map(text)).join(","));
        let values = match self.any_of.or(self.all_of) {
            Some(Joining::Repeat) if name.starts_with('/') => vec![values.into()],
            Some(Joining::Comma) if values.len() > 1 => vec![joined()],
            _ => values.to_vec(),
        };
        let formatted = |value: Value| match &self.format {
            Some(format) => fill(format, &text(&value)).into(),
            None => value,
        };
        Vec::from_iter(
            values
                .into_iter()
                .map(|value| (name.clone(), formatted(value))),
        )
    }

    /// Whether the filter, given `value`, should find `row`. `None` if it is free to find the row
    /// or not.
    pub(super) fn holds(&self, row: &Value, value: &Value) -> Option<bool> {
        self.means?.holds(
            self.field.as_ref()?.find(row).as_deref(),
            value,
            self.any_case,
        )
    }

    /// The values to try the filter with: those in the description, or else some taken from `rows`.
    pub(super) fn values_for<'a>(&self, rows: impl Iterator<Item = &'a Value>) -> Vec<Value> {
        let (Some(field), []) = (&self.field, &self.values[..]) else {
            return self.values.clone();
        };
        let value = |row| match field.get(row)?.into_owned() {
            Value::String(time) if self.days => Some(time.get(..10)?.into()),
            value => Some(value),
        };
        let fields = Vec::from_iter(rows.filter_map(value));
        self.means
            .unwrap_or(Means::Equal)
            .values(&fields, self.any_case)
    }

    /// Whether a server may let one of the two replace the other, as it does with two names for one
    /// thing, or with `price=1` beside `price[$gt]=1`.
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        use Means::*;
        let side = |filter: &Self| match filter.means {
            Some(Above | AtLeast) => 1,
            Some(Below | AtMost) => 2,
            Some(Unequal) => 3,
            _ => 4,
        };
        let is_open = |filter: &Self| matches!(filter.means, None | Some(Equal));
        let is_a_search = |filter: &Self| filter.field.is_none();
        match (&self.name, &other.name) {
            (Some(a), Some(b)) if a == b => true,
            (Some(_), Some(_)) if self.field == other.field => {
                is_a_search(self) || is_open(self) || is_open(other) || side(self) == side(other)
            }
            _ => false,
        }
    }
}

impl Language {
    pub(super) fn pair(&self, expression: &str) -> (String, Value) {
        let whole = (self.format.as_deref().unwrap_or("{}")).replacen("{}", expression, 1);
        let as_json = self.json.then(|| serde_json::from_str(&whole).ok());
        (self.name.clone(), as_json.flatten().unwrap_or(whole.into()))
    }
}

/// `template` with an operand in place of each `{}`.
pub(super) fn connect(template: &str, operands: &[&str]) -> String {
    let pieces = template.splitn(operands.len() + 1, "{}");
    let pieces = pieces.zip(operands.iter().chain(&[""]));
    pieces
        .flat_map(|(piece, operand)| [piece, operand])
        .collect()
}
