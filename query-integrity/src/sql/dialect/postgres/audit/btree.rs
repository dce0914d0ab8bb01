//! Reads a btree whole: its rows, its keys and their order.

use super::layout::Index;
use super::lookups::{self, Search};
use super::reader::{Access, ROW_HASH, Reader, Sample, Stop, confirmed};
use crate::engine::{Audit, Damage, Depth, Problem, WRONG_ROWS};
use crate::report::counted;
use crate::sql::Value;
use crate::sql::dialect::catalog::{Ask, cell};
use crate::subject::Fault;

/// What can be wrong between an entry and the one before it. [`flaw`] gives the place in this list.
const FLAWS: [Problem; 2] = [
    Problem::Other("its entries are out of order, as after a change of collation"),
    Problem::Duplicates,
];
/// How many rows are looked up in an index that has been read whole: all of a small table's, and
/// otherwise a sample.
const ALL_UP_TO: u64 = 25_000;
const LOOKUPS: u64 = 5000;
const LOOKUPS_IN_THE_CATALOGUE: u64 = 500;
/// How many rows a quick audit looks up.
const GLANCE: u64 = 200;
const IF_ONLY_KEYS_DIFFER: &str = "if the table has lost rows, a rebuild will not bring them back; if the damage outlasts \
it, the visibility map is wrong, which VACUUM (DISABLE_PAGE_SKIPPING) mends";

pub(super) async fn audit(reader: &mut Reader<'_, impl Ask>, depth: Depth) -> Result<Audit, Stop> {
    let index = reader.index;
    if depth == Depth::Quick {
        for search in searches(reader, false) {
            if let Some(audit) = lookups::glance(reader, &search, GLANCE).await? {
                return Ok(audit);
            }
        }
        return Ok(unreached(reader));
    }
    // An index-only scan is the one way to see the keys that are stored, and it has no expressions.
    let has_expressions = index.keys.iter().any(|key| key.is_expression);
    // The index-only scan comes first. Any other scan marks entries as dead if the table has lost
    // their rows, which would hide that damage.
    let mut rows = match has_expressions {
        true => None,
        false => compare_keys(reader, index.heap.is_large).await?,
    };
    // Fetching the rows in the index's order also shows that each entry has its own row's key. But
    // in a table that the server cannot cache, it costs a random read for each row.
    if !(index.heap.is_large && rows.is_some() && compare_in_the_tables_order(reader).await?) {
        rows = match compare(reader, Access::Rows, ROW_HASH, true).await? {
            None if rows.is_some() => compare_keys(reader, true).await?,
            in_order => in_order,
        };
    }
    let Some(rows) = rows else {
        return Ok(unreached(reader));
    };
    Ok(match look_up(reader, rows, has_expressions).await? {
        true => Audit::Whole(rows),
        false => Audit::Sampled(format!(
            "{} compared, but none looked up, since {}",
            counted(rows, "row"),
            reader.obstacle
        )),
    })
}

/// The rest of the audit, once amcheck has found an entry for each row. amcheck does not look for
/// entries that have no row, and under a reader's lock it does not compare a page with its parent.
pub(super) async fn audit_after_amcheck(reader: &mut Reader<'_, impl Ask>) -> Result<Audit, Stop> {
    for access in [Access::Keys, Access::Rows] {
        if let Some(rows) = compare(reader, access, "0", false).await? {
            look_up(reader, rows, false).await?;
            return Ok(Audit::Whole(rows));
        }
    }
    Ok(Audit::Whole(reader.index.heap.estimated_rows))
}

fn unreached(reader: &Reader<'_, impl Ask>) -> Audit {
    Audit::unsupported(format!("{}, so only amcheck can read it", reader.obstacle))
}

/// Searches the index for a sample of the rows. A full scan reads only the leaf pages, so only a
/// search tests the pages above them. With `is_thorough` there are as many searches as time allows.
/// Returns false if the planner would not search the index.
async fn look_up(
    reader: &mut Reader<'_, impl Ask>,
    rows: u64,
    is_thorough: bool,
) -> Result<bool, Stop> {
    let size = match reader.index.heap.is_in_the_catalogue {
        true => LOOKUPS_IN_THE_CATALOGUE,
        false if rows <= ALL_UP_TO => ALL_UP_TO,
        false => LOOKUPS,
    };
    let most = if is_thorough { u64::MAX } else { size };
    // To fetch every row that has a sampled key is cheap only where all the rows are sampled anyway.
    let expects_each_row = rows <= size && !reader.index.is_unique;
    Ok(rows == 0 || in_rounds(reader, expects_each_row, rows, size, most).await?)
}

