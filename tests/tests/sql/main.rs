//! The SQL subjects on real engines, some of them with a fault put in on purpose.

mod faults;
mod hunts;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
mod sample;
mod scratch;
mod statements;

use query_integrity::sql::{Dialect, Engine, Value};
use query_integrity::{Relation, Result, Test};
use rusqlite::Connection;

const RELATIONS: [Relation; 7] = [
    Relation::Not,
    Relation::Subset,
    Relation::Equal,
    Relation::Partition,
    Relation::Algebra,
    Relation::Routes,
    Relation::Count,
];

const OF_STATEMENTS: [Relation; 4] = [
    Relation::Values,
    Relation::Groups,
    Relation::Order,
    Relation::Writes,
];

fn memory() -> Connection {
    Connection::open_in_memory().unwrap()
}

fn test(relation: Relation, cases: u32) -> Test {
    Test::new(relation.to_string(), relation)
        .seed(1)
        .cases(cases)
}

/// An engine whose statements are changed or refused on their way in.
struct Tampered<'a, E>(E, Tamper<'a>);

/// Boxed, since the whole runner is compiled anew for each type of engine.
type Tamper<'a> = Box<dyn FnMut(&str) -> Result<String> + 'a>;

fn tampered<'a, E>(engine: E, tamper: impl FnMut(&str) -> Result<String> + 'a) -> Tampered<'a, E> {
    Tampered(engine, Box::new(tamper))
}

impl<E: Engine> Engine for Tampered<'_, E> {
    fn dialect(&self) -> Dialect {
        self.0.dialect()
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        self.0.run(&self.1(sql)?).await
    }
}

/// SQLite, given `wrong` wherever a statement has `right`.
fn replacing(right: &'static str, wrong: &'static str) -> impl Engine {
    tampered(memory(), move |sql: &str| Ok(sql.replace(right, wrong)))
}

/// The engine with a fault that `relation` can see.
fn faulty<E: Engine>(engine: E, relation: &Relation) -> impl Engine + use<E> {
    let (right, wrong) = match relation {
        Relation::Not | Relation::Equal => ("WHERE NOT (", "WHERE ("),
        Relation::Subset | Relation::Algebra => (") OR (", ") AND ("),
        Relation::Partition => (") IS NULL", ") IS NULL AND 1 = 0"),
        Relation::Routes => ("ELSE 0 END = 1", "ELSE 1 END = 1"),
        _ => ("SELECT count(*) FROM", "SELECT count(*) / 2 FROM"),
    };
    tampered(engine, move |sql: &str| Ok(sql.replace(right, wrong)))
}
