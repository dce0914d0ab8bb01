//! Chooses which operations to run at once. Finding a case that has a race costs more than finding
//! the order that shows it.
//!
//! A *round* draws data and several operations of each kind, and runs each of those alone. That
//! shows which of them do something, and which change the same rows. Pairs and triples of them fall
//! into *classes* by what was seen. The classes that promise most and were tried least go first.
//! A case is worth running at once if its serial orders show a behaviour that is still rare.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::case::{Case, Op, VARIANTS};
use super::examiner::Effort;
use super::outcomes::{Outcome, Serial};
use super::printed::Printed;
use super::rig::{Rig, Stop};
use crate::dice::Dice;

/// How many of a test's `cases` make one round.
const CASES_PER_ROUND: u32 = 10;
/// A round has half as many pairs as there are pairs of kinds, and this many more.
const SPARE_PAIRS: usize = 4;
/// It has one triple, and another for each so many pairs of kinds.
const PAIRS_PER_TRIPLE: usize = 48;

pub(crate) enum Next {
    Examine(Serial, Effort),
    /// A piece of work was done, and gave no case to run concurrently.
    Pass,
    End,
}

/// What has been seen of one kind.
#[derive(Clone, Default)]
pub(super) struct Kind {
    /// How often it has run alone, and one of the errors that it gave.
    pub(super) runs: u64,
    pub(super) error: Option<Printed>,
    pub(super) has_worked: bool,
    pub(super) has_written: bool,
    /// It has affected an operation, or been affected by one.
    pub(super) has_met_another: bool,
}

/// An operation, and what it does alone on the round's data.
struct Solo {
    op: Op,
    text: Printed,
    reply: Printed,
    /// The rows that it removes or adds, each with its place in the state.
    rows: HashSet<(String, String)>,
}

#[derive(Clone, Copy, Default)]
struct Class {
    tries: u32,
    /// How many of those showed operations affecting each other in a new way.
    finds: u32,
}

/// Some of a round's operations, by their places among its solos.
struct Candidate {
    solos: Vec<usize>,
    class: u64,
    /// The weight of its class relative to others, before any try has shown something.
    promise: f32,
}

struct Round {
    empty: Case,
    state: Printed,
    drawn: Vec<Op>,
    /// The drawn operations that have been run alone so far.
    solos: Vec<Solo>,
    /// The candidates to run, the next one last. `None` until all solos are known.
    chosen: Option<Vec<Candidate>>,
}

pub(crate) struct Chooser {
    seed: u64,
    pub(crate) rounds: u32,
    pub(crate) begun: u32,
    round: Option<Round>,
    classes: HashMap<u64, Class>,
    /// How often each behaviour has been seen.
    sightings: HashMap<u64, u32>,
    pairs_reached: HashSet<Vec<usize>>,
    pub(super) kinds: Vec<Kind>,
    pub(super) drawn: u64,
    /// The state is `()`, which says that only replies are to be checked.
    pub(super) has_no_state: bool,
    /// The cases handed out whose operations affect each other.
    pub(super) affecting: u64,
}

impl Chooser {
    pub(crate) fn new(rig: &Rig, seed: u64, cases: u32) -> Self {
        Self {
            seed,
            rounds: cases.div_ceil(CASES_PER_ROUND),
            begun: 0,
            round: None,
            classes: HashMap::new(),
            sightings: HashMap::new(),
            pairs_reached: HashSet::new(),
            kinds: vec![Kind::default(); rig.parts.kinds.len()],
            drawn: 0,
            has_no_state: false,
            affecting: 0,
        }
    }

    /// The seed of the cases of one round.
    pub(crate) fn seed_of(&self, round: u32) -> u64 {
        Dice::new(self.seed, round.into()).next() % 1_000_000_000
    }

    fn pairs(&self) -> usize {
        self.kinds.len() * (self.kinds.len() + 1) / 2
    }

    pub(super) fn pairs_not_reached(&self) -> u64 {
        (self.pairs() - self.pairs_reached.len()) as u64
    }

    /// Does one small piece of work. `announce` is told of a case before that runs.
    pub(crate) fn next(&mut self, rig: &Rig, announce: &dyn Fn(&Case)) -> Result<Next, Stop> {
        let Some(mut round) = self.round.take() else {
            return self.begin_a_round(rig, announce);
        };
        let next = self.go_on(rig, &mut round, announce);
        let is_over = round.chosen.as_ref().is_some_and(Vec::is_empty);
        self.round = (!is_over).then_some(round);
        next
    }

