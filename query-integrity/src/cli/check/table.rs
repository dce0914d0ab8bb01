//! The table that ends a check: for each object, what was checked, and what was left out and why.

use std::io::Write;

use serde_json::{Value, json};
use tabwriter::TabWriter;

use super::results::{Check, Extent, Failure, Results, What};
use crate::cli::console::{Console, redact};
use crate::report::{counted, printable};
use crate::subject::{Gap, Outcome, Why};

/// A line of the table names at most this many parts. JSON Lines and JUnit have them all.
const MOST_NAMES: usize = 8;

pub(super) fn print(all: &[Results], console: &Console) {
    if all.is_empty() {
        return;
    }
    let mut table = TabWriter::new(Vec::new());
    let mut row = |cells: [&str; 3]| {
        let cells = cells.map(|cell| printable(cell).replace(['\t', '\n'], " "));
        writeln!(table, "{}", cells.join("\t")).expect("it writes to memory");
    };
    row(["object", "result", "details"]);
    for results in all {
        let (title, left_out) = (results.title(), left_out(results));
        let mut first = [title.as_str(), result(results)];
        let lines = checked(results).into_iter();
        for line in lines.chain(left_out.iter().map(|what| format!("left out {what}"))) {
            let [name, result] = std::mem::take(&mut first);
            row([name, result, &line]);
        }
        console.record(json!({
            "type": "object",
            "object": results.object.name,
            "member": results.object.member,
            "result": result(results),
            "checks": Value::from_iter(results.checks.iter().map(|check| record(results, check))),
            "left_out": left_out,
        }));
    }
    let table = table.into_inner().expect("it writes to memory");
    console.text(&format!("\n{}", String::from_utf8_lossy(&table)));
}

fn result(results: &Results) -> &'static str {
    let mut checks = results.checks.iter();
    match checks.clone().any(Check::has_held) {
        _ if results.is_damaged() => "failed",
        true if checks.any(|check| results.lacks(check)) => "partly checked",
        true => "ok",
        false => "not checked",
    }
}

fn record(results: &Results, check: &Check) -> Value {
    let (result, key, detail) = match &check.outcome {
        Outcome::Held(Extent::Whole(rows)) => ("whole", "rows", json!(rows)),
        Outcome::Held(Extent::Sampled(extent) | Extent::Glanced(extent)) => {
            ("sampled", "detail", json!(extent))
        }
        Outcome::Held(Extent::Cases(cases)) => ("held", "cases", json!(cases)),
        Outcome::Violated(failure) => ("failed", "detail", json!(failure.headline)),
        Outcome::Unchecked(gap) => ("not checked", "detail", json!(redact(&gap.why.to_string()))),
    };
    let mut record = json!({ "name": check.what.to_string(), "result": result, key: detail });
    if let Some(why) = check.why() {
        record["why"] = json!(word(why));
        record["is_gap"] = json!(results.owes(check));
    }
    record
}

/// The value of `why` in JSON Lines. These words are part of the format, and must not change.
pub(in crate::cli) fn word(why: &Why) -> &'static str {
    match why {
        Why::TimeRanOut => "time",
        Why::Stopped => "stopped",
        Why::Locked(_) => "locked",
        Why::NoRights(_) => "rights",
        Why::Unreachable(_) => "unreachable",
        Why::Changed => "changed",
        Why::Unsupported(_) => "unsupported",
        Why::Empty(_) => "empty",
        Why::Damaged => "damaged",
        Why::Skipped => "skipped",
        Why::Failed(_) => "error",
    }
}

/// A line for each failure, one for all that is sound, and one for each part that was only sampled.
fn checked(results: &Results) -> Vec<String> {
    let (mut lines, mut sampled) = (Vec::new(), Vec::new());
    let (mut indexes, mut rows, mut relations, mut cases) = (0, None, 0, 0);
    for Check { what, outcome } in &results.checks {
        match (what, outcome) {
            (What::Part(part), Outcome::Held(Extent::Whole(count))) => match part.index {
                Some(_) => indexes += u64::from(!part.is_the_engines_own),
                None => *rows.get_or_insert(0) += count,
            },
            (_, Outcome::Held(Extent::Cases(held))) => {
                (relations, cases) = (relations + 1, cases + held)
            }
            (_, Outcome::Held(Extent::Sampled(extent) | Extent::Glanced(extent))) => {
                sampled.push(format!("{what} sampled: {extent}"))
            }
            (What::Part(_), Outcome::Violated(failure)) => lines.push(failure.headline.clone()),
            (_, Outcome::Violated(Failure { headline, .. })) => {
                lines.push(format!("{what}: {headline}"))
            }
            _ => {}
        }
    }
    let sound = [
        rows.map(|rows| format!("{} read", counted(rows, "row"))),
        (indexes > 0).then(|| format!("{} whole", counted(indexes, "index"))),
        (cases > 0).then(|| {
            let relations = counted(relations, "relation");
            format!("{} of {relations}", counted(cases, "case"))
        }),
    ];
    let sound = Vec::from_iter(sound.into_iter().flatten());
    lines.extend((!sound.is_empty()).then(|| sound.join(", ")));
    lines.extend(sampled);
    lines
}

/// Each as "what: why". Gaps with one reason share a line.
pub(super) fn left_out(results: &Results) -> Vec<String> {
    let mut groups = Vec::<(&Why, Vec<&str>)>::new();
    for check in &results.checks {
        let Outcome::Unchecked(Gap { what, why }) = &check.outcome else {
            continue;
        };
        match groups.iter_mut().find(|(other, _)| *other == why) {
            Some((_, names)) => names.push(what),
            None => groups.push((why, vec![what])),
        }
    }
    let checks = groups
        .iter()
        .map(|(why, names)| match names.split_at_checked(MOST_NAMES) {
            Some((first, rest @ [_, ..])) => {
                format!("{} and {} more: {why}", first.join(", "), rest.len())
            }
            _ => format!("{}: {why}", names.join(", ")),
        });
    let tally = &results.tally;
    let commonest = tally
        .skipped_for()
        .into_iter()
        .max_by_key(|(_, times)| *times);
    let skipped = commonest
        .filter(|_| tally.effective > 0)
        .map(|(reason, _)| {
            format!(
                "{}, mostly for this: {reason}",
                counted(tally.skipped(), "case")
            )
        });
    let lines = checks.chain(results.left_out.iter().map(Gap::to_string));
    lines.chain(skipped).map(|line| redact(&line)).collect()
}
