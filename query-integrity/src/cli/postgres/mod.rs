//! Connects to PostgreSQL as libpq, and so `psql`, would.

mod password_file;
mod pooler;
mod settings;
mod tls;

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use postgres_native_tls::MakeTlsConnector;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};

use self::settings::Settings;
use self::tls::Tls;
use crate::sql::Engine;
use crate::subject::{Fault, describe};

const CONNECT_TIME: Duration = Duration::from_secs(5);
const CANCEL_TIME: Duration = Duration::from_secs(1);
/// Where libpq's builds look for a socket if no host is named.
const DEFAULT_HOSTS: &[&str] = match cfg!(unix) {
    true => &["/var/run/postgresql", "/tmp"],
    false => &["localhost"],
};

pub(super) struct Server {
    /// The ways to connect, in the order in which they are tried.
    attempts: Vec<Attempt>,
    tls: MakeTlsConnector,
    /// Whether a pooler shares its sessions, once that is known.
    is_pooled: OnceLock<bool>,
}

#[derive(Clone)]
struct Attempt {
    /// The host and the port, for messages.
    place: String,
    config: Config,
    /// A condition that the server must meet, and what is wrong if it does not.
    wanted: Option<(&'static str, &'static str)>,
}

pub(super) struct Connection {
    pub(super) client: Client,
    /// Declared after the client so that it is dropped after it, and can then close the session.
    _traffic: Traffic,
    tls: MakeTlsConnector,
}

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// The driver's background task. The runtime may shut down before the task has sent the server its
/// `Terminate` message, and the server would log an error for each connection. So the task is
/// polled once more when this is dropped.
struct Traffic(Arc<Mutex<Option<Task>>>);

impl Traffic {
    fn spawn(task: Task) -> Self {
        let task = Arc::new(Mutex::new(Some(task)));
        let shared = Self(task.clone());
        tokio::spawn(poll_fn(move |context| Self::poll(&task, context)));
        shared
    }

    fn poll(task: &Mutex<Option<Task>>, context: &mut Context) -> Poll<()> {
        let Ok(mut task) = task.lock() else {
            return Poll::Ready(());
        };
        task.take_if(|task| task.as_mut().poll(context).is_ready());
        if task.is_some() {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        let _ = Self::poll(&self.0, &mut Context::from_waker(Waker::noop()));
        self.0.lock().map(|mut task| task.take()).ok();
    }
}

impl Server {
    /// `rest` is what follows the URL's scheme. `variable` reads the environment.
    pub(super) fn new(
        rest: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let mut settings = Settings::read(rest, variable)?;
        let tls = Tls::new(&mut settings)?;
        let passwords = settings.take_file("passfile", settings::PASSWORD_FILE);
        let places = places(&mut settings)?;
        let wanted = wanted_servers(settings.take("target_session_attrs").as_deref())?;
        let common = settings.into_config()?;
        let user = common
            .get_user()
            .map(str::to_owned)
            .or_else(|| whoami::username().ok());
        let user = user.ok_or("name the PostgreSQL user in the URL, or in PGUSER")?;

        let mut attempts = Vec::new();
        for (host, address, port) in places {
            let mut config = common.clone();
            config.user(&user).host(&host).port(port);
            if !address.is_empty() {
                config.hostaddr(
                    address.parse().map_err(|_| {
                        format!("`hostaddr` must be an IP address, not `{address}`")
                    })?,
                );
            }
            if let (None, Some(file)) = (config.get_password(), &passwords) {
                let name = if DEFAULT_HOSTS.contains(&host.as_str()) {
                    "localhost"
                } else {
                    &host
                };
                let database = common.get_dbname().unwrap_or(&user);
                if let Some(password) =
                    password_file::find(file, [name, &port.to_string(), database, &user])?
                {
                    config.password(password);
                }
            }
            // A Unix socket has no TLS, and libpq asks for none there.
            let is_socket = host.starts_with('/') && address.is_empty();
            for &mode in if is_socket {
                &[SslMode::Disable]
            } else {
                tls.modes
            } {
                attempts.push(Attempt {
                    place: format!("{host}, port {port}"),
                    config: config.ssl_mode(mode).clone(),
                    wanted: None,
                });
            }
        }
        let pass = |&wanted| {
            attempts.iter().map(move |attempt| Attempt {
                wanted,
                ..attempt.clone()
            })
        };
        Ok(Self {
            attempts: wanted.iter().flat_map(pass).collect(),
            is_pooled: OnceLock::new(),
            tls: tls.connector,
        })
    }

