//! How often each planted bug is caught, and how often its report is minimal, beside plain random
//! trees. Prints a Markdown table.

use query_integrity_tests::{plain, planted};

const SEEDS: u64 = 100;

fn main() {
    println!(
        "| bug | relation | caught | minimal | plain: caught | plain: minimal | plain, 8× the cases: caught |"
    );
    println!("|---|---|---|---|---|---|---|");
    let mut totals = [0; 5];
    let bugs = planted::all();
    for bug in &bugs {
        let by_hand = |cases| {
            (0..SEEDS)
                .filter_map(|seed| plain::check((bug.shop)(), &bug.relation, true, cases, seed).1)
                .collect::<Vec<_>>()
        };
        let ours: Vec<_> = (0..SEEDS)
            .filter_map(|seed| bug.find(seed))
            .map(|failure| planted::size(&failure))
            .collect();
        let plain = by_hand(256);
        let minimal = |sizes: &[planted::Size]| {
            sizes
                .iter()
                .filter(|size| size.0 <= bug.smallest.0 && size.1 <= bug.smallest.1)
                .count()
        };
        let row = [
            ours.len(),
            minimal(&ours),
            plain.len(),
            minimal(&plain),
            by_hand(8 * 256).len(),
        ];
        println!(
            "| `{}` | {} | {} |",
            bug.name,
            bug.relation,
            row.map(|count| count.to_string()).join(" | ")
        );
        totals
            .iter_mut()
            .zip(row)
            .for_each(|(total, count)| *total += count);
    }
    let runs = bugs.len() * SEEDS as usize;
    let shares = [runs, totals[0], runs, totals[2], runs]
        .into_iter()
        .zip(totals);
    let shares: Vec<_> = shares
        .map(|(whole, part)| format!("{:.1}%", 100.0 * part as f64 / whole as f64))
        .collect();
    println!("| all | | {} |", shares.join(" | "));
}
