//! One row of an answer, and when two count as the same.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;
use serde_json::Value as Json;

use crate::engine::Equality;
use crate::sql::Value;

#[derive(Clone)]
pub(crate) enum ResultRow {
    Key(i64),
    Whole { digest: u64, values: Vec<Value> },
}

impl ResultRow {
    pub(super) fn whole(values: Vec<Value>, equality: Equality) -> Self {
        let mut hasher = FixedState::default().build_hasher();
        for value in &values {
            match (equality, value) {
                (Equality::Exact, Value::Real(real)) => ("real", digits(*real)).hash(&mut hasher),
                (Equality::Exact, _) => value.hash(&mut hasher),
                (Equality::Loose, _) => loosen(value).hash(&mut hasher),
            }
        }
        Self::Whole {
            digest: hasher.finish(),
            values,
        }
    }

    pub(super) fn to_json(&self) -> Json {
        match self {
            Self::Key(key) => Json::from(*key),
            Self::Whole { values, .. } => values.iter().map(Value::to_json).collect(),
        }
    }

    pub(super) fn from_json(row: &Json, equality: Option<Equality>) -> Option<Self> {
        let Some(equality) = equality else {
            return row.as_i64().map(Self::Key);
        };
        let values = row.as_array()?.iter().map(Value::from_json);
        Some(Self::whole(values.collect::<Option<_>>()?, equality))
    }

    fn identity(&self) -> u64 {
        match self {
            Self::Key(key) => key.cast_unsigned(),
            Self::Whole { digest, .. } => *digest,
        }
    }
}

/// A real without its last digits, which not every driver passes on, and without the sign of zero.
fn digits(real: f64) -> String {
    format!("{:.13e}", real + 0.0)
}

/// One value for all that some collation or some comparison of numbers takes for equal.
fn loosen(value: &Value) -> Value {
    let bytes = match value {
        Value::Real(real)
            if real.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(real) =>
        {
            return Value::Integer(*real as i64);
        }
        Value::Real(real) => return Value::Text(digits(*real)),
        Value::Null | Value::Integer(_) => return value.clone(),
        Value::Text(text) => text.as_bytes(),
        Value::Blob(bytes) => bytes,
    };
    // SQLite's NOCASE stops at a zero byte.
    let end = bytes
        .iter()
        .position(|byte| *byte == 0)
        .unwrap_or(bytes.len());
    let text = String::from_utf8_lossy(&bytes[..end])
        .trim_end_matches(' ')
        .to_ascii_lowercase()
        // The one accent that is generated. MySQL's collations overlook it.
        .replace(['é', 'É'], "e");
    // Some drivers give every type as text.
    let whole = match text.split_once('.') {
        Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') => whole,
        _ => &text,
    };
    match (whole.parse(), text.parse()) {
        (Ok(integer), _) => Value::Integer(integer),
        (_, Ok(real)) => loosen(&Value::Real(real)),
        _ => Value::Text(text),
    }
}

impl PartialEq for ResultRow {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ResultRow {}

impl Hash for ResultRow {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for ResultRow {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Key(key) => write!(out, "{key}"),
            Self::Whole { values, .. } => {
                let values: Vec<_> = values.iter().map(|value| format!("{value:?}")).collect();
                write!(out, "({})", values.join(", "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loose_equality_merges_what_a_grouping_may() {
        let text = |text: &str| Value::Text(text.to_owned());
        let same = |a: &Value, b: &Value, equality| {
            ResultRow::whole(vec![a.clone()], equality)
                == ResultRow::whole(vec![b.clone()], equality)
        };
        for (a, b) in [
            (Value::Integer(1), Value::Real(1.0)),
            (text("a "), text("A")),
            (text("9007199254740993.00"), text("9007199254740993")),
            (text("-0"), text("0")),
        ] {
            assert!(
                same(&a, &b, Equality::Loose) && !same(&a, &b, Equality::Exact),
                "{a:?}"
            );
        }
        for (a, b) in [
            (Value::Null, text("")),
            (text("a"), text("b")),
            (Value::Integer(1), Value::Real(1.5)),
        ] {
            assert!(!same(&a, &b, Equality::Loose), "{a:?}");
        }
    }
}
