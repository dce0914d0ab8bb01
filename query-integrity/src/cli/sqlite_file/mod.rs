//! A user's SQLite file, read so that their application can go on writing.
//!
//! Outside WAL mode, a commit has to wait until no statement reads. So one of ours that has run for
//! a while is given up as soon as a writer waits. From then on a private copy is read, if one can be
//! made within the same limit.

mod place;

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rusqlite::{Connection, OpenFlags};

use self::place::Place;
pub(super) use self::place::beside;
use crate::sql::{CodedError, Engine, Value};
use crate::subject::Result;

/// The longest that one statement keeps a writer waiting.
const LONGEST_WAIT: Duration = Duration::from_millis(200);
/// How many of SQLite's instructions run between two looks at the clock.
const INSTRUCTIONS: i32 = 10_000;

pub(super) struct SqliteFile {
    /// Idle connections, kept for reuse because a new one has to read the whole schema first.
    idle: Mutex<Vec<Connection>>,
    /// The database file, kept open to inspect its locks. It must be closed after the connections,
    /// because closing any descriptor of a file releases all of this process's locks on it,
    /// SQLite's too.
    watched: Arc<File>,
    has_pages: bool,
    /// A private copy, attempted once a statement has been interrupted for a writer. It holds
    /// `None` if the attempt failed.
    copy: OnceLock<Option<Arc<SqliteFile>>>,
    place: Place,
}

pub(super) struct Reader {
    /// `None` once it has gone back to `file`.
    connection: Option<Connection>,
    statement: Arc<Mutex<Statement>>,
    /// Some statement has given way.
    wants_a_copy: bool,
    file: Arc<SqliteFile>,
}

struct Statement {
    started: Instant,
    has_given_way: bool,
}

impl Statement {
    fn new() -> Self {
        Self {
            started: Instant::now(),
            has_given_way: false,
        }
    }
}

impl SqliteFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // This also makes it a path that SQLite cannot take for a URI, nor a program for an option.
        let path = path.canonicalize()?;
        if !path.is_file() {
            return Err("it is not a file".into());
        }
        let original = File::open(&path)?;
        let place = place::find(&path, &original)?;
        let watched = match place.path == path {
            true => original,
            false => File::open(&place.path)?,
        };
        Ok(Self::new(place, watched))
    }

    fn new(place: Place, watched: File) -> Self {
        Self {
            copy: OnceLock::new(),
            idle: Mutex::default(),
            has_pages: place::has_pages(&watched),
            watched: watched.into(),
            place,
        }
    }

    /// Copies the database, while a read transaction on `connection` keeps writers out.
    fn copy(&self, connection: &Connection) -> Result<Arc<Self>> {
        let transaction = connection.unchecked_transaction()?;
        transaction.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
        let started = Instant::now();
        let place = place::copy(self.path(), &self.watched, &[], || {
            keeps_a_writer_out(started, &self.watched)
        })?;
        let file = File::open(&place.path)?;
        Ok(Self::new(place, file).into())
    }

    /// Where to read it.
    pub(super) fn path(&self) -> &Path {
        &self.place.path
    }

    pub(super) fn reader(self: Arc<Self>) -> Result<Reader> {
        if let Some(Some(copy)) = self.copy.get() {
            return copy.clone().reader();
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let idle = self.idle.lock().unwrap().pop();
        let mut connection =
            idle.map_or_else(|| Connection::open_with_flags(self.path(), flags), Ok)?;
        let statement = Arc::new(Mutex::new(Statement::new()));
        let (running, watched) = (statement.clone(), self.watched.clone());
        let gives_way = move || {
            let mut running = running.lock().unwrap();
            running.has_given_way |= keeps_a_writer_out(running.started, &watched);
            running.has_given_way
        };
        connection.progress_handler(INSTRUCTIONS, Some(gives_way))?;
        Ok(Reader {
            connection: Some(connection),
            statement,
            wants_a_copy: false,
            file: self,
        })
    }
}

impl Reader {
    pub(super) async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        *self.statement.lock().unwrap() = Statement::new();
        let connection = self.connection.as_mut().expect("it is in use");
        let rows = connection.run(sql).await;
        // Check the flag and not the result: a virtual table may have turned the interrupt into a
        // row.
        if self.statement.lock().unwrap().has_given_way {
            self.wants_a_copy = true;
            let message = "a long statement gave way to a writer".to_owned();
            let code = "BUSY".to_owned();
            return Err(CodedError { code, message }.into());
        }
        rows.map_err(|mut error| {
            if let Some(CodedError { code, .. }) = error.downcast_mut()
                && code == "NOTADB"
                && self.file.has_pages
            {
                *code = "CORRUPT".to_owned();
            }
            error
        })
    }

    pub(super) fn interrupter(&self) -> Option<Box<dyn Fn() + Send>> {
        self.connection.as_ref()?.interrupter()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let connection = self.connection.take().filter(Connection::is_autocommit);
        if let Some(connection) = connection.as_ref().filter(|_| self.wants_a_copy) {
            *self.statement.lock().unwrap() = Statement::new();
            self.file
                .copy
                .get_or_init(|| self.file.copy(connection).ok());
        }
        self.file.idle.lock().unwrap().extend(connection);
    }
}

fn keeps_a_writer_out(since: Instant, file: &File) -> bool {
    since.elapsed() > LONGEST_WAIT && is_awaited(file)
}

/// A writer that waits for the readers to leave has locked the first byte of the file format's
/// "lock-byte page". In WAL mode, no writer does.
#[cfg(unix)]
fn is_awaited(file: &File) -> bool {
    use rustix::process::{Flock, FlockType, fcntl_getlk};

    let pending = Flock {
        start: 0x4000_0000,
        length: 1,
        ..FlockType::ReadLock.into()
    };
    fcntl_getlk(file, &pending).is_ok_and(|lock| lock.is_some())
}

/// Outside Unix we cannot see a waiting writer. Only the audit's short statements and the time
/// limit protect it.
#[cfg(not(unix))]
fn is_awaited(_: &File) -> bool {
    false
}
