//! Random programs as data, and how to run one on the explorer.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc;

use eta::{Address, Either, Explorer, Mailbox, Task, World};
use futures_util::future::LocalBoxFuture;
use proptest::collection::vec;
use proptest::prelude::*;

/// Each task has two mailboxes. Mailbox `m` belongs to task `m / 2`.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub tasks: Vec<TaskSpec>,
    /// The mailboxes that the set-up sends to.
    pub opening: Vec<usize>,
    pub any_order: bool,
    pub has_partition: bool,
    pub budget: Budget,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Budget {
    pub timeouts: u32,
    pub losses: u32,
    pub duplicates: u32,
    pub crashes: u32,
    pub restarts: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct TaskSpec {
    pub ops: Vec<Op>,
    pub is_server: bool,
    /// Whether it starts only when the task before it spawns it.
    pub is_child: bool,
    /// The task never crashes, and its second mailbox has no faults.
    pub reliable: bool,
    /// After a restart it does its operations again, and its view goes on. It must be a server.
    pub restarts: bool,
    /// Its side of the partition, which for a child is its parent's.
    pub is_inside: bool,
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
    /// Tells an observer that sees the real-time order.
    Tell,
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
    Restart,
}

/// Executions are equivalent when this is equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Outcome {
    /// What each task has seen.
    pub views: Vec<Vec<Seen>>,
    /// The tasks that did a `Tell`, in order.
    pub told: Vec<usize>,
}

/// As much of a view as a task's future depends on: its state and its length.
type Gist = (usize, usize);

/// As much of an outcome as the last state of an execution shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Summary {
    /// Each task's gist, and whether it crashed.
    tasks: Vec<(Gist, bool)>,
    told: Vec<usize>,
}

fn gist(view: &[Seen]) -> Gist {
    (state(view), view.len())
}

impl Outcome {
    pub(crate) fn summary(&self, program: &Program) -> Summary {
        let task = |(view, spec): (&Vec<Seen>, &TaskSpec)| match view.split_last() {
            // The set-up has no handle of a child, to ask whether it crashed.
            Some((Seen::Crash, before)) => (gist(before), !spec.is_child),
            _ => (gist(view), false),
        };
        Summary {
            tasks: self.views.iter().zip(&program.tasks).map(task).collect(),
            told: self.told.clone(),
        }
    }
}

/// A task's state, which depends on all that it has seen, in order. Many views give the same.
pub(crate) fn state(view: &[Seen]) -> usize {
    view.iter().fold(0, |state, seen| match *seen {
        Seen::Message(m) => (state * 2 + m.sender + m.number + m.payload + 1) % 5,
        Seen::Timeout | Seen::Restart => (state * 2 + 3) % 5,
        Seen::Choice(choice) => (state + choice) % 5,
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
            3 => Just(Op::Tell),
            2 => Just(Op::SkipIfOdd),
            1 => Just(Op::SpawnChild),
        ];
        // Most races are between messages that were themselves provoked by a message.
        let thought = prop_oneof![
            3 => Just(vec![]),
            1 => Just(vec![Op::SkipIfOdd]),
            1 => Just(vec![Op::Tell]),
            1 => Just(vec![Op::Choose, Op::SkipIfOdd]),
        ];
        let reaction = (receive, thought, send)
            .prop_map(|(receive, thought, send)| [vec![receive], thought, vec![send]].concat());
        let ops = prop_oneof![vec(any_op, 1..=6), vec(reaction, 1..=3).prop_map(|ops| ops.concat())];
        let task = (ops, rarely(0.9), rarely(0.15), rarely(0.25), rarely(0.25), rarely(0.5))
            .prop_map(|(ops, is_server, is_child, reliable, restarts, is_inside)| {
                TaskSpec { ops, is_server, is_child, reliable, restarts, is_inside }
            });
        let budget = (0..=2u32, budget(), budget(), budget(), budget())
            .prop_map(|(timeouts, losses, duplicates, crashes, restarts)| Budget { timeouts, losses, duplicates, crashes, restarts });
        (vec(task, count), vec(mailbox, 1..=4), rarely(0.3), rarely(0.25), budget).prop_map(
            |(tasks, opening, any_order, has_partition, budget)| Program { tasks, opening, any_order, has_partition, budget }.mended(),
        )
    })
}

impl Program {
    /// Removes what cannot go together.
    fn mended(mut self) -> Self {
        self.tasks[0].is_child = false;
        let mut side = false;
        for task in &mut self.tasks {
            task.is_server |= task.restarts;
            side = if task.is_child { side } else { task.is_inside };
            task.is_inside = side;
            task.ops.retain(|op| match op {
                // A restart halfway through a spawn would lose the child's mailboxes.
                Op::SpawnChild => !task.restarts,
                // The explorer does not hold the order of events to the times of a partition.
                Op::Tell => !self.has_partition,
                _ => true,
            });
        }
        self
    }

