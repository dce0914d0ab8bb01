//! Replies and states, compared as they print.
//!
//! So a user's types need only `Debug`, which errors have too, and a report can say which part differs.

use std::fmt::{self, Debug};

const LONGEST_ROW: usize = 200;

/// A value's `Debug` text.
#[derive(Clone)]
pub(crate) struct Printed(String);

/// A place at which two values differ.
pub(super) struct Difference {
    /// Such as `shop.members`. It is empty for the value as a whole.
    pub(super) path: String,
    /// What only the first value has there, and what only the second has.
    pub(super) sides: [Vec<String>; 2],
    /// Both have the same items, in another order.
    pub(super) is_of_order: bool,
}

impl Printed {
    pub(super) fn of(value: &dyn Debug) -> Self {
        Self(format!("{value:?}"))
    }

    pub(super) fn is_error(&self) -> bool {
        self.0.starts_with("Err(")
    }

    /// Its first few names, without its numbers and strings: `Ok Balance`.
    pub(super) fn shape(&self) -> String {
        let before_strings = self.0.split('"').next().unwrap_or_default();
        let words = before_strings.split(|letter: char| !letter.is_alphabetic());
        Vec::from_iter(words.filter(|word| !word.is_empty()).take(3)).join(" ")
    }

    /// What stands between its outermost brackets: the arguments of an operation.
    pub(super) fn items(&self) -> Vec<&str> {
        Group::of(&self.0).map_or_else(|| vec![&*self.0], |group| group.items)
    }

    pub(super) fn differences(&self, other: &Self) -> Vec<Difference> {
        let mut found = Vec::new();
        compare("", &self.0, &other.0, &mut found);
        found
    }

    /// Without the fields that are `None`, of which a driver's errors have many.
    pub(super) fn brief(&self) -> String {
        rewritten(&self.0, &|group, items| {
            items.retain(|item| group.is_collection() || !item.ends_with(": None"));
        })
    }
}

impl PartialEq for Printed {
    fn eq(&self, other: &Self) -> bool {
        is_same(&self.0, &other.0)
    }
}

impl fmt::Display for Printed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A text that ends in brackets, such as `members: [a, b]`.
struct Group<'a> {
    head: &'a str,
    brackets: [char; 2],
    items: Vec<&'a str>,
}

impl<'a> Group<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let close = text.chars().last().filter(|last| ")]}".contains(*last))?;
        let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0_usize);
        // Where the last outermost bracket opens, and then its commas.
        let mut marks = Vec::new();
        while at < bytes.len() {
            match bytes[at..] {
                [b'"', ..] => {
                    at += 1;
                    while *bytes.get(at)? != b'"' {
                        at += 1 + usize::from(bytes[at] == b'\\');
                    }
                }
                [b'\'', _, b'\'', ..] => at += 2,
                [b'(' | b'[' | b'{', ..] => {
                    if depth == 0 {
                        marks = vec![at];
                    }
                    depth += 1;
                }
                [b')' | b']' | b'}', ..] => depth = depth.checked_sub(1)?,
                [b',', ..] if depth == 1 => marks.push(at),
                _ => {}
            }
            at += 1;
        }
        let open = *marks.first().filter(|_| depth == 0)?;
        marks.push(text.len() - 1);
        let items = (marks.windows(2)).map(|pair| text[pair[0] + 1..pair[1]].trim());
        Some(Self {
            head: &text[..open],
            brackets: [bytes[open].into(), close],
            items: items.filter(|item| !item.is_empty()).collect(),
        })
    }

    /// A list, a set or a map, as against a struct or a tuple.
    fn is_collection(&self) -> bool {
        match self.brackets[0] {
            '{' => !self.items.iter().all(|item| field(item).is_some()),
            bracket => bracket == '[',
        }
    }
}

/// The name in `name: value`.
fn field(item: &str) -> Option<&str> {
    let (name, _) = item.split_once(": ")?;
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_plain && name.starts_with(char::is_alphabetic)).then_some(name)
}

/// `text`, with `edit` applied to the items of each group in it.
fn rewritten(text: &str, edit: &dyn Fn(&Group, &mut Vec<String>)) -> String {
    let Some(group) = Group::of(text) else {
        return text.to_owned();
    };
    let mut items = Vec::from_iter(group.items.iter().map(|item| rewritten(item, edit)));
    edit(&group, &mut items);
    let [open, close] = group.brackets;
    let is_spaced = text[group.head.len() + 1..].starts_with(' ');
    let space = if is_spaced { " " } else { "" };
    format!(
        "{}{open}{space}{}{space}{close}",
        group.head,
        items.join(", ")
    )
}

