//! The explorer. docs/explorer.md is its manual.
//!
//! Each module uses only those before it:
//!
//! - `settings`, and `tape`: a run's decisions, which are a path in the tree of all runs;
//! - `runtime`: what a program calls, and the executor that runs it once;
//! - `schedule`: the ways to pick the next step, the reduction among them;
//! - `diagnosis`: the checks on determinism, and from a failed run to its report;
//! - `search`: all runs, all states or a sample, on all cores, with an estimate;
//! - `verdict`: whether the test passes, and what it is told.

mod diagnosis;
#[cfg(test)]
#[path = "../../tests/internal/explorer_figures.rs"]
mod figures;
mod runtime;
mod schedule;
mod search;
mod settings;
mod tape;
mod verdict;

use std::time::Duration;

use crate::live::{Run, Tool};
use runtime::Program;
pub use runtime::{Address, Disk, Either, History, Mailbox, Observer, Task, World};
use settings::{Extent, Settings};
pub use verdict::Report;
use verdict::verdict;

/// Runs a message-passing program under every order of delivery that can make a difference.
///
/// `program` sets up one execution: it makes mailboxes and spawns tasks. It is called many times,
/// on several threads. [`Explorer`] has the settings, faults among them.
///
/// ```
/// let report = eta::explore(|world| {
///     let (total, mut numbers) = world.mailbox::<u32>("total");
///     for number in 1..=3 {
///         world.spawn("sender", async move { total.send(number) });
///     }
///     world.spawn("total", async move {
///         let mut sum = 0;
///         for _ in 0..3 {
///             sum += numbers.recv().await;
///         }
///         assert_eq!(sum, 6);
///     });
/// });
/// assert_eq!(report.executions(), 6);
/// ```
///
/// **A task may depend only on its messages, its timeouts and [`World::choose`]**: not on a
/// clock, the order of a `HashMap`, or state that another task writes. Orders that no task can
/// tell apart are run only once. A breach of this rule is an error where it can be seen.
///
/// | Variable | Effect |
/// |---|---|
/// | `ETA_REPLAY=CODE` | runs the execution that a failure report names, and the others only if that one passes |
/// | `ETA_BUDGET=10m` | fails early if the exploration cannot finish in that time |
/// | `ETA_DIAGRAM=DIR` | writes the story of a failure as a Mermaid sequence diagram |
/// | `ETA_TRACE=DIR` | records the exploration as a trace, on one thread |
///
/// # Panics
/// If an execution panics, deadlocks or does not end. The message holds that of the panic, the
/// shortest story found that leads to it, and a command that replays it.
#[track_caller]
pub fn explore(program: impl Fn(World) + Sync) -> Report {
    Explorer::new().run(program)
}

/// [`explore`] with settings.
///
/// Each kind of fault has a budget for one execution. Every way to spend it is explored, and so
/// is spending less.
///
/// ```
/// let report = eta::Explorer::new().losses(1).run(|world| {
///     let (server, mut pings) = world.mailbox::<()>("server");
///     world.spawn_server("server", async move { pings.recv().await });
///     server.send(());
/// });
/// assert_eq!(report.executions(), 2);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "an explorer does nothing until it is `run`"]
pub struct Explorer {
    settings: Settings,
}

impl Explorer {
    /// The settings of [`explore`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets messages overtake each other. By default, those from one task to one mailbox arrive
    /// in the order in which they were sent.
    pub fn any_order(mut self) -> Self {
        self.settings.any_order = true;
        self
    }

    /// How many [timeouts](World::timeout) may fire in one execution. The default is 1.
    pub fn timeouts(mut self, budget: u32) -> Self {
        self.settings.faults.timeouts = budget;
        self
    }

    /// How many messages may be lost in one execution. The default is 0.
    pub fn losses(mut self, budget: u32) -> Self {
        self.settings.faults.losses = budget;
        self
    }

    /// How many times a message may arrive again in one execution. The default is 0.
    ///
    /// A duplicate comes before its sender's next message, unless [any order](Self::any_order)
    /// is allowed.
    pub fn duplicates(mut self, budget: u32) -> Self {
        self.settings.faults.duplicates = budget;
        self
    }

