//! The subject that generates its own schema, rows and conditions.
//!
//! Modules depend on those before them: `template_file` reads the templates of generated SQL, and a `term`
//! is a tree of them. `compose` draws terms from a `grammar` as the case's `swarm` bends it, a `palette` of values and the `scope`
//! of a `schema`. `generate` draws a schema, `statement` a query or a write on it, and `simpler`
//! shrinks them. `draw` steers all that away from known bugs.
//! `workspace` loads a schema and runs a `script`, which `loaded` writes for each
//! request, perhaps through `restate`. `probe` and `promises` learn what the engine can do, and `refusals` goes on learning.

mod change;
mod compose;
mod copy;
mod draw;
mod features;
mod generate;
mod grammar;
mod loaded;
mod notation;
mod palette;
mod plans;
mod probe;
mod promises;
mod recorder;
mod reference;
mod refusals;
mod replay;
mod restate;
mod routes;
mod row;
mod schema;
mod scope;
mod script;
mod simpler;
mod statement;
mod swarm;
mod template;
mod template_file;
mod term;
mod visit;
mod workspace;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use self::grammar::Grammar;
use self::loaded::Loaded;
use self::probe::{Support, Tries};
use self::promises::Rollback;
use self::reference::Reference;
use self::refusals::Refusals;
use self::row::ResultRow;
use self::schema::Schema;
use self::script::{Script, Tables};
pub(crate) use self::template_file::Templates;
use self::term::{Style, Term};
use self::workspace::Workspace;
use super::dialect::errors::{is_about_a_value, may_depend_on_the_plan};
use super::select::{self, Detour};
use super::{Dialect, Engine, Setting, Value};
use crate::engine::{Adapter, Avoided, Feature, Finding, Incident, Scratch};
use crate::relation::Relation;
use crate::runner::Together;
use crate::subject::{
    Abilities, Answer, Backend, Fault, Input, InputKind, Kind, Remarks, Request, Result, Route,
    Seeds, Shrinkable, StatementKind, Values,
};

/// Loading a case takes about as long as three checks.
const CHECKS_PER_CASE: usize = 30;

pub(crate) struct ScratchTables<E> {
    workspace: Workspace<E>,
    reference: Option<Reference<E>>,
    version: String,
    settings: Vec<Setting>,
    templates: &'static Templates,
    avoided: Avoided,
    refusals: Refusals,
    /// A schema has been drawn since the last load.
    has_drawn: Cell<bool>,
    tries: Tries,
    /// `None` until the probe is done.
    support: Option<Support>,
    loaded: Option<Loaded>,
}

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    term: Term,
    sql: Rc<str>,
}

impl Condition {
    fn new(term: Term) -> Self {
        Self {
            sql: term.sql(Style::default()).into(),
            term,
        }
    }

    fn shrinkable(term: Term) -> Shrinkable<Self> {
        Shrinkable::with_simpler(Self::new(term), Self::simpler)
    }

    fn simpler(&self) -> Vec<Self> {
        simpler::value(&self.term)
            .into_iter()
            .map(Self::new)
            .collect()
    }
}

impl<E: Engine> ScratchTables<E> {
    pub(crate) async fn open(engine: E, reference: Option<E>) -> Result<Self> {
        // SQLite allocates and frees a page cache for every subquery, and glibc hands that back to
        // the kernel each time, at a third of all time. Once it has freed a large block, it stops.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));

        let settings = engine.settings();
        let templates = Templates::with(engine.dialect(), engine.templates())
            .map_err(|mistake| format!("the engine's templates, {mistake}"))?;
        let mut workspace = Workspace::open(engine).await?;
        probe::basics(&mut workspace).await?;
        let version = workspace
            .connection
            .value(workspace.connection.dialect.profile().version);
        let version = version
            .await
            .unwrap_or(Value::Null)
            .text()
            .split(' ')
            .next()
            .unwrap_or_default()
            .to_owned();
        promises::require_whole_rows(&mut workspace).await?;
        workspace.learn_what_rolls_back().await?;
        let reference = match reference {
            Some(engine) => Some(Reference::open(engine, &mut workspace).await?),
            None => None,
        };
        Ok(Self {
            workspace,
            reference,
            version,
            settings,
            templates,
            avoided: Avoided::default(),
            refusals: Refusals::default(),
            has_drawn: Cell::new(false),
            tries: Tries::default(),
            support: None,
            loaded: None,
        })
    }

    /// Adds to the settings that the engine names itself.
    pub(crate) fn with_settings(mut self, settings: impl IntoIterator<Item = Setting>) -> Self {
        self.settings.extend(settings);
        self
    }

    fn dialect(&self) -> Dialect {
        self.workspace.connection.dialect
    }

    fn support(&self) -> &Support {
        self.support
            .as_ref()
            .expect("the probe comes before the first case")
    }

    fn loaded(&self) -> &Loaded {
        self.loaded
            .as_ref()
            .expect("data is loaded before it is queried")
    }

    /// The grammar of the loaded case.
    fn grammar(&self) -> Grammar {
        self.support()
            .grammar
            .with(&self.loaded().schema.palette.swarm)
    }
}

