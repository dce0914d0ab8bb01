//! Small things that every layer needs for its messages.

/// `text` with its control characters spelled out, so that a name cannot give orders to a terminal.
/// The spelling is JSON's, so JSON stays JSON.
pub(crate) fn printable(text: &str) -> String {
    let spell = |letter: char| match letter.is_control() && !"\n\t".contains(letter) {
        true => format!("\\u{:04x}", u32::from(letter)),
        false => letter.into(),
    };
    text.chars().map(spell).collect()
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
