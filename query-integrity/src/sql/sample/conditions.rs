//! Derives conditions that split a table's rows, from a sample of its values.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::engine::splits;
use crate::sql::connection::{Connection, Reply};
use crate::sql::dialect::Table;
use crate::sql::{Dialect, Engine, Value};
use crate::subject::{Fault, Gap, Why};

const SAMPLE_ROWS: i64 = 1000;
/// A table with more rows than this is checked in slices of about `SLICE_ROWS`.
const LARGE: i64 = 100_000;
const SLICE_ROWS: i64 = 25_000;
/// A longer value would drown a report, so it is not written into a condition.
const LONGEST_LITERAL: usize = 200;

/// Conditions on one column, or on one index.
pub(super) type Family = Rc<[Rc<str>]>;

/// Conditions that a type either has the operators for, or has not.
type Kind = Vec<String>;

/// What a table's rows can be asked.
#[derive(Default)]
pub(super) struct Conditions {
    pub(super) families: Vec<Family>,
    /// For a large table, conditions that each find a part of it. A check keeps to one of them, so
    /// that its answers fit in memory.
    pub(super) slices: Vec<Rc<str>>,
    /// The columns. If there is no key, those that hold long values are cut short.
    pub(super) short_columns: Vec<String>,
}

/// What the engine will not evaluate is added to `left_out`, with its reason.
pub(super) async fn derive<E: Engine>(
    connection: &mut Connection<E>,
    table: &Table,
    left_out: &mut Vec<Gap>,
) -> Result<Conditions, Fault> {
    let (dialect, name) = (connection.dialect, &table.name);
    let count = connection
        .value(&format!("SELECT count(*) FROM {name}"))
        .await;
    let count = count.and_then(|count| count.integer()).unwrap_or(0);
    let mut operands = table.columns.clone();
    let key = table
        .key
        .as_ref()
        .and_then(|key| key.first())
        .filter(|_| count > LARGE);
    operands.extend(key.filter(|key| !operands.contains(key)).cloned());
    for key in table.indexes.iter().flat_map(|index| &index.keys) {
        // An expression may call a function that only its application defines, or fail on the rows
        // that a partial index leaves out.
        if operands.contains(key) {
            continue;
        }
        match connection
            .ask(&format!("SELECT count({key}) FROM {name}"))
            .await
        {
            Ok(_) => operands.push(key.clone()),
            Err(error) => left_out.push(Gap::new(format!("the indexed expression {key}"), error)),
        }
    }
    // In SQLite any value can be compared, unless its collation is one of the application's.
    let compared = operands.iter().filter(|_| dialect.profile().is_loose);
    let comparisons = compared.map(|x| (format!("comparisons of {x}"), format!("{x} < ''")));
    let filters = table.indexes.iter().filter_map(|index| {
        Some((
            format!("the condition of the index {}", index.name),
            index.filter.clone()?,
        ))
    });
    for (what, condition) in comparisons.chain(filters) {
        let tried = connection
            .ask(&format!("SELECT 1 FROM {name} WHERE {condition} LIMIT 0"))
            .await;
        left_out.extend(tried.err().map(|error| Gap::new(what, error)));
    }
    let rows = sample(connection, table, count, &operands).await?;
    if rows.is_empty() {
        return Err(Fault::Refused(format!(
            "{name} has no rows, so every query would agree"
        )));
    }
    let column = |at: usize| {
        rows.iter()
            .filter_map(move |row| row.get(at))
            .filter(|value| **value != Value::Null)
    };

    // Without a key, a row is known by its values, and long ones are cut short. No condition may
    // then tell two rows apart by what was cut off.
    let is_long = |at: &usize| column(*at).any(|value| value.parts().2.len() >= LONGEST_LITERAL);
    for at in (0..table.columns.len()).filter(|at| table.key.is_none() && is_long(at)) {
        operands[at] = (dialect.existing().shortened)(&operands[at], LONGEST_LITERAL);
    }
    let short_columns = operands[..table.columns.len()].to_vec();

    let mut drafts = Vec::new();
    // For each value, the first columns that have it.
    let mut holders = HashMap::<&Value, Vec<usize>>::new();
    for (at, operand) in operands.iter().enumerate() {
        let mut values: Vec<_> = column(at).collect();
        values.sort_by(|a, b| order(a, b));
        let values = splits(&values);
        let mut kinds = on_values(dialect, operand, &values);
        // Two columns are worth comparing if they have a value in common.
        let others = values.iter().filter_map(|value| holders.get(value));
        let others = BTreeSet::from_iter(others.flatten().copied())
            .into_iter()
            .take(2);
        for value in column(at) {
            let holders = holders.entry(value).or_default();
            holders.extend((holders.len() < 2 && !holders.contains(&at)).then_some(at));
        }
        kinds.extend(others.map(|other| {
            ["=", "<", "<>"]
                .map(|op| format!("{operand} {op} {}", operands[other]))
                .into()
        }));
        drafts.push(kinds);
    }
    for index in &table.indexes {
        let places: Option<Vec<_>> = index
            .keys
            .iter()
            .map(|key| operands.iter().position(|operand| operand == key))
            .collect();
        let tuples = rows
            .iter()
            .step_by(rows.len().div_ceil(4))
            .filter_map(|row| {
                let literals = places
                    .as_ref()?
                    .iter()
                    .map(|&at| literal(dialect, row.get(at)?));
                literals.collect::<Option<Vec<_>>>()
            });
        drafts.push(vec![
            on_tuples(&index.keys, tuples),
            Vec::from_iter(index.filter.clone()),
        ]);
    }

    let mut families = Vec::new();
    for kinds in drafts {
        families.extend(accepted(connection, name, kinds).await);
    }
    if families.is_empty() {
        return Err(Fault::Refused(format!(
            "the engine accepts no condition on {name}"
        )));
    }

    let mut slices = Vec::new();
    let candidates = key.and_then(|key| operands.iter().position(|operand| operand == key));
    for at in candidates
        .into_iter()
        .chain(0..operands.len())
        .filter(|_| count > LARGE)
    {
        let ranges = slice(
            dialect,
            &operands[at],
            column(at).collect(),
            rows.len(),
            count,
        );
        if let Some(ranges) = accepted(connection, name, vec![ranges]).await {
            let what = format!("all but one range of {} in each random check", operands[at]);
            left_out.push(Gap::new(
                what,
                Why::Unsupported("the table is large".to_owned()),
            ));
            slices = ranges.to_vec();
            break;
        }
    }
    Ok(Conditions {
        families,
        slices,
        short_columns,
    })
}

