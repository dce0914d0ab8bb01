//! Carries the bytes of the application's connections to the server, and back.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use super::traffic::{Connection, Shared};
use super::wire::{Incoming, messages};

/// The codes with which a client asks for TLS and for GSSAPI's encryption.
const ASKS_FOR_ENCRYPTION: [u32; 2] = [80877103, 80877104];
/// PostgreSQL's own limit on the length of a startup message.
const LONGEST_GREETING: usize = 10_000;
/// A longer request is passed on in pieces.
const LONGEST_REQUEST: usize = 1 << 20;

/// Serves each connection on threads of its own, until the gate closes.
pub(super) fn accept(listener: &TcpListener, server: SocketAddr, shared: &Arc<Shared>) {
    for (id, client) in listener.incoming().enumerate() {
        if shared.lock().is_closed {
            return;
        }
        let shared = shared.clone();
        // If this fails, the application sees its connection close, as it would without a gate.
        thread::spawn(move || serve(id, client?, server, &shared));
    }
}

fn serve(id: usize, mut client: TcpStream, server: SocketAddr, shared: &Shared) -> io::Result<()> {
    let greeting = greeting(&mut client)?;
    let mut server = TcpStream::connect(server)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    // The first message may also be a cancel request, after which the server hangs up.
    server.write_all(&greeting)?;
    let (requests, replies) = (client.try_clone()?, server.try_clone()?);
    let connection = Connection::new([client.try_clone()?, server.try_clone()?]);
    match shared.lock() {
        traffic if traffic.is_closed => return Ok(()),
        mut traffic => traffic.connections.insert(id, connection),
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = carry_replies(id, Incoming::new(replies), &client, shared);
            client.shutdown(Shutdown::Both)
        });
        let _ = carry_requests(id, Incoming::new(requests), &server, shared);
        // The server hangs up in its turn, once it has rolled back and freed its locks.
        let _ = server.shutdown(Shutdown::Write);
    });
    let mut traffic = shared.lock();
    traffic.connections.remove(&id);
    traffic.epoch += 1;
    traffic.wake();
    shared.lookout_needed.notify_all();
    Ok(())
}

/// Reads the client's startup message, which has no tag byte. Requests for encryption that come
/// before it are refused.
fn greeting(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    loop {
        let mut head = [[0; 4]; 2];
        client.read_exact(head.as_flattened_mut())?;
        let [length, code] = head.map(u32::from_be_bytes);
        let mut message = head.as_flattened().to_vec();
        if !(message.len()..=LONGEST_GREETING).contains(&(length as usize)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        message.resize(length as usize, 0);
        client.read_exact(&mut message[8..])?;
        if !ASKS_FOR_ENCRYPTION.contains(&code) {
            return Ok(message);
        }
        // `N` refuses encryption. A client that requires encryption then disconnects.
        client.write_all(b"N")?;
    }
}

fn carry_requests(
    id: usize,
    mut client: Incoming,
    mut server: &TcpStream,
    shared: &Shared,
) -> io::Result<()> {
    let mut request = Vec::new();
    loop {
        for message in messages(&client.read()?) {
            request.extend(message.0);
            // Parse, Bind, Describe, Execute and Close get no answer before some other message follows.
            if !b"PBDEC".contains(&message.tag()) || request.len() > LONGEST_REQUEST {
                shared.admit(id, &request);
                server.write_all(&request)?;
                request.clear();
            }
        }
    }
}

fn carry_replies(
    id: usize,
    mut server: Incoming,
    mut client: &TcpStream,
    shared: &Shared,
) -> io::Result<()> {
    let mut reply = Vec::new();
    loop {
        match server.read() {
            Ok(bytes) if !shared.receive(id, &bytes, &mut reply) => continue,
            Ok(_) => client.write_all(&reply)?,
            // The server has hung up. Pass on its last messages, which say why.
            Err(_) => return client.write_all(&reply),
        }
        reply.clear();
    }
}
