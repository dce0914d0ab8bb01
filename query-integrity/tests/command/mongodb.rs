//! The command on MongoDB.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use mongodb::bson::doc;
use serde_json::{Value, json};

use crate::mongod::{Server, free_port};

impl Server {
    /// Starts a hunt, and returns once it has reported a finding that is `wanted`.
    fn hunt_until(&self, options: &[&str], wanted: impl Fn(&Value) -> bool) -> (Child, Value) {
        let mut hunt = command(&format!(
            "hunt -u {} --time 5m --seed 1 --threads 1 --json --out",
            self.url("")
        ));
        let mut hunt = hunt
            .arg(self.folder.path().join("found"))
            .args(options)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(hunt.stdout.as_mut().unwrap()).lines();
        let found = lines.find_map(|line| {
            serde_json::from_str(&line.unwrap())
                .ok()
                .filter(|line: &Value| line["type"] == "violation" && wanted(line))
        });
        (hunt, found.expect("the hunt found no such bug"))
    }
}

fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_query-integrity"));
    command
        .args(line.split(' '))
        .env_remove("MONGODB_URI")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// The exit status, and all that was printed.
fn run(line: &str, input: &str) -> (i32, String) {
    let mut child = command(line).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stderr, output.stdout].concat()).unwrap(),
    )
}

#[track_caller]
fn expect(line: &str, input: &str, status: i32, text: &str) -> String {
    let (ended, printed) = run(line, input);
    assert!(
        ended == status && printed.contains(text) && !printed.contains("hunter2"),
        "`{line}` ended with {ended}:\n{printed}"
    );
    printed
}

#[test]
fn an_unreachable_server_or_a_bad_url_is_named_without_the_password() {
    expect(
        &format!(
            "-u mongodb://ann:hunter2@127.0.0.1:{}/?serverSelectionTimeoutMS=200 -db a -c b",
            free_port()
        ),
        "",
        2,
        "cannot reach MongoDB at 127.0.0.1",
    );
    expect(
        "-u mongodb://ann:hunter2/x@127.0.0.1:1 -db a -c b",
        "",
        2,
        "cannot use the MongoDB URL",
    );
    expect(
        "mongodb://ann:hunter2@127.0.0.1:1 -db a -c b",
        "",
        2,
        "error:",
    );
}

