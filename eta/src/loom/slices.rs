//! Runs a job of the frontier on the published loom.
//!
//! loom starts from the checkpoint file if there is one. With its checkpoint interval and its limit
//! both at N + 1, it runs N executions, writes the path of the next, and returns. If it comes to
//! the end sooner, it writes nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use ::loom::model::Builder;
use tempfile::TempDir;
use tracing::Dispatch;

use super::checkpoint::{self, Point};
use super::replay::Trail;
use super::{copy_of, scratch_folder};
use crate::frontier::Job;
use crate::frontier::model::Model;
use crate::live::{Run, stop};

pub(super) struct Slices<'a, F> {
    builder: &'a Builder,
    model: &'a Arc<F>,
    run: &'a Run,
    /// The logger of the test's thread, which the other workers use too.
    logger: Dispatch,
    /// Making a folder for each slice would cost more than a short slice does.
    spare_folders: Mutex<Vec<TempDir>>,
}

impl<'a, F> Slices<'a, F> {
    pub(super) fn new(builder: &'a Builder, model: &'a Arc<F>, run: &'a Run) -> Self {
        Self {
            builder,
            model,
            run,
            logger: tracing::dispatcher::get_default(Dispatch::clone),
            spare_folders: Mutex::default(),
        }
    }
}

impl<F: Fn() + Send + Sync + 'static> Model for Slices<'_, F> {
    type Point = Point;

    fn run(&self, job: &Job<Point>, executions: u64, begun: &Arc<AtomicU64>) -> Option<Job<Point>> {
        let mut builder = copy_of(self.builder);
        // Enforce `max_branches` ourselves. loom compares with a vector's capacity, which is larger
        // once the path has been loaded from a checkpoint.
        assert!(
            job.path.len() <= builder.max_branches,
            "Model exceeded maximum number of branches."
        );
        let spare = || {
            self.spare_folders
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let scratch = spare().pop();
        let scratch = scratch.unwrap_or_else(scratch_folder);
        let file = scratch.path().join("checkpoint.json");
        let start = checkpoint::of_job(job, &builder);
        if let Err(error) = fs::write(&file, &start) {
            stop(format_args!("eta cannot write loom's checkpoint: {error}"));
        }
        builder.checkpoint_file = Some(file.clone());
        builder.checkpoint_interval = executions as usize + 1;
        builder.max_permutations = Some(builder.checkpoint_interval);
        builder.max_duration = None;

        let trail = Trail::new(self.run, start, 0);
        let (model, begun, loaded) = (self.model.clone(), begun.clone(), file.clone());
        let _logging = tracing::dispatcher::set_default(&self.logger);
        trail.clone().follow(|| {
            builder.check(move || {
                if begun.fetch_add(1, Relaxed) == 0 {
                    fs::remove_file(&loaded).expect("eta can remove its own file");
                }
                trail.advance(None);
                model();
            });
        });
        // Remove the file after reading it: some file systems flush a file to disk whenever it is
        // overwritten, which is slow.
        let written = fs::read(&file).and_then(|json| fs::remove_file(&file).map(|()| json));
        let rest = match written {
            Ok(json) => Some(checkpoint::parse(&json).unwrap_or_else(|why| stop(why))),
            // No checkpoint means that the job is finished, unless somebody has removed the whole
            // folder.
            Err(error) if error.kind() == io::ErrorKind::NotFound && scratch.path().exists() => {
                None
            }
            Err(error) => stop(format_args!("eta cannot read loom's checkpoint: {error}")),
        };
        spare().push(scratch);
        rest
    }

    fn offer_replay(&self, job: &Job<Point>, passed: u64) {
        Trail::new(self.run, checkpoint::of_job(job, self.builder), passed + 1).offer_replay();
    }
}
