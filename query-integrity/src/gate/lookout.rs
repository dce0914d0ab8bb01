//! Asks the server which steps wait for a lock, on a connection of its own, and ends deadlocks.
//!
//! The proxy cannot tell by itself: on the wire, a statement that waits for a lock looks the same
//! as a slow one.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio_postgres::{Client, NoTls, Statement};

use super::address::Address;
use super::traffic::{Connection, Shared, Traffic};
use crate::serial::What;
use crate::subject::{Result, describe};

/// The server is asked about a step that has been silent for this long.
const SILENCE: Duration = Duration::from_micros(200);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

const BLOCKERS: &str = "SELECT pid, pg_blocking_pids(pid) || pg_safe_snapshot_blocking_pids(pid) FROM unnest($1::int[]) pid";
/// Cancels backend `$2` if each backend in the cycle `$1` waits for a different lock. Only such a
/// cycle is sure to be a deadlock: if two wait for the same lock, the server may resolve it by
/// reordering that lock's queue.
const END_A_DEADLOCK: &str = "
    SELECT CASE WHEN count(DISTINCT (locktype, database, relation, page, tuple, virtualxid, transactionid, classid, objid, objsubid)::text) = cardinality($1::int[])
        THEN pg_cancel_backend($2) ELSE false END
    FROM pg_locks WHERE NOT granted AND pid = ANY($1)";

/// For each backend with an unanswered step, the backends that it waits for.
type Waits = BTreeMap<i32, Vec<i32>>;

struct Lookout {
    client: Client,
    blockers: Statement,
    shared: Arc<Shared>,
}