    /// Connects, and refuses a pooler that shares sessions. A hunt or a replay makes settings and
    /// temporary tables that last as long as the session.
    pub(super) async fn connect_directly(&self) -> Result<Connection, String> {
        let mut connection = self.connect().await.map_err(Fault::into_message)?;
        if self.is_pooled.get().is_none()
            && let Ok(mut other) = self.connect().await
        {
            let is_pooled =
                pooler::shares_sessions([&mut connection.client, &mut other.client]).await;
            self.is_pooled.get_or_init(|| is_pooled);
        }
        match self.is_pooled.get() {
            Some(true) => Err(pooler::REFUSAL.to_owned()),
            _ => Ok(connection),
        }
    }

    pub(super) async fn connect(&self) -> Result<Connection, Fault> {
        let (mut errors, mut silent) = (Vec::new(), None);
        for Attempt {
            place,
            config,
            wanted,
        } in &self.attempts
        {
            if silent == Some(place) {
                continue;
            }
            let patience = config
                .get_connect_timeout()
                .copied()
                .unwrap_or(CONNECT_TIME);
            let error = match tokio::time::timeout(patience, config.connect(self.tls.clone())).await
            {
                Ok(Ok((client, connection))) => {
                    let mut connection = Connection {
                        client,
                        _traffic: Traffic::spawn(Box::pin(async { _ = connection.await })),
                        tls: self.tls.clone(),
                    };
                    let Some((condition, refusal)) = wanted else {
                        return Ok(connection);
                    };
                    match connection
                        .client
                        .run(&format!("SELECT WHERE {condition}"))
                        .await
                    {
                        Ok(rows) if rows.is_empty() => (*refusal).to_owned(),
                        Ok(_) => return Ok(connection),
                        Err(error) => error.to_string(),
                    }
                }
                // The server reads its catalogue before it lets anyone in.
                Ok(Err(error))
                    if matches!(
                        error.code(),
                        Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED)
                    ) =>
                {
                    return Err(Fault::Internal(describe(&error)));
                }
                Ok(Err(error)) => describe(&error),
                Err(_) => {
                    silent = Some(place);
                    format!("it did not answer within {} s", patience.as_secs())
                }
            };
            let error = format!("at {place}: {error}");
            errors.extend((!errors.contains(&error)).then_some(error));
        }
        Err(Fault::Lost(format!(
            "cannot connect to PostgreSQL {}",
            errors.join("; ")
        )))
    }
}

/// For each pass through the servers, what `target_session_attrs` asks of them.
fn wanted_servers(
    setting: Option<&str>,
) -> Result<Vec<Option<(&'static str, &'static str)>>, String> {
    let standby = Some(("pg_is_in_recovery()", "it is not a standby"));
    Ok(match setting.unwrap_or("any") {
        "any" => vec![None],
        "read-write" => vec![Some((
            "current_setting('transaction_read_only') = 'off'",
            "it is read-only",
        ))],
        "read-only" => vec![Some((
            "current_setting('transaction_read_only') = 'on'",
            "it is not read-only",
        ))],
        "primary" => vec![Some(("NOT pg_is_in_recovery()", "it is a standby"))],
        "standby" => vec![standby],
        "prefer-standby" => vec![standby, None],
        other => {
            return Err(format!(
                "`target_session_attrs` must be any, read-write, read-only, primary, standby or prefer-standby, not `{other}`"
            ));
        }
    })
}

