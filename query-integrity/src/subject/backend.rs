//! The interface that the runner drives.

use std::fmt::Debug;
use std::hash::Hash;
use std::rc::Rc;
use std::time::Duration;

use super::Features;
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
use super::audit::{Audit, Depth, Part};
use super::claim::Claim;
use super::error::Result;
use super::fault::Fault;
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
use super::outcome::Gap;
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
use super::recorder::{Incident, Recorder};
use super::request::{Input, InputKind, Request, Route, StatementKind, Values};
use super::rows::Answer;
use super::shrinkable::{Seeds, Shrinkable};
use super::validator::Judge;
use crate::expr::Connectives;
#[cfg(any(feature = "mongodb-bare", feature = "sql"))]
use crate::finding::Finding;

/// Data, and conditions to go with it.
pub(crate) type Together<S> = (
    Shrinkable<<S as Backend>::Data>,
    Vec<Shrinkable<<S as Backend>::Leaf>>,
);

/// What a subject can do, and how it wants to be run. It does not change during a run.
#[derive(Clone, Debug, Default)]
pub struct Abilities {
    pub(crate) connectives: Connectives,
    pub(crate) has_routes: bool,
    /// Each way to count.
    pub(crate) counts: Vec<Route>,
    pub(crate) rules: Vec<String>,
    pub(crate) has_data: bool,
    pub(crate) has_writes: bool,
    /// The kinds of whole statement that it generates.
    pub(crate) statements: Vec<StatementKind>,
    /// It can take [`Route::Reference`].
    pub(crate) has_reference: bool,
    /// What an `Endpoint` was told about its list.
    pub(crate) list: Option<ListAbilities>,
    /// It is an existing table, whose indexes it can compare with the rows.
    pub(crate) audits: bool,
    /// Its futures need the tokio runtime. Otherwise they are ready at the first poll.
    pub(crate) is_async: bool,
    /// A check's queries go to [`Backend::run_together`].
    pub(crate) concurrent: bool,
    /// The user wrote it, as opposed to an adapter for a database. Its conditions then know nothing
    /// of its data, and its errors may say anything.
    pub(crate) is_users: bool,
    /// How many checks share one load of data.
    pub(crate) checks_per_case: usize,
    /// How often and how far apart to ask again, if the store is eventually consistent.
    pub(crate) settle: Option<(u32, Duration)>,
    /// What starts a comment in its shell. With one, a report is a script that can be pasted there.
    pub(crate) comment: Option<&'static str>,
}

