//! The templates that all generated SQL is made of. They are listed in each `templates.txt` under `sql/dialect/`.

use std::rc::Rc;
use std::sync::LazyLock;
use std::{fmt, ptr};

use super::notation::{Piece, alternatives, is_closed, pieces};
use crate::engine::Feature;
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
    /// An index with a condition.
    Partial,
    /// A join that keeps the unmatched rows of its left side.
    Left,
    /// A join that keeps those of its right side.
    Right,
    /// A join on a column that both sides have.
    Using,
    /// A join that is written as a comma.
    Comma,
    /// A view that is written out wherever it is read.
    Inline,
    /// A statement that is run once for every table.
    EachTable,
    /// A view whose columns are totals.
    Grouped,
    /// A view that reads no table.
    Constant,
    /// A change that needs a unique column.
    Upsert,
    /// A change that sets two columns at once.
    TwoColumns,
    /// A change whose outcome depends on the order in which the engine visits the rows.
    Unordered,
    /// A query that has one answer only if it reads one table, and no view.
    OneTable,
}

const TAGS: [Tag; 27] = {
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
        Partial,
        Left,
        Right,
        Using,
        Comma,
        Inline,
        EachTable,
        Grouped,
        Constant,
        Upsert,
        Unordered,
        OneTable,
    ]
};

