//! Every page size gives the same rows, with the same contents, in the same order of keys, and ends.
//! Paging backwards gives the same pages. A cursor keeps its place when there is a write between two
//! pages.

use super::check::{Check, Query};
use super::definition::{Definition, Draw, DrawInput, Given};
use super::law::Law;
use crate::subject::{Abilities, Fault, InputKind, Options, PageSize};

/// How often, in percent, there are writes between two pages.
const INTERRUPTED: usize = 50;
/// The writes know nothing of the rows on the page, so it takes several for one to hit them.
const WRITES_BETWEEN_PAGES: usize = 12;

pub(super) struct Pages;

impl Definition for Pages {
    fn lacks(&self, abilities: &Abilities) -> Option<&'static str> {
        let can_page = abilities
            .list()
            .is_some_and(|list| list.limit.is_some() && list.pagings > 0);
        (!can_page).then_some("a way to page: add `.limit(..)` to an `Endpoint`, with `.offset(..)`, `.cursor(..)` or `.page_number(..)`")
    }

    fn takes_whole_lists(&self) -> bool {
        true
    }

    fn options(&self, draw: &mut Draw, input: &mut DrawInput) -> Result<Options, Fault> {
        // Writes between pages need a sort key, to tell a row that a write has moved from one that
        // the cursor lost. They also need a store that shows writes at once.
        let Abilities {
            has_writes, settle, ..
        } = draw.abilities;
        let may_interrupt = *has_writes
            && settle.is_none()
            && draw
                .abilities
                .list()
                .is_some_and(|list| list.has_stable_cursor && list.has_sorts);
        if !(may_interrupt && draw.dice.percent(INTERRUPTED)) {
            return draw.list_options(input, false, true);
        }
        Ok(Options {
            page_size: PageSize::Rows(*draw.dice.pick(&[1, 1, 2, 3])),
            writes: (0..WRITES_BETWEEN_PAGES)
                .map(|_| input(InputKind::Write))
                .collect::<Result<_, _>>()?,
            pages_before_writes: *draw.dice.pick(&[0, 0, 0, 1]),
            ..draw.list_options(input, true, false)?.whole()
        })
    }

    fn checks(
        &self,
        &Given {
            operands, options, ..
        }: &Given,
    ) -> Vec<Check> {
        let whole = |role| Query::new(role, operands[0].clone()).with(options.whole());
        let paged = whole("A in pages").with(options.clone());
        vec![match options.writes.is_empty() {
            true => Check::new(Law::Paged, [whole("A"), paged]),
            false => Check::new(
                Law::PagedAcrossWrites,
                [whole("A before"), paged, whole("A after")],
            ),
        }]
    }

    fn later_checks(&self, given: &Given) -> Vec<Check> {
        let query = |role, is_backwards| {
            Query::new(role, given.operands[0].clone()).with(Options {
                page_size: given.options.page_size,
                is_backwards,
                ..given.options.whole()
            })
        };
        let queries = [query("A in pages", false), query("A backwards", true)];
        let has_previous = given.abilities.list().is_some_and(|list| list.has_previous);
        Vec::from_iter(has_previous.then(|| Check::new(Law::Backwards, queries)))
    }
}
