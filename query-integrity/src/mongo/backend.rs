//! [`Mongo`] as the runner sees it.

use std::any::Any;
use std::rc::Rc;

use futures_util::future::join_all;
use mongodb::bson::Document;

use super::condition::combine;
use super::existing::Conditions;
use super::key::Key;
use super::query::{MongoQuery, Operation};
use super::routes::Routes;
use super::scratch::{self, Scratch, Setup, Statement};
use super::server::Server;
use super::{Kind, Mongo, simpler};
use crate::dice::Dice;
use crate::expr::Connectives;
use crate::finding::Finding;
use crate::subject::{
    Abilities, Answer, Ask, Audit, Backend, Depth, Fault, Features, Gap, Incident, Input,
    InputKind, Part, Recorder, Request, Route, Seeds, Shrinkable, StatementKind, Subject, Together,
    Values,
};

/// Making a collection costs as much as dozens of queries on it.
const CHECKS_PER_SCRATCH_COLLECTION: usize = 84;

impl Mongo {
    fn all_routes(&self) -> &Routes {
        match &self.0 {
            Kind::Existing(existing) => &existing.routes,
            Kind::Scratch(scratch) => &scratch.routes,
        }
    }

    fn scratch_space(&self) -> Option<&Scratch> {
        match &self.0 {
            Kind::Scratch(scratch) => Some(scratch),
            Kind::Existing(_) => None,
        }
    }

    fn target(&self, query: &MongoQuery) -> (&Server, &str) {
        match &self.0 {
            Kind::Existing(existing) => (&existing.server, &existing.name),
            Kind::Scratch(scratch) => (&scratch.server, scratch.collection(query)),
        }
    }

    async fn answer(&self, query: &MongoQuery) -> Result<Answer<Key>, Fault> {
        match &self.0 {
            Kind::Existing(existing) => existing.answer(query).await,
            Kind::Scratch(scratch) => scratch.answer(query).await,
        }
    }

    fn draw(&self, beside: Option<&Document>, dice: &mut Dice) -> Shrinkable<Document> {
        match &self.0 {
            Kind::Existing(existing) => {
                // A user's own conditions are reported as they were written.
                let is_listed = matches!(existing.conditions, Conditions::Listed(_));
                Shrinkable::with_simpler(
                    existing.conditions.draw(beside, dice),
                    if is_listed {
                        |_| Vec::new()
                    } else {
                        simpler::filters
                    },
                )
            }
            Kind::Scratch(scratch) => {
                Shrinkable::with_simpler(scratch.draw_condition(beside, dice), simpler::filters)
            }
        }
    }
}

impl Subject for Mongo {}

impl Backend for Mongo {
    type Leaf = Document;
    type Data = Setup;
    type Query = MongoQuery;
    type Id = Key;

    fn abilities(&self) -> Abilities {
        Abilities {
            connectives: Connectives::TWO_VALUED,
            has_routes: true,
            counts: vec![Route::Main],
            has_data: self.scratch_space().is_some(),
            statements: self
                .scratch_space()
                .map_or(Vec::new(), |_| StatementKind::ALL.into()),
            has_reference: self
                .scratch_space()
                .is_some_and(|scratch| scratch.reference.is_some()),
            is_async: true,
            audits: matches!(self.0, Kind::Existing(_)),
            // In scratch space the order of queries is kept, since a finding may depend on the plan cache.
            concurrent: matches!(self.0, Kind::Existing(_)),
            checks_per_case: if matches!(self.0, Kind::Existing(_)) {
                1
            } else {
                CHECKS_PER_SCRATCH_COLLECTION
            },
            comment: Some("//"),
            ..Abilities::default()
        }
    }

    async fn restart(&mut self, _: Option<Self>) -> Result<(), Fault> {
        match &mut self.0 {
            Kind::Scratch(scratch) => scratch.restart().await,
            Kind::Existing(_) => Ok(()),
        }
    }

