//! Draws a schema with its rows.

use std::rc::Rc;

use super::change;
use super::compose::Composer;
use super::grammar::Grammar;
use super::palette::{self, Palette};
use super::schema::{
    Definition, FromClause, Index, Part, Row, SMALL_TABLE, Schema, Source, Table, View,
};
use super::scope::Scope;
use super::swarm::Swarm;
use super::template::{Place, Tag, Template, Type};
use super::term::{Column, Name, Term};
use crate::dice::Dice;

const TABLES: [Name; 3] = ["t0", "t1", "t2"];
const VIEWS: [Name; 2] = ["v0", "v1"];
const ALIASES: [Name; 4] = ["u0", "u1", "u2", "u3"];
const INDEXES: [[Name; 3]; 3] = [["i0", "i1", "i2"], ["i3", "i4", "i5"], ["i6", "i7", "i8"]];
const COLUMNS: [Name; 4] = ["c0", "c1", "c2", "c3"];

/// A join's key must fit PostgreSQL's `INT`.
const MAX_SPAN: u64 = 1 << 30;
/// A join gets no further source once it could have more rows than this.
const MAX_ROWS: usize = 300;

/// Some plans are chosen only for a large table, but a case with one takes twenty times as long.
const CASES_PER_LARGE_TABLE: usize = 100;

pub(super) fn schema(grammar: &Grammar, swarm: Swarm, dice: &mut Dice) -> Schema {
    let grammar = &grammar.with(&swarm);
    let palette = Rc::new(Palette::draw(grammar, swarm, dice));
    let from = FromClause(Vec::new());
    let schema = Schema {
        palette,
        settings: Vec::new(),
        tables: Vec::new(),
        views: Vec::new(),
        from,
    };
    Generator {
        grammar,
        dice,
        schema,
    }
    .finish()
}

struct Generator<'a> {
    grammar: &'a Grammar,
    dice: &'a mut Dice,
    /// What has been drawn so far.
    schema: Schema,
}

