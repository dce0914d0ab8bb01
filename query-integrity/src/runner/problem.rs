//! What went wrong in a check.

use std::mem::discriminant;

use crate::relation::Violation;
use crate::subject::{Answer, Fault, Kind};

pub(crate) enum Problem<Id> {
    Violation {
        violation: Violation,
        answers: Vec<Answer<Id>>,
    },
    /// A fault that is a bug.
    Fault { culprit: Culprit, fault: Fault },
}

/// What a fault came from.
#[derive(Clone, Copy)]
pub(crate) enum Culprit {
    Load,
    /// The last step of the history.
    Write,
    /// The check's query at this position.
    Query(usize),
}

impl<Id> Problem<Id> {
    pub(crate) fn fault(&self) -> Option<&Fault> {
        match self {
            Problem::Violation { .. } => None,
            Problem::Fault { fault, .. } => Some(fault),
        }
    }

    /// Whether shrinking may put `other` in this one's place.
    pub(crate) fn is_like(&self, other: &Self, kind: &Kind) -> bool {
        match (self, other) {
            (
                Problem::Fault {
                    culprit: at,
                    fault: a,
                },
                Problem::Fault { culprit, fault: b },
            ) => {
                let is_same = match (a, b) {
                    // A user's message may quote the query in any way, so only its first word counts.
                    (Fault::Internal(a), Fault::Internal(b)) if !kind.has_engine_errors() => {
                        first_word(a) == first_word(b)
                    }
                    _ => discriminant(a) == discriminant(b) && a.cause() == b.cause(),
                };
                is_same && discriminant(at) == discriminant(culprit)
            }
            _ => discriminant(self) == discriminant(other),
        }
    }
}

fn first_word(message: &str) -> Option<&str> {
    message.split(|letter: char| !letter.is_alphabetic()).next()
}
