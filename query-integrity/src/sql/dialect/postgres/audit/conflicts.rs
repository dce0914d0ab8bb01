//! Finds the rows that a unique index or an exclusion constraint should have kept out. A rebuild
//! fails while they are there.

use super::reader::{Reader, Sample};
use crate::engine::{Damage, Problem, Proof, WRONG_ROWS};
use crate::sql::dialect::catalog::{Ask, cell};
use crate::subject::Fault;

const CONFLICTS: Problem = Problem::Other(
    "it is an exclusion constraint, but rows conflict; change those rows before you rebuild it",
);

/// Finds conflicting rows by scanning the table, since the index may be damaged.
pub(super) async fn find(reader: &mut Reader<'_, impl Ask>) -> Result<Option<Damage>, Fault> {
    let index = reader.index;
    let keys = index.list(|at, _| format!("k{at}"));
    let rows = format!(
        "(SELECT ctid AS place, {} AS label, {} {})",
        index.label,
        index.list(|at, key| format!("{} AS k{at}", key.sql)),
        reader.by_a_scan(Sample::All, "true")
    );
    let conflict = index.keys.iter().enumerate();
    let conflict =
        conflict.map(|(at, key)| Some(format!("a.k{at} {} b.k{at}", key.conflict.as_ref()?)));
    let (problem, pairs) = match conflict.collect::<Option<Vec<_>>>() {
        Some(conflict) => (
            CONFLICTS,
            format!(
                "SELECT a.label || ' and ' || b.label FROM {rows} AS a JOIN {rows} AS b ON a.place < b.place AND {}",
                conflict.join(" AND ")
            ),
        ),
        None if index.is_unique => (
            Problem::Duplicates,
            format!(
                "SELECT min(label) || ' and ' || max(label) FROM {rows} AS a WHERE {} OR num_nulls({keys}) = 0 \
                 GROUP BY {keys} HAVING count(*) > 1",
                index.nulls_are_equal
            ),
        ),
        None => return Ok(None),
    };
    let select = format!(
        "SELECT count(*), array_to_string((array_agg(pair))[1:{WRONG_ROWS}], E'\\n') FROM ({pairs}) AS pairs(pair)"
    );
    let row = reader.scan(&select).await?;
    let count = cell(&row, 0).integer().unwrap_or(0).unsigned_abs();
    let rows = cell(&row, 1).text().lines().map(str::to_owned);
    Ok((count > 0).then(|| Damage {
        proof: Some(Proof::of_conflicts(pairs + ";", count)),
        ..Damage::in_rows(problem, rows.collect())
    }))
}
