//! What a case gives when its operations run one at a time, and the verdict on any other outcome.

use std::collections::HashMap;
use std::time::Duration;

use super::case::{Case, letter};
use super::flight::Flight;
use super::printed::Printed;
use super::report::Report;
use super::rig::{Reply, Rig, Stop, stop};

#[derive(Clone)]
pub(super) struct Outcome {
    /// `None` for an operation that was left out.
    pub(super) replies: Vec<Option<Reply>>,
    pub(super) state: Printed,
}

impl Outcome {
    /// Waits for the flight's replies, and reads the final state.
    pub(super) fn of(rig: &Rig, case: &Case, flight: Flight) -> Result<Self, Stop> {
        let replies = flight.replies()?;
        // A panic may have poisoned a lock, and then it is the panic that matters.
        let state =
            (rig.state(case)).map_err(|stop| first_panic(case, &replies).unwrap_or(stop))?;
        Ok(Self { replies, state })
    }

    /// Runs the operations in `order`, one at a time.
    pub(super) fn in_order(rig: &Rig, case: &Case, order: &[usize]) -> Result<Self, Stop> {
        let mut flight = Flight::new(rig, case)?;
        for &op in order {
            flight.start(op);
            flight.land()?;
        }
        let outcome = Self::of(rig, case, flight)?;
        first_panic(case, &outcome.replies).map_or(Ok(outcome), Err)
    }

    pub(super) fn reply(&self, op: usize) -> Option<&Printed> {
        self.replies[op].as_ref().map(|reply| &reply.value)
    }

    /// Whether `other` is the same, but for the replies of operations that were left out here.
    pub(super) fn explains(&self, other: &Self) -> bool {
        let agrees = |op| self.reply(op).is_none() || self.reply(op) == other.reply(op);
        (0..self.replies.len()).all(agrees) && self.state == other.state
    }
}

fn first_panic(case: &Case, replies: &[Option<Reply>]) -> Option<Stop> {
    let mut replies = replies.iter().enumerate();
    replies.find_map(|(op, reply)| Some(stop(case, &letter(op), reply.as_ref()?.panic.clone()?)))
}

/// What is wrong with an outcome, the mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Harm {
    /// An operation returns an error that `.allow` does not accept. The state and the other replies
    /// are as if it had not run.
    Error,
    Reply,
    State,
    Panic,
}

/// A case and the outcomes of its serial orders.
#[derive(Clone)]
pub(crate) struct Serial {
    pub(crate) case: Case,
    /// By order. An order that leaves operations out is run only when a verdict needs it.
    known: HashMap<Vec<usize>, Outcome>,
}

impl Serial {
    pub(crate) fn run(rig: &Rig, case: Case) -> Result<Self, Stop> {
        let mut serial = Self {
            case,
            known: HashMap::new(),
        };
        for order in serial.orders(&[]) {
            serial.outcome(rig, &order)?;
        }
        Ok(serial)
    }

    /// Every order of the operations that are not `left_out`.
    fn orders(&self, left_out: &[usize]) -> Vec<Vec<usize>> {
        let mut orders = vec![Vec::new()];
        for op in (0..self.case.ops.len()).filter(|op| !left_out.contains(op)) {
            let longer = orders.iter().flat_map(|order: &Vec<_>| {
                (0..=order.len()).map(move |at| [&order[..at], &[op], &order[at..]].concat())
            });
            orders = longer.collect();
        }
        orders.sort();
        orders
    }

    fn outcome(&mut self, rig: &Rig, order: &[usize]) -> Result<&Outcome, Stop> {
        if !self.known.contains_key(order) {
            let outcome = Outcome::in_order(rig, &self.case, order)?;
            self.known.insert(order.to_vec(), outcome);
        }
        Ok(&self.known[order])
    }

    /// The orders of all but those `left_out` that have been run, and their outcomes.
    pub(super) fn without(&self, left_out: &[usize]) -> Vec<(&[usize], &Outcome)> {
        let known = |order| self.known.get_key_value(&order);
        let found = self.orders(left_out).into_iter().filter_map(known);
        found
            .map(|(order, outcome)| (&order[..], outcome))
            .collect()
    }