/// Starts the thread, and says at which address it has reached the server.
pub(super) fn start(server: &Address, shared: Arc<Shared>) -> Result<SocketAddr, String> {
    let (host, port, login) = (server.host.clone(), server.port, server.login.clone());
    let (sender, started) = mpsc::channel();
    thread::spawn(move || {
        let connect = async || -> Result<_> {
            let socket = TcpStream::connect((host, port)).await?;
            socket.set_nodelay(true)?;
            let address = socket.peer_addr()?;
            let (client, connection) = login.connect_raw(socket, NoTls).await?;
            tokio::spawn(connection);
            let setting = "SELECT setting::int FROM pg_settings WHERE name = 'deadlock_timeout'";
            let millis: i32 = client.query_one(setting, &[]).await?.try_get(0)?;
            shared.lock().deadlock_timeout = Duration::from_millis(millis.try_into()?);
            let (blockers, shared) = (client.prepare(BLOCKERS).await?, shared.clone());
            Ok((
                address,
                Lookout {
                    client,
                    blockers,
                    shared,
                },
            ))
        };
        let work = async || -> Result<()> {
            let (address, lookout) = tokio::time::timeout(CONNECT_TIMEOUT, connect()).await??;
            sender.send(Ok(address))?;
            lookout.watch().await
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        if let Err(error) = runtime
            .map_err(Into::into)
            .and_then(|runtime| runtime.block_on(work()))
        {
            let cause = describe(&*error);
            shared.lock().lost = Some(format!(
                "the gate has lost its connection to the server: {cause}"
            ));
            let _ = sender.send(Err(cause));
        }
    });
    let started = started
        .recv()
        .unwrap_or_else(|error| Err(error.to_string()));
    started.map_err(|cause| format!("the gate cannot connect to {}:{port}: {cause}", server.host))
}

impl Lookout {
    async fn watch(&self) -> Result<()> {
        let mut pause = Duration::ZERO;
        while let Some((epoch, pids, silence)) = self.wait_for_silence(pause) {
            let rows = self.client.query(&self.blockers, &[&pids]).await?;
            let waits = Waits::from_iter(rows.iter().map(|row| (row.get(0), row.get(1))));
            let deadlock = self.shared.lock().note(epoch, waits);
            if let Some(cycle) = deadlock {
                self.end_a_deadlock(&cycle).await;
            }
            // The longer a statement has taken, the less often it is asked about.
            pause = if self.shared.lock().epoch == epoch {
                silence / 4
            } else {
                Duration::ZERO
            };
        }
        Ok(())
    }

    /// Gives the epoch, the backends with an unanswered step, and the time since the last was sent.
    /// `None` once the gate is closed.
    fn wait_for_silence(&self, mut pause: Duration) -> Option<(u64, Vec<i32>, Duration)> {
        let mut traffic = self.shared.lock();
        while !traffic.is_closed {
            let steps = || {
                traffic
                    .connections
                    .values()
                    .filter(|it| it.step.is_some() && !it.holds_a_reply)
            };
            let working = steps().filter(|it| traffic.is_working(it));
            let silence = working
                .flat_map(|it| &it.step)
                .map(|step| step.sent.elapsed())
                .min();
            let time = match (&traffic.run, silence) {
                (Some(run), _) if !run.is_contended && !run.is_resting => Duration::MAX,
                // While an operation runs, it is only its own steps that matter.
                (Some(run), _)
                    if !run.is_resting && !traffic.of(run.op).any(|it| traffic.is_working(it)) =>
                {
                    SILENCE
                }
                (Some(_), Some(silence)) if silence < SILENCE => SILENCE - silence,
                (Some(_), Some(silence)) if pause.is_zero() => {
                    let pids = steps().map(|it| it.conversation.pid).collect();
                    return Some((traffic.epoch, pids, silence));
                }
                (Some(_), Some(_)) => pause,
                (Some(_), None) => SILENCE,
                (None, _) => Duration::MAX,
            };
            let woken = self.shared.lookout_needed.wait_timeout(traffic, time);
            (traffic, pause) = (
                woken.unwrap_or_else(PoisonError::into_inner).0,
                Duration::ZERO,
            );
        }
        None
    }

    /// Cancels the statement of the first backend in `cycle`. Left alone, the server would find the
    /// deadlock only after `deadlock_timeout`, a second by default.
    async fn end_a_deadlock(&self, cycle: &[i32]) {
        // A role that may not cancel gets an error, and then too the deadlock is left to the server.
        let row = self
            .client
            .query_one(END_A_DEADLOCK, &[&cycle, &cycle[0]])
            .await;
        if !row.is_ok_and(|row| row.get(0)) {
            let mut traffic = self.shared.lock();
            traffic
                .connections
                .values_mut()
                .for_each(|it| it.is_victim = false);
            if let Some(run) = &mut traffic.run {
                (run.breaks_deadlocks, run.trace.has_broken_a_deadlock) = (false, false);
            }
        }
    }
}

impl Traffic {
    /// Records which backends the server says were waiting for locks during `epoch`. Returns the
    /// backends of a deadlock that we should break, the victim first.
    fn note(&mut self, epoch: u64, mut waits: Waits) -> Option<Vec<i32>> {
        // Only waits for our own operations count. Any other blocker, such as autovacuum, will
        // finish by itself.
        let owned = |it: &Connection| Some((it.conversation.pid, it.owner?));
        let owners = BTreeMap::from_iter(self.connections.values().filter_map(owned));
        waits
            .values_mut()
            .for_each(|blockers| blockers.retain(|pid| owners.contains_key(pid)));
        let is_ending_one = self.connections.values().any(|it| it.is_victim);
        if epoch != self.epoch || is_ending_one || waits.values().any(Vec::is_empty) {
            return None;
        }
        let is_in_a_cycle = |it: &&mut Connection| leads_back(&waits, it.conversation.pid);
        let has_a_cycle = self.connections.values_mut().any(|it| is_in_a_cycle(&it));
        let mut news = Vec::new();
        for connection in self.connections.values_mut() {
            if let (Some(step), Some(pids)) = (
                &mut connection.step,
                waits.get(&connection.conversation.pid),
            ) {
                let mut ops = Vec::from_iter(pids.iter().map(|pid| owners[pid]));
                ops.sort_unstable();
                ops.dedup();
                if step
                    .blocked
                    .as_ref()
                    .is_none_or(|(_, before)| *before != ops)
                {
                    news.push((connection.owner, ops.clone()));
                }
                // A deadlock is about to be broken. Date its steps to the previous epoch, so that
                // they still count as working and no turn is given out meanwhile.
                step.blocked = Some((epoch - u64::from(has_a_cycle), ops));
            }
        }
        news.sort();
        for (op, others) in news {
            self.record(op, [What::WaitsFor(others)]);
        }
        self.wake();
        // The victim is the backend that has waited longest, as the server itself would choose.
        let mut cycle = Vec::from_iter(self.connections.values_mut().filter(is_in_a_cycle));
        cycle.sort_by_key(|it| it.step.as_ref().map(|step| step.sent));
        let (victim, run) = (cycle.first_mut()?, self.run.as_mut()?);
        victim.is_victim = run.breaks_deadlocks;
        run.trace.has_broken_a_deadlock |= run.breaks_deadlocks;
        run.trace.has_waited_for_the_server |= !run.breaks_deadlocks;
        (run.breaks_deadlocks).then(|| cycle.iter().map(|it| it.conversation.pid).collect())
    }
}

/// Whether a backend waits for itself, by way of others.
fn leads_back(waits: &Waits, pid: i32) -> bool {
    let mut reached = vec![pid];
    (0..waits.len()).any(|_| {
        reached = (reached
            .iter()
            .filter_map(|pid| waits.get(pid))
            .flatten()
            .copied())
        .collect();
        reached.contains(&pid)
    })
}
