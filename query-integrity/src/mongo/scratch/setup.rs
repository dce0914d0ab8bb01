//! A generated collection: its options, documents and indexes, and the view on it.

use std::rc::Rc;

use mongodb::bson::{Document, doc};
use serde::{Deserialize, Serialize};

use crate::dice::Dice;
use crate::mongo::condition::{Field, mentions};
use crate::mongo::json::{self, Extended};
use crate::mongo::query::{MongoQuery, only_reading};
use crate::mongo::routes::{self, Routes, Way};
use crate::mongo::shell;

pub(super) const COLLECTION: &str = "items";
pub(super) const VIEW: &str = "view";
pub(super) const TWIN: &str = "twin";
/// How many documents a large collection has. The server tries its plans on about a hundred.
pub(super) const LARGE: usize = 150;
/// The variable by which a report's script knows its database.
pub(super) const SHELL_DATABASE: &str = "scratch";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(crate) struct Setup {
    pub(super) options: Document,
    /// Each has a unique integer `k`.
    pub(super) documents: Vec<Document>,
    /// As `createIndexes` takes them.
    pub(super) indexes: Vec<Document>,
    /// The indexes are made on the empty collection, which is much faster. Format 1 cannot say that.
    pub(super) indexes_first: bool,
    /// With a pipeline, queries go to the view that it defines.
    pub(super) view: Option<Vec<Document>>,
    /// The collation that every query asks for.
    pub(super) collation: Option<Document>,
    /// What conditions are drawn from. Shrinking leaves it alone.
    pub(super) fields: Rc<[Field]>,
}

