//! What an engine returns.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde_json::{Value as Json, json};

use super::dialect::sqlite::lexer;

/// One column of a row. What has no variant here may be given as [`Text`](Value::Text), and so
/// may an integer.
#[derive(Clone)]
#[non_exhaustive]
pub enum Value {
    /// `NULL`.
    Null,
    /// An integer.
    Integer(i64),
    /// A floating-point number.
    Real(f64),
    /// A string.
    Text(String),
    /// Bytes.
    Blob(Vec<u8>),
}

impl Value {
    pub(super) fn integer(&self) -> Option<i64> {
        match self {
            Value::Integer(integer) => Some(*integer),
            Value::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub(super) fn text(&self) -> &str {
        if let Value::Text(text) = self {
            text
        } else {
            ""
        }
    }

    /// Text that is not UTF-8 is kept as bytes, so that two such values stay apart.
    #[cfg(any(feature = "sqlite", feature = "mysql"))]
    pub(super) fn from_text(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Value::Blob(error.into_bytes()), Value::Text)
    }

    /// The form that it has in a finding, and in the replies of an external program.
    pub(super) fn to_json(&self) -> Json {
        match self {
            Value::Null => Json::Null,
            Value::Integer(integer) => json!(integer),
            Value::Real(real) if real.is_finite() => json!(real),
            Value::Real(real) => json!({ "real": real.to_string().to_lowercase() }),
            Value::Text(text) => json!(text),
            Value::Blob(bytes) => {
                json!({ "blob": String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))) })
            }
        }
    }

    pub(super) fn from_json(json: &Json) -> Option<Self> {
        Some(match json {
            Json::Null => Value::Null,
            Json::Bool(truth) => Value::Integer((*truth).into()),
            Json::Number(number) => number
                .as_i64()
                .map_or(Value::Real(number.as_f64()?), Value::Integer),
            Json::String(text) => Value::Text(text.clone()),
            _ => match json.get("blob") {
                Some(hex) => {
                    let hex = hex.as_str()?;
                    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
                    Value::Blob((0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?)
                }
                None => Value::Real(json.get("real")?.as_str()?.parse().ok()?),
            },
        })
    }

    /// Its type and its contents.
    pub(super) fn parts(&self) -> (u8, u64, &[u8]) {
        match self {
            Value::Null => (0, 0, &[]),
            Value::Integer(integer) => (1, integer.cast_unsigned(), &[]),
            Value::Real(real) => (2, real.to_bits(), &[]),
            Value::Text(text) => (3, 0, text.as_bytes()),
            Value::Blob(bytes) => (4, 0, bytes),
        }
    }
}

/// Exact equality, not SQL's: `NULL` equals `NULL`, and `1` is not `1.0`.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}

/// The value as a literal of SQLite.
impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Null => out.write_str("NULL"),
            Value::Integer(integer) => write!(out, "{integer}"),
            Value::Real(real) if real.is_infinite() => write!(out, "{}e999", real.signum()),
            Value::Real(real) => write!(out, "{real:?}"),
            Value::Text(string) => out.write_str(&lexer::string(string)),
            Value::Blob(bytes) => {
                out.write_str("x'")?;
                bytes
                    .iter()
                    .try_for_each(|byte| write!(out, "{byte:02x}"))?;
                out.write_str("'")
            }
        }
    }
}