    /// How many tasks may crash in one execution. The default is 0.
    ///
    /// A task can crash while it waits, and before each send or spawn, so halfway through a
    /// broadcast too. It does nothing more, and what it has sent still arrives.
    pub fn crashes(mut self, budget: u32) -> Self {
        self.settings.faults.crashes = budget;
        self
    }

    /// How many times [restartable](World::spawn_restartable) tasks may crash and start again in
    /// one execution. The default is 0.
    ///
    /// They can do so wherever a task can crash, and before each write to their disk.
    pub fn restarts(mut self, budget: u32) -> Self {
        self.settings.faults.restarts = budget;
        self
    }

    /// Explores each state once, however many orders lead to it.
    ///
    /// A state is what each task [remembers](World::remember), the [messages](Mailbox::hashed) on
    /// their way, the faults left and the [observers](World::observer). The search runs on one
    /// thread, and refuses [`World::at_end`].
    ///
    /// ```
    /// let report = eta::Explorer::new().merge_states().run(|world| {
    ///     let (total, mut numbers) = world.mailbox::<u32>("total");
    ///     numbers.hashed();
    ///     for number in 1..=12 {
    ///         world.spawn("sender", async move { total.send(number) });
    ///     }
    ///     world.spawn_server("total", async move {
    ///         let mut sum = 0;
    ///         loop {
    ///             world.remember(&sum);
    ///             sum += numbers.recv().await;
    ///         }
    ///     });
    /// });
    /// // There are 479,001,600 orders.
    /// assert!(report.states() < Some(5_000));
    /// ```
    pub fn merge_states(mut self) -> Self {
        self.settings.merges_states = true;
        self
    }

    /// How many bytes [merged states](Self::merge_states) may take before the test fails. The
    /// default is 2 GiB.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.settings.memory_limit = bytes;
        self
    }

    /// Runs this many random executions instead of all, and passes if none of them fails.
    ///
    /// With [`sample_for`](Self::sample_for) as well, it stops at the first of the two limits.
    ///
    /// # Panics
    /// If `executions` is 0.
    #[track_caller]
    pub fn sample(mut self, executions: u64) -> Self {
        assert!(executions > 0, "`sample(0)` would check nothing");
        let (_, time) = self.settings.extent.limits_of_sample();
        let executions = Some(executions);
        self.settings.extent = Extent::Sample { executions, time };
        self
    }

    /// Runs random executions for this long instead of all, and passes if none of them fails.
    pub fn sample_for(mut self, time: Duration) -> Self {
        let (executions, _) = self.settings.extent.limits_of_sample();
        let time = Some(time);
        self.settings.extent = Extent::Sample { executions, time };
        self
    }

    /// Decides which executions are sampled. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Explores all executions with no fault, then all with one, and so on, until the budgets are
    /// reached or `time` is up. The test passes with the [bound](Report::fault_bound) that it
    /// completed.
    ///
    /// Timeouts, losses, duplicates, crashes and restarts count alike. This takes the place of
    /// [sampling](Self::sample).
    pub fn deepen(mut self, time: Duration) -> Self {
        self.settings.extent = Extent::Deepen(time);
        self
    }

    /// How many sends, receives, timeouts, choices and spawns one execution may have before it
    /// is reported as endless. The default is 10,000.
    pub fn step_limit(mut self, steps: u32) -> Self {
        // The log counts in `u32`, with room for the starts and for `NONE`.
        self.settings.step_limit = steps.min(u32::MAX / 4);
        self
    }

    /// How many threads to use. The default, and 0, is one for each core. At most 1,024 are used.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = Some(threads.min(1024)).filter(|&threads| threads > 0);
        self
    }

    /// Explores `program`, as [`explore`] does.
    ///
    /// # Panics
    /// If an execution fails.
    #[track_caller]
    pub fn run(&self, program: impl Fn(World) + Sync) -> Report {
        let run = Run::next(Tool::Explorer, &program);
        let program = Program {
            set_up: &program,
            settings: self.settings,
        };
        match verdict(program, &run) {
            Ok(report) => report,
            Err(failure) => panic!("{failure}"),
        }
    }
}
