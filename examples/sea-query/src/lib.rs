//! The search of an issue tracker. Its users can exclude any filter, as in `-assignee:ann`, and
//! expect to get every issue that the filter does not find.

use rusqlite::Connection;
use sea_query::{Condition, Expr, ExprTrait, Query, SqliteQueryBuilder};

#[derive(Clone, Debug)]
pub enum Filter {
    Assignee(String),
    PriorityAbove(u8),
}

impl Filter {
    pub fn condition(self) -> Condition {
        Condition::all().add(match self {
            Filter::Assignee(name) => Expr::col("assignee").eq(name),
            Filter::PriorityAbove(priority) => Expr::col("priority").gt(priority),
        })
    }
}

/// Forgets NULL: an issue with no assignee matches neither `assignee = 'ann'` nor its negation.
pub fn exclude_naively(condition: Condition) -> Condition {
    condition.not()
}

pub fn exclude(condition: Condition) -> Condition {
    let misses: Expr = Expr::case(condition, false).finally(true).into();
    Condition::all().add(misses)
}

pub fn search(db: &Connection, condition: Condition) -> rusqlite::Result<Vec<i64>> {
    let mut select = Query::select();
    select.column("id").from("issues").cond_where(condition);
    let mut statement = db.prepare(&select.to_string(SqliteQueryBuilder))?;
    statement.query_map([], |row| row.get(0))?.collect()
}

#[cfg(test)]
mod tests {
    use query_integrity::proptest::prelude::*;
    use query_integrity::proptest::{collection, option};
    use query_integrity::{Queries, Result, Subject, metamorphic};

    use super::*;

    fn tracker(exclude: fn(Condition) -> Condition) -> Result<impl Subject> {
        let db = Connection::open_in_memory()?;
        db.execute_batch(
            "CREATE TABLE issues(id INTEGER PRIMARY KEY, assignee TEXT, priority INT NOT NULL)",
        )?;
        let filters = prop_oneof![
            "ann|bob".prop_map(Filter::Assignee),
            (0..5u8).prop_map(Filter::PriorityAbove)
        ];
        let issues = collection::vec((option::of("ann|bob"), 0..5u8), 0..12);
        Ok(Queries::build(filters, Filter::condition)
            .and(|a, b| Condition::all().add(a).add(b))
            .or(|a, b| Condition::any().add(a).add(b))
            .not(exclude)
            .all(Condition::all)
            .on(db)
            .data(issues, |db, issues| -> Result<()> {
                db.execute("DELETE FROM issues", [])?;
                for issue in issues {
                    db.execute(
                        "INSERT INTO issues(assignee, priority) VALUES (?, ?)",
                        issue,
                    )?;
                }
                Ok(())
            })
            .run(|db, condition| search(db, condition)))
    }

    #[metamorphic(not, subset, equal, partition, algebra)]
    fn correct() -> Result<impl Subject> {
        tracker(exclude)
    }

    // Only `partition` sees rows that no query finds. For its report: cargo test naive -- --nocapture
    #[metamorphic(partition)]
    #[should_panic(expected = "Assignee")]
    fn naive() -> Result<impl Subject> {
        tracker(exclude_naively)
    }
}