    /// Runs the round's next operation alone, or the serial orders of its next candidate. After an
    /// error the same work is still next, so the caller can retry it.
    fn go_on(
        &mut self,
        rig: &Rig,
        round: &mut Round,
        announce: &dyn Fn(&Case),
    ) -> Result<Next, Stop> {
        if let Some(op) = round.drawn.get(round.solos.len()) {
            let case = round.empty.with([op.clone()]);
            announce(&case);
            round.solos.push(self.run_alone(rig, case, &round.state)?);
            return Ok(Next::Pass);
        }
        let chosen = round
            .chosen
            .get_or_insert_with(|| self.choose(&round.solos));
        let candidate = chosen
            .last()
            .expect("an operation can at least be paired with itself");
        let solos = Vec::from_iter(candidate.solos.iter().map(|&at| &round.solos[at]));
        let case = round.empty.with(solos.iter().map(|solo| solo.op.clone()));
        announce(&case);
        let serial = Serial::run(rig, case)?;
        let effort = self.effort(&serial, &solos, candidate.class);
        chosen.pop();
        Ok(effort.map_or(Next::Pass, |effort| Next::Examine(serial, effort)))
    }

    fn begin_a_round(&mut self, rig: &Rig, announce: &dyn Fn(&Case)) -> Result<Next, Stop> {
        if self.begun == self.rounds {
            return Ok(Next::End);
        }
        let empty = Case::empty(rig, self.seed_of(self.begun))?;
        let (mut drawn, mut texts) = (Vec::new(), HashSet::new());
        for kind in 0..self.kinds.len() {
            for variant in 0..VARIANTS {
                let op = Op::draw(rig, empty.seed, kind, variant)?;
                if texts.insert((kind, op.printed().to_string())) {
                    drawn.push(op);
                }
            }
        }
        announce(&empty);
        let state = Outcome::in_order(rig, &empty, &[])?.state;
        self.has_no_state = state == Printed::of(&());
        self.begun += 1;
        self.round = Some(Round {
            state,
            empty,
            drawn,
            solos: Vec::new(),
            chosen: None,
        });
        Ok(Next::Pass)
    }

    fn run_alone(&mut self, rig: &Rig, mut case: Case, before: &Printed) -> Result<Solo, Stop> {
        let outcome = Outcome::in_order(rig, &case, &[0])?;
        let reply = outcome.reply(0).expect("it has run").clone();
        let mut rows = HashSet::new();
        for difference in before.differences(&outcome.state) {
            let changed = difference.sides.into_iter().flatten();
            rows.extend(changed.map(|row| (difference.path.clone(), row)));
        }
        let op = case.ops.remove(0);
        let kind = &mut self.kinds[op.kind];
        kind.runs += 1;
        kind.has_written |= !rows.is_empty();
        match reply.is_error() {
            true => kind.error = Some(reply.clone()),
            false => kind.has_worked = true,
        }
        let text = op.printed();
        Ok(Solo {
            op,
            text,
            reply,
            rows,
        })
    }

    /// Whether it changes something, or is of a kind that only reads.
    fn is_active(&self, solo: &Solo) -> bool {
        !solo.rows.is_empty() || !self.kinds[solo.op.kind].has_written
    }

    fn pair(&self, solos: &[Solo], places: [usize; 2]) -> Candidate {
        let [a, b] = places.map(|at| &solos[at]);
        let active = [a, b].map(|solo| self.is_active(solo));
        let shared_rows = a.rows.intersection(&b.rows).count();
        let promise = match active {
            _ if shared_rows > 0 => 8.0,
            [true, true] => 3.0,
            [false, false] => 0.3,
            _ => 1.0,
        };
        // Which arguments the two share is part of the class: two buyers of one item are a
        // different case from one buyer twice.
        let theirs = b.text.items();
        let is_shared = |(at, item): (usize, &&str)| match a.op.kind == b.op.kind {
            true => theirs.get(at) == Some(item),
            false => theirs.contains(item),
        };
        let mut arguments = Vec::from_iter(a.text.items().iter().enumerate().map(is_shared));
        if active != [true, true] {
            arguments = vec![arguments.contains(&true)];
        }
        let mut sides = [a, b].map(|solo| (solo.op.kind, solo.reply.shape(), solo.rows.is_empty()));
        sides.sort();
        Candidate {
            solos: places.into(),
            class: hash((sides, shared_rows.min(2), arguments)),
            // Two operations of one kind take the same path through the code, so they race most
            // often.
            promise: promise * if a.op.kind == b.op.kind { 2.0 } else { 1.0 },
        }
    }

    /// Those triples in which each operation may affect another.
    fn triples(&self, solos: &[Solo], pairs: &[Candidate]) -> Vec<Candidate> {
        let mut is_linked = vec![vec![false; solos.len()]; solos.len()];
        for pair in pairs {
            let (a, b) = (pair.solos[0], pair.solos[1]);
            is_linked[a][b] =
                !solos[a].rows.is_disjoint(&solos[b].rows) || self.class(pair).finds > 0;
        }
        let active = Vec::from_iter((0..solos.len()).filter(|&at| self.is_active(&solos[at])));
        let mut triples = Vec::new();
        for (first, &a) in active.iter().enumerate() {
            for (second, &b) in active.iter().enumerate().skip(first) {
                for &c in &active[second..] {
                    let links = [(a, b), (a, c), (b, c)].map(|(x, y)| u8::from(is_linked[x][y]));
                    let kinds = [a, b, c].map(|at| solos[at].op.kind);
                    let promise = match links.iter().sum() {
                        3 if kinds == [kinds[0]; 3] => 5.0,
                        3 => 2.0,
                        2 => 1.5,
                        _ => continue,
                    };
                    let (solos, class) = (vec![a, b, c], hash((kinds, links)));
                    triples.push(Candidate {
                        solos,
                        class,
                        promise,
                    });
                }
            }
        }
        triples
    }

