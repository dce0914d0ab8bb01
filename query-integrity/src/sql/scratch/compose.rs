//! Draws terms: picks templates and fills their holes.

use std::mem;

use super::grammar::Grammar;
use super::palette::{self, Palette, pick_where};
use super::scope::Scope;
use super::template::{Place, Tag, Template, Type};
use super::term::{Column, SUBQUERY_ALIAS, Term};
use crate::dice::Dice;

/// Below this many templates, only plain ones are used. A case may do without most of those that end
/// a term, such as comparisons, and `$b AND $b` would then go on for ever.
const DEEPEST: usize = 8;

pub(super) struct Composer<'a> {
    grammar: &'a Grammar,
    palette: &'a Palette,
    scope: &'a Scope,
    dice: &'a mut Dice,
    /// The columns of the table being joined, or of the subquery being written.
    inner: &'a [Column],
    /// Whether a plain column may be one of those.
    sees_inner: bool,
    /// The expression being written uses no column.
    is_constant: bool,
    /// The expression being written may not read the table, since the table is being changed.
    is_new_value: bool,
    /// The column to use first.
    focus: Option<Column>,
    /// Only bare columns and ordinary values are used, so that an error can only be the template's.
    is_tame: bool,
    /// How many templates are being filled.
    nesting: usize,
}

impl<'a> Composer<'a> {
    pub(super) fn new(
        grammar: &'a Grammar,
        palette: &'a Palette,
        scope: &'a Scope,
        dice: &'a mut Dice,
    ) -> Self {
        let (sees_inner, is_constant, is_tame) = (false, false, false);
        Self {
            grammar,
            palette,
            scope,
            dice,
            inner: &[],
            sees_inner,
            is_constant,
            is_new_value: false,
            focus: None,
            is_tame,
            nesting: 0,
        }
    }

    pub(super) fn joining(self, inner: &'a [Column]) -> Self {
        Self { inner, ..self }
    }

    pub(super) fn tame(self) -> Self {
        Self {
            is_tame: true,
            ..self
        }
    }

    fn chance(&mut self, percent: usize) -> bool {
        !self.is_tame && self.dice.percent(percent)
    }

    /// A condition for a query.
    pub(super) fn leaf(&mut self) -> Term {
        if !self.scope.echoes.is_empty() && self.chance(14) {
            let echo = self.dice.pick(&self.scope.echoes);
            let is_condition = self.grammar.is_loose() || echo.ty() == Type::Bool;
            return if is_condition && self.chance(50) {
                echo.clone()
            } else {
                self.neighbour(echo)
            };
        }
        let depth = *self.dice.pick(&[0, 0, 1, 1, 1, 2]);
        self.condition(depth)
    }

    /// A condition like `term`: mirrored, with another operator or constant, or on the same column.
    pub(super) fn neighbour(&mut self, term: &Term) -> Term {
        let mut operands = term.operands().to_vec();
        let is_constant = |operand: &Term| matches!(operand, Term::Literal { .. });
        match (term, self.dice.below(5)) {
            (Term::Apply { template, .. }, 0 | 1) if template.feature == "comparison" => {
                if self.chance(50) {
                    operands.reverse();
                }
                let mut templates = (0..20).filter_map(|_| {
                    self.grammar
                        .pick_typed(Place::Expression, Type::Bool, self.dice)
                });
                let template = templates
                    .find(|other| other.feature == template.feature)
                    .unwrap_or(template);
                Term::Apply {
                    template,
                    ty: Type::Bool,
                    operands: operands.into(),
                }
            }
            (_, 2) if operands.iter().any(is_constant) => {
                for operand in operands.iter_mut().filter(|operand| is_constant(operand)) {
                    *operand = self.constant(operand.ty());
                }
                term.with_operands(operands)
            }
            _ => {
                term.walk(&mut |part| match part {
                    Term::Column(column) if self.scope.columns.contains(column) => {
                        self.focus = self.focus.or(Some(*column))
                    }
                    _ => {}
                });
                let depth = self.dice.below(2);
                self.condition(depth)
            }
        }
    }

