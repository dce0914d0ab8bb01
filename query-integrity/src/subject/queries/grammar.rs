//! The user's simple queries and connectives.

use std::rc::Rc;

use proptest::strategy::BoxedStrategy;

use crate::expr::{Connectives, Expr, Op};
use crate::subject::Claim;

type Unary<Q, R> = Option<Box<dyn Fn(Q) -> R>>;
type Binary<Q> = Option<Box<dyn Fn(Q, Q) -> Option<Q>>>;
type Show<Q> = Option<Box<dyn Fn(&Q) -> String>>;

pub(super) struct Grammar<L, Q> {
    pub(super) simple: Rc<BoxedStrategy<L>>,
    make: Box<dyn Fn(L) -> Q>,
    pub(super) and: Binary<Q>,
    pub(super) or: Binary<Q>,
    pub(super) not: Unary<Q, Option<Q>>,
    pub(super) all: Option<Box<dyn Fn() -> Q>>,
    pub(super) unknown: Unary<Q, Q>,
    pub(super) rules: Vec<(String, Rc<BoxedStrategy<Claim<L>>>)>,
    pub(super) runnable: Box<dyn Fn(&Q) -> bool>,
    pub(super) show: Show<Q>,
}

impl<L: Clone, Q> Grammar<L, Q> {
    pub(super) fn new(simple: BoxedStrategy<L>, make: Box<dyn Fn(L) -> Q>) -> Self {
        Self {
            simple: Rc::new(simple),
            make,
            and: None,
            or: None,
            not: None,
            all: None,
            unknown: None,
            rules: Vec::new(),
            runnable: Box::new(|_| true),
            show: None,
        }
    }

    pub(super) fn connectives(&self) -> Connectives {
        Connectives {
            and: self.and.is_some(),
            or: self.or.is_some(),
            not: self.not.is_some(),
            all: self.all.is_some(),
            unknown: self.unknown.is_some(),
        }
    }

    /// The user's query for `expr`, unless a connective is missing or declines.
    pub(super) fn say(&self, expr: &Expr, leaves: &[L]) -> Option<Q> {
        match expr {
            Expr::Leaf(leaf) => Some((self.make)(leaves[*leaf].clone())),
            Expr::All => Some(self.all.as_ref()?()),
            Expr::Not(inner) => self.not.as_ref()?(self.say(inner, leaves)?),
            Expr::Unknown(inner) => Some(self.unknown.as_ref()?(self.say(inner, leaves)?)),
            Expr::Join(op, left, right) => {
                let join = if *op == Op::And { &self.and } else { &self.or };
                join.as_ref()?(self.say(left, leaves)?, self.say(right, leaves)?)
            }
        }
    }
}
