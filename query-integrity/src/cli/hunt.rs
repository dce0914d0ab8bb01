//! `query-integrity hunt`.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use serde_json::json;

use super::args;
use super::console::{Console, Totals};
use crate::hunt::{Hunt, Observer};
use crate::report::counted;
use crate::runner::Evidence;
use crate::subject::{Backend, Result};

pub(super) fn run<S: Backend>(
    open: &(impl AsyncFn() -> Result<S> + Sync),
    args: &args::Hunt,
    console: &Console,
    totals: &mut Totals,
) -> Result<(), String> {
    let mut hunt = Hunt::new(args.time).seed(*totals.seed.insert(args.choice.seed()));
    if let Some(relations) = args.choice.named_relations() {
        hunt = hunt.relations(relations);
    }
    if args.slt {
        hunt = hunt.slt();
    }
    hunt = args.known.iter().fold(hunt, Hunt::known);
    hunt = args.without.iter().fold(hunt, Hunt::without);
    if let Some(threads) = args.threads {
        hunt = hunt.threads(threads);
    }
    if let Some(folder) = &args.out {
        hunt = hunt.out(folder);
    }
    console.bar.set_length(args.time.as_secs());
    let reporter = Reporter {
        console,
        started: Instant::now(),
        checks: 0.into(),
        findings: 0.into(),
    };
    let hunted = hunt.observe(open, &reporter);

    let error = hunted.error();
    console.warn(hunted.warnings.into_iter().chain(hunted.tally.warning()));
    totals.is_hunt = true;
    totals.outcomes.held = hunted.tally.effective;
    totals.outcomes.violated = reporter.findings.into_inner();
    (totals.tally, totals.repeats) = (hunted.tally, hunted.repeats);
    error.map_or(Ok(()), Err)
}

struct Reporter<'a> {
    console: &'a Console,
    started: Instant,
    checks: AtomicU64,
    findings: AtomicU64,
}

impl Observer for Reporter<'_> {
    fn started(&self, engine: &str, version: &str) {
        self.console
            .note(format!("hunting in {engine} {version}").trim_end());
    }

    fn discovered(&self, evidence: Evidence, file: Option<&Path>) -> Result<(), String> {
        let keys = json!({
        "relation": evidence.finding.as_ref().map(|finding| &finding.relation),
        "traits": evidence.features,
        "seconds": self.started.elapsed().as_secs_f64(),
        "file": file.map(|file| file.display().to_string()),
        "finding": evidence.finding,
        });
        self.console.report(&evidence, keys)?;
        self.findings.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn checked(&self, checks: u64) {
        let checks = self.checks.fetch_add(checks, Ordering::Relaxed) + checks;
        let (bar, second) = (&self.console.bar, self.started.elapsed().as_secs());
        if bar.position() != second {
            bar.set_position(second);
            bar.set_message(format!(
                "{}, {}",
                counted(checks, "case"),
                counted(self.findings.load(Ordering::Relaxed), "finding")
            ));
        }
    }
}
