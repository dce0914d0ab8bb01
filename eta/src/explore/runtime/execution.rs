//! The state of one run, and its log.

use std::any::Any;
use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Waker;

use super::decisions::Guide;
use super::dice::Dice;
use super::failure::Failure;
use super::goals::Goals;
use super::ids::{Key, MessageId, NONE, PortId, TaskId};
use super::journal::{Fingerprint, Journal};
use super::narration::{Deed, Event, Narration};
use super::network::{Input, Network, PortKind};
use super::observer::Post;
use super::overtime::Overtime;
use super::partition::Stamp;
use crate::explore::settings::{Faults, Settings};
use crate::explore::tape::Tape;

pub(super) type Body = Pin<Box<dyn Future<Output = ()>>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::explore) enum Status {
    #[default]
    New,
    Live,
    Finished,
    Crashed,
    Panicked,
}

/// What the reduction has settled about a task's next step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::explore) enum Stance {
    #[default]
    Open,
    /// It takes an input that did not exist at the task's watermark, and must take one.
    Late,
    /// It never comes, and the messages that the task waits for are lost.
    Never,
}

#[derive(Default)]
pub(in crate::explore) struct TaskState {
    pub key: Key,
    pub status: Status,
    pub is_server: bool,
    pub reliable: bool,
    /// The ports that it waits on, in ascending order.
    pub waits: Vec<PortId>,
    /// Whether it has an input that needs no fault and is not below its watermark.
    pub ready: bool,
    pub stance: Stance,
    /// The sleep set: see [`Network::watermark`].
    pub watermark: MessageId,
    /// Its latest step, or at first the one that spawned it.
    pub last_step: u32,
    /// The port of the turn that it waits for, or `NONE`. Until then it takes no other input.
    pub turn: PortId,
    /// How many tasks and ports it has made. They take their keys from this count.
    pub made: u32,
    /// How many ports it has made that are left out of `made`.
    made_aside: u32,
    pub stamp: Stamp,
    pub(super) restartable: bool,
    pub(super) body: Option<Body>,
}

/// A task's run from one input to its next wait.
#[derive(Clone, Copy, Debug)]
pub(in crate::explore) struct Step {
    pub task: TaskId,
    pub input: Input,
    /// The task's step before this one, or the one that spawned it.
    pub after: u32,
    /// How many lines it takes in a story.
    pub events: u32,
    /// Where its choices begin in [`Execution::choices`].
    pub first_choice: u32,
    /// The crash points that it passed, and whether it then crashed.
    pub survived: u32,
    pub crashed: bool,
    /// Whether it told an observer of an event.
    pub told: bool,
    /// Whether a partition lost its input, so that the task saw nothing.
    pub(super) missed: bool,
    /// The tape's position when it began.
    pub position: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Phase {
    /// The set-up or a task is running.
    Acting,
    /// The checks of [`World::at_end`](super::World::at_end) are running.
    Checking,
    /// This observer is looking at an event.
    Observing(u32),
    /// Nothing has an effect: the caller is a destructor of something that has ended.
    #[default]
    Inert,
}

/// A mailbox's contents: a `Vec<Option<M>>`.
pub(super) trait Store: Any {
    fn clear(&mut self);
}

impl<M: 'static> Store for Vec<Option<M>> {
    fn clear(&mut self) {
        Vec::clear(self);
    }
}

/// The running task must stop at once: it has crashed or restarts, or the run has failed.
pub(super) struct Halt;

