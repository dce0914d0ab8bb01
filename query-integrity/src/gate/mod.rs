//! A proxy before PostgreSQL that decides the order of statements.
//!
//! Each `connection` has two threads, which tell `traffic` of every message and wait there for
//! their turn. `turns` gives those out, on the test's thread. `lookout` asks the server who waits for a lock.

mod address;
mod connection;
mod conversation;
mod lookout;
mod traffic;
mod turns;
mod values;
mod wire;

use std::cell::Cell;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use self::address::Address;
use self::traffic::Shared;
use crate::serial::Operations;
use crate::subject::Result;

/// A proxy on loopback, whose [`url`](Self::url) an application takes in place of its PostgreSQL's.
/// Given to [`Operations::gate`], it runs their statements in one exact order after another.
///
/// At all other times it passes everything on, so migrations can run through it. It closes when it is dropped.
///
/// ```no_run
/// let gate = query_integrity::Gate::to("postgres://app:secret@localhost/app_test")?;
/// let server = std::process::Command::new("./server").env("DATABASE_URL", gate.url()).spawn()?;
/// # query_integrity::Result::<()>::Ok(())
/// ```
pub struct Gate {
    url: String,
    address: SocketAddr,
    shared: Arc<Shared>,
    listener: Option<JoinHandle<()>>,
    /// How often in a row a transaction has outlasted the wait for it.
    failed_drains: Cell<u32>,
}

impl Gate {
    /// Opens a gate on a free port, to the server at `url`.
    ///
    /// # Errors
    ///
    /// If the server refuses a connection. Also if the URL demands TLS, since the gate must read the statements.
    pub fn to(url: &str) -> Result<Self> {
        Self::on_port(0, url)
    }

    /// Like [`to`](Self::to), on this port of 127.0.0.1: for an application that is configured beforehand.
    pub fn on_port(port: u16, url: &str) -> Result<Self> {
        let server = Address::parse(url, |name| std::env::var(name).ok())?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| format!("the gate cannot listen on 127.0.0.1:{port}: {error}"))?;
        let (address, shared) = (listener.local_addr()?, Arc::<Shared>::default());
        let upstream = lookout::start(&server, shared.clone())?;
        let for_connections = shared.clone();
        let listener =
            thread::spawn(move || connection::accept(&listener, upstream, &for_connections));
        Ok(Self {
            url: server.url_at(address),
            address,
            shared,
            listener: Some(listener),
            failed_drains: Cell::new(0),
        })
    }

    /// The server's URL, with the gate's address in it. It has the password, if that had one.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Gate").field("address", &self.address)).finish_non_exhaustive()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.shared.close();
        // Only a connection ends the listener's wait. Once it has ended, the port is free.
        if TcpStream::connect(self.address).is_ok() {
            let _ = self.listener.take().map(JoinHandle::join);
        }
    }
}

impl<S, Op, Mode, R> Operations<S, Op, Mode, R> {
    /// Searches the orders of the operations' statements, where they would otherwise be started
    /// together. A failure then shows those statements, and comes back every time.
    ///
    /// The application must connect to the gate's [`url`](Gate::url).
    pub fn gate(mut self, gate: Gate) -> Self {
        self.parts.gate = Some(Box::new(gate));
        self
    }
}
