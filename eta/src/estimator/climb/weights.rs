//! The numbers of the default estimator. They are what `tests/internal/estimator_fit.rs` prints, unedited.

/// The fitted coefficients. docs/estimators.md lists the features ("clues") that they multiply, in
/// the same order.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Weights {
    /// For the logarithm of a later sibling's size over that of the child on the path.
    pub size: [f64; 7],
    /// For the log-odds of how far a sibling's size is taken from recent siblings, and not the child.
    pub lean: [f64; 6],
    /// How far the climb's answer moves towards each of two simpler ones, and away from "half done".
    pub blend: [f64; 3],
    /// The range below and above the estimate, in units of its spread.
    pub range: [f64; 2],
}

pub(super) const UNREDUCED: Weights = Weights {
    size: [0.13, -0.27, 0.58, 0.66, -0.17, -0.21, 0.63],
    lean: [0.00, 0.00, 0.00, 0.00, 0.00, 0.00],
    blend: [-0.12, -0.02, 0.32],
    range: [0.40, 0.84],
};

pub(super) const REDUCED: Weights = Weights {
    size: [0.76, -0.59, 0.97, -0.45, 1.17, -0.68, 0.23],
    lean: [0.34, 0.50, -0.77, 0.46, -0.76, 0.83],
    blend: [-0.04, 0.57, 0.68],
    range: [0.66, 1.31],
};
