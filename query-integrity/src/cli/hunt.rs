//! `query-integrity hunt`.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use super::args;
use super::console::{Console, Totals};
use crate::engine::{Finding, Hunt, Observer, Scratch};
use crate::report::counted;
use crate::runner::Evidence;
use crate::subject::Result;

const DEFAULT_TIME: Duration = Duration::from_secs(60);

pub(super) fn run<S: Scratch>(
    open: &(impl AsyncFn() -> Result<S> + Sync),
    args: &args::Hunt,
    console: &Console,
    totals: &mut Totals,
) -> Result<(), String> {
    let time = args.time.or(args.cases.is_none().then_some(DEFAULT_TIME));
    let mut hunt =
        Hunt::new(time.unwrap_or(Duration::MAX)).seed(*totals.seed.insert(args.choice.seed()));
    if let Some(cases) = args.cases {
        hunt = hunt.checks(cases.get());
    }
    if args.keep_repeats {
        hunt = hunt.keep_repeats();
    }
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
    console.bar.set_length(
        args.cases
            .map_or(time.unwrap_or_default().as_secs(), u64::from),
    );
    let reporter = Reporter {
        console,
        started: Instant::now(),
        counts_cases: args.cases.is_some(),
        checks: 0.into(),
        findings: 0.into(),
    };
    let hunted = hunt.observe(open, &reporter);

    let error = hunted.error();
    console.warn(hunted.warnings.into_iter().chain(hunted.tally.warning()));
    for gap in &hunted.gaps {
        console.gap(
            &format!("not checked: {gap}"),
            json!({ "what": gap.what, "why": gap.why.to_string() }),
        );
    }
    totals.is_hunt = true;
    totals.outcomes.unchecked = hunted.gaps.len() as u64;
    totals.outcomes.held = hunted.tally.effective;
    totals.outcomes.violated = reporter.findings.into_inner();
    (totals.tally, totals.repeats) = (hunted.tally, hunted.repeats);
    error.map_or(Ok(()), Err)
}

struct Reporter<'a> {
    console: &'a Console,
    started: Instant,
    /// The bar shows cases, and not seconds.
    counts_cases: bool,
    checks: AtomicU64,
    findings: AtomicU64,
}

impl Observer for Reporter<'_> {
    fn started(&self, engine: &str, version: &str) {
        self.console
            .note(format!("hunting in {engine} {version}").trim_end());
    }

    fn discovered(&self, evidence: Evidence<Finding>, file: Option<&Path>) -> Result<(), String> {
        let finding = evidence.record.as_ref();
        let keys = json!({
            "relation": finding.map(|finding| &finding.relation),
            "traits": finding.map(|finding| &finding.features),
            "seconds": self.started.elapsed().as_secs_f64(),
            "file": file.map(|file| file.display().to_string()),
            "finding": finding,
        });
        self.console.report(&evidence, keys)?;
        self.findings.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn checked(&self, checks: u64) {
        let checks = self.checks.fetch_add(checks, Ordering::Relaxed) + checks;
        let bar = &self.console.bar;
        let position = if self.counts_cases {
            checks
        } else {
            self.started.elapsed().as_secs()
        };
        if bar.position() != position {
            bar.set_position(position);
            bar.set_message(format!(
                "{}, {}",
                counted(checks, "case"),
                counted(self.findings.load(Ordering::Relaxed), "finding")
            ));
        }
    }
}
