//! What is known of each test. It is kept in a file for the next `eta run`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use super::program::{Attempt, Program};
use crate::live::{Report, TimeLeft, build_of, write_whole};

const VERSION: u64 = 1;

#[derive(Clone)]
pub(super) struct Suite {
    pub file: PathBuf,
    record: Record,
    /// The tests that were asked for, in the program's order.
    chosen: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    version: u64,
    build: String,
    /// The variables that change what a model explores.
    environment: BTreeMap<String, String>,
    tests: BTreeMap<String, Test>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    #[default]
    Unfinished,
    Finished,
    Failed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Test {
    pub verdict: Verdict,
    /// The time of all its turns together.
    pub seconds: f64,
    /// The seconds of the last turn, if the next must start from the beginning again.
    pub lost: Option<f64>,
    /// `None` for a test that has not used eta.
    pub executions: Option<u64>,
    /// The seconds spent on its current search, and the estimate of what is left of that.
    pub estimate: Option<(f64, TimeLeft)>,
    /// It passed at a limit of its own, or as a shard.
    pub is_partial: bool,
    #[serde(skip)]
    pub has_run_now: bool,
}

impl Test {
    pub(super) fn update(&mut self, attempt: &Attempt) {
        let took = attempt.took.as_secs_f64();
        *self = Self {
            seconds: self.seconds + took,
            lost: Some(took),
            has_run_now: true,
            ..Self::default()
        };
        for report in &attempt.reports {
            if let Report::Passed { executions, .. } | Report::OverBudget { executions, .. } =
                report
            {
                *self.executions.get_or_insert(0) += executions;
            }
            self.is_partial |= matches!(
                report,
                Report::Passed {
                    is_complete: false,
                    ..
                }
            );
        }
        // A test may catch the budget's panic, and go on to other models.
        let mut stops = attempt.reports.iter();
        let stop = stops.rfind(|it| matches!(it, Report::OverBudget { .. } | Report::Failed));
        match (stop, attempt.status) {
            // It may have finished just as it was being stopped.
            (_, Some(status)) if status.success() => self.verdict = Verdict::Finished,
            (
                Some(&Report::OverBudget {
                    seconds,
                    left,
                    is_saved,
                    ..
                }),
                _,
            ) => {
                self.estimate = left.map(|left| (seconds, left));
                self.lost = self.lost.filter(|_| !is_saved);
            }
            (_, None) => {}
            _ => self.verdict = Verdict::Failed,
        }
    }
}

impl Suite {
    pub(super) fn open(program: &Program, chosen: Vec<String>) -> Result<Self, String> {
        let matters = |name: &str| {
            name.starts_with("LOOM_") || name.starts_with("SHUTTLE_") || name == "ETA_SHARD"
        };
        let text = |word: std::ffi::OsString| word.to_string_lossy().into_owned();
        let environment = env::vars_os().map(|(name, value)| (text(name), text(value)));
        let mut record = Record {
            version: VERSION,
            build: build_of(&program.path)
                .map_err(|error| format!("cannot read {}: {error}", program.path.display()))?,
            environment: environment.filter(|(name, _)| matters(name)).collect(),
            tests: BTreeMap::new(),
        };
        let file = program.file("suite.json");
        match load(&file)
            .map_err(|why| format!("{}: {why}; remove it to start over", file.display()))?
        {
            Some(earlier)
                if (&earlier.build, &earlier.environment)
                    == (&record.build, &record.environment) =>
            {
                record = earlier;
            }
            Some(_) => super::summary::say(format_args!(
                "eta: starting over, since the program or its settings have changed"
            )),
            None => {}
        }
        for name in &chosen {
            let test = record.tests.entry(name.clone()).or_default();
            // A failure is shown by running the test again, before all others.
            if test.verdict == Verdict::Failed {
                *test = Test {
                    lost: test.lost,
                    ..Test::default()
                };
            }
        }
        let mut suite = Self {
            file,
            record,
            chosen,
        };
        // Earlier passes are kept only so that unfinished tests get the time. If all have passed,
        // start over, or this run would check nothing.
        if suite.unfinished().next().is_none() {
            suite.forget_passes();
        }
        Ok(suite)
    }

    /// Makes the chosen tests that have passed start from the beginning.
    pub(super) fn forget_passes(&mut self) {
        for name in &self.chosen {
            let test = self.record.tests.entry(name.clone()).or_default();
            if test.verdict == Verdict::Finished {
                *test = Test::default();
            }
        }
    }

    pub(super) fn save(&self) -> Result<(), String> {
        let json = serde_json::to_vec(&self.record).map_err(io::Error::from);
        json.and_then(|json| write_whole(&self.file, &json))
            .map_err(|error| format!("cannot write {}: {error}", self.file.display()))
    }

    pub(super) fn tests(&self) -> impl Iterator<Item = (&str, &Test)> {
        (self.chosen.iter()).map(|name| (name.as_str(), &self.record.tests[name]))
    }

    pub(super) fn unfinished(&self) -> impl Iterator<Item = (&str, &Test)> {
        (self.tests()).filter(|(_, test)| test.verdict == Verdict::Unfinished)
    }

    pub(super) fn test(&mut self, name: &str) -> &mut Test {
        self.record.tests.entry(name.into()).or_default()
    }
}

fn load(file: &std::path::Path) -> Result<Option<Record>, Box<dyn std::error::Error>> {
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read?,
    };
    let json: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    match json["version"].as_u64() {
        Some(version) if version != VERSION => {
            Err(format!("it has version {version}, and this release reads only {VERSION}").into())
        }
        _ => Ok(Some(serde_json::from_value(json)?)),
    }
}
