//! Finds out what an engine lacks, by trying each template once.
//!
//! Doing so before the first case, and not as errors turn up, keeps a seed's cases the same on
//! every run.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::compose::Composer;
use super::grammar::Grammar;
use super::palette::{self, Palette};
use super::plans::Plans;
use super::promises::CONSTRAINTS;
use super::routes;
use super::schema::{Definition, FromClause, Index, Part, Row, Schema, Source, Table, View};
use super::template::{Place, Tag, Template, Type};
use super::term::{Column, Name, ROW_ID, Style, Term};
use super::workspace::Workspace;
use super::{copy, statement};
use crate::dice::Dice;
use crate::sql::select::{Detour, Restating, Way};
use crate::sql::{Dialect, Engine, Setting};
use crate::subject::Fault;

const NO_BASICS: &str = "the engine cannot create, fill and read a table";
const COLUMNS: [Name; 9] = ["c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8"];

pub(super) struct Support {
    pub(super) grammar: Grammar,
    /// The features of the routes that cannot be taken.
    pub(super) closed_routes: BTreeSet<&'static str>,
    /// The dialect's switches that the engine has.
    pub(super) switches: Vec<Setting>,
    /// The query that checks a database for damage, if the engine has one.
    pub(super) integrity_check: Option<&'static str>,
    /// `None` if the engine shows none.
    pub(super) plans: Option<Plans>,
    /// The features that the engine defines in its own way, so that their rewrites do not hold.
    pub(super) unusual: Vec<&'static str>,
    /// All that is lacking, for the user.
    pub(super) left_out: Vec<String>,
    pub(super) ignored_constraints: Vec<String>,
}

/// What is to be tried at all. A feature that the user leaves out may be one that crashes the engine.
pub(super) struct Wanted<'a> {
    pub(super) templates: &'a [&'static Template],
    pub(super) without: &'a [&'static str],
    pub(super) settings: &'a [Setting],
}

/// Whether each try so far was accepted. A try that meets a bug ends the probe, so that the engine
/// can be started again. With these, the next probe goes on after that try.
#[derive(Default)]
pub(super) struct Tries {
    verdicts: Vec<bool>,
    next: usize,
}

impl Tries {
    /// Tries something that has the features of `template`.
    async fn accepts_template<E: Engine>(
        &mut self,
        workspace: &mut Workspace<E>,
        template: &'static Template,
        attempt: impl AsyncFnOnce(&mut Workspace<E>) -> Result<(), Fault>,
    ) -> Result<Option<&'static Template>, Fault> {
        let features = Vec::from_iter(template.features());
        Ok(self
            .accepts(workspace, &features, attempt)
            .await?
            .then_some(template))
    }

    /// A bug that `attempt` meets is known by `features`.
    async fn accepts<E: Engine>(
        &mut self,
        workspace: &mut Workspace<E>,
        features: &[&str],
        attempt: impl AsyncFnOnce(&mut Workspace<E>) -> Result<(), Fault>,
    ) -> Result<bool, Fault> {
        self.next += 1;
        if let Some(&verdict) = self.verdicts.get(self.next - 1) {
            return Ok(verdict);
        }
        let outcome = attempt(workspace).await;
        self.verdicts.push(outcome.is_ok());
        // Here any ordinary error only means that the engine lacks something.
        workspace
            .incidents
            .retain(|incident| incident.fault.is_bug());
        match outcome {
            Ok(()) => Ok(true),
            Err(fault) if fault.is_skipped() => Ok(false),
            Err(fault) => {
                workspace.note(&fault, features);
                Err(fault)
            }
        }
    }
}

/// Makes sure that the engine can create, fill and read a table. A bug on the way is left for
/// [`probe`] to meet again and report.
pub(super) async fn basics<E: Engine>(workspace: &mut Workspace<E>) -> Result<(), String> {
    let dialect = workspace.connection.dialect;
    let outcome = works(
        workspace,
        &base(dialect, &Vec::from_iter(Template::all(dialect)), &[]),
    )
    .await;
    workspace.incidents.clear();
    match outcome.and(workspace.restart(None).await) {
        Err(fault) if !fault.is_bug() => Err(format!("{NO_BASICS}: {}", fault.message())),
        _ => Ok(()),
    }
}

