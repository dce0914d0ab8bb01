//! The time and the memory of the command's audit, beside each engine's own check.
//!
//! `cargo bench -p query-integrity --features cli --bench audit`. With `POSTGRES_URL`, a server on
//! which a database may be created, and `pg_amcheck` on the path, it measures PostgreSQL too.
//! Memory is read from Linux's `/proc`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use query_integrity::Result;

const SIZES: [u32; 2] = [100_000, 1_000_000];
/// A time is the least of this many runs.
const RUNS: usize = 2;

/// A table of 20 columns and five indexes. `numbers` is a table of the numbers `i`.
fn schema(numbers: &str) -> String {
    let names: String = (0..15).map(|at| format!(", c{at} INT")).collect();
    let values: String = (0..15).map(|at| format!(", i % {}", at * at + 2)).collect();
    format!(
        "CREATE TABLE t(id INT, customer INT, name TEXT, price FLOAT8, day INT{names});
        INSERT INTO t SELECT i, i * 7919 % 50021, 'item ' || i * 104729 % 1000003, i * 31 % 9973 / 7.0, i / 500{values} FROM {numbers};
        CREATE UNIQUE INDEX by_id ON t(id);
        CREATE INDEX by_customer ON t(customer);
        CREATE INDEX by_name ON t(name);
        CREATE INDEX by_price ON t(price DESC);
        CREATE INDEX by_day ON t(day, customer);"
    )
}

/// Runs the command, which must pass. Gives the peak of its memory in megabytes.
fn check(url: &str, arguments: &[&str]) -> Result<u64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_query-integrity"));
    let command = command.args(arguments).args(["-u", url]);
    let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn()?, 0);
    while child.try_wait()?.is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()));
        let kilobytes = status.ok().and_then(|status| {
            status
                .split_once("VmHWM:")?
                .1
                .split_whitespace()
                .next()?
                .parse::<u64>()
                .ok()
        });
        peak = peak.max(kilobytes.unwrap_or(0) / 1000);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait()?.success(), "{command:?}");
    Ok(peak)
}

/// Prints a row of the table, and gives the audit's time.
fn measure(
    engine: &str,
    rows: u32,
    url: &str,
    mut own_check: impl FnMut() -> Result<()>,
) -> Result<f64> {
    let (mut ours, mut theirs, mut peak) = (f64::MAX, f64::MAX, 0);
    for _ in 0..RUNS {
        let started = Instant::now();
        peak = peak.max(check(url, &["--relation=indexes"])?);
        ours = ours.min(started.elapsed().as_secs_f64());
        let started = Instant::now();
        own_check()?;
        theirs = theirs.min(started.elapsed().as_secs_f64());
    }
    println!(
        "| {engine} | {rows} | {ours:.2} s | {theirs:.2} s | {:.2} | {peak} MB |",
        ours / theirs
    );
    Ok(ours)
}

fn numbers(count: u32) -> String {
    format!(
        "(WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) SELECT i FROM n)"
    )
}

/// Gives `work` the path and the URL of a new SQLite database.
fn with_sqlite<T>(statements: &str, work: impl FnOnce(&Path, &str) -> Result<T>) -> Result<T> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("audit.db");
    rusqlite::Connection::open(&file)?.execute_batch(&format!("BEGIN; {statements} COMMIT"))?;
    work(&file, &format!("sqlite:{}", file.display()))
}

fn sqlite(rows: u32) -> Result<f64> {
    with_sqlite(&schema(&numbers(rows)), |file, url| {
        measure("SQLite", rows, url, || {
            let db = rusqlite::Connection::open(file)?;
            let verdict: String = db.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
            assert_eq!(verdict, "ok");
            Ok(())
        })
    })
}

/// The time of a whole check, with a few random cases, of many small tables or a wide one.
fn shape(tables: u32, columns: u32) -> Result<f64> {
    let values = Vec::from_iter((0..columns).map(|at| format!("i * {at} % 1009 AS c{at}")));
    let table = |at| {
        format!(
            "CREATE TABLE t{at} AS SELECT {} FROM {}; CREATE INDEX i{at} ON t{at}(c1) WHERE c2 > 9;",
            values.join(", "),
            numbers(50)
        )
    };
    with_sqlite(&String::from_iter((0..tables).map(table)), |_, url| {
        let mut least = f64::MAX;
        for _ in 0..RUNS {
            let started = Instant::now();
            check(url, &["--cases=1", "--seed=1"])?;
            least = least.min(started.elapsed().as_secs_f64());
        }
        Ok(least)
    })
}

/// The times with `amcheck` and without.
fn postgres(server: &str, rows: u32) -> Result<[f64; 2]> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let run = |url: &str, statements: &str| -> Result<()> {
        runtime.block_on(async {
            let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
            tokio::spawn(connection);
            Ok(client.batch_execute(statements).await?)
        })
    };
    let name = format!("audit_{}", std::process::id());
    let url = format!("{server}/{name}");
    run(server, &format!("CREATE DATABASE {name}"))?;
    run(
        &url,
        &schema(&format!("generate_series(1::int8, {rows}) AS i")),
    )?;
    run(&url, "CREATE EXTENSION amcheck")?;
    run(&url, "VACUUM ANALYZE t")?;
    let own_check = || {
        let status = Command::new("pg_amcheck")
            .args(["--heapallindexed", &url])
            .status()?;
        assert!(status.success());
        Ok(())
    };
    // This role may read the tables, and may not call the extension.
    let as_a_reader = format!("{url}?options=-crole%3Dpg_read_all_data");
    let times = [
        ("PostgreSQL with amcheck", &url),
        ("PostgreSQL without", &as_a_reader),
    ]
    .map(|(engine, url)| measure(engine, rows, url, own_check));
    run(server, &format!("DROP DATABASE {name} WITH (FORCE)"))?;
    let [with, without] = times;
    Ok([with?, without?])
}

fn main() -> Result<()> {
    println!(
        "| engine | rows | audit | its own check | ratio | peak memory |\n|---|---|---|---|---|---|"
    );
    let [small, large] = SIZES.map(sqlite);
    let mut growth = format!("SQLite {:.1}", large? / small?);
    if let Ok(server) = std::env::var("POSTGRES_URL") {
        let [small, large] = SIZES.map(|rows| postgres(&server, rows));
        let (small, large) = (small?, large?);
        growth += &format!(
            ", PostgreSQL {:.1} and {:.1}",
            large[0] / small[0],
            large[1] / small[1]
        );
    }
    println!("\nTen times the rows take this many times as long: {growth}");
    println!(
        "2,000 SQLite tables in place of 200: {:.1}",
        shape(2000, 3)? / shape(200, 3)?
    );
    println!(
        "1,000 columns in place of 100: {:.1}",
        shape(1, 1000)? / shape(1, 100)?
    );
    Ok(())
}
