//! The templates that all generated SQL is made of. They are listed in each `templates.txt` under `sql/dialect/`.

use std::{fmt, ptr};

use super::notation::Piece;
use super::template_file::Templates;
use crate::sql::Dialect;

/// Where a template may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Expression,
    /// A condition that relates a table to those before it.
    Link,
    Window,
    /// An aggregate that has one value in any order of the rows, and adds up over a partition.
    Total,
    /// Any aggregate. It may pick one of several equal values.
    Aggregate,
    /// A value that is equal only to itself, unlike 1 and 1.0. So it does not matter which one a group keeps.
    Grouping,
    /// A query whose rows are values computed from single rows, or by a window.
    Values,
    /// A query that merges equal rows.
    Groups,
    /// A query that says in which order its rows come.
    Order,
    Value,
    /// A column's declared type.
    Type,
    /// The definition of `k`, which identifies a row.
    Key,
    /// A clause after a column's type.
    Column,
    Constraint,
    Table,
    Index,
    /// One key of an index or a constraint.
    Part,
    Join,
    View,
    /// How a view gets into a `FROM` clause.
    Naming,
    /// A statement that changes a table's rows.
    Change,
    /// A statement that comes before the tables.
    Setting,
    /// A statement that comes after them.
    Statistics,
    /// A statement that works on a filled table, and leaves its rows and columns as they were.
    Maintenance,
}

