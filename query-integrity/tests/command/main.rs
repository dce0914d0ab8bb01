//! The `query-integrity` command, against real engines. `.ci/servers` runs the ignored tests.

mod api;
mod bugs;
mod database;
mod external;
mod faults;
mod manual;
mod mongod;
mod mongodb;
mod mysql;
mod released;
mod sql;
mod start;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run .ci/servers"))
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap().block_on(work)
}

/// Runs statements, and returns the first value that they give.
fn postgres(url: &str, statements: &str) -> Option<String> {
    block_on(async {
        let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls)
            .await
            .unwrap();
        tokio::spawn(connection);
        client
            .simple_query(statements)
            .await
            .unwrap()
            .iter()
            .find_map(|message| match message {
                tokio_postgres::SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
                _ => None,
            })
    })
}
