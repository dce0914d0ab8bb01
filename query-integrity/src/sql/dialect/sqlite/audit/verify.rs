//! SQLite's own checks, which see the pages and what only a virtual table's module knows.

use crate::sql::dialect::catalog::{Ask, cell};
use crate::sql::dialect::sqlite::lexer;
use crate::sql::dialect::sqlite::schema::Entry;
use crate::subject::Fault;

/// From these versions on, a check can be of one table, and covers virtual tables.
pub(super) const ONE_TABLE: [u32; 2] = [3, 33];
pub(super) const VIRTUAL_TABLES: [u32; 2] = [3, 44];

#[derive(Clone, Copy)]
pub(super) enum Pragma {
    /// The pages, and each row by itself.
    Quick,
    /// Also each row against the indexes.
    Full,
}

/// One line of what a check says. SQLite has no codes for these and never translates them, so they
/// are recognised by their text.
pub(super) struct Complaint {
    pub(super) text: String,
    /// Otherwise it is about a row or an entry.
    pub(super) is_of_a_page: bool,
}

impl Complaint {
    pub(super) fn is_about(&self, index: &Entry) -> bool {
        let (text, name) = (&self.text, &index.name);
        text.starts_with(&format!("Tree {} ", index.root))
            || text.starts_with(&format!("index {name} "))
            || text.ends_with(&format!(" index {name}"))
    }
}

pub(super) async fn require(ask: &mut impl Ask, least: [u32; 2]) -> Result<(), Fault> {
    let row = ask("SELECT sqlite_version()")
        .await?
        .pop()
        .unwrap_or_default();
    let version = cell(&row, 0).text();
    let numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    match numbers.ge(least) {
        true => Ok(()),
        false => Err(Fault::Refused(format!(
            "SQLite {version} cannot check that, and {}.{} can",
            least[0], least[1]
        ))),
    }
}

/// What is wrong in `table` and its indexes, or with `None` in the whole file.
pub(super) async fn complaints(
    ask: &mut impl Ask,
    pragma: Pragma,
    table: Option<&str>,
) -> Result<Vec<Complaint>, Fault> {
    if table.is_some() {
        require(ask, ONE_TABLE).await?;
    }
    let pragma = match pragma {
        Pragma::Quick => "quick_check",
        Pragma::Full => "integrity_check",
    };
    let table = table.map(lexer::string).unwrap_or_default();
    let select = format!("SELECT * FROM temp.pragma_{pragma}({table})");
    let rows = match ask(&select).await {
        // Its first row says which pages are damaged, and the error comes when it goes on to read those.
        Err(Fault::Internal(_)) => ask(&format!("{select} LIMIT 1")).await?,
        rows => rows?,
    };
    let mut complaints = Vec::new();
    for text in rows.iter().map(|row| cell(row, 0).text()) {
        if text.starts_with("unable to validate") {
            return Err(Fault::Refused(text.to_owned()));
        }
        let is_of_a_page = text.starts_with("*** in database");
        let lines = text.lines().skip(is_of_a_page.into());
        complaints.extend(lines.filter(|line| *line != "ok").map(|line| Complaint {
            text: line.to_owned(),
            is_of_a_page,
        }));
    }
    Ok(complaints)
}

/// The complaints as the lines of a report.
pub(super) fn lines<'a>(complaints: impl IntoIterator<Item = &'a Complaint>) -> Vec<String> {
    let texts = complaints.into_iter();
    texts.map(|complaint| complaint.text.clone()).collect()
}
