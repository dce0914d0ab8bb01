//! What an [`Explorer`](crate::Explorer) was told.

/// How many faults of each kind an execution may have, or has left.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Faults {
    pub timeouts: u32,
    pub losses: u32,
    pub duplicates: u32,
    pub crashes: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub faults: Faults,
    pub any_order: bool,
    pub step_limit: u32,
    /// `None` means one for each core.
    pub threads: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            // With no timeout at all, a program's timeout branches would pass unchecked.
            faults: Faults {
                timeouts: 1,
                ..Faults::default()
            },
            any_order: false,
            step_limit: 10_000,
            threads: None,
        }
    }
}
