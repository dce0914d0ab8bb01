//! Looks for a race in one case: through the gate where that can be done, and otherwise by
//! starting the operations together.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::flight::Flight;
use super::orders::Orders;
use super::outcomes::{Harm, Outcome, Serial};
use super::rig::{Rig, Stop};
use super::sequencer::{Order, Sequencer, Trace};
use super::tally::{Obstacle, Tally};
use super::together;
use crate::dice::Dice;

/// The most orders to try with up to one preemption. Only an operation that sends statements in a
/// loop should reach it.
const MOST_ORDERS: usize = 1000;
/// How much longer than its operations alone a run through the gate may take, before it is given up.
const PATIENCE: Duration = Duration::from_millis(500);
/// If a run through the gate takes this much longer than expected, an error in it may be a timeout
/// in the application that the gate caused.
const SLOW: Duration = Duration::from_millis(20);
/// The gate is given up once it has failed this often, and more often than not.
const MOST_OBSTACLES: u64 = 6;
/// On a busy machine, threads with little to do rarely overlap. This much time may go into extra
/// tries, to get enough overlaps.
const EXTRA_FOR_A_CASE: Duration = Duration::from_millis(500);
const EXTRA_FOR_A_TEST: Duration = Duration::from_secs(20);

/// How hard to look.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Effort {
    /// Through the gate: the most preemptions, and the number of orders after which a search with
    /// more than one ends.
    pub(super) preemptions: usize,
    pub(super) orders: usize,
    /// Without the gate: the least number of tries, and the least time. Quick operations race in a
    /// smaller share of their tries, and the least time gives them more tries.
    pub(super) tries: u32,
    pub(super) time: Duration,
}

impl Effort {
    /// For operations that do not seem to affect each other.
    pub(super) const GLANCE: Self = Self {
        preemptions: 1,
        orders: 0,
        tries: 6,
        time: Duration::from_millis(2),
    };
    pub(super) const FULL: Self = Self {
        preemptions: 2,
        orders: 80,
        tries: 20,
        time: Duration::from_millis(20),
    };
    /// For a case that has failed before.
    pub(crate) const STORED: Self = Self {
        tries: 500,
        time: Duration::from_secs(2),
        orders: MOST_ORDERS,
        ..Self::FULL
    };
}

/// An outcome of operations that ran at once, which no serial order gives.
#[derive(Clone)]
pub(crate) struct Race {
    pub(crate) harm: Harm,
    pub(crate) serial: Serial,
    pub(super) outcome: Outcome,
    /// The operations that may be taken not to have run.
    pub(super) left_out: Vec<usize>,
    /// Through the gate: what happened, and with how many preemptions.
    pub(super) ordered: Option<(Trace, usize)>,
}

pub(crate) struct Examiner {
    pub(crate) rig: Rig,
    pub(crate) tally: Tally,
    /// The combinations of kinds that stalled in the gate. They skip it from now on, since each
    /// stall costs a timeout.
    stalled: HashSet<Vec<usize>>,
    /// Whether a failure that followed our breaking a deadlock also came when the server was left
    /// to break it. `None` until that has been tried.
    agrees_on_deadlocks: Option<bool>,
    /// The time that has gone into tries for more overlaps.
    extra: Duration,
}

impl Examiner {
    pub(crate) fn new(rig: Rig) -> Self {
        Self {
            rig,
            tally: Tally::default(),
            stalled: HashSet::new(),
            agrees_on_deadlocks: None,
            extra: Duration::ZERO,
        }
    }

    /// Searches the case for a race. Returns the first wrong state or reply, or else the first
    /// error that `.allow` does not accept. `must_stop` cuts the search short.
    pub(crate) fn examine(
        &mut self,
        mut serial: Serial,
        effort: Effort,
        must_stop: &dyn Fn() -> bool,
    ) -> Result<Option<Race>, Stop> {
        serial.repeat(&self.rig, usize::from(effort != Effort::GLANCE))?;
        if serial.case.ops.len() < 2 {
            return Ok(None);
        }
        let race = self.look(&mut serial, effort, must_stop)?;
        self.tally.examined += 1;
        Ok(race)
    }

