//! Divides a search among machines that cannot talk to each other.
//!
//! Every shard explores the top of the tree in the same way, and so comes to the same subtrees
//! below it. Those are dealt out in blocks. A child that a shard marks after that may be known to no
//! other shard, so it explores that one itself.

use std::fmt;
use std::str::FromStr;

use super::set::Frontier;
use super::worker::{Totals, Worker};

/// The length of the *prelude*, which every shard runs before the subtrees are dealt: a number of
/// runs, and how many more for each shard. It must yield enough subtrees to deal. It also finds the
/// children that get marked near the root, whose subtrees several shards would otherwise repeat.
const PRELUDE: (u64, u64) = (500, 50);
/// How many blocks of neighbouring subtrees a shard gets. Neighbours tend to mark the same children,
/// so fewer blocks repeat less work, and more blocks share it out more evenly.
const BLOCKS: usize = 32;
/// The number of shards is limited, because the prelude that each one runs grows with it.
const MOST_SHARDS: usize = 256;

/// One of `count` parts. They are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shard {
    pub(crate) number: usize,
    pub(super) count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(number, count)| {
            Some((number.trim().parse().ok()?, count.trim().parse().ok()?))
        });
        match numbers {
            Some((number, count @ ..=MOST_SHARDS)) if (1..=count).contains(&number) => {
                Ok(Self { number, count })
            }
            _ => Err(format!(
                "ETA_SHARD=`{text}` is not a part such as 2/4, from 1/N to N/N with N up to {MOST_SHARDS}"
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl Shard {
    /// Cuts a frontier that is the same in all shards down to this one's part.
    pub(super) fn cut<W: Worker>(
        self,
        frontier: &mut Frontier<W::Point>,
        worker: &mut W,
        totals: &mut Totals,
    ) -> Result<(), W::Failure> {
        while totals.runs < PRELUDE.0 + PRELUDE.1 * self.count as u64 {
            let Some(at) = highest_subtree(frontier) else {
                break;
            };
            let slice = worker.run(&frontier.entries[at].job, 1)?;
            frontier.replace(at, slice.rest, 0);
            totals.add(slice.totals);
        }
        self.deal(frontier);
        Ok(())
    }

    fn deal<P>(self, frontier: &mut Frontier<P>) {
        // Each subtree as its depth, job and child.
        let mut subtrees = Vec::new();
        for (at, entry) in frontier.entries.iter().enumerate() {
            for (depth, branch) in entry.job.path.iter().enumerate() {
                let is_end = depth + 1 == entry.job.path.len();
                let children = (is_end.then_some(&branch.taken).into_iter()).chain(&branch.waiting);
                subtrees.extend(children.map(|&child| (depth, at, child)));
            }
        }
        subtrees.sort_by_cached_key(|&(depth, at, child)| {
            let above = frontier.entries[at].job.path[..depth].iter();
            above
                .map(|branch| branch.taken)
                .chain([child])
                .collect::<Vec<_>>()
        });
        let (all, blocks) = (subtrees.len(), BLOCKS * self.count);

        let mut lost_its_end = vec![false; frontier.entries.len()];
        for (place, (depth, at, child)) in subtrees.into_iter().enumerate() {
            if place * blocks / all % self.count + 1 == self.number {
                continue;
            }
            let branch = &mut frontier.entries[at].job.path[depth];
            if branch.taken == child {
                lost_its_end[at] = true;
            } else {
                branch.waiting.retain(|&waiting| waiting != child);
                branch.others.push(child);
            }
        }
        let entries = std::mem::take(&mut frontier.entries).into_iter();
        let kept = entries.zip(lost_its_end).filter_map(|(mut entry, lost)| {
            if lost {
                entry.job = entry.job.advance()?;
            }
            Some(entry)
        });
        frontier.entries = kept.collect();
    }
}

/// The job that begins with the subtree nearest to the root. It is split off if need be.
fn highest_subtree<P: Clone>(frontier: &mut Frontier<P>) -> Option<usize> {
    let candidates = frontier.entries.iter().enumerate().map(|(at, entry)| {
        let end = entry.job.path.len().saturating_sub(1);
        let waiting = entry.job.highest_waiting().filter(|&depth| depth < end);
        (waiting.unwrap_or(end), at, waiting.is_some())
    });
    let (_, at, is_waiting) = candidates.min()?;
    if is_waiting {
        frontier.split(at);
    }
    Some(at + usize::from(is_waiting))
}
