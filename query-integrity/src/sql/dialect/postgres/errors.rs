//! The errors that a correct PostgreSQL may give, and those that it may not. The phrases are for
//! drivers that give no SQLSTATE.

use crate::sql::dialect::errors::{Class, ErrorTable};
use crate::subject::Hindrance;

pub(super) const ERRORS: ErrorTable = ErrorTable {
    phrases: &[
        (
            Class::Internal,
            &[
                "invalid page in block",
                "unexpected zero page",
                "contains corrupted",
                "is corrupted",
                "could not read block",
                "could not open file \"base/",
                "missing chunk number",
                "unexpected chunk",
                "compressed pglz data is corrupt",
                "could not access status of transaction",
                "variable not found in subplan",
                "unrecognized node type",
                "failed to build any",
                "could not find pathkey",
                "wrong varnullingrels",
                "internal error",
                "assertion failed",
                "assertion `",
                "panicked at",
            ],
        ),
        (
            Class::InternalOnOurData,
            &[
                "cache lookup failed",
                "could not open relation with oid",
                "tuple concurrently",
            ],
        ),
        (Class::TimeLimit, &["due to statement timeout"]),
        (
            Class::Hindered(Hindrance::Lock),
            &["due to lock timeout", "conflict with recovery"],
        ),
        (Class::Hindered(Hindrance::Rights), &["permission denied"]),
        (Class::ShutDown, &["due to administrator command"]),
        (
            Class::Refused,
            &[
                "out of range",
                "division by zero",
                "overflow",
                "underflow",
                "invalid input syntax",
                "value too long",
                "invalid regular expression",
                "invalid escape",
                "like pattern must not end",
                "negative substring length",
                "cannot cast",
                "cannot convert",
                "could not determine",
                "could not identify",
                "is not unique",
                "does not exist",
                "already exists",
                "is ambiguous",
                "syntax error",
                "violates",
                "could not create unique index",
                "no partition of relation",
                "must be marked immutable",
                "has no default operator class",
                "cannot be matched",
                "must be type",
                "must appear in",
                "more than one row",
                "current transaction is aborted",
                "read-only transaction",
            ],
        ),
    ],
    codes: &[
        (Class::Internal, &["XX001", "XX002"]),
        (Class::CalledInternal, &["XX"]),
        (Class::TimeLimit, &["57014"]),
        (
            Class::Hindered(Hindrance::Lock),
            &["55P03", "40001", "40P01"],
        ),
        (Class::Hindered(Hindrance::Rights), &["42501"]),
        (Class::ShutDown, &["57P01", "57P04", "57P05"]),
        (
            Class::Refused,
            &["0A", "2", "3", "4", "53", "54", "55", "P0"],
        ),
    ],
};
