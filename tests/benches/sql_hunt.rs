//! How much of a hunt is spent inside the bundled SQLite, and how many cores it keeps busy.
//!
//! `cargo bench -p query-integrity-tests --bench sql_hunt`

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use query_integrity::sql::{Dialect, Engine, Value};
use query_integrity::{Result, Sql};
use rusqlite::Connection;

const TIME: Duration = Duration::from_secs(20);

static STATEMENTS: AtomicU64 = AtomicU64::new(0);
static NANOSECONDS_INSIDE: AtomicU64 = AtomicU64::new(0);
static THREADS: AtomicU64 = AtomicU64::new(0);

/// A driver whose clock runs only while SQLite prepares, steps and finalises.
struct Timed {
    db: Connection,
    /// Reused, so that no row is allocated while the clock runs.
    keys: Vec<i64>,
}

impl Engine for Timed {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        self.keys.clear();
        let started = Instant::now();
        let outcome = self.db.prepare(sql).and_then(|mut statement| {
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next()? {
                self.keys.push(row.get_ref(0)?.as_i64().unwrap_or_default());
            }
            Ok(())
        });
        NANOSECONDS_INSIDE.fetch_add(started.elapsed().as_nanos().try_into()?, Relaxed);
        STATEMENTS.fetch_add(1, Relaxed);
        outcome?;
        Ok(self
            .keys
            .iter()
            .map(|&key| vec![Value::Integer(key)])
            .collect())
    }
}

/// The processor time that this process has used, from Linux's count of hundredths of a second.
fn processor_seconds() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = status
        .rsplit(')')
        .next()?
        .split_whitespace()
        .skip(11)
        .take(2);
    user_and_system
        .map(|ticks| Some(ticks.parse::<f64>().ok()? / 100.0))
        .sum()
}

fn main() -> Result<()> {
    let started = Instant::now();
    let outcome = Sql::hunt(TIME, async || {
        THREADS.fetch_add(1, Relaxed);
        Ok(Timed {
            db: Connection::open_in_memory()?,
            keys: Vec::new(),
        })
    });
    let seconds = started.elapsed().as_secs_f64();
    let inside = NANOSECONDS_INSIDE.load(Relaxed) as f64 / 1e9;
    let threads = THREADS.load(Relaxed) as f64;

    match outcome {
        Ok(summary) => println!(
            "{} checks, {} of them skipped",
            summary.checks, summary.skipped
        ),
        Err(failure) => println!("{}", failure.to_string().lines().last().unwrap_or_default()),
    }
    println!(
        "SQLite {}, {threads} threads, {seconds:.0} s",
        rusqlite::version()
    );
    println!(
        "statements a second  {:.0}",
        STATEMENTS.load(Relaxed) as f64 / seconds
    );
    println!(
        "time inside SQLite   {:.1}%",
        100.0 * inside / (threads * seconds)
    );
    if let Some(used) = processor_seconds() {
        println!("cores in use         {:.2}", used / seconds);
    }
    Ok(())
}
