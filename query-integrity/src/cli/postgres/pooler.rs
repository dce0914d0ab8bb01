//! Detects a pooler that hands one server session to several clients. It only reads, since a
//! setting would leak to those clients.

use std::time::Duration;

use tokio_postgres::Client;

use crate::sql::Engine;

pub(super) const REFUSAL: &str = "a pooler shares this server's sessions between clients, who would get the settings and \
the temporary tables of a hunt or a replay: connect to the server itself";

/// Which of two clients asks next. The pattern is irregular, so that a round-robin pool cannot
/// happen to give each client the same session every time.
const TURNS: [usize; 12] = [0, 0, 1, 0, 1, 1, 1, 0, 0, 0, 1, 0];
/// A pool that gives each client a session of its own may have none left for the second.
const PATIENCE: Duration = Duration::from_secs(5);

/// Whether one of `clients` meets two sessions, or both meet the same.
pub(super) async fn shares_sessions(clients: [&mut Client; 2]) -> bool {
    let mut sessions = [None, None];
    for turn in TURNS {
        let session = clients[turn]
            .run("SELECT pid, backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()");
        // An engine that only speaks the protocol may have no such table.
        let Ok(Ok(Some(session))) = tokio::time::timeout(PATIENCE, session)
            .await
            .map(|rows| rows.map(|mut rows| rows.pop()))
        else {
            return false;
        };
        if *sessions[turn].get_or_insert(session.clone()) != session || sessions[0] == sessions[1] {
            return true;
        }
    }
    false
}
