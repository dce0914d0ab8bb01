//! The names in a schema that a term may use.

use super::grammar::Grammar;
use super::schema::{FromClause, Index, Schema};
use super::template::{Tag, Type};
use super::term::{Column, Name, ROW_ID, SUBQUERY_ALIAS, Term};

/// What a term may refer to.
#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    pub(super) columns: Vec<Column>,
    /// Row keys, which are tested less often.
    pub(super) keys: Vec<Column>,
    /// The columns that a change may set.
    pub(super) writable: Vec<Column>,
    /// The columns and expressions that have an index.
    pub(super) indexed: Vec<Term>,
    /// Each key of an index with the one after it, and the columns that a join compares.
    pub(super) key_pairs: Vec<[Term; 2]>,
    /// Conditions of the schema. An optimiser looks for them in a query, and for what implies them.
    /// A column stands for the condition that it is not null.
    pub(super) echoes: Vec<Term>,
    /// What a subquery may read, with the columns as it names them.
    pub(super) tables: Vec<(Name, Vec<Column>)>,
    /// All sources are joined on one column, which may then be named without a table.
    pub(super) has_shared_column: bool,
}

impl Schema {
    /// What a condition over `from` may refer to.
    pub(super) fn scope(&self, from: &FromClause, grammar: &Grammar) -> Scope {
        let mut scope = Scope {
            has_shared_column: from.0.len() > 1 && from.shares_a_column(),
            ..Scope::default()
        };
        for source in &from.0 {
            let key = |name| Column {
                source: source.alias,
                name,
                ty: Type::Int,
            };
            scope
                .columns
                .extend(self.columns(source.relation, source.alias));
            scope.keys.push(key("k"));
            let Some(table) = self
                .table(source.relation)
                .filter(|table| table.name == source.alias)
            else {
                continue;
            };
            let writable = table.columns.iter().filter(|column| !column.is_generated());
            scope
                .writable
                .extend(writable.map(|definition| definition.column));
            if grammar.has_rowids && !table.shape.is(Tag::WithoutRowid) {
                scope.keys.push(key(ROW_ID));
            }
            if table.key.is(Tag::PrimaryKey) {
                scope.indexed.push(Term::Column(key("k")));
            }
            for keys in table.index_keys() {
                scope.key_pairs.extend(keys.array_windows().cloned());
                scope.indexed.extend(keys);
            }
            scope
                .echoes
                .extend(table.indexes.iter().filter_map(Index::filter).cloned());
        }
        let links = from
            .0
            .iter()
            .filter_map(|source| source.join.as_ref().filter(|join| join.has_hole('o')));
        for link in links.flat_map(Term::operands) {
            scope.echoes.push(link.clone());
            if let [one @ Term::Column(_), other @ Term::Column(_)] = link.operands() {
                scope.key_pairs.push([one.clone(), other.clone()]);
            }
        }

        let views = self
            .views
            .iter()
            .filter(|view| !view.is_inline())
            .map(|view| view.name);
        for name in self.tables.iter().map(|table| table.name).chain(views) {
            scope
                .tables
                .push((name, self.linkable_columns(name, SUBQUERY_ALIAS, grammar)));
        }
        scope
    }

    /// The columns by which a table or view can be related to others.
    pub(super) fn linkable_columns(
        &self,
        relation: Name,
        source: Name,
        grammar: &Grammar,
    ) -> Vec<Column> {
        let mut columns = self.columns(relation, source);
        if !grammar.is_loose() {
            // Types must match, and this way there is always an integer.
            columns.push(Column {
                source,
                name: "k",
                ty: Type::Int,
            });
        }
        columns
    }
}
