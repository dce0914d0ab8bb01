//! A run written down by what each task received, so that it can be edited, reordered and run
//! again. A tape would not survive that, as its numbers depend on all that went before.

use std::collections::BinaryHeap;

use super::plain::{Next, Plain};
use crate::explore::runtime::{
    Execution, Guide, Input, Key, MessageId, NONE, PortKey, Scheduler, Status, TaskId,
};

/// An [`Input`] in terms that do not depend on the order of independent steps.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cue {
    Start,
    Timeout(PortKey),
    Turn,
    /// `rank` tells apart the messages of one sender that could be next.
    Message {
        port: PortKey,
        sender: Key,
        duplicate: bool,
        rank: u32,
    },
}

#[derive(Clone, Debug)]
struct Move {
    task: Key,
    cue: Cue,
    guide: Guide,
}

/// The first move is the set-up's.
#[derive(Clone, Debug)]
pub(in crate::explore) struct Script(Vec<Move>);

impl Script {
    /// The given steps of the last run, in the given order. Overtime follows by itself.
    pub(in crate::explore) fn of(
        execution: &Execution,
        steps: impl IntoIterator<Item = usize>,
    ) -> Self {
        let to_move = |index: usize| {
            let step = &execution.steps[index];
            Move {
                task: execution.task(step.task).key,
                cue: cue(execution, step.input),
                guide: execution.guide_of(index),
            }
        };
        let is_scheduled = |&step: &usize| step < execution.scheduled_steps();
        Self(
            steps
                .into_iter()
                .filter(is_scheduled)
                .map(to_move)
                .collect(),
        )
    }

    pub(in crate::explore) fn whole(execution: &Execution) -> Self {
        Self::of(execution, 0..execution.steps.len())
    }

    /// An equivalent run in which independent steps come, where they can, the other way round.
    pub(in crate::explore) fn reversed(execution: &Execution) -> Self {
        let count = execution.steps.len();
        let (mut effects, mut missing) = (vec![Vec::new(); count], vec![0; count]);
        for (step, missing) in missing.iter_mut().enumerate() {
            for cause in execution
                .causes(step)
                .into_iter()
                .filter(|&cause| cause != NONE)
            {
                effects[cause as usize].push(step);
                *missing += 1;
            }
        }
        let mut possible = BinaryHeap::from([0]);
        let order = std::iter::from_fn(|| {
            let step = possible.pop()?;
            for &effect in &effects[step] {
                missing[effect] -= 1;
                if missing[effect] == 0 {
                    possible.push(effect);
                }
            }
            Some(step)
        });
        Self::of(execution, order)
    }

    /// Scripts that differ from this one by one simplification.
    pub(in crate::explore) fn simplifications(&self) -> impl Iterator<Item = Self> {
        (0..self.0.len()).flat_map(move |index| {
            let Move { task, cue, guide } = &self.0[index];
            let edit = |change: &dyn Fn(&mut Vec<Move>)| {
                let mut moves = self.0.clone();
                change(&mut moves);
                Self(moves)
            };
            let mut scripts = Vec::new();
            if index > 0 {
                let involves = |other: &Move| {
                    other.task == *task
                        || matches!(other.cue, Cue::Message { sender, .. } if sender == *task)
                };
                scripts.push(match cue {
                    Cue::Start => edit(&|moves| moves.retain(|other| !involves(other))),
                    _ => edit(&|moves| drop(moves.remove(index))),
                });
            }
            if guide.crash_after.is_some() {
                scripts.push(edit(&|moves| moves[index].guide.crash_after = None));
            }
            for (at, &choice) in guide.choices.iter().enumerate() {
                // A later value may well make the shorter story.
                for other in [0, choice / 2, choice + 1]
                    .into_iter()
                    .filter(|&other| other != choice)
                {
                    scripts.push(edit(&|moves| moves[index].guide.choices[at] = other));
                }
            }
            scripts
        })
    }
}

/// The steps without which `step` could not have happened, itself included, in order. What an
/// observer does in it also depends on all the events before.
pub(in crate::explore) fn causal_past(
    execution: &Execution,
    step: u32,
    is_observed: bool,
) -> Vec<usize> {
    let steps = &execution.steps[..=step as usize];
    let mut needed: Vec<_> = steps.iter().map(|step| is_observed && step.told).collect();
    needed[step as usize] = true;
    for step in (0..needed.len()).rev() {
        for cause in execution.causes(step) {
            if needed[step] && cause != NONE {
                needed[cause as usize] = true;
            }
        }
    }
    (0..needed.len()).filter(|&step| needed[step]).collect()
}

fn cue(execution: &Execution, input: Input) -> Cue {
    let network = &execution.network;
    let message = |id: MessageId, skipped: u32, duplicate: bool| {
        let message = network.message(id);
        Cue::Message {
            port: network.port(message.port).key,
            sender: execution.task(message.sender).key,
            duplicate,
            rank: message.rank + skipped,
        }
    };
    match input {
        Input::Start => Cue::Start,
        Input::Turn(_) => Cue::Turn,
        Input::Timeout(port) => Cue::Timeout(network.port(port).key),
        Input::Message {
            message: id,
            skipped,
        } => message(id, skipped, false),
        Input::Duplicate(id) => message(id, 0, true),
    }
}

/// Runs a script, leaving out the moves that are not possible when their turn comes.
pub(in crate::explore) struct Follower<'a> {
    moves: &'a [Move],
    upcoming: std::slice::Iter<'a, Move>,
    plain: Plain,
    exact: bool,
}

impl<'a> Follower<'a> {
    /// Takes no step but those of the script.
    pub(in crate::explore) fn exact(script: &'a Script) -> Self {
        Self {
            moves: &script.0,
            upcoming: script.0[1..].iter(),
            plain: Plain::default(),
            exact: true,
        }
    }

    /// Starts tasks at once and carries on after the script, as [`Plain`] does. The tape that it
    /// leaves is one for `Plain`.
    pub(in crate::explore) fn plainly(script: &'a Script) -> Self {
        Self {
            exact: false,
            ..Self::exact(script)
        }
    }
}

impl Scheduler for Follower<'_> {
    fn begin(&mut self, execution: &mut Execution) {
        execution.tape.load(Vec::new(), Default::default());
        execution.guide = self.moves[0].guide.clone();
    }

    fn next(&mut self, execution: &mut Execution) -> Next {
        execution.guide = Guide::default();
        if let Some(task) = execution.new_task().filter(|_| !self.exact) {
            let key = execution.task(task).key;
            if let Some(start) = self
                .moves
                .iter()
                .find(|m| m.task == key && m.cue == Cue::Start)
            {
                execution.guide = start.guide.clone();
            }
            return Some((task, Input::Start));
        }
        let options = self.plain.options(execution);
        for next in self.upcoming.by_ref() {
            let Some(task) = execution
                .tasks()
                .iter()
                .position(|task| task.key == next.task)
            else {
                continue;
            };
            let task = task as TaskId;
            let fits = |option: &Next| {
                option.is_some_and(|(t, input)| t == task && cue(execution, input) == next.cue)
            };
            let found = if next.cue == Cue::Start && execution.task(task).status == Status::New {
                Some((task, Input::Start))
            } else if let Some(index) = options.iter().position(fits) {
                options[execution.decide(options.len(), false, index as u32)]
            } else {
                continue;
            };
            execution.guide = next.guide.clone();
            return found;
        }
        if self.exact {
            return None;
        }
        // What the script left unread stays unread, if the run can end that way.
        let end = options.iter().position(Option::is_none).unwrap_or(0);
        options[execution.decide(options.len(), false, end as u32)]
    }
}
