//! The simpler forms of terms and schemas, the boldest first.
//!
//! A candidate need not be valid. One that refers to what is gone, or mixes types, is refused by
//! the engine and so not kept.

use super::schema::{
    Definition, FromClause, Index, Part, Row, SMALL_TABLE, Schema, Source, Table, View,
};
use super::template::{Place, Tag, Template, Type};
use super::term::{SUBQUERY_ALIAS, Term};

const PLAIN_VALUES: [(&str, Type); 8] = [
    ("NULL", Type::Any),
    ("0", Type::Int),
    ("1", Type::Int),
    ("'a'", Type::Text),
    ("2", Type::Int),
    ("0.5", Type::Real),
    ("TRUE", Type::Bool),
    ("FALSE", Type::Bool),
];

/// Copies of `whole`, with one of `parts` put into each by `put`.
fn each<W: Clone, P>(
    whole: &W,
    parts: impl IntoIterator<Item = P>,
    put: impl Fn(&mut W, P),
) -> Vec<W> {
    let copy = |part| {
        let mut copy = whole.clone();
        put(&mut copy, part);
        copy
    };
    parts.into_iter().map(copy).collect()
}

/// The list without one of its items, as long as `least` remain.
fn shorter<T: Clone>(items: &[T], least: usize) -> Vec<Vec<T>> {
    let places = (0..items.len()).rev().filter(|_| items.len() > least);
    each(&items.to_vec(), places, |items, at| drop(items.remove(at)))
}

/// The list with one of its items made simpler.
fn within<T: Clone>(items: &[T], simpler: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let changes = items
        .iter()
        .enumerate()
        .flat_map(|(at, item)| simpler(item).into_iter().map(move |new| (at, new)));
    each(&items.to_vec(), changes, |items, (at, new)| items[at] = new)
}

fn list<T: Clone>(items: &[T], least: usize, simpler: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    [shorter(items, least), within(items, simpler)].concat()
}

/// For a term that stands for a value.
pub(super) fn value(term: &Term) -> Vec<Term> {
    let constants = PLAIN_VALUES
        .iter()
        .take_while(|plain| !term.is_literal(plain.0))
        .map(|&(sql, ty)| Term::literal(sql, ty));
    match term {
        Term::Table(_) => Vec::new(),
        Term::List(items) => list(items, 1, value)
            .into_iter()
            .map(|items| term.with_operands(items))
            .collect(),
        Term::Column(_) | Term::Literal { .. } => constants.collect(),
        // Without its aggregate, or grouped by any other value, a query would mean something else on each route.
        _ if is_about_groups(term) => clause(term),
        Term::Apply { operands, .. } => {
            let hoisted = operands.iter().filter(|operand| {
                !matches!(operand, Term::Table(_) | Term::List(_)) && !is_about_groups(operand)
            });
            hoisted
                .cloned()
                .chain(constants)
                .chain(plain_expressions(term))
                .chain(clause(term))
                .collect()
        }
    }
}

/// The plain expressions of the first column and the first value in `term`. Many a bug needs just
/// some expression that is not constant, and the features of the one that was drawn would mislead.
fn plain_expressions(term: &Term) -> Vec<Term> {
    let (mut column, mut literal) = (None, None);
    term.walk(&mut |part| match part {
        Term::Column(found) if found.source != SUBQUERY_ALIAS => _ = column.get_or_insert(*found),
        Term::Literal { .. } => _ = literal.get_or_insert_with(|| part.clone()),
        _ => {}
    });
    let own = term.template();
    let own = own.filter(|own| [Place::Expression, Place::Link].contains(&own.place));
    let (Some(own), Some(column)) = (own, column) else {
        return Vec::new();
    };
    let operands = [
        Term::Column(column),
        literal.unwrap_or(Term::literal("0", Type::Int)),
    ];
    let is_test = own.ty == Type::Bool || own.place == Place::Link;
    // Only earlier features, so that shrinking comes to an end.
    let earlier = Template::all(own.dialect);
    let earlier = earlier.take_while(|plain| plain.feature != own.feature);
    earlier
        .filter(|plain| plain.is(Tag::Plain) && (plain.ty == Type::Bool) == is_test)
        .map(|template| Term::Apply {
            template,
            ty: if is_test { Type::Bool } else { column.ty },
            operands: operands[..template.holes.len()].into(),
        })
        .collect()
}

