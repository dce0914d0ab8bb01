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
    /// set it. With no way to the next page, a full page counts as cut off.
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

    /// How to skip rows. The list ends with an empty page.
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

    /// Where a page has the cursor for the next one, and how to send it. A write between two pages
    /// must not make it skip or repeat a row that the write leaves in its place.
    pub fn cursor<T: Clone + Debug + 'static>(
        self,
        next: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
    ) -> Self {
        self.add_cursor(next, set, false)
    }

    /// Like [`cursor`](Self::cursor), for one that is an offset underneath, so that writes may shift it.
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

    /// Where a page has the cursor for the one before it, and how to send that. `pages` then also
    /// goes from the last page back to the first, and must get the same rows in the same order.
    pub fn previous<T: Clone + Debug + 'static>(
        mut self,
        previous: impl Fn(&Page) -> Option<T> + 'static,
        set: impl Fn(&mut P, T) + 'static,
    ) -> Self {
        let read = move |page: &Page| previous(page).map(|cursor| Rc::new(cursor) as Input);
        self.stage.parts.paging.previous = Some((Box::new(read), set_input(set)));
        self
    }

    /// Whether a page says that another follows. No page beyond the last is then asked for, which
    /// some servers answer with an error or with the last page again.
    pub fn has_more(mut self, has_more: impl Fn(&Page) -> bool + 'static) -> Self {
        self.stage.parts.paging.has_more = Some(Box::new(move |page| Some(has_more(page))));
        self
    }

    /// For a server of which little is known. A page may not say whether another follows, and then
    /// an earlier page that comes again, by offset or by number, is the end too.
    pub(crate) fn may_have_more(
        mut self,
        has_more: impl Fn(&Page) -> Option<bool> + 'static,
    ) -> Self {
        let paging = &mut self.stage.parts.paging;
        paging.has_more = Some(Box::new(has_more));
        paging.may_repeat_a_page = true;
        self
    }

    /// The server gives no rows beyond this many, by offset or by page number. A list that reaches
    /// them counts as cut off.
    pub fn deepest_offset(mut self, rows: u64) -> Self {
        self.stage.parts.paging.deepest_offset = rows;
        self
    }

    /// For a server whose requests are counted: a list comes either in its largest pages, or in at
    /// most `pages` of this `size`. A size of 0 is left unsaid.
    pub(crate) fn small_pages(mut self, size: u32, pages: usize) -> Self {
        self.stage.parts.paging.small_pages = Some((size, pages));
        self
    }

    /// After how many pages a list counts as cut off; 100 by default.
    pub fn most_pages(mut self, pages: usize) -> Self {
        self.stage.parts.paging.most_pages = pages;
        self
    }
}
