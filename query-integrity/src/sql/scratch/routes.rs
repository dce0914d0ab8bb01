//! The ways to query a generated schema.

use super::schema::{Schema, Source};
use super::template::Tag;
use super::term::{Name, Style, Term};
use crate::sql::select::{Detour, FENCE, Restating, Selects};
use crate::sql::{Dialect, Setting};

pub(super) const PLAIN_COPY: &str = "a plain copy";
const REWRITING: &str = "equivalent expressions";
const STORING: &str = "CREATE TABLE AS";

/// The features of routes that no template has.
pub(super) fn features(dialect: Dialect) -> Vec<&'static str> {
    let profile = dialect.profile();
    let mut features = vec![PLAIN_COPY, REWRITING, STORING];
    features.extend((profile.hints.iter()).flat_map(|hints| [hints.no_index, hints.index]));
    features.extend((!(profile.planner_routes)(false).is_empty()).then_some("planner settings"));
    features
}

/// Only the ordinary way, and those that every `FROM` clause has.
pub(super) fn ordinary(schema: &Schema) -> Selects {
    Selects::new(&[schema.from.key(schema)], &schema.from.sql(schema))
}

/// `indexes` are those that the engine has built.
pub(super) fn all(
    schema: &Schema,
    dialect: Dialect,
    indexes: &[Name],
    settings: &[Setting],
) -> Selects {
    let (from, mut selects) = (&schema.from, ordinary(schema));
    selects.add_grouped(dialect);
    let plain = |source: &Source| source.sql(schema);
    selects.add_from("CASE", "CASE in ON", &from.sql_with(true, plain));
    if !schema.reads_row_ids() {
        add_wrapped(&mut selects, schema);
    }
    add_hinted(&mut selects, schema, dialect, indexes);
    let tables = (from.0.iter()).filter(|source| source.alias == source.relation);
    for table in tables.filter_map(|source| schema.table(source.relation)) {
        for keys in table.index_keys() {
            // A bare integer there would be the position of a result column.
            if (keys.iter()).all(|key| key.has(&|part| matches!(part, Term::Column(_)))) {
                let keys = keys.iter().map(|key| key.operand(Style::default()));
                selects.add_sorted(&Vec::from_iter(keys));
            }
        }
    }
    selects.add_sorted(&[format!("{}.k", from.0[0].alias)]);
    selects.add_planner_settings(dialect, from.0.len() > 1);
    selects.add(PLAIN_COPY, PLAIN_COPY, Detour::PlainCopy);
    selects.add("", "a rewrite", Detour::Rewrite);
    for (feature, name, how) in [
        (REWRITING, REWRITING, Restating::Rewritten),
        ("CASE", "each test in CASE", Restating::InsideCase),
        (STORING, "stored parts", Restating::Stored),
    ] {
        selects.add(feature, name, Detour::Restated(how));
    }
    for setting in settings {
        selects.add("", &setting.name, Detour::Setting(setting.clone()));
    }
    selects
}

fn add_wrapped(selects: &mut Selects, schema: &Schema) {
    let fenced = schema.from.sql_with(false, |source| {
        format!(
            "(SELECT * FROM {} {FENCE}) AS {}",
            source.sql(schema),
            source.alias
        )
    });
    let nested = schema.from.sql_with(false, |source| {
        let one = format!("one_{}", source.alias);
        format!(
            "({} CROSS JOIN (SELECT 1 AS {one}) AS {one})",
            source.sql(schema)
        )
    });
    for (name, from) in [("materialised sources", fenced), ("nested joins", nested)] {
        selects.add("subquery in FROM", name, Detour::Wrapped(from));
    }
}

fn add_hinted(selects: &mut Selects, schema: &Schema, dialect: Dialect, indexes: &[Name]) {
    let (Some(hints), sources) = (&dialect.profile().hints, &schema.from.0) else {
        return;
    };
    let hinted = |only: Option<Name>, hint: &str| {
        schema.from.sql_with(false, |source| {
            let applies = schema.table(source.relation).is_some()
                && only.is_none_or(|alias| alias == source.alias);
            match applies {
                true => format!("{} {hint}", source.sql(schema)),
                false => source.sql(schema),
            }
        })
    };
    selects.add_from(
        hints.no_index,
        hints.no_index,
        &hinted(None, hints.no_index),
    );
    // SQLite finds no plan for a right join that is bound to an index.
    if sources.iter().any(Source::may_miss_earlier) {
        return;
    }
    for source in sources {
        let all = (schema.table(source.relation).into_iter()).flat_map(|table| &table.indexes);
        // A partial index is refused unless the condition implies its own.
        for index in
            all.filter(|index| indexes.contains(&index.name) && !index.shape.is(Tag::Partial))
        {
            let hint = hints.through(index.name);
            let name = format!("{} {hint}", source.alias);
            selects.add_from(hints.index, &name, &hinted(Some(source.alias), &hint));
        }
    }
}