    pub(super) fn condition(&mut self, depth: usize) -> Term {
        if self.is_tame {
            let template = Template::plain(self.grammar.dialect, Place::Expression);
            return self.fill(template, Type::Bool, 0);
        }
        self.expression(Type::Bool, depth)
            .unwrap_or_else(|| self.constant(Type::Bool))
    }

    /// A template of type `ty`, with up to `depth` levels of templates within it.
    pub(super) fn expression(&mut self, ty: Type, depth: usize) -> Option<Term> {
        for _ in 0..8 {
            let suits = |template: &&Template| {
                template.ty == ty || ty != Type::Bool && template.ty == Type::Any
            };
            let favourite = if self.chance(25) {
                pick_where(&self.palette.favourites, self.dice, suits)
            } else {
                None
            };
            let template = favourite
                .copied()
                .or_else(|| self.grammar.pick_typed(Place::Expression, ty, self.dice))?;
            if self.can_fill(template) {
                return Some(self.fill(template, ty, depth));
            }
        }
        None
    }

    /// A subquery cannot stand in a definition, and nests only through a link. A test of a rare type needs a column of that type.
    pub(super) fn can_fill(&self, template: &Template) -> bool {
        let has = |ty| self.scope.columns.iter().any(|column| column.ty == ty);
        let allows_subquery =
            !self.scope.tables.is_empty() && self.inner.is_empty() && !self.is_new_value;
        (allows_subquery || !template.is(Tag::Subquery))
            && (self.scope.writable.len() > 1 || !template.is(Tag::TwoColumns))
            && (self.scope.has_shared_column || !template.is(Tag::Using))
            && template.holes.iter().all(|&hole| match hole {
                'd' | 'a' | 'j' | 'n' => Type::of_hole(hole).is_some_and(has),
                'l' | 'k' => !self.scope.writable.is_empty(),
                _ => true,
            })
    }

    /// Fills a template's holes. If it has no type of its own, it gets `ty`.
    pub(super) fn fill(&mut self, template: &'static Template, ty: Type, depth: usize) -> Term {
        let outer = self.inner;
        let table = template
            .holes
            .contains(&'f')
            .then(|| self.dice.pick(&self.scope.tables));
        self.inner = table.map_or(outer, |table| &table.1);

        let is_given = template.ty == Type::Any && ty != Type::Any && template.place != Place::Link;
        let target = template.holes.contains(&'l').then(|| self.target(None));
        let targets = [
            target,
            template.holes.contains(&'k').then(|| self.target(target)),
        ];
        let [mut first_key, mut second_key] = self
            .key_pair(template)
            .map_or([None; 2], |pair| pair.each_ref().map(Some));
        let first = match (targets[0], first_key) {
            (Some(target), _) => target.ty,
            (_, Some(key)) => key.ty(),
            _ if is_given => ty,
            _ => self.some_type(template.holes.contains(&'u'), depth),
        };
        let second = match (targets[1], second_key) {
            (Some(target), _) => target.ty,
            (_, Some(key)) => key.ty(),
            _ => self.some_type(template.holes.contains(&'v'), 0),
        };
        let was_tame = self.is_tame;
        self.nesting += 1;
        self.is_tame |= self.nesting >= DEEPEST;
        let fill = |&hole: &char| match hole {
            'x' => first_key
                .take()
                .cloned()
                .unwrap_or_else(|| self.subject(first, depth)),
            'z' => second_key
                .take()
                .cloned()
                .unwrap_or_else(|| self.subject(second, depth)),
            'X' => self.operand(first, depth),
            'Z' => self.operand(second, depth),
            'c' => self.bare(first, first_key.take()),
            'V' => self.constant(first),
            'L' => Term::List(
                (0..*self.dice.pick(&[1, 1, 2, 2, 2, 2, 3, 3, 5, 10]))
                    .map(|_| self.operand(first, depth))
                    .collect(),
            ),
            'b' => self.condition(depth.saturating_sub(1)),
            'p' => self.palette.pattern(['%', '_'], self.dice),
            'g' => self.palette.pattern(['*', '?'], self.dice),
            's' => Term::literal(*self.dice.pick(&["0", "1", "1", "2", "3"]), Type::Int),
            'f' => Term::Table(table.map_or("", |table| table.0)),
            'u' => self.inner_column(first),
            'v' => self.inner_column(second),
            'w' => self.inner_condition(depth),
            'o' => self.link(depth),
            'l' | 'k' => Term::Column(targets[usize::from(hole == 'k')].expect("it was drawn")),
            'C' => self.bare(second, second_key.take()),
            'E' => self.new_value(first),
            'e' => self.result_column(),
            'q' if self.is_tame => self.condition(0),
            'q' => self.leaf(),
            'S' if template.place == Place::Link => self.subquery_in_link(),
            'S' => self.subquery_condition(targets[0]),
            'h' => self.of_place(Place::Total, depth),
            'm' => self.of_place(Place::Aggregate, depth),
            'W' => self.of_place(Place::Window, depth),
            _ => {
                let ty = Type::of_hole(hole).expect("a hole's letter is known");
                if hole.is_lowercase() {
                    self.subject(ty, depth)
                } else {
                    self.operand(ty, depth)
                }
            }
        };
        let operands = template.holes.iter().map(fill).collect();
        (self.inner, self.is_tame) = (outer, was_tame);
        self.nesting -= 1;
        Term::Apply {
            template,
            ty: if template.ty == Type::Any {
                first
            } else {
                template.ty
            },
            operands,
        }
    }

