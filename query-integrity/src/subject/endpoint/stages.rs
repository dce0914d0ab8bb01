//! How far an [`Endpoint`](super::Endpoint) builder has come, and what its closures may return.
//! These types are inferred, and appear only in compiler messages.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::rc::Rc;

use proptest::strategy::BoxedStrategy;

use super::parts::{Get, Parts};
use super::usage::Usage;
use crate::subject::error::IntoError;
use crate::subject::listing::Number;
use crate::subject::{Input, Result};

/// `.get` comes next.
pub struct BeforeGet<C, Start> {
    pub(super) context: Option<Rc<BoxedStrategy<Input>>>,
    pub(super) start: Start,
    pub(super) types: PhantomData<C>,
}

/// `.items` comes next.
pub struct BeforeItems<S, P, Page, C> {
    pub(super) context: Option<Rc<BoxedStrategy<Input>>>,
    pub(super) start: Box<dyn Fn() -> P>,
    pub(super) get: Get<S, P, Page>,
    pub(super) types: PhantomData<C>,
}

/// The list is described. `C` is the type of its context, and `V` that of its last filter's value.
pub struct List<S, P, Page, Row, Id, C, V> {
    pub(super) get: Get<S, P, Page>,
    pub(super) count: Option<Get<S, P, u64>>,
    pub(super) parts: Parts<P, Page, Row, Id>,
    pub(super) usage: Usage,
    pub(super) types: PhantomData<(C, V)>,
}

/// The parameters start from `Default`.
#[non_exhaustive]
pub struct FromDefault;

/// The parameters start from a function.
pub struct FromFunction<P>(pub(super) Box<dyn Fn() -> P>);

#[diagnostic::on_unimplemented(
    message = "the parameters of `.get` have nothing to start from",
    label = "`{P}` is not `Default`, or not the type that `.params` gives",
    note = "derive `Default` for `{P}`, or call `.params(|| ..)` before `.get`"
)]
pub trait Start<P> {
    fn into_function(self) -> Box<dyn Fn() -> P>;
}

#[diagnostic::do_not_recommend]
impl<P: Default + 'static> Start<P> for FromDefault {
    fn into_function(self) -> Box<dyn Fn() -> P> {
        Box::new(P::default)
    }
}

impl<P> Start<P> for FromFunction<P> {
    fn into_function(self) -> Box<dyn Fn() -> P> {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "`.get` must return a `Result`, not `{Self}`",
    note = "if it cannot fail, write `|system, context, params| -> Result<_> {{ Ok(..) }}`",
    note = "an async closure needs `Endpoint::on_async(..)` in place of `Endpoint::on(..)`"
)]
pub trait IntoPage<M> {
    type Page;
    fn into_page(self) -> Result<Self::Page>;
}

impl<Page, E: IntoError<M>, M> IntoPage<M> for Result<Page, E> {
    type Page = Page;
    fn into_page(self) -> Result<Page> {
        self.map_err(E::into_error)
    }
}

/// No filter has been added yet.
pub enum NoFilter {}

/// The last filter's values are of type `V`.
pub struct LastFilter<V>(PhantomData<V>);

#[diagnostic::on_unimplemented(
    message = "`.means` says what the filter before it means, and there is none",
    label = "call `.filter(name, values, |params, value| ..)` before this"
)]
pub trait HasFilter {
    type Value;
}

impl<V> HasFilter for LastFilter<V> {
    type Value = V;
}

#[diagnostic::on_unimplemented(
    message = "an `Endpoint` starts with `.get(..)` and then `.items(..)`",
    label = "move this call after `.items(|page| &page.rows, |row| row.id)`"
)]
/// Implemented by nothing.
pub trait AfterItems {}

#[diagnostic::on_unimplemented(
    message = "`.context` and `.params` come before `.get`",
    label = "move this call up, to just after `Endpoint::on(..)`"
)]
/// Implemented by nothing.
pub trait BeforeGetting {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    note = "give an integer or a float, or an `Option` of one where a page may lack it"
)]
pub trait Amount {
    fn number(self) -> Option<Number>;
}

macro_rules! amounts {
    ($($integer:ty),*; $($float:ty),*) => {
        $(impl Amount for $integer {
            fn number(self) -> Option<Number> {
                Some(Number::Whole(self as i128))
            }
        })*
        $(impl Amount for $float {
            fn number(self) -> Option<Number> {
                let (value, error) = (self.into(), (self.abs() * <$float>::EPSILON).into());
                Some(Number::Float { value, error })
            }
        })*
    };
}
amounts!(u8, u16, u32, u64, usize, i8, i16, i32, i64, i128, isize; f32, f64);

impl<T: Amount> Amount for Option<T> {
    fn number(self) -> Option<Number> {
        self?.number()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a page size",
    note = "give the largest, as in `100`, or the smallest and the largest, as in `10..=100`"
)]
pub trait PageSizes {
    fn range(self) -> RangeInclusive<u32>;
}

impl PageSizes for u32 {
    fn range(self) -> RangeInclusive<u32> {
        1..=self
    }
}

impl PageSizes for RangeInclusive<u32> {
    fn range(self) -> Self {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "a limit, an offset or a page number is an integer, not `{Self}`",
    note = "name its type and convert it, as in `|params, n: u32| params.limit = n.to_string()`"
)]
pub trait Position: Sized {
    /// The largest value of the type stands for any that it cannot hold.
    fn from_count(count: u64) -> Self;
}

macro_rules! positions {
    ($($integer:ty),*) => {$(
        impl Position for $integer {
            fn from_count(count: u64) -> Self {
                count.try_into().unwrap_or(Self::MAX)
            }
        }
    )*};
}
positions!(u8, u16, u32, u64, usize, i16, i32, i64, isize);
