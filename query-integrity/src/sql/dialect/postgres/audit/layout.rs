//! What the catalogue says of how a table is stored, and of how each index is ordered and searched.
//!
//! All text in these types is SQL.

use std::collections::HashMap;
use std::rc::Rc;

use crate::sql::Value;
use crate::sql::dialect::Table;
use crate::sql::dialect::catalog::{Ask, cell};
use crate::sql::dialect::postgres::lexer;
use crate::subject::Fault;

/// A file of rows: a table, a partition, or the TOAST table that holds the long values of one.
pub(super) struct Heap {
    pub(super) oid: i64,
    pub(super) name: String,
    /// A name for a subquery that cannot be taken for the table's.
    pub(super) alias: &'static str,
    /// For a TOAST table, the `oid` of its owner.
    pub(super) owner: Option<i64>,
    pub(super) is_in_the_catalogue: bool,
    /// An unlogged table on a standby, or a materialized view that has not been filled.
    pub(super) has_no_data: bool,
    /// Row security hides some rows from this login.
    pub(super) has_hidden_rows: bool,
    pub(super) bytes: u64,
    /// Larger than a quarter of `shared_buffers`, which is where the server stops caching a scan.
    pub(super) is_large: bool,
    /// The planner's estimate.
    pub(super) estimated_rows: u64,
    /// What the rows of a partition must meet.
    pub(super) bounds: Option<String>,
    /// A list of integer expressions that make the server read each row to its end, and decode its
    /// long values and its text.
    pub(super) readings: String,
    /// The columns by which a person knows a row.
    key: Vec<String>,
    /// It changes with the definition of the table or of any of its indexes.
    version: String,
}

pub(super) struct Index {
    pub(super) oid: i64,
    pub(super) name: String,
    /// Without schema or quotes, as a plan has it.
    pub(super) short_name: String,
    pub(super) heap: Rc<Heap>,
    /// `btree`, `gin` and so on.
    pub(super) method: String,
    pub(super) is_valid: bool,
    pub(super) is_unique: bool,
    /// `NULLS NOT DISTINCT`.
    pub(super) nulls_are_equal: bool,
    /// `true` unless it is partial.
    pub(super) filter: String,
    pub(super) keys: Vec<Key>,
    /// The columns of `INCLUDE`.
    pub(super) included: Vec<String>,
    /// An expression that tells a person which row this is, and its key.
    pub(super) label: String,
}

pub(super) struct Key {
    /// The column or expression, with the type and the collation under which the index compares it.
    /// It always has a cast, so `ORDER BY` cannot take it for an output column of the same name.
    pub(super) sql: String,
    pub(super) is_expression: bool,
    pub(super) is_descending: bool,
    pub(super) has_nulls_first: bool,
    /// In an exclusion constraint, the operator under which two rows conflict.
    pub(super) conflict: Option<String>,
    /// Those of its operator class.
    operators: Vec<Operator>,
}

struct Operator {
    strategy: String,
    /// Without its schema.
    name: String,
    sql: String,
}

impl Key {
    /// A btree's operator: from `1` to `5` they are `<`, `<=`, `=`, `>=` and `>`.
    pub(super) fn strategy(&self, number: &str) -> &str {
        let found = self
            .operators
            .iter()
            .find(|operator| operator.strategy == number);
        found.map_or("", |operator| &operator.sql)
    }

    /// The operator that is spelled `name`, if the index has one.
    pub(super) fn operator(&self, name: &str) -> Option<&str> {
        let found = self.operators.iter().find(|operator| operator.name == name);
        found.map(|operator| operator.sql.as_str())
    }
}

impl Index {
    /// An item for each key and its place, with commas between.
    pub(super) fn list(&self, item: impl Fn(usize, &Key) -> String) -> String {
        Vec::from_iter(self.keys.iter().enumerate().map(|(at, key)| item(at, key))).join(", ")
    }
}

impl Heap {
    /// An expression that tells a person which row this is, and what its `values` are.
    pub(super) fn label(&self, values: impl IntoIterator<Item = String>) -> String {
        let mut named = self.key.clone();
        for value in values {
            named.extend((!named.contains(&value)).then_some(value));
        }
        let named = named.iter().map(|value| {
            format!(
                "{} || quote_nullable(left(({value})::text, 100)) COLLATE \"C\"",
                lexer::string(&format!("{value} = "))
            )
        });
        format!("concat_ws(', ', {})", Vec::from_iter(named).join(", "))
    }

