//! PostgreSQL servers of a test's own. `POSTGRES_PROGRAMS` is the folder with `initdb` and the
//! others, and `PGBOUNCER` names that program.

use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::wait_until;
use crate::mongod::free_port;
use crate::variable;

pub(super) const NOBODY: u32 = 65534;

/// Whether the tests run as root, for whom `folder` was made.
pub(super) fn is_root(folder: &Path) -> bool {
    folder.metadata().unwrap().uid() == 0
}

/// A folder for the servers, which refuse to run as root.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    if is_root(folder.path()) {
        chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    folder
}

/// `program`, run in `folder` by its owner.
fn command(program: impl AsRef<Path>, folder: &Path) -> Command {
    let (mut command, owner) = (Command::new(program.as_ref()), folder.metadata().unwrap());
    command
        .current_dir(folder)
        .uid(owner.uid())
        .gid(owner.gid());
    command
}

pub(super) struct Cluster {
    folder: TempDir,
    pub(super) port: u16,
}

impl Cluster {
    pub(super) fn start() -> Self {
        Self::made_by(
            "initdb",
            "-U postgres -A trust -E UTF8 --no-locale --no-sync",
            |cluster| {
                // PostgreSQL 18 turns them on. In an older one they are off, and this fails.
                let _ = cluster
                    .program("pg_checksums", "--disable --no-sync")
                    .output();
            },
        )
    }

    pub(super) fn standby(&self) -> Self {
        let arguments = format!("-D data -d {}/postgres -R -c fast --no-sync", self.url());
        Self::made_by("pg_basebackup", &arguments, |_| ())
    }

    fn made_by(program: &str, arguments: &str, prepare: fn(&Self)) -> Self {
        let cluster = Self {
            folder: folder(),
            port: free_port(),
        };
        let made = cluster.program(program, arguments).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        prepare(&cluster);
        cluster.resume();
        cluster
    }

    pub(super) fn stop(&self) {
        assert!(
            self.program("pg_ctl", "-s -m immediate stop")
                .status()
                .unwrap()
                .success()
        );
    }

    pub(super) fn resume(&self) {
        let options = format!(
            "-p {} -k '' -c listen_addresses=127.0.0.1 -c fsync=off -c autovacuum=off -c max_standby_streaming_delay=0",
            self.port
        );
        let mut start = self.program("pg_ctl", "-s -l log start -o");
        assert!(start.arg(options).status().unwrap().success());
    }

    pub(super) fn program(&self, name: &str, arguments: &str) -> Command {
        let program = Path::new(&variable("POSTGRES_PROGRAMS")).join(name);
        let mut command = command(program, self.folder.path());
        command.env("PGDATA", "data").args(arguments.split(' '));
        command
    }

    pub(super) fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}", self.port)
    }

    /// A new folder that the server may use.
    pub(super) fn add_folder(&self, name: &str) -> PathBuf {
        assert!(
            command("mkdir", self.folder.path())
                .arg(name)
                .status()
                .unwrap()
                .success()
        );
        self.folder.path().join(name)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.program("pg_ctl", "-s -m immediate stop").status();
    }
}

/// PgBouncer with one connection to the server for each database, or two for a session each.
pub(super) struct Pooler {
    process: Child,
    port: u16,
    _folder: TempDir,
}

impl Pooler {
    pub(super) fn start(mode: &str) -> Self {
        let (folder, port, server) = (folder(), free_port(), variable("POSTGRES_URL"));
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = {mode}\ndefault_pool_size = {}\n",
            server.rsplit(':').next().unwrap(),
            if mode == "session" { 2 } else { 1 },
        );
        std::fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        let mut command = command(variable("PGBOUNCER"), folder.path());
        let process = command.arg("pgbouncer.ini").stderr(Stdio::null()).spawn();
        let pooler = Self {
            process: process.unwrap(),
            port,
            _folder: folder,
        };
        wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        pooler
    }

    pub(super) fn url(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
