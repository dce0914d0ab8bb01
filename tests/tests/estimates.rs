//! The default estimator must stay this close to the truth on recorded explorations.
//!
//! The bounds follow from what `eta score` measures. If a new fit misses one, move the bound and not a weight.

use eta::{Harness, Within};

fn main() -> std::process::ExitCode {
    Harness::new("tests/traces")
        .checkpoint(10, Within::factor(4.0))
        .checkpoint(50, Within::factor(2.0))
        .checkpoint(90, Within::percent(25.0))
        .run()
}
