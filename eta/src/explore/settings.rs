//! What an [`Explorer`](crate::Explorer) was told.

use std::time::Duration;

/// How many faults of each kind an execution may have, or has left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Faults {
    pub timeouts: u32,
    pub losses: u32,
    pub duplicates: u32,
    pub crashes: u32,
    pub restarts: u32,
}

impl Faults {
    pub(super) fn to_array(self) -> [u32; 5] {
        [
            self.timeouts,
            self.losses,
            self.duplicates,
            self.crashes,
            self.restarts,
        ]
    }

    pub(super) fn from_array([timeouts, losses, duplicates, crashes, restarts]: [u32; 5]) -> Self {
        Self {
            timeouts,
            losses,
            duplicates,
            crashes,
            restarts,
        }
    }
}

/// How much of a program's executions to run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Extent {
    All,
    /// Random ones, until either limit is reached.
    Sample {
        executions: Option<u64>,
        time: Option<Duration>,
    },
    /// All with no fault, then with one, and so on for this long.
    Deepen(Duration),
}

impl Extent {
    pub(super) fn limits_of_sample(self) -> (Option<u64>, Option<Duration>) {
        match self {
            Self::Sample { executions, time } => (executions, time),
            Self::All | Self::Deepen(_) => (None, None),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub faults: Faults,
    /// The test allows more timeouts than `faults` does, so a timer that is left running would
    /// still have fired, and no execution with one is complete.
    pub withholds_timeouts: bool,
    pub any_order: bool,
    pub step_limit: u32,
    /// `None` means one for each core.
    pub threads: Option<usize>,
    pub extent: Extent,
    pub seed: u64,
    pub merges_states: bool,
    /// In bytes, for merged states.
    pub memory_limit: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            // With no timeout at all, a program's timeout branches would pass unchecked.
            faults: Faults {
                timeouts: 1,
                ..Faults::default()
            },
            withholds_timeouts: false,
            any_order: false,
            step_limit: 10_000,
            threads: None,
            extent: Extent::All,
            seed: 0,
            merges_states: false,
            memory_limit: 2 << 30,
        }
    }
}

impl Settings {
    /// Whether the search has a frontier, which can be dealt out and saved.
    pub(super) fn is_divisible(&self) -> bool {
        self.extent == Extent::All && !self.merges_states
    }
}