#[test]
#[ignore = "needs MONGOD"]
fn a_reader_can_check_and_each_mistake_is_explained() {
    let server = Server::start("MONGOD", &["--auth"]);
    let user = |name, role| doc! { "createUser": name, "pwd": "hunter2", "roles": [role] };
    server.with_client("", async |client| {
        client
            .database("admin")
            .run_command(user("root", doc! { "role": "root", "db": "admin" }))
            .await
    });
    server.with_client("root:hunter2@", async |client| {
        client
            .database("admin")
            .run_command(user("ann", doc! { "role": "read", "db": "shop" }))
            .await?;
        client.database("shop").create_collection("empty").await?;
        let series =
            doc! { "create": "series", "timeseries": { "timeField": "t", "metaField": "m" } };
        client.database("shop").run_command(series).await?;
        let points = (0..200).map(|n| doc! { "t": mongodb::bson::DateTime::now(), "m": n });
        client
            .database("shop")
            .collection("series")
            .insert_many(points)
            .await?;
        client
            .database("shop")
            .collection("items")
            .insert_many((0..50).map(|n| doc! { "_id": n, "size": n % 7, "tags": [n % 2, n % 3] }))
            .await
    });
    let reader = format!("-u {}", server.url("ann:hunter2@"));

    expect(
        &format!("{reader} -db shop -c series --relation indexes"),
        "",
        0,
        "1 index whole",
    );
    let sampled = format!("{reader} -db shop -c items --cases 20 --seed -7 --json");
    let printed = expect(&sampled, "", 0, r#""relation":"routes""#);
    let summary: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    assert!(
        summary["cases"].as_u64() >= Some(140)
            && summary["queries"].as_u64() > Some(280)
            && summary["violations"] == 0,
        "{summary}"
    );
    assert_eq!(run(&sampled, "").1, printed);
    expect(
        &format!("{reader} -db=shop -c items -f - -ens --cases 9"),
        r#"{"size": {"lt": [[2], [5]]}}"#,
        0,
        "equal     held in 9 cases",
    );

    expect(
        &format!("{reader} -db shop -c items -f -"),
        r#"{"size": {"regex": [["("]]}}"#,
        2,
        "`size`.`regex` [\"(\"]: the server refuses it",
    );
    expect(
        &format!("{reader} -db shop -c items -f - -n --cases 3"),
        r#"{"size": {"gt": [[99], [3]]}}"#,
        0,
        "`size`.`gt` [99] matches nothing",
    );
    expect(
        &format!("{reader} -db shop -c items -f - -n --cases 3"),
        r#"{"size": {"gt": [[99]]}}"#,
        2,
        "no condition matches any",
    );
    expect(
        &format!("{reader} -db shop -c itmes"),
        "",
        2,
        "there is no collection `itmes`; the database `shop` has empty, items, series",
    );
    expect(
        &format!("{reader} -db shop -c empty --not"),
        "",
        2,
        "is empty",
    );
    expect(
        &format!("{reader} -db other -c items"),
        "",
        2,
        "not authorized",
    );
    expect(&format!("hunt {reader}"), "", 2, "not authorized");
    expect(
        &format!("-u {} -db shop -c items", server.url("ann:hunter22@")),
        "",
        2,
        "cannot log in",
    );
}

#[test]
#[ignore = "needs OLD_MONGOD"]
fn a_known_bug_is_found_in_an_old_server_and_no_finding_is_lost() {
    let mut server = Server::start("OLD_MONGOD", &[]);
    let url = server.url("");

    // In a user's collection: a sparse index answers a range that a missing field is in.
    server.with_client("", async |client| {
        client.database("shop").run_command(doc! { "createIndexes": "items", "indexes": [{ "key": { "size": 1 }, "name": "size", "sparse": true }] }).await?;
        client.database("shop").collection("items").insert_many([doc! { "_id": "bare" }, doc! { "size": 1 }]).await
    });
    let report = expect(
        &format!("-u {url} -db shop -c items -f - -e --seed 1"),
        r#"{"size": {"lte": [[null]]}}"#,
        1,
        "IXSCAN size",
    );
    assert!(
        report.contains(
            r#"db.getSiblingDB("shop").getCollection("items").find({size: {$lte: null}}"#
        ) && report.contains(r#": "bare""#),
        "{report}"
    );

    // Blind, but for the features whose many bugs would each take time to shrink. Then Ctrl-C.
    let options = [
        "--relation=routes,partition",
        "--without=a time series",
        "--without=a clustered collection",
        "--without=a view",
        "--without=an array",
    ];
    let (hunt, found) = server.hunt_until(&options, |found| {
        found["traits"]
            .as_array()
            .unwrap()
            .contains(&json!("a sparse index"))
    });
    stop(hunt);
    let databases = server.with_client("", async |client| client.list_database_names().await);
    assert!(
        !databases.iter().any(|name| name.contains("scratch")),
        "{databases:?}"
    );
    let file = found["file"].as_str().unwrap();
    expect(
        &format!("replay {file} -u {url}"),
        "",
        1,
        &format!("got {}", found["finding"]["got"]),
    );

    // Without the index the relation holds, and a damaged file is an error.
    let mut finding = found["finding"].clone();
    finding["setup"]["indexes"] = json!([]);
    std::fs::write(file, finding.to_string()).unwrap();
    expect(&format!("replay {file} -u {url}"), "", 0, "holds");
    finding["queries"][0] =
        json!({ "op": "aggregate", "pipeline": [{ "$out": { "db": "shop", "coll": "items" } }] });
    std::fs::write(file, finding.to_string()).unwrap();
    expect(
        &format!("replay {file} -u {url}"),
        "",
        2,
        "entry 1 of `queries`: `$out` writes",
    );

    // The server dies in the middle of a hunt.
    let (hunt, found) = server.hunt_until(&options, |_| true);
    server.process.kill().unwrap();
    let output = hunt.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("MongoDB")
    );
    assert!(
        std::fs::read_to_string(found["file"].as_str().unwrap())
            .unwrap()
            .contains("\"format\": 2")
    );
}

/// Stops a hunt as Ctrl-C does.
fn stop(hunt: Child) {
    let stopped = Command::new("kill")
        .args(["-INT", &hunt.id().to_string()])
        .status();
    assert!(stopped.unwrap().success());
    assert_eq!(hunt.wait_with_output().unwrap().status.code(), Some(1));
}

#[test]
#[ignore = "needs MONGOD and OLD_MONGOD"]
fn whole_results_and_writes_are_checked_and_replay_beside_a_reference() {
    let (old, new) = (
        Server::start("OLD_MONGOD", &[]),
        Server::start("MONGOD", &[]),
    );
    let (old_url, new_url) = (old.url(""), new.url(""));
    // Blind: an index gives `distinct` a null for a missing field, in every version.
    let (hunt, found) = new.hunt_until(&["--relation=groups", "--without=$group"], |found| {
        found["traits"] == json!(["an index", "distinct"])
    });
    stop(hunt);
    let file = found["file"].as_str().unwrap();
    expect(
        &format!("replay {file} -u {new_url}"),
        "",
        1,
        r#"{"value":null}"#,
    );

    // The old server answers `$group` from a sparse index.
    let setup =
        json!({ "documents": [{ "k": 1 }], "indexes": [{ "key": { "a": 1 }, "sparse": true }] });
    let group = json!({ "op": "aggregate", "pipeline": [{ "$group": { "_id": "$a" } }] });
    let finding = json!({ "format": 2, "engine": "mongodb", "relation": "reference", "equality": "loose", "setup": setup, "queries": [group, group], "got": [[], [{ "_id": null }]] });
    std::fs::write(file, finding.to_string()).unwrap();
    expect(
        &format!("replay {file} -u {old_url} --reference {new_url}"),
        "",
        1,
        "is violated",
    );
    expect(&format!("replay {file} -u {old_url}"), "", 1, "is violated");
    expect(&format!("replay {file} -u {new_url}"), "", 0, "holds");
    for server in [&old, &new] {
        let databases = server.with_client("", async |client| client.list_database_names().await);
        assert!(
            !databases.iter().any(|name| name.contains("scratch")),
            "{databases:?}"
        );
    }

    // A write's answer is what it leaves, and the next query finds the documents as they were.
    let set = |a: i32| json!({ "op": "update", "filter": { "k": 1 }, "update": { "$inc": { "a": a } }, "projection": { "_id": 0 } });
    for (second, status) in [(set(1), 0), (set(2), 1)] {
        let setup =
            json!({ "documents": [{ "k": 1, "a": 1 }], "indexes": [{ "key": { "a": 1 } }] });
        let finding = json!({ "format": 2, "engine": "mongodb", "relation": "writes", "equality": "exact", "setup": setup, "queries": [set(1), second] });
        std::fs::write(file, finding.to_string()).unwrap();
        expect(
            &format!("replay {file} -u {new_url}"),
            "",
            status,
            r#"{"$numberInt":"2"}"#,
        );
    }
}
