//! Tests and hunts on the subjects of an adapter.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use proptest::test_runner::{Config, contextualize_config};

use super::regressions::Stored;
use super::store::{Lines, Store};
use super::subject::Testable;
use super::{IntoSubject, Run};
use crate::engine::{Audited, Finding, Hunt, Hunted, Observer, OnExisting, OnScratch, Scratch};
use crate::files;
use crate::relation::Relation;
use crate::runner::{Evidence, Failure, FailureKind, Session, Summary, Worth, seed};
use crate::subject::{Outcome, Result};
use crate::text::counted;

impl Run<'_> {
    pub(crate) fn on_existing<S: Audited>(self, subject: S) -> Result<Summary, Failure> {
        self.on(subject, &OnExisting, |search, session| {
            let gaps = session.gaps().into_iter();
            search
                .warnings
                .extend(gaps.map(|gap| format!("left out {gap}")));
            if search.test.relation != Relation::Indexes {
                return search.cases(session, search.file().map(Lines::new));
            }
            let damage = session.audit_all(&mut search.warnings)?;
            Ok(damage.map(|evidence| search.test.failure(evidence)))
        })
    }

    pub(crate) fn on_scratch<S: Scratch>(self, subject: S) -> Result<Summary, Failure> {
        self.on(subject, &OnScratch, |search, session| {
            let store = || {
                search.file().map(|file| Findings {
                    beside: file,
                    added: None,
                })
            };
            let (files, store) = (store().map_or(Vec::new(), |store| store.files()), store());
            // A replay line must give its own failure, whatever else has been stored since.
            let (before, after) = files.split_at(if search.seed.is_some() {
                0
            } else {
                files.len()
            });
            let test = search.test;
            if let Some(failure) = first_that_fails(before, test, session)? {
                return Ok(Some(failure));
            }
            match search.cases(session, store)? {
                None => first_that_fails(after, test, session),
                failure => Ok(failure),
            }
        })
    }
}

fn first_that_fails<S: Scratch>(
    files: &[PathBuf],
    test: &super::Test,
    session: &mut Session<S>,
) -> Result<Option<Failure>, String> {
    for file in files {
        let finding =
            Finding::read(file).map_err(|cause| format!("{}: {cause}", file.display()))?;
        let wrong = match session.replay(&finding) {
            Outcome::Violated(wrong) => wrong,
            Outcome::Unchecked(gap) => return Err(format!("{}: {}", file.display(), gap.why)),
            Outcome::Held(_) => {
                session.tally.record(Worth::Effective);
                continue;
            }
        };
        let then = finding
            .report
            .map(|report| format!("When it was stored:\n\n{report}\n\n"));
        let report = format!(
            "{}: {} still fails: {}\n{}replay: {}",
            test.name,
            file.display(),
            wrong.headline,
            then.unwrap_or_default(),
            test.selection.command(&test.name)
        );
        return Ok(Some(Failure::new(
            FailureKind::of(wrong.fault.as_ref()),
            &report,
        )));
    }
    Ok(None)
}

/// Stores a failure as a finding file, since an adapter's generator may change with any release.
struct Findings<'a> {
    /// The test's regression file.
    beside: &'a Path,
    /// The file that this run has added.
    added: Option<PathBuf>,
}

