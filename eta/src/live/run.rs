use std::cell::Cell;
use std::panic::Location;

use super::files::checksum;
use super::process::test_name;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tool {
    Loom,
    Shuttle,
    Explorer,
}

/// Names one exploration of one test, in the same way in every process.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Run {
    /// The thread's name, which the standard harness takes from the test. `None` on the main thread
    /// and on one without a name.
    pub test: Option<String>,
    /// Which of this thread's explorations with this tool it is, counting from 1.
    pub call: u32,
    /// The type of the model. That of a closure has the name of the function around it.
    pub model: &'static str,
    /// The model's closure captures a value. It may then be a different model on each call, or
    /// store results for its test.
    pub captures: bool,
    place: &'static Location<'static>,
}

impl Run {
    /// Call this once for each exploration, on the test's own thread.
    #[track_caller]
    pub(crate) fn next<F>(tool: Tool, _model: &F) -> Self {
        thread_local!(static CALLS: Cell<[u32; 3]> = const { Cell::new([0; 3]) });
        let mut calls = CALLS.get();
        calls[tool as usize] += 1;
        CALLS.set(calls);
        Self {
            test: test_name(),
            call: calls[tool as usize],
            model: std::any::type_name::<F>(),
            captures: size_of::<F>() > 0,
            place: Location::caller(),
        }
    }

    /// Tells the model from the others of this build. Closures of one function differ by their place.
    pub(crate) fn model_id(&self) -> String {
        format!("{} at {}", self.model, self.place)
    }

    /// What a program without a test harness was told to do, which stands in for a test's name.
    pub(crate) fn arguments(&self) -> String {
        let arguments = std::env::args_os().skip(1).filter(|_| self.test.is_none());
        arguments.map(|argument| format!(" {argument:?}")).collect()
    }

    /// What the names of all files of this test begin with, and those of no other.
    pub(crate) fn test_stem(&self) -> String {
        /// In characters of up to four bytes, of the 255 that file systems allow.
        const LONGEST: usize = 44;
        // With the hash that Cargo adds, since two packages may each have a `tests/loom.rs`.
        let program = std::env::current_exe().unwrap_or_default();
        let program = program.file_stem().unwrap_or_default().to_string_lossy();
        let name = self.test.as_deref().unwrap_or(&program);
        let readable = name
            .chars()
            .skip(name.chars().count().saturating_sub(LONGEST));
        let readable: String = readable
            .map(|c| if c.is_alphanumeric() { c } else { '_' })
            .collect();
        let unique = checksum(format!("{program} {name}").as_bytes());
        format!("{readable}-{unique:08x}-")
    }

    /// The start of a file name that no other run has.
    pub(crate) fn file_stem(&self) -> String {
        let model = checksum(self.model.as_bytes());
        format!("{}{model:08x}-{}", self.test_stem(), self.call)
    }
}
