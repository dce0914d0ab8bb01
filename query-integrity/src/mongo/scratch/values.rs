//! Awkward values, in families of those that sit next to each other in the server's ordering.

use std::sync::LazyLock;

use mongodb::bson::{Bson, DateTime};

use crate::dice::Dice;
use crate::mongo::json;
use crate::mongo::simpler::ORDINARY_DATE;

/// Each family with its weight.
const FAMILIES: [(usize, &str); 9] = [
    (5, "[0, 1, 2, 3, -1, 5]"),
    // Equal numbers of different types, and numbers that only look equal.
    (
        2,
        r#"[0, -0.0, 1, 1.0, {"$numberLong": "1"}, {"$numberDecimal": "1.00"}, 0.1, {"$numberDecimal": "0.1"}, 1.5, -2.5, {"$numberDecimal": "-0"}]"#,
    ),
    (
        2,
        r#"[2147483647, -2147483648, 2147483648, 9007199254740992.0, 9007199254740993, 9223372036854775807, -9223372036854775808,
            9223372036854775808.0, -9223372036854775808.0, 1e308, 5e-324, {"$numberDecimal": "1E+400"}, {"$numberDecimal": "9223372036854775808"}]"#,
    ),
    (
        2,
        r#"[{"$numberDouble": "NaN"}, {"$numberDouble": "NaN"}, {"$numberDecimal": "NaN"}, {"$numberDouble": "Infinity"},
            {"$numberDouble": "-Infinity"}, {"$numberDecimal": "Infinity"}, {"$numberDecimal": "-Infinity"}, 1]"#,
    ),
    (
        4,
        r#"["", "a", "A", "b", "B", "ab", "aB", "á", "1", "01", "10", "2", "a b", "a\nb", "a\u0000b", "$a", "\uffff"]"#,
    ),
    (
        2,
        r#"[null, null, {"$minKey": 1}, {"$minKey": 1}, {"$maxKey": 1}]"#,
    ),
    (
        2,
        r#"[[], [], [null], [[]], [1], [[1]], [1, 2], [2, 1], ["a"], {}, {"x": 1}, {"x": null}, {"x": []}, {"x": "A"}, [{}]]"#,
    ),
    (
        1,
        r#"[true, false, {"$oid": "000000000000000000000000"}, {"$oid": "ffffffffffffffffffffffff"},
            {"$timestamp": {"t": 1, "i": 1}}, {"$timestamp": {"t": 4294967295, "i": 1}},
            {"$binary": {"base64": "", "subType": "80"}}, {"$binary": {"base64": "Bg==", "subType": "80"}},
            {"$regularExpression": {"pattern": "^a", "options": ""}}, {"$regularExpression": {"pattern": "b", "options": "i"}}]"#,
    ),
    (
        1,
        r#"[{"$regularExpression": {"pattern": "^a", "options": ""}}, {"$regularExpression": {"pattern": "^A", "options": "i"}}, "a", "ab", "A"]"#,
    ),
];

static PARSED: LazyLock<Vec<Vec<Bson>>> = LazyLock::new(|| {
    let parse = |text| serde_json::from_str::<Vec<_>>(text).expect("a family is a JSON list");
    let read = |text| {
        parse(text)
            .iter()
            .map(|value| json::read(value).expect("a family is Extended JSON"))
            .collect::<Vec<_>>()
    };
    FAMILIES
        .iter()
        .flat_map(|&(weight, text)| vec![read(text); weight])
        .collect()
});

/// The few values that one collection's documents and conditions share, so that they meet.
pub(super) fn pool(dice: &mut Dice) -> Vec<Bson> {
    let mut pool = Vec::new();
    for _ in 0..dice.between(1, 3) {
        let family = if dice.percent(8) {
            &dates(dice)
        } else {
            dice.pick(&PARSED)
        };
        pool.extend((0..dice.between(2, 3)).map(|_| dice.pick(family).clone()));
    }
    pool.extend(dice.percent(45).then_some(Bson::Null));
    pool
}

/// A value from any family.
pub(super) fn any(dice: &mut Dice) -> Bson {
    let family = dice.pick(&PARSED);
    dice.pick(family).clone()
}

/// A few dates, some of them a millisecond or an hour apart.
pub(super) fn dates(dice: &mut Dice) -> Vec<Bson> {
    const HOUR: i64 = 3_600_000;
    // The epoch, the ends of 32-bit seconds, signed and unsigned, and the years 1900 and 9999.
    const EDGES: [i64; 7] = [
        0,
        -HOUR,
        (1 << 31) * 1000,
        -(1 << 31) * 1000,
        (1 << 32) * 1000,
        -2_208_988_800_000,
        253_370_764_800_000,
    ];
    let far = *dice.pick(&[0, 0, 30, 70]);
    let date = |_| {
        let base = if dice.percent(far) {
            *dice.pick(&EDGES)
        } else {
            ORDINARY_DATE
        };
        DateTime::from_millis(
            base + dice.pick(&[0, 0, 1, -1, 1000, 60_000, HOUR - 1, HOUR, 24 * HOUR]),
        )
        .into()
    };
    (0..5).map(date).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_comes_back_from_a_finding_unchanged() {
        for value in PARSED.iter().flatten().chain(&dates(&mut Dice::new(1, 1))) {
            let text = json::write(value).to_string();
            let again = json::read(&serde_json::from_str(&text).unwrap()).unwrap();
            assert_eq!(format!("{again:?}"), format!("{value:?}"), "{text}");
        }
    }
}
