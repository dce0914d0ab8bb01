//! Runs a job of the frontier on shuttle, in the order of its own depth-first scheduler.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ::shuttle::scheduler::{DfsScheduler, Schedule, Scheduler, Task, TaskId};
use ::shuttle::{Config, Runner};

use crate::frontier::model::Model;
use crate::frontier::{Branch, Job};

const STRAYED: &str = "the model ran differently under the same schedule; is it deterministic?";

pub(super) struct Slices<F> {
    pub model: Arc<F>,
    pub config: Config,
    pub allow_random_data: bool,
}

impl<F: Fn() + Send + Sync + 'static> Model for Slices<F> {
    /// A child is an index into the runnable tasks, so a point of choice needs no data.
    type Point = ();

    fn run(&self, job: &Job<()>, executions: u64, begun: &Arc<AtomicU64>) -> Option<Job<()>> {
        let rest = Rc::new(RefCell::new(Some(job.clone())));
        let scheduler = OfJob {
            job: rest.clone(),
            depth: None,
            executions,
            begun: begun.clone(),
            data: DfsScheduler::new(None, self.allow_random_data),
            allow_random_data: self.allow_random_data,
        };
        let (model, mut config) = (self.model.clone(), self.config.clone());
        config.max_time = None;
        Runner::new(scheduler, config).run(move || model());
        rest.take()
    }
}

struct OfJob {
    job: Rc<RefCell<Option<Job<()>>>>,
    /// The choices that the current execution has made. `None` before the first execution.
    depth: Option<usize>,
    executions: u64,
    begun: Arc<AtomicU64>,
    /// Gives the model the same random data as shuttle's own search does.
    data: DfsScheduler,
    allow_random_data: bool,
}

impl Scheduler for OfJob {
    fn new_execution(&mut self) -> Option<Schedule> {
        let mut job = self.job.borrow_mut();
        if let Some(depth) = self.depth.replace(0) {
            let ended = job.take()?;
            assert!(depth == ended.path.len(), "{STRAYED}");
            *job = Some(ended.advance()?);
        }
        self.executions = self.executions.checked_sub(1)?;
        self.begun.fetch_add(1, Relaxed);
        self.data = DfsScheduler::new(None, self.allow_random_data);
        self.data.new_execution()
    }

    fn next_task(&mut self, runnable: &[&Task], _: Option<TaskId>, _: bool) -> Option<TaskId> {
        if let [only] = runnable {
            return Some(only.id());
        }
        let mut job = self.job.borrow_mut();
        let (path, depth) = (&mut job.as_mut()?.path, self.depth.as_mut()?);
        let options = runnable.len() as u32;
        if *depth == path.len() {
            path.push(Branch {
                point: (),
                options,
                taken: 0,
                waiting: (1..options).collect(),
                others: Vec::new(),
            });
        }
        let branch = &path[*depth];
        assert!(branch.options == options, "{STRAYED}");
        *depth += 1;
        Some(runnable[branch.taken as usize].id())
    }

    fn next_u64(&mut self) -> u64 {
        self.data.next_u64()
    }
}
