//! One case's tables, rows, views and `FROM` clause, and their SQL.

use std::rc::Rc;

use super::palette::Palette;
use super::template::{Tag, Template};
use super::term::{Column, Name, Style, Term, Written};

/// The most rows that a table is given, unless it is a large one.
pub(super) const SMALL_TABLE: usize = 20;

#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub(super) palette: Rc<Palette>,
    pub(super) settings: Vec<Term>,
    pub(super) tables: Vec<Table>,
    pub(super) views: Vec<View>,
    /// What every query of the case selects from.
    pub(super) from: FromClause,
}

#[derive(Clone, Debug)]
pub(super) struct Table {
    pub(super) name: Name,
    pub(super) shape: Term,
    pub(super) key: Term,
    pub(super) columns: Vec<Definition>,
    pub(super) constraints: Vec<Index>,
    pub(super) indexes: Vec<Index>,
    /// The indexes are kept up row by row, not built over rows that are there.
    pub(super) indexes_first: bool,
    pub(super) rows: Vec<Row>,
    /// The statements that follow the rows: changes, then maintenance, then statistics.
    pub(super) afterwards: Vec<Term>,
}

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub(super) column: Column,
    pub(super) declared: Term,
    pub(super) clauses: Vec<Term>,
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) key: usize,
    /// One for each column, even where none is inserted.
    pub(super) values: Vec<Term>,
}

/// An index, or a constraint that makes one.
#[derive(Clone, Debug)]
pub(super) struct Index {
    pub(super) name: Name,
    pub(super) shape: Term,
    pub(super) parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) shape: Term,
    pub(super) key: Term,
}

#[derive(Clone, Debug)]
pub(super) struct View {
    pub(super) name: Name,
    pub(super) naming: Term,
    pub(super) shape: Term,
    pub(super) columns: Vec<(Name, Term)>,
    pub(super) from: FromClause,
    pub(super) filter: Option<Term>,
}

#[derive(Clone, Debug)]
pub(super) struct FromClause(pub(super) Vec<Source>);

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// The table or view.
    pub(super) relation: Name,
    pub(super) alias: Name,
    /// How it is joined to those before it. The first source has none.
    pub(super) join: Option<Term>,
}

fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Definition {
    /// It is added once the rows are there, so they do not store it.
    pub(super) fn is_added(&self) -> bool {
        self.clauses.iter().any(|clause| clause.is(Tag::Added))
    }

    pub(super) fn is_generated(&self) -> bool {
        self.is(Tag::Generated)
    }

    pub(super) fn is_inserted(&self) -> bool {
        !self.is_added() && !self.is_generated()
    }

    fn is_unique(&self) -> bool {
        self.is(Tag::Unique) || self.is(Tag::PrimaryKey)
    }

    fn is(&self, tag: Tag) -> bool {
        self.declared.is(tag) || self.clauses.iter().any(|clause| clause.is(tag))
    }

    pub(super) fn sql(&self) -> String {
        let clauses = [&self.declared]
            .into_iter()
            .chain(&self.clauses)
            .map(|clause| clause.sql(Style::bare(&[])));
        clauses
            .filter(|clause| !clause.is_empty())
            .fold(self.column.name.to_owned(), |sql, clause| {
                sql + " " + &clause
            })
    }
}

impl Index {
    pub(super) fn sql(&self, table: Name) -> String {
        let parts = listed(self.parts.iter().map(|part| {
            let key = part.key.sql(Style::bare(&[]));
            let key = if matches!(part.key, Term::Column(_)) {
                key
            } else {
                format!("({key})")
            };
            part.shape.sql(Style::bare(&[("key", &key)]))
        }));
        self.shape.sql(Style::bare(&[
            ("name", self.name),
            ("table", table),
            ("parts", &parts),
        ]))
    }

