//! Keeps a finding's statements within the scratch database. MySQL cannot take back what they do.
//!
//! Where a string ends depends on settings, so the text inside strings is checked like all other
//! text. That may refuse a harmless statement, but a harmful one cannot hide in a string.

/// How a statement may begin. None of these reaches another database without naming it.
#[rustfmt::skip]
const BEGINNINGS: &[&str] = &[
    "SELECT", "WITH", "INSERT", "REPLACE", "UPDATE", "DELETE", "TRUNCATE", "BEGIN", "ROLLBACK", "SET",
    "CREATE TABLE", "CREATE VIEW", "CREATE INDEX", "CREATE UNIQUE INDEX", "CREATE TRIGGER",
    "DROP TABLE", "DROP VIEW", "DROP INDEX", "DROP TRIGGER", "ALTER TABLE", "ANALYZE TABLE", "OPTIMIZE TABLE",
];

/// Words for the server's files, its settings, its accounts and other servers.
#[rustfmt::skip]
const FORBIDDEN: &[&str] = &[
    "OUTFILE", "DUMPFILE", "LOAD_FILE", "DIRECTORY", "TABLESPACE", "FILE_NAME", "CONNECTION", "CONNECT",
    "GLOBAL", "PERSIST", "PERSIST_ONLY", "PASSWORD", "ROLE", "STATEMENT",
];

/// The word with which `sql` would reach beyond scratch space. `databases` are all that the server has.
pub(super) fn escape(sql: &str, databases: &[String]) -> Option<String> {
    let sql = sql.to_uppercase();
    // The server runs what such a comment holds.
    let hidden = ["/*!", "/*M!"]
        .into_iter()
        .find(|start| sql.contains(start));
    let forbidden = || words(&sql).find(|word| FORBIDDEN.contains(word));
    let database = || {
        databases
            .iter()
            .find(|name| qualifies(&name.to_uppercase(), &sql))
    };
    (hidden.or_else(forbidden).map(str::to_owned))
        .or_else(|| sql.split(';').find_map(unknown_beginning))
        .or_else(|| database().map(|name| format!("{name}.")))
}

fn is_in_a_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn words(sql: &str) -> impl Iterator<Item = &str> {
    sql.split(|letter| !is_in_a_word(letter))
        .filter(|word| !word.is_empty())
}

fn unknown_beginning(statement: &str) -> Option<String> {
    // No comment may stand before or between the first words.
    let first = statement.split(|letter: char| letter.is_ascii_whitespace() || letter == '(');
    let first = Vec::from_iter(first.filter(|word| !word.is_empty()).take(3));
    let fits = |beginning: &&str| first.starts_with(&Vec::from_iter(beginning.split(' ')));
    (!first.is_empty() && !BEGINNINGS.iter().any(fits))
        .then(|| first[..first.len().min(2)].join(" "))
}

/// Whether `name` stands before a dot, or before a comment that may hide one.
fn qualifies(name: &str, sql: &str) -> bool {
    let spellings = [
        name.to_owned(),
        name.replace('`', "``"),
        name.replace('"', "\"\""),
    ];
    let is_filler = |letter: char| letter <= ' ' || !letter.is_ascii() || "`\"]".contains(letter);
    spellings.iter().any(|name| {
        sql.match_indices(name.as_str()).any(|(at, _)| {
            let rest = sql[at + name.len()..].trim_start_matches(is_filler);
            !sql[..at].ends_with(is_in_a_word)
                && [".", "/*", "--", "#"]
                    .iter()
                    .any(|next| rest.starts_with(next))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn escapes(sql: &str) -> Option<String> {
        escape(sql, &["shop", "a", "o`dd"].map(str::to_owned))
    }

    #[test]
    fn sees_each_way_out() {
        for (sql, word) in [
            ("use shop", "USE SHOP"),
            ("SELECT 1;drop database shop", "DROP DATABASE"),
            ("/* select */ DROP USER ann", "/* SELECT"),
            ("DROP /* table */ DATABASE shop", "DROP /*"),
            ("DELETE FROM Shop.orders", "shop."),
            ("DELETE FROM `shop` \n. orders", "shop."),
            ("DELETE FROM shop/**/.orders", "shop."),
            ("DELETE FROM `o``dd`.orders", "o`dd."),
            ("DELETE FROM /*!50000shop.orders*/", "/*!"),
            ("SET @@global.read_only = 1", "GLOBAL"),
            (
                "SET STATEMENT max_statement_time = 1 FOR DROP DATABASE shop",
                "STATEMENT",
            ),
            ("SELECT 1 INTO OUTFILE '/tmp/a'", "OUTFILE"),
        ] {
            assert_eq!(escapes(sql).as_deref(), Some(word), "{sql}");
        }
    }

    #[test]
    fn lets_through_what_stays_inside() {
        for sql in [
            "CREATE TABLE t0(k INT, c0 VARCHAR(20));",
            "(SELECT t0.k AS a FROM t0 WHERE data.c0 = 'a') UNION SELECT 1",
            "SET optimizer_switch = 'semijoin=off'",
        ] {
            assert_eq!(escapes(sql), None, "{sql}");
        }
    }
}
