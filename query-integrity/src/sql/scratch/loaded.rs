//! The case that is in the engine, and the script for each request about it.

use std::any::Any;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::refusals::{self, Ingredients};
use super::restate::Restater;
use super::schema::{Schema, Table};
use super::scope::Scope;
use super::script::{Action, Reading, Script, Tables};
use super::statement::{Aftermath, Generated};
use super::template::{Tag, Type};
use super::term::{Style, Term};
use super::{Condition, ScratchTables, copy, features, routes};
use crate::engine::{Equality, Features, Role};
use crate::expr::{Expr, leaves_of};
use crate::sql::Engine;
use crate::sql::dialect::Liberty;
use crate::sql::select::{self, Detour, Restating, Selects, Way};
use crate::subject::{Ask, Fault, Request, Route, StatementKind, Values};

pub(super) struct Loaded {
    pub(super) schema: Rc<Schema>,
    pub(super) scope: Scope,
    pub(super) selects: Selects,
    /// The load came to its end.
    pub(super) is_complete: bool,
    /// How many of the workspace's statements loaded it. Those of the plain copy come after them.
    pub(super) statements: usize,
    /// The same for the statements that take those back.
    pub(super) undoing: usize,
    /// How making the plain copy went. `None` until it is needed.
    pub(super) copied: Option<Result<(), Fault>>,
    pub(super) copy: OnceCell<Rc<Schema>>,
    pub(super) features: OnceCell<Features>,
}

/// The generated statement that a request is about, if it is about one.
pub(super) fn generated<'a>(
    request: &Request,
    values: &'a Values<Condition>,
) -> Option<&'a Generated> {
    (&*values.inputs[request.options.statement?] as &dyn Any).downcast_ref()
}

/// A request's conditions and its generated statement.
fn terms<'a>(request: &Request, values: &'a Values<Condition>) -> impl Iterator<Item = &'a Term> {
    let conditions = leaves_of([&request.expr]).into_iter();
    let statement = generated(request, values).map(|generated| &generated.term);
    conditions
        .map(|at| &values.leaves[at].term)
        .chain(statement)
}

/// The text of each of a request's conditions after `change`, by its place.
fn changed_leaves(
    request: &Request,
    values: &Values<Condition>,
    mut change: impl FnMut(&Term) -> Term,
) -> BTreeMap<usize, String> {
    let write = |at: usize| (at, change(&values.leaves[at].term).sql(Style::default()));
    leaves_of([&request.expr]).into_iter().map(write).collect()
}

impl<E: Engine> ScratchTables<E> {
    pub(super) fn setup(&self) -> &[String] {
        let script = &self.workspace.script;
        &script[..self.loaded().statements.min(script.len())]
    }

    fn copy(&self) -> &Rc<Schema> {
        let Loaded { schema, copy, .. } = self.loaded();
        copy.get_or_init(|| copy::schema(schema, &self.workspace.indexes).into())
    }

    pub(super) fn loaded_features(&self) -> &Features {
        let (loaded, has_row_ids) = (self.loaded(), self.support().grammar.has_rowids);
        (loaded.features).get_or_init(|| features::of_schema(&loaded.schema, has_row_ids))
    }

    /// The features of the loaded case and of these requests about it.
    pub(super) fn features_of(
        &self,
        requests: &[&Request],
        values: &Values<Condition>,
    ) -> Features {
        let (loaded, mut all) = (self.loaded(), self.loaded_features().clone());
        for request in requests {
            all.extend(features::of_condition(&request.expr, |at| {
                &values.leaves[at].term
            }));
            all.extend(features::of_terms(
                generated(request, values).map(|it| &it.term),
            ));
            if let Route::Named(name) = &request.route {
                let way = loaded
                    .selects
                    .way(name)
                    .filter(|way| !way.feature.is_empty());
                all.extend(way.map(|way| way.feature.to_owned()));
            }
        }
        all
    }

