//! Learns what an engine keeps refusing, so that it is drawn less.
//!
//! The probe tries each form alone. An engine may take two forms and refuse one within the other,
//! or on some types, or along some route. So each statement is taken apart into *ingredients*, and
//! one is avoided once a quarter of the statements that had it were refused.

use std::hash::{BuildHasher, Hash};
use std::mem::discriminant;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::schema::{FromClause, Schema};
use super::term::Term;

/// Fewer refusals may be chance.
const LEAST_REFUSALS: u32 = 4;
/// One case in so many avoids nothing, so that an ingredient which was blamed wrongly is cleared.
const CASES_PER_RETRY: u64 = 32;
/// A case whose first queries are all refused, this many, has a `FROM` clause that the engine lacks.
const REFUSALS_OF_A_CASE: u32 = 8;

/// Hashes, each of one fact about a statement.
pub(super) type Ingredients = Vec<u64>;

#[derive(Default)]
pub(super) struct Refusals {
    /// From an ingredient's first refusal on.
    counts: HashMap<u64, Count>,
    cases: u64,
    /// `None` while a failure is shrunk, since many of the smaller cases are not valid.
    case: Option<Case>,
}

#[derive(Default)]
struct Count {
    sent: u32,
    refused: u32,
}

enum Case {
    /// With the ingredients of its schema, and the refusals so far.
    Unanswered(Ingredients, u32),
    Answered,
    Refused,
}

impl Refusals {
    /// `schema` is `None` unless it has just been drawn.
    pub(super) fn begin_case(&mut self, schema: Option<&Schema>) {
        self.cases += u64::from(schema.is_some());
        self.case = schema.map(|schema| Case::Unanswered(of_schema(schema), 0));
    }

    pub(super) fn is_learning(&self) -> bool {
        self.case.is_some()
    }

    /// Hears how a statement went.
    pub(super) fn note(&mut self, ingredients: &[u64], is_refused: bool) {
        match &mut self.case {
            Some(Case::Answered) => self.count(ingredients, is_refused),
            Some(Case::Unanswered(_, refusals))
                if is_refused && *refusals + 1 < REFUSALS_OF_A_CASE =>
            {
                *refusals += 1
            }
            Some(Case::Unanswered(of_schema, _)) => {
                let of_schema = std::mem::take(of_schema);
                self.count(&of_schema, is_refused);
                self.case = Some(if is_refused {
                    Case::Refused
                } else {
                    Case::Answered
                });
            }
            Some(Case::Refused) | None => {}
        }
    }

    fn count(&mut self, ingredients: &[u64], is_refused: bool) {
        // Where a known culprit explains the refusal, the others are not to blame.
        let is_explained = is_refused && ingredients.iter().any(|it| self.is_culprit(it));
        for ingredient in ingredients {
            if is_refused && (!is_explained || self.is_culprit(ingredient)) {
                let count = self.counts.entry(*ingredient).or_default();
                (count.sent, count.refused) = (count.sent + 1, count.refused + 1);
            } else if let Some(count) = self.counts.get_mut(ingredient).filter(|_| !is_refused) {
                count.sent = count.sent.saturating_add(1);
            }
        }
    }

    fn is_culprit(&self, ingredient: &u64) -> bool {
        (self.counts.get(ingredient))
            .is_some_and(|count| count.refused >= LEAST_REFUSALS && count.refused > count.sent / 4)
    }

    pub(super) fn avoids(&self, ingredients: &[u64]) -> bool {
        !self.cases.is_multiple_of(CASES_PER_RETRY)
            && ingredients.iter().any(|it| self.is_culprit(it))
    }

    /// Whether nothing more is worth sending in this case.
    pub(super) fn has_given_up(&self) -> bool {
        matches!(self.case, Some(Case::Refused))
    }
}

fn fact(fact: impl Hash) -> u64 {
    FixedState::default().hash_one(fact)
}

fn feature(term: &Term) -> &'static str {
    match term {
        Term::Literal { feature, .. } => feature,
        _ => term.template().map_or("", |template| template.feature),
    }
}

fn distinct(mut ingredients: Ingredients) -> Ingredients {
    ingredients.sort_unstable();
    ingredients.dedup();
    ingredients
}

/// Each form; each feature with the types of its operands; and each feature with each within it.
pub(super) fn of_terms<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Ingredients {
    let mut all = Vec::new();
    for term in terms {
        term.walk(&mut |part| {
            let Some(template) = part.template() else {
                return;
            };
            let (outer, operands) = (template.feature, part.operands());
            let types = operands
                .iter()
                .fold(0, |so_far, operand| fact((so_far, operand.ty())));
            all.extend([fact(std::ptr::from_ref(template)), fact((outer, types))]);
            let pair = |operand: &Term| {
                fact((outer, feature(operand), discriminant(operand), operand.ty()))
            };
            all.extend(operands.iter().map(pair));
        });
    }
    distinct(all)
}

/// For a statement that was answered in the ordinary way: the route, alone and with each form.
pub(super) fn of_route<'a>(route: &str, terms: impl IntoIterator<Item = &'a Term>) -> Ingredients {
    let mut all = vec![fact(route)];
    for term in terms {
        term.walk(&mut |part| {
            all.extend(
                part.template()
                    .map(|template| fact((route, template.feature))),
            )
        });
    }
    distinct(all)
}

/// Those of its joins and views, and each kind of join or view with each that follows it.
pub(super) fn of_schema(schema: &Schema) -> Ingredients {
    fn joins(from: &FromClause) -> impl Iterator<Item = &Term> {
        from.0.iter().flat_map(|source| &source.join)
    }
    let views = Vec::from_iter(
        schema
            .from
            .0
            .iter()
            .filter_map(|source| schema.view(source.relation)),
    );
    let within = views
        .iter()
        .flat_map(|view| joins(&view.from).chain([&view.shape]));
    let clauses = Vec::from_iter(within.chain(joins(&schema.from)));
    let mut all = of_terms(
        views
            .iter()
            .flat_map(|view| view.terms())
            .chain(joins(&schema.from)),
    );
    for (at, earlier) in clauses.iter().enumerate() {
        all.extend(
            clauses[at + 1..]
                .iter()
                .map(|later| fact([feature(earlier), feature(later)])),
        );
    }
    distinct(all)
}
