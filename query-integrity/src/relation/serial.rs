//! Operations at once act as if they had run one at a time. That is a case of its own kind, which the
//! module `serial` runs, so no check is generated.

use super::check::Check;
use super::definition::{Definition, Given};
use crate::subject::Abilities;

pub(super) struct Serial;

impl Definition for Serial {
    fn lacks(&self, _: &Abilities) -> Option<&'static str> {
        Some("operations to run at once: describe them with `Operations`")
    }

    fn checks(&self, _: &Given) -> Vec<Check> {
        Vec::new()
    }
}