    /// The condition of a partial index, or the column that it wants not to be null.
    pub(super) fn filter(&self) -> Option<&Term> {
        self.shape
            .operands()
            .first()
            .filter(|_| self.shape.is(Tag::Partial))
    }
}

impl Table {
    /// A table with a key and nothing else.
    pub(super) fn new(name: Name, shape: &'static Template, key: &'static Template) -> Self {
        Self {
            name,
            shape: Term::of(shape),
            key: Term::of(key),
            columns: Vec::new(),
            constraints: Vec::new(),
            indexes: Vec::new(),
            indexes_first: false,
            rows: Vec::new(),
            afterwards: Vec::new(),
        }
    }

    /// A bound on its keys, so that a join's key can give it some digits of its own.
    pub(super) fn span(&self) -> u64 {
        let is_large = self.rows.last().is_some_and(|row| row.key > SMALL_TABLE);
        if is_large { 10_000 } else { 100 }
    }

    /// The names of its columns beside the key, each after a comma.
    pub(super) fn names(&self, is_wanted: impl Fn(&Definition) -> bool) -> String {
        let wanted = self.columns.iter().filter(|column| is_wanted(column));
        wanted
            .flat_map(|definition| [", ", definition.column.name])
            .collect()
    }

    /// Whether one of its columns beside the key is its row id, if the engine has those.
    pub(super) fn has_row_id_alias(&self) -> bool {
        let is_key = |definition: &Definition| {
            let is_named_by = |constraint: &Index| {
                matches!(&constraint.parts[..], [Part { key: Term::Column(column), .. }]
                    if column.name == definition.column.name)
            };
            definition.is(Tag::PrimaryKey)
                || (self.constraints.iter()).any(|constraint| {
                    constraint.shape.is(Tag::PrimaryKey) && is_named_by(constraint)
                })
        };
        (self.columns.iter()).any(|column| column.is(Tag::RowIdType) && is_key(column))
    }

    /// Whether a conflict replaces or drops a row, so that the order of a write's rows decides which stay.
    pub(super) fn resolves_conflicts(&self) -> bool {
        self.columns.iter().any(|column| column.is(Tag::Unordered))
    }

    /// Whether `row` plainly breaks a constraint, after the `earlier` ones. Others may too, with
    /// values that are written differently and are equal all the same.
    pub(super) fn refuses(&self, row: &Row, earlier: &[Row]) -> bool {
        let is_unique = |it: &Term| it.is(Tag::Unique) || it.is(Tag::PrimaryKey);
        let place = |part: &Part| {
            let mut columns = self.columns.iter();
            columns.position(|it| it.is_inserted() && part.key == Term::Column(it.column))
        };
        let several = (self.constraints.iter().chain(&self.indexes))
            .filter(|index| is_unique(&index.shape) && !index.shape.is(Tag::Partial))
            .filter_map(|index| index.parts.iter().map(place).collect());
        let with = |test: fn(&Definition) -> bool| {
            (0..self.columns.len()).filter(move |at| test(&self.columns[*at]))
        };
        let single = with(Definition::is_unique).map(|at| vec![at]);
        let is_null = |at: usize| row.values[at].is_literal("NULL");
        let is_repeated = |places: Vec<usize>| {
            let is_same = |old: &Row| places.iter().all(|&at| old.values[at] == row.values[at]);
            !places.iter().any(|&at| is_null(at)) && earlier.iter().any(is_same)
        };
        with(|it| it.is(Tag::NotNull)).any(is_null) || single.chain(several).any(is_repeated)
    }

    /// The columns of one of its constraints, if it has one that an upsert can name.
    pub(super) fn unique_columns(&self) -> Option<Vec<Name>> {
        if self.shape.is(Tag::Virtual) {
            return None;
        }
        let single = (self.columns.iter())
            .filter(|column| column.is_unique())
            .map(|unique| vec![unique.column.name]);
        let name = |part: &Part| match part.key {
            Term::Column(column) => Some(column.name),
            _ => None,
        };
        let several = (self.constraints.iter())
            .filter_map(|constraint| constraint.parts.iter().map(name).collect());
        let has_unique_key = self.key.is(Tag::PrimaryKey) || self.key.is(Tag::Unique);
        (single.chain(several))
            .find(|names| !names.contains(&"k"))
            .or(has_unique_key.then(|| vec!["k"]))
    }

