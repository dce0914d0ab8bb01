//! Compares what a row holds in two answers of a list. A row is known only by its `Debug` text.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

use super::clause::{Clause, Complaint};
use super::{Law, Violation};
use crate::subject::{Answer, Layout, Listing};

/// A warning names no more fields than this.
const MOST_NAMED: usize = 5;

/// A row's values by the path of their field. The elements of a list or a set share one path, and
/// are sorted, since a set prints them in any order.
type Fields = BTreeMap<String, Vec<String>>;

/// The fields that have differed when the same was asked twice, as a clock or a signed link does.
#[derive(Default)]
pub(crate) struct Unsteady(BTreeSet<String>);

/// A field of one row, with its values in two answers.
struct Difference {
    places: [usize; 2],
    path: String,
    values: [Vec<String>; 2],
}

impl Unsteady {
    /// Notes the fields that differ between two answers to the same request.
    pub(crate) fn learn<Id: Eq + Hash>(&mut self, first: &Answer<Id>, second: &Answer<Id>) {
        self.0
            .extend(differences(first, second).map(|difference| difference.path));
    }

    /// The first difference in a steady field, where `law` says that there must be none.
    pub(crate) fn compare<Id: Eq + Hash>(
        &self,
        law: Law,
        answers: &[Answer<Id>],
    ) -> Option<Violation> {
        let (headline, [first, second]) = match law {
            Law::Paged => (
                "a row has other contents in pages",
                ["in the whole list", "in pages"],
            ),
            Law::Fresh => (
                "a row's contents depend on what was asked before",
                ["after the steps above", "on a fresh system"],
            ),
            _ => return None,
        };
        let Difference {
            places,
            path,
            values,
        } = differences(&answers[0], &answers[1]).find(|it| !self.0.contains(&it.path))?;
        let [a, b] = values.map(|values| match values.is_empty() {
            true => "nothing".to_owned(),
            false => values.join(", "),
        });
        let complaint = Complaint {
            headline: headline.to_owned(),
            got: format!("{} has {a} {first}, and {b} {second}", name(&path)),
            expected: "the same in both".to_owned(),
            advice: Some("If it may rightly differ, leave it out with `.contents(..)`"),
            is_about_contents: true,
        };
        Some(Violation {
            clause: Clause::Complaint(complaint.into()),
            rows: vec![(0, places[0]), (1, places[1])],
            repeated: false,
        })
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let mut names = Vec::from_iter(self.0.iter().take(MOST_NAMED).map(|path| name(path)));
        names.extend((self.0.len() > MOST_NAMED).then(|| "others".to_owned()));
        (!names.is_empty()).then(|| {
            format!(
                "not compared between answers, for it differs when the same is asked twice: {}",
                names.join(", ")
            )
        })
    }
}

fn name(path: &str) -> String {
    match path.strip_prefix('.') {
        Some(path) => format!("`{path}`"),
        None => "the row".to_owned(),
    }
}

/// The fields that differ between two answers, for each row that is in both exactly once.
fn differences<'a, Id: Eq + Hash>(
    first: &'a Answer<Id>,
    second: &'a Answer<Id>,
) -> impl Iterator<Item = Difference> + 'a {
    let both = first.listing().zip(second.listing());
    both.into_iter().flat_map(move |(a, b)| {
        let (in_first, in_second) = (places(first), places(second));
        let pair = move |id| Some([(*in_first.get(id)?)?, (*in_second.get(id)?)?]);
        (first.ids().iter().filter_map(pair)).flat_map(move |places| of_one_row([a, b], places))
    })
}

/// The place of each row, or `None` for one that comes twice.
fn places<Id: Eq + Hash>(
    answer: &Answer<Id>,
) -> HashMap<&Id, Option<usize>, foldhash::fast::RandomState> {
    let mut places = HashMap::default();
    for (at, id) in answer.ids().iter().enumerate() {
        places
            .entry(id)
            .and_modify(|place| *place = None)
            .or_insert(Some(at));
    }
    places
}

fn of_one_row(listings: [&Listing; 2], places: [usize; 2]) -> Vec<Difference> {
    let texts = |layout| [0, 1].map(|side| (listings[side].show)(places[side], layout));
    if matches!(texts(Layout::Contents), [a, b] if a == b) {
        return Vec::new();
    }
    let both = texts(Layout::ContentsInLines).map(|text| fields(&text));
    let paths = BTreeSet::from_iter(both.iter().flat_map(Fields::keys));
    let difference = |path: &String| Difference {
        places,
        path: path.clone(),
        values: [0, 1].map(|side| both[side].get(path).cloned().unwrap_or_default()),
    };
    let all = paths.into_iter().map(difference);
    all.filter(|it| it.values[0] != it.values[1]).collect()
}

/// Reads what `{:#?}` writes: a line opens a bracket, closes one, or holds one value.
fn fields(text: &str) -> Fields {
    /// A bracket that is open.
    struct Level {
        path: String,
        /// In a bare tuple, a field goes by its position.
        position: Option<usize>,
    }
    let (mut fields, mut open) = (Fields::new(), Vec::<Level>::new());
    for line in text.lines().map(|line| line.trim().trim_end_matches(',')) {
        if matches!(line, ")" | "]" | "}") {
            open.pop();
            continue;
        }
        let mut path = open
            .last()
            .map_or(String::new(), |level| level.path.clone());
        let (key, value) = split_key(line);
        if let Some(key) = key {
            path += &format!(".{key}");
        } else if let Some(position) = open.last_mut().and_then(|level| level.position.as_mut()) {
            path += &format!(".{position}");
            *position += 1;
        }
        let opened = value.strip_suffix(['(', '[', '{']);
        let value = opened.unwrap_or(value).trim_end();
        if !value.is_empty() {
            fields
                .entry(path.clone())
                .or_default()
                .push(value.to_owned());
        }
        if opened.is_some() {
            let position = (value.is_empty() && line.ends_with('(')).then_some(0);
            open.push(Level { path, position });
        }
    }
    fields.values_mut().for_each(|values| values.sort());
    fields
}

/// A struct's field or a map's key, and what follows it.
fn split_key(line: &str) -> (Option<&str>, &str) {
    let split = match line.strip_prefix('"') {
        Some(quoted) => quoted
            .split_once("\": ")
            .filter(|(key, _)| !key.ends_with('\\')),
        None => (line.split_once(": ")).filter(|(key, _)| {
            key.chars()
                .all(|letter| letter.is_alphanumeric() || letter == '_')
        }),
    };
    split.map_or((None, line), |(key, value)| (Some(key), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_goes_by_its_field_whatever_its_text_holds() {
        #[derive(Debug)]
        #[expect(dead_code, reason = "it is only printed")]
        struct Row {
            name: Option<&'static str>,
            pair: (u8, &'static str),
            map: BTreeMap<&'static str, Vec<&'static str>>,
        }
        let row = Row {
            name: Some("a: {"),
            pair: (1, "b\": c"),
            map: [("x: y", vec!["2", "1"])].into(),
        };
        let found = fields(&format!("{row:#?}")).into_iter();
        let found =
            Vec::from_iter(found.map(|(path, values)| format!("{path}={}", values.join("|"))));
        assert_eq!(
            found,
            [
                "=Row",
                r#".map.x: y="1"|"2""#,
                r#".name="a: {"|Some"#,
                ".pair.0=1",
                r#".pair.1="b\": c""#
            ]
        );
    }
}
