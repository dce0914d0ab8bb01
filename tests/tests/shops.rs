//! The two shops: correct, and with each bug planted.

use proptest::prelude::*;
use query_integrity::{
    Claim, FailureKind, Queries, Relation, Result, Rows, Subject, Test, metamorphic,
};
use query_integrity_tests::{Filter, Shop, SqliteShop, leaves, planted, product, subject};

#[metamorphic(not, subset, equal)]
fn search() -> impl Subject {
    Queries::new(prop_oneof![
        (0..500u32).prop_map(Filter::PriceBelow),
        "red|green|blue".prop_map(Filter::Tag),
    ])
    .and(Filter::and)
    .or(Filter::or)
    .not(Filter::not)
    .on(Shop::sample())
    .run(|shop, filter| shop.search(&filter))
}

#[metamorphic(not, subset, equal, rules(ignores_case), cases = 500)]
fn any_shop() -> impl Subject {
    Queries::new(leaves())
        .and(Filter::and)
        .or(Filter::or)
        .not(Filter::not)
        .rule(
            "ignores_case",
            "red|green|blue"
                .prop_map(|tag| Claim::same(Filter::Tag(tag.to_uppercase()), Filter::Tag(tag))),
        )
        .on(Shop::default())
        .data(prop::collection::vec(product(), 0..20), |shop, products| {
            *shop = Shop::new(products)
        })
        .run(|shop, filter| shop.search(&filter))
}

#[metamorphic(
    not,
    subset,
    equal,
    partition,
    algebra,
    routes,
    count,
    rules(ignores_case)
)]
fn in_memory() -> impl Subject {
    subject(Shop::default())
}

#[metamorphic(
    not,
    subset,
    equal,
    partition,
    algebra,
    routes,
    count,
    rules(ignores_case),
    cases = 64
)]
fn in_sqlite() -> impl Subject {
    subject(SqliteShop::default())
}

/// The parameters of a web API, which takes each at most once.
#[derive(Clone, Debug)]
struct Params {
    below: Option<u32>,
    tag: Option<String>,
}

impl Params {
    fn merge(self, other: Self) -> Option<Self> {
        let conflict = self.below.is_some() && other.below.is_some()
            || self.tag.is_some() && other.tag.is_some();
        (!conflict).then(|| Self {
            below: self.below.or(other.below),
            tag: self.tag.or(other.tag),
        })
    }
}

fn params() -> impl Strategy<Value = Params> {
    prop_oneof![
        (0..500u32).prop_map(|below| Params {
            below: Some(below),
            tag: None
        }),
        "red|green|blue".prop_map(|tag| Params {
            below: None,
            tag: Some(tag)
        }),
    ]
}

struct Page {
    ids: Vec<u32>,
    total: usize,
}

/// Talks to a shop in a spawned task, which dies with the runtime that started it.
struct Client(tokio::sync::mpsc::Sender<(Filter, tokio::sync::oneshot::Sender<Vec<u32>>)>);

impl Client {
    async fn connect() -> std::io::Result<Self> {
        let (sender, mut requests) = tokio::sync::mpsc::channel(1);
        let client = Self(sender);
        tokio::spawn(async move {
            let product = |price| query_integrity_tests::Product {
                price,
                tags: vec![["red", "green", "blue"][price as usize % 3]],
                rating: None,
            };
            let mut shop = Shop::new((0..500).step_by(4).rev().map(product).collect());
            while let Some((filter, reply)) = requests.recv().await {
                let _ = reply.send(shop.search(&filter));
            }
        });
        Ok(client)
    }

    async fn page(&self, params: &Params, skip: usize, limit: usize) -> Result<Page> {
        let filter = params
            .below
            .map_or(Filter::All, Filter::PriceBelow)
            .and(params.tag.clone().map_or(Filter::All, Filter::Tag));
        let (reply, answer) = tokio::sync::oneshot::channel();
        self.0.send((filter, reply)).await?;
        let ids = answer.await?;
        Ok(Page {
            total: ids.len(),
            ids: ids.into_iter().skip(skip).take(limit).collect(),
        })
    }
}

#[metamorphic(subset, count, cases = 32)]
async fn rest() -> Result<impl Subject> {
    Ok(Queries::new(params())
        .and(Params::merge)
        .on_async(Client::connect().await?)
        .run(async |api, q| -> Result<_> { Ok(Rows::top(api.page(&q, 0, 100).await?.ids, 100)) })
        .count(async |api, q| api.page(&q, 0, 0).await.map(|page| page.total)))
}

#[test]
fn each_planted_bug_is_caught_and_shrunk() {
    for bug in planted::all() {
        let failure = bug
            .find(1)
            .unwrap_or_else(|| panic!("{} was missed", bug.name));
        assert_eq!(failure.kind(), FailureKind::Violation);
        assert_eq!(planted::size(&failure), bug.smallest, "{failure}");
    }
}

/// With `PROPTEST_CASES=14286` this is 100,000 whole cases, of eight checks each.
fn passes_100_000_checks<S: Subject>(builder: impl Fn() -> S) {
    let effective = |relation: &Relation| {
        let summary = Test::new(relation.to_string(), relation.clone())
            .seed(1)
            .cases(1786)
            .try_run(&builder)
            .unwrap();
        assert_eq!(summary.skipped, 0);
        summary.effective
    };
    assert!(Relation::ALL.iter().map(effective).sum::<u64>() >= 100_000);
}

#[test]
#[ignore = "takes a minute"]
fn memory_raises_no_false_alarm() {
    passes_100_000_checks(|| subject(Shop::default()));
}

#[test]
#[ignore = "takes a minute"]
fn sqlite_raises_no_false_alarm() {
    passes_100_000_checks(|| subject(SqliteShop::default()));
}
