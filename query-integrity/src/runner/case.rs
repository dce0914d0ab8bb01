//! A case: one load of data, and several checks on it. It follows from a seed and its number alone.

use std::hash::BuildHasher;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use foldhash::quality::FixedState;

use super::conditions::Conditions;
use super::failing::{Confirmation, FailingCase, Trial};
use super::problem::Culprit;
use super::session::{Checked, Session};
use super::tally::Worth;
use crate::dice::Dice;
use crate::expr::Expr;
use crate::expr::shapes::Shapes;
use crate::relation::{Check, Draw, Given, Law, Relation, Verdict};
use crate::subject::{Abilities, Backend, Fault, InputKind, Options, Seeds, Shrinkable};

/// How many draws share one pool of conditions.
const DRAWS_PER_POOL: usize = 8;
/// How often to draw again, and shorter, when the connectives decline.
const REDRAWS: usize = 5;
/// How many of the routes one expression takes. Other expressions get the other routes.
const ROUTES_PER_DRAW: usize = 4;

const ROUTES_PER_STATEMENT: usize = 4;
/// The first routes differ the most from the ordinary way, so they are always taken.
const ROUTES_OF_EVERY_STATEMENT: usize = 2;

/// A hunt asks for the plan of one query in so many checks.
const CHECKS_PER_PLAN: u64 = 8;
/// A case that reaches a new plan gets more checks, up to this many times the usual number.
const MOST_LENGTHENED: usize = 4;

/// After this many checks in which no query could be built, `rehearse` finds out whether any can.
const CHECKS_BEFORE_REHEARSAL: u64 = 32;
const DRAWS_PER_REHEARSAL: u64 = 20_000;

/// What the cases of a run are made from.
pub(crate) struct Plan {
    pub(crate) seed: u64,
    /// A case takes these in turn.
    relations: Vec<Relation>,
    shapes: Shapes,
    is_hunt: bool,
}

impl Plan {
    pub(crate) const DEFAULT_CASES: u32 = 256;
    pub(crate) const DEFAULT_LEAVES: RangeInclusive<usize> = 1..=5;

    pub(crate) fn new(
        seed: u64,
        relations: Vec<Relation>,
        leaves: RangeInclusive<usize>,
        abilities: &Abilities,
    ) -> Self {
        Self {
            seed,
            relations,
            shapes: Shapes::new(abilities.connectives, leaves),
            is_hunt: false,
        }
    }

    /// For a search that goes on after a failure, and so must tell causes apart.
    pub(crate) fn for_a_hunt(self) -> Self {
        Self {
            is_hunt: true,
            ..self
        }
    }

    pub(super) fn is_hunt(&self) -> bool {
        self.is_hunt
    }

    pub(super) fn has_routes(&self) -> bool {
        self.relations.contains(&Relation::Routes)
    }

    /// A hunt skips the later checks of `subset` if it also runs `algebra`, which covers the same
    /// ground. Queries are expensive there.
    fn wants_later_checks(&self, relation: &Relation) -> bool {
        *relation != Relation::Subset || !self.relations.contains(&Relation::Algebra)
    }
}

/// The state of a case that is under way.
pub(super) struct Case<S: Backend> {
    pub(super) seeds: Seeds,
    /// A second random stream, for every draw that was added after the first release. Using `seeds`
    /// for those would change the cases that regression files refer to.
    pub(super) later_seeds: Seeds,
    data: Option<Shrinkable<S::Data>>,
    pub(super) pool: Conditions<S::Leaf>,
    /// The conditions that expressions are made of at present.
    pub(super) dealt: Range<usize>,
    /// The index among the inputs of the context that most of its requests use.
    pub(super) context: Option<usize>,
}

/// What a relation's checks are made from.
#[derive(Clone)]
pub(super) struct Drawing<'a> {
    pub(super) relation: &'a Relation,
    pub(super) operands: Vec<Expr>,
    pub(super) options: Options,
    routes: Vec<Rc<str>>,
    /// The check of a rule's claim, which is made from nothing else.
    claim: Option<Check>,
}

impl<'a> Drawing<'a> {
    pub(super) fn new(relation: &'a Relation) -> Self {
        Self {
            relation,
            operands: Vec::new(),
            options: Options::default(),
            routes: Vec::new(),
            claim: None,
        }
    }

    fn given<'g>(&'g self, abilities: &'g Abilities) -> Given<'g> {
        Given {
            operands: &self.operands,
            options: &self.options,
            abilities,
            routes: &self.routes,
        }
    }

    fn is_about_a_whole_list(&self, abilities: &Abilities) -> bool {
        abilities.list().is_some_and(|list| list.filters == 0)
            || abilities.may_omit_the_condition()
                && self
                    .relation
                    .define(abilities, |definition| definition.takes_whole_lists())
    }

