use std::fmt;

/// One line of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    /// The root has no parent, which a trace writes as -1.
    AddNode {
        node: u64,
        parent: Option<u64>,
    },
    Explore(u64),
    Transition(u64),
    Start,
    End(f64),
}

impl Event {
    /// The event on a line, or `None` if it is blank.
    #[inline]
    pub(crate) fn parse(line: &[u8]) -> Result<Option<Self>, String> {
        // Most lines of any trace retrace the path of the execution before.
        if let Some(node) = line.strip_prefix(b"Transition ").and_then(short_number) {
            return Ok(Some(Self::Transition(node)));
        }
        Self::parse_words(line)
    }

    fn parse_words(line: &[u8]) -> Result<Option<Self>, String> {
        let mut words = line
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        let Some(name) = words.next() else {
            return Ok(None);
        };
        let is = |keyword: &str| name.eq_ignore_ascii_case(keyword.as_bytes());
        let expected = |form| Err(format!("expected `{form}`, found {}", quoted(line)));
        let arguments = (words.next(), words.next(), words.next());
        let event = if is("AddNode") {
            let (Some(node), Some(parent), None) = arguments else {
                return expected("AddNode NODE PARENT");
            };
            Self::AddNode {
                node: id(node)?,
                parent: (parent != b"-1").then(|| id(parent)).transpose()?,
            }
        } else if is("Explore") {
            let (Some(node), None, _) = arguments else {
                return expected("Explore NODE");
            };
            Self::Explore(id(node)?)
        } else if is("Transition") {
            let (Some(node), None, _) = arguments else {
                return expected("Transition NODE");
            };
            Self::Transition(id(node)?)
        } else if is("Start") {
            let (None, ..) = arguments else {
                return expected("Start");
            };
            Self::Start
        } else if is("End") {
            let (Some(word), None, _) = arguments else {
                return expected("End TIME");
            };
            Self::End(time(word)?)
        } else if line.contains(&0) || str::from_utf8(line).is_err() {
            return Err("not UTF-8 text (a compressed trace's name must end in .gz)".into());
        } else {
            return Err(format!(
                "unknown event {}; the events are AddNode, Explore, Transition, Start and End",
                quoted(name)
            ));
        };
        Ok(Some(event))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::AddNode { node, parent } => match parent {
                Some(parent) => write!(f, "AddNode {node} {parent}"),
                None => write!(f, "AddNode {node} -1"),
            },
            Self::Explore(node) => write!(f, "Explore {node}"),
            Self::Transition(node) => write!(f, "Transition {node}"),
            Self::Start => f.write_str("Start"),
            Self::End(time) => write!(f, "End {time}"),
        }
    }
}

/// Plain digits, too few to overflow. Much faster than checking for UTF-8 and then parsing.
#[inline]
fn short_number(word: &[u8]) -> Option<u64> {
    if !(1..20).contains(&word.len()) {
        return None;
    }
    word.iter().try_fold(0, |number, byte| {
        byte.is_ascii_digit()
            .then(|| number * 10 + u64::from(byte - b'0'))
    })
}

fn id(word: &[u8]) -> Result<u64, String> {
    short_number(word)
        .or_else(|| str::from_utf8(word).ok()?.parse().ok())
        .ok_or_else(|| {
            let word = quoted(word);
            format!("{word} is not a node id, a whole number from 0 to 2^64 - 1")
        })
}

fn time(word: &[u8]) -> Result<f64, String> {
    short_number(word)
        .map(|whole| whole as f64)
        .or_else(|| str::from_utf8(word).ok()?.parse().ok())
        .filter(|time| (0.0..=1e100).contains(time))
        .ok_or_else(|| {
            let word = quoted(word);
            format!("{word} is not a time, a number from 0 to 1e100 such as 12 or 0.25")
        })
}

/// Text from a file, made short and safe to print.
fn quoted(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text.trim_ascii());
    let shown: String = text.chars().take(60).collect();
    let more = if shown.len() < text.len() { "..." } else { "" };
    format!("`{}{more}`", shown.escape_debug())
}
