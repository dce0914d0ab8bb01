//! The features of a case: plain facts about what it is made of. `templates.txt` says what they
//! count for when findings are compared.

use super::schema::{Schema, Table};
use super::template::{Place, Tag, Type};
use super::term::{ROW_ID, Term};
use crate::engine::Features;
use crate::expr::{Expr, Op};

/// Those that a check or a route can add to any condition.
pub(super) const ADDED: [&str; 8] = [
    "AND", "OR", "NOT", "IS NULL", "CASE", "IS TRUE", "ORDER BY", "DISTINCT",
];

/// `has_row_ids` says whether the engine's tables have those.
pub(super) fn of_schema(schema: &Schema, has_row_ids: bool) -> Features {
    let mut features = of_terms(schema.terms());
    let mut note = |holds: bool, name: &str| features.extend(holds.then(|| name.to_owned()));
    let views = schema.views.iter().map(|view| &view.from);
    let has_a_join = views.chain([&schema.from]).any(|from| from.0.len() > 1);
    note(has_a_join, "join");
    note(!has_a_join && schema.views.is_empty(), "one table");
    for table in &schema.tables {
        let mut keys = table.indexes.iter().flat_map(|index| &index.parts);
        note(
            keys.any(|part| !matches!(part.key, Term::Column(_))),
            "expression index",
        );
        note(has_row_ids && is_keyed_by_row_id(table), "rowid alias");
    }
    features
}

fn is_keyed_by_row_id(table: &Table) -> bool {
    (table.key.is(Tag::PrimaryKey) || table.has_row_id_alias())
        && !table.shape.is(Tag::WithoutRowid)
}

pub(super) fn of_terms<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Features {
    let mut names = Vec::new();
    for term in terms {
        term.walk(&mut |part| match part {
            Term::Apply {
                template, operands, ..
            } => {
                names.extend(template.features());
                names.extend(
                    (is_test(part) && operands.iter().any(is_test)).then_some("nested test"),
                );
            }
            Term::Literal { feature, .. } if !feature.is_empty() => names.push(feature),
            Term::Column(column) if column.name == ROW_ID => names.push("rowid"),
            _ => {}
        });
    }
    names.into_iter().map(str::to_owned).collect()
}

/// Those of a term that stands alone, as a condition or a statement.
pub(super) fn of_leaf(term: &Term) -> Features {
    let mut features = of_terms([term]);
    features.extend(matches!(term, Term::Column(_)).then(|| "bare value".to_owned()));
    features
}

/// Those of a query's condition, whose leaves are given by `leaf`.
pub(super) fn of_condition<'a>(expr: &Expr, leaf: impl Fn(usize) -> &'a Term) -> Features {
    let mut features = Features::new();
    for node in expr.nodes() {
        let name = match node {
            Expr::Leaf(at) => {
                features.extend(of_leaf(leaf(*at)));
                None
            }
            Expr::Join(Op::And, ..) => Some("AND"),
            Expr::Join(Op::Or, ..) => Some("OR"),
            Expr::Not(_) => Some("NOT"),
            Expr::Unknown(_) => Some("IS NULL"),
            Expr::All => None,
        };
        features.extend(name.map(str::to_owned));
    }
    features
}

/// Whether a term is a condition, other than one that only joins others.
fn is_test(term: &Term) -> bool {
    term.template().is_some_and(|template| {
        (template.place, template.ty) == (Place::Expression, Type::Bool)
            && !["AND", "OR", "NOT"].contains(&template.feature)
    })
}

#[cfg(test)]
mod tests {
    use super::super::Templates;
    use super::super::generate::tests::schemas;
    use super::*;
    use crate::sql::Dialect;
    use crate::sql::dialect::Liberty;

    #[test]
    fn every_feature_of_a_case_or_a_liberty_is_in_the_vocabulary() {
        for dialect in Dialect::ALL {
            let vocabulary = &Templates::of(dialect).vocabulary;
            let of_cases = schemas(dialect).flat_map(|schema| of_schema(&schema, true));
            let of_liberties = (dialect.profile().liberties.iter())
                .flat_map(|liberty| liberty.features.concat())
                .filter(|name| *name != Liberty::TEXT)
                .map(str::to_owned);
            for name in of_cases.chain(of_liberties) {
                assert!(
                    vocabulary.iter().any(|feature| feature.name == name),
                    "{name}"
                );
            }
        }
    }

    #[cfg(feature = "sqlite")]
    #[test]
    fn a_row_id_alias_is_what_sqlite_takes_for_one() {
        let mut aliases = 0;
        for table in schemas(Dialect::Sqlite).flat_map(|schema| schema.tables) {
            let db = rusqlite::Connection::open_in_memory().unwrap();
            let create = table.create(&table.shape).remove(0).sql;
            // In this form SQLite gives even an integer key an index.
            let is_exception = create.contains("DESC") || table.shape.is(Tag::Virtual);
            if is_exception || db.execute_batch(&create).is_err() {
                continue;
            }
            let question = "SELECT EXISTS (SELECT 1 FROM pragma_table_info(?1) WHERE pk)
                AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')";
            let is_alias: bool = db
                .query_row(question, [table.name], |row| row.get(0))
                .unwrap();
            assert_eq!(is_keyed_by_row_id(&table), is_alias, "{create}");
            aliases += usize::from(is_alias);
        }
        assert!(aliases > 50, "{aliases}");
    }
}
