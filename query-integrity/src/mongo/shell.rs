//! Values as mongosh reads them.

use mongodb::bson::{Bson, Document};

use super::json;

pub(super) fn value(value: &Bson) -> String {
    match value {
        Bson::Null => "null".to_owned(),
        Bson::Boolean(truth) => truth.to_string(),
        Bson::String(text) => string(text),
        Bson::Int32(number) => number.to_string(),
        Bson::Int64(number) => format!("NumberLong(\"{number}\")"),
        // mongosh would store a whole number as an integer.
        Bson::Double(number) if number.fract() == 0.0 => {
            format!("Double({})", json::double(*number))
        }
        Bson::Double(number) => json::double(*number),
        Bson::Decimal128(number) => format!("NumberDecimal(\"{number}\")"),
        Bson::DateTime(date) => match date.try_to_rfc3339_string() {
            Ok(text) => format!("ISODate(\"{text}\")"),
            Err(_) => format!("new Date({})", date.timestamp_millis()),
        },
        Bson::ObjectId(id) => format!("ObjectId(\"{id}\")"),
        Bson::RegularExpression(regex) => format!(
            "BSONRegExp({}, {})",
            string(regex.pattern.as_str()),
            string(regex.options.as_str())
        ),
        Bson::Timestamp(stamp) => {
            format!("Timestamp({{t: {}, i: {}}})", stamp.time, stamp.increment)
        }
        Bson::Binary(binary) => {
            let hex: String = binary
                .bytes
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            format!("HexData({}, \"{hex}\")", u8::from(binary.subtype))
        }
        Bson::MinKey => "MinKey()".to_owned(),
        Bson::MaxKey => "MaxKey()".to_owned(),
        Bson::Array(items) => format!(
            "[{}]",
            items.iter().map(self::value).collect::<Vec<_>>().join(", ")
        ),
        Bson::Document(fields) => document(fields),
        deprecated => format!("EJSON.deserialize({})", json::write(deprecated)),
    }
}

pub(super) fn document(fields: &Document) -> String {
    let field = |(name, content): (&String, &Bson)| {
        let is_word =
            |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || letter == '$';
        let name = match name.as_str() {
            // In any other spelling this would set the object's prototype.
            "__proto__" => "[\"__proto__\"]".to_owned(),
            name if name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(is_word) =>
            {
                name.to_owned()
            }
            name => string(name),
        };
        format!("{name}: {}", value(content))
    };
    format!(
        "{{{}}}",
        fields.iter().map(field).collect::<Vec<_>>().join(", ")
    )
}

pub(super) fn documents(list: &[Document]) -> String {
    format!(
        "[{}]",
        list.iter().map(document).collect::<Vec<_>>().join(", ")
    )
}

pub(super) fn string(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

/// A collection in mongosh.
pub(super) fn collection(database: &str, name: &str) -> String {
    format!(
        "db.getSiblingDB({}).getCollection({})",
        string(database),
        string(name)
    )
}

#[cfg(test)]
mod tests {
    use mongodb::bson::doc;

    #[test]
    fn text_stays_text_and_numbers_keep_their_types() {
        let fields = doc! { "a.b": "\"); db.dropDatabase(); (\"\n", "$in": [1, 1i64, 1.0, f64::NAN, f64::NEG_INFINITY] };
        assert_eq!(
            super::document(&fields),
            r#"{"a.b": "\"); db.dropDatabase(); (\"\n", $in: [1, NumberLong("1"), Double(1.0), NaN, -Infinity]}"#
        );
    }
}
