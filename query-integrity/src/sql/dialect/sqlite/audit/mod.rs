//! Audits SQLite's tables, their indexes, and the file around them.

mod index;
mod tree;
mod verify;
mod virtual_table;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use self::index::{Digest, Index, Layout};
use self::tree::Walk;
use self::verify::{Complaint, Pragma};
use super::catalog::quoted_name;
use super::schema::{Entry, Schema};
use crate::engine::{Audit, Damage, Depth, Part, Problem};
use crate::report::counted;
use crate::sql::dialect::Table;
use crate::sql::dialect::catalog::{Ask, Memo, cell};
use crate::subject::{Fault, Hindrance, Why};

const IF_COMPUTED: &str = "its keys or its condition are computed, and another version or build of SQLite may compute them \
otherwise; if your application has another, check with that one first (--shell)";
const IF_UNREADABLE: &str =
    "if that fails too, copy the data to a new file with sqlite3's .recover";
const TO_RECOVER: &str = "rebuilding an index will not mend this: restore a backup, or save what is left with sqlite3's .recover";
const REJECTED: Problem = Problem::Other("SQLite's own check rejects it");

pub(in crate::sql) struct Auditor {
    memo: Arc<Memo>,
    /// The schema as it was when the audit began, to notice a change.
    schema: Arc<Schema>,
    /// The size of the whole file.
    bytes: u64,
    /// `None` for the file.
    table: Option<Entry>,
    /// `None` for the file, a view or a virtual table.
    layout: Option<Layout>,
    /// What each index should hold, once the table has been read. `None` for one that is not usable.
    expected: Option<Vec<Option<Digest>>>,
    /// What SQLite says of the pages of the table and its indexes, once it has been asked.
    complaints: Option<Result<Vec<Complaint>, Fault>>,
}

impl Auditor {
    /// With `None`, it audits the file.
    pub(in crate::sql::dialect) async fn new(
        ask: &mut impl Ask,
        table: Option<&Table>,
        memo: Arc<Memo>,
    ) -> Result<Self, Fault> {
        let schema = match table.and_then(|table| table.schema.clone()) {
            Some(schema) => schema,
            None => Schema::read(ask, &memo).await?,
        };
        let entry = table.and_then(|table| schema.get(&super::lexer::unquoted(&table.name)));
        let layout = match table.filter(|_| entry.is_some_and(|entry| entry.root != 0)) {
            Some(table) => Some(Layout::read(ask, table).await?),
            None => None,
        };
        let mut bytes = 1;
        for factor in ["PRAGMA page_count", "PRAGMA page_size"] {
            let row = ask(factor).await?.pop().unwrap_or_default();
            bytes *= cell(&row, 0).integer().unwrap_or(0).unsigned_abs();
        }
        Ok(Self {
            bytes,
            table: entry.cloned(),
            memo,
            schema,
            layout,
            expected: None,
            complaints: None,
        })
    }

    pub(in crate::sql::dialect) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(in crate::sql::dialect) fn parts(&self) -> Vec<Part> {
        match (&self.table, &self.layout) {
            (None, _) => vec![Part::FILE],
            (Some(table), None) if table.is_view => Vec::new(),
            (Some(table), None) => vec![Part::index(&quoted_name(&table.name))],
            (_, Some(layout)) => {
                let indexes = layout.indexes.iter().map(|index| Part::index(&index.name));
                [Part::ROWS].into_iter().chain(indexes).collect()
            }
        }
    }

    pub(in crate::sql::dialect) async fn audit(
        &mut self,
        ask: &mut impl Ask,
        at: usize,
        depth: Depth,
    ) -> Result<Audit, Fault> {
        let Some(table) = self.table.clone() else {
            return self.audit_the_file(ask, depth).await;
        };
        let audit = match (&self.layout, at.checked_sub(1)) {
            (None, _) => virtual_table::audit(ask, &table, self.is_verified()).await,
            (Some(_), None) => self.audit_rows(ask, &table, depth).await,
            (Some(_), Some(at)) => self.audit_index(ask, &table, at, depth).await,
        };
        if !matches!(audit, Ok(Audit::Whole(_) | Audit::Sampled(_)))
            && let Ok(now) = Schema::read(ask, &self.memo).await
            && !self.schema.agrees_on(&table.name, &now)
        {
            return Ok(Audit::NotChecked(Why::Changed));
        }
        audit
    }

