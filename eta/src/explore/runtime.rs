//! Runs a program once, under a given scheduler, and keeps a log of what happened.

mod current;
mod ending;
mod execution;
mod executor;
mod failure;
mod mailbox;
mod narration;
mod network;
mod panics;
mod world;

pub(super) use ending::Ending;
pub(super) use execution::{Execution, Guide, Key, Stance, Status, TaskId};
pub(super) use executor::{Executor, Program, Scheduler};
pub(super) use failure::Failure;
pub use mailbox::{Address, Mailbox};
pub(super) use narration::{Deed, Event, Narration};
pub(super) use network::{Input, Message, MessageId};
pub use world::{Either, Task, World};

/// Stands for "none" among the indices of the log, which is too hot for `Option<usize>`.
pub(super) const NONE: u32 = u32::MAX;
