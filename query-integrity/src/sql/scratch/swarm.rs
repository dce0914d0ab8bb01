//! The features that one case does without, and those that it dwells on.
//!
//! Most bugs need several rare features at once, or one feature in several places: a collation in
//! a column, in an index and in a condition. With the same odds in every case they would seldom
//! meet. Drawing other odds for each case is known as swarm testing.

use std::rc::Rc;

use super::palette::pick_where;
use super::template::Template;
use crate::dice::Dice;
use crate::engine::Feature;

/// How often, in percent, a case does without a random half of all features.
const HALVED: usize = 50;
/// How often it has favourites.
const WITH_FAVOURITES: usize = 70;
const FAVOURITES: usize = 3;
/// How often a pick in such a case first looks for one of them.
const FAVOURED_PICKS: usize = 70;

/// Each feature is known by its place in the dialect's vocabulary.
#[derive(Clone, Debug, Default)]
pub(super) struct Swarm {
    is_off: Rc<[bool]>,
    favourites: Rc<[usize]>,
}

impl Swarm {
    /// Every feature is as likely to be a favourite, whatever the weights of its templates.
    pub(super) fn draw(vocabulary: &[Feature], dice: &mut Dice) -> Self {
        let is_halved = dice.percent(HALVED);
        let count = FAVOURITES * usize::from(dice.percent(WITH_FAVOURITES));
        let favourites = Rc::<[_]>::from_iter((0..count).map(|_| dice.below(vocabulary.len())));
        let is_off = |at| is_halved && dice.percent(50) && !favourites.contains(&at);
        Self {
            is_off: (0..vocabulary.len()).map(is_off).collect(),
            favourites,
        }
    }

    pub(super) fn does_without(&self, template: &Template) -> bool {
        let is_off = |&at: &usize| self.is_off.get(at) == Some(&true);
        template.feature_places.iter().any(is_off)
    }

    /// Now and then, one of the `templates` that has a favourite feature.
    pub(super) fn favourite(
        &self,
        templates: &[&'static Template],
        dice: &mut Dice,
    ) -> Option<&'static Template> {
        if self.favourites.is_empty() || !dice.percent(FAVOURED_PICKS) {
            return None;
        }
        let feature = dice.pick(&self.favourites);
        pick_where(templates, dice, |it| it.feature_places.contains(feature)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Templates;
    use super::super::grammar::Grammar;
    use super::super::template::Place;
    use super::*;
    use crate::sql::Dialect;

    #[test]
    fn a_rare_feature_comes_in_three_places_of_one_case_more_often_than_by_chance() {
        let templates = Templates::of(Dialect::Sqlite);
        let grammar = Grammar::new(Dialect::Sqlite, &templates.all);
        let meetings = |swarm: &dyn Fn(&mut Dice) -> Swarm| {
            let meets = |case: &u64| {
                let dice = &mut Dice::new(1, *case);
                let grammar = grammar.with(&swarm(dice));
                [Place::Column, Place::Part, Place::Expression]
                    .iter()
                    .all(|&place| {
                        let template = grammar.pick(place, dice).unwrap();
                        template.features.contains(&"RTRIM")
                    })
            };
            (0..100_000).filter(meets).count()
        };
        let by_chance = meetings(&|_| Swarm::default());
        let in_swarms = meetings(&|dice| Swarm::draw(&templates.vocabulary, dice));
        assert!(in_swarms > 3 * by_chance, "{in_swarms} {by_chance}");
    }
}
