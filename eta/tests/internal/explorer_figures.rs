//! The figures in docs/explorer.md that are counts, not times: what the reduction skips, and how
//! good the estimate is. They need the plain scheduler and the prober, which are not public,
//! so the library includes this file in its unit tests.

#[path = "../../examples/workloads/catalog.rs"]
mod catalog;

use super::runtime::{Ending, Executor, Program, Scheduler};
use super::schedule::{Plain, Reduction};
use super::search::{Prober, Tally};
use super::settings::Settings;

const CHECKPOINTS: [u64; 7] = [1, 5, 10, 25, 50, 75, 90];

fn with_workload<T>(name: &str, action: impl FnOnce(Program<'_>) -> T) -> T {
    let set_up = catalog::by_name(name, false).unwrap();
    action(Program {
        set_up: &set_up,
        settings: Settings::default(),
    })
}

/// A depth-first search, for as long as `go_on` says so.
fn walk(
    program: Program<'_>,
    mut scheduler: impl Scheduler,
    mut go_on: impl FnMut(Tally) -> bool,
) -> Tally {
    let (mut executor, mut tally) = (Executor::new(program), Tally::default());
    loop {
        let ending = executor.run(&mut scheduler);
        assert!(!matches!(ending, Ending::Failed(_)), "{ending:?}");
        tally.count(&ending, executor.execution());
        if !go_on(tally) || !executor.execution().tape.advance() {
            return tally;
        }
    }
}

/// The share of plain enumeration's executions that the reduction skips, counting against it the
/// runs that it wastes. Enumeration stops at `most`, which makes this a lower bound.
fn skipped(name: &str, most: u64) -> f64 {
    let reduced = with_workload(name, |program| {
        walk(program, Reduction::default(), |_| true)
    });
    let plain = with_workload(name, |program| {
        walk(program, Plain::default(), |tally| tally.runs < most)
    });
    let share = 1.0 - reduced.runs as f64 / plain.runs as f64;
    let over = if plain.runs == most { "over " } else { "" };
    println!(
        "| `{name}` | {over}{} | {} | {} | {over}{:.2}% |",
        plain.runs,
        reduced.complete,
        reduced.runs,
        (1e4 * share).floor() / 100.0
    );
    share
}

/// The live estimate's accuracy at each checkpoint. The probes' own time counts towards reaching it.
fn accuracies(name: &str) -> Vec<f64> {
    with_workload(name, |program| {
        let total = walk(program, Reduction::default(), |_| true);
        let (mut prober, mut accuracies) = (Prober::new(program), Vec::new());
        walk(program, Reduction::default(), |tally| {
            assert!(prober.catch_up(tally.runs).is_ok());
            if 100 * (tally.time + prober.spent.time) >= CHECKPOINTS[accuracies.len()] * total.time
            {
                let length = prober.length(tally).map_or(0.0, |length| length.total);
                let ratio = length * tally.time as f64 / total.time as f64;
                accuracies.push(ratio.min(1.0 / ratio));
            }
            accuracies.len() < CHECKPOINTS.len()
        });
        println!(
            "| `{name}` | {} | {} | {} |",
            total.complete,
            total.runs,
            percentages(&accuracies)
        );
        accuracies
    })
}

fn mean_accuracies(names: &[&str]) -> Vec<f64> {
    let rows: Vec<_> = names.iter().map(|name| accuracies(name)).collect();
    let mean = |at: usize| rows.iter().map(|row| row[at]).sum::<f64>() / rows.len() as f64;
    let means: Vec<_> = (0..CHECKPOINTS.len()).map(mean).collect();
    println!("| mean | | | {} |", percentages(&means));
    means
}

fn percentages(shares: &[f64]) -> String {
    shares
        .iter()
        .map(|share| format!("{:.0}%", 100.0 * share))
        .collect::<Vec<_>>()
        .join(" | ")
}

#[test]
fn the_reduction_skips_most_orders() {
    for name in ["resource_2", "store_2_1_2", "scheduling_2", "tlp_3"] {
        assert!(skipped(name, 3_000) > 0.85, "{name}");
    }
}

#[test]
fn the_estimate_sees_what_lies_behind_many_chances_to_crash() {
    let set_up = |world: crate::World| {
        let (log, _) = world.mailbox("log");
        world.spawn("sender", async move {
            (0..60).for_each(|line| log.send(line));
            world.choose(0..100_000);
        });
    };
    let mut settings = Settings::default();
    settings.faults.crashes = 1;
    let mut prober = Prober::new(Program {
        set_up: &set_up,
        settings,
    });
    assert!(prober.catch_up(10_000).is_ok());
    let one = Tally {
        complete: 1,
        runs: 1,
        time: 1,
        ..Tally::default()
    };
    let executions = prober.length(one).unwrap().total;
    assert!((60_000.0..160_000.0).contains(&executions), "{executions}");
}

#[test]
#[ignore = "prints the tables of the manual; run it with --release"]
fn tables() {
    for name in ["resource_2", "store_2_1_2", "scheduling_2", "tlp_3"] {
        assert!(skipped(name, 1_000_000) > 0.85, "{name}");
    }
    let names = [
        "resource_3",
        "store_2_2_4",
        "store_3_2_2",
        "store_4_2_1",
        "scheduling_4",
        "tlp_5",
        "tlp_6",
    ];
    assert!(mean_accuracies(&names)[0] > 0.6);
}
