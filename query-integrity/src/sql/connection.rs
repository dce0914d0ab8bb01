//! An engine in use: gives each statement a time limit, and turns what goes wrong into a [`Fault`].

use std::error::Error;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::dialect::errors::{Class, Unusable};
use super::dialect::{ONLY_HUNTS, Settings};
use super::select::Statement;
use super::{Dialect, Engine, ErrorClass, Value};
use crate::interrupt;
use crate::subject::panics;
use crate::subject::{Fault, Hindrance, describe};
use crate::watchdog::Watchdog;

/// PostgreSQL's settings repeat these two.
const TIME_LIMIT_ON_OUR_DATA: Duration = Duration::from_secs(10);
pub(super) const TIME_LIMIT_ON_THE_USERS: Duration = Duration::from_secs(60);
/// For the first statement, which waits for the engine to start.
const TIME_TO_START: Duration = Duration::from_secs(60);
/// The limit while a hang is shrunk.
const TIME_LIMIT_IN_A_HURRY: Duration = Duration::from_millis(500);
/// How much longer we wait for a server that keeps the limit itself, before taking it to be frozen.
const GRACE: Duration = Duration::from_secs(2);

pub(super) type Reply = Result<Vec<Vec<Value>>, Fault>;

/// Whose data the statements are about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Us,
    User,
}

pub(super) struct Connection<E> {
    engine: E,
    pub(super) dialect: Dialect,
    owner: Owner,
    watchdog: Watchdog,
    pub(super) is_hurried: bool,
    is_starting: bool,
    /// What a statement on the user's data gets beyond the usual time limit.
    pub(super) extra_time: Duration,
    /// Why nothing is sent until [`reset`](Self::reset). An engine that starts again by itself has
    /// lost its tables and its settings, and must not be taken for the one that was there.
    down: Option<Fault>,
    /// Where each statement has a transaction of its own: the settings that follow its start.
    local_settings: Option<Vec<&'static str>>,
    /// The engine takes several statements in one message.
    takes_batches: bool,
    is_in_a_snapshot: bool,
    /// The first bug since this was last taken, with its statement.
    pub(super) first_bug: Option<(Fault, String)>,
}

/// Why a statement gave no rows.
enum Failed {
    Error(Box<dyn Error>),
    Panic(Fault),
    /// The watchdog made it end in an error.
    Stopped,
    /// The watchdog ended the wait, and the engine may still be at it.
    Abandoned,
}

impl<E: Engine> Connection<E> {
    pub(super) fn new(engine: E, owner: Owner) -> Self {
        Self {
            dialect: engine.dialect(),
            watchdog: Watchdog::new(engine.interrupter()),
            engine,
            owner,
            is_hurried: false,
            is_starting: false,
            extra_time: Duration::ZERO,
            down: None,
            local_settings: None,
            takes_batches: true,
            is_in_a_snapshot: false,
            first_bug: None,
        }
    }

    pub(super) fn is_down(&self) -> bool {
        self.down.is_some()
    }