/// One run. It is used again for the next, so that a run allocates little beside its futures.
#[derive(Default)]
pub(in crate::explore) struct Execution {
    pub settings: Settings,
    pub tape: Tape,
    pub network: Network,
    pub left: Faults,
    /// Unread messages whose loss has been taken from `left` already.
    pub losses_paid: u32,
    pub steps: Vec<Step>,
    pub choices: Vec<u32>,
    /// Pairs of steps between which a mailbox went from one task to another.
    pub handovers: Vec<(u32, u32)>,
    /// The count that the step limit applies to, and a run's duration in a trace.
    pub work: u32,
    /// The step limit, or more in overtime.
    pub(super) work_limit: u32,
    pub overtime: Option<Overtime>,
    pub narration: Option<Narration>,
    pub journal: Option<Journal>,
    pub guide: Guide,
    /// If there are any, they decide in place of the guide.
    pub dice: Option<Rc<RefCell<dyn Dice>>>,
    /// Those of all runs so far.
    pub goals: Goals,
    /// Whether observers are kept from seeing the events.
    pub mutes_observers: bool,
    /// Whether a check may read what tasks have left in shared variables.
    pub has_shared_check: bool,
    pub(super) observers: Vec<Post>,
    /// How many partitions the set-up has declared.
    pub partitions: u32,
    /// The running task has crashed, and has yet to begin again.
    pub(super) restarting: bool,
    pub(super) failure: Option<Failure>,
    pub(super) phase: Phase,
    pub(super) running: TaskId,
    /// The address of the running task's own waker, and whether it has been called.
    pub(super) waker: usize,
    pub(super) woken: bool,
    pub(super) stores: Vec<Box<dyn Store>>,
    pub(super) checks: Vec<Box<dyn FnOnce()>>,
    /// Only the first `spawned` are in use.
    tasks: Vec<TaskState>,
    spawned: usize,
    /// No task before this one is new.
    started: usize,
    pub(super) digest: u64,
}

impl Execution {
    /// Forgets the last run, and begins the set-up's step.
    pub(super) fn reset(&mut self) {
        self.tape.rewind();
        self.network.reset(self.settings.any_order);
        self.steps.clear();
        self.choices.clear();
        self.handovers.clear();
        self.left = self.settings.faults;
        (self.losses_paid, self.work, self.digest) = (0, 0, 0);
        (self.spawned, self.started) = (0, 0);
        (self.partitions, self.has_shared_check, self.restarting) = (0, false, false);
        (self.failure, self.overtime) = (None, None);
        self.work_limit = self.settings.step_limit;
        if let Some(journal) = &mut self.journal {
            journal.reset();
        }
        self.add_task(0, NONE).reliable = true;
        if let Some(narration) = &mut self.narration {
            *narration = Narration {
                numbers_addresses: narration.numbers_addresses,
                ..Narration::default()
            };
            narration.tasks.push("set-up".into());
        }
        self.begin_step(0, Input::Start);
    }

    #[inline]
    pub(in crate::explore) fn tasks(&self) -> &[TaskState] {
        &self.tasks[..self.spawned]
    }

    #[inline]
    pub(in crate::explore) fn task(&self, task: TaskId) -> &TaskState {
        &self.tasks[task as usize]
    }

    #[inline]
    pub(in crate::explore) fn task_mut(&mut self, task: TaskId) -> &mut TaskState {
        &mut self.tasks[task as usize]
    }

    /// The first task that has not started.
    #[inline]
    pub(in crate::explore) fn new_task(&mut self) -> Option<TaskId> {
        while self.tasks().get(self.started)?.status != Status::New {
            self.started += 1;
        }
        Some(self.started as TaskId)
    }

    /// Appends all that `task` could be resumed with.
    #[inline]
    pub(in crate::explore) fn inputs(&self, task: TaskId, into: &mut Vec<Input>) {
        let task = self.task(task);
        if task.turn != NONE {
            into.push(Input::Turn(task.turn));
        } else if task.stance != Stance::Never {
            for &port in &task.waits {
                self.network.inputs(port, self.left, task.watermark, into);
            }
        }
    }

    /// False if only the tasks that are `ready` can have an input.
    #[inline]
    pub(in crate::explore) fn may_have_faulty_inputs(&self) -> bool {
        self.left.losses > 0
            || self.left.duplicates > 0
            || (self.left.timeouts > 0 && self.network.has_timers)
    }

    /// The steps that `step` directly depends on. Either may be `NONE`.
    #[inline]
    pub(in crate::explore) fn causes(&self, step: usize) -> [u32; 2] {
        let step = &self.steps[step];
        let message = step.input.message();
        [
            step.after,
            message.map_or(NONE, |m| self.network.message(m).sent_in),
        ]
    }