    pub(super) async fn has_changed(&self, ask: &mut impl Ask) -> Result<bool, Fault> {
        let select = format!("SELECT {VERSION} FROM pg_class c WHERE oid = {}", self.oid);
        let rows = ask(&select).await?;
        Ok(rows.first().map(|row| cell(row, 0).text()) != Some(&self.version))
    }
}

/// An expression that changes with the definition of the table `c` or of its indexes. It includes
/// their file numbers, since any statement that rewrites a table or an index gives it a new file.
const VERSION: &str = "md5(concat(c.oid::regclass, c.relfilenode, c.relispartition, c.relpartbound,
    ARRAY(SELECT concat(indexrelid::regclass, (SELECT relfilenode FROM pg_class WHERE oid = indexrelid), indisvalid)
        FROM pg_index WHERE indrelid = c.oid ORDER BY indexrelid),
    ARRAY(SELECT concat(attname, atttypid, attcollation) FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum)))";

/// The tables that `$roots` selects, their partitions, and the TOAST tables of all those, but for
/// an empty one that the login may not read.
const HEAPS: &str = "WITH RECURSIVE tables(oid) AS ($roots
    UNION SELECT inhrelid FROM tables JOIN pg_inherits ON inhparent = tables.oid
        JOIN pg_class c ON c.oid = inhrelid WHERE c.relispartition),
stored AS (SELECT c.oid, reltoastrelid, relname FROM tables JOIN pg_class c USING (oid) WHERE relkind IN ('r', 'm')),
heaps(oid, owner, place) AS (SELECT oid, NULL::oid, relname FROM stored
    UNION ALL SELECT reltoastrelid, oid, relname FROM stored
        WHERE pg_relation_size(reltoastrelid) > 0 OR has_table_privilege(reltoastrelid, 'SELECT'))
