//! Makes PostgreSQL read one index, which it has no hint for, and compares that with a scan.

use serde_json::Value as Json;

use super::layout::{Heap, Index};
use crate::engine::{Damage, Problem, WRONG_ROWS};
use crate::sql::Value;
use crate::sql::connection::TIME_LIMIT_ON_THE_USERS;
use crate::sql::dialect::audit::reading_time;
use crate::sql::dialect::catalog::{Ask, cell};
use crate::subject::Fault;

/// A hash of a row's location. The sum of these is a digest of a set of rows.
pub(super) const ROW_HASH: &str = "hashtidextended(ctid, 0)";
/// About how much of a table a glance reads.
const GLANCE_BYTES: f64 = 256e3;
/// The name under which a TOAST table is scanned.
const CHUNKS: &str = "chunks";

/// A bitmap that outgrows `work_mem` takes whole pages, which hides a missing entry.
const ALWAYS: &[&str] = &["gin_fuzzy_search_limit = 0", "work_mem = '32MB'"];
const THROUGH_AN_INDEX: &[&str] = &[
    "enable_seqscan = off",
    "enable_tidscan = off",
    "enable_sort = off",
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

/// Which of a table's rows a scan reads.
#[derive(Clone, Copy)]
pub(super) enum Sample {
    All,
    /// This part of them, from all through the table.
    Rows(f64),
    /// Those of a few pages.
    Glance,
}

impl Sample {
    /// The `FROM` and `WHERE` for the rows that meet `condition`, which no index is asked for.
    pub(super) fn of(self, heap: &Heap, condition: &str) -> String {
        let (method, part) = match self {
            Sample::All => ("SYSTEM", 1.0),
            Sample::Rows(part) => ("BERNOULLI", part),
            Sample::Glance => ("SYSTEM", GLANCE_BYTES / heap.bytes as f64),
        };
        let (table, percent) = (&heap.name, 100.0 * part.min(1.0));
        match (heap.owner, self) {
            (None, _) => format!(
                "FROM ONLY {table} TABLESAMPLE {method} ({percent}) REPEATABLE (0) WHERE {condition}"
            ),
            // A TOAST table cannot be sampled. No index has `ctid`, or can answer a `CASE`.
            (Some(_), Sample::Glance) => format!(
                "FROM (SELECT ctid, * FROM {table} AS {CHUNKS} LIMIT 100) AS first WHERE {condition}"
            ),
            (Some(_), _) => format!(
                "FROM {table} AS {CHUNKS} WHERE CASE WHEN hashtid(ctid) & 1048575 < {percent} * 10485.76 THEN {condition} END"
            ),
        }
    }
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

/// The `SET LOCAL` statements that go before a query on `heap`. They last until the end of the
/// transaction.
fn settings(heap: &Heap, more: &[&[&str]]) -> String {
    let limit = TIME_LIMIT_ON_THE_USERS + reading_time(heap.bytes);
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

/// The one row of a query that needs no index.
pub(super) async fn scan(
    ask: &mut impl Ask,
    heap: &Heap,
    select: &str,
) -> Result<Vec<Value>, Fault> {
    let statements = settings(heap, &[]) + select;
    Ok(ask(&statements).await?.pop().unwrap_or_default())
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
        let Index { heap, filter, .. } = self.index;
        format!("FROM ONLY {} WHERE ({filter}) AND {condition}", heap.name)
    }

    /// The same from the table alone.
    pub(super) fn by_a_scan(&self, sample: Sample, condition: &str) -> String {
        let Index { heap, filter, .. } = self.index;
        // An indexed expression may fail on the rows that a partial index leaves out.
        sample.of(heap, &format!("CASE WHEN {filter} THEN {condition} END"))
    }

    pub(super) async fn scan(&mut self, select: &str) -> Result<Vec<Value>, Fault> {
        scan(self.ask, &self.index.heap, select).await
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
            .flat_map(|costs| scans.iter().map(|scan| [THROUGH_AN_INDEX, *costs, *scan]))
        {
            let settings = settings(&self.index.heap, &more);
            let explain = format!("{settings}EXPLAIN (COSTS OFF, FORMAT JSON) {select}");
            let plan = match (self.ask)(&explain).await {
                // The type may lack an operator or a function that the query has.
                Err(Fault::Refused(error)) => {
                    self.obstacle = error;
                    break;
                }
                plan => plan?.pop().unwrap_or_default(),
            };
            let plan = serde_json::from_str(cell(&plan, 0).text()).unwrap_or(Json::Null);
            match obstacle(&plan[0]["Plan"], &self.index.short_name, access) {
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
            digest(self.by_a_scan(Sample::All, condition)),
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
            let label = &self.index.label;
            let found = self.differences(access, ["ctid", label], condition, "");
            return Err(confirmed(found.await?));
        }
        Ok(digests.is_some())
    }

    /// The values of `identity` that the index and the table do not have equally often, each by its
    /// `label`. `condition` and `order` are those of the digests that differed.
    pub(super) async fn differences(
        &mut self,
        access: Access,
        [identity, label]: [&str; 2],
        condition: &str,
        order: &str,
    ) -> Result<Option<Damage>, Fault> {
        let (index, scan) = (
            self.through_the_index(condition),
            self.by_a_scan(Sample::All, condition),
        );
        let select = format!(
            "SELECT sum(side), min(label) FROM (\
             SELECT {identity}, {label}, 1 {scan} UNION ALL (SELECT {identity}, {label}, -1 {index} {order} OFFSET 0)\
             ) AS sides(identity, label, side) GROUP BY identity HAVING sum(side) <> 0 LIMIT {WRONG_ROWS}"
        );
        let rows = match self.run(access, &select).await {
            // The digests are proof enough. A damaged value may have no text.
            Err(fault @ (Fault::Refused(_) | Fault::Unknown(_))) => {
                let problem =
                    Problem::Other("it differs from the table, in values that cannot be shown");
                return Ok(Some(Damage {
                    problem,
                    ..Damage::unreadable(fault)
                }));
            }
            rows => rows?.unwrap_or_default(),
        };
        let is_missing = |row: &Vec<Value>| cell(row, 0).integer() > Some(0);
        let show = |row: &Vec<Value>| {
            let place = match is_missing(row) {
                true => "missing from the index",
                false => "too often in the index",
            };
            format!("{place}: {}", cell(row, 1).text())
        };
        let problem = match rows.iter().any(is_missing) {
            true => Problem::Missing,
            false => Problem::Stale,
        };
        Ok((!rows.is_empty()).then(|| Damage::in_rows(problem, rows.iter().map(show).collect())))
    }
}

/// The result after two digests differed and a second statement looked for the wrong rows: the
/// damage if it found some, and otherwise an error that is no finding.
pub(super) fn confirmed(damage: Option<Damage>) -> Stop {
    let once = "it disagreed with the table once, and not when asked again";
    match damage {
        Some(damage) => Stop::Damage(damage.into()),
        None => Fault::Unknown(once.to_owned()).into(),
    }
}

/// Why a query with this plan would say nothing of the index `name`.
fn obstacle(plan: &Json, name: &str, access: Access) -> Option<String> {
    let (mut steps, mut next) = (vec![plan], 0);
    while let Some(step) = steps.get(next) {
        steps.extend(step["Plans"].as_array().into_iter().flatten());
        next += 1;
    }
    let has = |key: &str| steps.iter().any(|step| step.get(key).is_some());
    let is_a_scan = |step: &&&Json| {
        step.get("Index Name").is_some()
            || step["Node Type"] == "Seq Scan" && step["Alias"] != CHUNKS
    };
    let scans = Vec::from_iter(steps.iter().filter(is_a_scan));
    let is_a_search = matches!(access, Access::Search | Access::Bitmap);
    let lacks_the_keys = |scan: &&&Json| scan["Node Type"] != "Index Only Scan";
    let obstacle = match scans.iter().find(|scan| scan["Index Name"] != name) {
        Some(other) => match other["Index Name"].as_str() {
            Some(other) => &format!("the planner always takes {other} in its place"),
            None => "the planner does not use it",
        },
        None if scans.is_empty() => "the planner does not use it",
        None if access == Access::Keys && scans.iter().any(lacks_the_keys) => {
            "the planner does not read its keys"
        }
        None if is_a_search && !has("Index Cond") => "the planner does not search it",
        None if !is_a_search && has("Presorted Key") => "the planner sorts what it reads",
        None => return None,
    };
    Some(obstacle.to_owned())
}
