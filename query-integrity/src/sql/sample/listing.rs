//! What the command asks of a database before it checks any table.

use crate::engine::{Contents, Object, ObjectKind};
use crate::sql::connection::{Connection, Owner};
use crate::sql::{Engine, Value};
use crate::subject::Fault;

pub(crate) async fn contents(engine: impl Engine) -> Result<Contents, Fault> {
    let mut connection = Connection::new(engine, Owner::User);
    connection.reset().await?;
    let rows = connection
        .ask(connection.dialect.existing().listing)
        .await?;
    let object = |row: Vec<Value>| {
        let [name, is_default, kind, is_foreign, others @ ..] = &row[..] else {
            return None;
        };
        let others = others.iter().filter(|other| **other != Value::Null);
        Some(Object {
            name: name.text().to_owned(),
            other_names: others.map(|other| other.text().to_owned()).collect(),
            ignores_case: true,
            is_default: is_default.integer() == Some(1),
            kind: match kind.text() {
                "view" => ObjectKind::View,
                "catalogue" => ObjectKind::Catalogue,
                _ => ObjectKind::Table,
            },
            is_foreign: is_foreign.integer() == Some(1),
            member: None,
        })
    };
    Ok(Contents {
        objects: rows.into_iter().filter_map(object).collect(),
        unreached: Vec::new(),
        kinds: "table or view",
        database: "the database".to_owned(),
        blocks_writers: super::blocks_writers(&mut connection).await,
    })
}
