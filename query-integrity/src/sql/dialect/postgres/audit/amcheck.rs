//! Calls the extension `amcheck`, if it is installed and our login may use it.
//!
//! Only those of its functions are used that take no stronger lock than a `SELECT` does.

use super::layout::{Heap, Index};
use super::reader::scan;
use crate::engine::WRONG_ROWS;
use crate::sql::dialect::catalog::{Ask, cell};
use crate::subject::Fault;

const FUNCTIONS: &str = "SELECT proname, pronargs, format('%s.%I', pronamespace::regnamespace, proname)
FROM pg_extension e JOIN pg_depend ON refclassid = 'pg_extension'::regclass AND refobjid = e.oid
    JOIN pg_proc p ON classid = 'pg_proc'::regclass AND objid = p.oid
WHERE extname = 'amcheck' AND has_function_privilege(p.oid, 'EXECUTE') AND has_schema_privilege(pronamespace, 'USAGE')";

/// The functions that we may call: each one's name, its number of arguments, and its name as SQL.
pub(super) struct Amcheck(Vec<(String, i64, String)>);

pub(super) enum Verdict {
    Sound,
    /// It complained twice in a row. Holds the second complaint.
    Damaged(Fault),
    /// It is not there, or cannot check this.
    Unknown,
}

impl Amcheck {
    pub(super) async fn find(ask: &mut impl Ask) -> Result<Self, Fault> {
        let rows = ask(FUNCTIONS).await?;
        let function = |row: &Vec<_>| {
            let [name, sql] = [0, 2].map(|at| cell(row, at).text().to_owned());
            (name, cell(row, 1).integer().unwrap_or(0), sql)
        };
        Ok(Self(rows.iter().map(function).collect()))
    }

    fn function(&self, name: &str, arguments: i64) -> Option<&str> {
        let mut functions = self.0.iter();
        let found = functions.find(|found| found.0 == name && found.1 == arguments);
        found.map(|(_, _, sql)| sql.as_str())
    }

    /// For a btree: its structure, and that it has an entry for each row. For GIN: its structure.
    pub(super) async fn index(&self, ask: &mut impl Ask, index: &Index) -> Result<Verdict, Fault> {
        let forms: &[_] = match index.method.as_str() {
            "btree" => &[("bt_index_check", 3), ("bt_index_check", 2)],
            "gin" => &[("gin_index_check", 1)],
            _ => &[],
        };
        let select = forms.iter().find_map(|&(name, arguments)| {
            let options = ", true".repeat(arguments as usize - 1);
            let function = self.function(name, arguments)?;
            Some(format!(
                "SELECT {function}({}::regclass{options})",
                index.oid
            ))
        });
        verdict(ask, &index.heap, select).await
    }

    /// Checks only the structure of an index's pages. If that is wrong, a query through the index
    /// may crash the server or loop forever.
    pub(super) async fn structure(
        &self,
        ask: &mut impl Ask,
        index: &Index,
    ) -> Result<Verdict, Fault> {
        if index.method != "btree" {
            return self.index(ask, index).await;
        }
        let function = self.function("bt_index_check", 2);
        let select =
            function.map(|function| format!("SELECT {function}({}::regclass, false)", index.oid));
        verdict(ask, &index.heap, select).await
    }

    /// The headers of the rows. With `has_toast`, also that each long value is whole.
    pub(super) async fn heap(
        &self,
        ask: &mut impl Ask,
        heap: &Heap,
        has_toast: bool,
    ) -> Result<Verdict, Fault> {
        let select = self.function("verify_heapam", 6).map(|function| {
            format!(
                "SELECT string_agg(problem, E'\\n') FROM (SELECT format('ctid = (%s,%s): %s', blkno, offnum, msg) \
                 FROM {function}({}::regclass, true, {has_toast}) LIMIT {WRONG_ROWS}) AS problems(problem)",
                heap.oid
            )
        });
        verdict(ask, heap, select).await
    }
}

/// Runs `select`, which reports damage either as an error or as a text that is not empty.
async fn verdict(
    ask: &mut impl Ask,
    heap: &Heap,
    select: Option<String>,
) -> Result<Verdict, Fault> {
    let Some(select) = select else {
        return Ok(Verdict::Unknown);
    };
    // Ask twice, since a concurrent write can cause a false alarm in some versions of amcheck.
    let mut has_complained = false;
    loop {
        let complaint = match scan(ask, heap, &select).await {
            Ok(row) if cell(&row, 0).text().is_empty() => return Ok(Verdict::Sound),
            Ok(row) => Fault::Internal(cell(&row, 0).text().to_owned()),
            Err(fault @ Fault::Internal(_)) => fault,
            Err(Fault::Refused(_) | Fault::Unknown(_)) => return Ok(Verdict::Unknown),
            Err(fault) => return Err(fault),
        };
        if std::mem::replace(&mut has_complained, true) {
            return Ok(Verdict::Damaged(complaint));
        }
    }
}
