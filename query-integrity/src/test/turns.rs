//! Keeps tests that load data into one server from overwriting each other's rows.
//!
//! Nothing says whether two subjects share their data, so tests start out side by side, each case
//! under a shared lock. If a test's case goes wrong while another test's was running, the test
//! takes the lock exclusively (a turn *alone*) from then on. They are file locks, because nextest
//! runs each test in a process of its own.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::time::{Duration, Instant};

use crate::runner::seed;

/// A turn lasts at least this long, since a quick case takes less time than the locks do.
const SHORTEST_TURN: Duration = Duration::from_millis(10);
/// How long an exclusive turn waits for other tests' builders to finish. The wait is bounded,
/// because a builder may itself be waiting for this test to end.
const WAIT_FOR_SET_UPS: Duration = Duration::from_secs(2);

pub(super) struct Turns {
    /// Held while waiting for `cases`, so that a stream of shared turns cannot starve an exclusive
    /// one.
    queue: File,
    cases: File,
    /// Shared by the builders that are running, which may empty a server too.
    set_ups: File,
    /// Holds the mark of the last test to start a turn or a builder. If the mark is no longer ours,
    /// another test has run meanwhile.
    latest: File,
    mark: u64,
    held: Option<Held>,
    /// Every turn takes the exclusive lock.
    pub(super) is_always_alone: bool,
    has_waited_for_set_ups: bool,
    /// All the time that has gone into waiting for others.
    pub(super) waited: Duration,
}

struct Held {
    since: Instant,
    is_alone: bool,
    /// Another test's case or builder was running when this turn began.
    was_crowded: bool,
}

impl Turns {
    /// The locks are beside the test program, so they serve all the tests of a workspace.
    pub(super) fn open() -> io::Result<Self> {
        let folder = std::env::current_exe()?.with_file_name("query-integrity-turns");
        fs::create_dir_all(&folder)?;
        let open = |name| {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(folder.join(name))
        };
        Ok(Self {
            queue: open("queue")?,
            cases: open("cases")?,
            set_ups: open("set-ups")?,
            latest: open("latest")?,
            mark: seed::random() << 32,
            held: None,
            is_always_alone: false,
            has_waited_for_set_ups: false,
            waited: Duration::ZERO,
        })
    }

    /// Runs a subject's builder. It does not wait for other tests' cases, since it may itself hold
    /// something that they are waiting for.
    pub(super) fn set_up<T>(&mut self, build: impl FnOnce() -> T) -> T {
        let _ = self
            .set_ups
            .lock_shared()
            .and_then(|()| self.leave_a_mark());
        let built = build();
        let _ = self.set_ups.unlock();
        built
    }

    /// Waits for the turn of the next case.
    pub(super) fn take(&mut self, wants_it_alone: bool) -> io::Result<()> {
        let is_alone = wants_it_alone || self.is_always_alone;
        let may_go_on =
            |held: &Held| held.is_alone == is_alone && held.since.elapsed() < SHORTEST_TURN;
        match self.held.as_ref().is_some_and(may_go_on) {
            true => Ok(()),
            false => self.take_anew(is_alone),
        }
    }

    /// Makes sure that no other test runs a case until the next turn is taken.
    pub(super) fn stay_alone(&mut self) -> io::Result<()> {
        match self.held.as_ref().is_some_and(|held| held.is_alone) {
            true => Ok(()),
            false => self.take_anew(true),
        }
    }

    pub(super) fn take_anew(&mut self, is_alone: bool) -> io::Result<()> {
        let asked = Instant::now();
        self.release();
        self.queue.lock()?;
        let was_crowded = self.lock_the_cases(is_alone);
        self.queue.unlock()?;
        self.waited += asked.elapsed();
        self.held = Some(Held {
            since: Instant::now(),
            is_alone,
            was_crowded: was_crowded?,
        });
        Ok(())
    }

    /// Takes the lock on `cases`, and returns whether another test's case or builder is running.
    fn lock_the_cases(&mut self, is_alone: bool) -> io::Result<bool> {
        let mut has_company = false;
        if is_alone {
            self.cases.lock()?;
            let started = Instant::now();
            while !self.has_waited_for_set_ups && is_held(&self.set_ups)? {
                std::thread::sleep(SHORTEST_TURN);
                self.has_waited_for_set_ups = started.elapsed() > WAIT_FOR_SET_UPS;
            }
        } else {
            // Wait until no test holds the exclusive lock. None can take it after that, since we
            // hold `queue`.
            self.cases.lock_shared()?;
            self.cases.unlock()?;
            has_company = is_held(&self.cases)?;
            self.cases.lock_shared()?;
        }
        self.leave_a_mark()?;
        Ok(has_company || is_held(&self.set_ups)?)
    }

    fn leave_a_mark(&mut self) -> io::Result<()> {
        self.mark += 1;
        self.latest.rewind()?;
        self.latest.write_all(&self.mark.to_le_bytes())
    }

    /// Whether another test's case or builder has run during this turn.
    pub(super) fn was_overlapped(&mut self) -> bool {
        let mut latest = [0; 8];
        let read = self
            .latest
            .rewind()
            .and_then(|()| self.latest.read_exact(&mut latest));
        let has_a_new_mark = read.is_ok() && u64::from_le_bytes(latest) != self.mark;
        self.held
            .as_ref()
            .is_some_and(|held| held.was_crowded || has_a_new_mark)
    }

    pub(super) fn release(&mut self) {
        if self.held.take().is_some() {
            // Unlock explicitly. Closing the file would not free the lock while a child process
            // that is being started has inherited it.
            let _ = self.cases.unlock();
        }
    }
}

impl Drop for Turns {
    fn drop(&mut self) {
        self.release();
    }
}

/// Whether anyone else has a lock on `file`.
fn is_held(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => file.unlock().map(|()| false),
        Err(fs::TryLockError::WouldBlock) => Ok(true),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}
