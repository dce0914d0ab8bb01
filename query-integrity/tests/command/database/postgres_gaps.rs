//! What an audit of PostgreSQL must not pass over, and what it must leave alone.

use super::postgres::Database;
use super::{check, wait_until, while_writing};
use crate::{postgres, variable};

const AUDIT: &str = "--relation indexes --skip pg_catalog";

#[test]
#[ignore = "needs POSTGRES_URL"]
fn the_right_row_is_named_in_twins_long_values_and_the_catalogue() {
    let db = Database::new(
        "hidden",
        "CREATE TABLE t(id int PRIMARY KEY, n int, mail text, body text) WITH (autovacuum_enabled = off);
         ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
         CREATE INDEX by_n ON t(n); CREATE UNIQUE INDEX older ON t(mail); CREATE UNIQUE INDEX twin ON t(mail);
         INSERT INTO t SELECT i, i % 10, 'm' || i, repeat('long', 600) FROM generate_series(1, 200) AS i",
    );
    let checked = check(&db.url, AUDIT).with_status(3);
    assert_eq!(checked.objects("partly checked"), ["t"]);
    assert_eq!(checked.to_accept(), "--skip older");
    check(&db.url, &format!("{AUDIT} --skip older")).with_status(0);

    let toast = "SELECT indexrelid::regclass FROM pg_index JOIN pg_class ON reltoastrelid = indrelid WHERE relname = 't'";
    let (toast, catalogue) = (
        postgres(&db.url, toast).unwrap(),
        "pg_description_o_c_o_index",
    );
    db.behind_the_back_of(&["by_n", "older"], "INSERT INTO t VALUES (999, 7, 'lost')");
    db.behind_the_back_of(
        &[&toast],
        "INSERT INTO t VALUES (1000, 1, 'long', repeat('lost', 600))",
    );
    db.behind_the_back_of(&[catalogue], "COMMENT ON TABLE t IS 'lost'");
    db.run("VACUUM t");
    let checked = check(&db.url, "").with_status(1);
    assert_eq!(checked.indexes("failed"), ["by_n", catalogue, &toast]);
    assert_eq!(
        checked.named_rows("by_n"),
        ["missing from the index: id = '999', n = '7'"]
    );

    db.run("CREATE EXTENSION amcheck");
    let checked = check(&db.url, "").with_status(1);
    assert_eq!(
        checked.indexes("failed"),
        ["by_n", "older", catalogue, &toast]
    );
    checked.assert_damage("older", "it lacks rows");
    for violation in checked.of_type("violation") {
        db.run(violation["rebuild"].as_str().unwrap());
    }
    check(&db.url, "--relation indexes").with_status(0);
}

#[test]
#[ignore = "needs POSTGRES_URL"]
fn after_a_change_of_collation_the_advice_can_be_followed() {
    let db = Database::new(
        "advice",
        "CREATE COLLATION app (provider = icu, locale = 'en-u-ka-shifted'); CREATE EXTENSION btree_gist;
         CREATE TABLE account(id serial PRIMARY KEY, handle text COLLATE app UNIQUE);
         INSERT INTO account(handle) SELECT 'u' || i FROM generate_series(1, 3000) AS i;
         INSERT INTO account(handle) SELECT 'u-' || i || 'x' FROM generate_series(300, 900, 300) AS i;
         CREATE TABLE tag(name text COLLATE app PRIMARY KEY) PARTITION BY RANGE (name);
         CREATE TABLE tag_a PARTITION OF tag FOR VALUES FROM (minvalue) TO ('m');
         CREATE TABLE tag_m PARTITION OF tag FOR VALUES FROM ('m') TO (maxvalue);
         INSERT INTO tag VALUES ('ant'), ('_zebra');
         CREATE TABLE booking(id int PRIMARY KEY, room int, days int4range, CONSTRAINT alone EXCLUDE USING gist (room WITH =, days WITH &&));
         INSERT INTO booking SELECT i, i, '[1,5)' FROM generate_series(1, 50) AS i;
         UPDATE pg_collation SET colllocale = 'en' WHERE collname = 'app'",
    );
    db.run("INSERT INTO account(handle) SELECT 'u-' || i || 'x' FROM generate_series(300, 900, 300) AS i ON CONFLICT DO NOTHING");
    db.behind_the_back_of(&["alone"], "INSERT INTO booking VALUES (99, 7, '[4,9)')");
    let checked = check(&db.url, AUDIT).with_status(1);
    checked.assert_damage("account_handle_key", "rows share a key");
    checked.assert_damage("alone", "id = '99'");
    let misplaced = checked
        .of_type("violation")
        .find(|line| line["object"] == "tag");
    assert!(
        misplaced.unwrap()["report"]
            .as_str()
            .unwrap()
            .contains("name = '_zebra'")
    );

    db.run("DELETE FROM account WHERE id > 3003; DELETE FROM booking WHERE id = 99; DELETE FROM tag_m; INSERT INTO tag VALUES ('_zebra')");
    for index in ["account_handle_key", "alone"] {
        db.run(checked.damage(index)["rebuild"].as_str().unwrap());
    }
    check(&db.url, AUDIT).with_status(0);
}

