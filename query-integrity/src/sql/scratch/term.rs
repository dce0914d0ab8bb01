//! A piece of generated SQL, as a tree of templates.

use std::rc::Rc;

use super::notation::Piece;
use super::template::{Tag, Template, Type};
use crate::sql::select;

/// The name of a table, a column or an index. All come from short fixed lists.
pub(super) type Name = &'static str;

/// What every subquery calls its table.
pub(super) const SUBQUERY_ALIAS: Name = "s";

/// The hidden column that numbers a table's rows, in an engine that has one.
pub(super) const ROW_ID: Name = "rowid";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Column {
    /// What the `FROM` clause calls its table.
    pub(super) source: Name,
    pub(super) name: Name,
    pub(super) ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Term {
    Column(Column),
    Literal {
        sql: Rc<str>,
        ty: Type,
        feature: &'static str,
    },
    /// The table of a subquery.
    Table(Name),
    List(Rc<[Term]>),
    /// A template with its holes filled.
    Apply {
        template: &'static Template,
        ty: Type,
        operands: Rc<[Term]>,
    },
}

/// One of the statements of a term.
pub(super) struct Written {
    pub(super) sql: String,
    /// It removes what the first of them has made.
    pub(super) clears_up: bool,
}

/// How to write a term.
#[derive(Clone, Copy, Default)]
pub(super) struct Style<'a> {
    /// Columns stand without their table, as they must in its own definition.
    pub(super) bare: bool,
    /// A join's condition is hidden from the optimiser.
    pub(super) hide_links: bool,
    pub(super) slots: &'a [(&'a str, &'a str)],
}

impl<'a> Style<'a> {
    pub(super) fn qualified(slots: &'a [(&'a str, &'a str)]) -> Self {
        Self {
            slots,
            ..Self::default()
        }
    }

    pub(super) fn bare(slots: &'a [(&'a str, &'a str)]) -> Self {
        Self {
            bare: true,
            slots,
            ..Self::default()
        }
    }
}

impl Term {
    pub(super) fn literal(sql: impl Into<Rc<str>>, ty: Type) -> Self {
        Term::Literal {
            sql: sql.into(),
            ty,
            feature: "",
        }
    }

    /// A template that has no holes.
    pub(super) fn of(template: &'static Template) -> Self {
        Term::Apply {
            template,
            ty: template.ty,
            operands: Rc::new([]),
        }
    }

    pub(super) fn ty(&self) -> Type {
        match self {
            Term::Column(Column { ty, .. }) | Term::Literal { ty, .. } | Term::Apply { ty, .. } => {
                *ty
            }
            Term::Table(_) | Term::List(_) => Type::Any,
        }
    }