    /// Makes `task` the running one and delivers its input. Returns a waker to call, if any.
    #[inline]
    pub(super) fn begin_step(&mut self, id: TaskId, input: Input) -> Option<Waker> {
        let step = self.steps.len() as u32;
        let task = &mut self.tasks[id as usize];
        self.steps.push(Step {
            task: id,
            input,
            after: std::mem::replace(&mut task.last_step, step),
            events: 0,
            first_choice: self.choices.len() as u32,
            survived: 0,
            crashed: false,
            told: false,
            missed: false,
            position: self.tape.position() as u32,
        });
        (task.status, task.stance, task.watermark) = (Status::Live, Stance::Open, 0);
        (task.ready, task.turn) = (false, NONE);
        (self.running, self.phase) = (id, Phase::Acting);
        self.observe(id);
        let port = self.network.deliver(input, step, &mut self.left)?;
        self.work += 1;
        if self.journal.is_some() {
            self.experience(input, port);
        }
        if self.partitions > 0
            && let Some(message) = input.message()
            && self.is_lost_to_partition(message)
        {
            self.network.ports[port as usize].delivered = NONE;
            self.step_mut().missed = true;
            self.log(Deed::Misses(message));
            return None;
        }
        self.stop_listening(port);
        if !matches!(input, Input::Turn(_)) {
            self.log(Deed::Receives(input));
        }
        self.network.ports[port as usize].waker.take()
    }

    /// Adds an input to the running task's history.
    #[cold]
    fn experience(&mut self, input: Input, port: PortId) {
        let rank = self
            .waits_of_kind(self.running, self.network.port(port).kind)
            .position(|other| other == port);
        let Some(journal) = &mut self.journal else {
            return;
        };
        match input.message() {
            Some(message) => journal.experience(self.running, journal.messages[message as usize]),
            None => journal.experience(self.running, (input.is_free(), rank)),
        };
    }

    /// The ports of one kind that `task` waits on, oldest first.
    pub(in crate::explore) fn waits_of_kind(
        &self,
        task: TaskId,
        kind: PortKind,
    ) -> impl Iterator<Item = PortId> {
        let waits = self.task(task).waits.iter().copied();
        waits.filter(move |&port| self.network.port(port).kind == kind)
    }

    /// Ends the step of a task that waits again, unless it crashes here.
    #[inline]
    pub(super) fn suspend(&mut self) -> Result<(), Halt> {
        if self.network.has_turns {
            let turn = self.waits_of_kind(self.running, PortKind::Turn).next();
            if let Some(turn) = turn {
                // Observing a program must not add to the places where it can crash.
                let task = self.task_mut(self.running);
                (task.turn, task.ready) = (turn, false);
                return Ok(());
            }
        }
        // A task that saw nothing has passed this crash point already.
        if self.partitions == 0 || !self.step_mut().missed {
            self.crash_point()?;
        }
        let task = &mut self.tasks[self.running as usize];
        task.ready = task
            .waits
            .iter()
            .any(|&port| self.network.port(port).unread > 0);
        Ok(())
    }

    /// Stops the running task, which is left with `status`.
    #[inline]
    pub(super) fn retire(&mut self, status: Status) {
        let task = &mut self.tasks[self.running as usize];
        (task.status, task.ready) = (status, false);
        for port in task.waits.drain(..) {
            self.network.ports[port as usize].waiter = NONE;
        }
        self.phase = Phase::Inert;
    }

    pub(super) fn spawn(&mut self, name: Option<String>, is_server: bool) -> Result<TaskId, Halt> {
        self.act()?;
        let (parent, ordinal) = self.next_key();
        let step = self.steps.len() as u32 - 1;
        let stamp = self.task(self.running).stamp;
        let task = self.add_task(mix(mix(parent, 1), ordinal), step);
        (task.is_server, task.stamp) = (is_server, stamp);
        if let Some(journal) = &mut self.journal {
            journal.spawn(self.running);
        }
        let id = self.spawned as TaskId - 1;
        if let Some(narration) = &mut self.narration {
            narration.tasks.extend(name);
        }
        if self.running != 0 {
            self.log(Deed::Spawns(id));
        }
        Ok(id)
    }

    fn add_task(&mut self, key: Key, spawned_in: u32) -> &mut TaskState {
        if self.spawned == self.tasks.len() {
            self.tasks.push(TaskState::default());
        }
        let task = &mut self.tasks[self.spawned];
        self.spawned += 1;
        task.waits.clear();
        (task.key, task.last_step, task.made) = (key, spawned_in, 0);
        (task.status, task.stance, task.watermark) = (Status::New, Stance::Open, 0);
        (task.is_server, task.reliable, task.ready) = (false, false, false);
        (task.turn, task.made_aside) = (NONE, 0);
        (task.stamp, task.restartable) = (Stamp::default(), false);
        task
    }

