//! Follows the protocol on one connection: what is asked, what is still unanswered, and whether a
//! transaction is open.

use std::collections::{HashMap, VecDeque};

use super::values::Layout;
use super::wire::{Body, Message, messages};
use crate::serial::What;
use crate::text::counted;

/// How many rows of an answer a report shows.
const ROWS_SHOWN: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
enum Transaction {
    #[default]
    None,
    Open,
    Failed,
}

#[derive(Clone, Default)]
struct Prepared {
    sql: String,
    parameters: Vec<u32>,
    columns: Vec<u32>,
}

/// A statement with its values.
#[derive(Clone, Default)]
struct Portal {
    sql: String,
    values: Vec<String>,
    columns: Layout,
}

/// A message that the server has yet to answer.
enum Asked {
    /// A simple query or a function call, which ends as a `Sync` does.
    Query(Layout),
    Sync,
    Execute(Layout),
    /// With the name of the statement, or `None` for a portal.
    Describe(Option<String>),
    /// `Parse`, `Bind` or `Close`.
    Other,
}

/// Messages that a client sends in one go.
#[derive(Default)]
pub(super) struct Request {
    /// What it prepares or runs.
    pub(super) statements: Vec<String>,
    /// What it runs, for a report.
    pub(super) runs: Vec<What>,
    asked: Vec<Asked>,
    ends_a_copy: bool,
}

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) pid: i32,
    transaction: Transaction,
    prepared: HashMap<String, Prepared>,
    portals: HashMap<String, Portal>,
    asked: VecDeque<Asked>,
    /// After an error, the server ignores all up to the next `Sync`.
    is_skipping: bool,
    /// While it takes the data of a `COPY`, it ignores each `Sync`.
    is_copying: bool,
    /// The first rows of the answer that is coming.
    rows: Vec<String>,
}

impl Conversation {
    pub(super) fn is_answered(&self) -> bool {
        self.asked.is_empty()
    }

    pub(super) fn is_in_a_transaction(&self) -> bool {
        self.transaction != Transaction::None
    }

    pub(super) fn is_copying(&self) -> bool {
        self.is_copying
    }

    /// Whether the moment at which `sql` runs could matter to another connection. If not, it passes
    /// the gate without waiting for a turn.
    pub(super) fn can_be_seen(&self, sql: &str) -> bool {
        let sql = sql.trim().trim_end_matches(';');
        let word = sql.split_whitespace().next().unwrap_or_default();
        match &*word.to_ascii_uppercase() {
            _ if sql.contains(';') => true,
            "" | "BEGIN" | "START" | "SHOW" | "SAVEPOINT" | "RELEASE" | "DEALLOCATE" => false,
            "SET" => sql.to_ascii_uppercase().contains("CONSTRAINTS"),
            "COMMIT" | "ROLLBACK" => {
                self.transaction == Transaction::Open || sql.len() > word.len()
            }
            // This is how pools ask whether a connection is alive.
            _ => self.is_in_a_transaction() || !sql.eq_ignore_ascii_case("SELECT 1"),
        }
    }

    /// Reads a request, which is not sent yet.
    pub(super) fn read(&mut self, bytes: &[u8]) -> Request {
        let mut request = Request::default();
        for message in messages(bytes) {
            let mut body = message.body();
            let asked = match message.tag() {
                b'Q' => {
                    request.run(body.text(), Vec::new());
                    Asked::Query(Layout::default())
                }
                b'F' => {
                    request.run("(a function call)".to_owned(), Vec::new());
                    Asked::Query(Layout::default())
                }
                b'P' => {
                    let (name, sql) = (body.text(), body.text());
                    request.statements.push(sql.clone());
                    let (parameters, columns) = (body.list(|body| body.number(4)), Vec::new());
                    self.prepared.insert(
                        name,
                        Prepared {
                            sql,
                            parameters,
                            columns,
                        },
                    );
                    Asked::Other
                }
                b'B' => {
                    let (name, portal) = (body.text(), self.bind(&mut body));
                    request.statements.push(portal.sql.clone());
                    self.portals.insert(name, portal);
                    Asked::Other
                }
                b'E' => {
                    let portal = self.portals.get(&body.text()).cloned().unwrap_or_default();
                    request.run(portal.sql, portal.values);
                    Asked::Execute(portal.columns)
                }
                b'D' => Asked::Describe((body.bytes(1) == b"S").then(|| body.text())),
                b'C' => {
                    match body.bytes(1) {
                        b"S" => drop(self.prepared.remove(&body.text())),
                        _ => drop(self.portals.remove(&body.text())),
                    }
                    Asked::Other
                }
                b'S' => Asked::Sync,
                tag => {
                    request.ends_a_copy |= matches!(tag, b'c' | b'f');
                    continue;
                }
            };
            request.asked.push(asked);
        }
        request
    }

