use serde::{Deserialize, Serialize};

use crate::live::Fork;

/// A depth-first search that has been paused. `P` is what a tool needs to know about a point of
/// choice in order to replay it.
///
/// Its work is the subtree at the end of `path`, then each `waiting` child from the deepest up. A
/// reduction may mark more children on the way, and those that are not `others` are its work too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Job<P> {
    /// Empty for the whole tree.
    pub path: Vec<Branch<P>>,
}

/// A point of choice on a job's path. A child is named by any number that tells it from its
/// siblings, and is the same in every execution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Branch<P> {
    pub point: P,
    /// How many children it has, marked or not. Only estimates use this.
    pub options: u32,
    /// The child on the path.
    pub taken: u32,
    /// The children that this job takes later, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<u32>,
    /// The children that are finished, or belong to another job or shard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<u32>,
}

impl<P> Branch<P> {
    /// Every child that is marked, whoever explores it.
    pub(crate) fn marked(&self) -> impl Iterator<Item = u32> {
        let rest = self.waiting.iter().chain(&self.others);
        rest.copied().chain([self.taken])
    }

    pub(crate) fn is_marked(&self, child: u32) -> bool {
        self.marked().any(|marked| marked == child)
    }
}

impl<P> Job<P> {
    pub(crate) fn whole_tree() -> Self {
        Self { path: Vec::new() }
    }

    /// Leaves the subtree at the end of the path for the next one. `None` if there is none.
    pub(crate) fn advance(mut self) -> Option<Self> {
        let depth = (self.path.iter()).rposition(|branch| !branch.waiting.is_empty())?;
        self.path.truncate(depth + 1);
        let branch = &mut self.path[depth];
        branch.others.push(branch.taken);
        branch.taken = branch.waiting.remove(0);
        Some(self)
    }

    /// The subtrees that it is known to have. Each takes at least one run.
    pub(super) fn subtrees(&self) -> u64 {
        1 + (self.path.iter().map(|branch| branch.waiting.len() as u64)).sum::<u64>()
    }

    /// The depth of the waiting child that is nearest to the root.
    pub(super) fn highest_waiting(&self) -> Option<usize> {
        (self.path.iter()).position(|branch| !branch.waiting.is_empty())
    }

    /// How many points of choice it has in common with `other`. The two paths may part at the last.
    pub(super) fn shared_with(&self, other: &Self) -> usize {
        let mut pairs = self.path.iter().zip(&other.path);
        let parting = pairs.position(|(mine, theirs)| mine.taken != theirs.taken);
        parting.map_or(self.path.len().min(other.path.len()), |depth| depth + 1)
    }

    /// The path as an estimator sees it, in which `others` count as finished.
    pub(crate) fn forks(&self) -> Vec<Fork> {
        let choices = self.path.iter().filter(|branch| branch.options > 1);
        let fork = |branch: &Branch<P>| {
            let marked = branch.marked().count() as u32;
            Fork {
                added: branch.options.max(marked),
                marked,
                finished: branch.others.len() as u32,
            }
        };
        choices.map(fork).collect()
    }
}

impl<P: Clone> Job<P> {
    /// Gives away the waiting child that is nearest to the root, which is likely the largest.
    pub(super) fn split(&mut self) -> Option<Self> {
        let depth = self.highest_waiting()?;
        let mut path = self.path[..=depth].to_vec();
        let (mine, theirs) = (&mut self.path[depth], &mut path[depth]);
        let child = mine.waiting.pop()?;
        theirs.others = mine.marked().collect();
        theirs.waiting.clear();
        theirs.taken = child;
        mine.others.push(child);
        Some(Self { path })
    }
}
