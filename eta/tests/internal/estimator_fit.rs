//! Fits the default estimator's weights to a corpus, and measures them on each crate left out in turn.
//! It needs the estimator's insides, so the library includes this file in its unit tests.
//!
//! docs/estimators.md has the commands. A trace's program is its subfolder, which is a published crate,
//! or else its name up to the first `_`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Climb;
use super::forecast::spread;
use super::outlook::Outlook;
use super::weights::Weights;
use crate::estimator::{Estimator, Named};
use crate::score::{Checkpoint, History};
use crate::trace::Input;
use crate::tree::Replay;

/// Our own programs are left out in this many groups.
const FOLDS: usize = 5;
const REPORTED: [f64; 7] = [1.0, 5.0, 10.0, 25.0, 50.0, 75.0, 90.0];
/// Earlier and denser than the reported ones, since people look at a run at any time.
const FITTED: [f64; 16] = [
    0.1, 0.3, 1.0, 2.0, 3.0, 5.0, 7.0, 10.0, 15.0, 25.0, 35.0, 50.0, 62.0, 75.0, 90.0, 96.0,
];
/// The share of the truth that falls off each end of the range. A tenth would be right for the mean
/// crate, and too narrow for every second one.
const TAIL: f64 = 0.05;
/// What a trace of our own programs counts for. A published crate's traces in one folder count for
/// the square root of their number.
const OWN_PROGRAM: f64 = 0.1;
const RIDGE: f64 = 0.002;
const UNKNOWNS: usize = 16;

struct Recorded {
    input: Input,
    folder: String,
    program: String,
    is_published: bool,
    reduced: bool,
    /// Each with the true growth.
    moments: Vec<(Outlook, f64)>,
}

/// A moment of a trace, as the fit sees it.
struct Sample<'a> {
    outlook: &'a Outlook,
    truth: f64,
    /// Those of all samples add up to 1.
    weight: f64,
}

#[test]
#[ignore = "needs a corpus, and takes minutes"]
fn fit_and_validate() {
    let folder = std::env::var_os("ETA_CORPUS").expect("ETA_CORPUS names a folder of traces");
    let corpus: Vec<_> = Input::find(Path::new(&folder))
        .unwrap()
        .into_iter()
        .map(load)
        .collect();
    let own = corpus.iter().filter(|trace| !trace.is_published);
    let own: BTreeSet<_> = own.map(|trace| &trace.program).collect();
    let group_of = |trace: &Recorded| match trace.is_published {
        true => trace.program.clone(),
        false => (own.range::<&String, _>(..&trace.program).count() % FOLDS).to_string(),
    };
    let all = Vec::from_iter(&corpus);
    let weights = [false, true].map(|reduced| fit_kind(&all, reduced));
    for (name, weights) in ["UNREDUCED", "REDUCED"].into_iter().zip(weights) {
        println!("pub(super) const {name}: Weights = {weights:.2?};");
    }

    let mut scores = BTreeMap::<String, Vec<_>>::new();
    for group in BTreeSet::from_iter(corpus.iter().map(group_of)) {
        let (left_out, rest): (Vec<_>, Vec<_>) =
            corpus.iter().partition(|trace| group_of(trace) == group);
        // Without a reduction there are only our own programs, so a crate changes nothing there.
        let unreduced = match left_out.iter().all(|trace| trace.reduced) {
            true => weights[0],
            false => fit_kind(&rest, false),
        };
        let weights = [unreduced, fit_kind(&rest, true)];
        for trace in left_out {
            let score = score(trace, weights);
            let of_crate = trace.is_published.then(|| format!("crate {group}"));
            for row in of_crate.into_iter().chain([trace.folder.clone()]) {
                scores.entry(row).or_default().push(score);
            }
        }
    }
    scores.iter().for_each(|(row, scores)| report(row, scores));
}

