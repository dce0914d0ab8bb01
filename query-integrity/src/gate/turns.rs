//! Gives out the turns of one run, so that only one operation's code is ever running.

use std::time::{Duration, Instant};

use super::Gate;
use super::traffic::{Connection, Run, Shared, Traffic};
use crate::serial::{Decision, Flight, Order, Sequencer, Trace};

/// How long to wait for open transactions to end after the operations have replied. After
/// `MOST_FAILED_DRAINS` timeouts in a row we stop waiting, since some connection evidently stays in
/// a transaction for good.
const DRAIN: Duration = Duration::from_millis(100);
const MOST_FAILED_DRAINS: u32 = 5;

impl Sequencer for Gate {
    fn run(&self, flight: &mut Flight, order: &Order) -> Result<Option<Trace>, String> {
        self.shared.lock().run = Some(Run {
            breaks_deadlocks: order.breaks_deadlocks,
            ..Run::default()
        });
        let mut turns = Turns {
            shared: &self.shared,
            flight,
            deadline: Instant::now() + order.patience,
        };
        let decisions = turns.give_all(order.first_turns);
        let trace = self.shared.open().unwrap_or_default().trace;
        match &self.shared.lock().lost {
            Some(cause) => Err(cause.clone()),
            None => Ok(decisions.map(|decisions| Trace { decisions, ..trace })),
        }
    }

    fn drain(&self, flight: &mut Flight) {
        if self.failed_drains.get() < MOST_FAILED_DRAINS {
            let is_drained = flight.wait(Instant::now() + DRAIN, |_, waker| {
                let mut traffic = self.shared.lock();
                let is_drained =
                    !(traffic.connections.values()).any(|it| it.conversation.is_in_a_transaction());
                traffic.waker = (!is_drained).then(|| waker.clone());
                is_drained
            });
            (self.failed_drains).update(|failed| if is_drained { 0 } else { failed + 1 });
        }
    }
}

/// The scheduler of one run. Each method returns `None` if the run has stalled past its deadline.
struct Turns<'a, 'f> {
    shared: &'a Shared,
    flight: &'a mut Flight<'f>,
    deadline: Instant,
}

impl Turns<'_, '_> {
    fn give_all(&mut self, first_turns: &[usize]) -> Option<Vec<Decision>> {
        let mut decisions = Vec::<Decision>::new();
        loop {
            // Held replies are released one at a time, once every statement that the last step
            // unblocked has finished or blocked again.
            let ready = match self.wait(next)? {
                Next::End => return Some(decisions),
                Next::Reply(op) => {
                    self.give(op, 0)?;
                    continue;
                }
                Next::Step(ready) => ready,
            };
            let planned = first_turns.get(decisions.len()..).unwrap_or_default();
            let wanted = planned.first().or(decisions.last().map(|last| &last.op));
            let op = *wanted.filter(|op| ready.contains(op)).unwrap_or(&ready[0]);
            // Any step may free the lock that another waits for, and so change who is ready.
            let is_any_blocked =
                (self.shared.lock().connections.values()).any(|it| it.step.is_some());
            let allowance = match planned.iter().position(|&other| other != op) {
                _ if is_any_blocked => 1,
                Some(steps) => steps.max(1),
                None => usize::MAX,
            };
            let mut steps = self.give(op, allowance)?;
            steps.resize(steps.len().max(1), String::new());
            let decision = |statement| Decision {
                op,
                ready: ready.clone(),
                statement,
            };
            decisions.extend(steps.into_iter().map(decision));
        }
    }

    /// Lets an operation take up to `allowance` steps, until it is done or has to wait. Returns the
    /// statements of those steps.
    fn give(&mut self, op: usize, allowance: usize) -> Option<Vec<String>> {
        let mut traffic = self.shared.lock();
        let is_half_done =
            |other| self.flight.has_started(other) && !is_done(self.flight, &traffic, other);
        let is_contended = (0..self.flight.len()).any(|other| other != op && is_half_done(other));
        let run = traffic.run.as_mut()?;
        (run.op, run.allowance, run.is_resting, run.is_contended) =
            (op, allowance, false, is_contended);
        drop(traffic);
        self.shared.turn_changed.notify_all();
        if is_contended {
            self.shared.lookout_needed.notify_all();
        }
        if !self.flight.has_started(op) {
            self.flight.start(op);
        }
        let shared = self.shared;
        self.wait(|flight, traffic| {
            let has_used_its_turn = traffic.run.as_ref()?.allowance == 0;
            let is_busy = |it: &Connection| {
                traffic.is_working(it)
                    || it.holds_a_reply
                    || it.holds_a_request && !has_used_its_turn
            };
            let is_waiting = |it: &Connection| it.holds_a_request || it.step.is_some();
            let rests = !traffic.of(op).any(is_busy) && traffic.of(op).any(is_waiting);
            if !rests && !is_done(flight, traffic, op) {
                return None;
            }
            if traffic
                .connections
                .values()
                .any(|it| traffic.is_working(it))
            {
                shared.lookout_needed.notify_all();
            }
            let run = traffic.run.as_mut()?;
            (run.allowance, run.is_resting) = (0, true);
            Some(std::mem::take(&mut run.steps))
        })
    }

    fn wait<T>(&mut self, mut until: impl FnMut(&Flight, &mut Traffic) -> Option<T>) -> Option<T> {
        let mut found = None;
        // Check the deadline before each wait. An operation that sends statements forever would
        // always satisfy `until` at once, and never time out.
        while found.is_none() && Instant::now() < self.deadline() {
            self.flight.wait(self.deadline(), |flight, waker| {
                let mut traffic = self.shared.lock();
                found = until(flight, &mut traffic);
                traffic.waker = found.is_none().then(|| waker.clone());
                found.is_some()
            });
        }
        found
    }

    fn deadline(&self) -> Instant {
        let traffic = self.shared.lock();
        match traffic
            .run
            .as_ref()
            .is_some_and(|run| run.trace.has_waited_for_the_server)
        {
            true => self.deadline + 3 * traffic.deadlock_timeout,
            false => self.deadline,
        }
    }
}

enum Next {
    /// A reply to this operation is held.
    Reply(usize),
    /// Any of these can take a step.
    Step(Vec<usize>),
    End,
}

fn next(flight: &Flight, traffic: &mut Traffic) -> Option<Next> {
    if traffic
        .connections
        .values()
        .any(|it| traffic.is_working(it))
    {
        return None;
    }
    let ops = || 0..flight.len();
    if let Some(op) = ops().find(|&op| traffic.of(op).any(|it| it.holds_a_reply)) {
        return Some(Next::Reply(op));
    }
    let is_ready =
        |&op: &usize| !flight.has_started(op) || traffic.of(op).any(|it| it.holds_a_request);
    match Vec::from_iter(ops().filter(is_ready)) {
        ready if !ready.is_empty() => Some(Next::Step(ready)),
        _ => ops()
            .all(|op| is_done(flight, traffic, op))
            .then_some(Next::End),
    }
}

/// Whether `op` has replied and none of its connections is still in use. The reply alone is not
/// enough, since a driver rolls back a dropped transaction afterwards.
fn is_done(flight: &Flight, traffic: &Traffic, op: usize) -> bool {
    let is_in_use = |it: &Connection| {
        it.conversation.is_in_a_transaction()
            || it.step.is_some()
            || it.holds_a_request
            || it.holds_a_reply
    };
    flight.has_ended(op) && !traffic.of(op).any(is_in_use)
}
