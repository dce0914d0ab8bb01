//! Live estimates, on real loom and shuttle.
//!
//! Whatever needs the environment or the real stderr runs a test of `child` in a process of its own.

use std::panic::catch_unwind;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::ThreadId;
use std::time::Duration;

use loom::model::Builder;
use serde_json::Value;
use tempfile::TempDir;

/// What each execution of a model saw, in order.
type Log = Arc<Mutex<Vec<Vec<usize>>>>;

/// Two threads each add to a counter `adds` times; the log gets what one of them saw.
macro_rules! counter {
    ($name:ident, $tool:ident) => {
        fn $name(adds: usize, log: &Log) -> impl Fn() + Send + Sync + use<> {
            use $tool::sync::atomic::{AtomicUsize, Ordering::SeqCst};
            let log = log.clone();
            move || {
                let count = Arc::new(AtomicUsize::new(0));
                let add = move || {
                    (0..adds)
                        .map(|_| count.fetch_add(1, SeqCst))
                        .collect::<Vec<_>>()
                };
                let thread = $tool::thread::spawn(add.clone());
                let seen = add();
                thread.join().unwrap();
                log.lock().unwrap().push(seen);
            }
        }
    };
}
counter!(on_loom, loom);
counter!(on_shuttle, shuttle);

fn logged(run: impl FnOnce(&Log)) -> Vec<Vec<usize>> {
    let log = Log::default();
    run(&log);
    std::mem::take(&mut log.lock().unwrap())
}

#[test]
fn loom_explores_the_same_executions_under_any_settings() {
    let settings: [fn(&mut Builder); 4] = [
        |_| {},
        |builder| builder.preemption_bound = Some(2),
        // loom ignores this until a checkpoint is due.
        |builder| builder.max_permutations = Some(10),
        |builder| (builder.max_permutations, builder.checkpoint_interval) = (Some(110), 7),
    ];
    for set in settings {
        let builder = || {
            let mut builder = Builder::new();
            set(&mut builder);
            builder
        };
        let plain = logged(|log| builder().check(on_loom(5, log)));
        assert!(plain.len() > 10);
        assert_eq!(
            logged(|log| eta::loom::check(builder(), on_loom(5, log))),
            plain
        );
    }
}

#[test]
fn loom_still_saves_and_resumes_the_users_checkpoint() {
    let twice = |check: &dyn Fn(Builder, &Log)| {
        let folder = TempDir::new().unwrap();
        [Some(90), None].map(|limit| {
            let mut builder = Builder::new();
            builder.checkpoint_file = Some(folder.path().join("mine.json"));
            (builder.checkpoint_interval, builder.max_permutations) = (30, limit);
            logged(|log| check(builder, log))
        })
    };
    let plain = twice(&|builder, log| builder.check(on_loom(5, log)));
    assert_eq!(
        twice(&|builder, log| eta::loom::check(builder, on_loom(5, log))),
        plain
    );
}

#[test]
#[should_panic(expected = "lost update")]
fn loom_reports_the_models_own_failure() {
    use loom::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    eta::loom::model(|| {
        let count = Arc::new(AtomicUsize::new(0));
        let theirs = count.clone();
        let thread = loom::thread::spawn(move || theirs.store(theirs.load(SeqCst) + 1, SeqCst));
        count.fetch_add(1, SeqCst);
        thread.join().unwrap();
        assert_eq!(count.load(SeqCst), 2, "lost update");
    });
}

#[test]
fn shuttle_explores_the_same_executions() {
    for limit in [None, Some(7)] {
        let plain = logged(|log| shuttle::check_dfs(on_shuttle(3, log), limit));
        let live = logged(|log| eta::shuttle::check_dfs(on_shuttle(3, log), limit));
        assert_eq!(live, plain);
    }
}

/// The search meets `first` only after some seconds; random schedules meet `other` at once.
#[test]
fn shuttle_reports_the_searchs_failure_and_not_a_probes() {
    static PROBED: Mutex<bool> = Mutex::new(false);
    static HERE: OnceLock<ThreadId> = OnceLock::new();
    let model = || {
        on_shuttle(12, &Log::default())();
        let thread = std::thread::current().id();
        if thread != *HERE.get_or_init(|| thread) {
            *PROBED.lock().unwrap() = true;
            panic!("other");
        }
        assert!(!*PROBED.lock().unwrap(), "first");
    };
    let failure = catch_unwind(move || eta::shuttle::check_dfs(model, None)).unwrap_err();
    assert_eq!(failure.downcast_ref(), Some(&"first"));
}