#[test]
#[ignore = "needs POSTGRES_URL"]
fn row_security_and_a_lock_are_gaps_and_the_lock_is_tried_again() {
    let reader = format!("tenant_{}", std::process::id());
    let db = Database::new(
        "gaps",
        &format!(
            "CREATE TABLE open(k int PRIMARY KEY); CREATE TABLE note(k int PRIMARY KEY); INSERT INTO note VALUES (1), (2);
             ALTER TABLE note ENABLE ROW LEVEL SECURITY; CREATE POLICY mine ON note USING (k = 1);
             CREATE ROLE {reader} LOGIN; GRANT SELECT ON open, note TO {reader}"
        ),
    );
    let url = db.url.replace("postgres@", &format!("{reader}@"));
    let [all, accepted] = ["", "--skip note"].map(|skip| check(&url, &format!("--cases 2 {skip}")));
    db.run(&format!("DROP OWNED BY {reader}; DROP ROLE {reader}"));
    assert_eq!(all.objects("partly checked"), ["note"]);
    all.assert_left_out("note", "row security");
    assert_eq!(all.with_status(3).to_accept(), "--skip note");
    accepted
        .with_status(0)
        .assert_left_out("pg_catalog", "permission denied");

    let session = |state: &str| {
        let select = format!(
            "SELECT max(pid) FROM pg_stat_activity WHERE datname = '{}' AND wait_event = '{state}'",
            db.name
        );
        postgres(&db.url, &select)
    };
    // It ends when a session has waited for the lock, and then another one does.
    let hold = |_: &dyn Fn() -> bool| {
        db.run(
            "LOCK note; DO 'DECLARE first int; BEGIN FOR i IN 1..1200 LOOP PERFORM pg_sleep(0.05);
             first = coalesce(first, (SELECT min(pid) FROM pg_locks WHERE NOT granted AND relation = ''note''::regclass));
             EXIT WHEN EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = ''note''::regclass AND pid <> first); END LOOP; END'",
        )
    };
    let checked = while_writing(hold, || {
        wait_until(|| session("PgSleep").is_some());
        check(&db.url, AUDIT)
    });
    assert_eq!(checked.with_status(0).objects("ok"), ["note", "open"]);
}

/// Its names are those of the audit's own queries.
pub(super) const NAMES: &str = r#"
    CREATE TYPE level AS ENUM ('low', 'medium', 'high');
    CREATE TABLE sample(value level, hash int[], label text, place int PRIMARY KEY, k0 int, p0 int, flaw int, follows bool,
        "row" int[], operand text, places int[], labels text[], hashtidextended int[], "?column?" int[], identity int, side int);
    INSERT INTO sample SELECT (enum_range(NULL::level))[1 + i % 3], ARRAY[i], 'l' || i, i, -i, i % 5, i % 2, i % 3 = 0,
        ARRAY[i], 'o' || i, ARRAY[i], ARRAY['l' || i], ARRAY[i], ARRAY[i], i, -i FROM generate_series(1, 120) AS i;
    CREATE INDEX ON sample(value); CREATE INDEX ON sample(hash); CREATE INDEX ON sample(k0, p0) INCLUDE (side);
    CREATE INDEX ON sample("row"); CREATE INDEX ON sample(hashtidextended); CREATE INDEX ON sample("?column?");
    CREATE INDEX ON sample(follows, flaw) WHERE identity > 9; CREATE INDEX "Index Scan using" ON sample(lower(label));
    CREATE INDEX ON sample USING hash (operand COLLATE "C"); CREATE INDEX ON sample USING gin (places, labels);
    CREATE INDEX ON sample USING brin (label COLLATE "POSIX");
    CREATE TABLE sampled (LIKE sample INCLUDING ALL); CREATE TABLE chunks (LIKE sample INCLUDING ALL);
    INSERT INTO sampled TABLE sample; INSERT INTO chunks TABLE sample;
    CREATE TABLE tables(oid int PRIMARY KEY); CREATE TABLE entries(entries int UNIQUE); CREATE VIEW pairs AS TABLE sample"#;