fn load(input: Input) -> Recorded {
    let total = History::record(input.open().unwrap(), &[], false)
        .unwrap()
        .total();
    let (mut climb, mut moments) = (Climb::default(), Vec::new());
    let mut percents = FITTED.iter().peekable();
    let mut replay = Replay::new(input.open().unwrap());
    while let Some(execution) = replay.next().unwrap() {
        climb.estimate(&execution);
        let done = execution.elapsed() / total;
        while percents
            .next_if(|&&percent| 100.0 * done >= percent)
            .is_some()
        {
            if execution.number() > 2 {
                moments.push((Outlook::of(&climb.forecast.search), -done.ln()));
            }
        }
    }
    let name = input.whole().name;
    assert!(climb.any_order.is_none(), "{name} is not depth-first");
    let (folder, file) = name.split_once("::").unwrap_or(("", &name));
    let program = (file.split_once("::").or(file.split_once('_'))).map_or(file, |parts| parts.0);
    Recorded {
        folder: folder.into(),
        program: program.into(),
        is_published: file.contains("::"),
        reduced: climb.forecast.search.reduced,
        input,
        moments,
    }
}

fn score(trace: &Recorded, weights: [Weights; 2]) -> [Checkpoint; 7] {
    let estimator = Named::new("fitted", move || {
        let mut climb = Climb::default();
        climb.forecast.weights = weights;
        climb
    });
    let history = History::record(trace.input.open().unwrap(), &[estimator], false).unwrap();
    REPORTED.map(|percent| history.at(0, percent))
}

fn report(folder: &str, scores: &[[Checkpoint; 7]]) {
    let mean = |at: usize| {
        100.0 * scores.iter().map(|trace| trace[at].accuracy()).sum::<f64>() / scores.len() as f64
    };
    let means: Vec<_> = (0..7).map(mean).collect();
    let errors = sorted(
        scores
            .iter()
            .flat_map(|trace| &trace[2..])
            .map(|at| 1.0 / at.accuracy()),
    );
    let all = scores.as_flattened();
    let held = all
        .iter()
        .filter(|at| (at.estimate.low..=at.estimate.high).contains(&at.truth));
    let widths = sorted(all.iter().map(|at| at.estimate.high / at.estimate.low));
    println!(
        "{folder}, {} traces left out: {means:.1?}, mean {:.1}; from 10% on at worst {:.1}x off, and \
         {} of {} over 4x; in range {}%, width {:.1}x",
        scores.len(),
        means.iter().sum::<f64>() / 7.0,
        errors[errors.len() - 1],
        errors.iter().filter(|&&error| error > 4.0).count(),
        errors.len(),
        100 * held.count() / all.len(),
        widths[widths.len() / 2],
    );
}

fn sorted(numbers: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut numbers: Vec<_> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    numbers
}

/// The weights for a search with a reduction, or for one without.
fn fit_kind(traces: &[&Recorded], reduced: bool) -> Weights {
    let alike: Vec<_> = (traces.iter().filter(|trace| trace.reduced == reduced)).collect();
    assert!(
        alike.len() >= 20,
        "the corpus needs loom and shuttle traces"
    );
    let mut samples = Vec::new();
    for trace in &alike {
        let is_beside = |other: &&&&Recorded| {
            (&other.folder, &other.program) == (&trace.folder, &trace.program)
        };
        let weight = match trace.is_published {
            true => (alike.iter().filter(is_beside).count() as f64)
                .sqrt()
                .recip(),
            false => OWN_PROGRAM,
        };
        samples.extend(trace.moments.iter().map(|(outlook, truth)| Sample {
            outlook,
            truth: *truth,
            weight,
        }));
    }
    let all: f64 = samples.iter().map(|sample| sample.weight).sum();
    samples.iter_mut().for_each(|sample| sample.weight /= all);
    let mut weights = fit(&samples);

    let mut errors = Vec::from_iter(samples.iter().map(|sample| {
        let growth = sample.outlook.growth(&weights);
        ((sample.truth - growth) / spread(growth), sample.weight)
    }));
    errors.sort_by(|a, b| a.0.total_cmp(&b.0));
    let quantile = |share: f64| {
        let mut below = 0.0;
        let mut errors = errors.iter();
        let reached = errors.find(|(_, weight)| {
            below += weight;
            below >= share
        });
        reached.unwrap().0
    };
    weights.range = [-quantile(TAIL), quantile(1.0 - TAIL)];
    weights
}

