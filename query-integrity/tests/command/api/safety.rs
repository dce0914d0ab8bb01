//! What makes the command safe on somebody's staging server.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::books::{self, Bug, Style, book};
use super::server::{Reply, Server};
use super::{api, api_in};

fn some_books() -> Vec<Value> {
    (0..16).map(book).collect()
}

#[test]
fn it_only_reads_one_request_at_a_time_and_from_one_origin() {
    let other = Server::start(|_| Reply::json(json!([])));
    let (books, elsewhere) = (some_books(), other.url.clone());
    let server = Server::start(move |request| match request.url.path() {
        "/moved" => Reply::text(302, "").with("Location", format!("{elsewhere}/books")),
        "/old" => Reply::text(301, "").with("Location", "/books"),
        "/openapi.json" => Reply::json(json!({
            "servers": [{ "url": elsewhere }],
            "paths": { "/books": { "get": { "parameters": [{ "$ref": format!("{elsewhere}/parameter") }] } } },
        })),
        _ if request.get("q").is_some() => {
            Reply::text(307, "").with("Location", format!("{elsewhere}/search"))
        }
        _ => {
            let mut reply = books::list(Style::Django, Bug::None, &books, request);
            reply.body = reply.body.replace("http://books.invalid", &elsewhere);
            reply
        }
    });
    api(&[&format!("{}/old", server.url)]).expect(0, &["the next link at /next"]);
    api(&[&format!("{}/moved", server.url)]).expect(2, &["redirects to another origin"]);
    assert!(other.requests().is_empty());
    assert!(
        server
            .requests()
            .iter()
            .all(|request| ["GET", "HEAD"].contains(&&*request.method))
    );
    assert_eq!(server.most_at_once.load(Ordering::SeqCst), 1);
}

#[test]
fn it_waits_as_the_server_and_the_rate_say() {
    let (books, seen) = (some_books(), AtomicUsize::new(0));
    let server = Server::start(move |request| match seen.fetch_add(1, Ordering::SeqCst) {
        3 => Reply::text(429, "slow down").with("Retry-After", 1),
        9 => Reply::text(503, "later").with("Retry-After", 3600),
        _ => books::list(Style::Django, Bug::None, &books, request),
    });
    api(&[&format!("{}/books", server.url), "--rate", "5"]).expect(2, &["a wait of 3600 seconds"]);
    let requests = server.requests();
    assert_eq!((requests.len(), &requests[3].url), (10, &requests[4].url));
    assert!(requests[4].at - requests[3].at >= Duration::from_secs(1));
    // The first request may arrive late, but none can be sent early.
    assert!(requests[9].at - requests[3].at >= Duration::from_secs(2));
}

#[test]
fn no_secret_is_printed_or_saved() {
    const SECRETS: [&str; 4] = ["h3ader-s3cret", "pa55word", "k3y/s3cret", "v4riable-s3cret"];
    let books = some_books();
    let server = Server::start(move |request| {
        if request.get("api_key").as_deref() != Some(SECRETS[2])
            || request.header("authorization").is_none()
        {
            return Reply::text(401, "who?");
        }
        // Its errors and its rows echo whatever it was sent.
        let echo = format!("{} {:?}", request.url, request.headers);
        if request.get("shelf").is_some() && request.get("offset").is_some() {
            return Reply::text(
                500,
                &format!(
                    "{} {echo}",
                    request
                        .header("x-token")
                        .unwrap()
                        .trim_start_matches("Bearer ")
                ),
            );
        }
        let echoed = |mut book: Value| {
            (book["seen"], book["api_token"]) =
                (request.header("x-tenant").into(), "row-s3cret".into());
            book
        };
        books::list(
            Style::Django,
            Bug::FalseFindsNothing,
            &Vec::from_iter(books.iter().cloned().map(echoed)),
            request,
        )
    });
    let folder = tempfile::tempdir().unwrap();
    let url = format!(
        "{}/books?api_key=k3y%2Fs3cret",
        server.url.replace("//", "//ann:pa55word@")
    );
    let headers = [
        "-H",
        "X-Token: Bearer h3ader-s3cret",
        "-H",
        "X-Tenant: ${TENANT}",
    ];
    for form in ["--json", "--junit=report.xml"] {
        let arguments = [&[&*url, "--save", "books.toml", form][..], &headers].concat();
        let ran = api_in(folder.path(), &arguments, &[("TENANT", SECRETS[3])]);
        ran.expect(1, &["$API_KEY", "$X_TOKEN", "status 500", "in_stock"]);
        let files = ["books.toml", "report.xml"]
            .map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap_or_default());
        let all = ran.printed + &files.concat();
        assert!(
            !all.contains("s3cret") && !all.contains("pa55") && !all.contains("YW5uOn"),
            "{all}"
        );
    }
    api_in(folder.path(), &["books.toml"], &[]).expect(
        2,
        &["books.toml: line 2, key `url`", "API_PASSWORD is not set"],
    );
    let variables = [
        ("X_TOKEN", "Bearer h3ader-s3cret"),
        ("API_PASSWORD", SECRETS[1]),
        ("API_KEY", SECRETS[2]),
        ("TENANT", SECRETS[3]),
    ];
    api_in(folder.path(), &["books.toml"], &variables).expect(1, &["filter in_stock"]);
}

