//! Live estimates for [shuttle]'s depth-first search. Needs the feature `shuttle`.
//!
//! Write `eta::shuttle::check_dfs` where you had `shuttle::check_dfs`:
//!
//! ```
//! use shuttle::sync::{Arc, Mutex};
//!
//! eta::shuttle::check_dfs(
//!     || {
//!         let count = Arc::new(Mutex::new(0));
//!         let theirs = count.clone();
//!         let thread = shuttle::thread::spawn(move || *theirs.lock().unwrap() += 1);
//!         *count.lock().unwrap() += 1;
//!         thread.join().unwrap();
//!         assert_eq!(*count.lock().unwrap(), 2);
//!     },
//!     None,
//! );
//! ```
//!
//! The search has the same executions and the same failures as before. A run of more than two
//! seconds shows its progress, and [the `ETA_` variables](crate#environment) apply.
//!
//! Once a run has lasted half a second, a model that captures nothing is also run under some random
//! schedules, to measure the tree. These do not count as executions, and never overlap with one.

mod prober;
mod search;
mod slices;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use ::shuttle::scheduler::DfsScheduler;
use ::shuttle::{Config, Runner};

use crate::frontier::model::{self, Divided};
use crate::frontier::{Plan, is_skipped};
use crate::live::{Memory, Progress, Recorder, Run, Tool};
use prober::Prober;
use search::{Search, Watched};
use slices::Slices;

/// [`shuttle::check_dfs`] with a live estimate.
///
/// # Panics
///
/// If the model fails, or cannot finish within `ETA_BUDGET`.
#[track_caller]
pub fn check_dfs<F>(f: F, max_iterations: Option<usize>)
where
    F: Fn() + Send + Sync + 'static,
{
    check_dfs_with(f, max_iterations, false, Config::default());
}

/// `Runner::new(DfsScheduler::new(max_iterations, allow_random_data), config).run(f)` with a live
/// estimate. Returns the number of executions.
///
/// ```
/// let mut config = shuttle::Config::new();
/// config.max_steps = shuttle::MaxSteps::FailAfter(1_000);
/// let model = || shuttle::thread::spawn(|| {}).join().unwrap();
/// assert!(eta::shuttle::check_dfs_with(model, None, false, config) > 0);
/// ```
///
/// # Panics
///
/// If the model fails, or cannot finish within `ETA_BUDGET`.
#[track_caller]
pub fn check_dfs_with<F>(
    f: F,
    max_iterations: Option<usize>,
    allow_random_data: bool,
    config: Config,
) -> usize
where
    F: Fn() + Send + Sync + 'static,
{
    let (run, f) = (Run::next(Tool::Shuttle, &f), Arc::new(f));
    if is_skipped(&run) {
        return 0;
    }
    let slices = Slices {
        model: f.clone(),
        config: config.clone(),
        allow_random_data,
    };
    let plan = Plan::from_env();
    let progress = Progress::start().limited_to(max_iterations, config.max_time);
    let settings = format!(
        "shuttle, steps {:?}, random {allow_random_data}",
        config.max_steps
    );
    let plan = plan.permitted(Tool::Shuttle, &run, &progress);
    let progress = match model::check(plan, &run, &settings, progress, &slices) {
        Divided::Passed(executions) => return executions as usize,
        Divided::No(progress) => *progress,
    };
    let search = Rc::new(RefCell::new(Search::new(
        progress,
        Memory::recall(&run.file_stem(), &settings),
        Recorder::from_env(),
        (!run.captures).then(|| Prober::new(f.clone(), config.clone(), allow_random_data)),
    )));
    let scheduler = Watched {
        dfs: DfsScheduler::new(max_iterations, allow_random_data),
        search: search.clone(),
    };
    let executions = Runner::new(scheduler, config).run(move || f());
    let search = Rc::into_inner(search).expect("the runner has dropped its scheduler");
    search.into_inner().finish();
    executions
}
