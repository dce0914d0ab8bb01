//! Goes through all the terms of a schema, to read them or to change them.

use super::schema::{FromClause, Schema, Table, View};
use super::term::Term;

/// The terms of a table, a view or a schema, once by shared and once by mutable reference.
macro_rules! terms {
    ($terms:ident, $iter:ident $(, $mut:tt)?) => {
        impl Table {
            fn $terms(& $($mut)? self) -> Vec<& $($mut)? Term> {
                let mut terms = vec![& $($mut)? self.shape, & $($mut)? self.key];
                terms.extend(self.afterwards.$iter());
                for column in self.columns.$iter() {
                    terms.push(& $($mut)? column.declared);
                    terms.extend(column.clauses.$iter());
                }
                for index in self.constraints.$iter().chain(self.indexes.$iter()) {
                    terms.push(& $($mut)? index.shape);
                    for part in index.parts.$iter() {
                        terms.extend([& $($mut)? part.shape, & $($mut)? part.key]);
                    }
                }
                terms.extend(self.rows.$iter().flat_map(|row| row.values.$iter()));
                terms
            }
        }

        impl FromClause {
            fn $terms(& $($mut)? self) -> impl Iterator<Item = & $($mut)? Term> {
                self.0.$iter().flat_map(|source| source.join.$iter())
            }
        }

        impl View {
            pub(super) fn $terms(& $($mut)? self) -> Vec<& $($mut)? Term> {
                let mut terms = vec![& $($mut)? self.naming, & $($mut)? self.shape];
                terms.extend(self.columns.$iter().map(|(_, term)| term));
                terms.extend(self.filter.$iter().chain(self.from.$terms()));
                terms
            }
        }

        impl Schema {
            pub(super) fn $terms(& $($mut)? self) -> Vec<& $($mut)? Term> {
                let mut terms = Vec::from_iter(self.settings.$iter().chain(self.from.$terms()));
                terms.extend(self.tables.$iter().flat_map(Table::$terms));
                terms.extend(self.views.$iter().flat_map(View::$terms));
                terms
            }
        }
    };
}
terms!(terms, iter);
terms!(terms_mut, iter_mut, mut);

impl Schema {
    /// Whether a view or a join looks at row ids.
    pub(super) fn reads_row_ids(&self) -> bool {
        let in_views = self.views.iter().flat_map(View::terms);
        in_views.chain(self.from.terms()).any(Term::reads_row_ids)
    }

    /// The schema with each part of a term replaced for which `change` gives another.
    pub(super) fn replaced(&self, change: &impl Fn(&Term) -> Option<Term>) -> Schema {
        let mut schema = self.clone();
        for term in schema.terms_mut() {
            *term = term.replaced(change);
        }
        schema
    }
}
