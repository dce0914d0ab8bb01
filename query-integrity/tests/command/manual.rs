//! Runs each `query-integrity` line of the README and the manual, on the things that it names.

use std::fs;
use std::path::Path;
use std::process::Command;

use mongodb::bson::{DateTime, doc};

use crate::mongod::{Server, free_port};
use crate::{postgres, variable};

/// The contents of the manual's code blocks in `language`.
fn blocks(language: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = ["docs", "docs/guides"].map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let pages = docs
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.is_file());
    let mut blocks = Vec::new();
    for page in pages.chain([root.join("README.md")]) {
        let text = fs::read_to_string(page).unwrap();
        let opening = format!("```{language}\n");
        let rests = text.split(&opening).skip(1);
        blocks.extend(rests.map(|rest| rest.split("```").next().unwrap().to_owned()));
    }
    blocks
}

/// Writes the files that the lines name. The JSON ones are the manual's own samples.
fn write_files(folder: &Path) {
    for (name, mark) in [
        ("filters.json", r#""bedrooms": {"#),
        ("findings/a.json", r#""engine": "mongodb""#),
        ("found/a.json", r#""engine": "sqlite""#),
    ] {
        let sample = blocks("json").into_iter().find(|json| json.contains(mark));
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, sample.unwrap()).unwrap();
    }
    fs::create_dir(folder.join("data")).unwrap();
    let tables = "CREATE TABLE product(price); INSERT INTO product VALUES (1), (5), (NULL);
        CREATE TABLE orders AS SELECT * FROM product";
    let db = rusqlite::Connection::open(folder.join("shop.db")).unwrap();
    db.execute_batch(tables).unwrap();
}

#[test]
#[ignore = "needs MONGOD, POSTGRES_URL, MYSQL_URL and OLD_SQLITE3"]
fn every_line_runs() {
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path());

    let _turn = crate::mysql::take_turn();
    let mongod = Server::start("MONGOD", &[]);
    let listing =
        |n: i32| doc! { "name": "garden loft", "bedrooms": n, "first_review": DateTime::now() };
    mongod.with_client("", async |client| {
        let listings = client.database("shop").collection("listings");
        listings.insert_many((0..6).map(listing)).await
    });

    let (server, database) = (
        variable("POSTGRES_URL"),
        format!("manual_{}", std::process::id()),
    );
    let shop = format!("{server}/{database}");
    postgres(&server, &format!("CREATE DATABASE {database}"));
    postgres(
        &shop,
        "CREATE SCHEMA sales; CREATE TABLE sales.orders AS SELECT generate_series(1, 9) AS id",
    );

    let run = |line: &str| {
        let line = line.split(" #").next().unwrap();
        let mut words: Vec<_> = line.split_whitespace().skip(1).collect();
        let (is_hunt, is_replay) = (words[0] == "hunt", words[0] == "replay");
        if let Some(at) = words.iter().position(|word| *word == "--time") {
            words.drain(at..at + 2);
        }
        words.extend(is_hunt.then_some("--cases=100 --threads=1"));
        words.extend(words[0].starts_with('-').then_some("--cases=5"));
        let arguments = words
            .join(" ")
            .replace("mongodb://localhost", &mongod.url(""))
            .replace("postgres://ann@localhost/shop", &shop)
            .replace("mysql://root@localhost", &variable("MYSQL_URL"))
            .replace("27099", &free_port().to_string())
            .replace("'mongod ", r#"'"$MONGOD" --nounixsocket "#)
            .replace("./sqlite3", r#""$OLD_SQLITE3""#);
        let output = Command::new("sh")
            .args([
                "-c",
                &format!(r#""$0" {arguments}"#),
                env!("CARGO_BIN_EXE_query-integrity"),
            ])
            .current_dir(folder.path())
            .env_remove("MONGODB_URI")
            .output()
            .unwrap();
        // The engines have real bugs, which a hunt may find.
        let worst = i32::from(is_hunt || is_replay);
        let is_fine = output.status.code().is_some_and(|code| code <= worst);
        let printed = [output.stdout, output.stderr].concat();
        (!is_fine).then(|| format!("{line}\n{}", String::from_utf8_lossy(&printed)))
    };
    let script = blocks("sh").concat();
    let lines: Vec<_> = script
        .lines()
        // `.ci/manual` runs those of the guides for engines and for web APIs.
        .filter(|line| line.starts_with("query-integrity ") && !line.contains("--external"))
        .filter(|line| !line.starts_with("query-integrity api "))
        .collect();
    let failures: Vec<_> = lines.iter().copied().filter_map(run).collect();

    postgres(&server, &format!("DROP DATABASE {database} WITH (FORCE)"));
    assert!(lines.len() >= 10, "{lines:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[cfg(unix)]
#[ignore = "needs OLD_SQLITE3"]
fn the_database_guide_shows_what_is_printed() {
    let guide = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/guides/database.md");
    let (guide, folder) = (
        fs::read_to_string(guide).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let blocks = guide.split("```console").skip(1);
    let session: String = blocks.filter_map(|rest| rest.split("```").next()).collect();
    let steps = Vec::from_iter(session.split("\n$ ").skip(1));
    for step in &steps {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let (program, arguments) = line.split_once(' ').unwrap();
        let program = match program {
            "sqlite3" => variable("OLD_SQLITE3"),
            _ => env!("CARGO_BIN_EXE_query-integrity").to_owned(),
        };
        let mut shell = Command::new("sh");
        let shell = shell.args(["-c", &format!(r#""$0" {arguments} 2>&1"#), &program]);
        let printed =
            String::from_utf8(shell.current_dir(&folder).output().unwrap().stdout).unwrap();
        assert!(
            printed.split_whitespace().eq(shown.split_whitespace()),
            "{line}\n{printed}"
        );
    }
    assert!(steps.len() >= 6);
}
