//! Generated values that remember how to get simpler.

use std::cell::Cell;
use std::rc::Rc;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::fault::Fault;
use super::request::Input;
use crate::dice::Dice;

const MOST_TURNED_DOWN: usize = 200;

/// What a subject draws its values with.
pub(crate) struct Seeds {
    pub(crate) dice: Dice,
    pub(crate) proptest: Rc<Config>,
}

/// A generated value. Unlike a proptest `ValueTree` it can be copied, and simplified more than once.
pub(crate) struct Shrinkable<T> {
    grow: Grow<T>,
    /// The steps from the value first drawn to this one: `true` simplifies, `false` steps back.
    path: Vec<bool>,
    /// The value itself, until it is first asked for. After that it is grown again, so `T` need
    /// not be `Clone`.
    ready: Cell<Option<T>>,
}

type Grow<T> = Rc<dyn Fn() -> Result<Box<dyn Tree<T>>, String>>;

/// A value that can step towards simpler ones.
trait Tree<T> {
    fn value(&self) -> T;
    /// Moves to the next value to try, given whether the present one was kept.
    fn step(&mut self, kept: bool) -> bool;
    /// A fresh start at the present value, for trees that can make one.
    fn restart(&self) -> Option<Grow<T>> {
        None
    }
}

impl<T> Clone for Shrinkable<T> {
    fn clone(&self) -> Self {
        Self {
            grow: self.grow.clone(),
            path: self.path.clone(),
            ready: Cell::new(None),
        }
    }
}

impl<T: 'static> Shrinkable<T> {
    /// A value of a proptest strategy.
    pub(crate) fn from_strategy<S>(strategy: &Rc<S>, seeds: &mut Seeds) -> Result<Self, Fault>
    where
        S: Strategy<Value = T> + 'static,
    {
        let (strategy, config, dice) = (
            strategy.clone(),
            seeds.proptest.clone(),
            Dice::new(seeds.dice.next(), 0),
        );
        let grow: Grow<T> = Rc::new(move || {
            let mut runner = TestRunner::new_with_rng(
                (*config).clone(),
                rng(config.rng_algorithm, dice.clone()),
            );
            match strategy.new_tree(&mut runner) {
                Ok(tree) => Ok(Box::new(Proptest(tree))),
                Err(reason) => Err(reason.to_string()),
            }
        });
        let tree =
            grow().map_err(|reason| Fault::Lost(format!("a strategy gave no value: {reason}")))?;
        Ok(Self {
            grow,
            path: Vec::new(),
            ready: Cell::new(Some(tree.value())),
        })
    }

    /// A value whose simpler forms are listed by `simpler`, the boldest first. Repeating it must
    /// come to an end.
    pub(crate) fn with_simpler(value: T, simpler: fn(&T) -> Vec<T>) -> Self
    where
        T: Clone,
    {
        Self {
            grow: Listed::grow(value, simpler),
            path: Vec::new(),
            ready: Cell::new(None),
        }
    }

    pub(crate) fn value(&self) -> T {
        self.ready
            .take()
            .unwrap_or_else(|| self.walk().tree.value())
    }

    /// The value as first drawn, if that is another one. A proptest tree never goes back to a
    /// simplification that it has passed, so only a walk from there can try it again.
    pub(crate) fn origin(&self) -> Option<Self> {
        (!self.path.is_empty()).then(|| Self {
            path: Vec::new(),
            ..self.clone()
        })
    }

    /// The decisions that led from [`origin`](Self::origin) to this value.
    pub(crate) fn path(&self) -> &[bool] {
        &self.path
    }

    /// The simpler values that were turned down on the way to this one, and those that it could
    /// still become. The nearest come first.
    pub(crate) fn turned_down(&self) -> Vec<Self> {
        let mut walk = self.origin().unwrap_or_else(|| self.clone()).walk();
        // Each decision says whether the value before that step was kept. After reaching this
        // value, reject every further one, to list them all.
        let decisions = self
            .path
            .iter()
            .copied()
            .chain([true])
            .chain(std::iter::repeat_n(false, MOST_TURNED_DOWN));
        let mut values = Vec::new();
        for kept in decisions {
            if !kept {
                values.push(walk.here());
            }
            if !walk.step(kept) {
                break;
            }
        }
        values.into_iter().rev().take(MOST_TURNED_DOWN).collect()
    }

    pub(crate) fn walk(&self) -> Walk<T> {
        let mut tree = (self.grow)().expect("the same seed grew this value before");
        for &kept in &self.path {
            tree.step(kept);
        }
        Walk {
            tree,
            grow: self.grow.clone(),
            path: self.path.clone(),
        }
    }
}

