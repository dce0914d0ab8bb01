//! MongoDB, for the command.

use std::time::Duration;

use mongodb::options::ClientOptions;
use mongodb::{Client, Database};

use super::target::{Purpose, Source, Target};
use crate::mongo::{self, Mongo};
use crate::subject::{Contents, Fault, Object, Result};

/// How long to look for the server, unless the URL says. The driver's own half minute feels like a hang.
const CONNECT_TIME: Duration = Duration::from_secs(4);

pub(super) struct MongoDb {
    pub(super) url: String,
}

impl MongoDb {
    async fn connect(&self) -> Result<Client> {
        // The driver's message may quote any part of the URL, and in a malformed one we cannot
        // tell which part is the password.
        let invalid = |error: mongodb::error::Error| {
            match self.url.contains('@') {
            true => "cannot use the MongoDB URL: check its host and options, and percent-encode the password".to_owned(),
            false => format!("cannot use the MongoDB URL: {}", error.kind),
        }
        };
        let mut options = ClientOptions::parse(&self.url).await.map_err(invalid)?;
        options.server_selection_timeout.get_or_insert(CONNECT_TIME);
        options.app_name.get_or_insert("query-integrity".to_owned());
        Ok(Client::with_options(options).map_err(invalid)?)
    }

    async fn database(&self, source: &Source) -> Result<Database> {
        let client = self.connect().await?;
        let named = source.database.as_deref().map(|name| client.database(name));
        Ok(named
            .or(client.default_database())
            .ok_or("name the database with `-db NAME`, or in the URL")?)
    }
}

impl Target for MongoDb {
    type Sampled = Mongo;
    type Scratch = Mongo;

    async fn contents(&self, source: &Source) -> Result<Contents, Fault> {
        if let Some(filters) = &source.filters {
            mongo::validate_filters(filters).map_err(Fault::Lost)?;
        }
        mongo::contents(self.database(source).await.map_err(lost)?).await
    }

    async fn ping(&self) -> Result<(), Fault> {
        mongo::ping(&self.connect().await.map_err(lost)?).await
    }

    async fn sample(
        &self,
        source: &Source,
        object: &Object,
        purpose: Purpose,
    ) -> Result<Mongo, Fault> {
        let collection = self
            .database(source)
            .await
            .map_err(lost)?
            .collection(&object.name);
        match (purpose, &source.filters) {
            (Purpose::Audit, _) => Mongo::for_audit(collection).await,
            (_, Some(filters)) => Mongo::with_filters(collection, filters).await.map_err(lost),
            (_, None) => Mongo::sample(collection).await.map_err(lost),
        }
    }

    async fn scratch(&self, reference: Option<&Self>) -> Result<Mongo> {
        let client = self.connect().await?;
        match reference {
            Some(reference) => {
                Mongo::scratch_with_reference(client, reference.connect().await?).await
            }
            None => Mongo::scratch(client).await,
        }
    }
}

fn lost(error: Box<dyn std::error::Error>) -> Fault {
    Fault::Lost(error.to_string())
}
