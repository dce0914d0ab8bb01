//! The numbers of the default estimator. `tuning` fits them and prints them in this form.

pub(super) const CLUES: usize = 20;

/// One number for each clue about a node on the path. docs/estimators.md lists them in this order.
pub(super) type Clues = [f64; CLUES];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Weights {
    /// For the logarithm of a later sibling's size over that of the child on the path.
    pub size: Clues,
    /// For the log-odds that an unmarked sibling will be marked.
    pub chance: Clues,
    /// How far to move towards the estimate that takes all marked siblings to be equally large.
    pub even: f64,
    /// The range below and above the estimate, in units of its spread.
    pub range: [f64; 2],
}

#[rustfmt::skip]
pub(super) const UNREDUCED: Weights = Weights {
    size: [
        -0.10,  0.31,  0.14,  0.34,  0.46, -0.01,  1.08, -0.48, -0.63,  0.89,
         0.63, -0.10, -0.16,  0.00,  0.00,  0.00,  0.00,  0.00,  0.42,  0.00,
    ],
    chance: [0.0; CLUES],
    even: -0.59,
    range: [0.37, 0.68],
};

#[rustfmt::skip]
pub(super) const REDUCED: Weights = Weights {
    size: [
        -0.55,  0.03,  0.71,  0.78, -0.40, -0.93,  1.41,  1.35, -0.12,  1.60,
         0.70, -0.66, -0.20, -0.74, -0.75, -1.17,  1.81,  0.06,  0.43, -0.11,
    ],
    chance: [
        -0.76, -0.18, -1.74, -0.32, -0.09,  0.25,  0.14, -0.19,  0.00, -0.11,
         2.76,  0.00, -1.32,  0.39, -0.49, -0.93, -0.28, -1.09,  0.20,  0.65,
    ],
    even: -0.14,
    range: [0.53, 0.72],
};
