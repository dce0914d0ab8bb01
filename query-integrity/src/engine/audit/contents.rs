//! The list of what a database holds.

use crate::subject::Why;

pub(crate) struct Contents {
    pub(crate) objects: Vec<Object>,
    /// The members of a cluster whose objects could not be listed.
    pub(crate) unreached: Vec<(String, Why)>,
    /// What a message calls the objects, such as "table or view".
    pub(crate) kinds: &'static str,
    /// What a message calls the database.
    pub(crate) database: String,
    /// Our reading keeps the user's application from writing.
    pub(crate) blocks_writers: bool,
}

/// A table, a view or a collection.
#[derive(Clone, Default)]
pub(crate) struct Object {
    /// As it is shown, and as its subject is opened.
    pub(crate) name: String,
    /// Such as the name with its schema, or without quotes.
    pub(crate) other_names: Vec<String>,
    pub(crate) ignores_case: bool,
    /// It is part of checking the whole database.
    pub(crate) is_default: bool,
    pub(crate) kind: ObjectKind,
    /// A query of it reaches another server or runs a program, so it gets none unless the user names it.
    pub(crate) is_foreign: bool,
    /// In a cluster, the address of the member that has this copy of it.
    pub(crate) member: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum ObjectKind {
    /// It is audited, and gets the random checks.
    #[default]
    Table,
    /// It stores nothing, so it gets only the random checks.
    View,
    /// A collection on one more member. It is only audited.
    Copy,
    /// All that the engine stores for itself. It is only audited.
    Catalogue,
}
