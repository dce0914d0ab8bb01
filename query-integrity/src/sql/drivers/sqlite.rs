//! SQLite, in this process.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, ffi};

use crate::sql::dialect::errors::CodedError;
use crate::sql::{Dialect, Engine, Value};
use crate::subject::Result;

impl Engine for Connection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn interrupter(&self) -> Option<Box<dyn Fn() + Send>> {
        let handle = self.get_interrupt_handle();
        Some(Box::new(move || handle.interrupt()))
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        query(self, sql).map_err(|error| {
            let code = error.sqlite_error().and_then(code);
            // SQLite's own words, without the statement and the error code that rusqlite adds.
            let message = match error {
                rusqlite::Error::SqliteFailure(_, Some(message)) => message,
                other => other
                    .to_string()
                    .split(&format!(" in {sql}"))
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            };
            match code.map(str::to_owned) {
                Some(code) => CodedError { code, message }.into(),
                None => message.into(),
            }
        })
    }
}

/// The name of a result code, if it says more than that there was an error.
fn code(error: &ffi::Error) -> Option<&'static str> {
    match error.code {
        ErrorCode::DatabaseBusy => Some("BUSY"),
        ErrorCode::DatabaseCorrupt => Some("CORRUPT"),
        ErrorCode::NotADatabase => Some("NOTADB"),
        _ => (i32::from(error.extended_code) == ffi::SQLITE_IOERR_READ).then_some("IOERR_READ"),
    }
}

fn query(connection: &Connection, sql: &str) -> rusqlite::Result<Vec<Vec<Value>>> {
    let mut statement = connection.prepare(sql)?;
    let width = statement.column_count();
    let (mut rows, mut table) = (statement.raw_query(), Vec::new());
    while let Some(row) = rows.next()? {
        let mut values = Vec::with_capacity(width);
        for column in 0..width {
            values.push(match row.get_ref(column)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(integer) => Value::Integer(integer),
                ValueRef::Real(real) => Value::Real(real),
                ValueRef::Text(bytes) => Value::from_text(bytes.to_vec()),
                ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec()),
            });
        }
        table.push(values);
    }
    Ok(table)
}
