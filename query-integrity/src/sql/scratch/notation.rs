//! Reads the notation of one template, which `sql/dialect/templates.txt` explains.

const MOST_ALTERNATIVES: usize = 1000;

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
pub(super) fn alternatives(text: &str, rewrite: &str) -> Result<Vec<(String, String)>, String> {
    /// What stands before the first group, its choices, and what follows.
    type Group<'a> = (&'a str, Vec<&'a str>, &'a str);
    fn group(text: &str) -> Result<Option<Group<'_>>, &'static str> {
        let Some((before, rest)) = text.split_once('{') else {
            return Ok(None);
        };
        let (choices, after) = rest.split_once('}').ok_or("a brace is not closed")?;
        Ok(Some((before, choices.split('|').collect(), after)))
    }
    let ((before, choices, after), (other_before, others, other_after)) =
        match (group(text)?, group(rewrite)?) {
            (None, None) => return Ok(vec![(text.to_owned(), rewrite.to_owned())]),
            (Some(ours), None) => {
                let nothing = vec![""; ours.1.len()];
                (ours, (rewrite, nothing, ""))
            }
            (Some(ours), Some(theirs)) if ours.1.len() == theirs.1.len() => (ours, theirs),
            _ => {
                return Err(
                    "the groups of the rewrite do not pair up with the template's".to_owned(),
                );
            }
        };
    let ends = alternatives(after, other_after)?;
    if choices.len() * ends.len() > MOST_ALTERNATIVES {
        return Err(format!(
            "a line may have at most {MOST_ALTERNATIVES} alternatives"
        ));
    }
    let pairs = choices.into_iter().zip(others);
    Ok(pairs
        .flat_map(|(choice, other)| {
            ends.iter().map(move |(end, other_end)| {
                (
                    format!("{before}{choice}{end}"),
                    format!("{other_before}{other}{other_end}"),
                )
            })
        })
        .collect())
}

/// Adds the letter of each new hole to `holes`.
pub(super) fn pieces(text: &str, holes: &mut Vec<char>) -> Result<Vec<Piece>, String> {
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
        let number = match word.parse() {
            Ok(number) if (1..=holes.len()).contains(&number) => number,
            Err(_) if word.len() == 1 => {
                holes.push(letter);
                holes.len()
            }
            _ => {
                return Err(format!(
                    "`${word}` is no hole: write one letter, or the number of an earlier hole"
                ));
            }
        };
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
    Ok(pieces)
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
