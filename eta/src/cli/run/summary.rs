//! What `eta run` prints.

use std::fmt;
use std::io::{self, Write};

use indicatif::HumanCount;
use serde::Serialize;

use super::program::Attempt;
use super::suite::{Suite, Test, Verdict};
use crate::cli::output::{self, json_line};
use crate::live::span;

/// The lines shown from each end of a failed test's output. The rest is in its log.
const LINES_SHOWN: usize = 100;

#[derive(Serialize)]
struct JsonLine<'a> {
    test: &'a str,
    status: Verdict,
    seconds: f64,
    executions: Option<u64>,
    partial: bool,
    done: Option<f64>,
    left: Option<f64>,
    left_low: Option<f64>,
    left_high: Option<f64>,
}

pub(super) fn say(line: fmt::Arguments<'_>) {
    // `eprintln!` panics on a closed pipe.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Tells of a turn as soon as it is over, unless it was short and decided nothing.
pub(super) fn announce(name: &str, test: &Test, attempt: &Attempt) {
    if test.verdict == Verdict::Failed {
        let log = std::fs::read(&attempt.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let mut lines: Vec<_> = log.trim().lines().collect();
        if lines.len() > 2 * LINES_SHOWN {
            lines.splice(LINES_SHOWN..lines.len() - LINES_SHOWN, ["..."]);
        }
        let shown = lines.join("\n");
        let ending = attempt.status.unwrap_or_default();
        let log = attempt.log.display();
        say(format_args!(
            "eta: {name}: failed ({ending}); from {log}:\n\n{shown}\n"
        ));
    } else if attempt.took.as_secs() >= 2 {
        let (verdict, remark) = (verdict(test), remark(test));
        say(format_args!(
            "eta: {name}: {}",
            format!("{verdict}  {remark}").trim_end()
        ));
    }
}

pub(super) fn json_lines(suite: &Suite, out: &mut impl Write) -> io::Result<()> {
    suite.tests().try_for_each(|(name, test)| {
        let left = test.estimate.map(|(_, left)| left);
        let line = JsonLine {
            test: name,
            status: test.verdict,
            seconds: test.seconds,
            executions: test.executions,
            partial: test.is_partial,
            done: share_done(test),
            left: left.map(|left| left.likely),
            left_low: left.map(|left| left.low),
            left_high: left.map(|left| left.high),
        };
        json_line(out, &line)
    })
}

pub(super) fn table(suite: &Suite, out: &mut impl Write) -> io::Result<()> {
    let row = |(name, test): (&str, &Test)| {
        let executions =
            (test.executions).map_or("-".into(), |count| HumanCount(count).to_string());
        let (verdict, time, remark) = (verdict(test), span(test.seconds), remark(test));
        format!("{name}\t{verdict}\t{time}\t{executions}\t{remark}")
    };
    let rows: Vec<_> = suite.tests().map(row).collect();
    output::table(out, "test\tresult\ttime\texecutions\t", &rows)?;

    let count = |verdict| {
        suite
            .tests()
            .filter(|(_, test)| test.verdict == verdict)
            .count()
    };
    let [finished, failed, unfinished] =
        [Verdict::Finished, Verdict::Failed, Verdict::Unfinished].map(count);
    writeln!(
        out,
        "\n{finished} finished, {failed} failed, {unfinished} unfinished"
    )?;
    let folder = suite.file.parent().unwrap_or(&suite.file).display();
    if unfinished > 0 {
        writeln!(out, "Run this again to go on from {folder}.")?;
    }
    Ok(())
}

fn verdict(test: &Test) -> &'static str {
    match test.verdict {
        Verdict::Finished => "finished",
        Verdict::Failed => "FAILED",
        Verdict::Unfinished => "unfinished",
    }
}

fn share_done(test: &Test) -> Option<f64> {
    match test.verdict {
        Verdict::Finished => Some(1.0),
        _ => (test.estimate).map(|(done, left)| left.share(done)),
    }
}

fn remark(test: &Test) -> String {
    let mut remarks = Vec::new();
    match (test.verdict, test.estimate) {
        (Verdict::Unfinished, Some((spent, left))) => remarks.push(left.status(spent)),
        (Verdict::Unfinished, None) if test.seconds == 0.0 => return "not started".into(),
        (Verdict::Unfinished, None) => remarks.push("no estimate".into()),
        (Verdict::Finished, _) if !test.has_run_now => remarks.push("in an earlier run".into()),
        _ => {}
    }
    match test.verdict {
        Verdict::Finished if test.is_partial => {
            remarks.push("only a shard, or up to its own limit".into());
        }
        Verdict::Unfinished if test.lost.is_some() => {
            remarks.push("it starts over in each turn".into());
        }
        _ => {}
    }
    remarks.join("; ")
}
