//! What a test has looked at, and whether that is enough to pass.

use std::collections::BTreeMap;

use super::choice::Chooser;
use super::examiner::Examiner;
use crate::runner::{self, Summary};
use crate::text::counted;

/// A kind that gave an error in this many runs alone, and never anything else, cannot be working.
const ENOUGH_ERRORS: u64 = 8;

/// Why a case could not be searched through the gate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle {
    Stall,
    Unrepeatable,
    /// Its operations sent no statement through it.
    Bypassed,
}

#[derive(Default)]
pub(crate) struct Tally {
    /// The cases whose operations ran at once.
    pub(super) examined: u64,
    /// The cases that could not use the gate, and were started together instead.
    pub(super) ungated: u64,
    /// The runs in which two operations were under way at one moment.
    pub(super) overlaps: u64,
    /// The cases whose operations were started together, but never overlapped in any try.
    pub(super) apart: u64,
    obstacles: BTreeMap<Obstacle, u64>,
    /// How many cases were searched in every order, and how many up to each number of preemptions.
    whole: u64,
    complete_to: BTreeMap<usize, u64>,
}

impl Tally {
    pub(super) fn note_obstacle(&mut self, obstacle: Obstacle) {
        *self.obstacles.entry(obstacle).or_default() += 1;
    }

    pub(super) fn note_search(&mut self, complete_to: Option<usize>) {
        *match complete_to {
            Some(bound) => self.complete_to.entry(bound).or_default(),
            None => &mut self.whole,
        } += 1;
    }

    /// How often the gate met an obstacle that costs time: a stall, or an unrepeatable order.
    pub(super) fn obstacles(&self) -> u64 {
        let costly = (self.obstacles.iter()).filter(|(it, _)| **it != Obstacle::Bypassed);
        costly.map(|(_, count)| count).sum()
    }

    pub(super) fn searched(&self) -> u64 {
        self.whole + self.complete_to.values().sum::<u64>()
    }

    fn bounds(&self) -> Option<String> {
        let whole = (self.whole > 0).then(|| format!("{} in every order", self.whole));
        let bounded = self.complete_to.iter().rev().map(|(&bound, count)| {
            format!("{count} up to {}", counted(bound as u64, "preemption"))
        });
        let parts = Vec::from_iter(whole.into_iter().chain(bounded));
        (!parts.is_empty()).then(|| format!("the gate searched {}", parts.join(", ")))
    }

    fn fallback(&self) -> Option<String> {
        let causes = Vec::from_iter(self.obstacles.keys().map(|obstacle| match obstacle {
            Obstacle::Stall => "an operation waited for something outside the database, such as a lock, a pool or a sleep",
            Obstacle::Unrepeatable => "one order gave different statements, as with a connection that works in the background",
            Obstacle::Bypassed => "operations sent no statement through the gate",
        }));
        (self.ungated > 0).then(|| {
            format!(
                "in {} of {} the gate could not decide the order, so the operations were started together: {}",
                self.ungated,
                counted(self.examined, "case"),
                causes.join("; ")
            )
        })
    }
}

impl Examiner {
    /// The summary of a test in which nothing failed, or why that is no pass.
    pub(crate) fn conclude(
        &self,
        chooser: &Chooser,
        mut warnings: Vec<String>,
    ) -> Result<Summary, String> {
        let (tally, parts) = (&self.tally, &self.rig.parts);
        let names = parts.kinds.iter().map(|(name, _)| name);
        let kinds = Vec::from_iter(names.zip(&chooser.kinds));
        for (name, kind) in &kinds {
            if let (Some(error), false, ENOUGH_ERRORS..) = (&kind.error, kind.has_worked, kind.runs)
            {
                return Err(format!(
                    "`{name}` was not checked: it gave an error every time, such as {}",
                    error.brief()
                ));
            }
        }
        let cause = if tally.examined == 0 {
            Some("the test ended before any operations ran at once")
        } else if chooser.affecting == 0 {
            Some(
                "no two operations affected each other. Draw their keys from the same two or three values as the data, and let `.state` read all that they change",
            )
        } else if !chooser.has_no_state && !kinds.iter().any(|(_, kind)| kind.has_written) {
            Some(
                "no operation changed what `.state` reads. To check only replies, let it return `()`",
            )
        } else if tally.searched() == 0 && tally.obstacles.keys().eq([&Obstacle::Bypassed]) {
            Some(
                "no statement came through the gate. Give the application `gate.url()` in place of the database's",
            )
        } else if tally.overlaps == 0 && parts.is_async {
            Some(
                "no two operations overlapped, since none of them waits. Use `Operations::on`, which gives each a thread",
            )
        } else if tally.overlaps == 0 {
            Some("no two operations overlapped. Ones as short as these need a second core")
        } else {
            None
        };
        if let Some(cause) = cause {
            return Err(format!("nothing was checked: {cause}"));
        }
        let idle = kinds.iter().filter(|(_, kind)| !kind.has_met_another);
        let idle = Vec::from_iter(idle.map(|(name, _)| format!("`{name}`")));
        warnings.extend((!idle.is_empty()).then(|| {
            format!("{} never affected an operation, nor was affected by one. Draw its keys from those of the data, and let `.state` read what it changes", idle.join(", "))
        }));
        let unseen = chooser.pairs_not_reached();
        warnings.extend((unseen > 0).then(|| {
            format!(
                "it ended with {} of kinds still to try",
                counted(unseen, "pair")
            )
        }));
        warnings.extend((2 * tally.apart > tally.examined).then(|| {
            format!(
                "in {} of {} cases, one operation was always over before the next began",
                tally.apart, tally.examined
            )
        }));
        warnings.extend(tally.fallback());
        let work = format!(
            "the operations of {} ran at once, of {} drawn, in {}",
            counted(tally.examined, "case"),
            chooser.drawn,
            counted(self.rig.runs.get(), "run")
        );
        Ok(Summary {
            cases: chooser.drawn,
            checks: tally.examined,
            effective: chooser.affecting,
            queries: self.rig.runs.get(),
            notes: [work].into_iter().chain(tally.bounds()).collect(),
            ..Summary::new(&runner::Tally::default(), warnings)
        })
    }

    pub(crate) fn runs(&self) -> u64 {
        self.rig.runs.get()
    }
}