#[test]
#[ignore = "needs POSTGRES_URL"]
fn the_names_of_our_own_queries_raise_no_alarm() {
    let db = Database::new("names", NAMES);
    for (extension, arguments) in [
        ("SELECT 1", "--cases 2"),
        ("CREATE EXTENSION amcheck", AUDIT),
    ] {
        db.run(extension);
        let checked = check(&db.url, arguments).with_status(0);
        assert_eq!(checked.indexes("sampled").len(), 9, "{}", checked.printed);
    }
}

#[test]
#[ignore = "needs POSTGRES_URL"]
fn a_slow_index_does_not_keep_the_others_from_their_quick_look() {
    let db = Database::new(
        "quick",
        "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
         CREATE TABLE t AS SELECT i AS k, repeat('x', 500) AS padding FROM generate_series(1, 40000) AS i;
         CREATE INDEX a_slow ON t(k) WHERE f(k) > 0; CREATE INDEX later ON t USING hash (k);
         CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.001); RETURN $1; END'",
    );
    let checked = check(&db.url, &format!("{AUDIT} --time 12s")).with_status(0);
    assert_eq!(checked.indexes("sampled"), ["a_slow", "later"]);
}

#[test]
#[ignore = "needs POSTGRES_URL"]
fn an_index_that_is_made_again_under_its_name_raises_no_alarm() {
    let db = Database::new(
        "migrated",
        "CREATE TABLE t AS SELECT i AS a, i % 9 AS b FROM generate_series(1, 500) AS i; CREATE UNIQUE INDEX i ON t(a)",
    );
    let migrate = |goes_on: &dyn Fn() -> bool| {
        let forms = [
            "INDEX i ON t(b)",
            "INDEX i ON t(a) WHERE b > 4",
            "UNIQUE INDEX i ON t(a)",
        ];
        for form in forms.iter().cycle().take_while(|_| goes_on()) {
            db.run(&format!("LOCK t; DROP INDEX i; CREATE {form}; DROP TABLE IF EXISTS u; CREATE TABLE u(k int UNIQUE)"));
        }
    };
    let checked = while_writing(migrate, || [(); 5].map(|()| check(&db.url, AUDIT)));
    checked
        .iter()
        .for_each(|checked| assert_ne!(checked.status, 1, "{}", checked.printed));
}

#[test]
#[ignore = "needs POSTGRES_URL and pgvector"]
fn foreign_tables_are_read_only_by_name_and_approximate_indexes_raise_no_alarm() {
    let server = variable("POSTGRES_URL");
    let db = Database::new("far", "SELECT 1");
    db.run(&format!(
        r#"CREATE EXTENSION postgres_fdw; CREATE EXTENSION file_fdw; CREATE EXTENSION vector;
        CREATE SERVER files FOREIGN DATA WRAPPER file_fdw; CREATE TABLE parent(a text);
        CREATE FOREIGN TABLE program() INHERITS (parent) SERVER files OPTIONS (program 'echo ran >> ran_{name}; echo 1');
        CREATE VIEW over AS TABLE parent;
        CREATE TABLE words AS SELECT (chr(65 + i % 26 + i % 3 / 2 * 32) || i) COLLATE "en-x-icu" AS w FROM generate_series(1, 99) AS i;
        CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{}', dbname '{name}');
        CREATE USER MAPPING FOR postgres SERVER other OPTIONS (user 'postgres'); CREATE FOREIGN TABLE remote(w text) SERVER other OPTIONS (table_name 'words');
        CREATE TABLE item AS SELECT i, ARRAY[i % 13, i % 17, i]::vector(3) AS e FROM generate_series(1, 300) AS i;
        CREATE INDEX near ON item USING hnsw (e vector_l2_ops); CREATE VIEW by_distance AS SELECT i FROM item ORDER BY e <-> '[0,0,0]'"#,
        server.rsplit(':').next().unwrap(),
        name = db.name,
    ));
    let has_run = || {
        postgres(
            &db.url,
            &format!("SELECT (pg_stat_file('ran_{}', true)).size", db.name),
        )
        .is_some()
    };
    let checked = check(&db.url, "-c public.* --relation routes,indexes --cases 20").with_status(3);
    assert_eq!(checked.to_accept(), "--skip near");
    checked.assert_left_out("by_distance", "approximate");
    checked.assert_left_out("over", "foreign table");
    assert!(!has_run());
    let checked = check(
        &db.url,
        "-c program -c remote --relation routes --cases 40 --seed 1",
    );
    assert_eq!(checked.with_status(0).objects("ok"), ["program", "remote"]);
    assert!(has_run());
}
