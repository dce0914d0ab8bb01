//! Hands a frontier's jobs out to workers, for a slice of runs at a time, until none is left.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::HumanCount;

use super::folder::{Folder, in_shard};
use super::job::Job;
use super::plan::Plan;
use super::set::Frontier;
use super::store::{Identity, Loaded, Saved, Store};
use super::worker::{Slice, Stopped, Totals, Worker};
use crate::estimator::Estimate;
use crate::live::{self, Memory, Progress, Report, Role, Run, Sampler};

/// A model whose executions are slow gets shorter slices, so that its progress still shows.
const LONGEST_SILENCE: Duration = Duration::from_secs(1);
/// How long the other workers wait for the first landmark.
const WAIT_FOR_LANDMARK: Duration = Duration::from_millis(40);
/// The most work that is lost if the test is killed.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// Explores what `plan` asks for, and tells the user and `eta run` how it went.
///
/// `settings` is any text that changes if the tree does, the program's own code aside. `first`
/// works on this thread. `recruit` makes each further worker, on a thread of its own.
pub(crate) fn search<W, R>(
    plan: &Plan,
    run: &Run,
    settings: &str,
    mut progress: Progress,
    first: &mut W,
    recruit: impl Fn() -> R + Sync,
) -> Result<Totals, Stopped<W::Failure>>
where
    W: Worker,
    R: Worker<Point = W::Point, Failure = W::Failure>,
{
    let (saved, store) = begin(plan, run, settings, &mut progress, first)?;
    let mut memory = Memory::recall(&in_shard(run.file_stem()), settings);
    memory.seen.clone_from(&saved.landmarks);
    let team = Team {
        workers: plan.workers(),
        began: Instant::now(),
        budget: progress.budget_left().unwrap_or(Duration::MAX),
        state: Mutex::new(State {
            is_in_order: plan.shard.is_none() && saved.frontier.entries.len() == 1,
            limit: progress.last_execution(saved.totals.executions),
            runs_here: 0,
            time_here: Duration::ZERO,
            saved,
            memory,
            sampler: progress.sampler(),
            stopped: None,
            is_over: false,
        }),
        changed: Condvar::new(),
    };
    let mut keeper = Keeper {
        plan,
        progress,
        store,
        next_tick: Instant::now() + Progress::TICK,
        next_save: Instant::now() + SAVE_EVERY,
    };
    thread::scope(|scope| {
        let mut recruits = 1..team.workers;
        team.work(0, first, |first| {
            // A search that is over before its first split starts no other worker.
            let jobs = team.lock().saved.frontier.entries.len();
            while recruits.start < jobs
                && let Some(number) = recruits.next()
            {
                let (team, recruit) = (&team, &recruit);
                let work = move || team.work(number, &mut recruit(), |_| Ok(()));
                // The name shows in the message of a panic. If no thread can be had, we do without.
                let name = run.test.clone().unwrap_or_else(|| "worker".into());
                let _ = thread::Builder::new().name(name).spawn_scoped(scope, work);
            }
            keeper.tick(&team, first)
        });
    });
    keeper.end(
        team.state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner),
    )
}

type Beginning<W> = (Saved<<W as Worker>::Point>, Option<Store>);

/// Loads the saved search, or else makes a new one.
fn begin<W: Worker>(
    plan: &Plan,
    run: &Run,
    settings: &str,
    progress: &mut Progress,
    worker: &mut W,
) -> Result<Beginning<W>, Stopped<W::Failure>> {
    let began = Instant::now();
    let Slice { rest, mut totals } = worker.run(&Job::whole_tree(), 1).map_err(Stopped::Failed)?;
    let (mut store, first_execution) = (None, began.elapsed());
    if let Some(folder) = &plan.resume {
        let identity = Identity {
            build: live::this_build().map_err(Stopped::Refused)?,
            settings: format!("{settings}, {}{}", run.model_id(), run.arguments()),
            first_execution: live::checksum(&serde_json::to_vec(&rest).unwrap_or_default()),
        };
        let folder = Folder::open(folder, run).map_err(Stopped::Refused)?;
        store = Some(Store::new(folder, in_shard(run.file_stem()), identity));
    }
    if let Some(store) = &store {
        let shown = store.folder.path.display();
        progress.is_saved_in(&store.folder.path);
        match store.load().map_err(Stopped::Refused)? {
            Loaded::Nothing => {}
            Loaded::Outdated(what) => {
                progress.note(&format!(
                    "starting over, since the search in {shown} is from {what}"
                ));
            }
            Loaded::Found(saved) => {
                let executions = HumanCount(saved.totals.executions);
                if Role::of_this_process() != Some(Role::LaterTurn) {
                    progress.note(&match saved.frontier.is_empty() {
                        true => "passed in an earlier run, which left others unfinished".into(),
                        false => format!("going on after {executions} executions, from {shown}"),
                    });
                }
                progress.count_from(saved.seconds);
                progress.trend = saved.trend.clone();
                return Ok((saved, Some(store.clone())));
            }
        }
    }
    progress.count_from(first_execution.as_secs_f64());
    let mut frontier = Frontier::whole_tree();
    frontier.replace(0, rest, totals.executions);
    if let Some(shard) = plan.shard {
        (shard.cut(&mut frontier, worker, &mut totals)).map_err(Stopped::Failed)?;
    }
    let saved = Saved {
        totals,
        seconds: progress.seconds(),
        landmarks: Vec::new(),
        trend: progress.trend.clone(),
        dealt: frontier.entries.len() as u64,
        frontier,
    };
    Ok((saved, store))
}

