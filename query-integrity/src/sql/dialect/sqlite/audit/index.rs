//! Compares an index with its table.
//!
//! The quick way reads the table once and each index once, and compares digests. Equal digests show
//! that an index is sound, but different ones may be due to a writer. In that case every row is
//! looked up in the index and every entry in the table. Each such comparison is made within one
//! statement, which no writer can upset.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use super::tree::{Column, Tree, Walk};
use crate::engine::{Damage, Problem, Proof, WRONG_ROWS};
use crate::sql::Value;
use crate::sql::dialect::Table;
use crate::sql::dialect::catalog::{Ask, cell};
use crate::sql::dialect::sqlite::catalog::quoted_name;
use crate::sql::dialect::sqlite::lexer;
use crate::subject::Fault;

/// The trees of a table.
pub(super) struct Layout {
    /// `None` if the table's columns have taken all the names of its rowid.
    rows: Option<Tree>,
    /// The column that is stored last in a row. Reading it makes SQLite read the whole row.
    pub(super) last_column: String,
    pub(super) indexes: Vec<Index>,
}

pub(super) struct Index {
    pub(super) name: String,
    tree: Tree,
    /// How many of the first columns are unique together, or 0.
    unique: usize,
    /// It has a condition, an expression or a generated column.
    pub(super) is_computed: bool,
}

/// A digest of a set of entries, which does not depend on their order.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Digest {
    entries: u64,
    sum: u64,
}

impl Digest {
    fn add<'a>(&mut self, entry: impl Iterator<Item = &'a Value>) {
        let mut hasher = FixedState::default().build_hasher();
        entry.for_each(|value| value.hash(&mut hasher));
        (self.entries, self.sum) = (self.entries + 1, self.sum.wrapping_add(hasher.finish()));
    }
}

impl Layout {
    pub(super) async fn read(ask: &mut impl Ask, table: &Table) -> Result<Self, Fault> {
        let rowid = table.rowid.clone().map(|sql| Column {
            sql,
            is_expression: false,
            collation: None,
            is_descending: false,
        });
        let mut rows = rowid.clone().map(|rowid| Tree {
            table: table.name.clone(),
            hint: "NOT INDEXED".to_owned(),
            filter: None,
            columns: vec![rowid],
        });
        let columns = ask(&format!("PRAGMA table_xinfo({})", table.name)).await?;
        let generated = columns
            .iter()
            .filter(|column| cell(column, 6).integer() == Some(2));
        let generated = Vec::from_iter(generated.map(|column| quoted_name(cell(column, 1).text())));
        let mut indexes = Vec::new();
        for listed in ask(&format!("PRAGMA index_list({})", table.name)).await? {
            let name = quoted_name(cell(&listed, 1).text());
            let Some(index) = table.indexes.iter().find(|index| index.name == name) else {
                return Err(Fault::Refused(format!(
                    "the index {name} was not listed a moment ago"
                )));
            };
            let mut parts = ask(&format!("PRAGMA index_xinfo({name})")).await?;
            let is_rowid = |part: &[Value]| cell(part, 1).integer() == Some(-1);
            // Without a rowid, the primary key is the table, and the other columns only ride along.
            let is_the_table =
                cell(&listed, 3).text() == "pk" && !parts.iter().any(|part| is_rowid(part));
            parts.retain(|part| !is_the_table || cell(part, 5).integer() == Some(1));
            let column = |(at, part): (usize, &Vec<Value>)| match is_rowid(part) {
                true => rowid.clone(),
                false => Some(Column {
                    sql: index
                        .keys
                        .get(at)
                        .cloned()
                        .unwrap_or_else(|| quoted_name(cell(part, 2).text())),
                    is_expression: cell(part, 1).integer() == Some(-2),
                    collation: Some(quoted_name(&cell(part, 4).text().to_ascii_uppercase())),
                    is_descending: cell(part, 3).integer() == Some(1),
                }),
            };
            let tree = Tree {
                table: table.name.clone(),
                hint: format!("INDEXED BY {name}"),
                filter: index.filter.clone(),
                columns: parts.iter().enumerate().filter_map(column).collect(),
            };
            if is_the_table {
                rows = Some(tree.clone());
            }
            let is_unique = cell(&listed, 2).integer() == Some(1);
            let is_computed = |key: &Column| key.is_expression || generated.contains(&key.sql);
            indexes.push(Index {
                is_computed: index.filter.is_some() || tree.columns.iter().any(is_computed),
                name,
                tree,
                unique: if is_unique { index.keys.len() } else { 0 },
            });
        }
        indexes.sort_by(|a, b| a.name.cmp(&b.name));
        // Without a rowid, the columns of the primary key are stored first.
        let stored = columns
            .iter()
            .filter(|column| cell(column, 6).integer() != Some(2));
        let last = stored.max_by_key(|column| cell(column, 5).integer() == Some(0));
        Ok(Self {
            rows,
            last_column: last.map_or("1".to_owned(), |last| quoted_name(cell(last, 1).text())),
            indexes,
        })
    }