const PLACES: [Place; 22] = {
    use Place::*;
    [
        Expression, Link, Window, Total, Aggregate, Values, Groups, Order, Value, Type, Key,
        Column, Constraint, Table, Index, Part, Join, View, Naming, Change, Setting, Statistics,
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

/// Some of a dialect's features, by their place in [`Template::vocabulary`].
#[derive(Clone, Debug, Default)]
pub(super) struct FeatureSet(pub(super) Rc<[bool]>);

impl FeatureSet {
    pub(super) fn has_any_of(&self, template: &Template) -> bool {
        let has = |&place: &usize| self.0.get(place) == Some(&true);
        template.feature_places.iter().any(has)
    }
}

/// What a dialect's files say.
struct Parsed {
    templates: Vec<Template>,
    vocabulary: Vec<Feature>,
}

static PARSED: LazyLock<[Parsed; Dialect::ALL.len()]> = LazyLock::new(|| Dialect::ALL.map(parse));

pub(super) struct Template {
    pub(super) place: Place,
    pub(super) ty: Type,
    /// The first of its features. Empty for what is too plain to be the cause of anything.
    pub(super) feature: &'static str,
    /// The places of all its features in [`Template::vocabulary`].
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
    tags: Vec<Tag>,
    pub(super) weight: usize,
    pub(super) dialect: Dialect,
}

impl Template {
    /// Every template of a dialect, in the order of the files.
    pub(super) fn all(dialect: Dialect) -> &'static [Template] {
        &PARSED[dialect as usize].templates
    }

    /// Every feature that the dialect's files name.
    pub(super) fn vocabulary(dialect: Dialect) -> &'static [Feature] {
        &PARSED[dialect as usize].vocabulary
    }

    pub(super) fn features(&self) -> impl Iterator<Item = &'static str> {
        let vocabulary = Self::vocabulary(self.dialect);
        self.feature_places.iter().map(|&at| vocabulary[at].name)
    }

    /// The first template of a place.
    pub(super) fn plain(dialect: Dialect, place: Place) -> &'static Template {
        Self::all(dialect)
            .iter()
            .find(|template| template.place == place)
            .expect("each place has a template")
    }

    /// Earlier templates that can take this one's place and its first operands, one for each feature.
    pub(super) fn plainer(&self) -> Vec<&'static Template> {
        let mut plainer: Vec<&Template> = Vec::new();
        for template in Self::all(self.dialect)
            .iter()
            .take_while(|&template| template != self)
        {
            let fits = template.place == self.place && [self.ty, Type::Any].contains(&template.ty);
            if fits
                && template.is(Tag::Grouped) == self.is(Tag::Grouped)
                && (!template.is(Tag::Unordered) || self.is(Tag::Unordered))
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

/// The place of a feature in `vocabulary`, to which it is added if it is new.
fn place_of(name: &'static str, vocabulary: &mut Vec<Feature>) -> usize {
    let known = vocabulary.iter().position(|feature| feature.name == name);
    known.unwrap_or_else(|| {
        vocabulary.push(Feature::new(name));
        vocabulary.len() - 1
    })
}

fn parse(dialect: Dialect) -> Parsed {
    fn named<T: Copy + fmt::Debug>(all: &[T], word: &str) -> T {
        *all.iter()
            .find(|item| format!("{item:?}").eq_ignore_ascii_case(word))
            .expect("a heading or a tag is known")
    }
    let (mut templates, mut place, mut ty) = (Vec::<Template>::new(), Place::Expression, Type::Any);
    let (mut vocabulary, mut section) = (Vec::new(), "");
    let lines = dialect.templates();
    let mut lines = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .peekable();
    while let Some(line) = lines.next() {
        if let Some(heading) = line
            .strip_prefix('[')
            .and_then(|line| line.strip_suffix(']'))
        {
            section = heading;
            if !["features", "without"].contains(&section) {
                let (first, second) = heading.split_once(' ').unwrap_or((heading, "any"));
                (place, ty) = (named(&PLACES, first), named(&TYPES, second));
            }
            continue;
        }
        if section == "without" {
            templates.retain(|template| !template.text.contains(line));
            continue;
        }
        if section == "features" {
            let (name, note) = line.split_once('|').expect("a bar follows a feature");
            let at = place_of(name.trim(), &mut vocabulary);
            vocabulary[at].is_incidental = note.trim() == "#Incidental";
            vocabulary[at].alias = note.trim().strip_prefix("= ");
            continue;
        }
        let rewrite = lines.next_if(|next| next.trim_start().starts_with("== "));
        let rewrite = rewrite.map_or("", |line| line.trim_start_matches([' ', '=']));
        let mut parts = line.split(" #");
        let line = parts.next().unwrap_or_default();
        let tags: Vec<_> = parts.map(|word| named(&TAGS, word)).collect();
        let fields: Vec<_> = line.splitn(3, '|').map(str::trim).collect();
        let features = Vec::from_iter(fields[0].split(", ").filter(|name| !name.is_empty()));
        let places = features.iter().map(|name| place_of(name, &mut vocabulary));
        let feature_places = Vec::from_iter(places);
        let texts = alternatives(fields[2], rewrite);
        let weight = fields[1].parse::<usize>().expect("a weight is a number") * 1000 / texts.len();
        let first = templates.len();
        for (text, rewrite) in texts {
            if let Some(twin) = templates[first..]
                .iter_mut()
                .find(|template| template.text == text)
            {
                twin.weight += weight;
                continue;
            }
            let mut holes = Vec::new();
            templates.push(Template {
                place,
                ty,
                feature: features.first().copied().unwrap_or_default(),
                feature_places: feature_places.clone(),
                undo: match place {
                    Place::Setting | Place::Statistics => (dialect.profile().undo)(
                        &Vec::from_iter(text.split([' ', ';']).take_while(|word| !word.is_empty())),
                    ),
                    _ => Vec::new(),
                },
                pieces: pieces(&text, &mut holes),
                rewrite: if rewrite.is_empty() {
                    Vec::new()
                } else {
                    pieces(&rewrite, &mut holes)
                },
                holes,
                is_closed: is_closed(&text),
                text,
                tags: tags.clone(),
                weight,
                dialect,
            });
        }
    }
    for &at in templates
        .iter()
        .flat_map(|template| &template.feature_places)
    {
        vocabulary[at].is_optional = true;
    }
    Parsed {
        templates,
        vocabulary,
    }
}
