//! The subject that checks an existing table or view, and only reads.

mod conditions;
#[cfg(feature = "cli")]
mod listing;
mod view;

use std::collections::HashSet;
use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::quality::FixedState;

use self::conditions::Conditions;
#[cfg(feature = "cli")]
pub(crate) use self::listing::contents;
use super::connection::{Connection, Owner};
use super::dialect::{Auditor, Memo, Table};
use super::select::{self, Selects, Statement};
use super::{Dialect, Engine, Value};
use crate::engine::{Adapter, Audit, Audited, Depth, Incident, Part};
use crate::expr::{Expr, Op};
use crate::subject::{
    Abilities, Answer, Backend, Fault, Gap, Hindrance, Kind, Remarks, Request, Result, Seeds,
    Shrinkable, StatementKind, Values, Why,
};

/// After this many time-outs in a row, the table is taken to be too large to check.
const MOST_TIME_OUTS: u32 = 3;
/// Where a reader keeps writers out, a snapshot that is older than this is given up.
const LONGEST_LOCK: Duration = Duration::from_millis(100);

pub(crate) struct Sample<E> {
    connection: Connection<E>,
    /// `None` if the catalogue is damaged.
    table: Option<Table>,
    /// What damage has kept from being read, if that leaves nothing to check.
    unreadable: Option<String>,
    /// Damage that was met in reading the catalogue and the sample.
    incidents: Vec<Incident>,
    /// An error that is a sign of damage, and what was found out about it.
    diagnosis: Option<(String, String)>,
    time_outs: u32,
    auditor: Option<Auditor>,
    /// Our reading keeps the user's application from writing.
    blocks_writers: bool,
    /// For a view that may keep any one of several equal values: the hashes of the rows that it
    /// has been seen to have with no condition.
    known_rows: Option<HashSet<u64>>,
    conditions: Conditions,
    selects: Selects,
    /// The columns and indexes that cannot be checked, each with the reason.
    left_out: Vec<Gap>,
}

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    family: usize,
    sql: Rc<str>,
}

/// A statement, and the one for all the rows that it may find.
pub(crate) struct Query {
    statement: Statement,
    whole: Option<Statement>,
}

/// A row's key or, where there is none, all its values.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Identity(Vec<Value>);

impl fmt::Debug for Identity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.0[..] {
            [value] => value.fmt(out),
            values => values
                .iter()
                .fold(&mut out.debug_tuple(""), |tuple, value| tuple.field(value))
                .finish(),
        }
    }
}

impl<E: Engine> Sample<E> {
    pub(crate) async fn open(engine: E, name: &str, memo: Arc<Memo>) -> Result<Self, Fault> {
        Self::open_with(engine, Some(name), true, memo).await
    }

    /// Reads only the catalogue. The subject can be audited, and has no conditions to draw.
    /// Without a name, it is all that the engine stores for itself.
    #[cfg(feature = "cli")]
    pub(crate) async fn open_for_audit(
        engine: E,
        name: Option<&str>,
        memo: Arc<Memo>,
    ) -> Result<Self, Fault> {
        Self::open_with(engine, name, false, memo).await
    }

    async fn open_with(
        engine: E,
        name: Option<&str>,
        samples: bool,
        memo: Arc<Memo>,
    ) -> Result<Self, Fault> {
        // Nothing here writes. With the connection's settings, nor can a view or a function that a query calls.
        let mut connection = Connection::new(engine, Owner::User);
        connection.reset().await?;
        let mut sample = Self {
            blocks_writers: blocks_writers(&mut connection).await,
            connection,
            table: None,
            unreadable: None,
            incidents: Vec::new(),
            diagnosis: None,
            time_outs: 0,
            auditor: None,
            known_rows: None,
            conditions: Conditions::default(),
            selects: Selects::default(),
            left_out: Vec::new(),
        };
        let read = sample.read(name, samples, memo).await;
        let Some((fault, statement)) = sample.connection.first_bug.take() else {
            return read.map(|()| sample);
        };
        if let Fault::Crashed(message) = &fault {
            // Someone may have ended the process, so a crash counts only if it happens again.
            let is_back = sample.connection.reset().await.is_ok();
            if !is_back
                || !matches!(
                    sample.connection.ask(&statement).await,
                    Err(Fault::Crashed(_))
                )
            {
                return Err(Fault::Lost(message.clone()));
            }
        }
        let fault = sample.diagnose(fault).await;
        sample.incidents.push(Incident::new(fault, statement));
        sample.unreadable = read.err().map(Fault::into_message);
        Ok(sample)
    }

