//! `ETA_JOBS`, `ETA_SHARD` and `ETA_RESUME`.

use std::path::PathBuf;

use super::shard::Shard;
use crate::live::{setting, stop};

/// A larger `ETA_JOBS` is taken to be a typing mistake.
const MOST_JOBS: usize = 1024;

/// How the environment asks for a search to be divided.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Plan {
    /// The number of workers, if the user gave one.
    pub jobs: Option<usize>,
    pub shard: Option<Shard>,
    /// The folder of saved frontiers.
    pub resume: Option<PathBuf>,
}

impl Plan {
    /// Stops the test if a variable is malformed.
    #[track_caller]
    pub(crate) fn from_env() -> Self {
        let text = |name| setting(name).map(|value| value.to_string_lossy().into_owned());
        let plan = Self::parse(
            text("ETA_JOBS").as_deref(),
            text("ETA_SHARD").as_deref(),
            setting("ETA_RESUME").map(PathBuf::from),
            setting("ETA_TRACE").is_some(),
        );
        match plan {
            Ok(plan) => plan,
            Err(why) => stop(why),
        }
    }

    pub(super) fn parse(
        jobs: Option<&str>,
        shard: Option<&str>,
        resume: Option<PathBuf>,
        is_traced: bool,
    ) -> Result<Self, String> {
        let jobs = jobs.map(|text| match text.trim().parse() {
            Ok(jobs @ 1..=MOST_JOBS) => Ok(jobs),
            _ => Err(format!(
                "ETA_JOBS=`{text}` is not a number of workers from 1 to {MOST_JOBS}"
            )),
        });
        let (jobs, shard) = (jobs.transpose()?, shard.map(str::parse).transpose()?);
        if is_traced && (shard.is_some() || resume.is_some()) {
            return Err(
                "ETA_TRACE records a whole search in one go, so it cannot be combined \
                        with ETA_SHARD, ETA_RESUME or `eta run`"
                    .into(),
            );
        }
        Ok(Self {
            // A trace is one depth-first search.
            jobs: if is_traced { Some(1) } else { jobs },
            shard,
            resume,
        })
    }

    /// Whether this process is to do only some of the search: a shard, or what an earlier run left.
    pub(crate) fn is_partial(&self) -> bool {
        self.shard.is_some() || self.resume.is_some()
    }

    /// Whether it is anything but the tool's own search.
    pub(crate) fn is_divided(&self) -> bool {
        self.is_partial() || self.workers() > 1
    }

    pub(crate) fn workers(&self) -> usize {
        self.jobs.unwrap_or(1)
    }
}
