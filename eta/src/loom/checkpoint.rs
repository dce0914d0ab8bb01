//! The JSON in which loom 0.7.3 saves its path, to and from a [`Job`]. The layout is private to loom.
//!
//! A checkpoint is written before an execution, and ends at the branch where that execution will
//! first differ from the one before.

use ::loom::MAX_THREADS;
use ::loom::model::Builder;
use serde::{Deserialize, Serialize};

use crate::frontier::{Branch, Job};
use crate::live::Run;

/// The most stores that an atomic load can choose from.
const MAX_STORES: usize = 7;

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    preemption_bound: Option<usize>,
    pos: usize,
    branches: Entries,
    exploring: bool,
    skipping: bool,
    exploring_on_start: bool,
    /// A field that eta adds, and that loom ignores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replays: Option<Replay>,
}

/// Makes a checkpoint the replay of one execution.
#[derive(Serialize, Deserialize)]
pub(super) struct Replay {
    model: String,
    call: u32,
    /// How many executions to run from the checkpoint before the one to replay.
    pub executions_before: u64,
    #[serde(skip)]
    pub preemption_bound: Option<usize>,
}

impl Replay {
    pub(super) fn of(run: &Run, executions_before: u64) -> Self {
        Self {
            model: run.model.into(),
            call: run.call,
            executions_before,
            preemption_bound: None,
        }
    }

    pub(super) fn is_of(&self, run: &Run) -> bool {
        (&*self.model, self.call) == (run.model, run.call)
    }
}

#[derive(Serialize, Deserialize)]
struct Entries {
    entries: Vec<Entry>,
}

/// loom tries the other children of an entry only if it is `exploring`.
#[derive(Serialize, Deserialize)]
enum Entry {
    /// Which thread runs next.
    Schedule {
        preemptions: u8,
        initial_active: Option<u8>,
        threads: [Thread; MAX_THREADS],
        /// The `Schedule` before this one.
        prev: Option<Index>,
        exploring: bool,
    },
    /// Which store an atomic load sees.
    Load {
        values: [u32; MAX_STORES],
        pos: usize,
        len: usize,
        exploring: bool,
    },
    /// Whether a wait wakes up for no reason.
    Spurious { spur: bool, exploring: bool },
}

#[derive(Serialize, Deserialize)]
struct Index {
    index: usize,
    _p: (),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Thread {
    Disabled,
    Yield,
    Skip,
    Pending,
    Active,
    Visited,
}

/// What an [`Entry`] says besides which of its children are marked. A child is a thread, a store, or
/// 1 for a spurious wake-up.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Point {
    /// `preemptions`, `initial_active`, a bit for each thread that could run, a bit for each that
    /// has yielded, and `exploring`. These have no names because workers pass thousands of them.
    Schedule(u8, Option<u8>, u8, u8, bool),
    Load,
    Spurious,
}

pub(super) fn parse(json: &[u8]) -> Result<Job<Point>, String> {
    let unknown = |why: &dyn std::fmt::Display| {
        format!("eta cannot read loom's checkpoint; it knows only those of loom 0.7.3: {why}")
    };
    let checkpoint: Checkpoint = serde_json::from_slice(json).map_err(|error| unknown(&error))?;
    let path: Option<_> = checkpoint.branches.entries.iter().map(branch).collect();
    let path = path.ok_or_else(|| unknown(&"a branch has no current choice"))?;
    Ok(Job { path })
}

fn branch(entry: &Entry) -> Option<Branch<Point>> {
    // Of a list of children that are all marked, and taken in order.
    let in_order = |point, children: &[u32], at: usize, exploring: bool| {
        let taken = *children.get(at)?;
        let (others, waiting) = match exploring {
            true => (children[..at].to_vec(), children[at + 1..].to_vec()),
            false => Default::default(),
        };
        Some(Branch {
            point,
            options: (others.len() + 1 + waiting.len()) as u32,
            taken,
            waiting,
            others,
        })
    };
    match *entry {
        Entry::Schedule {
            preemptions,
            initial_active,
            threads,
            exploring,
            ..
        } => {
            let all = |state| {
                (0..)
                    .zip(threads)
                    .filter_map(move |(id, it)| (it == state).then_some(id))
            };
            let bits = |state| all(state).map(|id: u32| 1u8 << id).sum::<u8>();
            let runnable = [
                Thread::Skip,
                Thread::Pending,
                Thread::Active,
                Thread::Visited,
            ];
            let (runnable, yielded): (u8, _) =
                (runnable.map(bits).iter().sum(), bits(Thread::Yield));
            Some(Branch {
                point: Point::Schedule(preemptions, initial_active, runnable, yielded, exploring),
                options: if exploring { runnable.count_ones() } else { 1 },
                taken: all(Thread::Active).next()?,
                waiting: all(Thread::Pending).collect(),
                others: all(Thread::Visited).collect(),
            })
        }
        Entry::Load {
            values,
            pos,
            len,
            exploring,
        } => in_order(Point::Load, values.get(..len)?, pos, exploring),
        Entry::Spurious { spur, exploring } => {
            in_order(Point::Spurious, &[0, 1], spur.into(), exploring)
        }
    }
}

