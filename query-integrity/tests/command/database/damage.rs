//! Random damage to a small database's files. Whenever the engine's own check fails and some query's
//! answer has changed, so must ours. `DAMAGES` says how many to try, and `DAMAGE_SEED` which.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use query_integrity::proptest::prelude::RngExt;
use query_integrity::proptest::test_runner::{RngAlgorithm, TestRng};
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::cluster::Cluster;
use super::sqlite::File;
use super::{check, wait_until};
use crate::{block_on, postgres};

const PATIENCE: Duration = Duration::from_secs(20);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Damages one page of `bytes`, and says how. `older` is the same file some writes ago.
fn damage(bytes: &mut [u8], older: &[u8], size: usize, dice: &mut TestRng) -> &'static str {
    let mut page = |bytes: &[u8]| dice.random_range(0..bytes.len() / size) * size;
    let (at, other) = (page(bytes), page(bytes));
    match (dice.random_range(0..5), older.get(at..at + size)) {
        (0, _) => {
            bytes[at..at + size].fill(0);
            "a zeroed page"
        }
        (1, Some(older)) => {
            bytes[at..at + size].copy_from_slice(older);
            "a stale page"
        }
        (2, _) => {
            bytes.copy_within(other..other + size, at);
            "a misplaced page"
        }
        _ => {
            // Most zeros are free space.
            let mut places = (0..20).map(|_| at + dice.random_range(0..size));
            let place = places.find(|&place| bytes[place] != 0).unwrap_or(at);
            bytes[place] ^= dice.random_range(1..=255u8);
            "a flipped byte"
        }
    }
}

/// Runs `try_one` for each damage. It says what it did, and what came of that.
fn tally(default: u64, mut try_one: impl FnMut(&mut TestRng) -> Vec<String>) {
    let mut counts = BTreeMap::<String, Vec<u64>>::new();
    let first = setting("DAMAGE_SEED", 0);
    for seed in first..first + setting("DAMAGES", default) {
        let key = [seed.to_le_bytes(); 4].concat();
        for result in try_one(&mut TestRng::from_seed(RngAlgorithm::ChaCha, &key)) {
            eprintln!("seed {seed}: {result}");
            counts.entry(result).or_default().push(seed);
        }
    }
    for (result, seeds) in &counts {
        println!("{:4} {result}, such as the seed {}", seeds.len(), seeds[0]);
    }
    assert!(counts.keys().any(|result| result.starts_with("found")));
    assert!(!counts.keys().any(|result| result.starts_with("missed")));
}

fn result(is_rejected: bool, has_changed: bool, status: i32, what: &str) -> String {
    match (is_rejected, has_changed, status) {
        (true, true, 1) => "found".to_owned(),
        (true, true, _) => format!("missed, with status {status}: {what}"),
        _ => format!(
            "the engine's check fails: {is_rejected}, an answer changes: {has_changed}, status {status}"
        ),
    }
}