    fn is_verified(&self) -> bool {
        self.memo.is_verified.load(Ordering::Relaxed)
    }

    /// Checks the pages of the whole file. Only that finds a page that belongs to two trees, or to
    /// none.
    async fn audit_the_file(&self, ask: &mut impl Ask, depth: Depth) -> Result<Audit, Fault> {
        let whole = match depth {
            Depth::Quick => Err(String::new()),
            Depth::Full => match verify::complaints(ask, Pragma::Quick, None).await {
                Err(fault @ (Fault::Lost(_) | Fault::Internal(_))) => return Err(fault),
                whole => whole.map_err(|fault| format!(": {}", fault.message())),
            },
        };
        let (complaints, sound) = match whole {
            Ok(complaints) => {
                (self.memo.is_verified).store(complaints.is_empty(), Ordering::Relaxed);
                (complaints, Audit::Whole(count(ask, "sqlite_master").await?))
            }
            Err(cause) => (
                verify::complaints(ask, Pragma::Quick, Some("sqlite_master")).await?,
                Audit::Sampled(format!("the schema and the free pages{cause}")),
            ),
        };
        // What is wrong in a row or an entry is reported with its table.
        let pages = complaints.iter().filter(|complaint| complaint.is_of_a_page);
        Ok(rejected(verify::lines(pages)).unwrap_or(sound))
    }

    async fn complaints(
        &mut self,
        ask: &mut impl Ask,
        table: &Entry,
    ) -> Result<&[Complaint], Fault> {
        if self.is_verified() {
            return Ok(&[]);
        }
        let complaints = match self.complaints.take() {
            Some(known) => known,
            None => verify::complaints(ask, Pragma::Quick, Some(&table.name)).await,
        };
        let complaints = self.complaints.insert(complaints);
        complaints.as_deref().map_err(|fault| fault.clone())
    }

    fn layout(&self) -> &Layout {
        self.layout.as_ref().expect("it has listed the part")
    }

    async fn audit_rows(
        &mut self,
        ask: &mut impl Ask,
        table: &Entry,
        depth: Depth,
    ) -> Result<Audit, Fault> {
        if depth == Depth::Quick {
            let rows = self.read_rows(ask, 1).await?;
            return Ok(Audit::Sampled(format!("{} read", counted(rows, "row"))));
        }
        let indexes = self.layout().indexes.iter();
        let indexes = Vec::from_iter(indexes.filter_map(|index| self.entry_of(index).cloned()));
        let checked = async {
            let complaints = self.complaints(ask, table).await?.iter();
            let own = complaints.filter(|own| !indexes.iter().any(|index| own.is_about(index)));
            let from = format!("{} NOT INDEXED", quoted_name(&table.name));
            match rejected(verify::lines(own)) {
                Some(damaged) => Ok(damaged),
                None => count(ask, &from).await.map(Audit::Whole),
            }
        };
        match checked.await {
            // `quick_check` is one long statement and needs all of the application's functions, so
            // it may not run. Then at least read every row.
            Err(cause @ (Fault::Refused(_) | Fault::Unknown(_) | Fault::Hindered(..))) => {
                let rows = counted(self.read_rows(ask, usize::MAX).await?, "row");
                let cause = cause.message();
                Ok(Audit::Sampled(format!(
                    "{rows} read, but their pages not checked: {cause}"
                )))
            }
            audit => audit,
        }
    }

    /// Reads the rows of the first `chunks` to their ends, and counts them.
    async fn read_rows(&self, ask: &mut impl Ask, chunks: usize) -> Result<u64, Fault> {
        let Layout { last_column, .. } = self.layout();
        let end = [format!("length(CAST({last_column} AS BLOB))")];
        let (mut walk, mut rows) = (Walk::new(self.layout().rows()?, &end, &[]), 0);
        for _ in 0..chunks {
            match walk.next(ask).await? {
                Some(chunk) => rows += chunk.len() as u64,
                None => break,
            }
        }
        Ok(rows)
    }

    /// `None` for the primary key of a table without a rowid, which is the table itself.
    fn entry_of(&self, index: &Index) -> Option<&Entry> {
        self.schema.get(&super::lexer::unquoted(&index.name))
    }

