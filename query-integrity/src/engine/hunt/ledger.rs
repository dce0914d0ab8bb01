//! Reports each cause once, and keeps the folder of findings.

use std::path::{Path, PathBuf};

use super::cause::{Cause, to_avoid};
use super::{Hunt, slt};
use crate::engine::{Avoided, Feature, Finding};
use crate::files;
use crate::runner::{Evidence, Recurrence};
use crate::text::counted;

/// Each time that a bug is met, the odds against drawing it again grow by this much. A crash or a
/// hang takes far longer to look into than any other.
const ODDS: usize = 3;
const ODDS_AGAINST_AN_OUTAGE: usize = 30;
/// Failures that did not come back cannot be told apart, so only a few with one symptom are reported.
const MOST_SEEN_ONCE: usize = 3;

/// Hears of a hunt's progress, from any of its threads.
pub(crate) trait Observer: Sync {
    fn started(&self, _engine: &str, _version: &str) {}

    /// Hears of a new cause, and of the file that it was written to. An error ends the hunt.
    fn discovered(&self, evidence: Evidence<Finding>, file: Option<&Path>) -> Result<(), String>;

    /// Called after each case with the number of checks in it.
    fn checked(&self, _checks: u64) {}
}

/// The file of a failure as it was first seen. It is removed with this value, so it stays only if
/// the process is killed.
pub(super) struct Draft(PathBuf);

