use std::fmt::Write;

use super::{Estimate, Named};
use crate::trace::Reader;
use crate::tree::Replay;

/// Each answer of an estimator, with the time elapsed.
fn answers(name: &str, trace: &str) -> Vec<(f64, Estimate)> {
    let mut estimator = name.parse::<Named>().unwrap().make();
    let mut replay = Replay::new(Reader::new(trace.as_bytes(), "t"));
    let mut answers = Vec::new();
    while let Some(execution) = replay.next().unwrap() {
        answers.push((execution.elapsed(), estimator.estimate(&execution)));
    }
    answers
}

/// The published definitions, worked out from the whole tree each time.
#[derive(Default)]
struct Plain {
    children: Vec<usize>,
    marked: bool,
    explored: bool,
    time: f64,
}

fn is_open(tree: &[Plain], node: usize) -> bool {
    let waits =
        |&child: &usize| (tree[child].marked && !tree[child].explored) || is_open(tree, child);
    tree[node].children.iter().any(waits)
}

/// W and R.
fn by_definition(tree: &[Plain], node: usize, eager: bool) -> (f64, f64) {
    let children = || tree[node].children.iter().copied();
    let explored = children().filter(|&child| tree[child].explored);
    let values: Vec<_> = explored
        .map(|child| by_definition(tree, child, eager))
        .collect();
    if values.is_empty() {
        return (1.0, tree[node].time);
    }
    let all = eager && is_open(tree, node);
    let k = children()
        .filter(|&child| all || tree[child].marked)
        .count() as f64;
    let (w, r) = values
        .iter()
        .fold((0.0, 0.0), |sum, v| (sum.0 + v.0, sum.1 + v.1));
    (w / k, r * k / values.len() as f64)
}

/// A trace in no order at all, and the four unfitted estimates after each of its executions.
fn wild_trace(seed: u64) -> (String, Vec<[f64; 4]>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut text, mut expected, mut elapsed) = (String::new(), Vec::new(), 0.0);
    let mut tree = vec![Plain::default()];
    let id = |node: usize| node * 1_000_003;
    for _ in 0..40 {
        text.push_str("Start\n");
        let mut here = 0;
        loop {
            let parent = if random.bool() {
                here
            } else {
                random.usize(..tree.len())
            };
            for _ in 0..*random.choice(&[0, 0, 0, 1, 2, 2, 3, 20]).unwrap() {
                let node = tree.len();
                writeln!(text, "AddNode {} {}", id(node), id(parent)).unwrap();
                tree[parent].children.push(node);
                tree.push(Plain::default());
            }
            if random.u8(..4) == 0 {
                let node = random.usize(..tree.len());
                writeln!(text, "Explore {}", id(node)).unwrap();
                tree[node].marked = true;
            }
            match random.choice(&tree[here].children) {
                Some(&child) if random.u8(..10) > 0 => here = child,
                _ => break,
            }
            writeln!(text, "Transition {}", id(here)).unwrap();
            (tree[here].marked, tree[here].explored) = (true, true);
        }
        let time = 10f64.powf(random.f64() * 12.0 - 3.0);
        writeln!(text, "End {time}").unwrap();
        tree[here].time += time;
        elapsed += time;
        let [lazy, eager] = [false, true].map(|eager| by_definition(&tree, 0, eager));
        expected.push([elapsed / lazy.0, lazy.1, elapsed / eager.0, eager.1]);
    }
    (text, expected)
}

#[test]
fn the_published_estimators_follow_their_definitions_in_any_order() {
    let names = [
        "lazy_backtrack",
        "lazy_recursive",
        "eager_backtrack",
        "eager_recursive",
    ];
    for seed in 0..40 {
        let (trace, expected) = wild_trace(seed);
        for (column, name) in names.into_iter().enumerate() {
            for ((_, answer), expected) in answers(name, &trace).iter().zip(&expected) {
                let error = (answer.total / expected[column] - 1.0).abs();
                assert!(error < 1e-9, "seed {seed}, {name}: off by {error}");
            }
        }
    }
}

#[test]
fn the_default_is_finite_ordered_and_never_in_the_past() {
    for seed in 0..40 {
        for (
            elapsed,
            Estimate {
                total, low, high, ..
            },
        ) in answers("default", &wild_trace(seed).0)
        {
            assert!(
                [elapsed, low, total, high, f64::MAX].is_sorted(),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn the_fits_find_where_their_curves_meet_the_elapsed_time() {
    // With one of four children done at each step, the unfitted estimate is 4 * elapsed / done.
    let mut trace = String::from("AddNode 1 0\nAddNode 2 0\nAddNode 3 0\nAddNode 4 0\n");
    trace.push_str(
        "Explore 2\nExplore 3\nExplore 4\nStart\nTransition 1\nEnd 4\nStart\nTransition 2\nEnd 2\n",
    );
    let last = |name| answers(name, &trace)[1].1.total;
    // The points are (4, 16) and (6, 12).
    assert_eq!(last("lazy_backtrack"), 12.0);
    assert!((last("lazy_backtrack_constant") - 13.6).abs() < 1e-9);
    assert!((last("lazy_backtrack_linear") - 8.0).abs() < 1e-9);
    let log = last("lazy_backtrack_log");
    assert!((16.0 - 4.0 * (log / 4.0).ln() / 1.5f64.ln() - log).abs() < 1e-9);
}

#[test]
fn a_very_deep_tree_overflows_neither_the_stack_nor_a_float() {
    let mut trace = String::from("Start\n");
    for parent in (0..60_000).step_by(2) {
        let (side, down) = (parent + 1, parent + 2);
        writeln!(trace, "AddNode {side} {parent}\nAddNode {down} {parent}").unwrap();
        writeln!(trace, "Explore {side}\nTransition {down}").unwrap();
    }
    trace.push_str("End 1\nStart\nTransition 1\nEnd 1\n");
    for name in ["default", "lazy_backtrack_log", "eager_recursive_linear"] {
        for (_, answer) in answers(name, &trace) {
            assert!(
                answer.high.is_finite() && answer.low >= 1.0,
                "{name}: {answer:?}"
            );
        }
    }
}
