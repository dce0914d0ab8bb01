//! libpq's connection settings, from the URL and the environment. The driver's own reader knows
//! neither the variables nor most of the TLS settings, and puts a port where the URL has none.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use crate::subject::describe;

/// The variable that stands in for each setting that the URL lacks.
const VARIABLES: [(&str, &str); 30] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("requiressl", "PGREQUIRESSL"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcompression", "PGSSLCOMPRESSION"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("service", "PGSERVICE"),
];

/// The settings that we do not support, each with the values that are safe to ignore.
const UNSUPPORTED: [(&str, &[&str]); 10] = [
    ("sslcertmode", &["allow"]),
    ("sslcompression", &["0"]),
    ("sslcrl", &[]),
    ("sslcrldir", &[]),
    ("sslpassword", &[]),
    ("gssencmode", &["disable", "prefer"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    ("min_protocol_version", &["3.0"]),
    // The service's own settings might ask for TLS.
    ("service", &[]),
];

/// Where libpq looks for its files, within the user's folder.
pub(super) const PASSWORD_FILE: &str = if cfg!(windows) {
    "postgresql/pgpass.conf"
} else {
    ".pgpass"
};
pub(super) const TLS_FOLDER: &str = if cfg!(windows) {
    "postgresql"
} else {
    ".postgresql"
};

pub(super) struct Settings {
    values: BTreeMap<String, String>,
    home: Option<PathBuf>,
}

impl Settings {
    /// `rest` is what follows the URL's scheme.
    pub(super) fn read(
        rest: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let mut values = from_url(rest).map_err(|cause| format!("cannot read the URL: {cause}"))?;
        values.retain(|_, value| !value.is_empty());
        for (key, name) in VARIABLES {
            if let Some(value) = variable(name).filter(|value| !value.is_empty()) {
                values.entry(key.to_owned()).or_insert(value);
            }
        }
        for (key, harmless) in UNSUPPORTED {
            if values
                .remove(key)
                .is_some_and(|value| !harmless.contains(&value.as_str()))
            {
                let name = VARIABLES.iter().find(|(other, _)| *other == key);
                let name = name
                    .map(|(_, name)| format!(" ({name})"))
                    .unwrap_or_default();
                return Err(format!(
                    "the PostgreSQL setting `{key}`{name} is not supported, and it would not be safe to ignore it"
                ));
            }
        }
        let name = values.remove("fallback_application_name");
        values
            .entry("application_name".to_owned())
            .or_insert(name.unwrap_or("query-integrity".to_owned()));
        // These have no bearing: we speak UTF-8 and the oldest protocol, and never GSSAPI.
        values.retain(|key, _| {
            ![
                "client_encoding",
                "max_protocol_version",
                "krbsrvname",
                "gsslib",
                "gssdelegation",
            ]
            .contains(&key.as_str())
        });
        // The driver calls `keepalives_count` by another name, and takes `tcp_user_timeout` in
        // seconds where libpq takes milliseconds.
        if let Some(count) = values.remove("keepalives_count") {
            values.insert("keepalives_retries".to_owned(), count);
        }
        if let Some(time) = values.get_mut("tcp_user_timeout")
            && let Ok(milliseconds) = time.parse::<u64>()
        {
            *time = milliseconds.div_ceil(1000).to_string();
        }
        let home = variable(if cfg!(windows) { "APPDATA" } else { "HOME" });
        let home = home.filter(|home| !home.is_empty()).map(PathBuf::from);
        Ok(Self {
            values,
            // Without the variable, this asks the system's list of users.
            home: home.or_else(std::env::home_dir),
        })
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub(super) fn take(&mut self, key: &str) -> Option<String> {
        self.values.remove(key)
    }

    /// The file that `key` names, or else `default` in the home folder if it is there.
    pub(super) fn take_file(&mut self, key: &str, default: &str) -> Option<PathBuf> {
        let default = self.home.as_ref().map(|home| home.join(default));
        self.take(key)
            .map(PathBuf::from)
            .or(default.filter(|file| file.exists()))
    }

    /// Hands the driver all that has not been taken. It refuses what it does not know.
    pub(super) fn into_config(self) -> Result<Config, String> {
        let quoted = |text: &str| text.replace('\\', "\\\\").replace('\'', "\\'");
        let pairs = self
            .values
            .iter()
            .map(|(key, value)| format!("{key}='{}' ", quoted(value)));
        let config = pairs.collect::<String>().parse();
        config.map_err(|error| format!("cannot use the PostgreSQL settings: {}", describe(&error)))
    }
}

/// Reads `//user:password@host:port,host:port/database?key=value`, where each part is optional.
fn from_url(rest: &str) -> Result<BTreeMap<String, String>, &'static str> {
    let split = |text, at| str::split_once(text, at).unwrap_or((text, ""));
    let rest = rest
        .strip_prefix("//")
        .ok_or("it must start with `postgres://`")?;
    let (login, rest) = rest
        .split_once('@')
        .filter(|(login, _)| !login.contains('/'))
        .unwrap_or(("", rest));
    let (user, password) = split(login, ':');
    let (rest, query) = split(rest, '?');
    let (servers, database) = split(rest, '/');
    if servers.contains('@') {
        return Err("write an `@` in the password as `%40`");
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = servers
        .split(',')
        .map(|server| {
            match server
                .strip_prefix('[')
                .and_then(|server| server.split_once(']'))
            {
                Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
                None => split(server, ':'),
            }
        })
        .unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("dbname", database),
        ("host", &hosts),
    ];
    pairs.extend(
        ports
            .contains(|letter| letter != ',')
            .then_some(("port", ports.as_str())),
    );
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let is_word = |key: &str| {
            key.chars()
                .all(|letter| letter.is_ascii_alphabetic() || letter == '_')
        };
        pairs.push(match pair.split_once('=').filter(|(key, _)| is_word(key)) {
            // JDBC's spelling, which libpq takes too.
            Some(("ssl", "true")) => ("sslmode", "require"),
            pair => pair.ok_or("each parameter must be `key=value`")?,
        });
    }
    let decoded = |(key, value): (&str, &str)| match percent_decode_str(value).decode_utf8() {
        Ok(value) => Ok((key.to_owned(), value.into_owned())),
        Err(_) => Err("a percent-encoded part is not UTF-8"),
    };
    pairs.into_iter().map(decoded).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_users_folder_is_found_without_its_variable() {
        let settings = super::Settings::read("//", |_| None).unwrap();
        assert!(settings.home.is_some_and(|home| home.is_absolute()));
    }
}
