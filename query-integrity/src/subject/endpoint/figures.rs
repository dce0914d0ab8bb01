//! Reads the totals, sums and facets of a list's pages, and works out what they should be.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;

use super::call::Call;
use super::parts::{Facet, Way};
use super::walk::{Client, Walk, hash};
use crate::subject::listing::{Ending, Figure, Number, Whence};
use crate::subject::{Ask, Fault, Input, PageSize};

const ROWS_BEYOND_THE_END: u64 = 3;
const CHOOSING_FINDS: &str = "the number of rows that choosing it finds";

impl<S: 'static, P: 'static, Page: 'static, Row, Id: Hash> Client<'_, S, P, Page, Row, Id> {
    pub(super) async fn figures(
        &mut self,
        call: &Call,
        walk: &Walk<Page, Id>,
    ) -> Result<Vec<Figure>, Fault> {
        let (parts, mut figures) = (self.parts, Vec::new());
        let is_recounted = call.ask == Ask::Recount && walk.end == Ending::Complete;
        let beyond = match is_recounted {
            true => self.beyond_the_end(call, walk.ids.len() as u64).await?,
            false => None,
        };
        let mut add = |name: &Rc<str>,
                       said: &dyn Fn(&Page) -> Option<Number>,
                       due: &dyn Fn(Number) -> (Number, &'static str)| {
            for (page, said) in (1..)
                .map(Whence::Page)
                .zip(&walk.pages)
                .chain(beyond.iter().map(|(whence, page)| (*whence, page)))
                .filter_map(|(number, page)| Some((number, said(page)?)))
            {
                figures.push(Figure {
                    name: name.clone(),
                    page,
                    said: Some(said),
                    due: is_recounted
                        .then(|| due(said))
                        .map(|(due, why)| (due, why.into())),
                });
            }
        };
        let rows = walk.ids.len() as i128;
        for total in &parts.totals {
            // A server that has a cap may still count on beyond it.
            let due = |said| match said {
                Number::Whole(said) if (total.cap.into()..=rows).contains(&said) => {
                    (Number::Whole(said), "")
                }
                _ if rows > total.cap.into() => (Number::Whole(total.cap.into()), "its cap"),
                _ => (Number::Whole(rows), "the number of rows"),
            };
            add(&"the total".into(), &total.said, &due);
        }
        // An empty list may have no page or one.
        let has_rows = |page: &&Page| !(parts.items)(page).is_empty();
        let pages = Number::Whole(walk.pages.iter().filter(has_rows).count() as i128);
        for (name, said) in parts.page_counts.iter().filter(|_| rows > 0) {
            let said = |page: &Page| said(page).filter(|_| has_rows(&page));
            add(name, &said, &|_| (pages, "the number of pages with rows"));
        }
        for sum in &parts.sums {
            let rows = walk.pages.iter().flat_map(|page| (parts.items)(page));
            let due = Number::sum(&Vec::from_iter(rows.filter_map(&sum.term)));
            add(
                &format!("the sum of {}", sum.name).into(),
                &sum.said,
                &|_| (due, "the sum over the rows"),
            );
        }
        for facet in &parts.facets {
            figures.extend(self.facet(facet, call, walk).await?);
        }
        Ok(figures)
    }

    /// Fetches a page at an offset past the last row, as an old bookmark would, to check its totals
    /// too. A correct server may refuse the request, so an error is no failure.
    async fn beyond_the_end(
        &mut self,
        call: &Call,
        rows: u64,
    ) -> Result<Option<(Whence, Page)>, Fault> {
        let (paging, offset) = (&self.parts.paging, rows + ROWS_BEYOND_THE_END);
        let (Some(Way::Offset(set_offset)), Some((sizes, set_size))) =
            (paging.ways.get(call.way), &paging.limit)
        else {
            return Ok(None);
        };
        let mut params = self.parts.params(call);
        let size = u64::from(self.parts.page_size(call).unwrap_or(*sizes.end()));
        if paging.has_more.is_some() || offset + size > paging.deepest_offset {
            return Ok(None);
        }
        set_size(&mut params, size);
        set_offset(&mut params, offset);
        match self.fetch(call, params).await {
            Err(hang @ Fault::Hung(_)) => Err(hang),
            page => Ok(page.ok().map(|page| (Whence::BeyondTheEnd(offset), page))),
        }
    }

