//! Writes SQLite's strings, and finds the way through statements that others wrote.

/// A string as a literal, on one line.
pub(in crate::sql) fn string(text: &str) -> String {
    let quoted = format!("'{}'", text.replace('\'', "''"));
    if !text.contains(|c: char| c.is_ascii_control()) {
        return quoted;
    }
    let spell = |c: char| match c.is_ascii_control() {
        true => format!("' || char({}) || '", u32::from(c)),
        false => c.into(),
    };
    format!("({})", quoted.chars().map(spell).collect::<String>())
}

/// A piece of a SQLite statement.
#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    /// A string or a name, with its quotes.
    Quoted(&'a str),
    /// A comment, or one character of white space.
    Space,
    Other(&'a str),
}

/// `None` if a quote is left open.
fn tokens(mut sql: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    while let Some(first) = sql.chars().next() {
        let past = |end: &str, from: usize| sql[from..].find(end).map(|at| from + at + end.len());
        let (length, token): (_, fn(_) -> _) = match first {
            '\'' | '"' | '`' => (past(&sql[..1], 1)?, Token::Quoted),
            '[' => (past("]", 1)?, Token::Quoted),
            '-' if sql.starts_with("--") => (past("\n", 2).unwrap_or(sql.len()), |_| Token::Space),
            '/' if sql.starts_with("/*") => (past("*/", 2).unwrap_or(sql.len()), |_| Token::Space),
            _ if first.is_ascii_whitespace() => (1, |_| Token::Space),
            _ if first.is_alphanumeric() || first == '_' => (
                sql.find(|c: char| !c.is_alphanumeric() && c != '_')
                    .unwrap_or(sql.len()),
                Token::Other,
            ),
            _ => (first.len_utf8(), Token::Other),
        };
        tokens.push(token(&sql[..length]));
        sql = &sql[length..];
    }
    Some(tokens)
}

fn spell(tokens: &[Token]) -> String {
    let words = tokens.iter().map(|token| match token {
        Token::Quoted(text) | Token::Other(text) => text,
        Token::Space => " ",
    });
    words.collect::<String>().trim().to_owned()
}

/// The words, signs and quoted texts of a statement. `None` if a quote is left open.
pub(in crate::sql) fn words(sql: &str) -> Option<Vec<&str>> {
    let words = tokens(sql)?.into_iter().filter_map(|token| match token {
        Token::Quoted(word) | Token::Other(word) => Some(word),
        Token::Space => None,
    });
    Some(words.collect())
}

/// The statement with no comment, and no line break outside quotes. `None` if a quote is left open.
#[cfg(feature = "cli")]
pub(in crate::sql) fn one_line(sql: &str) -> Option<String> {
    Some(spell(&tokens(sql)?))
}

/// The word with which `sql` would write a file.
pub(super) fn escape(sql: &str) -> Option<&'static str> {
    let tokens = tokens(sql)?;
    let words = tokens.iter().filter_map(|token| match token {
        Token::Other(word) => Some(word.to_ascii_uppercase()),
        _ => None,
    });
    let words: Vec<_> = words.collect();
    words.split(|word| word == ";").find_map(|statement| {
        let has = |wanted: &str| statement.iter().any(|word| word == wanted);
        if statement.first()? == "VACUUM" && has("INTO") {
            return Some("VACUUM INTO");
        }
        ["ATTACH", "WRITEFILE"].into_iter().find(|word| has(word))
    })
}

/// A name or a string as SQLite reads it.
pub(super) fn unquoted(word: &str) -> String {
    let inner = word.get(1..word.len().saturating_sub(1));
    match (word.chars().next(), inner) {
        (Some('['), Some(inner)) => inner.to_owned(),
        (Some('\'' | '"' | '`'), Some(inner)) => inner.replace(&word[..1].repeat(2), &word[..1]),
        _ => word.to_owned(),
    }
}

/// The module of a `CREATE VIRTUAL TABLE` statement in small letters, and its arguments.
pub(super) fn module_parts(sql: &str) -> Option<(String, Vec<String>)> {
    let words = words(sql)?;
    let using = words
        .iter()
        .position(|word| word.eq_ignore_ascii_case("USING"))?;
    let module = unquoted(words.get(using + 1)?).to_ascii_lowercase();
    Some((module, index_parts(sql).unwrap_or_default().0))
}

/// The keys of a `CREATE INDEX` statement, without their directions, and its `WHERE` clause.
pub(super) fn index_parts(sql: &str) -> Option<(Vec<String>, Option<String>)> {
    let is = |token: &Token, word| matches!(token, Token::Other(text) if text.eq_ignore_ascii_case(word));
    let tokens = tokens(sql)?;
    let mut start = tokens.iter().position(|token| is(token, "("))? + 1;
    let (mut keys, mut depth) = (Vec::new(), 1);
    for (at, token) in tokens.iter().enumerate().skip(start) {
        depth += i32::from(is(token, "(")) - i32::from(is(token, ")"));
        if depth == 0 || depth == 1 && is(token, ",") {
            let key = &tokens[start..at];
            let last = key.iter().rposition(|token| {
                *token != Token::Space && !is(token, "ASC") && !is(token, "DESC")
            });
            // These words may also be the name of a column.
            keys.push(spell(last.map_or(key, |last| &key[..=last])));
            start = at + 1;
        }
        if depth == 0 {
            let rest = &tokens[start..];
            return Some((
                keys,
                rest.iter()
                    .position(|token| is(token, "WHERE"))
                    .map(|at| spell(&rest[at + 1..])),
            ));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_an_index_whatever_its_names_and_comments_hold() {
        let sql = "CREATE INDEX \"a(\" ON [t,(] (substr(x, 1, 2) DESC, /* ) */ \"y\"\"\")\nwhere z = ')' -- why";
        let (keys, filter) = index_parts(sql).unwrap();
        assert_eq!(keys, ["substr(x, 1, 2)", "\"y\"\"\""]);
        assert_eq!(filter.as_deref(), Some("z = ')'"));
    }

    #[test]
    fn sees_an_escape_only_where_a_word_is_one() {
        assert_eq!(escape("vacuum main into 'copy.db'"), Some("VACUUM INTO"));
        assert_eq!(escape("VACUUM; INSERT INTO t VALUES ('attach')"), None);
    }

    #[test]
    fn a_string_stays_a_string() {
        assert_eq!(string("it's\n"), "('it''s' || char(10) || '')");
    }
}
