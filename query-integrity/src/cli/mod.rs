//! The `query-integrity` command.

mod api;
mod args;
mod check;
mod console;
mod descendants;
mod hunt;
mod mongodb;
mod postgres;
mod replay;
mod server;
mod sql;
mod sqlite_file;
mod target;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;

use self::args::{Args, Command, Engines};
use self::check::Junit;
use self::console::{Console, Totals};
use self::server::Server;
use crate::engine::Scratch;
use crate::report::printable;
use crate::sql::Setting;
use crate::subject::Result;

/// Runs the command on the process's arguments.
pub fn main() -> ExitCode {
    let args = match Args::from_command_line(std::env::args_os()) {
        Ok(args) => args,
        Err(error) if error.use_stderr() => {
            // A misplaced URL is quoted in the message.
            let message = printable(&console::redact(&error.render().to_string()));
            let _ = std::io::stderr().write_all(message.as_bytes());
            let junit = Junit::left_over(&Vec::from_iter(std::env::args_os()));
            let _ = junit.map(|junit| junit.write(Vec::new(), Some(&message)));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    if let Some(Command::Completions { shell_name }) = args.command {
        // The generator panics if it cannot write, as into a pipe that was closed.
        let mut script = Vec::new();
        clap_complete::generate(
            shell_name,
            &mut Args::command(),
            "query-integrity",
            &mut script,
        );
        return ExitCode::from(if std::io::stdout().write_all(&script).is_ok() {
            0
        } else {
            2
        });
    }
    if let Some(Command::Keep { command }) = &args.command {
        return server::keep(command);
    }
    let console = Console::new(args.json);
    let mut totals = Totals::default();
    let junit = args.junit().map(|path| Junit::create(path, &args));
    let ended = junit.transpose().and_then(|junit| {
        let ended = dispatch(&args, &console, &mut totals);
        let suites = std::mem::take(&mut totals.suites);
        let written = junit.map_or(Ok(()), |junit| junit.write(suites, ended.as_ref().err()));
        written.and(ended)
    });
    console.conclude(totals, ended)
}

/// A database of either family.
enum Named {
    Sql(sql::Database),
    MongoDb(mongodb::MongoDb),
}

impl Named {
    /// Picks the engine by the URL's scheme.
    fn by_url(url: &str, shell: Option<&Path>) -> Result<Self, String> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => Ok(Self::Sql(sql::Database::sqlite(rest, shell))),
            _ if shell.is_some() => Err("--shell needs a URL that starts with `sqlite:`".to_owned()),
            "postgres" | "postgresql" => sql::Database::postgres(rest).map(Self::Sql),
            "mysql" | "mariadb" => Ok(Self::Sql(sql::Database::MySql { url: format!("mysql:{rest}") })),
            "mongodb" | "mongodb+srv" => Ok(Self::MongoDb(mongodb::MongoDb { url: url.to_owned() })),
            _ => Err("the URL must start with `mongodb://`, `mongodb+srv://`, `postgres://`, `mysql://` or `sqlite:`".to_owned()),
        }
    }
}

fn dispatch(args: &Args, console: &Console, totals: &mut Totals) -> Result<(), String> {
    if let Some(api) = args.api() {
        return api::run(api, console, totals);
    }
    let engine = match args.engines() {
        Some(Engines {
            external: Some(line),
            dialect: Some(dialect),
            ..
        }) => Named::Sql(sql::Database::external(line, dialect)?),
        _ => Named::by_url(&args.url()?, args.shell.as_deref())?,
    };
    let Some(engines) = args.engines() else {
        return match &engine {
            Named::Sql(database) => check::run(database, &args.check, console, totals),
            Named::MongoDb(server) => check::run(server, &args.check, console, totals),
        };
    };
    let rules = engines.error_rules();
    let reference = (engines.reference.as_deref())
        .map(|url| Named::by_url(url, None).map_err(|cause| format!("--reference: {cause}")))
        .transpose()?;
    let (routes, templates) = match &args.command {
        Some(Command::Hunt(hunt)) => (&hunt.route[..], hunt.templates.as_deref()),
        _ => (&[][..], None),
    };
    let another_family = || {
        Err("--reference must be an engine of the same kind: both SQL, or both MongoDB".to_owned())
    };
    match &engine {
        Named::Sql(database) => {
            let reference = match &reference {
                Some(Named::MongoDb(_)) => return another_family(),
                Some(Named::Sql(reference)) => Some(reference),
                None => None,
            };
            let templates =
                templates.map_or(Ok(String::new()), |file| database.read_templates(file))?;
            let settings = || {
                routes
                    .chunks(3)
                    .map(|route| Setting::new(&route[0], &route[1], &route[2]))
            };
            let open = async || {
                Ok(database
                    .scratch(reference, rules.as_ref(), &templates)
                    .await?
                    .with_settings(settings()))
            };
            on_scratch(&open, engines, args, console, totals)
        }
        Named::MongoDb(_) if !routes.is_empty() || templates.is_some() => {
            Err("--route and --templates are for SQL engines".to_owned())
        }
        Named::MongoDb(server) => {
            let reference = match &reference {
                Some(Named::Sql(_)) => return another_family(),
                Some(Named::MongoDb(reference)) => Some(reference),
                None => None,
            };
            on_scratch(
                &async || server.scratch(reference, rules.as_ref()).await,
                engines,
                args,
                console,
                totals,
            )
        }
    }
}

/// `open` makes the subject of a hunt or a replay.
fn on_scratch<S: Scratch>(
    open: &(impl AsyncFn() -> Result<S> + Sync),
    engines: &Engines,
    args: &Args,
    console: &Console,
    totals: &mut Totals,
) -> Result<(), String> {
    descendants::adopt_orphans();
    let server = engines.start.as_deref().map(Server::new);
    let open = async || match &server {
        Some(server) => server.open(open).await,
        None => open().await,
    };
    let ended = match &args.command {
        Some(Command::Hunt(hunt)) => hunt::run(&open, hunt, console, totals),
        Some(Command::Replay(replay)) => replay::run(&open, replay, console, totals),
        _ => unreachable!("only these two name engines"),
    };
    drop(server);
    descendants::end_all();
    ended
}
