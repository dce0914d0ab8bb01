//! The command line of a test binary.
//!
//! Cargo hands the same arguments to every test binary of a project, so ours must take whatever
//! the standard harness takes. libtest-mimic takes less.

use std::ffi::OsString;

use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};
use libtest_mimic::{Arguments, Trial};

/// Flags of the standard harness that make no difference to us.
const IGNORED_FLAGS: [&str; 7] = [
    "no-capture",
    "report-time",
    "ensure-time",
    "shuffle",
    "fail-fast",
    "force-run-in-process",
    "exclude-should-panic",
];

pub(super) struct Args {
    mimic: Arguments,
    filters: Vec<String>,
}

impl Args {
    /// Exits on `--help` and on a wrong call.
    pub(super) fn parse(words: impl IntoIterator<Item = OsString>) -> Self {
        let ignored = |name| Arg::new(name).long(name).hide(true);
        let matches = Arguments::command()
            .args_override_self(true)
            .args(IGNORED_FLAGS.map(|name| ignored(name).action(ArgAction::SetTrue)))
            .arg(ignored("shuffle-seed"))
            .mut_arg("filter", |filter| filter.action(ArgAction::Append))
            .mut_arg("test_threads", |threads| threads.env("RUST_TEST_THREADS"))
            .mut_arg("quiet", |quiet| {
                quiet.conflicts_with(clap::builder::Resettable::Reset)
            })
            .get_matches_from(words);
        let mut mimic = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        mimic.filter = None;
        if mimic.test_threads == Some(0) {
            let message = "the number of test threads must be at least 1\n";
            clap::Error::raw(clap::error::ErrorKind::InvalidValue, message).exit();
        }
        let filters = matches.get_many("filter").unwrap_or_default();
        Self {
            mimic,
            filters: filters.cloned().collect(),
        }
    }

    /// Whether a test of this name is to be listed or run.
    pub(super) fn selects(&self, name: &str) -> bool {
        let matches = |pattern: &String| match self.mimic.exact {
            true => name == pattern,
            false => name.contains(pattern),
        };
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.mimic.skip.iter().any(matches)
    }

    /// Whether any test whose name starts with `prefix` could be selected.
    pub(super) fn may_select_under(&self, prefix: &str) -> bool {
        !self.mimic.exact
            || self.filters.is_empty()
            || self.filters.iter().any(|name| name.starts_with(prefix))
    }

    pub(super) fn run(self, trials: Vec<Trial>) -> libtest_mimic::Conclusion {
        // libtest-mimic knows one filter only, but it does count what it is told to skip.
        let names = trials.iter().map(Trial::name);
        let skip = names.filter(|name| !self.selects(name)).map(String::from);
        let arguments = Arguments {
            skip: skip.collect(),
            exact: true,
            ..self.mimic.clone()
        };
        libtest_mimic::run(&arguments, trials)
    }
}