impl Findings<'_> {
    /// The folder of the test's finding files, and the prefix of their names.
    fn place(&self) -> (&Path, String) {
        let folder = self
            .beside
            .parent()
            .filter(|folder| *folder != Path::new(""));
        let stem = self
            .beside
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        (folder.unwrap_or(Path::new(".")), format!("{stem}."))
    }

    fn files(&self) -> Vec<PathBuf> {
        let (folder, prefix) = self.place();
        let is_ours = |name: &str| {
            let number = name
                .strip_prefix(&prefix)
                .and_then(|name| name.strip_suffix(".json"));
            number.is_some_and(|number| number.parse::<u32>().is_ok())
        };
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter(|entry| is_ours(&entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
            .collect();
        files.sort();
        files
    }
}

impl Store<Finding> for Findings<'_> {
    fn put(
        &mut self,
        _: Option<Stored>,
        evidence: &Evidence<Finding>,
    ) -> Result<Option<PathBuf>, String> {
        let Some(finding) = &evidence.record else {
            return Ok(None);
        };
        let is_twin = |file: &PathBuf| {
            Some(file) != self.added.as_ref()
                && Finding::read(file)
                    .is_ok_and(|old| old.setup == finding.setup && old.queries == finding.queries)
        };
        if let Some(twin) = self.files().into_iter().find(is_twin) {
            self.withdraw();
            return Ok(Some(twin));
        }
        let report = Some(evidence.report.to_string());
        let text = Finding {
            report,
            ..finding.clone()
        }
        .to_text();
        match &self.added {
            Some(file) => files::write(file, &text)
                .map_err(|error| format!("cannot write {}: {error}", file.display()))?,
            None => {
                let (folder, prefix) = self.place();
                self.added = Some(files::write_numbered(folder, &prefix, &text)?);
            }
        }
        Ok(self.added.clone())
    }

    fn withdraw(&mut self) {
        if let Some(file) = self.added.take() {
            // If this fails, no harm is done: the finding is replayed next time, and passes.
            let _ = std::fs::remove_file(file);
        }
    }
}

impl Hunt {
    /// Runs the hunt on the scratch subjects that `open` makes: `Sql::scratch` or `Mongo::scratch`.
    /// It is called once for each thread, and again after each crash.
    ///
    /// Call this from a plain `#[test]` or `main`: it starts its own runtimes.
    ///
    /// # Errors
    ///
    /// If the hunt found failures: the error has one shrunk report for each distinct cause. Also if
    /// nothing was checked, or if a statement that may be hanging was still running at the end.
    pub fn run<B: IntoSubject<M>, M>(
        mut self,
        open: impl AsyncFn() -> B + Sync,
    ) -> Result<Summary, Failure> {
        self.seed = seed::fixed(&contextualize_config(Config::default())).unwrap_or(self.seed);
        let hunter = Hunter {
            hunt: self,
            found: Mutex::default(),
        };
        B::Subject::hunt(&async || open().await.into_subject(), hunter)
    }
}

/// Runs a hunt for `Hunt::run`, and turns what it finds into a `Summary` or a `Failure`.
pub struct Hunter {
    hunt: Hunt,
    found: Mutex<Vec<Evidence<Finding>>>,
}

impl Observer for Hunter {
    fn discovered(&self, evidence: Evidence<Finding>, _: Option<&Path>) -> Result<(), String> {
        self.found
            .lock()
            .expect("collecting does not panic")
            .push(evidence);
        Ok(())
    }
}

impl Hunter {
    pub(crate) const NEEDS_SCRATCH: &str =
        "a hunt needs a scratch subject: `Sql::scratch` or `Mongo::scratch`";

    pub(super) fn refuse(self) -> Result<Summary, Failure> {
        self.conclude(Hunted::refused(Self::NEEDS_SCRATCH))
    }

    pub(crate) fn run<S: Scratch>(
        self,
        open: &(impl AsyncFn() -> Result<S> + Sync),
    ) -> Result<Summary, Failure> {
        let hunted = self.hunt.observe(open, &self);
        self.conclude(hunted)
    }

    fn conclude(self, hunted: Hunted) -> Result<Summary, Failure> {
        let found = self.found.into_inner().expect("collecting does not panic");
        let mut lines = Vec::from_iter(
            found
                .iter()
                .map(|evidence| format!("{}\n", evidence.report)),
        );
        lines.extend(hunted.error().map(|error| format!("error: {error}")));
        lines.extend(hunted.gaps.iter().map(|gap| format!("not checked: {gap}")));
        let mut summary = Summary::new(&hunted.tally, hunted.warnings.into_iter().collect());
        summary.repeats = hunted.repeats;
        if lines.is_empty() {
            return Ok(summary);
        }
        lines.extend(
            summary
                .warnings
                .iter()
                .map(|warning| format!("warning: {warning}")),
        );
        lines.push(format!(
            "{}\n{} in {} checks, {} of them skipped; PROPTEST_RNG_SEED={}",
            hunted.tally.reach(),
            counted(found.len() as u64, "cause"),
            summary.checks,
            summary.skipped,
            self.hunt.seed
        ));
        let kind = found
            .first()
            .map_or(FailureKind::NotChecked, Evidence::kind);
        Err(Failure::new(kind, &lines.join("\n")))
    }
}