#[test]
fn sqlite() {
    let file = File::new(
        "PRAGMA page_size = 1024; CREATE TABLE t(id INTEGER PRIMARY KEY, n INT NOT NULL, s TEXT UNIQUE, r REAL);
         CREATE INDEX by_n ON t(n DESC, r); CREATE INDEX partial ON t(lower(s)) WHERE n > 3 OR r < 9;
         CREATE TABLE bare(a, body); CREATE TABLE w(a, b, c, PRIMARY KEY(a, b)) WITHOUT ROWID; CREATE INDEX by_c ON w(c);
         CREATE VIRTUAL TABLE f USING fts5(s); CREATE VIRTUAL TABLE box USING rtree(id, low, high)",
    );
    let fill = |from: u32| {
        file.run(&format!(
            "INSERT INTO t SELECT i + {from}, i % 7, 'Part' || (i * 37 % 401) || 'x{from}', i / 7.0 FROM numbers(300);
             INSERT INTO bare SELECT i, printf('%.*c', i * i, 'x') FROM numbers(50);
             INSERT INTO w SELECT n, s, r FROM t WHERE id > {from}; INSERT INTO f SELECT s || ' pear' FROM t WHERE id > {from};
             INSERT INTO box SELECT id, r, r + n FROM t WHERE id > {from} AND n < 3; UPDATE t SET n = n + 1 WHERE id % 11 = 0;
             DELETE FROM bare WHERE a % 9 = {from} / 300"
        ));
        fs::read(file.path()).unwrap()
    };
    let (older, sound) = (fill(0), fill(300));
    let ask = |select: &str| {
        let db = rusqlite::Connection::open(file.path()).ok()?;
        let mut statement = db.prepare(select).ok()?;
        let rows = statement.query_map([], |row| Ok(format!("{row:?}"))).ok()?;
        rows.collect::<Result<Vec<_>, _>>().ok()
    };
    let answers = || {
        [
            "SELECT * FROM t, (SELECT count(*) FROM t), (SELECT count(*) FROM bare)",
            "SELECT (SELECT r FROM t WHERE id = a.id), (SELECT id FROM t WHERE s = a.s), (SELECT count(*) FROM t WHERE n = a.n) FROM t AS a",
            "SELECT n, r, id FROM t ORDER BY n DESC, r",
            "SELECT s, id FROM t ORDER BY s DESC",
            "SELECT id FROM t INDEXED BY partial WHERE n > 3 OR r < 9 ORDER BY lower(s)",
            "SELECT *, (SELECT a FROM bare WHERE rowid = b.rowid) FROM bare AS b",
            "SELECT *, (SELECT c FROM w WHERE a = v.a AND b = v.b) FROM w AS v ORDER BY a, b",
            "SELECT * FROM w ORDER BY c",
            "SELECT s, rank, (SELECT count(*) FROM f WHERE f MATCH g.s) FROM f AS g WHERE g.f MATCH 'pear'",
            "SELECT *, (SELECT low FROM box WHERE id = b.id) FROM box AS b WHERE low > -1 AND high < 99",
        ]
        .map(ask)
    };
    let (right, ok) = (answers(), ask("PRAGMA integrity_check"));
    assert!(right.iter().all(Option::is_some));
    file.check("--relation indexes").with_status(0);
    tally(30, |dice| {
        let mut bytes = sound.clone();
        let what = damage(&mut bytes, &older, 1024, dice);
        fs::write(file.path(), bytes).unwrap();
        let status = file.check("--relation indexes").status;
        vec![result(
            ask("PRAGMA integrity_check") != ok,
            answers() != right,
            status,
            what,
        )]
    });
}

/// The rows of a query, or `None` after any error.
fn ask(url: &str, select: &str) -> Option<Vec<String>> {
    block_on(async {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.ok()?;
        tokio::spawn(connection);
        let messages = tokio::time::timeout(PATIENCE, client.simple_query(select))
            .await
            .ok()?
            .ok()?;
        let row = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => {
                Some(String::from_iter((0..row.len()).flat_map(|at| {
                    [
                        row.try_get(at)
                            .unwrap_or(Some("not UTF-8"))
                            .unwrap_or("NULL"),
                        "|",
                    ]
                })))
            }
            _ => None,
        };
        Some(messages.iter().filter_map(row).collect())
    })
}

