//! The settings of a hunt.

use std::path::PathBuf;
use std::time::Duration;

use crate::relation::Relation;
use crate::runner::seed;

/// Looks for bugs in a database engine, for a given time. Unlike a test it goes on after a failure,
/// uses every core, starts the engine again after a crash, and reports each cause once.
///
/// ```
/// # #[cfg(feature = "sqlite")] {
/// use query_integrity::{Hunt, Relation, Sql};
/// use rusqlite::Connection;
/// use std::time::Duration;
///
/// let hunt = Hunt::new(Duration::from_millis(200)).relations([Relation::Partition]).seed(1);
/// match hunt.run(async || Sql::scratch(Connection::open_in_memory()?).await) {
///     Ok(summary) => println!("{} checks held", summary.checks),
///     Err(failure) => println!("{failure}"),
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a hunt does nothing until it is run"]
pub struct Hunt {
    pub(super) time: Duration,
    pub(super) cases: u64,
    pub(super) checks: u64,
    pub(crate) seed: u64,
    pub(super) threads: usize,
    /// `None` for all that the subject has the means for.
    pub(super) relations: Option<Vec<Relation>>,
    pub(super) out: Option<PathBuf>,
    pub(super) writes_slt: bool,
    pub(super) keeps_repeats: bool,
    pub(super) known: Vec<PathBuf>,
    pub(super) without: Vec<String>,
}

impl Hunt {
    /// A hunt that lasts for `time`, which includes starting the engine. It may take a few seconds
    /// more to shrink a last failure and to clear up.
    pub fn new(time: Duration) -> Self {
        Self {
            time,
            cases: u64::MAX,
            checks: u64::MAX,
            keeps_repeats: false,
            seed: seed::random(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            relations: None,
            out: None,
            writes_slt: false,
            known: Vec::new(),
            without: Vec::new(),
        }
    }

    /// Ends the hunt after this many cases, if its time lasts that long. A case is one load of data
    /// with its checks. With a seed and one thread, the hunt is then the same on any machine.
    pub fn cases(mut self, cases: u64) -> Self {
        self.cases = cases;
        self
    }

    /// Begins no case once there have been this many checks, which are what the command calls cases.
    pub(crate) fn checks(mut self, checks: u64) -> Self {
        self.checks = checks;
        self
    }

    /// Fixes the seed, which is otherwise new in each run. `PROPTEST_RNG_SEED` wins over it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// How many cases run at a time, each on a subject of its own; one for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// The relations to check; by default, all that the subject has the means for.
    pub fn relations(mut self, relations: impl IntoIterator<Item = Relation>) -> Self {
        self.relations = Some(Vec::from_iter(relations));
        self
    }

    /// Writes each finding to a file in this folder, which `query-integrity replay` can run again.
    pub fn out(mut self, folder: impl Into<PathBuf>) -> Self {
        self.out = Some(folder.into());
        self
    }

    /// Also writes each SQL finding whose right answer is known as a sqllogictest file, beside the
    /// one that [`out`](Self::out) asks for.
    pub fn slt(mut self) -> Self {
        self.writes_slt = true;
        self
    }

    /// Also writes each failure that is counted as a repeat, to `repeats/NAME` within [`out`](Self::out),
    /// where `NAME` is the finding that it repeats. One that still fails once that is fixed is another bug.
    pub fn keep_repeats(mut self) -> Self {
        self.keeps_repeats = true;
        self
    }

    /// Takes the findings in this folder as known. A failure with the cause of one is counted, but
    /// neither reported nor written. It may be called several times.
    pub fn known(mut self, folder: impl Into<PathBuf>) -> Self {
        self.known.push(folder.into());
        self
    }

    /// Generates nothing with this feature, such as `FULL JOIN`. A name that is no feature makes the
    /// hunt fail with the list of those that are. It may be called several times.
    pub fn without(mut self, feature: impl Into<String>) -> Self {
        self.without.push(feature.into());
        self
    }
}
