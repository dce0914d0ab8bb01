//! Picks operands from a sample of a column or field.

/// How many values are taken at even steps through the sample.
const STEPS: usize = 8;
/// How many of the most frequent values are taken.
const FREQUENT: usize = 4;

/// Values that split a sample: its ends, even steps between them, and its most frequent values.
///
/// `sorted` must have equal values side by side. The result keeps its order, without repeats.
pub(crate) fn splits<T: Clone + PartialEq>(sorted: &[T]) -> Vec<T> {
    let runs: Vec<&[T]> = sorted.chunk_by(|a, b| a == b).collect();
    let mut lengths: Vec<_> = runs.iter().map(|run| run.len()).collect();
    lengths.sort_unstable_by(|a, b| b.cmp(a));
    let frequent = lengths.get(FREQUENT).copied().unwrap_or(0);

    let mut start = 0;
    let mut chosen = Vec::new();
    for run in &runs {
        let span = start..start + run.len();
        let is_step = (0..=STEPS).any(|step| span.contains(&(step * (sorted.len() - 1) / STEPS)));
        if is_step || run.len() > frequent || runs.len() <= STEPS + FREQUENT {
            chosen.push(run[0].clone());
        }
        start = span.end;
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_ends_the_steps_and_the_frequent() {
        let mut sample: Vec<u32> = (0..=78).chain([33, 33]).collect();
        sample.sort_unstable();
        assert_eq!(splits(&sample), [0, 10, 20, 30, 33, 38, 48, 58, 68, 78]);
        assert_eq!(splits(&[1, 1, 2]), [1, 2]);
        assert!(splits::<u32>(&[]).is_empty());
    }
}
