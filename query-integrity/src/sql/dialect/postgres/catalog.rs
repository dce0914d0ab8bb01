//! Reads PostgreSQL's catalogue.

use super::lexer;
use crate::sql::dialect::catalog::{Ask, Definitions, Index, Table, cell};
use crate::subject::Fault;

/// Starts a query with `foreign_ones`: the foreign tables, and the parents and views that read one.
macro_rules! with_foreign_ones {
    ($query:literal) => {
        concat!(
            "WITH RECURSIVE foreign_ones(oid) AS (SELECT ftrelid FROM pg_foreign_table \
            UNION SELECT reader FROM foreign_ones JOIN (SELECT inhparent, inhrelid FROM pg_inherits \
                UNION ALL SELECT ev_class, refobjid FROM pg_rewrite r JOIN pg_class v ON v.oid = ev_class AND relkind = 'v' \
                JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass \
            ) AS reads(reader, read) ON read = foreign_ones.oid) ",
            $query
        )
    };
}

/// A partition is checked with its parent, if the login may read that.
pub(super) const LISTING: &str = with_foreign_ones!(
    "(SELECT c.oid::regclass::text, \
    (nspname !~ '^(pg_|information_schema$)' AND NOT (relispartition AND EXISTS \
        (SELECT FROM pg_inherits WHERE inhrelid = c.oid AND has_table_privilege(inhparent, 'SELECT') \
            AND has_table_privilege(c.oid, 'SELECT'))))::int, \
    CASE WHEN relkind IN ('v', 'f') THEN 'view' ELSE 'table' END, (c.oid IN (TABLE foreign_ones))::int, \
    nspname || '.' || relname, format('%I.%I', nspname, relname), CASE WHEN pg_table_is_visible(c.oid) THEN relname END \
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace \
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT pg_is_other_temp_schema(n.oid) \
    ORDER BY relkind = 'v', nspname, relname) \
    UNION ALL SELECT 'pg_catalog', 1, 'catalogue', 0, NULL, NULL, NULL"
);

const RELATIONS: &str = "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')";

pub(in crate::sql::dialect) async fn table(
    ask: &mut impl Ask,
    name: &str,
) -> Result<Option<Table>, Fault> {
    // The table's own name is one of these, and with them the catalogue's index can find it.
    let ends = name
        .match_indices('.')
        .map(|(at, _)| &name[at + 1..])
        .chain([name]);
    let name = lexer::string(name);
    // A primary key does not hold across tables that inherit from each other.
    let select = format!(
        "SELECT c.oid, c.oid::regclass, relkind = 'r' AND relhassubclass, relkind = 'v' {RELATIONS}"
    );
    let short = Vec::from_iter(ends.map(lexer::string)).join(", ");
    let as_stored = format!(
        "relname IN ({short}) AND (relname = {name} AND pg_table_is_visible(c.oid) OR nspname || '.' || relname = {name})"
    );
    let mut found = ask(&format!(
        "{select} AND {as_stored} ORDER BY c.oid::regclass::text <> {name}"
    ))
    .await?;
    if found.is_empty() {
        // The name as SQL would read it. That is an error if it is not one.
        found = match ask(&format!("{select} AND c.oid = to_regclass({name})")).await {
            Err(Fault::Refused(_)) => Vec::new(),
            found => found?,
        };
    }
    let Some(found) = found.first() else {
        return Ok(None);
    };
    let oid = cell(found, 0).integer().unwrap_or(0);

    // Another server may order text otherwise. A comparison with a collation is not sent there.
    let columns = format!(
        with_foreign_ones!(
            "SELECT format(CASE WHEN attcollation <> 0 AND attrelid IN (TABLE foreign_ones) THEN '(%I COLLATE \"C\")' ELSE '%I' END, attname) \
            FROM pg_attribute WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        ),
        oid
    );
    let columns = ask(&columns)
        .await?
        .iter()
        .map(|row| cell(row, 0).text().to_owned())
        .collect();

    let keys = format!(
        "SELECT indexrelid::regclass, indisprimary, pg_get_expr(indpred, indrelid), pg_get_indexdef(indexrelid, place, false), \
         (SELECT atttypid IN ('regproc'::regtype, 'regoper'::regtype) FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[place - 1]) \
         FROM pg_index, generate_series(1, indnkeyatts) AS place WHERE indrelid = {oid} AND indisvalid ORDER BY indexrelid, place"
    );
    let (mut key, mut indexes) = (None, Vec::new());
    for rows in ask(&keys).await?.chunk_by(|a, b| cell(a, 0) == cell(b, 0)) {
        let keys: Vec<_> = rows
            .iter()
            .map(|row| cell(row, 3).text().to_owned())
            .collect();
        if cell(&rows[0], 1).text() == "t" && cell(found, 2).text() != "t" {
            // Overloaded functions and operators share their text.
            let distinct = |(key, row): (&String, &Vec<_>)| match cell(row, 4).text() {
                "t" => format!("{key}::oid"),
                _ => key.clone(),
            };
            key = Some(keys.iter().zip(rows).map(distinct).collect());
        }
        let filter = Some(cell(&rows[0], 2).text().to_owned()).filter(|filter| !filter.is_empty());
        indexes.push(Index {
            name: cell(&rows[0], 0).text().to_owned(),
            keys,
            filter,
        });
    }
    Ok(Some(Table {
        name: cell(found, 1).text().to_owned(),
        columns,
        key,
        indexes,
        is_view: cell(found, 3).text() == "t",
        schema: None,
        rowid: None,
    }))
}

/// The definition of `$view` and of each view that it reads, with the unsteady functions in its
/// stored query tree. That has them by number, which tells a sum of floats from an exact one.
/// Last comes a kind of index that an extension has added, and that can order by one of its operators.
const DEFINITIONS: &str = r"WITH RECURSIVE views(oid) AS (
    SELECT to_regclass($view)::oid
    UNION SELECT refobjid FROM views JOIN pg_rewrite r ON ev_class = views.oid
        JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
        JOIN pg_class c ON c.oid = refobjid AND relkind = 'v')
