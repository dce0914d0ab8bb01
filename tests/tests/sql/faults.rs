//! Errors, crashes and panics of an engine.

use std::error::Error;
use std::fs;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use query_integrity::sql::{Dialect, Engine, ErrorClass, Value};
use query_integrity::{Failure, FailureKind, Hunt, Relation, Result, Sql};
use rusqlite::Connection;

use super::{memory, tampered, test};

/// No statement of the probe has this, so it takes a case to meet it.
const TRIGGER: &str = "WHERE NOT (NOT (";
const ON_EVERY_ROUTE: &str = "NOT (NOT (";

fn answering(trigger: &'static str, error: &'static str) -> impl Engine {
    tampered(memory(), move |sql: &str| {
        if sql.contains(trigger) {
            Err(error.into())
        } else {
            Ok(sql.to_owned())
        }
    })
}

fn scratch(engine: impl Engine) -> Result<query_integrity::Summary, Failure> {
    test(Relation::Not, 20).try_run_async(async || Sql::scratch(engine).await)
}

#[track_caller]
fn assert_says(failure: &Failure, kind: FailureKind, words: &str) {
    assert!(
        failure.kind() == kind && failure.to_string().contains(words),
        "{:?}: {failure}",
        failure.kind()
    );
}

#[test]
fn an_internal_error_is_a_failure_in_a_query_in_the_probe_and_in_clearing_up() {
    for trigger in [TRIGGER, " GLOB ", "DROP VIEW"] {
        let failure = scratch(answering(trigger, "database disk image is malformed")).unwrap_err();
        assert_says(&failure, FailureKind::Error, trigger);
        let report = failure.to_string();
        assert!(
            report.lines().filter(|line| line.ends_with(';')).count() <= 4,
            "{report}"
        );
        memory().execute_batch(&report).unwrap();
    }
}

#[test]
fn a_failed_integrity_check_is_a_failure() {
    // The index is declared to hold every row, and holds none.
    let engine = tampered(memory(), |sql: &str| {
        Ok(match sql {
            "PRAGMA integrity_check" => "SELECT iif(count(*) > 0, 'row 1 missing from index ' || min(name), 'ok') FROM sqlite_master WHERE type = 'index'",
            _ => sql,
        }
        .to_owned())
    });
    assert_says(
        &scratch(engine).unwrap_err(),
        FailureKind::Error,
        "the integrity check finds: row 1 missing from index",
    );
}

#[test]
fn an_unknown_error_is_listed_unless_the_engine_classifies_it() {
    struct Classified<E>(E, Option<ErrorClass>);
    impl<E: Engine> Engine for Classified<E> {
        fn dialect(&self) -> Dialect {
            self.0.dialect()
        }
        async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
            self.0.run(sql).await
        }
        fn classify(&self, error: &(dyn Error + 'static)) -> Option<ErrorClass> {
            self.1.filter(|_| error.to_string().contains("flux"))
        }
    }
    let run = |class| {
        scratch(Classified(
            answering(ON_EVERY_ROUTE, "flux 88: too fast"),
            class,
        ))
    };
    let listed = run(None).unwrap().warnings.join("\n");
    assert!(
        listed.contains("times, such as: flux 88: too fast") && listed.contains(ON_EVERY_ROUTE),
        "{listed}"
    );
    assert_eq!(run(Some(ErrorClass::Refused)).unwrap().warnings, [""; 0]);
    assert_says(
        &run(Some(ErrorClass::Internal)).unwrap_err(),
        FailureKind::Error,
        "ended in an error",
    );
    assert_says(
        &run(Some(ErrorClass::Crashed)).unwrap_err(),
        FailureKind::Error,
        "crashed the engine",
    );
}

#[test]
fn an_error_along_only_one_route_is_a_failure_unless_it_may_depend_on_the_plan() {
    let folder = tempfile::tempdir().unwrap();
    let stored = |cases, error| {
        let test = test(Relation::Not, cases).regressions(folder.path().join("t.txt"));
        test.try_run_async(async || Sql::scratch(answering(TRIGGER, error)).await)
    };
    for excuse in [
        "cannot convert 'a'",
        "Can't cast value 2147483648 to type Int32",
        "this join is not supported",
        "out of memory",
    ] {
        assert!(stored(20, excuse).unwrap().skipped > 0);
    }
    let failure = stored(20, "no field c0").unwrap_err();
    assert_says(
        &failure,
        FailureKind::Error,
        "the same query is answered via CASE",
    );
    assert_says(
        &stored(0, "no field c0").unwrap_err(),
        FailureKind::Error,
        "still fails",
    );

    // One that does not come again was the moment's.
    let mut has_failed = false;
    let passing = tampered(memory(), move |sql: &str| {
        match sql.contains(TRIGGER) && !std::mem::replace(&mut has_failed, true) {
            true => Err("try again".into()),
            false => Ok(sql.to_owned()),
        }
    });
    assert!(
        scratch(passing)
            .unwrap()
            .warnings
            .concat()
            .contains("try again")
    );
}

/// SQLite that answers nothing more once it has met the trigger.
fn mortal(deaths: &AtomicU32) -> impl Engine {
    let mut is_dead = false;
    tampered(memory(), move |sql: &str| {
        deaths.fetch_add((!is_dead && sql.contains(TRIGGER)).into(), Relaxed);
        is_dead |= sql.contains(TRIGGER);
        if is_dead {
            Err("broken pipe".into())
        } else {
            Ok(sql.to_owned())
        }
    })
}

