//! The exploration tree that a trace describes, built one event at a time.

mod ids;
mod replay;
mod state;
mod view;

pub(crate) use replay::Replay;
pub(crate) use state::Tree;
pub use view::{Execution, Node};
