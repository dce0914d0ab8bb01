//! What the gate's threads share: the state of each connection, and whose turn it is.
//!
//! A *step* is a request that other connections could notice. The operation that has the turn is
//! allowed a number of steps, so that most steps pass without waking the test's thread.

use std::collections::BTreeMap;
use std::net::{Shutdown, TcpStream};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};

use super::conversation::{Conversation, Request};
use super::wire::{self, Message};
use crate::serial::{Event, Trace, What};

/// The server's code for a statement that was cancelled.
const CANCELLED: &str = "57014";

#[derive(Default)]
pub(super) struct Shared {
    traffic: Mutex<Traffic>,
    /// For the threads that hold a request or a reply.
    pub(super) turn_changed: Condvar,
    pub(super) lookout_needed: Condvar,
}

#[derive(Default)]
pub(super) struct Traffic {
    pub(super) connections: BTreeMap<usize, Connection>,
    /// The run under way. `None` between runs, when everything is passed on at once.
    pub(super) run: Option<Run>,
    /// Counts the events that may have taken or freed a lock.
    pub(super) epoch: u64,
    /// Wakes the test's thread.
    pub(super) waker: Option<Waker>,
    pub(super) deadlock_timeout: Duration,
    /// Why the lookout has ended.
    pub(super) lost: Option<String>,
    pub(super) is_closed: bool,
}

#[derive(Default)]
pub(super) struct Run {
    /// The operation that has the turn, or had it last. Only its code is running.
    pub(super) op: usize,
    /// How many more steps it may take.
    pub(super) allowance: usize,
    /// The operation's turn is over: it is done, or waits for a lock or for its next turn. Replies
    /// to it are now held, like those to other operations.
    pub(super) is_resting: bool,
    /// Another operation is half done, and may hold locks.
    pub(super) is_contended: bool,
    pub(super) breaks_deadlocks: bool,
    /// The statement of each step in this turn.
    pub(super) steps: Vec<String>,
    pub(super) trace: Trace,
}

pub(super) struct Connection {
    /// The sockets to the client and to the server, kept so that closing the gate can close them.
    sockets: [TcpStream; 2],
    pub(super) conversation: Conversation,
    /// The operation of this run that it works for.
    pub(super) owner: Option<usize>,
    pub(super) holds_a_request: bool,
    pub(super) holds_a_reply: bool,
    pub(super) step: Option<Step>,
    /// We have cancelled its statement, to end a deadlock.
    pub(super) is_victim: bool,
    /// The results in a reply that is not handed over yet.
    results: Vec<String>,
}

