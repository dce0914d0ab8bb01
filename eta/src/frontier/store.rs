//! The file in which `ETA_RESUME` keeps a search. docs/long-runs.md describes it.

use std::fs;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::set::Frontier;
use super::worker::Totals;
use crate::live::{Landmark, Trend};

const VERSION: u32 = 1;

/// All that a search needs in order to go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Saved<P> {
    pub totals: Totals,
    pub seconds: f64,
    pub landmarks: Vec<Landmark>,
    pub trend: Trend,
    /// How many subtrees a shard was dealt.
    pub dealt: u64,
    #[serde(rename = "jobs")]
    pub frontier: Frontier<P>,
}

/// Identifies the model that a search was saved from. Its paths mean nothing for any other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub build: String,
    pub settings: String,
    /// A checksum of the first execution, for a model that also depends on a file or a variable.
    pub first_execution: u32,
}

#[derive(Serialize, Deserialize)]
struct File<I, S> {
    version: u32,
    identity: I,
    search: S,
}

pub(super) enum Loaded<P> {
    Nothing,
    /// The saved search is of another model. The text says what differs.
    Outdated(&'static str),
    Found(Saved<P>),
}

#[derive(Clone)]
pub(super) struct Store {
    pub folder: Folder,
    name: String,
    identity: Identity,
}

impl Store {
    pub(super) fn new(folder: Folder, name: String, identity: Identity) -> Self {
        Self {
            folder,
            name,
            identity,
        }
    }

    pub(super) fn load<P: DeserializeOwned>(&self) -> Result<Loaded<P>, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Some(file) = self.folder.find(&self.name) else {
            return Ok(Loaded::Nothing);
        };
        let shown = file.display();
        let text = fs::read_to_string(&file)
            .map_err(|error| format!("ETA_RESUME: cannot read {shown}: {error}"))?;
        let text = text.trim_start_matches('\u{feff}');
        let damaged = |error| {
            format!("ETA_RESUME: {shown} is not a saved frontier: {error}; remove it to start over")
        };
        let Header { version } = serde_json::from_str(text).map_err(damaged)?;
        if version != VERSION {
            return Err(format!(
                "ETA_RESUME: {shown} has version {version}, and this release reads only version \
                 {VERSION}; remove it to start over"
            ));
        }
        let File::<Identity, serde::de::IgnoredAny> { identity, .. } =
            serde_json::from_str(text).map_err(damaged)?;
        Ok(if identity.build != self.identity.build {
            Loaded::Outdated("another build of the test")
        } else if identity.settings != self.identity.settings {
            Loaded::Outdated("a run with other settings")
        } else if identity != self.identity {
            Loaded::Outdated("a model that began differently")
        } else {
            let file: File<Identity, _> = serde_json::from_str(text).map_err(damaged)?;
            Loaded::Found(file.search)
        })
    }

    pub(super) fn save<P: Serialize>(
        &self,
        search: &Saved<P>,
        has_passed: bool,
    ) -> Result<(), String> {
        let file = File {
            version: VERSION,
            identity: &self.identity,
            search,
        };
        let json = serde_json::to_vec(&file).expect("a frontier is plain data");
        self.folder.save(&self.name, &json, has_passed)
    }
}
