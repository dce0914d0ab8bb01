//! Builds an `Endpoint` from a description, or from a part of it.

use std::fmt::{self, Debug};
use std::rc::Rc;

use proptest::sample::select;
use proptest::strategy::Strategy;
use serde_json::Value;

use super::compare::{SortValue, number};
use super::description::{Description, Facet, Filter, Joining, connect, show_pairs};
use super::list::{List, Page, Row};
use super::params::{Params, fill, text};
use super::secrets::hide;
use super::{Api, Survey};
use crate::subject::{Directed, Endpoint, Queries};

/// A sort by one key or by two: the place of each among the description's sorts, and whether it goes down.
pub(crate) type SortChoice = Vec<(usize, bool)>;

/// Which parts of a description an endpoint is built from, by their indexes in it.
#[derive(Clone, Default)]
pub(crate) struct Focus {
    pub(crate) filters: Vec<usize>,
    pub(crate) sorts: Vec<SortChoice>,
    pub(crate) shapes: Vec<usize>,
    pub(crate) facets: Vec<usize>,
    pub(crate) has_total: bool,
    pub(crate) has_previous: bool,
}

impl Focus {
    pub(super) fn everything(description: &Description) -> Self {
        Self {
            filters: (0..description.filters.len()).collect(),
            sorts: [description.single_sorts(), description.double_sorts()].concat(),
            shapes: (0..description.shapes.len()).collect(),
            facets: (0..description.facets.len()).collect(),
            has_total: true,
            has_previous: true,
        }
    }
}

impl Description {
    pub(crate) fn single_sorts(&self) -> Vec<SortChoice> {
        let all = (0..self.sorts.len()).flat_map(|at| [(at, false), (at, true)]);
        let all = all.filter(|&(at, is_down)| self.sorts[at].direction(is_down).is_some());
        all.map(|key| vec![key]).collect()
    }

    pub(crate) fn double_sorts(&self) -> Vec<SortChoice> {
        let mut keys = self.single_sorts().concat();
        keys.retain(|&(at, _)| {
            self.two_sorts.is_some() && self.sorts[at].field.is_some() && !self.sorts[at].collated
        });
        let pairs = keys
            .iter()
            .flat_map(|a| keys.iter().map(move |b| vec![*a, *b]));
        pairs.filter(|pair| pair[0].0 != pair[1].0).collect()
    }

    pub(super) fn sort_pairs(&self, choice: &[(usize, bool)]) -> Vec<(String, Value)> {
        let mut pairs = Vec::<(String, Value)>::new();
        let keys = choice
            .iter()
            .filter_map(|&(at, is_down)| self.sorts[at].direction(is_down));
        for (name, value) in keys.flatten() {
            match pairs.iter_mut().find(|(known, _)| known == name) {
                Some((_, first)) if self.two_sorts == Some(Joining::Comma) => {
                    *first = format!("{},{}", text(first), text(value)).into()
                }
                _ => pairs.push((name.clone(), value.clone())),
            }
        }
        pairs
    }

    pub(crate) fn sort_title(&self, choice: &[(usize, bool)]) -> String {
        let pairs = self.sort_pairs(choice).into_iter();
        Vec::from_iter(pairs.map(|pair| show_pairs(&[pair].into_iter().collect()))).join("&")
    }
}

/// A value that a report shows as `title`.
#[derive(Clone)]
struct Titled<T> {
    title: Rc<str>,
    value: T,
}

impl<T> Titled<T> {
    fn new(title: &str, value: T) -> Self {
        let title = crate::text::printable(&hide(title))
            .replace('\n', "\\n")
            .into();
        Self { title, value }
    }
}

impl<T> Debug for Titled<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title)
    }
}