/// The schema and a failure's conditions, with a part that both have made simpler in both. An index
/// on an expression, or with a condition, is only used while the query has the same.
pub(super) fn together(schema: &Schema, conditions: &[&Term]) -> Vec<(Schema, Vec<Term>)> {
    let (in_schema, mut shared) = (schema.terms(), Vec::new());
    for condition in conditions {
        condition.walk(&mut |part| {
            let is_in_schema = || {
                in_schema
                    .iter()
                    .any(|term| term.has(&|other| other == part))
            };
            let is_a_value = matches!(part, Term::Apply { .. } | Term::Literal { .. });
            if is_a_value && !shared.contains(part) && is_in_schema() {
                shared.push(part.clone());
            }
        });
    }
    let changes = (shared.iter()).flat_map(|old| value(old).into_iter().map(move |new| (old, new)));
    let both = changes.map(|(old, new)| {
        let change = |part: &Term| (part == old).then(|| new.clone());
        let conditions = conditions.iter().map(|term| term.replaced(&change));
        (schema.replaced(&change), conditions.collect())
    });
    both.collect()
}

fn is_about_groups(term: &Term) -> bool {
    term.template().is_some_and(|template| {
        [Place::Total, Place::Aggregate, Place::Grouping].contains(&template.place)
    })
}

/// For a term that must stay a template of its place.
pub(super) fn clause(term: &Term) -> Vec<Term> {
    let Term::Apply {
        template,
        ty,
        operands,
    } = term
    else {
        return Vec::new();
    };
    let plainer = template.plainer().into_iter().map(|template| Term::Apply {
        template,
        ty: *ty,
        operands: operands[..template.holes.len()].into(),
    });
    plainer
        .chain(
            within(operands, value)
                .into_iter()
                .map(|operands| term.with_operands(operands)),
        )
        .collect()
}

pub(super) fn schema(schema: &Schema) -> Vec<Schema> {
    let is_read = |name| {
        let mut clauses = schema
            .views
            .iter()
            .map(|view| &view.from)
            .chain([&schema.from]);
        clauses.any(|from| from.0.iter().any(|source| source.relation == name))
    };
    let unread_views = (0..schema.views.len()).filter(|&at| !is_read(schema.views[at].name));
    let unread_tables = (0..schema.tables.len()).filter(|&at| !is_read(schema.tables[at].name));
    [
        each(schema, unread_views, |schema, at| {
            drop(schema.views.remove(at))
        }),
        each(schema, unread_tables, |schema, at| {
            drop(schema.tables.remove(at))
        }),
        each(schema, from(&schema.from, schema), |schema, from| {
            schema.from = from
        }),
        each(schema, shorter(&schema.settings, 0), |schema, settings| {
            schema.settings = settings
        }),
        each(
            schema,
            within(&schema.tables, smaller_table),
            |schema, tables| schema.tables = tables,
        ),
        each(
            schema,
            within(&schema.views, |old| view(old, schema)),
            |schema, views| schema.views = views,
        ),
        each(
            schema,
            within(&schema.tables, plainer_table),
            |schema, tables| schema.tables = tables,
        ),
        plainer_equal_values(schema),
    ]
    .concat()
}

