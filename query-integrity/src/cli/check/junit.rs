//! The results as JUnit XML: a suite for each object, and a test for each part and each relation.

use std::path::Path;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::results::{Check, Extent, Failure, Results};
use super::table;
use crate::cli::console::redact;
use crate::files;
use crate::report::{counted, printable};
use crate::subject::Outcome;

/// `error` is what ended the run, if anything did.
pub(super) fn write(file: &Path, all: &[Results], error: Option<&String>) -> Result<(), String> {
    let mut report = Report::new("query-integrity");
    for results in all {
        let mut suite = TestSuite::new(text(&results.title()));
        suite.add_test_cases(results.checks.iter().map(|check| test(results, check)));
        let left_out = table::left_out(results);
        if !left_out.is_empty() {
            suite.set_system_out(text(&format!("left out {}", left_out.join("\nleft out "))));
        }
        report.add_test_suite(suite);
    }
    if let Some(error) = error {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(text(&redact(error)));
        let mut suite = TestSuite::new("query-integrity");
        suite.add_test_case(TestCase::new("the run", status));
        report.add_test_suite(suite);
    }
    let cannot =
        |error: &dyn std::error::Error| format!("cannot write {}: {error}", file.display());
    let xml = report.to_string().map_err(|error| cannot(&error))?;
    files::write(file, &xml).map_err(|error| cannot(&error))
}

fn test(results: &Results, check: &Check) -> TestCase {
    let mut test = TestCase::new(text(&check.what.to_string()), TestCaseStatus::success());
    test.set_classname(text(&results.title()));
    match &check.outcome {
        Outcome::Held(extent) => {
            test.set_system_out(match extent {
                Extent::Whole(rows) => format!("whole: {}", counted(*rows, "row")),
                Extent::Sampled(part) | Extent::Glanced(part) => format!("sampled: {part}"),
                Extent::Cases(cases) => format!("held in {}", counted(*cases, "case")),
            });
        }
        Outcome::Unchecked(gap) => {
            // The report is green only if the exit status is 0.
            test.status = match results.owes(check) {
                true => TestCaseStatus::non_success(NonSuccessKind::Error),
                false => TestCaseStatus::skipped(),
            };
            test.status.set_message(text(&redact(&gap.why.to_string())));
        }
        Outcome::Violated(Failure { headline, report }) => {
            test.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            test.status
                .set_message(text(headline))
                .set_description(text(report));
        }
    }
    test
}

/// XML has no way to write control characters, nor these two.
fn text(text: &str) -> String {
    printable(text)
        .replace('\u{fffe}', "\\ufffe")
        .replace('\u{ffff}', "\\uffff")
}