/// A step that the server has yet to answer.
pub(super) struct Step {
    pub(super) sent: Instant,
    /// The epoch in which it was last seen to wait for a lock, and the operations that it waited for.
    pub(super) blocked: Option<(u64, Vec<usize>)>,
}

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends a run, and lets through all that was held.
    pub(super) fn open(&self) -> Option<Run> {
        let mut traffic = self.lock();
        for connection in traffic.connections.values_mut() {
            (connection.owner, connection.step) = (None, None);
            connection.results.clear();
        }
        self.turn_changed.notify_all();
        traffic.run.take()
    }

    pub(super) fn close(&self) {
        self.open();
        let mut traffic = self.lock();
        traffic.is_closed = true;
        traffic.connections.values().for_each(Connection::shut_down);
        self.lookout_needed.notify_all();
    }

    /// Waits until a request may be sent.
    pub(super) fn admit(&self, id: usize, bytes: &[u8]) {
        let mut traffic = self.lock();
        let running = traffic.run.as_ref().map(|run| run.op);
        let connection = traffic.connection(id);
        let conversation = &mut connection.conversation;
        let request = conversation.read(bytes);
        // A transaction keeps its owner. Otherwise the connection has come from a pool just now.
        if !request.statements.is_empty()
            && !conversation.is_in_a_transaction()
            && connection.step.is_none()
        {
            connection.owner = running;
        }
        // Preparing a statement takes locks and a snapshot, so that must wait for the turn too.
        let is_step = request
            .statements
            .iter()
            .any(|sql| conversation.can_be_seen(sql));
        while is_step && traffic.must_hold(id, |run| run.allowance > 0) {
            traffic.connection(id).holds_a_request = true;
            traffic = self.wait_for_a_turn(traffic);
        }
        traffic.send(id, request, is_step);
    }

    /// Takes note of messages from the server, and adds them to `reply`. Returns whether to pass
    /// `reply` on to the client now. A complete reply to a step first waits here for its
    /// operation's turn.
    pub(super) fn receive(&self, id: usize, bytes: &[u8], reply: &mut Vec<u8>) -> bool {
        let mut traffic = self.lock();
        let (connection, mut is_ready) = (traffic.connection(id), false);
        for message in wire::messages(bytes) {
            let is_our_cancel =
                connection.is_victim && message.tag() == b'E' && message.field(b'C') == CANCELLED;
            let deadlock = is_our_cancel.then(wire::deadlock);
            let message = deadlock.as_deref().map_or(message, Message);
            let result = connection.conversation.receive(message);
            connection
                .results
                .extend(result.filter(|_| connection.owner.is_some()));
            connection.is_victim &= !is_our_cancel && message.tag() != b'Z';
            is_ready |= message.tag() == b'Z';
            reply.extend(message.0);
        }
        let (conversation, is_step) = (&connection.conversation, connection.step.is_some());
        if conversation.is_copying() {
            return true;
        }
        // Hold a partial reply. The server sends an error ahead of the rest, and a driver may act
        // on it at once, out of turn.
        if is_step && !conversation.is_answered() && !is_ready {
            return false;
        }
        if conversation.is_answered() {
            connection.step = None;
        }
        let is_idle = !conversation.is_in_a_transaction();
        traffic.epoch += u64::from(is_step);
        while is_step && traffic.must_hold(id, |run| !run.is_resting) {
            traffic.connection(id).holds_a_reply = true;
            traffic = self.wait_for_a_turn(traffic);
        }
        let connection = traffic.connection(id);
        let was_held = std::mem::take(&mut connection.holds_a_reply);
        let (owner, results) = (connection.owner, std::mem::take(&mut connection.results));
        traffic.record(owner, results.into_iter().map(What::Got));
        if is_idle
            || was_held
            || traffic.connections.values().any(|it| it.holds_a_request) && is_step
        {
            traffic.wake();
        }
        true
    }

    fn wait_for_a_turn<'a>(&self, mut traffic: MutexGuard<'a, Traffic>) -> MutexGuard<'a, Traffic> {
        traffic.wake();
        (self.turn_changed.wait(traffic)).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Traffic {
    fn connection(&mut self, id: usize) -> &mut Connection {
        (self.connections.get_mut(&id)).expect("it is removed after its threads have ended")
    }

    /// Whether a connection works for an operation that does not have the turn, or may not `go_on`.
    fn must_hold(&self, id: usize, go_on: fn(&Run) -> bool) -> bool {
        let run = self.run.as_ref().zip(self.connections[&id].owner);
        run.is_some_and(|(run, owner)| run.op != owner || !go_on(run))
    }

    fn send(&mut self, id: usize, mut request: Request, is_step: bool) {
        let (owner, runs) = (
            self.connections[&id].owner,
            std::mem::take(&mut request.runs),
        );
        let is_step = is_step && owner.is_some();
        // Only running a statement uses up the allowance. A driver prepares each statement just
        // once, so counting that would make runs differ.
        if let (true, Some(run), Some(What::Sent { sql, .. })) =
            (is_step, &mut self.run, runs.last())
        {
            run.allowance -= 1;
            // Some drivers write values, such as the time, into the text.
            let words = sql.chars().take_while(|&letter| letter != '\'');
            run.steps
                .push(words.filter(|letter| letter.is_alphabetic()).collect());
        }
        self.record(owner, runs);
        self.epoch += u64::from(is_step);
        let connection = self.connection(id);
        connection.holds_a_request = false;
        connection.conversation.send(request);
        if is_step && !connection.conversation.is_answered() {
            connection.step = Some(Step {
                sent: Instant::now(),
                blocked: None,
            });
        }
    }

    pub(super) fn record(&mut self, op: Option<usize>, events: impl IntoIterator<Item = What>) {
        if let (Some(run), Some(op)) = (&mut self.run, op) {
            (run.trace.events).extend(events.into_iter().map(|what| Event { op, what }));
        }
    }

    pub(super) fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    pub(super) fn of(&self, op: usize) -> impl Iterator<Item = &Connection> {
        (self.connections.values()).filter(move |connection| connection.owner == Some(op))
    }

    /// Whether the server is at work on a step, as against having answered it or waiting for a lock.
    pub(super) fn is_working(&self, connection: &Connection) -> bool {
        let is_blocked =
            |step: &Step| matches!(step.blocked, Some((epoch, _)) if epoch == self.epoch);
        !connection.holds_a_reply
            && connection
                .step
                .as_ref()
                .is_some_and(|step| !is_blocked(step))
    }
}

impl Connection {
    pub(super) fn new(sockets: [TcpStream; 2]) -> Self {
        Self {
            sockets,
            conversation: Conversation::default(),
            owner: None,
            holds_a_request: false,
            holds_a_reply: false,
            step: None,
            is_victim: false,
            results: Vec::new(),
        }
    }

    pub(super) fn shut_down(&self) {
        for socket in &self.sockets {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}