impl Draft {
    pub(super) fn write(folder: Option<&Path>, finding: &Finding) -> Option<Self> {
        // If this fails, so does writing the finding itself, and that is reported.
        let prefix = format!("{}-unshrunk-", finding.engine);
        files::write_numbered(folder?, &prefix, &finding.to_text())
            .ok()
            .map(Self)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// A failure as it came out of a worker.
pub(super) struct Entry {
    pub(super) evidence: Evidence<Finding>,
    pub(super) _draft: Option<Draft>,
    /// For a crash: a number that it shares with the crashes which other threads saw at that time.
    pub(super) outage: Option<u64>,
}

/// A cause that needs no further report.
struct Known {
    cause: Cause,
    file: Option<PathBuf>,
}

pub(super) struct Ledger<'a> {
    observer: &'a dyn Observer,
    hunt: &'a Hunt,
    vocabulary: Vec<Feature>,
    known: Vec<Known>,
    pub(super) avoided: Avoided,
    /// Failures that did not come back. They wait for the end of the hunt, because a server's crash
    /// is seen on every connection, and another thread may have the case that caused it.
    waiting: Vec<Entry>,
    explained_outages: Vec<u64>,
    /// Failures with a cause that was already known.
    pub(super) repeats: u64,
    /// Failures that look like one that was reported, but could not be shrunk to make sure.
    unsorted: u64,
    warnings: Vec<String>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(observer: &'a dyn Observer, hunt: &'a Hunt) -> Self {
        Self {
            observer,
            hunt,
            vocabulary: Vec::new(),
            known: Vec::new(),
            avoided: Avoided::default(),
            waiting: Vec::new(),
            explained_outages: Vec::new(),
            repeats: 0,
            unsorted: 0,
            warnings: Vec::new(),
        }
    }

    /// Takes the `earlier` findings of `engine` as known, and warns of those that it cannot use.
    pub(super) fn open(
        &mut self,
        engine: &str,
        vocabulary: Vec<Feature>,
        earlier: &[(PathBuf, Finding)],
    ) {
        self.vocabulary = vocabulary;
        for (file, finding) in earlier.iter().filter(|(_, it)| it.engine == engine) {
            match Cause::of_a_file(finding, &self.vocabulary) {
                Ok(cause) => {
                    self.avoid(finding);
                    self.known.push(Known { cause, file: Some(file.clone()) });
                }
                Err(reason) => self.warnings.push(format!(
                    "{} is not taken as known, because {reason}. A new finding of its bug can take its place",
                    file.display()
                )),
            }
        }
    }

    fn avoid(&self, finding: &Finding) {
        let kind = finding.fault.as_ref().map(|fault| fault.kind.as_str());
        let odds = if matches!(kind, Some("crash" | "hang")) {
            ODDS_AGAINST_AN_OUTAGE
        } else {
            ODDS
        };
        finding.features.iter().for_each(|features| {
            self.avoided
                .add(&to_avoid(features, &self.vocabulary), odds)
        });
    }

    /// The known cause that `finding` repeats. Unless it `is_shrunk`, only its symptom can tell.
    fn original(&self, finding: &Finding, is_shrunk: bool) -> Option<&Known> {
        let cause = Cause::of(finding);
        self.known.iter().find(|known| {
            (is_shrunk || known.cause.is_known_by_its_symptom())
                && known.cause.explains(&cause, &self.vocabulary)
        })
    }

    pub(super) fn knows(&self, finding: &Finding) -> bool {
        self.original(finding, true).is_some()
    }

    /// Counts `finding` as a repeat, if it is one.
    pub(super) fn count_if_repeat(
        &mut self,
        finding: &Finding,
        is_shrunk: bool,
        outage: Option<u64>,
    ) -> Result<bool, String> {
        let Some(original) = self.original(finding, is_shrunk) else {
            return Ok(false);
        };
        if let (true, Some(out), Some(file)) =
            (self.hunt.keeps_repeats, &self.hunt.out, &original.file)
        {
            let folder = out
                .join("repeats")
                .join(file.file_stem().unwrap_or_default());
            files::write_numbered(&folder, "", &finding.to_text())?;
        }
        if is_shrunk {
            self.avoid(finding);
        }
        self.repeats += 1;
        self.explained_outages.extend(outage);
        Ok(true)
    }

    pub(super) fn add(&mut self, entry: Entry) -> Result<(), String> {
        let Evidence {
            recurrence,
            is_cut_short,
            record,
            ..
        } = &entry.evidence;
        let Some(finding) = record else {
            return self.observer.discovered(entry.evidence, None);
        };
        let is_shrunk = *recurrence == Recurrence::Repeatable && !is_cut_short;
        if self.count_if_repeat(finding, is_shrunk, entry.outage)? {
            return Ok(());
        }
        if *recurrence != Recurrence::Repeatable {
            self.keep_waiting(entry);
            return Ok(());
        }
        self.explained_outages.extend(entry.outage);
        let cause = Cause::of(finding);
        if *is_cut_short
            && self
                .known
                .iter()
                .any(|known| known.cause.may_explain(&cause, &self.vocabulary))
        {
            self.unsorted += 1;
            return Ok(());
        }
        self.avoid(finding);
        let file = self.report(entry.evidence)?;
        self.known.push(Known { cause, file });
        Ok(())
    }

    fn keep_waiting(&mut self, entry: Entry) {
        let symptom = |entry: &Entry| {
            entry
                .evidence
                .record
                .as_ref()
                .map(|it| Cause::of(it).symptom)
        };
        let alike = self
            .waiting
            .iter()
            .filter(|old| symptom(old) == symptom(&entry));
        let alike = alike.filter(|old| {
            old.outage
                .is_none_or(|it| !self.explained_outages.contains(&it))
        });
        let is_one_too_many =
            alike.count() >= MOST_SEEN_ONCE && entry.evidence.recurrence == Recurrence::SeenOnce;
        match self
            .waiting
            .iter_mut()
            .find(|old| old.outage.is_some() && old.outage == entry.outage)
        {
            // Either connection may be the cause.
            Some(Entry {
                evidence: first, ..
            }) => {
                let note = format!(
                    "at the same time, on another connection:\n{}",
                    entry.evidence.report
                );
                first.report.footer.push(note);
                if let Some(finding) = &mut first.record {
                    finding.also_in_flight.extend(entry.evidence.record);
                }
            }
            None if is_one_too_many => self.unsorted += 1,
            None => self.waiting.push(entry),
        }
    }

    /// Reports what is still waiting.
    pub(super) fn close(&mut self) -> Result<(), String> {
        let mut ended = Ok(());
        for Entry {
            evidence,
            outage,
            _draft,
        } in std::mem::take(&mut self.waiting)
        {
            if outage.is_none_or(|outage| !self.explained_outages.contains(&outage)) {
                ended = ended.and(self.report(evidence).map(drop));
            }
        }
        ended
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let unsorted = (self.unsorted > 0).then(|| {
            format!(
                "{} looked like a known one, but could not be shrunk to make sure",
                counted(self.unsorted, "failure")
            )
        });
        self.warnings.clone().into_iter().chain(unsorted)
    }

    /// Returns the file that the finding was written to.
    fn report(&self, mut evidence: Evidence<Finding>) -> Result<Option<PathBuf>, String> {
        let (footer, finding) = (&mut evidence.report.footer, evidence.record.as_ref());
        let saved = self
            .hunt
            .out
            .as_deref()
            .zip(finding)
            .map(|(folder, finding)| {
                let file = files::write_numbered(
                    folder,
                    &format!("{}-", finding.engine),
                    &finding.to_text(),
                )?;
                let slt = file.with_extension("slt");
                match self.hunt.writes_slt.then(|| slt::text(finding)) {
                    Some(Some(text)) => files::write(&slt, &text)
                        .map_err(|error| format!("cannot write {}: {error}", slt.display()))?,
                    Some(None) => footer.push(
                        "no sqllogictest file: the right answer is not known, or has no form there"
                            .to_owned(),
                    ),
                    None => {}
                }
                Ok(file)
            });
        let file = saved.as_ref().and_then(|saved| saved.as_deref().ok());
        let features = finding.and_then(|finding| finding.features.clone());
        if evidence.recurrence == Recurrence::Repeatable
            && let Some(features) = features.filter(|features| !features.is_empty())
        {
            footer.push(format!("it takes: {}", Vec::from_iter(features).join(", ")));
        }
        footer.extend(file.map(|file| format!("saved as {}", file.display())));
        self.observer.discovered(evidence, file)?;
        saved.transpose()
    }
}
