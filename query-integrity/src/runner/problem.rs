//! What went wrong in a check.

use super::outcome::FailureKind;
use crate::relation::Violation;
use crate::subject::Answer;

pub(crate) enum Problem<Id> {
    Violation {
        violation: Violation,
        answers: Vec<Answer<Id>>,
    },
    /// An error or a panic, from the query at this position or else from loading.
    Fault {
        query: Option<usize>,
        message: String,
        panicked_at: Option<String>,
    },
}

impl<Id> Problem<Id> {
    pub(super) fn kind(&self) -> FailureKind {
        match self {
            Problem::Violation { .. } => FailureKind::Violation,
            Problem::Fault {
                panicked_at: None, ..
            } => FailureKind::Error,
            Problem::Fault { .. } => FailureKind::Panic,
        }
    }

    /// Whether shrinking may put `other` in this one's place.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.signature() == other.signature()
    }

    /// Messages often quote the query, so only an error's first word counts.
    fn signature(&self) -> Option<(bool, Result<&str, &str>)> {
        let Problem::Fault {
            query,
            message,
            panicked_at,
        } = self
        else {
            return None;
        };
        let first_word = message
            .split(|letter: char| !letter.is_lowercase() && !letter.is_uppercase())
            .next()
            .unwrap_or("");
        Some((query.is_some(), panicked_at.as_deref().ok_or(first_word)))
    }
}
