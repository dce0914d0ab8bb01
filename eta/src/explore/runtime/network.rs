//! Mailboxes, timers, turns and the messages on their way, without the messages' contents.
//!
//! A loss or a duplicate is decided where it is noticed: at the receiver. Were it decided at the
//! sender, a lost message and one that nobody reads would be two executions.

use std::any::Any;
use std::task::Waker;

use super::ids::{MessageId, NONE, PortId, PortKey, TaskId};
use super::journal::Fingerprint;
use super::partition::Stamp;
use crate::explore::settings::Faults;

/// What a task can be resumed with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::explore) enum Input {
    Start,
    /// A message, once `skipped` earlier ones of its channel are lost.
    Message {
        message: MessageId,
        skipped: u32,
    },
    /// A message that has been received before.
    Duplicate(MessageId),
    Timeout(PortId),
    /// Its turn to tell an observer of an event in real time.
    Turn(PortId),
}

impl Input {
    /// Whether this input needs no fault.
    pub(in crate::explore) fn is_free(self) -> bool {
        matches!(
            self,
            Self::Start | Self::Turn(_) | Self::Message { skipped: 0, .. }
        )
    }

    pub(in crate::explore) fn message(self) -> Option<MessageId> {
        match self {
            Self::Message { message, .. } | Self::Duplicate(message) => Some(message),
            Self::Start | Self::Timeout(_) | Self::Turn(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::explore) struct Message {
    pub port: PortId,
    pub sender: TaskId,
    /// The step that sent it.
    pub sent_in: u32,
    /// The step that received it or found it lost.
    pub taken_in: u32,
    pub lost: bool,
    /// The message before it in its channel.
    pub previous: MessageId,
    next: MessageId,
    /// With any order, how many its sender had sent to its port before. Otherwise zero.
    pub rank: u32,
    /// Where its content lies in the mailbox's store.
    slot: u32,
    /// The mailbox that it was sent from, if its sender named one.
    pub(super) from: PortId,
    pub(super) stamp: Stamp,
}

/// Messages that arrive in the order in which they were sent: those of one sender to one
/// mailbox, or a single message if any order is allowed.
#[derive(Clone, Copy, Debug)]
struct Channel {
    sender: TaskId,
    first_unread: MessageId,
    last_sent: MessageId,
    last_received: MessageId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::explore) enum PortKind {
    #[default]
    Mailbox,
    Timer,
    /// See [`Input::Turn`].
    Turn,
}

/// Something to wait on.
#[derive(Debug, Default)]
pub(in crate::explore) struct Port {
    /// The same in all equivalent executions, which a `PortId` is not.
    pub key: PortKey,
    pub kind: PortKind,
    /// Takes the fingerprint of one of its messages, if they can be hashed.
    pub hasher: Option<fn(&dyn Any) -> Fingerprint>,
    pub reliable: bool,
    pub unread: u32,
    /// The task that waits on it now.
    pub(super) waiter: TaskId,
    /// Set only if a combinator polls with a waker of its own.
    pub(super) waker: Option<Waker>,
    /// The slot of a message that was delivered and that the task has yet to pick up.
    pub(super) delivered: u32,
    /// The last step that stopped waiting on it.
    pub(super) last_used_in: u32,
    sent: u32,
    channels: Vec<Channel>,
    /// With any order, each sender and how many it has sent.
    senders: Vec<(TaskId, u32)>,
}

impl Port {
    fn count_sender(&mut self, sender: TaskId) -> u32 {
        if let Some((_, count)) = self.senders.iter_mut().find(|(known, _)| *known == sender) {
            *count += 1;
            return *count - 1;
        }
        self.senders.push((sender, 1));
        0
    }
}

#[derive(Debug, Default)]
pub(in crate::explore) struct Network {
    /// Only the first `open` are in use. The others keep their memory for the next run.
    pub ports: Vec<Port>,
    pub messages: Vec<Message>,
    pub has_timers: bool,
    pub has_turns: bool,
    open: usize,
    any_order: bool,
}

impl Network {
    pub(super) fn reset(&mut self, any_order: bool) {
        (self.open, self.has_timers, self.has_turns) = (0, false, false);
        self.messages.clear();
        self.any_order = any_order;
    }

    pub(in crate::explore) fn port_count(&self) -> usize {
        self.open
    }

    #[inline]
    pub(in crate::explore) fn port(&self, port: PortId) -> &Port {
        &self.ports[port as usize]
    }

    #[inline]
    pub(in crate::explore) fn message(&self, message: MessageId) -> &Message {
        &self.messages[message as usize]
    }

    pub(super) fn open(&mut self, key: PortKey, kind: PortKind) -> PortId {
        if self.open == self.ports.len() {
            self.ports.push(Port::default());
        }
        let port = &mut self.ports[self.open];
        port.channels.clear();
        port.senders.clear();
        port.waker = None;
        (port.key, port.kind, port.reliable, port.hasher) = (key, kind, false, None);
        (port.unread, port.sent) = (0, 0);
        (port.waiter, port.delivered, port.last_used_in) = (NONE, NONE, NONE);
        self.has_timers |= kind == PortKind::Timer;
        self.has_turns |= kind == PortKind::Turn;
        self.open += 1;
        self.open as u32 - 1
    }

    /// Queues a message, and says whether it is the first unread one of its channel.
    #[inline]
    pub(super) fn post(
        &mut self,
        to: PortId,
        from: PortId,
        sender: TaskId,
        stamp: Stamp,
        step: u32,
    ) -> bool {
        let id = self.messages.len() as MessageId;
        let port = &mut self.ports[to as usize];
        let mut previous = NONE;
        let channels = if self.any_order {
            &mut [][..]
        } else {
            &mut port.channels[..]
        };
        let is_first = if let Some(channel) = channels.iter_mut().find(|c| c.sender == sender) {
            previous = std::mem::replace(&mut channel.last_sent, id);
            self.messages[previous as usize].next = id;
            channel.first_unread = channel.first_unread.min(id);
            channel.first_unread == id
        } else {
            port.channels.push(Channel {
                sender,
                first_unread: id,
                last_sent: id,
                last_received: NONE,
            });
            true
        };
        self.messages.push(Message {
            port: to,
            sender,
            sent_in: step,
            taken_in: NONE,
            lost: false,
            previous,
            next: NONE,
            rank: if self.any_order {
                port.count_sender(sender)
            } else {
                0
            },
            slot: port.sent,
            from,
            stamp,
        });
        port.sent += 1;
        port.unread += 1;
        is_first
    }

    /// Appends the inputs of a port that the faults left can pay for. `since` is zero, or a
    /// [`watermark`](Self::watermark) that admits only the messages sent after it.
    #[inline]
    pub(super) fn inputs(&self, id: PortId, left: Faults, since: MessageId, into: &mut Vec<Input>) {
        let port = self.port(id);
        let left = if port.reliable {
            Faults::default()
        } else {
            left
        };
        if port.kind == PortKind::Timer && left.timeouts > 0 && since == 0 {
            into.push(Input::Timeout(id));
        }
        if left.losses == 0 && left.duplicates == 0 {
            // The common case of the loop below, and the hottest.
            for &Channel {
                first_unread: message,
                ..
            } in &port.channels
            {
                if message != NONE && message + 1 >= since {
                    into.push(Input::Message {
                        message,
                        skipped: 0,
                    });
                }
            }
            return;
        }
        for channel in &port.channels {
            let (mut message, mut skipped) = (channel.first_unread, 0);
            while message != NONE {
                if message + 1 >= since {
                    into.push(Input::Message { message, skipped });
                }
                if skipped == left.losses {
                    break;
                }
                (message, skipped) = (self.message(message).next, skipped + 1);
            }
            if left.duplicates > 0 && channel.last_received != NONE && since == 0 {
                into.push(Input::Duplicate(channel.last_received));
            }
        }
    }

    /// Loses all messages that are on their way to a port, as of `step`.
    pub(super) fn lose_unread(&mut self, port: PortId, step: u32) {
        let port = &mut self.ports[port as usize];
        port.unread = 0;
        for channel in &mut port.channels {
            while let Some(message) = self.messages.get_mut(channel.first_unread as usize) {
                (message.lost, message.taken_in) = (true, step);
                channel.first_unread = message.next;
            }
        }
    }

    /// The value of `since` that hides every input there is now.
    pub(in crate::explore) fn watermark(&self) -> MessageId {
        self.messages.len() as MessageId + 1
    }

    /// Hands `input` to its port, pays for it, and returns the port.
    #[inline]
    pub(super) fn deliver(&mut self, input: Input, step: u32, left: &mut Faults) -> Option<PortId> {
        let (port, slot) = match input {
            Input::Start => return None,
            Input::Timeout(port) => {
                left.timeouts -= 1;
                (port, 0)
            }
            Input::Turn(port) => (port, 0),
            Input::Duplicate(message) => {
                left.duplicates -= 1;
                (self.message(message).port, self.message(message).slot)
            }
            Input::Message { message, skipped } => {
                left.losses -= skipped;
                self.take(message, skipped, step, left.duplicates > 0);
                (self.message(message).port, self.message(message).slot)
            }
        };
        self.ports[port as usize].delivered = slot;
        Some(port)
    }

    #[inline]
    fn take(&mut self, id: MessageId, skipped: u32, step: u32, may_repeat: bool) {
        let mut first = id;
        for _ in 0..skipped {
            first = self.message(first).previous;
            self.messages[first as usize].lost = true;
            self.messages[first as usize].taken_in = step;
        }
        let message = &mut self.messages[id as usize];
        message.taken_in = step;
        let port = &mut self.ports[message.port as usize];
        port.unread -= skipped + 1;
        let index = (port.channels.iter().position(|c| c.first_unread == first))
            .expect("an input comes from a channel of its port");
        if self.any_order && !may_repeat {
            port.channels.remove(index);
        } else {
            port.channels[index].first_unread = message.next;
            port.channels[index].last_received = id;
        }
    }
}