    pub(super) fn create(&self, shape: &Term) -> Vec<Written> {
        let columns = || self.columns.iter().filter(|column| !column.is_added());
        let constraints = self
            .constraints
            .iter()
            .map(|constraint| constraint.sql(self.name));
        let key = self.key.sql(Style::default());
        let definitions = listed(
            [key]
                .into_iter()
                .chain(columns().map(Definition::sql))
                .chain(constraints),
        );
        let names = format!("k{}", self.names(|column| !column.is_added()));
        shape.statements(Style::bare(&[
            ("name", self.name),
            ("columns", &definitions),
            ("names", &names),
        ]))
    }

    pub(super) fn add_column(&self, column: &Definition) -> String {
        format!("ALTER TABLE {} ADD COLUMN {}", self.name, column.sql())
    }

    pub(super) fn select_all(&self) -> String {
        format!("SELECT k{} FROM {}", self.names(|_| true), self.name)
    }

    pub(super) fn insert(&self, rows: &[Row]) -> String {
        let inserted: Vec<_> = self.columns.iter().map(Definition::is_inserted).collect();
        let mut sql = format!("INSERT INTO {}", self.name);
        if inserted.contains(&false) {
            sql += &format!("(k{})", self.names(Definition::is_inserted));
        }
        for (at, row) in rows.iter().enumerate() {
            sql.extend([
                if at == 0 { " VALUES (" } else { ", (" },
                &row.key.to_string(),
            ]);
            for (value, _) in row
                .values
                .iter()
                .zip(&inserted)
                .filter(|(_, inserted)| **inserted)
            {
                sql.push_str(", ");
                value.write(Style::default(), &mut sql);
            }
            sql.push(')');
        }
        sql
    }

    /// The keys of each of its indexes, those that constraints make included.
    pub(super) fn index_keys(&self) -> Vec<Vec<Term>> {
        let mut keys: Vec<_> = self
            .columns
            .iter()
            .filter(|column| column.is_unique())
            .map(|unique| vec![Term::Column(unique.column)])
            .collect();
        keys.extend(self.constraints.iter().chain(&self.indexes).map(|index| {
            match index.shape.has_slot("parts") {
                true => index.parts.iter().map(|part| part.key.clone()).collect(),
                false => index.shape.operands().to_vec(),
            }
        }));
        keys
    }
}

impl View {
    pub(super) fn is_inline(&self) -> bool {
        self.naming.is(Tag::Inline)
    }

    /// Its `CREATE VIEW`, or the subquery that stands for it.
    pub(super) fn sql(&self, schema: &Schema) -> String {
        self.naming.sql(Style::qualified(&[
            ("name", self.name),
            ("select", &self.select(schema)),
        ]))
    }

    pub(super) fn select(&self, schema: &Schema) -> String {
        let key = self.from.key(schema);
        let slots = [("key", key.as_str())];
        let style = Style::qualified(&slots);
        let columns: String = self
            .columns
            .iter()
            .map(|(name, term)| format!(", {} AS {name}", term.sql(style)))
            .collect();
        let filter = self
            .filter
            .as_ref()
            .map(|filter| format!(" WHERE {}", filter.sql(style)))
            .unwrap_or_default();
        self.shape.sql(Style::qualified(&[
            ("key", &key),
            ("span", &self.from.span(schema).to_string()),
            ("columns", &columns),
            (
                "positions",
                &listed((1..=self.columns.len() + 1).map(|position| position.to_string())),
            ),
            ("from", &self.from.sql(schema)),
            ("where", &filter),
        ]))
    }
}

