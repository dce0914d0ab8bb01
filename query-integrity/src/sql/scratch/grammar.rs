//! The templates that one engine accepts.

use std::collections::HashMap;
use std::rc::Rc;

use super::swarm::Swarm;
use super::template::{Place, TYPES, Template, Type};
use crate::dice::Dice;
use crate::sql::Dialect;

/// How often to pick again when a feature is switched off. After that it is used anyway.
const PICKS: usize = 8;

#[derive(Clone)]
pub(super) struct Grammar {
    pub(super) dialect: Dialect,
    pub(super) has_rowids: bool,
    /// The engine refuses a value of the wrong type, although its dialect takes any.
    pub(super) keeps_to_types: bool,
    /// Expressions by their type. They are picked far more often than the rest.
    expressions: Rc<[Menu; TYPES.len()]>,
    others: Rc<HashMap<(Place, Type), Menu>>,
    /// That of the case in hand.
    swarm: Swarm,
}

impl Grammar {
    pub(super) fn new(dialect: Dialect, templates: &[&'static Template]) -> Self {
        let menu = |place: Place, ty: Type| -> Menu {
            let fits = |template: &&Template| match (place, template.ty) {
                (Place::Value | Place::Type, Type::Any) => ty == Type::Any,
                // A condition is mostly a test, and only now and then a CASE or a function.
                (Place::Expression, Type::Any) => ty != Type::Bool,
                (_, own) => own == ty || own == Type::Any || ty == Type::Any && own != Type::Bool,
            };
            let all = place == Place::Type && ty == Type::Any;
            templates
                .iter()
                .copied()
                .filter(|template| template.place == place && (all || fits(template)))
                .collect()
        };
        let mut others = HashMap::new();
        for template in templates
            .iter()
            .filter(|template| template.place != Place::Expression)
        {
            for ty in TYPES {
                others
                    .entry((template.place, ty))
                    .or_insert_with(|| menu(template.place, ty));
            }
        }
        Self {
            dialect,
            has_rowids: false,
            keeps_to_types: false,
            expressions: TYPES.map(|ty| menu(Place::Expression, ty)).into(),
            others: others.into(),
            swarm: Swarm::default(),
        }
    }

    pub(super) fn with(&self, swarm: &Swarm) -> Self {
        Self {
            swarm: swarm.clone(),
            ..self.clone()
        }
    }

    /// Whether a value of any type may stand anywhere.
    pub(super) fn is_loose(&self) -> bool {
        self.dialect.profile().is_loose && !self.keeps_to_types
    }

    /// A template for `place` that has or suits the type `ty`, if the engine has any.
    pub(super) fn pick_typed(
        &self,
        place: Place,
        ty: Type,
        dice: &mut Dice,
    ) -> Option<&'static Template> {
        let menu = match place {
            Place::Expression => &self.expressions[ty as usize],
            _ => self.others.get(&(place, ty))?,
        };
        if let Some(favourite) = self.swarm.favourite(&menu.templates, dice) {
            return Some(favourite);
        }
        let mut picks = std::iter::from_fn(|| menu.pick(dice)).enumerate();
        picks.find_map(|(at, template)| {
            (!self.swarm.does_without(template) || at == PICKS).then_some(template)
        })
    }

    pub(super) fn pick(&self, place: Place, dice: &mut Dice) -> Option<&'static Template> {
        self.pick_typed(place, Type::Any, dice)
    }
}

/// Forms to choose from by weight.
#[derive(Default)]
struct Menu {
    templates: Vec<&'static Template>,
    /// The sum of the weights up to and including each template.
    sums: Vec<usize>,
}

impl Menu {
    fn pick(&self, dice: &mut Dice) -> Option<&'static Template> {
        let point = dice.below(*self.sums.last()?);
        Some(self.templates[self.sums.partition_point(|&sum| sum <= point)])
    }
}

impl FromIterator<&'static Template> for Menu {
    fn from_iter<I: IntoIterator<Item = &'static Template>>(templates: I) -> Self {
        let templates = Vec::from_iter(templates);
        let mut sum = 0;
        let sums = templates.iter().map(|template| {
            sum += template.weight;
            sum
        });
        Self {
            sums: sums.collect(),
            templates,
        }
    }
}