    pub(super) fn look(
        &mut self,
        serial: &mut Serial,
        effort: Effort,
        must_stop: &dyn Fn() -> bool,
    ) -> Result<Option<Race>, Stop> {
        let mut worst = None;
        if self.rig.parts.gate.is_some() {
            let kinds = serial.case.kinds();
            let is_hopeless =
                self.tally.obstacles() >= MOST_OBSTACLES.max(self.tally.searched() + 1);
            if !is_hopeless && !self.stalled.contains(&kinds) {
                let mut obstacle = self.search(serial, effort, must_stop, &mut worst)?;
                // Retry once, since one obstacle may be chance: a driver sends extra statements on
                // a new connection, and a machine can pause.
                if obstacle.is_some() {
                    obstacle = self.search(serial, effort, must_stop, &mut worst)?;
                }
                let Some(obstacle) = obstacle else {
                    return Ok(worst);
                };
                self.tally.note_obstacle(obstacle);
                self.stalled
                    .extend((obstacle == Obstacle::Stall).then_some(kinds));
            }
            self.tally.ungated += 1;
        }
        let (mut dice, times) = (dice(serial), serial.times());
        let (started, earlier, mut tries) = (Instant::now(), self.tally.overlaps, 0);
        let mut extra = Duration::ZERO;
        while !is_final(&worst) && !must_stop() {
            let began = Instant::now();
            let is_extra = tries >= effort.tries && started.elapsed() >= effort.time;
            let lacks_overlaps = self.tally.overlaps - earlier < u64::from(effort.tries / 2);
            let can_wait = extra < EXTRA_FOR_A_CASE && self.extra + extra < EXTRA_FOR_A_TEST;
            if is_extra && !(lacks_overlaps && can_wait && !self.rig.parts.is_async) {
                break;
            }
            keep_the_worse(&mut worst, self.start_together(serial, &times, &mut dice)?);
            tries += 1;
            extra += began.elapsed() * u32::from(is_extra);
        }
        self.extra += extra;
        self.tally.apart += u64::from(self.tally.overlaps == earlier);
        Ok(worst)
    }

    pub(super) fn start_together(
        &mut self,
        serial: &mut Serial,
        times: &[Duration],
        dice: &mut Dice,
    ) -> Result<Option<Race>, Stop> {
        let mut flight = Flight::new(&self.rig, &serial.case)?;
        flight.start_all(together::timings(times, dice));
        flight.land().map_err(Stop::at_once)?;
        self.tally.overlaps += u64::from(flight.has_overlapped());
        let outcome = Outcome::of(&self.rig, &serial.case, flight).map_err(Stop::at_once)?;
        self.judge(serial, outcome)
    }

    fn judge(&self, serial: &mut Serial, outcome: Outcome) -> Result<Option<Race>, Stop> {
        let verdict = serial.judge(&self.rig, &outcome)?;
        Ok(verdict.map(|(harm, left_out)| Race {
            harm,
            serial: serial.clone(),
            outcome,
            left_out,
            ordered: None,
        }))
    }

    fn search(
        &mut self,
        serial: &mut Serial,
        effort: Effort,
        must_stop: &dyn Fn() -> bool,
        worst: &mut Option<Race>,
    ) -> Result<Option<Obstacle>, Stop> {
        let (mut orders, mut count) = (Orders::new(dice(serial)), 0);
        while let Some(preemptions) = orders.preemptions() {
            let most = if preemptions < 2 {
                MOST_ORDERS
            } else {
                effort.orders
            };
            if is_final(worst) || must_stop() {
                return Ok(None);
            }
            if preemptions > effort.preemptions || count >= most {
                break;
            }
            let branch = orders.next().expect("one is left");
            let (trace, race) = match self.follow(serial, &branch.first_turns())? {
                Ok((trace, _)) if trace.events.is_empty() => return Ok(Some(Obstacle::Bypassed)),
                Ok((trace, _)) if !branch.was_followed(&trace.decisions) => {
                    return Ok(Some(Obstacle::Unrepeatable));
                }
                Ok(run) => run,
                Err(obstacle) => return Ok(Some(obstacle)),
            };
            orders.extend(&branch, &trace.decisions);
            let ordered = Some((trace, preemptions));
            keep_the_worse(worst, race.map(|race| Race { ordered, ..race }));
            count += 1;
        }
        let complete_to = orders.preemptions().map(|next| next.saturating_sub(1));
        self.tally.note_search(complete_to);
        Ok(None)
    }

