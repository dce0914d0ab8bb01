//! The plain copy of a case's tables: the same rows and constraints, but no other index and no
//! statistics.

use super::schema::{Schema, Table};
use super::template::Tag;
use super::term::{Column, Name, Term};
use super::workspace::Workspace;
use crate::sql::{Engine, Value};
use crate::subject::Fault;

/// The name of each table, view and index, and that of its copy.
#[rustfmt::skip]
const NAMES: [(Name, Name); 14] = [
    ("t0", "p0"), ("t1", "p1"), ("t2", "p2"), ("v0", "w0"), ("v1", "w1"),
    ("i0", "j0"), ("i1", "j1"), ("i2", "j2"), ("i3", "j3"), ("i4", "j4"),
    ("i5", "j5"), ("i6", "j6"), ("i7", "j7"), ("i8", "j8"),
];

/// What the copy calls a table, a view or an index. An alias stays as it is.
pub(super) fn name(original: Name) -> Name {
    let pair = NAMES.iter().find(|(name, _)| *name == original);
    pair.map_or(original, |(_, copy)| copy)
}

fn renamed(part: &Term) -> Option<Term> {
    match *part {
        Term::Table(table) => Some(Term::Table(name(table))),
        Term::Column(column) => Some(Term::Column(Column {
            source: name(column.source),
            ..column
        })),
        _ => None,
    }
}

/// The same term about the copy.
pub(super) fn term(original: &Term) -> Term {
    original.replaced(&renamed)
}

/// The copy of `original`, of which the engine has built `indexes`.
pub(super) fn schema(original: &Schema, indexes: &[Name]) -> Schema {
    let mut copy = original.replaced(&renamed);
    for table in &mut copy.tables {
        table.name = name(table.name);
        (table.indexes)
            .retain(|index| index.shape.is(Tag::Unique) && indexes.contains(&index.name));
        for index in &mut table.indexes {
            index.name = name(index.name);
        }
    }
    let mut clauses = vec![&mut copy.from];
    for view in &mut copy.views {
        view.name = name(view.name);
        clauses.push(&mut view.from);
    }
    for source in clauses.into_iter().flat_map(|from| &mut from.0) {
        (source.relation, source.alias) = (name(source.relation), name(source.alias));
    }
    copy
}

/// The statement that gives a table of the copy the rows of its original.
fn filling(copy: &Table) -> String {
    let (stored, to) = (copy.names(|column| !column.is_generated()), copy.name);
    let pair = NAMES.iter().find(|(_, name)| *name == to);
    let from = pair.map_or(to, |(original, _)| original);
    format!("INSERT INTO {to}(k{stored}) SELECT k{stored} FROM {from}")
}

/// The statements that take back a write to a table of the copy.
pub(super) fn refilling(copy: &Table) -> Vec<String> {
    vec![format!("DELETE FROM {}", copy.name), filling(copy)]
}

impl<E: Engine> Workspace<E> {
    /// Makes `copy`, with the rows that the tables of `original` have now.
    pub(super) async fn copy(&mut self, original: &Schema, copy: &Schema) -> Result<(), Fault> {
        for table in &copy.tables {
            self.create_table(table).await?;
            for column in table.columns.iter().filter(|column| column.is_added()) {
                self.execute(table.add_column(column)).await?;
            }
            for index in &table.indexes {
                self.execute(index.sql(table.name)).await?;
            }
        }
        self.create_views(copy).await?;
        for (table, copy) in original.tables.iter().zip(&copy.tables) {
            self.execute(filling(copy)).await?;
            // Storing a value again may change it, as when SQLite turns a whole real into an integer.
            let mut both = [
                self.ask(&table.select_all()).await?,
                self.ask(&copy.select_all()).await?,
            ];
            both.iter_mut()
                .for_each(|rows| rows.sort_by_key(|row| row.first().and_then(Value::integer)));
            if both[0] != both[1] {
                return Err(Fault::Refused(
                    "copying the rows has changed a value".to_owned(),
                ));
            }
        }
        Ok(())
    }
}
