//! These need a server, named by `POSTGRES_URL`. They create only temporary objects.

use std::time::Duration;

use query_integrity::{FailureKind, Hunt, Relation, Result, Sql};
use tokio_postgres::{Client, NoTls};

use super::{OF_STATEMENTS, RELATIONS, faulty, tampered, test};

const SHOP: &str = r#"
    CREATE TEMP TABLE "Orders" AS SELECT i AS id, (ARRAY['ann', 'it''s', E'a\\b\n', NULL])[i % 4 + 1] AS "the customer",
        nullif(i % 7, 3) / 10::real AS total, i % 2 = 0 AS paid, DATE '2020-01-01' + i % 9 AS day, ARRAY[i % 3, i % 5] AS tags,
        json_build_object('n', i % 3) AS plain, jsonb_build_object('n', i % 3) AS doc, point(i % 2, 1) AS place,
        md5(i::text)::uuid AS token, (i % 4)::money AS tip FROM generate_series(1, 60) AS i;
    ALTER TABLE "Orders" ADD PRIMARY KEY (day, id);
    CREATE INDEX ON "Orders"(lower("the customer") DESC, total) WHERE paid;
    CREATE INDEX ON "Orders" USING gin (tags);
    CREATE TEMP VIEW repeats AS SELECT "the customer", plain, place FROM "Orders";
    CREATE TEMP TABLE parent(id INT PRIMARY KEY, n INT);
    CREATE TEMP TABLE child() INHERITS (parent);
    INSERT INTO parent VALUES (1, 1), (2, 2);
    INSERT INTO child VALUES (1, 2), (2, NULL);
"#;

async fn connect(setup: &str) -> Result<Client> {
    let url = std::env::var("POSTGRES_URL").map_err(|_| "POSTGRES_URL must name a server")?;
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    client.batch_execute(setup).await?;
    Ok(client)
}

#[test]
fn has_every_form_and_few_checks_are_skipped() {
    for relation in RELATIONS.into_iter().chain(OF_STATEMENTS) {
        let summary = test(relation, 8)
            .try_run_async(async || Sql::scratch(connect("").await?).await)
            .unwrap();
        // What older servers lack.
        assert!(
            summary
                .warnings
                .iter()
                .all(|warning| warning.ends_with("VIRTUAL`") && !warning.contains(';')),
            "{summary:?}"
        );
        assert!(summary.skipped * 5 < summary.checks, "{summary:?}");
    }
}

#[test]
fn tables_of_every_shape_pass() {
    for table in ["Orders", "repeats", "pg_temp.PARENT"] {
        for relation in RELATIONS {
            let summary = test(relation, 60)
                .try_run_async(async || Sql::sample(connect(SHOP).await?, table).await)
                .unwrap();
            assert_eq!((summary.skipped, summary.effective), (0, 60), "{table}");
        }
    }
}

#[test]
fn each_relation_catches_a_fault_in_both_subjects() {
    for relation in RELATIONS {
        let engine = async |setup| connect(setup).await.map(|client| faulty(client, &relation));
        let failures = [
            test(relation.clone(), 256)
                .try_run_async(async || Sql::sample(engine(SHOP).await?, "repeats").await),
            test(relation.clone(), 50)
                .try_run_async(async || Sql::scratch(engine("").await?).await),
        ];
        for failure in failures.map(Result::unwrap_err) {
            assert_eq!(failure.kind(), FailureKind::Violation, "{failure}");
        }
    }
}

#[test]
fn a_safety_setting_that_cannot_be_made_is_an_error() {
    for (setting, is_scratch) in [
        ("search_path", true),
        ("statement_timeout", true),
        ("statement_timeout", false),
        ("READ ONLY", false),
    ] {
        let refuse = |sql: &str| {
            if sql.contains(setting) {
                Err("not through this pooler".into())
            } else {
                Ok(sql.to_owned())
            }
        };
        let engine = async || {
            connect(SHOP)
                .await
                .map(|client| super::tampered(client, refuse))
        };
        let test = test(RELATIONS[0].clone(), 1);
        let failure = match is_scratch {
            true => test.try_run_async(async || Sql::scratch(engine().await?).await),
            false => test.try_run_async(async || Sql::sample(engine().await?, "Orders").await),
        };
        let failure = failure.unwrap_err().to_string();
        assert!(
            failure.contains("not safe to go on without") && failure.contains(setting),
            "{failure}"
        );
    }
}

#[test]
fn a_reference_whose_floats_are_narrower_raises_no_alarm() {
    let hunt = Hunt::new(Duration::MAX).cases(60).threads(1).seed(1);
    let summary = hunt.relations([Relation::Values]).run(async || {
        let narrow = |sql: &str| Ok(sql.replace(" FLOAT", " FLOAT4"));
        Sql::scratch_with_reference(connect("").await?, tampered(connect("").await?, narrow)).await
    });
    let warnings = summary.unwrap().warnings.join("\n");
    assert!(
        warnings.contains("the width of FLOAT") && !warnings.contains("multiple assignments"),
        "{warnings}"
    );
}
