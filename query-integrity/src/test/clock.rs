//! A test's time: its bound, and the progress that it shows once it runs long.

use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::text::printable;

/// When progress is first shown. Each line comes after twice as long, up to a minute.
const FIRST_PROGRESS: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub(super) struct Clock<'a> {
    started: Instant,
    bound: Option<Duration>,
    /// The test's name, if it may print.
    name: Option<&'a str>,
    next_progress: Cell<Duration>,
}

impl<'a> Clock<'a> {
    pub(super) fn start(bound: Option<Duration>, name: Option<&'a str>) -> Self {
        Self {
            started: Instant::now(),
            bound,
            name,
            next_progress: FIRST_PROGRESS.into(),
        }
    }

    /// Whether the test's time is up. The time that it has `waited` for other tests does not count.
    pub(super) fn is_over(&self, waited: Duration) -> bool {
        self.bound
            .is_some_and(|bound| self.started.elapsed().saturating_sub(waited) >= bound)
    }

    /// Prints a line, if one is due.
    pub(super) fn show_progress(&self, text: impl FnOnce() -> String) {
        let elapsed = self.started.elapsed();
        if let Some(name) = self.name.filter(|_| elapsed >= self.next_progress.get()) {
            self.next_progress
                .set(elapsed + elapsed.min(LONGEST_SILENCE));
            let line = printable(&format!("{name}: after {}s, {}", elapsed.as_secs(), text()));
            // `eprintln!` would be captured.
            let _ = writeln!(std::io::stderr(), "{line}");
        }
    }
}

/// The duration in the environment variable `name`, or else `otherwise`.
pub(super) fn from_environment(
    name: &str,
    otherwise: Option<Duration>,
) -> Result<Option<Duration>, String> {
    let text = std::env::var_os(name).unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" => Ok(otherwise),
        text => match humantime::parse_duration(text) {
            Ok(time) if !time.is_zero() => Ok(Some(time)),
            _ => Err(format!(
                "{name} must be a duration such as `30s` or `5m`, not `{text}`"
            )),
        },
    }
}
