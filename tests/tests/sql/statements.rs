//! The relations for whole statements, and what they ask of an engine.

use std::time::Duration;

use query_integrity::sql::{Dialect, Engine, Setting, Value};
use query_integrity::{FailureKind, Hunt, Relation, Result, Sql, Subject, metamorphic};
use rusqlite::Connection;

use super::{OF_STATEMENTS, memory, replacing, tampered, test};

#[test]
fn sqlite_passes_and_few_checks_are_skipped() {
    for relation in OF_STATEMENTS {
        let summary = test(relation, 10)
            .try_run_async(async || Sql::scratch(memory()).await)
            .unwrap();
        assert_eq!(summary.warnings, [""; 0]);
        assert!(summary.effective * 3 > summary.checks, "{summary:?}");
    }
}

#[metamorphic(order, cases = 20)]
#[should_panic(expected = "ORDER BY 1 DESC")]
async fn annotated() -> Result<impl Subject> {
    Sql::scratch(replacing("AS q ORDER BY 1 DESC", "AS q ORDER BY 1")).await
}

#[test]
fn each_kind_of_check_catches_a_fault_and_reports_a_script() {
    for (relation, right, wrong, shown) in [
        (
            Relation::Values,
            "SELECT t0.k, ",
            "SELECT t0.k * 1.0, ",
            "via a",
        ),
        (
            Relation::Values,
            "row_number() OVER (ORDER BY t0",
            "rank() OVER (PARTITION BY t0.k ORDER BY t0",
            "row_number()",
        ),
        (
            Relation::Groups,
            "SELECT sum(n) FROM",
            "SELECT max(n) FROM",
            "via a rewrite",
        ),
        (
            Relation::Groups,
            "SELECT DISTINCT t0.",
            "SELECT t0.",
            "DISTINCT",
        ),
        (Relation::Order, " LIMIT 1 OFFSET 1", " LIMIT 1", ""),
        (
            Relation::Writes,
            "WHERE k IN (SELECT k FROM found)",
            "",
            "via a rewrite",
        ),
        (
            Relation::Writes,
            " RETURNING k, ",
            " RETURNING -k, ",
            "RETURNING",
        ),
        (
            Relation::Writes,
            "UPDATE t0 SET",
            "UPDATE OR FAIL t0 SET",
            "after a refused write",
        ),
        (
            Relation::Writes,
            "REPLACE INTO t0",
            "INSERT OR IGNORE INTO t0",
            "via a plain copy",
        ),
    ] {
        // The plain copy's tables have other names, so its statements stay right.
        let engine = tampered(memory(), move |sql: &str| {
            Ok(if sql.contains("t0") {
                sql.replace(right, wrong)
            } else {
                sql.to_owned()
            })
        });
        let failure = test(relation, 400)
            .try_run_async(async || Sql::scratch(engine).await)
            .expect_err(wrong);
        let report = failure.to_string();
        assert!(
            failure.kind() == FailureKind::Violation && report.contains(shown),
            "{report}"
        );
        assert!(
            report
                .lines()
                .filter(|line| line.starts_with("CREATE"))
                .count()
                <= 6,
            "{report}"
        );
    }
}

#[test]
fn a_rollback_that_keeps_a_delete_is_caught() {
    let mut has_deleted = false;
    let engine = tampered(memory(), move |sql: &str| {
        let keeps = has_deleted && sql == "ROLLBACK";
        has_deleted = sql.starts_with("DELETE") && !sql.contains("found");
        Ok(if keeps { "COMMIT" } else { sql }.to_owned())
    });
    let failure = test(Relation::Writes, 50)
        .try_run_async(async || Sql::scratch(engine).await)
        .unwrap_err();
    assert!(
        failure.to_string().contains("after a rollback"),
        "{failure}"
    );
}

/// SQLite without transactions, or else with those in which no table can be made.
fn without_rollback(has_transactions: bool, tamper: fn(&str) -> String) -> impl Engine {
    let mut is_open = false;
    tampered(memory(), move |sql: &str| {
        if sql == "BEGIN" && !has_transactions || is_open && sql.starts_with("CREATE") {
            return Err("not with transactions".into());
        }
        is_open = sql == "BEGIN" || is_open && sql != "ROLLBACK";
        Ok(tamper(sql))
    })
}

#[test]
fn writes_that_no_rollback_takes_back_are_checked_by_loading_again() {
    for has_transactions in [false, true] {
        let run = |tamper| {
            let engine = without_rollback(has_transactions, tamper);
            test(Relation::Writes, 10).try_run_async(async || Sql::scratch(engine).await)
        };
        let summary = run(str::to_owned).unwrap();
        assert!(summary.effective * 3 > summary.checks, "{summary:?}");

        let failure = run(|sql| sql.replace("WHERE k IN (SELECT k FROM found)", "")).unwrap_err();
        let report = failure.to_string();
        assert!(
            failure.kind() == FailureKind::Violation && report.contains("DROP TABLE found"),
            "{report}"
        );
        memory().execute_batch(&report).unwrap();
    }
}