pub(super) async fn probe<E: Engine>(
    workspace: &mut Workspace<E>,
    tries: &mut Tries,
    wanted: Wanted<'_>,
) -> Result<Support, Fault> {
    tries.next = 0;
    let dialect = workspace.connection.dialect;
    let all = wanted.templates;
    let mut probe = Probe {
        dialect,
        grammar: Grammar::new(dialect, all),
        base: base(dialect, all, &[]),
    };
    if !tries
        .accepts(workspace, &[], async |workspace| {
            works(workspace, &probe.base).await
        })
        .await?
    {
        return Err(Fault::Lost(NO_BASICS.to_owned()));
    }

    let mut ignored = Vec::new();
    for constraint in &CONSTRAINTS {
        let attempt = async |workspace: &mut _| constraint.is_ignored(workspace).await;
        ignored.extend(
            tries
                .accepts(workspace, &[], attempt)
                .await?
                .then_some(constraint),
        );
    }
    let is_wanted = |template: &&Template| {
        !template
            .features()
            .any(|feature| wanted.without.contains(&feature))
            && !ignored
                .iter()
                .any(|constraint| constraint.is_asked_for_by(template))
    };
    let tried: Vec<_> = all.iter().copied().filter(is_wanted).collect();

    let mut accepted = Vec::new();
    for &template in tried
        .iter()
        .filter(|template| template.place == Place::Type)
    {
        let attempt =
            async |workspace: &mut _| works(workspace, &base(dialect, all, &[template])).await;
        accepted.extend(tries.accepts_template(workspace, template, attempt).await?);
    }
    let mut types: Vec<_> = accepted
        .iter()
        .copied()
        .filter(|template| template.ty != Type::Any)
        .collect();
    types.sort_by_key(|template| (template.ty != Type::Int, template.ty as usize));
    types.dedup_by_key(|template| template.ty);
    probe.base = base(dialect, all, &types);

    let mut is_loaded = false;
    let mut ask = async |workspace: &mut Workspace<E>, query: Option<String>| {
        if !std::mem::replace(&mut is_loaded, true) {
            let refused = |fault: Fault| {
                if fault.is_bug() {
                    fault
                } else {
                    Fault::Lost(fault.into_message())
                }
            };
            workspace.load(&probe.base).await.map_err(refused)?;
        }
        workspace.ask(&query.ok_or_else(unsupported)?).await
    };
    let rowids = Some(format!("SELECT t0.{ROW_ID} FROM t0"));
    let has_rowids = tries
        .accepts(workspace, &[], async |workspace| {
            ask(workspace, rowids).await.map(drop)
        })
        .await?;
    let mixed = Some("SELECT k FROM t0 WHERE k = 'a'".to_owned());
    let attempt = async |workspace: &mut _| ask(workspace, mixed).await.map(drop);
    let keeps_to_types =
        dialect.profile().is_loose && !tries.accepts(workspace, &[], attempt).await?;
    let integrity_check = dialect.profile().integrity_check;
    let says_ok = async |workspace: &mut _| {
        let rows = ask(workspace, integrity_check.map(str::to_owned)).await?;
        rows.iter()
            .flatten()
            .any(|value| value.text() == "ok")
            .then_some(())
            .ok_or_else(unsupported)
    };
    let checks_integrity = tries.accepts(workspace, &[], says_ok).await?;
    let mut plans = None;
    for explain in [dialect.profile().explain, "EXPLAIN"] {
        let query = Some(format!("{explain} SELECT k FROM t0"));
        let attempt = async |workspace: &mut _| ask(workspace, query).await.map(drop);
        if tries.accepts(workspace, &[], attempt).await? {
            let is_own = explain == dialect.profile().explain
                && workspace.connection.is_the_dialects_own().await;
            plans = Some(if is_own {
                Plans::OfTheDialect
            } else {
                Plans::InAnyForm(explain)
            });
            break;
        }
    }
    let is_in_queries = |template: &Template| {
        matches!(
            template.place,
            Place::Expression
                | Place::Value
                | Place::Link
                | Place::Total
                | Place::Aggregate
                | Place::Grouping
                | Place::Values
                | Place::Groups
                | Place::Order
        )
    };
    for &template in tried.iter().filter(|template| is_in_queries(template)) {
        let attempt =
            async |workspace: &mut _| ask(workspace, probe.query(template)).await.map(drop);
        accepted.extend(tries.accepts_template(workspace, template, attempt).await?);
    }
    for &template in tried
        .iter()
        .filter(|template| !is_in_queries(template) && template.place != Place::Type)
    {
        let attempt = async |workspace: &mut _| {
            works(workspace, &probe.schema(template).ok_or_else(unsupported)?).await
        };
        accepted.extend(tries.accepts_template(workspace, template, attempt).await?);
    }
    let mut closed_routes = probe.closed_routes(workspace, tries, &wanted).await?;
    let mut unusual = Vec::new();
    for liberty in dialect.profile().liberties {
        let Some(usual) = liberty.usual else { continue };
        let is_usual = async |workspace: &mut Workspace<E>| {
            let rows = workspace.ask(liberty.query).await?;
            (rows.iter().flatten().any(|value| value.text() == usual))
                .then_some(())
                .ok_or_else(unsupported)
        };
        if !tries.accepts(workspace, &[], is_usual).await? {
            unusual.extend(liberty.features.concat());
        }
    }
    let mut switches = Vec::new();
    for &[name, on, off] in dialect.profile().switches {
        let attempt = async |workspace: &mut Workspace<E>| {
            workspace.ask(on).await?;
            workspace.ask(off).await.map(drop)
        };
        if tries.accepts(workspace, &[], attempt).await? {
            switches.push(Setting::new(name, on, off));
        }
    }

    let mut left_out: BTreeSet<_> = closed_routes
        .iter()
        .map(|feature| format!("routes with {feature}"))
        .collect();
    closed_routes.extend(wanted.without);
    for template in tried.iter().filter(|template| !accepted.contains(template)) {
        let in_part = template.feature.is_empty()
            || accepted
                .iter()
                .any(|other| other.feature == template.feature);
        left_out.insert(if in_part {
            format!("`{}`", template.outline())
        } else {
            template.feature.to_owned()
        });
    }
    // A template that is all hole goes with the template around it.
    left_out.remove("`…`");
    let mut left_out = Vec::from_iter(left_out);
    left_out.sort_by_key(|entry| entry.starts_with('`'));
    let mut grammar = Grammar::new(dialect, &accepted);
    (grammar.has_rowids, grammar.keeps_to_types) = (has_rowids, keeps_to_types);
    Ok(Support {
        grammar,
        closed_routes,
        switches,
        plans,
        unusual,
        integrity_check: integrity_check.filter(|_| checks_integrity),
        left_out,
        ignored_constraints: ignored.iter().map(|it| it.name.to_owned()).collect(),
    })
}

