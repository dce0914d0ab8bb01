//! Parses the server's URL, and builds the gate's URL by replacing the host and port.
//!
//! Each driver has parameters of its own, which tokio-postgres would refuse. So only those that say
//! where and how to connect are read, and the rest stay as they are. No error quotes the URL.

use std::net::SocketAddr;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

const FORM: &str = "the gate needs a URL such as `postgres://user:password@host:5432/database`, with one host that is reached over TCP";

/// The parameters that can demand encryption, libpq's variable for each, and the values that do not.
const ENCRYPTION: [(&str, &str, &[&str]); 7] = [
    ("sslmode", "PGSSLMODE", &["disable", "allow", "prefer"]),
    ("ssl-mode", "", &["disable", "allow", "prefer"]),
    ("ssl", "", &["false", "0", "disable", "allow", "prefer"]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres"]),
    (
        "channel_binding",
        "PGCHANNELBINDING",
        &["disable", "prefer"],
    ),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
];

pub(super) struct Address {
    pub(super) host: String,
    pub(super) port: u16,
    /// The user, the password and the database.
    pub(super) login: Config,
    /// What the gate's URL has before its address, and after it.
    around: [String; 2],
}

impl Address {
    pub(super) fn parse(
        url: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (scheme, rest) = url.trim().split_once("://").ok_or(FORM)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (login, server) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let (user, password) = split_in_two(login.trim_end_matches('@'), ':');
        let (host, port) = match server.strip_prefix('[') {
            Some(ipv6) => split_in_two(ipv6, ']'),
            None => split_in_two(server, ':'),
        };
        let pairs = Vec::from_iter(query.split('&').filter(|pair| !pair.is_empty()));
        let setting = |name: &str, in_place: &str, variable_name: &str| {
            let mut parameters = pairs.iter().rev().map(|pair| split_in_two(pair, '='));
            let parameter = parameters.find(|(key, _)| decode(key).eq_ignore_ascii_case(name));
            Some(decode(parameter.map_or(in_place, |(_, value)| value)))
                .filter(|value| !value.is_empty())
                .or_else(|| variable(variable_name).filter(|value| !value.is_empty()))
        };

        for (name, variable_name, harmless) in ENCRYPTION {
            let value = setting(name, "", variable_name);
            if value.is_some_and(|value| !harmless.contains(&&*value.to_lowercase())) {
                let place = if variable(variable_name).is_some() {
                    variable_name
                } else {
                    "the URL"
                };
                return Err(format!(
                    "`{name}` in {place} demands TLS, and the gate must read the statements. Use a test server that needs no TLS, or leave the gate out"
                ));
            }
        }
        let host = setting("hostaddr", "", "").or_else(|| setting("host", host, "PGHOST"));
        let host = host
            .filter(|host| !host.contains(['/', ',', '@']))
            .ok_or(FORM)?;
        let port = setting("port", port.trim_start_matches(':'), "PGPORT");
        let port = port
            .map_or(Ok(5432), |port| port.parse())
            .map_err(|_| FORM)?;
        // With a bare `/` or `?` in the password, a part of that would be taken for the host.
        if !scheme.starts_with("postgres")
            || path.contains('@')
            || login.is_empty()
                && pairs
                    .iter()
                    .any(|pair| split_in_two(pair, '=').0.contains('@'))
        {
            return Err(FORM.to_owned());
        }

        let mut config = Config::new();
        if let Some(user) = setting("user", user, "PGUSER") {
            config.user(user);
        }
        if let Some(password) = setting("password", password, "PGPASSWORD") {
            config.password(password);
        }
        if let Some(database) = setting("dbname", path.trim_start_matches('/'), "PGDATABASE") {
            config.dbname(database);
        }
        let is_kept =
            |pair: &&str| !["host", "hostaddr", "port"].contains(&split_in_two(pair, '=').0);
        let query = Vec::from_iter(pairs.iter().copied().filter(is_kept)).join("&");
        let mark = if query.is_empty() { "" } else { "?" };
        Ok(Self {
            host,
            port,
            login: config,
            around: [
                format!("{scheme}://{login}"),
                format!("{path}{mark}{query}"),
            ],
        })
    }

    pub(super) fn url_at(&self, gate: SocketAddr) -> String {
        format!("{}{gate}{}", self.around[0], self.around[1])
    }
}

fn split_in_two(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_only_the_address() {
        for (url, host, port, through_the_gate) in [
            (
                "postgres://a:p%40ss@db/shop",
                "db",
                5432,
                "postgres://a:p%40ss@127.0.0.1:9/shop",
            ),
            (
                "postgresql+psycopg2://[::1]:7?schema=x",
                "::1",
                7,
                "postgresql+psycopg2://127.0.0.1:9?schema=x",
            ),
            (
                "postgres:///shop?host=db&sslmode=prefer&port=7",
                "db",
                7,
                "postgres://127.0.0.1:9/shop?sslmode=prefer",
            ),
        ] {
            let address = Address::parse(url, |_| None).unwrap();
            assert_eq!((&*address.host, address.port), (host, port));
            assert_eq!(address.url_at(([127, 0, 0, 1], 9).into()), through_the_gate);
        }
    }

    #[test]
    fn refuses_without_quoting_the_password() {
        for (url, words) in [
            ("postgres://a:secret@db?sslmode=require", "TLS"),
            (
                "postgres://a:secret@db?sslmode=disable&sslmode=verify%2Dfull",
                "TLS",
            ),
            ("postgres://a:secret@db?ssl=true", "TLS"),
            ("postgres://a:secret@db?channel_binding=require", "TLS"),
            ("postgres://a:secret@db:1,db:2", "one host"),
            ("postgres://a:secret@%2Ftmp/shop", "TCP"),
            ("postgres://secret:1/x@db", "such as"),
            ("postgres://secret:1?x@db", "such as"),
            ("mysql://a:secret@db", "such as"),
            ("host=db password=secret", "such as"),
        ] {
            let error = Address::parse(url, |_| None).err().expect(url);
            assert!(
                error.contains(words) && !error.contains("secret"),
                "{url}: {error}"
            );
        }
        let variable = |name: &str| (name == "PGSSLMODE").then(|| "require".to_owned());
        assert!(
            Address::parse("postgres://db", variable)
                .err()
                .unwrap()
                .contains("PGSSLMODE")
        );
    }
}