SELECT pg_get_viewdef(oid), (
    SELECT string_agg(DISTINCT lower(proname), E'\n')
    FROM pg_rewrite, regexp_matches(ev_action::text, ':(?:aggfnoid|funcid) ([0-9]+)', 'g') AS called, pg_proc p
    WHERE ev_class = views.oid AND p.oid = called[1]::oid AND CASE
        WHEN pronamespace <> 'pg_catalog'::regnamespace THEN prokind = 'a' OR provolatile <> 'i'
        WHEN prokind <> 'a' THEN provolatile = 'v' OR proname ~ '^(pg_show_all|pg_stat_get|pg_cursor|current_setting)'
        WHEN proname ~ '^(sum|avg|stddev|var)' THEN prorettype IN ('float4'::regtype, 'float8'::regtype)
        ELSE proname !~ '^(count|min|max|every|bool_.*|bit_.*|percentile_.*)$' END), (
    SELECT min(amname) FROM pg_rewrite, regexp_matches(ev_action::text, ':opno ([0-9]+)', 'g') AS used, pg_amop, pg_am a
    WHERE ev_class = views.oid AND amopopr = used[1]::oid AND amoppurpose = 'o' AND a.oid = amopmethod AND a.oid >= 16384)
FROM views ORDER BY oid <> to_regclass($view)";

pub(in crate::sql::dialect) async fn definitions(
    ask: &mut impl Ask,
    table: &Table,
) -> Result<Definitions, Fault> {
    let rows = ask(&DEFINITIONS.replace("$view", &lexer::string(&table.name))).await?;
    let mut kinds = rows.iter().map(|row| cell(row, 2).text());
    if let Some(kind) = kinds.find(|kind| !kind.is_empty()) {
        return Err(Fault::Refused(format!(
            "the rows of {} may depend on the plan, because an index of the kind {kind} may be approximate",
            table.name
        )));
    }
    let functions = rows.iter().flat_map(|row| cell(row, 1).text().lines());
    // These two are not written as the functions that they call.
    let functions = functions.chain(["json_arrayagg", "json_objectagg"]);
    let without_square_brackets =
        |row: &Vec<_>| cell(row, 0).text().replace('[', "(").replace(']', ")");
    Ok(Definitions {
        views: rows.iter().map(without_square_brackets).collect(),
        unsteady_functions: functions.map(str::to_owned).collect(),
    })
}

/// The indexes that `error` names, itself or by their file.
pub(in crate::sql::dialect) async fn damaged_indexes(
    ask: &mut impl Ask,
    indexes: &[String],
    error: &str,
) -> Vec<String> {
    // Each language has its own quotation marks.
    let quoted = |name: &str| {
        let is_a_mark = |letter: char| "\"«»„“”「」'".contains(letter);
        error
            .split(is_a_mark)
            .skip(1)
            .step_by(2)
            .any(|text| text.trim() == name)
    };
    let mut damaged = Vec::new();
    for index in indexes {
        let oid = format!("to_regclass({})", lexer::string(index));
        let names =
            format!("SELECT pg_relation_filepath(oid), relname FROM pg_class WHERE oid = {oid}");
        let is_named = ask(&names).await.unwrap_or_default().iter().any(|row| {
            let mut paths = error.split(|c: char| !c.is_ascii_alphanumeric() && !"/_".contains(c));
            paths.any(|path| !path.is_empty() && path == cell(row, 0).text())
                || quoted(cell(row, 1).text())
        });
        damaged.extend(is_named.then(|| index.clone()));
    }
    damaged
}