    /// Runs one order through the gate, and makes sure that a failure is not the gate's own doing.
    pub(super) fn follow(
        &mut self,
        serial: &mut Serial,
        first_turns: &[usize],
    ) -> Result<Result<(Trace, Option<Race>), Obstacle>, Stop> {
        let alone: Duration = serial.times().iter().sum();
        let mut order = Order {
            first_turns,
            patience: PATIENCE + 10 * alone,
            breaks_deadlocks: self.agrees_on_deadlocks != Some(false),
        };
        // A busy machine makes a run slow too, but not every time.
        for _ in 0..3 {
            let Some((trace, outcome, time)) = self.run_in_order(serial, &order)? else {
                return Ok(Err(Obstacle::Stall));
            };
            let Some(race) = self.judge(serial, outcome)? else {
                return Ok(Ok((trace, None)));
            };
            // We break a deadlock by cancelling a statement. A stored procedure can catch a real
            // deadlock error but not a cancel, so check once that the failure also comes when the
            // server breaks it.
            if trace.has_broken_a_deadlock && self.agrees_on_deadlocks.is_none() {
                order.breaks_deadlocks = false;
                let Some((own, outcome, _)) = self.run_in_order(serial, &order)? else {
                    return Ok(Err(Obstacle::Stall));
                };
                let agrees = self.judge(serial, outcome)?.is_some();
                self.agrees_on_deadlocks = Some(agrees);
                if !agrees {
                    return Ok(Ok((own, None)));
                }
            }
            // In a slow run, an operation may have timed out waiting for a pool or a lock that the
            // gate kept from it. That is no race if leaving operations out explains the outcome.
            let is_slow = time > SLOW + 3 * alone && !trace.has_waited_for_the_server;
            let all = Vec::from_iter(0..serial.case.ops.len());
            if !is_slow || serial.explain(&self.rig, &race.outcome, &all)?.is_none() {
                return Ok(Ok((trace, Some(race))));
            }
        }
        Ok(Err(Obstacle::Stall))
    }

    fn run_in_order(
        &mut self,
        serial: &Serial,
        order: &Order,
    ) -> Result<Option<(Trace, Outcome, Duration)>, Stop> {
        let gate: &dyn Sequencer = self.rig.parts.gate.as_deref().expect("there is a gate");
        let mut flight = Flight::new(&self.rig, &serial.case)?;
        let started = Instant::now();
        let trace = gate.run(&mut flight, order).map_err(Stop::Lost)?;
        let time = started.elapsed();
        flight.land().map_err(Stop::at_once)?;
        self.tally.overlaps += u64::from(trace.is_some() && flight.has_overlapped());
        let outcome = Outcome::of(&self.rig, &serial.case, flight).map_err(Stop::at_once)?;
        Ok(trace.map(|trace| (trace, outcome, time)))
    }
}

/// The random source of a case's search. It follows from the case, so a stored case is searched in
/// the same way again.
pub(super) fn dice(serial: &Serial) -> Dice {
    Dice::new(!serial.case.seed, serial.case.number())
}

/// Whether the race is bad enough to end the search. After a mere error, it goes on to look for a
/// wrong state or reply.
fn is_final(race: &Option<Race>) -> bool {
    race.as_ref().is_some_and(|race| race.harm > Harm::Error)
}

fn keep_the_worse(worst: &mut Option<Race>, race: Option<Race>) {
    if race.as_ref().map(|race| race.harm) > worst.as_ref().map(|race| race.harm) {
        *worst = race;
    }
}
