//! What can go wrong in a run.

use super::panics::Panic;

#[derive(Clone, Debug)]
pub(in crate::explore) enum Failure {
    /// In the given step, or in a check at the end.
    Panic {
        step: Option<u32>,
        /// The observer that panicked, if it was not the step's task.
        observer: Option<u32>,
        panic: Panic,
    },
    Deadlock,
    /// A task still waits after a long overtime.
    Hang,
    /// The step limit was reached.
    Endless,
    /// The run did not repeat what the one before it did.
    Strayed,
    NoTasks,
    /// The task of this step waits for something that is neither a mailbox nor a timeout.
    ForeignWait {
        step: u32,
    },
    /// This step woke another task, past the mailboxes.
    ForeignWake {
        step: u32,
    },
    SharedMailbox,
}

impl Failure {
    /// The step that went wrong, unless it takes the whole execution to see the failure.
    pub(in crate::explore) fn step(&self) -> Option<u32> {
        match *self {
            Self::Panic { step, .. } => step,
            Self::ForeignWait { step } => Some(step),
            _ => None,
        }
    }

    /// Whether two failures look like the same bug.
    pub(in crate::explore) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Panic {
                    step: a, panic: p, ..
                },
                Self::Panic {
                    step: b, panic: q, ..
                },
            ) => a.is_some() == b.is_some() && p.location == q.location,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}
