//! Makes a list longer than its largest page. Generated data is small, so that cases are quick, and
//! would never reach the server's default page size or its cap.

use std::collections::HashSet;

use super::case::{Case, Drawing, Stop};
use super::problem::Culprit;
use super::session::{Checked, Session};
use crate::expr::Expr;
use crate::relation::{Check, Relation};
use crate::subject::{Backend, Fault, InputKind, Options, PageSize, Request};

/// One case in so many ends with a long list.
const CASES_PER_LONG_LIST: u64 = 32;
/// How many writes are tried, to find one that adds a row.
const MOST_TRIES: usize = 40;
/// Each row takes a write, so a page size beyond this is not reached.
const LARGEST_PAGE: u32 = 250;

impl<S: Backend> Session<'_, S> {
    /// Now and then, for the relations that are about pages: lengthens the list, and checks it in
    /// pages of the largest size, of the next smaller one, and of the default size.
    pub(super) fn try_a_long_list(
        &mut self,
        relation: &Relation,
        number: u64,
        case: &mut Case<S>,
    ) -> Result<(), Stop<S>> {
        let list = self.abilities.list();
        let Some((largest, pagings)) = list.and_then(|list| Some((list.limit?, list.pagings)))
        else {
            return Ok(());
        };
        let is_due = matches!(relation, Relation::Pages | Relation::Totals)
            && number.is_multiple_of(CASES_PER_LONG_LIST)
            // Small data makes a shorter report, so it gets the first chance.
            && number > 0
            && pagings > 0
            && self.abilities.has_writes
            && self.abilities.settle.is_none();
        let (mut drawing, wanted) = (Drawing::new(relation), largest.min(LARGEST_PAGE) + 2);
        if !is_due || !self.lengthen(wanted as usize, &drawing, case)? {
            return Ok(());
        }
        drawing.operands = vec![Expr::All];
        let next_smaller = PageSize::Rows(largest.saturating_sub(1).max(1));
        for paging in 0..pagings {
            for page_size in [PageSize::Largest, next_smaller, PageSize::Unsaid] {
                drawing.options = Options {
                    context: case.context,
                    paging,
                    page_size,
                    ..Options::default()
                };
                for check in drawing.checks(&self.abilities) {
                    self.try_check(check, &drawing, case)?;
                }
            }
        }
        Ok(())
    }

    /// Finds a write that adds a row, and repeats it until there are `wanted`. Says whether it could.
    fn lengthen(
        &mut self,
        wanted: usize,
        drawing: &Drawing,
        case: &mut Case<S>,
    ) -> Result<bool, Stop<S>> {
        let mut rows = self.distinct_rows(drawing, case)?;
        for _ in 0..MOST_TRIES {
            let write = self.draw_input(InputKind::Write, case)?;
            self.try_write(write, drawing.relation, case)?;
            let before = std::mem::replace(&mut rows, self.distinct_rows(drawing, case)?);
            if let Some((before, after)) = before.zip(rows)
                && after > before
            {
                // A correct system may refuse the same row twice, or so many rows.
                let repeated =
                    (after..wanted).try_for_each(|_| self.write(write, &case.pool.values));
                match repeated {
                    Ok(()) => rows = self.distinct_rows(drawing, case)?,
                    Err(Fault::Lost(cause)) => return Err(Stop::Lost(cause)),
                    Err(hang @ Fault::Hung(_)) => {
                        return self
                            .weigh_write(hang, drawing.relation, case)
                            .map(|()| false);
                    }
                    Err(_) => return Ok(false),
                }
                return Ok(rows.is_some());
            }
        }
        Ok(false)
    }

    /// The number of rows in the whole list. `None` if two have one id, as they do once a write that
    /// brings its own id has been repeated.
    fn distinct_rows(
        &mut self,
        drawing: &Drawing,
        case: &Case<S>,
    ) -> Result<Option<usize>, Stop<S>> {
        let mut request = Request::new(Expr::All);
        request.options.context = case.context;
        let sent_before = self.history.as_ref().map_or(0, Vec::len);
        match self.ask(&request, &case.pool.values) {
            Ok(answer) => Ok(answer.and_then(|answer| {
                let distinct = HashSet::<_>::from_iter(answer.ids()).len();
                (distinct == answer.ids().len()).then_some(distinct)
            })),
            Err(fault) => {
                let checked = Checked::from_fault(fault, Culprit::Query(0))?;
                self.weigh(checked, sent_before, Check::runs(request), drawing, case)?;
                Ok(None)
            }
        }
    }
}
