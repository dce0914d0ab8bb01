//! Plain enumeration of all orders, sharing no code with the explorer.
//!
//! It models faults the obvious way, where the explorer does not: a message is lost or doubled as
//! it is sent, a waiting task can crash or restart at any moment, and a partition begins and heals
//! for all tasks at once.

use std::collections::{BTreeMap, HashSet};

use crate::random_programs::{Budget, Message, Op, Outcome, Program, Seen, next_message, state};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Complete,
    CutOff,
    Deadlock,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Partition {
    Ahead,
    Split,
    Healed,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// Each task's next operation. `None` until it is spawned.
    positions: Vec<Option<usize>>,
    views: Vec<Vec<Seen>>,
    told: Vec<usize>,
    partition: Partition,
    /// The messages on their way with their mailboxes, sorted.
    network: Vec<(usize, Message)>,
    left: Budget,
    /// Where it was cut off, if it has gone on from there with timeouts and no other fault.
    overtime_of: Option<Outcome>,
}

#[derive(Default)]
pub(crate) struct Endings {
    pub within_budget: BTreeMap<Outcome, Ending>,
    /// All that can follow each outcome that is cut off with no task crashed.
    pub in_overtime: BTreeMap<Outcome, Vec<(Outcome, Ending)>>,
}

/// Every way in which the program can end. `None` if it has more than `most` states.
pub(crate) fn enumerate(program: &Program, most: usize) -> Option<Endings> {
    let start = State {
        positions: program
            .tasks
            .iter()
            .map(|task| (!task.is_child).then_some(0))
            .collect(),
        views: vec![Vec::new(); program.tasks.len()],
        told: Vec::new(),
        partition: if program.has_partition {
            Partition::Ahead
        } else {
            Partition::Healed
        },
        network: Vec::new(),
        left: program.budget,
        overtime_of: None,
    };
    let mut stack = vec![start];
    for (to, message) in program.opening() {
        stack = stack
            .iter()
            .flat_map(|state| state.send(program, to, message))
            .collect();
    }
    let (mut visited, mut endings) = (HashSet::new(), Endings::default());
    while let Some(mut state) = stack.pop() {
        if !visited.insert(state.clone()) {
            continue;
        }
        if visited.len() > most {
            return None;
        }
        let mut active: Vec<(usize, Op)> = (0..program.tasks.len())
            .filter_map(|task| Some((task, *program.tasks[task].ops.get(state.positions[task]?)?)))
            .collect();
        let stuck = active
            .iter()
            .any(|&(task, _)| !program.tasks[task].is_server);
        if state.overtime_of.is_some() {
            state.left.timeouts = stuck.into();
        }
        // A task that is not waiting runs on: it is deliveries and events that can be ordered.
        if let Some(&running) = active
            .iter()
            .find(|(_, op)| !matches!(op, Op::Receive { .. } | Op::Tell))
        {
            active = vec![running];
        }
        let before = stack.len();
        stack.extend(
            active
                .iter()
                .flat_map(|&(task, op)| state.perform(program, task, op)),
        );
        if stack.len() == before {
            let timer = active
                .iter()
                .any(|(_, op)| matches!(op, Op::Receive { timeout: true, .. }));
            let ending = match (stuck, timer) {
                (false, _) => Ending::Complete,
                (true, true) => Ending::CutOff,
                (true, false) => Ending::Deadlock,
            };
            let (views, told) = (state.views.clone(), state.told.clone());
            let has_crashed = views.iter().flatten().any(|seen| *seen == Seen::Crash);
            let outcome = Outcome { views, told };
            if let Some(origin) = state.overtime_of.clone() {
                endings
                    .in_overtime
                    .entry(origin)
                    .or_default()
                    .push((outcome, ending));
            } else {
                endings.within_budget.insert(outcome.clone(), ending);
                if ending == Ending::CutOff && !has_crashed {
                    stack.push(State {
                        left: Budget::default(),
                        partition: Partition::Healed,
                        overtime_of: Some(outcome),
                        ..state.clone()
                    });
                }
            }
        }
        stack.extend(
            active
                .iter()
                .flat_map(|&(task, op)| state.crashes(program, task, op)),
        );
        let partition = match state.partition {
            Partition::Ahead => Partition::Split,
            _ => Partition::Healed,
        };
        stack.push(State { partition, ..state });
    }
    Some(endings)
}