#[test]
#[ignore = "slow, so .ci/run runs it"]
fn long_a_hunt_starts_a_dead_engine_again_and_reports_the_cause_once() {
    let (folder, deaths) = (tempfile::tempdir().unwrap(), AtomicU32::new(0));
    // A condition that has its own `NOT` would lose the trigger's parenthesis as it shrinks.
    let hunt = Hunt::new(Duration::MAX)
        .without("NOT")
        .cases(60)
        .threads(1)
        .seed(1)
        .relations([Relation::Not])
        .out(folder.path());
    let failure = hunt
        .run(async || Sql::scratch(mortal(&deaths)).await)
        .unwrap_err();
    assert_says(&failure, FailureKind::Error, "\n1 cause in");
    assert!(
        failure
            .to_string()
            .lines()
            .filter(|line| line.ends_with(';'))
            .count()
            <= 2
            && deaths.into_inner() > 2,
        "{failure}"
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert!(
        fs::read_to_string(folder.path().join("sqlite-001.json"))
            .unwrap()
            .contains(r#""kind": "crash""#)
    );
}

#[test]
fn an_engine_that_starts_again_by_itself_is_not_taken_for_the_old_one() {
    struct Restarting(Connection);
    impl Engine for Restarting {
        fn dialect(&self) -> Dialect {
            Dialect::Sqlite
        }
        async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
            if sql.contains(TRIGGER) {
                self.0 = memory();
                return Err("the worker exited".into());
            }
            self.0.run(sql).await
        }
    }
    assert_says(
        &scratch(Restarting(memory())).unwrap_err(),
        FailureKind::Error,
        "lost its tables: the worker exited",
    );
}

#[test]
fn an_engine_that_stays_dead_leaves_what_was_in_flight() {
    let failure = scratch(mortal(&AtomicU32::new(0))).unwrap_err();
    for words in [
        "no longer answers: broken pipe",
        "stayed dead",
        "TABLE t0",
        TRIGGER,
    ] {
        assert_says(&failure, FailureKind::Error, words);
    }
}

#[test]
fn a_failure_is_stored_before_it_is_shrunk_and_keeps_its_set_up_if_the_engine_dies() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("t.001.json");
    let dying = tampered(super::faulty(memory(), &Relation::Count), |sql: &str| {
        if file.exists() {
            Err("gone".into())
        } else {
            Ok(sql.to_owned())
        }
    });
    let stored = |cases| test(Relation::Count, cases).regressions(folder.path().join("t.txt"));
    assert_says(
        &stored(50)
            .try_run_async(async || Sql::scratch(dying).await)
            .unwrap_err(),
        FailureKind::Violation,
        "TABLE t0",
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    // The file holds the case itself, so it needs no search.
    let again = stored(0)
        .try_run_async(async || Sql::scratch(super::faulty(memory(), &Relation::Count)).await);
    assert_says(
        &again.unwrap_err(),
        FailureKind::Violation,
        "t.001.json still fails",
    );
    assert_eq!(
        stored(0)
            .try_run_async(async || Sql::scratch(memory()).await)
            .unwrap()
            .effective,
        1
    );
}

#[test]
fn a_panic_anywhere_is_reported_and_the_tables_are_still_removed() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        let db = Connection::open(folder.path().join("scratch.db")).unwrap();
        db.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
            .unwrap();
        db
    };
    for (trigger, always) in [
        ("SELECT t0.k FROM t0", true),
        (" GLOB ", true),
        (TRIGGER, true),
        ("DROP TABLE t1", false),
    ] {
        let has_panicked = AtomicBool::new(false);
        let engine = tampered(open(), |sql: &str| {
            assert!(
                !sql.contains(trigger) || has_panicked.swap(true, Relaxed) && !always,
                "oops"
            );
            Ok(sql.to_owned())
        });
        assert_says(&scratch(engine).unwrap_err(), FailureKind::Panic, "oops");
        assert_eq!(
            open().query_row("SELECT count(*) FROM sqlite_master", [], |row| row.get(0)),
            Ok(0),
            "{trigger}"
        );
    }
}

fn sample(tamper: impl FnMut(&str) -> Result<String>) -> Failure {
    let db = memory();
    db.execute_batch("CREATE TABLE t(a); INSERT INTO t VALUES ('x'), ('y'), (NULL)")
        .unwrap();
    test(Relation::Not, 200)
        .try_run_async(async || Sql::sample(tampered(db, tamper), "t").await)
        .unwrap_err()
}

#[test]
fn on_existing_data_damage_and_panics_are_failures_but_a_lost_connection_is_not() {
    for trigger in [TRIGGER, " LIKE ", "count(*)"] {
        let damaged = sample(|sql| {
            if sql.contains(trigger) {
                Err("database disk image is malformed".into())
            } else {
                Ok(sql.to_owned())
            }
        });
        assert_says(&damaged, FailureKind::Error, trigger);
    }
    let panicking = sample(|sql| {
        if sql.contains(TRIGGER) {
            panic!("oops")
        } else {
            Ok(sql.to_owned())
        }
    });
    assert_says(&panicking, FailureKind::Panic, "oops");

    let mut is_gone = false;
    let lost = sample(|sql| {
        is_gone |= sql.contains(TRIGGER);
        if is_gone {
            Err("broken pipe".into())
        } else {
            Ok(sql.to_owned())
        }
    });
    assert_says(&lost, FailureKind::NotChecked, "broken pipe");
}

#[test]
fn a_connection_that_cannot_be_made_read_only_is_not_used() {
    let failure = sample(|sql| {
        if sql.contains("query_only") {
            Err("not allowed".into())
        } else {
            Ok(sql.to_owned())
        }
    });
    assert_says(
        &failure,
        FailureKind::NotChecked,
        "not safe to go on without `PRAGMA query_only = ON`",
    );
}