impl Source {
    pub(super) fn first(relation: Name) -> Self {
        Self {
            relation,
            alias: relation,
            join: None,
        }
    }

    /// A row of the join may have no row of this source.
    fn may_be_missing(&self) -> bool {
        self.join.as_ref().is_some_and(|join| join.is(Tag::Left))
    }

    /// A row of the join may have no row of the sources before this one.
    pub(super) fn may_miss_earlier(&self) -> bool {
        self.join.as_ref().is_some_and(|join| join.is(Tag::Right))
    }

    pub(super) fn sql(&self, schema: &Schema) -> String {
        match schema.view(self.relation).filter(|view| view.is_inline()) {
            Some(view) => format!("{} AS {}", view.sql(schema), self.alias),
            None if self.alias == self.relation => self.alias.to_owned(),
            None => format!("{} AS {}", self.relation, self.alias),
        }
    }
}

impl FromClause {
    pub(super) fn sql(&self, schema: &Schema) -> String {
        self.sql_with(false, |source| source.sql(schema))
    }

    /// The clause with each source written by `write`.
    pub(super) fn sql_with(&self, hide_links: bool, write: impl Fn(&Source) -> String) -> String {
        let mut sql = String::new();
        for source in &self.0 {
            let Some(join) = &source.join else {
                sql = write(source);
                continue;
            };
            sql.push_str(if join.is(Tag::Comma) { "" } else { " " });
            join.write(
                Style {
                    hide_links,
                    ..Style::qualified(&[("source", &write(source))])
                },
                &mut sql,
            );
        }
        sql
    }

    /// Whether every join in it is one with `USING`, or a natural one.
    pub(super) fn shares_a_column(&self) -> bool {
        let mut joins = self.0.iter().flat_map(|source| &source.join);
        joins.all(|join| join.is(Tag::Using))
    }

    /// An integer that tells the rows apart, made of the keys of all sources.
    pub(super) fn key(&self, schema: &Schema) -> String {
        let (mut digits, mut scale, mut may_be_missing) = (Vec::new(), 1, false);
        for source in self.0.iter().rev() {
            let digit = match may_be_missing || source.may_be_missing() {
                true => format!("coalesce({}.k, 0)", source.alias),
                false => format!("{}.k", source.alias),
            };
            digits.insert(
                0,
                if scale == 1 {
                    digit
                } else {
                    format!("{digit} * {scale}")
                },
            );
            scale *= schema.span(source.relation);
            may_be_missing |= source.may_miss_earlier();
        }
        digits.join(" + ")
    }

    /// A bound on its keys.
    pub(super) fn span(&self, schema: &Schema) -> u64 {
        self.0
            .iter()
            .map(|source| schema.span(source.relation))
            .product()
    }
}

impl Schema {
    pub(super) fn table(&self, name: Name) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == name)
    }

    pub(super) fn view(&self, name: Name) -> Option<&View> {
        self.views.iter().find(|view| view.name == name)
    }

    /// A bound on the keys of a table or view.
    pub(super) fn span(&self, relation: Name) -> u64 {
        match self.view(relation) {
            Some(view) => view.from.span(self) * if view.shape.has_slot("span") { 2 } else { 1 },
            None => self.table(relation).map_or(1, Table::span),
        }
    }

    /// The columns of a table or view, under the name `source`. The key is not among them.
    pub(super) fn columns(&self, relation: Name, source: Name) -> Vec<Column> {
        let stored = self
            .table(relation)
            .into_iter()
            .flat_map(|table| &table.columns);
        let computed = self
            .view(relation)
            .into_iter()
            .flat_map(|view| &view.columns);
        let stored = stored.map(|definition| Column {
            source,
            ..definition.column
        });
        stored
            .chain(computed.map(|(name, term)| Column {
                source,
                name,
                ty: term.ty(),
            }))
            .collect()
    }
}
