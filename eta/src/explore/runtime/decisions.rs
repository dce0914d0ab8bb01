//! The decisions within a step: choices, crashes and restarts.

use super::dice::Kind;
use super::execution::{Execution, Halt, Status};
use super::ids::TaskId;
use super::narration::Deed;

/// The decisions that a script wants within the next step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::explore) struct Guide {
    /// The values of `choose`, and a 1 or a 0 wherever the task could restart or a partition could
    /// lose its input.
    pub choices: Vec<u32>,
    /// The number of crash points to pass before crashing.
    pub crash_after: Option<u32>,
}

impl Execution {
    /// The decisions that were made within a step.
    pub(in crate::explore) fn guide_of(&self, index: usize) -> Guide {
        let step = &self.steps[index];
        let end = (self.steps.get(index + 1))
            .map_or(self.choices.len(), |next| next.first_choice as usize);
        Guide {
            choices: self.choices[step.first_choice as usize..end].to_vec(),
            crash_after: step.crashed.then_some(step.survived),
        }
    }

    #[inline]
    pub(in crate::explore) fn decide(
        &mut self,
        options: usize,
        late: bool,
        suggestion: u32,
    ) -> usize {
        self.tape
            .decide(options as u32, late, suggestion, self.digest) as usize
    }

    /// What the dice suggest for a decision about `task`.
    pub(in crate::explore) fn draw(&self, task: TaskId, options: &[Kind]) -> u32 {
        let dice = self.dice.as_ref();
        dice.map_or(0, |dice| dice.borrow_mut().pick(options, task) as u32)
    }

    pub(super) fn choose(&mut self, options: usize) -> Result<usize, Halt> {
        self.count_work()?;
        if let Some(overtime) = &mut self.overtime {
            return Ok(overtime.random.usize(..options));
        }
        let suggestion = match &self.dice {
            Some(dice) => dice.borrow_mut().pick_value(options) as u32,
            None => self.guided_choice(),
        };
        Ok(self.make_choice(options, suggestion))
    }

    /// Whether a fault happens here. A choice is logged even if none is possible, so that a step's
    /// choices do not shift when another task has spent the budget.
    pub(super) fn choose_fault(&mut self, kind: Kind, is_possible: bool) -> bool {
        if self.overtime.is_some() {
            return false;
        }
        let suggestion = match self.dice.is_some() && is_possible {
            true => self.draw(self.running, &[Kind::Ordinary, kind]),
            false => self.guided_choice(),
        };
        self.make_choice(1 + usize::from(is_possible), suggestion) == 1
    }

    fn guided_choice(&mut self) -> u32 {
        let made = self.choices.len() - self.step_mut().first_choice as usize;
        self.guide.choices.get(made).copied().unwrap_or(0)
    }

    fn make_choice(&mut self, options: usize, suggestion: u32) -> usize {
        let choice = self.decide(options, false, suggestion);
        self.choices.push(choice as u32);
        if let Some(journal) = &mut self.journal {
            journal.experience(self.running, choice);
        }
        choice
    }

    /// A place where the running task may crash for good, or crash and restart.
    #[inline]
    pub(super) fn crash_point(&mut self) -> Result<(), Halt> {
        if self.left.crashes == 0 && !self.task(self.running).restartable {
            return Ok(());
        }
        self.decide_crash()
    }

    fn decide_crash(&mut self) -> Result<(), Halt> {
        if self.task(self.running).reliable {
            return Ok(());
        }
        if self.left.crashes > 0 {
            let suggestion = match self.dice.is_some() {
                true => self.draw(self.running, &[Kind::Ordinary, Kind::Crash]),
                false => (Some(self.step_mut().survived) == self.guide.crash_after).into(),
            };
            if self.decide(2, false, suggestion) == 1 {
                self.left.crashes -= 1;
                self.step_mut().crashed = true;
                self.log(Deed::Crashes);
                self.retire(Status::Crashed);
                return Err(Halt);
            }
            self.step_mut().survived += 1;
        }
        if self.task(self.running).restartable
            && self.choose_fault(Kind::Restart, self.left.restarts > 0)
        {
            self.left.restarts -= 1;
            self.restarting = true;
            self.log(Deed::Restarts);
            self.retire(Status::Live);
            return Err(Halt);
        }
        Ok(())
    }
}
