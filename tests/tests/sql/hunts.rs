//! What a hunt is told to leave alone, and what it writes.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use query_integrity::sql::{Dialect, Engine, Value};
use query_integrity::{Failure, Hunt, Relation, Sql, Summary};

use super::{memory, tampered};

/// Hunts in an engine that negates `GLOB`, except along two of the routes.
fn hunt(configure: impl Fn(Hunt) -> Hunt) -> Result<Summary, Failure> {
    configure(in_cases(40, Relation::Routes).without("R*Tree")).run(async || {
        Sql::scratch(tampered(memory(), |sql: &str| Ok(with_glob_negated(sql)))).await
    })
}

/// A fault that is planted in the text would show along the equivalent expressions in many more forms.
fn in_cases(cases: u64, relation: Relation) -> Hunt {
    Hunt::new(Duration::MAX)
        .without("equivalent expressions")
        .cases(cases)
        .threads(1)
        .seed(1)
        .relations([relation])
}

fn with_glob_negated(sql: &str) -> String {
    let is_spared = !sql.starts_with("SELECT ") || sql.contains("CASE") || sql.contains("IS TRUE");
    match is_spared {
        true => sql.to_owned(),
        false => (sql.replace(" GLOB ", " NOT GLOB ")).replace(" NOT NOT GLOB ", " GLOB "),
    }
}

