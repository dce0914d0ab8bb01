//! A proxy before PostgreSQL that decides the order of statements.
//!
//! Each `connection` has two threads, which report every message to `traffic` and wait there for
//! their operation's turn. `turns` gives out the turns, on the test's thread. `lookout` asks the
//! server which statements are waiting for a lock.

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

/// A local proxy in front of PostgreSQL. The application connects to its [`url`](Self::url) instead
/// of the server's. Given to [`Operations::gate`], it holds back the operations' statements and
/// lets them through in a chosen order, a different one in each run.
///
/// Outside those runs it passes everything on, so migrations can run through it. It closes when it
/// is dropped.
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
    /// How many times in a row `drain` has timed out with a transaction still open.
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

    /// The URL for the application: the server's URL with the gate's host and port. It includes the
    /// password, if the server's URL did.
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
        // The listener is blocked in `accept`, so connect to wake it. Joining it frees the port.
        if TcpStream::connect(self.address).is_ok() {
            let _ = self.listener.take().map(JoinHandle::join);
        }
    }
}

impl<S, Op, Mode, R> Operations<S, Op, Mode, R> {
    /// Tries the interleavings of the operations' SQL statements one by one, instead of starting
    /// the operations together and relying on timing. A failure then shows the statements in their
    /// order, and can be reproduced every time.
    ///
    /// The application must connect to the gate's [`url`](Gate::url).
    pub fn gate(mut self, gate: Gate) -> Self {
        self.parts.gate = Some(Box::new(gate));
        self
    }
}