fn is_reliable(program: &Program, mailbox: usize) -> bool {
    mailbox % 2 == 1 && program.tasks[mailbox / 2].reliable
}

impl State {
    fn perform(&self, program: &Program, task: usize, op: Op) -> Vec<Self> {
        let view = &self.views[task];
        let send = |to| {
            self.after(task, 1, Some(Seen::Acted))
                .send(program, to, next_message(task, view))
        };
        match op {
            Op::Send(to) => send(to),
            Op::Forward => send(2 * (state(view) % program.tasks.len())),
            Op::Choose => (0..2)
                .map(|choice| self.after(task, 1, Some(Seen::Choice(choice))))
                .collect(),
            Op::Tell => {
                let mut next = self.after(task, 1, Some(Seen::Acted));
                next.told.push(task);
                vec![next]
            }
            Op::SkipIfOdd => vec![self.after(task, 1 + state(view) % 2, None)],
            Op::SpawnChild if self.has_child(task) => {
                let mut next = self.after(task, 1, Some(Seen::Acted));
                next.positions[task + 1] = Some(0);
                vec![next]
            }
            Op::SpawnChild => vec![self.after(task, 1, None)],
            Op::Receive { from, timeout } => {
                let mut nexts = Vec::new();
                for (index, &(to, message)) in self.network.iter().enumerate() {
                    let is_behind = self.network[..index]
                        .iter()
                        .any(|(t, m)| (*t, m.sender) == (to, message.sender));
                    if to / 2 == task && from[to % 2] && (program.any_order || !is_behind) {
                        let crosses = (program.tasks.get(message.sender)).is_some_and(|sender| {
                            sender.is_inside != program.tasks[task].is_inside
                        });
                        let mut next = match self.partition {
                            Partition::Split if crosses && !is_reliable(program, to) => {
                                self.clone()
                            }
                            _ => self.after(task, 1, Some(Seen::Message(message))),
                        };
                        next.network.remove(index);
                        nexts.push(next);
                    }
                }
                if timeout && self.left.timeouts > 0 {
                    let mut next = self.after(task, 1, Some(Seen::Timeout));
                    next.left.timeouts -= 1;
                    nexts.push(next);
                }
                nexts
            }
        }
    }

    fn send(&self, program: &Program, to: usize, message: Message) -> Vec<Self> {
        let copies = if is_reliable(program, to) {
            1..=1
        } else {
            u32::from(self.left.losses == 0)..=1 + self.left.duplicates
        };
        let with_copies = |copies: u32| {
            let mut next = self.clone();
            next.left.losses -= u32::from(copies == 0);
            next.left.duplicates -= copies.saturating_sub(1);
            next.network.extend((0..copies).map(|_| (to, message)));
            next.network.sort();
            next
        };
        copies.map(with_copies).collect()
    }

    fn crashes(&self, program: &Program, task: usize, op: Op) -> Vec<Self> {
        let is_crash_point = match op {
            Op::Send(_) | Op::Forward | Op::Receive { .. } => true,
            Op::SpawnChild => self.has_child(task),
            Op::Choose | Op::SkipIfOdd | Op::Tell => false,
        };
        let (spec, mut nexts) = (&program.tasks[task], Vec::new());
        if is_crash_point && !spec.reliable && self.left.crashes > 0 {
            let mut next = self.after(task, spec.ops.len(), Some(Seen::Crash));
            next.left.crashes -= 1;
            nexts.push(next);
        }
        if is_crash_point && !spec.reliable && self.left.restarts > 0 && spec.restarts {
            let mut next = self.after(task, 0, Some(Seen::Restart));
            (next.positions[task], next.left.restarts) = (Some(0), self.left.restarts - 1);
            nexts.push(next);
        }
        nexts
    }

    fn has_child(&self, task: usize) -> bool {
        self.positions.get(task + 1) == Some(&None)
    }

    fn after(&self, task: usize, ops: usize, seen: Option<Seen>) -> Self {
        let mut next = self.clone();
        next.positions[task] = self.positions[task].map(|position| position + ops);
        next.views[task].extend(seen);
        next
    }
}
