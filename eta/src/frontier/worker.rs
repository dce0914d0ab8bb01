//! What the frontier asks of a tool, and what it tells it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::estimator::Estimate;
use crate::live::OverBudget;

/// Runs executions of one model. It keeps nothing of a job between two calls.
pub(crate) trait Worker {
    /// What it needs to know about a point of choice in order to replay it.
    type Point: Clone + Send + Serialize + DeserializeOwned;
    type Failure: Send;

    /// The most runs before a job is given back. It should be large enough that handing a job out
    /// costs little in comparison.
    const LONGEST_SLICE: u64;

    /// Goes on with `job` for `runs` runs, or until nothing is left of it. The result must depend on
    /// nothing else, since shards have to agree without talking.
    fn run(
        &mut self,
        job: &Job<Self::Point>,
        runs: u64,
    ) -> Result<Slice<Self::Point>, Self::Failure>;

    /// The total number of executions, for a tool that knows better than `by_tree`. This is asked of
    /// the worker on the test's own thread, at every tick of the progress display.
    fn estimate(
        &mut self,
        _so_far: &Totals,
        by_tree: Option<Estimate>,
    ) -> Result<Option<Estimate>, Self::Failure> {
        Ok(by_tree)
    }
}

/// The outcome of [`Worker::run`].
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Slice<P> {
    /// What is left of the job: its path is that of the next run, and includes the children marked
    /// during this slice.
    pub rest: Option<Job<P>>,
    pub totals: Totals,
}

/// What has been done. It is added up over workers, and saved with the frontier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// The leaves that were reached.
    pub runs: u64,
    /// Those that the user is told of. A reduction may begin runs that lead to nothing new.
    pub executions: u64,
    /// Whatever else the tool counts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, u64>,
}

impl Totals {
    /// For a tool whose every run is an execution.
    pub(crate) fn of(executions: u64) -> Self {
        Self {
            runs: executions,
            executions,
            counts: BTreeMap::new(),
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.runs += other.runs;
        self.executions += other.executions;
        for (name, count) in other.counts {
            *self.counts.entry(name).or_default() += count;
        }
    }
}

/// Why a search must fail its test.
pub(crate) enum Stopped<F> {
    Failed(F),
    OverBudget(OverBudget),
    /// The frontier cannot be loaded or saved. This is the message.
    Refused(String),
}
