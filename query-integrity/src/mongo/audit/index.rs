//! What `listIndexes` says of an index, and the filters under which it must find a document.

use mongodb::bson::{Bson, Document, doc};

use super::text;
use crate::mongo::routes::{self, is_set};
use crate::mongo::shell;

/// Of a document with more values than this, only the first are looked up.
const MOST_VALUES: usize = 100;

pub(in crate::mongo) struct Index {
    pub(in crate::mongo) name: String,
    pub(super) key: Document,
    /// The index's document, as `listIndexes` gave it.
    pub(super) options: Document,
    /// As its user wrote it, which in a time series is not how it is stored.
    written: Document,
}

impl Index {
    /// `None` for the entry of a clustered collection, which has no index on `_id`.
    pub(in crate::mongo) fn new(stored: &Document, written: &[Document]) -> Option<Self> {
        let mut written = written.iter();
        let index = Self {
            name: stored.get_str("name").ok()?.to_owned(),
            key: stored.get_document("key").ok()?.clone(),
            options: stored.clone(),
            written: written
                .find(|index| index.get("name") == stored.get("name"))
                .unwrap_or(stored)
                .clone(),
        };
        (!is_set(stored, "clustered")).then_some(index)
    }

    /// Why it cannot be audited.
    pub(super) fn obstacle(&self) -> Option<&'static str> {
        let is_known = |kind: &Bson| {
            kind.as_str()
                .is_none_or(|kind| ["hashed", "2d", "2dsphere", "text"].contains(&kind))
        };
        match () {
            _ if is_set(&self.options, "hidden") => {
                Some("it is hidden, and the server lets no query read it")
            }
            _ if !self.key.values().all(is_known) => {
                Some("no scan can answer the queries that it is for")
            }
            _ => None,
        }
    }

    pub(super) fn is_of_text(&self) -> bool {
        self.key.contains_key("_fts")
    }

    /// The fields that [`filters`](Self::filters) needs, unless those may be any.
    pub(super) fn projection(&self) -> Option<Document> {
        let weights = self
            .options
            .get_document("weights")
            .into_iter()
            .flat_map(Document::keys);
        let paths = self.key.keys().chain(weights).map(String::as_str);
        let paths = paths.chain(self.options.get_str("language_override"));
        let fields = paths.map(|path| {
            (
                path.split('.').next().unwrap_or(path).to_owned(),
                Bson::Int32(1),
            )
        });
        Some(Document::from_iter(fields)).filter(|fields| !fields.contains_key("$**"))
    }

    pub(in crate::mongo) fn is_on_id(&self) -> bool {
        self.name == "_id_"
    }

    pub(super) fn is_unique(&self) -> bool {
        is_set(&self.options, "unique")
    }

    pub(super) fn is_hashed(&self) -> bool {
        self.key
            .values()
            .any(|kind| kind.as_str() == Some("hashed"))
    }

    pub(super) fn collation(&self) -> Document {
        let mut collation = self
            .options
            .get_document("collation")
            .map_or(doc! { "locale": "simple" }, Clone::clone);
        collation.remove("version");
        collation
    }

    fn is_collated(&self) -> bool {
        self.collation()
            .get_str("locale")
            .is_ok_and(|locale| locale != "simple")
    }

    /// Whether `"$path"` in a pipeline gives the key, where that is no array. A collation encodes
    /// strings, and a number in a path may be a position.
    pub(super) fn has_plain_keys(&self) -> bool {
        let has_position = |path: &String| path.split('.').any(|part| part.parse::<u32>().is_ok());
        !self.is_collated() && !self.key.keys().any(has_position)
    }

    pub(super) fn can_be_read_whole(&self) -> bool {
        let is_hashed_or_ordered = |kind: &Bson| kind.as_str().is_none_or(|kind| kind == "hashed");
        routes::order(&doc! { "key": &self.key }).is_some()
            || self.is_hashed()
                && self.has_plain_keys()
                && self.key.values().all(is_hashed_or_ordered)
    }

    pub(super) fn partial_filter(&self) -> Document {
        self.options
            .get_document("partialFilterExpression")
            .cloned()
            .unwrap_or_default()
    }

    /// The filter for the documents that belong in it.
    pub(super) fn members(&self) -> Document {
        let present = self
            .key
            .keys()
            .map(|path| doc! { path: { "$exists": true } });
        match is_set(&self.options, "sparse") {
            true => doc! { "$or": Vec::from_iter(present) },
            false => self.partial_filter(),
        }
    }

    /// The commands that build it again. `script` is its collection.
    pub(super) fn rebuild(&self, script: &str) -> String {
        if self.is_on_id() {
            return "this index cannot be dropped: resync the member, or run `mongod --repair` on a standalone server".to_owned();
        }
        let mut options = self.written.clone();
        for added in ["v", "ns", "key"] {
            options.remove(added);
        }
        // Otherwise it would take the collection's.
        options.insert("collation", self.collation());
        format!(
            "{script}.dropIndex({}); {script}.createIndex({}, {})",
            shell::string(&self.name),
            shell::document(self.written.get_document("key").unwrap_or(&self.key)),
            shell::document(&options)
        )
    }

    /// Whether a scan and the index agree on what equals `value`. On nulls in arrays they do not.
    fn can_look_up(&self, value: &Bson, is_multikey: bool) -> bool {
        match value {
            Bson::Null => !is_multikey && self.has_plain_keys() && !is_set(&self.options, "sparse"),
            Bson::Array(_) | Bson::Undefined | Bson::MinKey | Bson::MaxKey => false,
            _ => true,
        }
    }

    /// Whether it has every document that meets `filter`, a result of the next two methods.
    pub(super) fn covers(&self, filter: &Document) -> bool {
        !filter.is_empty() || self.can_be_read_whole() && !is_set(&self.options, "sparse")
    }

    /// The filter that finds the entry with this `key`, unless keys are stored in another form.
    pub(super) fn filter_for_key(&self, key: &[Bson], is_multikey: bool) -> Option<Document> {
        let pairs = self
            .key
            .keys()
            .zip(key)
            .filter(|(_, value)| self.can_look_up(value, is_multikey));
        let filter = pairs.map(|(path, value)| (path.clone(), doc! { "$eq": value }.into()));
        (self.has_plain_keys() && !self.is_hashed()).then(|| filter.collect())
    }

    /// A filter for each of the keys of `document`. The first has the first value at each path.
    pub(super) fn filters(&self, document: &Document, is_multikey: bool) -> Vec<Document> {
        let (mut first, mut others) = (Document::new(), Vec::new());
        for (path, kind) in &self.key {
            // The keys that come after these only narrow the search down.
            if path == "_fts" || path.ends_with("$**") {
                let mut filters = self.filters_for_leaves(document, path.strip_suffix("$**"));
                let mut earlier = self.key.keys().take_while(|other| *other != path);
                let is_searchable = earlier.all(|path| first.contains_key(path));
                filters.retain(|_| is_searchable);
                filters
                    .iter_mut()
                    .for_each(|filter| filter.extend(first.clone()));
                return filters;
            }
            let found = at_path(document, path);
            let tests = match kind.as_str() {
                Some(kind @ ("2d" | "2dsphere")) => {
                    match found.first().and_then(|place| geo_test(kind, place)) {
                        Some(test) => vec![test],
                        None => return Vec::new(),
                    }
                }
                _ if found.is_empty() => self.equalities(vec![&Bson::Null], is_multikey),
                _ => self.equalities(found.into_iter().flat_map(elements).collect(), is_multikey),
            };
            let mut tests = tests.into_iter();
            first.extend(tests.next().map(|test| (path.clone(), test.into())));
            others.extend(tests.map(|test| (path, test)));
        }
        let others = others.into_iter().map(|(path, test)| {
            let mut filter = first.clone();
            filter.insert(path, test);
            filter
        });
        [first.clone()].into_iter().chain(others).collect()
    }

    /// For a wildcard index on all that starts with `prefix`, or without one for a text index.
    fn filters_for_leaves(&self, document: &Document, prefix: Option<&str>) -> Vec<Document> {
        let mut leaves = Vec::new();
        add_leaves("", document, &mut leaves);
        let Some(prefix) = prefix else {
            return text::filters(&self.options, &leaves);
        };
        leaves.retain(|(path, value)| {
            format!("{path}.").starts_with(prefix) && path != "_id" && self.can_look_up(value, true)
        });
        let filter = |(path, value): (String, &Bson)| doc! { path: { "$eq": value } };
        leaves.into_iter().take(MOST_VALUES).map(filter).collect()
    }

    fn equalities(&self, mut values: Vec<&Bson>, is_multikey: bool) -> Vec<Document> {
        values.retain(|value| self.can_look_up(value, is_multikey));
        values.truncate(MOST_VALUES);
        let mut tests = Vec::from_iter(values.iter().map(|value| doc! { "$eq": *value }));
        // An index that has not noticed its arrays gives a document once for each element.
        if values.len() > 1 && !is_multikey {
            tests.push(doc! { "$in": Vec::from_iter(values.into_iter().cloned()) });
        }
        tests
    }
}