fn unsupported() -> Fault {
    Fault::Refused("the engine lacks it".to_owned())
}

/// Whether every statement of a schema is accepted, and its `FROM` clause.
async fn works<E: Engine>(workspace: &mut Workspace<E>, schema: &Schema) -> Result<(), Fault> {
    workspace.load(schema).await?;
    workspace.passed_over.take().map_or(Ok(()), Err)?;
    let query = format!(
        "SELECT {} FROM {}",
        schema.from.key(schema),
        schema.from.sql(schema)
    );
    workspace.ask(&query).await.map(drop)
}

/// One table with one row, and a column of each of `types`.
fn base(dialect: Dialect, all: &[&'static Template], types: &[&'static Template]) -> Schema {
    let palette = Rc::new(Palette::ordinary(all));
    let mut table = Table::new(
        "t0",
        Template::plain(dialect, Place::Table),
        Template::plain(dialect, Place::Key),
    );
    let mut values = Vec::new();
    for (template, name) in types.iter().zip(COLUMNS) {
        let column = Column {
            source: table.name,
            name,
            ty: template.ty,
        };
        table.columns.push(Definition {
            column,
            declared: Term::of(template),
            clauses: Vec::new(),
        });
        values.extend(palette.pick(template.ty, &mut Dice::new(0, 0)));
    }
    table.rows.push(Row { key: 1, values });
    let from = FromClause(vec![Source::first(table.name)]);
    Schema {
        palette,
        settings: Vec::new(),
        tables: vec![table],
        views: Vec::new(),
        from,
    }
}

