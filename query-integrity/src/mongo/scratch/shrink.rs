//! Simpler forms of a generated collection, alone and together with the conditions on it.

use mongodb::bson::{Bson, Document, doc};

use super::Setup;
use crate::mongo::condition::descendants;
use crate::mongo::{shell, simpler};

impl Setup {
    pub(in crate::mongo) fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        // Most failures need one document, so whole runs go first.
        let mut run = self.documents.len() / 2;
        while run > 1 {
            for start in (0..self.documents.len()).step_by(run) {
                let mut documents = self.documents.clone();
                documents.drain(start..(start + run).min(documents.len()));
                simpler.push(Self {
                    documents,
                    ..self.clone()
                });
            }
            run /= 2;
        }
        simpler.extend(self.with_documents_first());
        simpler.extend(self.collation.iter().map(|_| Self {
            collation: None,
            ..self.clone()
        }));
        if let Some(pipeline) = &self.view {
            simpler.push(Self {
                view: None,
                ..self.clone()
            });
            simpler.extend(
                simpler::each_changed(pipeline, |_| Vec::new())
                    .into_iter()
                    .map(|pipeline| Self {
                        view: Some(pipeline),
                        ..self.clone()
                    }),
            );
        }
        simpler.extend(
            without_a_field(&self.options, &[])
                .into_iter()
                .map(|options| Self {
                    options,
                    ..self.clone()
                }),
        );
        if let Ok(series) = self.options.get_document("timeseries") {
            simpler.extend(
                without_a_field(series, &["timeField"])
                    .into_iter()
                    .map(|series| Self {
                        options: with(&self.options, "timeseries", series),
                        ..self.clone()
                    }),
            );
        }
        simpler.extend(
            simpler::each_changed(&self.indexes, |index| self.simpler_index(index))
                .into_iter()
                .map(|indexes| Self {
                    indexes,
                    ..self.clone()
                }),
        );
        let simpler_document = |document: &Document| {
            simpler::documents(document)
                .into_iter()
                .filter(|new| new.get("k") == document.get("k"))
                .collect()
        };
        simpler.extend(
            simpler::each_changed(&self.documents, simpler_document)
                .into_iter()
                .map(|documents| Self {
                    documents,
                    ..self.clone()
                }),
        );
        simpler
    }

    fn simpler_index(&self, index: &Document) -> Vec<Document> {
        let mut simpler = without_a_field(index, &["key", "name"]);
        let Ok(key) = index.get_document("key") else {
            return simpler;
        };
        if key.len() > 1 {
            simpler.extend(
                without_a_field(key, &[])
                    .into_iter()
                    .map(|key| with(index, "key", key)),
            );
        }
        simpler.extend(
            key.iter()
                .filter(|(_, kind)| **kind != Bson::Int32(1))
                .map(|(path, _)| with(index, "key", with(key, path, 1))),
        );
        // A wildcard index is a sparse index on every path, and often that is all that it takes.
        if key.keys().any(|path| path.contains("$**")) {
            simpler.extend(self.fields.iter().map(|field| doc! { "key": { &field.path: 1 }, "name": index.get("name"), "sparse": true }));
        }
        if let Ok(filter) = index.get_document("partialFilterExpression") {
            simpler.extend(
                simpler::filters(filter)
                    .into_iter()
                    .map(|filter| with(index, "partialFilterExpression", filter)),
            );
        }
        simpler
    }
}

fn with(document: &Document, key: &str, value: impl Into<Bson>) -> Document {
    let mut document = document.clone();
    document.insert(key, value);
    document
}

fn without_a_field(document: &Document, kept: &[&str]) -> Vec<Document> {
    let without = |key: &String| {
        document
            .clone()
            .into_iter()
            .filter(|(other, _)| other != key)
            .collect()
    };
    document
        .keys()
        .filter(|key| !kept.contains(&key.as_str()))
        .map(without)
        .collect()
}