    pub(super) fn checks(&self, abilities: &Abilities) -> Vec<Check> {
        match self.operands.is_empty() {
            true => Vec::from_iter(self.claim.clone()),
            false => self.relation.checks(&self.given(abilities)),
        }
    }
}

/// Why a case ends before its last check.
pub(super) enum Stop<S: Backend> {
    Failed(Box<FailingCase<S>>),
    /// Nothing more can be checked.
    Lost(String),
}

impl<S: Backend> From<String> for Stop<S> {
    fn from(cause: String) -> Self {
        Stop::Lost(cause)
    }
}

impl<S: Backend> Session<'_, S> {
    /// Runs one case, up to its first failure or until it `must_end`. The error is a fatal one.
    pub(super) fn run_case(
        &mut self,
        plan: &Plan,
        number: u64,
        must_end: &dyn Fn() -> bool,
    ) -> Result<Option<FailingCase<S>>, String> {
        self.tally.cases += 1;
        let had_sent_nothing = self.tally.has_had_nothing_to_send(CHECKS_BEFORE_REHEARSAL);
        match self.run_checks(plan, number, must_end) {
            Ok(())
                if !had_sent_nothing
                    && self.tally.has_had_nothing_to_send(CHECKS_BEFORE_REHEARSAL) =>
            {
                self.rehearse(plan).map(|()| None)
            }
            Ok(())
                if self.tally.effective == 0
                    && self.tally.loads_differ >= CHECKS_BEFORE_REHEARSAL =>
            {
                Err(self.tally.nothing_checked().unwrap_or_default())
            }
            Ok(()) => Ok(None),
            Err(Stop::Lost(cause)) => Err(cause),
            Err(Stop::Failed(failing)) => {
                self.tally.record(Worth::Effective);
                Ok(Some(*failing))
            }
        }
    }

    pub(crate) fn seeds(&self, seed: u64, stream: u64) -> Seeds {
        Seeds {
            dice: Dice::new(seed, stream),
            proptest: self.proptest.clone(),
        }
    }

    fn new_case(&self, seed: u64, number: u64) -> Case<S> {
        Case {
            seeds: self.seeds(seed, number),
            later_seeds: self.seeds(!seed, number),
            data: None,
            pool: Conditions::new(),
            dealt: 0..0,
            context: None,
        }
    }

    /// Draws a context, a sort or a write, and returns its place.
    pub(super) fn draw_input(&self, kind: InputKind, case: &mut Case<S>) -> Result<usize, String> {
        let input = self.subject().draw_input(kind, &mut case.later_seeds);
        Ok(case.pool.push_input(input.map_err(Fault::into_message)?))
    }

    pub(super) fn draw_context(&self, case: &mut Case<S>) -> Result<Option<usize>, String> {
        let has_context = self.abilities.list().is_some_and(|list| list.has_context);
        has_context
            .then(|| self.draw_input(InputKind::Context, case))
            .transpose()
    }

    fn run_checks(
        &mut self,
        plan: &Plan,
        number: u64,
        must_end: &dyn Fn() -> bool,
    ) -> Result<(), Stop<S>> {
        let mut case = self.new_case(plan.seed, number);
        case.data = self
            .subject()
            .draw_data(&mut case.seeds)
            .map_err(Fault::into_message)?;
        if let Some(Err(fault)) = case.data.as_ref().map(|data| self.load_case(data)) {
            let checked = Checked::from_fault(fault, Culprit::Load)?;
            let worth = self.weigh(
                checked,
                0,
                Check::new(Law::Runs, []),
                &Drawing::new(&plan.relations[0]),
                &case,
            )?;
            self.tally.record(worth);
            return Ok(());
        }
        case.context = self.draw_context(&mut case)?;
        self.known_answers = plan.is_hunt.then(Default::default);

        let per_case = self.abilities.checks_per_case;
        let first_turn = (Dice::new(plan.seed, 0).next() >> 40) + number * per_case as u64;
        let mut later = Vec::new();
        let mut length = per_case;
        for index in 0..per_case * MOST_LENGTHENED {
            if index == length {
                break;
            }
            if self.tally.effective > 0 && must_end() {
                return Ok(());
            }
            let turn = first_turn + index as u64;
            let relation = &plan.relations[(turn % plan.relations.len() as u64) as usize];
            if index % DRAWS_PER_POOL == 0 && !relation.is_made_of_claims(&self.abilities) {
                self.refill(relation, &mut case)?;
            }
            let mut turn = Some(turn / plan.relations.len() as u64);
            let short_percent = self.abilities.short_percent;
            if short_percent > 0 && case.seeds.dice.percent(short_percent) {
                turn = None;
            }
            let mut worth = Worth::Unsayable;
            for _ in 0..=REDRAWS {
                let drawing = self.draw(plan, relation, turn.take(), &mut case)?;
                worth = worth.max(self.try_and_repeat(&drawing, &mut case)?);
                if worth > Worth::Identical {
                    if plan.is_hunt
                        && worth == Worth::Effective
                        && self.tally.checks.is_multiple_of(CHECKS_PER_PLAN)
                        && self.has_new_plan(&drawing, &case)
                    {
                        length += per_case / 2;
                    }
                    later.extend(plan.wants_later_checks(relation).then_some(drawing));
                    break;
                }
            }
            self.tally.record(worth);
        }
        for drawing in later.iter().take_while(|_| !must_end()) {
            for check in drawing
                .relation
                .later_checks(&drawing.given(&self.abilities))
            {
                self.try_check(check, drawing, &case)?;
            }
        }
        if must_end() {
            return Ok(());
        }
        self.try_a_long_list(&plan.relations[0], number, &mut case)
    }

    /// Draws new conditions. That may send queries, and those may fail like any other.
    fn refill(&mut self, relation: &Relation, case: &mut Case<S>) -> Result<(), Stop<S>> {
        if self.abilities.list().is_some_and(|list| list.filters == 0) {
            return Ok(());
        }
        let options = Options {
            context: case.context,
            ..Options::default()
        };
        match case.pool.refill(
            self,
            &mut case.seeds,
            self.abilities.kind.has_strategies().then_some(&options),
        ) {
            Ok(dealt) => case.dealt = dealt,
            Err((fault, None)) => return Err(Stop::Lost(fault.into_message())),
            Err((fault, Some(request))) => {
                let sent_before = self
                    .history
                    .as_ref()
                    .map_or(0, |history| history.len().saturating_sub(1));
                let drawing = Drawing::new(relation);
                self.weigh(
                    Checked::from_fault(fault, Culprit::Query(0))?,
                    sent_before,
                    Check::runs(*request),
                    &drawing,
                    case,
                )?;
            }
        }
        Ok(())
    }

    /// Draws many checks and sends none, to learn whether the connectives allow any at all.
    fn rehearse(&mut self, plan: &Plan) -> Result<(), String> {
        if !self.abilities.kind.has_strategies() {
            return Ok(());
        }
        let (relation, mut case) = (&plan.relations[0], self.new_case(plan.seed, u64::MAX));
        for turn in 0..DRAWS_PER_REHEARSAL {
            if turn % DRAWS_PER_POOL as u64 == 0 {
                case.pool = Conditions::new();
                case.context = self.draw_context(&mut case)?;
                case.dealt = case
                    .pool
                    .refill(self, &mut case.seeds, None)
                    .map_err(|(fault, _)| fault.into_message())?;
            }
            let drawing = self.draw(
                plan,
                relation,
                (turn % 2 == 0).then_some(turn / 2),
                &mut case,
            )?;
            let is_idle = |check| {
                matches!(
                    self.prepare(check, &case.pool.values),
                    Err(Ok(Checked::Unsayable | Checked::Identical))
                )
            };
            if !drawing.checks(&self.abilities).iter().all(is_idle) {
                return Ok(());
            }
        }
        let mut cause = self.tally.nothing_checked().unwrap_or_default();
        if *relation == Relation::Equal {
            cause += "\n  the subject's connectives allow no rewrite that gives another query, so leave `equal` out";
        }
        Err(cause)
    }

    fn draw<'r>(
        &self,
        plan: &Plan,
        relation: &'r Relation,
        turn: Option<u64>,
        case: &mut Case<S>,
    ) -> Result<Drawing<'r>, String> {
        let mut drawing = Drawing::new(relation);
        if let Relation::Rule(name) = relation
            && relation.is_made_of_claims(&self.abilities)
        {
            let claim = self.subject().draw_claim(name, &mut case.seeds);
            drawing.claim = Some(case.pool.push_claim(claim.map_err(Fault::into_message)?));
            return Ok(drawing);
        }
        if *relation == Relation::Routes {
            drawing.routes = self.subject().routes(None);
            case.seeds.dice.shuffle(&mut drawing.routes);
            drawing.routes.truncate(ROUTES_PER_DRAW);
        } else if let kind @ Some(_) = relation.statement_kind(&self.abilities) {
            drawing.routes = self.subject().routes(kind);
            let others = drawing.routes.get_mut(ROUTES_OF_EVERY_STATEMENT..);
            case.seeds.dice.shuffle(others.unwrap_or_default());
            drawing.routes.truncate(ROUTES_PER_STATEMENT);
        }

        let Case {
            seeds,
            later_seeds,
            pool,
            dealt,
            ..
        } = case;
        let mut draw = Draw {
            shapes: &plan.shapes,
            abilities: &self.abilities,
            pool: dealt.clone(),
            turn,
            dice: &mut seeds.dice,
        };
        let mut input = |kind| Ok(pool.push_input(self.subject().draw_input(kind, later_seeds)?));
        let options = relation.define(&self.abilities, |definition| {
            drawing.operands = definition.operands(&mut draw).unwrap_or_default();
            definition.options(&mut draw, &mut input)
        });
        drawing.options = Options {
            context: case.context,
            ..options.map_err(Fault::into_message)?
        };
        Ok(drawing)
    }

    pub(super) fn try_check(
        &mut self,
        check: Check,
        drawing: &Drawing,
        case: &Case<S>,
    ) -> Result<Worth, Stop<S>> {
        let sent_before = self.history.as_ref().map_or(0, Vec::len);
        let checked = self.run(&check, &case.pool.values)?;
        // An answer that the reference contradicts says more than two that contradict each other.
        if !matches!(&checked, Checked::Failed(problem) if problem.fault().is_some()) {
            self.compare_with_reference(&check, sent_before, drawing, case)?;
        }
        self.weigh(checked, sent_before, check, drawing, case)
    }

    /// Asks for the plan of a drawing's first query. Says whether it is one not seen before.
    fn has_new_plan(&mut self, drawing: &Drawing, case: &Case<S>) -> bool {
        let checks = drawing.checks(&self.abilities);
        let request = checks.iter().flat_map(Check::requests).next();
        let query = request.and_then(|request| self.build(request, &case.pool.values).ok()?);
        let plan = query.and_then(|query| self.extension.plan(self, query));
        plan.is_some_and(|mut plan| {
            // Generated names differ only in their digits.
            plan.retain(|letter| !letter.is_ascii_digit());
            self.tally
                .plans
                .insert(FixedState::default().hash_one(plan))
        })
    }

    /// Turns what a check showed into its worth, or into a failure. The first
    /// `sent_before` steps of the history came before the check.
    pub(super) fn weigh(
        &mut self,
        checked: Checked<S::Id>,
        sent_before: usize,
        check: Check,
        drawing: &Drawing,
        case: &Case<S>,
    ) -> Result<Worth, Stop<S>> {
        let mut problem = match checked {
            Checked::Unsayable => return Ok(Worth::Unsayable),
            Checked::Identical => return Ok(Worth::Identical),
            Checked::Skipped(Fault::Refused(reason), _)
                if !self.abilities.kind.has_engine_errors() =>
            {
                return Ok(Worth::Refused(reason));
            }
            Checked::Skipped(refusal @ (Fault::Refused(_) | Fault::Hindered(..)), _) => {
                return Ok(Worth::Refused(refusal.cause()));
            }
            Checked::LoadsDiffer => return Ok(Worth::LoadsDiffer),
            Checked::Skipped(unknown, culprit) => {
                let text = match culprit {
                    Culprit::Query(at) => self.text(&check.queries[at].request, &case.pool.values),
                    Culprit::Load | Culprit::Write => String::new(),
                };
                self.tally.note_unknown(&unknown, || text);
                return Ok(Worth::Unknown(unknown.cause()));
            }
            Checked::Fine(Verdict::Empty) => return Ok(Worth::Empty),
            Checked::Fine(_)
                if !self.variety.has_matched && !drawing.is_about_a_whole_list(&self.abilities) =>
            {
                return Ok(Worth::Unmatched);
            }
            Checked::Fine(Verdict::CutOff) => return Ok(Worth::CutOff),
            Checked::Fine(_) => return Ok(Worth::Effective),
            Checked::Failed(problem) => problem,
        };
        let mut trial = Trial {
            data: case.data.clone(),
            pool: case.pool.clone(),
            history: self
                .history
                .iter()
                .flatten()
                .take(sent_before)
                .cloned()
                .collect(),
            operands: drawing.operands.clone(),
            options: drawing.options.clone(),
            check,
        };
        trial.narrow_to_culprit(&mut problem);
        let confirmation = match self.may_change(&trial) {
            true => self.persists(&trial, &problem, super::confirm::ROUNDS)?,
            false => Some(Confirmation::Repeated),
        };
        let Some(confirmation) = confirmation else {
            return Ok(Worth::Unstable);
        };
        Err(Stop::Failed(Box::new(FailingCase {
            relation: drawing.relation.clone(),
            conditions_at_first: trial.check.conditions(),
            witness: self.witness(drawing.relation, trial, problem),
            confirmation,
            cut_short: false,
        })))
    }
}
