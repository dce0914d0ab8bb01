//! Finds the messages that could have been received earlier than they were sent.

use crate::explore::runtime::{Execution, Failure, Message, NONE, TaskId};

/// How many of a port's earlier steps a hint may be about. It keeps a probe of a long run linear.
const HINT_REACH: usize = 16;

/// Another message could have arrived in `port` for `step`, which was decided at `point`.
#[derive(Clone, Copy)]
pub(in crate::explore) struct Race {
    pub point: usize,
    pub step: usize,
    pub port: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::explore) enum Evidence {
    /// The run shows the race.
    Proof,
    /// The race would be there if a step depended on its message alone, and not on its task's
    /// earlier steps. That hints at the races of the runs next to this one.
    Hint,
}

/// A step that was waiting on some port, and whose point has a late branch.
struct Watch {
    step: u32,
    point: u32,
    losses_left: u32,
}

#[derive(Default)]
pub(super) struct Races {
    /// For each port, in order.
    watches: Vec<Vec<Watch>>,
    has_watches: bool,
    /// Whether the last run has been through `mark`, without which its clocks are stale.
    marked: bool,
    /// A vector clock for each step: for each task, one past its last step that led to this one.
    /// Those of the steps that the next run repeats are kept.
    clocks: Vec<u32>,
    width: usize,
    found: Vec<Race>,
}

impl Races {
    pub(super) fn clear(&mut self) {
        if std::mem::take(&mut self.has_watches) {
            self.watches.iter_mut().for_each(Vec::clear);
        }
        if !std::mem::take(&mut self.marked) {
            self.clocks.clear();
        }
    }

    /// Call it between the decision for a step of `task` and the step.
    #[inline]
    pub(super) fn watch(&mut self, execution: &Execution, task: TaskId) {
        self.has_watches = true;
        if self.watches.len() < execution.network.port_count() {
            self.watches
                .resize_with(execution.network.port_count(), Vec::new);
        }
        for &port in &execution.task(task).waits {
            self.watches[port as usize].push(Watch {
                step: execution.steps.len() as u32,
                point: execution.tape.position() as u32 - 1,
                losses_left: if execution.network.port(port).reliable {
                    0
                } else {
                    execution.left.losses
                },
            });
        }
    }

    /// Marks the races of this run on its tape.
    pub(super) fn mark(&mut self, execution: &mut Execution) -> Result<(), Failure> {
        let unchanged = execution.tape.unchanged;
        let repeated = execution
            .steps
            .partition_point(|step| step.position as usize <= unchanged);
        // The decision that changed may lie within the last of these steps.
        let repeated = if unchanged == 0 { 0 } else { repeated - 1 };
        self.clocks.truncate(repeated * self.width);
        self.marked = true;
        if execution.tape.strayed || (!self.has_watches && execution.handovers.is_empty()) {
            return Ok(());
        }
        self.find(execution, repeated, Evidence::Proof);
        self.found
            .iter()
            .for_each(|race| execution.tape.race_at(race.point));
        let ordered = |&(from, to): &(u32, u32)| self.led_to(execution, from, to);
        if execution.handovers.iter().all(ordered) {
            Ok(())
        } else {
            Err(Failure::SharedMailbox)
        }
    }

    /// All races of the last run.
    pub(super) fn list(&mut self, execution: &Execution, evidence: Evidence) -> &[Race] {
        self.clocks.clear();
        self.find(execution, 0, evidence);
        self.clocks.clear();
        &self.found
    }

    /// Finds the races of the messages that were sent from step `from` on.
    fn find(&mut self, execution: &Execution, from: usize, evidence: Evidence) {
        self.wind_clocks(execution, evidence);
        self.found.clear();
        let messages = &execution.network.messages;
        let first = messages.partition_point(|message| (message.sent_in as usize) < from);
        for message in &messages[first..] {
            let port = message.port as usize;
            let Some(watches) = self.watches.get(port) else {
                continue;
            };
            let earlier =
                &watches[..watches.partition_point(|watch| watch.step <= message.sent_in)];
            let reach = if evidence == Evidence::Hint {
                HINT_REACH
            } else {
                usize::MAX
            };
            for watch in earlier.iter().rev().take(reach) {
                if self.led_to(execution, watch.step, message.sent_in) {
                    break;
                }
                if watch.could_take(execution, message, evidence) {
                    self.found.push(Race {
                        point: watch.point as usize,
                        step: watch.step as usize,
                        port,
                    });
                } else if evidence == Evidence::Proof
                    && watch.losses_left == execution.settings.faults.losses
                {
                    // Further back there is only more ahead of it, and no more to lose.
                    break;
                }
            }
        }
    }

    fn led_to(&self, execution: &Execution, earlier: u32, later: u32) -> bool {
        let task = execution.steps[earlier as usize].task as usize;
        self.clocks[later as usize * self.width + task] > earlier
    }

    fn wind_clocks(&mut self, execution: &Execution, evidence: Evidence) {
        if execution.tasks().len() > self.width {
            self.width = execution.tasks().len();
            self.clocks.clear();
        }
        let (width, known) = (self.width, self.clocks.len() / self.width);
        self.clocks.resize(execution.steps.len() * width, 0);
        for step in known..execution.steps.len() {
            let (before, rest) = self.clocks.split_at_mut(step * width);
            let clock = &mut rest[..width];
            let [mut after, sent_in] = execution.causes(step);
            if evidence == Evidence::Hint && sent_in != NONE {
                after = NONE;
            }
            for cause in [after, sent_in].into_iter().filter(|&cause| cause != NONE) {
                let theirs = &before[cause as usize * width..][..width];
                clock
                    .iter_mut()
                    .zip(theirs)
                    .for_each(|(mine, &theirs)| *mine = theirs.max(*mine));
            }
            clock[execution.steps[step].task as usize] = step as u32 + 1;
        }
    }
}

impl Watch {
    /// Whether the unread messages ahead of `message` in its channel could all have been lost.
    fn could_take(&self, execution: &Execution, message: &Message, evidence: Evidence) -> bool {
        let previous =
            |message: &&Message| execution.network.messages.get(message.previous as usize);
        std::iter::successors(previous(&message), previous)
            .take_while(|ahead| ahead.taken_in >= self.step)
            .filter(|ahead| evidence == Evidence::Proof || ahead.sent_in < self.step)
            .nth(self.losses_left as usize)
            .is_none()
    }
}