    async fn facet(
        &mut self,
        facet: &Facet<P, Page>,
        call: &Call,
        walk: &Walk<Page, Id>,
    ) -> Result<Vec<Figure>, Fault> {
        // Values are compared by their `Debug` text, so their type needs no other trait.
        let text = |value: &Input| format!("{value:?}");
        let said: Vec<_> = walk.pages.iter().map(&facet.said).collect();
        let mut values: BTreeMap<_, _> = said
            .iter()
            .flatten()
            .map(|(value, _)| (text(value), value))
            .collect();
        let listed: HashSet<_> = values.keys().cloned().collect();

        // The rows that choosing each value finds.
        let (mut found, mut requests) = (BTreeMap::new(), BTreeMap::new());
        if call.ask == Ask::Recount && (walk.end == Ending::Complete || !facet.heeds_own_filter) {
            values.extend(facet.known_values.iter().map(|value| (text(value), value)));
            let mut wider = Call {
                ask: Ask::Ids,
                sort: None,
                descending: false,
                way: 0,
                page_size: PageSize::Largest,
                ..call.clone()
            };
            wider
                .filters
                .plain
                .retain(|param| param.conditions[0].name != facet.name);
            let own: HashSet<_> = walk
                .ids
                .iter()
                .filter(|_| facet.heeds_own_filter)
                .map(hash)
                .collect();
            for (name, value) in &values {
                let chosen = self
                    .walk(&wider, &|params| (facet.choose)(params, value))
                    .await?;
                requests.extend(
                    chosen
                        .requests
                        .first()
                        .map(|it| (name, format!(":\n  {}", it.text))),
                );
                let rows = chosen
                    .ids
                    .iter()
                    .map(hash)
                    .filter(|row| !facet.heeds_own_filter || own.contains(row));
                found
                    .extend((chosen.end == Ending::Complete).then(|| (name, Vec::from_iter(rows))));
            }
        }
        // A filter may have values that no facet would list, such as two labels at once. So a value
        // is only missed if it has a row which no listed value has.
        let covered = listed
            .iter()
            .map(|name| found.get(name))
            .collect::<Option<Vec<_>>>();
        let covered: Option<HashSet<_>> =
            covered.map(|lists| lists.into_iter().flatten().collect());
        let is_missed = |name: &String| {
            listed.contains(name)
                || covered
                    .as_ref()
                    .is_some_and(|covered| found[name].iter().any(|row| !covered.contains(row)))
        };

        let mut figures = Vec::new();
        // Only the first page need have facets.
        for (page, counts) in (1..)
            .zip(&said)
            .filter(|(page, counts)| *page == 1 || !counts.is_empty())
        {
            let counts: BTreeMap<_, _> = counts
                .iter()
                .map(|(value, count)| (text(value), *count))
                .collect();
            for name in values.keys() {
                let (said, rows) = (counts.get(name).copied().flatten(), found.get(name));
                let due = rows.filter(|_| is_missed(name)).map(|rows| {
                    let request = requests.get(name).map_or("", String::as_str);
                    (
                        Number::Whole(rows.len() as i128),
                        format!("{CHOOSING_FINDS}{request}").into(),
                    )
                });
                if said.is_some() || due.is_some() {
                    figures.push(Figure {
                        name: format!("the facet {}={name}", facet.name).into(),
                        page: Whence::Page(page),
                        said,
                        due,
                    });
                }
            }
        }
        Ok(figures)
    }
}