fn shrinkable(schema: Schema) -> Shrinkable<Rc<Schema>> {
    Shrinkable::with_simpler(Rc::new(schema), |schema| {
        simpler::schema(schema).into_iter().map(Rc::new).collect()
    })
}

impl<E: Engine> Backend for ScratchTables<E> {
    type Leaf = Condition;
    type Data = Rc<Schema>;
    type Query = Script;
    type Id = ResultRow;
    type Record = Finding;

    fn abilities(&self) -> Abilities {
        Abilities {
            has_data: true,
            statements: StatementKind::ALL.into(),
            has_reference: self.reference.is_some(),
            checks_per_case: CHECKS_PER_CASE,
            short_percent: 85,
            ..select::abilities(Kind::Scratch)
        }
    }

    async fn start(&mut self) -> Result<(), Fault> {
        let wanted = probe::Wanted {
            templates: &self.templates.all,
            without: &self.avoided.left_out,
            settings: &self.settings,
        };
        self.support = Some(probe::probe(&mut self.workspace, &mut self.tries, wanted).await?);
        Ok(())
    }

    async fn restart(&mut self, fresh: Option<Self>) -> Result<(), Fault> {
        self.workspace
            .restart(fresh.map(|fresh| fresh.workspace))
            .await
    }

    fn draw_data(&self, seeds: &mut Seeds) -> Result<Option<Shrinkable<Rc<Schema>>>, Fault> {
        self.has_drawn.set(true);
        Ok(Some(shrinkable(self.draw_schema(&mut seeds.dice))))
    }

    async fn load(&mut self, schema: Rc<Schema>) -> Result<(), Fault> {
        self.refusals
            .begin_case(self.has_drawn.take().then_some(&schema));
        let mut outcome = self.workspace.load(&schema).await;
        if let (Ok(()), Some(check)) = (&outcome, self.support().integrity_check) {
            outcome = self.workspace.check_integrity(check).await;
        }
        let Workspace {
            connection,
            indexes,
            script,
            undoing,
            ..
        } = &self.workspace;
        let settings = [&self.support().switches[..], &self.settings].concat();
        let mut selects = routes::all(&schema, connection.dialect, indexes, &settings);
        (selects.ways).retain(|way| !self.support().closed_routes.contains(way.feature));
        self.loaded = Some(Loaded {
            scope: schema.scope(&schema.from, &self.support().grammar),
            schema,
            selects,
            copy: OnceCell::new(),
            features: OnceCell::new(),
            is_complete: outcome.is_ok(),
            statements: script.len(),
            undoing: undoing.len(),
            copied: None,
        });
        self.reference
            .iter_mut()
            .for_each(|reference| reference.loaded = None);
        outcome
    }

    fn draw_leaf(&self, seeds: &mut Seeds) -> Result<Shrinkable<Condition>, Fault> {
        let term = self.draw_condition(&mut seeds.dice, |mut composer| composer.leaf());
        Ok(Condition::shrinkable(term))
    }

    fn draw_neighbour(&self, leaf: &Condition, seeds: &mut Seeds) -> Option<Shrinkable<Condition>> {
        let term = self.draw_condition(&mut seeds.dice, |mut composer| {
            composer.neighbour(&leaf.term)
        });
        Some(Condition::shrinkable(term))
    }

    fn draw_input(&self, kind: InputKind, seeds: &mut Seeds) -> Result<Shrinkable<Input>, Fault> {
        let InputKind::Statement(kind) = kind else {
            return Err(Fault::Lost(
                "an engine has no contexts, sorts or writes of the user's".to_owned(),
            ));
        };
        let generated = self.draw_statement(kind, &mut seeds.dice);
        Ok(Shrinkable::input_with_simpler(generated))
    }

    fn routes(&self, statement: Option<StatementKind>) -> Vec<Rc<str>> {
        match statement {
            None => self.loaded().selects.names(),
            Some(_) => self.loaded().selects.names_for_statements(),
        }
    }

    fn build(&self, request: &Request, values: &Values<Condition>) -> Option<Script> {
        self.script(request, values)
    }

    async fn run(&mut self, script: Script) -> Result<Answer<ResultRow>, Fault> {
        if script.on == Tables::PlainCopy {
            self.make_the_copy().await?;
        }
        let setup = self.setup().len();
        match &mut self.reference {
            Some(reference) if script.on == Tables::Reference => {
                reference.run(&self.workspace, setup, &script).await
            }
            _ => {
                let answer = self.workspace.run(&script).await;
                // A write that breaks a constraint is worth sending.
                let is_lacking = |fault: &Fault| {
                    fault.is_skipped() && !(script.writes && is_about_a_value(fault.message()))
                };
                (self.refusals).note(&script.ingredients, answer.as_ref().is_err_and(is_lacking));
                answer
            }
        }
    }

    fn show(&self, script: &Script) -> Option<String> {
        let statements = script.steps.iter().map(|(action, _)| action.text());
        Some(Vec::from_iter(statements).join(";\n") + ";")
    }