/// Each server's name or socket folder, its IP address if one is given, and its port.
fn places(settings: &mut Settings) -> Result<Vec<(String, String, u16)>, String> {
    let mut list = |key| {
        let list = settings.take(key).unwrap_or_default();
        Vec::from_iter(list.split(',').map(str::to_owned))
    };
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = hosts.len().max(addresses.len());
    let is_unset = |list: &[String]| list == [""];
    let fits = |list: &[String]| list.len() == count || is_unset(list);
    if !fits(&hosts) || !fits(&addresses) || !(fits(&ports) || ports.len() == 1) {
        return Err("`host`, `hostaddr` and `port` are lists of different lengths".to_owned());
    }
    let mut places = Vec::new();
    for at in 0..count {
        let item = |list: &[String]| list.get(at).unwrap_or(&list[0]).clone();
        let port = match item(&ports).as_str() {
            "" => 5432,
            // It is not quoted, since in a malformed URL it may be a part of the password.
            port => port
                .parse()
                .map_err(|_| "cannot read the URL: the port is not a number from 0 to 65535")?,
        };
        match (item(&hosts), item(&addresses)) {
            (host, address) if !host.is_empty() => places.push((host, address, port)),
            (_, address) if !address.is_empty() => places.push((address.clone(), address, port)),
            _ => places.extend(
                DEFAULT_HOSTS
                    .iter()
                    .map(|host| ((*host).to_owned(), String::new(), port)),
            ),
        }
    }
    Ok(places)
}

impl Connection {
    /// A function that asks the server to cancel the running statement.
    pub(super) fn interrupter(&self) -> Box<dyn Fn() + Send> {
        let (token, tls) = (self.client.cancel_token(), self.tls.clone());
        Box::new(move || {
            let cancel =
                async { tokio::time::timeout(CANCEL_TIME, token.cancel_query(tls.clone())).await };
            // If this fails, the server's own time limit ends the statement.
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            let _ = runtime.map(|runtime| runtime.block_on(cancel));
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(url: &str, variables: &str) -> Result<Server, String> {
        let variable = |name: &str| {
            let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs
                .chain([("HOME", "/absent")])
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_owned())
        };
        Server::new(url.trim_start_matches("postgres:"), variable)
    }

    #[test]
    fn the_url_comes_before_the_environment() {
        let all = "PGHOST=h PGPORT=7 PGUSER=u PGDATABASE=d PGSSLMODE=require";
        for (url, variables, wanted) in [
            ("postgres://", all, "u d h, port 7 Require"),
            (
                "postgres://a%40b:p@x/e?sslmode=disable",
                all,
                "a@b e x, port 7 Disable",
            ),
            (
                "postgres://[::1]:1,y:2/e",
                all,
                "u e ::1, port 1 Require; u e y, port 2 Require",
            ),
            ("postgres://%2Frun/e", all, "u e /run, port 7 Disable"),
            (
                "postgres://x:1?host=/run&port=3",
                all,
                "u d /run, port 3 Disable",
            ),
            (
                "postgres://u@x/d",
                "",
                "u d x, port 5432 Prefer; u d x, port 5432 Disable",
            ),
            (
                "postgres://u@x/d",
                "PGREQUIRESSL=1",
                "u d x, port 5432 Require",
            ),
        ] {
            let show = |Attempt { place, config, .. }: &Attempt| {
                let (user, database) = (config.get_user().unwrap(), config.get_dbname().unwrap());
                format!("{user} {database} {place} {:?}", config.get_ssl_mode())
            };
            let attempts = server(url, variables).unwrap().attempts;
            assert_eq!(Vec::from_iter(attempts.iter().map(show)).join("; "), wanted);
        }
    }

    #[test]
    fn a_setting_that_cannot_be_honoured_is_an_error() {
        for (url, variables, wanted) in [
            ("postgres://x?sslmode=verify", "", "`sslmode`"),
            ("postgres://x?sslmode=verify-full", "", "`sslrootcert`"),
            (
                "postgres://x?sslmode=require&sslrootcert=absent.crt",
                "",
                "absent.crt",
            ),
            (
                "postgres://x?sslmode=require&sslrootcert=system",
                "",
                "verify-full",
            ),
            (
                "postgres://x?sslnegotiation=direct",
                "",
                "`sslmode=require`",
            ),
            ("postgres://x?sslcrl=revoked.crl", "", "`sslcrl`"),
            (
                "postgres://x",
                "PGREQUIREAUTH=scram-sha-256",
                "PGREQUIREAUTH",
            ),
            ("postgres://x", "PGGSSENCMODE=require", "PGGSSENCMODE"),
            ("postgres://x", "PGSERVICE=shop", "PGSERVICE"),
            ("postgres://x?ssl_mode=require", "", "`ssl_mode`"),
            ("postgres://u:hunter2/x@y", "", "port"),
        ] {
            let error = server(url, variables).err().unwrap();
            assert!(
                error.contains(wanted) && !error.contains("hunter2"),
                "{url}: {error}"
            );
        }
    }
}
