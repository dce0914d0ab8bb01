//! The search that explores each state once. It takes the place of the reduction, and tries every
//! order of steps.
//!
//! A task's step depends only on its state and its input. So each such step is run once, its effects
//! are kept in a `model`, and the search goes depth first through `state`s that are only numbers. A
//! task cannot be copied, so to learn a step the real program is taken on a `tour` of the current
//! path. Each tour also checks the model, which is how a task that remembers too little is noticed.

mod model;
mod state;
mod tour;
mod visited;

use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use indicatif::{HumanBytes, HumanCount};

use super::samples::Sampler;
use super::{Clock, Coverage, Stop, Tally};
use crate::explore::diagnosis;
use crate::explore::runtime::{Ending, NONE, Program};
use crate::explore::schedule::Script;
use crate::live::Progress;
use state::{Move, State};
use tour::{Hop, Runner};
use visited::Visited;

/// After this many new states, the search checks its model on a random path, and looks at the clock
/// and at its memory. For the last two, a real run counts as several states.
const STRIDE: u64 = 1024;
const STATES_PER_RUN: u64 = 16;

/// The random paths on which a search that has finished checks its model.
const LAST_CHECKS: usize = 32;

/// A search that lasts longer than this gives a share of its further time to samples.
const SAMPLES_AFTER: Duration = Duration::from_secs(1);
const SAMPLE_SHARE: f64 = 0.2;

pub(super) fn search(program: Program<'_>, clock: &mut Clock) -> (Coverage, Option<Stop>) {
    let mut search = Search::new(program);
    let stop = search.run(clock).err();
    let coverage = Coverage {
        tally: search.tally,
        goals: std::mem::take(&mut search.runner.executor.execution().goals),
        states: Some(search.visited.count()),
        is_complete: stop.is_none(),
        ..Coverage::default()
    };
    (coverage, stop)
}

struct Search<'a> {
    program: Program<'a>,
    runner: Runner<'a>,
    visited: Visited,
    /// What the checks at the end have passed, by `State::seen_by_checks`.
    checked: HashSet<u64>,
    /// Counts the states in which an execution can end.
    tally: Tally,
    random: fastrand::Rng,
    sampler: Sampler<'a>,
    samples: u64,
    sampling_time: Duration,
    began: Instant,
    shown: Instant,
}

/// A state on the current path, and what is left to try from it.
#[derive(Default)]
struct Frame {
    state: State,
    fingerprint: u64,
    /// Of the path that led here.
    work: u64,
    /// The last is the next.
    untried: Vec<Hop>,
}

impl<'a> Search<'a> {
    fn new(program: Program<'a>) -> Self {
        Self {
            program,
            runner: Runner::new(program),
            visited: Visited::new(),
            checked: HashSet::new(),
            tally: Tally::default(),
            random: fastrand::Rng::with_seed(program.settings.seed),
            sampler: Sampler::new(program),
            samples: 0,
            sampling_time: Duration::ZERO,
            began: Instant::now(),
            shown: Instant::now(),
        }
    }

    fn run(&mut self, clock: &mut Clock) -> Result<(), Stop> {
        // The frame at a depth is the state before the hop at that depth. Those past the path's end
        // keep their memory.
        let (mut frames, mut path) = (vec![self.root()?], Vec::new());
        let roots = frames[0].untried.clone();
        let mut depths = HashMap::new();
        let (mut moves, mut next_pulse) = (Vec::new(), STRIDE);
        loop {
            let depth = path.len();
            if frames.len() == depth + 1 {
                frames.push(Frame::default());
            }
            let [from, to] = frames
                .get_disjoint_mut([depth, depth + 1])
                .expect("both are there");
            let Some(hop) = from.untried.pop() else {
                depths.remove(&from.fingerprint);
                match path.pop() {
                    Some(_) => continue,
                    None => break,
                }
            };
            path.push(hop);
            self.take(&from.state, &path, &mut to.state)?;
            to.fingerprint = to.state.fingerprint();
            to.work = from.work + u64::from(self.runner.model.outcomes[hop.outcome].work);
            if !self.visited.insert(to.fingerprint) {
                if let Some(&start) = depths.get(&to.fingerprint) {
                    return Err(self.endless(path, start));
                }
                path.pop();
                continue;
            }
            if to.work > u64::from(self.program.settings.step_limit) {
                self.runner.follow(&path)?;
            }
            depths.insert(to.fingerprint, depth + 1);
            self.check_ending(&to.state, &path)?;
            self.list_hops(&to.state, &mut path, &mut moves, &mut to.untried)?;
            if self.visited.count().is_multiple_of(STRIDE) {
                self.check_random_path(&roots)?;
            }
            let effort = self.visited.count() + STATES_PER_RUN * self.runner.runs;
            if effort >= next_pulse {
                next_pulse = effort + STRIDE;
                self.pulse(clock)?;
            }
        }
        (0..LAST_CHECKS).try_for_each(|_| self.check_random_path(&roots))
    }

    /// The state before the set-up, which may make choices like any step.
    fn root(&mut self) -> Result<Frame, Stop> {
        let hop = |outcome| Hop {
            next: None,
            outcome,
        };
        let outcomes = self.runner.learn(&[hop(NONE)])?;
        Ok(Frame {
            state: State::initial(&self.program.settings),
            untried: outcomes.into_iter().rev().map(hop).collect(),
            ..Frame::default()
        })
    }

