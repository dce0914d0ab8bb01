//! Finds the rows in a reply, and what tells one row from another.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::Value;

use super::conventions::{IDS, MEDIA_TYPES, NOT_ROWS, OF_THE_REQUEST, ROWS, SIZES, WRAPPERS};
use super::{FEWEST_ROWS, Probed, Prober, fields, letters};
use crate::api::client::Reply;
use crate::api::list::{List, Row, accepted};
use crate::api::params::Params;
use crate::api::place::Pointer;
use crate::subject::{Fault, Hindrance};

const DEEPEST: usize = 4;
/// How many of the usual parameters are tried on a list that is too large without one.
const SIZES_FOR_A_LARGE_LIST: usize = 8;

/// Every value in `json` that is reached through objects alone, with its place.
pub(super) fn outside_lists(json: &Value) -> Vec<(Pointer, &Value)> {
    let (mut all, mut next) = (vec![(Pointer::default(), json)], 0);
    while let Some((place, value)) = all.get(next).cloned() {
        let fields = value.as_object().filter(|_| place.keys().len() < DEEPEST);
        all.extend(
            fields
                .into_iter()
                .flatten()
                .map(|(key, field)| (place.child(key), field)),
        );
        next += 1;
    }
    all
}

/// The place of the rows, and that of their columns if a row is an array.
pub(super) fn places(json: &Value) -> Option<(Pointer, Option<Pointer>)> {
    let all = outside_lists(json);
    let rank = |(place, value): &(Pointer, &Value)| {
        let (keys, rows) = (place.keys(), value.as_array()?);
        let usual = ROWS
            .iter()
            .rev()
            .position(|name| keys.last().is_none_or(|key| key == name));
        let has_records = rows.first().is_some_and(Value::is_object);
        let is_excluded = keys.iter().any(|key| NOT_ROWS.contains(&&**key));
        (!is_excluded && (usual.is_some() || has_records || all.len() <= 2)).then_some((
            !rows.is_empty(),
            usual.is_some(),
            rows.len(),
            usual,
        ))
    };
    let (rows, first) = all
        .iter()
        .filter(|it| rank(it).is_some())
        .rev()
        .max_by_key(|it| rank(it))?;
    let width = first.get(0).and_then(Value::as_array).map(Vec::len);
    let is_columns = |(place, value): &&(Pointer, &Value)| {
        place != rows
            && width.is_some()
            && value.as_array().map(Vec::len) == width
            && place
                .keys()
                .last()
                .is_some_and(|key| ["columns", "fields", "cols", "headers"].contains(&&**key))
    };
    Some((
        rows.clone(),
        all.iter().find(is_columns).map(|(place, _)| place.clone()),
    ))
}

