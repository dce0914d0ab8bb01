//! A state of the whole program, and the steps from it. It mirrors the runtime's network, in the
//! numbers of a [`Model`].

use super::model::{Cause, Effect, Envelope, Model, Posture, Stimulus};
use crate::explore::runtime::{Ending, NONE, Standstill, Status};
use crate::explore::settings::{Faults, Settings};

/// A task and its input.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub local: u32,
    pub delivery: Delivery,
}

#[derive(Clone, Copy)]
pub(super) enum Delivery {
    Start,
    Turn,
    Timer(u32),
    /// After `skipped` earlier ones of its channel are lost.
    Message {
        envelope: Envelope,
        skipped: u32,
    },
    Duplicate(Envelope),
}

#[derive(Default)]
pub(super) struct State {
    pub left: Faults,
    /// Each task's `Local` by the task's number, or `NONE` if it was not spawned.
    tasks: Vec<u32>,
    observers: Vec<u32>,
    /// Sorted by channel, and in the order of sending within one.
    unread: Vec<Envelope>,
    /// The last message received on each channel, while a duplicate is left. Sorted likewise.
    received: Vec<Envelope>,
}

/// An observer has not yet been seen in this state with this event.
pub(super) struct UnknownSighting;

impl State {
    /// Before the set-up.
    pub(super) fn initial(settings: &Settings) -> Self {
        Self {
            left: settings.faults,
            ..Self::default()
        }
    }

