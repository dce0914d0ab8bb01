//! What the search needs from a gate, whichever database the gate is a proxy for.

use std::time::Duration;

use super::flight::Flight;

/// Decides the order of the statements that operations send.
pub(crate) trait Sequencer {
    /// Starts the flight's operations, and lets their statements through in this order. `None` if
    /// they stalled. In either case the gate passes everything on again afterwards.
    fn run(&self, flight: &mut Flight, order: &Order) -> Result<Option<Trace>, String>;

    /// Waits a little for transactions to end. A driver may roll one back after its operation has replied.
    fn drain(&self, flight: &mut Flight);
}

pub(crate) struct Order<'a> {
    /// Whose turn each of the first steps is. After those, an operation goes on for as long as it can.
    pub(crate) first_turns: &'a [usize],
    /// How long the run may take.
    pub(crate) patience: Duration,
    /// Whether to end a deadlock at once, in the server's stead.
    pub(crate) breaks_deadlocks: bool,
}

/// What happened in a run.
#[derive(Clone, Default)]
pub(crate) struct Trace {
    pub(crate) decisions: Vec<Decision>,
    pub(crate) events: Vec<Event>,
    pub(crate) has_broken_a_deadlock: bool,
    /// It had to wait for the server to find a deadlock.
    pub(crate) has_waited_for_the_server: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Decision {
    pub(crate) op: usize,
    /// The operations that could have had this turn.
    pub(crate) ready: Vec<usize>,
    /// What it sent, without any value. It is empty if the operation sent nothing.
    pub(crate) statement: String,
}

#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) op: usize,
    pub(crate) what: What,
}

#[derive(Clone)]
pub(crate) enum What {
    Sent { sql: String, values: Vec<String> },
    WaitsFor(Vec<usize>),
    Got(String),
}