    pub(super) fn rows(&self) -> Result<&Tree, Fault> {
        let hidden = || Fault::Refused("the table's columns hide its rowid".to_owned());
        self.rows.as_ref().ok_or_else(hidden)
    }
}

/// What each index should hold, from one pass through the table.
pub(super) async fn digests(
    ask: &mut impl Ask,
    rows: &Tree,
    indexes: &[Index],
) -> Result<Vec<Option<Digest>>, Fault> {
    let mut values = Vec::from_iter(rows.columns.iter().map(|column| column.sql.clone()));
    let mut place = |value: String| {
        values
            .iter()
            .position(|other| *other == value)
            .unwrap_or_else(|| {
                values.push(value);
                values.len() - 1
            })
    };
    let mut tallies = Vec::new();
    for index in indexes {
        let is_usable = index.confirm_plan(ask).await.is_ok();
        tallies.push(is_usable.then(|| {
            let entry = Vec::from_iter(index.entry_of_a_row().map(&mut place));
            (
                index.holds_the_row().map(&mut place),
                entry,
                Digest::default(),
            )
        }));
    }
    let mut walk = Walk::new(rows, &values[rows.columns.len()..], &[]);
    loop {
        let chunk = match walk.next(ask).await {
            Ok(Some(chunk)) => chunk,
            Ok(None) => return Ok(tallies.into_iter().map(|tally| Some(tally?.2)).collect()),
            // One index's expression may fail on some row. That must not keep the others from being checked.
            Err(Fault::Refused(_) | Fault::Unknown(_)) => return Ok(vec![None; indexes.len()]),
            Err(fault) => return Err(fault),
        };
        for (is_held, entry, digest) in tallies.iter_mut().flatten() {
            for row in &chunk {
                if is_held.is_none_or(|at| cell(row, at).integer() == Some(1)) {
                    digest.add(entry.iter().map(|&at| cell(row, at)));
                }
            }
        }
    }
}

impl Index {
    /// For a partial index, a value that is 1 in the rows that belong in it.
    fn holds_the_row(&self) -> Option<String> {
        Some(format!(
            "CASE WHEN {} THEN 1 END",
            self.tree.filter.as_ref()?
        ))
    }

    /// The values of a row's entry. An expression may fail on the rows that a partial index leaves out.
    fn entry_of_a_row(&self) -> impl Iterator<Item = String> {
        self.tree
            .columns
            .iter()
            .map(|column| match &self.tree.filter {
                Some(filter) if column.is_expression => {
                    format!("CASE WHEN {filter} THEN {} END", column.sql)
                }
                _ => column.sql.clone(),
            })
    }

    /// What follows `FROM` to give all its entries.
    pub(super) fn all(&self) -> String {
        format!("({})", self.tree.select("1", "1"))
    }

    /// Says whether SQLite gives its entries as they are stored, without sorting them. It fails
    /// where the index needs a function or a collation of the application's.
    pub(super) async fn confirm_plan(&self, ask: &mut impl Ask) -> Result<bool, Fault> {
        let columns = Vec::from_iter(
            self.tree
                .columns
                .iter()
                .map(|column| format!("{} < ''", column.collated())),
        );
        let select = self.tree.select(&columns.join(", "), "1") + &self.tree.order(0);
        let plan = match ask(&format!("EXPLAIN QUERY PLAN {select}")).await {
            Err(Fault::Refused(error)) if error.contains("no query solution") => {
                let cause = "SQLite cannot use it here, perhaps for want of a collation of the application's";
                return Err(Fault::Refused(cause.to_owned()));
            }
            plan => plan?,
        };
        // `INDEXED BY` allows no other index, and a table without a rowid is itself one.
        let is_the_table = self
            .tree
            .columns
            .iter()
            .all(|column| column.collation.is_some());
        let steps = Vec::from_iter(plan.iter().filter_map(|row| row.last()).map(Value::text));
        match is_the_table || steps.iter().any(|step| step.contains(" INDEX ")) {
            true => Ok(!steps.iter().any(|step| step.contains("TEMP B-TREE"))),
            false => Err(Fault::Refused(format!(
                "the planner will not read it: {}",
                steps.join("; ")
            ))),
        }
    }