/// A `HashMap` or a `HashSet` prints its items in any order, so that order does not count.
fn is_same(a: &str, b: &str) -> bool {
    let sum = |text: &str| text.bytes().map(u64::from).sum::<u64>();
    let sorted = |text| {
        rewritten(text, &|group, items| {
            if group.brackets[0] == '{' {
                items.sort();
            }
        })
    };
    a == b || a.len() == b.len() && sum(a) == sum(b) && sorted(a) == sorted(b)
}

/// Adds the differences between `a` and `b` to `found`. It descends into both values as far as a
/// *row*: an item of a collection. An item that holds a list is descended into as well, if it is a
/// map's entry or is long.
fn compare(path: &str, a: &str, b: &str, found: &mut Vec<Difference>) {
    if is_same(a, b) {
        return;
    }
    let key = a.split_once(": ").map(|(key, _)| key).filter(|key| {
        !key.contains(['(', '[', '{']) && b.starts_with(&a[..key.len() + ": ".len()])
    });
    if let Some(key) = key {
        let (path, rest) = (format!("{path}.{}", key.trim_matches('"')), key.len() + 2);
        return compare(path.trim_start_matches('.'), &a[rest..], &b[rest..], found);
    }
    let differ = |sides: [&[&str]; 2], is_of_order| Difference {
        path: path.to_owned(),
        sides: sides.map(|side| side.iter().map(|&item| item.to_owned()).collect()),
        is_of_order,
    };
    let groups = Group::of(a).zip(Group::of(b));
    let Some((ours, theirs)) = groups.filter(|(a, b)| (a.head, a.brackets) == (b.head, b.brackets))
    else {
        return found.push(differ([&[a], &[b]], false));
    };
    if !ours.is_collection() && !theirs.is_collection() && ours.items.len() == theirs.items.len() {
        for (a, b) in ours.items.iter().zip(&theirs.items) {
            compare(path, a, b, found);
        }
        return;
    }
    let (mut only_ours, mut only_theirs) = (ours.items, theirs.items);
    only_ours.retain(|item| {
        let twin = only_theirs.iter().position(|other| is_same(item, other));
        twin.map(|at| only_theirs.remove(at)).is_none()
    });
    only_ours.sort_unstable();
    only_theirs.sort_unstable();
    let is_a_table =
        |item: &&str| item.contains('[') && (ours.brackets[0] == '{' || item.len() > LONGEST_ROW);
    let are_rows = !only_ours.iter().all(is_a_table);
    if only_ours.is_empty() && only_theirs.is_empty() {
        found.push(differ([&[a], &[b]], true));
    } else if are_rows || only_ours.len() != only_theirs.len() {
        found.push(differ([&only_ours, &only_theirs], false));
    } else {
        for (a, b) in only_ours.iter().zip(only_theirs) {
            compare(path, a, b, found);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(a: &str, b: &str) -> Vec<String> {
        let found = Printed(a.into()).differences(&Printed(b.into()));
        let show = |Difference { path, sides, .. }| {
            format!("{path}: {} / {}", sides[0].join(" "), sides[1].join(" "))
        };
        found.into_iter().map(show).collect()
    }

    #[test]
    fn only_a_list_has_an_order() {
        assert!(is_same(
            "S { m: {1: [2], 3: []} }",
            "S { m: {3: [], 1: [2]} }"
        ));
        assert!(!is_same("[1, 2]", "[2, 1]"));
        assert!(!is_same("{1: 2, 3: 4}", "{1: 4, 3: 2}"));
        assert!(!is_same(r#"("\"{a, b}")"#, r#"("\"{b, a}")"#));
    }

    #[test]
    fn a_difference_is_a_row_and_its_place() {
        assert_eq!(
            differences(
                "S { n: 1, rows: [R(1, 2), R(3, 4)] }",
                "S { n: 2, rows: [R(1, 2), R(3, 5)] }"
            ),
            ["n: 1 / 2", "rows: R(3, 4) / R(3, 5)"]
        );
        assert_eq!(
            differences(
                r#"Object {"a": Array [1], "b": 2}"#,
                r#"Object {"b": 2, "a": Array []}"#
            ),
            ["a: 1 / "]
        );
    }

    #[test]
    fn any_text_can_be_compared() {
        for text in [
            ")", "(()", "a\")", "('(')", "é: (é]", "())(", "(\"\\", "'é')",
        ] {
            assert!(!differences(text, "(x)").is_empty(), "{text}");
            assert!(!Printed(text.into()).brief().is_empty());
        }
    }
}
