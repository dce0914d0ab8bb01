//! `--start`, on a real server.

#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::mongod::free_port;
use crate::variable;

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let tick = |_| {
        std::thread::sleep(Duration::from_millis(100));
        holds()
    };
    assert!((0..1200).any(tick), "{what}");
}

/// A hunt on a `mongod` that it starts itself, and the server's port.
fn hunt(folder: &Path, options: &str) -> (Command, u16) {
    let port = free_port();
    let server = format!(
        "{} --dbpath . --bind_ip 127.0.0.1 --nounixsocket --port {port} --pidfilepath $PWD/pid {options}",
        variable("MONGOD")
    );
    let mut hunt = Command::new(env!("CARGO_BIN_EXE_query-integrity"));
    hunt.args([
        "hunt",
        "--json",
        "--seed=1",
        "--threads=2",
        "--relation=count",
        "--start",
        &server,
    ]);
    hunt.arg(format!("--url=mongodb://127.0.0.1:{port}"))
        .current_dir(folder);
    hunt.stdout(Stdio::piped()).stderr(Stdio::piped());
    (hunt, port)
}

fn has_a_scratch_collection(folder: &Path) -> bool {
    fs::read_to_string(folder.join("log")).is_ok_and(|log| log.contains("query_integrity_scratch_"))
}

#[test]
#[ignore = "needs MONGOD"]
fn a_hunt_goes_on_after_a_crash_and_stops_even_a_daemon() {
    let folder = tempfile::tempdir().unwrap();
    let (mut hunt, port) = hunt(folder.path(), "--fork --logpath log");
    let hunt = hunt.arg("--cases=1500").spawn().unwrap();
    wait_until("no case began", || has_a_scratch_collection(folder.path()));
    let server = fs::read_to_string(folder.path().join("pid")).unwrap();
    assert!(
        Command::new("kill")
            .args(["-9", server.trim()])
            .status()
            .unwrap()
            .success()
    );

    let printed = String::from_utf8(hunt.wait_with_output().unwrap().stdout).unwrap();
    let lines = Vec::from_iter(
        printed
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let crashes = lines.iter().filter(|line| line["fault"]["kind"] == "crash");
    let summary = lines.last().unwrap();
    assert!(
        crashes.count() == 1 && summary["error"].is_null(),
        "{printed}"
    );
    assert!(summary["cases"].as_u64() >= Some(1500), "{summary}");
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
#[ignore = "needs MONGOD"]
fn the_server_ends_even_if_the_hunt_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let (mut hunt, port) = hunt(folder.path(), "--logpath log");
    let mut hunt = hunt.spawn().unwrap();
    wait_until("no case began", || has_a_scratch_collection(folder.path()));
    hunt.kill().and_then(|()| hunt.wait()).unwrap();
    wait_until("the server is still there", || {
        TcpStream::connect(("127.0.0.1", port)).is_err()
    });
}