/// What the workers share.
struct Team<P, F> {
    workers: usize,
    began: Instant,
    /// What was left of `ETA_BUDGET` then.
    budget: Duration,
    state: Mutex<State<P, F>>,
    changed: Condvar,
}

struct State<P, F> {
    saved: Saved<P>,
    memory: Memory,
    sampler: Sampler,
    /// Nothing has been split yet, so the executions have come in the tool's own order.
    is_in_order: bool,
    /// The number of executions at which the test has asked to stop.
    limit: u64,
    /// The runs of this process, and the time of all workers that went into them.
    runs_here: u64,
    time_here: Duration,
    stopped: Option<Stopped<F>>,
    is_over: bool,
}

impl<P: Clone, F> Team<P, F> {
    fn lock(&self) -> MutexGuard<'_, State<P, F>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs slices until the search is over. Calls `between` after each, and while it waits.
    fn work<W: Worker<Point = P, Failure = F>>(
        &self,
        number: usize,
        worker: &mut W,
        mut between: impl FnMut(&mut W) -> Result<(), Stopped<F>>,
    ) {
        let _leaving = Leaving(self);
        let mut work = || loop {
            let mut state = self.lock();
            if state.is_over || state.is_done() {
                return Ok(());
            }
            let time = LONGEST_SILENCE.min(self.budget.saturating_sub(self.began.elapsed()));
            let most = state.runs_within(time).min(W::LONGEST_SLICE);
            if let Some((job, runs)) = state.take(number, self.workers, most) {
                drop(state);
                let began = Instant::now();
                let slice = worker.run(&job, runs).map_err(Stopped::Failed)?;
                self.give_back(number, slice, began.elapsed());
            } else {
                drop(self.changed.wait_timeout(state, Progress::TICK));
            }
            between(worker)?;
        };
        if let Err(why) = work() {
            let stopped = &mut self.lock().stopped;
            // A bug that turns up while the others wind down matters more than the budget.
            if matches!(stopped, None | Some(Stopped::OverBudget(_))) {
                *stopped = Some(why);
            }
        }
    }

    fn give_back(&self, number: usize, slice: Slice<P>, took: Duration) {
        let state = &mut *self.lock();
        state.runs_here += slice.totals.runs;
        state.time_here += took;
        let Saved {
            frontier, totals, ..
        } = &mut state.saved;
        frontier.give_back(number, slice.rest, slice.totals.executions);
        totals.add(slice.totals);
        if let Some(only) = frontier.entries.first().filter(|_| state.is_in_order) {
            state.memory.see(totals.runs + 1, &only.job.forks());
        }
        // Delay splitting until the first landmark, which tells whether an earlier run's size can
        // serve as the estimate. It can only be seen while the search is in order.
        let awaits_landmark = state.is_in_order
            && state.memory.seen.is_empty()
            && self.began.elapsed() < WAIT_FOR_LANDMARK;
        if self.workers > 1 && !awaits_landmark {
            // With jobs to spare, a worker need not wait for another's slice to end.
            frontier.spread(self.workers + 1);
            state.is_in_order &= frontier.entries.len() == 1 && state.memory.seen.is_empty();
        }
        if let Some((path, elsewhere)) = frontier.as_one_search() {
            (state.sampler).sample(&path, totals.executions.saturating_sub(elsewhere) + 1);
        }
        self.changed.notify_all();
    }
}

/// When a worker leaves, for whatever reason, the search is over for all.
struct Leaving<'a, P: Clone, F>(&'a Team<P, F>);

impl<P: Clone, F> Drop for Leaving<'_, P, F> {
    fn drop(&mut self) {
        self.0.lock().is_over = true;
        self.0.changed.notify_all();
    }
}

impl<P: Clone, F> State<P, F> {
    fn is_done(&self) -> bool {
        self.saved.frontier.is_empty() || self.saved.totals.executions >= self.limit
    }

    /// How many runs should fit into `time` at the pace so far. It is at most three times the runs
    /// that the pace was measured on.
    fn runs_within(&self, time: Duration) -> u64 {
        let runs = self.runs_here as f64 * time.div_duration_f64(self.time_here).min(3.0);
        (runs as u64).max(1)
    }

