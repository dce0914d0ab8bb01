//! libpq's ways to connect. `POSTGRES_FOLDER` has the server's socket and the certificates that
//! `.ci/servers` makes. The roles `with_password` and `with_certificate` may only log in over TLS.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::postgres::Database;
use crate::variable;

#[test]
#[ignore = "needs POSTGRES_URL and POSTGRES_FOLDER"]
fn tls_passwords_variables_and_sockets_work_as_in_libpq() {
    let db = Database::new(
        "connections",
        "CREATE TABLE t(k int PRIMARY KEY); INSERT INTO t VALUES (1); GRANT SELECT ON t TO PUBLIC;
         DROP ROLE IF EXISTS with_password, with_certificate;
         CREATE ROLE with_password LOGIN PASSWORD 'hunter2'; CREATE ROLE with_certificate LOGIN",
    );
    let (server, folder, home) = (
        variable("POSTGRES_URL"),
        variable("POSTGRES_FOLDER"),
        tempfile::tempdir().unwrap(),
    );
    let port = server.rsplit(':').next().unwrap();
    let passwords = home.path().join(".pgpass");
    fs::write(&passwords, format!("*:{port}:*:with_password:hunter2\n")).unwrap();
    fs::set_permissions(&passwords, PermissionsExt::from_mode(0o600)).unwrap();

    let socket = format!("PGHOST={folder} PGUSER=postgres PGSSLMODE=require");
    for (url, variables, error) in [
        (
            "localhost?sslmode=verify-full&sslrootcert=server.crt&channel_binding=require",
            "",
            "",
        ),
        (
            "localhost?sslmode=verify-full&sslrootcert=other.crt",
            "",
            "certificate verify failed",
        ),
        (
            "localhost?sslrootcert=system",
            "",
            "certificate verify failed",
        ),
        (
            "127.0.0.1?sslmode=verify-full&sslrootcert=server.crt",
            "",
            "certificate verify failed",
        ),
        ("127.0.0.1?sslmode=verify-ca&sslrootcert=server.crt", "", ""),
        (
            "localhost",
            "PGSSLMODE=require PGSSLROOTCERT=other.crt",
            "certificate verify failed",
        ),
        ("localhost?sslmode=require", "", ""),
        ("localhost?sslnegotiation=direct", "", "sslmode=require"),
        ("localhost?sslmode=allow", "", ""),
        ("", "PGHOST=localhost", ""),
        ("localhost", "PGSSLMODE=disable", "rejects connection"),
        (
            "localhost",
            "PGPASSWORD=hunter22",
            "password authentication failed",
        ),
        (
            "with_certificate@localhost?sslcert=client.crt&sslkey=client.key",
            "",
            "",
        ),
        ("with_certificate@localhost", "", "certificate"),
        ("", &socket, ""),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_query-integrity"))
            .args([
                "--relation=indexes",
                "-ct",
                "-u",
                &format!("postgres://{url}"),
            ])
            .current_dir(&folder)
            .env_clear()
            .env("HOME", home.path())
            .envs([
                ("PGPORT", port),
                ("PGDATABASE", &db.name),
                ("PGUSER", "with_password"),
            ])
            .envs(variables.split(' ').filter_map(|pair| pair.split_once('=')))
            .output()
            .unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            output.status.code(),
            Some(if error.is_empty() { 0 } else { 2 }),
            "{url} {variables}: {said}"
        );
        assert!(
            said.contains(error) && !said.contains("hunter2"),
            "{url} {variables}: {said}"
        );
    }
}
