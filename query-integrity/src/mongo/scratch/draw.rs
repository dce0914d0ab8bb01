//! What the runner draws from scratch space: collections, conditions and statements.

use std::cell::LazyCell;

use mongodb::bson::Document;

use super::database::ScratchCollection;
use super::features::{features, of_conditions};
use super::statement::Statement;
use super::{Setup, generate, stages};
use crate::dice::Dice;
use crate::engine::Features;
use crate::subject::StatementKind;

/// After so many draws the last one is taken, since nothing else may be possible.
const MOST_DRAWS: usize = 1000;

impl ScratchCollection {
    /// Draws until the `features` of what was drawn are none that are to be avoided. Some of them
    /// are those of the `loaded` collection.
    fn draw_welcome<T>(
        &self,
        dice: &mut Dice,
        loaded: &Features,
        draw: impl Fn(&mut Dice) -> T,
        features: impl Fn(&T) -> Features,
    ) -> T {
        let (left_out, mut drawn) = (&self.avoided.left_out, draw(dice));
        for _ in 0..MOST_DRAWS {
            let features = LazyCell::new(|| features(&drawn));
            if !left_out.iter().any(|name| features.contains(*name))
                && !self.avoided.bars(|| features.clone(), loaded, &[], dice)
            {
                break;
            }
            drawn = draw(dice);
        }
        drawn
    }

    pub(in crate::mongo) fn draw_setup(&self, dice: &mut Dice) -> Setup {
        self.draw_welcome(
            dice,
            &Features::new(),
            |dice| generate::generate(self.release, dice),
            |setup| features(setup, &[], &[]),
        )
    }

    pub(in crate::mongo) fn draw_condition(
        &self,
        beside: Option<&Document>,
        dice: &mut Dice,
    ) -> Document {
        let of =
            |condition: &Document| of_conditions(self.features.clone(), &self.setup, &[condition]);
        self.draw_welcome(
            dice,
            &self.features,
            |dice| self.setup.condition(beside, dice),
            of,
        )
    }

    pub(in crate::mongo) fn draw_statement(
        &self,
        kind: StatementKind,
        dice: &mut Dice,
    ) -> Statement {
        let of = |statement: &Statement| {
            features(
                &self.setup,
                &[],
                statement
                    .query(&self.setup, &self.routes, Document::new(), None)
                    .as_slice(),
            )
        };
        self.draw_welcome(
            dice,
            &self.features,
            |dice| stages::statement(kind, &self.setup, self.release, dice),
            of,
        )
    }
}