    /// The number of entries, or what is wrong with them.
    pub(super) async fn compare(
        &self,
        ask: &mut impl Ask,
        rows: &Tree,
        expected: Option<Digest>,
    ) -> Result<Result<u64, Damage>, Fault> {
        if let Some(expected) = expected
            && self.digest_if_in_order(ask).await? == Some(expected)
        {
            // An old SQLite computes an indexed expression from the row, so some rows are looked up anyway.
            return Ok(self.glance(ask, rows).await?.map(|_| expected.entries));
        }
        // If a search finds every row, the entries are also in order.
        Ok(match self.look_up_rows(ask, rows, usize::MAX).await? {
            Ok(entries) => self
                .look_up_entries(ask, rows)
                .await?
                .map_or(Ok(entries), Err),
            damaged => damaged,
        })
    }

    /// Looks the table's first rows up, and counts them.
    pub(super) async fn glance(
        &self,
        ask: &mut impl Ask,
        rows: &Tree,
    ) -> Result<Result<u64, Damage>, Fault> {
        self.look_up_rows(ask, rows, 1).await
    }

    /// The rows that share a key of a unique index. A damaged index may not show them, so this reads the table.
    pub(super) async fn duplicates(
        &self,
        ask: &mut impl Ask,
        rows: &Tree,
    ) -> Result<Option<Damage>, Fault> {
        let Some(keys @ [_, ..]) = self.tree.columns.get(..self.unique) else {
            return Ok(None);
        };
        let known = keys.iter().map(|key| format!("+{} IS NOT NULL", key.sql));
        let known = Vec::from_iter(known).join(" AND ");
        let filter = self.tree.filter.as_deref().unwrap_or("1");
        let named = |column: &Column| {
            format!(
                "{} || quote({})",
                lexer::string(&format!("{} = ", column.sql)),
                column.sql
            )
        };
        let label = Vec::from_iter(rows.columns.iter().chain(keys).map(named)).join(" || ', ' || ");
        let groups = Vec::from_iter(keys.iter().map(|key| format!("+{}", key.collated())));
        let select = format!(
            "{} GROUP BY {} HAVING count(*) > 1",
            rows.select(
                &format!("group_concat({label}, ' and ')"),
                &format!("CASE WHEN {filter} THEN {known} END")
            ),
            groups.join(", ")
        );
        let count = super::count(ask, &format!("({select})")).await?;
        if count == 0 {
            return Ok(None);
        }
        let found = ask(&format!("{select} LIMIT {WRONG_ROWS}")).await?;
        let found = found.iter().map(|row| cell(row, 0).text().to_owned());
        Ok(Some(Damage {
            proof: Some(Proof::of_conflicts(select + ";", count)),
            ..Damage::in_rows(Problem::Duplicates, found.collect())
        }))
    }