    /// Lists the hops from the state at the end of `path`, the first last.
    #[inline]
    fn list_hops(
        &mut self,
        state: &State,
        path: &mut Vec<Hop>,
        moves: &mut Vec<Move>,
        hops: &mut Vec<Hop>,
    ) -> Result<(), Stop> {
        state.moves(&self.runner.model, self.program.settings.any_order, moves);
        hops.clear();
        for &next in moves.iter().rev() {
            let hop = |&outcome: &u32| Hop {
                next: Some(next),
                outcome,
            };
            let cause = state.cause(next);
            if let Some(known) = self.runner.model.outcomes_of(cause) {
                hops.extend(known.iter().rev().map(hop));
                continue;
            }
            path.push(hop(&NONE));
            let outcomes = self.runner.learn(path)?;
            path.pop();
            self.runner.model.learn(cause, &outcomes);
            hops.extend(outcomes.iter().rev().map(hop));
        }
        Ok(())
    }

    /// Takes the last hop of `path`.
    #[inline]
    fn take(&mut self, from: &State, path: &[Hop], to: &mut State) -> Result<(), Stop> {
        let hop = path[path.len() - 1];
        loop {
            to.copy_from(from);
            if let Some(next) = hop.next {
                to.deliver(next.delivery, &self.runner.model);
            }
            if to.apply(hop.outcome, &self.runner.model).is_ok() {
                return Ok(());
            }
            // The real run shows what the observer makes of the event.
            self.runner.follow(path)?;
        }
    }

    #[inline]
    fn check_ending(&mut self, state: &State, path: &[Hop]) -> Result<(), Stop> {
        let needs_run = match state.ending(&self.runner.model, &self.program.settings) {
            Ending::Partial => false,
            Ending::Overtime => {
                self.tally.overtime += 1;
                true
            }
            Ending::CutOff => {
                self.tally.cut_off += 1;
                false
            }
            Ending::Complete => {
                self.tally.complete += 1;
                self.checked
                    .insert(state.seen_by_checks(&self.runner.model))
            }
            Ending::Failed(_) => true,
        };
        if needs_run {
            self.runner.follow(path)
        } else {
            Ok(())
        }
    }

    /// `path` has come back to the state before its hop at `start`. Going round is a real execution
    /// that reaches the step limit.
    fn endless(&mut self, mut path: Vec<Hop>, start: usize) -> Stop {
        let cycle = path[start..].to_vec();
        let work: u32 = cycle
            .iter()
            .map(|hop| self.runner.model.outcomes[hop.outcome].work)
            .sum();
        for _ in 0..=self.program.settings.step_limit / work {
            path.extend(&cycle);
        }
        self.runner
            .follow(&path)
            .expect_err("a run past the step limit fails")
    }

    /// The search's own paths are much alike. A random one reaches the tasks' states by other
    /// histories, where what they have left out of `remember` is more likely to show.
    fn check_random_path(&mut self, roots: &[Hop]) -> Result<(), Stop> {
        let (mut state, mut next) = (State::initial(&self.program.settings), State::default());
        let (mut path, mut moves, mut hops) = (Vec::new(), Vec::new(), roots.to_vec());
        while let Some(&hop) = self
            .random
            .choice(&hops)
            .filter(|_| path.len() <= self.program.settings.step_limit as usize)
        {
            path.push(hop);
            self.take(&state, &path, &mut next)?;
            std::mem::swap(&mut state, &mut next);
            self.list_hops(&state, &mut path, &mut moves, &mut hops)?;
        }
        self.runner.follow(&path)
    }

    fn pulse(&mut self, clock: &mut Clock) -> Result<(), Stop> {
        let bytes =
            self.visited.bytes() + self.runner.model.bytes() + self.checked.allocation_size();
        if bytes as u64 > self.program.settings.memory_limit {
            return Err(Stop::Refused(self.out_of_memory()));
        }
        if clock.is_up() {
            return Err(Stop::OutOfTime);
        }
        if self.shown.elapsed() < Progress::TICK {
            return Ok(());
        }
        let due = self
            .began
            .elapsed()
            .saturating_sub(SAMPLES_AFTER)
            .mul_f64(SAMPLE_SHARE);
        while self.sampling_time < due {
            let began = Instant::now();
            self.sampler.run(self.samples)?;
            self.samples += 1;
            self.sampling_time += began.elapsed();
        }
        self.shown = Instant::now();
        // How many states there are cannot be told from a part of them.
        clock.progress.also_show(self.visited.count(), "states");
        clock.show(self.tally.executions(), None)
    }

    /// Call it after a run to the end of a path.
    fn out_of_memory(&mut self) -> String {
        let script = Script::whole(self.runner.executor.execution());
        format!(
            "the search has reached its memory limit of {} after {} states, none of which failed; the rest is unchecked.\n\
             Raise `Explorer::memory_limit`, make the model smaller, or use `deepen` or `sample`.{}",
            HumanBytes(self.program.settings.memory_limit),
            HumanCount(self.visited.count()),
            diagnosis::unmerged_parts(self.program, &script),
        )
    }
}

/// From outside, these runs cannot be told from the samples, whose number depends on the clock.
#[test]
fn each_step_is_run_once() {
    let set_up = |world: crate::World| {
        let (total, mut numbers) = world.mailbox::<u32>("numbers");
        numbers.hashed();
        for number in 0..9 {
            world.spawn("sender", async move { total.send(number) });
        }
        world.spawn_server("total", async move {
            let mut sum = 0;
            loop {
                world.remember(&sum);
                sum += numbers.recv().await;
            }
        });
    };
    let settings = crate::explore::Settings {
        merges_states: true,
        ..Default::default()
    };
    let mut search = Search::new(Program {
        set_up: &set_up,
        settings,
    });
    let mut clock = Clock {
        progress: Progress::start(),
        deadline: None,
        earlier: 0,
    };
    assert!(search.run(&mut clock).is_ok());
    // The server has 37 states and 9 inputs, where the search has 2,304 steps.
    assert!(search.runner.runs < 37 * 9 + LAST_CHECKS as u64);
}
