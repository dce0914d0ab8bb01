//! The SQL engines that the command can name.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rusqlite::Connection;

use super::postgres;
use super::sqlite_file::{Reader, SqliteFile};
use super::target::{Purpose, Source, Target};
use crate::engine::{Contents, ErrorRules, Object, ObjectKind};
use crate::sql::drivers::shell::Shell;
use crate::sql::{
    self, Dialect, ErrorClass, External, Memo, MySql, Sample, ScratchTables, Templates, Value,
};
use crate::subject::{Fault, Result, describe};

pub(super) enum Database {
    Sqlite {
        /// `None` for one in memory.
        file: Option<PathBuf>,
        shell: Option<PathBuf>,
        opened: OnceLock<Result<Arc<SqliteFile>, String>>,
        memo: Arc<Memo>,
    },
    Postgres(postgres::Server),
    MySql {
        url: String,
    },
    External {
        /// The program and its arguments.
        words: Vec<String>,
        dialect: Dialect,
    },
}

/// One type for all drivers, so that the subjects and the runner are compiled once.
pub(super) enum Driver {
    Bundled(Connection),
    File(Reader),
    Shell(Shell),
    Postgres(postgres::Connection),
    MySql(MySql),
    External(Box<External>),
}

impl Database {
    /// `path` is what follows `sqlite:`.
    pub(super) fn sqlite(path: &str, shell: Option<&Path>) -> Self {
        let path = path.strip_prefix("//").unwrap_or(path);
        let file = (!path.is_empty() && path != ":memory:").then(|| path.into());
        Database::Sqlite {
            file,
            shell: shell.map(Path::to_owned),
            opened: OnceLock::new(),
            memo: Arc::default(),
        }
    }

    /// `rest` is what follows the URL's scheme.
    pub(super) fn postgres(rest: &str) -> Result<Self, String> {
        postgres::Server::new(rest, |name| std::env::var(name).ok()).map(Database::Postgres)
    }

    /// A connection to the user's own data.
    async fn open(&self) -> Result<Driver, Fault> {
        let refusal = match self {
            Database::Sqlite {
                file: Some(path),
                shell,
                opened,
                ..
            } => {
                let open = || {
                    SqliteFile::open(path)
                        .map(Arc::new)
                        .map_err(|error| error.to_string())
                };
                let driver = || -> Result<Driver> {
                    let file = opened.get_or_init(open).clone()?;
                    Ok(match shell {
                        Some(program) => Driver::Shell(Shell::start(program, Some(file.path()))?),
                        None => Driver::File(file.reader()?),
                    })
                };
                let cannot =
                    |error| Fault::Lost(format!("cannot open {}: {error}", path.display()));
                return driver().map_err(cannot);
            }
            Database::Postgres(server) => return server.connect().await.map(Driver::Postgres),
            Database::Sqlite { file: None, .. } => {
                "a database in memory has no table to check: use `sqlite:PATH`, or `hunt`"
            }
            Database::MySql { .. } => sql::ONLY_HUNTS,
            Database::External { .. } => "--external is for `hunt` and `replay`",
        };
        Err(Fault::Lost(refusal.to_owned()))
    }

    /// `line` is a program's path, or a command line that is split into words as a shell would.
    pub(super) fn external(line: &str, dialect: &str) -> Result<Self, String> {
        let words = if Path::new(line).is_file() {
            Some(vec![line.to_owned()])
        } else {
            shlex::split(line)
        };
        Ok(Database::External {
            words: words
                .filter(|words| !words.is_empty())
                .ok_or("--external needs a program, with every quote closed")?,
            dialect: Dialect::named(dialect).ok_or("--dialect names no dialect")?,
        })
    }

    /// The text of `--templates`. A mistake in it is named before any engine starts.
    pub(super) fn read_templates(&self, file: &Path) -> Result<String, String> {
        let dialect = match self {
            Database::Sqlite { .. } => Dialect::Sqlite,
            Database::Postgres(_) => Dialect::Postgres,
            Database::MySql { .. } => Dialect::MySql,
            Database::External { dialect, .. } => *dialect,
        };
        let text = std::fs::read_to_string(file)
            .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        Templates::with(dialect, &text)
            .map_err(|mistake| format!("{}, {mistake}", file.display()))?;
        Ok(text)
    }

