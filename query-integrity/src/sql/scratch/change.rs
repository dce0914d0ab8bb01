//! A write to one table: in a case's setup, or as the statement under test.

use super::compose::Composer;
use super::grammar::Grammar;
use super::schema::{FromClause, Schema, Source, Table};
use super::template::{Place, Tag, Template, Type};
use super::term::{Style, Term};
use crate::dice::Dice;

/// A table's keys fall into five equal ranges: one for its first rows, one for each change in the
/// setup, and one for the write under test. So no two rows ever share a key.
pub(super) const MOST_IN_SETUP: usize = 3;
pub(super) const UNDER_TEST: usize = MOST_IN_SETUP;

/// A change of the table at this position. In the setup its outcome may be any, since the checks
/// that follow only need the indexes to agree with the rows.
pub(super) fn draw(
    grammar: &Grammar,
    schema: &Schema,
    table: usize,
    is_setup: bool,
    dice: &mut Dice,
) -> Option<Term> {
    let table = &schema.tables[table];
    if !is_setup && table.resolves_conflicts() {
        return None;
    }
    let mut scope = schema.scope(&FromClause(vec![Source::first(table.name)]), grammar);
    if dice.percent(70) {
        // A subquery on the table itself may wrongly see the write's own work.
        scope.tables.retain(|(name, _)| *name == table.name);
    }
    let fits = |template: &&Template| {
        (is_setup || !template.is(Tag::Unordered))
            && (!template.is(Tag::Upsert) || table.unique_columns().is_some())
    };
    let template = (0..8).find_map(|_| grammar.pick(Place::Change, dice).filter(fits))?;
    let mut composer = Composer::new(grammar, &schema.palette, &scope, dice);
    composer
        .can_fill(template)
        .then(|| composer.fill(template, Type::Any, 0))
}

/// Calls `write` with the slots for the change at this position among those of `table`.
///
/// The first rows have keys below `@range`, and `@shift` moves one into this change's own range, which
/// starts with `@fresh`. `@copies` selects those rows under such keys. `@rivals` are rows, and `@rival`
/// is a key, that collide with them on the columns `@unique`.
pub(super) fn with_slots<T>(table: &Table, position: usize, write: impl FnOnce(Style) -> T) -> T {
    let (name, range) = (table.name, table.span() as usize / 5);
    let shift = range * (position + 1);
    let (names, fresh) = (
        table.names(|column| !column.is_generated()),
        (shift + 1).to_string(),
    );
    let rows = |key: &str| format!("(k{names}) SELECT {key}{names} FROM {name} WHERE k < {range}");
    let copies = rows(&format!("k + {shift}"));
    let unique = table.unique_columns().unwrap_or_default();
    let (rival, rivals) = match unique[..] {
        ["k"] => ("1", rows("k")),
        _ => (fresh.as_str(), copies.clone()),
    };
    write(Style::qualified(&[
        ("table", name),
        ("range", &range.to_string()),
        ("shift", &shift.to_string()),
        ("fresh", &fresh),
        ("copies", &copies),
        ("unique", &unique.join(", ")),
        ("rival", rival),
        ("rivals", &rivals),
        ("found", &format!("INSERT INTO found SELECT k FROM {name}")),
    ]))
}
