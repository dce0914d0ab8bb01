//! A case: data, and the few operations that run on it at once.
//!
//! It follows from a seed and a number, which is all that a regression file keeps. The seed gives
//! the data and several operations of each kind, and the number says which of those take part.

use std::rc::Rc;

use proptest::strategy::BoxedStrategy;

use super::printed::Printed;
use super::rig::{COMPLETE, Rig, Stop};
use crate::dice::Dice;
use crate::subject::{Data, Input, Seeds, Shrinkable, panics, show_data};

/// How many operations of each kind a seed gives.
pub(super) const VARIANTS: usize = 8;
/// A case's number has three digits for each operation.
const BASE: usize = 1000;
pub(super) const MOST_KINDS: usize = (BASE - 1) / VARIANTS;

#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) seed: u64,
    pub(super) data: Shrinkable<Data>,
    pub(super) ops: Vec<Op>,
}

#[derive(Clone)]
pub(super) struct Op {
    pub(super) kind: usize,
    variant: usize,
    name: Rc<str>,
    pub(super) source: Shrinkable<Input>,
    pub(super) value: Input,
}

impl Op {
    pub(super) fn draw(rig: &Rig, seed: u64, kind: usize, variant: usize) -> Result<Self, Stop> {
        let (name, strategy) = &rig.parts.kinds[kind];
        // The first variant of every kind uses the same random stream. So those operations tend to
        // draw the same key, even from a wide range.
        let stream = if variant == 0 {
            1
        } else {
            1 + kind * VARIANTS + variant
        };
        let source = draw(rig, strategy, Dice::new(seed, stream as u64))?;
        Ok(Self {
            kind,
            variant,
            name: name.as_str().into(),
            value: source.value(),
            source,
        })
    }

    pub(super) fn printed(&self) -> Printed {
        Printed::of(&self.value)
    }
}

impl Case {
    /// The seed's data, and no operation.
    pub(super) fn empty(rig: &Rig, seed: u64) -> Result<Self, Stop> {
        let strategy = rig.parts.data.as_ref().expect(COMPLETE);
        Ok(Self {
            seed,
            data: draw(rig, strategy, Dice::new(seed, 0))?,
            ops: Vec::new(),
        })
    }

    /// `None` if the number names a kind that the subject does not have.
    pub(crate) fn numbered(rig: &Rig, seed: u64, number: u64) -> Result<Option<Self>, Stop> {
        let (mut case, mut rest) = (Self::empty(rig, seed)?, number as usize);
        while rest > 0 {
            let place = (rest % BASE).checked_sub(1);
            let Some(place) = place.filter(|at| at / VARIANTS < rig.parts.kinds.len()) else {
                return Ok(None);
            };
            (case.ops).push(Op::draw(rig, seed, place / VARIANTS, place % VARIANTS)?);
            rest /= BASE;
        }
        Ok(Some(case))
    }

    pub(crate) fn number(&self) -> u64 {
        let digits = |op: &Op| op.kind * VARIANTS + op.variant + 1;
        (self.ops.iter().rev()).fold(0, |number, op| number * BASE + digits(op)) as u64
    }

    pub(super) fn with(&self, ops: impl IntoIterator<Item = Op>) -> Self {
        Self {
            seed: self.seed,
            data: self.data.clone(),
            ops: ops.into_iter().collect(),
        }
    }

    pub(super) fn kinds(&self) -> Vec<usize> {
        self.ops.iter().map(|op| op.kind).collect()
    }

    /// The lines of a report for its data.
    pub(super) fn loaded(&self) -> String {
        let data = show_data(&self.data.value()).replace('\n', "\n       ");
        format!("load   {data}")
    }

    /// A line of a report for each operation.
    pub(super) fn operations(&self) -> Vec<String> {
        let line = |(at, op): (_, &Op)| format!("{:7}{}: {}", letter(at), op.name, op.printed());
        self.ops.iter().enumerate().map(line).collect()
    }

    pub(crate) fn text(&self) -> String {
        format!("{:?} {}", self.data.value(), self.operations().join(" "))
    }
}

/// What a report calls the operation at this place in a case.
pub(super) fn letter(place: usize) -> String {
    char::from(b'A' + place as u8).into()
}

fn draw<T: std::fmt::Debug + 'static>(
    rig: &Rig,
    strategy: &Rc<BoxedStrategy<T>>,
    dice: Dice,
) -> Result<Shrinkable<T>, Stop> {
    let proptest = rig.proptest.clone();
    panics::catch(|| Shrinkable::from_strategy(strategy, &mut Seeds { dice, proptest }))
        .map_err(|fault| Stop::Lost(fault.into_message()))
}