    /// `None` unless each entry is known to follow the last, with another key if that is unique.
    async fn digest_if_in_order(&self, ask: &mut impl Ask) -> Result<Option<Digest>, Fault> {
        let (mut walk, mut digest) = (Walk::new(&self.tree, &[], &[]), Digest::default());
        let mut last: Option<Vec<Value>> = None;
        loop {
            let chunk = match walk.next(ask).await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => return Ok(Some(digest)),
                Err(Fault::Refused(_) | Fault::Unknown(_)) => return Ok(None),
                Err(fault) => return Err(fault),
            };
            for entry in chunk {
                let may_repeat = || {
                    self.unique == 0
                        || entry
                            .iter()
                            .take(self.unique)
                            .any(|value| *value == Value::Null)
                };
                let follows = |last: &Vec<Value>| {
                    self.tree
                        .rises_at(last, &entry)
                        .is_some_and(|at| at < self.unique || may_repeat())
                };
                if !last.as_ref().is_none_or(follows) {
                    return Ok(None);
                }
                digest.add(entry.iter());
                last = Some(entry);
            }
        }
    }

    /// Searches the index for the rows of the table's first `chunks`, and counts them.
    async fn look_up_rows(
        &self,
        ask: &mut impl Ask,
        rows: &Tree,
        chunks: usize,
    ) -> Result<Result<u64, Damage>, Fault> {
        let (start, end) = (
            rows.columns.len(),
            rows.columns.len() + self.tree.columns.len(),
        );
        let extra = Vec::from_iter(
            self.entry_of_a_row()
                .chain([self.holds_the_row().unwrap_or("1".to_owned())]),
        );
        let count = |terms: &[String]| {
            let select = self.tree.select("count(*)", &terms.join(" AND "));
            format!("CASE WHEN {} THEN ({select}) END", self.tree.value(end))
        };
        let terms = self
            .tree
            .matching((start..end).map(|at| self.tree.value(at)));
        let mut tests = vec![count(&terms)];
        if let Some(last) = self.unique.checked_sub(1) {
            // After one match of `=`, SQLite would not look for a second.
            let (column, value) = (
                self.tree.columns[last].collated(),
                self.tree.value(start + last),
            );
            let known =
                (start..start + last).map(|at| format!("{} IS NOT NULL", self.tree.value(at)));
            let key = terms[..last].iter().cloned().chain(known);
            tests.push(count(&Vec::from_iter(
                key.chain([format!("{column} >= {value} AND {column} <= {value}")]),
            )));
        }

        let (mut walk, mut entries) = (Walk::new(rows, &extra, &tests), 0);
        let (mut missing, mut repeated, mut sharing) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..chunks {
            let Some(chunk) = walk.next(ask).await? else {
                break;
            };
            for row in chunk {
                match (cell(&row, end + 1).integer(), cell(&row, end + 2).integer()) {
                    (None, _) => {}
                    (Some(0), _) => missing.push(row[start..end].to_vec()),
                    (Some(2..), _) => repeated.push(row[start..end].to_vec()),
                    (_, Some(2..)) => sharing.push(row[start..end].to_vec()),
                    _ => entries += 1,
                }
            }
            if missing.len() + repeated.len() + sharing.len() >= WRONG_ROWS {
                break;
            }
        }
        let damage = self
            .damage(Problem::Duplicates, &sharing, None)
            .or_else(|| {
                self.damage(
                    Problem::Missing,
                    &missing,
                    Some("no row, though the table has one"),
                )
            })
            .or_else(|| {
                self.damage(
                    Problem::Other("it has rows twice"),
                    &repeated,
                    Some("one row, twice"),
                )
            });
        Ok(damage.map_or(Ok(entries), Err))
    }

    /// Searches the table for the row of each entry.
    async fn look_up_entries(
        &self,
        ask: &mut impl Ask,
        rows: &Tree,
    ) -> Result<Option<Damage>, Fault> {
        let columns = &self.tree.columns;
        let place = |key: &Column| columns.iter().position(|column| column.sql == key.sql);
        let row = rows.matching(
            rows.columns
                .iter()
                .filter_map(place)
                .map(|at| self.tree.value(at)),
        );
        // Compare with `BINARY`. A covering index answers queries without the table, so even the
        // case of its letters must match the row's.
        let same = self
            .entry_of_a_row()
            .enumerate()
            .map(|(at, value)| format!("+{value} COLLATE BINARY IS {}", self.tree.value(at)));
        let terms = Vec::from_iter(row.into_iter().chain(same).chain(self.holds_the_row()));
        let tests = [format!(
            "EXISTS ({})",
            rows.select("1", &terms.join(" AND "))
        )];

        let (mut walk, mut stale) = (Walk::new(&self.tree, &[], &tests), Vec::new());
        while stale.len() < WRONG_ROWS
            && let Some(chunk) = walk.next(ask).await?
        {
            stale.extend(
                chunk
                    .into_iter()
                    .filter(|entry| cell(entry, columns.len()).integer() == Some(0)),
            );
        }
        Ok(self.damage(Problem::Stale, &stale, Some("values that are in no row")))
    }

    /// `outcome` is what a search for the first of `entries` wrongly gives.
    fn damage(
        &self,
        problem: Problem,
        entries: &[Vec<Value>],
        outcome: Option<&str>,
    ) -> Option<Damage> {
        let columns = &self.tree.columns;
        let show = |entry: &Vec<Value>| {
            let values = columns
                .iter()
                .zip(entry)
                .map(|(column, value)| format!("{} = {value:?}", column.sql));
            // The row's identity comes last in an entry, and a long line is cut at its end.
            Vec::from_iter(values.rev()).join(", ")
        };
        let condition = self
            .tree
            .matching(entries.first()?.iter().map(|value| format!("{value:?}")));
        let values = Vec::from_iter(columns.iter().map(|column| column.sql.as_str()));
        let search = self
            .tree
            .select(&values.join(", "), &condition.join(" AND "))
            + ";";
        Some(Damage {
            proof: outcome.map(|outcome| Proof::through_the_index(search, outcome.to_owned())),
            ..Damage::in_rows(problem, entries.iter().take(WRONG_ROWS).map(show).collect())
        })
    }
}