fn files(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn a_known_cause_is_counted_under_another_seed() {
    let [found, again] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    // In an outer join or a view, or against a second route, the fault counts as another cause.
    let inner = |hunt| {
        [
            "LEFT JOIN",
            "RIGHT JOIN",
            "FULL JOIN",
            "view",
            "subquery in FROM",
            "IS TRUE",
        ]
        .into_iter()
        .fold(hunt, Hunt::without)
    };
    let report = hunt(|hunt| inner(hunt).out(found.path()))
        .unwrap_err()
        .to_string();
    assert!(
        report.contains("GLOB") && report.contains("distinct plans"),
        "{report}"
    );

    let summary = hunt(|hunt| {
        inner(hunt)
            .seed(2)
            .known(found.path())
            .out(again.path())
            .keep_repeats()
    })
    .unwrap();
    assert!(summary.repeats > 0 && summary.cases == 40, "{summary:?}");
    let kept = fs::read_dir(again.path().join("repeats")).unwrap();
    assert_eq!(
        kept.map(|folder| files(&folder.unwrap().path()))
            .sum::<usize>() as u64,
        summary.repeats
    );
    assert_eq!(files(again.path()), 1);
}

#[test]
#[ignore = "slow, so .ci/run runs it"]
fn long_an_older_finding_is_known_by_its_traits_or_named_as_of_no_use() {
    let old = tempfile::tempdir().unwrap();
    let with = |traits: &str| {
        let finding = format!(
            r#"{{"format": 1, "engine": "sqlite", "relation": "routes", "setup": [], "queries": [] {traits}}}"#
        );
        fs::write(
            old.path().join("old.JSON"),
            format!("\u{feff}{finding}\r\n"),
        )
        .unwrap();
        hunt(|hunt| hunt.known(old.path()))
    };
    // The bug shows against two routes, each with a feature of its own.
    let other = r#"{"engine": "sqlite", "relation": "routes", "setup": [], "queries": [], "traits": ["GLOB", "IS TRUE"]}"#;
    fs::write(old.path().join("other.json"), other).unwrap();
    assert!(
        with(r#", "traits": ["CASE", "LIKE", "one table"]"#)
            .unwrap()
            .repeats
            > 0
    );
    for (traits, reason) in [
        ("", "it lists no `traits`"),
        (
            r#", "traits": ["a comparison with an integer key"]"#,
            "its trait `a comparison with an integer key` is no feature",
        ),
    ] {
        let report = with(traits).unwrap_err().to_string();
        assert!(
            report.contains(&format!("old.JSON is not taken as known, because {reason}")),
            "{report}"
        );
    }
    // It says nothing, so it explains nothing.
    assert!(
        with(r#", "traits": []"#)
            .unwrap_err()
            .to_string()
            .contains("GLOB")
    );
    assert!(
        with(",")
            .unwrap_err()
            .to_string()
            .contains("old.JSON: not a finding")
    );
}

/// SQLite that dies in a negated query with any of `words`.
fn dying_at(words: &'static [&str]) -> impl Engine {
    let mut is_dead = false;
    tampered(memory(), move |sql: &str| {
        let negated = sql.split_once(" WHERE NOT (").unwrap_or_default().1;
        is_dead |= words.iter().any(|word| negated.contains(word));
        if is_dead {
            Err("broken pipe".into())
        } else {
            Ok(sql.to_owned())
        }
    })
}

#[test]
#[ignore = "slow, so .ci/run runs it"]
fn long_one_known_crash_does_not_mute_another() {
    let known = tempfile::tempdir().unwrap();
    let hunt = || in_cases(40, Relation::Not);
    let first = hunt()
        .out(known.path())
        .run(async || Sql::scratch(dying_at(&[" GLOB "])).await);
    assert!(first.unwrap_err().to_string().contains("it takes: GLOB"));

    let both = async || Sql::scratch(dying_at(&[" GLOB ", " COLLATE "])).await;
    let report = hunt()
        .known(known.path())
        .run(both)
        .unwrap_err()
        .to_string();
    assert!(
        report.contains("it takes: COLLATE") && !report.contains("it takes: GLOB"),
        "{report}"
    );
}

#[test]
#[ignore = "slow, so .ci/run runs it"]
fn long_a_bug_in_glob_is_avoided_and_like_is_not() {
    let drawn = |is_known: bool| {
        let known = tempfile::tempdir().unwrap();
        if is_known {
            let finding = r#"{"engine": "sqlite", "relation": "routes", "setup": [], "queries": [], "traits": ["GLOB", "CASE"]}"#;
            fs::write(known.path().join("glob.json"), finding).unwrap();
        }
        let counts = [" GLOB ", " LIKE "].map(|word| (word, AtomicUsize::new(0)));
        let engine = async || {
            let counting = tampered(memory(), |sql: &str| {
                // One condition of a join or a view would be counted with every query of its case.
                let condition = sql
                    .strip_prefix("SELECT t0.k FROM t0 WHERE ")
                    .unwrap_or_default();
                for (word, count) in &counts {
                    count.fetch_add(condition.contains(word).into(), Ordering::Relaxed);
                }
                Ok(sql.to_owned())
            });
            Sql::scratch(counting).await
        };
        // The bundled SQLite has bugs, so there may well be findings.
        let hunt = in_cases(200, Relation::Not).without("R*Tree");
        let _ = hunt.known(known.path()).run(engine);
        counts.map(|(_, count)| count.into_inner())
    };
    let ([globs, likes], [globs_now, likes_now]) = (drawn(false), drawn(true));
    assert!(
        globs_now * 2 < globs && likes_now * 3 > likes * 2,
        "{globs} {likes} {globs_now} {likes_now}"
    );
}

#[test]
fn the_plain_copy_renames_only_names() {
    let copies = AtomicUsize::new(0);
    let engine = async || {
        let counting = tampered(memory(), |sql: &str| {
            let is_a_copy =
                sql.starts_with("CREATE VIRTUAL TABLE p") && sql.contains("USING rtree_i32(");
            copies.fetch_add(is_a_copy.into(), Ordering::Relaxed);
            Ok(sql.to_owned())
        });
        Sql::scratch(counting).await
    };
    // The bundled SQLite has bugs in such tables, so there may well be findings.
    let makes_one = |seed| {
        let _ = in_cases(10, Relation::Values).seed(seed).run(engine);
        copies.load(Ordering::Relaxed) > 0
    };
    assert!((1..=30).any(makes_one));
}

#[test]
fn an_engine_that_only_borrows_the_dialect_needs_none_of_its_settings() {
    struct Borrower(rusqlite::Connection);
    impl Engine for Borrower {
        fn dialect(&self) -> Dialect {
            Dialect::Postgres
        }
        async fn run(&mut self, sql: &str) -> query_integrity::Result<Vec<Vec<Value>>> {
            self.0
                .run(if sql == "SHOW server_version" {
                    "SELECT '8.2.23'"
                } else {
                    sql
                })
                .await
        }
    }
    let summary =
        in_cases(10, Relation::Count).run(async || Sql::scratch(Borrower(memory())).await);
    assert!(summary.unwrap().effective > 0);
}

#[test]
fn a_feature_that_is_left_out_never_reaches_the_engine() {
    let engine = async || {
        let strict = tampered(memory(), |sql: &str| {
            assert!(!sql.contains("GLOB") && !sql.contains("FULL JOIN"), "{sql}");
            Ok(sql.to_owned())
        });
        Sql::scratch(strict).await
    };
    let hunt = || in_cases(50, Relation::Count);
    hunt()
        .without("glob")
        .without("FULL JOIN")
        .run(engine)
        .unwrap();
    assert!(
        hunt()
            .without("glob")
            .run(engine)
            .unwrap_err()
            .to_string()
            .contains("FULL JOIN")
    );
    let mistake = hunt().without("globe").run(engine).unwrap_err().to_string();
    assert!(
        mistake.contains("no feature `globe`") && mistake.contains(", GLOB, "),
        "{mistake}"
    );
}

#[test]
fn an_engine_that_is_stuck_is_started_again_but_not_for_ever() {
    let (starts, counts_after_a_restart) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let engine = async || {
        let start = starts.fetch_add(1, Ordering::Relaxed);
        // The first needs enough statements to get through the probe.
        let mut left = [5000_usize, 500].get(start).copied().unwrap_or(0);
        let counts = &counts_after_a_restart;
        Sql::scratch(tampered(memory(), move |sql: &str| {
            left = left.saturating_sub(1);
            if left == 0 && sql.starts_with("CREATE ") {
                return Err("the schema is stuck".into());
            }
            if start > 0 && sql.starts_with("SELECT count(*)") {
                counts.fetch_add(1, Ordering::Relaxed);
            }
            Ok(sql.to_owned())
        }))
        .await
    };
    let hunt = Hunt::new(Duration::from_secs(600)).threads(1).seed(1);
    let failure = hunt
        .relations([Relation::Count])
        .run(engine)
        .unwrap_err()
        .to_string();
    assert!(
        failure.contains("cases in a row: the schema is stuck"),
        "{failure}"
    );
    assert!(counts_after_a_restart.into_inner() > 0);
}

#[cfg(feature = "sqllogictest")]
#[test]
fn the_sqllogictest_file_fails_on_the_engine_and_passes_once_that_is_fixed() {
    use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

    struct Driver(rusqlite::Connection, fn(&str) -> String);

    impl DB for Driver {
        type Error = rusqlite::Error;
        type ColumnType = DefaultColumnType;

        fn run(&mut self, sql: &str) -> rusqlite::Result<DBOutput<DefaultColumnType>> {
            let mut statement = self.0.prepare(&self.1(sql))?;
            let rows =
                statement.query_map([], |row| Ok(vec![row.get::<_, i64>(0)?.to_string()]))?;
            Ok(DBOutput::Rows {
                types: vec![DefaultColumnType::Integer],
                rows: rows.collect::<Result<_, _>>()?,
            })
        }
    }

    // Only one route is wrong, so the others tell the right answer.
    fn wrong_in_case(sql: &str) -> String {
        sql.replace("THEN 1 ELSE 0 END = 1", "THEN 1 ELSE 1 END = 1")
    }
    let found = tempfile::tempdir().unwrap();
    let engine =
        async || Sql::scratch(tampered(memory(), |sql: &str| Ok(wrong_in_case(sql)))).await;
    let hunt = in_cases(3, Relation::Routes).out(found.path()).slt();
    hunt.run(engine).unwrap_err();
    let file = found.path().join("sqlite-001.slt");
    let run = |change: fn(&str) -> String| {
        Runner::new(move || async move { Ok(Driver(memory(), change)) }).run_file(&file)
    };
    assert!(
        run(wrong_in_case)
            .unwrap_err()
            .to_string()
            .contains("mismatch")
    );
    run(str::to_owned).unwrap();
}

#[test]
fn routes_that_share_a_wrong_join_do_not_vote_it_right() {
    let losing_rows = |sql: &str| match sql.contains(" ON CASE WHEN ") {
        true => Ok(sql.to_owned()),
        false => Ok(sql.replace(" LEFT JOIN ", " JOIN ")),
    };
    let found = tempfile::tempdir().unwrap();
    let hunt = in_cases(30, Relation::Routes).without("R*Tree");
    let engine = async || Sql::scratch(tampered(memory(), losing_rows)).await;
    hunt.out(found.path()).run(engine).unwrap_err();
    assert!(files(found.path()) > 0);
    for file in fs::read_dir(found.path()).unwrap() {
        let finding = fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(!finding.contains(r#""right": 0"#), "{finding}");
    }
}

#[test]
fn a_route_that_is_always_wrong_is_reported_and_not_left_out() {
    let wrong = |sql: &str| Ok(sql.replace(") IS TRUE", ") IS NOT TRUE"));
    let engine = async || Sql::scratch(tampered(memory(), wrong)).await;
    let report = in_cases(3, Relation::Routes).run(engine).unwrap_err();
    assert!(report.to_string().contains("via IS TRUE"), "{report}");
}

#[test]
#[ignore = "slow, so .ci/run runs it"]
fn long_an_engine_that_keeps_to_types_is_seldom_sent_a_text_for_a_number() {
    let mixed = |keeps_to_types: bool| {
        let count = AtomicUsize::new(0);
        let engine = async || {
            Sql::scratch(tampered(memory(), |sql: &str| {
                if keeps_to_types && sql.ends_with("WHERE k = 'a'") {
                    return Err("cannot convert 'a'".into());
                }
                // The key is always an integer.
                let is_mixed = ["=", "<", ">"].map(|sign| sql.contains(&format!(".k {sign} '")));
                count.fetch_add(is_mixed.contains(&true).into(), Ordering::Relaxed);
                Ok(sql.to_owned())
            }))
            .await
        };
        // The bundled SQLite has bugs, so there may well be findings.
        let _ = in_cases(120, Relation::Not).without("R*Tree").run(engine);
        count.into_inner()
    };
    let (usually, now) = (mixed(false), mixed(true));
    assert!(now * 4 < usually, "{now} of {usually}");
}

#[test]
#[ignore = "slow, so .ci/run runs it"]
fn long_a_combination_that_is_always_refused_is_soon_drawn_less() {
    // The probe tries a form alone, and along no route, so it meets neither of these.
    let refusals: [fn(&str) -> bool; 2] = [
        |sql| sql.contains("WHERE CASE WHEN") && sql.contains(" LIKE "),
        |sql| sql.contains("LEFT JOIN t1") && !sql.starts_with("CREATE"),
    ];
    for is_refused in refusals {
        let sent = std::sync::Mutex::new(Vec::new());
        let hunt = |refuses: bool| {
            let engine = async || {
                Sql::scratch(tampered(memory(), |sql: &str| {
                    sent.lock().unwrap().push(is_refused(sql));
                    match refuses && is_refused(sql) {
                        true => Err("syntax error".into()),
                        false => Ok(sql.to_owned()),
                    }
                }))
                .await
            };
            // The bundled SQLite has bugs, so there may well be findings.
            let _ = in_cases(50, Relation::Routes).without("R*Tree").run(engine);
            let sent = std::mem::take(&mut *sent.lock().unwrap());
            sent.into_iter().filter(|is_refused| *is_refused).count()
        };
        let (usually, refused) = (hunt(false), hunt(true));
        assert!(
            refused > 0 && refused * 2 < usually,
            "{refused} of {usually}"
        );
    }
}
