//! Explores one of four small distributed systems, with or without its planted bug.
//!
//! ```text
//! cargo run --release --example workloads -- store_2_2_2
//! cargo run --release --example workloads -- store_2_2_2 --bug
//! ```

mod catalog;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let workload = match &arguments[..] {
        [name] => catalog::by_name(name, false),
        [name, flag] if flag == "--bug" => catalog::by_name(name, true),
        _ => None,
    };
    let Some(workload) = workload else {
        eprintln!(
            "error: expected resource_X, store_X_Y_Z, scheduling_X, tlp or tlp_X, and perhaps --bug"
        );
        return ExitCode::from(2);
    };
    println!(
        "{} executions, all correct",
        eta::explore(workload).executions()
    );
    ExitCode::SUCCESS
}