impl Survey {
    pub(crate) fn endpoint(self: &Rc<Self>, focus: &Focus) -> Api {
        let list = Rc::new(self.list.clone());
        let description = &self.list.description;
        let logins = Vec::from_iter(list.client.logins.iter().map(|(name, _)| name.clone()));
        let facets = focus.facets.iter().map(|&at| &description.facets[at]);
        let start = Params::of(facets.clone().flat_map(|facet| facet.ask.clone()));
        let [get, id, show, contents, clash] = [(); 5].map(|()| list.clone());
        let mut api: Api = Endpoint::on(list.client.clone())
            .context(select(logins.clone()))
            .params(move || start.clone())
            .get(move |_, login, params| get.page(&login, params))
            .items(|page| &page.rows, move |row| id.id(row))
            .show(move |login, params| show.request(&login, params).to_string())
            .contents(move |row| contents.steady_part(row))
            .runnable(move |params| !clash.has_a_clash(params));
        if let [login] = &logins[..] {
            api = api.only_context(login.clone());
        }
        api = with_paging(api, &list, focus);
        if !description.paging.has_a_way() {
            // The server may have a limit of its own, so a reply as long as its longest may be cut off.
            let (list, longest) = (list.clone(), self.rows.len().max(1));
            api =
                api.has_more(move |page| list.has_more(page).unwrap_or(page.rows.len() >= longest));
        }
        api = self.with_filters(api, &list, focus);
        api = with_sorts(api, &list, focus);
        for shape in focus
            .shapes
            .iter()
            .map(|&at| description.shapes[at].clone())
        {
            let values = select(Vec::from_iter(shape.values.into_iter().map(Row)));
            api = api.shape(&shape.name.clone(), values, move |params, value| {
                params.add(&shape.name, value.0)
            });
        }
        api = facets.fold(api, |api, facet| with_facet(api, &list, facet.clone()));
        if let Some(total) = description.total.clone().filter(|_| focus.has_total) {
            api = api.total(move |page| total.number(&page.reply));
        }
        if let Some(pages) = description.paging.pages.clone().filter(|_| focus.has_total) {
            api = api.page_count("the number of pages", move |page| pages.number(&page.reply));
        }
        if let Some(last) = description.paging.last.clone().filter(|_| focus.has_total) {
            let list = list.clone();
            api = api.page_count("the number of pages by the link to the last", move |page| {
                list.pages_up_to(&last, page)
            });
        }
        if let Some(count) = description.count.clone() {
            api = api.count(move |_, login, params| list.count(&count, &login, &params));
        }
        description.rules.iter().cloned().fold(api, |api, rule| {
            api.each_row(&rule.name.clone(), move |login, row| {
                rule.login.as_ref().is_some_and(|own| *own != login)
                    || rule
                        .means
                        .holds(rule.field.find(row).as_deref(), &rule.value, false)
                        != Some(false)
            })
        })
    }

    fn with_filters(&self, mut api: Api, list: &Rc<List>, focus: &Focus) -> Api {
        let mut conditions = Vec::new();
        for &at in focus
            .filters
            .iter()
            .filter(|&&at| !self.values[at].is_empty())
        {
            let (filter, values) = (&list.description.filters[at], &self.values[at]);
            match &filter.condition {
                Some(template) => conditions.extend(values.iter().map(|value| {
                    let condition = fill(template, &text(value));
                    Titled::new(&condition, (at, value.clone(), condition.clone()))
                })),
                None => api = with_parameter(api, list, at, values),
            }
        }
        match conditions.is_empty() {
            true => api,
            false => with_language(api, list, conditions),
        }
    }
}

fn with_parameter(api: Api, list: &Rc<List>, at: usize, values: &[Value]) -> Api {
    let filter = list.description.filters[at].clone();
    let setter = |at: usize| {
        let list = list.clone();
        move |params: &mut Params, values: Vec<Row>| {
            let values = Vec::from_iter(values.into_iter().map(|value| value.0));
            params
                .pairs
                .extend(list.description.filters[at].pairs(&values));
            params.filters.push(at);
        }
    };
    let one = |at: usize| {
        let set = setter(at);
        move |params: &mut Params, value: Row| set(params, vec![value])
    };
    let values = select(Vec::from_iter(values.iter().cloned().map(Row)));
    let mut api = api.filter(&hide(&filter.title()), values, one(at));
    match (filter.any_of, filter.all_of) {
        (Some(_), _) => api = api.any_of(setter(at)),
        (_, Some(_)) => api = api.all_of(setter(at)),
        _ => {}
    }
    if let Some(other) =
        (filter.opposite.as_ref()).and_then(|title| list.description.filter_called(title))
    {
        let (set, filter) = (one(other), filter.clone());
        // A filter that is its own opposite takes true and false.
        let value = move |value: Row| {
            value
                .as_bool()
                .filter(|_| other == at)
                .map_or(value, |it| Row((!it).into()))
        };
        api = (api.opposite(move |params, own| set(params, value(own)), |_| false))
            .nulls(move |row, value| filter.may_miss(row, &value));
    }
    if filter.means.is_some() {
        api = api.means_where_clear(move |row, value| filter.holds(row, &value));
    }
    api.retyped()
}

