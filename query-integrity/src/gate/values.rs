//! A statement's parameters and rows, for a report.

use tokio_postgres::types::{FromSql, Type};

/// A longer value is cut.
const LONGEST: usize = 60;

/// How a list of values is written on the wire.
#[derive(Clone, Default)]
pub(super) struct Layout {
    /// The number of each value's type, where that is known.
    pub(super) types: Vec<u32>,
    /// 0 for text and 1 for binary: none, one for all, or one for each value.
    pub(super) formats: Vec<u32>,
}

impl Layout {
    pub(super) fn show(&self, values: &[Option<&[u8]>]) -> Vec<String> {
        let show = |(at, value): (usize, &Option<&[u8]>)| {
            let is_binary = self.formats.get(at).or(self.formats.first()) == Some(&1);
            let kind = self
                .types
                .get(at)
                .and_then(|&number| Type::from_oid(number));
            match value {
                None => "NULL".to_owned(),
                Some(bytes) if is_binary => binary(&kind.unwrap_or(Type::UNKNOWN), bytes),
                Some(bytes) => text(bytes),
            }
        };
        values.iter().enumerate().map(show).collect()
    }
}

fn binary(kind: &Type, bytes: &[u8]) -> String {
    fn decoded<'a, T: FromSql<'a> + std::fmt::Debug>(
        kind: &Type,
        bytes: &'a [u8],
    ) -> Option<String> {
        let value = T::accepts(kind).then(|| T::from_sql(kind, bytes).ok())??;
        Some(cut(&format!("{value:?}")))
    }
    let decoders = [
        decoded::<bool>,
        decoded::<i16>,
        decoded::<i32>,
        decoded::<i64>,
        decoded::<f32>,
        decoded::<f64>,
        decoded::<Vec<i32>>,
        decoded::<Vec<i64>>,
        decoded::<Vec<&str>>,
    ];
    let known = decoders.iter().find_map(|decode| decode(kind, bytes));
    // Strings, enums and JSON are text in either format, and `jsonb` has a version before it.
    let bytes = if *kind == Type::JSONB {
        bytes.get(1..).unwrap_or(bytes)
    } else {
        bytes
    };
    match (known, str::from_utf8(bytes)) {
        (Some(known), _) => known,
        (_, Ok(string)) if !string.contains(|c: char| c.is_control() && !c.is_whitespace()) => {
            text(bytes)
        }
        _ => {
            let digits = bytes.iter().take(LONGEST).map(|byte| format!("{byte:02x}"));
            cut(&format!("\\x{}", String::from_iter(digits)))
        }
    }
}

fn text(bytes: &[u8]) -> String {
    let text = cut(&String::from_utf8_lossy(bytes));
    match text.parse::<f64>() {
        Ok(_) => text,
        Err(_) => format!(
            "'{}'",
            text.replace('\'', "''").replace(char::is_whitespace, " ")
        ),
    }
}

fn cut(text: &str) -> String {
    crate::text::cut(text, LONGEST)
}
