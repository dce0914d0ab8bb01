//! The members of a replica set or a sharded cluster. Each has indexes of its own.

use mongodb::Client;
use mongodb::bson::{Bson, Document, doc};

use super::server::Server;
use crate::subject::Fault;

pub(crate) enum Cluster {
    Standalone,
    ReplicaSet {
        /// The addresses of those that hold data.
        members: Vec<String>,
        /// The one that the read preference has chosen.
        chosen: String,
    },
    /// With the addresses of the members of all shards, if the login may know them.
    Sharded(Result<Vec<String>, Fault>),
}

pub(crate) async fn cluster(client: &Client) -> Result<Cluster, Fault> {
    let server = |name| Server::new(client.database(name), client.selection_criteria());
    let (admin, config) = (server("admin"), server("config"));
    let hello = admin.command(doc! { "isMaster": 1 }).await?;
    if hello.contains_key("msg") {
        // `listShards` and reading `config.shards` need different privileges, so try both.
        let shards = match admin.command(doc! { "listShards": 1 }).await {
            Ok(listed) => Ok(items(&listed, "shards")
                .filter_map(Bson::as_document)
                .cloned()
                .collect()),
            Err(_) => config.documents(doc! { "find": "shards" }).await,
        };
        // A shard is written `name/host:port,host:port`.
        let members = |shards: Vec<Document>| {
            let hosts = shards
                .iter()
                .filter_map(|shard| shard.get_str("host").ok()?.rsplit('/').next());
            hosts
                .flat_map(|hosts| hosts.split(','))
                .map(str::to_owned)
                .collect()
        };
        return Ok(Cluster::Sharded(shards.map(members)));
    }
    let Ok(chosen) = hello.get_str("me") else {
        return Ok(Cluster::Standalone);
    };
    let shown = items(&hello, "hosts").chain(items(&hello, "passives"));
    let mut members = Vec::from_iter(shown.filter_map(Bson::as_str).map(str::to_owned));
    // Only the configuration has the hidden ones.
    let reply = admin
        .command(doc! { "replSetGetConfig": 1 })
        .await
        .unwrap_or_default();
    let all = reply
        .get_document("config")
        .into_iter()
        .flat_map(|config| items(config, "members"));
    for member in all.filter_map(Bson::as_document) {
        if member.get_bool("hidden").unwrap_or(false)
            && !member.get_bool("arbiterOnly").unwrap_or(false)
        {
            members.extend(member.get_str("host").map(str::to_owned));
        }
    }
    Ok(Cluster::ReplicaSet {
        members,
        chosen: chosen.to_owned(),
    })
}

fn items<'a>(reply: &'a Document, key: &str) -> impl Iterator<Item = &'a Bson> + use<'a> {
    reply.get_array(key).into_iter().flatten()
}
