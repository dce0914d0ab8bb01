//! A second chance to remove an element.
//!
//! proptest shrinks a collection in one pass: it tries to remove each element, and then simplifies
//! those that are left. Simpler values often make more elements needless, but a value tree never
//! goes back. So we grow the tree again, accept one removal that was refused, and repeat the other
//! decisions, recognising each by what it does to the value's text.

use crate::subject::{Shrinkable, Walk};

/// Retracing more steps than this costs more than it gains.
const LONGEST: usize = 5000;

/// The text that a step takes out, and the text that it puts in.
type Change = (Vec<u8>, Vec<u8>);

/// How a value was shrunk: each step's change, and whether it was kept.
pub(crate) struct Trail<T> {
    origin: Shrinkable<T>,
    steps: Vec<(Change, bool)>,
}

impl<T: 'static> Trail<T> {
    pub(crate) fn of(drawn: &Shrinkable<T>, text: impl Fn(&T) -> String) -> Self {
        let (origin, mut steps) = (drawn.origin().unwrap_or_else(|| drawn.clone()), Vec::new());
        if (1..LONGEST).contains(&drawn.path().len()) {
            // A path tells each step what became of the one before, and the last was kept.
            let mut decisions = drawn.path()[1..].iter().copied().chain([true]);
            follow(origin.walk(), text, |change| {
                decisions.next().inspect(|&kept| steps.push((change, kept)))
            });
        }
        Self { origin, steps }
    }

    pub(crate) fn refused_removals(&self) -> impl Iterator<Item = usize> {
        let is_refused_removal = |((old, new), kept): &(Change, bool)| {
            !kept && old.len() > new.len() && old.contains(&b',')
        };
        (0..self.steps.len()).filter(move |&step| is_refused_removal(&self.steps[step]))
    }

    /// The value that the trail leads to if `removal` is kept after all.
    pub(crate) fn with_removal(
        &self,
        removal: usize,
        text: impl Fn(&T) -> String,
    ) -> Shrinkable<T> {
        let (mut taken, mut next) = (0, 0);
        let result = follow(self.origin.walk(), text, |change| {
            taken += 1;
            // Removals next to the new one look different now, but they come in the same order.
            let in_step = next <= removal
                || self
                    .steps
                    .get(next)
                    .is_some_and(|((old, _), _)| old.contains(&b',') && change.0.contains(&b','));
            let skipped = if in_step {
                Some(0)
            } else {
                self.steps
                    .get(next..)?
                    .iter()
                    .position(|(old, _)| *old == change)
            };
            let kept = skipped.map_or(change.0 == change.1, |skipped| {
                next += skipped + 1;
                self.steps[next - 1].1 || next - 1 == removal
            });
            (taken < LONGEST).then_some(kept)
        });
        result.unwrap_or_else(|| self.origin.clone())
    }
}

/// Walks on for as long as `decide` says whether to keep a change. Returns the last value kept.
fn follow<T>(
    mut walk: Walk<T>,
    text: impl Fn(&T) -> String,
    mut decide: impl FnMut(Change) -> Option<bool>,
) -> Option<Shrinkable<T>> {
    let (mut present, mut best, mut kept) = (text(&walk.value()), None, true);
    while walk.step(kept) {
        let candidate = text(&walk.value());
        let Some(decision) = decide(change(&present, &candidate)) else {
            break;
        };
        kept = decision;
        if kept {
            (present, best) = (candidate, Some(walk.here()));
        }
    }
    best
}

/// What differs between two texts, in whole words and whatever their layout.
fn change(old: &str, new: &str) -> Change {
    fn words(text: &str) -> Vec<&[u8]> {
        let runs = text
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric());
        runs.filter(|word| !word[0].is_ascii_whitespace()).collect()
    }
    let (old, new) = (words(old), words(new));
    let start = old
        .iter()
        .zip(&new)
        .take_while(|(old, new)| old == new)
        .count();
    let end = old[start..]
        .iter()
        .rev()
        .zip(new[start..].iter().rev())
        .take_while(|(old, new)| old == new)
        .count();
    (
        old[start..old.len() - end].concat(),
        new[start..new.len() - end].concat(),
    )
}
