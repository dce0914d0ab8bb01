//! MongoDB, for the command.

use std::time::Duration;

use mongodb::options::{ClientOptions, ServerAddress};
use mongodb::{Client, Database};

use super::target::{Purpose, Source, Target};
use crate::engine::{Contents, ErrorRules, Object, ObjectKind};
use crate::mongo::{self, Cluster, Existing, Mongo, ScratchCollection};
use crate::subject::{Fault, Result, Why};

/// How long to look for the server, unless the URL says. The driver's own half minute feels like a hang.
const CONNECT_TIME: Duration = Duration::from_secs(4);

pub(super) struct MongoDb {
    pub(super) url: String,
}

impl MongoDb {
    /// The subject for a hunt or a replay. Each thread makes its own, and a new one after a crash.
    pub(super) async fn scratch(
        &self,
        reference: Option<&Self>,
        rules: Option<&ErrorRules>,
    ) -> Result<ScratchCollection> {
        let client = self.connect().await?;
        let subject = match reference {
            Some(reference) => {
                Mongo::scratch_with_reference(client, reference.connect().await?).await
            }
            None => Mongo::scratch(client).await,
        };
        let mut scratch = subject?.into_scratch()?;
        scratch.error_rules = rules.cloned();
        Ok(scratch)
    }

    async fn options(&self) -> Result<ClientOptions> {
        let mut options = ClientOptions::parse(&self.url)
            .await
            .map_err(|error| self.invalid(&error))?;
        options.server_selection_timeout.get_or_insert(CONNECT_TIME);
        options.app_name.get_or_insert("query-integrity".to_owned());
        Ok(options)
    }

    /// The driver's message may quote any part of the URL, and in a malformed one we cannot tell
    /// which part is the password.
    fn invalid(&self, error: &mongodb::error::Error) -> String {
        match self.url.contains('@') {
            true => "cannot use the MongoDB URL: check its host and options, and percent-encode the password".to_owned(),
            false => format!("cannot use the MongoDB URL: {}", error.kind),
        }
    }

    async fn connect(&self) -> Result<Client> {
        self.connect_to(None).await
    }

    /// Connects as the URL says or, given a `member` of the cluster, directly to that one.
    async fn connect_to(&self, member: Option<&str>) -> Result<Client> {
        let mut options = self.options().await?;
        // The URL's address may be the only one under which the member can be reached from here.
        if let Some(member) = member.filter(|_| options.direct_connection != Some(true)) {
            options.hosts = vec![ServerAddress::parse(member)?];
            options.direct_connection = Some(true);
            (
                options.load_balanced,
                options.srv_max_hosts,
                options.selection_criteria,
            ) = (None, None, None);
        }
        Ok(Client::with_options(options).map_err(|error| self.invalid(&error))?)
    }

    async fn database(&self, source: &Source, member: Option<&str>) -> Result<Database, Fault> {
        let client = self.connect_to(member).await.map_err(lost)?;
        let named = source.database.as_deref().map(|name| client.database(name));
        let unnamed = || Fault::Lost("name the database with `-db NAME`, or in the URL".to_owned());
        named.or(client.default_database()).ok_or_else(unnamed)
    }

    /// Adds each collection of each of `members` to `contents`.
    async fn add_copies(&self, source: &Source, members: Vec<String>, contents: &mut Contents) {
        for member in members {
            let listed =
                async { mongo::contents(self.database(source, Some(&member)).await?).await };
            match listed.await {
                Ok(Contents { objects, .. }) => {
                    let stored = objects
                        .into_iter()
                        .filter(|object| object.kind == ObjectKind::Table);
                    contents.objects.extend(stored.map(|object| Object {
                        kind: ObjectKind::Copy,
                        member: Some(member.clone()),
                        ..object
                    }));
                }
                Err(fault) => contents
                    .unreached
                    .push((member, Why::Unreachable(fault.into_message()))),
            }
        }
    }
}

impl Target for MongoDb {
    type Sampled = Existing;

    async fn contents(&self, source: &Source) -> Result<Contents, Fault> {
        if let Some(filters) = &source.filters {
            mongo::validate_filters(filters).map_err(Fault::Lost)?;
        }
        let database = self.database(source, None).await?;
        let mut contents = mongo::contents(database.clone()).await?;
        // Such a URL asks for one server.
        let is_direct = self.options().await.map_err(lost)?.direct_connection == Some(true);
        let shown = contents.objects.len();
        match mongo::cluster(database.client()).await? {
            Cluster::Standalone => {}
            Cluster::ReplicaSet {
                mut members,
                chosen,
            } => {
                members.retain(|member| *member != chosen && !is_direct);
                for object in &mut contents.objects {
                    object.member = Some(chosen.clone());
                }
                self.add_copies(source, members, &mut contents).await;
            }
            Cluster::Sharded(_) if is_direct => {}
            Cluster::Sharded(Err(fault)) => {
                contents
                    .unreached
                    .push(("shards".to_owned(), Why::Unreachable(fault.into_message())));
            }
            Cluster::Sharded(Ok(members)) => {
                self.add_copies(source, members, &mut contents).await;
                // A router stores nothing. If every shard was reached, treat its collections as
                // views, which get random checks but no audit.
                if contents.unreached.is_empty() {
                    for object in &mut contents.objects[..shown] {
                        object.kind = ObjectKind::View;
                    }
                }
            }
        }
        contents.objects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(contents)
    }

    async fn ping(&self) -> Result<(), Fault> {
        mongo::ping(&self.connect().await.map_err(lost)?).await
    }

    async fn sample(
        &self,
        source: &Source,
        object: &Object,
        purpose: Purpose,
    ) -> Result<Existing, Fault> {
        let collection = self
            .database(source, object.member.as_deref())
            .await?
            .collection(&object.name);
        match (purpose, &source.filters) {
            (Purpose::Audit, _) => Existing::for_audit(&collection).await,
            (_, Some(filters)) => Existing::with_filters(&collection, filters)
                .await
                .map_err(Fault::Lost),
            (_, None) => Existing::sampled(&collection).await.map_err(Fault::Lost),
        }
    }
}

fn lost(error: Box<dyn std::error::Error>) -> Fault {
    Fault::Lost(error.to_string())
}
