//! Why a subject gave no answer, and what that means for a run.

/// How many words of a message name its cause.
const WORDS_OF_A_CAUSE: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// An error that a correct system may give. The check is skipped, and counted.
    Refused(String),
    /// An error that is not known to be right or wrong. The check is skipped, and the error is
    /// listed at the end of the run.
    Unknown(String),
    /// The user's database kept a query from its answer. The check is skipped, and counted.
    Hindered(Hindrance, String),
    /// An error that no correct system gives: corruption, an assertion, a planner error.
    Internal(String),
    /// The engine's own check has found its data damaged. That says nothing of the cause, since
    /// any bug in a write ends in the same few messages.
    Damaged(String),
    /// The engine died. It may be started again.
    Crashed(String),
    /// A statement on our own small data, or a call of the user's, did not end in time.
    Hung(String),
    Panic {
        message: String,
        location: String,
    },
    /// Nothing more can be checked.
    Lost(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hindrance {
    /// The limit that we give one statement.
    TimeLimit,
    /// Another client's lock, or a standby's recovery.
    Lock,
    Rights,
    /// The server lacks memory or disk, or a value is too large for it.
    Resources,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.message())
    }
}

/// Lets our own closures, such as those of `api`, return a `Fault` as their error. `Policy::fault`
/// takes it out again.
impl std::error::Error for Fault {}

impl Fault {
    /// Whether the check that met this fault is only skipped, and the run goes on.
    pub(crate) fn is_skipped(&self) -> bool {
        matches!(
            self,
            Fault::Refused(_) | Fault::Unknown(_) | Fault::Hindered(..)
        )
    }

    /// Whether it is a failure of the system under test.
    pub(crate) fn is_bug(&self) -> bool {
        !self.is_skipped() && !matches!(self, Fault::Lost(_))
    }

    pub(crate) fn message(&self) -> &str {
        match self {
            Fault::Refused(message)
            | Fault::Unknown(message)
            | Fault::Hindered(_, message)
            | Fault::Internal(message)
            | Fault::Damaged(message)
            | Fault::Crashed(message)
            | Fault::Hung(message)
            | Fault::Lost(message)
            | Fault::Panic { message, .. } => message,
        }
    }

    /// The fault as one message, with the location if it is a panic.
    pub(crate) fn into_message(self) -> String {
        match self {
            Fault::Panic { message, location } => format!("panicked at {location}: {message}"),
            other => other.message().to_owned(),
        }
    }

    /// A short text that is equal for faults with the same cause, whatever values they quote.
    pub(crate) fn cause(&self) -> String {
        match self {
            Fault::Panic { location, .. } => format!("a panic at {location}"),
            Fault::Hung(_) => "a hang".to_owned(),
            // The last words of a dying engine vary, but the place of a failed assertion does not.
            Fault::Crashed(message) => match source_location(message) {
                Some(location) => format!("a crash at {location}"),
                None => "a crash".to_owned(),
            },
            Fault::Damaged(_) => "damaged data".to_owned(),
            other => without_values(other.message()),
        }
    }
}

/// The first line of an error without the names, values and statement that it quotes.
pub(crate) fn without_values(message: &str) -> String {
    let (mut plain, mut closers, mut previous) = (String::new(), Vec::new(), ' ');
    for letter in message.lines().next().unwrap_or_default().chars() {
        let is_quoted = matches!(closers.last(), Some('"' | '\'' | '`'));
        match letter {
            _ if closers.last() == Some(&letter) => drop(closers.pop()),
            _ if is_quoted => {}
            '"' | '`' => closers.push(letter),
            // After a letter it is an apostrophe.
            '\'' if !previous.is_alphanumeric() => closers.push(letter),
            '(' => closers.push(')'),
            '[' => closers.push(']'),
            '{' => closers.push('}'),
            _ if closers.is_empty() => plain.push(letter),
            _ => {}
        }
        previous = letter;
    }
    // Generated names, such as `t0`, are in small letters. An error's code starts with a capital.
    let is_value = |word: &&str| {
        word.contains(|c: char| c.is_ascii_digit()) && !word.starts_with(char::is_uppercase)
    };
    let words = plain
        .split_whitespace()
        .take_while(|word| !["SELECT", "CREATE"].contains(word));
    let words: Vec<_> = words
        .filter(|word| !is_value(word))
        .take(WORDS_OF_A_CAUSE)
        .collect();
    match words.join(" ").trim_end_matches([':', ',', ' ']) {
        "" => "an error".to_owned(),
        cause => cause.to_owned(),
    }
}

/// The first word of the form `file.c:123`.
pub(crate) fn source_location(message: &str) -> Option<&str> {
    let words = message
        .split_whitespace()
        .map(|word| word.trim_end_matches([':', ',']));
    let is_location = |word: &&str| {
        [".c:", ".cpp:", ".h:", ".rs:"]
            .iter()
            .any(|end| word.contains(end))
    };
    words.into_iter().find(is_location)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_keeps_the_words_and_drops_the_values() {
        for (message, cause) in [
            ("row 3 missing from index i0", "row missing from index"),
            (
                "Parse error: no such column: t0.c1",
                "Parse error: no such column",
            ),
            (
                "invalid input for type integer: \"it's\"",
                "invalid input for type integer",
            ),
            (
                "can't use {a: [1, \"}\"]} here\nDETAIL: more",
                "can't use here",
            ),
            (
                "Location16746, bad path in SELECT k FROM t",
                "Location16746, bad path in",
            ),
        ] {
            assert_eq!(without_values(message), cause);
        }
        let crash = Fault::Crashed("died: sqlite3: sqlite3.c:91: f: Assertion `x' failed".into());
        assert_eq!(crash.cause(), "a crash at sqlite3.c:91");
    }
}