/// Ranges of `x` that together cover a table of `count` rows. There are none unless `x` has many
/// different `values` among the `sampled` rows.
fn slice(dialect: Dialect, x: &str, mut values: Vec<&Value>, sampled: usize, count: i64) -> Kind {
    values.sort_by(|a, b| order(a, b));
    values.dedup();
    let mut ends = Vec::from_iter(values.iter().filter_map(|value| literal(dialect, value)));
    ends.retain(|_| values.len() * 10 > sampled);
    let step = (ends.len() * SLICE_ROWS as usize / count as usize).max(1);
    let starts = (0..ends.len().saturating_sub(1)).step_by(step);
    starts
        .map(|at| {
            format!(
                "{x} BETWEEN {} AND {}",
                ends[at],
                ends[(at + step).min(ends.len() - 1)]
            )
        })
        .collect()
}

/// Rows from all through the table, and the same ones each time. Long values are cut short.
async fn sample<E: Engine>(
    connection: &mut Connection<E>,
    table: &Table,
    count: i64,
    operands: &[String],
) -> Reply {
    let (existing, name, step) = (
        connection.dialect.existing(),
        &table.name,
        count / SAMPLE_ROWS + 1,
    );
    let columns = operands.iter().enumerate().map(|(at, operand)| {
        format!(
            "{} AS v{at}",
            (existing.shortened)(operand, LONGEST_LITERAL)
        )
    });
    let columns = columns.collect::<Vec<_>>().join(", ");
    let numbered = format!("SELECT {columns}, row_number() OVER () AS place FROM {name}");
    let quick = (existing.one_row_in)(table, step)
        .map(|clause| format!("SELECT {columns} FROM {name} {clause}"));
    let general = format!("SELECT * FROM ({numbered}) AS q WHERE place % {step} = 1");
    for select in quick.into_iter().chain([general]).filter(|_| step > 1) {
        if let Ok(rows) = connection
            .ask(&format!("{select} LIMIT {}", 2 * SAMPLE_ROWS))
            .await
            && rows.len() as i64 > SAMPLE_ROWS / 10
        {
            return Ok(rows);
        }
    }
    connection
        .ask(&format!("SELECT {columns} FROM {name} LIMIT {SAMPLE_ROWS}"))
        .await
}

