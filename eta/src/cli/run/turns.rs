//! Which test runs next, and for how long.
//!
//! Every test first gets a short turn, which finishes the small ones and gives an estimate for the
//! rest. Then the one with the least left goes next, since that order finishes the most tests.

use std::time::Duration;

use super::suite::Test;

/// The first turns take at most this share of the budget together.
const FIRST_TURNS: f64 = 0.2;
/// In a shorter turn, a test does little but start.
const SHORTEST: Duration = Duration::from_millis(30);
/// A longer first turn would not improve the estimate much.
const LONGEST_FIRST: Duration = Duration::from_secs(2);

/// The turn of a test that has passed in an earlier run, once all others have their verdict.
pub(super) const REPEAT: Duration = Duration::from_secs(2);

/// The tests that have passed only in an earlier run, and quickly.
pub(super) fn worth_repeating<'a>(tests: impl Iterator<Item = (&'a str, &'a Test)>) -> Vec<String> {
    let quick = tests.filter(|(_, test)| !test.has_run_now && test.seconds < REPEAT.as_secs_f64());
    quick.map(|(name, _)| name.into()).collect()
}

pub(super) fn first_turn(budget: Duration, tests: usize) -> Duration {
    (budget.mul_f64(FIRST_TURNS / tests.max(1) as f64)).clamp(SHORTEST, LONGEST_FIRST)
}

pub(super) fn next<'a>(
    unfinished: impl Iterator<Item = (&'a str, &'a Test)>,
    first_turn: Duration,
    time_left: Duration,
) -> Option<(&'a str, Duration)> {
    let seconds_left = time_left.as_secs_f64();
    // A test that starts over needs more time than it has just had.
    let can_gain =
        |test: &Test| !test.has_run_now || test.lost.is_none_or(|lost| lost < seconds_left);
    let (name, test) = unfinished
        .filter(|(_, test)| !time_left.is_zero() && can_gain(test))
        .min_by(|(_, a), (_, b)| need(a).total_cmp(&need(b)))?;
    let turn = match test.lost {
        Some(lost) => 2.0 * lost,
        // An estimate may be far too low, so it is looked at again once the time spent has doubled.
        None => test.seconds,
    };
    let turn = turn.max(first_turn.as_secs_f64()).min(seconds_left);
    Some((name, Duration::from_secs_f64(turn)))
}

/// The seconds that a test is expected to need from here.
fn need(test: &Test) -> f64 {
    match (test.estimate, test.lost) {
        _ if test.seconds == 0.0 => 0.0,
        (Some((_, left)), None) => left.likely,
        (Some((done, left)), Some(lost)) => (done + left.likely).max(2.0 * lost),
        (None, lost) => 2.0 * lost.unwrap_or(test.seconds),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::TimeLeft;

    fn paused(seconds: f64, likely: f64) -> Test {
        let (low, high) = (likely, likely);
        Test {
            seconds,
            estimate: Some((
                seconds,
                TimeLeft {
                    likely,
                    low,
                    high,
                    is_rising: false,
                },
            )),
            ..Test::default()
        }
    }

    fn choice(tests: &[(&'static str, Test)], left: u64) -> Option<(String, u64)> {
        let tests = tests.iter().map(|(name, test)| (*name, test));
        let turn = next(tests, Duration::from_secs(1), Duration::from_secs(left));
        turn.map(|(name, turn)| (name.into(), turn.as_secs()))
    }

    #[test]
    fn a_new_test_goes_first_and_then_the_one_with_least_left() {
        let tests = [
            ("vast", paused(1.0, 1e6)),
            ("near", paused(8.0, 3.0)),
            ("new", Test::default()),
        ];
        assert_eq!(choice(&tests, 60), Some(("new".into(), 1)));
        assert_eq!(choice(&tests[..2], 60), Some(("near".into(), 8)));
        assert_eq!(choice(&tests[..2], 5), Some(("near".into(), 5)));
        assert_eq!(choice(&tests, 0), None);
    }

    #[test]
    fn a_test_that_starts_over_gets_more_time_or_none() {
        let plain = Test {
            seconds: 7.0,
            lost: Some(4.0),
            has_run_now: true,
            ..Test::default()
        };
        let tests = [("plain", plain)];
        assert_eq!(choice(&tests, 60), Some(("plain".into(), 8)));
        assert_eq!(choice(&tests, 3), None);
    }
}
