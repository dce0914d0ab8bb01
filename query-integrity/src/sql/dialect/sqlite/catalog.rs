//! Reads SQLite's catalogue.

use super::lexer;
use super::schema::Schema;
use crate::sql::Value;
use crate::sql::dialect::catalog::{Ask, Definitions, Index, Memo, Table, cell};
use crate::subject::Fault;

/// It is always quoted, since any word may be one engine's keyword.
pub(super) fn quoted_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Lists the file, then the tables and views. The file comes first, because if all of its pages are
/// sound, no table's pages need checking again.
pub(super) const LISTING: &str = "SELECT 'sqlite_master', 1, 'catalogue', 0 UNION ALL SELECT * FROM \
    (SELECT name, substr(name, 1, 7) <> 'sqlite_', type, 0 FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY type, name)";

pub(in crate::sql::dialect) async fn table(
    ask: &mut impl Ask,
    name: &str,
    memo: &Memo,
) -> Result<Option<Table>, Fault> {
    let schema = Schema::read(ask, memo).await?;
    let Some(found) = schema.get(name).filter(|found| found.is_a_table_or_view()) else {
        return Ok(None);
    };
    let name = quoted_name(&found.name);

    // Only the newer pragma lists generated columns. It also lists a virtual table's hidden ones.
    let mut columns = ask(&format!("PRAGMA table_xinfo({name})"))
        .await
        .unwrap_or_default();
    if columns.is_empty() {
        columns = ask(&format!("PRAGMA table_info({name})")).await?;
    }
    let is_taken = |word: &str| {
        columns
            .iter()
            .any(|column| cell(column, 1).text().eq_ignore_ascii_case(word))
    };
    let rowid = ["rowid", "_rowid_", "oid"]
        .into_iter()
        .find(|word| !is_taken(word));
    let is_view = found.is_view;
    let rowid = rowid.filter(|_| !is_view).map(str::to_owned);
    columns.retain(|column| cell(column, 6).integer() != Some(1));

    let listed = ask(&format!("PRAGMA index_list({name})"))
        .await
        .unwrap_or_default();
    let mut indexes = Vec::new();
    for index in &listed {
        indexes.push(read_index(ask, &schema, cell(index, 1).text()).await?);
    }

    // A primary key may hold nulls, unless it forbids them or is the rowid, which needs no index.
    let primary: Vec<_> = columns
        .iter()
        .filter(|column| cell(column, 5).integer() > Some(0))
        .collect();
    let is_rowid = listed.iter().all(|index| cell(index, 3).text() != "pk");
    let quoted = |column: &Vec<Value>| quoted_name(cell(column, 1).text());
    let key = if !primary.is_empty()
        && (is_rowid
            || primary
                .iter()
                .all(|column| cell(column, 3).integer() == Some(1)))
    {
        Some(primary.into_iter().map(quoted).collect())
    } else {
        rowid.clone().map(|rowid| vec![rowid])
    };
    Ok(Some(Table {
        columns: columns.iter().map(quoted).collect(),
        name,
        key,
        indexes,
        is_view,
        schema: Some(schema),
        rowid,
    }))
}

/// The functions whose result may depend on the plan. Sums are among them because any value may be
/// a float, and a sum of floats depends on their order.
const UNSTEADY_FUNCTIONS: &str = "sum total avg group_concat string_agg json_group_array json_group_object \
    jsonb_group_array jsonb_group_object random randomblob changes total_changes";

pub(in crate::sql::dialect) async fn definitions(
    ask: &mut impl Ask,
    table: &Table,
) -> Result<Definitions, Fault> {
    let mut others = ask("SELECT name, sql FROM sqlite_master WHERE type = 'view'").await?;
    let text = |row: Vec<Value>| cell(&row, 1).text().to_owned();
    let mut views = Vec::from_iter(
        others
            .extract_if(.., |row| quoted_name(cell(row, 0).text()) == table.name)
            .map(text),
    );
    let mut next = 0;
    while let Some(view) = views.get(next).cloned() {
        views.extend(
            others
                .extract_if(.., |row| mentions(&view, cell(row, 0).text()))
                .map(text),
        );
        next += 1;
    }
    Ok(Definitions {
        views,
        unsteady_functions: UNSTEADY_FUNCTIONS.split(' ').map(str::to_owned).collect(),
    })
}

/// Whether `name` stands in `sql` as more than a part of a word. A column of that name counts too.
fn mentions(sql: &str, name: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace("\"\"", "\"");
    let (sql, name) = (plain(sql), plain(name));
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    sql.match_indices(&name).any(|(at, _)| {
        !sql[..at].ends_with(is_letter) && !sql[at + name.len()..].starts_with(is_letter)
    })
}

async fn read_index(ask: &mut impl Ask, schema: &Schema, name: &str) -> Result<Index, Fault> {
    let statement = schema.get(name).map(|index| &index.sql);
    let name = quoted_name(name);
    let columns = ask(&format!("PRAGMA index_info({name})")).await?;
    // An index that a constraint made has no statement. In the others, only expressions need it.
    let (written, filter) = statement
        .and_then(|sql| lexer::index_parts(sql))
        .unwrap_or_default();
    let key = |(at, column): (usize, &Vec<Value>)| match cell(column, 2) {
        Value::Text(name) => Some(quoted_name(name)),
        _ => written.get(at).map(|expression| format!("({expression})")),
    };
    Ok(Index {
        keys: columns.iter().enumerate().filter_map(key).collect(),
        name,
        filter,
    })
}

/// The indexes that give `error` when they are read whole, unless the table itself does.
pub(in crate::sql::dialect) async fn damaged_indexes(
    ask: &mut impl Ask,
    table: &Table,
    error: &str,
) -> Vec<String> {
    let mut fails = async |column: &str, rest: &str| {
        let read = ask(&format!(
            "SELECT count({column}) FROM {} {rest}",
            table.name
        ))
        .await;
        read.is_err_and(|other| other.message() == error)
    };
    let mut damaged = Vec::new();
    if !fails(
        table.columns.last().map_or("1", String::as_str),
        "NOT INDEXED",
    )
    .await
    {
        for index in &table.indexes {
            let filter = index.filter.as_deref().unwrap_or("1");
            let key = index.keys.first().map_or("1", String::as_str);
            if fails(key, &format!("INDEXED BY {} WHERE {filter}", index.name)).await {
                damaged.push(index.name.clone());
            }
        }
    }
    damaged
}
