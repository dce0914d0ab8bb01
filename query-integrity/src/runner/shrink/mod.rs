//! Makes a failure as small as it gets: its history, its expressions, its data and its values.

mod shapes;
mod shrinker;
mod trail;
mod values;

pub(crate) use self::shrinker::Budget;
pub(super) use self::shrinker::Shrinker;
pub(crate) use self::trail::Trail;
use self::values::Start;
use crate::subject::Backend;

impl<S: Backend> Shrinker<'_, '_, S> {
    /// A quick first pass, for when the budget is tight: removes earlier steps, then rows, then
    /// conditions.
    pub(super) fn largest_gains(&mut self) {
        self.history();
        match self.session.abilities.kind.has_strategies() {
            true => self.rows_in_leaps(),
            // An adapter lists its boldest simplifications first anyway.
            false => _ = self.data(),
        }
        self.expressions();
    }

    /// Brings a failure into a standard form, so that a hunt can recognise others with the same
    /// cause.
    pub(super) fn for_grouping(&mut self, may_use_routes: bool) {
        self.expressions();
        if may_use_routes && self.failing.witness.problem.fault().is_none() {
            self.recast_as_routes();
            self.expressions();
        }
    }

    /// Shrinks until nothing more can go.
    pub(super) fn fully(mut self) {
        self.shapes();
        self.data();
        self.shapes();
        while self.values(Start::AsDrawn) {}
        while self.values(Start::Present) | self.data() | self.shapes() | self.together()
            || self.data_and_writes()
        {}
        self.conclude();
    }
}
