//! Reads a btree whole: its rows, its keys and their order.

use super::index::{Index, Key};
use super::lookups;
use super::reader::{Access, ROW_HASH, Reader, Stop, damage};
use crate::sql::Value;
use crate::sql::dialect::audit::Ask;
use crate::sql::dialect::catalog::cell;
use crate::subject::{Audit, Problem, WRONG_ROWS};

/// What can be wrong between an entry and the one before it. [`flaw`] gives the place in this list.
const FLAWS: [Problem; 2] = [
    Problem::Other("its entries are out of order, as after a change of collation"),
    Problem::Duplicates,
];

pub(super) async fn audit(reader: &mut Reader<'_, impl Ask>) -> Result<Audit, Stop> {
    let index = reader.index;
    // An index-only scan is the one way to see the keys that are stored, and it has no expressions.
    let has_expressions = index.keys.iter().any(|key| key.is_expression);
    // It comes first, since any other scan marks the entries whose rows the table has lost as dead.
    let mut rows = match has_expressions {
        true => None,
        false => compare_keys(reader, index.is_on_a_large_table).await?,
    };
    // Fetching the rows in the index's order also shows that each entry has its own row's key. But
    // in a table that the server cannot cache, it costs a random read for each row.
    if !(index.is_on_a_large_table && rows.is_some() && compare_in_the_tables_order(reader).await?)
    {
        rows = match compare(reader, Access::Rows, ROW_HASH, "ctid::text", true).await? {
            None if rows.is_some() => compare_keys(reader, true).await?,
            in_order => in_order,
        };
    }
    let Some(rows) = rows else {
        return Ok(Audit::unsupported(reader.obstacle.clone()));
    };

    // A scan follows the leaves, and only a search goes through the pages above them.
    let known = index
        .keys
        .iter()
        .map(|key| format!("{} IS DISTINCT FROM NULL", key.sql));
    let known = Vec::from_iter(known).join(" AND ");
    let equal = index.keys.iter().enumerate();
    let equal =
        equal.map(|(at, key)| format!("{} {} \"the sample\".k{at}", key.sql, key.strategy("3")));
    let equal = Vec::from_iter(equal).join(" AND ");
    // The second time, the row itself is compared, and not its entry.
    let search = reader.through_the_index(&format!(
        "{equal} AND CASE WHEN ctid <> '(0,0)' THEN {equal} END"
    ));
    let values = list(index, |at, key| format!("{} AS k{at}", key.sql));
    let lookup = |reader: &Reader<_>, method: &str| {
        format!(
            "SELECT CASE WHEN NOT EXISTS (SELECT {search} OFFSET 0) THEN label END \
             FROM (SELECT {} AS label, {values} {} OFFSET 0) AS \"the sample\"",
            index.label,
            reader.sampled(method, &known)
        )
    };
    let most = if has_expressions {
        u64::MAX
    } else {
        lookups::FEW
    };
    lookups::in_rounds(reader, rows, lookups::FEW, most, lookup).await?;
    Ok(Audit::Whole(rows))
}

/// Compares the rows that a bitmap scan finds with the table's. Says whether it could.
async fn compare_in_the_tables_order(reader: &mut Reader<'_, impl Ask>) -> Result<bool, Stop> {
    let key = &reader.index.keys[0];
    let (value, less, not_less) = (&key.sql, key.strategy("1"), key.strategy("4"));
    // A bitmap scan needs a condition. The keys have been compared, so the index knows the least.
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

async fn compare_keys(
    reader: &mut Reader<'_, impl Ask>,
    checks_order: bool,
) -> Result<Option<u64>, Stop> {
    let key = format!("ROW({})", list(reader.index, |_, key| key.sql.clone()));
    let text = format!("{key}::text COLLATE \"C\"");
    // The first is faster, but needs PostgreSQL 14 and types that can be hashed.
    for hash in [
        format!("hash_record_extended({key}, 0)"),
        format!("hashtextextended({text}, 0)"),
    ] {
        match compare(reader, Access::Keys, &hash, &text, checks_order).await {
            Ok(None) => {}
            Err(Stop::Fault(fault)) if fault.message().contains("hash function") => {}
            keys => return keys,
        }
    }
    Ok(None)
}

/// Compares the sums of `hash` through the index and by a scan. Gives the number of rows, or `None`
/// if the index cannot be read so. `identity` is the text of what `hash` stands for.
async fn compare(
    reader: &mut Reader<'_, impl Ask>,
    access: Access,
    hash: &str,
    identity: &str,
    checks_order: bool,
) -> Result<Option<u64>, Stop> {
    let index = reader.index;
    let order = list(index, |_, key| {
        let operator = key.strategy(if key.is_descending { "5" } else { "1" });
        format!(
            "{} USING {operator} NULLS {}",
            key.sql,
            if key.has_nulls_first { "FIRST" } else { "LAST" }
        )
    });
    let order = format!("ORDER BY {order}");
    let from = reader.through_the_index("true");
    // Each entry's `value` and flaw.
    let entries = |value: &str| match checks_order {
        true => format!(
            "(SELECT value, {} AS flaw FROM (SELECT *, lag(true) OVER last AS follows, {} \
             FROM (SELECT {value} AS value, {} {from} {order} OFFSET 0) AS entries \
             WINDOW last AS (ROWS CURRENT ROW)) AS pairs) AS flaws",
            flaw(index),
            list(index, |at, _| format!("lag(k{at}) OVER last AS p{at}")),
            list(index, |at, key| format!("{} AS k{at}", key.sql)),
        ),
        false => {
            format!("(SELECT {value} AS value, NULL::int AS flaw {from} {order} OFFSET 0) AS flaws")
        }
    };
    let select = format!(
        "SELECT * FROM (SELECT count(*), sum({hash}) {}) AS scan, (SELECT count(*), sum(value), min(flaw) FROM {}) AS index",
        reader.by_a_scan("true"),
        entries(hash)
    );
    let Some(row) = reader
        .run(access, &select)
        .await?
        .and_then(|mut rows| rows.pop())
    else {
        return Ok(None);
    };
    if let Some(flaw) = cell(&row, 4).integer() {
        let label = if access == Access::Keys {
            identity
        } else {
            &index.label
        };
        let select = format!(
            "SELECT value FROM {} WHERE flaw = {flaw} LIMIT {WRONG_ROWS}",
            entries(label)
        );
        let rows = reader.run(access, &select).await?.unwrap_or_default();
        let rows = rows.iter().map(|row| cell(row, 0).text().to_owned());
        return Err(damage(FLAWS[usize::from(flaw != 0)], rows.collect()));
    }
    if row.get(..2) != row.get(2..4) {
        return Err(reader
            .name_differences(access, identity, "true", &order)
            .await);
    }
    Ok(cell(&row, 0).integer().map(i64::unsigned_abs))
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
            list(index, |at, _| format!("k{at}"))
        ),
    }
}

fn list(index: &Index, item: impl Fn(usize, &Key) -> String) -> String {
    Vec::from_iter(index.keys.iter().enumerate().map(|(at, key)| item(at, key))).join(", ")
}