    /// A job, and the number of runs after which it is to be given back.
    fn take(&mut self, number: usize, workers: usize, most: u64) -> Option<(Job<P>, u64)> {
        let Saved {
            frontier, totals, ..
        } = &mut self.saved;
        let is_alone = frontier.entries.len() == 1 && workers == 1;
        let entry = frontier.take(number)?;
        let mut runs = most.min(self.limit - totals.executions);
        if self.is_in_order {
            runs = runs.min(Memory::next_landmark(totals.runs + 1) - (totals.runs + 1));
        }
        if !is_alone {
            // A job that runs past its known subtrees may take a child that another has marked too.
            // That is noticed only between slices, so a slice is kept short relative to the work
            // done so far, which limits what is repeated.
            let harmless = (entry.executions / 4).max(totals.runs / 200);
            runs = runs.min(entry.job.subtrees().max(harmless));
        }
        Some((entry.job.clone(), runs))
    }

    /// The total number of executions.
    fn estimate(&self, is_shard: bool) -> Option<Estimate> {
        let done = self.saved.totals.executions as f64;
        let jobs = self.saved.frontier.entries.len() as u64;
        if is_shard && jobs > 1 {
            // The other shards' subtrees look finished on a path, so go by the jobs instead.
            let finished = self
                .saved
                .dealt
                .checked_sub(jobs)
                .filter(|&jobs| jobs > 0)?;
            return Some(Estimate::roughly(
                done * self.saved.dealt as f64 / finished as f64,
                done,
            ));
        }
        let total = self.sampler.estimate()?;
        Some(total.map(|total| total.max(done + jobs as f64)))
    }
}

/// The test's own thread also shows progress, holds the search to its budget, and saves it.
struct Keeper<'a> {
    plan: &'a Plan,
    progress: Progress,
    store: Option<Store>,
    next_tick: Instant,
    next_save: Instant,
}

impl Keeper<'_> {
    fn tick<W: Worker>(
        &mut self,
        team: &Team<W::Point, W::Failure>,
        worker: &mut W,
    ) -> Result<(), Stopped<W::Failure>> {
        let now = Instant::now();
        if now < self.next_tick && !self.progress.is_out_of_time() {
            return Ok(());
        }
        self.next_tick = now + Progress::TICK;
        let mut state = team.lock();
        if state.is_done() {
            return Ok(());
        }
        // A turn saves only at its end, since its work counts only once the rest of the test has
        // passed.
        if now >= self.next_save && !Role::is_taking_a_turn() {
            self.save(&mut state).map_err(Stopped::Refused)?;
            self.next_save = now + SAVE_EVERY.max(50 * now.elapsed());
        }
        let is_shard = self.plan.shard.is_some();
        let (totals, by_tree) = (state.saved.totals.clone(), state.estimate(is_shard));
        let remembered = state.memory.estimate(totals.executions);
        state.limit = self.progress.last_execution(totals.executions);
        drop(state);

        // A tool's own estimate is of the whole tree.
        let by_tool = worker.estimate(&totals, by_tree).map_err(Stopped::Failed)?;
        let estimate = remembered.or(if is_shard { by_tree } else { by_tool });
        (self.progress.update(totals.executions, estimate)).map_err(Stopped::OverBudget)
    }

    fn save<P: Clone + serde::Serialize, F>(&self, state: &mut State<P, F>) -> Result<(), String> {
        state.saved.seconds = self.progress.seconds();
        state.saved.trend = self.progress.trend.clone();
        state.saved.landmarks.clone_from(&state.memory.seen);
        (self.store.as_ref()).map_or(Ok(()), |store| store.save(&state.saved, state.is_done()))
    }

    fn end<P: Clone + serde::Serialize, F>(
        self,
        mut state: State<P, F>,
    ) -> Result<Totals, Stopped<F>> {
        // A job that failed is saved as it was handed out, so the next run fails again at once.
        let saving = self.save(&mut state).map_err(Stopped::Refused);
        let executions = state.saved.totals.executions;
        match state.stopped.take() {
            // The other workers may have finished the search meanwhile.
            Some(Stopped::OverBudget(over)) if !state.is_done() => {
                return saving.and(Err(Stopped::OverBudget(over)));
            }
            None | Some(Stopped::OverBudget(_)) => saving?,
            Some(why) => {
                Report::Failed.send();
                return Err(why);
            }
        }
        if !state.saved.frontier.is_empty() {
            self.progress.stop_at_limit(executions);
        } else {
            state.memory.keep(executions);
            match self.plan.shard {
                Some(shard) => self.progress.finish_part(&shard.to_string(), executions),
                None => self.progress.finish(executions),
            }
        }
        Ok(state.saved.totals)
    }
}
