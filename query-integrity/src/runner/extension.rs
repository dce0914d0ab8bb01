//! The steps of the runner's loop that only some kinds of subject take.

use super::evidence::Evidence;
use super::failing::Trial;
use super::problem::Problem;
use super::session::Session;
use crate::subject::{Backend, Fault, Request, Shrinkable, Values};

/// Data, and conditions to go with it.
pub(crate) type Together<S> = (
    Shrinkable<<S as Backend>::Data>,
    Vec<Shrinkable<<S as Backend>::Leaf>>,
);

/// Hooks into the runner's loop, so that the runner need not know what particular subjects can do.
/// `engine` implements it for existing and scratch databases, and the command for a web API.
pub(crate) trait Extension<S: Backend> {
    /// The bugs that the subject has met in work of its own since the last call.
    fn incidents(&self, _session: &mut Session<S>) -> Vec<Evidence<S::Record>> {
        Vec::new()
    }

    /// How the system runs the query, in a few words.
    fn plan(&self, _session: &mut Session<S>, _query: S::Query) -> Option<String> {
        None
    }

    /// Lets the subject judge an `error` that `request` has met. Returns it unchanged, or as a bug
    /// if further queries show that it is one.
    fn weigh_error(
        &self,
        _session: &mut Session<S>,
        _request: &Request,
        _values: &Values<S::Leaf>,
        error: Fault,
    ) -> Fault {
        error
    }

    /// Gives statements far less time before they count as hung, or the usual time again.
    fn hurry(&self, _subject: &mut S, _is_hurried: bool) {}

    /// Turns a subject's cache of answers off or on again. It is off while the runner repeats a
    /// query to see whether the answer stays the same.
    fn ask_afresh(&self, _is_afresh: bool) {}

    /// How often a violation on data that is not ours must come back, in place of the `usual`.
    fn rounds(&self, usual: u32) -> u32 {
        usual
    }

    /// Whether to wait for the data to settle only once a violation has come back in every round.
    /// That saves the wait where most are a writer's doing, and go away sooner.
    fn settles_last(&self) -> bool {
        false
    }

    /// Simplifications that change the data and a failure's conditions alike.
    fn simpler_together(
        &self,
        _subject: &S,
        _data: &S::Data,
        _leaves: &[S::Leaf],
    ) -> Vec<Together<S>> {
        Vec::new()
    }

    /// Writes down the trial that has just failed. It does no I/O.
    fn record(
        &self,
        _session: &Session<S>,
        _trial: &Trial<S>,
        _problem: &Problem<S::Id>,
        _evidence: &Evidence<S::Record>,
    ) -> Option<S::Record> {
        None
    }

    /// Adds to the record of a shrunk failure what takes more queries.
    fn complete(
        &self,
        _session: &mut Session<S>,
        _trial: &Trial<S>,
        _problem: &Problem<S::Id>,
        _evidence: &mut Evidence<S::Record>,
    ) {
    }

    /// Makes sure that the record shows the failure on its own, and says so in the report if not.
    fn verify(&self, _session: &mut Session<S>, _evidence: &mut Evidence<S::Record>) {}
}

/// For a subject that the user has built.
pub(crate) struct NoExtension;

impl<S: Backend> Extension<S> for NoExtension {}