/// The schema with a value replaced in all rows at once, for a failure that needs them to be equal.
fn plainer_equal_values(schema: &Schema) -> Vec<Schema> {
    // A large table has too many values to try.
    let small = (schema.tables.iter()).filter(|table| table.rows.len() <= SMALL_TABLE);
    let rows = small.flat_map(|table| &table.rows);
    let (mut seen, mut repeated) = (Vec::new(), Vec::new());
    for stored in rows.flat_map(|row| &row.values) {
        if !seen.contains(&stored) {
            seen.push(stored);
        } else if !repeated.contains(&stored) {
            repeated.push(stored);
        }
    }
    let changes =
        (repeated.into_iter()).flat_map(|old| value(old).into_iter().map(move |new| (old, new)));
    each(schema, changes, |schema, (old, new)| {
        let rows = schema.tables.iter_mut().flat_map(|table| &mut table.rows);
        let values = rows.flat_map(|row| &mut row.values);
        values
            .filter(|value| *value == old)
            .for_each(|value| *value = new.clone());
    })
}

fn from(from: &FromClause, schema: &Schema) -> Vec<FromClause> {
    let source = |source: &Source| {
        // A view gives way to what it reads, which keeps the view's name.
        let beneath = schema
            .view(source.relation)
            .into_iter()
            .flat_map(|view| &view.from.0);
        [
            each(source, beneath, |source, beneath| {
                source.relation = beneath.relation
            }),
            each(
                source,
                source.join.iter().flat_map(clause),
                |source, join| source.join = Some(join),
            ),
        ]
        .concat()
    };
    let mut lists = list(&from.0, 1, source);
    lists.iter_mut().for_each(|sources| sources[0].join = None);
    lists.into_iter().map(FromClause).collect()
}

fn view(view: &View, schema: &Schema) -> Vec<View> {
    let column =
        |column: &(_, Term)| each(column, value(&column.1), |column, term| column.1 = term);
    let filters = view.filter.iter().flat_map(|filter| {
        [None]
            .into_iter()
            .chain(value(filter).into_iter().map(Some))
    });
    [
        each(view, filters, |view, filter| view.filter = filter),
        each(view, clause(&view.shape), |view, shape| view.shape = shape),
        each(view, from(&view.from, schema), |view, from| {
            view.from = from
        }),
        each(view, list(&view.columns, 0, column), |view, columns| {
            view.columns = columns
        }),
        each(view, clause(&view.naming), |view, naming| {
            view.naming = naming
        }),
    ]
    .concat()
}

/// The table with something taken out.
fn smaller_table(table: &Table) -> Vec<Table> {
    let (rows, half) = (&table.rows, table.rows.len() / 2);
    let halves = [&rows[..0], &rows[..half], &rows[half..]]
        .into_iter()
        .filter(|_| half > 1)
        .map(<[Row]>::to_vec);
    // A large table loses its rows in runs, since each row alone would be too many tries.
    let run = rows.len().div_ceil(SMALL_TABLE).max(1);
    let fewer = (0..rows.len())
        .step_by(run)
        .rev()
        .map(|start| [&rows[..start], &rows[rows.len().min(start + run)..]].concat());
    [
        each(table, halves.chain(fewer), |table, rows| table.rows = rows),
        each(table, shorter(&table.afterwards, 0), |table, afterwards| {
            table.afterwards = afterwards
        }),
        each(table, shorter(&table.indexes, 0), |table, indexes| {
            table.indexes = indexes
        }),
        each(table, clause(&table.shape), |table, shape| {
            table.shape = shape
        }),
        each(
            table,
            shorter(&table.constraints, 0),
            |table, constraints| table.constraints = constraints,
        ),
        each(table, (0..table.columns.len()).rev(), |table, at| {
            table.columns.remove(at);
            table
                .rows
                .iter_mut()
                .for_each(|row| drop(row.values.remove(at)));
        }),
    ]
    .concat()
}

