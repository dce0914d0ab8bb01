//! All that the command prints, and Ctrl-C.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use crate::engine::FaultRecord;
use crate::interrupt;
use crate::report::{counted, printable};
use crate::runner::{Evidence, Tally};
use crate::subject::{Fault, Outcomes, Status};

/// How long a run gets to wind down after a signal.
const TIME_TO_STOP: Duration = Duration::from_secs(4);

/// A violation has been printed. The exit status needs it if the run does not end by itself.
static HAS_FOUND: AtomicBool = AtomicBool::new(false);

/// What a whole run came to.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) tally: Tally,
    /// They decide the exit status.
    pub(super) outcomes: Outcomes,
    /// How many indexes an audit found sound.
    pub(super) indexes: u64,
    /// Failures in a hunt whose cause had been reported.
    pub(super) repeats: u64,
    pub(super) seed: Option<u64>,
    /// Those sent to a web API.
    pub(super) requests: Option<u64>,
    /// The summary then says how much of the engine was reached.
    pub(super) is_hunt: bool,
    /// The arguments that would accept what was not checked.
    pub(super) to_accept: Vec<String>,
    /// For `--junit`.
    pub(super) suites: Vec<quick_junit::TestSuite>,
}

pub(super) struct Console {
    json: bool,
    /// Those printed so far, for the summary.
    warnings: Mutex<Vec<String>>,
    /// Drawn only on a terminal.
    pub(super) bar: ProgressBar,
}

impl Console {
    pub(super) fn new(json: bool) -> Self {
        // The run winds down, so that findings are written and scratch space is removed.
        let _ = ctrlc::set_handler(|| {
            interrupt::request();
            std::thread::sleep(TIME_TO_STOP);
            let status = match HAS_FOUND.load(Ordering::Relaxed) {
                true => Status::Violated,
                false => Status::Failed,
            };
            std::process::exit(status as i32);
        });
        let style = ProgressStyle::with_template("{bar:30} {percent:>3}%  {wide_msg}")
            .expect("the template is valid");
        Self {
            json,
            warnings: Mutex::default(),
            bar: ProgressBar::no_length().with_style(style),
        }
    }

    /// Prints a failure. `keys` are added to its JSON line.
    pub(super) fn report<Record>(
        &self,
        evidence: &Evidence<Record>,
        keys: Value,
    ) -> Result<(), String> {
        let report = evidence.report.to_string();
        // The command runs no engine as Rust code in this process, so a panic is our own bug and
        // not a finding.
        if let Some(Fault::Panic { .. }) = evidence.fault {
            return Err(report);
        }
        let mut record =
            json!({ "type": "violation", "title": evidence.report.headline, "report": report });
        if let Some(fault) = &evidence.fault {
            record["fault"] = json!(FaultRecord::from(fault));
        }
        for (key, value) in keys.as_object().into_iter().flatten() {
            record[key] = value.clone();
        }
        self.say(&format!("\n{report}\n"), record);
        Ok(())
    }

    /// One result on standard output, in whichever form was asked for.
    pub(super) fn say(&self, text: &str, record: Value) {
        HAS_FOUND.fetch_or(record["type"] == "violation", Ordering::Relaxed);
        let line = printable(&if self.json {
            record.to_string()
        } else {
            text.to_owned()
        });
        // Once the reader is gone there is no point in going on.
        if self
            .bar
            .suspend(|| writeln!(std::io::stdout(), "{line}"))
            .is_err()
        {
            interrupt::request();
        }
    }

    /// Says on standard error that something was not checked. `keys` are for its JSON line.
    pub(super) fn gap(&self, text: &str, mut keys: Value) {
        self.note(text);
        keys["type"] = json!("not checked");
        self.record(keys);
    }

    /// A result that only `--json` prints.
    pub(super) fn record(&self, record: Value) {
        if self.json {
            self.say("", record);
        }
    }

    /// A result that `--json` does not print.
    pub(super) fn text(&self, text: &str) {
        if !self.json {
            self.say(text, Value::Null);
        }
    }

    /// Shows beside the progress bar what is under way.
    pub(super) fn progress(&self, text: &str) {
        self.bar.set_message(printable(text).replace('\n', " "));
    }

    /// A line on standard error.
    pub(super) fn note(&self, text: &str) {
        let _ = self
            .bar
            .suspend(|| writeln!(std::io::stderr(), "{}", printable(&redact(text))));
    }

