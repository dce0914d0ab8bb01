//! A subject that generates its own tables in an engine.

use serde_json::Value;

use super::{Adapter, Avoided, Equality, Feature, Features, Finding, Role};
use crate::relation::Relation;
use crate::runner::Together;
use crate::subject::{Answer, Backend, Fault, Request, Route, Values};

pub(crate) trait Scratch: Adapter<Record = Finding> + Recorder {
    /// The `engine` of a finding file, and the version that answers.
    fn engine(&self) -> (&str, &str);

    /// How many turns a relation gets in each round of a hunt.
    fn turns(&self, relation: &Relation) -> usize;

    /// Every feature that its cases can have.
    fn vocabulary(&self) -> Vec<Feature>;

    /// It may be changed until [`Backend::start`].
    fn avoided(&mut self) -> &mut Avoided;

    /// The features that are not generated because the engine refused them.
    fn refused_features(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether the route of this name leaves the optimiser less to do, or evaluates other expressions.
    /// The other routes may all share one mistake of the ordinary way, and so cannot outvote it.
    fn is_plainer(&self, _route: &str) -> bool {
        false
    }

    /// The routes that a correct engine would refuse too, if it gives this unknown `error` along `route`.
    fn witnesses(&self, _route: &Route, _error: &str) -> Vec<Route> {
        Vec::new()
    }

    /// Gives statements far less time before they count as hung, or the usual time again.
    fn hurry(&mut self, is_hurried: bool);

    /// Simplifications that change the data and a failure's conditions alike, such as one value
    /// for another in both. Repeating them must come to an end.
    fn simpler_together(&self, data: &Self::Data, leaves: &[Self::Leaf]) -> Vec<Together<Self>>;

    /// Sets a finding up, runs its `warm_up`, and answers each of its `queries`. A fault that is no
    /// bug says why the finding cannot be checked.
    async fn replay(&mut self, finding: &Finding) -> Result<Vec<Answer<Self::Id>>, Fault>;
}

/// Writes down the loaded data and queries on it. It does no I/O.
pub(crate) trait Recorder: Backend {
    /// The `setup` of a finding file.
    fn record_setup(&self) -> Value;

    /// The entry of `queries` for the statement at which the last load failed, unless `setup` has it.
    fn record_failed_statement(&self) -> Option<Value> {
        None
    }

    /// The entries of `queries` or `warm_up` that stand for a query, with what each is for.
    fn record_query(&self, query: &Self::Query) -> Vec<(Value, Role)>;

    /// How the rows of a query are compared, unless they are row keys.
    fn equality(&self, query: &Self::Query) -> Option<Equality>;

    /// The entries of `warm_up` that stand for what a route does before its query.
    fn record_warm_up(&self, _queries: &mut [Self::Query]) -> Vec<Value> {
        Vec::new()
    }

    /// An element of a list in `got`: a row key, or a whole row.
    fn record_row(&self, id: &Self::Id) -> Value;

    /// The features of the loaded data, and of these requests about it.
    fn features(&self, requests: &[&Request], values: &Values<Self::Leaf>) -> Features;
}