/// The table with something in it made simpler.
fn plainer_table(table: &Table) -> Vec<Table> {
    let row = |row: &Row| {
        each(row, within(&row.values, value), |row, values| {
            row.values = values
        })
    };
    [
        each(table, clause(&table.key), |table, key| table.key = key),
        each(
            table,
            within(&table.columns, definition),
            |table, columns| table.columns = columns,
        ),
        (0..table.columns.len())
            .filter_map(|at| retyped(table, at))
            .collect(),
        each(table, within(&table.indexes, index), |table, indexes| {
            table.indexes = indexes
        }),
        each(
            table,
            within(&table.constraints, index),
            |table, constraints| table.constraints = constraints,
        ),
        each(
            table,
            within(&table.afterwards, clause),
            |table, afterwards| table.afterwards = afterwards,
        ),
        each(
            table,
            if table.rows.len() > SMALL_TABLE {
                Vec::new()
            } else {
                within(&table.rows, row)
            },
            |table, rows| table.rows = rows,
        ),
    ]
    .concat()
}

/// The table with a column of the dialect's plainest type, if that is another kind of type.
/// The column's values must change in the same step, since a strict engine would refuse them.
fn retyped(table: &Table, at: usize) -> Option<Table> {
    let declared = table.columns[at].declared.template()?;
    let plain = Template::plain(declared.dialect, Place::Type);
    if [declared.ty, Type::Any].contains(&plain.ty) {
        return None;
    }
    let mut table = table.clone();
    table.columns[at].declared = Term::of(plain);
    for row in &mut table.rows {
        if !row.values[at].is_literal("NULL") {
            row.values[at] = Term::literal("0", Type::Int);
        }
    }
    Some(table)
}

fn definition(definition: &Definition) -> Vec<Definition> {
    [
        each(
            definition,
            list(&definition.clauses, 0, clause),
            |definition, clauses| definition.clauses = clauses,
        ),
        each(
            definition,
            clause(&definition.declared),
            |definition, declared| definition.declared = declared,
        ),
    ]
    .concat()
}

fn index(index: &Index) -> Vec<Index> {
    let part = |part: &Part| {
        let keys = if matches!(part.key, Term::Column(_)) {
            Vec::new()
        } else {
            value(&part.key)
        };
        [
            each(part, clause(&part.shape), |part, shape| part.shape = shape),
            each(part, keys, |part, key| part.key = key),
        ]
        .concat()
    };
    [
        each(index, clause(&index.shape), |index, shape| {
            index.shape = shape
        }),
        each(index, list(&index.parts, 1, part), |index, parts| {
            index.parts = parts
        }),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::super::generate::tests::schemas;
    use super::*;
    use crate::sql::Dialect;

    #[test]
    fn a_type_that_a_failure_does_not_need_is_shrunk_away() {
        let has_dates = |schema: &Schema| {
            let mut columns = schema.tables.iter().flat_map(|table| &table.columns);
            columns.any(|column| column.declared.ty() == Type::Date)
        };
        let columns = |schema: &Schema| schema.tables[0].columns.len();
        let mut all = schemas(Dialect::Postgres).filter(|schema| schema.tables.len() == 1);
        let dated = all.find(has_dates).unwrap();
        let is_retyped = |new: &Schema| columns(new) == columns(&dated) && !has_dates(new);
        assert!(schema(&dated).iter().any(is_retyped));
    }

    #[test]
    fn values_that_must_stay_equal_are_shrunk_together() {
        let large = |schema: &Schema| {
            let rows = schema.tables.iter().flat_map(|table| &table.rows);
            let values = rows.flat_map(|row| &row.values);
            let is_large =
                |value: &&Term| matches!(value, Term::Literal { sql, .. } if sql.len() > 15);
            (
                values.clone().count(),
                Vec::from_iter(values.filter(is_large).cloned()),
            )
        };
        let drawn = schemas(Dialect::Sqlite)
            .find(|schema| matches!(&large(schema).1[..], [a, b] if a == b))
            .unwrap();
        let has_lost_only_them = |new: &Schema| large(new) == (large(&drawn).0, Vec::new());
        assert!(schema(&drawn).iter().any(has_lost_only_them));
    }
}
