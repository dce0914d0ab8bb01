//! What came of a thing that was to be checked, and the exit status that follows from many of those.
//!
//! A pass is never what is left when nothing failed: whatever was not looked at is a [`Gap`].

use std::fmt;

use super::fault::{Fault, Hindrance};

pub(crate) enum Outcome<Extent, Evidence> {
    /// It was checked this far, and nothing was wrong.
    Held(Extent),
    Violated(Evidence),
    Unchecked(Gap),
}

/// Something that was not checked.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Gap {
    /// Such as `index by_name` or `the column total`.
    pub(crate) what: String,
    pub(crate) why: Why,
}

/// A text in a variant is for the reader. It is often the engine's own message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Why {
    TimeRanOut,
    /// A signal or an error ended the run first.
    Stopped,
    /// Another client, or a standby's recovery, was in the way.
    Locked(String),
    NoRights(String),
    /// It is on a server that does not answer.
    Unreachable(String),
    /// Its definition changed while it was read.
    Changed,
    /// There is no way to check it, or none whose result could be trusted.
    Unsupported(String),
    /// It holds nothing that could be wrong.
    Empty(String),
    /// It cannot be read because of damage that has already been reported.
    Damaged,
    /// The user said to leave it out.
    Skipped,
    Failed(Fault),
}

impl Gap {
    pub(crate) fn new(what: impl Into<String>, why: impl Into<Why>) -> Self {
        Self {
            what: what.into(),
            why: why.into(),
        }
    }
}

impl From<Fault> for Why {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Hindered(Hindrance::Lock, message) => Why::Locked(message),
            Fault::Hindered(Hindrance::Rights, message) => Why::NoRights(message),
            other => Why::Failed(other),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, self.why)
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Why::TimeRanOut => "time ran out",
            Why::Stopped => "the run was stopped",
            Why::Changed => "it changed while it was read",
            Why::Damaged => "it is damaged",
            Why::Skipped => "--skip names it",
            Why::Locked(text)
            | Why::Unreachable(text)
            | Why::NoRights(text)
            | Why::Unsupported(text)
            | Why::Empty(text) => text,
            Why::Failed(fault) => return f.write_str(&fault.clone().into_message()),
        })
    }
}

/// How many of the things that a run was asked to check had each outcome.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcomes {
    pub(crate) held: u64,
    pub(crate) violated: u64,
    pub(crate) unchecked: u64,
}

/// The command's exit status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Status {
    /// All that was asked for was checked, and held.
    Held = 0,
    Violated = 1,
    /// A wrong call, an error that ended the run, or nothing could be checked.
    Failed = 2,
    /// No violation, but something that was asked for was not checked.
    Incomplete = 3,
}

impl Outcomes {
    pub(crate) fn add<Extent, Evidence>(&mut self, outcome: &Outcome<Extent, Evidence>) {
        *match outcome {
            Outcome::Held(_) => &mut self.held,
            Outcome::Violated(_) => &mut self.violated,
            Outcome::Unchecked(_) => &mut self.unchecked,
        } += 1;
    }

    pub(crate) fn status(&self, has_ended_in_an_error: bool) -> Status {
        match self {
            Self { violated: 1.., .. } => Status::Violated,
            _ if has_ended_in_an_error => Status::Failed,
            Self { held: 0, .. } => Status::Failed,
            Self { unchecked: 1.., .. } => Status::Incomplete,
            _ => Status::Held,
        }
    }
}
