//! `cost FOLDER` measures what estimates cost, each beside its peer. FOLDER holds `.trace.gz` files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use eta_estimators::{Program, Size, on_loom, on_shuttle};

fn main() -> io::Result<ExitCode> {
    let argument = std::env::args().nth(1).expect("usage: cost FOLDER");
    if argument == "score" {
        return as_eta();
    }
    scoring(Path::new(&argument))?;
    live();
    scaling()?;
    Ok(ExitCode::SUCCESS)
}

/// Stands in for the `eta` binary, and adds its peak memory to stderr.
fn as_eta() -> io::Result<ExitCode> {
    let code = eta::cli::main();
    let status = fs::read_to_string("/proc/self/status")?;
    eprint!(
        "{}",
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap_or("")
            .trim()
    );
    Ok(code)
}

/// The processor time of all our threads and finished children, which other work disturbs least.
fn cpu_seconds() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("this is Linux");
    let ticks = stat
        .split(' ')
        .skip(13)
        .take(4)
        .map(|field| field.parse::<f64>().expect("a number"));
    ticks.sum::<f64>() / 100.0
}

/// The best time of each over some rounds, in turns so that both meet the same machine.
fn race(rounds: usize, mut a: impl FnMut(), mut b: impl FnMut()) -> (f64, f64) {
    let time = |run: &mut dyn FnMut()| {
        let began = cpu_seconds();
        run();
        cpu_seconds() - began
    };
    (0..rounds).fold((f64::MAX, f64::MAX), |best, _| {
        (best.0.min(time(&mut a)), best.1.min(time(&mut b)))
    })
}

/// Returns its stderr.
fn run(command: &mut Command) -> String {
    let output = command
        .stdout(Stdio::null())
        .output()
        .expect("the command starts");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stderr).into()
}

fn score(path: &Path, estimator: &str) -> String {
    let mut eta = Command::new(std::env::current_exe().expect("we have a path"));
    run(eta.args(["score", "--estimator", estimator]).arg(path))
}

fn scoring(folder: &Path) -> io::Result<()> {
    let folder = folder.canonicalize()?;
    for estimator in ["default", "lazy_backtrack", "eager_recursive_log"] {
        let gzip = || drop(run(Command::new("gzip").arg("-dcr").arg(&folder)));
        let (gzip, eta) = race(3, gzip, || drop(score(&folder, estimator)));
        println!(
            "score {estimator}: {eta:.2} s, gzip -dc {gzip:.2} s, ratio {:.2}",
            eta / gzip
        );
    }
    Ok(())
}

fn scaling() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let [small, large] = ["small", "large"].map(|name| folder.path().join(name));
    let small_events = write_tree(&small, 1_000_000)?;
    let large_events = write_tree(&large, 10_000_000)?;
    let estimator = "default";
    let mut memory = String::new();
    let (short, long) = race(
        2,
        || drop(score(&small, estimator)),
        || memory = score(&large, estimator),
    );
    let events = large_events as f64 / small_events as f64;
    println!(
        "10M nodes, {estimator}: {memory}; {events:.1}x the events take {:.1}x the time",
        long / short
    );
    Ok(())
}

/// Explores a tree of this many nodes, with three children to a node. Returns the number of events.
fn write_tree(path: &Path, nodes: u64) -> io::Result<u64> {
    let mut file = BufWriter::new(File::create(path)?);
    let (mut events, mut next_id) = (0, 1);
    // Each is a path, and the number of nodes to put below its end.
    let mut waiting = vec![(Vec::<u64>::new(), nodes)];
    let mut write = |line: std::fmt::Arguments| {
        events += 1;
        writeln!(file, "{line}")
    };
    while let Some((mut path, mut below)) = waiting.pop() {
        write(format_args!("Start"))?;
        path.iter()
            .try_for_each(|node| write(format_args!("Transition {node}")))?;
        while below >= 3 {
            let (parent, first) = (path.last().copied().unwrap_or(0), next_id);
            next_id += 3;
            // Whole multiples of three, so that no node is lost to rounding.
            let share = (below - 3) / 9 * 3;
            for child in first..next_id {
                write(format_args!("AddNode {child} {parent}"))?;
            }
            for child in [first + 2, first + 1] {
                write(format_args!("Explore {child}"))?;
                waiting.push(([&path[..], &[child]].concat(), share));
            }
            write(format_args!("Transition {first}"))?;
            path.push(first);
            below -= 3 + 2 * share;
        }
        write(format_args!("End {}", path.len()))?;
    }
    file.flush()?;
    Ok(events)
}

fn live() {
    let find = |programs: &[Program], name: &str, size: Size| {
        let (_, code) = *programs
            .iter()
            .find(|program| program.0 == name)
            .expect("it exists");
        move || code(size)
    };
    let report = |tool, (plain, live): (f64, f64)| {
        println!(
            "{tool}: live {live:.2} s, plain {plain:.2} s, ratio {:.2}",
            live / plain
        );
    };
    let model = find(on_loom::atomics::ALL, "tally", [1, 7, 1]);
    report(
        "loom",
        race(3, || loom::model(model), || eta::loom::model(model)),
    );
    let model = find(on_shuttle::atomics::ALL, "tally", [1, 8, 1]);
    report(
        "shuttle",
        race(
            3,
            || shuttle::check_dfs(model, None),
            || eta::shuttle::check_dfs(model, None),
        ),
    );
}
