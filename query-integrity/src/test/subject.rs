//! What users see of a subject: that it can be tested, and nothing more.

use std::fmt::Debug;
use std::hash::Hash;

use super::Run;
use crate::runner::{Failure, Summary};
use crate::subject::state::Runs;
use crate::subject::{Endpoint, IntoError, List, Queries, Result};

/// How each kind of subject is run. Users cannot name it, which seals [`Subject`].
pub trait Testable: Sized {
    fn test(self, run: Run) -> Result<Summary, Failure>;

    #[cfg(any(feature = "mongodb-bare", feature = "sql"))]
    fn hunt(
        _open: &(impl AsyncFn() -> Result<Self> + Sync),
        hunter: super::Hunter,
    ) -> Result<Summary, Failure> {
        hunter.refuse()
    }
}

/// Something whose queries can be checked: a finished [`Queries`](crate::Queries),
/// [`Endpoint`](crate::Endpoint) or [`Operations`](crate::Operations), or a database adapter.
///
/// The trait is sealed. Write `impl Subject` as the return type of a query builder.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a subject that can be tested",
    label = "not a finished subject",
    note = "a `Queries` builder needs `.on(system)` and then `.run(|system, query| ..)`",
    note = "an `Endpoint` needs `.get(|system, context, params| ..)` and then `.items(|page| .., |row| ..)`",
    note = "an adapter's constructor may need `.await` and `?`"
)]
pub trait Subject: Testable {}

impl<L: Clone + Debug + 'static, Q: 'static, S: 'static, Mode, Id: Eq + Hash + Debug + 'static>
    Subject for Queries<L, Q, S, Mode, Runs<S, Q, Id>>
{
}

impl<L: Clone + Debug + 'static, Q: 'static, S: 'static, Mode, Id: Eq + Hash + Debug + 'static>
    Testable for Queries<L, Q, S, Mode, Runs<S, Q, Id>>
{
    fn test(self, run: Run) -> Result<Summary, Failure> {
        run.on_the_users(self)
    }
}

impl<
    S: 'static,
    Mode,
    P: 'static,
    Page: 'static,
    Row: Debug + 'static,
    Id: Eq + Hash + Debug + 'static,
    C,
    V,
> Subject for Endpoint<S, Mode, List<S, P, Page, Row, Id, C, V>>
{
}

impl<
    S: 'static,
    Mode,
    P: 'static,
    Page: 'static,
    Row: Debug + 'static,
    Id: Eq + Hash + Debug + 'static,
    C,
    V,
> Testable for Endpoint<S, Mode, List<S, P, Page, Row, Id, C, V>>
{
    fn test(self, run: Run) -> Result<Summary, Failure> {
        run.on_the_users(self)
    }
}

/// What a query builder may return: a [`Subject`], or a `Result` of one.
///
/// `M` only tells the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "a query builder must return a subject, not `{Self}`",
    note = "return `impl Subject` or `Result<impl Subject>`"
)]
pub trait IntoSubject<M> {
    #[doc(hidden)]
    type Subject: Subject;
    #[doc(hidden)]
    fn into_subject(self) -> Result<Self::Subject>;
}

impl<S: Subject> IntoSubject<()> for S {
    type Subject = S;
    fn into_subject(self) -> Result<S> {
        Ok(self)
    }
}

impl<S: Subject, E: IntoError<M>, M> IntoSubject<(M,)> for Result<S, E> {
    type Subject = S;
    fn into_subject(self) -> Result<S> {
        self.map_err(E::into_error)
    }
}
