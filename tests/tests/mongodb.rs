//! The library against a real server at `MONGODB_URI`. Without one, these fail.

use futures_util::TryStreamExt;
use mongodb::bson::{Bson, DateTime, Document, doc, oid::ObjectId};
use mongodb::{Client, Collection, IndexModel};
use proptest::prelude::*;
use query_integrity::{FailureKind, Mongo, Queries, Relation, Result, Subject, Test, metamorphic};

async fn client() -> Result<Client> {
    let url = std::env::var("MONGODB_URI").map_err(|_| "these tests need MONGODB_URI")?;
    Ok(Client::with_uri_str(url).await?)
}

/// A database of listings with awkward fields, which is removed with this value.
struct Listings(String);

impl Listings {
    fn new() -> Self {
        Self(format!("query_integrity_test_{}", ObjectId::new()))
    }

    async fn fill(&self) -> Result<Collection<Document>> {
        let listing = |n: i32| {
            // Identities that only their type tells apart from their neighbours.
            let id: Bson = [
                n.into(),
                (n - 1).to_string().into(),
                doc! { "n": n - 2, "padding": "x".repeat(30) }.into(),
            ]
            .into_iter()
            .nth(n as usize % 3)
            .unwrap();
            let mut listing = doc! {
                "_id": id,
                "name": (["quiet loft", "Garden (big)", "studio"][n as usize % 3]),
                "bedrooms": (n % 7 > 0).then_some(n % 5),
                "amenities": &["TV", "Wifi", "Oven"][..n as usize % 4],
                "host": { "verified": n % 2 == 0 },
                "reviews": (0..n % 3).map(|review| doc! { "stars": (n + review) % 5, "at": DateTime::from_millis(n.into()) }).collect::<Vec<_>>(),
                "at": [n % 10, n / 20],
            };
            if n % 11 == 0 {
                listing.remove("bedrooms");
            }
            listing
        };
        let collection = client().await?.database(&self.0).collection("listings");
        collection.insert_many((0..200).map(listing)).await?;
        let keys = [
            doc! { "bedrooms": 1, "name": -1 },
            doc! { "amenities": 1 },
            doc! { "name": "text" },
            doc! { "at": "2d" },
        ];
        collection
            .create_indexes(keys.map(|keys| IndexModel::builder().keys(keys).build()))
            .await?;
        Ok(collection)
    }
}

impl Drop for Listings {
    fn drop(&mut self) {
        let remove = async { Result::<()>::Ok(client().await?.database(&self.0).drop().await?) };
        let _ = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(remove);
    }
}

fn test(relation: &Relation) -> Test {
    Test::new(relation.to_string(), relation.clone())
        .seed(1)
        .cases(30)
}

#[test]
fn the_audit_covers_each_index_and_says_which_are_sampled() {
    let listings = Listings::new();
    let summary = test(&Relation::Indexes)
        .try_run_async(async || Mongo::sample(listings.fill().await?).await)
        .unwrap();
    assert_eq!(summary.effective, 5);
    let warnings = summary.warnings.join("\n");
    assert!(
        warnings.contains("only sampled the index name_text")
            && warnings.contains("only sampled the index at_2d"),
        "{warnings}"
    );
}

/// An application's own query builder over the driver. The documents come from the pipeline, so nothing is stored.
async fn own_builder(not: fn(Document) -> Document) -> Result<impl Subject> {
    let sizes = vec![
        doc! { "k": 1, "size": 1 },
        doc! { "k": 2, "size": [1, 9] },
        doc! { "k": 3, "size": 7 },
        doc! { "k": 4 },
    ];
    Ok(
        Queries::new((0..10).prop_map(|size| doc! { "size": { "$gt": size } }))
            .and(|a, b| doc! { "$and": [a, b] })
            .or(|a, b| doc! { "$or": [a, b] })
            .not(not)
            .all(Document::new)
            .on_async(client().await?.database("query_integrity_test"))
            .run(async move |db, filter| -> Result<Vec<i32>> {
                let found: Vec<_> = db
                    .aggregate([doc! { "$documents": &sizes }, doc! { "$match": filter }])
                    .await?
                    .try_collect()
                    .await?;
                Ok(found
                    .iter()
                    .map(|row| row.get_i32("k"))
                    .collect::<Result<_, _>>()?)
            }),
    )
}

#[metamorphic(not, subset, equal, partition, algebra, cases = 16)]
async fn negated_with_nor() -> Result<impl Subject> {
    own_builder(|filter| doc! { "$nor": [filter] }).await
}