    fn class(&self, candidate: &Candidate) -> Class {
        self.classes
            .get(&candidate.class)
            .copied()
            .unwrap_or_default()
    }

    /// One candidate of each class, the most deserving first.
    fn ranked(&self, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
        Dice::new(!self.seed, self.begun.into()).shuffle(&mut candidates);
        // Prefer distinct operations to one operation repeated: their serial orders are easier to
        // tell apart.
        candidates.sort_by_key(|it| {
            it.solos
                .windows(2)
                .filter(|pair| pair[0] == pair[1])
                .count()
        });
        let mut seen = HashSet::new();
        candidates.retain(|candidate| seen.insert(candidate.class));
        let claim = |candidate: &Candidate| {
            let Class { tries, finds } = self.class(candidate);
            let finds = if candidate.solos.len() == 2 { finds } else { 0 };
            (candidate.promise + 2.0 * finds as f32) / (1 + tries) as f32
        };
        candidates.sort_by(|a, b| claim(b).total_cmp(&claim(a)));
        candidates
    }

    fn choose(&self, solos: &[Solo]) -> Vec<Candidate> {
        let places = (0..solos.len()).flat_map(|a| (a..solos.len()).map(move |b| [a, b]));
        let pairs = Vec::from_iter(places.map(|places| self.pair(solos, places)));
        let triples = self.ranked(self.triples(solos, &pairs));
        // A pair of kinds that has had no turn comes before all the rest.
        let mut reached = self.pairs_reached.clone();
        let is_first = |pair: &Candidate| {
            reached.insert(pair.solos.iter().map(|&at| solos[at].op.kind).collect())
        };
        let (mut chosen, rest): (Vec<_>, Vec<_>) =
            self.ranked(pairs).into_iter().partition(is_first);
        let room = (self.pairs() / 2 + SPARE_PAIRS).saturating_sub(chosen.len());
        chosen.extend(rest.into_iter().take(room));
        chosen.extend(
            triples
                .into_iter()
                .take(1 + self.pairs() / PAIRS_PER_TRIPLE),
        );
        chosen.reverse();
        chosen
    }

    /// How hard to search a case for a race, now that its serial orders are known. `None` skips it.
    fn effort(&mut self, serial: &Serial, solos: &[&Solo], class: u64) -> Option<Effort> {
        let (outcomes, kinds) = (serial.without(&[]), serial.case.kinds());
        let mut affects =
            (1..solos.len()).any(|at| !solos[at - 1].rows.is_disjoint(&solos[at].rows));
        let mut behaviour = Vec::new();
        for (_, outcome) in &outcomes {
            let has_its_own_state = outcome.state != outcomes[0].1.state;
            for (op, solo) in solos.iter().enumerate() {
                let changed = outcome.reply(op).filter(|&reply| *reply != solo.reply);
                affects |= changed.is_some() || has_its_own_state;
                behaviour.push((changed.map(Printed::shape), has_its_own_state));
                self.kinds[solo.op.kind].has_worked |= changed.is_some_and(|it| !it.is_error());
            }
        }
        // A race can hide between operations that commute, as between a transfer and a sum of all
        // balances. So those get a short search too, but they are counted by their kinds and not by
        // their class, which makes it rarer.
        let active = Vec::from_iter(solos.iter().map(|solo| self.is_active(solo)));
        let behaviour = if affects {
            hash((class, behaviour))
        } else {
            hash((&kinds, active))
        };
        let sightings = self.sightings.entry(behaviour).or_default();
        *sightings += 1;
        let class = self.classes.entry(class).or_default();
        class.tries += 1;
        class.finds += u32::from(affects && *sightings == 1);
        for &kind in &kinds {
            self.kinds[kind].has_met_another |= affects;
        }
        self.drawn += 1;
        self.pairs_reached
            .extend((kinds.len() == 2).then_some(kinds));
        // A behaviour is searched the 1st, 4th, 16th time that it is seen, and so on. Triples are
        // too few to skip any.
        let is_due =
            solos.len() > 2 || sightings.is_power_of_two() && sightings.ilog2().is_multiple_of(2);
        self.affecting += u64::from(is_due && affects);
        is_due.then_some(if affects {
            Effort::FULL
        } else {
            Effort::GLANCE
        })
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