/// The checkpoint from which loom does this job's work, and no other job's.
pub(super) fn of_job(job: &Job<Point>, builder: &Builder) -> Vec<u8> {
    json(&checkpoint(job, builder))
}

/// A checkpoint from which loom runs the job's first execution and then ends, since it explores
/// nothing.
pub(super) fn of_one_execution(job: &Job<Point>, builder: &Builder) -> Vec<u8> {
    let mut checkpoint = checkpoint(job, builder);
    for entry in &mut checkpoint.branches.entries {
        let (Entry::Schedule { exploring, .. }
        | Entry::Load { exploring, .. }
        | Entry::Spurious { exploring, .. }) = entry;
        *exploring = false;
    }
    (checkpoint.exploring, checkpoint.skipping) = (false, true);
    json(&checkpoint)
}

pub(super) fn with_replay(checkpoint: &[u8], replay: Replay) -> std::io::Result<Vec<u8>> {
    Ok(json(&Checkpoint {
        replays: Some(replay),
        ..serde_json::from_slice(checkpoint)?
    }))
}

/// `None` unless [`with_replay`] made this checkpoint.
pub(super) fn replay_in(json: &[u8]) -> Option<(Replay, Job<Point>)> {
    let checkpoint: Checkpoint = serde_json::from_slice(json).ok()?;
    let replay = Replay {
        preemption_bound: checkpoint.preemption_bound,
        ..checkpoint.replays?
    };
    Some((replay, parse(json).ok()?))
}

fn json(checkpoint: &Checkpoint) -> Vec<u8> {
    serde_json::to_vec(checkpoint).expect("a checkpoint is plain data")
}

fn checkpoint(job: &Job<Point>, builder: &Builder) -> Checkpoint {
    let mut last_schedule = None;
    let entry = |(index, branch): (usize, &Branch<Point>)| match branch.point {
        // A schedule that other jobs share must stay `exploring`, or loom would lose its marks.
        Point::Schedule(preemptions, initial_active, runnable, yielded, exploring) => {
            let state = |id: usize| match id as u32 {
                id if id == branch.taken => Thread::Active,
                id if branch.waiting.contains(&id) => Thread::Pending,
                id if branch.others.contains(&id) => Thread::Visited,
                id if runnable >> id & 1 == 1 => Thread::Skip,
                id if yielded >> id & 1 == 1 => Thread::Yield,
                _ => Thread::Disabled,
            };
            Entry::Schedule {
                preemptions,
                initial_active,
                threads: std::array::from_fn(state),
                prev: last_schedule.replace(Index { index, _p: () }),
                exploring,
            }
        }
        // loom takes the stores in the order of the list, so those of others go before ours.
        Point::Load => {
            let mut stores = (branch.others.iter().chain([&branch.taken])).chain(&branch.waiting);
            Entry::Load {
                values: std::array::from_fn(|_| stores.next().copied().unwrap_or(0)),
                pos: branch.others.len(),
                len: branch.marked().count(),
                exploring: true,
            }
        }
        Point::Spurious => Entry::Spurious {
            spur: branch.taken == 1,
            exploring: branch.taken == 1 || !branch.waiting.is_empty(),
        },
    };
    Checkpoint {
        preemption_bound: builder.preemption_bound,
        pos: 0,
        branches: Entries {
            entries: job.path.iter().enumerate().map(entry).collect(),
        },
        exploring: !builder.expect_explicit_explore,
        skipping: false,
        exploring_on_start: !builder.expect_explicit_explore,
        replays: None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn another_layout_is_a_clear_error() {
        let json = br#"{"branches":{"entries":[{"Fence":{"exploring":true}}]}}"#;
        let error = super::parse(json).unwrap_err();
        assert!(
            error.contains("loom 0.7.3") && error.contains("Fence"),
            "{error}"
        );
    }
}
