//! Random programs as data, and how to run one on the explorer.

use std::cell::RefCell;
use std::rc::Rc;

use eta::{Address, Either, Explorer, Mailbox, Task, World};
use proptest::collection::vec;
use proptest::prelude::*;

/// Each task has two mailboxes. Mailbox `m` belongs to task `m / 2`.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub tasks: Vec<TaskSpec>,
    /// The mailboxes that the set-up sends to.
    pub opening: Vec<usize>,
    pub any_order: bool,
    pub budget: Budget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Budget {
    pub timeouts: u32,
    pub losses: u32,
    pub duplicates: u32,
    pub crashes: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct TaskSpec {
    pub ops: Vec<Op>,
    pub is_server: bool,
    /// Whether it starts only when the task before it spawns it.
    pub is_child: bool,
    /// The task never crashes, and its second mailbox has no faults.
    pub reliable: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Send(usize),
    /// Sends to the first mailbox of a task that depends on what has been seen.
    Forward,
    /// From the first mailbox, the second or both.
    Receive {
        from: [bool; 2],
        timeout: bool,
    },
    Choose,
    /// Skips the next operation, depending on what has been seen.
    SkipIfOdd,
    SpawnChild,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Message {
    pub sender: usize,
    pub number: usize,
    pub payload: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Seen {
    Message(Message),
    Timeout,
    Choice(usize),
    /// A send or a spawn got through. With `Crash`, these give the crash point.
    Acted,
    Crash,
}

/// What each task has seen. Executions are equivalent when this is equal.
pub(crate) type Views = Vec<Vec<Seen>>;

/// A task's state, which depends on all that it has seen, in order.
pub(crate) fn state(view: &[Seen]) -> usize {
    view.iter().fold(0, |state, seen| match *seen {
        Seen::Message(m) => (state * 5 + m.sender + m.number + m.payload + 1) % 11,
        Seen::Timeout => (state * 5 + 3) % 11,
        Seen::Choice(choice) => (state + choice) % 11,
        Seen::Acted | Seen::Crash => state,
    })
}

pub(crate) fn next_message(sender: usize, view: &[Seen]) -> Message {
    Message {
        sender,
        number: view.len(),
        payload: state(view),
    }
}

pub(crate) fn programs() -> impl Strategy<Value = Program> {
    let rarely = |chance| prop::bool::weighted(chance);
    let budget = || prop_oneof![4 => Just(0), 2 => Just(1), 1 => Just(2u32)];
    (2..=4usize).prop_flat_map(move |count| {
        let mailbox = (0..count, rarely(0.2)).prop_map(|(task, second)| 2 * task + usize::from(second));
        let from = prop_oneof![5 => Just([true, false]), 1 => Just([false, true]), 3 => Just([true, true])];
        let send = prop_oneof![2 => mailbox.clone().prop_map(Op::Send), 1 => Just(Op::Forward)];
        let receive = (from, rarely(0.25)).prop_map(|(from, timeout)| Op::Receive { from, timeout });
        let any_op = prop_oneof![
            10 => send.clone(),
            8 => receive.clone(),
            1 => Just(Op::Choose),
            2 => Just(Op::SkipIfOdd),
            1 => Just(Op::SpawnChild),
        ];
        // Most races are between messages that were themselves provoked by a message.
        let thought = prop_oneof![
            3 => Just(vec![]),
            1 => Just(vec![Op::SkipIfOdd]),
            1 => Just(vec![Op::Choose, Op::SkipIfOdd]),
        ];
        let reaction = (receive, thought, send)
            .prop_map(|(receive, thought, send)| [vec![receive], thought, vec![send]].concat());
        let ops = prop_oneof![vec(any_op, 1..=6), vec(reaction, 1..=3).prop_map(|ops| ops.concat())];
        let task = (ops, rarely(0.9), rarely(0.15), rarely(0.25))
            .prop_map(|(ops, is_server, is_child, reliable)| TaskSpec { ops, is_server, is_child, reliable });
        let budget = (0..=2u32, budget(), budget(), budget())
            .prop_map(|(timeouts, losses, duplicates, crashes)| Budget { timeouts, losses, duplicates, crashes });
        (vec(task, count), vec(mailbox, 1..=4), rarely(0.3), budget).prop_map(|(mut tasks, opening, any_order, budget)| {
            tasks[0].is_child = false;
            Program { tasks, opening, any_order, budget }
        })
    })
}

impl Program {
    pub(crate) fn explorer(&self) -> Explorer {
        let Budget {
            timeouts,
            losses,
            duplicates,
            crashes,
        } = self.budget;
        let explorer = Explorer::new()
            .timeouts(timeouts)
            .losses(losses)
            .duplicates(duplicates)
            .crashes(crashes);
        if self.any_order {
            explorer.any_order()
        } else {
            explorer
        }
    }

    /// The set-up's messages, with their mailboxes.
    pub(crate) fn opening(&self) -> impl Iterator<Item = (usize, Message)> {
        let sender = self.tasks.len();
        (self.opening.iter().enumerate()).map(move |(number, &to)| {
            (
                to,
                Message {
                    sender,
                    number,
                    payload: 0,
                },
            )
        })
    }

    pub(crate) fn set_up(&self, world: World, at_end: impl FnOnce(Views) + 'static) {
        let count = self.tasks.len();
        let (addresses, mut mailboxes): (Vec<_>, Vec<_>) =
            (0..2 * count).map(|m| world.mailbox(m)).unzip();
        let run = Rc::new(Run {
            specs: self.tasks.clone(),
            addresses,
            records: (0..count).map(|_| RefCell::default()).collect(),
        });
        let mut child = None;
        for id in (0..count).rev() {
            let (second, first) = (mailboxes.pop().unwrap(), mailboxes.pop().unwrap());
            if self.tasks[id].reliable {
                second.reliable();
            }
            let actor = Box::new(Actor {
                id,
                run: run.clone(),
                first,
                second,
                child: child.take(),
            });
            if self.tasks[id].is_child {
                child = Some(actor);
            } else {
                actor.spawn(world);
            }
        }
        for (to, message) in self.opening() {
            run.addresses[to].send(message);
        }
        world.at_end(move || {
            let view = |record: &RefCell<(Vec<Seen>, Option<Task>)>| {
                let (mut view, task) = record.take();
                view.extend(task.is_some_and(Task::crashed).then_some(Seen::Crash));
                view
            };
            at_end(run.records.iter().map(view).collect());
        });
    }
}

struct Run {
    specs: Vec<TaskSpec>,
    addresses: Vec<Address<Message>>,
    /// Each task's view and handle.
    records: Vec<RefCell<(Vec<Seen>, Option<Task>)>>,
}

struct Actor {
    id: usize,
    run: Rc<Run>,
    first: Mailbox<Message>,
    second: Mailbox<Message>,
    child: Option<Box<Actor>>,
}

impl Actor {
    fn spawn(self, world: World) {
        let (id, run) = (self.id, self.run.clone());
        let task = match run.specs[id].is_server {
            true => world.spawn_server(id, self.act(world)),
            false => world.spawn(id, self.act(world)),
        };
        if run.specs[id].reliable {
            task.reliable();
        }
        run.records[id].borrow_mut().1 = Some(task);
    }

    async fn act(mut self, world: World) {
        let run = self.run.clone();
        let view = || run.records[self.id].borrow().0.clone();
        let mut ops = run.specs[self.id].ops.iter();
        while let Some(&op) = ops.next() {
            let send = |to: usize| {
                run.addresses[to].send(next_message(self.id, &view()));
                Seen::Acted
            };
            let seen = match op {
                Op::Send(to) => send(to),
                Op::Forward => send(2 * (state(&view()) % run.specs.len())),
                Op::Choose => Seen::Choice(world.choose(0..2)),
                Op::Receive { from, timeout } => {
                    let message = async {
                        match from {
                            [true, false] => self.first.recv().await,
                            [false, true] => self.second.recv().await,
                            _ => {
                                let (Either::Left(message) | Either::Right(message)) =
                                    world.select(self.first.recv(), self.second.recv()).await;
                                message
                            }
                        }
                    };
                    let message = if timeout {
                        world.timeout(message).await
                    } else {
                        Some(message.await)
                    };
                    message.map_or(Seen::Timeout, Seen::Message)
                }
                Op::SkipIfOdd => {
                    if state(&view()) % 2 == 1 {
                        ops.next();
                    }
                    continue;
                }
                Op::SpawnChild => {
                    let Some(child) = self.child.take() else {
                        continue;
                    };
                    child.spawn(world);
                    Seen::Acted
                }
            };
            run.records[self.id].borrow_mut().0.push(seen);
        }
    }
}
