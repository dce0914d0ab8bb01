//! The errors that a correct MongoDB may give, and those that it may not.

use mongodb::error::{Error, ErrorKind};

use crate::subject::{Fault, Hindrance};

/// InternalError and DataCorruptionDetected.
const INTERNAL: [i32; 2] = [1, 301];

/// The errors that depend on a query's operands or its plan, or on other clients.
const REFUSED: &[i32] = &[
    2,       // BadValue
    9,       // FailedToParse
    14,      // TypeMismatch
    15,      // Overflow
    20,      // IllegalOperation
    26,      // NamespaceNotFound
    27,      // IndexNotFound
    28,      // PathNotViable
    40,      // ConflictingUpdateOperators
    43,      // CursorNotFound
    48,      // NamespaceExists
    53,      // InvalidIdField
    66,      // ImmutableField
    67,      // CannotCreateIndex
    72,      // InvalidOptions
    85,      // IndexOptionsConflict
    86,      // IndexKeySpecsConflict
    115,     // CommandNotSupported
    166,     // CommandNotSupportedOnView
    167,     // OptionNotSupportedOnView
    168,     // InvalidPipelineOperator
    171,     // CannotIndexParallelArrays
    175,     // QueryPlanKilled
    197,     // InvalidIndexSpecificationOption
    224,     // QueryFeatureNotAllowed
    241,     // ConversionFailure
    291,     // NoQueryExecutionPlans
    292,     // QueryExceededMemoryLimitNoDiskUseAllowed
    11000,   // DuplicateKey
    16006,   // a part of what is no date
    16746,   // a number in a path is both a position and a field's name
    16766,   // an array in a hashed index
    40081,   // `$in` on what is no array
    51091,   // a malformed regular expression
    5166307, // `$dateTrunc` on what is no date
    5166403, // the same for `$dateAdd`
    5916301, // a partial index that a time series cannot have
    5930501, // an array in an index of a time series
    7246201, // two wildcards in one index
    7246204, // a wildcard beside a key that it covers
];

/// Unauthorized, AuthenticationFailed, ShutdownInProgress, and the ways to say "not the primary"
/// or "shutting down": no other query would fare better.
const FATAL: [i32; 9] = [13, 18, 91, 189, 10107, 11600, 11602, 13435, 13436];

const UNAUTHORIZED: i32 = 13;
const LOCK_TIMEOUT: i32 = 24;
const TIME_LIMIT: i32 = 50;

/// `is_ours` says whether the data is in scratch space. Only there is a hang or a lost server a bug.
pub(super) fn fault(error: &Error, is_ours: bool) -> Fault {
    let lost = if is_ours { Fault::Crashed } else { Fault::Lost };
    match &*error.kind {
        ErrorKind::Command(refusal) => {
            refused(refusal.code, &refusal.code_name, &refusal.message, is_ours)
        }
        ErrorKind::InsertMany(_) | ErrorKind::Write(_) => Fault::Refused(error.kind.to_string()),
        ErrorKind::Authentication { message, .. } => Fault::Lost(format!(
            "cannot log in to MongoDB; check the user, the password and `authSource` ({message})"
        )),
        ErrorKind::ServerSelection { message, .. } => {
            // The message describes every server at length. Its address and its last error are what helps.
            let after = |label: &str| {
                message
                    .split_once(label)
                    .and_then(|(_, rest)| rest.split([',', '}']).next())
            };
            match (after("Address: "), after("Error: Kind: ")) {
                (Some(address), Some(cause)) => lost(format!(
                    "cannot reach MongoDB at {address}: {}",
                    cause.trim()
                )),
                _ => lost(format!("cannot reach MongoDB: {message}")),
            }
        }

        broken @ (ErrorKind::Io(_) | ErrorKind::ConnectionPoolCleared { .. }) => {
            lost(format!("lost the MongoDB server: {broken}"))
        }
        other => Fault::Lost(format!("the MongoDB driver failed: {other}")),
    }
}

/// For an error that the server has sent.
pub(super) fn refused(code: i32, name: &str, message: &str, is_ours: bool) -> Fault {
    let cause = message
        .rsplit(":: caused by :: ")
        .next()
        .unwrap_or_default();
    let text = format!("{name}: {cause}");
    // The rest of the message repeats the whole command.
    let refusal = || {
        format!(
            "the MongoDB server refuses: {}",
            message.split(" { ").next().unwrap_or_default()
        )
    };
    match code {
        UNAUTHORIZED if !is_ours => Fault::Hindered(Hindrance::Rights, refusal()),
        LOCK_TIMEOUT if !is_ours => Fault::Hindered(Hindrance::Lock, text),
        _ if FATAL.contains(&code) => Fault::Lost(refusal()),
        _ if INTERNAL.contains(&code) => Fault::Internal(text),
        _ if REFUSED.contains(&code) => Fault::Refused(text),
        TIME_LIMIT if is_ours => Fault::Hung(text),
        TIME_LIMIT => Fault::Hindered(Hindrance::TimeLimit, text),
        _ => Fault::Unknown(text),
    }
}
