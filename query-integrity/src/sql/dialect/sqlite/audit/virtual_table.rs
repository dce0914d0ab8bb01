//! Audits a virtual table, which is an index of its own.

use super::verify::{self, Pragma};
use crate::engine::{Audit, Damage, Problem, WRONG_ROWS};
use crate::sql::dialect::catalog::{Ask, cell};
use crate::sql::dialect::sqlite::catalog::quoted_name;
use crate::sql::dialect::sqlite::lexer;
use crate::sql::dialect::sqlite::schema::Entry;
use crate::subject::{Fault, Why};

/// The modules that SQLite's own check covers, and those that store nothing.
const FULL_TEXT: [&str; 3] = ["fts3", "fts4", "fts5"];
const SPATIAL: [&str; 3] = ["rtree", "rtree_i32", "geopoly"];
const WITHOUT_DATA: [&str; 4] = ["fts5vocab", "fts4aux", "fts3tokenize", "dbstat"];

const DISAGREES: Problem = Problem::Other("it does not agree with its content, or with itself");
const TO_MEND_IT: &str = "it has no command to rebuild it: make it again from your data";

/// `is_verified` says that a check of the whole file has found nothing.
pub(super) async fn audit(
    ask: &mut impl Ask,
    table: &Entry,
    is_verified: bool,
) -> Result<Audit, Fault> {
    let name = quoted_name(&table.name);
    let (module, arguments) = lexer::module_parts(&table.sql).unwrap_or_default();
    let is_full_text = FULL_TEXT.contains(&module.as_str());
    if WITHOUT_DATA.contains(&module.as_str()) {
        return Ok(Audit::NotChecked(Why::Empty(
            "it stores nothing".to_owned(),
        )));
    } else if !is_full_text && !SPATIAL.contains(&module.as_str()) {
        let reason = format!("only the module {module} knows how this virtual table is indexed");
        return Ok(Audit::unsupported(reason));
    }
    verify::require(ask, verify::VIRTUAL_TABLES).await?;
    let content = option(&arguments, "content");
    let compared = async {
        // The check passes over a table whose module is missing.
        ask(&format!("SELECT * FROM {name} LIMIT 0")).await?;
        let mut wrong = Vec::new();
        if !is_verified {
            wrong = verify::lines(&verify::complaints(ask, Pragma::Full, Some(&table.name)).await?);
        }
        match content.as_deref() {
            Some(content) if module == "fts5" && !content.is_empty() && wrong.is_empty() => {
                wrong = wrong_documents(ask, table, &arguments).await?
            }
            _ => {}
        }
        Ok(wrong)
    };
    let damage = match compared.await {
        Ok(wrong) if wrong.is_empty() => {
            // A table without content may refuse to be read.
            let count = super::count(ask, &name).await;
            return Ok(Audit::Whole(count.unwrap_or(0)));
        }
        Ok(wrong) => Damage::in_rows(DISAGREES, wrong),
        Err(fault @ Fault::Internal(_)) => Damage::unreadable(fault),
        Err(fault) => return Err(fault),
    };
    Ok(match is_full_text && content.as_deref() != Some("") {
        true => damage.mended_by(format!("INSERT INTO {name}({name}) VALUES ('rebuild');")),
        false => {
            let advice = Some(TO_MEND_IT);
            Audit::Damaged(Damage { advice, ..damage }.into())
        }
    })
}

/// The value of the argument `key = value`.
fn option(arguments: &[String], key: &str) -> Option<String> {
    arguments.iter().find_map(|argument| {
        let (word, value) = argument.split_once('=')?;
        let is_it = word.trim().eq_ignore_ascii_case(key);
        is_it.then(|| lexer::unquoted(value.trim()))
    })
}

/// FTS5 compares an index with external content only on a connection that may write it. So this
/// indexes the content again in a temporary table, which the rollback removes, and compares the terms.
async fn wrong_documents(
    ask: &mut impl Ask,
    table: &Entry,
    arguments: &[String],
) -> Result<Vec<String>, Fault> {
    let name = quoted_name(&table.name);
    let columns = ask(&format!("PRAGMA table_info({name})")).await?;
    let columns = Vec::from_iter(columns.iter().map(|row| quoted_name(cell(row, 1).text())));
    let columns = columns.join(", ");
    let mut arguments = arguments.to_vec();
    arguments.retain(|argument| {
        let has = |key| option(std::slice::from_ref(argument), key).is_some();
        !["content", "content_rowid", "prefix"].into_iter().any(has)
    });
    // Without `MATCH`, the table gives the rows of its content.
    let statements = [
        "PRAGMA query_only = OFF".to_owned(),
        "BEGIN".to_owned(),
        format!("CREATE VIRTUAL TABLE temp.\"fresh index\" USING fts5({}, content = '')", arguments.join(", ")),
        format!("INSERT INTO temp.\"fresh index\"(rowid, {columns}) SELECT rowid, {columns} FROM main.{name}"),
        "CREATE VIRTUAL TABLE temp.\"fresh terms\" USING fts5vocab(temp, \"fresh index\", instance)".to_owned(),
        format!("CREATE VIRTUAL TABLE temp.\"stored terms\" USING fts5vocab(main, {name}, instance)"),
    ];
    let compared = async {
        for statement in &statements {
            ask(statement).await?;
        }
        let mut wrong = Vec::new();
        for (a, b, problem) in [
            ("fresh", "stored", "is not found by"),
            ("stored", "fresh", "is wrongly found by"),
        ] {
            let select = format!(
                "SELECT doc, min(term) FROM (SELECT * FROM temp.\"{a} terms\" EXCEPT SELECT * FROM temp.\"{b} terms\") \
                 GROUP BY doc LIMIT {WRONG_ROWS}"
            );
            let show =
                |row: &Vec<_>| format!("rowid = {:?} {problem} {:?}", cell(row, 0), cell(row, 1));
            wrong.extend(ask(&select).await?.iter().map(show));
        }
        Ok(wrong)
    };
    let wrong = compared.await;
    // An error may have ended the transaction already.
    let _ = ask("ROLLBACK").await;
    ask("PRAGMA query_only = ON").await?;
    wrong
}