struct Probe {
    dialect: Dialect,
    grammar: Grammar,
    base: Schema,
}

impl Probe {
    /// The template over the base table's columns, unless it needs a type that the engine lacks.
    fn fill(&self, template: &'static Template, inner: Name) -> Option<Term> {
        let mut scope = self.base.scope(&self.base.from, &self.grammar);
        scope.keys.clear();
        // The base has one table, so each of its columns can stand alone.
        scope.has_shared_column = true;
        let (inner, dice) = (self.base.columns("t0", inner), &mut Dice::new(0, 0));
        let composer = Composer::new(&self.grammar, &self.base.palette, &scope, dice).tame();
        let is_linked = matches!(template.place, Place::Link | Place::Join);
        composer.can_fill(template).then(|| {
            composer
                .joining(if is_linked { &inner } else { &[] })
                .fill(template, Type::Any, 0)
        })
    }

    fn plain(&self, place: Place) -> Term {
        Term::of(Template::plain(self.dialect, place))
    }

    fn tagged(&self, place: Place, tag: Tag) -> Option<Term> {
        Template::all(self.dialect)
            .find(|template| template.place == place && template.is(tag))
            .map(Term::of)
    }

    /// A query that tries a template on the base schema.
    fn query(&self, template: &'static Template) -> Option<String> {
        let term = if template.place == Place::Value {
            palette::value_of(template)
        } else {
            self.fill(template, "t0")?
        };
        match template.place {
            Place::Values | Place::Groups | Place::Order => {
                return statement::query(&term, &self.base, None, None);
            }
            Place::Total | Place::Aggregate | Place::Grouping => {
                let aggregate = term.sql(Style::qualified(&[("key", "t0.k")]));
                return Some(format!(
                    "SELECT count(*) FROM (SELECT {aggregate} AS a FROM t0) AS q"
                ));
            }
            _ => {}
        }
        let is_condition = template.ty == Type::Bool || template.place == Place::Link;
        let test = if is_condition { "" } else { " IS NULL" };
        Some(format!(
            "SELECT t0.k FROM t0 WHERE {}{test}",
            term.operand(Style::default())
        ))
    }

    /// The base schema with a template in it.
    fn schema(&self, template: &'static Template) -> Option<Schema> {
        let (term, mut schema) = (self.fill(template, "u0")?, self.base.clone());
        let table = &mut schema.tables[0];
        let suits = |definition: &&Definition| {
            template.place != Place::Part
                || [definition.column.ty, Type::Any].contains(&template.ty)
        };
        let first = Term::Column(table.columns.iter().find(suits)?.column);
        let index = |shape, part| Index {
            name: "i0",
            shape,
            parts: vec![Part {
                shape: part,
                key: first.clone(),
            }],
        };
        let view = |naming, shape, column| View {
            name: "v0",
            naming,
            shape,
            columns: vec![("c0", column)],
            from: self.base.from.clone(),
            filter: None,
        };
        let inline = self.tagged(Place::Naming, Tag::Inline)?;
        match template.place {
            Place::Key => table.key = term,
            Place::Column => {
                let typed = table
                    .columns
                    .iter()
                    .find(|old| [old.column.ty, Type::Any].contains(&template.ty))?;
                let mut new = typed.clone();
                new.column.name = "extra";
                // A column's check may be about no other column.
                let own = |part: &Term| {
                    (template.is(Tag::Check) && matches!(part, Term::Column(_)))
                        .then_some(Term::Column(new.column))
                };
                new.clauses = vec![term.replaced(&own)];
                table.rows[0]
                    .values
                    .extend(schema.palette.pick(new.column.ty, &mut Dice::new(0, 0)));
                table.columns.push(new);
            }
            Place::Table => {
                // The least that every shape allows: two columns and no rows.
                table.columns.truncate(2);
                table.rows.clear();
                if template.is(Tag::WithoutRowid) {
                    table.key = self.tagged(Place::Key, Tag::PrimaryKey)?;
                }
                table.shape = term;
            }
            Place::Constraint => table.constraints.push(index(term, self.plain(Place::Part))),
            Place::Index => table.indexes.push(index(term, self.plain(Place::Part))),
            Place::Part => table.indexes.push(index(self.plain(Place::Index), term)),
            Place::Change | Place::Statistics | Place::Maintenance => {
                if template.is(Tag::Upsert) {
                    table.key = self.tagged(Place::Key, Tag::PrimaryKey)?;
                }
                if template.is(Tag::FullText) {
                    table.shape = self.tagged(Place::Table, Tag::FullText)?;
                }
                table.afterwards.push(term);
            }
            Place::Setting => schema.settings.push(term),
            Place::Join => schema.from.0.push(Source {
                relation: "t0",
                alias: "u0",
                join: Some(term),
            }),
            Place::Naming => schema
                .views
                .push(view(term, self.plain(Place::View), first)),
            Place::View if template.is(Tag::Grouped) && !template.is(Tag::ByFirst) => schema
                .views
                .push(view(inline, term, self.plain(Place::Total))),
            Place::View if template.is(Tag::Constant) => {
                schema
                    .views
                    .push(view(inline, term, Term::literal("1", Type::Int)))
            }
            Place::View => schema.views.push(view(inline, term, first)),
            Place::Window => schema
                .views
                .push(view(inline, self.plain(Place::View), term)),
            _ => return None,
        }
        if let Some(view) = schema.views.first() {
            schema.from = FromClause(vec![Source::first(view.name)]);
        }
        Some(schema)
    }