impl Shrinkable<Input> {
    /// Like [`with_simpler`](Self::with_simpler), for a value whose type the runner does not know.
    pub(crate) fn input_with_simpler<T: Simpler>(value: T) -> Self {
        Self::with_simpler(Rc::new(value), |input| {
            let value = (&**input as &dyn std::any::Any).downcast_ref::<T>();
            let simpler = value.into_iter().flat_map(T::simpler);
            simpler.map(|value| Rc::new(value) as Input).collect()
        })
    }
}

/// A statement that an adapter has generated.
pub(crate) trait Simpler: Sized + std::fmt::Debug + 'static {
    /// Its simpler forms, the boldest first.
    fn simpler(&self) -> Vec<Self>;
}

/// A search through the simplifications of a value.
pub(crate) struct Walk<T> {
    tree: Box<dyn Tree<T>>,
    grow: Grow<T>,
    path: Vec<bool>,
}

impl<T> Walk<T> {
    /// Moves to the next value to try, given whether the present one was kept. The first is kept.
    pub(crate) fn step(&mut self, kept: bool) -> bool {
        self.path.push(kept);
        self.tree.step(kept)
    }

    pub(crate) fn value(&self) -> T {
        self.tree.value()
    }

    pub(crate) fn here(&self) -> Shrinkable<T> {
        let (grow, path) = match self.tree.restart() {
            Some(grow) => (grow, Vec::new()),
            None => (self.grow.clone(), self.path.clone()),
        };
        Shrinkable {
            grow,
            path,
            ready: Cell::new(Some(self.tree.value())),
        }
    }
}

fn rng(algorithm: RngAlgorithm, mut dice: Dice) -> TestRng {
    let mut seed = [0; 32];
    seed.chunks_mut(8)
        .for_each(|chunk| chunk.copy_from_slice(&dice.next().to_le_bytes()));
    match algorithm {
        RngAlgorithm::XorShift => TestRng::from_seed(algorithm, &seed[..16]),
        _ => TestRng::from_seed(RngAlgorithm::ChaCha, &seed),
    }
}

struct Proptest<V>(V);

impl<V: ValueTree> Tree<V::Value> for Proptest<V> {
    fn value(&self) -> V::Value {
        self.0.current()
    }

    fn step(&mut self, kept: bool) -> bool {
        if kept {
            self.0.simplify()
        } else {
            self.0.complicate()
        }
    }
}

struct Listed<T> {
    simpler: fn(&T) -> Vec<T>,
    present: T,
    untried: Vec<T>,
    /// How many of the last list were turned down.
    passed: usize,
}

impl<T: Clone + 'static> Listed<T> {
    fn grow(value: T, simpler: fn(&T) -> Vec<T>) -> Grow<T> {
        Rc::new(move || {
            Ok(Box::new(Self {
                simpler,
                present: value.clone(),
                untried: Vec::new(),
                passed: 0,
            }))
        })
    }
}

impl<T: Clone + 'static> Tree<T> for Listed<T> {
    fn value(&self) -> T {
        self.present.clone()
    }

    fn step(&mut self, kept: bool) -> bool {
        if kept {
            // What was just turned down will probably be turned down again, so it goes last.
            self.untried = (self.simpler)(&self.present);
            self.passed = if self.passed < self.untried.len() {
                self.passed
            } else {
                0
            };
            self.untried.rotate_left(self.passed);
            self.untried.reverse();
        } else {
            self.passed += 1;
        }
        self.untried.pop().map(|next| self.present = next).is_some()
    }

    fn restart(&self) -> Option<Grow<T>> {
        Some(Self::grow(self.present.clone(), self.simpler))
    }
}