/// Each condition has the place of its filter, its value and its text.
fn with_language(
    api: Api,
    list: &Rc<List>,
    conditions: Vec<Titled<(usize, Value, String)>>,
) -> Api {
    let language = list.description.language.clone().unwrap_or_default();
    let filters = &list.description.filters;
    let has_means = conditions
        .iter()
        .any(|condition| filters[condition.value.0].means.is_some());
    let mut queries = Queries::build(select(conditions), |condition| {
        (condition.value.2, vec![condition.value.0])
    });
    let joined = |template: String| {
        move |a: (String, Vec<usize>), b: (String, Vec<usize>)| {
            (connect(&template, &[&a.0, &b.0]), [a.1, b.1].concat())
        }
    };
    if let Some(and) = language.and.clone() {
        queries = queries.and(joined(and));
    }
    if let Some(or) = language.or.clone() {
        queries = queries.or(joined(or));
    }
    if let Some(not) = language.not.clone() {
        queries = queries.not(move |(text, filters)| (connect(&not, &[&text]), filters));
    }
    let queries = queries.show(|(text, _)| crate::text::printable(&hide(text)));
    let (nulls, means) = (list.clone(), list.clone());
    let mut api = api
        .filter_tree(
            &language.name.clone(),
            queries,
            move |params, (text, filters)| {
                params.pairs.push(language.pair(&text));
                params.filters.extend(filters);
            },
        )
        .nulls(move |row, it| nulls.description.filters[it.value.0].may_miss(row, &it.value.1));
    if has_means {
        api = api.means_where_clear(move |row, it| {
            let filter = &means.description.filters[it.value.0];
            // Under a negation, servers differ on a null for any condition.
            let is_unclear = means.description.language.iter().any(|it| it.not.is_some())
                && filter.may_miss(row, &it.value.1);
            filter.holds(row, &it.value.1).filter(|_| !is_unclear)
        });
    }
    api.retyped()
}

fn with_sorts(mut api: Api, list: &Rc<List>, focus: &Focus) -> Api {
    let description = &list.description;
    let of_a_kind = |has_field: bool, is_collated: bool| {
        let is_wanted = |choice: &&SortChoice| {
            let sort = &description.sorts[choice[0].0];
            (sort.field.is_some(), sort.collated) == (has_field, is_collated)
        };
        let titled =
            |choice: &SortChoice| Titled::new(&description.sort_title(choice), choice.clone());
        let choices = Vec::from_iter(focus.sorts.iter().filter(is_wanted).map(titled));
        (!choices.is_empty()).then(|| select(choices).boxed())
    };
    let setter = || {
        let list = list.clone();
        move |params: &mut Params, choice: Titled<SortChoice>| {
            params
                .pairs
                .extend(list.description.sort_pairs(&choice.value))
        }
    };
    let reader = || {
        let list = list.clone();
        move |row: &Row, at: usize| {
            let field = list.description.sorts[at].field.as_ref();
            field
                .and_then(|field| field.get(row))
                .map(|value| value.into_owned())
        }
    };
    if let Some(choices) = of_a_kind(true, false) {
        let read = reader();
        api = api.sort(choices, setter(), move |row, choice| {
            let key = |&(at, is_descending): &(usize, bool)| Directed {
                key: SortValue(read(row, at)),
                is_descending,
            };
            Vec::from_iter(choice.value.iter().map(key))
        });
    }
    if let Some(choices) = of_a_kind(true, true) {
        let read = reader();
        api = api.collated_sort(choices, setter(), move |row, choice| {
            Titled::new(
                &read(row, choice.value[0].0).unwrap_or_default().to_string(),
                (),
            )
            .title
        });
    }
    if let Some(choices) = of_a_kind(false, false) {
        api = api.sort_without_keys(choices, setter());
    }
    api
}