SELECT c.oid, c.oid::regclass, relname = 'sample', owner, coalesce(owner, c.oid) < 16384,
    relpersistence = 'u' AND pg_is_in_recovery() OR NOT relispopulated, row_security_active(c.oid),
    pg_relation_size(c.oid), pg_size_bytes(current_setting('shared_buffers')) / 4, greatest(reltuples, 0)::int8,
    CASE WHEN relispartition THEN pg_get_partition_constraintdef(c.oid) END,
    (SELECT string_agg(format(CASE WHEN typoutput = 'byteaout'::regproc THEN 'octet_length(%I::bytea || '''')'
            WHEN attlen <> -1 AND typtype <> 'e' THEN 'num_nulls(%I)'
            WHEN getdatabaseencoding() = 'UTF8' THEN 'length(textsend(concat(%I)), ''UTF8'')' ELSE 'octet_length(concat(%I))' END, attname), ', ')
        FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'
            AND (attlen = -1 OR typtype = 'e' OR attnum = relnatts)),
    $version
FROM heaps JOIN pg_class c USING (oid) ORDER BY place, coalesce(owner, c.oid), owner NULLS LAST";

/// One row for each column of each index of `$heaps`.
const COLUMNS: &str = "SELECT indexrelid, indexrelid::regclass, c.relname, indrelid, amname, indisvalid, indisunique,
    to_jsonb(i) ->> 'indnullsnotdistinct', pg_get_expr(indpred, indrelid), place < indnkeyatts,
    pg_get_indexdef(indexrelid, place + 1, false), indkey[place] = 0, indoption[place],
    coalesce((SELECT '::' || format_type(oid, -1) FROM pg_type WHERE oid = opcintype AND typtype <> 'p'),
        (SELECT '::' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[place])),
    (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = indcollation[place]),
    (SELECT string_agg(concat_ws(' ', amopstrategy, oprname, oprnamespace::regnamespace), E'\\n')
        FROM pg_amop JOIN pg_operator o ON o.oid = amopopr
        WHERE amopfamily = opcfamily AND amoplefttype = opcintype AND amoppurpose = 's'
            AND (amname <> 'btree' OR amoprighttype = opcintype)),
    (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_constraint JOIN pg_operator o ON o.oid = conexclop[place + 1]
        WHERE indisexclusion AND conrelid = indrelid AND conindid = indexrelid)
FROM pg_index i JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = c.relam
    CROSS JOIN generate_series(0, indnatts - 1) AS place LEFT JOIN pg_opclass class ON class.oid = indclass[place]
WHERE indrelid = ANY ('{$heaps}') ORDER BY c.relname, c.oid, place";

fn text(row: &[Value], at: usize) -> String {
    cell(row, at).text().to_owned()
}

fn optional(row: &[Value], at: usize) -> Option<String> {
    Some(text(row, at)).filter(|text| !text.is_empty())
}

fn is(row: &[Value], at: usize) -> bool {
    cell(row, at).text().starts_with('t')
}

fn number(row: &[Value], at: usize) -> i64 {
    cell(row, at).integer().unwrap_or(0)
}

/// The heaps of `table`, or with `None` those of the whole catalogue. A TOAST table comes before
/// its owner.
pub(super) async fn heaps(
    ask: &mut impl Ask,
    table: Option<&Table>,
) -> Result<Vec<Rc<Heap>>, Fault> {
    let roots = match table {
        Some(table) => format!("SELECT {}::regclass::oid", lexer::string(&table.name)),
        None => "SELECT oid FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace".into(),
    };
    let rows = ask(&HEAPS.replace("$version", VERSION).replace("$roots", &roots)).await?;
    let heap = |row: &Vec<Value>| {
        let owner = cell(row, 3).integer();
        let key = table.and_then(|table| table.key.clone());
        Rc::new(Heap {
            oid: number(row, 0),
            name: text(row, 1),
            alias: if is(row, 2) { "sampled" } else { "sample" },
            owner,
            is_in_the_catalogue: is(row, 4),
            has_no_data: is(row, 5),
            has_hidden_rows: is(row, 6),
            bytes: number(row, 7).unsigned_abs(),
            is_large: number(row, 7) > number(row, 8),
            estimated_rows: number(row, 9).unsigned_abs(),
            bounds: optional(row, 10),
            readings: optional(row, 11).unwrap_or("0".to_owned()),
            key: key
                .filter(|_| owner.is_none())
                .unwrap_or(vec!["ctid".to_owned()]),
            version: text(row, 12),
        })
    };
    Ok(rows.iter().map(heap).collect())
}

/// The indexes of each of `heaps`, by its `oid`.
pub(super) async fn indexes(
    ask: &mut impl Ask,
    heaps: &[Rc<Heap>],
) -> Result<HashMap<i64, Vec<Index>>, Fault> {
    let oids = Vec::from_iter(heaps.iter().map(|heap| heap.oid.to_string()));
    let rows = ask(&COLUMNS.replace("$heaps", &oids.join(","))).await?;
    let key = |row: &Vec<Value>| {
        let operators = cell(row, 15).text().lines().filter_map(|line| {
            let (strategy, rest) = line.split_once(' ')?;
            let (name, schema) = rest.split_once(' ')?;
            Some(Operator {
                strategy: strategy.to_owned(),
                name: name.to_owned(),
                sql: format!("OPERATOR({schema}.{name})"),
            })
        });
        Key {
            sql: format!("(({}){}{})", text(row, 10), text(row, 13), text(row, 14)),
            is_expression: is(row, 11),
            is_descending: number(row, 12) & 1 != 0,
            has_nulls_first: number(row, 12) & 2 != 0,
            conflict: optional(row, 16),
            operators: operators.collect(),
        }
    };
    let heaps = HashMap::<_, _>::from_iter(heaps.iter().map(|heap| (heap.oid, heap)));
    let mut indexes = HashMap::<_, Vec<_>>::new();
    for columns in rows.chunk_by(|a, b| cell(a, 0) == cell(b, 0)) {
        let row = &columns[0];
        let Some(&heap) = heaps.get(&number(row, 3)) else {
            continue;
        };
        let (keys, included) = columns.split_at(columns.partition_point(|column| is(column, 9)));
        indexes.entry(heap.oid).or_default().push(Index {
            oid: number(row, 0),
            name: text(row, 1),
            short_name: text(row, 2),
            heap: heap.clone(),
            method: text(row, 4),
            is_valid: is(row, 5),
            is_unique: is(row, 6),
            nulls_are_equal: is(row, 7),
            filter: optional(row, 8).unwrap_or("true".to_owned()),
            keys: keys.iter().map(key).collect(),
            included: included.iter().map(|column| text(column, 10)).collect(),
            label: heap.label(keys.iter().map(|key| text(key, 10))),
        });
    }
    Ok(indexes)
}
