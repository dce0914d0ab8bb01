//! Fails a test for a reason of eta's own, such as a budget or a malformed variable.
//!
//! A panic alone would not do: `#[should_panic]` and `catch_unwind` take it for the model's failure,
//! and the test passes. So the test program is also made to exit with a failure.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use super::process::{program_name, test_name};

/// The exit status of Rust's test harness when a test has failed.
const FAILURE: c_int = 101;

// The standard library has no way to run something at exit, and the harness calls us no more.
#[allow(unsafe_code)]
unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

/// Panics with `why`, and fails the test program even if the panic is caught or expected.
#[track_caller]
pub(crate) fn stop(why: impl Display) -> ! {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| _ = atexit(fail_the_program));
    stopped_tests().insert(test_name().unwrap_or_else(program_name));
    panic!("{why}")
}

fn stopped_tests() -> MutexGuard<'static, BTreeSet<String>> {
    static STOPPED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    STOPPED.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn fail_the_program() {
    let tests = Vec::from_iter(stopped_tests().iter().cloned()).join(", ");
    let _ = writeln!(
        io::stderr(),
        "eta: the run fails, since eta stopped these before they had a verdict: {tests}"
    );
    _exit(FAILURE)
}