    /// The subject for a hunt or a replay. Each thread makes its own, and a new one after a crash.
    pub(super) async fn scratch(
        &self,
        reference: Option<&Self>,
        rules: Option<&ErrorRules>,
        templates: &str,
    ) -> Result<ScratchTables<WithRules>> {
        let with_rules = |driver| WithRules(driver, rules.cloned(), templates.to_owned());
        let reference = match reference {
            Some(reference) => Some(
                reference
                    .scratch_driver()
                    .await
                    .map_err(|error| format!("the reference: {error}"))?,
            ),
            None => None,
        };
        ScratchTables::open(
            with_rules(self.scratch_driver().await?),
            reference.map(with_rules),
        )
        .await
    }

    /// SQLite's scratch space is always in memory, so a file that the URL names is not even opened.
    async fn scratch_driver(&self) -> Result<Driver> {
        Ok(match self {
            Database::Sqlite {
                shell: Some(program),
                ..
            } => Driver::Shell(Shell::start(program, None)?),
            Database::Sqlite { shell: None, .. } => Driver::Bundled(Connection::open_in_memory()?),
            Database::Postgres(server) => Driver::Postgres(server.connect_directly().await?),
            Database::MySql { url } => Driver::MySql(MySql::connect(url).await?),
            Database::External { words, dialect } => {
                let mut command = std::process::Command::new(&words[0]);
                command.args(&words[1..]);
                Driver::External(External::start(command, *dialect)?.into())
            }
        })
    }
}

impl Target for Database {
    type Sampled = Sample<Driver>;

    async fn contents(&self, source: &Source) -> Result<Contents, Fault> {
        if source.filters.is_some() || source.database.is_some() {
            let error = "-f and -db are for MongoDB. A SQL database is named by its URL, and its tables by -c";
            return Err(Fault::Lost(error.to_owned()));
        }
        sql::contents(self.open().await?).await
    }

    async fn ping(&self) -> Result<(), Fault> {
        self.open().await.map(drop)
    }

    async fn sample(
        &self,
        _: &Source,
        object: &Object,
        purpose: Purpose,
    ) -> Result<Sample<Driver>, Fault> {
        let driver = self.open().await?;
        let memo = match self {
            Database::Sqlite { memo, .. } => memo.clone(),
            _ => Arc::default(),
        };
        let table = (object.kind != ObjectKind::Catalogue).then_some(object.name.as_str());
        match purpose {
            Purpose::Audit => Sample::open_for_audit(driver, table, memo).await,
            Purpose::RandomChecks => Sample::open(driver, &object.name, memo).await,
        }
    }
}

impl sql::Engine for Driver {
    fn dialect(&self) -> Dialect {
        match self {
            Driver::Bundled(_) | Driver::File(_) | Driver::Shell(_) => Dialect::Sqlite,
            Driver::Postgres(_) => Dialect::Postgres,
            Driver::MySql(_) => Dialect::MySql,
            Driver::External(external) => external.dialect(),
        }
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        match self {
            Driver::Bundled(connection) => connection.run(sql).await,
            Driver::File(file) => file.run(sql).await,
            Driver::Shell(shell) => shell.run(sql).await,
            Driver::External(external) => external.run(sql).await,
            Driver::Postgres(connection) => connection.client.run(sql).await,
            Driver::MySql(connection) => connection.run(sql).await,
        }
    }

    fn classify(&self, error: &(dyn Error + 'static)) -> Option<ErrorClass> {
        match self {
            Driver::Shell(shell) => shell.classify(error),
            Driver::External(external) => external.classify(error),
            Driver::Bundled(_) | Driver::File(_) | Driver::Postgres(_) | Driver::MySql(_) => None,
        }
    }

    fn interrupter(&self) -> Option<Box<dyn Fn() + Send>> {
        match self {
            Driver::Bundled(connection) => connection.interrupter(),
            Driver::Shell(shell) => shell.interrupter(),
            Driver::External(external) => external.interrupter(),
            Driver::File(file) => file.interrupter(),
            Driver::Postgres(connection) => Some(connection.interrupter()),
            Driver::MySql(connection) => connection.interrupter(),
        }
    }
}

/// A driver, with what `--bug` and `--expected` say of its errors, and the text of `--templates`.
pub(super) struct WithRules(Driver, Option<ErrorRules>, String);

impl sql::Engine for WithRules {
    fn dialect(&self) -> Dialect {
        self.0.dialect()
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        self.0.run(sql).await
    }

    fn classify(&self, error: &(dyn Error + 'static)) -> Option<ErrorClass> {
        self.0
            .classify(error)
            .or_else(|| match self.1.as_ref()?(&describe(error))? {
                true => Some(ErrorClass::Internal),
                false => Some(ErrorClass::Refused),
            })
    }

    fn interrupter(&self) -> Option<Box<dyn Fn() + Send>> {
        self.0.interrupter()
    }

    fn templates(&self) -> &str {
        &self.2
    }
}