    fn show_data(&self, _: &Rc<Schema>) -> String {
        let failed = self
            .workspace
            .failed_statement
            .iter()
            .filter(|_| !self.loaded().is_complete);
        self.workspace
            .script
            .iter()
            .chain(failed)
            .map(|statement| format!("{statement};\n"))
            .collect()
    }

    fn outline_data(&self, schema: &Rc<Schema>) -> String {
        format!(
            "{:?}",
            (
                &schema.settings,
                &schema.tables,
                &schema.views,
                &schema.from
            )
        )
    }

    fn remarks(&self) -> Remarks {
        let listed = |what: &str, list: &[String]| {
            (!list.is_empty())
                .then(|| format!("left out, because the engine {what}: {}", list.join("; ")))
        };
        let warnings = [
            listed("refused them", &self.refused_features()),
            self.support.as_ref().and_then(|support| {
                listed(
                    "accepts them and does not enforce them",
                    &support.ignored_constraints,
                )
            }),
            self.reference.as_ref().and_then(Reference::warning),
        ];
        Remarks {
            warnings: warnings.into_iter().flatten().collect(),
            gaps: Vec::from_iter(self.workspace.stall.gap()),
            ..Remarks::default()
        }
    }

    async fn finish(&mut self) {
        // A bug in clearing up is kept as an incident, and an engine that is gone has nothing to clear.
        if self.workspace.failed_statement.is_some() || self.workspace.clear().await.is_err() {
            let _ = self.workspace.restart(None).await;
        }
        if let Some(reference) = &mut self.reference {
            let _ = reference.workspace.restart(None).await;
        }
    }
}

impl<E: Engine> Adapter for ScratchTables<E> {
    async fn explain(&mut self, script: Script) -> Option<String> {
        if script.on == Tables::PlainCopy {
            self.make_the_copy().await.ok()?;
        }
        let plans = self.support.as_ref()?.plans?;
        self.workspace.plan(script.query()?, plans).await
    }

    fn take_incidents(&mut self) -> Vec<Incident> {
        std::mem::take(&mut self.workspace.incidents)
    }
}

impl<E: Engine> Scratch for ScratchTables<E> {
    fn engine(&self) -> (&str, &str) {
        (self.dialect().profile().name, &self.version)
    }

    fn turns(&self, relation: &Relation) -> usize {
        match relation {
            // Most planner bugs lose rows, and these two see that whatever the condition. The other
            // relations on conditions add little to them.
            Relation::Partition | Relation::Routes => 12,
            // A statement has a condition too, so these find more in the same time.
            Relation::Groups => 6,
            Relation::Values | Relation::Order => 4,
            // Where a write is undone by loading the tables again, it takes as long as many queries.
            Relation::Writes if self.workspace.rollback == Rollback::RowsAndTables => 4,
            _ => 1,
        }
    }

    fn vocabulary(&self) -> Vec<Feature> {
        let of_routes = routes::features(self.dialect())
            .into_iter()
            .map(Feature::optional);
        let of_templates = self.templates.vocabulary.iter().copied();
        of_templates.chain(of_routes).collect()
    }

    fn avoided(&mut self) -> &mut Avoided {
        &mut self.avoided
    }

    fn refused_features(&self) -> Vec<String> {
        let left_out = self.support.iter().flat_map(|support| &support.left_out);
        left_out.cloned().collect()
    }

    fn is_plainer(&self, route: &str) -> bool {
        use Detour::*;
        let hints = self.dialect().profile().hints.as_ref();
        (self.loaded().selects.way(route)).is_some_and(|way| match way.detour {
            // A setting may well switch an optimisation off.
            Wrapped(_) | PlainCopy | Rewrite | Restated(_) | Setting(_) => true,
            From(_) => hints.is_none_or(|hints| way.feature != hints.index),
            // These two undo the same optimisations, so either can outvote the other.
            HiddenCondition | ConditionAsColumn => false,
            IsTrue | Distinct | GroupBy | Having | OrderBy(_) | Planner(_) => false,
        })
    }

    fn witnesses(&self, route: &Route, error: &str) -> Vec<Route> {
        match may_depend_on_the_plan(error) {
            true => Vec::new(),
            false => self.routes_that_refuse_alike(route),
        }
    }

    fn hurry(&mut self, is_hurried: bool) {
        self.workspace.connection.is_hurried = is_hurried;
    }

    fn simpler_together(&self, schema: &Rc<Schema>, leaves: &[Condition]) -> Vec<Together<Self>> {
        let terms = Vec::from_iter(leaves.iter().map(|leaf| &leaf.term));
        let drawn = |(schema, terms): (Schema, Vec<Term>)| {
            let leaves = terms.into_iter().map(Condition::shrinkable);
            (shrinkable(schema), leaves.collect())
        };
        simpler::together(schema, &terms)
            .into_iter()
            .map(drawn)
            .collect()
    }

    async fn replay(&mut self, finding: &Finding) -> Result<Vec<Answer<ResultRow>>, Fault> {
        replay::replay(&mut self.workspace, self.reference.as_mut(), finding).await
    }
}
