use std::fmt;

/// How far from the truth an estimate may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Within(Bound);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bound {
    Factor(f64),
    Percent(f64),
}

impl Within {
    /// From the truth divided by `factor` to the truth times `factor`.
    ///
    /// # Panics
    ///
    /// If `factor` is less than 1, which no estimate could meet.
    #[track_caller]
    pub fn factor(factor: f64) -> Self {
        assert!(factor >= 1.0, "a factor must be at least 1, not {factor}");
        Self(Bound::Factor(factor))
    }

    /// At most `percent` percent of the truth above or below it.
    ///
    /// # Panics
    ///
    /// If `percent` is negative.
    #[track_caller]
    pub fn percent(percent: f64) -> Self {
        assert!(
            percent >= 0.0,
            "a percentage must be at least 0, not {percent}"
        );
        Self(Bound::Percent(percent))
    }

    /// The lowest and highest estimate that pass.
    pub(super) fn around(self, truth: f64) -> (f64, f64) {
        match self.0 {
            Bound::Factor(factor) => (truth / factor, truth * factor),
            Bound::Percent(percent) => {
                let slack = truth * percent / 100.0;
                ((truth - slack).max(0.0), truth + slack)
            }
        }
    }
}

impl fmt::Display for Within {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Bound::Factor(factor) => write!(f, "within a factor of {factor}"),
            Bound::Percent(percent) => write!(f, "within {percent}%"),
        }
    }
}
