//! PostgreSQL's messages, as far as the gate must read them.

use std::io::{self, Read};
use std::net::TcpStream;

use postgres_protocol::message::backend::Header;

/// A tag and a length.
const HEADER: usize = 5;

/// The messages of one direction of a connection. After the first, both directions are framed alike.
pub(super) struct Incoming {
    socket: TcpStream,
    chunk: Vec<u8>,
    unread: Vec<u8>,
}

impl Incoming {
    pub(super) fn new(socket: TcpStream) -> Self {
        Self {
            socket,
            chunk: vec![0; 1 << 16],
            unread: Vec::new(),
        }
    }

    /// Waits for at least one message, and gives all that have come whole.
    pub(super) fn read(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let mut whole = 0;
            while let Some(message) = first(&self.unread[whole..])? {
                whole += message.0.len();
            }
            if whole > 0 {
                return Ok(self.unread.drain(..whole).collect());
            }
            match self.socket.read(&mut self.chunk) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.unread.extend(&self.chunk[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// A whole message.
#[derive(Clone, Copy)]
pub(super) struct Message<'a>(pub(super) &'a [u8]);

fn first(bytes: &[u8]) -> io::Result<Option<Message<'_>>> {
    let length = Header::parse(bytes)?.map(|header| 1 + header.len() as usize);
    Ok(length.and_then(|length| bytes.get(..length)).map(Message))
}

pub(super) fn messages(mut bytes: &[u8]) -> impl Iterator<Item = Message<'_>> {
    std::iter::from_fn(move || {
        let message = first(bytes).ok()??;
        bytes = &bytes[message.0.len()..];
        Some(message)
    })
}

impl<'a> Message<'a> {
    pub(super) fn tag(self) -> u8 {
        self.0[0]
    }

    pub(super) fn body(self) -> Body<'a> {
        Body(&self.0[HEADER..])
    }

    /// A field of an error, such as `C` for its code.
    pub(super) fn field(self, name: u8) -> String {
        let mut fields = self.body().0.split(|&byte| byte == 0);
        let value = fields.find_map(|field| field.strip_prefix(&[name]));
        String::from_utf8_lossy(value.unwrap_or_default()).into_owned()
    }
}

/// Reads a message's fields in their order. A missing field reads as empty or zero, because
/// rejecting a malformed message is the server's job.
pub(super) struct Body<'a>(&'a [u8]);

impl<'a> Body<'a> {
    pub(super) fn bytes(&mut self, count: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(count.min(self.0.len()));
        taken
    }

    /// An unsigned number of this many bytes.
    pub(super) fn number(&mut self, size: usize) -> u32 {
        (self.bytes(size).iter()).fold(0, |number, &byte| number << 8 | u32::from(byte))
    }

    pub(super) fn text(&mut self) -> String {
        let length = self.0.iter().take_while(|&&byte| byte != 0).count();
        let text = String::from_utf8_lossy(self.bytes(length)).into_owned();
        self.bytes(1);
        text
    }

    /// `None` is SQL's null.
    pub(super) fn value(&mut self) -> Option<&'a [u8]> {
        let length = self.number(4);
        (length != u32::MAX).then(|| self.bytes(length as usize))
    }

    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.number(2)).map(|_| item(self)).collect()
    }
}

/// The error that the server gives the victim of a deadlock.
pub(super) fn deadlock() -> Vec<u8> {
    let body = b"SERROR\0VERROR\0C40P01\0Mdeadlock detected\0\0";
    [b"E", &(body.len() as u32 + 4).to_be_bytes()[..], body].concat()
}
