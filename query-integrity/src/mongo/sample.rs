//! Derives fields and their operands from a collection's documents.

use std::collections::BTreeMap;

use mongodb::bson::{Bson, DateTime, Document};

use super::condition::Field;
use super::key::integer;
use super::shell;
use crate::engine::splits;

const DEEPEST: usize = 5;
/// Documents that use data as field names would otherwise have no end of paths.
const MOST_PATHS: usize = 500;
const MOST_ELEMENTS: usize = 8;
/// A longer string is cut to this: still a value between its neighbours, and short enough to read.
const LONGEST_TEXT: usize = 40;

/// What was seen at each path.
#[derive(Default)]
pub(super) struct Sample(BTreeMap<String, AtPath>);

#[derive(Default)]
struct AtPath {
    values: Vec<Bson>,
    has_arrays: bool,
}

impl Sample {
    pub(super) fn add(&mut self, document: &Document) {
        self.add_fields("", document, 0);
    }

    fn add_fields(&mut self, prefix: &str, document: &Document, depth: usize) {
        // A filter cannot name such a field.
        let has_path =
            |name: &str| !name.is_empty() && !name.contains('.') && !name.starts_with('$');
        for (name, value) in document.iter().filter(|(name, _)| has_path(name)) {
            self.add_value(&format!("{prefix}{name}"), value, depth);
        }
    }

    fn add_value(&mut self, path: &str, value: &Bson, depth: usize) {
        if depth > DEEPEST || self.0.len() >= MOST_PATHS && !self.0.contains_key(path) {
            return;
        }
        let seen = self.0.entry(path.to_owned()).or_default();
        match value {
            Bson::Document(fields) => self.add_fields(&format!("{path}."), fields, depth + 1),
            Bson::Array(items) => {
                seen.has_arrays = true;
                items
                    .iter()
                    .take(MOST_ELEMENTS)
                    .for_each(|item| self.add_value(path, item, depth + 1));
            }
            Bson::String(text) => seen
                .values
                .push(text.chars().take(LONGEST_TEXT).collect::<String>().into()),
            Bson::Binary(binary) if binary.bytes.len() > LONGEST_TEXT => {}
            // The server refuses to compare with these, or reads them as something else.
            Bson::Undefined
            | Bson::RegularExpression(_)
            | Bson::JavaScriptCodeWithScope(_)
            | Bson::DbPointer(_) => {}
            other => seen.values.push(other.clone()),
        }
    }

    /// One field for each path that was seen.
    pub(super) fn fields(&self) -> Vec<Field> {
        let mut fields: Vec<_> = self.0.iter().map(|(path, seen)| seen.field(path)).collect();
        for at in (0..fields.len())
            .filter(|&at| self.0[&fields[at].path].has_arrays)
            .collect::<Vec<_>>()
        {
            let prefix = format!("{}.", fields[at].path);
            let member = |field: &Field| {
                Some(Field {
                    path: field.path.strip_prefix(&prefix)?.to_owned(),
                    ..field.clone()
                })
            };
            fields[at].members = fields.iter().filter_map(member).collect();
        }
        fields
    }
}

impl AtPath {
    fn field(&self, path: &str) -> Field {
        let mut sorted = self.values.clone();
        sorted.sort_by_cached_key(order);
        let mut values = splits(&sorted);
        let neighbours: Vec<_> = values.iter().step_by(3).filter_map(neighbour).collect();
        values.extend(neighbours);
        values.push(Bson::Null);
        Field {
            path: path.to_owned(),
            values,
            has_arrays: self.has_arrays,
            members: Vec::new(),
        }
    }
}

/// Sorts values of one kind as the server would, near enough to find those that split them.
fn order(value: &Bson) -> (u8, i64, String) {
    let number = match value {
        Bson::Double(number) => Some(*number),
        Bson::Decimal128(number) => number.to_string().parse().ok(),
        other => integer(other).map(|number| number as f64),
    };
    match (number, value) {
        // A float's bits sort as an integer once those of the negative ones are flipped.
        (Some(number), _) => (
            0,
            (number.to_bits() as i64)
                ^ if number.is_sign_negative() {
                    i64::MAX
                } else {
                    0
                },
            shell::value(value),
        ),
        (_, Bson::DateTime(date)) => (
            value.element_type() as u8,
            date.timestamp_millis(),
            String::new(),
        ),
        _ => (value.element_type() as u8, 0, shell::value(value)),
    }
}

/// A value just beside a real one.
fn neighbour(value: &Bson) -> Option<Bson> {
    Some(match value {
        Bson::Int32(number) => (f64::from(*number) + 0.5).into(),
        Bson::Int64(number) => number.checked_add(1)?.into(),
        Bson::Double(number) => number.next_up().into(),
        Bson::Decimal128(number) => number.to_string().parse::<f64>().ok()?.into(),
        Bson::DateTime(date) => {
            DateTime::from_millis(date.timestamp_millis().checked_add(1)?).into()
        }
        Bson::String(text) => text.to_uppercase().into(),
        _ => return None,
    })
}
