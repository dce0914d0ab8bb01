use mongodb::bson::{DateTime, Document, doc};
use mongodb::error::Result;
use mongodb::{Client, Collection};

use super::{check, while_writing};
use crate::mongod::Server;

const WHOLE: [&str; 8] = [
    "_id_", "collated", "compound", "hashed", "multikey", "partial", "sparse", "unique",
];
const SAMPLED: [&str; 4] = ["geo", "text", "wildcard", "wildcard_compound"];

fn item(id: i32, n: i32) -> Document {
    let mut item = doc! {
        "_id": id, "u": id, "n": n, "s": format!("Pärt{n}"), "tags": [n % 3, n + 10], "price": 1.0 / f64::from(n + 1),
        "at": { "type": "Point", "coordinates": [n % 90, 1] }, "extra": { "k": n }, "more": { "k": n }, "words": format!("The dogs, w{n} and the others"),
    };
    item.extend((n % 2 == 0).then(|| ("even".to_owned(), n.into())));
    item
}

/// 300 documents, and one index of each kind.
async fn items(client: &Client, database: &str) -> Result<Collection<Document>> {
    let database = client.database(database);
    let items = database.collection("items");
    items.insert_many((0..300).map(|id| item(id, id))).await?;
    items
        .insert_many([
            doc! { "_id": "bare", "tags": [] },
            doc! { "_id": { "a": 1 }, "u": 0.5, "n": null, "tags": [[1], null] },
        ])
        .await?;
    let indexes = [
        doc! { "name": "compound", "key": { "n": -1, "price": 1 } },
        doc! { "name": "unique", "key": { "u": 1 }, "unique": true },
        doc! { "name": "multikey", "key": { "tags": 1 } },
        doc! { "name": "sparse", "key": { "even": 1 }, "sparse": true },
        doc! { "name": "partial", "key": { "s": 1 }, "partialFilterExpression": { "n": { "$gt": 9 } } },
        doc! { "name": "collated", "key": { "s": -1 }, "collation": { "locale": "en", "strength": 2, "numericOrdering": true } },
        doc! { "name": "hashed", "key": { "n": "hashed" } },
        doc! { "name": "wildcard", "key": { "extra.$**": 1 } },
        doc! { "name": "wildcard_compound", "key": { "u": 1, "more.$**": 1 } },
        doc! { "name": "text", "key": { "words": "text" } },
        doc! { "name": "geo", "key": { "at": "2dsphere" } },
    ];
    database
        .run_command(doc! { "createIndexes": "items", "indexes": &indexes[..] })
        .await?;
    Ok(items)
}

/// Runs `write` while the server leaves out a `step` in keeping `index`.
pub(super) async fn skipping<T>(
    client: &Client,
    step: &str,
    index: &str,
    write: impl IntoFuture<Output = Result<T>>,
) -> Result<()> {
    let admin = client.database("admin");
    let set = |mode| {
        admin.run_command(
            doc! { "configureFailPoint": step, "mode": mode, "data": { "indexName": index } },
        )
    };
    set("alwaysOn").await?;
    write.await?;
    set("off").await.map(drop)
}

#[test]
#[ignore = "needs MONGOD"]
fn one_wrong_document_is_found_in_every_kind_of_index() {
    let server = Server::start("MONGOD", &["--setParameter", "enableTestCommands=1"]);
    // Each index misses the change to a document of its own.
    let victims = || (200..).step_by(2).zip(WHOLE[1..].iter().chain(&SAMPLED));
    server.with_client("", async |client| {
        let lacking = items(&client, "lacking").await?;
        skipping(
            &client,
            "skipIndexNewRecords",
            "",
            lacking.insert_one(item(9000, 9000)),
        )
        .await?;

        let stale = items(&client, "stale").await?;
        for (id, index) in victims() {
            let mut changed = item(id, id + 9002);
            changed.insert("u", -id);
            let write = stale.replace_one(doc! { "_id": id }, changed);
            skipping(&client, "skipUpdatingIndexDocument", index, write).await?;
        }

        let dangling = items(&client, "dangling").await?;
        let write = dangling.delete_one(doc! { "_id": 200 });
        skipping(
            &client,
            "skipUnindexingDocumentWhenDeleted",
            "unique",
            write,
        )
        .await
    });

    let lacking = check(&server.url(""), "-db lacking").with_status(1);
    for index in WHOLE.iter().chain(&SAMPLED) {
        lacking.assert_damage(index, "_id 9000");
    }
    let stale = check(&server.url(""), "-db stale").with_status(1);
    assert_eq!(stale.indexes("whole"), ["_id_"]);
    for (id, index) in victims() {
        stale.assert_damage(index, &format!("_id {id}"));
        stale.assert_damage(index, &format!(".dropIndex(\"{index}\")"));
    }
    let dangling = check(&server.url(""), "-db dangling --relation indexes").with_status(1);
    assert_eq!(dangling.indexes("failed"), ["unique"]);
}

