//! What both subjects of an adapter do.

use super::Features;
use crate::report::QueryLine;
use crate::runner::{Evidence, Session};
use crate::subject::{Backend, Fault};

pub(crate) trait Adapter: Backend {
    /// How the engine runs the query, in a few words.
    async fn explain(&mut self, query: Self::Query) -> Option<String>;

    /// The faults since the last call that belong to no query of the runner's.
    fn take_incidents(&mut self) -> Vec<Incident> {
        Vec::new()
    }
}

/// A fault that an adapter met in work of its own: reading the catalogue, trying what the engine
/// accepts, or clearing up.
pub(crate) struct Incident {
    pub(crate) fault: Fault,
    /// The SQL statements that had taken effect in scratch space.
    pub(crate) setup: Vec<String>,
    pub(crate) statement: String,
    /// Those that were being tried.
    pub(crate) features: Features,
}

impl Incident {
    pub(crate) fn new(fault: Fault, statement: String) -> Self {
        Self {
            fault,
            setup: Vec::new(),
            statement,
            features: Features::new(),
        }
    }
}

impl<S: Adapter> Session<'_, S> {
    pub(super) fn explain(&mut self, query: S::Query) -> Option<String> {
        self.call(async |subject| Ok(subject.explain(query).await))
            .ok()?
    }

    /// The subject's incidents that are bugs, each with its evidence. The others are only listed.
    pub(super) fn take_bugs(&mut self) -> Vec<(Incident, Evidence<S::Record>)> {
        let mut bugs = Vec::new();
        for incident in self.subject_mut().take_incidents() {
            if !incident.fault.is_bug() {
                self.tally
                    .note_unknown(&incident.fault, || incident.statement);
                continue;
            }
            let mut evidence = Evidence::of_fault("a statement", incident.fault.clone());
            let report = &mut evidence.report;
            report.comment = self.abilities.comment;
            report.data = Some(
                incident
                    .setup
                    .iter()
                    .map(|sql| format!("{sql};\n"))
                    .collect(),
            );
            report.queries.push(QueryLine {
                label: "the statement".to_owned(),
                text: format!("{};", incident.statement),
                outcome: "no answer".to_owned(),
            });
            bugs.push((incident, evidence));
        }
        bugs
    }
}
