//! Reads the notation of one template, which `sql/dialect/templates.txt` explains.

pub(super) enum Piece {
    Text(String),
    Slot(String),
    /// One statement ends, and another begins.
    Next {
        /// The other removes what the first has made.
        clears_up: bool,
    },
    Hole {
        /// Its place among the template's operands.
        operand: usize,
        /// The text around it already keeps it apart from its neighbours.
        enclosed: bool,
    },
}

/// The texts that `{a|b}` stands for, each with its rewrite. The first group of the rewrite goes
/// with the first of the text, and so on.
pub(super) fn alternatives(text: &str, rewrite: &str) -> Vec<(String, String)> {
    fn group(text: &str) -> Option<(&str, Vec<&str>, &str)> {
        let (before, rest) = text.split_once('{')?;
        let (choices, after) = rest.split_once('}').expect("a brace is closed");
        Some((before, choices.split('|').collect(), after))
    }
    let Some((before, choices, after)) = group(text) else {
        assert!(
            !rewrite.contains('{'),
            "a group of {rewrite} has no partner"
        );
        return vec![(text.to_owned(), rewrite.to_owned())];
    };
    let (other_before, others, other_after) =
        group(rewrite).unwrap_or((rewrite, vec![""; choices.len()], ""));
    assert_eq!(choices.len(), others.len(), "groups pair up in {text}");
    let ends = alternatives(after, other_after);
    let pairs = choices.into_iter().zip(others);
    pairs
        .flat_map(|(choice, other)| {
            ends.iter().map(move |(end, other_end)| {
                (
                    format!("{before}{choice}{end}"),
                    format!("{other_before}{other}{other_end}"),
                )
            })
        })
        .collect()
}

/// Adds the letter of each new hole to `holes`.
pub(super) fn pieces(text: &str, holes: &mut Vec<char>) -> Vec<Piece> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (at, sign) in text.match_indices(['$', '@']) {
        let word = text[at + 1..]
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default();
        let Some(letter) = word.chars().next() else {
            continue;
        };
        push_text(&text[done..at], &mut pieces);
        done = at + 1 + word.len();
        if sign == "@" {
            pieces.push(Piece::Slot(word.to_owned()));
            continue;
        }
        let number = word.parse().unwrap_or_else(|_| {
            holes.push(letter);
            holes.len()
        });
        let (before, after) = (&text[..at], &text[done..]);
        let opens = before.is_empty()
            || ["(", ", ", "WHERE ", " ON ", "WHEN ", "SELECT "]
                .iter()
                .any(|end| before.ends_with(end));
        let closes = after.is_empty()
            || [")", ",", " THEN", " FROM @"]
                .iter()
                .any(|start| after.starts_with(start));
        pieces.push(Piece::Hole {
            operand: number - 1,
            enclosed: opens && closes,
        });
    }
    push_text(&text[done..], &mut pieces);
    pieces
}

fn push_text(text: &str, pieces: &mut Vec<Piece>) {
    for (at, part) in text.split("; ").enumerate() {
        let clears_up = part.starts_with("DROP ");
        pieces.extend((at > 0).then_some(Piece::Next { clears_up }));
        pieces.push(Piece::Text(part.to_owned()));
    }
}

/// Whether it needs no parentheses as an operand.
pub(super) fn is_closed(text: &str) -> bool {
    let is_call = text
        .split_once('(')
        .is_some_and(|(name, _)| !name.is_empty() && !name.contains([' ', '$']));
    text.ends_with(" END") || text.ends_with(')') && (is_call || text.starts_with("(SELECT"))
}
