//! Turns a stack overflow into the failure of one test, as the real crate does.
//!
//! Rust's own handler knows only the stacks of real threads. Without this one, the test program
//! would die of a bare segmentation fault.

use std::sync::OnceLock;

use libc::{c_int, c_void, siginfo_t, SA_NODEFER, SA_ONSTACK, SA_SIGINFO, SIGBUS, SIGSEGV};

use crate::{pause, Pause, RUNNING};

/// The handlers that were there before ours.
static EARLIER: OnceLock<[(c_int, libc::sigaction); 2]> = OnceLock::new();

/// Installs the handler, the first time.
pub(crate) fn watch() {
    EARLIER.get_or_init(|| [SIGSEGV, SIGBUS].map(|signal| (signal, install(signal))));
}

fn install(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeroes are a valid `sigaction`, and `on_fault` has the signature that
    // `SA_SIGINFO` asks for.
    unsafe {
        let [mut ours, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
        ours.sa_sigaction = on_fault as *const () as usize;
        // It runs on the spare stack that Rust gives each thread. It may never return, so the
        // signal must not stay blocked.
        ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
        libc::sigaction(signal, &ours, &mut earlier);
        earlier
    }
}

extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which has an address for these two signals.
    let address = unsafe { (*info).si_addr() } as usize;
    // The guard page is the only part of a stack that can fault.
    if (RUNNING.get()).is_some_and(|running| (running.stack.0..running.stack.1).contains(&address))
    {
        // `resume` abandons the generator, so this does not return.
        pause(Pause::Overflowed);
    }
    // Not ours. The instruction runs again, and its fault then goes to the earlier handler.
    for (_, earlier) in EARLIER
        .get()
        .into_iter()
        .flatten()
        .filter(|it| it.0 == signal)
    {
        // SAFETY: this is the action that the kernel gave us for this signal.
        unsafe { libc::sigaction(signal, earlier, std::ptr::null_mut()) };
    }
}
