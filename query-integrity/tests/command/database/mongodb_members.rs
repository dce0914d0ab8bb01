//! Replica sets and sharded clusters, whose members each have indexes of their own.

use mongodb::bson::{Document, doc};

use super::mongodb::skipping;
use super::{Checked, check, wait_until, while_writing};
use crate::mongod::Server;

const DIRECT: &str = "/?directConnection=true";

fn member(set: &str, role: &[&str]) -> Server {
    let options = ["--replSet", set, "--setParameter", "enableTestCommands=1"];
    Server::start("MONGOD", &[&options, role].concat())
}

fn admin(server: &Server, command: Document) -> Document {
    Server::with_client_at(&(server.url("") + DIRECT), async |client| {
        client.database("admin").run_command(command).await
    })
}

/// A replica set of one.
fn primary(set: &str, role: &[&str]) -> Server {
    let server = member(set, role);
    let members = [doc! { "_id": 0, "host": server.address() }];
    admin(
        &server,
        doc! { "replSetInitiate": { "_id": set, "members": &members[..] } },
    );
    wait_until(|| admin(&server, doc! { "hello": 1 }).get_bool("isWritablePrimary") == Ok(true));
    server
}

fn failed_members(checked: &Checked) -> Vec<&str> {
    let violations = checked.of_type("violation");
    violations
        .map(|line| line["member"].as_str().unwrap())
        .collect()
}

#[test]
#[ignore = "needs MONGOD"]
fn each_member_of_a_replica_set_is_audited_by_itself() {
    let (first, second) = (primary("set", &[]), member("set", &[]));
    // The member that comes later gives the documents other numbers.
    first.with_client("", async |client| {
        let items = client.database("shop").collection("items");
        items
            .insert_many((0..400).map(|id| doc! { "_id": id, "n": id }))
            .await?;
        items.delete_many(doc! { "n": { "$mod": [2, 0] } }).await
    });
    let members = [
        doc! { "_id": 0, "host": first.address() },
        doc! { "_id": 1, "host": second.address(), "priority": 0, "votes": 0 },
    ];
    admin(
        &first,
        doc! { "replSetReconfig": { "_id": "set", "version": 2, "members": &members[..] } },
    );
    wait_until(|| admin(&second, doc! { "hello": 1 }).get_bool("secondary") == Ok(true));

    let write = |goes_on: &dyn Fn() -> bool| {
        first.with_client("", async |client| {
            let items = client.database("shop").collection("items");
            for id in (1000..).take_while(|_| goes_on()) {
                items.insert_one(doc! { "_id": id, "n": id }).await?;
                items.delete_one(doc! { "_id": id - 1 }).await?;
            }
            Ok(())
        })
    };
    let url = first.url("") + "/shop?readPreference=nearest";
    let checked = while_writing(write, || check(&url, "--cases 5")).with_status(0);
    assert_eq!(checked.objects("ok"), ["items", "items"]);

    let insert =
        doc! { "insert": "items", "documents": [{ "_id": -1 }], "writeConcern": { "w": 2 } };
    let skip = |mode| {
        admin(
            &second,
            doc! { "configureFailPoint": "skipIndexNewRecords", "mode": mode },
        )
    };
    skip("alwaysOn");
    first.with_client("", async |client| {
        client.database("shop").run_command(insert).await
    });
    skip("off");
    let (url, address) = (first.url("") + "/shop", second.address());
    assert_eq!(
        failed_members(&check(&url, "--relation indexes").with_status(1)),
        [&address]
    );

    drop(second);
    let accept = check(&url, "--relation indexes").with_status(3).to_accept();
    assert_eq!(accept, format!("--skip {address}"));
    check(&url, &format!("--relation indexes {accept}")).with_status(0);
}

#[test]
#[ignore = "needs MONGOD and MONGOS, and is too slow for every change"]
fn nightly_each_shard_is_audited_by_itself() {
    let config = primary("config", &["--configsvr"]);
    let shards = ["a", "b"].map(|name| primary(name, &["--shardsvr"]));
    let router = Server::router(&format!("config/{}", config.address()));
    for (name, shard) in ["a", "b"].iter().zip(&shards) {
        admin(
            &router,
            doc! { "addShard": format!("{name}/{}", shard.address()) },
        );
    }
    admin(
        &router,
        doc! { "shardCollection": "shop.items", "key": { "n": "hashed" } },
    );
    router.with_client("", async |client| {
        let items = client.database("shop").collection("items");
        items
            .insert_many((0..200).map(|id| doc! { "_id": id, "n": id }))
            .await
    });
    let url = router.url("") + "/shop";
    assert_eq!(
        check(&url, "--cases 3")
            .with_status(0)
            .indexes("whole")
            .len(),
        4
    );

    shards[1].with_client("", async |client| {
        let delete = client.database("shop").collection::<Document>("items");
        skipping(
            &client,
            "skipUnindexingDocumentWhenDeleted",
            "_id_",
            delete.delete_one(doc! {}),
        )
        .await
    });
    assert_eq!(
        failed_members(&check(&url, "--relation indexes").with_status(1)),
        [shards[1].address()]
    );
}
