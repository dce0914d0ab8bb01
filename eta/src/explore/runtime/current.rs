//! The execution that this thread is running. It is how an address can be `Copy`.

use std::cell::RefCell;

use super::execution::{Execution, Halt, Phase};
use super::panics;

thread_local! {
    static CURRENT: RefCell<Option<Box<Execution>>> = const { RefCell::new(None) };
}

pub(super) fn replace(execution: Option<Box<Execution>>) -> Option<Box<Execution>> {
    CURRENT.replace(execution)
}

/// `None` outside a run, and within another call of this function.
#[inline]
pub(super) fn try_with<T>(action: impl FnOnce(&mut Execution) -> T) -> Option<T> {
    let result = CURRENT.try_with(|current| Some(action(current.try_borrow_mut().ok()?.as_mut()?)));
    result.ok().flatten()
}

/// `action` must not run the user's code, which could come back here.
#[inline]
#[track_caller]
pub(super) fn with<T>(action: impl FnOnce(&mut Execution) -> T) -> T {
    try_with(action)
        .expect("a world, its addresses and its mailboxes work only inside their `eta::explore`")
}

/// Does something on behalf of the running task, which may crash instead and is then unwound.
/// `None` if the caller is a destructor of a task that is over.
#[inline]
#[track_caller]
pub(super) fn act<T>(
    what: &str,
    action: impl FnOnce(&mut Execution) -> Result<T, Halt>,
) -> Option<T> {
    let result = with(|execution| match execution.phase {
        Phase::Acting if !std::thread::panicking() => Ok(action(execution)),
        phase => Err(phase),
    });
    match result {
        Ok(Ok(value)) => Some(value),
        Ok(Err(Halt)) => panics::halt(),
        Err(Phase::Checking) if !std::thread::panicking() => {
            panic!("an `at_end` check cannot {what}: the execution is over")
        }
        Err(_) => None,
    }
}

/// Makes a text only if this run is narrated.
#[inline]
#[track_caller]
pub(super) fn narrate(text: impl FnOnce() -> String) -> Option<String> {
    with(|execution| execution.narration.is_some()).then(text)
}
