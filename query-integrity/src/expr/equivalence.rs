//! Decides whether the rewrites can turn one expression into another.

use super::{Expr, Op, leaves_of};

/// The truth table has 4ⁿ rows. No pool of conditions is larger than this.
const MOST_CONDITIONS: usize = 8;

/// Whether `a` and `b` agree whatever their conditions say.
///
/// A condition and its negation count as unrelated inputs. That leaves exactly the laws that hold
/// in three-valued logic too, and never `A or not A`.
pub(crate) fn equivalent(a: &Expr, b: &Expr) -> bool {
    let leaves = leaves_of([a, b]);
    if leaves.len() > MOST_CONDITIONS {
        return false;
    }
    let blocks = (1usize << (2 * leaves.len())).div_ceil(64);
    (0..blocks)
        .all(|block| evaluate(a, false, &leaves, block) == evaluate(b, false, &leaves, block))
}

/// One block of 64 rows of the truth table.
fn evaluate(expr: &Expr, negated: bool, leaves: &[usize], block: usize) -> u64 {
    match expr {
        Expr::Leaf(leaf) => {
            let input = 2 * leaves.partition_point(|other| other < leaf) + usize::from(negated);
            match input.checked_sub(6) {
                // Alternating runs of 2^input zeros and ones.
                None => !(u64::MAX / ((1 << (1 << input)) + 1)),
                Some(bit) if block >> bit & 1 == 1 => u64::MAX,
                Some(_) => 0,
            }
        }
        Expr::Not(inner) => evaluate(inner, !negated, leaves, block),
        Expr::Join(op, left, right) => {
            let [left, right] = [left, right].map(|side| evaluate(side, negated, leaves, block));
            if (*op == Op::And) != negated {
                left & right
            } else {
                left | right
            }
        }
        Expr::All | Expr::Unknown(_) => {
            unreachable!("only `partition` says this, and never in an operand")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_de_morgan_but_not_the_excluded_middle() {
        let [a, b] = [Expr::Leaf(3), Expr::Leaf(9)];
        let both = a.join(Op::And, &b);
        assert!(equivalent(
            &both.negated(),
            &a.negated().join(Op::Or, &b.negated())
        ));
        assert!(!equivalent(
            &both.negated(),
            &a.negated().join(Op::And, &b.negated())
        ));
        assert!(!equivalent(
            &a,
            &a.join(Op::And, &b.join(Op::Or, &b.negated()))
        ));
    }

    #[test]
    fn tells_every_condition_from_every_other() {
        let all_but = |left_out| {
            let leaves = (0..MOST_CONDITIONS)
                .filter(|&leaf| leaf != left_out)
                .map(Expr::Leaf);
            leaves.reduce(|a, b| a.join(Op::And, &b)).unwrap()
        };
        for i in 0..MOST_CONDITIONS {
            for j in 0..MOST_CONDITIONS {
                assert_eq!(equivalent(&all_but(i), &all_but(j)), i == j);
            }
        }
    }
}
