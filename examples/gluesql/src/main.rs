//! Hunts for wrong results in GlueSQL: `cargo run -- SECONDS`.

use std::process::ExitCode;
use std::time::Duration;

use gluesql::prelude::{self as glue, Glue, MemoryStorage, Payload};
use query_integrity::Result;
use query_integrity::sql::{Dialect, Engine, Sql, Value};

struct GlueSql(Glue<MemoryStorage>);

impl Engine for GlueSql {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres // because GlueSQL checks types
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        let Some(Payload::Select { rows, .. }) = self.0.execute(sql)?.pop() else {
            return Ok(Vec::new());
        };
        let value = |value| match value {
            glue::Value::Null => Value::Null,
            other => Value::Text(other.into()),
        };
        let row = |row: Vec<_>| row.into_iter().map(value).collect();
        Ok(rows.into_iter().map(row).collect())
    }
}

async fn connect() -> Result<GlueSql> {
    Ok(GlueSql(Glue::new(MemoryStorage::default())))
}

fn main() -> Result<ExitCode> {
    let seconds = std::env::args()
        .nth(1)
        .map_or(Ok(30), |word| word.parse())?;
    match Sql::hunt(Duration::from_secs(seconds), connect) {
        Ok(summary) => println!("nothing found in {} checks", summary.checks),
        Err(failure) => {
            println!("{failure}");
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use query_integrity::{Subject, metamorphic};

    use super::*;

    // The same engine under `cargo test`. This version of it has bugs, so the test must fail.
    #[metamorphic(algebra)]
    #[should_panic(expected = "CREATE TABLE")]
    async fn gluesql() -> Result<impl Subject> {
        Sql::scratch(connect().await?).await
    }
}
