//! Finds the number of rows in a reply, or in the reply to a request of its own.

use super::conventions::{ASKS_FOR_A_TOTAL, PAGE_COUNTS, TOTALS};
use super::{Prober, letters};
use crate::api::description::Count;
use crate::api::list::{List, Page};
use crate::api::params::Params;
use crate::api::place::Place;
use crate::subject::Fault;

impl Prober<'_> {
    pub(super) fn find_total(&mut self) -> Result<(), Fault> {
        let mut small = Params::default();
        self.list.set_size(
            &mut small,
            self.list.description.paging.smallest.unwrap_or(2).into(),
        );
        self.find_page_counts(&small)?;
        let asks = ASKS_FOR_A_TOTAL
            .iter()
            .map(|(name, value)| Some((name.to_string(), (*value).into())));
        for ask in [None].into_iter().chain(asks) {
            let params = Params::of(ask.iter().cloned().chain(small.pairs.clone()));
            let Some(page) = self.page(params)?.filter(|page| !page.rows.is_empty()) else {
                continue;
            };
            if let Some(total) = self.total_in(&page) {
                let is_all = total.number(&page.reply) == Some(self.rows.len() as i64);
                ask.inspect(|ask| self.add_to_url(std::slice::from_ref(ask)));
                let description = &mut self.list.description;
                description.total = Some(total);
                description.paging.whole = is_all && description.paging == Default::default();
                self.is_whole |= description.paging.whole;
                return Ok(());
            }
        }
        // PostgREST counts only if a header asks it to.
        let mut counting = self.list.description.clone();
        counting
            .headers
            .entry("Prefer".to_owned())
            .or_insert("count=exact".to_owned());
        let counting = List::new(counting, self.list.line().clone()).map_err(Fault::Lost)?;
        let plain = std::mem::replace(&mut self.list, counting);
        match self.page(small)?.and_then(|page| self.total_in(&page)) {
            Some(total) => {
                self.list.description.total = Some(total);
                return Ok(());
            }
            None => self.list = plain,
        }
        let mut request = self.list.request("", &Params::default());
        request.method = "HEAD".to_owned();
        let reply = match self.list.line().read(&request, true) {
            Err(fault) if fault.is_skipped() => return Ok(()),
            reply => reply?,
        };
        let page = Page {
            reply,
            rows: Default::default(),
            asked: Params::default(),
        };
        self.list.description.count = (self
            .total_in(&page)
            .filter(|_| page.reply.status.is_success()))
        .map(|total| Count {
            method: Some(request.method),
            path: None,
            total,
        });
        Ok(())
    }

    fn find_page_counts(&mut self, small: &Params) -> Result<(), Fault> {
        let Some(page) = self
            .page(small.clone())?
            .filter(|_| self.list.description.paging.has_a_way())
        else {
            return Ok(());
        };
        let is_a_count = |place: &Place| {
            PAGE_COUNTS.contains(&&*name_of(place)) && place.number(&page.reply) > Some(0)
        };
        let find = |word, is_wanted: &dyn Fn(&Place) -> bool| {
            self.places_named(&page, &[word])
                .into_iter()
                .map(|it| it.0)
                .find(is_wanted)
        };
        let found = (
            find("page", &is_a_count),
            find("last", &|place| {
                self.list.pages_up_to(place, &page).is_some()
            }),
        );
        (
            self.list.description.paging.pages,
            self.list.description.paging.last,
        ) = found;
        Ok(())
    }

    /// The place of the total in `page`. A number under a usual name is taken even if it is wrong,
    /// so that the checks report it, unless it is just the length of the page. Under any other name
    /// it must equal the number of rows.
    fn total_in(&self, page: &Page) -> Option<Place> {
        let rows = self.rows.len() as i64;
        let is_paged = page.rows.len() < self.rows.len();
        let rank = |place: &Place| {
            let number = place.number(&page.reply)?;
            let name = name_of(place);
            let usual = TOTALS.iter().position(|it| *it == name);
            let is_right = self.is_whole && number == rows;
            let is_the_length =
                number == page.rows.len() as i64 && (is_paged || !name.contains("total"));
            let is_something_else = [
                "page", "length", "estimat", "limit", "size", "offset", "last",
            ]
            .iter()
            .any(|it| name.contains(it));
            let is_fit =
                usual.is_some() && number > 0 || is_right && is_paged && !is_something_else;
            (is_fit && !is_the_length).then_some((!is_right, usual.unwrap_or(TOTALS.len())))
        };
        let places = self
            .places_named(page, &[""])
            .into_iter()
            .map(|(place, _)| place);
        places
            .filter(|place| rank(place).is_some())
            .min_by_key(rank)
    }
}

fn name_of(place: &Place) -> String {
    letters(
        place
            .to_string()
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default(),
    )
}