fn with_paging(mut api: Api, list: &Rc<List>, focus: &Focus) -> Api {
    let paging = &list.description.paging;
    let own = || list.clone();
    if let Some(largest) = paging.largest {
        let list = own();
        api = api.limit(
            paging.smallest.unwrap_or(1)..=largest,
            move |params, size| list.set_size(params, size),
        );
    }
    if paging.offset.is_some() {
        let list = own();
        api = api.offset(move |params, rows| list.set_offset(params, rows));
    }
    if paging.page.is_some() {
        let list = own();
        api = api.page_number(0, move |params, before| list.set_page(params, before));
    }
    let reader = |place: &Option<_>, parameter: &Option<_>| {
        let (list, place, parameter) = (own(), place.clone(), parameter.clone());
        move |page: &Page| list.cursor(page, &place, &parameter)
    };
    let setter = |parameter: &Option<_>| {
        let (list, parameter) = (own(), parameter.clone());
        move |params: &mut Params, cursor| list.set_cursor(params, &parameter, cursor)
    };
    if paging.next.is_some() {
        let (read, set) = (reader(&paging.next, &paging.cursor), setter(&paging.cursor));
        api = match paging.offset.is_some() || paging.page.is_some() {
            true => api.offset_cursor(read, set),
            false => api.cursor(read, set),
        };
    }
    if paging.previous.is_some() && focus.has_previous {
        api = api.previous(
            reader(&paging.previous, &paging.previous_cursor),
            setter(&paging.previous_cursor),
        );
    }
    let list = own();
    api.may_have_more(move |page| list.has_more(page))
}

fn with_facet(api: Api, list: &Rc<List>, facet: Facet) -> Api {
    let at = list
        .description
        .filter_called(&facet.filter)
        .unwrap_or_default();
    let (filter, list) = (list.description.filters[at].clone(), list.clone());
    let (field, own, name) = (
        filter.field.clone(),
        list.clone(),
        format!("for {}", hide(&facet.filter)),
    );
    let counts = move |page: &Page| {
        // Servers differ on whether a facet heeds the filters on its own field.
        let is_on_the_field = |&at: &usize| list.description.filters[at].field == field;
        let entries = facet
            .entries(page.json())
            .filter(|_| !page.asked.filters.iter().any(is_on_the_field));
        Vec::from_iter(
            entries
                .into_iter()
                .flatten()
                .map(|(value, count)| (Row(value), count)),
        )
    };
    api.facets_of_result(&name, counts, move |params, value: Row| {
        params.pairs.extend(own.filter_pairs(&filter, &value))
    })
}

impl Facet {
    /// Each value that a filter could choose, with its count.
    pub(super) fn entries(&self, body: &Value) -> Option<Vec<(Value, i64)>> {
        let whole = |count: &Value| Some(number(count)? as i64);
        let mut entries = match (&*self.counts.get(body)?, &self.value, &self.count) {
            (Value::Array(all), Some(value), Some(count)) => {
                let entry = |it| Some((value.get(it)?.into_owned(), whole(&*count.get(it)?)?));
                Vec::from_iter(all.iter().filter_map(entry))
            }
            (Value::Object(all), ..) => Vec::from_iter(
                all.iter()
                    .filter_map(|(value, count)| Some((value.as_str().into(), whole(count)?))),
            ),
            _ => return None,
        };
        // Skip values that differ only in case or accents. The facet may merge them where the
        // filter tells them apart, or the other way round.
        let all = Vec::from_iter(
            entries
                .iter()
                .map(|(value, _)| super::compare::folded(&text(value))),
        );
        let is_alone = |value: &Value| {
            all.iter()
                .filter(|it| **it == super::compare::folded(&text(value)))
                .count()
                == 1
        };
        entries.retain(|(value, _)| super::meaning::is_plain(value) && is_alone(value));
        entries.truncate(MOST_FACET_VALUES);
        Some(entries)
    }
}

/// Checking a facet takes a request for each of its values, so only this many are checked.
const MOST_FACET_VALUES: usize = 8;

impl Filter {
    /// Whether `row` may be missing both from this filter's result and from its negation's, as a
    /// row with a null may.
    fn may_miss(&self, row: &Value, value: &Value) -> bool {
        let is_null = self
            .field
            .as_ref()
            .is_none_or(|field| field.get(row).is_none());
        let is_about_nulls = self.means.is_some_and(|means| means.is_about_nulls());
        is_null && !is_about_nulls || self.means.is_some() && self.holds(row, value).is_none()
    }
}
