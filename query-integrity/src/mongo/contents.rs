//! What the command asks of a database before it checks any collection.

use mongodb::bson::{Document, doc};
use mongodb::{Client, Database};

use super::server::Server;
use crate::engine::{Contents, Object, ObjectKind};
use crate::subject::Fault;

/// The collections and views that the user has some right on.
pub(crate) async fn contents(database: Database) -> Result<Contents, Fault> {
    let server = Server::new(database.clone(), database.selection_criteria());
    let list = doc! { "listCollections": 1, "nameOnly": true, "authorizedCollections": true };
    let listed = server.documents(list).await?;
    let object = |entry: &Document| {
        let name = entry.get_str("name").ok()?;
        Some(Object {
            name: name.to_owned(),
            is_default: !name.starts_with("system."),
            kind: match entry.get_str("type") {
                Ok("view") => ObjectKind::View,
                _ => ObjectKind::Table,
            },
            ..Object::default()
        })
    };
    let mut objects = Vec::from_iter(listed.iter().filter_map(object));
    if objects.is_empty() {
        // A user with no right at all is shown nothing, and this tells them why.
        server.command(doc! { "dbStats": 1 }).await?;
    }
    objects.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Contents {
        objects,
        unreached: Vec::new(),
        kinds: "collection",
        database: format!("the database `{}`", database.name()),
        blocks_writers: false,
    })
}

pub(crate) async fn ping(client: &Client) -> Result<(), Fault> {
    let server = Server::new(client.database("admin"), client.selection_criteria());
    server.command(doc! { "ping": 1 }).await.map(drop)
}

/// Says what is wrong with the text of a filter file.
pub(crate) fn validate_filters(text: &str) -> Result<(), String> {
    super::filter_file::parse(text).map(drop)
}
