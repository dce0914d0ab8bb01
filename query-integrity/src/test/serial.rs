//! A test of [`Operations`]: its stored cases and then new ones, up to the first wrong state or reply.

use std::cell::Cell;
use std::sync::PoisonError;
use std::time::Instant;

use super::regressions::{self, Stored};
use super::run::watchdog;
use super::search::{MOST_RERUNS, Search};
use super::store::{Lines, digest_of};
use super::turns::Turns;
use super::{Run, Subject, Testable};
use crate::relation::Relation;
use crate::runner::{Failure, FailureKind, Summary, seed};
use crate::serial::{
    Case, Chooser, Effort, Examiner, Harm, Next, Operations, Race, Report, Rig, Serial, Stop,
};
use crate::subject::watch;

impl<S, Op, Mode, R> Subject for Operations<S, Op, Mode, R> {}

impl<S, Op, Mode, R> Testable for Operations<S, Op, Mode, R> {
    fn test(self, run: Run) -> Result<Summary, Failure> {
        let Run {
            test,
            executor,
            clock,
            timeout,
            turns,
        } = run;
        let refuse = |cause| test.not_checked(cause, []);
        let rig = Rig::new(self.into_parts(), executor, timeout).map_err(refuse)?;
        if test.relation != Relation::Serial {
            let relation = &test.relation;
            return Err(refuse(format!(
                "`{relation}` can check nothing here\n  `Operations` can serve `#[metamorphic(serial)]`"
            )));
        }
        let search = Search::new(test, clock, turns);
        let seed = search.seed.unwrap_or_else(seed::random);
        let mut cases = Cases {
            chooser: Chooser::new(&rig, seed, search.config.cases),
            examiner: Examiner::new(rig),
            store: search.file().map(Lines::new),
            mild: None,
            seed,
            search,
        };
        watch::during(watchdog(&cases.search, timeout), timeout, || cases.run())
    }
}

struct Cases<'a> {
    /// First, so that the subject is dropped while this test still has its turn.
    examiner: Examiner,
    search: Search<'a>,
    seed: u64,
    chooser: Chooser,
    store: Option<Lines<'a>>,
    /// The first race whose only harm is an unexpected error. It is reported if nothing worse is
    /// found.
    mild: Option<Race>,
}

