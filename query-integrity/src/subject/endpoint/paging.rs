//! The methods of an [`Endpoint`] that describe its paging.

use std::fmt::Debug;
use std::rc::Rc;

use super::Endpoint;
use super::describe::set_input;
use super::parts::Way;
use super::stages::{List, PageSizes, Position};
use crate::subject::Input;

impl<S, Mode, P: 'static, Page: 'static, Row: 'static, Id, C: Clone + 'static, Last>
    Endpoint<S, Mode, List<S, P, Page, Row, Id, C, Last>>
{
    /// The largest page size, or a range such as `10..=100` if there is a smallest too, and how to
    /// set it. If no way to get the next page is described, a full page is taken to be an
    /// incomplete result.
    pub fn limit<N: Position>(
        mut self,
        sizes: impl PageSizes,
        set: impl Fn(&mut P, N) + 'static,
    ) -> Self {
        self.stage.parts.paging.limit = Some((
            sizes.range(),
            Box::new(move |params, size| set(params, N::from_count(size))),
        ));
        self
    }

    /// Paging by offset: how to set the number of rows to skip. An empty page ends the list.
    pub fn offset<N: Position>(mut self, set: impl Fn(&mut P, N) + 'static) -> Self {
        self.stage
            .parts
            .paging
            .ways
            .push(Way::Offset(Box::new(move |params, rows| {
                set(params, N::from_count(rows))
            })));
        self
    }

    /// The number of the first page, and how to ask for a page by its number. The list ends with an
    /// empty page.
    pub fn page_number<N: Position>(
        mut self,
        first: u32,
        set: impl Fn(&mut P, N) + 'static,
    ) -> Self {
        self.stage
            .parts
            .paging
            .ways
            .push(Way::Number(Box::new(move |params, before| {
                set(params, N::from_count(before + u64::from(first)))
            })));
        self
    }

    /// Paging by cursor: `next` reads the cursor of the next page from a page, and `set` puts it in
    /// a request. A write between two pages must not make the cursor skip or repeat a row that the
    /// write did not move.
    pub fn cursor<T: Clone + Debug + 'static>(
        self,
        next: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
    ) -> Self {
        self.add_cursor(next, set, false)
    }

    /// Like [`cursor`](Self::cursor), for a cursor that only encodes an offset. A write between two
    /// pages may then make it skip or repeat rows.
    pub fn offset_cursor<T: Clone + Debug + 'static>(
        self,
        next: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
    ) -> Self {
        self.add_cursor(next, set, true)
    }

    fn add_cursor<T: Clone + Debug + 'static>(
        mut self,
        next: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
        is_offset: bool,
    ) -> Self {
        let next = Box::new(move |page: &Page| next(page).map(|cursor| Rc::new(cursor) as Input));
        self.stage.parts.paging.ways.insert(
            0,
            Way::Cursor {
                next,
                set: set_input(set),
                is_offset,
            },
        );
        self
    }

    /// Paging backwards: `previous` reads the cursor of the previous page from a page, and `set`
    /// puts it in a request. `pages` then also goes from the last page back to the first, and must
    /// get the same rows in the same order.
    pub fn previous<T: Clone + Debug + 'static>(
        mut self,
        previous: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
    ) -> Self {
        let read = move |page: &Page| previous(page).map(|cursor| Rc::new(cursor) as Input);
        self.stage.parts.paging.previous = Some((Box::new(read), set_input(set)));
        self
    }

    /// Reads from a page whether another page follows. The test then never asks for a page after
    /// the last, which some servers answer with an error or with the last page again.
    pub fn has_more(mut self, has_more: impl Fn(&Page) -> bool + 'static) -> Self {
        self.stage.parts.paging.has_more = Some(Box::new(move |page| Some(has_more(page))));
        self
    }

    /// Like `has_more`, for a server whose paging was only guessed. The closure returns `None` if a
    /// page does not say. When paging by offset or by number, a page that only repeats earlier rows
    /// also ends the list.
    pub(crate) fn may_have_more(
        mut self,
        has_more: impl Fn(&Page) -> Option<bool> + 'static,
    ) -> Self {
        let paging = &mut self.stage.parts.paging;
        paging.has_more = Some(Box::new(has_more));
        paging.may_repeat_a_page = true;
        self
    }

    /// For a server that returns only the first `rows` rows of a list when paging by offset or by
    /// page number. The test asks for none beyond them, and takes a list of that length to be
    /// incomplete.
    pub fn deepest_offset(mut self, rows: u64) -> Self {
        self.stage.parts.paging.deepest_offset = rows;
        self
    }

    /// Saves requests: a list is fetched either at the largest page size, or in at most `pages`
    /// pages of `size` rows. A size of 0 means that no page size is sent.
    pub(crate) fn small_pages(mut self, size: u32, pages: usize) -> Self {
        self.stage.parts.paging.small_pages = Some((size, pages));
        self
    }

    /// The most pages to fetch of one list; 100 by default. A list with more is taken to be
    /// incomplete.
    pub fn most_pages(mut self, pages: usize) -> Self {
        self.stage.parts.paging.most_pages = pages;
        self
    }
}