    /// About how long each operation takes.
    pub(super) fn times(&self) -> Vec<Duration> {
        let outcomes = self.without(&[]);
        let mean = |op: usize| {
            let replies = outcomes
                .iter()
                .flat_map(|(_, outcome)| &outcome.replies[op]);
            replies.map(|reply| reply.time).sum::<Duration>() / outcomes.len() as u32
        };
        (0..self.case.ops.len()).map(mean).collect()
    }

    /// Runs `count` of the known orders again, each in its turn, and stops if one gives something else.
    pub(super) fn repeat(&self, rig: &Rig, count: usize) -> Result<(), Stop> {
        let mut known = Vec::from_iter(&self.known);
        known.sort_by_key(|(order, _)| (std::cmp::Reverse(order.len()), *order));
        for (order, first) in known.into_iter().cycle().take(count) {
            let second = Outcome::in_order(rig, &self.case, order)?;
            if !first.explains(&second) {
                let report = Report::of_two_outcomes(&self.case, order, [first, &second]);
                return Err(Stop::Case(Box::new(report)));
            }
        }
        Ok(())
    }

    /// Runs each known serial order ten more times, to make sure that it has only one outcome.
    /// Otherwise a supposed race could be plain nondeterminism.
    pub(super) fn confirm(&self, rig: &Rig) -> Result<(), Stop> {
        self.repeat(rig, 10 * self.known.len())
    }

    /// What is wrong with the outcome of operations that ran at once, and which of them may be
    /// taken not to have run.
    pub(super) fn judge(
        &mut self,
        rig: &Rig,
        outcome: &Outcome,
    ) -> Result<Option<(Harm, Vec<usize>)>, Stop> {
        if outcome
            .replies
            .iter()
            .flatten()
            .any(|reply| reply.panic.is_some())
        {
            return Ok(Some((Harm::Panic, Vec::new())));
        }
        if self.explain(rig, outcome, &[])?.is_some() {
            return Ok(None);
        }
        let (mut allowed, mut failed) = (Vec::new(), Vec::new());
        for (op, reply) in outcome.replies.iter().flatten().enumerate() {
            let is_allowed = reply.is_allowed && !self.is_success(rig, op, &reply.value)?;
            allowed.extend(is_allowed.then_some(op));
            failed.extend((is_allowed || reply.value.is_error()).then_some(op));
        }
        if self.explain(rig, outcome, &allowed)?.is_some() {
            return Ok(None);
        }
        if let Some(left_out) = self.explain(rig, outcome, &failed)? {
            return Ok(Some((Harm::Error, left_out)));
        }
        let has_its_state = |left_out: &Vec<usize>| {
            let outcomes = self.without(left_out);
            outcomes.iter().any(|(_, it)| it.state == outcome.state)
        };
        Ok(Some(
            match subsets(&failed).into_iter().find(has_its_state) {
                Some(left_out) => (Harm::Reply, left_out),
                None => (Harm::State, Vec::new()),
            },
        ))
    }

    /// Whether the operation, run alone, gives this reply and changes the data. Such a reply means
    /// success, and letting `.allow` accept it would excuse a lost update.
    fn is_success(&mut self, rig: &Rig, op: usize, reply: &Printed) -> Result<bool, Stop> {
        let before = self.outcome(rig, &[])?.state.clone();
        let alone = self.outcome(rig, &[op])?;
        Ok(alone.reply(op) == Some(reply) && alone.state != before)
    }

    /// The smallest subset of `suspects` such that a serial order of the other operations gives the
    /// same state and the same replies for them.
    pub(super) fn explain(
        &mut self,
        rig: &Rig,
        outcome: &Outcome,
        suspects: &[usize],
    ) -> Result<Option<Vec<usize>>, Stop> {
        for left_out in subsets(suspects) {
            for order in self.orders(&left_out) {
                if self.outcome(rig, &order)?.explains(outcome) {
                    return Ok(Some(left_out));
                }
            }
        }
        Ok(None)
    }
}

/// All subsets of `ops`, the smallest first.
fn subsets(ops: &[usize]) -> Vec<Vec<usize>> {
    let mut subsets = vec![Vec::new()];
    for &op in ops {
        let larger = subsets.clone().into_iter();
        subsets.extend(larger.map(|subset| [subset, vec![op]].concat()));
    }
    subsets.sort_by_key(Vec::len);
    subsets
}
