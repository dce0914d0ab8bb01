//! What the runner draws from scratch space: schemas, conditions and statements.

use super::compose::Composer;
use super::refusals::{self, Ingredients};
use super::schema::Schema;
use super::statement::Generated;
use super::swarm::Swarm;
use super::term::Term;
use super::{ScratchTables, features, generate};
use crate::dice::Dice;
use crate::engine::Features;
use crate::sql::Engine;
use crate::subject::StatementKind;

/// After so many draws the last one is taken, since nothing else may be possible.
const MOST_DRAWS: usize = 12;

impl<E: Engine> ScratchTables<E> {
    pub(super) fn draw_schema(&self, dice: &mut Dice) -> Schema {
        let grammar = &self.support().grammar;
        let swarm = Swarm::draw(&self.templates.vocabulary, dice);
        self.draw_welcome(
            dice,
            |dice| generate::schema(grammar, swarm.clone(), dice),
            refusals::of_schema,
            |schema, dice| {
                let drawn = || features::of_schema(schema, grammar.has_rowids);
                self.avoided.bars(drawn, &Features::new(), &[], dice)
            },
        )
    }

    pub(super) fn draw_condition(&self, dice: &mut Dice, draw: impl Fn(Composer) -> Term) -> Term {
        let (loaded, grammar) = (self.loaded(), self.grammar());
        let (palette, scope) = (&loaded.schema.palette, &loaded.scope);
        self.draw_welcome(
            dice,
            |dice| draw(Composer::new(&grammar, palette, scope, dice)),
            |term| refusals::of_terms([term]),
            |term, dice| self.meets_a_known_bug(term, dice),
        )
    }

    pub(super) fn draw_statement(&self, kind: StatementKind, dice: &mut Dice) -> Generated {
        let (loaded, grammar) = (self.loaded(), self.grammar());
        self.draw_welcome(
            dice,
            |dice| Generated::draw(kind, &grammar, &loaded.schema, &loaded.scope, dice),
            |generated| refusals::of_terms([&generated.term]),
            |generated, dice| self.meets_a_known_bug(&generated.term, dice),
        )
    }

    /// Draws until it has something that the engine is unlikely to refuse, and that meets no known bug.
    fn draw_welcome<T>(
        &self,
        dice: &mut Dice,
        draw: impl Fn(&mut Dice) -> T,
        ingredients: impl Fn(&T) -> Ingredients,
        meets_a_known_bug: impl Fn(&T, &mut Dice) -> bool,
    ) -> T {
        for _ in 1..MOST_DRAWS {
            let drawn = draw(dice);
            if !self.refusals.avoids(&ingredients(&drawn)) && !meets_a_known_bug(&drawn, dice) {
                return drawn;
            }
        }
        draw(dice)
    }

    fn meets_a_known_bug(&self, term: &Term, dice: &mut Dice) -> bool {
        let (drawn, loaded) = (|| features::of_leaf(term), self.loaded_features());
        self.avoided.bars(drawn, loaded, &features::ADDED, dice)
    }
}
