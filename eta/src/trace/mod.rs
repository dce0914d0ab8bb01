//! The trace format: its events, and how to find and read the files that hold them.

mod error;
mod event;
mod input;
mod reader;

pub(crate) use error::{Error, ErrorKind};
pub(crate) use event::Event;
pub(crate) use input::{Input, Trace};
pub(crate) use reader::Reader;
