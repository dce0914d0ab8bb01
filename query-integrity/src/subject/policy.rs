//! What to make of errors, and of answers that change.

use std::error::Error;
use std::time::Duration;

use super::watch::Overdue;
use crate::subject::{Fault, describe};

type ErrorTest = dyn Fn(&dyn Error) -> bool;

#[derive(Default)]
pub(super) struct Policy {
    pub(super) expected_errors: Vec<Box<ErrorTest>>,
    pub(super) settle: Option<(u32, Duration)>,
}

impl Policy {
    pub(super) fn fault(&self, error: Box<dyn Error>) -> Fault {
        let is_expected = self
            .expected_errors
            .iter()
            .any(|expected| expected(&*error));
        if error.is::<Overdue>() {
            Fault::Hung(error.to_string())
        } else if is_expected {
            Fault::Refused(describe(&*error))
        } else if let Some(fault) = error.downcast_ref::<Fault>() {
            fault.clone()
        } else {
            Fault::Internal(describe(&*error))
        }
    }
}
