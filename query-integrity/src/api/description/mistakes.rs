//! What a description can get wrong although each key has a value of the right type.

use std::collections::BTreeMap;

use super::file::Key;
use super::{Description, Filter, Paging};
use crate::api::list::{expand_body, expand_headers, expand_url};

type Mistake = (&'static str, String);

/// The first of `mistakes` whose condition holds.
fn first<const N: usize>(mistakes: [(bool, &'static str, &str); N]) -> Option<Mistake> {
    let made = mistakes.into_iter().find(|(is_made, ..)| *is_made);
    made.map(|(_, key, message)| (key, message.to_owned()))
}

fn within<T>(
    table: &'static str,
    items: &[T],
    mistake: impl Fn(&T) -> Option<Mistake>,
) -> Option<(Key, String)> {
    items.iter().enumerate().find_map(|(at, item)| {
        let (name, message) = mistake(item)?;
        Some((
            Key {
                table: Some((table, at)),
                name,
            },
            message,
        ))
    })
}

fn in_headers(headers: &BTreeMap<String, String>) -> Option<Mistake> {
    expand_headers(headers)
        .err()
        .map(|error| ("headers", error))
}

fn has_operands(template: &Option<String>, operands: usize) -> bool {
    template
        .as_ref()
        .is_none_or(|it| it.matches("{}").count() == operands)
}

impl Description {
    pub(super) fn mistake(&self) -> Option<(Key, String)> {
        let top = self
            .at_the_top()
            .map(|(name, message)| (Key { table: None, name }, message));
        let has_login = |name: &String| self.logins.iter().any(|login| login.name == *name);
        top.or_else(|| within("filter", &self.filters, |filter| self.in_a_filter(filter)))
            .or_else(|| {
                within("sort", &self.sorts, |sort| {
                    first([
                        (
                            sort.up.is_none() && sort.down.is_none(),
                            "up",
                            "a sort needs `up`, `down` or both",
                        ),
                        (
                            sort.collated && sort.field.is_none(),
                            "collated",
                            "it needs a `field`",
                        ),
                    ])
                })
            })
            .or_else(|| {
                within("shape", &self.shapes, |shape| {
                    first([(shape.values.is_empty(), "values", "a shape needs a value")])
                })
            })
            .or_else(|| {
                within("facet", &self.facets, |facet| {
                    first([
                        (
                            self.filter_called(&facet.filter).is_none(),
                            "filter",
                            "no filter has this name",
                        ),
                        (
                            facet.value.is_some() != facet.count.is_some(),
                            "value",
                            "`value` and `count` go together",
                        ),
                    ])
                })
            })
            .or_else(|| within("login", &self.logins, |login| in_headers(&login.headers)))
            .or_else(|| {
                within("rule", &self.rules, |rule| {
                    first([(
                        !rule.login.iter().all(has_login),
                        "login",
                        "no login has this name",
                    )])
                })
            })
    }

    fn at_the_top(&self) -> Option<Mistake> {
        let Paging {
            size,
            smallest,
            largest,
            next,
            cursor,
            previous,
            previous_cursor,
            ..
        } = &self.paging;
        let is_a_method = |method: &Option<String>| {
            method
                .iter()
                .all(|it| !it.is_empty() && it.chars().all(|it| it.is_ascii_alphabetic()))
        };
        let has_connectives = self.language.iter().all(|it| {
            has_operands(&it.and, 2)
                && has_operands(&it.or, 2)
                && has_operands(&it.not, 1)
                && has_operands(&it.format, 1)
        });
        let in_pairs = [size, cursor, &self.paging.offset, &self.paging.page]
            .into_iter()
            .flatten();
        let names = self
            .filters
            .iter()
            .filter_map(|filter| filter.name.as_ref());
        let has_a_body =
            self.body.is_some() || in_pairs.chain(names).any(|name| name.starts_with('/'));
        (expand_url(&self.url).err().map(|error| ("url", error)))
            .or_else(|| in_headers(&self.headers))
            .or_else(|| {
                expand_body(self.body.as_ref()?)
                    .err()
                    .map(|error| ("body", error))
            })
            .or_else(|| {
                first([
                    (
                        !is_a_method(&self.method),
                        "method",
                        "expected a method such as \"POST\"",
                    ),
                    (
                        has_a_body && self.method.is_none(),
                        "method",
                        "a request with a body needs `method = \"POST\"`",
                    ),
                    (
                        !self.count.iter().all(|it| is_a_method(&it.method)),
                        "count",
                        "expected a method such as \"HEAD\"",
                    ),
                    (
                        size.is_some() != largest.is_some(),
                        "paging",
                        "`size` and `largest` go together",
                    ),
                    (
                        *largest == Some(0) || *smallest == Some(0),
                        "paging",
                        "a page has at least 1 row",
                    ),
                    (
                        smallest > largest,
                        "paging",
                        "`smallest` must not be above `largest`",
                    ),
                    (
                        cursor.is_some() && next.is_none(),
                        "paging",
                        "`cursor` needs `next`, the place of its value",
                    ),
                    (
                        previous_cursor.is_some() && previous.is_none(),
                        "paging",
                        "`previous_cursor` needs `previous`, the place of its value",
                    ),
                    (
                        previous.is_some() && !self.paging.has_a_way(),
                        "paging",
                        "`previous` needs `next`",
                    ),
                    (
                        self.paging.whole && self.paging.has_a_way(),
                        "paging",
                        "a list that is `whole` has no next page",
                    ),
                    (
                        !has_connectives,
                        "language",
                        "`and` and `or` need two `{}`, and `not` and `format` one",
                    ),
                ])
            })
    }

    fn in_a_filter(&self, filter: &Filter) -> Option<Mistake> {
        let is_a_condition = filter.condition.is_some();
        let is_a_parameter = |title: &String| {
            self.filter_called(title)
                .is_some_and(|at| self.filters[at].name.is_some())
        };
        let has_more = filter.any_of.or(filter.all_of).is_some()
            || filter.opposite.is_some()
            || filter.format.is_some();
        first([
            (
                filter.name.is_some() == is_a_condition,
                "name",
                "a filter needs either a `name` or a `condition`",
            ),
            (
                is_a_condition && self.language.is_none(),
                "condition",
                "it needs a `language` to go into",
            ),
            (
                is_a_condition && has_more,
                "condition",
                "it does not go with `format`, `any_of`, `all_of` or `opposite`",
            ),
            (
                filter.means.is_some() && filter.field.is_none(),
                "means",
                "it needs a `field`",
            ),
            (
                filter.field.is_none() && filter.values.is_empty(),
                "values",
                "a filter needs `values`, or a `field` to take them from",
            ),
            (
                filter.any_of.is_some() && filter.all_of.is_some(),
                "all_of",
                "it does not go with `any_of`",
            ),
            (
                !filter.opposite.iter().all(is_a_parameter),
                "opposite",
                "no filter has this name",
            ),
        ])
    }
}