#[test]
#[ignore = "needs POSTGRES_PROGRAMS"]
fn postgresql() {
    let cluster = Cluster::start();
    let (server, url) = (cluster.url(), |name: &str| {
        format!("{}/{name}", cluster.url())
    });
    postgres(&server, "CREATE DATABASE sound");
    postgres(
        &url("sound"),
        "CREATE EXTENSION amcheck; CREATE TABLE t(id int PRIMARY KEY, n int, s text UNIQUE, body text); CREATE TABLE bare(a int, s text);
         CREATE INDEX by_n ON t(n DESC); CREATE INDEX partial ON t(lower(s)) WHERE n > 3; ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
         CREATE ROLE reader LOGIN IN ROLE pg_read_all_data",
    );
    let folder = |name: &str| {
        let select = format!(
            "SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database WHERE datname = '{name}'"
        );
        postgres(&server, &select).unwrap()
    };
    let fill = |from: u32| {
        let insert = format!(
            "INSERT INTO t SELECT i + {from}, i % 7, 'Part' || i * 37 % 1009 || '-{from}', repeat(md5(i::text), (i % 100 = 0)::int * 150) FROM generate_series(1, 900) AS i;
             INSERT INTO bare SELECT id, repeat(s, id % 50 / 49 * 999 + 1) FROM t WHERE id > {from} AND n < 3; UPDATE t SET n = n + 1 WHERE id % 11 = 0"
        );
        for statement in [&insert, "VACUUM ANALYZE t, bare", "CHECKPOINT"] {
            postgres(&url("sound"), statement);
        }
        let select = "SELECT relfilenode, relkind FROM pg_class WHERE oid >= 16384 AND pg_relation_size(oid) > 0 ORDER BY oid";
        let read = |row: String| {
            let (name, kind) = row.split_once('|').unwrap();
            (
                name.to_owned(),
                (
                    kind.to_owned(),
                    fs::read(Path::new(&folder("sound")).join(name)).unwrap(),
                ),
            )
        };
        BTreeMap::from_iter(ask(&url("sound"), select).unwrap().into_iter().map(read))
    };
    let (older, sound) = (fill(0), fill(900));
    let answers = |url: &str| {
        [
            "TABLE t; TABLE bare",
            "SELECT id FROM t ORDER BY id; SELECT s FROM t ORDER BY s DESC; SELECT n FROM t ORDER BY n",
            "SELECT id FROM t WHERE n > 3 ORDER BY lower(s); SELECT (SELECT sum(id) FROM t WHERE n = i) FROM generate_series(0, 9) AS i",
            "SELECT (SELECT n FROM t WHERE id = a.id), (SELECT id FROM t WHERE s = a.s), (SELECT id FROM t WHERE n > 3 AND lower(s) = lower(a.s)) FROM t AS a",
        ]
        .map(|select| ask(url, &format!("SET enable_seqscan = off; SET enable_sort = off; SET jit = off; {select}")))
    };
    let right = answers(&url("sound"));
    assert!(right.iter().all(Option::is_some));

    tally(6, |dice| {
        let (name, (kind, bytes)) = sound.iter().nth(dice.random_range(0..sound.len())).unwrap();
        let mut bytes = bytes.clone();
        let what = damage(
            &mut bytes,
            older.get(name).map_or(&[], |older| &older.1),
            8192,
            dice,
        );
        let what = format!(
            "{what} of {}",
            if kind == "i|" { "an index" } else { "a table" }
        );
        // Reading changes pages, so each reader gets a copy that the server has not cached.
        let damaged = || {
            wait_until(|| ask(&server, "SELECT 1").is_some());
            // Some damage sends a query into a loop that nothing interrupts.
            while ask(&server, "DROP DATABASE IF EXISTS damaged WITH (FORCE)").is_none() {
                cluster.stop();
                cluster.resume();
            }
            postgres(
                &server,
                "CREATE DATABASE damaged TEMPLATE sound STRATEGY FILE_COPY",
            );
            fs::write(Path::new(&folder("damaged")).join(name), &bytes).unwrap();
            postgres(&server, "CHECKPOINT");
            url("damaged")
        };
        let arguments = format!("--heapallindexed --checkunique -s public {}", damaged());
        let mut own_check = cluster.program("pg_amcheck", &arguments);
        let mut own_check = own_check
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let started = Instant::now();
        wait_until(|| own_check.try_wait().unwrap().is_some() || started.elapsed() > PATIENCE);
        let _ = own_check.kill();
        let is_rejected = !own_check.wait().unwrap().success();
        let has_changed = answers(&damaged()) != right;
        let ours = |login| {
            let status = check(
                &damaged().replace("postgres@", login),
                "-c public.* --relation indexes",
            )
            .status;
            result(is_rejected, has_changed, status, &what)
        };
        // The reader may not call amcheck. What it misses is counted, and is no failure.
        vec![
            ours("postgres@"),
            format!("without amcheck: {}", ours("reader@")),
        ]
    });
}