    pub(super) fn script(&self, request: &Request, values: &Values<Condition>) -> Option<Script> {
        let Loaded {
            schema, selects, ..
        } = self.loaded();
        let detour = match &request.route {
            Route::Named(name) => Some(&selects.way(name)?.detour),
            Route::Main | Route::Fresh | Route::Reference => None,
        };
        let ingredients = self.ingredients(request, values);
        // What is avoided in the ordinary way has been drawn less already.
        if self.refusals.has_given_up() || detour.is_some() && self.refusals.avoids(&ingredients) {
            return None;
        }
        let reads_row_ids = || terms(request, values).any(Term::reads_row_ids);
        let mut script = match detour {
            // The copy has row ids of its own.
            Some(Detour::PlainCopy) if schema.reads_row_ids() || reads_row_ids() => return None,
            Some(Detour::Wrapped(_)) if reads_row_ids() => return None,
            Some(Detour::PlainCopy) => self.script_on_the_copy(request, values)?,
            Some(&Detour::Restated(how)) => self.restated_script(how, request, values)?,
            _ => {
                let leaf = |at: usize| &*values.leaves[at].sql;
                match generated(request, values) {
                    Some(generated) => {
                        self.statement_script(generated, schema, request, &leaf, detour)?
                    }
                    None => key_script(selects, request, &leaf)?,
                }
            }
        };
        if let Some(Detour::Setting(setting)) = detour {
            script
                .steps
                .insert(0, (Action::plain(&setting.on), Role::Run));
            script.steps.push((Action::plain(&setting.off), Role::Undo));
        }
        let is_a_write =
            generated(request, values).is_some_and(|it| it.kind == StatementKind::Write);
        let is_for_the_reference = request.route == Route::Reference;
        if (is_a_write || is_for_the_reference) && self.may_draw_row_ids(terms(request, values)) {
            return None;
        }
        if is_for_the_reference {
            let features = || {
                let mut features = self.features_of(&[request], values);
                let mut all = terms(request, values).chain(schema.terms());
                let has_text = all.any(|term| term.has(&|part| part.ty() == Type::Text));
                features.extend(has_text.then(|| Liberty::TEXT.to_owned()));
                features.extend((request.ask == Ask::Sorted).then(|| "ORDER BY".to_owned()));
                features
            };
            if schema.terms().iter().any(|term| term.is(Tag::Unordered))
                || self
                    .reference
                    .as_ref()?
                    .may_differ(script.reading, features)
            {
                return None;
            }
            script.on = Tables::Reference;
        }
        Some(Script {
            ingredients,
            writes: is_a_write,
            ..script
        })
    }

    fn ingredients(&self, request: &Request, values: &Values<Condition>) -> Ingredients {
        match &request.route {
            _ if !self.refusals.is_learning() || !request.ask.expects_an_answer() => Vec::new(),
            Route::Main => refusals::of_terms(terms(request, values)),
            Route::Named(name) => refusals::of_route(name, terms(request, values)),
            Route::Fresh | Route::Reference => Vec::new(),
        }
    }

    fn script_on_the_copy(&self, request: &Request, values: &Values<Condition>) -> Option<Script> {
        let leaves = changed_leaves(request, values, copy::term);
        let leaf = |at: usize| leaves[&at].as_str();
        let script = match generated(request, values) {
            Some(generated) => {
                let detour = Some(&Detour::PlainCopy);
                self.statement_script(
                    &generated.on_the_copy(),
                    self.copy(),
                    request,
                    &leaf,
                    detour,
                )?
            }
            None => {
                let ordinary = Request {
                    route: Route::Main,
                    ..request.clone()
                };
                key_script(&routes::ordinary(self.copy()), &ordinary, &leaf)?
            }
        };
        Some(Script {
            on: Tables::PlainCopy,
            ..script
        })
    }

    /// `None` if it would be the ordinary one.
    fn restated_script(
        &self,
        how: Restating,
        request: &Request,
        values: &Values<Condition>,
    ) -> Option<Script> {
        let Loaded {
            schema, selects, ..
        } = self.loaded();
        let mut restater = Restater::new(how, self.support());
        let leaves = changed_leaves(request, values, |term| restater.term(term));
        let leaf = |at: usize| leaves[&at].as_str();
        let generated = generated(request, values).map(|generated| Generated {
            term: restater.term(&generated.term),
            ..*generated
        });
        let mut script = match &generated {
            Some(write) if write.kind == StatementKind::Write => {
                // A store would have to be taken back with the write.
                if how == Restating::Stored {
                    return None;
                }
                self.statement_script(write, schema, request, &leaf, Some(&Detour::Restated(how)))?
            }
            Some(query) => {
                let from = Detour::From(restater.from(schema));
                self.statement_script(query, schema, request, &leaf, Some(&from))?
            }
            None => {
                let from = Detour::From(restater.from(schema));
                let query = selects.along(&from, &select::condition(&request.expr, &leaf));
                Script::new(vec![(Action::Send(query), Role::Answer)], Reading::Keys)
            }
        };
        for [making, removing] in restater.stores() {
            script.steps.insert(0, (Action::plain(making), Role::Run));
            script.steps.push((Action::plain(removing), Role::Undo));
        }
        restater.has_changed.then_some(script)
    }

