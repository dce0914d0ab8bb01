//! Makes a write, reads what it has left, and puts the documents back, since only a replica set
//! could roll it back.

use mongodb::bson::{Bson, Document, doc};

use super::database::ScratchCollection;
use super::setup::{COLLECTION, SHELL_DATABASE};
use crate::mongo::key::{Key, integer};
use crate::mongo::query::{MongoQuery, Operation, Write};
use crate::mongo::{errors, shell};
use crate::subject::{Answer, Fault};

impl ScratchCollection {
    /// The answer is every document after the write, read with the query's hint and projection.
    pub(super) async fn write(
        &self,
        query: &MongoQuery,
        write: &Write,
    ) -> Result<Answer<Key>, Fault> {
        if !self.setup.takes_writes() {
            return Err(Fault::Refused(
                "a write needs an ordinary collection".to_owned(),
            ));
        }
        self.is_written.set(true);
        let answer = self.write_and_read(query, write).await;
        if answer.as_ref().is_err_and(Fault::is_bug) {
            return answer;
        }
        let collection = self.collection(query);
        self.send_write(doc! { "delete": collection, "deletes": [{ "q": {}, "limit": 0 }] })
            .await?;
        match self.insert(collection, &self.setup.documents).await?.pop() {
            Some((_, cause)) => Err(Fault::Internal(format!(
                "a document that the collection had is now refused: {cause}"
            ))),
            None => answer,
        }
    }

    async fn write_and_read(
        &self,
        query: &MongoQuery,
        write: &Write,
    ) -> Result<Answer<Key>, Fault> {
        let collection = self.collection(query);
        let mut statement = doc! { "q": &query.filter };
        if write.is_by_keys {
            let found = self
                .server
                .documents(finding_keys(query).command(collection))
                .await?;
            statement = doc! { "q": { "k": { "$in": Vec::from_iter(found.iter().filter_map(|document| document.get("k"))) } } };
        }
        statement.extend(
            query
                .collation
                .iter()
                .map(|collation| ("collation".to_owned(), collation.into())),
        );
        let command = match &write.update {
            Some(update) => {
                statement.extend(doc! { "u": update, "multi": true });
                doc! { "update": collection, "updates": [statement] }
            }
            None => {
                statement.insert("limit", 0);
                doc! { "delete": collection, "deletes": [statement] }
            }
        };
        self.send_write(command).await?;
        if !query.on_twin && query.hint.is_none() && !write.is_by_keys {
            self.validate().await?;
        }
        self.read(&reading_all(query)).await
    }

    async fn send_write(&self, command: Document) -> Result<(), Fault> {
        let reply = self.server.command(command).await?;
        let Some(error) = reply
            .get_array("writeErrors")
            .ok()
            .and_then(|errors| errors.first()?.as_document())
        else {
            return Ok(());
        };
        let code = error.get("code").and_then(integer).unwrap_or_default();
        Err(errors::refused(
            code as i32,
            "a write error",
            error.get_str("errmsg").unwrap_or_default(),
            true,
        ))
    }

    /// Asks the server whether every index agrees with the documents.
    async fn validate(&self) -> Result<(), Fault> {
        match self.server.command(doc! { "validate": COLLECTION }).await {
            Ok(report) if report.get("valid") == Some(&Bson::Boolean(false)) => {
                Err(Fault::Damaged(format!(
                    "the integrity check finds: {}",
                    shell::value(report.get("errors").unwrap_or(&Bson::Null))
                )))
            }
            Ok(_) | Err(Fault::Refused(_) | Fault::Unknown(_)) => Ok(()),
            Err(fault) => Err(fault),
        }
    }
}

fn finding_keys(query: &MongoQuery) -> MongoQuery {
    MongoQuery {
        operation: Operation::Find,
        projection: Some(doc! { "k": 1 }),
        ..query.clone()
    }
}

fn reading_all(query: &MongoQuery) -> MongoQuery {
    MongoQuery {
        filter: Document::new(),
        operation: Operation::Find,
        ..query.clone()
    }
}

/// The same steps in mongosh. `name` is the collection's.
pub(super) fn script(query: &MongoQuery, write: &Write, name: &str) -> String {
    let collection = format!("{SHELL_DATABASE}.{name}");
    let filter = match write.is_by_keys {
        true => format!(
            "{{k: {{$in: {}.toArray().map(row => row.k)}}}}",
            finding_keys(query).script(&collection)
        ),
        false => shell::document(&query.filter),
    };
    let options: String = query
        .collation
        .iter()
        .map(|collation| format!(", {{collation: {}}}", shell::document(collation)))
        .collect();
    let call = match &write.update {
        Some(update) => format!("updateMany({filter}, {}{options})", shell::value(update)),
        None => format!("deleteMany({filter}{options})"),
    };
    format!(
        "var before = {collection}.find().toArray(); {collection}.{call}\n\
         var after = {}.toArray(); {collection}.deleteMany({{}}); {collection}.insertMany(before); after",
        reading_all(query).script(&collection)
    )
}
