//! Small things that every layer needs for its messages.

use std::any::type_name;
use std::fmt::Debug;

/// `text` with its control characters spelled out, so that a name cannot give orders to a terminal.
/// The spelling is JSON's, so JSON stays JSON.
pub(crate) fn printable(text: &str) -> String {
    let mut spelt = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter.is_control() && !matches!(letter, '\n' | '\t') {
            true => spelt += &format!("\\u{:04x}", u32::from(letter)),
            false => spelt.push(letter),
        }
    }
    spelt
}

/// The first `longest` characters of `text`, and `…` if it has more.
pub(crate) fn cut(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 row`, `2 rows`.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('x') => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// What `{:?}` writes, but a value of `serde_json` as JSON.
pub(crate) fn debug<T: Debug + ?Sized>(value: &T) -> String {
    as_json::<T>(format!("{value:?}"))
}

/// The same for `{:#?}`.
pub(crate) fn debug_in_lines<T: Debug + ?Sized>(value: &T) -> String {
    as_json::<T>(format!("{value:#?}"))
}

/// Takes the variants' names out of `Object {"id": String("2")}`. It goes by the text, since the
/// default features do not depend on `serde_json`.
fn as_json<T: ?Sized>(text: String) -> String {
    const NAMES: [(&str, &str); 6] = [
        ("Object {", "{"),
        ("Array [", "["),
        ("Null", "null"),
        ("String(", ""),
        ("Number(", ""),
        ("Bool(", ""),
    ];
    if !type_name::<T>().contains("serde_json::") {
        return text;
    }
    let (mut json, mut rest) = (String::new(), text.as_str());
    let (mut is_quoted, mut is_escaped, mut is_wrapped) = (false, false, false);
    while let Some(letter) = rest.chars().next() {
        let name = NAMES.iter().find(|(name, _)| rest.starts_with(name));
        if let Some((name, plain)) = name.filter(|_| !is_quoted) {
            json += plain;
            (rest, is_wrapped) = (&rest[name.len()..], plain.is_empty());
            continue;
        }
        rest = &rest[letter.len_utf8()..];
        if letter == ')' && !is_quoted && std::mem::take(&mut is_wrapped) {
            continue;
        }
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        json.push(letter);
    }
    json
}
