//! Finds the page size, and the ways to the next page and back.

use serde_json::Value;

use super::conventions::{AFTER_A_ROW, BEFORE, CURSORS, OFFSETS, PAGES, SIZES};
use super::rows::{self, outside_lists};
use super::{Prober, letters, query};
use crate::api::description::Paging;
use crate::api::list::{Page, Row};
use crate::api::params::{Params, text};
use crate::api::place::{Place, Pointer};
use crate::subject::Fault;

/// The sizes to try for the largest page. More would only make the replies large.
const LARGE_SIZES: [u32; 5] = [100, 50, 25, 20, 10];
/// The sizes to try for a small page, where a server has a smallest.
const SMALL_SIZES: [u32; 3] = [2, 5, 10];
/// How often the paging is looked for, while the list changes during the search.
const TRIES: usize = 6;

impl Prober<'_> {
    pub(super) fn find_paging(&mut self) -> Result<(), Fault> {
        (self.progress)("looking for the paging");
        let plain = (self.list.clone(), self.first_page.clone());
        let mut best = None;
        let names = self.names(SIZES, |it| {
            it.is_a_number
                && ["limit", "size", "perpage", "max"]
                    .iter()
                    .any(|word| letters(&it.name).contains(word))
        });
        'sizes: for small in SMALL_SIZES
            .into_iter()
            .filter(|&small| small == 2 || plain.1.len() > small as usize)
        {
            for name in &names {
                let has_size = self.try_size(name, small)?;
                if has_size {
                    self.find_ways(small)?;
                    if self.list.description.paging.has_a_way() {
                        best = Some((self.list.clone(), self.first_page.clone()));
                        break 'sizes;
                    }
                    best.get_or_insert((self.list.clone(), self.first_page.clone()));
                }
                (self.list, self.first_page) = plain.clone();
            }
            if best.is_some() {
                break;
            }
        }
        match best {
            Some(found) => (self.list, self.first_page) = found,
            None => self.find_ways(plain.1.len() as u32)?,
        }
        self.find_the_end()
    }

    /// Whether `guess` sets the page size. If it does, the description has it.
    fn try_size(&mut self, guess: &str, small: u32) -> Result<bool, Fault> {
        let (name, companion) = guess.split_once('&').unwrap_or((guess, ""));
        if !companion.is_empty() {
            self.add_to_url(&query(companion));
        }
        self.list.description.paging.size = Some(name.to_owned());
        // Some servers wrap their rows only once they are asked for a page.
        let Some(reply) = self.reply(&self.sized(small))? else {
            return Ok(false);
        };
        if let Some(places) = reply.json.as_ref().and_then(rows::places) {
            (self.list.description.rows, self.list.description.columns) = places;
        }
        // A server that is off by one has the parameter all the same.
        let length = |prober: &mut Self, size: u32| {
            let page = prober.page(prober.sized(size))?;
            Ok::<_, Fault>(page.map_or(0, |page| page.rows.len() as u32))
        };
        let first = length(self, small)?;
        if first == 0 || first.abs_diff(small) > 1 || length(self, small + 1)? != first + 1 {
            return Ok(false);
        }
        let documented = self
            .documented
            .iter()
            .find(|it| it.name == name)
            .and_then(|it| it.maximum);
        let mut sizes = Vec::from_iter(
            LARGE_SIZES
                .into_iter()
                .chain(documented.filter(|most| *most < LARGE_SIZES[0])),
        );
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let mut largest = (first + 1, small + 1);
        for size in sizes {
            // A size that is too large may be refused, capped, or replaced by the default.
            let rows = length(self, size)?;
            if rows > largest.0 || rows == largest.0 && size > largest.1 {
                largest = (rows, size);
            }
            if rows >= size
                || rows > 0 && !LARGE_SIZES.contains(&rows) && rows != self.first_page.len() as u32
            {
                break;
            }
        }
        let has_a_smallest =
            small > 2 || length(self, 1)? >= first || !self.accepts(self.sized(1))?;
        let smallest = has_a_smallest.then_some(small);
        let paging = &mut self.list.description.paging;
        (paging.smallest, paging.largest) = (smallest, Some(largest.1));
        self.first_page = self.ask(&[])?.map(|page| page.rows).unwrap_or_default();
        Ok(true)
    }

    fn sized(&self, size: u32) -> Params {
        let mut params = Params::default();
        if self.list.description.paging.size.is_some() {
            self.list.set_size(&mut params, size.into());
        }
        params
    }

    /// Finds the ways to the next page. A write meanwhile could make an offset look like a page
    /// number, so the search starts again if the list has changed.
    fn find_ways(&mut self, small: u32) -> Result<(), Fault> {
        let without_ways = self.list.description.paging.clone();
        for _ in 0..TRIES {
            self.list.description.paging = without_ways.clone();
            let Some(first) = self.page(self.sized(small))? else {
                return Ok(());
            };
            self.find_links(&first)?;
            let by_links = self.list.description.paging.clone();
            self.find_positions(&first)?;
            if !self.list.description.paging.has_a_way() {
                self.find_row_cursor(&first)?;
            }
            let again = self
                .list
                .line()
                .clone()
                .afresh(|| self.page(self.sized(small)))?;
            if again.is_some_and(|again| self.ids(&again.rows) == self.ids(&first.rows))
                && !self.is_changing
            {
                return Ok(());
            }
            // Under writes, only what two searches in a row agree on is believed.
            let found = std::mem::replace(&mut self.list.description.paging, by_links.clone());
            self.list.line().forget();
            if let Some(first) = self.page(self.sized(small))? {
                self.find_positions(&first)?;
            }
            if self.list.description.paging == found && found != by_links {
                return Ok(());
            }
            self.list.description.paging = by_links;
            self.list.line().forget();
            if self.list.description.paging.has_a_way() {
                break;
            }
        }
        Ok(())
    }

    /// The page that is like `first` but for one more parameter.
    fn with(
        &mut self,
        first: &Page,
        name: &str,
        value: impl Into<Value>,
    ) -> Result<Option<Vec<Row>>, Fault> {
        let mut params = first.asked.clone();
        params.add(name, value);
        Ok(self.page(params)?.map(|page| self.ids(&page.rows)))
    }

    fn find_links(&mut self, first: &Page) -> Result<(), Fault> {
        let Some((next, cursor)) = self.way_from(
            first,
            &["next", "cursor", "after", "continuation", "bookmark"],
            CURSORS,
        )?
        else {
            return Ok(());
        };
        let paging = &mut self.list.description.paging;
        (paging.next, paging.cursor) = (Some(next), cursor);
        let Paging { next, cursor, .. } = paging.clone();
        let mut params = first.asked.clone();
        if let Some(value) = self.list.cursor(first, &next, &cursor) {
            self.list.set_cursor(&mut params, &cursor, value);
        }
        let Some(second) = self.page(params)? else {
            return Ok(());
        };
        let names = Vec::from_iter(BEFORE.iter().copied().chain(cursor.as_deref()));
        let previous = self.way_from(
            &Page {
                asked: first.asked.clone(),
                ..second
            },
            &["prev", "before"],
            &names,
        )?;
        let paging = &mut self.list.description.paging;
        (paging.previous, paging.previous_cursor) =
            previous.map_or((None, None), |(place, name)| (Some(place), name));
        Ok(())
    }

    /// Finds a link or a token in `page` under a name that has one of `words`. A link is trusted. A
    /// token must be shown to lead to other rows, as the value of one of `parameters`.
    fn way_from(
        &mut self,
        page: &Page,
        words: &[&str],
        parameters: &[&str],
    ) -> Result<Option<(Place, Option<String>)>, Fault> {
        let is_a_link = |value: &Value| {
            value.as_str().is_some_and(|text| {
                text.contains('?')
                    || text.starts_with("http")
                    || text.starts_with('/') && !text.ends_with('=')
            })
        };
        let mut candidates = self.places_named(page, words);
        candidates.retain(|(_, value)| value.is_string() || value.is_number());
        if let Some((place, _)) = candidates.iter().find(|(_, value)| is_a_link(value)) {
            return Ok(Some((place.clone(), None)));
        }
        let own = self.id_set(&page.rows);
        for (place, token) in candidates {
            let key = place
                .to_string()
                .rsplit(['/', ':'])
                .next()
                .unwrap_or_default()
                .to_owned();
            let mut names = self.names(parameters, |it| {
                ["cursor", "token"]
                    .iter()
                    .any(|word| letters(&it.name).contains(word))
            });
            names.push(key);
            for name in names {
                let rows = self.with(page, &name, token.clone())?.unwrap_or_default();
                // Going back from page 2 should give page 1, but so does a parameter that is
                // ignored. Tell them apart by sending a nonsense value.
                let is_ignored = words[0] == "prev"
                    && self.with(page, &name, super::UNKNOWN)?.as_ref() == Some(&rows)
                    && parameters.last() != Some(&&*name);
                if !rows.is_empty() && rows.iter().all(|id| !own.contains(id)) && !is_ignored {
                    return Ok(Some((place, Some(name))));
                }
            }
        }
        Ok(None)
    }

    /// The links, headers and body fields outside the rows whose names contain one of `words`, in
    /// the order of `words`.
    pub(super) fn places_named(&self, page: &Page, words: &[&str]) -> Vec<(Place, Value)> {
        let mut places = Vec::from_iter(
            ["next", "prev", "previous", "last"]
                .map(|it| (it.to_owned(), Place::Link(it.to_owned()))),
        );
        places.extend(
            page.reply
                .headers
                .keys()
                .map(|name| (name.to_string(), Place::Header(name.to_string()))),
        );
        for (place, value) in outside_lists(page.json()) {
            let keys = place.keys();
            let is_generic = keys
                .last()
                .is_some_and(|key| ["href", "url", "uri", "link", "value"].contains(&&**key));
            let name = keys[keys.len().saturating_sub(1 + usize::from(is_generic))..].concat();
            let links = value
                .as_array()
                .filter(|_| place != self.list.description.rows);
            for relation in links
                .into_iter()
                .flatten()
                .filter_map(|link| link.get("rel"))
            {
                let link: Pointer = place
                    .child(&format!("rel={}", text(relation)))
                    .child("href");
                places.push((text(relation), Place::Body(link)));
            }
            places.push((name, Place::Body(place)));
        }
        let is_another_way = |name: &str, word: &str| {
            word == "cursor"
                && ["prev", "start", "before", "current"]
                    .iter()
                    .any(|it| name.contains(it))
        };
        let named = words.iter().flat_map(|word| {
            places.iter().filter(move |(name, _)| {
                letters(name).contains(word) && !is_another_way(&letters(name), word)
            })
        });
        named
            .filter_map(|(_, place)| Some((place.clone(), place.get(&page.reply)?)))
            .collect()
    }

    /// An offset and a page number are told apart by what they do.
    fn find_positions(&mut self, first: &Page) -> Result<(), Fault> {
        let own = self.ids(&first.rows);
        let paging = self.list.description.paging.clone();
        let mut names = self.names(&[OFFSETS, PAGES].concat(), |it| {
            it.is_a_number
                && ["offset", "skip", "page"]
                    .iter()
                    .any(|word| letters(&it.name).contains(word))
        });
        names.retain(|name| Some(name) != paging.size.as_ref());
        // If the server gives a link to the next page, try only the parameters in that link, and
        // the two commonest names.
        if let Some(link) = self
            .list
            .cursor(first, &paging.next, &None)
            .filter(|_| paging.cursor.is_none())
        {
            let link = url::Url::parse(&text(&link)).ok();
            names.retain(|name| {
                link.iter()
                    .any(|link| link.query_pairs().any(|(own, _)| own == *name))
                    || ["offset", "page"].contains(&&**name) && self.ignores_unknown
            });
        }
        let moved_by = |rows: &Option<Vec<Row>>| {
            let start = rows.as_ref()?.first()?;
            Some(own.iter().position(|id| id == start).unwrap_or(usize::MAX))
        };
        for name in names {
            let at_two = self.with(first, &name, 2)?;
            if moved_by(&at_two).is_none_or(|rows| rows == 0) {
                continue;
            }
            let at_one = self.with(first, &name, 1)?;
            let is_an_index = letters(&name).contains("start") || name == "from";
            let is_new =
                |rows: &Option<Vec<Row>>| rows.iter().flatten().all(|id| !own.contains(id));
            let paging = &mut self.list.description.paging;
            match (moved_by(&at_one), moved_by(&at_two)) {
                (Some(1), _) if paging.offset.is_none() => paging.offset = Some(name),
                (Some(0), Some(1)) if paging.offset.is_none() && OFFSETS.contains(&&*name) => {
                    (paging.offset, paging.first_offset) = (Some(name), is_an_index.then_some(1))
                }
                (Some(0), _) if paging.page.is_none() => paging.page = Some(name),
                (Some(usize::MAX), _)
                    if paging.page.is_none()
                        && is_new(&at_one)
                        && at_one != at_two
                        && !OFFSETS.contains(&&*name) =>
                {
                    (paging.page, paging.first_page) = (Some(name), Some(0))
                }
                // If the order changes between requests, the rows cannot show an offset. Go by the
                // name, and check that a huge offset gives no rows.
                (Some(_), _)
                    if paging.offset.is_none() && !is_an_index && OFFSETS.contains(&&*name) =>
                {
                    let beyond = self.with(first, &name, i32::MAX)?;
                    self.list.description.paging.offset =
                        beyond.is_none_or(|rows| rows.is_empty()).then_some(name);
                }
                _ => {}
            }
        }
        // If the cursor's parameter is also the offset or the page number, describe it only as a
        // cursor.
        let paging = &mut self.list.description.paging;
        if paging.cursor.is_some()
            && [&paging.offset, &paging.page].contains(&&paging.cursor)
            && paging.previous.is_none()
        {
            (
                paging.offset,
                paging.page,
                paging.first_offset,
                paging.first_page,
            ) = (None, None, None, None);
        }
        Ok(())
    }

    fn find_row_cursor(&mut self, first: &Page) -> Result<(), Fault> {
        let last = self.list.description.rows.child("-");
        let id = self
            .list
            .description
            .id
            .keys()
            .iter()
            .fold(last.clone(), |place, key| place.child(key));
        let (own, order) = (self.ids(&first.rows), self.ids(&self.first_page));
        for place in [
            last.child("cursor"),
            last.child("_cursor"),
            last.child("paging_token"),
            id,
        ] {
            let Some(token) = place.get(first.json()).filter(|it| !it.is_object()) else {
                continue;
            };
            for name in self.names(AFTER_A_ROW, |it| letters(&it.name).contains("after")) {
                let rows = self
                    .with(first, &name, token.clone().into_owned())?
                    .unwrap_or_default();
                if !rows.is_empty() && order.get(own.len()) == rows.first() {
                    let paging = &mut self.list.description.paging;
                    (paging.next, paging.cursor) = (Some(Place::Body(place)), Some(name));
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Finds how a page says that it is the last.
    fn find_the_end(&mut self) -> Result<(), Fault> {
        let paging = self.list.description.paging.clone();
        let (Some(small), Some(large)) = (
            self.page(self.sized(paging.smallest.unwrap_or(2)))?,
            self.ask(&[])?,
        ) else {
            return Ok(());
        };
        let mut flags = self.places_named(&small, &["more", "hasnext", "truncated"]);
        flags.retain(|(_, flag)| *flag == true || *flag == "true");
        self.list.description.paging.more = flags.into_iter().next().map(|(place, _)| place);
        let Some(next) = self.list.cursor(&large, &paging.next, &paging.cursor) else {
            return Ok(());
        };
        let mut params = self.list.largest(Params::default());
        self.list.set_cursor(&mut params, &paging.cursor, next);
        if let Some(second) = self.page(params)? {
            let goes_on = self
                .list
                .cursor(&second, &paging.next, &paging.cursor)
                .is_some();
            self.list.description.paging.ends_empty = second.rows.is_empty() && goes_on;
        }
        Ok(())
    }
}
