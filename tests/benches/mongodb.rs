//! The time per query of a check, beside two clients that send the same filters: a bare concurrent
//! one that fetches only `_id`, and one that decodes whole documents one query at a time.
//!
//! `MONGODB_URI=.. cargo bench --features mongodb --bench mongodb -- DATABASE COLLECTION FILTER_FILE`

use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use mongodb::bson::{Document, RawDocumentBuf, doc};
use mongodb::event::{EventHandler, command::CommandEvent};
use mongodb::options::ClientOptions;
use mongodb::{Client, Collection};
use query_integrity::{Mongo, Relation, Result, Test};

const ROUNDS: usize = 3;
/// Whole documents are so slow that one query in this many will do.
const STRIDE: usize = 7;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let [database, collection, file] = &arguments[..] else {
        return Err("give a database, a collection and a filter file".into());
    };
    let (url, file) = (
        std::env::var("MONGODB_URI")?,
        std::fs::read_to_string(file)?,
    );
    let connect = async |spy: Option<EventHandler<CommandEvent>>| -> Result<Collection<Document>> {
        let mut options = ClientOptions::parse(&url).await?;
        options.command_event_handler = spy;
        Ok(Client::with_options(options)?
            .database(database)
            .collection(collection))
    };
    let check = |spy| -> Result<f64> {
        let mut started = None;
        let summary = Test::new("subset", Relation::Subset)
            .seed(1)
            .cases(60)
            .try_run_async(async || {
                let subject = Mongo::with_filters(connect(spy).await?, &file).await;
                started = Some(Instant::now());
                subject
            })?;
        Ok(started.unwrap().elapsed().as_secs_f64() / summary.queries as f64)
    };

    let sent = Arc::new(Mutex::new(Vec::new()));
    let log = sent.clone();
    check(Some(EventHandler::callback(move |event| match event {
        CommandEvent::Started(event)
            if event.command_name == "find" && !event.command.contains_key("limit") =>
        {
            log.lock()
                .unwrap()
                .push(event.command.get_document("filter").unwrap().clone());
        }
        _ => {}
    })))?;
    let filters: Vec<Document> = sent.lock().unwrap().clone();

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let whole = runtime.block_on(connect(None))?;
    let raw = whole.clone_with_type::<RawDocumentBuf>();
    let ids = async |filter: &Document| {
        raw.find(filter.clone())
            .projection(doc! { "_id": 1 })
            .await?
            .try_collect::<Vec<_>>()
            .await
    };
    let [mut ours, mut bare, mut java] = [f64::MAX; 3];
    for _ in 0..ROUNDS {
        ours = ours.min(check(None)?);

        let started = Instant::now();
        for case in filters.chunks(4) {
            runtime.block_on(try_join_all(case.iter().map(ids)))?;
        }
        bare = bare.min(started.elapsed().as_secs_f64() / filters.len() as f64);

        let started = Instant::now();
        for filter in filters.iter().step_by(STRIDE) {
            runtime.block_on(async {
                whole
                    .find(filter.clone())
                    .await?
                    .try_collect::<Vec<_>>()
                    .await
            })?;
        }
        java = java.min(started.elapsed().as_secs_f64() / filters.len().div_ceil(STRIDE) as f64);
    }
    println!("| client | ms per query | against ours |\n|---|---|---|");
    for (name, time) in [
        ("query-integrity", ours),
        ("bare, concurrent, `_id` only", bare),
        ("whole documents, one at a time", java),
    ] {
        println!("| {name} | {:.2} | {:.2}× |", time * 1e3, time / ours);
    }
    Ok(())
}