impl Cases<'_> {
    fn run(&mut self) -> Result<Summary, Failure> {
        let test = self.search.test;
        let (report, case) = match self.find() {
            Ok(None) => {
                let warnings = std::mem::take(&mut self.search.warnings);
                let concluded = self.examiner.conclude(&self.chooser, warnings);
                return concluded.map_err(|cause| test.not_checked(cause, []));
            }
            Ok(Some(race)) => {
                let case = stored(&race.serial.case);
                (self.shrink(race), Some(case))
            }
            Err(Stop::Case(report)) => (*report, *self.under_way()),
            Err(Stop::Lost(cause)) => return Err(test.not_checked(cause, [])),
        };
        let Report {
            kind,
            headline,
            mut paragraphs,
            ..
        } = report;
        let file = match (&mut self.store, case) {
            (Some(store), Some(case)) if kind != FailureKind::NotChecked => {
                store.add(case, &headline).map(Some)
            }
            _ => Ok(None),
        };
        // The replay line repeats the search: the same seed reaches this case again, given as many
        // rounds.
        let replay = Stored {
            seed: self.seed,
            case: self.search.config.cases.into(),
            digest: None,
        };
        let mut footer = test.footer(replay, file);
        if let Chooser {
            begun: begun @ 1..,
            rounds,
            ..
        } = self.chooser
        {
            footer.insert(0, format!("the search ended in round {begun} of {rounds}"));
        }
        paragraphs.push(footer.join("\n"));
        let indented = |text: &String| format!("\n\n  {}", text.replace('\n', "\n  "));
        let body = String::from_iter(paragraphs.iter().map(indented));
        Err(Failure::new(
            kind,
            &format!("{}: {headline}{body}", test.name),
        ))
    }

    fn under_way(&self) -> std::sync::MutexGuard<'_, Option<Stored>> {
        self.search
            .case
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&mut self) -> Result<Option<Race>, Stop> {
        let lines = self.search.file().map_or(Ok(Vec::new()), regressions::read);
        let (mut lines, chooser) = (lines.map_err(Stop::Lost)?, &self.chooser);
        // A replay line must give its own failure, whatever else has been stored since.
        lines.sort_by_key(|line| !(0..chooser.rounds).any(|at| chooser.seed_of(at) == line.seed));
        for line in lines {
            let case = Case::numbered(&self.examiner.rig, line.seed, line.case)?;
            self.search
                .warn_if_changed(line, || Some(case.as_ref().map_or(0, digest)));
            let Some(case) = case else { continue };
            *self.under_way() = Some(line);
            if let Some(race) = self.examine(case, None)? {
                return Ok(Some(race));
            }
        }
        // If a stored case still gives its unexpected error, report that at once. The search that
        // stored it found nothing worse.
        let is_known_to_fail = self.mild.is_some();
        while !is_known_to_fail && !self.search.is_out_of_time() {
            self.show_progress();
            let next = self.alone(
                |_| false,
                |this| {
                    let case = &this.search.case;
                    this.chooser.next(&this.examiner.rig, &|next| {
                        *case.lock().unwrap_or_else(PoisonError::into_inner) = Some(stored(next));
                    })
                },
            )?;
            let (serial, effort) = match next {
                Next::Examine(serial, effort) => (serial, effort),
                Next::Pass => continue,
                Next::End => break,
            };
            if let Some(race) = self.examine(serial.case.clone(), Some((serial, effort)))? {
                return Ok(Some(race));
            }
        }
        Ok(self.mild.take())
    }

    /// Examines a case, and returns its race unless that is only an unexpected error, which is kept
    /// in `mild`. `new` is `None` for a case that has failed before.
    fn examine(
        &mut self,
        case: Case,
        mut new: Option<(Serial, Effort)>,
    ) -> Result<Option<Race>, Stop> {
        let race = self.alone(Option::is_some, |this| {
            let (serial, effort) = match new.take() {
                Some(new) => new,
                None => (
                    Serial::run(&this.examiner.rig, case.clone())?,
                    Effort::STORED,
                ),
            };
            let must_stop = || effort != Effort::STORED && this.search.is_out_of_time();
            let race = this.examiner.examine(serial, effort, &must_stop)?;
            let race = race.filter(|race| race.harm > Harm::Error || this.mild.is_none());
            race.iter()
                .try_for_each(|race| this.examiner.confirm(race))?;
            Ok(race)
        })?;
        if race.as_ref().is_some_and(|race| race.harm == Harm::Error) {
            self.mild = race;
            return Ok(None);
        }
        Ok(race)
    }

    /// Runs `work` while no other test runs a case: they may share a server, and a race needs the
    /// cores. Other tests' builders do not wait for the lock, so if one ran meanwhile and `work`
    /// failed, `work` is run again.
    fn alone<T>(
        &mut self,
        is_a_failure: fn(&T) -> bool,
        mut work: impl FnMut(&mut Self) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let lost = |error| Stop::Lost(format!("cannot take turns with the other tests: {error}"));
        self.search
            .turns
            .iter_mut()
            .try_for_each(|turns| turns.take(true))
            .map_err(lost)?;
        let mut result = work(self);
        for _ in 0..MOST_RERUNS {
            let is_suspect = match &result {
                Ok(found) => is_a_failure(found),
                Err(stop) => matches!(stop, Stop::Case(report) if !report.has_hung),
            };
            if !is_suspect
                || !self
                    .search
                    .turns
                    .as_mut()
                    .is_some_and(Turns::was_overlapped)
            {
                break;
            }
            self.search
                .turns
                .iter_mut()
                .try_for_each(|turns| turns.take_anew(true))
                .map_err(lost)?;
            result = work(self);
        }
        result
    }

    fn shrink(&mut self, race: Race) -> Report {
        let case = stored(&race.serial.case);
        *self.under_way() = Some(case);
        if let Some(store) = &mut self.store {
            // If this fails, so does storing it with its headline, and the report says why.
            let _ = store.add(case, "a race");
        }
        let (search, started, steps) = (&self.search, Instant::now(), Cell::new(0));
        let budget = search.budget();
        self.examiner.report(race, &|| {
            (search.clock)
                .show_progress(|| "it has failed, and the case is being shrunk".to_owned());
            steps.update(|steps: u32| steps.saturating_add(1));
            search.is_out_of_time() || started.elapsed() > budget.time || steps.get() > budget.steps
        })
    }

    fn show_progress(&self) {
        self.search.clock.show_progress(|| {
            let (Chooser { begun, rounds, .. }, runs) = (&self.chooser, self.examiner.runs());
            let remark = match self.mild {
                Some(_) => "an error has escaped, and it is looking for something worse",
                None => "`time = \"30s\"` in the attribute would bound it",
            };
            format!("round {begun} of {rounds} and {runs} runs; {remark}")
        });
    }
}

fn digest(case: &Case) -> u32 {
    digest_of(&case.text())
}

fn stored(case: &Case) -> Stored {
    Stored {
        seed: case.seed,
        case: case.number(),
        digest: Some(digest(case)),
    }
}
