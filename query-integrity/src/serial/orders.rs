//! Goes through the orders of a case's statements, fewest preemptions first, and none twice.
//!
//! A *preemption* takes the turn from an operation that could have gone on.

use std::rc::Rc;

use super::sequencer::Decision;
use crate::dice::Dice;

/// An order that follows an earlier run for `at` decisions, and then gives the turn to `op`.
#[derive(Default)]
pub(super) struct Branch {
    earlier: Rc<[Decision]>,
    at: usize,
    op: Option<usize>,
    pub(super) preemptions: usize,
}

impl Branch {
    pub(super) fn first_turns(&self) -> Vec<usize> {
        let shared = self.earlier[..self.at].iter().map(|decision| decision.op);
        shared.chain(self.op).collect()
    }

    /// Whether `run` took the planned turns. If not, it depends on something that the gate cannot
    /// see.
    pub(super) fn was_followed(&self, run: &[Decision]) -> bool {
        let is_its_turn = |op| run.get(self.at).is_some_and(|decision| decision.op == op);
        run.starts_with(&self.earlier[..self.at]) && self.op.is_none_or(is_its_turn)
    }
}

pub(super) struct Orders {
    /// The orders still to run, by their number of preemptions.
    left: Vec<Vec<Branch>>,
    dice: Dice,
}

impl Orders {
    pub(super) fn new(dice: Dice) -> Self {
        Self {
            left: vec![vec![Branch::default()]],
            dice,
        }
    }

    /// How many preemptions the next order has. All with fewer have been run.
    pub(super) fn preemptions(&self) -> Option<usize> {
        self.left.iter().position(|level| !level.is_empty())
    }

    /// Takes one of the orders with the fewest preemptions. It is drawn at random, so that a search
    /// that is cut short has still tried a spread of them.
    pub(super) fn next(&mut self) -> Option<Branch> {
        let level = self.left.iter_mut().find(|level| !level.is_empty())?;
        Some(level.swap_remove(self.dice.below(level.len())))
    }

    /// Adds every order that differs from `run` at one decision after those that `branch` fixed.
    pub(super) fn extend(&mut self, branch: &Branch, run: &[Decision]) {
        let earlier = Rc::<[Decision]>::from(run);
        self.left
            .resize_with(self.left.len().max(branch.preemptions + 2), Vec::new);
        for (at, decision) in run.iter().enumerate().skip(branch.first_turns().len()) {
            let could_go_on = at > 0 && decision.ready.contains(&run[at - 1].op);
            let preemptions = branch.preemptions + usize::from(could_go_on);
            for &op in decision.ready.iter().filter(|&&op| op != decision.op) {
                self.left[preemptions].push(Branch {
                    earlier: earlier.clone(),
                    at,
                    op: Some(op),
                    preemptions,
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn runs_each_order_once_and_the_plainest_first() {
        let (mut orders, mut seen, mut counts) =
            (Orders::new(Dice::new(1, 0)), HashSet::new(), vec![]);
        while let Some(branch) = orders.next() {
            let (turns, mut left, mut run) =
                (branch.first_turns(), [2, 2, 2], Vec::<Decision>::new());
            for at in 0..6 {
                let ready = Vec::from_iter((0..3).filter(|&op| left[op] > 0));
                let last = run
                    .last()
                    .map(|last| last.op)
                    .filter(|op| ready.contains(op));
                let op = turns.get(at).copied().or(last).unwrap_or(ready[0]);
                left[op] -= 1;
                let statement = String::new();
                run.push(Decision {
                    op,
                    ready,
                    statement,
                });
            }
            assert!(branch.was_followed(&run));
            assert!(seen.insert(Vec::from_iter(run.iter().map(|decision| decision.op))));
            counts.push(branch.preemptions);
            orders.extend(&branch, &run);
        }
        // 6! / (2! 2! 2!), of which 3! are serial.
        assert_eq!(seen.len(), 90);
        assert!(counts.is_sorted() && counts[5..7] == [0, 1]);
    }
}
