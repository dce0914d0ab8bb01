//! Concurrent programs for loom and shuttle, each in many sizes.

/// Three numbers from 1 up. What they mean is the program's own business.
pub type Size = [usize; 3];

/// A program's name and code.
pub type Program = (&'static str, fn(Size));

// The same sources serve both tools.
#[allow(clippy::duplicate_mod)]
#[path = "programs"]
pub mod on_loom {
    use loom::{sync, thread};

    pub mod atomics;
    pub mod blocking;
    pub mod crates;
    pub mod random;
    mod threads;
}

#[allow(clippy::duplicate_mod)]
#[path = "programs"]
pub mod on_shuttle {
    use shuttle::{sync, thread};

    pub mod atomics;
    pub mod blocking;
    pub mod random;
    mod threads;
}