#[test]
fn a_short_secret_leaves_the_rest_of_a_request_as_it_is() {
    let books = some_books();
    let server = Server::start(move |request| {
        let mut reply = books::list(Style::Billing, Bug::FalseFindsNothing, &books, request);
        // It gives a total only on request, which the probe then adds to the URL.
        reply.headers.extend(
            request
                .get("include_total")
                .map(|_| ("X-Total", "16".to_owned())),
        );
        reply
    });
    let ran = api(&[
        &format!("{}/books?key=abc", server.url),
        "-H",
        "X-Tenant: 1",
        "--requests",
        "800",
    ]);
    let start = format!(
        r#"curl '{}/books?key='"$KEY"'&include_total=true"#,
        server.url
    );
    assert!(
        !ran.expect(1, &[&start, r#"-H 'X-Tenant: '"$X_TENANT""#])
            .printed
            .contains("abc")
    );
}

#[test]
fn a_writer_raises_no_alarm() {
    let writers = [
        (Style::Django, 1),
        (Style::Spring, 7),
        (Style::Billing, 3),
        (Style::Forge, 40),
    ];
    let try_one = |(style, requests_per_write): (Style, usize)| {
        let state = Mutex::new((some_books(), 0usize));
        let server = Server::start(move |request| {
            let (books, seen) = &mut *state.lock().unwrap();
            *seen += 1;
            // It changes, adds and removes rows, in an order that no round of ours keeps step with.
            let chance = (seen.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ *seen << 3)
                .wrapping_mul(0xbf58_476d_1ce4_e5b9)
                >> 40;
            let at = chance / 4 % books.len();
            match chance % 4 {
                _ if *seen % requests_per_write > 0 => {}
                0 if books.len() < 24 => books.push(book(16 + *seen)),
                1 if books.len() > 12 => drop(books.remove(at)),
                _ => {
                    let id = books[at]["id"].take();
                    books[at] = book(chance / 1000);
                    books[at]["id"] = id;
                }
            }
            books::list(style, Bug::None, books, request)
        });
        let ran = api(&[&format!("{}/books", server.url), "--requests", "1400"]);
        assert!(
            [0, 3].contains(&ran.status)
                && (requests_per_write < 10 || ran.printed.contains(" held ")),
            "{style:?}: {}",
            ran.printed
        );
    };
    std::thread::scope(|scope| drop(writers.map(|writer| scope.spawn(move || try_one(writer)))));
}

#[test]
fn an_error_that_comes_once_is_only_a_warning() {
    let (books, failed) = (some_books(), Mutex::new(Vec::new()));
    let server = Server::start(move |request| {
        let mut failed = failed.lock().unwrap();
        if request.get("ordering").is_some()
            && request.get("offset").is_some()
            && !failed.contains(&request.url)
        {
            failed.push(request.url.clone());
            return Reply::text(500, "database is locked");
        }
        books::list(Style::Django, Bug::None, &books, request)
    });
    api(&[&format!("{}/books", server.url)])
        .expect(0, &["failed once and then did not", "database is locked"]);
}

#[test]
fn a_reply_that_cannot_be_read_is_a_clear_error() {
    let server = Server::start(|request| match request.url.path() {
        "/html" => Reply::text(200, "<html>Sign in\u{1b}[2J</html>"),
        "/object" => Reply::json(json!({ "version": 3 })),
        "/huge" => Reply {
            for_ever: Some(Duration::ZERO),
            ..Reply::text(200, &"[1,".repeat(100_000))
        },
        "/endless" => Reply {
            for_ever: Some(Duration::from_millis(100)),
            ..Reply::text(200, " ")
        },
        _ => Reply::text(401, "who?"),
    });
    let at = |path: &str| format!("{}{path}", server.url);
    api(&[&at("/html")]).expect(2, &["the reply is not JSON", r"Sign in\u001b[2J"]);
    api(&[&at("/object")]).expect(2, &["has no list of rows"]);
    api(&[&at("/huge")]).expect(2, &["larger than 4 MB"]);
    api(&[&at("/endless"), "--time", "2s"]).expect(2, &["before the reply had ended"]);
    api(&[&at("/private")]).expect(2, &["wants a login", "401"]);
}

#[test]
#[cfg(unix)]
fn text_from_the_server_stays_text() {
    const TITLE: &str = "a'b $(touch hacked) `touch hacked` ${HOME} \"c\" [d]";
    let title = |mut book: Value| {
        book["title"] = if book["shelf"] == "new" {
            TITLE
        } else {
            "plain"
        }
        .into();
        book["note"] = "\u{1b}[2J\n[[login]]".into();
        book
    };
    let books = Vec::from_iter(some_books().into_iter().map(title));
    let server = Server::start(move |request| match request.get("title").as_deref() {
        Some(TITLE) => Reply::json(json!({ "results": [] })),
        _ => books::list(Style::Django, Bug::None, &books, request),
    });
    let folder = tempfile::tempdir().unwrap();
    let ran = api_in(
        folder.path(),
        &[&format!("{}/books", server.url), "--save", "books.toml"],
        &[],
    );
    assert!(
        !ran.expect(1, &["[1] filter title"])
            .printed
            .contains('\u{1b}')
    );

    let line = ran
        .printed
        .lines()
        .map(str::trim)
        .find(|line| line.starts_with("curl"))
        .unwrap();
    let script = format!("curl() {{ printf '%s' \"$1\"; }}; {line}");
    let sent = std::process::Command::new("sh")
        .args(["-c", &script])
        .current_dir(folder.path())
        .output()
        .unwrap();
    let url = url::Url::parse(&String::from_utf8(sent.stdout).unwrap()).unwrap();
    assert!(
        url.query_pairs()
            .any(|pair| pair == ("title".into(), TITLE.into())),
        "{line}"
    );
    assert!(!folder.path().join("hacked").exists());
    api_in(folder.path(), &["books.toml"], &[]).expect(1, &["[1] filter title"]);
}
