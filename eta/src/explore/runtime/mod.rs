//! Runs a program once, under a given scheduler, and keeps a log of what happened.

mod current;
mod decisions;
mod dice;
mod disk;
mod ending;
mod execution;
mod executor;
mod failure;
mod goals;
mod history;
mod ids;
mod journal;
mod mailbox;
mod narration;
mod network;
mod observer;
mod overtime;
mod panics;
mod partition;
mod world;

pub(super) use decisions::Guide;
pub(super) use dice::{Dice, Kind, pick_weighted};
pub use disk::Disk;
pub(super) use ending::{Ending, Standstill};
pub(super) use execution::{Execution, Stance, Status};
pub(super) use executor::{Executor, Program, Scheduler};
pub(super) use failure::Failure;
pub(super) use goals::Goals;
pub use history::History;
pub(super) use ids::{Key, MessageId, NONE, PortKey, TaskId};
pub(super) use journal::{Fingerprint, Journal, fingerprint};
pub use mailbox::{Address, Mailbox};
pub(super) use narration::{Deed, Event, Narration};
pub(super) use network::{Input, Message, PortKind};
pub use observer::Observer;
pub use world::{Either, Task, World};