    fn hurry(&mut self, is_hurried: bool) {
        if let Kind::Scratch(scratch) = &mut self.0 {
            scratch.server.is_hurried = is_hurried;
        }
    }

    fn leave_out(&mut self, feature: &str) -> Result<(), String> {
        match &mut self.0 {
            Kind::Scratch(scratch) => scratch.taste.leave_out(feature),
            Kind::Existing(_) => Err("only a scratch subject has features to leave out".to_owned()),
        }
    }

    fn avoid(&mut self, cause: &Features) {
        if let Kind::Scratch(scratch) = &mut self.0 {
            scratch.taste.known_causes.push(cause.clone());
        }
    }

    fn draw_data(&self, seeds: &mut Seeds) -> Result<Option<Shrinkable<Setup>>, Fault> {
        let Kind::Scratch(scratch) = &self.0 else {
            return Ok(None);
        };
        Ok(Some(Shrinkable::with_simpler(
            scratch.draw_setup(&mut seeds.dice),
            Setup::simpler,
        )))
    }

    async fn load(&mut self, setup: Setup) -> Result<(), Fault> {
        let Kind::Scratch(scratch) = &mut self.0 else {
            return Ok(());
        };
        scratch.load(setup).await
    }

    fn draw_leaf(&self, seeds: &mut Seeds) -> Result<Shrinkable<Document>, Fault> {
        Ok(self.draw(None, &mut seeds.dice))
    }

    fn draw_neighbour(&self, leaf: &Document, seeds: &mut Seeds) -> Option<Shrinkable<Document>> {
        seeds
            .dice
            .percent(75)
            .then(|| self.draw(Some(leaf), &mut seeds.dice))
    }

    fn draw_input(&self, kind: InputKind, seeds: &mut Seeds) -> Result<Shrinkable<Input>, Fault> {
        match (self.scratch_space(), kind) {
            (Some(scratch), InputKind::Statement(kind)) => Ok(Shrinkable::input_with_simpler(
                scratch.draw_statement(kind, &mut seeds.dice),
            )),
            _ => Err(Fault::Lost(
                "a server has no contexts, sorts or writes of the user's".to_owned(),
            )),
        }
    }

    fn simpler_together(&self, setup: &Setup, leaves: &[Document]) -> Vec<Together<Self>> {
        let drawn = |(setup, leaves): (Setup, Vec<Document>)| {
            let leaves = leaves
                .into_iter()
                .map(|leaf| Shrinkable::with_simpler(leaf, simpler::filters));
            (
                Shrinkable::with_simpler(setup, Setup::simpler),
                leaves.collect(),
            )
        };
        scratch::simpler_together(setup, leaves)
            .into_iter()
            .map(drawn)
            .collect()
    }

    fn plainest(&self, setup: &Setup) -> Option<Shrinkable<Setup>> {
        Some(Shrinkable::with_simpler(
            setup.with_documents_first()?,
            Setup::simpler,
        ))
    }

    fn routes(&self) -> Vec<Rc<str>> {
        self.all_routes().names()
    }

    fn statement_routes(&self) -> Vec<Rc<str>> {
        scratch::statement_routes(self.all_routes())
    }

