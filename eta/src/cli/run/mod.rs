//! `eta run`: a program's tests, one at a time, within one budget.
//!
//! Each test gets turns. During a turn it runs under `ETA_BUDGET` and `ETA_RESUME`, so it stops by
//! itself, says how much it has left, and goes on from there in its next turn.

mod program;
mod suite;
mod summary;
mod turns;

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::args::Run;
use super::output::Status;
use program::{IS_ENDED, Program};
use suite::{Suite, Test, Verdict};

pub(super) fn run(
    args: &Run,
    json: bool,
    out: &mut impl Write,
    status: &mut Status,
) -> io::Result<()> {
    let suite = match run_suite(args) {
        Ok(suite) => suite,
        Err(why) => {
            status.cannot(why);
            return Ok(());
        }
    };
    let has = |verdict| suite.tests().any(|(_, test)| test.verdict == verdict);
    if has(Verdict::Failed) {
        status.exit_with(1);
    } else if has(Verdict::Unfinished) {
        status.exit_with(3);
    }
    if json {
        summary::json_lines(&suite, out)?;
        summary::table(&suite, &mut io::stderr())
    } else {
        summary::table(&suite, out)
    }
}

fn run_suite(args: &Run) -> Result<Suite, String> {
    let began = Instant::now();
    let time_left = || match IS_ENDED.load(Relaxed) {
        true => Duration::ZERO,
        false => args.time.saturating_sub(began.elapsed()),
    };
    ctrlc::set_handler(|| IS_ENDED.store(true, Relaxed))
        .map_err(|error| format!("cannot handle signals: {error}"))?;
    let (path, filters) = args.command.split_first().expect("clap requires a program");
    let program = Program::new(Path::new(path), args.state.as_deref())?;
    let mut suite = Suite::open(&program, program.list(filters)?)?;
    let give_turn = |name: &str, test: &mut Test, turn| {
        let attempt = program.attempt(name, turn, time_left())?;
        // Ctrl-C also kills the test, and that must not be recorded as its failure.
        if !IS_ENDED.load(Relaxed) {
            test.update(&attempt);
            summary::announce(name, test, &attempt);
        }
        match test.verdict {
            Verdict::Finished => program.forget(name),
            _ => Ok(()),
        }
    };

    let first_turn = turns::first_turn(args.time, suite.unfinished().count());
    while let Some((name, turn)) = turns::next(suite.unfinished(), first_turn, time_left()) {
        let name = name.to_owned();
        give_turn(&name, suite.test(&name), turn)?;
        suite.save()?;
    }
    if suite.unfinished().next().is_some() {
        return Ok(suite);
    }
    // Run the quick tests that passed in an earlier run once more, since what they read may have
    // changed.
    for name in turns::worth_repeating(suite.tests()) {
        let mut again = Test::default();
        if !time_left().is_zero() {
            give_turn(&name, &mut again, turns::REPEAT.min(time_left()))?;
        }
        if again.verdict != Verdict::Unfinished {
            *suite.test(&name) = again;
        }
    }
    let mut next = suite.clone();
    next.forget_passes();
    next.save().map(|()| suite)
}
