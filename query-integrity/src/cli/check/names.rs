//! Finds what `-c` and `--skip` name.

use std::collections::{HashMap, HashSet};

use glob::{MatchOptions, Pattern};

use super::results::Results;
use crate::engine::{Contents, Object, ObjectKind, Part};

/// How many names an error offers.
const MOST_OFFERED: usize = 30;

/// The objects that `wanted` stands for, each once and in the database's order.
pub(super) fn select(
    Contents {
        objects,
        kinds,
        database,
        ..
    }: &Contents,
    wanted: &[String],
) -> Result<Vec<Object>, String> {
    let mut is_chosen = Vec::from_iter(
        objects
            .iter()
            .map(|object| object.is_default && wanted.is_empty()),
    );
    let mut objects = objects.clone();
    for name in wanted {
        let places = matching(&objects, name);
        if places.is_empty() {
            let own = objects
                .iter()
                .filter(|object| object.is_default && object.kind != ObjectKind::Catalogue);
            let mut own = Vec::from_iter(own.map(|object| object.name.as_str()));
            own.dedup();
            own.truncate(MOST_OFFERED);
            let own = if own.is_empty() {
                "none".to_owned()
            } else {
                own.join(", ")
            };
            return Err(format!(
                "there is no {kinds} `{name}`; {database} has {own}"
            ));
        }
        // A glob that also finds ordinary tables is not taken to ask for the foreign ones.
        let names_foreign_ones = places.iter().all(|&at| objects[at].is_foreign);
        for at in places {
            is_chosen[at] = true;
            objects[at].is_foreign &= !names_foreign_ones;
        }
    }
    let mut is_chosen = is_chosen.into_iter();
    objects.retain(|_| is_chosen.next() == Some(true));
    objects
        .iter_mut()
        .for_each(|object| object.is_default &= wanted.is_empty());
    Ok(objects)
}

/// The indexes of the objects that `wanted` names. The first of these that finds anything counts:
/// the name as it is shown, another spelling of it, the name as SQL would read it, a glob among the
/// user's own objects, and a glob among all.
fn matching(objects: &[Object], wanted: &str) -> Vec<usize> {
    let any = |object: &Object, test: &dyn Fn(&str) -> bool| {
        test(&object.name) || object.other_names.iter().any(|name| test(name))
    };
    let unquoted = wanted.replace('"', "");
    let pattern = Pattern::new(wanted).ok();
    let fits = |object: &Object| {
        let options = MatchOptions {
            case_sensitive: !object.ignores_case,
            ..MatchOptions::new()
        };
        any(object, &|name| {
            pattern
                .as_ref()
                .is_some_and(|pattern| pattern.matches_with(name, options))
        })
    };
    let tests: [&dyn Fn(&Object) -> bool; 5] = [
        &|object| object.name == wanted,
        &|object| any(object, &|name| name == wanted),
        &|object| object.ignores_case && any(object, &|name| name.eq_ignore_ascii_case(&unquoted)),
        &|object| object.is_default && fits(object),
        &fits,
    ];
    let places = |test: &dyn Fn(&Object) -> bool| {
        Vec::from_iter((0..objects.len()).filter(|&at| test(&objects[at])))
    };
    tests
        .into_iter()
        .map(places)
        .find(|places| !places.is_empty())
        .unwrap_or_default()
}

/// The arguments of `--skip`.
pub(super) struct Skips(Vec<(String, Option<Pattern>)>);

impl Skips {
    pub(super) fn new(globs: &[String]) -> Self {
        let read = |glob: &String| (unquoted(glob), Pattern::new(&unquoted(glob)).ok());
        Self(globs.iter().map(read).collect())
    }

    fn has_name(&self, name: &str) -> bool {
        let name = unquoted(name);
        self.0.iter().any(|(text, glob)| {
            *text == name || glob.as_ref().is_some_and(|glob| glob.matches(&name))
        })
    }

    pub(super) fn has(&self, object: &Object) -> bool {
        let names = [&object.name].into_iter().chain(&object.other_names);
        names.chain(&object.member).any(|name| self.has_name(name))
    }

    pub(super) fn has_part(&self, object: &Object, part: &Part) -> bool {
        let mut names = part.index.iter().chain(&part.table);
        names.any(|name| self.has_name(name) || self.has_name(&format!("{}.{name}", object.name)))
    }
}

fn unquoted(name: &str) -> String {
    name.replace('"', "")
}

/// The `--skip` arguments that would accept this run's gaps, while skipping as little else as
/// possible.
pub(super) fn to_skip(all: &[Results]) -> Vec<String> {
    // In MongoDB, the indexes of two collections may have one name.
    let mut owners = HashMap::<&str, HashSet<&str>>::new();
    for Results { object, checks, .. } in all {
        for index in checks
            .iter()
            .filter_map(|check| check.part()?.index.as_ref())
        {
            owners.entry(index).or_default().insert(&object.name);
        }
    }
    let mut names = Vec::new();
    for results in all {
        let object = &results.object.name;
        let owed = results.checks.iter().filter(|check| results.owes(check));
        let of_parts = owed.map(|check| match check.part()? {
            _ if results.object.kind == ObjectKind::Catalogue => None,
            Part {
                index: Some(index), ..
            } if owners[index.as_str()].len() > 1 => Some(format!("{object}.{index}")),
            Part { index, table, .. } => index.clone().or(table.clone()),
        });
        names.extend(
            of_parts
                .collect::<Option<_>>()
                .unwrap_or(vec![object.clone()]),
        );
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    let arguments = |name: &String| match Pattern::escape(&unquoted(name)) {
        glob if glob.starts_with('-') => vec![format!("--skip={glob}")],
        glob => vec!["--skip".to_owned(), glob],
    };
    names.iter().flat_map(arguments).collect()
}
