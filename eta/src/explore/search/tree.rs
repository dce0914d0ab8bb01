//! The search of the whole tree in one go, on one thread or several.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::pool::Pool;
use super::scout::{Orders, Scout};
use super::walker::Walker;
use super::{Clock, Coverage, Stop, Tally, threads};
use crate::explore::runtime::{Execution, Program};
use crate::explore::tape::{Late, Point, Source};
use crate::live::{Fork, Progress, Recorder};

/// How often a worker hands in its tally. A search that is over sooner starts no thread.
const PULSE: Duration = Duration::from_micros(300);

#[track_caller]
pub(super) fn search(program: Program<'_>, clock: &mut Clock) -> (Coverage, Option<Stop>) {
    let mut recorder = Recorder::from_env();
    let (search, orders) = (
        Search {
            pool: Pool::new(),
            result: Mutex::default(),
        },
        Orders::new(),
    );
    let (mut walker, mut scout) = (Walker::new(program, true), Scout::new(program, &orders));
    // A trace is one depth-first search.
    let (mut may_recruit, mut shown) = (recorder.is_none(), Instant::now());

    thread::scope(|scope| {
        search.work(&mut walker, &mut recorder, |tally, own_runs, recorder| {
            if std::mem::take(&mut may_recruit) {
                for _ in 1..threads(&program.settings) {
                    scope.spawn(|| {
                        let mut scout = Scout::new(program, &orders);
                        search.work(&mut Walker::new(program, false), &mut None, |_, _, _| {
                            scout.roam()
                        });
                    });
                }
            }
            if clock.is_up() {
                return Err(Stop::OutOfTime);
            }
            scout.roam()?;
            if shown.elapsed() < Progress::TICK {
                return Ok(());
            }
            let total = scout.estimate(tally, own_runs)?;
            recorder.iter_mut().for_each(Recorder::flush);
            shown = Instant::now();
            clock.show(tally.executions(), total)
        });
    });

    let (mut coverage, stop) = (search.result.into_inner()).unwrap_or_else(PoisonError::into_inner);
    coverage.is_complete = stop.is_none();
    if let Some(recorder) = recorder.filter(|_| coverage.is_complete) {
        recorder.finish();
    }
    (coverage, stop)
}

struct Search {
    pool: Pool<Vec<Point>>,
    result: Mutex<(Coverage, Option<Stop>)>,
}

impl Search {
    /// Explores subtrees until there are none. Calls `on_pulse` with the tally of all workers, and
    /// the runs of this one.
    fn work(
        &self,
        walker: &mut Walker<'_>,
        recorder: &mut Option<Recorder>,
        mut on_pulse: impl FnMut(Tally, u64, &mut Option<Recorder>) -> Result<(), Stop>,
    ) {
        let mut member = self.pool.join();
        let (mut tally, mut pulse) = (Tally::default(), Pulse::new());
        let mut explore = |points: Vec<Point>| {
            walker.execution().tape.load(points, Source::Suggestion);
            loop {
                walker.run(&mut tally)?;
                if let Some(recorder) = recorder {
                    record(recorder, walker.execution());
                }
                if pulse.is_due() {
                    on_pulse(self.hand_in(&mut tally, None), walker.runs, recorder)?;
                }
                let tape = &mut walker.execution().tape;
                if self.pool.is_closed() || !tape.advance() {
                    return Ok(());
                }
                self.pool.share(|| tape.split());
            }
        };
        let stop = std::iter::from_fn(|| member.next_job()).find_map(|job| explore(job).err());
        drop(member);
        self.hand_in(&mut tally, stop);
        self.result().0.goals.merge(&walker.execution().goals);
    }

    fn hand_in(&self, tally: &mut Tally, stop: Option<Stop>) -> Tally {
        let mut result = self.result();
        result.0.tally += std::mem::take(tally);
        // A failure counts even if the time ran out just before it.
        if stop.is_some() && matches!(result.1, None | Some(Stop::OutOfTime)) {
            result.1 = stop;
        }
        result.0.tally
    }

    fn result(&self) -> MutexGuard<'_, (Coverage, Option<Stop>)> {
        self.result.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn record(recorder: &mut Recorder, execution: &Execution) {
    let fork = |point: &Point| Fork {
        added: point.options + u32::from(point.has_late),
        marked: point.options
            + u32::from(matches!(point.late, Late::Due) || point.taken == point.options),
        finished: point.taken,
    };
    let path: Vec<_> = execution.tape.points.iter().map(fork).collect();
    recorder.record(&path, Tally::time_of(execution));
}

/// Comes due every [`PULSE`] or so, without a look at the clock for each run.
struct Pulse {
    last: Instant,
    stride: u32,
    countdown: u32,
}

impl Pulse {
    fn new() -> Self {
        Self {
            last: Instant::now(),
            stride: 1,
            countdown: 1,
        }
    }

    fn is_due(&mut self) -> bool {
        self.countdown -= 1;
        if self.countdown > 0 {
            return false;
        }
        let is_due = self.last.elapsed() >= PULSE;
        if is_due {
            (self.last, self.stride) = (Instant::now(), (self.stride / 2).max(1));
        } else {
            self.stride = (self.stride * 2).min(128);
        }
        self.countdown = self.stride;
        is_due
    }
}