#[test]
#[ignore = "needs MONGOD"]
fn clustered_collections_time_series_duplicates_and_migrations() {
    let server = Server::start("MONGOD", &["--setParameter", "enableTestCommands=1"]);
    let index = |on: &str, mut index: Document| {
        index.insert("name", "i");
        doc! { "createIndexes": on, "indexes": [index] }
    };
    server.with_client("", async |client| {
        let db = client.database("shop");
        db.run_command(doc! { "create": "clustered", "clusteredIndex": { "key": { "_id": 1 }, "unique": true } }).await?;
        db.run_command(doc! { "create": "series", "timeseries": { "timeField": "t", "metaField": "u" } }).await?;
        for name in ["clustered", "series", "twice", "hidden", "migrated"] {
            let documents = (0..300).map(|n| doc! { "_id": format!("k{n}"), "n": n, "u": n, "t": DateTime::now() });
            db.collection(name).insert_many(documents).await?;
            db.run_command(index(name, doc! { "key": { "n": 1 }, "unique": name == "twice", "hidden": name == "hidden" })).await?;
        }
        Ok(())
    });
    let audit = |arguments: &str| {
        check(
            &server.url(""),
            &format!("-db shop --relation indexes {arguments}"),
        )
    };
    assert_eq!(audit("").with_status(3).to_accept(), "--skip hidden.i");
    audit("--skip hidden.i --time 5m").with_status(0);

    let migrate = |goes_on: &dyn Fn() -> bool| {
        server.with_client("", async |client| {
            let db = client.database("shop");
            for least in [150, 0].into_iter().cycle().take_while(|_| goes_on()) {
                db.run_command(doc! { "dropIndexes": "migrated", "index": "i" }).await?;
                let form = doc! { "key": { "n": 1 }, "partialFilterExpression": { "u": { "$gte": least } } };
                db.run_command(index("migrated", form)).await?;
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
            Ok(())
        })
    };
    let checked = while_writing(migrate, || [(); 5].map(|()| audit("-c migrated")));
    checked
        .iter()
        .for_each(|checked| assert_ne!(checked.status, 1, "{}", checked.printed));

    server.with_client("", async |client| {
        let [clustered, series, twice] =
            ["clustered", "series", "twice"].map(|name| client.database("shop").collection(name));
        skipping(
            &client,
            "skipUnindexingDocumentWhenDeleted",
            "i",
            clustered.delete_one(doc! { "_id": "k7" }),
        )
        .await?;
        skipping(
            &client,
            "skipIndexNewRecords",
            "",
            series.insert_one(doc! { "n": 1, "u": -1, "t": DateTime::now() }),
        )
        .await?;
        skipping(
            &client,
            "skipIndexNewRecords",
            "",
            twice.insert_one(doc! { "_id": "again", "n": 7 }),
        )
        .await
    });
    let checked = audit("").with_status(1);
    assert_eq!(checked.objects("failed"), ["clustered", "series", "twice"]);
    for words in [
        r#"_id \"k7\" and \"again\""#,
        r#"(\"series\").createIndex({n: 1}"#,
    ] {
        assert!(checked.printed.contains(words), "{}", checked.printed);
    }
}

#[test]
#[ignore = "needs MONGOD"]
fn views_a_writer_and_a_wrong_stored_count_raise_no_alarm() {
    let mut server = Server::start("MONGOD", &[]);
    server.with_client("", async |client| {
        items(&client, "shop").await?;
        let only_numbers = doc! { "$match": { "n": { "$gte": 0 } } };
        for (name, stage) in [
            ("groups", doc! { "$group": { "_id": { "$mod": ["$n", 5] }, "n": { "$sum": 1 }, "all": { "$addToSet": "$s" }, "mean": { "$avg": "$price" } } }),
            ("no_ids", doc! { "$project": { "_id": 0, "tags": 1 } }),
            ("same_ids", doc! { "$unwind": "$tags" }),
            ("some", doc! { "$limit": 5 }),
        ] {
            let create = doc! { "create": name, "viewOn": "items", "pipeline": [&only_numbers, stage] };
            client.database("shop").run_command(create).await?;
        }
        Ok(())
    });
    let checked = check(&server.url(""), "-db shop --cases 8 --seed 1").with_status(0);
    assert_eq!(
        checked.objects("ok"),
        ["groups", "items", "no_ids", "same_ids"]
    );
    assert_eq!(
        (checked.indexes("whole"), checked.indexes("sampled")),
        (WHOLE.into(), SAMPLED.into())
    );
    checked.assert_left_out(
        "groups",
        "the field all: it may depend on the plan, because of $addToSet",
    );
    checked.assert_left_out("some", "$limit");

    let write = |goes_on: &dyn Fn() -> bool| {
        server.with_client("", async |client| {
            let items = client.database("shop").collection("items");
            for turn in (0..).take_while(|_| goes_on()) {
                items
                    .replace_one(doc! { "_id": 7 }, item(7, turn % 2 * 500))
                    .await?;
                items.insert_one(item(1000 + turn, turn)).await?;
                items.delete_one(doc! { "_id": 999 + turn }).await?;
            }
            Ok(())
        })
    };
    let checked = while_writing(write, || {
        check(&server.url(""), "-db shop -c items --relation indexes")
    })
    .with_status(0);
    assert_eq!(
        checked.indexes("whole").len() + checked.indexes("sampled").len(),
        12
    );

    server.with_client("", async |client| {
        let documents = Vec::from_iter((0..50).map(|n| doc! { "_id": n, "n": n }));
        let insert =
            doc! { "insert": "counted", "documents": documents, "writeConcern": { "j": true } };
        client.database("shop").run_command(insert).await
    });
    server.crash_and_start_again();
    let stored = server.with_client("", async |client| {
        client
            .database("shop")
            .collection::<Document>("counted")
            .estimated_document_count()
            .await
    });
    assert_ne!(stored, 50);
    check(
        &server.url(""),
        "-db shop -c counted --relation count --cases 60 --seed 1",
    )
    .with_status(0);
}
