//! MLflow's model registry, which is written in Python, tested over HTTP. On MLflow 3.19.0 the test
//! fails: two versions that each take the place of all others both end up in Production.
//!
//! ```sh
//! python3 -m venv target/venv && target/venv/bin/pip install -r requirements.txt
//! PYTHON=target/venv/bin/python POSTGRES_URL=postgres://postgres@localhost/an_empty_database cargo test
//! ```
#![cfg(test)]

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use proptest::collection::vec;
use proptest::prelude::*;
use query_integrity::{Gate, Operations, Result, Subject, metamorphic};
use serde_json::{Value, json};

const MODEL: &str = "races";

#[derive(Clone, Debug)]
enum Op {
    Create,
    /// Moves a version to Production, and archives any other that is there.
    Promote {
        version: u32,
    },
    Tag {
        version: u32,
        value: u8,
    },
    Alias {
        version: u32,
    },
    Describe {
        version: u32,
        text: u8,
    },
}

#[metamorphic(serial)]
fn registry() -> Result<impl Subject> {
    let url = std::env::var("POSTGRES_URL").map_err(|_| "POSTGRES_URL must name a database")?;
    let gate = Gate::to(&url)?;
    let version = || 1..=2u32;
    let stage = prop_oneof![Just("None"), Just("Staging"), Just("Production")];
    Ok(Operations::on(Mlflow::start(gate.url())?)
        .data(vec(stage, 0..=3), Mlflow::load)
        .op("create", Just(Op::Create))
        .op(
            "promote",
            version().prop_map(|version| Op::Promote { version }),
        )
        .op(
            "tag",
            (version(), 0..2u8).prop_map(|(version, value)| Op::Tag { version, value }),
        )
        .op("alias", version().prop_map(|version| Op::Alias { version }))
        .op(
            "describe",
            (version(), 0..2u8).prop_map(|(version, text)| Op::Describe { version, text }),
        )
        .apply(Mlflow::apply)
        .state(Mlflow::state)
        .gate(gate))
}

struct Mlflow {
    server: Child,
    api: String,
    agent: ureq::Agent,
}

#[derive(Debug)]
#[expect(dead_code, reason = "it is compared as it prints")]
struct Version {
    number: String,
    stage: String,
    description: String,
    tags: Vec<String>,
}

impl Mlflow {
    fn start(database: &str) -> Result<Self> {
        let server = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
            .arg("serve.py")
            .env("DATABASE_URL", database)
            .stdout(Stdio::piped())
            .spawn()?;
        let agent = ureq::Agent::config_builder().proxy(None).build().into();
        let mut mlflow = Self {
            server,
            api: String::new(),
            agent,
        };
        let output = BufReader::new(mlflow.server.stdout.as_mut().expect("it is piped"));
        let port = output.lines().next().ok_or("MLflow did not start")??;
        mlflow.api = format!("http://127.0.0.1:{port}/api/2.0/mlflow");
        Ok(mlflow)
    }

    /// A status of 400 or more is an error.
    fn send(&self, method: &str, path: &str, mut body: Value) -> Result<Value, ureq::Error> {
        body["name"] = MODEL.into();
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/{path}", self.api))
            .header("content-type", "application/json");
        self.agent
            .run(request.body(body.to_string())?)?
            .body_mut()
            .read_json()
    }

    fn get(&self, path: &str, query: (&str, &str)) -> Result<Value, ureq::Error> {
        let request = self.agent.get(format!("{}/{path}", self.api));
        request
            .query(query.0, query.1)
            .call()?
            .body_mut()
            .read_json()
    }

    fn move_to(&self, version: u32, stage: &str, archive: bool) -> Result<Value, ureq::Error> {
        let body = json!({ "version": version.to_string(), "stage": stage, "archive_existing_versions": archive });
        self.send("POST", "model-versions/transition-stage", body)
    }

    /// Makes the model anew, with a version in each of these stages.
    fn load(&self, stages: Vec<&str>) -> Result<()> {
        match self.send("DELETE", "registered-models/delete", json!({})) {
            Ok(_) | Err(ureq::Error::StatusCode(404)) => {}
            Err(error) => return Err(error.into()),
        }
        self.send("POST", "registered-models/create", json!({}))?;
        for (version, stage) in (1..).zip(stages) {
            self.apply(Op::Create)?;
            if stage != "None" {
                self.move_to(version, stage, false)?;
            }
        }
        Ok(())
    }

    /// Of an answer it keeps only the version's number, since the rest has times in it.
    fn apply(&self, op: Op) -> Result<Value, ureq::Error> {
        let answer = match op {
            Op::Create => self.send(
                "POST",
                "model-versions/create",
                json!({ "source": "s3://models/one" }),
            ),
            Op::Promote { version } => self.move_to(version, "Production", true),
            Op::Tag { version, value } => {
                let body = json!({ "version": version.to_string(), "key": "checked", "value": value.to_string() });
                self.send("POST", "model-versions/set-tag", body)
            }
            Op::Alias { version } => self.send(
                "POST",
                "registered-models/alias",
                json!({ "version": version.to_string(), "alias": "best" }),
            ),
            Op::Describe { version, text } => {
                let body =
                    json!({ "version": version.to_string(), "description": text.to_string() });
                self.send("PATCH", "model-versions/update", body)
            }
        };
        Ok(answer?["model_version"]["version"].clone())
    }

    /// The versions, and the one that has the alias.
    fn state(&self) -> Result<(Vec<Version>, String)> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default().into_iter();
        let found = self.get(
            "model-versions/search",
            ("filter", &format!("name = '{MODEL}'")),
        )?;
        let mut versions = Vec::from_iter(list(&found["model_versions"]).map(|version| {
            Version {
                number: text(&version["version"]),
                stage: text(&version["current_stage"]),
                description: text(&version["description"]),
                tags: list(&version["tags"])
                    .map(|tag| text(&tag["value"]))
                    .collect(),
            }
        }));
        versions.sort_by(|a, b| a.number.cmp(&b.number));
        let model = self.get("registered-models/get", ("name", MODEL))?;
        Ok((
            versions,
            text(&model["registered_model"]["aliases"][0]["version"]),
        ))
    }
}

impl Drop for Mlflow {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