async fn in_rounds(
    reader: &mut Reader<'_, impl Ask>,
    expects_each_row: bool,
    rows: u64,
    size: u64,
    most: u64,
) -> Result<bool, Stop> {
    for search in searches(reader, expects_each_row) {
        if lookups::in_rounds(reader, &search, rows, size, most)
            .await?
            .is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Two ways to search for a row, written so that the planner must use this btree: a hash index
/// cannot answer a range, and no other kind can give an order. The first uses a range for the last
/// key only. The second uses ranges for all keys. It is slower, but an index on the last key alone
/// cannot answer it.
fn searches(reader: &Reader<'_, impl Ask>, expects_each_row: bool) -> [Search; 2] {
    let index = reader.index;
    let compare = |at: usize, strategy| {
        let key = &index.keys[at];
        format!(
            "{} {} {}.k{at}",
            key.sql,
            key.strategy(strategy),
            index.heap.alias
        )
    };
    let last = index.keys.len() - 1;
    let equal = Vec::from_iter((0..=last).map(|at| compare(at, "3")));
    // Repeat the condition inside a `CASE`, which no index can answer, so that it is also tested on
    // the row itself.
    let again = format!("CASE WHEN ctid <> '(0,0)' THEN {} END", equal.join(" AND "));
    let known = index
        .keys
        .iter()
        .map(|key| format!("{} IS DISTINCT FROM NULL", key.sql));
    let known = Vec::from_iter(known).join(" AND ");
    [last, 0].map(|first_range| {
        let mut terms = equal[..first_range].to_vec();
        terms.extend((first_range..=last).flat_map(|at| [compare(at, "4"), compare(at, "2")]));
        let from = reader.through_the_index(&format!("{} AND {again}", terms.join(" AND ")));
        Search {
            operands: index.keys.iter().map(|key| key.sql.clone()).collect(),
            applies: known.clone(),
            from: format!("{from} {}", order(index)),
            expects_each_row,
        }
    })
}

fn order(index: &Index) -> String {
    let order = index.list(|_, key| {
        let operator = key.strategy(if key.is_descending { "5" } else { "1" });
        let nulls = if key.has_nulls_first { "FIRST" } else { "LAST" };
        format!("{} USING {operator} NULLS {nulls}", key.sql)
    });
    format!("ORDER BY {order}")
}

/// Compares the rows that a bitmap scan finds with the table's. Says whether it could.
async fn compare_in_the_tables_order(reader: &mut Reader<'_, impl Ask>) -> Result<bool, Stop> {
    let key = &reader.index.keys[0];
    let (value, less, not_less) = (&key.sql, key.strategy("1"), key.strategy("4"));
    // A bitmap scan needs a condition. "At least the smallest key, or null" covers every row. The
    // keys have already been compared, so the index can be trusted for the smallest.
    let from = reader.through_the_index(&format!("{value} IS NOT NULL"));
    let nulls = match key.has_nulls_first == key.is_descending {
        true => "NULLS LAST",
        false => "NULLS FIRST",
    };
    let least = format!(
        "SELECT quote_nullable({value}) {from} ORDER BY {value} USING {less} {nulls} LIMIT 1"
    );
    let least = reader.scan(&least).await?;
    let Value::Text(least) = cell(&least, 0) else {
        return Ok(false);
    };
    let any = format!("({value} {not_less} {least} OR {value} IS NULL)");
    reader.compare_rows(Access::Bitmap, &any).await
}

/// All the values that an entry stores, as one.
fn stored(index: &Index) -> String {
    let keys = index.keys.iter().map(|key| key.sql.as_str());
    let values = keys.chain(index.included.iter().map(String::as_str));
    format!("ROW({})", Vec::from_iter(values).join(", "))
}

async fn compare_keys(
    reader: &mut Reader<'_, impl Ask>,
    checks_order: bool,
) -> Result<Option<u64>, Stop> {
    let entry = stored(reader.index);
    // The first is faster, but needs PostgreSQL 14 and types that can be hashed.
    for hash in [
        format!("hash_record_extended({entry}, 0)"),
        format!("hashtextextended({entry}::text COLLATE \"C\", 0)"),
    ] {
        match compare(reader, Access::Keys, &hash, checks_order).await {
            Ok(None) | Err(Stop::Fault(Fault::Refused(_))) => {}
            keys => return keys,
        }
    }
    Ok(None)
}

/// Compares the sums of `hash` through the index and by a scan. Gives the number of rows, or `None`
/// if the index cannot be read so.
async fn compare(
    reader: &mut Reader<'_, impl Ask>,
    access: Access,
    hash: &str,
    checks_order: bool,
) -> Result<Option<u64>, Stop> {
    let index = reader.index;
    let from = format!("{} {}", reader.through_the_index("true"), order(index));
    let pairs = format!(
        "(SELECT *, lag(true) OVER last AS follows, {} FROM (SELECT {hash} AS hash, {} {from} OFFSET 0) AS entries \
         WINDOW last AS (ROWS CURRENT ROW)) AS pairs",
        index.list(|at, _| format!("lag(k{at}) OVER last AS p{at}")),
        index.list(|at, key| format!("{} AS k{at}", key.sql)),
    );
    let entries = match checks_order {
        true => format!("min({}) FROM {pairs}", flaw(index)),
        false => format!("NULL FROM (SELECT {hash} AS hash {from} OFFSET 0) AS entries"),
    };
    let select = format!(
        "SELECT * FROM (SELECT count(*), sum({hash}) {}) AS scan, (SELECT count(*), sum(hash), {entries}) AS index",
        reader.by_a_scan(Sample::All, "true"),
    );
    let Some(row) = reader
        .run(access, &select)
        .await?
        .and_then(|mut rows| rows.pop())
    else {
        return Ok(None);
    };
    let rows = cell(&row, 0).integer().unwrap_or(0).unsigned_abs();
    let mut damage = match cell(&row, 4).integer() {
        _ if row.get(..2) != row.get(2..4) => match name_differences(reader, access).await? {
            Ok(in_rows) => return Err(confirmed(Some(in_rows))),
            Err(in_keys) => in_keys,
        },
        Some(found) => {
            let select = format!(
                "SELECT 'the key ' || ROW({}) || ' follows ' || ROW({}) FROM {pairs} WHERE {} = {found} LIMIT {WRONG_ROWS}",
                index.list(|at, _| format!("k{at}")),
                index.list(|at, _| format!("p{at}")),
                flaw(index)
            );
            let keys = reader.run(access, &select).await?.unwrap_or_default();
            let keys = Vec::from_iter(keys.iter().map(|row| cell(row, 0).text().to_owned()));
            (!keys.is_empty()).then(|| Damage::in_rows(FLAWS[usize::from(found != 0)], keys))
        }
        None => return Ok(Some(rows)),
    };
    // A key does not say which of the rows that have it is wrong, but a search for each row does.
    if let Some(damage) = &mut damage
        && let Err(Stop::Damage(lost)) = in_rounds(reader, true, rows, LOOKUPS, u64::MAX).await
    {
        (damage.rows, damage.advice) = (lost.rows, lost.advice);
    }
    Err(confirmed(damage))
}

/// Names the rows that only the index or only the table has. If both have the same rows, the inner
/// `Err` names the keys that differ, if any do.
async fn name_differences(
    reader: &mut Reader<'_, impl Ask>,
    access: Access,
) -> Result<Result<Damage, Option<Damage>>, Fault> {
    let (index, mut keys) = (reader.index, None);
    let order = order(index);
    if access == Access::Keys {
        let key = format!("('the key ' || {}) COLLATE \"C\"", stored(index));
        keys = reader
            .differences(access, [&key, &key], "true", &order)
            .await?;
    }
    let rows = reader.differences(Access::Rows, ["ctid", &index.label], "true", &order);
    Ok(rows.await?.ok_or(keys.map(|keys| Damage {
        advice: Some(IF_ONLY_KEYS_DIFFER),
        ..keys
    })))
}

/// An expression for what is wrong between the previous entry `p0, p1, ..` and `k0, k1, ..`, or null.
fn flaw(index: &Index) -> String {
    // `IS NULL` would look inside a composite value.
    let is_null = |name: String| format!("{name} IS NOT DISTINCT FROM NULL");
    let verdict = |is_right: bool| if is_right { "NULL" } else { "0" };
    let mut cases = "CASE WHEN follows IS NULL THEN NULL".to_owned();
    for (at, key) in index.keys.iter().enumerate() {
        let (less, p, k) = (
            key.strategy("1"),
            is_null(format!("p{at}")),
            is_null(format!("k{at}")),
        );
        cases += &format!(
            " WHEN p{at} {less} k{at} THEN {} WHEN k{at} {less} p{at} THEN {} WHEN {p} AND NOT ({k}) THEN {} WHEN {k} AND NOT ({p}) THEN {}",
            verdict(!key.is_descending),
            verdict(key.is_descending),
            verdict(key.has_nulls_first),
            verdict(!key.has_nulls_first),
        );
    }
    match (index.is_unique, index.nulls_are_equal) {
        (false, _) => cases + " END",
        (true, true) => cases + " ELSE 1 END",
        (true, false) => format!(
            "{cases} WHEN num_nulls({}) = 0 THEN 1 END",
            index.list(|at, _| format!("k{at}"))
        ),
    }
}
