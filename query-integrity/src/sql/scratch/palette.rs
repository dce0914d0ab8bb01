//! The few values that one case's rows and conditions share, so that they meet.

use super::grammar::Grammar;
use super::swarm::Swarm;
use super::template::{Place, TYPES, Template, Type};
use super::term::Term;
use crate::dice::Dice;

/// Characters that mean something to a number, a pattern or a collation.
const ALPHABET: [char; 18] = [
    'a', 'A', 'b', 'Z', 'e', '0', '1', '7', '9', ' ', ' ', '-', '+', '.', '/', '%', '@', 'é',
];

#[derive(Debug)]
pub(super) struct Palette {
    values: Vec<Term>,
    /// How often, in percent, a value or a column is taken whatever its type.
    pub(super) mixing: usize,
    /// Expressions that this case uses far more than others, so that rare ones meet each other.
    pub(super) favourites: Vec<&'static Template>,
    pub(super) swarm: Swarm,
}

impl Palette {
    pub(super) fn draw(grammar: &Grammar, swarm: Swarm, dice: &mut Dice) -> Self {
        let mut values = Vec::new();
        for ty in TYPES {
            let seeds = match ty {
                Type::Any => 0,
                Type::Int | Type::Text => dice.between(1, 3),
                Type::Real if grammar.is_loose() => dice.between(0, 2),
                _ if grammar.is_loose() => usize::from(dice.percent(20)),
                _ => 3,
            };
            for _ in 0..seeds {
                let Some(seed) = fresh(grammar, ty, dice) else {
                    continue;
                };
                for _ in 0..dice.between(0, 2) {
                    values.extend(relative(&seed, grammar.is_loose(), dice));
                }
                values.push(seed);
            }
        }
        let types = [Type::Bool, Type::Bool, Type::Bool, Type::Any, Type::Any];
        let favourites = types
            .iter()
            .filter_map(|&ty| grammar.pick_typed(Place::Expression, ty, dice))
            .collect();
        Self {
            values,
            mixing: if grammar.is_loose() {
                *dice.pick(&[10, 30, 60, 100])
            } else {
                0
            },
            favourites,
            swarm,
        }
    }

    /// One ordinary value of each type.
    pub(super) fn ordinary(templates: &[&'static Template]) -> Self {
        let first = |&ty: &Type| {
            templates
                .iter()
                .find(|template| template.place == Place::Value && template.ty == ty)
                .map(|template| value_of(template))
        };
        let mut values: Vec<_> = TYPES
            .iter()
            .filter_map(first)
            .filter(|value| value.ty() != Type::Int)
            .collect();
        // Not the first integer, which is zero and no divisor.
        values.push(Term::literal("1", Type::Int));
        Self {
            values,
            mixing: 0,
            favourites: Vec::new(),
            swarm: Swarm::default(),
        }
    }

    pub(super) fn pick(&self, ty: Type, dice: &mut Dice) -> Option<Term> {
        pick_where(&self.values, dice, |value| {
            ty == Type::Any || value.ty() == ty
        })
        .cloned()
    }

    /// A pattern that matches one of the values, or nearly.
    pub(super) fn pattern(&self, [many, one]: [char; 2], dice: &mut Dice) -> Term {
        let ty = if dice.percent(self.mixing / 2) {
            Type::Any
        } else {
            Type::Text
        };
        let mut text: Vec<char> = match self.pick(ty, dice) {
            Some(Term::Literal { sql, .. }) => sql.chars().filter(|&c| c != '\'').collect(),
            _ => Vec::new(),
        };
        let at = dice.below(text.len().max(1));
        match dice.below(10) {
            0..=2 => {}
            3..=4 => text.push(many),
            5..=7 => drop(text.splice((at + 1).min(text.len()).., [many])),
            8 => drop(text.splice(..at, [many])),
            _ => drop(text.splice(at..(at + 1).min(text.len()), [one])),
        }
        quoted(&String::from_iter(text), "")
    }
}

/// One of the `items` that `fits`.
pub(super) fn pick_where<'a, T>(
    items: &'a [T],
    dice: &mut Dice,
    fits: impl Fn(&T) -> bool,
) -> Option<&'a T> {
    let count = items.iter().filter(|item| fits(item)).count();
    items
        .iter()
        .filter(|item| fits(item))
        .nth(dice.below(count))
}

/// A value that need not be in the palette.
pub(super) fn fresh(grammar: &Grammar, ty: Type, dice: &mut Dice) -> Option<Term> {
    if ty == Type::Text && dice.percent(50) {
        // Some only begin like a number, and so convert in one place and not in another.
        let start = *dice.pick(&["", "", "", "", "1", "-1", " 1", "+1", ".1"]);
        let end = (0..dice.between(1, if start.is_empty() { 3 } else { 1 }))
            .map(|_| dice.pick(&ALPHABET));
        let feature = if start == ".1" { "inexact real" } else { "" };
        return Some(quoted(
            &format!("{start}{}", String::from_iter(end)),
            feature,
        ));
    }
    grammar.pick_typed(Place::Value, ty, dice).map(value_of)
}

pub(super) fn value_of(template: &Template) -> Term {
    Term::Literal {
        sql: template.text.as_str().into(),
        ty: template.ty,
        feature: template.feature,
    }
}

fn quoted(text: &str, feature: &'static str) -> Term {
    Term::Literal {
        sql: format!("'{text}'").into(),
        ty: Type::Text,
        feature,
    }
}

/// A value that some comparison takes for `seed`, or that sorts right beside it.
fn relative(seed: &Term, is_loose: bool, dice: &mut Dice) -> Option<Term> {
    let Term::Literal { sql, ty, feature } = seed else {
        return None;
    };
    let (sql, ty) = match (ty, dice.below(6)) {
        (Type::Int | Type::Real, 0..=2) if is_loose => (format!("'{sql}'"), Type::Text),
        (Type::Int, 0 | 3) => (format!("{sql}.0"), Type::Real),
        (Type::Int, 1) => (format!("{sql}.5"), Type::Real),
        (Type::Int, _) => (
            sql.parse::<i64>()
                .ok()?
                .checked_add(*dice.pick(&[-1, 1]))?
                .to_string(),
            Type::Int,
        ),
        (Type::Text, choice) => {
            let text = sql.trim_matches('\'');
            return Some(quoted(
                &match choice {
                    0 | 1 if text == text.to_lowercase() => text.to_uppercase(),
                    0 | 1 => text.to_lowercase(),
                    2 => format!("{text} "),
                    3 => format!(" {text}"),
                    _ => format!("{text}{}", dice.pick(&ALPHABET)),
                },
                feature,
            ));
        }
        _ => return None,
    };
    Some(Term::Literal {
        sql: sql.into(),
        ty,
        feature,
    })
}