/// The items of an array, or else the value itself.
fn elements(value: &Bson) -> &[Bson] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn at_path<'a>(document: &'a Document, path: &str) -> Vec<&'a Bson> {
    let Some((first, rest)) = path.split_once('.') else {
        return Vec::from_iter(document.get(path));
    };
    let inner = document
        .get(first)
        .into_iter()
        .flat_map(elements)
        .filter_map(Bson::as_document);
    inner.flat_map(|inner| at_path(inner, rest)).collect()
}

/// The values that are not documents, at the paths that a filter can name.
fn add_leaves<'a>(prefix: &str, document: &'a Document, leaves: &mut Vec<(String, &'a Bson)>) {
    let is_plain = |name: &str| {
        name.starts_with(|first: char| first.is_alphabetic() || first == '_') && !name.contains('.')
    };
    for (name, value) in document.iter().filter(|(name, _)| is_plain(name)) {
        for value in elements(value) {
            match value {
                Bson::Document(inner) => add_leaves(&format!("{prefix}{name}."), inner, leaves),
                _ => leaves.push((format!("{prefix}{name}"), value)),
            }
        }
    }
}

/// A test that `place` passes, and that an index of this `kind` answers.
fn geo_test(kind: &str, place: &Bson) -> Option<Document> {
    let is_pair = place.as_array().is_some_and(|pair| {
        pair.len() == 2 && pair[0].as_document().is_none() && pair[0].as_array().is_none()
    });
    match (kind, place) {
        ("2d", _) if is_pair => Some(doc! { "$geoWithin": { "$center": [place, 0.001] } }),
        ("2dsphere", _) if is_pair => Some(
            doc! { "$geoIntersects": { "$geometry": { "type": "Point", "coordinates": place } } },
        ),
        ("2dsphere", Bson::Document(shape)) if shape.contains_key("type") => {
            Some(doc! { "$geoIntersects": { "$geometry": shape } })
        }
        _ => None,
    }
}
