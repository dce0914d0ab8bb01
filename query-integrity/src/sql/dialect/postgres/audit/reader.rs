//! Makes PostgreSQL read one index, which it has no hint for, and compares that with a scan.

use super::index::Index;
use crate::sql::Value;
use crate::sql::connection::TIME_LIMIT_ON_THE_USERS;
use crate::sql::dialect::audit::Ask;
use crate::sql::dialect::catalog::cell;
use crate::subject::{Damage, Fault, Problem, WRONG_ROWS};

/// What a sum of these stands for is a set of rows.
pub(super) const ROW_HASH: &str = "hashtidextended(ctid, 0)";

/// They last for one message. A bitmap that outgrows `work_mem` takes whole pages, which hides a
/// missing entry.
const ALWAYS: &[&str] = &[
    "enable_seqscan = off",
    "enable_tidscan = off",
    "enable_sort = off",
    "gin_fuzzy_search_limit = 0",
    "extra_float_digits = 3",
    "work_mem = '32MB'",
];
/// Where several indexes could answer, other costs may make another one the cheapest.
const COSTS: [&[&str]; 3] = [
    &[],
    &["random_page_cost = 0", "seq_page_cost = 0"],
    &[
        "random_page_cost = 1000",
        "seq_page_cost = 1000",
        "effective_cache_size = '1TB'",
    ],
];

/// How the index is to be read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// In order, with the values from the table.
    Rows,
    /// In order, with the values from the index.
    Keys,
    /// By a condition.
    Search,
    /// By a condition, and then the rows in the table's order.
    Bitmap,
}

/// Why an audit ends early.
pub(super) enum Stop {
    Damage(Box<Damage>),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub(super) struct Reader<'a, A> {
    pub(super) ask: &'a mut A,
    pub(super) index: &'a Index,
    /// Why the last statement could not be run.
    pub(super) obstacle: String,
}

impl<'a, A: Ask> Reader<'a, A> {
    pub(super) fn new(ask: &'a mut A, index: &'a Index) -> Self {
        Self {
            ask,
            index,
            obstacle: "none of its operators can find a row by the row's own value".to_owned(),
        }
    }

    /// The `FROM` and `WHERE` for the rows that belong in the index and meet `condition`.
    pub(super) fn through_the_index(&self, condition: &str) -> String {
        let Index { table, filter, .. } = self.index;
        format!("FROM ONLY {table} WHERE ({filter}) AND {condition}")
    }

    /// The same from the table alone, since a sample never uses an index.
    pub(super) fn by_a_scan(&self, condition: &str) -> String {
        self.sampled("SYSTEM (100)", condition)
    }

    pub(super) fn sampled(&self, method: &str, condition: &str) -> String {
        let Index { table, filter, .. } = self.index;
        // An indexed expression may fail on the rows that a partial index leaves out.
        format!(
            "FROM ONLY {table} TABLESAMPLE {method} REPEATABLE (0) WHERE CASE WHEN {filter} THEN {condition} END"
        )
    }

    fn settings(&self, more: &[&[&str]]) -> String {
        let limit = TIME_LIMIT_ON_THE_USERS + self.index.reading_time;
        let limit = format!(
            "statement_timeout = {}",
            limit.as_millis().min(i32::MAX as u128)
        );
        let settings = [ALWAYS, &more.concat(), &[limit.as_str()]].concat();
        settings
            .iter()
            .map(|setting| format!("SET LOCAL {setting}; "))
            .collect()
    }

    /// Runs a query that needs no index.
    pub(super) async fn scan(&mut self, select: &str) -> Result<Vec<Value>, Fault> {
        let statements = self.settings(&[]) + select;
        Ok((self.ask)(&statements).await?.pop().unwrap_or_default())
    }

    /// Reads all that the audit needs of the table, to see whether an error comes from there.
    pub(super) async fn read_the_table(&mut self) -> Result<(), Fault> {
        let select = format!(
            "SELECT count({}) {}",
            self.index.label,
            self.by_a_scan("true")
        );
        self.scan(&select).await.map(drop)
    }

    /// The rows of `select`, or `None` if it has no plan that reads this index and no other.
    pub(super) async fn run(
        &mut self,
        access: Access,
        select: &str,
    ) -> Result<Option<Vec<Vec<Value>>>, Fault> {
        let scans: &[&[&str]] = match access {
            Access::Rows => &[&["enable_bitmapscan = off", "enable_indexonlyscan = off"]],
            Access::Keys => &[&["enable_bitmapscan = off"]],
            Access::Bitmap => &[&["enable_indexscan = off"]],
            Access::Search => &[&["enable_bitmapscan = off"], &["enable_indexscan = off"]],
        };
        for more in COSTS
            .iter()
            .flat_map(|costs| scans.iter().map(|scan| [*costs, *scan]))
        {
            let settings = self.settings(&more);
            let plan = match (self.ask)(&format!("{settings}EXPLAIN (COSTS OFF) {select}")).await {
                // The type may lack an operator or a function that the query has.
                Err(Fault::Refused(error)) => {
                    self.obstacle = error;
                    break;
                }
                plan => plan?,
            };
            match obstacle(&plan, &self.index.short_name, access) {
                Some(obstacle) => self.obstacle = obstacle,
                None => return Ok(Some((self.ask)(&(settings + select)).await?)),
            }
        }
        Ok(None)
    }

