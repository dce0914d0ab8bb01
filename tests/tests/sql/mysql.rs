//! These need a server, named by `MYSQL_URL`.

use query_integrity::sql::{Engine, MySql};
use query_integrity::{Relation, Result, Sql};

use super::{tampered, test};

/// The server, given `wrong` wherever a statement about `t0` has `right`.
async fn replacing(right: &'static str, wrong: &'static str) -> Result<impl Engine> {
    let url = std::env::var("MYSQL_URL").map_err(|_| "MYSQL_URL must name a server")?;
    Ok(tampered(MySql::connect(&url).await?, move |sql: &str| {
        Ok(sql.replace(right, if sql.contains("t0") { wrong } else { right }))
    }))
}

#[test]
fn its_own_routes_and_its_writes_each_catch_a_fault() {
    for (relation, right, wrong, shown) in [
        (
            Relation::Routes,
            "USE INDEX () WHERE (",
            "USE INDEX () WHERE NOT (",
            "via USE INDEX ()",
        ),
        (
            Relation::Writes,
            "WHERE k IN (SELECT k FROM found)",
            "",
            "DROP TABLE found",
        ),
    ] {
        let failure = test(relation, 20)
            .try_run_async(async || Sql::scratch(replacing(right, wrong).await?).await)
            .expect_err(right);
        assert!(failure.to_string().contains(shown), "{failure}");
    }
}

#[test]
fn an_existing_table_is_refused() {
    let failure = test(Relation::Not, 1)
        .try_run_async(async || Sql::sample(replacing("", "").await?, "orders").await)
        .unwrap_err();
    assert!(
        failure.to_string().contains("an existing MySQL"),
        "{failure}"
    );
}
