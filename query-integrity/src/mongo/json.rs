//! Extended JSON. `bson` 3 keeps its own conversions behind a feature that we cannot turn on
//! without choosing that version for the user, so this goes through serde.

use mongodb::bson::{Bson, Document};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) fn read(value: &Value) -> Result<Bson, String> {
    Bson::deserialize(value)
        .map_err(|error| format!("`{value}` is not valid Extended JSON: {error}"))
}

pub(super) fn read_document(value: &Value) -> Result<Document, String> {
    match read(value)? {
        Bson::Document(document) => Ok(document),
        _ => Err(format!("expected a document, found `{value}`")),
    }
}

/// The canonical form, which keeps the type of every number.
pub(super) fn write(value: &Bson) -> Value {
    match value {
        Bson::Int32(number) => json!({ "$numberInt": number.to_string() }),
        Bson::Int64(number) => json!({ "$numberLong": number.to_string() }),
        Bson::Double(number) => json!({ "$numberDouble": double(*number) }),
        Bson::Decimal128(number) => json!({ "$numberDecimal": number.to_string() }),
        Bson::DateTime(date) => {
            json!({ "$date": { "$numberLong": date.timestamp_millis().to_string() } })
        }
        Bson::Array(items) => items.iter().map(write).collect(),
        Bson::Document(document) => write_document(document),
        other => json!(other),
    }
}

pub(super) fn write_document(document: &Document) -> Value {
    document
        .iter()
        .map(|(key, value)| (key.clone(), write(value)))
        .collect()
}

/// As both Extended JSON and JavaScript write it.
pub(super) fn double(number: f64) -> String {
    format!("{number:?}").replace("inf", "Infinity")
}