impl Place {
    /// The slots that are filled there.
    pub(super) fn slots(self) -> &'static [&'static str] {
        match self {
            Self::Window | Self::Total | Self::Aggregate | Self::Grouping | Self::Part => &["key"],
            Self::Values | Self::Groups | Self::Order => {
                &["key", "from", "where", "condition", "fence"]
            }
            Self::Constraint => &["parts"],
            Self::Table => &["name", "columns", "names"],
            Self::Index => &["name", "table", "parts"],
            Self::Join => &["source"],
            Self::View => &["key", "span", "columns", "positions", "from", "where"],
            Self::Naming => &["name", "select"],
            Self::Change => &[
                "table", "range", "shift", "fresh", "copies", "unique", "rival", "rivals", "found",
            ],
            Self::Statistics | Self::Maintenance => &["table"],
            Self::Expression
            | Self::Link
            | Self::Value
            | Self::Type
            | Self::Key
            | Self::Column
            | Self::Setting => &[],
        }
    }

    /// Whether a hole with this letter can be filled there.
    pub(super) fn fills(self, hole: char) -> bool {
        use Place::*;
        if matches!(
            self,
            Value | Type | Key | Part | Naming | Setting | Statistics | Maintenance
        ) {
            return false;
        }
        match hole {
            'l' | 'k' | 'E' => self == Change,
            'f' => [Expression, Values, Groups, Order, Change].contains(&self),
            _ => "xzXZcCVLbqSpgsuvwoehmW".contains(hole) || self::Type::of_hole(hole).is_some(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Type {
    /// Of a template: whichever is asked for. Of a column: none declared.
    Any,
    Bool,
    Int,
    Real,
    Text,
    Blob,
    Date,
    Array,
    Json,
    Range,
}

/// What the generator must know about a template, beyond its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag {
    /// An expression with a query in it, which cannot stand in a definition.
    Subquery,
    /// An expression that shrinking tries in place of any other.
    Plain,
    /// A condition that may have other values than true, false and null.
    AnyValue,
    PrimaryKey,
    Unique,
    NotNull,
    /// A type that makes a column the row id, if it is the primary key.
    RowIdType,
    /// A column that is added after the rows.
    Added,
    Generated,
    Check,
    WithoutRowid,
    /// A table that takes only the names of its columns.
    Virtual,
    /// A table whose rows no `ROLLBACK` takes back.
    NoRollback,
    /// A table whose columns come in pairs.
    Coordinates,
    /// A full-text table, or maintenance that is only for such a table.
    FullText,
    /// An index with a condition.
    Partial,
    /// A join that keeps the unmatched rows of its left side.
    Left,
    /// A join that keeps those of its right side.
    Right,
    /// A join on a column that both sides have, or a query that names this column without a table.
    Using,
    /// A join that is written as a comma.
    Comma,
    /// A view that is written out wherever it is read.
    Inline,
    /// A statement that is run once for every table.
    EachTable,
    /// A view whose columns are totals.
    Grouped,
    /// A grouped view whose first column is what it groups by.
    ByFirst,
    /// A view whose columns are constants.
    Constant,
    /// A change that needs a unique column.
    Upsert,
    /// A change that sets two columns at once.
    TwoColumns,
    /// A change whose outcome depends on the order in which the engine visits the rows, or a
    /// constraint that makes every change so.
    Unordered,
    /// A query that has one answer only if it reads one table, and no view.
    OneTable,
    /// A query for every column of its sources, so no route may add one.
    AllColumns,
    /// A change whose last statement gives rows. Those are compared, and not the table.
    Returns,
}

pub(super) const TAGS: [Tag; 31] = {
    use Tag::*;
    [
        Subquery,
        Plain,
        AnyValue,
        NotNull,
        RowIdType,
        TwoColumns,
        PrimaryKey,
        Unique,
        Added,
        Generated,
        Check,
        WithoutRowid,
        Virtual,
        NoRollback,
        Coordinates,
        FullText,
        Partial,
        Left,
        Right,
        Using,
        Comma,
        Inline,
        EachTable,
        Grouped,
        ByFirst,
        Constant,
        Upsert,
        Unordered,
        OneTable,
        AllColumns,
        Returns,
    ]
};

pub(super) const PLACES: [Place; 24] = {
    use Place::*;
    [
        Expression,
        Link,
        Window,
        Total,
        Aggregate,
        Grouping,
        Values,
        Groups,
        Order,
        Value,
        Type,
        Key,
        Column,
        Constraint,
        Table,
        Index,
        Part,
        Join,
        View,
        Naming,
        Change,
        Setting,
        Statistics,
        Maintenance,
    ]
};

pub(super) const TYPES: [Type; 10] = {
    use Type::*;
    [Any, Bool, Int, Real, Text, Blob, Date, Array, Json, Range]
};

impl Type {
    /// The type that a hole asks for by its letter, if it is always the same.
    pub(super) fn of_hole(letter: char) -> Option<Self> {
        Some(match letter.to_ascii_lowercase() {
            'y' => Type::Bool,
            'i' => Type::Int,
            'r' => Type::Real,
            't' => Type::Text,
            'd' => Type::Date,
            'a' => Type::Array,
            'j' => Type::Json,
            'n' => Type::Range,
            _ => return None,
        })
    }
}

pub(super) struct Template {
    pub(super) place: Place,
    pub(super) ty: Type,
    /// The first of its features. Empty for what is too plain to be the cause of anything.
    pub(super) feature: &'static str,
    pub(super) features: Vec<&'static str>,
    /// Their places in [`Templates::vocabulary`].
    pub(super) feature_places: Vec<usize>,
    pub(super) text: String,
    pub(super) pieces: Vec<Piece>,
    /// Another statement that must come to the same. Empty if there is none.
    pub(super) rewrite: Vec<Piece>,
    /// For a setting or statistics: the statements that take it back.
    pub(super) undo: Vec<String>,
    pub(super) holes: Vec<char>,
    /// It needs no parentheses as an operand.
    pub(super) is_closed: bool,
    pub(super) tags: Vec<Tag>,
    pub(super) weight: usize,
    pub(super) dialect: Dialect,
}

impl Template {
    /// The dialect's own templates, in the order of the files.
    pub(super) fn all(dialect: Dialect) -> impl Iterator<Item = &'static Template> {
        Templates::of(dialect).all.iter().copied()
    }

    pub(super) fn features(&self) -> impl Iterator<Item = &'static str> {
        self.features.iter().copied()
    }

    /// The first template of a place.
    pub(super) fn plain(dialect: Dialect, place: Place) -> &'static Template {
        Self::all(dialect)
            .find(|template| template.place == place)
            .expect("each place has a template")
    }

    /// Earlier templates that can take this one's place and its first operands, one for each feature.
    pub(super) fn plainer(&self) -> Vec<&'static Template> {
        let mut plainer: Vec<&Template> = Vec::new();
        for template in Self::all(self.dialect).take_while(|&template| template != self) {
            let fits = template.place == self.place && [self.ty, Type::Any].contains(&template.ty);
            if fits
                && template.is(Tag::Grouped) == self.is(Tag::Grouped)
                && [Tag::Unordered, Tag::Constant, Tag::ByFirst]
                    .iter()
                    .all(|&tag| !template.is(tag) || self.is(tag))
                && self.holes.starts_with(&template.holes)
                && plainer.iter().all(|old| old.feature != template.feature)
            {
                plainer.push(template);
            }
        }
        plainer
    }

    pub(super) fn is(&self, tag: Tag) -> bool {
        self.tags.contains(&tag)
    }

    pub(super) fn has_slot(&self, name: &str) -> bool {
        self.pieces
            .iter()
            .any(|piece| matches!(piece, Piece::Slot(slot) if slot == name))
    }

    /// The text, as a person would describe it.
    pub(super) fn outline(&self) -> String {
        let statement = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text,
            Piece::Next { .. } => "; ",
            Piece::Slot(_) | Piece::Hole { .. } => "…",
        });
        statement.collect()
    }
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}
