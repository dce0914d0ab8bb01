//! Errors that no engine should give, whatever its dialect and the language that it is written in.

use std::sync::Arc;

/// What a runtime or an assertion says, in small letters.
const PHRASES: &[&str] = &[
    "panicked",
    "panic:",
    "assertion",
    "assert failed",
    "invariant failure",
    "invariant violat",
    "internal error",
    "internal logic error",
    "logical error",
    "this is a bug",
    "caused by a bug",
    "unreachable code",
    "should not happen",
    "should never happen",
    "unwrap()",
    "with overflow",
    "index out of bounds",
    "index out of range",
    "indexoutofbounds",
    "out of bounds for length",
    "slice bounds out of range",
    "out of range for slice",
    "null pointer",
    "nullpointer",
    "nil pointer",
    "nullreference",
    "'nonetype' object",
    "classcastexception",
    "illegalstateexception",
    "segmentation fault",
    "access violation",
    "insufficient registers",
];

/// Where in `message`, which is in small letters, it begins to read like a fault of the engine's own.
pub(crate) fn reads_like_a_bug(message: &str) -> Option<usize> {
    PHRASES
        .iter()
        .filter_map(|phrase| message.find(phrase))
        .min()
}

/// What an engine's author says of its errors. It takes a message, and says whether that is a bug.
pub(crate) type ErrorRules = Arc<dyn Fn(&str) -> Option<bool> + Send + Sync>;