    /// Its outermost template.
    pub(super) fn template(&self) -> Option<&'static Template> {
        match self {
            Term::Apply { template, .. } => Some(template),
            _ => None,
        }
    }

    /// Whether its outermost template has `tag`.
    pub(super) fn is(&self, tag: Tag) -> bool {
        self.template().is_some_and(|template| template.is(tag))
    }

    pub(super) fn is_literal(&self, text: &str) -> bool {
        matches!(self, Term::Literal { sql, .. } if **sql == *text)
    }

    pub(super) fn has_slot(&self, name: &str) -> bool {
        self.template()
            .is_some_and(|template| template.has_slot(name))
    }

    pub(super) fn rewrite_has_slot(&self, name: &str) -> bool {
        let mut pieces = self
            .template()
            .into_iter()
            .flat_map(|template| &template.rewrite);
        pieces.any(|piece| matches!(piece, Piece::Slot(slot) if slot == name))
    }

    pub(super) fn has_hole(&self, letter: char) -> bool {
        self.template()
            .is_some_and(|template| template.holes.contains(&letter))
    }

    pub(super) fn operands(&self) -> &[Term] {
        match self {
            Term::List(operands) | Term::Apply { operands, .. } => operands,
            _ => &[],
        }
    }

    /// The same node over other operands.
    pub(super) fn with_operands(&self, operands: impl Into<Rc<[Term]>>) -> Self {
        match self {
            Term::List(_) => Term::List(operands.into()),
            Term::Apply { template, ty, .. } => Term::Apply {
                template,
                ty: *ty,
                operands: operands.into(),
            },
            _ => self.clone(),
        }
    }

    /// Calls `visit` for this term and for every one within it.
    pub(super) fn walk(&self, visit: &mut impl FnMut(&Term)) {
        visit(self);
        self.operands()
            .iter()
            .for_each(|operand| operand.walk(visit));
    }

    /// Whether `test` holds for this term or for one within it.
    pub(super) fn has(&self, test: &impl Fn(&Term) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.has(test))
    }

    pub(super) fn reads_row_ids(&self) -> bool {
        self.has(&|part| matches!(part, Term::Column(column) if column.name == ROW_ID))
    }

    /// The term with each part replaced for which `change` gives another.
    pub(super) fn replaced(&self, change: &impl Fn(&Term) -> Option<Term>) -> Term {
        change(self).unwrap_or_else(|| {
            let operands = self.operands().iter();
            self.with_operands(Rc::from_iter(
                operands.map(|operand| operand.replaced(change)),
            ))
        })
    }

    pub(super) fn sql(&self, style: Style) -> String {
        let mut sql = String::with_capacity(64);
        self.write(style, &mut sql);
        sql
    }

    /// The statements of its template.
    pub(super) fn statements(&self, style: Style) -> Vec<Written> {
        self.template().map_or(Vec::new(), |template| {
            self.split(template, &template.pieces, style)
        })
    }

    /// The other statements that its template says must come to the same.
    pub(super) fn rewritten(&self, style: Style) -> Option<Vec<Written>> {
        let template = self
            .template()
            .filter(|template| !template.rewrite.is_empty())?;
        Some(self.split(template, &template.rewrite, style))
    }

    fn split(&self, template: &Template, pieces: &[Piece], style: Style) -> Vec<Written> {
        let write = |pieces: &[Piece]| {
            let (clears_up, pieces) = match pieces {
                [Piece::Next { clears_up }, rest @ ..] => (*clears_up, rest),
                _ => (false, pieces),
            };
            let mut sql = String::with_capacity(64);
            write_pieces(template, pieces, self.operands(), style, &mut sql);
            Written { sql, clears_up }
        };
        let statements = pieces.chunk_by(|_, next| !matches!(next, Piece::Next { .. }));
        statements.map(write).collect()
    }

    /// The term, written so that it can stand beside an operator.
    pub(super) fn operand(&self, style: Style) -> String {
        let mut sql = String::new();
        self.write_operand(style, &mut sql);
        sql
    }

    pub(super) fn write(&self, style: Style, sql: &mut String) {
        match self {
            Term::Column(column) if style.bare => sql.push_str(column.name),
            Term::Column(column) => sql.extend([column.source, ".", column.name]),
            Term::Literal { sql: text, .. } => sql.push_str(text),
            Term::Table(name) => sql.extend([name, " AS ", SUBQUERY_ALIAS]),
            Term::List(items) => {
                for (at, item) in items.iter().enumerate() {
                    sql.push_str(if at == 0 { "" } else { ", " });
                    item.write(style, sql);
                }
            }
            Term::Apply {
                template, operands, ..
            } => write_pieces(template, &template.pieces, operands, style, sql),
        }
    }

    fn write_operand(&self, style: Style, sql: &mut String) {
        let is_open = matches!(self, Term::Apply { template, .. } if !template.is_closed);
        sql.push_str(if is_open { "(" } else { "" });
        self.write(style, sql);
        sql.push_str(if is_open { ")" } else { "" });
    }
}

fn write_pieces(
    template: &Template,
    pieces: &[Piece],
    operands: &[Term],
    style: Style,
    sql: &mut String,
) {
    for piece in pieces {
        match *piece {
            Piece::Text(ref text) => sql.push_str(text),
            Piece::Next { .. } => sql.push_str("; "),
            Piece::Slot(ref name) => sql.extend(
                style
                    .slots
                    .iter()
                    .filter(|slot| slot.0 == name)
                    .map(|slot| slot.1),
            ),
            Piece::Hole { operand, enclosed } => {
                match (template.holes[operand], &operands[operand]) {
                    ('o', link) if style.hide_links => {
                        let link = link.sql(Style {
                            hide_links: false,
                            ..style
                        });
                        sql.push_str(&select::hidden(&link));
                    }
                    ('l' | 'k', target) => target.write(Style::bare(&[]), sql),
                    (_, operand) if enclosed => operand.write(style, sql),
                    (_, operand) => operand.write_operand(style, sql),
                }
            }
        }
    }
}