    pub(super) fn open_port(&mut self, name: Option<String>, kind: PortKind) -> PortId {
        if let Some(narration) = &mut self.narration {
            narration.ports.push(name.unwrap_or_default());
        }
        // `made` is part of a task's state, so no two states could merge if each wait added to it.
        // Elsewhere timers must count: stored replay codes depend on how addresses sort.
        let key =
            if kind == PortKind::Turn || (kind == PortKind::Timer && self.settings.merges_states) {
                let task = self.task_mut(self.running);
                task.made_aside += 1;
                (task.key, NONE - task.made_aside)
            } else {
                self.next_key()
            };
        self.network.open(key, kind)
    }

    fn next_key(&mut self) -> (Key, u32) {
        let task = self.task_mut(self.running);
        task.made += 1;
        (task.key, task.made)
    }

    /// `content` is the message's fingerprint, if it has one and the run keeps a journal.
    #[inline]
    pub(super) fn send(
        &mut self,
        to: PortId,
        from: PortId,
        text: Option<String>,
        content: Option<Fingerprint>,
    ) -> Result<(), Halt> {
        self.act()?;
        self.observe(to);
        let id = self.network.messages.len() as MessageId;
        let (sender, stamp) = (self.running, self.task(self.running).stamp);
        let is_first = (self.network).post(to, from, sender, stamp, self.steps.len() as u32 - 1);
        if let Some(journal) = &mut self.journal {
            // What cannot be hashed is known by the state of its sender.
            let content = content.unwrap_or_else(|| journal.experience(sender, "send"));
            let key = |port| (port != NONE).then(|| self.network.port(port).key);
            journal.post(&(content, key(to), key(from), stamp, sender == 0));
        }
        let waiter = self.network.port(to).waiter;
        if is_first && waiter != NONE {
            let task = self.task_mut(waiter);
            task.ready = task.stance != Stance::Never && task.turn == NONE;
        }
        if let Some(narration) = &mut self.narration {
            narration.messages.extend(text);
        }
        self.log(Deed::Sends(id));
        Ok(())
    }

    /// Makes the running task wait on `id`.
    #[inline]
    pub(super) fn listen(&mut self, id: PortId, waker: &Waker) {
        let port = &mut self.network.ports[id as usize];
        if waker.data().addr() != self.waker {
            port.waker = Some(waker.clone());
        }
        match std::mem::replace(&mut port.waiter, self.running) {
            NONE => {}
            waiter if waiter == self.running => return,
            _ => return self.fail(Failure::SharedMailbox),
        }
        let last = port.last_used_in;
        if last != NONE && self.steps[last as usize].task != self.running {
            self.handovers.push((last, self.steps.len() as u32 - 1));
        }
        let waits = &mut self.tasks[self.running as usize].waits;
        waits.push(id);
        // Some `select!` macros poll their branches in a random order.
        if waits.len() > 1 {
            waits.sort_unstable();
        }
    }

    #[inline]
    pub(super) fn stop_listening(&mut self, id: PortId) {
        let port = &mut self.network.ports[id as usize];
        let waiter = std::mem::replace(&mut port.waiter, NONE);
        if waiter != NONE {
            port.last_used_in = self.steps.len() as u32 - 1;
            self.tasks[waiter as usize].waits.retain(|&port| port != id);
        }
    }

    /// Comes before anything that another task could notice.
    #[inline]
    pub(super) fn act(&mut self) -> Result<(), Halt> {
        self.count_work()?;
        self.crash_point()
    }

    #[inline]
    pub(super) fn count_work(&mut self) -> Result<(), Halt> {
        self.work += 1;
        if self.work <= self.work_limit {
            return Ok(());
        }
        self.fail(Failure::Endless);
        self.retire(Status::Finished);
        Err(Halt)
    }

    /// The first failure of a run is the one that counts.
    pub(super) fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    #[inline]
    pub(super) fn log(&mut self, deed: Deed) {
        self.step_mut().events += 1;
        if let Some(narration) = &mut self.narration {
            narration.events.push(Event {
                step: self.steps.len() as u32 - 1,
                deed,
            });
        }
    }

    #[inline]
    pub(super) fn step_mut(&mut self) -> &mut Step {
        self.steps.last_mut().expect("the set-up is a step")
    }

    #[inline]
    fn observe(&mut self, value: u32) {
        self.digest = mix(self.digest, value);
    }
}

#[inline]
fn mix(hash: u64, value: u32) -> u64 {
    (hash.rotate_left(29) ^ (u64::from(value) + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
