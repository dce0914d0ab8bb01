//! These need a server at `POSTGRES_URL`, which asks the role `gate_password` for its password.

use std::cell::RefCell;
use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{join, try_join};
use futures_util::{SinkExt, TryStreamExt};
use query_integrity::{Failure, FailureKind, Gate, Operations, Result, Summary, Test};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, NoTls};

use super::{assert_fails, test};

const READ: &str = "SELECT balance FROM accounts WHERE id = $1";
const WRITE: &str = "UPDATE accounts SET balance = $2 WHERE id = $1";
const ADD: &str = "UPDATE accounts SET balance = balance + $2 WHERE id = $1";

fn server() -> String {
    std::env::var("POSTGRES_URL").expect("POSTGRES_URL must name a server")
}

async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// Two accounts, in a schema of their own.
struct Bank {
    url: String,
    idle: RefCell<Vec<Client>>,
}

impl Bank {
    async fn open(url: &str, schema: &str) -> Result<Self> {
        let mark = if url.contains('?') { '&' } else { '?' };
        let url = format!("{url}{mark}options=-csearch_path%3Dgate_{schema}");
        let tables = format!(
            "DROP SCHEMA IF EXISTS gate_{schema} CASCADE; CREATE SCHEMA gate_{schema};
            CREATE TABLE accounts (id int, balance int)"
        );
        connect(&url).await?.batch_execute(&tables).await?;
        Ok(Self {
            url,
            idle: RefCell::default(),
        })
    }

    async fn with<T>(&self, work: impl AsyncFnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let idle = self.idle.borrow_mut().pop();
        let mut client = match idle {
            Some(client) => client,
            None => connect(&self.url).await?,
        };
        let result = work(&mut client).await;
        self.idle.borrow_mut().push(client);
        result
    }
}

/// Tests one kind of operation, which takes the id of an account.
fn run(
    test: Test,
    schema: &str,
    apply: impl AsyncFn(&Bank, i32) -> Result<()> + 'static,
) -> Result<Summary, Failure> {
    test.try_run_async(async || -> Result<_> {
        let gate = Gate::to(&server())?;
        let url = if schema == "bypassed" {
            &server()
        } else {
            gate.url()
        };
        let load =
            |n| format!("DELETE FROM accounts; INSERT INTO accounts VALUES (0, {n}), (1, {n})");
        let read = "SELECT array_agg((id, balance)::text ORDER BY id, balance) FROM accounts";
        Ok(Operations::on_async(Bank::open(url, schema).await?)
            .data(0..9, async move |bank, n| {
                bank.with(async |db| Ok(db.batch_execute(&load(n)).await?))
                    .await
            })
            .op("pay", 0..2)
            .apply(apply)
            .state(async |bank| {
                bank.with(async |db| Ok(db.query_one(read, &[]).await?.get::<_, Vec<String>>(0)))
                    .await
            })
            .gate(gate))
    })
}

async fn deposit(db: &mut Client, id: i32, lock: &str) -> Result<()> {
    let transaction = db.transaction().await?;
    let balance: i32 = transaction
        .query_one(&format!("{READ} {lock}"), &[&id])
        .await?
        .get(0);
    transaction.execute(WRITE, &[&id, &(balance + 1)]).await?;
    Ok(transaction.commit().await?)
}

async fn careless(bank: &Bank, id: i32) -> Result<()> {
    bank.with(async |db| deposit(db, id, "").await).await
}

async fn careful(bank: &Bank, id: i32) -> Result<()> {
    bank.with(async |db| deposit(db, id, "FOR UPDATE").await)
        .await
}

#[track_caller]
fn assert_searched(outcome: Result<Summary, Failure>) {
    let summary = outcome.unwrap();
    assert!(
        summary
            .notes
            .iter()
            .any(|note| note.starts_with("the gate searched")),
        "{summary:?}"
    );
}

#[track_caller]
fn assert_fell_back(outcome: Result<Summary, Failure>, cause: &str) {
    let warnings = outcome.unwrap().warnings.join("\n");
    assert!(
        warnings.contains("were started together") && warnings.contains(cause),
        "{warnings}"
    );
}

