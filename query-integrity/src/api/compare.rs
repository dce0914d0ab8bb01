//! Compares JSON values as far as all usual servers agree. Where they differ, as on nulls, letter
//! case or the digits of a number that is text, the answer is `None`.

use std::cmp::Ordering;
use std::fmt;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Timelike};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::secrets::hide;

/// A date or a time, parsed from text.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    /// In UTC, if the text names a zone.
    pub(super) time: NaiveDateTime,
    /// The day that the text shows.
    pub(super) day: NaiveDate,
    pub(super) is_a_whole_day: bool,
}

pub(super) fn moment(text: &str) -> Option<Moment> {
    if !(10..40).contains(&text.len()) || text.bytes().filter(u8::is_ascii_digit).count() < 8 {
        return None;
    }
    let at = |time, day| Moment {
        time,
        day,
        is_a_whole_day: text.len() == 10,
    };
    let zoned = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc2822(text));
    if let Ok(zoned) = zoned {
        return Some(at(zoned.naive_utc(), zoned.date_naive()));
    }
    let time = (text.replace(' ', "T").parse().ok())
        .or_else(|| Some(text.parse::<NaiveDate>().ok()?.into()))?;
    Some(at(time, time.date()))
}

/// A number, also one that is written as text. With a leading zero that is a code, not a number.
pub(super) fn number(value: &Value) -> Option<f64> {
    match value {
        Value::String(text) => text.parse::<serde_json::Number>().ok()?.as_f64(),
        _ => value.as_f64(),
    }
}

/// Whether the server may store this time or fraction more precisely than it shows it. Round values
/// are taken to be exact: a time on a multiple of five minutes was probably set by a person, and a
/// multiple of 0.25 is the same in binary as in decimal.
pub(super) fn may_be_rounded(value: &Value) -> bool {
    match value.as_str().and_then(moment) {
        Some(Moment { time, .. }) => {
            time.num_seconds_from_midnight() % 300 != 0 || time.nanosecond() != 0
        }
        None => number(value).is_some_and(|number| (number * 4.0).fract() != 0.0),
    }
}

/// The elements of a list, also of one that is written as text, as SQLite has them.
pub(super) fn elements(value: &Value) -> Option<Vec<Value>> {
    match value {
        Value::Array(all) => Some(all.clone()),
        Value::String(text) if text.starts_with('[') => serde_json::from_str(text).ok(),
        _ => None,
    }
}

/// Without letter case, accents and trailing spaces, which some collations ignore.
pub(super) fn folded(text: &str) -> String {
    match text.is_ascii() {
        true => text.trim_end().to_ascii_lowercase(),
        false => (text.trim_end().to_lowercase().replace('ß', "ss").nfkd())
            .filter(|letter| !is_combining_mark(*letter))
            .collect(),
    }
}

pub(super) fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        _ if a == b => Some(Ordering::Equal),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::String(a_text), Value::String(b_text)) => {
            let as_text = a_text.cmp(b_text);
            let as_meant = match (moment(a_text).zip(moment(b_text)), number(a).zip(number(b))) {
                // Such as `Tue, 02 Apr 2013`, which nobody would sort as text.
                (Some((a, b)), _) if a_text.starts_with(char::is_alphabetic) => {
                    return Some(a.time.cmp(&b.time));
                }
                (Some((a, b)), _) => a.time.cmp(&b.time),
                (_, Some((a, b))) => a.partial_cmp(&b)?,
                _ => collated(a_text, b_text)?,
            };
            (as_meant == as_text).then_some(as_text)
        }
        _ => match a.as_i64().zip(b.as_i64()) {
            Some((a, b)) => Some(a.cmp(&b)),
            None => number(a)?.partial_cmp(&number(b)?),
        },
    }
}

/// The alphabetical order of two texts. `None` if collations may differ on it: by language, by
/// whether punctuation counts, or by whether digits are read as numbers.
fn collated(a: &str, b: &str) -> Option<Ordering> {
    let lower = [a, b].map(str::to_lowercase);
    let shared = lower[0]
        .chars()
        .zip(lower[1].chars())
        .take_while(|(a, b)| a == b);
    let shared = shared.map(|(letter, _)| letter.len_utf8()).sum();
    let rests = [&lower[0][shared..], &lower[1][shared..]];
    let digits = rests.map(|rest| rest.bytes().take_while(u8::is_ascii_digit).count());
    let is_in_a_number = lower[0][..shared].ends_with(|it: char| it.is_ascii_digit());
    let is_plain = |rest: &str| {
        rest.chars()
            .next()
            .is_none_or(|it| it.is_ascii_alphanumeric() || it == ' ')
    };
    if !rests.into_iter().all(is_plain)
        || digits[0] != digits[1] && (is_in_a_number || !digits.contains(&0))
    {
        return None;
    }
    let letters =
        rests.map(|rest| String::from_iter(folded(rest).chars().filter(|it| it.is_alphanumeric())));
    Some(rests[0].cmp(rests[1]))
        .filter(|order| order.is_ne() && *order == letters[0].cmp(&letters[1]))
}

/// A row's value under a sort. `None` stands for a null and for a field that is missing.
#[derive(PartialEq)]
pub(super) struct SortValue(pub(super) Option<Value>);

impl PartialOrd for SortValue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let (a, b) = (self.0.as_ref()?, other.0.as_ref()?);
        // Two rounded values that look equal may differ on the server. They are not a tie, so a
        // second sort key need not order them.
        compare(a, b).filter(|order| order.is_ne() || !may_be_rounded(a))
    }
}

/// `Key::ties_with` treats keys that cannot be compared as a tie if they print alike. So text is
/// printed folded, since a server's collation may ignore case and accents.
impl fmt::Debug for SortValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(Value::String(text)) => write!(f, "{:?}", folded(&hide(text))),
            value => f.write_str(&hide(&value.clone().unwrap_or_default().to_string())),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn orders_only_what_every_usual_collation_orders_alike() {
        let ordered = [
            (json!("fern"), json!("sage")),
            (json!("Ashby"), json!("Ashby Vale")),
            (json!("t08"), json!("t11")),
            (json!(9), json!(10.5)),
            (json!("2021-03-05"), json!("2021-11-01")),
            (
                json!("Tue, 02 Apr 2013 10:29:13 GMT"),
                json!("Mon, 08 Apr 2013 10:29:13 GMT"),
            ),
        ];
        for (a, b) in ordered {
            assert_eq!(compare(&a, &b), Some(Ordering::Less), "{a} {b}");
            assert_eq!(compare(&b, &a), Some(Ordering::Greater), "{a} {b}");
        }
        let tie =
            |value: Value| SortValue(Some(value.clone())).partial_cmp(&SortValue(Some(value)));
        assert_eq!(tie(json!("2021-03-05T10:15:07Z")), None);
        assert_eq!(tie(json!("2021-03-05")), Some(Ordering::Equal));
        for (a, b) in [
            ("salt", "Tin"),
            ("Salt", "salt"),
            ("sea kale", "seabed"),
            ("item 9", "item 10"),
            ("9", "10"),
            ("ärt", "zon"),
            ("a_b", "a1"),
            ("2021-03-05T10:00:00+05:00", "2021-03-05T08:00:00Z"),
        ] {
            assert_eq!(compare(&json!(a), &json!(b)), None, "{a} {b}");
        }
    }
}
