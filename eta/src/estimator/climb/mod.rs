//! The default estimator. docs/estimators.md explains it.
//!
//! [`search`] keeps what a depth-first search has shown so far, [`outlook`] climbs its path to price
//! what is left, with the numbers in [`weights`], and [`forecast`] steadies that and adds a range.

mod forecast;
mod outlook;
mod search;
#[cfg(test)]
#[path = "../../../tests/internal/estimator_fit.rs"]
mod tuning;
mod weights;

use super::estimate::{Estimate, Estimator};
use super::published::Published;
use crate::tree::Execution;
pub(crate) use forecast::Forecast;
pub(super) use forecast::roughly;
pub(crate) use search::Step;

#[derive(Default)]
pub(super) struct Climb {
    forecast: Forecast,
    path: Vec<Step>,
    /// Takes over once the order is seen not to be depth-first.
    any_order: Option<Published>,
    /// Nothing was marked for later after the execution before.
    looked_over: bool,
    /// This explorer has gone on from there, so a lack of marks does not mean that it is done.
    marks_late: bool,
}

impl Climb {
    /// Whether the order is still depth-first.
    fn follow(&mut self, execution: &Execution<'_>) -> bool {
        self.path.clear();
        let mut waiting = 0;
        let mut nodes = execution.path().peekable();
        while let Some(node) = nodes.next() {
            waiting += node.marked_children() - node.explored_children();
            if let Some(child) = nodes.peek().filter(|_| node.added_children() > 1) {
                self.path.push(Step {
                    node: node.index() as u32,
                    child: child.index() as u32,
                    added: node.added_children() as u32,
                    marked: node.marked_children() as u32,
                    finished: node.explored_children() as u32 - 1,
                });
            }
        }
        // A depth-first search leaves nothing waiting off its path.
        waiting as u64 == execution.waiting()
            && (self.forecast).advance(
                &self.path,
                execution.elapsed(),
                execution.time(),
                execution.number(),
            )
    }
}

impl Estimator for Climb {
    fn estimate(&mut self, execution: &Execution<'_>) -> Estimate {
        if self.any_order.is_none() && !self.follow(execution) {
            self.any_order = Some(Published::share_done_so_far(execution));
        }
        let estimate = match &mut self.any_order {
            Some(backtrack) => roughly(backtrack.estimate(execution).total, execution.elapsed()),
            None => self.forecast.estimate(),
        };
        self.marks_late |= self.looked_over;
        self.looked_over = execution.waiting() == 0;
        if self.looked_over && !self.marks_late {
            return Estimate::new(execution.elapsed());
        }
        estimate
    }
}