    /// Now and then, a pair of keys as a template's `x` and `z`, or its `c` and `C`. Only such a pair
    /// lets an index serve a row value, an order or a grouping, or an optimiser drop one of the two.
    fn key_pair(&mut self, template: &Template) -> Option<&'a [Term; 2]> {
        let is_free =
            template.ty == Type::Bool || [Place::Groups, Place::Order].contains(&template.place);
        let has = |pair: [char; 2]| pair.iter().all(|hole| template.holes.contains(hole));
        let takes_pair = is_free && (has(['x', 'z']) || has(['c', 'C']));
        let pairs = &self.scope.key_pairs;
        let is_possible =
            takes_pair && !pairs.is_empty() && !self.is_constant && self.inner.is_empty();
        (is_possible && self.chance(45)).then(|| self.dice.pick(pairs))
    }

    /// Some template of `place`, filled.
    pub(super) fn of_place(&mut self, place: Place, depth: usize) -> Term {
        let template = (0..8).find_map(|_| {
            let picked = self.grammar.pick(place, self.dice);
            picked.filter(|template| !self.is_tame && self.can_fill(template))
        });
        let template = template.unwrap_or_else(|| Template::plain(self.grammar.dialect, place));
        self.fill(template, Type::Any, depth)
    }

    /// The column that a change sets, often one with an index, and if possible not the one `taken`.
    fn target(&mut self, taken: Option<Column>) -> Column {
        let Scope {
            writable, indexed, ..
        } = self.scope;
        let is_free = |column: &Column| Some(*column) != taken;
        let is_indexed =
            |column: &Column| is_free(column) && indexed.contains(&Term::Column(*column));
        let column = match pick_where(writable, self.dice, is_indexed) {
            _ if self.is_tame => writable.iter().find(|column| is_free(column)),
            Some(column) if self.chance(40) => Some(column),
            _ => pick_where(writable, self.dice, is_free),
        };
        *column.unwrap_or(&writable[0])
    }

    fn new_value(&mut self, ty: Type) -> Term {
        self.is_new_value = true;
        let value = match self.chance(35) {
            true => self.subject(ty, 1),
            false => self.operand(ty, usize::from(!self.is_tame)),
        };
        self.is_new_value = false;
        value
    }

    fn result_column(&mut self) -> Term {
        let ty = if self.chance(25) {
            Type::Bool
        } else {
            self.some_type(false, 0)
        };
        let depth = *self.dice.pick(&[0, 0, 1, 1, 2]);
        let expression = self.chance(75).then(|| self.expression(ty, depth));
        expression.flatten().unwrap_or_else(|| self.subject(ty, 0))
    }

    /// A condition with a subquery if there can be one, about `column` first.
    fn subquery_condition(&mut self, column: Option<Column>) -> Term {
        let mut picks = (0..60).filter_map(|_| {
            self.grammar
                .pick_typed(Place::Expression, Type::Bool, self.dice)
        });
        match picks.find(|template| template.is(Tag::Subquery)) {
            Some(template) if !self.is_tame && self.can_fill(template) => {
                self.focus = column;
                self.fill(template, Type::Bool, 0)
            }
            _ => self.condition(0),
        }
    }

    /// The same within a link. It may use the table being joined, but not that of a subquery
    /// around it, since its own has the same name.
    fn subquery_in_link(&mut self) -> Term {
        let mut scope = self.scope.clone();
        let is_joined = |column: &Column| column.source != SUBQUERY_ALIAS;
        scope
            .columns
            .extend(self.inner.iter().copied().filter(is_joined));
        let column = pick_where(self.inner, self.dice, is_joined).copied();
        let mut composer = Composer::new(self.grammar, self.palette, &scope, self.dice);
        (composer.is_tame, composer.nesting) = (self.is_tame, self.nesting);
        composer.subquery_condition(column)
    }

    /// An expression that uses no column.
    pub(super) fn constant_expression(&mut self, ty: Type) -> Term {
        let expression = self.chance(40).then(|| self.expression(ty, 0));
        expression.flatten().unwrap_or_else(|| self.constant(ty))
    }

    /// The type of some column, which if `shared` the inner table also has.
    fn some_type(&mut self, shared: bool, depth: usize) -> Type {
        if self.is_tame {
            return Type::Int;
        }
        if depth > 0 && !shared && self.chance(5) {
            return Type::Bool;
        }
        let any_will_do = !shared || self.grammar.is_loose();
        let fits =
            |column: &Column| any_will_do || self.inner.iter().any(|inner| inner.ty == column.ty);
        let column = self
            .focus
            .filter(fits)
            .or_else(|| pick_where(&self.scope.columns, self.dice, fits).copied());
        column.map_or(Type::Int, |column| column.ty)
    }

    /// `ty`, or a type that may stand for it.
    fn blur(&mut self, ty: Type) -> Type {
        match ty {
            _ if self.chance(self.palette.mixing) => Type::Any,
            Type::Real if self.chance(25) => Type::Int,
            _ => ty,
        }
    }

    /// What a condition is about: mostly a column.
    pub(super) fn subject(&mut self, ty: Type, depth: usize) -> Term {
        if depth > 0 && self.chance(40) {
            let ty = self.blur(ty);
            if let Some(expression) = self.expression(ty, depth - 1) {
                return expression;
            }
        }
        if self.is_constant {
            return self.constant(ty);
        }
        if self.focus.is_none() && !self.sees_inner && self.chance(35) {
            let ty = self.blur(ty);
            let fits = |term: &Term| ty == Type::Any || term.ty() == ty;
            if let Some(indexed) = pick_where(&self.scope.indexed, self.dice, fits) {
                return indexed.clone();
            }
        }
        match self.column(ty) {
            Some(column) => Term::Column(column),
            None if ty == Type::Bool => self.condition(0),
            None => self.constant(ty),
        }
    }

    /// What a subject is compared with: mostly a constant.
    fn operand(&mut self, ty: Type, depth: usize) -> Term {
        if self.chance(8) {
            return self.subject(ty, depth);
        }
        if depth > 0 && self.chance(25) {
            let was_constant = mem::replace(&mut self.is_constant, true);
            let ty = self.blur(ty);
            let expression = self.expression(ty, depth - 1);
            self.is_constant = was_constant;
            if let Some(expression) = expression {
                return expression;
            }
        }
        if self.chance(7) {
            Term::literal("NULL", ty)
        } else {
            self.constant(ty)
        }
    }

    pub(super) fn constant(&mut self, ty: Type) -> Term {
        let wanted = self.blur(ty);
        let value = if self.chance(8) {
            None
        } else {
            self.palette.pick(wanted, self.dice)
        };
        let value = value.or_else(|| palette::fresh(self.grammar, wanted, self.dice));
        value.unwrap_or_else(|| Term::literal("NULL", ty))
    }

    /// A column if there is one of this type, and `key` if that is one.
    fn bare(&mut self, ty: Type, key: Option<&Term>) -> Term {
        match key {
            Some(key @ Term::Column(_)) => key.clone(),
            _ => (self.column(ty)).map_or_else(|| self.constant(ty), Term::Column),
        }
    }

    fn column(&mut self, ty: Type) -> Option<Column> {
        let is_loose = self.grammar.is_loose();
        if let Some(focus) = self.focus.take_if(|focus| is_loose || focus.ty == ty) {
            return Some(focus);
        }
        let columns = match self.sees_inner && self.chance(65) {
            true => self.inner,
            false
                if !self.scope.keys.is_empty()
                    && (ty == Type::Int || is_loose)
                    && self.chance(6) =>
            {
                &self.scope.keys
            }
            false => &self.scope.columns,
        };
        self.column_among(columns, ty)
            .or_else(|| self.column_among(&self.scope.keys, ty))
    }

    fn column_among(&mut self, columns: &[Column], ty: Type) -> Option<Column> {
        let is_loose = self.grammar.is_loose();
        let ty = if is_loose && self.chance(self.palette.mixing.max(40)) {
            Type::Any
        } else {
            ty
        };
        let typed = pick_where(columns, self.dice, |column| {
            ty == Type::Any || column.ty == ty
        });
        typed
            .or_else(|| pick_where(columns, self.dice, |_| is_loose))
            .copied()
    }

    fn inner_column(&mut self, ty: Type) -> Term {
        self.column_among(self.inner, ty)
            .map_or_else(|| self.constant(ty), Term::Column)
    }

    fn inner_condition(&mut self, depth: usize) -> Term {
        let saw_inner = mem::replace(&mut self.sees_inner, true);
        let condition = self.condition(depth.min(1));
        self.sees_inner = saw_inner;
        condition
    }

    fn link(&mut self, depth: usize) -> Term {
        let template = if self.is_tame {
            None
        } else {
            self.grammar.pick(Place::Link, self.dice)
        };
        self.fill(
            template.unwrap_or_else(|| Template::plain(self.grammar.dialect, Place::Link)),
            Type::Bool,
            depth,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::Dialect;

    #[test]
    fn a_term_ends_although_the_grammar_has_only_connectives() {
        let is_kept = |template: &&Template| {
            template.place != Place::Expression || template.text == "$b AND $b"
        };
        let templates = Vec::from_iter(Template::all(Dialect::Postgres).filter(is_kept));
        let (grammar, mut dice) = (Grammar::new(Dialect::Postgres, &templates), Dice::new(1, 0));
        let (palette, scope) = (
            Palette::draw(&grammar, Default::default(), &mut dice),
            Scope::default(),
        );
        let term = Composer::new(&grammar, &palette, &scope, &mut dice).condition(0);
        let mut comparisons = 0;
        term.walk(&mut |part| {
            let feature = part.template().map(|template| template.feature);
            comparisons += usize::from(feature == Some("comparison"));
        });
        assert_eq!(comparisons, 1 << DEEPEST);
    }
}
