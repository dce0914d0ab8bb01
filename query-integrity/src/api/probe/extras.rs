//! Finds the parameters whose names do not follow from a field's: searches, documented filters, those
//! that shape rows, and facets.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::conventions::{EXPANSIONS, FACETS, PROJECTIONS, SEARCHES, TIME_BOUNDS};
use super::document::Parameter;
use super::fields::{Field, Kind};
use super::fit::{Judged, Stated};
use super::rows::outside_lists;
use super::{Prober, letters};
use crate::api::description::{Facet, Filter, Shape};
use crate::api::list::{Page, Row};
use crate::api::meaning::Means;
use crate::api::params::text;
use crate::api::place::Pointer;
use crate::api::secrets::is_secret_parameter;
use crate::subject::Fault;

/// How many fields a parameter is tried on, and how many values it is given.
const FEW: usize = 3;
const MOST_DOCUMENTED: usize = 30;
const MOST_FACETS: usize = 3;
/// A parameter with one of these in its name may leave rows out without being a condition on them.
const NO_CONDITIONS: [&str; 18] = [
    "sort", "order", "page", "limit", "offset", "skip", "cursor", "distinct", "group", "latest",
    "random", "sample", "format", "depth", "field", "expand", "include", "callback",
];

impl Prober<'_> {
    pub(super) fn find_other_filters(&mut self) -> Result<(), Fault> {
        self.find_search()?;
        let bound = |name: &&str| Parameter {
            name: (*name).to_owned(),
            is_a_time: true,
            ..Parameter::default()
        };
        let mut parameters = self.documented.clone();
        parameters.retain(|it| {
            !NO_CONDITIONS
                .iter()
                .any(|word| letters(&it.name).contains(word))
                && !is_secret_parameter(&it.name)
        });
        parameters.truncate(MOST_DOCUMENTED);
        for parameter in parameters.into_iter().chain(TIME_BOUNDS.iter().map(bound)) {
            let filter = Filter {
                name: Some(parameter.name.clone()),
                ..Filter::default()
            };
            match &parameter.values[..] {
                _ if self.is_taken(&filter) => {}
                [] => self.find_its_field(filter, &parameter)?,
                values => {
                    let values = values[..values.len().min(2 * FEW)].to_vec();
                    self.add_if_it_narrows(
                        Filter { values, ..filter },
                        "the document has it, and it leaves rows out",
                    )?;
                }
            }
        }
        Ok(())
    }

    fn find_search(&mut self) -> Result<(), Fault> {
        let texts = self
            .fields
            .iter()
            .filter(|field| field.kind == Kind::Text)
            .take(FEW);
        let words = texts.flat_map(|field| {
            let filter = Filter {
                field: Some(field.place.clone()),
                means: Some(Means::Matches),
                ..Filter::default()
            };
            self.values_for(&filter).into_iter().take(2)
        });
        let words = Vec::from_iter(words);
        let names = self.names(SEARCHES, |it| letters(&it.name).contains("search"));
        for word in words.iter().step_by(2) {
            let guesses =
                Vec::from_iter(names.iter().map(|name| vec![(name.clone(), word.clone())]));
            let narrows = |prober: &mut Self, page: &Page| {
                Ok(!page.rows.is_empty() && prober.differs(page, false)?)
            };
            for at in self.sift(&guesses, self.ignores_unknown, &narrows)? {
                let filter = Filter {
                    name: Some(names[at].clone()),
                    values: words.clone(),
                    ..Filter::default()
                };
                if !self.is_taken(&filter)
                    && self
                        .add_if_it_narrows(filter, "a search, whose meaning is the server's own")?
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Adds a filter whose meaning is unknown, if some value narrows the list and none widens it.
    /// Only the values that the server accepts are kept.
    fn add_if_it_narrows(&mut self, mut filter: Filter, evidence: &str) -> Result<bool, Fault> {
        let (mut accepted, mut narrows) = (Vec::new(), false);
        for value in &filter.values {
            if let Some(page) = self.ask(&filter.pairs(std::slice::from_ref(value)))? {
                narrows |= !page.rows.is_empty()
                    && page.rows.len() < self.first_page.len()
                    && self.differs(&page, false)?;
                accepted.push(value.clone());
            }
        }
        (filter.values, filter.evidence) = (accepted, evidence.to_owned());
        // A flag such as `archived=true` may add rows. Unless we have read the whole list, we could
        // not notice that.
        let may_widen = !self.is_whole && filter.values.iter().any(Value::is_boolean);
        let is_a_filter = narrows && !may_widen && !self.widens(&filter)?;
        self.list
            .description
            .filters
            .extend(is_a_filter.then_some(filter));
        Ok(is_a_filter)
    }

    /// Finds which field a parameter filters by, by sending it values of each likely field. Fields
    /// with a similar name are tried first.
    fn find_its_field(&mut self, filter: Filter, parameter: &Parameter) -> Result<(), Fault> {
        let is_alike = |field: &Field| {
            let name = letters(&field.stem().unwrap_or(field.name("")));
            letters(&parameter.name).contains(&name) || name.contains(&letters(&parameter.name))
        };
        let mut fields = self.fields.clone();
        fields.retain(|field| match field.kind {
            Kind::Time => !parameter.is_a_number,
            _ if parameter.is_a_time => false,
            Kind::Number => parameter.is_a_number || is_alike(field),
            kind => !parameter.is_a_number && kind != Kind::Flag,
        });
        fields.sort_by_key(|field| !is_alike(field));
        let mut unclear = None;
        for field in fields.iter().take(2 * FEW) {
            let means = if field.suits(Means::AtLeast) {
                Means::AtLeast
            } else {
                Means::Equal
            };
            let filter = Filter {
                field: Some(field.place.clone()),
                means: Some(means),
                ..filter.clone()
            };
            let Some(value) = self.telling_value(&filter) else {
                continue;
            };
            let has_effect = match self.ask(&filter.pairs(&[value]))? {
                Some(page) => !page.rows.is_empty() && self.differs(&page, false)?,
                None => field.kind == Kind::Time && self.ignores_unknown,
            };
            match has_effect
                .then(|| self.judge(filter, field, Stated::Not))
                .transpose()?
            {
                Some(Judged::Sound(filter)) => {
                    self.list.description.filters.push(filter);
                    return Ok(());
                }
                Some(Judged::Doubtful(filter)) => unclear = unclear.or(Some(filter)),
                _ => {}
            }
        }
        self.list.description.filters.extend(unclear);
        Ok(())
    }

    pub(super) fn find_shapes(&mut self) -> Result<(), Fault> {
        let (row, id) = (self.rows[0].clone(), self.list.description.id.clone());
        let Some(id_name) = id.keys().last().map(|key| key.to_string()) else {
            return Ok(());
        };
        let names = self
            .fields
            .iter()
            .filter(|field| field.place != id)
            .map(|field| field.name("."));
        let names = Vec::from_iter(names.filter(|name| !name.contains('.')).take(FEW));
        let with_the_id = Vec::from_iter(names.iter().map(|name| format!("{id_name},{name}")));
        let kind = row.get("type").map(text).unwrap_or_default();
        for name in PROJECTIONS.iter().map(|name| name.replace("{type}", &kind)) {
            if !self.add_shape(&name, &names)? {
                self.add_shape(&name, &with_the_id)?;
            }
        }
        let relations = relations(&row);
        for name in EXPANSIONS {
            let documented = self
                .documented
                .iter()
                .filter(|it| it.name == *name)
                .flat_map(|it| &it.values);
            let values = Vec::from_iter(documented.map(text).chain(relations.clone()).take(FEW));
            self.add_shape(name, &values)?;
        }
        Ok(())
    }

    /// Keeps those of `values` that change which fields the reply has, and leave each row its id.
    fn add_shape(&mut self, name: &str, values: &[String]) -> Result<bool, Fault> {
        let outline = |page: &Page| {
            let places = page
                .rows
                .iter()
                .flat_map(|row| outside_lists(row))
                .map(|(place, _)| place.to_string());
            (
                BTreeSet::from_iter(places),
                page.json().get("included").is_some(),
            )
        };
        let Some(plain) = self.ask(&[])?.filter(|_| {
            !self.is_taken(&Filter {
                name: Some(name.to_owned()),
                ..Filter::default()
            })
        }) else {
            return Ok(false);
        };
        let mut kept = Vec::new();
        for value in values {
            let Some(page) = self
                .ask(&[(name.to_owned(), value.as_str().into())])?
                .filter(|page| !page.rows.is_empty())
            else {
                break;
            };
            let has_ids = self.ids(&page.rows).iter().all(|id| !id.is_null());
            // A parameter that changes which rows are found, as a distinct projection does, is no
            // shape.
            if !has_ids
                || outline(&page) == outline(&plain)
                || self
                    .id_set(&page.rows)
                    .is_disjoint(&self.id_set(&plain.rows))
            {
                break;
            }
            kept.push(value.as_str().into());
        }
        let is_a_shape = !kept.is_empty();
        self.list
            .description
            .shapes
            .extend(is_a_shape.then(|| Shape {
                name: name.to_owned(),
                values: kept,
            }));
        Ok(is_a_shape)
    }

    pub(super) fn find_facets(&mut self) -> Result<(), Fault> {
        let mut fields = self.fields.clone();
        fields.retain(|field| {
            field.kind == Kind::List
                || field.kind != Kind::Time && field.distinct * 2 <= self.rows.len()
        });
        fields.sort_by_key(|field| field.kind != Kind::List);
        let mut names = self.names(FACETS, |it| letters(&it.name).contains("facet"));
        for (tried, field) in fields.iter().enumerate() {
            let chooses = |filter: &&Filter| {
                filter.means == Some(Means::Equal)
                    && !filter.any_case
                    && filter.field.as_ref() == Some(&field.place)
            };
            let Some(filter) = self
                .list
                .description
                .filters
                .iter()
                .find(chooses)
                .map(Filter::title)
            else {
                continue;
            };
            let asks = names
                .iter()
                .map(|name| vec![(name.clone(), Value::from(field.name(".")))]);
            for ask in Vec::from_iter([Vec::new()].into_iter().chain(asks)) {
                let Some(page) = self.ask(&ask)? else {
                    continue;
                };
                let facet = Facet {
                    filter: filter.clone(),
                    ask: ask.into_iter().collect(),
                    counts: Pointer::default(),
                    value: None,
                    count: None,
                };
                if let Some(facet) = self.facet_in(&page, field, facet) {
                    self.list.description.facets.push(facet);
                    break;
                }
            }
            let facets = &self.list.description.facets;
            if tried + 1 == FEW {
                names.retain(|name| facets.iter().any(|facet| facet.ask.contains_key(name)));
            }
            if facets.len() == MOST_FACETS {
                break;
            }
        }
        Ok(())
    }

    /// Looks in `page` for counts by the values of `field`, under a key with the field's name.
    fn facet_in(&self, page: &Page, field: &Field, facet: Facet) -> Option<Facet> {
        let values = self.rows.iter().filter_map(|row| field.place.get(row));
        let values = values.flat_map(|value| {
            crate::api::compare::elements(&value).unwrap_or(vec![value.into_owned()])
        });
        let values = HashSet::<_>::from_iter(values.map(|value| text(&value)));
        let key = |entry: &Value, names: &[&str]| {
            names
                .iter()
                .find(|name| entry.get(name).is_some())
                .map(|name| Pointer::default().child(name))
        };
        outside_lists(page.json())
            .into_iter()
            .find_map(|(counts, found)| {
                let first = found.get(0).unwrap_or(&Value::Null);
                let facet = Facet {
                    value: key(first, &["value", "key", "name", "term"]),
                    count: key(first, &["count", "doc_count", "total"]),
                    counts,
                    ..facet.clone()
                };
                let is_named = facet.counts.keys().contains(&field.name(".").into())
                    && facet.counts != self.list.description.rows;
                let entries = facet.entries(page.json()).filter(|_| is_named)?;
                entries
                    .iter()
                    .any(|(value, _)| values.contains(&text(value)))
                    .then_some(facet)
            })
    }
}

/// The names by which a row refers to others.
fn relations(row: &Row) -> Vec<String> {
    let keys = |value: Option<&Value>| {
        Vec::from_iter(
            value
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
                .map(|(key, _)| key.clone()),
        )
    };
    let stem = |key: String| {
        ["_id", "Id", "_ID"]
            .iter()
            .find_map(|end| Some(key.strip_suffix(end)?.to_owned()))
            .filter(|it| !it.is_empty())
    };
    keys(row.get("relationships"))
        .into_iter()
        .chain(keys(Some(row)).into_iter().filter_map(stem))
        .collect()
}