/// These do nothing unless a test below runs them.
mod child {
    use super::*;

    fn model<F: Fn()>(counter: fn(usize, &Log) -> F) -> Option<impl Fn() + use<F>> {
        let number = |name| std::env::var(name).ok()?.parse::<u64>().ok();
        let counter = counter(number("ADDS")? as usize, &Log::default());
        let pause = Duration::from_millis(number("PAUSE").unwrap_or(0));
        Some(move || {
            std::thread::sleep(pause);
            counter();
        })
    }

    #[test]
    #[ignore = "run by other tests"]
    fn loom() {
        model(on_loom).into_iter().for_each(eta::loom::model);
    }

    #[test]
    #[ignore = "run by other tests"]
    fn shuttle() {
        model(on_shuttle)
            .into_iter()
            .for_each(|model| eta::shuttle::check_dfs(model, None));
    }
}

/// Runs both children at once. Returns what the harness printed, and the real stderr.
fn children(environment: &[(&str, &str)]) -> (String, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["child::", "--ignored", "--test-threads=2"]);
    let output = command
        .env_clear()
        .envs(environment.iter().copied())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (text(output.stdout), text(output.stderr))
}

fn check(folder: &Path) -> Vec<Value> {
    let mut eta = Command::new(env!("CARGO_BIN_EXE_eta"));
    let output = eta
        .args(["check", "--json", "--allow-incomplete"])
        .arg(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn a_long_run_shows_progress_and_records_every_execution() {
    let folder = TempDir::new().unwrap();
    let trace = ("ETA_TRACE", folder.path().to_str().unwrap());
    let (out, progress) = children(&[("ADDS", "5"), ("PAUSE", "12"), ("ETA_BUDGET", "1h"), trace]);
    assert!(out.contains("2 passed"), "{out}");
    assert!(
        progress
            .lines()
            .all(|line| line.starts_with("eta: child::")),
        "{progress}"
    );

    let plain = [
        ("loom", logged(|log| loom::model(on_loom(5, log))).len()),
        (
            "shuttle",
            logged(|log| shuttle::check_dfs(on_shuttle(5, log), None)).len(),
        ),
    ];
    let traces = check(folder.path());
    assert_eq!(traces.len(), 2);
    for ((tool, executions), trace) in plain.into_iter().zip(traces) {
        let shows = |part| {
            progress
                .lines()
                .any(|line| line.contains(tool) && line.contains(part))
        };
        assert!(shows("s left") && shows("explored all"), "{progress}");
        assert_eq!(
            (&trace["executions"], &trace["complete"]),
            (&executions.into(), &true.into())
        );
    }
}

#[test]
fn a_hopeless_run_fails_early_and_its_trace_is_incomplete() {
    let folder = TempDir::new().unwrap();
    let trace = ("ETA_TRACE", folder.path().to_str().unwrap());
    let (out, _) = children(&[("ADDS", "40"), ("ETA_BUDGET", "40s"), trace]);
    assert!(out.contains("0 passed; 2 failed"), "{out}");
    let message = "cannot finish within ETA_BUDGET=40s: it would need ";
    assert_eq!(out.matches(message).count(), 2, "{out}");
    let stopped_after = |seconds| out.contains(&format!("stopped after {seconds}s"));
    assert!(!(40..50).any(stopped_after), "{out}");
    assert!(
        check(folder.path())
            .iter()
            .all(|trace| trace["complete"] == false)
    );
}

#[test]
fn jobs_are_not_used_on_the_published_generator() {
    let (out, notes) = children(&[("ADDS", "1"), ("ETA_JOBS", "2")]);
    assert!(out.contains("2 passed"), "{out}");
    assert!(notes.contains("add `generator` from eta/loom"), "{notes}");
}

#[test]
fn a_bad_setting_is_named() {
    let (out, _) = children(&[("ADDS", "1"), ("ETA_BUDGET", "10")]);
    assert_eq!(
        out.matches("ETA_BUDGET=`10` is not a duration").count(),
        2,
        "{out}"
    );
    let (out, _) = children(&[("ADDS", "1"), ("ETA_TRACE", "Cargo.toml")]);
    assert_eq!(
        out.matches("ETA_TRACE: cannot create Cargo.toml").count(),
        2,
        "{out}"
    );
}
