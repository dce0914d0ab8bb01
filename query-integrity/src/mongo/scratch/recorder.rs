//! Writes the loaded collection and its queries down, for a finding.

use mongodb::bson::{Document, doc};
use serde_json::{Value, json};

use super::database::{ScratchCollection, row_key};
use super::features::features;
use crate::engine::{Equality, Features, Recorder, Role};
use crate::expr::leaves_of;
use crate::mongo::json;
use crate::mongo::key::Key;
use crate::mongo::query::MongoQuery;
use crate::subject::{Backend, Request, Values};

impl Recorder for ScratchCollection {
    fn record_setup(&self) -> Value {
        json!(self.setup)
    }

    fn record_query(&self, query: &MongoQuery) -> Vec<(Value, Role)> {
        vec![(json!(query), Role::Answer)]
    }

    fn equality(&self, query: &MongoQuery) -> Option<Equality> {
        query.equality
    }

    /// The file has one warm-up for all queries. It would cache the plan for both sides, so the
    /// other side becomes a scan.
    fn record_warm_up(&self, queries: &mut [MongoQuery]) -> Vec<Value> {
        let Some((cached, others)) = queries.split_last_mut() else {
            return Vec::new();
        };
        if cached.warm_ups > 0 {
            others
                .iter_mut()
                .for_each(|plain| plain.hint = Some(doc! { "$natural": 1 }.into()));
        }
        vec![json!(cached.warming()); cached.warm_ups]
    }

    fn record_row(&self, id: &Key) -> Value {
        match id {
            Key::Whole(_) => json::write_document(&id.fields()),
            _ => json!(row_key(id)),
        }
    }

    fn features(&self, requests: &[&Request], values: &Values<Document>) -> Features {
        let leaves = leaves_of(requests.iter().map(|request| &request.expr));
        let leaves = Vec::from_iter(leaves.into_iter().map(|at| &values.leaves[at]));
        let queries = requests
            .iter()
            .filter_map(|request| self.build(request, values));
        features(&self.setup, &leaves, &Vec::from_iter(queries))
    }
}
