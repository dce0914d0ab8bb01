use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Connection;

use super::{Checked, check, while_writing};
use crate::sql::{expect, run};

pub(super) struct File(pub(super) tempfile::TempDir);

impl File {
    pub(super) fn new(statements: &str) -> Self {
        let file = Self(tempfile::tempdir().unwrap());
        file.run(statements);
        file
    }

    pub(super) fn path(&self) -> PathBuf {
        self.0.path().join("shop.db")
    }

    pub(super) fn open(&self) -> Connection {
        let db = Connection::open(self.path()).unwrap();
        db.execute_batch("PRAGMA synchronous = OFF").unwrap();
        db
    }

    /// `numbers(N)` stands for a table of the numbers `i` from 1 to `N`.
    pub(super) fn run(&self, statements: &str) {
        let numbers = "(WITH n(i, last) AS (SELECT 1, ";
        let rest = " UNION ALL SELECT i + 1, last FROM n WHERE i < last) SELECT i FROM n)";
        let mut parts = statements.split("numbers(");
        let first = parts.next().unwrap().to_owned();
        let all = parts.fold(first, |all, part| {
            all + numbers + &part.replacen(')', rest, 1)
        });
        self.open().execute_batch(&all).unwrap();
    }

    /// Changes what the catalogue says of `name`, and leaves its contents alone.
    fn redefine(&self, name: &str, sql: &str) {
        self.run(&format!("PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = {sql} WHERE name = '{name}'"));
    }

    /// Runs `statements` without `index` noticing.
    fn behind_the_back_of(&self, index: &str, statements: &str) {
        self.redefine(index, "sql || ' WHERE 0'");
        self.run(statements);
        self.redefine(index, "replace(sql, ' WHERE 0', '')");
    }

    pub(super) fn check(&self, arguments: &str) -> Checked {
        check(&format!("sqlite:{}", self.path().display()), arguments)
    }
}

const SHOP: &str = "
    CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, s TEXT, r REAL, b BLOB);
    INSERT INTO t SELECT i, nullif(i % 7, 0), iif(i % 2, 'Part', 'part') || i, i / 7.0, CAST(i AS BLOB) FROM numbers(3000);
    CREATE INDEX stale ON t(n DESC, r);
    CREATE INDEX sound ON t(b, lower(s)) WHERE n > 2;
    CREATE TABLE w(a, b, c, PRIMARY KEY(a, b DESC)) WITHOUT ROWID;
    INSERT INTO w SELECT id % 9, s, r FROM t;
    CREATE UNIQUE INDEX of_w ON w(c);";

#[test]
fn each_kind_of_damage_is_named_with_its_rows_and_its_cure() {
    let file = File::new(SHOP);
    file.run(
        "CREATE INDEX collated ON t(s COLLATE NOCASE); CREATE INDEX repeated ON t(n);
         CREATE INDEX computed ON t(id + 1); CREATE INDEX partial ON t(r) WHERE id > 5",
    );
    file.behind_the_back_of("stale", "UPDATE t SET r = -1 WHERE id = 2222");
    file.behind_the_back_of("of_w", "DELETE FROM w WHERE b = 'part10'");
    file.redefine("collated", "replace(sql, 'NOCASE', 'BINARY')");
    file.redefine("repeated", "replace(sql, 'INDEX', 'UNIQUE INDEX')");
    file.redefine("computed", "replace(sql, '+ 1', '+ 2')");
    file.redefine("partial", "replace(sql, '> 5', '> 4')");

    let checked = file.check("").with_status(1);
    assert_eq!(checked.indexes("whole"), ["sound", "sqlite_autoindex_w_1"]);
    checked.assert_damage("stale", "rowid = 2222");
    checked.assert_damage("of_w", "'part10'");
    checked.assert_damage("collated", "cannot find them");
    checked.assert_damage("repeated", "share a key");
    checked.assert_damage("computed", "REINDEX \"computed\";");
    checked.assert_damage("computed", "another version or build");
    checked.assert_damage("partial", "rowid = 5,");
    checked.assert_left_out("t", "random checks: it is damaged");

    file.redefine("repeated", "replace(sql, 'UNIQUE ', '')");
    for violation in checked.of_type("violation") {
        file.run(violation["rebuild"].as_str().unwrap());
    }
    assert_eq!(
        file.check("--cases 5")
            .with_status(0)
            .indexes("whole")
            .len(),
        8
    );
}

