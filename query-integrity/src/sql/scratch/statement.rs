//! A whole generated statement: a query that computes, groups or sorts, or a write.

use super::change;
use super::compose::Composer;
use super::copy;
use super::grammar::Grammar;
use super::promises::Rollback;
use super::schema::{Schema, Table};
use super::scope::Scope;
use super::script::Action;
use super::simpler;
use super::template::{Place, Tag, Template};
use super::term::{Name, Style, Term, Written};
use crate::dice::Dice;
use crate::engine::Role;
use crate::sql::select::{self, Detour, FENCE, Statement};
use crate::subject::{Ask, Simpler, StatementKind};

#[derive(Clone, Debug)]
pub(super) struct Generated {
    pub(super) kind: StatementKind,
    pub(super) term: Term,
    /// The table that a write changes.
    pub(super) table: Name,
}

/// What follows a write.
pub(super) struct Aftermath<'a> {
    pub(super) integrity_check: Option<&'static str>,
    pub(super) rollback: Rollback,
    /// Gives the statements that take the write back, where a rollback would not.
    pub(super) restoring: &'a dyn Fn() -> Vec<String>,
}

type Steps = Vec<(Action, Role)>;

impl Generated {
    pub(super) fn draw(
        kind: StatementKind,
        grammar: &Grammar,
        schema: &Schema,
        scope: &Scope,
        dice: &mut Dice,
    ) -> Self {
        let (table, depth) = (dice.below(schema.tables.len()), *dice.pick(&[0, 0, 1]));
        let place = match kind {
            StatementKind::Values => Place::Values,
            StatementKind::Groups => Place::Groups,
            StatementKind::Order => Place::Order,
            StatementKind::Write => Place::Change,
        };
        let term = match place {
            Place::Change => change::draw(grammar, schema, table, false, dice)
                .unwrap_or_else(|| Term::of(Template::plain(grammar.dialect, place))),
            _ => Composer::new(grammar, &schema.palette, scope, dice).of_place(place, depth),
        };
        Self {
            kind,
            term,
            table: schema.tables[table].name,
        }
    }

    /// The steps of a query along `detour`, or `None` if it cannot go that way.
    pub(super) fn query(
        &self,
        schema: &Schema,
        condition: Option<&str>,
        detour: Option<&Detour>,
    ) -> Option<Steps> {
        let sql = query(&self.term, schema, condition, detour)?;
        Some(vec![(
            Action::Send(Statement::new(sql, detour)),
            Role::Answer,
        )])
    }

    /// The same for a write. The answer is its table or what it returns, and the last steps take the write back.
    pub(super) fn write(
        &self,
        table: &Table,
        ask: &Ask,
        detour: Option<&Detour>,
        after: Aftermath,
    ) -> Option<Steps> {
        let mut read = vec![(Action::plain(table.select_all()), Role::Answer)];
        let written = change::with_slots(table, change::UNDER_TEST, |style| match detour {
            Some(Detour::Rewrite) => self.term.rewritten(style),
            Some(Detour::From(_) | Detour::Wrapped(_) | Detour::HiddenCondition) => None,
            _ => Some(self.term.statements(style)),
        })?;
        let role = match ask {
            Ask::BeforeWrite => return Some(read),
            Ask::AfterRefusal if written.len() > 1 => return None,
            Ask::AfterRefusal => Role::Refused,
            _ => Role::Run,
        };
        let makes_found =
            matches!(detour, Some(Detour::Rewrite)) && self.term.rewrite_has_slot("found");
        let needed = match makes_found || written.iter().any(|one| one.clears_up) {
            true => Rollback::RowsAndTables,
            false => Rollback::Rows,
        };
        let rolls_back = after.rollback >= needed;
        let step = |one: Written| match one.clears_up && !rolls_back {
            true => (Action::Restore(one.sql), Role::Undo),
            false => (Action::Send(Statement::new(one.sql, detour)), role),
        };
        let mut write = Vec::from_iter(written.into_iter().map(step));
        if *ask == Ask::Rows && self.term.is(Tag::Returns) {
            write.last_mut()?.1 = Role::Answer;
            read.clear();
        }
        let check = after.integrity_check.map(Action::CheckIntegrity);
        let check = Vec::from_iter(check.map(|check| (check, Role::Run)));
        let (begin, rollback) = (
            vec![(Action::Begin, Role::Run)],
            vec![(Action::Rollback, Role::Undo)],
        );
        Some(match ask {
            Ask::AfterRollback | Ask::AfterRefusal if !rolls_back => return None,
            Ask::AfterRollback => [begin, write, rollback, check, read].concat(),
            _ if rolls_back => [begin, write, check, read, rollback].concat(),
            _ => {
                let found = makes_found.then(|| "DROP TABLE found".to_owned());
                let restoring = found.into_iter().chain((after.restoring)());
                let restoring = restoring.map(|sql| (Action::Restore(sql), Role::Undo));
                [write, check, read, restoring.collect()].concat()
            }
        })
    }

    /// The same statement about the plain copy.
    pub(super) fn on_the_copy(&self) -> Self {
        Self {
            kind: self.kind,
            term: copy::term(&self.term),
            table: copy::name(self.table),
        }
    }
}

impl Simpler for Generated {
    fn simpler(&self) -> Vec<Self> {
        let terms = simpler::clause(&self.term).into_iter();
        terms
            .map(|term| Self {
                term,
                ..self.clone()
            })
            .collect()
    }
}

/// A query of the places `values`, `groups` and `order`, over the rows that `condition` finds.
pub(super) fn query(
    term: &Term,
    schema: &Schema,
    condition: Option<&str>,
    detour: Option<&Detour>,
) -> Option<String> {
    if term.is(Tag::OneTable)
        && !matches!(&schema.from.0[..], [only] if schema.table(only.relation).is_some())
    {
        return None;
    }
    // A wrapped source has a further column, and the copy lacks any that a half-refused `ALTER TABLE` left.
    if term.is(Tag::AllColumns) && matches!(detour, Some(Detour::Wrapped(_) | Detour::PlainCopy)) {
        return None;
    }
    let condition = match detour {
        Some(Detour::HiddenCondition) => Some(select::hidden(condition?)),
        _ => condition.map(str::to_owned),
    };
    let from = match detour {
        Some(Detour::From(from) | Detour::Wrapped(from)) => from.clone(),
        _ => schema.from.sql(schema),
    };
    let filter = condition
        .as_ref()
        .map_or(String::new(), |condition| format!(" WHERE {condition}"));
    let condition = format!("({})", condition.as_deref().unwrap_or("1 = 1"));
    let key = schema.from.key(schema);
    let slots = [
        ("key", key.as_str()),
        ("from", &from),
        ("where", &filter),
        ("condition", &condition),
        ("fence", FENCE),
    ];
    match detour {
        Some(Detour::Rewrite) => Some(term.rewritten(Style::qualified(&slots))?.pop()?.sql),
        _ => Some(term.sql(Style::qualified(&slots))),
    }
}