fn unknown(weights: &mut Weights, index: usize) -> &mut f64 {
    let mut all = (weights.size.iter_mut())
        .chain(&mut weights.lean)
        .chain(&mut weights.blend);
    all.nth(index).unwrap()
}

/// What an error in the growth costs, and its weight in a least-squares step. Small errors cost
/// what they cost in accuracy, and the square keeps the worst ones down.
fn cost(error: f64) -> (f64, f64) {
    let size = (error * error + 0.003).sqrt();
    (
        size.ln_1p() + 0.05 * size * size,
        1.0 / (size * (1.0 + size)) + 0.1,
    )
}

/// Levenberg-Marquardt.
fn fit(samples: &[Sample<'_>]) -> Weights {
    let loss = |mut weights: Weights| {
        let costs = (samples.iter())
            .map(|sample| sample.weight * cost(sample.outlook.growth(&weights) - sample.truth).0);
        costs.sum::<f64>()
            + (0..UNKNOWNS)
                .map(|i| RIDGE * unknown(&mut weights, i).powi(2))
                .sum::<f64>()
    };
    let (mut weights, mut damping) = (Weights::default(), 0.01);
    for _ in 0..20 {
        let (equations, before) = (normal_equations(samples, weights), loss(weights));
        let better = (0..8).find_map(|_| {
            let mut trial = weights;
            for (i, step) in solve(equations, damping).into_iter().enumerate() {
                *unknown(&mut trial, i) += 1.5 * step;
            }
            let improved = loss(trial) < before - 2e-4;
            damping *= if improved { 0.25 } else { 8.0 };
            improved.then_some(trial)
        });
        let Some(better) = better else { break };
        weights = better;
    }
    weights
}

/// Each row ends with its right-hand side.
type Equations = [[f64; UNKNOWNS + 1]; UNKNOWNS];

fn normal_equations(samples: &[Sample<'_>], mut weights: Weights) -> Equations {
    const NUDGE: f64 = 1e-5;
    let nudged: [Weights; UNKNOWNS] = std::array::from_fn(|i| {
        let mut nudged = weights;
        *unknown(&mut nudged, i) += NUDGE;
        nudged
    });
    let mut equations = [[0.0; UNKNOWNS + 1]; UNKNOWNS];
    for &Sample {
        outlook,
        truth,
        weight,
    } in samples
    {
        let growth = outlook.growth(&weights);
        let slopes = nudged
            .each_ref()
            .map(|nudged| (outlook.growth(nudged) - growth) / NUDGE);
        let weight = weight * cost(growth - truth).1;
        for (row, slope) in equations.iter_mut().zip(slopes) {
            for (cell, other) in row
                .iter_mut()
                .zip(slopes.into_iter().chain([truth - growth]))
            {
                *cell += weight * slope * other;
            }
        }
    }
    for (i, row) in equations.iter_mut().enumerate() {
        row[i] += 2.0 * RIDGE;
        row[UNKNOWNS] -= 2.0 * RIDGE * *unknown(&mut weights, i);
    }
    equations
}

/// The matrix is positive definite, so elimination needs no pivoting.
fn solve(mut equations: Equations, damping: f64) -> [f64; UNKNOWNS] {
    (0..UNKNOWNS).for_each(|i| equations[i][i] += damping);
    for i in 0..UNKNOWNS {
        let pivot = equations[i];
        for (_, row) in equations.iter_mut().enumerate().filter(|&(k, _)| k != i) {
            let factor = row[i] / pivot[i];
            row.iter_mut()
                .zip(pivot)
                .for_each(|(cell, above)| *cell -= factor * above);
        }
    }
    std::array::from_fn(|i| equations[i][UNKNOWNS] / equations[i][i])
}