    /// The routes that have all the forms of `route`, so that an engine which lacks one refuses them too.
    pub(super) fn routes_that_refuse_alike(&self, route: &Route) -> Vec<Route> {
        let selects = &self.loaded().selects;
        let hints = self.dialect().profile().hints.as_ref();
        let only_steers = |way: &Way| {
            matches!(way.detour, Detour::Planner(_) | Detour::Setting(_))
                || hints.is_some_and(|hints| [hints.index, hints.no_index].contains(&way.feature))
        };
        let is_unoptimised =
            |way: &&Way| matches!(way.detour, Detour::HiddenCondition | Detour::PlainCopy);
        match route {
            Route::Main => (selects.ways.iter().filter(is_unoptimised))
                .map(|way| Route::Named(way.name.clone()))
                .collect(),
            Route::Named(name) if selects.way(name).is_some_and(only_steers) => vec![Route::Main],
            _ => Vec::new(),
        }
    }

    fn statement_script<'a>(
        &self,
        generated: &Generated,
        schema: &Schema,
        Request { ask, expr, .. }: &Request,
        leaf: &impl Fn(usize) -> &'a str,
        detour: Option<&Detour>,
    ) -> Option<Script> {
        if *ask == Ask::AfterRefusal && !self.dialect().profile().transaction_outlives_an_error {
            return None;
        }
        let condition = (*expr != Expr::All).then(|| select::condition(expr, leaf));
        let steps = if generated.kind == StatementKind::Write {
            let (table, loaded) = (schema.table(generated.table)?, self.loaded());
            let restoring = || match detour {
                Some(Detour::PlainCopy) => copy::refilling(table),
                _ => self.workspace.reloading(loaded.undoing, loaded.statements),
            };
            let after = Aftermath {
                integrity_check: self.support().integrity_check.filter(|_| detour.is_none()),
                rollback: self.workspace.rollback_of(table),
                restoring: &restoring,
            };
            generated.write(table, ask, detour, after)?
        } else {
            generated.query(schema, condition.as_deref(), detour)?
        };
        let equality = match generated.kind {
            StatementKind::Values | StatementKind::Write => Equality::Exact,
            StatementKind::Groups | StatementKind::Order => Equality::Loose,
        };
        Some(Script::new(steps, Reading::Whole(equality)))
    }

    /// Whether the case or `terms` may store a value after which new rows get random row ids.
    fn may_draw_row_ids<'a>(&'a self, terms: impl Iterator<Item = &'a Term>) -> bool {
        let (schema, is_last) = (
            &self.loaded().schema,
            self.dialect().profile().is_last_row_id,
        );
        let is_last = |part: &Term| matches!(part, Term::Literal { sql, .. } if is_last(sql));
        self.support().grammar.has_rowids
            && schema.tables.iter().any(Table::has_row_id_alias)
            && terms.chain(schema.terms()).any(|term| term.has(&is_last))
    }

    pub(super) async fn make_the_copy(&mut self) -> Result<(), Fault> {
        if let Some(copied) = &self.loaded().copied {
            return copied.clone();
        }
        let (schema, copy) = (self.loaded().schema.clone(), self.copy().clone());
        let copied = self.workspace.copy(&schema, &copy).await;
        self.loaded
            .iter_mut()
            .for_each(|loaded| loaded.copied = Some(copied.clone()));
        copied
    }
}

/// For a query that asks for row keys, or counts them.
fn key_script<'a>(
    selects: &Selects,
    request: &Request,
    leaf: &impl Fn(usize) -> &'a str,
) -> Option<Script> {
    let query = selects.build(request, leaf)?;
    let reading = if query.counts {
        Reading::Count
    } else {
        Reading::Keys
    };
    Some(Script::new(
        vec![(Action::Send(query), Role::Answer)],
        reading,
    ))
}