    /// Learns the table's indexes and, if it `samples`, its conditions and routes.
    async fn read(
        &mut self,
        name: Option<&str>,
        samples: bool,
        memo: Arc<Memo>,
    ) -> Result<(), Fault> {
        let connection = &mut self.connection;
        let (dialect, hints) = (connection.dialect, &connection.dialect.profile().hints);
        let mut ask = async |sql: &str| connection.ask(sql).await;
        if let Some(name) = name {
            self.table = Some(dialect.table(&mut ask, name, &memo).await?);
        }
        match Auditor::new(dialect, &mut ask, self.table.as_ref(), memo).await {
            Ok(auditor) => self.auditor = Some(auditor),
            // An engine that only borrows the dialect may lack that part of the catalogue.
            Err(fault) if samples => self
                .left_out
                .push(Gap::new("the audit of the indexes", fault)),
            Err(fault) => return Err(fault),
        }
        let Some(table) = self.table.as_mut().filter(|_| samples) else {
            return Ok(());
        };
        // In SQLite, `IS TRUE` would then compare with the column.
        let hides_true = table
            .columns
            .iter()
            .any(|column| column.eq_ignore_ascii_case("\"true\""));
        if table.is_view && keep_steady_columns(connection, table, &mut self.left_out).await? {
            self.known_rows = Some(HashSet::new());
        }
        keep_readable_columns(connection, table, &mut self.left_out).await?;
        self.conditions = conditions::derive(connection, table, &mut self.left_out).await?;
        self.selects = selects(table, &self.conditions.short_columns, dialect);
        self.selects
            .ways
            .retain(|way| !(hides_true && way.feature == "IS TRUE"));
        for way in std::mem::take(&mut self.selects.ways) {
            // Not every type can be sorted, and not every engine has every route.
            let query = self.selects.along(&way.detour, "1 = 0");
            match connection.ask(&query.text()).await {
                Ok(_) => self.selects.ways.push(way),
                Err(fault) if connection.is_down() => return Err(fault),
                Err(fault)
                    if hints
                        .as_ref()
                        .is_some_and(|hints| way.feature == hints.index) =>
                {
                    self.left_out
                        .push(Gap::new(format!("the route {}", way.name), fault));
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Adds to a sign of damage which indexes it is in.
    async fn diagnose(&mut self, fault: Fault) -> Fault {
        let (Fault::Internal(error), Some(table)) = (&fault, &self.table) else {
            return fault;
        };
        let (dialect, connection) = (self.connection.dialect, &mut self.connection);
        let (_, diagnosis) = match self.diagnosis.take().filter(|(known, _)| known == error) {
            Some(known) => self.diagnosis.insert(known),
            None => {
                let mut ask = async |sql: &str| connection.ask(sql).await;
                let indexes = dialect.damaged_indexes(&mut ask, table, error).await;
                let lines = indexes.iter().map(|index| {
                    format!("\nthe index {index} is damaged; REINDEX builds it again")
                });
                self.diagnosis.insert((error.clone(), lines.collect()))
            }
        };
        Fault::Internal(format!("{error}{diagnosis}"))
    }

    fn draw_from(&self, family: usize, seeds: &mut Seeds) -> Shrinkable<Condition> {
        let sql = seeds.dice.pick(&self.conditions.families[family]).clone();
        Shrinkable::with_simpler(Condition { family, sql }, |_| Vec::new())
    }

    async fn answer(&mut self, query: &Statement) -> Result<Answer<Identity>, Fault> {
        query.answer(self.connection.ask(&query.text()).await?, |row| {
            Some(Identity(row))
        })
    }

    /// Refuses an answer with a row that the view does not have when it is read whole.
    async fn steady_answer(&mut self, query: &Query) -> Result<Answer<Identity>, Fault> {
        let answer = self.answer(&query.statement).await?;
        let is_known = |known: &Option<HashSet<u64>>| {
            known
                .as_ref()
                .is_none_or(|known| answer.ids().iter().all(|row| known.contains(&hash(row))))
        };
        if let Some(whole) = query.whole.as_ref().filter(|_| !is_known(&self.known_rows)) {
            self.known_rows = Some(self.answer(whole).await?.ids().iter().map(hash).collect());
        }
        match is_known(&self.known_rows) {
            true => Ok(answer),
            false => Err(Fault::Refused(
                "the view's values depend on the plan".to_owned(),
            )),
        }
    }
}

fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    FixedState::default().hash_one(value)
}

async fn blocks_writers<E: Engine>(connection: &mut Connection<E>) -> bool {
    match connection.dialect.existing().lets_writers_in {
        Some((query, exception)) => connection
            .value(query)
            .await
            .is_none_or(|mode| mode.text() != exception),
        None => false,
    }
}

/// Takes from a view the columns whose values depend on the plan. Says whether some that stay
/// might still. The error says that its rows do.
async fn keep_steady_columns<E: Engine>(
    connection: &mut Connection<E>,
    table: &mut Table,
    left_out: &mut Vec<Gap>,
) -> Result<bool, Fault> {
    let (dialect, profile) = (connection.dialect, connection.dialect.profile());
    let mut ask = async |sql: &str| connection.ask(sql).await;
    let definitions = dialect.definitions(&mut ask, table).await?;
    let steadiness = view::steadiness(&definitions, &table.columns, profile.has_bare_columns)
        .map_err(|cause| {
            Fault::Refused(format!(
                "the rows of {} may depend on the plan, because of {cause}",
                table.name
            ))
        })?;
    let mut causes = steadiness.columns.into_iter();
    table.columns.retain(|column| {
        let cause = causes.next().flatten();
        left_out.extend(cause.iter().map(|cause| {
            let why = format!("it may depend on the plan, because of {cause}");
            Gap::new(format!("the column {column}"), Why::Unsupported(why))
        }));
        cause.is_none()
    });
    if steadiness.is_compound && profile.is_loose {
        // Each arm has its own, and the plan decides whose count.
        left_out.push(Gap::new(
            "the affinity and collation of the columns",
            Why::Unsupported("the arms of a compound may differ in them".to_owned()),
        ));
        for column in &mut table.columns {
            *column = format!("(+{column} COLLATE BINARY)");
        }
    }
    Ok(steadiness.merges_rows)
}

/// A column may need a function of the application's, or a right that the login lacks.
async fn keep_readable_columns<E: Engine>(
    connection: &mut Connection<E>,
    table: &mut Table,
    left_out: &mut Vec<Gap>,
) -> Result<(), Fault> {
    let name = table.name.clone();
    let mut read = async |columns: &str| {
        connection
            .ask(&format!("SELECT {columns} FROM {name} LIMIT 0"))
            .await
    };
    let Err(fault) = read(&table.columns.join(", ")).await else {
        return Ok(());
    };
    // If the table itself cannot be read, each column would only say the same.
    let columns = std::mem::take(&mut table.columns);
    for column in if read("1").await.is_ok() {
        columns
    } else {
        Vec::new()
    } {
        match read(&column).await {
            Ok(_) => table.columns.push(column),
            Err(fault) => {
                left_out.push(Gap::new(format!("the column {column}"), fault));
                table.key.take_if(|key| key.contains(&column));
            }
        }
    }
    match table.columns.is_empty() {
        true => Err(fault),
        false => Ok(()),
    }
}

/// `columns` tell the rows apart if there is no key.
fn selects(table: &Table, columns: &[String], dialect: Dialect) -> Selects {
    let Table {
        name, key, indexes, ..
    } = table;
    let mut selects = Selects::new(key.as_deref().unwrap_or(columns), name);
    for keys in indexes.iter().map(|index| &index.keys).chain(key) {
        selects.add_sorted(keys);
    }
    // A view may hide a join.
    selects.add_planner_settings(dialect, key.is_none() && indexes.is_empty());
    if let Some(hints) = &dialect.profile().hints {
        let complete = indexes.iter().filter(|index| index.filter.is_none());
        let forced = complete.map(|index| (hints.index, hints.through(&index.name)));
        for (feature, hint) in forced.chain([(hints.no_index, hints.no_index.to_owned())]) {
            selects.add_from(feature, &hint, &format!("{name} {hint}"));
        }
    }
    selects
}

impl<E: Engine> Backend for Sample<E> {
    type Leaf = Condition;
    type Data = ();
    type Query = Query;
    type Id = Identity;
    type Record = ();

    fn abilities(&self) -> Abilities {
        Abilities {
            concurrent: true,
            ..select::abilities(Kind::Existing)
        }
    }

    async fn start(&mut self) -> Result<(), Fault> {
        self.unreadable
            .clone()
            .map_or(Ok(()), |cause| Err(Fault::Lost(cause)))
    }

    async fn restart(&mut self, _: Option<Self>) -> Result<(), Fault> {
        match self.connection.is_down() {
            true => self.connection.reset().await,
            false => Ok(()),
        }
    }

    fn draw_leaf(&self, seeds: &mut Seeds) -> Result<Shrinkable<Condition>, Fault> {
        Ok(self.draw_from(seeds.dice.below(self.conditions.families.len()), seeds))
    }

    fn draw_neighbour(&self, leaf: &Condition, seeds: &mut Seeds) -> Option<Shrinkable<Condition>> {
        Some(self.draw_from(leaf.family, seeds))
    }

    fn routes(&self, _: Option<StatementKind>) -> Vec<Rc<str>> {
        self.selects.names()
    }

    fn build(&self, request: &Request, values: &Values<Condition>) -> Option<Query> {
        // The slice is one more condition. All the queries of a check have the same values.
        let (leaves, slices) = (&values.leaves, &self.conditions.slices);
        let turn = leaves.first().map_or(0, |leaf| hash(&*leaf.sql)) as usize;
        let slice = slices.get(turn % slices.len().max(1));
        let build = |request: &Request| {
            let sliced =
                slice.map(|_| request.about(request.expr.join(Op::And, &Expr::Leaf(leaves.len()))));
            let sql = |at: usize| {
                leaves
                    .get(at)
                    .map(|leaf| &leaf.sql)
                    .or(slice)
                    .map_or("", |sql| &**sql)
            };
            self.selects.build(sliced.as_ref().unwrap_or(request), &sql)
        };
        Some(Query {
            statement: build(request)?,
            whole: self
                .known_rows
                .as_ref()
                .and_then(|_| build(&Request::new(Expr::All))),
        })
    }

    async fn run(&mut self, query: Query) -> Result<Answer<Identity>, Fault> {
        self.run_together(vec![query]).await.remove(0)
    }

    /// One after the other, but in one snapshot, so that another client's writes raise no alarm.
    async fn run_together(&mut self, queries: Vec<Query>) -> Vec<Result<Answer<Identity>, Fault>> {
        let started = Instant::now();
        self.connection.begin_snapshot().await;
        let (mut answers, mut error) = (Vec::new(), None);
        for query in &queries {
            // The runner asks again before it believes a violation, so a snapshot only saves time.
            if self.blocks_writers && started.elapsed() > LONGEST_LOCK {
                self.connection.end_snapshot().await;
            }
            match self.steady_answer(query).await {
                Ok(answer) => answers.push(Ok(answer)),
                Err(fault) => {
                    error = Some(fault);
                    break;
                }
            }
        }
        self.connection.end_snapshot().await;
        let has_timed_out = matches!(&error, Some(Fault::Hindered(Hindrance::TimeLimit, _)));
        self.time_outs = if has_timed_out { self.time_outs + 1 } else { 0 };
        if let Some(fault) = error {
            let fault = match self.time_outs {
                MOST_TIME_OUTS.. => Fault::Lost(format!(
                    "{MOST_TIME_OUTS} times in a row, {}",
                    fault.message()
                )),
                _ => self.diagnose(fault).await,
            };
            answers.resize_with(queries.len(), || Err(fault.clone()));
        }
        answers
    }

    fn show(&self, query: &Query) -> Option<String> {
        Some(format!("{};", query.statement.text()))
    }

    fn remarks(&self) -> Remarks {
        Remarks::default()
    }
}

impl<E: Engine> Adapter for Sample<E> {
    fn take_incidents(&mut self) -> Vec<Incident> {
        std::mem::take(&mut self.incidents)
    }

    async fn explain(&mut self, query: Query) -> Option<String> {
        self.connection.explain(&query.statement).await
    }
}

impl<E: Engine> Audited for Sample<E> {
    fn parts(&self) -> Vec<Part> {
        self.auditor.as_ref().map_or(Vec::new(), Auditor::parts)
    }

    async fn audit(&mut self, at: usize, depth: Depth) -> Result<Audit, Fault> {
        let (connection, auditor) = (&mut self.connection, self.auditor.as_mut());
        let auditor = auditor.expect("it has listed the part");
        connection.extra_time = auditor.extra_time(at);
        let audit = auditor
            .audit(&mut async |sql: &str| connection.ask(sql).await, at, depth)
            .await;
        connection.extra_time = Duration::ZERO;
        audit
    }

    fn gaps(&self) -> Vec<Gap> {
        self.left_out.clone()
    }
}
