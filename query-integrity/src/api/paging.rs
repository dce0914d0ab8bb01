//! How a described list is asked for a page, and how a page says what follows.

use super::list::{List, Page, Row};
use super::params::{Params, text};
use super::place::Place;

impl List {
    pub(super) fn set_size(&self, params: &mut Params, size: u64) {
        params.size = Some(size);
        (self.description.paging.size.iter()).for_each(|name| params.add(name, size));
    }

    pub(super) fn set_offset(&self, params: &mut Params, rows_before: u64) {
        let paging = &self.description.paging;
        set_position(
            params,
            &paging.offset,
            paging.first_offset.unwrap_or(0),
            rows_before,
        );
    }

    pub(super) fn set_page(&self, params: &mut Params, pages_before: u64) {
        let paging = &self.description.paging;
        set_position(
            params,
            &paging.page,
            paging.first_page.unwrap_or(1),
            pages_before,
        );
    }

    /// The cursor that `page` has at `place`: a value for `parameter` if there is one, and
    /// otherwise a link.
    pub(super) fn cursor(
        &self,
        page: &Page,
        place: &Option<Place>,
        parameter: &Option<String>,
    ) -> Option<Row> {
        let cursor = place
            .as_ref()?
            .get(&page.reply)
            .filter(|cursor| *cursor != false)?;
        Some(Row(match parameter {
            Some(_) => cursor,
            None => self.link(&page.reply, &text(&cursor))?.into(),
        }))
    }

    pub(super) fn set_cursor(&self, params: &mut Params, parameter: &Option<String>, cursor: Row) {
        params.is_a_later_page = true;
        match parameter {
            Some(name) => params.add(name, cursor.0),
            None => params.link = Some(text(&cursor)),
        }
    }

    /// How many pages there are, if the link at `place` leads to the last by its number.
    pub(super) fn pages_up_to(&self, place: &Place, page: &Page) -> Option<i64> {
        let paging = &self.description.paging;
        let link = page
            .reply
            .url
            .join(place.get(&page.reply)?.as_str()?)
            .ok()?;
        let (_, number) = link
            .query_pairs()
            .find(|(name, _)| Some(&**name) == paging.page.as_deref())?;
        Some(number.parse::<i32>().ok()? as i64 + 1 - i64::from(paging.first_page.unwrap_or(1)))
    }

    /// Whether another page follows, if this one says.
    pub(super) fn has_more(&self, page: &Page) -> Option<bool> {
        let (paging, rows) = (&self.description.paging, page.rows.len());
        let total = (self.description.total.as_ref()).and_then(|total| total.number(&page.reply));
        let is_all = !page.asked.is_a_later_page
            && total == Some(rows as i64)
            && page.asked.size.is_some_and(|size| size > rows as u64);
        if paging.whole
            || is_all
            || !page.reply.status.is_success()
            || paging.ends_empty && rows == 0
        {
            return Some(false);
        }
        let more = paging.more.as_ref()?.get(&page.reply);
        Some(more.is_some_and(|more| ["true", "1", "yes"].contains(&&*text(&more).to_lowercase())))
    }
}

/// Sets an offset or a page number, except for the first page, which a real client asks for without
/// one.
fn set_position(params: &mut Params, parameter: &Option<String>, first: u32, before: u64) {
    if let (Some(name), 1..) = (parameter, before) {
        params.is_a_later_page = true;
        params.add(name, before + u64::from(first));
    }
}
