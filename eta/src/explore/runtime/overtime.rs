//! *Overtime*: how an execution continues when its budget of timeouts is spent and a task still
//! waits. There are no more faults, and timers fire fairly. This shows whether the execution can
//! end at all.
//!
//! It is one way to go on, not a search. It follows from the execution so far and adds nothing to the
//! tape, so a replay code needs to say nothing of it.

use super::execution::{Execution, Stance, Status};
use super::failure::Failure;
use super::ids::{Key, TaskId};
use super::network::Input;
use crate::explore::settings::Faults;

/// Timers wait for the network to fall silent, but for no more than this many deliveries.
const LONGEST_BURST: u32 = 256;
/// The timers get new speeds after this many have fired.
const TIMEOUTS_AT_ONE_SPEED: u32 = 32;

/// The part of an execution that lies beyond its budget of timeouts.
pub(in crate::explore) struct Overtime {
    /// The steps before it.
    pub first_step: usize,
    pub(super) random: fastrand::Rng,
    /// The execution's work at which it is taken never to end.
    deadline: u32,
    burst: u32,
    timeouts: u32,
    inputs: Vec<(TaskId, Input)>,
}

impl Execution {
    /// How many steps a scheduler has chosen.
    pub(in crate::explore) fn scheduled_steps(&self) -> usize {
        (self.overtime.as_ref()).map_or(self.steps.len(), |overtime| overtime.first_step)
    }

    /// `patience` is the work within which the execution has to end.
    pub(super) fn begin_overtime(&mut self, patience: u32) {
        // The execution came to a standstill by losing the messages that its tasks wait for.
        let last_step = self.steps.len() as u32 - 1;
        for id in 0..self.tasks().len() as TaskId {
            let task = self.task_mut(id);
            (task.stance, task.watermark) = (Stance::Open, 0);
            for port in task.waits.clone() {
                self.network.lose_unread(port, last_step);
            }
        }
        self.left = Faults::default();
        self.work_limit = self.work + patience + self.settings.step_limit;
        self.overtime = Some(Overtime {
            first_step: self.steps.len(),
            random: fastrand::Rng::with_seed(0),
            deadline: self.work + patience,
            burst: 0,
            timeouts: 0,
            inputs: Vec::new(),
        });
    }

    /// The next step. `None` once only servers wait, or if the execution has failed.
    pub(super) fn next_in_overtime(&mut self) -> Option<(TaskId, Input)> {
        if let Some(task) = self.new_task() {
            return Some((task, Input::Start));
        }
        let mut overtime = self.overtime.take()?;
        let next = overtime.next(self);
        self.overtime = Some(overtime);
        next.inspect_err(|failure| self.fail(failure.clone()))
            .ok()?
    }
}

impl Overtime {
    fn next(&mut self, execution: &mut Execution) -> Result<Option<(TaskId, Input)>, Failure> {
        let mut tasks = execution.tasks().iter();
        let is_stuck = tasks.any(|task| task.status == Status::Live && !task.is_server);
        if is_stuck && execution.work >= self.deadline {
            return Err(Failure::Hang);
        }
        execution.left.timeouts = is_stuck.into();
        let mut of_task = Vec::new();
        self.inputs.clear();
        for task in 0..execution.tasks().len() as TaskId {
            execution.inputs(task, &mut of_task);
            (self.inputs).extend(of_task.drain(..).map(|input| (task, input)));
        }
        let deliveries = self.inputs.iter().filter(|(_, input)| input.is_free());
        let oldest = deliveries.min_by_key(|(_, input)| input.message()).copied();
        self.burst += 1;
        if oldest.is_some() && self.burst <= LONGEST_BURST {
            return Ok(oldest);
        }
        self.burst = 0;
        match self.pick_timer(execution).or(oldest) {
            None if is_stuck => Err(Failure::Deadlock),
            next => Ok(next),
        }
    }

    /// Picks the timer that fires next. Timers that fired in turn could stay in step forever, like
    /// two proposers who keep outbidding each other. So they fire at random, and each task's timers
    /// are sometimes fast and sometimes slow: a protocol may need ten heartbeats before the next
    /// election.
    fn pick_timer(&mut self, execution: &Execution) -> Option<(TaskId, Input)> {
        let key = |task| execution.task(task).key;
        let era = Key::from(self.timeouts / TIMEOUTS_AT_ONE_SPEED);
        let speed = |task| 0.25f64.powi(fastrand::Rng::with_seed(key(task) ^ era).i32(0..5));
        self.timeouts += 1;
        self.inputs.retain(|(_, input)| !input.is_free());
        // Unlike their numbers, the tasks' keys are the same in all equivalent executions.
        self.inputs.sort_by_key(|&(task, _)| key(task));
        let speeds = self.inputs.iter().map(|&(task, _)| speed(task));
        (!self.inputs.is_empty())
            .then(|| self.inputs[super::dice::pick_weighted(&mut self.random, speeds)])
    }
}