impl Generator<'_> {
    fn finish(mut self) -> Schema {
        let sources = *self
            .dice
            .pick(&[1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4]);
        self.schema.settings = Vec::from_iter(self.maybe(Place::Setting, 20).map(Term::of));
        let tables = if self.dice.percent(75) {
            sources.min(TABLES.len())
        } else {
            self.dice.between(1, TABLES.len())
        };
        let has_large_table = self.dice.below(CASES_PER_LARGE_TABLE) == 0;
        for number in 0..tables {
            let rows = match [SMALL_TABLE, 10, 6, 4][sources - 1] {
                _ if has_large_table && number == 0 => self.dice.between(100, MAX_ROWS),
                _ if self.dice.percent(6) => 0,
                most => self.dice.between(1, most),
            };
            let table = self.table(number, rows);
            self.schema.tables.push(table);
        }
        for number in 0..tables {
            for _ in 0..*self
                .dice
                .pick(&[0, 0, 0, 0, 0, 0, 0, 1, 1, change::MOST_IN_SETUP])
            {
                let change = change::draw(self.grammar, &self.schema, number, true, self.dice);
                self.schema.tables[number].afterwards.extend(change);
            }
            self.maintain(number);
        }
        if let Some(template) = self.maybe(Place::Statistics, if has_large_table { 80 } else { 35 })
        {
            let one = self.dice.below(tables);
            let chosen = if template.is(Tag::EachTable) {
                0..tables
            } else {
                one..one + 1
            };
            self.schema.tables[chosen]
                .iter_mut()
                .for_each(|table| table.afterwards.push(Term::of(template)));
        }
        for name in &VIEWS[..*self.dice.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 1, 2])] {
            let view = self.view(name);
            self.schema.views.extend(view);
        }
        self.schema.from = self.from(sources);
        self.schema
    }

    /// Only its own maintenance shows that a full-text index is damaged, so that table always gets some.
    fn maintain(&mut self, table: usize) {
        let table = &mut self.schema.tables[table];
        let is_full_text = table.shape.is(Tag::FullText);
        if is_full_text || self.dice.percent(5) {
            let mut picks = (0..8).filter_map(|_| self.grammar.pick(Place::Maintenance, self.dice));
            let template = picks.find(|template| template.is(Tag::FullText) == is_full_text);
            table.afterwards.extend(template.map(Term::of));
        }
    }

    fn maybe(&mut self, place: Place, percent: usize) -> Option<&'static Template> {
        if self.dice.percent(percent) {
            self.grammar.pick(place, self.dice)
        } else {
            None
        }
    }

    /// A template for a place that cannot stay empty.
    fn template(&mut self, place: Place) -> &'static Template {
        self.grammar
            .pick(place, self.dice)
            .unwrap_or_else(|| Template::plain(self.grammar.dialect, place))
    }

    fn compose<'a>(&'a mut self, scope: &'a Scope) -> Composer<'a> {
        Composer::new(self.grammar, &self.schema.palette, scope, self.dice)
    }

    fn fill(&mut self, template: &'static Template, scope: &Scope) -> Term {
        let depth = self.dice.below(2);
        self.compose(scope).fill(template, Type::Any, depth)
    }

    fn table(&mut self, number: usize, rows: usize) -> Table {
        let (shape, key) = (self.template(Place::Table), self.template(Place::Key));
        let mut table = Table::new(
            TABLES[number],
            Template::plain(self.grammar.dialect, Place::Table),
            key,
        );
        let mut has_primary_key = key.is(Tag::PrimaryKey);
        let (mut scope, mut stored) = (Scope::default(), Scope::default());
        // An R*Tree has pairs of coordinates.
        let width = if shape.is(Tag::Coordinates) {
            2
        } else {
            *self.dice.pick(&[1, 1, 2, 2, 2, 3, 3, 4])
        };
        for name in &COLUMNS[..width] {
            let definition = self.definition(table.name, name, &stored, &mut has_primary_key);
            stored
                .columns
                .extend(definition.is_inserted().then_some(definition.column));
            scope.columns.push(definition.column);
            table.columns.push(definition);
        }
        if !shape.is(Tag::Virtual) || table.columns.iter().all(Definition::is_inserted) {
            table.shape = self.fill(shape, &stored);
        }

        let needs_key = shape.is(Tag::WithoutRowid) && !has_primary_key;
        let mut constraints =
            (0..8).filter_map(|_| self.grammar.pick(Place::Constraint, self.dice));
        let constraint = constraints.find(|template| {
            if template.is(Tag::PrimaryKey) {
                !has_primary_key
            } else {
                !needs_key
            }
        });
        if let Some(template) = constraint.filter(|_| needs_key || self.dice.percent(15)) {
            let mut constraint = self.index("", template, &stored, 0);
            if !self.grammar.is_loose() {
                let plain = Term::of(Template::plain(self.grammar.dialect, Place::Part));
                constraint
                    .parts
                    .iter_mut()
                    .for_each(|part| part.shape = plain.clone());
            }
            table.constraints.push(constraint);
        }
        for name in &INDEXES[number][..*self.dice.pick(&[0, 0, 1, 1, 1, 1, 2, 2, 3])] {
            let template = self
                .maybe(Place::Index, 100)
                .filter(|template| self.compose(&scope).can_fill(template));
            table
                .indexes
                .extend(template.map(|template| self.index(name, template, &scope, 20)));
        }
        table.indexes_first = self.dice.percent(50);
        table.rows = self.rows(&table, rows);
        table
    }

    fn definition(
        &mut self,
        source: Name,
        name: Name,
        earlier: &Scope,
        has_primary_key: &mut bool,
    ) -> Definition {
        let mut is_allowed = |template: &Template| {
            !template.is(Tag::PrimaryKey) || !std::mem::replace(has_primary_key, true)
        };
        let declared = Some(self.template(Place::Type)).filter(|template| is_allowed(template));
        let declared =
            declared.unwrap_or_else(|| Template::plain(self.grammar.dialect, Place::Type));
        let column = Column {
            source,
            name,
            ty: declared.ty,
        };
        let mut templates: Vec<&Template> = Vec::new();
        for _ in 0..*self.dice.pick(&[0, 0, 0, 1, 1, 2]) {
            let Some(template) = self.grammar.pick_typed(Place::Column, column.ty, self.dice)
            else {
                break;
            };
            // A column that is computed, or added later, can take few other clauses.
            let stands_alone =
                |template: &Template| template.is(Tag::Added) || template.is(Tag::Generated);
            let fits = match stands_alone(template) {
                true => {
                    templates.is_empty()
                        && !earlier.columns.is_empty()
                        && !declared.is(Tag::PrimaryKey)
                }
                false => templates
                    .iter()
                    .all(|old| old.feature != template.feature && !stands_alone(old)),
            };
            if fits && is_allowed(template) {
                templates.push(template);
            }
        }
        let own = Scope {
            columns: vec![column],
            ..Scope::default()
        };
        let fill = |template: &'static Template| {
            let scope = if template.is(Tag::Check) {
                &own
            } else {
                earlier
            };
            self.compose(scope).fill(
                template,
                column.ty,
                usize::from(template.is(Tag::Generated)),
            )
        };
        Definition {
            column,
            declared: Term::of(declared),
            clauses: templates.into_iter().map(fill).collect(),
        }
    }

    /// An index whose keys are expressions `computed` percent of the time.
    fn index(
        &mut self,
        name: Name,
        template: &'static Template,
        scope: &Scope,
        computed: usize,
    ) -> Index {
        let mut columns = scope.columns.clone();
        self.dice.shuffle(&mut columns);
        columns.truncate(*self.dice.pick(&[1, 1, 1, 2, 2, 3]));
        if self.dice.percent(25) {
            // With the row key in it, the index covers a query.
            columns.push(Column {
                name: "k",
                ty: Type::Int,
                ..columns[0]
            });
        }
        if self.dice.percent(4) && (template.place == Place::Index || self.grammar.is_loose()) {
            // An engine that drops a repeated key must mind its collation and its direction.
            columns.push(*self.dice.pick(&columns));
        }
        let part = |column: Column| {
            let ty = if self.dice.percent(20) {
                Type::Bool
            } else {
                column.ty
            };
            let expression = match self.dice.percent(computed) {
                true if self.dice.percent(5) => {
                    Some(self.compose(&Scope::default()).constant_expression(ty))
                }
                true => self.compose(scope).expression(ty, 0),
                false => None,
            };
            // A part that asks for a type, as a prefix does, is only for a column.
            let kind = if expression.is_some() {
                Type::Bool
            } else {
                column.ty
            };
            let shape = self.grammar.pick_typed(Place::Part, kind, self.dice);
            Part {
                shape: Term::of(
                    shape.unwrap_or_else(|| Template::plain(self.grammar.dialect, Place::Part)),
                ),
                key: expression.unwrap_or(Term::Column(column)),
            }
        };
        let parts = columns
            .into_iter()
            .filter(|_| template.has_slot("parts"))
            .map(part)
            .collect();
        Index {
            name,
            shape: self.fill(template, scope),
            parts,
        }
    }

    fn rows(&mut self, table: &Table, count: usize) -> Vec<Row> {
        let nulls = *self.dice.pick(&[5, 15, 15, 35]);
        // A refused row can damage an index, but then the others have to be sent one by one.
        let has_conflicts = table.resolves_conflicts() || self.dice.percent(15);
        let nothing = Scope::default();
        // The palette has too few values to make an index on a large table worth using.
        let spread = if count > SMALL_TABLE {
            *self.dice.pick(&[0, 20, count])
        } else {
            0
        };
        let mut value = |definition: &Definition| {
            let ty = definition.column.ty;
            let value = if spread > 0
                && [Type::Int, Type::Real, Type::Any].contains(&ty)
                && self.dice.percent(85)
            {
                Some(Term::literal(
                    self.dice.below(spread).to_string(),
                    Type::Int,
                ))
            } else if definition.declared.is(Tag::PrimaryKey) {
                let pooled = self
                    .schema
                    .palette
                    .pick(ty, self.dice)
                    .filter(|_| self.dice.percent(60));
                pooled.or_else(|| palette::fresh(self.grammar, ty, self.dice))
            } else {
                (!self.dice.percent(nulls)).then(|| self.compose(&nothing).constant(ty))
            };
            value.unwrap_or_else(|| Term::literal("NULL", ty))
        };
        let mut rows = Vec::new();
        for key in 1..=count {
            let values = table.columns.iter().map(&mut value).collect();
            let row = Row { key, values };
            if has_conflicts || !table.refuses(&row, &rows) {
                rows.push(row);
            }
        }
        rows
    }

    fn view(&mut self, name: Name) -> Option<View> {
        let (naming, shape) = (
            self.maybe(Place::Naming, 100)?,
            self.maybe(Place::View, 100)?,
        );
        let sources = *self.dice.pick(&[1, 1, 1, 2]);
        let from = self.from(sources);
        let scope = self.schema.scope(&from, self.grammar);
        // Under any other shape, a window could give two rows with one key different values.
        let windows = if shape.feature.is_empty() { 12 } else { 0 };
        let mut columns = Vec::new();
        for (at, name) in COLUMNS[..self.dice.between(1, 3)].iter().enumerate() {
            let column = *scope
                .columns
                .get(at)
                .unwrap_or_else(|| self.dice.pick(&scope.columns));
            let term = match (self.maybe(Place::Window, windows), self.dice.below(10)) {
                _ if shape.is(Tag::ByFirst) && at == 0 => {
                    Some(self.compose(&scope).of_place(Place::Grouping, 0))
                }
                _ if shape.is(Tag::Grouped) => Some(self.compose(&scope).of_place(Place::Total, 0)),
                _ if shape.is(Tag::Constant) => Some(
                    self.compose(&Scope::default())
                        .constant_expression(column.ty),
                ),
                (Some(window), _) => Some(self.fill(window, &scope)),
                (_, 0) => Some(self.compose(&scope).constant(column.ty)),
                (_, 1) => self.compose(&scope).expression(Type::Bool, 0),
                (_, 2..=3) => self.compose(&scope).expression(column.ty, 0),
                (_, 4..=5) => Some(Term::Column(*self.dice.pick(&scope.columns))),
                _ => None,
            };
            columns.push((*name, term.unwrap_or(Term::Column(column))));
        }
        let filter = self.dice.percent(35).then(|| self.compose(&scope).leaf());
        // A view of constants may have no `FROM` clause to take a column from.
        let scope = match shape.is(Tag::Constant) {
            true => Scope::default(),
            false => scope,
        };
        let view = View {
            name,
            naming: Term::of(naming),
            shape: self.fill(shape, &scope),
            columns,
            from,
            filter,
        };
        (view.from.span(&self.schema) < MAX_SPAN / 2).then_some(view)
    }

    fn from(&mut self, sources: usize) -> FromClause {
        let mut relations: Vec<_> = self.schema.tables.iter().map(|table| table.name).collect();
        self.dice.shuffle(&mut relations);
        for view in &self.schema.views {
            relations.insert(self.dice.below(sources.min(relations.len() + 1)), view.name);
        }
        let mut from = FromClause(vec![Source::first(relations[0])]);
        for (at, alias) in ALIASES.iter().enumerate().take(sources).skip(1) {
            let relation = *relations
                .get(at)
                .unwrap_or_else(|| self.dice.pick(&relations));
            let alias = if at < relations.len() {
                relation
            } else {
                alias
            };
            let is_small = from.span(&self.schema) * self.schema.span(relation) < MAX_SPAN
                && self.most_rows(&from)
                    * self.most_rows(&FromClause(vec![Source::first(relation)]))
                    <= MAX_ROWS.max(self.schema.tables[0].rows.len() * 6);
            // A chain of one kind of join is common in real queries, and would be rare by chance.
            let last = from.0[at - 1].join.as_ref().and_then(Term::template);
            let template = (last.filter(|_| self.dice.percent(20)))
                .or_else(|| self.maybe(Place::Join, 100))
                // After any other join, the column of `USING` would be ambiguous.
                .filter(|template| !template.is(Tag::Using) || from.shares_a_column());
            let Some(template) = template.filter(|_| is_small) else {
                break;
            };
            let (scope, inner) = (
                self.schema.scope(&from, self.grammar),
                self.schema.linkable_columns(relation, alias, self.grammar),
            );
            let depth = self.dice.below(2);
            let join = self
                .compose(&scope)
                .joining(&inner)
                .fill(template, Type::Any, depth);
            from.0.push(Source {
                relation,
                alias,
                join: Some(join),
            });
        }
        from
    }

    fn most_rows(&self, from: &FromClause) -> usize {
        let rows = |source: &Source| match self.schema.view(source.relation) {
            Some(view) => self.most_rows(&view.from),
            None => self
                .schema
                .table(source.relation)
                .map_or(1, |table| table.rows.len().max(1)),
        };
        from.0.iter().map(rows).product()
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::sql::Dialect;

    pub(in crate::sql::scratch) fn schemas(dialect: Dialect) -> impl Iterator<Item = Schema> {
        let grammar = Grammar::new(dialect, &Vec::from_iter(Template::all(dialect)));
        (0..400).map(move |case| schema(&grammar, Swarm::default(), &mut Dice::new(1, case)))
    }

    #[cfg(feature = "sqlite")]
    #[test]
    fn most_rows_are_accepted_and_some_break_a_constraint() {
        let (mut rows, mut refused) = (0, 0);
        for table in schemas(Dialect::Sqlite).flat_map(|schema| schema.tables) {
            let db = rusqlite::Connection::open_in_memory().unwrap();
            let create = table.create(&table.shape).remove(0).sql;
            if create.contains("UNIQUE") && db.execute_batch(&create).is_ok() {
                let is_refused = |row: &&[Row]| db.execute_batch(&table.insert(row)).is_err();
                rows += table.rows.len();
                refused += table.rows.chunks(1).filter(is_refused).count();
            }
        }
        assert!((1..rows / 4).contains(&refused), "{refused} of {rows}");
    }

    #[test]
    fn no_update_sets_one_column_twice() {
        let tables = schemas(Dialect::Postgres).flat_map(|schema| schema.tables);
        let mut updates = Vec::from_iter(tables.flat_map(|table| table.afterwards));
        updates.retain(|change| change.is(Tag::TwoColumns));
        assert!(updates.len() > 5, "{}", updates.len());
        for update in updates {
            let holes = &update.template().unwrap().holes;
            let set = |hole| &update.operands()[holes.iter().position(|it| *it == hole).unwrap()];
            assert_ne!(set('l'), set('k'));
        }
    }
}