    /// Compares the rows that meet `condition` through the index and by a scan. Says whether it could.
    pub(super) async fn compare_rows(
        &mut self,
        access: Access,
        condition: &str,
    ) -> Result<bool, Stop> {
        let digest = |from: String| format!("(SELECT count(*), sum({ROW_HASH}) {from})");
        let (scan, index) = (
            digest(self.by_a_scan(condition)),
            digest(self.through_the_index(condition)),
        );
        let digests = self
            .run(
                access,
                &format!("SELECT * FROM {scan} AS scan, {index} AS index"),
            )
            .await?;
        if digests
            .iter()
            .flatten()
            .any(|row| row.get(..2) != row.get(2..))
        {
            return Err(self
                .name_differences(access, "ctid::text", condition, "")
                .await);
        }
        Ok(digests.is_some())
    }

    /// Stops with the rows in which two digests differed. `condition` and `order` are theirs.
    pub(super) async fn name_differences(
        &mut self,
        access: Access,
        identity: &str,
        condition: &str,
        order: &str,
    ) -> Stop {
        let (label, index, scan) = (
            &self.index.label,
            self.through_the_index(condition),
            self.by_a_scan(condition),
        );
        let entry = if access == Access::Keys {
            format!("'key ' || {identity}")
        } else {
            label.clone()
        };
        let select = format!(
            "SELECT sum(side), coalesce(min(label) FILTER (WHERE side = 1), min(label)) FROM (\
             SELECT {identity}, {label}, 1 {scan} UNION ALL (SELECT {identity}, {entry}, -1 {index} {order} OFFSET 0)\
             ) AS sides(identity, label, side) GROUP BY identity HAVING sum(side) <> 0 LIMIT {WRONG_ROWS}"
        );
        let rows = match self.run(access, &select).await {
            Ok(rows) => rows.unwrap_or_default(),
            Err(fault) => return fault.into(),
        };
        let is_missing = |row: &Vec<Value>| cell(row, 0).integer() > Some(0);
        let show = |row: &Vec<Value>| {
            let place = if is_missing(row) {
                "only in the table"
            } else {
                "too often in the index"
            };
            format!("{place}: {}", cell(row, 1).text())
        };
        let problem = if rows.iter().any(is_missing) {
            Problem::Missing
        } else {
            Problem::Stale
        };
        damage(problem, rows.iter().map(show).collect())
    }
}

/// For damage that one statement has counted and a later one was to name.
pub(super) fn damage(problem: Problem, rows: Vec<String>) -> Stop {
    match rows.is_empty() {
        true => {
            Fault::Unknown("it disagreed with the table once, and not when asked again".to_owned())
                .into()
        }
        false => Stop::Damage(Damage::in_rows(problem, rows).into()),
    }
}

/// Why a query with this plan would say nothing of the index `name`.
fn obstacle(plan: &[Vec<Value>], name: &str, access: Access) -> Option<String> {
    let lines = Vec::from_iter(
        plan.iter()
            .map(|row| cell(row, 0).text().trim_start_matches([' ', '-', '>'])),
    );
    let is_scan = |line: &&str| {
        [
            "Index Scan",
            "Index Only Scan",
            "Bitmap Index Scan",
            "Seq Scan",
        ]
        .iter()
        .any(|scan| line.starts_with(scan))
    };
    let wanted = |line: &str| match access {
        Access::Keys => line.starts_with(&format!("Index Only Scan using {name} on ")),
        _ => {
            line.contains(&format!("Scan using {name} on "))
                || line == format!("Bitmap Index Scan on {name}")
        }
    };
    let scans = Vec::from_iter(lines.iter().copied().filter(is_scan));
    let is_a_search = matches!(access, Access::Search | Access::Bitmap);
    let has = |start: &str| lines.iter().any(|line| line.starts_with(start));
    match scans.iter().find(|scan| !wanted(scan)) {
        Some(other) => Some(format!("the planner prefers another way: {other}")),
        None if scans.is_empty() => Some("the planner does not use it".to_owned()),
        None if is_a_search && !has("Index Cond:") => {
            Some("the planner does not search it".to_owned())
        }
        None if !is_a_search && has("Presorted Key:") => {
            Some("the planner sorts what it reads".to_owned())
        }
        None => None,
    }
}
