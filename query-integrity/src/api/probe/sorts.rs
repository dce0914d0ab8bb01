//! Finds how a list is sorted, and by which fields.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::conventions::{DIRECTIONS, DIRECTIONS_TO_FIND_A_NAME, REVERSALS, SORTS, SORTS_BY_NAME};
use super::fields::{Field, Kind};
use super::{Pairs, Prober, UNKNOWN, letters, query};
use crate::api::compare::compare;
use crate::api::description::{Joining, Sort};
use crate::api::list::Row;
use crate::api::params::{Params, text};
use crate::subject::Fault;

/// A server may sort by few of its fields, so this many are tried to find the parameter.
const FIELDS_TO_FIND_IT: usize = 4;
const MOST_SORTS: usize = 10;
const MOST_SORTS_WITHOUT_A_FIELD: usize = 4;

/// Upwards and downwards, with `{f}` for the field.
type Convention = [String; 2];

/// What a request has made of a field's values.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    /// It was refused, or changed nothing.
    Unchanged,
    Up,
    Down,
    /// Equal values are side by side.
    Grouped,
    Mixed,
}

impl Prober<'_> {
    pub(super) fn find_sorts(&mut self) -> Result<(), Fault> {
        let mut fields = self.fields.clone();
        fields.retain(|field| field.kind != Kind::List && field.distinct > 1);
        if let Some(convention) = self.find_convention(&fields)? {
            for field in &fields {
                if self.list.description.sorts.len() < MOST_SORTS {
                    self.add_sort(&convention, field)?;
                }
            }
            self.find_two_sorts()?;
        }
        self.add_sorts_without_a_field()
    }

    fn find_convention(&mut self, fields: &[Field]) -> Result<Option<Convention>, Fault> {
        let is_about_sorting = |name: &str| {
            ["sort", "order"]
                .iter()
                .any(|word| letters(name).contains(word))
        };
        let names = self.names(SORTS, |it| is_about_sorting(&it.name));
        let mut fields = Vec::from_iter(fields);
        // Booleans come last, since sorting by them shows little.
        fields.sort_by_key(|field| field.kind == Kind::Flag);
        fields.truncate(if self.ignores_unknown {
            fields.len()
        } else {
            FIELDS_TO_FIND_IT
        });
        let with_name =
            |name: &str, pair: &[&str; 2]| pair.map(|template| template.replace("{n}", name));
        let mut one_way = None;
        for (round, plain) in DIRECTIONS[..DIRECTIONS_TO_FIND_A_NAME].iter().enumerate() {
            for field in &fields[..if round == 0 {
                fields.len()
            } else {
                fields.len().min(2)
            }] {
                let by_name = SORTS_BY_NAME
                    .iter()
                    .filter(|_| round == 0)
                    .map(|pair| (None, with_name("", pair)));
                let guesses = Vec::from_iter(
                    names
                        .iter()
                        .map(|name| (Some(name), with_name(name, plain)))
                        .chain(by_name),
                );
                // The order that the list has anyway shows only when it is reversed.
                let is_usual = order_of(&self.first_page, field) == Order::Up;
                let asked = Vec::from_iter(guesses.iter().map(|(_, convention)| {
                    pairs(&convention[usize::from(is_usual)], &field.name("."))
                }));
                let is_reordered = |prober: &mut Self, page: &_| {
                    Ok(prober.differs(page, true)? && page.rows.len() > 1)
                };
                for at in self.sift(&asked, self.ignores_unknown, &is_reordered)? {
                    let (name, first) = &guesses[at];
                    let others = name
                        .iter()
                        .flat_map(|name| DIRECTIONS.iter().map(move |pair| with_name(name, pair)));
                    for convention in [first.clone()].into_iter().chain(others) {
                        let [up, down] = convention
                            .each_ref()
                            .map(|template| pairs(template, &field.name(".")));
                        // Skip a convention that would give one parameter two values.
                        if up.len() == 2 && up[0].0 == up[1].0 {
                            continue;
                        }
                        if self.order(&down, field)? == Order::Down
                            && self.order(&up, field)?
                                == if is_usual {
                                    Order::Unchanged
                                } else {
                                    Order::Up
                                }
                        {
                            return Ok(Some(convention));
                        }
                    }
                    if !is_usual && self.order(&asked[at], field)? == Order::Up {
                        one_way.get_or_insert([first[0].clone(), String::new()]);
                    }
                }
            }
            if one_way.is_some() {
                break;
            }
        }
        Ok(one_way)
    }

    fn order(&mut self, pairs: &Pairs, field: &Field) -> Result<Order, Fault> {
        let Some(page) = self.ask(pairs)?.filter(|page| page.rows.len() > 1) else {
            return Ok(Order::Unchanged);
        };
        if !self.differs(&page, true)? {
            return Ok(Order::Unchanged);
        }
        // In a long list one value may fill the page. Then it must be the least or the greatest.
        let value = field.place.get(&page.rows[0]);
        let is_filled = page.rows.iter().all(|row| field.place.get(row) == value);
        let some_row_is = |order| {
            let mut others = self.rows.iter().filter_map(|row| field.place.get(row));
            others
                .any(|other| value.as_ref().and_then(|value| compare(&other, value)) == Some(order))
        };
        Ok(match [Ordering::Less, Ordering::Greater].map(some_row_is) {
            [false, true] if is_filled => Order::Up,
            [true, false] if is_filled => Order::Down,
            _ => order_of(&page.rows, field),
        })
    }

    fn add_sort(&mut self, convention: &Convention, field: &Field) -> Result<(), Fault> {
        for name in field.names() {
            let [up, down] = convention.each_ref().map(|template| pairs(template, &name));
            let mut seen = [self.order(&up, field)?, self.order(&down, field)?];
            for (seen, (template, asked)) in
                seen.iter_mut().zip(convention.iter().zip([&up, &down]))
            {
                // A server may fall back on some order for a field that it does not sort by.
                let pages = [self.ask(asked)?, self.ask(&pairs(template, UNKNOWN))?];
                if matches!(pages, [Some(a), Some(b)] if self.ids(&a.rows) == self.ids(&b.rows)) {
                    *seen = Order::Unchanged;
                }
            }
            if seen == [Order::Unchanged; 2] {
                continue;
            }
            // The list may be in this order to start with.
            let usual = order_of(&self.first_page, field);
            let mut direction = |pairs: &Pairs, seen: Order, wanted: Order| {
                // If one direction works and the other gives a server error, keep both, so that the
                // checks report the error.
                let is_heeded =
                    seen != Order::Unchanged || usual == wanted || self.ask(pairs)?.is_none();
                let is_known = !pairs.is_empty()
                    && is_heeded
                    && self.accepts(self.list.largest(Params::of(pairs.clone())))?;
                Ok::<_, Fault>(is_known.then(|| pairs.iter().cloned().collect()))
            };
            let directions = (
                direction(&up, seen[0], Order::Up)?,
                direction(&down, seen[1], Order::Down)?,
            );
            let sorted_as_text = field.is_bare
                && self.ask(&up)?.is_some_and(|page| {
                    page.rows
                        .iter()
                        .filter_map(|row| field.place.get(row))
                        .map(|value| text(&value))
                        .is_sorted()
                });
            let (has_field, collated, evidence) = match seen {
                [Order::Up | Order::Unchanged, Order::Down | Order::Unchanged] => {
                    (true, false, "the rows came in this order")
                }
                // The field is the right one, so the other direction is for the checks to judge.
                [Order::Up, _] | [_, Order::Down] => (
                    true,
                    false,
                    "the rows came in this order in one direction only",
                ),
                [Order::Grouped, _] if sorted_as_text => {
                    (true, false, "the numbers came in the order of texts")
                }
                _ if !seen.contains(&Order::Mixed) => (
                    true,
                    true,
                    "equal values came together, in an order of the server's own",
                ),
                _ => (
                    false,
                    false,
                    "it changes the order, but not to that of the field of its name",
                ),
            };
            let sort = Sort {
                field: has_field.then(|| field.place.clone()),
                up: directions.0,
                down: directions.1,
                collated,
                evidence: evidence.to_owned(),
            };
            self.list.description.sorts.push(sort);
            break;
        }
        Ok(())
    }

    /// Finds how to sort by two fields. That is accepted once the second field orders the ties of
    /// the first in a way that the first alone does not.
    fn find_two_sorts(&mut self) -> Result<(), Fault> {
        let description = &self.list.description;
        let field_of = |at: usize| {
            self.fields
                .iter()
                .find(|it| Some(&it.place) == description.sorts[at].field.as_ref())
        };
        let keys =
            Vec::from_iter((0..description.sorts.len()).filter(|&at| {
                description.sorts[at].up.is_some() && !description.sorts[at].collated
            }));
        let keys = Vec::from_iter(
            keys.into_iter()
                .filter_map(|at| Some((at, field_of(at)?.clone()))),
        );
        let pairs = keys.iter().flat_map(|a| keys.iter().map(move |b| (a, b)));
        let is_telling = |((a, first), (b, _)): &(&(usize, Field), &(usize, Field))| {
            a != b && first.distinct * 2 <= self.rows.len()
        };
        for ((a, first), (b, second)) in Vec::from_iter(pairs.filter(is_telling).take(3)) {
            let (up, down) = ([(*a, false), (*b, false)], [(*a, false), (*b, true)]);
            if self.sorts_by(&up[..1], [first, second], false)? {
                continue;
            }
            // If the direction is a separate parameter or word, it may apply to all keys at once.
            let alone = self.list.description.sort_pairs(&up[..1]);
            let is_in_doubt =
                alone.len() > 1 || alone.iter().any(|(_, value)| text(value).contains(','));
            for joining in [Joining::Comma, Joining::Repeat] {
                self.list.description.two_sorts = Some(joining);
                // A server that heeds both keys, but the last one first, is for the checks to report.
                let heeds_both = self.sorts_by(&up, [first, second], false)?
                    || self.sorts_by(&up, [second, first], false)?
                        && !self.sorts_by(&up[1..], [second, first], false)?;
                let is_mixed = |prober: &mut Self| {
                    let against = [(*a, true), (*b, false)];
                    let by_first = prober.ask(&prober.list.description.sort_pairs(&against))?;
                    Ok::<_, Fault>(
                        by_first.is_some_and(|page| order_of(&page.rows, first) == Order::Down)
                            && prober.sorts_by(&down, [first, second], true)?,
                    )
                };
                if heeds_both && (!is_in_doubt || is_mixed(self)?) {
                    return Ok(());
                }
            }
            self.list.description.two_sorts = None;
        }
        Ok(())
    }

    /// Whether `keys` put the rows in the order of the first field, and its ties in that of the second.
    fn sorts_by(
        &mut self,
        keys: &[(usize, bool)],
        [first, second]: [&Field; 2],
        is_second_down: bool,
    ) -> Result<bool, Fault> {
        let wrong = if is_second_down {
            Ordering::Less
        } else {
            Ordering::Greater
        };
        let page = self.ask(&self.list.description.sort_pairs(keys))?;
        Ok(page.is_some_and(|page| {
            let mut ties = page
                .rows
                .chunk_by(|a, b| first.place.get(a) == first.place.get(b));
            order_of(&page.rows, first) == Order::Up
                && ties.all(|ties| is_monotonic(ties, second, wrong))
        }))
    }

    /// Adds sorts that name no field, such as `sort=newest` or a bare `order=desc`. Their order
    /// cannot be checked, but paging under them can.
    fn add_sorts_without_a_field(&mut self) -> Result<(), Fault> {
        let is_a_sort = |name: &str| {
            ["sort", "order"]
                .iter()
                .any(|word| letters(name).contains(word))
        };
        let documented = self.documented.iter().filter(|it| is_a_sort(&it.name));
        let guesses = documented.flat_map(|it| {
            it.values
                .iter()
                .map(|value| vec![(it.name.clone(), value.clone())])
        });
        let (mut added, mut orders) = (0, HashSet::new());
        let reversals = REVERSALS
            .iter()
            .filter(|_| self.list.description.sorts.is_empty());
        for guess in Vec::from_iter(guesses.chain(reversals.map(|it| query(it)))) {
            let up = Some(guess.iter().cloned().collect());
            let is_known = |sort: &Sort| {
                [&sort.up, &sort.down]
                    .into_iter()
                    .flatten()
                    .any(|known| known.get(&guess[0].0) == Some(&guess[0].1))
            };
            if added == MOST_SORTS_WITHOUT_A_FIELD
                || self.list.description.sorts.iter().any(is_known)
            {
                continue;
            }
            if let Some(page) = self.ask(&guess)?
                && self.differs(&page, true)?
                && page.rows.len() == self.first_page.len()
                && orders.insert(self.ids(&page.rows))
            {
                let evidence = "it changes the order".to_owned();
                self.list.description.sorts.push(Sort {
                    up,
                    evidence,
                    ..Sort::default()
                });
                added += 1;
            }
        }
        Ok(())
    }
}

fn pairs(template: &str, field: &str) -> Pairs {
    query(&template.replace("{f}", field))
}

/// Whether no value compares with a later one as `wrong`.
fn is_monotonic(rows: &[Row], field: &Field, wrong: Ordering) -> bool {
    let mut values = Vec::from_iter(rows.iter().filter_map(|row| field.place.get(row)));
    values.dedup();
    (0..values.len()).all(|at| {
        values[at + 1..]
            .iter()
            .all(|later| compare(&values[at], later) != Some(wrong))
    })
}

fn order_of(rows: &[Row], field: &Field) -> Order {
    let mut runs = Vec::from_iter(rows.iter().map(|row| field.place.get(row)));
    runs.dedup();
    match [Ordering::Greater, Ordering::Less].map(|wrong| is_monotonic(rows, field, wrong)) {
        [true, false] => Order::Up,
        [false, true] => Order::Down,
        _ if HashSet::<_>::from_iter(&runs).len() == runs.len() => Order::Grouped,
        _ => Order::Mixed,
    }
}
