//! A second server, which is given the collection that the first has accepted.

use super::database::ScratchCollection;
use super::setup::Setup;
use crate::mongo::key::Key;
use crate::mongo::query::MongoQuery;
use crate::subject::{Answer, Fault};

pub(in crate::mongo) struct Reference {
    pub(in crate::mongo) scratch: ScratchCollection,
    /// How loading the present case went. `None` until its first query.
    pub(super) loaded: Option<Result<(), Fault>>,
}

impl ScratchCollection {
    /// Generates only what both servers have.
    pub(in crate::mongo) fn with_reference(mut self, scratch: ScratchCollection) -> Self {
        self.release = self.release.min(scratch.release);
        self.reference = Some(Box::new(Reference {
            scratch,
            loaded: None,
        }));
        self
    }
}

impl Reference {
    /// The reference is not under test, so whatever goes wrong in it counts as a refusal.
    pub(super) async fn answer(
        &mut self,
        setup: &Setup,
        query: &MongoQuery,
    ) -> Result<Answer<Key>, Fault> {
        if self.loaded.is_none() {
            let refusal = self.scratch.create(setup.clone()).await;
            self.loaded =
                Some(refusal.and_then(|refusal| {
                    refusal.map_or(Ok(()), |cause| Err(Fault::Refused(cause)))
                }));
        }
        let answer = match self.loaded.clone() {
            Some(Err(fault)) => Err(fault),
            _ => self.scratch.answer(query).await,
        };
        answer.map_err(|fault| match fault {
            Fault::Lost(cause) | Fault::Crashed(cause) => {
                Fault::Lost(format!("the reference: {cause}"))
            }
            other => Fault::Refused(other.into_message()),
        })
    }
}