impl Abilities {
    /// Whether a request with no condition is worth checking by itself.
    pub(crate) fn may_omit_the_condition(&self) -> bool {
        self.list.is_some() || !self.statements.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ListAbilities {
    pub(crate) filters: usize,
    /// One of them takes a tree of conditions.
    pub(crate) has_tree: bool,
    pub(crate) has_means: bool,
    pub(crate) has_context: bool,
    pub(crate) has_sorts: bool,
    /// Some sort has keys that only the server can put in order.
    pub(crate) has_collated_sort: bool,
    pub(crate) has_descending: bool,
    /// The largest page size, if it can be chosen.
    pub(crate) limit: Option<u32>,
    /// How many ways there are to the next page.
    pub(crate) pagings: usize,
    /// The first of them is a cursor that keeps its place when rows are added or removed.
    pub(crate) has_stable_cursor: bool,
    pub(crate) has_figures: bool,
    pub(crate) row_rules: Vec<String>,
}

/// The runner's view of a [`Subject`](super::Subject).
///
/// Drawing, building and showing refer to the data last given to [`load`](Backend::load), and do
/// no I/O: a finding is still reported after the server has died. Only `runner::Session` calls it.
#[allow(async_fn_in_trait, reason = "a subject never leaves its thread")]
pub trait Backend: Sized {
    /// A simple condition.
    type Leaf: Clone + Debug + 'static;
    /// Generated data, with its schema if that is generated too.
    type Data: 'static;
    /// A query in the subject's own terms.
    type Query;
    /// What tells one row from another.
    type Id: Eq + Hash + Debug;

    /// The percentage of expressions that are kept short, often to one condition. It is for a
    /// subject whose conditions are trees themselves.
    const SHORT_PERCENT: usize = 0;

    fn abilities(&self) -> Abilities;

    /// Gets ready for the first case. After a crash in it, it is called again and goes on.
    async fn start(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    /// Gets ready for a new load after a fault that may have broken the engine. `fresh` is a new
    /// subject with a new connection, if one could be made.
    async fn restart(&mut self, _fresh: Option<Self>) -> Result<(), Fault> {
        Ok(())
    }

    /// Gives statements far less time before they count as hung, or the usual time again.
    fn hurry(&mut self, _is_hurried: bool) {}

    /// Keeps a feature out of all that is drawn. Called before [`start`](Backend::start).
    fn leave_out(&mut self, feature: &str) -> Result<(), String> {
        Err(format!("this subject has no feature `{feature}`"))
    }

    /// Draws cases that have all of these features less often, since they show a known bug.
    fn avoid(&mut self, _features: &Features) {}

    /// Data for the next case, or `None` if the subject runs on data that is not ours.
    fn draw_data(&self, _seeds: &mut Seeds) -> Result<Option<Shrinkable<Self::Data>>, Fault> {
        Ok(None)
    }

    /// Replaces the data, and forgets whatever earlier queries left in caches.
    async fn load(&mut self, _data: Self::Data) -> Result<(), Fault> {
        Ok(())
    }

    fn draw_leaf(&self, seeds: &mut Seeds) -> Result<Shrinkable<Self::Leaf>, Fault>;

    /// A condition close to `leaf`. With `None`, the runner takes one of its simplifications.
    fn draw_neighbour(
        &self,
        _leaf: &Self::Leaf,
        _seeds: &mut Seeds,
    ) -> Option<Shrinkable<Self::Leaf>> {
        None
    }

    /// Asked only for the kinds that its abilities name.
    fn draw_input(&self, _kind: InputKind, _seeds: &mut Seeds) -> Result<Shrinkable<Input>, Fault> {
        Err(Fault::Lost(
            "the subject has no contexts, sorts or writes".to_owned(),
        ))
    }

    async fn write(&mut self, _write: Input) -> Result<(), Fault> {
        Ok(())
    }

    fn draw_claim(
        &self,
        rule: &str,
        _seeds: &mut Seeds,
    ) -> Result<Shrinkable<Claim<Self::Leaf>>, Fault> {
        Err(Fault::Lost(format!("the subject has no rule `{rule}`")))
    }

    /// Simplifications that change the data and a failure's conditions alike, such as one value
    /// for another in both. Repeating them must come to an end.
    fn simpler_together(&self, _data: &Self::Data, _leaves: &[Self::Leaf]) -> Vec<Together<Self>> {
        Vec::new()
    }

    /// The same data in the form that a finding file prefers, if it is not in that form already.
    fn plainest(&self, _data: &Self::Data) -> Option<Shrinkable<Self::Data>> {
        None
    }

    /// The names of the other ways to run a query, the plainest first.
    fn routes(&self) -> Vec<Rc<str>>;

    /// The same for a generated statement.
    fn statement_routes(&self) -> Vec<Rc<str>> {
        Vec::new()
    }

    /// The query for `request`, or `None` if it cannot be said or cannot take that route.
    fn build(&self, request: &Request, values: &Values<Self::Leaf>) -> Option<Self::Query>;

    async fn run(&mut self, query: Self::Query) -> Result<Answer<Self::Id>, Fault>;

    /// Runs a check's queries at the same time, if [`Abilities::concurrent`] asks for it.
    async fn run_together(
        &mut self,
        queries: Vec<Self::Query>,
    ) -> Vec<Result<Answer<Self::Id>, Fault>> {
        let mut answers = Vec::new();
        for query in queries {
            answers.push(self.run(query).await);
        }
        answers
    }

    /// The user's own meaning of same, subset and disjoint.
    fn judge(&self) -> Option<&Judge<Self::Id>> {
        None
    }

    /// The query as its user would write it, if it has such a form.
    fn show(&self, query: &Self::Query) -> Option<String>;

    /// The loaded data for a report. For a subject with a shell, the statements that created it.
    fn show_data(&self, _data: &Self::Data) -> String {
        String::new()
    }

    /// Any data as text that shrinking compares: a small change in one is a small change in the other.
    fn outline_data(&self, _data: &Self::Data) -> String {
        String::new()
    }

    /// What it stores, if it [audits](Abilities::audits) that.
    #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
    fn parts(&self) -> Vec<Part> {
        Vec::new()
    }

    /// What the random checks do not cover.
    #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
    fn gaps(&self) -> Vec<Gap> {
        Vec::new()
    }

    /// Audits the part at this place. A fault that is a bug is damage in the table's rows.
    #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
    async fn audit(&mut self, _part: usize, _depth: Depth) -> Result<Audit, Fault> {
        Err(Fault::Lost("the subject has no indexes".to_owned()))
    }

    /// How the engine runs the query, in a few words.
    async fn explain(&mut self, _query: Self::Query) -> Option<String> {
        None
    }

    /// How to write a failure as a finding, if the subject generates its own schema in a real engine.
    #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
    fn recorder(&self) -> Option<&dyn Recorder<Self::Leaf, Self::Query, Self::Id>> {
        None
    }

    /// Sets a finding up in scratch space, runs its `warm_up`, and answers each of its `queries`.
    /// A query that is refused gives [`Fault::Refused`], and a file that cannot be used [`Fault::Lost`].
    #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
    async fn replay(&mut self, _finding: &Finding) -> Result<Vec<Answer<Self::Id>>, Fault> {
        Err(Fault::Lost(
            "only a scratch subject can replay a finding".to_owned(),
        ))
    }

    /// The faults since the last call that belong to no query of the runner's.
    #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
    fn take_incidents(&mut self) -> Vec<Incident> {
        Vec::new()
    }

    /// The features that are not generated because the engine refused them.
    fn refused_features(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the user should know about a run, passed or not. Asked for once, at its end.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Removes whatever the subject created. Called once, however the run ended.
    async fn finish(&mut self) {}
}