#[test]
fn a_report_has_the_statements_and_comes_back_from_the_regression_file() {
    let folder = tempfile::tempdir().unwrap();
    let test = || test().regressions(folder.path().join("stored.txt"));
    let words = [
        WRITE,
        "$1=0, $2=1",
        "-> 1 row: (0)",
        "1 preemption, and failed in 5 of 5 runs",
    ];
    let report = assert_fails(
        run(test(), "lost", careless),
        FailureKind::Violation,
        &words,
    );
    let stored = assert_fails(
        run(test().cases(0), "lost", careless),
        FailureKind::Violation,
        &[],
    );
    let without_the_round = report.lines().filter(|line| !line.contains("in round"));
    assert!(without_the_round.eq(stored.lines()), "{report}\n{stored}");
    assert_searched(run(test(), "lost", careful));
}

#[test]
fn a_deadlock_is_an_error_that_says_who_waited() {
    let transfer = async |bank: &Bank, from: i32| {
        bank.with(async |db| {
            let transaction = db.transaction().await?;
            transaction.execute(ADD, &[&from, &-1]).await?;
            transaction.execute(ADD, &[&(1 - from), &1]).await?;
            Ok(transaction.commit().await?)
        })
        .await
    };
    let words = [
        "waits for A",
        "waits for B",
        "-> error 40P01: deadlock detected",
    ];
    assert_fails(
        run(test(), "deadlock", transfer),
        FailureKind::Error,
        &words,
    );
}

#[test]
fn a_deadlock_that_a_procedure_catches_is_no_failure() {
    let transfer = async |bank: &Bank, from: i32| {
        bank.with(async |db| {
            let transaction = db.transaction().await?;
            transaction
                .batch_execute("SET LOCAL deadlock_timeout = '20ms'")
                .await?;
            transaction.execute(ADD, &[&from, &1]).await?;
            let try_to_lock = format!(
                "DO $$ BEGIN PERFORM FROM accounts WHERE id <> {from} FOR UPDATE;
                EXCEPTION WHEN deadlock_detected THEN NULL; END $$"
            );
            transaction.batch_execute(&try_to_lock).await?;
            Ok(transaction.commit().await?)
        })
        .await
    };
    assert_searched(run(test().cases(10), "caught", transfer));
}

#[test]
fn pipelines_copy_and_cancel_requests_pass_through() {
    let pipelined = async |bank: &Bank, id: i32| {
        bank.with(async |db| {
            let (add, transaction) = (db.prepare(ADD).await?, db.transaction().await?);
            try_join(
                transaction.execute(&add, &[&id, &1]),
                transaction.execute(&add, &[&id, &2]),
            )
            .await?;
            Ok(transaction.commit().await?)
        })
        .await
    };
    run(test().cases(10), "pipelined", pipelined).unwrap();

    // It appends the number of rows, which two can read at once.
    let copied = async |bank: &Bank, id: i32| {
        bank.with(async |db| {
            let rows: Vec<_> = db
                .copy_out("COPY accounts TO STDOUT")
                .await?
                .try_collect()
                .await?;
            let mut sink = pin!(db.copy_in("COPY accounts FROM STDIN").await?);
            sink.send(std::io::Cursor::new(format!("{id}\t{}\n", rows.len())))
                .await?;
            Ok(sink.finish().await.map(drop)?)
        })
        .await
    };
    let words = ["COPY accounts FROM STDIN", "failed in 5 of 5"];
    assert_fails(
        run(test(), "copied", copied),
        FailureKind::Violation,
        &words,
    );

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let gate = Gate::to(&server()).unwrap();
        let db = connect(gate.url()).await.unwrap();
        let mut slept = pin!(db.batch_execute("SELECT pg_sleep(60)"));
        let error = loop {
            let wait = timeout(Duration::from_millis(50), &mut slept);
            if let (Ok(result), _) = join(wait, db.cancel_token().cancel_query(NoTls)).await {
                break result.unwrap_err();
            }
        };
        assert_eq!(error.code(), Some(&SqlState::QUERY_CANCELED));
    });
}