/// An engine as the first release allowed it.
struct OneInteger(Connection);

impl Engine for OneInteger {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        let first = |row: Vec<Value>| match row[0] {
            Value::Integer(integer) => vec![Value::Integer(integer)],
            _ => vec![Value::Null],
        };
        Ok(self.0.run(sql).await?.into_iter().map(first).collect())
    }
}

#[test]
fn an_engine_that_gives_only_one_column_is_refused() {
    let run =
        test(Relation::Routes, 5).try_run_async(async || Sql::scratch(OneInteger(memory())).await);
    let failure = run.unwrap_err();
    assert!(
        failure.kind() == FailureKind::NotChecked
            && failure.to_string().contains("must return whole rows"),
        "{failure}"
    );
}

#[test]
fn a_constraint_that_is_not_enforced_is_not_relied_on() {
    let mut has_probed = false;
    let engine = tampered(memory(), move |sql: &str| {
        has_probed |= sql.contains("CHECK (k > 0)");
        assert!(!has_probed || !sql.contains("UNIQUE"), "{sql}");
        Ok(sql.replace(" UNIQUE", ""))
    });
    let warnings = test(Relation::Routes, 20)
        .try_run_async(async || Sql::scratch(engine).await)
        .unwrap()
        .warnings;
    assert!(
        warnings
            .iter()
            .any(|warning| warning.contains("does not enforce them: UNIQUE INDEX; UNIQUE")),
        "{warnings:?}"
    );
}

#[test]
fn only_a_reference_sees_an_engine_that_is_always_wrong_in_one_way() {
    let wrong = || replacing(" >= ", " > ");
    test(Relation::Partition, 20)
        .try_run_async(async || Sql::scratch(wrong()).await)
        .unwrap();
    let failure = test(Relation::Partition, 20)
        .try_run_async(async || Sql::scratch_with_reference(wrong(), memory()).await)
        .unwrap_err();
    assert!(
        failure.kind() == FailureKind::Violation
            && failure.to_string().contains("on the reference"),
        "{failure}"
    );
}

#[test]
#[ignore = "slow, so .ci/run runs it"]
fn long_restated_expressions_see_a_form_that_is_wrong_along_every_plan() {
    for (right, wrong, route) in [
        (" NOT BETWEEN ", " BETWEEN ", "via equivalent expressions"),
        // As if its optimiser lost a subquery's filter.
        (
            " AS s WHERE s.",
            " AS s WHERE 1 OR s.",
            "via each test in CASE",
        ),
        (
            " AS SELECT s.k FROM ",
            " AS SELECT -s.k FROM ",
            "via stored parts",
        ),
    ] {
        let finds_it = |seed| {
            let hunt = Hunt::new(Duration::MAX).cases(20).threads(1).seed(seed);
            // Joins and views make a case slow, and these faults need neither.
            let slow = [
                "join",
                "LEFT JOIN",
                "RIGHT JOIN",
                "FULL JOIN",
                "view",
                "subquery in FROM",
            ];
            let hunted = (slow
                .into_iter()
                .fold(hunt, Hunt::without)
                .relations([Relation::Routes]))
            .run(async || Sql::scratch(replacing(right, wrong)).await);
            hunted.is_err_and(|report| report.to_string().contains(route))
        };
        assert!((1..=30).any(finds_it), "{route}");
    }
}

#[test]
fn what_only_one_engine_accepts_is_listed_and_is_no_failure() {
    let reference = tampered(
        memory(),
        |sql: &str| Ok(sql.replace(" BETWEEN ", " AMONG ")),
    );
    let summary = test(Relation::Values, 10)
        .try_run_async(async || Sql::scratch_with_reference(memory(), reference).await)
        .unwrap();
    assert!(
        summary
            .warnings
            .concat()
            .contains("only the reference refuses"),
        "{summary:?}"
    );
}

/// Its setting changes which rows `LIKE` finds, as no setting may.
struct WithSetting(Connection);

impl Engine for WithSetting {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        self.0.run(sql).await
    }

    fn settings(&self) -> Vec<Setting> {
        vec![Setting::new(
            "strict LIKE",
            "PRAGMA case_sensitive_like = ON",
            "PRAGMA case_sensitive_like = OFF",
        )]
    }
}

#[test]
#[ignore = "slow, so .ci/run runs it"]
fn long_an_engines_own_setting_is_a_route() {
    let failure = test(Relation::Routes, 2000)
        .try_run_async(async || Sql::scratch(WithSetting(memory())).await)
        .unwrap_err();
    assert!(failure.to_string().contains("via strict LIKE"), "{failure}");
}