    /// A copy that keeps this one's memory.
    #[inline]
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.left = other.left;
        self.tasks.clone_from(&other.tasks);
        self.observers.clone_from(&other.observers);
        self.unread.clone_from(&other.unread);
        self.received.clone_from(&other.received);
    }

    #[inline]
    fn postures<'a>(&'a self, model: &'a Model) -> impl Iterator<Item = (u32, &'a Posture)> {
        let spawned = self.tasks.iter().filter(|&&local| local != NONE);
        spawned.map(|&local| (local, model.posture(local)))
    }

    /// Lists all that can happen next, the moves without a fault first.
    pub(super) fn moves(&self, model: &Model, any_order: bool, moves: &mut Vec<Move>) {
        moves.clear();
        for (local, posture) in self.postures(model) {
            let mut offer = |delivery| moves.push(Move { local, delivery });
            match posture.status {
                Status::New => {
                    // A start receives nothing, so there is no point in putting it off.
                    moves.clear();
                    let delivery = Delivery::Start;
                    return moves.push(Move { local, delivery });
                }
                Status::Live if posture.has_turn => offer(Delivery::Turn),
                Status::Live => self.deliveries(posture, model, any_order, offer),
                _ => {}
            }
        }
        moves.sort_by_key(|next| {
            !matches!(
                next.delivery,
                Delivery::Turn | Delivery::Message { skipped: 0, .. }
            )
        });
    }

    #[inline]
    fn deliveries(
        &self,
        posture: &Posture,
        model: &Model,
        any_order: bool,
        mut offer: impl FnMut(Delivery),
    ) {
        let is_awaited =
            |channel: u32| posture.mailboxes.contains(&model.channels[channel].mailbox);
        for queue in self.unread.chunk_by(|a, b| a.channel == b.channel) {
            if is_awaited(queue[0].channel) {
                let may_skip = !any_order && !model.channels[queue[0].channel].reliable;
                let most_skipped = if may_skip { self.left.losses } else { 0 };
                for (skipped, &envelope) in (0..=most_skipped).zip(queue) {
                    offer(Delivery::Message { envelope, skipped });
                }
            }
        }
        for &envelope in self
            .received
            .iter()
            .filter(|envelope| is_awaited(envelope.channel))
        {
            offer(Delivery::Duplicate(envelope));
        }
        if self.left.timeouts > 0 {
            (0..posture.timers).map(Delivery::Timer).for_each(offer);
        }
    }

    #[inline]
    pub(super) fn cause(&self, next: Move) -> Cause {
        Cause {
            local: next.local,
            stimulus: match next.delivery {
                Delivery::Start => Stimulus::Start,
                Delivery::Turn => Stimulus::Turn,
                Delivery::Timer(rank) => Stimulus::Timer(rank),
                Delivery::Message { envelope, .. } | Delivery::Duplicate(envelope) => {
                    Stimulus::Message(envelope.message)
                }
            },
            may_crash: self.left.crashes > 0,
            restarts_left: self.left.restarts,
        }
    }

    /// Takes an input off the network, and pays for it.
    #[inline]
    pub(super) fn deliver(&mut self, delivery: Delivery, model: &Model) {
        match delivery {
            Delivery::Start | Delivery::Turn => {}
            Delivery::Timer(_) => self.left.timeouts -= 1,
            Delivery::Duplicate(_) => {
                self.left.duplicates -= 1;
                if self.left.duplicates == 0 {
                    self.received.clear();
                }
            }
            Delivery::Message { envelope, skipped } => {
                self.left.losses -= skipped;
                let first = self
                    .unread
                    .partition_point(|other| other.channel < envelope.channel);
                self.unread.drain(first..=first + skipped as usize);
                if self.left.duplicates > 0 && !model.channels[envelope.channel].reliable {
                    match self
                        .received
                        .binary_search_by_key(&envelope.channel, |other| other.channel)
                    {
                        Ok(at) => self.received[at] = envelope,
                        Err(at) => self.received.insert(at, envelope),
                    }
                }
            }
        }
    }

    #[inline]
    pub(super) fn apply(&mut self, outcome: u32, model: &Model) -> Result<(), UnknownSighting> {
        for &effect in &model.outcomes[outcome].effects {
            match effect {
                Effect::Becomes(local) => {
                    let task = model.posture(local).task as usize;
                    if self.tasks.len() <= task {
                        self.tasks.resize(task + 1, NONE);
                    }
                    self.tasks[task] = local;
                }
                Effect::Sends(envelope) => {
                    let end = self
                        .unread
                        .partition_point(|other| other.channel <= envelope.channel);
                    self.unread.insert(end, envelope);
                }
                Effect::Observes(state) => self.observers.push(state),
                Effect::Tells { observer, event } => {
                    let state = &mut self.observers[observer as usize];
                    *state = *model
                        .sightings
                        .get(&(*state, event))
                        .ok_or(UnknownSighting)?;
                }
                Effect::Crashes => self.left.crashes -= 1,
                Effect::Restarts => self.left.restarts -= 1,
            }
        }
        Ok(())
    }

    /// What it would mean if no task took another step.
    pub(super) fn ending(&self, model: &Model, settings: &Settings) -> Ending {
        let mut standstill = Standstill::default();
        for (_, posture) in self.postures(model) {
            standstill.has_crashed |= posture.status == Status::Crashed;
            match posture.status {
                Status::Live if !posture.has_turn => {}
                Status::Live | Status::New => return Ending::Partial,
                _ => continue,
            }
            let channels = self
                .unread
                .iter()
                .map(|envelope| &model.channels[envelope.channel]);
            for channel in channels.filter(|channel| posture.mailboxes.contains(&channel.mailbox)) {
                standstill.losses += 1;
                if channel.reliable || standstill.losses > self.left.losses {
                    return Ending::Partial;
                }
            }
            standstill.has_timer |= posture.timers > 0;
            standstill.is_stuck |= !posture.is_server;
        }
        standstill.ending(self.left, settings)
    }

    /// All that the checks at the end can see: the observers, and which tasks crashed.
    pub(super) fn seen_by_checks(&self, model: &Model) -> u64 {
        let crashed = self
            .postures(model)
            .filter(|(_, posture)| posture.status == Status::Crashed);
        let crashed = crashed.map(|(local, _)| u64::from(local));
        digest(
            self.observers
                .iter()
                .map(|&state| 1 << 32 | u64::from(state))
                .chain(crashed),
        )
    }

    #[inline]
    pub(super) fn fingerprint(&self) -> u64 {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let word = |envelope: &Envelope| pair(envelope.channel, envelope.message);
        let [timeouts, losses, duplicates, crashes, restarts] = self.left.to_array();
        let counts = [
            pair(timeouts, losses),
            pair(duplicates, crashes),
            pair(restarts, self.unread.len() as u32),
            pair(self.tasks.len() as u32, self.observers.len() as u32),
        ];
        let parts = self
            .tasks
            .iter()
            .chain(&self.observers)
            .map(|&part| u64::from(part));
        digest(
            counts
                .into_iter()
                .chain(parts)
                .chain(self.unread.iter().chain(&self.received).map(word)),
        )
    }
}

/// The sum of each word and its place, mixed by SplitMix64's finalizer. The terms do not wait for
/// each other, which makes this several times as fast as a chained hash.
#[inline]
fn digest(words: impl Iterator<Item = u64>) -> u64 {
    let (sum, _) = words.fold((0u64, 0u64), |(sum, place), word| {
        let place = place.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = word.wrapping_add(place);
        mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (sum.wrapping_add(mixed ^ (mixed >> 31)), place)
    });
    sum
}
