//! `query-integrity replay`.

use serde_json::json;

use super::args::Replay;
use super::console::{Console, Totals};
use crate::finding::{FaultRecord, Finding, RUNS};
use crate::interrupt;
use crate::runner::Session;
use crate::subject::{Backend, Outcome, Result};

pub(super) fn run<S: Backend>(
    open: &impl AsyncFn() -> Result<S>,
    args: &Replay,
    console: &Console,
    totals: &mut Totals,
) -> Result<(), String> {
    for path in args.files.iter().take_while(|_| !interrupt::is_requested()) {
        // A session for each file, because one may change a setting that nothing changes back.
        let mut session = Session::open(open)?;
        let file = path.display().to_string();
        let outcome = Finding::read(path)
            .and_then(|finding| session.replay(&finding).map(|replayed| (finding, replayed)));
        totals.tally.add(session.close().tally);
        // One bad file does not keep the others from running.
        let (finding, replayed) = match outcome {
            Ok(both) => both,
            Err(cause) => {
                console.note(&format!("error: {file}: {cause}"));
                totals.outcomes.unchecked += 1;
                continue;
            }
        };
        totals.tally.checks += 1;
        let outcome = replayed
            .failure
            .as_ref()
            .map_or(Outcome::Held(()), Outcome::Violated);
        totals.outcomes.add(&outcome);
        let got = json!(replayed.got);
        let (kind, verdict) = match (&replayed.failure, &replayed.fault) {
            (Some(failure), Some(_)) => ("violation", format!("is violated: {failure}")),
            (Some(failure), None) => ("violation", format!("is violated: {failure}; got {got}")),
            (None, _) if finding.is_about(RUNS) => ("held", "holds".to_owned()),
            (None, _) => ("held", format!("holds; got {got}")),
        };
        let mut record = json!({ "type": kind, "file": file, "relation": finding.relation, "title": replayed.failure, "got": got });
        if let Some(fault) = &replayed.fault {
            record["fault"] = json!(FaultRecord::from(fault));
        }
        console.say(&format!("{file}: `{}` {verdict}", finding.relation), record);
    }
    Ok(())
}
