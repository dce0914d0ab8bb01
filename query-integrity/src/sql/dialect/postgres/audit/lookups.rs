//! Checks an index that cannot be read whole, by searching it for what the rows hold.

use std::time::{Duration, Instant};

use super::index::Key;
use super::reader::{Access, Reader, Stop, damage};
use crate::report::counted;
use crate::sql::dialect::audit::Ask;
use crate::sql::dialect::catalog::cell;
use crate::subject::{Audit, Fault, Problem, WRONG_ROWS};

/// How many rows are looked up in an index that has been read whole.
pub(super) const FEW: u64 = 1000;
/// The first round is small, because one search of a BRIN may read the whole table.
const FIRST_ROUND: u64 = 16;
const GROWTH: u64 = 8;
/// A further round starts only if it is expected to end within this.
const ROUND_TIME: Duration = Duration::from_secs(10);
/// The same until `FEW` rows are reached, so that a small table's result does not depend on the load.
const EARLY_ROUND_TIME: Duration = Duration::from_secs(30);

/// Operators under which a value matches itself, and the operand to make of the value `$`.
const SEARCHES: [(&str, &str, Option<&str>); 6] = [
    ("=", "$", None),
    ("~=", "$", None),
    ("@>", "$", None),
    ("&&", "$", None),
    ("~~", "$", None),
    // The first words, joined by "and".
    (
        "@@",
        "replace(array_to_tsvector((tsvector_to_array($))[1:32])::text, ''' ''', ''' & ''')",
        Some("tsquery"),
    ),
];

/// Conditions that nearly every row meets. One missing row shows in them, in a single pass.
const SWEEPS: [(&str, &str); 5] = [
    ("@>", "'{}'"),
    ("@>", "'[]'"),
    ("@>", "''"),
    ("@@", "'!queryintegrity'::tsquery"),
    ("~~", "'%'"),
];

pub(super) async fn audit(reader: &mut Reader<'_, impl Ask>) -> Result<Audit, Stop> {
    let count = reader
        .scan(&format!("SELECT count(*) {}", reader.by_a_scan("true")))
        .await?;
    let rows = cell(&count, 0).integer().unwrap_or(0).unsigned_abs();
    if rows == 0 {
        return Ok(Audit::Whole(0));
    }
    let mut least = u64::MAX;
    for key in &reader.index.keys {
        sweep(reader, key).await?;
        match search(reader, key, rows).await? {
            Some(searched) => least = least.min(searched),
            None => return Ok(Audit::unsupported(reader.obstacle.clone())),
        }
    }
    Ok(match least {
        0 => Audit::unsupported("the rows have no value to look up"),
        _ => Audit::Sampled(format!("{least} of {} looked up", counted(rows, "row"))),
    })
}

async fn sweep(reader: &mut Reader<'_, impl Ask>, key: &Key) -> Result<(), Stop> {
    let obstacle = reader.obstacle.clone();
    let sweeps = SWEEPS.iter().filter_map(|(name, operand)| {
        Some(format!("{} {} {operand}", key.sql, key.operator(name)?))
    });
    for condition in sweeps.chain([format!("{} IS NOT NULL", key.sql)]) {
        reader.compare_rows(Access::Search, &condition).await?;
    }
    reader.obstacle = obstacle;
    Ok(())
}

/// Searches once for each distinct value of some rows, and expects those rows. Says how many they were.
async fn search(
    reader: &mut Reader<'_, impl Ask>,
    key: &Key,
    rows: u64,
) -> Result<Option<u64>, Stop> {
    let (index, value) = (reader.index, &key.sql);
    let own_type = format!(
        "SELECT format_type(pg_typeof((SELECT {value} FROM {} LIMIT 0)), -1)",
        index.table
    );
    let own_type = reader.scan(&own_type).await?;
    for (name, operand, of_type) in SEARCHES {
        let Some(operator) = key.operator(name) else {
            continue;
        };
        // As text, a value of any type can be grouped by.
        let operand = format!("({})::text", operand.replace('$', value));
        let matches = |text: &str| {
            format!(
                "{value} {operator} ({text} COLLATE \"default\")::{}",
                of_type.unwrap_or(cell(&own_type, 0).text())
            )
        };
        let lookup = |reader: &Reader<_>, method: &str| {
            format!(
                "SELECT CASE WHEN NOT is_found THEN label END FROM (\
                 SELECT {operand} COLLATE \"C\" AS operand, array_agg(ctid) AS places, array_agg({}) AS labels {} GROUP BY 1 OFFSET 0\
                 ) AS \"the sample\", LATERAL (\
                 SELECT label, place IN (SELECT ctid {}) AS is_found FROM unnest(places, labels) AS \"its rows\"(place, label) OFFSET 0\
                 ) AS lookups",
                index.label,
                reader.sampled(method, &matches(&operand)),
                reader.through_the_index(&matches("\"the sample\".operand")),
            )
        };
        match in_rounds(reader, rows, FIRST_ROUND, u64::MAX, lookup).await {
            Ok(None) => {}
            // Not every text is a pattern.
            Err(Stop::Fault(Fault::Refused(error))) => reader.obstacle = error,
            searched => return searched,
        }
    }
    Ok(None)
}

/// Looks up ever larger samples of the `rows`, from `size` to `most`, while that is quick. `lookup`
/// makes a query with a value for each sampled row: its label if it was not found, or else null.
/// Gives the size of the last sample, or `None` if the planner would not search the index.
pub(super) async fn in_rounds<A: Ask>(
    reader: &mut Reader<'_, A>,
    rows: u64,
    mut size: u64,
    most: u64,
    lookup: impl Fn(&Reader<A>, &str) -> String,
) -> Result<Option<u64>, Stop> {
    // Drawing a sample costs the same in each round, and the fastest round shows what that is.
    let mut overhead = None;
    loop {
        let percent = (100.0 * size as f64 / rows.max(1) as f64).min(100.0);
        let select = format!(
            "SELECT count(*), array_to_string((array_agg(lost) FILTER (WHERE lost IS NOT NULL))[1:{WRONG_ROWS}], E'\\n') \
             FROM ({} OFFSET 0) AS searched(lost)",
            lookup(reader, &format!("BERNOULLI ({percent})"))
        );
        let started = Instant::now();
        let Some(row) = reader
            .run(Access::Search, &select)
            .await?
            .and_then(|mut rows| rows.pop())
        else {
            return Ok(None);
        };
        let lost = Vec::from_iter(cell(&row, 1).text().lines().map(str::to_owned));
        if !lost.is_empty() {
            return Err(damage(Problem::Missing, lost));
        }
        let time = started.elapsed();
        let searching = time.saturating_sub(overhead.unwrap_or_default());
        let limit = if size < FEW {
            EARLY_ROUND_TIME
        } else {
            ROUND_TIME
        };
        let next = rows.min(size * GROWTH);
        if size >= rows.min(most) || searching.mul_f64(next as f64 / size as f64) > limit {
            return Ok(cell(&row, 0).integer().map(i64::unsigned_abs));
        }
        overhead = Some(overhead.unwrap_or(time).min(time));
        size = next;
    }
}