#[test]
fn a_stale_entry_is_found_in_a_partial_index_with_an_or() {
    let file = File::new(
        "CREATE TABLE t(a); INSERT INTO t SELECT i FROM numbers(5000); CREATE INDEX i ON t(a) WHERE a > 1000 OR a < 100",
    );
    assert_eq!(
        file.check("--relation indexes")
            .with_status(0)
            .indexes("whole"),
        ["i"]
    );
    file.redefine("i", "replace(sql, '< 100', '< 1')");
    file.run("DELETE FROM t WHERE a = 50");
    file.redefine("i", "sql || '00'");
    assert_eq!(
        file.check("").with_status(1).named_rows("i"),
        ["rowid = 50, \"a\" = 50"]
    );
}

#[test]
fn duplicates_that_the_index_does_not_show_come_before_the_rebuild() {
    let file = File::new(
        "CREATE TABLE t(a); INSERT INTO t SELECT i FROM numbers(50); CREATE UNIQUE INDEX i ON t(a)",
    );
    file.behind_the_back_of("i", "INSERT INTO t VALUES (7)");
    let checked = file.check("").with_status(1);
    assert_eq!(
        checked.named_rows("i"),
        ["rowid = 7, \"a\" = 7 and rowid = 51, \"a\" = 7"]
    );
}

#[test]
fn virtual_tables_are_compared_with_their_content() {
    let file = File::new(
        r#"CREATE TABLE docs(id INTEGER PRIMARY KEY, body, "a, b"); INSERT INTO docs SELECT i, 'Pears word' || i, i FROM numbers(200);
        CREATE VIRTUAL TABLE f3 USING fts3(body); CREATE VIRTUAL TABLE f5 USING fts5(body);
        CREATE VIRTUAL TABLE e4 USING fts4(body, content="docs"); CREATE VIRTUAL TABLE bare USING fts5(body, content='');
        CREATE VIRTUAL TABLE e5 USING FTS5(body, "a, b" UNINDEXED, content = 'docs', content_rowid=id, prefix=2, tokenize='porter ascii');
        CREATE VIRTUAL TABLE box USING rtree(id, low, high); INSERT INTO box SELECT i, i, i + 1 FROM numbers(200);
        INSERT INTO f3 SELECT body FROM docs; INSERT INTO f5 SELECT body FROM docs; INSERT INTO bare SELECT body FROM docs;
        INSERT INTO e4(e4) VALUES ('rebuild'); INSERT INTO e5(e5) VALUES ('rebuild')"#,
    );
    file.check("--relation indexes").with_status(0);
    file.run(
        "UPDATE docs SET body = 'plum' WHERE id = 7; UPDATE f3_content SET c0body = 'plum' WHERE docid = 7;
         UPDATE f5_content SET c0 = 'plum' WHERE id = 7; DELETE FROM box_rowid WHERE rowid = 7",
    );
    let checked = file.check("--relation indexes").with_status(1);
    assert_eq!(checked.objects("failed"), ["box", "e4", "e5", "f3", "f5"]);
    checked.assert_damage("e5", "rowid = 7 is not found by 'plum'");
    for index in ["e4", "e5", "f3", "f5"] {
        file.run(checked.damage(index)["rebuild"].as_str().unwrap());
    }
    file.redefine("box", "replace(sql, 'rtree', 'mine')");
    assert_eq!(
        file.check("--relation indexes").with_status(3).to_accept(),
        "--skip box"
    );
    file.run("DELETE FROM f5_config");
    assert_eq!(file.check("-c f5").with_status(1).objects("failed"), ["f5"]);
}

#[test]
fn a_zeroed_page_is_found_without_an_index_and_in_a_long_value() {
    for values in ["i FROM numbers(3000)", "printf('%.30000c', 'x')"] {
        let file = File::new(&format!("CREATE TABLE t(a); INSERT INTO t SELECT {values}"));
        let mut bytes = std::fs::read(file.path()).unwrap();
        bytes[4 * 4096..5 * 4096].fill(0);
        std::fs::write(file.path(), bytes).unwrap();
        for arguments in ["--relation indexes", "--relation indexes -c t"] {
            assert_eq!(
                file.check(arguments).with_status(1).objects("failed"),
                ["t"]
            );
        }
    }
}

