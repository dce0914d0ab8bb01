//! Executions per second of `eta::explore` and of its peers, and its memory on long runs.
//!
//! ```text
//! cargo run --release --manifest-path benchmarks/explorer/Cargo.toml
//! ```

mod model;
mod with_eta;
mod with_must;
mod with_traceforge;

use std::time::Instant;

use model::{Model, Store};

/// The tools take turns, and each one's fastest whole exploration counts.
const ROUNDS: usize = 3;

/// In each round, a short exploration is repeated for this long.
const SECONDS: f64 = 0.5;

fn main() {
    // First, since the peers would raise the peak.
    println!("| senders | executions | peak memory |\n|---|--:|--:|");
    for senders in [7, 10] {
        let executions = with_eta::explore(Model::Senders(senders), 2);
        println!("| {senders} | {executions} | {} |", peak_memory());
    }

    println!(
        "\n| model | executions | traceforge | must-mc | eta | × faster peer | eta, 2 threads | × 1 thread | ceiling |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (name, model) in [
        ("8 senders", Model::Senders(8)),
        ("two-phase commit, 5 participants", Model::Commit(5)),
        (
            "store, 3 users, 2 front ends, 2 back ends",
            Model::Store(Store {
                users: 3,
                fronts: 2,
                backs: 2,
            }),
        ),
    ] {
        let executions = with_eta::explore(model, 1);
        let tools: [&dyn Fn() -> u64; 5] = [
            &|| with_traceforge::explore(model),
            &|| with_must::explore(model),
            &|| with_eta::explore(model, 1),
            &|| with_eta::explore(model, 2),
            &|| two_at_once(model),
        ];
        let mut best = [0.0f64; 5];
        for _ in 0..ROUNDS {
            for (best, tool) in best.iter_mut().zip(tools) {
                *best = best.max(best_rate(tool, executions));
            }
        }
        let [traceforge, must, one, two, each] = best;
        let (lead, scaling, ceiling) = (one / traceforge.max(must), two / one, 2.0 * each / one);
        println!(
            "| {name} | {executions} | {traceforge:.0} | {must:.0} | {one:.0} | {lead:.1} | {two:.0} | {scaling:.2} | {ceiling:.2} |"
        );
    }
}

/// Two explorations that share nothing show how much a second core gives on this machine.
fn two_at_once(model: Model) -> u64 {
    std::thread::scope(|scope| {
        scope.spawn(|| with_eta::explore(model, 1));
        with_eta::explore(model, 1)
    })
}

fn best_rate(explore: &dyn Fn() -> u64, executions: u64) -> f64 {
    let (round, mut best) = (Instant::now(), 0.0f64);
    while round.elapsed().as_secs_f64() < SECONDS {
        let start = Instant::now();
        assert_eq!(
            explore(),
            executions,
            "the tools must agree on the number of executions"
        );
        best = best.max(executions as f64 / start.elapsed().as_secs_f64());
    }
    best
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    peak.unwrap_or("measured on Linux only").trim().into()
}