impl Setup {
    pub(super) fn queried(&self) -> &'static str {
        if self.view.is_some() {
            VIEW
        } else {
            COLLECTION
        }
    }

    /// A view takes no write, and a time series only some.
    pub(super) fn takes_writes(&self) -> bool {
        self.view.is_none() && !self.options.contains_key("timeseries")
    }

    pub(super) fn needs_indexes_first(&self) -> bool {
        self.indexes_first && !self.indexes.is_empty() && !self.documents.is_empty()
    }

    /// The same with the documents first, unless the order can make no difference.
    pub(in crate::mongo) fn with_documents_first(&self) -> Option<Self> {
        self.needs_indexes_first().then(|| Self {
            indexes_first: false,
            ..self.clone()
        })
    }

    /// The collection that has the plan cache.
    pub(super) fn stored_in(&self) -> String {
        if self.options.contains_key("timeseries") {
            format!("system.buckets.{COLLECTION}")
        } else {
            COLLECTION.to_owned()
        }
    }

    /// A copy or a view keeps the collation, and no other option.
    pub(super) fn twin_options(&self) -> Document {
        self.options
            .clone()
            .into_iter()
            .filter(|(option, _)| option == "collation")
            .collect()
    }

    pub(in crate::mongo) fn query(&self, filter: Document) -> MongoQuery {
        MongoQuery {
            filter,
            projection: Some(doc! { "_id": 0, "k": 1 }),
            collation: self.collation.clone(),
            ..MongoQuery::default()
        }
    }

    /// A condition, on the same field as `beside` if that is given.
    pub(in crate::mongo) fn condition(
        &self,
        beside: Option<&Document>,
        dice: &mut Dice,
    ) -> Document {
        if let Some(field) = beside.and_then(|filter| {
            self.fields
                .iter()
                .find(|field| mentions(filter, &field.path))
        }) {
            return field.condition(dice);
        }
        let index = (!self.indexes.is_empty()).then(|| dice.pick(&self.indexes));
        match (dice.below(100), index) {
            (0..14, Some(index)) => self.fitting(index, dice),
            (14..19, _) => self.either(dice),
            (19..21, _) => {
                let [left, right] = [(); 2].map(|()| format!("${}", dice.pick(&self.fields).path));
                doc! { "$expr": { *dice.pick(&["$eq", "$ne", "$lt", "$gte"]): [left, right] } }
            }
            (21..26, _) => rare_condition(dice.pick(&self.fields), dice),
            (26..29, _) => {
                let mut both = self.condition(None, dice);
                both.extend(self.condition(None, dice));
                both
            }
            (29..36, Some(_)) => self.branching(dice),
            _ => dice.pick(&self.fields).condition(dice),
        }
    }

    /// An `$or` of two conditions on one field. The server merges those that mean the same.
    fn either(&self, dice: &mut Dice) -> Document {
        let first = self.condition(None, dice);
        let Field { path, values, .. } = dice.pick(&self.fields);
        let value = dice.pick(values);
        match dice.below(10) {
            0..3 => doc! { "$or": [&first, &first] },
            3..5 => doc! { "$or": [{ path: { "$eq": value } }, { path: { "$in": [value] } }] },
            _ => doc! { "$or": [&first, self.condition(Some(&first), dice)] },
        }
    }

    /// An `$or` whose branches can each use an index. At the root, the server plans them one by one.
    /// Beside another test, it pushes that test into them.
    fn branching(&self, dice: &mut Dice) -> Document {
        let mut branches = [(); 2].map(|()| {
            let mut branch = self.fitting(dice.pick(&self.indexes), dice);
            branch.extend(match dice.below(10) {
                0..3 => self.either(dice),
                3..5 => dice.pick(&self.fields).condition(dice),
                5..7 => restated(&branch, dice),
                _ => Document::new(),
            });
            branch
        });
        let mut filter = Document::new();
        let leading = branches[0].keys().next().cloned();
        if let Some(path) = leading.filter(|_| dice.percent(40)) {
            for branch in branches.iter_mut().filter(|branch| branch.len() > 1) {
                filter.extend(branch.remove(&path).map(|test| (path.clone(), test)));
            }
        }
        filter.insert("$or", branches.to_vec());
        filter
    }

    /// A filter that an index is made for: its own partial filter, or tests on its leading fields.
    fn fitting(&self, index: &Document, dice: &mut Dice) -> Document {
        let mut filter = index
            .get_document("partialFilterExpression")
            .ok()
            .filter(|_| dice.percent(70))
            .cloned()
            .unwrap_or_default();
        let model = (!self.documents.is_empty()).then(|| dice.pick(&self.documents));
        let paths = index
            .get_document("key")
            .into_iter()
            .flat_map(Document::keys);
        for field in paths.filter_map(|path| self.fields.iter().find(|field| field.path == *path)) {
            let test = match model.and_then(|model| model.get(&field.path)) {
                Some(value) if dice.percent(65) => doc! { "$eq": value },
                _ => field.test(dice, 0),
            };
            filter.entry(field.path.clone()).or_insert(test.into());
            if dice.percent(20) {
                break;
            }
        }
        if filter.is_empty() {
            dice.pick(&self.fields).condition(dice)
        } else {
            filter
        }
    }

    pub(super) fn routes(&self) -> Routes {
        let mut routes = Routes::new(&self.indexes, true);
        let pipeline = |before: &[Document], after: &[Document]| Way::Pipeline {
            before: before.to_vec(),
            after: after.to_vec(),
        };
        routes.add("whole documents", Way::Projected(None));
        routes.add(
            "$group",
            pipeline(
                &[],
                &[doc! { "$group": { "_id": "$k", "k": { "$first": "$k" } } }],
            ),
        );
        let page = if self.documents.len() < LARGE { 4 } else { 60 };
        routes.add("pages", Way::Pages(doc! { "k": 1 }, page));
        for operand in self
            .fields
            .iter()
            .take(1)
            .flat_map(|field| &field.values)
            .take(3)
        {
            routes.add(
                &format!("a plan cached for {}", shell::value(operand)),
                Way::CachedFor(operand.clone()),
            );
        }

        // The routes of indexes come and go with them, and those of fields stay.
        let on_fields = self
            .fields
            .iter()
            .take(2)
            .map(|field| doc! { &field.path: 1 });
        for order in self
            .indexes
            .iter()
            .filter_map(routes::order)
            .cloned()
            .chain(on_fields)
        {
            let name = shell::document(&order);
            routes.add_sorts(&order);
            if let Some((first, _)) = order.iter().next().filter(|_| order.len() > 1) {
                routes.add_sorts(
                    &order
                        .clone()
                        .into_iter()
                        .filter(|(path, _)| path != first)
                        .collect(),
                );
            }
            routes.add(
                &format!("$sort {name} first"),
                pipeline(&[doc! { "$sort": &order }], &[]),
            );
            let mut total = order.clone();
            total.entry("k".to_owned()).or_insert(1.into());
            routes.add(&format!("pages by {name}"), Way::Pages(total, page));
        }
        routes
    }

    /// The mongosh statements that make it, in a database that is named for nothing else.
    pub(in crate::mongo) fn script(&self) -> String {
        let db = SHELL_DATABASE;
        let mut lines = vec![
            format!("var {db} = db.getSiblingDB(\"query_integrity_report\"); {db}.dropDatabase()"),
            format!(
                "{db}.createCollection(\"{COLLECTION}\", {})",
                shell::document(&self.options)
            ),
        ];
        if !self.documents.is_empty() {
            lines.push(format!(
                "{db}.{COLLECTION}.insertMany({})",
                shell::documents(&self.documents)
            ));
        }
        for index in &self.indexes {
            let mut options = index.clone();
            let key = options.remove("key").unwrap_or_default();
            lines.push(format!(
                "{db}.{COLLECTION}.createIndex({}, {})",
                shell::value(&key),
                shell::document(&options)
            ));
        }
        if self.needs_indexes_first() {
            // `insertMany` is the third line.
            lines[2..].rotate_left(1);
        }
        if let Some(pipeline) = &self.view {
            let (pipeline, options) = (
                shell::documents(pipeline),
                shell::document(&self.twin_options()),
            );
            lines.push(format!(
                "{db}.createView(\"{VIEW}\", \"{COLLECTION}\", {pipeline}, {options})"
            ));
        }
        lines.extend(self.collation.iter().map(|collation| {
            format!(
                "// every query has the collation {}",
                shell::document(collation)
            )
        }));
        lines.join("\n")
    }
}