#[test]
fn the_names_of_our_own_queries_raise_no_alarm() {
    let tables = ["chunk of t", "t", "fresh index", "pragma_quick_check", "1"].map(|name| {
        format!(
            r#"CREATE TABLE "{name}"(v0, v1 UNIQUE, "value 0", "desc", place, k0, hit, "rowid");
            INSERT INTO "{name}" SELECT -i, i, i % 3, i % 5, i, i, i, 1 FROM numbers(600);
            CREATE INDEX "of {name}" ON "{name}"(v0 DESC, "value 0", "desc") WHERE place > 3;"#
        )
    });
    let file = File::new(&tables.concat());
    assert_eq!(
        file.check("--cases 3")
            .with_status(0)
            .indexes("whole")
            .len(),
        10
    );
    file.redefine("of t", "replace(sql, '> 3', '> 2')");
    assert_eq!(
        file.check("--relation indexes")
            .with_status(1)
            .indexes("failed"),
        ["of t"]
    );
}

#[test]
fn a_table_that_time_did_not_reach_is_a_gap() {
    // Each of its rows takes a while to compute.
    let file = File::new(
        "CREATE TABLE a(k UNIQUE); INSERT INTO a VALUES (1); CREATE TABLE b(k); INSERT INTO b SELECT i FROM numbers(300);
         CREATE INDEX slow ON b(length(k))",
    );
    file.redefine(
        "slow",
        "replace(sql, '(k)', '(replace(hex(zeroblob(50000000 + k)), 0, 1))')",
    );
    let checked = file
        .check("--relation indexes --time 5s -c a -c b")
        .with_status(3);
    assert_eq!(checked.objects("ok"), ["a"]);
    checked.assert_left_out("b", "time ran out");
    file.check(&format!(
        "--relation indexes -c a -c b {}",
        checked.to_accept()
    ))
    .with_status(0);
}

#[test]
fn a_file_that_was_cut_short_is_damaged() {
    let file = File::new(SHOP);
    let shop = std::fs::File::options().write(true).open(file.path());
    shop.unwrap().set_len(40960).unwrap();
    assert!(file.check("").with_status(1).printed.contains("malformed"));
}

#[test]
fn awkward_tables_and_views_pass_and_what_is_left_out_is_said() {
    let file = File::new(
        r#"CREATE TABLE o(id INTEGER PRIMARY KEY, who TEXT, amount REAL, twice AS (abs(amount)));
        INSERT INTO o SELECT i, 'p' || i % 4, 1.0 / (i * 37 % 101 + 1) FROM numbers(200);
        CREATE INDEX by_who ON o(who, amount);
        CREATE VIEW means AS SELECT who, count(*) AS n, avg(amount) AS mean, group_concat(id) AS ids FROM o GROUP BY who;
        CREATE VIEW some AS SELECT who FROM o LIMIT 5;
        CREATE TABLE a(zip TEXT); CREATE TABLE b(zip INT);
        INSERT INTO a VALUES ('1'), ('20'), ('3'); INSERT INTO b VALUES (1), (20), (4);
        CREATE VIEW zips AS SELECT zip FROM a UNION ALL SELECT zip FROM b;
        CREATE TABLE flags(id INTEGER PRIMARY KEY, "true" INT); INSERT INTO flags VALUES (1, 0), (2, 5), (3, NULL);
        CREATE VIEW long AS SELECT printf('%.300c', 'a') || who AS x, printf('%.300c', 'a') || 'p1' AS y FROM o;
        CREATE TABLE vacant(a UNIQUE); CREATE VIRTUAL TABLE words USING fts5vocab(absent, row);"#,
    );
    file.redefine("o", "replace(sql, 'abs(', 'mine(')");
    let checked = file.check("--cases 60 --threads 2").with_status(0);
    assert_eq!(
        checked.objects("ok"),
        ["a", "b", "flags", "o", "vacant", "long", "means", "zips"]
    );
    assert_eq!(checked.objects("not checked"), ["words", "some"]);
    checked.assert_left_out("o", "\"twice\": unknown function: mine()");
    checked.assert_left_out(
        "means",
        "\"mean\": it may depend on the plan, because of avg()",
    );
    checked.assert_left_out("some", "LIMIT");
    checked.assert_left_out("vacant", "no rows");
    file.check("-c some").with_status(2);
}

