//! Sorts an engine's errors by a dialect's table.

use std::error::Error;
use std::fmt;

use crate::engine::reads_like_a_bug;
use crate::subject::{Hindrance, describe};

/// What an error says about the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::sql) enum Class {
    /// A correct engine may give it.
    Refused,
    /// A correct engine may give it, for a cause that a check of the user's data reports
    /// separately, such as a lock or missing rights.
    Hindered(Hindrance),
    /// No correct engine gives it.
    Internal,
    /// The same, but only on our own data: on the user's, another client may be the cause.
    InternalOnOurData,
    /// The engine calls it internal, but so do extensions that only dislike a value.
    CalledInternal,
    TimeLimit,
    /// Someone has stopped the server, or ended the session.
    ShutDown,
}

/// In any dialect: a correct engine has run the statement, and found fault with a value.
const ABOUT_A_VALUE: &[&str] = &[
    "constraint",
    "violates",
    "overflow",
    "underflow",
    "out of range",
    "by zero",
    "datatype mismatch",
    "cannot store",
    "cannot cast",
    "can't cast",
    "cast error",
    "cannot convert",
    "invalid input",
    "too big",
    "too long",
    "malformed json",
    "more than one row",
];
/// Errors with these words may rightly come along one plan and not along another. They are about
/// a value that only one plan meets, about a limit, or about a hint.
#[rustfmt::skip]
const MAY_DEPEND_ON_THE_PLAN: &[&str] = &[
    "cast", "conver", "truncat", "pars", "invalid", "incorrect", "illegal", "duplicate", "unique", "conflict", "not null",
    "support", "implement", "allowed", "limit", "exceed", "too many", "too large", "too deep", "too complex",
    "memory", "disk", "space", "lock", "timeout", "timed out", "cancel", "interrupt", "hint", "index",
    // An engine without bare columns may notice one only when it meets a row.
    "in the group by",
];
/// An optimiser may fold constants, and then pass on an error about a value under these words.
const FAILED_RULE: [&str; 2] = ["optimizer rule", "optimiser rule"];

pub(in crate::sql) struct ErrorTable {
    /// Parts of messages, in small letters.
    pub(super) phrases: &'static [(Class, &'static [&'static str])],
    /// What a SQLSTATE starts with. The first that fits counts.
    pub(super) codes: &'static [(Class, &'static [&'static str])],
}

pub(in crate::sql) fn is_about_a_value(message: &str) -> bool {
    let message = message.to_lowercase();
    ABOUT_A_VALUE.iter().any(|phrase| message.contains(phrase))
}

pub(in crate::sql) fn may_depend_on_the_plan(message: &str) -> bool {
    let lower = message.to_lowercase();
    is_about_a_value(message)
        || MAY_DEPEND_ON_THE_PLAN
            .iter()
            .any(|word| lower.contains(word))
}

impl ErrorTable {
    pub(in crate::sql) fn classify(&self, error: &(dyn Error + 'static)) -> Option<Class> {
        let message = describe(error).to_lowercase();
        // A message goes on to quote names and values, which may say anything. So the first phrase counts.
        let found = self.phrases.iter().flat_map(|(class, phrases)| {
            phrases
                .iter()
                .filter_map(|phrase| Some((message.find(phrase)?, *class)))
        });
        let of_a_rule = FAILED_RULE.iter().find_map(|words| message.find(words));
        let of_any_engine = (of_a_rule
            .filter(|_| !is_about_a_value(&message))
            .into_iter())
        .chain(reads_like_a_bug(&message))
        // On the user's data, a function of theirs may say the same.
        .map(|at| (at, Class::InternalOnOurData));
        let by_phrase = found
            .chain(of_any_engine)
            .min_by_key(|(at, _)| *at)
            .map(|(_, class)| class);
        let by_code = error.downcast_ref::<CodedError>().and_then(|error| {
            let fits = |(_, starts): &&(Class, &[&str])| {
                starts.iter().any(|start| error.code.starts_with(start))
            };
            self.codes.iter().find(fits).map(|(class, _)| *class)
        });
        match (by_code, by_phrase) {
            (Some(Class::CalledInternal), Some(Class::Internal | Class::InternalOnOurData)) => {
                by_phrase
            }
            _ => by_code.or(by_phrase),
        }
    }
}

/// An error with a code: its SQLSTATE, followed in MySQL by the server's own error number, or the
/// name of SQLite's result code. An engine that wraps a driver passes it on as it is, so the code
/// is not lost.
#[derive(Debug)]
pub(crate) struct CodedError {
    pub(crate) code: String,
    pub(crate) message: String,
}

impl fmt::Display for CodedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for CodedError {}

/// A driver's own error, after which no statement would fare better.
#[derive(Debug)]
pub(in crate::sql) struct Unusable(pub(in crate::sql) String);

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Unusable {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::Dialect;

    #[test]
    fn a_quoted_name_or_value_does_not_decide() {
        let sqlite = |message: &str| {
            Dialect::Sqlite
                .profile()
                .errors
                .classify(&*Box::<dyn Error>::from(message))
        };
        assert_eq!(
            sqlite("no such column: internal error"),
            Some(Class::Refused)
        );
        assert_eq!(
            sqlite("Internal error: no such column"),
            Some(Class::Internal)
        );
        assert_eq!(sqlite("something new"), None);
        for bug in [
            "index out of bounds: the len is 0 but the index is 3",
            "General error: java.lang.NullPointerException",
            "Optimizer rule 'push_down_filter' failed\ncaused by\nSchema error: No field named c0",
        ] {
            assert_eq!(sqlite(bug), Some(Class::InternalOnOurData), "{bug}");
        }
        assert_eq!(
            sqlite("Optimizer rule 'simplify' failed\ncaused by\nDivide by zero"),
            None
        );

        let postgres = |code: &str, message: &str| {
            let (code, message) = (code.to_owned(), message.to_owned());
            Dialect::Postgres
                .profile()
                .errors
                .classify(&CodedError { code, message })
        };
        assert_eq!(
            postgres("P0001", "invalid page in block 1"),
            Some(Class::Refused)
        );
        assert_eq!(postgres("XX002", "ungültige Seite"), Some(Class::Internal));
        assert_eq!(
            postgres("XX000", "cache lookup failed for type 0"),
            Some(Class::InternalOnOurData)
        );
    }
}