#[metamorphic(not, partition)]
#[should_panic(expected = "a row ")]
async fn negated_by_flipping() -> Result<impl Subject> {
    own_builder(|filter| match filter.get_document("size") {
        Ok(test) if test.contains_key("$gt") => doc! { "size": { "$lte": test.get("$gt") } },
        _ => doc! { "$nor": [filter] },
    })
    .await
}

#[test]
fn a_sampled_collection_holds_while_another_client_writes() {
    for relation in Relation::ALL {
        let listings = Listings::new();
        let summary = test(relation).try_run_async(async || {
            let collection = listings.fill().await?;
            let subject = Mongo::sample(collection.clone()).await;
            // The writer ends with the runtime of the test.
            tokio::spawn(async move {
                for turn in 0..i32::MAX {
                    let change = doc! { "$set": { "bedrooms": turn % 5, "amenities": &["TV", "Wifi"][..turn as usize % 3] } };
                    collection.update_one(doc! { "_id": 3 * (turn % 2) }, change).await.unwrap();
                }
            });
            subject
        });
        assert!(summary.unwrap().effective >= 30);
    }
}

#[test]
fn a_filter_file_may_have_text_and_near_and_is_warned_of_conditions_that_match_nothing() {
    let file = r#"{
        "bedrooms": {"lt": [[2]], "in": [[[1, 3]]]},
        "at": {"near": [[3, 3, 2, null]], "geoWithinBox": [[0, 0, 5, 5]]},
        "loft": {"text": [[]]},
        "reviews.at": {"gt": [["1970-01-01"]]}
    }"#;
    for relation in Relation::ALL {
        let listings = Listings::new();
        let summary = test(relation)
            .try_run_async(async || Mongo::with_filters(listings.fill().await?, file).await)
            .unwrap();
        assert!(
            summary.warnings[0].starts_with(r#"`reviews.at`.`gt` ["1970-01-01"] matches nothing"#),
            "{summary:?}"
        );
        assert!(
            summary.skipped * 5 < summary.effective,
            "{relation}: {summary:?}"
        );
    }
}

#[test]
fn a_view_that_repeats_ids_raises_no_alarm() {
    let listings = Listings::new();
    test(&Relation::Partition).run_async(async || {
        listings.fill().await?;
        let db = client().await?.database(&listings.0);
        db.create_collection("unwound")
            .view_on("listings".to_owned())
            .pipeline(vec![doc! { "$unwind": "$amenities" }])
            .await?;
        Mongo::sample(db.collection("unwound")).await
    });
}

/// Any server may have bugs, so either verdict will do, as long as checks ran and nothing is left.
#[test]
fn scratch_checks_the_server_and_cleans_up() {
    for relation in [
        Relation::Routes,
        Relation::Values,
        Relation::Order,
        Relation::Writes,
    ] {
        match test(&relation)
            .cases(2)
            .try_run_async(async || Mongo::scratch(client().await?).await)
        {
            Ok(summary) => assert!(summary.effective > 150, "{summary:?}"),
            Err(failure) => assert_eq!(failure.kind(), FailureKind::Violation, "{failure}"),
        }
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let names =
        runtime.block_on(async { client().await.unwrap().list_database_names().await.unwrap() });
    assert!(
        !names
            .iter()
            .any(|name| name.starts_with("query_integrity_scratch")),
        "{names:?}"
    );
}

/// A stock of one item, of which an order takes some.
async fn stock(is_guarded: bool) -> Result<impl Subject> {
    let database = Listings::new();
    let items: Collection<Document> = client().await?.database(&database.0).collection("items");
    Ok(query_integrity::Operations::on_async((items, database))
        .data(0..4, async |(items, _), left| {
            items
                .replace_one(doc! {}, doc! { "_id": 0, "left": left })
                .upsert(true)
                .await
        })
        .op("order", 1..3)
        .apply(async move |(items, _), count: i32| -> Result<_> {
            let enough = doc! { "left": { "$gte": count } };
            if items.find_one(enough.clone()).await?.is_none() {
                return Ok(false);
            }
            let filter = if is_guarded {
                enough
            } else {
                doc! {}
            };
            let taken = items.update_one(filter, doc! { "$inc": { "left": -count } });
            Ok(taken.await?.modified_count == 1)
        })
        .state(async |(items, _)| items.find_one(doc! {}).await))
}

#[test]
fn serial_finds_an_item_that_is_sold_twice() {
    let test = || {
        Test::new("stock::serial", Relation::Serial)
            .seed(1)
            .cases(60)
    };
    let failure = test()
        .try_run_async(async || stock(false).await)
        .unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Violation, "{failure}");
    assert!(failure.to_string().contains("Int32(-1)"), "{failure}");
    test().try_run_async(async || stock(true).await).unwrap();
}
