//! Time by the clock, as opposed to the units of a trace.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// In seconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TimeLeft {
    pub likely: f64,
    pub low: f64,
    pub high: f64,
    /// The estimate has kept growing or is sure to, so only its low end is worth showing.
    #[serde(default)]
    pub is_rising: bool,
}

impl TimeLeft {
    /// `about 3m left (1m to 9m)` or `at least 1m left`, with `spent` added and `word` for `left`.
    pub(super) fn words(self, spent: f64, word: &str) -> String {
        let [likely, low, high] = [self.likely, self.low, self.high].map(|left| span(spent + left));
        match self.is_rising {
            true => format!("at least {low}{word}"),
            false => format!("about {likely}{word} ({low} to {high})"),
        }
    }

    /// The share that is done after `spent` seconds.
    pub(crate) fn share(self, spent: f64) -> f64 {
        (spent / (spent + self.likely)).min(0.99)
    }

    /// How far a search is that has taken `spent` seconds.
    pub(crate) fn status(self, spent: f64) -> String {
        let left = self.words(0.0, " left");
        match 100.0 * self.share(spent) {
            _ if self.is_rising => left,
            ..0.1 => format!("<0.1% done, {left}"),
            percent @ ..10.0 => format!("{percent:.1}% done, {left}"),
            percent => format!("{percent:.0}% done, {left}"),
        }
    }
}

/// Seconds as `45s`, `3m 20s`, `11h` or `2.5 years`.
pub(crate) fn span(seconds: f64) -> String {
    const YEAR: f64 = 365.25 * 86_400.0;
    let unit = match seconds {
        ..600.0 => 1.0,
        ..36_000.0 => 60.0,
        ..172_800.0 => return format!("{:.0}h", seconds / 3600.0),
        ..YEAR => return format!("{:.0} days", seconds / 86_400.0),
        _ if seconds < 1e4 * YEAR => return format!("{:.1} years", seconds / YEAR),
        _ => return format!("{:.0e} years", seconds / YEAR),
    };
    let rounded = (seconds / unit).round() * unit;
    humantime::format_duration(Duration::from_secs(rounded as u64)).to_string()
}

#[test]
fn a_longer_span_has_a_coarser_unit() {
    let spans = [200.4, 4210.0, 111_000.0, 1.7e6, 8e7].map(span);
    assert_eq!(spans, ["3m 20s", "1h 10m", "31h", "20 days", "2.5 years"]);
}

#[test]
fn a_rising_estimate_gives_only_its_low_end() {
    let status = |is_rising| {
        TimeLeft {
            likely: 30.0,
            low: 5.0,
            high: 90.0,
            is_rising,
        }
        .status(10.0)
    };
    assert_eq!(status(false), "25% done, about 30s left (5s to 1m 30s)");
    assert_eq!(status(true), "at least 5s left");
}