    pub(crate) fn explorer(&self) -> Explorer {
        let Budget {
            timeouts,
            losses,
            duplicates,
            crashes,
            restarts,
        } = self.budget;
        let explorer = Explorer::new()
            .timeouts(timeouts)
            .losses(losses)
            .duplicates(duplicates)
            .crashes(crashes)
            .restarts(restarts);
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

    /// Hands each complete execution's outcome to `at_end`.
    pub(crate) fn set_up(&self, world: World, at_end: impl FnOnce(Outcome) + 'static) {
        let (sender, summaries) = mpsc::channel();
        let run = self.start(world, move |summary| sender.send(summary).unwrap());
        world.at_end(move || {
            let view = |record: &RefCell<(Vec<Seen>, Option<Task>)>| {
                let (mut view, task) = record.take();
                view.extend(task.is_some_and(Task::crashed).then_some(Seen::Crash));
                view
            };
            at_end(Outcome {
                views: run.records.iter().map(view).collect(),
                told: summaries.recv().unwrap().told,
            });
        });
    }

    /// The same without shared variables, as merged states need it.
    pub(crate) fn set_up_observed(
        &self,
        world: World,
        at_end: impl FnOnce(Summary) + Send + 'static,
    ) {
        self.start(world, at_end);
    }

    fn start(&self, world: World, at_end: impl FnOnce(Summary) + Send + 'static) -> Rc<Run> {
        let count = self.tasks.len();
        let (addresses, mut mailboxes): (Vec<_>, Vec<_>) =
            (0..2 * count).map(|m| world.mailbox(m)).unzip();
        // The others are known by the states of their senders.
        mailboxes.iter().step_by(2).for_each(Mailbox::hashed);
        let order = world.observer("order", Vec::new(), Vec::push).real_time();
        let ledger = world.observer(
            "ledger",
            vec![(0, 0); count],
            |all, (id, gist): (usize, Gist)| all[id] = gist,
        );
        let run = Rc::new(Run {
            specs: self.tasks.clone(),
            addresses,
            records: (0..count).map(|_| RefCell::default()).collect(),
            tell_order: Box::new(move |id| Box::pin(order.tell(id))),
            tell_ledger: Box::new(move |entry| Box::pin(ledger.tell(entry))),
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
        if self.has_partition {
            let inside = (0..count).filter(|&id| self.tasks[id].is_inside);
            world.partition(inside.filter_map(|id| run.records[id].borrow().1));
        }
        for (to, message) in self.opening() {
            run.addresses[to].send(message);
        }
        let tasks: Vec<_> = run.records.iter().map(|record| record.borrow().1).collect();
        let (sender, told) = mpsc::channel();
        order.at_end(move |told| sender.send(told.clone()).unwrap());
        ledger.at_end(move |gists| {
            let crashed = tasks.iter().map(|task| task.is_some_and(Task::crashed));
            at_end(Summary {
                tasks: gists.iter().copied().zip(crashed).collect(),
                told: told.recv().unwrap(),
            });
        });
        run
    }
}

struct Run {
    specs: Vec<TaskSpec>,
    addresses: Vec<Address<Message>>,
    /// Each task's view and handle.
    records: Vec<RefCell<(Vec<Seen>, Option<Task>)>>,
    tell_order: Tell<usize>,
    tell_ledger: Tell<(usize, Gist)>,
}

type Tell<E> = Box<dyn Fn(E) -> LocalBoxFuture<'static, ()>>;

struct Actor {
    id: usize,
    run: Rc<Run>,
    first: Mailbox<Message>,
    second: Mailbox<Message>,
    child: Option<Box<Actor>>,
}

impl Actor {
    fn spawn(mut self, world: World) {
        let (id, run) = (self.id, self.run.clone());
        let task = match run.specs[id] {
            TaskSpec { restarts: true, .. } => {
                let mut has_lived = false;
                world.spawn_restartable(id, (), async move |_| {
                    if std::mem::replace(&mut has_lived, true) {
                        self.see(Seen::Restart).await;
                    }
                    self.act(world).await;
                })
            }
            TaskSpec {
                is_server: true, ..
            } => world.spawn_server(id, async move { self.act(world).await }),
            _ => world.spawn(id, async move { self.act(world).await }),
        };
        if run.specs[id].reliable {
            task.reliable();
        }
        run.records[id].borrow_mut().1 = Some(task);
    }

    fn view(&self) -> Vec<Seen> {
        self.run.records[self.id].borrow().0.clone()
    }

    async fn see(&self, seen: Seen) {
        self.run.records[self.id].borrow_mut().0.push(seen);
        (self.run.tell_ledger)((self.id, gist(&self.view()))).await;
    }

    async fn act(&mut self, world: World) {
        let run = self.run.clone();
        let mut ops = run.specs[self.id].ops.iter();
        while let Some(&op) = ops.next() {
            let view = self.view();
            // The last task never says, and is known by its history.
            if self.id < 3 {
                world.remember(&(ops.len(), gist(&view), self.child.is_some()));
            }
            let send = |to: usize| {
                run.addresses[to].send(next_message(self.id, &view));
                Seen::Acted
            };
            let seen = match op {
                Op::Send(to) => send(to),
                Op::Forward => send(2 * (state(&view) % run.specs.len())),
                Op::Choose => Seen::Choice(world.choose(0..2)),
                Op::Tell => {
                    (run.tell_order)(self.id).await;
                    Seen::Acted
                }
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
                    if state(&view) % 2 == 1 {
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
            self.see(seen).await;
        }
    }
}
