//! Reads the JSON in which loom 0.7.3 saves its path. The layout is private to loom.
//!
//! A checkpoint is written before an execution, and ends at the branch where that execution will
//! first differ from the one before.

use serde::Deserialize;

use crate::live::Fork;

#[derive(Deserialize)]
struct Checkpoint {
    branches: Branches,
}

#[derive(Deserialize)]
struct Branches {
    entries: Vec<Branch>,
}

#[derive(Deserialize)]
enum Branch {
    /// Which thread runs next.
    Schedule {
        threads: Vec<Thread>,
        exploring: bool,
    },
    /// Which store an atomic load sees.
    Load { pos: u32, len: u32, exploring: bool },
    /// Whether a wait wakes up for no reason.
    Spurious { spur: bool, exploring: bool },
}

#[derive(Deserialize, PartialEq)]
enum Thread {
    Disabled,
    Yield,
    Skip,
    Pending,
    Active,
    Visited,
}

/// The path, without the points where loom has no choice.
pub(super) fn parse(json: &[u8]) -> Result<Vec<Fork>, String> {
    let checkpoint: Checkpoint = serde_json::from_slice(json).map_err(|error| {
        format!("eta cannot read loom's checkpoint; it knows only those of loom 0.7.3: {error}")
    })?;
    Ok(checkpoint
        .branches
        .entries
        .iter()
        .filter_map(fork)
        .collect())
}

fn fork(branch: &Branch) -> Option<Fork> {
    let (added, marked, finished, exploring) = match *branch {
        Branch::Schedule {
            ref threads,
            exploring,
        } => {
            let count = |state| threads.iter().filter(|thread| **thread == state).count() as u32;
            let finished = count(Thread::Visited);
            let marked = finished + count(Thread::Active) + count(Thread::Pending);
            (marked + count(Thread::Skip), marked, finished, exploring)
        }
        Branch::Load {
            pos,
            len,
            exploring,
        } => (len, len, pos, exploring),
        Branch::Spurious { spur, exploring } => (2, 2, spur.into(), exploring),
    };
    (exploring && added > 1).then_some(Fork {
        added,
        marked,
        finished,
    })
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