    async fn audit_index(
        &mut self,
        ask: &mut impl Ask,
        table: &Entry,
        at: usize,
        depth: Depth,
    ) -> Result<Audit, Fault> {
        let is_walkable = self.layout().indexes[at].confirm_plan(ask).await?;
        let mut found = match (depth, self.layout().rows()) {
            (Depth::Quick, Ok(rows)) => self.layout().indexes[at].glance(ask, rows).await,
            (Depth::Quick, Err(fault)) => Err(fault),
            (Depth::Full, _) => self.compare(ask, table, at, is_walkable).await,
        };
        let entry = self.entry_of(&self.layout().indexes[at]).cloned();
        if let (Depth::Full, Ok(Ok(_)), Some(entry)) = (depth, &found, entry)
            && let Ok(complaints) = self.complaints(ask, table).await
        {
            let lines = verify::lines(complaints.iter().filter(|line| line.is_about(&entry)));
            if !lines.is_empty() {
                found = Ok(Err(Damage::in_rows(REJECTED, lines)));
            }
        }
        let index = &self.layout().indexes[at];
        let (mut damage, advice) = match found {
            Ok(Ok(rows)) if depth == Depth::Quick => {
                return Ok(Audit::Sampled(format!(
                    "{} looked up",
                    counted(rows, "row")
                )));
            }
            Ok(Ok(entries)) => return Ok(Audit::Whole(entries)),
            Ok(Err(damage)) => (damage, index.is_computed.then_some(IF_COMPUTED)),
            Err(fault @ Fault::Internal(_)) => {
                self.read_rows(ask, usize::MAX).await?;
                (Damage::unreadable(fault), Some(IF_UNREADABLE))
            }
            Err(fault) => return Err(fault),
        };
        damage.advice = advice.or(damage.advice);
        if let Ok(rows) = self.layout().rows()
            && let Ok(Some(duplicates)) = index.duplicates(ask, rows).await
        {
            damage = duplicates;
        }
        Ok(damage.mended_by(format!("REINDEX {};", index.name)))
    }

    /// The number of the index's entries, or what is wrong with them.
    async fn compare(
        &mut self,
        ask: &mut impl Ask,
        table: &Entry,
        at: usize,
        is_walkable: bool,
    ) -> Result<Result<u64, Damage>, Fault> {
        let layout = self.layout.as_ref().expect("it has listed the part");
        let index = &layout.indexes[at];
        let compared = async {
            let rows = layout.rows()?;
            if self.expected.is_none() {
                self.expected = Some(index::digests(ask, rows, &layout.indexes).await?);
            }
            let expected = self.expected.as_ref().and_then(|digests| digests[at]);
            index
                .compare(ask, rows, expected.filter(|_| is_walkable))
                .await
        };
        let refusal = match compared.await {
            Err(refusal @ (Fault::Refused(_) | Fault::Unknown(_))) => refusal,
            compared => return compared,
        };
        // Damage can keep our short statements from getting through a tree.
        match verify::complaints(ask, Pragma::Full, Some(&table.name)).await {
            Ok(complaints) => {
                let entry = self.entry_of(index);
                let own = complaints
                    .iter()
                    .filter(|line| entry.is_none_or(|entry| line.is_about(entry)));
                Ok(match verify::lines(own) {
                    lines if lines.is_empty() => Ok(count(ask, &index.all()).await?),
                    lines => Err(Damage::in_rows(REJECTED, lines)),
                })
            }
            Err(fault @ (Fault::Internal(_) | Fault::Hindered(Hindrance::Lock, _))) => Err(fault),
            Err(_) => Err(refusal),
        }
    }
}

/// The damage in a table or in the file, if SQLite's check has said anything.
fn rejected(lines: Vec<String>) -> Option<Audit> {
    (!lines.is_empty()).then(|| {
        let damage = Damage {
            advice: Some(TO_RECOVER),
            ..Damage::in_rows(REJECTED, lines)
        };
        Audit::Damaged(damage.into())
    })
}

/// Unlike `count(*)`, this goes row by row, so it can give way to a writer.
async fn count(ask: &mut impl Ask, from: &str) -> Result<u64, Fault> {
    let row = ask(&format!("SELECT count(1) FROM {from}")).await?.pop();
    Ok(cell(&row.unwrap_or_default(), 0)
        .integer()
        .unwrap_or(0)
        .unsigned_abs())
}