impl Prober<'_> {
    pub(super) fn find_rows(&mut self) -> Result<(), Probed> {
        let mut reply = self.first_reply()?;
        let plain = self.list.clone();
        let is_named = |name: &String| name.eq_ignore_ascii_case("accept");
        for media_type in MEDIA_TYPES
            .iter()
            .filter(|_| !plain.description.headers.keys().any(is_named))
        {
            if reply.json.is_none() || matches!(reply.status.as_u16(), 400 | 406 | 415) {
                let mut description = plain.description.clone();
                description
                    .headers
                    .insert("Accept".to_owned(), (*media_type).to_owned());
                self.list = List::new(description, plain.line().clone()).map_err(Probed::Failed)?;
                reply = self.first_reply()?;
            }
        }
        if let Err(fault) = accepted(&reply) {
            let is_missing = matches!(reply.status.as_u16(), 404..=406);
            let kind = if is_missing {
                Probed::NoList
            } else {
                Probed::Failed
            };
            return Err(kind(fault.into_message()));
        }
        let no_list =
            |what: &str| Probed::NoList(format!("the reply {what}: {}", reply.complaint()));
        let json = reply.json.as_ref().ok_or_else(|| no_list("is not JSON"))?;
        // Some servers leave out a list that is empty.
        if json.as_object().is_some_and(|fields| fields.is_empty()) {
            return Err(too_few(0));
        }
        let description = &mut self.list.description;
        (description.rows, description.columns) =
            places(json).ok_or_else(|| no_list("has no list of rows"))?;
        self.first_page = self.list.rows(&reply).map_err(Probed::NoList)?;
        self.list.description.id = id(&self.first_page);
        if self.first_page.is_empty() {
            return Err(too_few(0));
        }
        // A redirect that is followed each time would double the requests.
        if reply.url != self.list.client.base {
            self.list.move_to(reply.url.clone());
        }
        Ok(self.look_again()?)
    }

    /// A list that has no page size of its own may be too large to read, until it is given one.
    fn first_reply(&mut self) -> Result<Rc<Reply>, Fault> {
        let first = self
            .list
            .line()
            .read(&self.list.request("", &Params::default()), false);
        if let Err(Fault::Hindered(Hindrance::Resources, _)) = &first {
            for name in &SIZES[..SIZES_FOR_A_LARGE_LIST] {
                let mut params = Params::default();
                params.add(name, 100);
                let has_rows = |json: &Value| {
                    places(json).is_some_and(|(rows, _)| rows.child("0").get(json).is_some())
                };
                if let Some(reply) = self
                    .reply(&params)?
                    .filter(|reply| reply.json.as_ref().is_some_and(has_rows))
                {
                    self.add_to_url(&params.pairs);
                    return Ok(reply);
                }
            }
        }
        first
    }

    /// Makes `pairs` a part of every request.
    pub(super) fn add_to_url(&mut self, pairs: &[(String, Value)]) {
        self.list
            .move_to(Params::of(pairs.to_vec()).in_url(&self.list.client.base));
    }

    /// Reads the list as far as the checks will, once its paging is known.
    pub(super) fn take_stock(&mut self) -> Result<(), Probed> {
        let (pages, is_whole) = self.list.first_pages("")?;
        self.rows = Vec::from_iter(pages.iter().flat_map(|page| page.rows.to_vec()));
        (self.first_page, self.is_whole) = (pages[0].rows.clone(), is_whole);
        if self.rows.len() < FEWEST_ROWS {
            return Err(too_few(self.rows.len()));
        }
        // Choose the id from one page only. Between two pages a row may move and change, and a true
        // id would then look like a duplicate.
        self.sample = self.first_page.clone();
        self.list.description.id = id(&self.sample);
        if self.list.description.id == Pointer::default()
            && self.id_set(&self.sample).len() < self.sample.len()
        {
            return Err(Probed::TooLittle(
                "nothing tells one row from another. Add a field with an id to the rows".to_owned(),
            ));
        }
        self.fields = fields::of(&self.rows);
        let of_the_request = |(place, _): &(Pointer, &Value)| {
            place
                .keys()
                .last()
                .is_some_and(|key| OF_THE_REQUEST.contains(&&*letters(key)))
        };
        let places = outside_lists(&self.rows[0])
            .into_iter()
            .filter(of_the_request);
        self.list.description.ignore = places.map(|(place, _)| place).collect();
        Ok(self.look_again()?)
    }
}

fn too_few(rows: usize) -> Probed {
    Probed::TooLittle(format!(
        "the list has {}, too few to show anything. Add rows: some dozens, with ties and nulls among them, show the most",
        crate::text::counted(rows as u64, "row")
    ))
}

/// The place of a row's id, or else of the whole row. Two rows may share an id only if they are the
/// same row twice.
fn id(rows: &[Row]) -> Pointer {
    let distinct = HashSet::<_>::from_iter(rows).len();
    let is_an_id = |place: &Pointer| {
        let ids = rows.iter().map(|row| {
            place
                .get(row)
                .filter(|id| !id.is_boolean() && !id.is_array())
        });
        let ids = ids.collect::<Option<HashSet<_>>>();
        ids.is_some_and(|ids| ids.len() >= distinct)
    };
    let rank = |place: &Pointer| {
        let keys = place.keys();
        let (name, outer) = keys.split_last()?;
        let usual = IDS.iter().position(|id| name.eq_ignore_ascii_case(id));
        let is_own = outer
            .iter()
            .all(|key| WRAPPERS.contains(&&**key) || key == "info" || key == "metadata");
        let is_like_one = ["id", "key", "code"]
            .iter()
            .any(|end| letters(name).ends_with(end));
        (is_own && (usual.is_some() || is_like_one))
            .then_some((usual.unwrap_or(IDS.len()), keys.len()))
    };
    let places = rows.first().map_or(Vec::new(), |row| outside_lists(row));
    let places = places
        .into_iter()
        .map(|(place, _)| place)
        .filter(|place| rank(place).is_some() && is_an_id(place));
    places.min_by_key(rank).unwrap_or_default()
}
