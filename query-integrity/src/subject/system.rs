//! The user's system under test, and how data and writes get into it.

use std::any::Any;
use std::fmt::Debug;
use std::rc::Rc;

use proptest::strategy::{BoxedStrategy, Strategy};

use super::closure::Closure;
use super::request::AnyValue;
use super::{Fault, Input, Result, Seeds, Shrinkable};

/// Generated data. Unlike an [`Input`] it need not be `Clone`, since each load draws it again.
pub(crate) type Data = Box<dyn AnyValue>;

pub(super) struct System<S> {
    pub(super) value: S,
    pub(super) is_async: bool,
    pub(super) data: Option<Generated<S, Data>>,
    /// One for each call of `.writes`.
    pub(super) writes: Vec<Generated<S, Input>>,
}

/// A strategy, and the closure that puts its values into the system.
pub(super) struct Generated<S, T> {
    strategy: Rc<BoxedStrategy<T>>,
    apply: Closure<S, T, ()>,
}

/// A value that remembers which of several strategies it is from, and prints as itself.
#[derive(Clone)]
pub(super) struct Tagged {
    pub(super) from: usize,
    pub(super) value: Input,
}

impl Debug for Tagged {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.value.fmt(f)
    }
}

/// The values of `strategy`, each [`Tagged`] with `from`.
pub(super) fn tagged<T: Debug + 'static>(
    from: usize,
    strategy: impl Strategy<Value = T> + 'static,
) -> Rc<BoxedStrategy<Input>> {
    Rc::new(
        strategy
            .prop_map(move |value| {
                Rc::new(Tagged {
                    from,
                    value: Rc::new(value),
                }) as Input
            })
            .boxed(),
    )
}

impl<S: 'static> System<S> {
    pub(super) fn set_data<T: Debug + 'static>(
        &mut self,
        data: impl Strategy<Value = T> + 'static,
        apply: Closure<S, Data, ()>,
    ) {
        let strategy = Rc::new(data.prop_map(|data| Box::new(data) as Data).boxed());
        self.data = Some(Generated { strategy, apply });
    }

    pub(super) fn add_writes<T: Debug + 'static>(
        &mut self,
        writes: impl Strategy<Value = T> + 'static,
        apply: Closure<S, Input, ()>,
    ) {
        self.writes.push(Generated {
            strategy: tagged(self.writes.len(), writes),
            apply,
        });
    }

    pub(super) fn draw_data(&self, seeds: &mut Seeds) -> Result<Option<Shrinkable<Data>>, Fault> {
        self.data
            .as_ref()
            .map(|data| Shrinkable::from_strategy(&data.strategy, seeds))
            .transpose()
    }

    pub(super) fn draw_write(&self, seeds: &mut Seeds) -> Result<Shrinkable<Input>, Fault> {
        Shrinkable::from_strategy(&seeds.dice.pick(&self.writes).strategy, seeds)
    }

    pub(super) async fn load(&mut self, value: Data) -> Result<()> {
        match &mut self.data {
            Some(data) => data.apply.call(&mut self.value, value).await,
            None => Ok(()),
        }
    }

    pub(super) async fn write(&mut self, write: &Input) -> Result<()> {
        let Tagged { from, value } = typed(write);
        self.writes[from].apply.call(&mut self.value, value).await
    }
}

impl<S> System<S> {
    pub(super) fn new(value: S, is_async: bool) -> Self {
        Self {
            value,
            is_async,
            data: None,
            writes: Vec::new(),
        }
    }
}

/// A copy of an input, as the type that its strategy gave it.
pub(crate) fn typed<T: Clone + 'static>(input: &Input) -> T {
    let value: &dyn Any = &**input;
    value
        .downcast_ref::<T>()
        .expect("a strategy is stored with closures of its type")
        .clone()
}

pub(crate) fn typed_data<T: 'static>(data: Data) -> T {
    *(data as Box<dyn Any>)
        .downcast()
        .expect("a strategy is stored with a closure of its type")
}

/// Makes `apply` take its value in the untyped form that `convert` reads.
pub(super) fn untyped<S, U, T, R>(
    mut apply: impl FnMut(&mut S, T) -> R,
    convert: fn(U) -> T,
) -> impl FnMut(&mut S, U) -> R {
    move |system, value| apply(system, convert(value))
}

pub(super) fn untyped_async<S, U, T, R>(
    mut apply: impl AsyncFnMut(&mut S, T) -> R,
    convert: fn(U) -> T,
) -> impl AsyncFnMut(&mut S, U) -> R {
    async move |system, value| apply(system, convert(value)).await
}

/// Data for a report.
pub(crate) fn show_data(data: &Data) -> String {
    let line = format!("{data:?}");
    if line.len() <= 100 {
        line
    } else {
        one_item_per_line(&format!("{data:#?}"))
    }
}

/// Pretty `Debug` output with only its outermost level left spread over lines.
fn one_item_per_line(pretty: &str) -> String {
    let mut text = String::new();
    for line in pretty.lines() {
        let content = line.trim_start();
        let closes = content.starts_with(['}', ']', ')']);
        if line.len() - content.len() + usize::from(closes) <= 4 {
            text.extend((!text.is_empty()).then_some('\n'));
            text += line;
            continue;
        }
        if closes && text.ends_with(',') {
            text.pop();
        }
        let is_tight = text.ends_with(['[', '(']) || content.starts_with([']', ')']);
        text += if is_tight { "" } else { " " };
        text += content;
    }
    text
}