    fn build(
        &self,
        Request {
            ask,
            route,
            expr,
            options,
        }: &Request,
        values: &Values<Document>,
    ) -> Option<MongoQuery> {
        let (filter, is_special) = combine(expr, &values.leaves)?;
        let on_reference = *route == Route::Reference;
        if let (Some(scratch), Some(at)) = (self.scratch_space(), options.statement) {
            let statement = (&*values.inputs[at] as &dyn Any).downcast_ref::<Statement>()?;
            let name = if let Route::Named(name) = route {
                Some(&**name)
            } else {
                None
            };
            // A server promises neither a rollback nor that a refused write changes nothing.
            let query = statement
                .query(&scratch.setup, &scratch.routes, filter, name)
                .filter(|_| matches!(ask, Ask::Rows | Ask::Sorted))?;
            return Some(MongoQuery {
                on_reference,
                ..query
            });
        }
        let query = match &self.0 {
            Kind::Existing(existing) => MongoQuery {
                filter,
                projection: existing.identity.clone(),
                ..MongoQuery::default()
            },
            Kind::Scratch(scratch) => MongoQuery {
                on_reference,
                ..scratch.setup.query(filter)
            },
        };
        match route {
            _ if *ask == Ask::Count => (!is_special).then_some(MongoQuery {
                operation: Operation::Count,
                projection: None,
                ..query
            }),
            Route::Main | Route::Fresh | Route::Reference => Some(query),
            Route::Named(name) => self
                .all_routes()
                .get(name)
                .filter(|way| !is_special || way.suits_special_filters())
                .map(|way| way.apply(query)),
        }
    }

    async fn run(&mut self, query: MongoQuery) -> Result<Answer<Key>, Fault> {
        match &mut self.0 {
            Kind::Scratch(scratch) if query.on_reference => scratch.ask_the_reference(&query).await,
            _ => self.answer(&query).await,
        }
    }

    async fn run_together(&mut self, queries: Vec<MongoQuery>) -> Vec<Result<Answer<Key>, Fault>> {
        join_all(queries.iter().map(|query| self.answer(query))).await
    }

    fn show(&self, query: &MongoQuery) -> Option<String> {
        Some(match &self.0 {
            Kind::Existing(existing) => query.script(&existing.script()),
            Kind::Scratch(scratch) => scratch.script(query),
        })
    }

    fn show_data(&self, setup: &Setup) -> String {
        self.scratch_space()
            .map_or(setup, |scratch| &scratch.setup)
            .script()
    }

    fn outline_data(&self, setup: &Setup) -> String {
        setup.script()
    }

    fn recorder(&self) -> Option<&dyn Recorder<Document, MongoQuery, Key>> {
        Some(self.scratch_space()?)
    }

    async fn replay(&mut self, finding: &Finding) -> Result<Vec<Answer<Key>>, Fault> {
        match &mut self.0 {
            Kind::Scratch(scratch) => scratch.replay(finding).await,
            Kind::Existing(_) => Err(Fault::Lost(
                "only a scratch subject can replay a finding".to_owned(),
            )),
        }
    }

    fn take_incidents(&mut self) -> Vec<Incident> {
        match &mut self.0 {
            Kind::Scratch(scratch) => std::mem::take(&mut scratch.incidents),
            Kind::Existing(_) => Vec::new(),
        }
    }

    fn gaps(&self) -> Vec<Gap> {
        match &self.0 {
            Kind::Existing(existing) => existing.gaps(),
            Kind::Scratch(_) => Vec::new(),
        }
    }

    fn parts(&self) -> Vec<Part> {
        match &self.0 {
            Kind::Existing(existing) => existing.parts(),
            Kind::Scratch(_) => Vec::new(),
        }
    }

    async fn audit(&mut self, at: usize, depth: Depth) -> Result<Audit, Fault> {
        match &mut self.0 {
            Kind::Existing(existing) => existing.audit(at, depth).await,
            Kind::Scratch(_) => Err(Fault::Lost("scratch space is not audited".to_owned())),
        }
    }

    async fn explain(&mut self, query: MongoQuery) -> Option<String> {
        if query.on_reference {
            return None;
        }
        if query.on_twin {
            return Some("a scan of a plain copy".to_owned());
        }
        let (server, collection) = self.target(&query);
        server.plan(collection, &query).await
    }

    fn warnings(&self) -> Vec<String> {
        match &self.0 {
            Kind::Existing(existing) => existing.warnings.clone(),
            Kind::Scratch(scratch) => scratch.left_behind.clone(),
        }
    }

    async fn finish(&mut self) {
        if let Kind::Scratch(scratch) = &mut self.0 {
            scratch.remove().await;
        }
    }
}
