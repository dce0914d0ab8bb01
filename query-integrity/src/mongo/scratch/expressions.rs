//! Generates the expressions that a stage computes from a document.

use mongodb::bson::{Bson, Document, doc};

use super::stages::Generator;

impl Generator<'_> {
    pub(super) fn expression(&mut self) -> Bson {
        match self.dice.percent(8) {
            true => vec![self.reference(), self.reference()].into(),
            false => self.computed().into(),
        }
    }

    /// An operator with its operands.
    pub(super) fn computed(&mut self) -> Document {
        let (first, second, test) = (
            self.reference(),
            self.reference(),
            self.field().expression(self.dice),
        );
        match self.dice.below(14) {
            _ if first == "$t" && self.dice.percent(50) => self.of_time(),
            0 => doc! { "$type": first },
            1 => doc! { "$ifNull": [first, second] },
            2 => doc! { "$cond": [test, first, second] },
            3 => doc! { "$cmp": [first, second] },
            4..7 => {
                doc! { "$cond": [{ "$isArray": [&first] }, self.of_array(&first, &second), second] }
            }
            7 | 8 => {
                let computed = match self.dice.percent(50) {
                    true => {
                        doc! { *self.dice.pick(&["$abs", "$ceil", "$floor", "$trunc"]): &first }
                    }
                    false => {
                        let number = *self.dice.pick(&[1, -1, 2]);
                        doc! { *self.dice.pick(&["$add", "$subtract", "$multiply", "$mod"]): [&first, number] }
                    }
                };
                doc! { "$cond": [{ "$isNumber": first }, computed, second] }
            }
            9 => doc! { *self.dice.pick(&["$and", "$or", "$eq", "$lt"]): [first, second] },
            10 => {
                let to = *self.dice.pick(&["bool", "int", "long", "double"]);
                doc! { "$convert": { "input": first, "to": to, "onError": second } }
            }
            _ => test,
        }
    }

    /// An expression about the time field of a series, which a server may answer from its buckets alone.
    pub(super) fn of_time(&mut self) -> Document {
        let unit = *self.dice.pick(&["second", "minute", "hour", "day"]);
        match self.dice.below(4) {
            0 => doc! { *self.dice.pick(&["$year", "$hour"]): "$t" },
            1 => doc! { "$dateAdd": { "startDate": "$t", "unit": unit, "amount": -1 } },
            _ => doc! { "$dateTrunc": { "date": "$t", "unit": unit } },
        }
    }

    /// An expression about `array` and any `other` value.
    fn of_array(&mut self, array: &str, other: &str) -> Document {
        let place = *self.dice.pick(&[0, 1, -1]);
        match self.dice.below(8) {
            0 => doc! { "$arrayElemAt": [array, place] },
            1 => doc! { "$slice": [array, place] },
            2 => doc! { "$in": [other, array] },
            3 => doc! { "$concatArrays": [array, [other]] },
            4 => doc! { "$filter": { "input": array, "cond": { "$gte": ["$$this", other] } } },
            5 => {
                doc! { "$size": { *self.dice.pick(&["$setUnion", "$setDifference"]): [array, [other]] } }
            }
            _ => doc! { "$size": array },
        }
    }
}
