//! The errors that a correct MySQL or MariaDB may give, and those that it may not. A code is the
//! SQLSTATE and the server's own number. The phrases are for drivers that give neither.

use crate::sql::dialect::errors::{Class, ErrorTable};

pub(super) const ERRORS: ErrorTable = ErrorTable {
    phrases: &[
        (
            Class::Internal,
            &[
                "can't find record in",
                "incorrect key file",
                "is marked as crashed",
                "is corrupt",
            ],
        ),
        (Class::ShutDown, &["server shutdown in progress"]),
        (
            Class::Refused,
            &[
                "error in your sql syntax",
                "doesn't yet support",
                "doesn't exist",
                "does not exist",
                "already exists",
                "unknown column",
                "unknown table",
                "is ambiguous",
                "duplicate entry",
                "cannot be null",
                "out of range",
                "division by 0",
                "data too long",
                "data truncated",
                "truncated incorrect",
                "illegal mix of collations",
                "more than 1 row",
                "can't specify target table",
                "cannot be dropped or renamed",
            ],
        ),
    ],
    codes: &[
        (
            Class::Internal,
            &[
                "HY000 1032",
                "HY000 1034",
                "HY000 1194",
                "HY000 1195",
                "HY000 1712",
                "HY000 1815",
            ],
        ),
        (Class::ShutDown, &["08S01 1053"]),
        (Class::Refused, &["01", "0A", "2", "4"]),
        (
            Class::Refused,
            &[
                // Collations that do not go together.
                "HY000 1267",
                "HY000 1270",
                "HY000 1271",
                "HY000 3995",
                // A value that does not fit its column.
                "HY000 1364",
                "HY000 1366",
                "HY000 1525",
                "HY000 3751",
                "HY000 3752",
                "HY000 3819",
                "HY000 3854",
                // A write that reads its own table.
                "HY000 1093",
                "HY000 1443",
                // A subquery that the route `subqueries as joins` cannot take.
                "HY000 3973",
                // A view whose tables are gone.
                "HY000 1356",
                // What a partitioned table cannot have.
                "HY000 1481",
                "HY000 1495",
                "HY000 1502",
                "HY000 1503",
                "HY000 1526",
                "HY000 1564",
                "HY000 1566",
                "HY000 1654",
                "HY000 1659",
                "HY000 1697",
                // What a generated column, a check or an index cannot have.
                "HY000 1089",
                "HY000 1478",
                "HY000 1910",
                "HY000 1901",
                "HY000 1903",
                "HY000 3106",
                "HY000 3753",
                "HY000 3757",
                "HY000 3761",
                "HY000 3762",
                "HY000 3812",
            ],
        ),
    ],
};