    fn bind(&self, body: &mut Body) -> Portal {
        // We have not seen the text of a statement made by SQL's `PREPARE`, so show its name.
        let name = body.text();
        let unknown = || Prepared {
            sql: format!("EXECUTE {name}"),
            ..Prepared::default()
        };
        let Prepared {
            sql,
            parameters,
            columns,
        } = self.prepared.get(&name).cloned().unwrap_or_else(unknown);
        let formats = |body: &mut Body| body.list(|body| body.number(2));
        let layout = Layout {
            types: parameters,
            formats: formats(body),
        };
        Portal {
            sql,
            values: layout.show(&body.list(Body::value)),
            columns: Layout {
                types: columns,
                formats: formats(body),
            },
        }
    }

    pub(super) fn send(&mut self, request: Request) {
        self.is_copying &= !request.ends_a_copy;
        for asked in request.asked {
            self.is_skipping &= !matches!(asked, Asked::Sync);
            if !self.is_skipping && !self.is_copying {
                self.asked.push_back(asked);
            }
        }
    }

    /// Takes note of a message from the server. If the message ends a statement, returns the result
    /// as a report shows it: the rows, their number, or the error.
    pub(super) fn receive(&mut self, message: Message) -> Option<String> {
        let mut body = message.body();
        match (message.tag(), self.asked.front_mut()) {
            (b'K', _) => self.pid = body.number(4) as i32,
            (b'Z', _) => {
                self.transaction = match body.bytes(1) {
                    b"T" => Transaction::Open,
                    b"E" => Transaction::Failed,
                    _ => Transaction::None,
                };
                while let Some(Asked::Execute(_) | Asked::Describe(_) | Asked::Other) =
                    self.asked.pop_front()
                {}
            }
            (b'E', front) => {
                if !matches!(front, None | Some(Asked::Query(_))) {
                    let sync = self
                        .asked
                        .iter()
                        .position(|asked| matches!(asked, Asked::Sync));
                    self.asked.drain(..sync.unwrap_or(self.asked.len()));
                    self.is_skipping = sync.is_none();
                }
                self.is_copying = false;
                self.rows.clear();
                return Some(format!(
                    "error {}: {}",
                    message.field(b'C'),
                    message.field(b'M')
                ));
            }
            (b'G', _) => {
                self.is_copying = true;
                self.asked.truncate(1);
            }
            (b'1' | b'2' | b'3', Some(Asked::Other)) | (b'n', Some(Asked::Describe(_))) => {
                self.asked.pop_front();
            }
            (b't', Some(Asked::Describe(Some(name)))) => {
                self.prepared.get_mut(name)?.parameters = body.list(|body| body.number(4));
            }
            (b'T', _) => self.describe(body.list(column_type)),
            (b'D', Some(Asked::Query(layout) | Asked::Execute(layout)))
                if self.rows.len() <= ROWS_SHOWN =>
            {
                self.rows.push(match self.rows.len() {
                    ROWS_SHOWN => "…".to_owned(),
                    _ => format!("({})", layout.show(&body.list(Body::value)).join(", ")),
                });
            }
            (b'C' | b's' | b'I', _) => {
                self.asked
                    .pop_front_if(|asked| matches!(asked, Asked::Execute(_)));
                let (tag, rows) = (body.text(), std::mem::take(&mut self.rows).join(", "));
                // A command tag without a row count, such as `COMMIT`, adds nothing to a report.
                let count = counted(tag.rsplit(' ').next()?.parse().ok()?, "row");
                return Some(match rows.trim_matches(['(', ')', ',', ' ']) {
                    "" => count,
                    _ => format!("{count}: {rows}"),
                });
            }
            _ => {}
        }
        None
    }

    fn describe(&mut self, columns: Vec<u32>) {
        let described = self
            .asked
            .pop_front_if(|asked| matches!(asked, Asked::Describe(_)));
        if let Some(Asked::Describe(Some(name))) = described {
            self.prepared
                .entry(name)
                .and_modify(|it| it.columns = columns.clone());
        }
        // A driver may run a statement in the same request that asks for its columns.
        let next = self
            .asked
            .iter_mut()
            .find(|asked| !matches!(asked, Asked::Other));
        if let Some(Asked::Execute(layout)) = next {
            layout.types = columns;
        }
    }
}

fn column_type(body: &mut Body) -> u32 {
    let (_name, _table_and_place) = (body.text(), body.bytes(6));
    let (kind, _size_and_format) = (body.number(4), body.bytes(8));
    kind
}

impl Request {
    fn run(&mut self, sql: String, values: Vec<String>) {
        self.statements.push(sql.clone());
        self.runs.push(What::Sent { sql, values });
    }
}