/// Shortens a path, or puts a plain value for an operand, everywhere at once.
pub(in crate::mongo) fn simpler_together(
    setup: &Setup,
    leaves: &[Document],
) -> Vec<(Setup, Vec<Document>)> {
    let all = |list: &[Document], change: &dyn Fn(&Bson) -> Bson| -> Vec<Document> {
        list.iter()
            .filter_map(|document| change(&document.into()).as_document().cloned())
            .collect()
    };
    let whole: Bson = leaves.iter().cloned().collect();
    let mut variants = Vec::new();

    let is_used = |path: &str| shell::value(&renamed(&whole, path, "")) != shell::value(&whole);
    let paths = setup.fields.iter().flat_map(|field| {
        std::iter::successors(Some(&*field.path), |path| Some(path.rsplit_once('.')?.0))
    });
    for (path, (parent, last)) in paths
        .filter_map(|path| Some((path, path.rsplit_once('.')?)))
        .filter(|(path, _)| is_used(path))
    {
        let rename = |value: &Bson| renamed(value, path, parent);
        let lift = |value: &Bson| {
            lifted(value, &parent.split('.').collect::<Vec<_>>(), last).unwrap_or_default()
        };
        variants.push((
            Setup {
                documents: all(&setup.documents, &lift),
                indexes: all(&setup.indexes, &rename),
                ..setup.clone()
            },
            all(leaves, &rename),
        ));
    }

    let stored: Vec<_> = setup
        .documents
        .iter()
        .flatten()
        .filter(|(name, _)| *name != "k")
        .flat_map(|(_, value)| descendants(value))
        .map(shell::value)
        .collect();
    for operand in descendants(&whole)
        .into_iter()
        .filter(|operand| stored.contains(&shell::value(operand)))
    {
        for plain in simpler::plainer_values(operand) {
            let swap = |value: &Bson| swapped(value, &shell::value(operand), &plain);
            variants.push((
                Setup {
                    documents: all(&setup.documents, &swap),
                    ..setup.clone()
                },
                all(leaves, &swap),
            ));
        }
    }
    variants
}

/// `value` with each entry of its arrays and documents put through `change`, which gets a field's name too.
fn mapped(value: &Bson, change: impl Fn(&str, &Bson) -> Option<(String, Bson)>) -> Bson {
    match value {
        Bson::Array(items) => items
            .iter()
            .filter_map(|item| Some(change("", item)?.1))
            .collect(),
        Bson::Document(fields) => fields
            .iter()
            .filter_map(|(name, inner)| change(name, inner))
            .collect::<Document>()
            .into(),
        other => other.clone(),
    }
}

fn renamed(value: &Bson, old: &str, new: &str) -> Bson {
    if value.as_str().and_then(|text| text.strip_prefix('$')) == Some(old) {
        return format!("${new}").into();
    }
    mapped(value, |name, inner| {
        Some((
            if name == old { new } else { name }.to_owned(),
            renamed(inner, old, new),
        ))
    })
}

/// `value` with what is at `last`, below the path `parent`, moved up one level.
fn lifted(value: &Bson, parent: &[&str], last: &str) -> Option<Bson> {
    match (parent, value) {
        ([], Bson::Document(fields)) => fields.get(last).cloned(),
        ([], Bson::Array(items)) => last.parse().map_or(
            Some(mapped(value, |_, item| {
                Some((String::new(), lifted(item, &[], last)?))
            })),
            |at: usize| items.get(at).cloned(),
        ),
        ([], _) => None,
        ([first, rest @ ..], _) => Some(mapped(value, |name, inner| {
            Some((
                name.to_owned(),
                if name == *first {
                    lifted(inner, rest, last)?
                } else {
                    inner.clone()
                },
            ))
        })),
    }
}

/// Values are compared as text, where NaN is equal to itself.
fn swapped(value: &Bson, old: &str, new: &Bson) -> Bson {
    if shell::value(value) == old {
        return new.clone();
    }
    mapped(value, |name, inner| {
        Some((
            name.to_owned(),
            if name == "k" {
                inner.clone()
            } else {
                swapped(inner, old, new)
            },
        ))
    })
}