/// An `$or` that says one of the filter's tests again. The planner then meets one bound at two levels.
fn restated(filter: &Document, dice: &mut Dice) -> Document {
    let tests: Vec<_> = filter.iter().collect();
    let (path, test) = *dice.pick(&tests);
    doc! { "$or": [{ path: test }, { path: test }] }
}

/// One of the forms of the query language that conditions on a user's data do without.
fn rare_condition(field: &Field, dice: &mut Dice) -> Document {
    let (path, value) = (&field.path, dice.pick(&field.values).clone());
    match dice.below(7) {
        0 => {
            let name = path.split('.').next().unwrap_or_default();
            let rules = [
                doc! { "enum": [value] },
                doc! { "bsonType": ["null", "number", "array"] },
                doc! { "minimum": 1 },
                doc! { "maxItems": 1 },
            ];
            let mut schema = doc! { "properties": { name: dice.pick(&rules) } };
            schema.extend(
                dice.percent(50)
                    .then(|| ("required".to_owned(), vec![name].into())),
            );
            doc! { "$jsonSchema": schema }
        }
        1 => {
            doc! { path: { "$all": [{ "$elemMatch": field.test(dice, 1) }, { "$elemMatch": field.test(dice, 1) }] } }
        }
        2 => doc! { path: { *dice.pick(&["$in", "$nin"]): [null, [], value] } },
        3 => {
            doc! { path: { "$mod": [*dice.pick(&[i64::MIN, -1, 1 << 32, 3]), *dice.pick(&[0, 1, -1])] } }
        }
        4 => {
            doc! { path: { *dice.pick(&["$bitsAllSet", "$bitsAnyClear"]): [*dice.pick(&[31, 32, 64, 200])] } }
        }
        5 => doc! { "$nor": [field.condition(dice), field.condition(dice)] },
        _ => {
            let mut both = field.test(dice, 0);
            both.extend(field.test(dice, 0));
            doc! { path: both }
        }
    }
}

/// The `setup` of a finding file.
#[derive(Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "`options`, `documents` and `indexes`"
)]
struct Stored {
    options: Option<Extended<Document>>,
    documents: Option<Extended<Vec<Document>>>,
    indexes: Option<Extended<Vec<Document>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    indexes_first: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    view: Option<Extended<Vec<Document>>>,
}

impl From<Setup> for Stored {
    fn from(setup: Setup) -> Self {
        Self {
            indexes_first: setup.needs_indexes_first().then_some(true),
            options: Some(Extended(setup.options)),
            documents: Some(Extended(setup.documents)),
            indexes: Some(Extended(setup.indexes)),
            view: setup.view.map(Extended),
        }
    }
}

impl TryFrom<Stored> for Setup {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Self, String> {
        let mut indexes = json::or_default(stored.indexes);
        for (number, index) in (1..).zip(&mut indexes) {
            index
                .entry("name".to_owned())
                .or_insert(format!("index_{number}").into());
        }
        Ok(Self {
            options: json::or_default(stored.options),
            documents: json::or_default(stored.documents),
            indexes,
            indexes_first: stored.indexes_first.unwrap_or(false),
            view: stored.view.map(|view| only_reading(view.0)).transpose()?,
            ..Self::default()
        })
    }
}