/// Numbers by size, even where an engine gives them as text, and then all else.
fn order(a: &Value, b: &Value) -> Ordering {
    let number = |value: &Value| match value {
        Value::Integer(integer) => *integer as f64,
        Value::Real(real) => *real,
        _ => value.text().parse().unwrap_or(f64::INFINITY),
    };
    number(a)
        .total_cmp(&number(b))
        .then_with(|| a.parts().cmp(&b.parts()))
}

fn literal(dialect: Dialect, value: &Value) -> Option<String> {
    let literal = match value {
        // PostgreSQL reads such a literal as the type that it is compared with.
        Value::Text(string) => (dialect.existing().string)(string),
        _ => format!("{value:?}"),
    };
    Some(literal).filter(|literal| literal.len() <= LONGEST_LITERAL)
}

fn on_values(dialect: Dialect, x: &str, values: &[&Value]) -> Vec<Kind> {
    let literals: Vec<_> = values
        .iter()
        .filter_map(|value| literal(dialect, value))
        .collect();
    let compare = |literals: &[String], ops: &[&str]| -> Kind {
        literals
            .iter()
            .flat_map(|v| ops.iter().map(move |op| format!("{x} {op} {v}")))
            .collect()
    };
    let pairs = || {
        literals
            .iter()
            .zip(literals.iter().skip(2).chain(literals.first()))
    };
    let lists = pairs().flat_map(|(a, b)| {
        [
            format!("{x} IN ({a}, {b})"),
            format!("{x} NOT IN ({a}, {b})"),
        ]
    });
    let (mut numbers, mut strings, mut patterns) = (Vec::new(), Vec::new(), Vec::new());
    for (at, value) in values.iter().enumerate() {
        if let Some(integer) = value.integer() {
            numbers.extend([
                integer.saturating_add(1).to_string(),
                format!("{integer}.5"),
            ]);
        }
        if let Value::Text(string) = value {
            let start: String = string.chars().take(1 + at % 4).collect();
            strings.extend(
                [start.clone(), string.to_uppercase()]
                    .into_iter()
                    .filter_map(|near| literal(dialect, &Value::Text(near))),
            );
            let start = start.replace('\\', "_");
            patterns.extend(
                [format!("{start}%"), format!("%{start}%")]
                    .map(|pattern| (dialect.existing().string)(&pattern)),
            );
        }
    }
    let mut kinds = vec![
        // However many values there are, tests for null get their share.
        Vec::from_iter(
            ["IS NULL", "IS NOT NULL"]
                .repeat(4)
                .iter()
                .map(|test| format!("{x} {test}")),
        ),
        compare(&literals, &["=", "<>"]),
        compare(&literals, &["<", "<=", ">", ">="]),
        lists
            .chain(literals.first().map(|a| format!("{x} IN ({a}, NULL)")))
            .collect(),
        pairs()
            .map(|(a, b)| format!("{x} BETWEEN {a} AND {b}"))
            .collect(),
        compare(&literals, dialect.existing().null_safe),
        compare(&numbers, &["<"]),
        compare(&strings, &[">="]),
        compare(&patterns, &["LIKE"]),
    ];
    kinds.extend(
        dialect
            .existing()
            .containment
            .iter()
            .map(|op| compare(&literals, &[op])),
    );
    kinds
}

fn on_tuples(keys: &[String], tuples: impl Iterator<Item = Vec<String>>) -> Kind {
    let mut conditions = Vec::new();
    for tuple in tuples.filter(|_| keys.len() > 1) {
        conditions.extend(
            ["=", ">", "<="].map(|op| format!("({}) {op} ({})", keys.join(", "), tuple.join(", "))),
        );
        conditions.push(format!(
            "{} = {} AND {} >= {}",
            keys[0], tuple[0], keys[1], tuple[1]
        ));
    }
    conditions
}

/// The conditions of those kinds that the engine accepts.
async fn accepted<E: Engine>(
    connection: &mut Connection<E>,
    name: &str,
    kinds: Vec<Kind>,
) -> Option<Family> {
    let mut conditions = Vec::new();
    for kind in kinds.into_iter().filter(|kind| !kind.is_empty()) {
        if connection
            .accepts(&format!(
                "SELECT 1 FROM {name} WHERE ({}) LIMIT 0",
                kind.join(") OR (")
            ))
            .await
        {
            conditions.extend(kind.iter().map(|condition| Rc::from(condition.as_str())));
        }
    }
    (!conditions.is_empty()).then(|| conditions.into())
}
