//! How a run ends.

use super::execution::{Execution, Stance, Status};
use super::failure::Failure;
use super::ids::{NONE, TaskId};
use super::network::PortKind;
use crate::explore::settings::{Faults, Settings};

#[derive(Clone, Debug)]
pub(in crate::explore) enum Ending {
    Complete,
    /// A task waits, and so does a timer that the budget of timeouts does not let fire. The
    /// executor then continues in overtime. So when the executor returns this, the execution has
    /// ended in overtime.
    Overtime,
    /// A timer is still running, and going on would show nothing: a task has crashed for good, so
    /// the others may rightly wait for ever, or a later round of deepening fires the timer.
    CutOff,
    /// Not an execution: the scheduler stopped where the program would have gone on.
    Partial,
    Failed(Failure),
}

/// The tasks that are left waiting, if none takes another step.
#[derive(Default)]
pub(in crate::explore) struct Standstill {
    /// The unread messages that they wait for, which must then be lost.
    pub losses: u32,
    pub has_timer: bool,
    /// One of them is no server.
    pub is_stuck: bool,
    pub has_crashed: bool,
}

impl Standstill {
    #[inline]
    pub(in crate::explore) fn ending(&self, left: Faults, settings: &Settings) -> Ending {
        if self.losses > left.losses || (self.has_timer && left.timeouts > 0) {
            return Ending::Partial;
        }
        match (self.is_stuck, self.has_timer) {
            (true, true) if !self.has_crashed => Ending::Overtime,
            (_, true) if settings.withholds_timeouts => Ending::CutOff,
            (false, _) => Ending::Complete,
            (true, true) => Ending::CutOff,
            (true, false) => Ending::Failed(Failure::Deadlock),
        }
    }
}

impl Execution {
    /// The losses that it takes for `task` never to receive again, if it may lose its messages.
    pub(in crate::explore) fn losses_to_starve(&self, task: TaskId) -> Option<u32> {
        let ports = self
            .task(task)
            .waits
            .iter()
            .map(|&port| self.network.port(port));
        ports
            .map(|port| (!port.reliable || port.unread == 0).then_some(port.unread))
            .sum()
    }

    pub(in crate::explore) fn has_timer(&self, task: TaskId) -> bool {
        self.waits_of_kind(task, PortKind::Timer).next().is_some()
    }

    /// What it would mean if no task took another step.
    pub(in crate::explore) fn ending(&self) -> Ending {
        let mut standstill = Standstill::default();
        for (id, task) in (0..).zip(self.tasks()) {
            standstill.has_crashed |= task.status == Status::Crashed;
            match (task.status, task.stance) {
                (Status::New, _) | (Status::Live, Stance::Late) => return Ending::Partial,
                (Status::Live, _) if task.turn != NONE => return Ending::Partial,
                (Status::Live, _) => {}
                _ => continue,
            }
            let Some(unread) = self.losses_to_starve(id) else {
                return Ending::Partial;
            };
            standstill.losses += unread;
            standstill.has_timer |= self.has_timer(id);
            standstill.is_stuck |= !task.is_server;
        }
        standstill.losses -= self.losses_paid;
        standstill.ending(self.left, &self.settings)
    }
}