#[test]
fn names_may_be_repeated_and_may_be_globs() {
    let tables = ["a1", "a2", "a*", "b"].map(|name| {
        format!("CREATE TABLE \"{name}\"(k UNIQUE); INSERT INTO \"{name}\" VALUES (1);")
    });
    let file = File::new(&tables.concat());
    for (names, wanted) in [
        ("-c B -c a1 -c b", "a1 b"),
        ("-c a[0-9]", "a1 a2"),
        ("-c a*", "a*"),
        ("-c A?", "a* a1 a2"),
    ] {
        let checked = file
            .check(&format!("--relation indexes {names}"))
            .with_status(0);
        assert_eq!(checked.objects("ok").join(" "), wanted);
    }
    let checked = file.check("-c b -c c*").with_status(2);
    assert!(checked.printed.contains("there is no table or view `c*`"));
}

#[test]
fn the_end_is_a_table_and_a_junit_file() {
    let file = File::new(SHOP);
    file.run("CREATE TABLE \"<&\x01\"(a)");
    file.behind_the_back_of("stale", "UPDATE t SET r = char(65535) WHERE id = 2222");
    let arguments = ["-u", "sqlite:shop.db", "--cases", "2", "--junit", "out.xml"];
    let (status, printed) = run(file.0.path(), &arguments);
    let rows = Vec::from_iter(
        printed
            .lines()
            .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    for wanted in [
        "t failed the index \"stale\" is damaged",
        "w ok 3000 rows read, 2 indexes whole, 14 cases of 7 relations",
    ] {
        assert!(
            status == 1 && rows.iter().any(|row| row.starts_with(wanted)),
            "{printed}"
        );
    }
    let xml = std::fs::read_to_string(file.0.path().join("out.xml")).unwrap();
    for wanted in [
        r#"tests="17""#,
        r#"failures="1""#,
        r#"name="&lt;&amp;\u0001""#,
        "rowid = 2222",
        "<skipped",
        r"\uffff",
    ] {
        assert!(xml.contains(wanted), "{wanted}: {xml}");
    }
    expect(
        file.0.path(),
        &["-u", "sqlite:absent.db", "--junit", "out.xml"],
        2,
        "cannot open",
    );
    let xml = std::fs::read_to_string(file.0.path().join("out.xml")).unwrap();
    assert!(xml.contains(r#"errors="1""#), "{xml}");
}

/// A query that reads the file and never ends.
const ENDLESS: &str = "CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT id FROM t UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i < 0";

#[test]
fn time_is_shared_and_what_was_not_reached_is_said() {
    let file = File::new(SHOP);
    file.run(&format!(
        "{ENDLESS}; CREATE VIEW later AS SELECT id FROM t WHERE id < 9"
    ));
    let checked = file
        .check("--time 6s -c endless -c later -c w --cases 100000")
        .with_status(0);
    assert_eq!(checked.objects("ok"), ["w", "later"]);
    checked.assert_left_out("endless", "random checks: time ran out");
    checked.assert_left_out("w", "time ran out");
    file.check("--time 200ms -c endless").with_status(2);
}

#[test]
fn a_writer_gets_through_and_raises_no_alarm() {
    for mode in ["DELETE", "WAL"] {
        let file = File::new(&format!("PRAGMA journal_mode = {mode}; {SHOP}; {ENDLESS}"));
        let write = |goes_on: &dyn Fn() -> bool| {
            let db = file.open();
            db.busy_timeout(Duration::from_secs(3)).unwrap();
            while goes_on() {
                let change = "UPDATE t SET n = abs(random() % 7), r = random() WHERE id % 100 = 0;
                    DELETE FROM t WHERE id = (SELECT min(id) FROM t); INSERT INTO t(n, s) VALUES (3, 'new')";
                db.execute_batch(change).unwrap();
                std::thread::sleep(Duration::from_millis(10));
            }
        };
        let checked = while_writing(write, || {
            if mode == "DELETE" && cfg!(unix) {
                file.check("-c endless --time 4s").with_status(2);
            }
            file.check("-c t --cases 8").with_status(0)
        });
        assert_eq!(checked.indexes("whole"), ["sound", "stale"]);
    }
}