    pub(super) fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            self.note(&format!("warning: {warning}"));
            self.remember(warning);
        }
    }

    /// Keeps a warning for the JSON summary.
    pub(super) fn remember(&self, warning: String) {
        self.warnings.lock().unwrap().push(redact(&warning));
    }

    /// Prints the summary, and gives the exit status.
    pub(super) fn conclude(&self, totals: Totals, ended: Result<(), String>) -> ExitCode {
        self.bar.finish_and_clear();
        let error = ended
            .err()
            .or(interrupt::is_requested().then(|| interrupt::MESSAGE.to_owned()))
            .map(|error| redact(&error));
        error
            .iter()
            .for_each(|error| self.note(&format!("error: {error}")));

        let Totals {
            tally,
            outcomes,
            indexes,
            repeats,
            seed,
            requests,
            is_hunt,
            to_accept,
            ..
        } = totals;
        let (violations, mut status) = (outcomes.violated, outcomes.status(error.is_some()));
        // An API with too few rows to check was still reached and understood. That is status 3, not
        // a wrong call.
        if requests.is_some() && error.is_none() && status == Status::Failed {
            status = Status::Incomplete;
        }
        let mut text = tally
            .unknown_errors()
            .map(|list| redact(&list) + "\n")
            .unwrap_or_default();
        text.extend(is_hunt.then(|| tally.reach() + "\n"));
        text.extend((indexes > 0).then(|| format!("{} sound, ", counted(indexes, "index"))));
        text += &format!(
            "{}, {}, {}",
            counted(tally.checks, "case"),
            requests.map_or(format!("{} queries", tally.queries), |it| counted(
                it, "request"
            )),
            counted(violations, "violation")
        );
        text.extend(
            (repeats > 0)
                .then(|| format!(" (and {} of the same causes)", counted(repeats, "repeat"))),
        );
        text.extend((tally.skipped() > 0).then(|| format!(", {} skipped", tally.skipped())));
        text.extend(
            (outcomes.unchecked > 0).then(|| format!(", {} not checked", outcomes.unchecked)),
        );
        text.extend(seed.map(|seed| format!("; seed {}", seed.cast_signed())));
        if let (Status::Incomplete, Ok(words)) = (
            status,
            shlex::try_join(to_accept.iter().map(String::as_str)),
        ) && !words.is_empty()
        {
            text += &format!("\nto accept what was not checked, add: {words}");
        }
        let unknown = tally
            .unknown
            .values()
            .map(|error| json!({ "times": error.times, "example": redact(&error.example) }));
        let mut record = json!({
            "type": "summary",
            "cases": tally.checks,
            "queries": tally.queries,
            "violations": violations,
            "indexes": indexes,
            "not_checked": outcomes.unchecked,
            "to_accept": to_accept,
            "repeats": repeats,
            "skipped": tally.skipped(),
            "skipped_for": tally.skipped_for(),
            "skipped_for_unknown_errors": tally.skipped_for_unknown,
            "unknown_errors": Value::from_iter(unknown),
            "seed": seed.map(u64::cast_signed),
            "warnings": *self.warnings.lock().unwrap(),
            "error": error,
        });
        if let Some(requests) = requests {
            record["requests"] = json!(requests);
        }
        if is_hunt {
            record["reached"] = json!({
                "accepted": tally.answered,
                "plans": tally.plans.len(),
                "refused_features": tally.refused_features,
            });
        }
        if self.json || tally.checks + outcomes.held + violations > 0 {
            self.say(&text, record);
        }
        ExitCode::from(status as u8)
    }
}

/// `text` without the passwords of any connection strings in it.
pub(super) fn redact(text: &str) -> String {
    let line = |line: &str| {
        let mut line = line.to_owned();
        // Up to the last `@`, because a password that should have been escaped may hold anything.
        // A web URL may have an `@` in a value of its query. That it has no password when it is
        // parsed is not enough, since `ann:12/ab@host` reads as a host with a port.
        let is_a_plain_web_url = |scheme: usize| {
            let start = line[..scheme].rfind("http").filter(|at| scheme - at <= 5);
            let url =
                start.and_then(|at| url::Url::parse(line[at..].split([' ', '@']).next()?).ok());
            url.is_some_and(|url| url.query().is_some_and(|query| query.contains('=')))
                && line.matches("://").count() == 1
        };
        if let (Some(scheme), Some(end)) = (line.find("://"), line.rfind('@'))
            && !is_a_plain_web_url(scheme)
            && let Some(colon) = line.get(scheme + 3..end).and_then(|user| user.find(':'))
        {
            line.replace_range(scheme + 3 + colon + 1..end, "***");
        }
        if let Some(key) = line.to_ascii_lowercase().find("password=") {
            line.replace_range(key + "password=".len()..line.trim_end().len(), "***");
        }
        line
    };
    text.split_inclusive('\n').map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_passwords() {
        assert_eq!(
            redact("bad 'mongodb://ann:p@s s@db:1/x'\nok"),
            "bad 'mongodb://ann:***@db:1/x'\nok"
        );
        assert_eq!(
            redact("postgres://db/x?Password=secret\n"),
            "postgres://db/x?Password=***\n"
        );
        let plain = "curl 'http://host:8000/x?email=a@b.c'";
        assert_eq!(redact(plain), plain);
        assert_eq!(redact("https://ann:p/w@host/"), "https://ann:***@host/");
        for password in ["12/ab", "12?ab", "12#ab", "p@w?a=b"] {
            let url = format!("https://ann:{password}@host/?a=b");
            assert_eq!(redact(&url), "https://ann:***@host/?a=b");
        }
        assert_eq!(redact("a@b mongodb://db:1"), "a@b mongodb://db:1");
    }
}