    fn settings(&self) -> &'static Settings {
        match self.owner {
            Owner::Us => &self.dialect.profile().scratch,
            Owner::User => &self.dialect.existing().read_only,
        }
    }

    /// What begins a transaction, where each statement has its own.
    fn transaction(&self) -> Option<&'static str> {
        match self.owner {
            Owner::Us => None,
            Owner::User => self.dialect.existing().transaction,
        }
    }

    /// Makes sure that the engine answers, and makes the session's settings.
    pub(super) async fn reset(&mut self) -> Result<(), Fault> {
        if self.owner == Owner::User && self.dialect.profile().existing.is_none() {
            return Err(Fault::Lost(ONLY_HUNTS.to_owned()));
        }
        let (down, was_hurried) = (self.down.take(), std::mem::take(&mut self.is_hurried));
        let outcome = self.make_settings().await;
        self.is_hurried = was_hurried;
        if let Err(fault) = &outcome {
            self.down = down.or(Some(fault.clone()));
        }
        outcome
    }

    async fn make_settings(&mut self) -> Result<(), Fault> {
        let lost =
            |what: &str, fault: Fault| Fault::Lost(format!("{what}: {}", fault.into_message()));
        self.is_starting = true;
        if let Err(failed) = self.send_as_it_is("SELECT 1").await {
            let cause = match failed {
                // SQLite reads the file for any statement.
                Failed::Error(error)
                    if self.owner == Owner::User
                        && self.class(&*error) == Some(Class::Internal) =>
                {
                    return Err(Fault::Internal(describe(&*error)));
                }
                Failed::Error(error)
                    if self.owner == Owner::User
                        && self.class(&*error) == Some(Class::Hindered(Hindrance::Lock)) =>
                {
                    return Err(Fault::Hindered(Hindrance::Lock, describe(&*error)));
                }
                Failed::Error(error) => Fault::Lost(describe(&*error)),
                other => self.sort(other).await,
            };
            return Err(lost("the engine does not answer `SELECT 1`", cause));
        }
        self.is_starting = false;
        if let Some(begin) = self.transaction() {
            let needed = [&[begin], self.settings().for_safety].concat().join("; ");
            let refusal = format!("it is not safe to go on without `{needed}`, which failed");
            return self
                .choose_local_settings()
                .await
                .map_err(|fault| lost(&refusal, fault));
        }
        for setting in self.settings().for_safety {
            // An engine that only borrows the dialect has no such settings, and gets a database of its own.
            if let Err(fault) = self.ask(setting).await
                && (self.owner == Owner::User || self.is_the_dialects_own().await)
            {
                return Err(lost(
                    &format!("it is not safe to go on without `{setting}`, which failed"),
                    fault,
                ));
            }
        }
        for setting in self.settings().optional {
            self.accepts(setting).await;
        }
        Ok(())
    }

    /// Nothing is set for the session, which a pooler may hand on to the application.
    async fn choose_local_settings(&mut self) -> Result<(), Fault> {
        let Settings {
            for_safety,
            optional,
            ..
        } = *self.settings();
        self.local_settings = Some([for_safety, optional].concat());
        if self.accepts("SELECT 1").await {
            return Ok(());
        }
        (self.local_settings, self.takes_batches) = (Some(for_safety.to_vec()), false);
        self.ask("SELECT 1").await?;
        for setting in optional {
            if self.accepts(setting).await {
                self.local_settings.get_or_insert_default().push(setting);
            }
        }
        Ok(())
    }

    /// Makes the statements up to [`end_snapshot`](Self::end_snapshot) see the same data, if it can.
    pub(super) async fn begin_snapshot(&mut self) {
        let settings = self.local_settings.clone().unwrap_or_default();
        let opening = [&[self.dialect.existing().snapshot], &settings[..]].concat();
        self.is_in_a_snapshot = !self.is_down() && self.send_all(&opening).await.is_ok();
    }

    pub(super) async fn end_snapshot(&mut self) {
        if self.is_in_a_snapshot {
            self.accepts("ROLLBACK").await;
            self.is_in_a_snapshot = false;
        }
    }

    pub(super) async fn is_the_dialects_own(&mut self) -> bool {
        self.is_down() || self.value(self.dialect.profile().identity).await.is_some()
    }

    pub(super) async fn ask(&mut self, sql: &str) -> Reply {
        self.ask_with(sql, false).await
    }

    /// Whether the engine takes a statement that it may well not understand.
    pub(super) async fn accepts(&mut self, sql: &str) -> bool {
        self.ask_with(sql, self.owner == Owner::User).await.is_ok()
    }

    async fn ask_with(&mut self, sql: &str, is_a_guess: bool) -> Reply {
        if let Some(fault) = &self.down {
            return Err(fault.clone());
        }
        let fault = match self.send(sql).await {
            Ok(rows) => return Ok(rows),
            Err(Failed::Error(error))
                if is_a_guess && self.class(&*error) == Some(Class::CalledInternal) =>
            {
                Fault::Refused(describe(&*error))
            }
            Err(failed) => self.sort(failed).await,
        };
        if matches!(fault, Fault::Crashed(_) | Fault::Hung(_) | Fault::Lost(_)) {
            self.down = Some(fault.clone());
        }
        if fault.is_bug() {
            self.first_bug
                .get_or_insert_with(|| (fault.clone(), sql.to_owned()));
        }
        Err(fault)
    }

    /// The first value that a query returns.
    pub(super) async fn value(&mut self, sql: &str) -> Option<Value> {
        self.ask(sql)
            .await
            .ok()?
            .into_iter()
            .next()?
            .into_iter()
            .next()
    }

    fn time_limit(&self) -> Duration {
        match self.owner {
            Owner::Us if self.is_starting => TIME_TO_START,
            Owner::Us => TIME_LIMIT_ON_OUR_DATA,
            Owner::User => TIME_LIMIT_ON_THE_USERS + self.extra_time,
        }
    }

    async fn send(&mut self, sql: &str) -> Result<Vec<Vec<Value>>, Failed> {
        match (self.transaction(), &self.local_settings) {
            (Some(begin), Some(settings)) if !self.is_in_a_snapshot => {
                let statements = [&[begin], &settings[..], &[sql, "ROLLBACK"]].concat();
                self.send_all(&statements).await
            }
            _ => self.send_as_it_is(sql).await,
        }
    }

    /// Sends statements that begin a transaction. After an error, that is rolled back.
    async fn send_all(&mut self, statements: &[&str]) -> Result<Vec<Vec<Value>>, Failed> {
        let mut rows = Vec::new();
        for batch in statements.chunks(if self.takes_batches {
            statements.len()
        } else {
            1
        }) {
            match self.send_as_it_is(&batch.join("; ")).await {
                Ok(more) => rows.extend(more),
                Err(Failed::Abandoned) => return Err(Failed::Abandoned),
                Err(failed) => {
                    let _ = self.send_as_it_is("ROLLBACK").await;
                    return Err(failed);
                }
            }
        }
        Ok(rows)
    }

    async fn send_as_it_is(&mut self, sql: &str) -> Result<Vec<Vec<Value>>, Failed> {
        if interrupt::is_requested() {
            return Err(Failed::Abandoned);
        }
        let limit = match self.settings().has_time_limit {
            _ if self.is_hurried => TIME_LIMIT_IN_A_HURRY,
            true => self.time_limit() + GRACE,
            false => self.time_limit(),
        };
        self.watchdog.start(sql, limit.min(interrupt::time_left()));
        let mut running = pin!(async { self.engine.run(sql).await });
        // A panic is caught here, and not by the runner, so that the statement is known.
        let reply = poll_fn(
            |context| match panics::catch(|| Ok(running.as_mut().poll(context))) {
                Ok(Poll::Pending) if self.watchdog.poll(context.waker()) => {
                    Poll::Ready(Err(Failed::Abandoned))
                }
                Ok(reply) => reply.map_err(Failed::Error),
                Err(panic) => Poll::Ready(Err(Failed::Panic(panic))),
            },
        );
        match (reply.await, self.watchdog.stop()) {
            (Err(Failed::Error(_)), true) => Err(Failed::Stopped),
            (reply, _) => reply,
        }
    }

    fn class(&self, error: &(dyn Error + 'static)) -> Option<Class> {
        match self.engine.classify(error) {
            Some(ErrorClass::Refused) => Some(Class::Refused),
            Some(ErrorClass::Internal) => Some(Class::Internal),
            Some(ErrorClass::Crashed) => None,
            None => self.dialect.profile().errors.classify(error),
        }
    }

    async fn sort(&mut self, failed: Failed) -> Fault {
        let is_ours = self.owner == Owner::Us;
        let timed_out = format!(
            "a statement did not end within the time limit of {} seconds",
            self.time_limit().as_secs()
        );
        let error = match failed {
            _ if interrupt::is_requested() => return Fault::Lost(interrupt::MESSAGE.to_owned()),
            Failed::Panic(panic) => return panic,
            Failed::Stopped | Failed::Abandoned if is_ours => return Fault::Hung(timed_out),
            // To stop a statement, the driver may have had to end the engine.
            Failed::Stopped => {
                return Box::pin(self.make_settings())
                    .await
                    .err()
                    .unwrap_or(Fault::Hindered(Hindrance::TimeLimit, timed_out));
            }
            Failed::Abandoned => return Fault::Lost(timed_out),
            Failed::Error(error) if error.is::<Unusable>() => {
                return Fault::Lost(error.to_string());
            }
            Failed::Error(error) => error,
        };
        let message = describe(&*error);
        match self.class(&*error) {
            Some(Class::Hindered(hindrance)) if !is_ours => Fault::Hindered(hindrance, message),
            Some(Class::Refused | Class::Hindered(_)) => Fault::Refused(message),
            Some(Class::InternalOnOurData) if !is_ours => Fault::Unknown(message),
            Some(Class::Internal | Class::InternalOnOurData | Class::CalledInternal) => {
                Fault::Internal(message)
            }
            Some(Class::TimeLimit) if is_ours => Fault::Hung(timed_out),
            Some(Class::TimeLimit) => Fault::Hindered(Hindrance::TimeLimit, timed_out),
            Some(Class::ShutDown) => Fault::Lost(message),
            None if self.engine.classify(&*error) == Some(ErrorClass::Crashed) => {
                Fault::Crashed(message)
            }
            None if self.is_alive().await => Fault::Unknown(message),
            None if is_ours && !interrupt::is_requested() => {
                Fault::Crashed(format!("the engine no longer answers: {message}"))
            }
            None => Fault::Lost(format!("the engine no longer answers: {message}")),
        }
    }

    /// In a transaction that has failed, the sign of life is a refusal.
    async fn is_alive(&mut self) -> bool {
        match self.send_as_it_is("SELECT 1").await {
            Ok(_) => true,
            Err(Failed::Error(error)) => self
                .class(&*error)
                .is_some_and(|class| class != Class::ShutDown),
            Err(_) => false,
        }
    }

    /// The query's plan, on one line.
    pub(super) async fn explain(&mut self, query: &Statement) -> Option<String> {
        let (explain, step) = (
            self.dialect.profile().explain,
            self.dialect.profile().plan_step,
        );
        let rows = self.ask(&query.explained(explain)).await.ok()?;
        let steps: Vec<_> = rows
            .iter()
            .filter_map(|row| step(row))
            .filter(|step| !step.is_empty())
            .collect();
        (!steps.is_empty()).then(|| steps.join("; ").replace(char::is_control, " "))
    }
}
