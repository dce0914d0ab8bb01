//! The templates that all generated SQL is made of. `forms/common.txt` explains their notation.

use std::sync::LazyLock;
use std::{fmt, ptr};

use crate::dice::Dice;
use crate::sql::Dialect;

/// Where a form may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Expression,
    /// A condition that relates a table to those before it.
    Link,
    /// A column of a view.
    Window,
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
    /// Of a form: whichever is asked for. Of a column: none declared.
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

const PLACES: [Place; 17] = {
    use Place::*;
    [
        Expression, Link, Window, Value, Type, Key, Column, Constraint, Table, Index, Part, Join,
        View, Naming, Change, Setting, Statistics,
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

pub(super) enum Piece {
    Text(String),
    Slot(String),
    /// `enclosed` if the text around it already keeps it apart from its neighbours.
    Hole {
        letter: char,
        enclosed: bool,
    },
}

pub(super) struct Form {
    pub(super) place: Place,
    pub(super) ty: Type,
    /// Empty for what is too plain to be the cause of anything.
    pub(super) feature: &'static str,
    pub(super) text: String,
    pub(super) pieces: Vec<Piece>,
    pub(super) holes: Vec<char>,
    /// It needs no parentheses as an operand.
    pub(super) is_closed: bool,
    pub(super) has_subquery: bool,
    weight: usize,
    dialect: Dialect,
}

impl Form {
    /// Every form of a dialect, in the order of the files.
    pub(super) fn all(dialect: Dialect) -> &'static [Form] {
        static SQLITE: LazyLock<Vec<Form>> =
            LazyLock::new(|| parse(Dialect::Sqlite, include_str!("forms/sqlite.txt")));
        static POSTGRES: LazyLock<Vec<Form>> =
            LazyLock::new(|| parse(Dialect::Postgres, include_str!("forms/postgres.txt")));
        match dialect {
            Dialect::Sqlite => &SQLITE,
            Dialect::Postgres => &POSTGRES,
        }
    }

    /// The first form of a place.
    pub(super) fn plain(dialect: Dialect, place: Place) -> &'static Form {
        Self::all(dialect)
            .iter()
            .find(|form| form.place == place)
            .expect("each place has a form")
    }

    /// Earlier forms that can take this one's place and its first operands, one for each feature.
    pub(super) fn plainer(&self) -> Vec<&'static Form> {
        let mut plainer: Vec<&Form> = Vec::new();
        for form in Self::all(self.dialect)
            .iter()
            .take_while(|&form| form != self)
        {
            let fits = form.place == self.place && [self.ty, Type::Any].contains(&form.ty);
            if fits
                && self.holes.starts_with(&form.holes)
                && plainer.iter().all(|old| old.feature != form.feature)
            {
                plainer.push(form);
            }
        }
        plainer
    }

    pub(super) fn says(&self, words: &str) -> bool {
        self.text.contains(words)
    }

    /// The text, as a person would describe it.
    pub(super) fn outline(&self) -> String {
        let statement = self.pieces.iter().map(|piece| {
            if let Piece::Text(text) = piece {
                text
            } else {
                "…"
            }
        });
        statement.collect()
    }
}

impl PartialEq for Form {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// Forms to choose from by weight.
#[derive(Default)]
pub(super) struct Menu {
    forms: Vec<&'static Form>,
    /// The sum of the weights up to and including each form.
    sums: Vec<usize>,
}

impl Menu {
    pub(super) fn pick(&self, dice: &mut Dice) -> Option<&'static Form> {
        let point = dice.below(*self.sums.last()?);
        Some(self.forms[self.sums.partition_point(|&sum| sum <= point)])
    }
}

impl FromIterator<&'static Form> for Menu {
    fn from_iter<I: IntoIterator<Item = &'static Form>>(forms: I) -> Self {
        let forms = Vec::from_iter(forms);
        let mut sum = 0;
        let sums = forms.iter().map(|form| {
            sum += form.weight;
            sum
        });
        Self {
            sums: sums.collect(),
            forms,
        }
    }
}

fn parse(dialect: Dialect, own: &'static str) -> Vec<Form> {
    fn named<T: Copy + fmt::Debug>(all: &[T], word: &str) -> T {
        *all.iter()
            .find(|item| format!("{item:?}").eq_ignore_ascii_case(word))
            .expect("a heading is known")
    }
    let (mut forms, mut place, mut ty) = (Vec::<Form>::new(), Place::Expression, Type::Any);
    let lines = include_str!("forms/common.txt").lines().chain(own.lines());
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(heading) = line
            .strip_prefix('[')
            .and_then(|line| line.strip_suffix(']'))
        {
            let (first, second) = heading.split_once(' ').unwrap_or((heading, "any"));
            (place, ty) = (named(&PLACES, first), named(&TYPES, second));
            continue;
        }
        let fields: Vec<_> = line.splitn(3, '|').map(str::trim).collect();
        let texts = alternatives(fields[2]);
        let weight = fields[1].parse::<usize>().expect("a weight is a number") * 1000 / texts.len();
        let first = forms.len();
        for text in texts {
            if let Some(twin) = forms[first..].iter_mut().find(|form| form.text == text) {
                twin.weight += weight;
                continue;
            }
            let pieces = pieces(&text);
            let letters = pieces.iter().map(|piece| {
                if let Piece::Hole { letter, .. } = piece {
                    Some(*letter)
                } else {
                    None
                }
            });
            let (holes, is_closed) = (letters.flatten().collect(), is_closed(&text));
            let has_subquery =
                place == Place::Expression && (text.contains("SELECT") || text.contains("VALUES"));
            forms.push(Form {
                place,
                ty,
                feature: fields[0],
                text,
                pieces,
                holes,
                is_closed,
                has_subquery,
                weight,
                dialect,
            });
        }
    }
    forms
}

fn alternatives(text: &str) -> Vec<String> {
    let Some((before, rest)) = text.split_once('{') else {
        return vec![text.to_owned()];
    };
    let (choices, after) = rest.split_once('}').expect("a brace is closed");
    let ends = alternatives(after);
    choices
        .split('|')
        .flat_map(|choice| ends.iter().map(move |end| format!("{before}{choice}{end}")))
        .collect()
}

fn pieces(text: &str) -> Vec<Piece> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (at, sign) in text.match_indices(['$', '@']) {
        let word = text[at + 1..]
            .split(|c: char| !c.is_ascii_alphabetic())
            .next()
            .unwrap_or_default();
        let Some(letter) = word.chars().next() else {
            continue;
        };
        pieces.push(Piece::Text(text[done..at].to_owned()));
        done = at + 1 + word.len();
        let (before, after) = (&text[..at], &text[done..]);
        let opens = before.is_empty()
            || ["(", ", ", "WHERE ", " ON ", "WHEN "]
                .iter()
                .any(|end| before.ends_with(end));
        let closes = after.is_empty()
            || [")", ",", " THEN"]
                .iter()
                .any(|start| after.starts_with(start));
        pieces.push(match sign {
            "$" => Piece::Hole {
                letter,
                enclosed: opens && closes,
            },
            _ => Piece::Slot(word.to_owned()),
        });
    }
    pieces.push(Piece::Text(text[done..].to_owned()));
    pieces
}

fn is_closed(text: &str) -> bool {
    let is_call = text
        .split_once('(')
        .is_some_and(|(name, _)| !name.is_empty() && !name.contains([' ', '$']));
    text.ends_with(" END") || text.ends_with(')') && (is_call || text.starts_with("(SELECT"))
}