    async fn closed_routes<E: Engine>(
        &self,
        workspace: &mut Workspace<E>,
        tries: &mut Tries,
        wanted: &Wanted<'_>,
    ) -> Result<BTreeSet<&'static str>, Fault> {
        let schema = self
            .schema(Template::plain(self.dialect, Place::Index))
            .unwrap_or_else(|| self.base.clone());
        let copy = copy::schema(&schema, &[]);
        let (mut closed, mut is_loaded) = (BTreeSet::new(), false);
        let mut finds_the_row = async |workspace: &mut Workspace<E>, way: &Way, query: &str| {
            if !std::mem::replace(&mut is_loaded, true) {
                workspace.load(&schema).await?;
            }
            if let Detour::PlainCopy = way.detour {
                workspace.copy(&schema, &copy).await?;
            }
            if let Detour::Restated(Restating::Stored) = way.detour {
                workspace
                    .execute("CREATE TABLE m0 AS SELECT 1 AS k".to_owned())
                    .await?;
                workspace.has_created("m0");
            }
            // An engine may run only the first of several statements. Any other wrong answer is for the hunt to find.
            let is_one_statement = !matches!(way.detour, Detour::Planner(_));
            (workspace.ask(query).await?.len() == 1 || is_one_statement)
                .then_some(())
                .ok_or_else(unsupported)
        };
        let selects = routes::all(&schema, self.dialect, &["i0"], &[]);
        for way in &selects.ways {
            let query = match way.detour {
                _ if wanted.without.contains(&way.feature) => continue,
                Detour::Restated(Restating::Stored) => {
                    selects.along(&way.detour, "t0.k = (SELECT k FROM m0)")
                }
                Detour::Rewrite | Detour::Restated(_) => continue,
                Detour::PlainCopy => routes::ordinary(&copy).along(&way.detour, "k = 1"),
                _ => selects.along(&way.detour, "t0.k = 1"),
            };
            let attempt =
                async |workspace: &mut _| finds_the_row(workspace, way, &query.text()).await;
            if !tries.accepts(workspace, &[way.feature], attempt).await? {
                closed.insert(way.feature);
            }
        }
        for Setting { name, on, off } in wanted.settings {
            for statement in [on, off] {
                let refused = |fault: Fault| {
                    Fault::Lost(format!(
                        "the route `{name}` cannot be taken: `{statement}`: {}",
                        fault.into_message()
                    ))
                };
                workspace.ask(statement).await.map_err(refused)?;
            }
        }
        Ok(closed)
    }
}
