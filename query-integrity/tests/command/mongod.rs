//! A MongoDB server of a test's own. `MONGOD` names a current `mongod` program, and `OLD_MONGOD`
//! that of version 6.0.0.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use mongodb::Client;

pub(crate) struct Server {
    pub(crate) process: Child,
    command: Command,
    port: u16,
    pub(crate) folder: tempfile::TempDir,
}

impl Server {
    pub(crate) fn start(variable: &str, options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(crate::variable(variable));
        command.args(options).arg("--dbpath").arg(folder.path());
        Self::spawn(command, folder)
    }

    /// The router of a sharded cluster, which `MONGOS` names.
    pub(crate) fn router(config_servers: &str) -> Self {
        let mut command = Command::new(crate::variable("MONGOS"));
        command.args(["--configdb", config_servers]);
        Self::spawn(command, tempfile::tempdir().unwrap())
    }

    fn spawn(mut command: Command, folder: tempfile::TempDir) -> Self {
        let port = free_port();
        command
            .args([
                "--bind_ip",
                "127.0.0.1",
                "--nounixsocket",
                "--port",
                &port.to_string(),
            ])
            .stdout(Stdio::null());
        let process = command.spawn().unwrap();
        let server = Self {
            process,
            command,
            port,
            folder,
        };
        server.wait_until_up();
        server
    }

    pub(crate) fn crash_and_start_again(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
        self.process = self.command.spawn().unwrap();
        self.wait_until_up();
    }

    fn wait_until_up(&self) {
        let is_up = |_| {
            std::thread::sleep(Duration::from_millis(100));
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        };
        assert!((0..600).any(is_up), "mongod did not start");
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) fn url(&self, login: &str) -> String {
        format!("mongodb://{login}{}", self.address())
    }

    pub(crate) fn with_client<T>(
        &self,
        login: &str,
        work: impl AsyncFnOnce(Client) -> mongodb::error::Result<T>,
    ) -> T {
        Self::with_client_at(&self.url(login), work)
    }

    pub(crate) fn with_client_at<T>(
        url: &str,
        work: impl AsyncFnOnce(Client) -> mongodb::error::Result<T>,
    ) -> T {
        crate::block_on(async { work(Client::with_uri_str(url).await?).await }).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}