#[test]
fn a_password_passes_through_a_chosen_port_and_is_not_printed() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let role =
            "DROP ROLE IF EXISTS gate_password; CREATE ROLE gate_password LOGIN PASSWORD 'se@cret'";
        connect(&server())
            .await
            .unwrap()
            .batch_execute(role)
            .await
            .unwrap();
        let host = server()
            .rsplit(['@'])
            .next()
            .unwrap()
            .split('/')
            .next()
            .unwrap()
            .to_owned();
        let url = |password| format!("postgres://gate_password:{password}@{host}/postgres");

        let first = Gate::to(&url("se%40cret")).unwrap();
        assert!(!format!("{first:?}").contains("cret"));
        let (gates_url, address) = (
            first.url().to_owned(),
            first.url().split_once("@127.0.0.1:").unwrap().1,
        );
        let port = address.trim_end_matches("/postgres").parse().unwrap();
        let taken = Gate::on_port(port, &url("se%40cret"))
            .unwrap_err()
            .to_string();
        assert!(taken.contains("cannot listen on 127.0.0.1"), "{taken}");
        drop(first);
        let _second = Gate::on_port(port, &url("se%40cret")).unwrap();
        connect(&gates_url)
            .await
            .unwrap()
            .batch_execute("SELECT 2")
            .await
            .unwrap();
        assert!(
            connect(&gates_url.replace("se%40cret", "other"))
                .await
                .is_err()
        );

        let wrong = Gate::to(&url("other-cret")).unwrap_err().to_string();
        assert!(
            wrong.contains("password authentication failed") && !wrong.contains("cret"),
            "{wrong}"
        );
    });
}

#[test]
fn a_lock_in_the_application_is_no_false_alarm() {
    let lock = Mutex::new(());
    let locked = async move |bank: &Bank, id| {
        let _held = lock.lock().await;
        careless(bank, id).await
    };
    assert_fell_back(
        run(test().cases(10), "locked", locked),
        "outside the database",
    );
}

#[test]
fn an_exhausted_pool_that_gives_up_is_no_false_alarm() {
    let pool = Semaphore::new(1);
    let pooled = async move |bank: &Bank, id| {
        // It gives up sooner than the gate does.
        let _permit = timeout(Duration::from_millis(400), pool.acquire()).await??;
        careless(bank, id).await
    };
    assert_fell_back(
        run(test().cases(10), "pooled", pooled),
        "outside the database",
    );
}

#[test]
fn a_retry_that_sleeps_is_no_false_alarm() {
    let retried = async |bank: &Bank, id| loop {
        match bank
            .with(async |db| deposit(db, id, "FOR UPDATE NOWAIT").await)
            .await
        {
            Err(error) if code(&*error) == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                sleep(Duration::from_millis(5)).await
            }
            result => return result,
        }
    };
    assert_fell_back(
        run(test().cases(10), "retried", retried),
        "outside the database",
    );
}

fn code<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a SqlState> {
    error.downcast_ref::<tokio_postgres::Error>()?.code()
}

#[test]
fn a_background_connection_is_no_false_alarm_and_hides_no_race() {
    let with_a_poller = |lock: &'static str| {
        let has_started = std::cell::Cell::new(false);
        async move |bank: &Bank, id| {
            if !has_started.replace(true) {
                let poller = connect(&bank.url).await?;
                tokio::spawn(async move {
                    while poller
                        .batch_execute("SELECT count(*) FROM accounts")
                        .await
                        .is_ok()
                    {}
                });
            }
            bank.with(async |db| deposit(db, id, lock).await).await
        }
    };
    assert_fell_back(
        run(test().cases(10), "polled", with_a_poller("FOR UPDATE")),
        "",
    );
    assert_fails(
        run(test(), "polled", with_a_poller("")),
        FailureKind::Violation,
        &[],
    );
}

#[test]
fn an_application_that_goes_past_the_gate_does_not_pass() {
    let outcome = run(test().cases(10), "bypassed", careful);
    assert_fails(
        outcome,
        FailureKind::NotChecked,
        &["no statement came through the gate"],
    );
}
