//! MySQL and MariaDB, in a database that is made for the connection and removed with it.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::time::Duration;

use mysql_async::consts::ColumnType;
use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, Opts, OptsBuilder, Row};

use crate::sql::dialect::errors::CodedError;
use crate::sql::{Dialect, Engine, Value};
use crate::subject::{Result, describe};

const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const TIME_TO_CLEAR_UP: Duration = Duration::from_secs(30);
/// The number of the character set of bytes.
const BINARY: u16 = 63;

/// A connection to MySQL or MariaDB, for [`Sql::scratch`](crate::Sql::scratch).
///
/// It works in a new database, whose name is `query_integrity_scratch_` and a unique suffix. That
/// is removed when this value is dropped.
///
/// ```no_run
/// use query_integrity::{Sql, sql::MySql};
/// use std::time::Duration;
///
/// let connect = async || MySql::connect("mysql://root@localhost").await;
/// Sql::hunt(Duration::from_secs(60), connect).unwrap();
/// ```
pub struct MySql {
    /// `None` once a statement was given up, whose reply may still come.
    connection: Option<Conn>,
    server: Opts,
    database: String,
    /// The server's number for the connection.
    session: u32,
}

impl MySql {
    /// Connects to `mysql://USER:PASSWORD@HOST:PORT`. A database that the URL names is not opened.
    /// Its parameters are those of the crate `mysql_async`, such as `require_ssl=true` and `socket=PATH`.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, the server does not answer, or the user may not create the database.
    pub async fn connect(url: &str) -> Result<Self> {
        let server = Opts::from_url(url).map_err(|error| format!("the MySQL URL: {error}"))?;
        // The driver would move to the socket that the server names, which here may be another server's.
        let server = OptsBuilder::from_opts(server).prefer_socket(false);
        let server = Opts::from(server.db_name(None::<String>));
        let mut connection = open(&server).await?;
        let suffix = RandomState::new().hash_one(std::process::id());
        let database = format!("query_integrity_scratch_{suffix:016x}");
        let create = format!("CREATE DATABASE {database} CHARACTER SET utf8mb4");
        connection.query_drop(create).await.map_err(|error| {
            format!(
                "cannot create a scratch database, which takes all privileges on \
                 `query\\_integrity\\_scratch\\_%`.*: {}",
                plain(error)
            )
        })?;
        let mut engine = Self {
            session: connection.id(),
            connection: None,
            server,
            database,
        };
        engine.connection = Some(engine.enter(connection).await?);
        Ok(engine)
    }

    async fn enter(&mut self, mut connection: Conn) -> Result<Conn> {
        let statement = format!("USE {}", self.database);
        connection.query_drop(statement).await.map_err(plain)?;
        self.session = connection.id();
        Ok(connection)
    }

    /// A new connection. The old one is ended, since it may be at work and hold locks.
    async fn take_over(&self) -> Result<Conn> {
        let (
            mut connection,
            Self {
                session, database, ..
            },
        ) = (open(&self.server).await?, self);
        // If the server has started again, the number may be someone else's.
        let is_ours = format!(
            "SELECT 1 FROM information_schema.processlist WHERE id = {session} AND db = '{database}'"
        );
        if let Ok(Some(_)) = connection.query_first::<Row, _>(is_ours).await {
            // It may have ended by itself meanwhile.
            let _ = connection.query_drop(format!("KILL {session}")).await;
        }
        Ok(connection)
    }

    /// Needs neither the connection, which may be broken, nor its runtime, which may have ended.
    fn remove_the_database(&self, idle: Option<Conn>) -> Result<()> {
        let remove = async {
            if let Some(connection) = idle {
                // The server logs a connection that ends without a goodbye.
                let _ =
                    tokio::time::timeout(Duration::from_millis(20), connection.disconnect()).await;
            }
            let mut connection = self.take_over().await?;
            let statement = format!("DROP DATABASE IF EXISTS {}", self.database);
            connection.query_drop(statement).await.map_err(plain)?;
            let _ = connection.disconnect().await;
            Ok(())
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        (runtime.enable_all().build()?)
            .block_on(async { tokio::time::timeout(TIME_TO_CLEAR_UP, remove).await? })
    }
}

impl Drop for MySql {
    fn drop(&mut self) {
        let idle = self.connection.take();
        let remove = || {
            if let Err(error) = self.remove_the_database(idle) {
                let database = &self.database;
                let _ = writeln!(
                    std::io::stderr(),
                    "warning: the scratch database {database} is left to remove: {error}"
                );
            }
        };
        // One runtime cannot be started within another.
        std::thread::scope(|scope| drop(scope.spawn(remove).join()));
    }
}

impl std::fmt::Debug for MySql {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        (out.debug_struct("MySql").field("database", &self.database)).finish_non_exhaustive()
    }
}

impl Engine for MySql {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        // If this future is dropped, the connection goes with it. One that is merely broken stays,
        // so that a server which starts again by itself is still seen to have crashed.
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let connection = self.take_over().await?;
                self.enter(connection).await?
            }
        };
        let rows = connection.query::<Row, _>(sql).await;
        self.connection = Some(connection);
        let values = |row: Row| {
            let columns = row.columns();
            let cells = row.unwrap().into_iter().zip(columns.iter());
            cells.map(|(cell, column)| value(cell, column)).collect()
        };
        Ok(rows.map_err(plain)?.into_iter().map(values).collect())
    }
}

async fn open(server: &Opts) -> Result<Conn> {
    let cause = match tokio::time::timeout(TIME_TO_CONNECT, Conn::new(server.clone())).await {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(error)) => plain(error).to_string(),
        Err(_) => "it does not answer as a MySQL server".to_owned(),
    };
    let address = format!("{}:{}", server.ip_or_hostname(), server.tcp_port());
    Err(format!(
        "cannot connect to {}: {cause}",
        server.socket().unwrap_or(&address)
    )
    .into())
}

/// The error without the driver's wrapping.
fn plain(error: mysql_async::Error) -> Box<dyn std::error::Error> {
    match error {
        mysql_async::Error::Server(error) => Box::new(CodedError {
            code: format!("{} {}", error.state, error.code),
            message: error.message,
        }),
        mysql_async::Error::Io(mysql_async::IoError::Io(error)) => error.into(),
        other => describe(&other).into(),
    }
}

/// The server sends every value as text.
fn value(cell: mysql_async::Value, column: &Column) -> Value {
    let mysql_async::Value::Bytes(bytes) = cell else {
        return Value::Null;
    };
    let (kind, text) = (column.column_type(), String::from_utf8_lossy(&bytes));
    match kind {
        ColumnType::MYSQL_TYPE_FLOAT | ColumnType::MYSQL_TYPE_DOUBLE => {
            text.parse().map_or(Value::Text(text.into()), Value::Real)
        }
        _ if kind.is_numeric_type() => {
            // How many zeros end a decimal depends on whether it has gone through a temporary table.
            let number = match text.contains('.') {
                true => text.trim_end_matches('0').trim_end_matches('.'),
                false => &text,
            };
            number
                .parse()
                .map_or(Value::Text(number.into()), Value::Integer)
        }
        _ if kind.is_character_type() && column.character_set() == BINARY => Value::Blob(bytes),
        _ => Value::from_text(bytes),
    }
}
