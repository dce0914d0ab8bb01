//! Makes the case of a race as small as it gets, and measures how often that fails.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::case::Case;
use super::examiner::{Effort, Examiner, Race, dice};
use super::outcomes::{Harm, Serial};
use super::report::Report;
use super::rig::Stop;
use crate::runner::Trail;
use crate::subject::Shrinkable;

/// How many runs measure a failure's rate for the report: `REPLAYS` of one order through the gate,
/// or `TRIES` with the operations started together.
const REPLAYS: u32 = 5;
const TRIES: u32 = 100;
const TIME_TO_MEASURE: Duration = Duration::from_secs(5);

struct Shrinker<'a> {
    examiner: &'a mut Examiner,
    race: Race,
    effort: Effort,
    must_stop: &'a dyn Fn() -> bool,
    /// The texts of the cases that did not fail.
    passed: HashSet<String>,
    /// A call has hung or failed, so the subject is fit for no more runs.
    is_broken: bool,
}

impl Examiner {
    /// Makes sure that the race's outcome is not one that a nondeterministic serial order also
    /// gives.
    pub(crate) fn confirm(&self, race: &Race) -> Result<(), Stop> {
        match race.harm {
            Harm::Panic => Ok(()),
            _ => race.serial.confirm(&self.rig),
        }
    }

    /// Shrinks a confirmed race. `must_stop` is asked once before each smaller case.
    pub(crate) fn report(&mut self, race: Race, must_stop: &dyn Fn() -> bool) -> Report {
        let Ok(first_count) = self.measure(&race) else {
            return Report::of_a_race(&race, (1, 1));
        };
        let effort = match &race.ordered {
            Some((_, preemptions)) => Effort {
                preemptions: *preemptions,
                ..Effort::FULL
            },
            // Enough tries to expect three failures, if a smaller case fails at the same rate.
            None => Effort {
                tries: (3 * first_count.1 / first_count.0).max(Effort::FULL.tries),
                ..Effort::FULL
            },
        };
        let mut shrinker = Shrinker {
            examiner: self,
            race: race.clone(),
            effort,
            must_stop,
            passed: HashSet::new(),
            is_broken: false,
        };
        while shrinker.operations() | shrinker.data() | shrinker.arguments() {}
        let Shrinker {
            race: smallest,
            is_broken,
            ..
        } = shrinker;
        let has_shrunk = smallest.serial.case.text() != race.serial.case.text();
        let is_sound = has_shrunk && !is_broken && self.confirm(&smallest).is_ok();
        match is_sound.then(|| self.measure(&smallest)) {
            Some(Ok(count)) => Report::of_a_race(&smallest, count),
            _ => Report::of_a_race(&race, first_count),
        }
    }

    /// Runs the race again, and returns the number of failures and of runs. Both include the run
    /// that found it.
    fn measure(&mut self, race: &Race) -> Result<(u32, u32), Stop> {
        let mut serial = race.serial.clone();
        let (mut dice, times) = (dice(&serial), serial.times());
        let (started, mut failures, mut runs) = (Instant::now(), 1, 1);
        let most = if race.ordered.is_some() {
            REPLAYS
        } else {
            TRIES
        };
        while runs < most && started.elapsed() < TIME_TO_MEASURE {
            let again = match &race.ordered {
                Some((trace, _)) => {
                    let turns = Vec::from_iter(trace.decisions.iter().map(|it| it.op));
                    self.follow(&mut serial, &turns)?
                        .ok()
                        .and_then(|(_, race)| race)
                }
                None => self.start_together(&mut serial, &times, &mut dice)?,
            };
            failures += u32::from(again.is_some());
            runs += 1;
        }
        Ok((failures, runs))
    }
}

impl Shrinker<'_> {
    fn case(&self) -> &Case {
        &self.race.serial.case
    }

    /// Keeps `case` if it fails at least as badly. If the present race was found through the gate,
    /// the new one must be too, so that the report still shows the statements.
    fn attempt(&mut self, case: Case) -> bool {
        let text = case.text();
        if self.is_broken || self.passed.contains(&text) || (self.must_stop)() {
            return false;
        }
        let looked = Serial::run(&self.examiner.rig, case)
            .and_then(|mut serial| self.examiner.look(&mut serial, self.effort, &|| false));
        let is_as_good = |race: &Race| {
            race.harm >= self.race.harm && race.ordered.is_some() >= self.race.ordered.is_some()
        };
        match looked {
            Ok(Some(race)) if is_as_good(&race) => {
                self.race = race;
                return true;
            }
            Ok(_) => {}
            // Smaller data may break a constraint, and then it just cannot be loaded.
            Err(Stop::Case(report)) => self.is_broken = report.has_hung,
            Err(Stop::Lost(_)) => self.is_broken = true,
        }
        self.passed.insert(text);
        false
    }

    fn operations(&mut self) -> bool {
        let case = self.case().clone();
        case.ops.len() > 2
            && (0..case.ops.len()).any(|op| {
                let mut smaller = case.clone();
                smaller.ops.remove(op);
                self.attempt(smaller)
            })
    }

    fn data(&mut self) -> bool {
        self.simplify(self.case().data.clone(), |case, data| case.data = data)
    }

    fn arguments(&mut self) -> bool {
        let mut has_shrunk = false;
        for op in 0..self.case().ops.len() {
            has_shrunk |= self.simplify(self.case().ops[op].source.clone(), |case, source| {
                (case.ops[op].value, case.ops[op].source) = (source.value(), source);
            });
        }
        has_shrunk
    }

    /// Walks the simplifications of one value, which `put` sets in a case.
    fn simplify<T: std::fmt::Debug + 'static>(
        &mut self,
        mut best: Shrinkable<T>,
        put: impl Fn(&mut Case, Shrinkable<T>),
    ) -> bool {
        let text = |value: &T| format!("{value:?}");
        let fails = |this: &mut Self, value| {
            let mut case = this.case().clone();
            put(&mut case, value);
            this.attempt(case)
        };
        let first = text(&best.value());
        let (mut walk, mut present, mut kept) = (best.walk(), first.clone(), true);
        while walk.step(kept) {
            // proptest steps back onto the value that it came from.
            let candidate = text(&walk.value());
            kept = candidate == present || fails(self, walk.here());
            if kept && candidate != present {
                (best, present) = (walk.here(), candidate);
            }
        }
        let trail = Trail::of(&best, text);
        let has_lost_a_row = trail.refused_removals().any(|step| {
            let shorter = trail.with_removal(step, text);
            text(&shorter.value()).len() < present.len() && fails(self, shorter)
        });
        has_lost_a_row || present != first
    }
}
