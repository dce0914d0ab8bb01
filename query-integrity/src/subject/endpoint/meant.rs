//! Answers that the server cannot be asked for, which we compute by filtering a wider list: the
//! rows that `.means` accepts, and the rows on which a filter is unknown because of a null.

use std::collections::HashSet;
use std::hash::Hash;

use super::call::{Call, Filters, Param, joined};
use super::parts::Parts;
use super::walk::{Client, Walk, hash};
use crate::expr::Op;
use crate::subject::{Ask, Ending, Fault, Input};

impl<S: 'static, P: 'static, Page: 'static, Row, Id: Hash> Client<'_, S, P, Page, Row, Id> {
    /// For each row of `walk`, whether the answer has it. `None` if the call is for all of them.
    pub(super) async fn pick(
        &mut self,
        call: &Call,
        walk: &mut Walk<Page, Id>,
    ) -> Result<Option<Vec<bool>>, Fault> {
        Ok(match &call.neither {
            Some(sides) => Some(self.nulls(call, sides, walk).await?),
            None if call.ask == Ask::Meant => Some(self.meant(call, walk).await?),
            None => None,
        })
    }

    /// For each row of `walk`, whether `.means` accepts it.
    ///
    /// The wider list may be cut off, or `.means` may leave a row undecided. The server's own
    /// filtered answer is then added to `walk`, and decides those rows. A row that it misses goes
    /// unnoticed, but a row that `.means` rejects is still caught.
    async fn meant(&mut self, call: &Call, walk: &mut Walk<Page, Id>) -> Result<Vec<bool>, Fault> {
        let parts = self.parts;
        let truths = |pages: &[Page]| {
            let rows = pages.iter().flat_map(|page| (parts.items)(page));
            Vec::from_iter(rows.map(|row| parts.means(&call.meant, row)))
        };
        let in_the_list = truths(&walk.pages);
        let mut kept = Vec::from_iter(in_the_list.iter().map(|truth| *truth == Some(true)));
        // Not done for generated data, which is small. An extra query there would also change the
        // cases that regression files refer to.
        let has_unseen_rows = walk.end == Ending::CutOff && self.system.data.is_none();
        if has_unseen_rows || in_the_list.contains(&None) {
            let found = self.walk(&call.as_sent(), &|_| ()).await?;
            let may_be_found = |truth: Option<bool>| truth.is_none_or(|it| it && has_unseen_rows);
            kept.extend(truths(&found.pages).into_iter().map(may_be_found));
            walk.pages.extend(found.pages);
            walk.ids.extend(found.ids);
            if has_unseen_rows {
                walk.end = Ending::Complete;
            }
        }
        let mut seen = HashSet::new();
        for (is_kept, id) in kept.iter_mut().zip(&walk.ids) {
            *is_kept = *is_kept && seen.insert(hash(id));
        }
        Ok(kept)
    }

    /// The rows with a null that neither of `sides` finds.
    async fn nulls(
        &mut self,
        call: &Call,
        sides: &[Filters; 2],
        walk: &mut Walk<Page, Id>,
    ) -> Result<Vec<bool>, Fault> {
        let (parts, conditions) = (self.parts, sides[0].conditions());
        let is_null = |row: &Row| {
            conditions.iter().any(|condition| {
                let is_null = parts.filters[condition.filter].is_null.as_ref();
                is_null.is_some_and(|is_null| is_null(row, &condition.value))
            })
        };
        let rows = walk.pages.iter().flat_map(|page| (parts.items)(page));
        let mut kept = Vec::from_iter(rows.map(is_null));
        for side in sides {
            if !kept.contains(&true) {
                break;
            }
            let found = self.walk(&call.with(side.clone()), &|_| ()).await?;
            let ids: HashSet<_> = found.ids.iter().map(hash).collect();
            for (is_kept, id) in kept.iter_mut().zip(&walk.ids) {
                *is_kept &= found.end == Ending::Complete && !ids.contains(&hash(id));
            }
            if found.end != Ending::Complete {
                walk.end = Ending::CutOff;
            }
        }
        Ok(kept)
    }
}

impl<P, Page, Row, Id> Parts<P, Page, Row, Id> {
    /// Whether `.means` accepts `row` for `filters`, or `None` if they are free to find it or not.
    fn means(&self, filters: &Filters, row: &Row) -> Option<bool> {
        let means = |filter: usize, value: &Input| self.filters[filter].means.as_ref()?(row, value);
        let plain = |param: &Param| {
            let filter = &self.filters[param.filter];
            let op = filter.several.as_ref().map_or(Op::And, |(op, _)| *op);
            let truth = joined(
                op,
                (param.conditions.iter()).map(|it| means(it.filter, &it.value)),
            );
            let is_null =
                |is_null: &dyn Fn(&Row, &Input) -> bool| is_null(row, &param.conditions[0].value);
            match param.is_opposite {
                true if filter.is_null.as_deref().is_some_and(is_null) => None,
                is_opposite => truth.map(|truth| truth != is_opposite),
            }
        };
        let tree = (filters.tree.iter()).map(|tree| tree.holds(&|value| means(tree.filter, value)));
        joined(Op::And, filters.plain.iter().map(plain).chain(tree))
    }
}
