//! Reads all that a table stores, and sees that each row is in its partition.

use super::amcheck::{Amcheck, Verdict};
use super::layout::Heap;
use super::reader::{Sample, scan};
use crate::engine::{Audit, Damage, Depth, Problem, WRONG_ROWS};
use crate::report::counted;
use crate::sql::dialect::catalog::{Ask, cell};
use crate::subject::{Fault, Hindrance};

const MISPLACED: Problem = Problem::Other("it has rows that belong in another partition");
const TO_MOVE_THEM: &str = "queries of the parent may not find them: delete them from this partition, and insert them through the parent";

/// Reads the rows of `heap`. `toast` is the table with its long values. A `Fault::Internal` from
/// here means that the table is damaged.
pub(super) async fn audit(
    ask: &mut impl Ask,
    heap: &Heap,
    toast: Option<&Heap>,
    amcheck: &Amcheck,
    depth: Depth,
) -> Result<Audit, Fault> {
    if depth == Depth::Quick {
        let rows = read(ask, heap, Sample::Glance).await?;
        if heap.has_hidden_rows {
            return Err(hidden_rows());
        }
        return Ok(Audit::Sampled(format!("{} read", counted(rows, "row"))));
    }
    // amcheck comes first, because a damaged row that it would report may crash the server in a
    // query.
    let mut is_verified = false;
    for heap in toast.into_iter().chain([heap]) {
        is_verified = verify(ask, heap, amcheck, false).await?;
    }
    let unseen = match read(ask, heap, Sample::All).await {
        Ok(rows) if !heap.has_hidden_rows => {
            return Ok(misplaced(ask, heap).await?.unwrap_or(Audit::Whole(rows)));
        }
        Ok(_) => hidden_rows(),
        Err(fault @ Fault::Hindered(Hindrance::Rights, _)) => fault,
        Err(fault) => return Err(fault),
    };
    // Row security and rights do not hold for amcheck, but it knows nothing of partitions.
    match is_verified && heap.bounds.is_none() && verify(ask, heap, amcheck, true).await? {
        true => Ok(Audit::Sampled(
            "only amcheck has seen all of them".to_owned(),
        )),
        false => Err(unseen),
    }
}

pub(super) fn hidden_rows() -> Fault {
    let message = "row security hides rows from this login, which needs BYPASSRLS";
    Fault::Hindered(Hindrance::Rights, message.to_owned())
}

/// Says whether amcheck could look.
async fn verify(
    ask: &mut impl Ask,
    heap: &Heap,
    amcheck: &Amcheck,
    has_toast: bool,
) -> Result<bool, Fault> {
    match amcheck.heap(ask, heap, has_toast).await? {
        Verdict::Sound => Ok(true),
        Verdict::Damaged(fault) => Err(fault),
        Verdict::Unknown => Ok(false),
    }
}

/// Gives the number of rows.
pub(super) async fn read(ask: &mut impl Ask, heap: &Heap, sample: Sample) -> Result<u64, Fault> {
    let select = |condition| {
        format!(
            "SELECT count(ARRAY[{}]) {}",
            heap.readings,
            sample.of(heap, condition)
        )
    };
    match scan(ask, heap, &select("true")).await {
        Ok(row) => Ok(cell(&row, 0).integer().unwrap_or(0).unsigned_abs()),
        // If the same query succeeds with `WHERE false`, the error came from a stored value that
        // its type does not allow, which is damage.
        Err(Fault::Refused(error)) if !heap.has_hidden_rows => {
            scan(ask, heap, &select("false")).await?;
            Err(Fault::Internal(error))
        }
        Err(fault) => Err(fault),
    }
}

async fn misplaced(ask: &mut impl Ask, heap: &Heap) -> Result<Option<Audit>, Fault> {
    let Some(bounds) = &heap.bounds else {
        return Ok(None);
    };
    let select = format!(
        "SELECT array_to_string(ARRAY(SELECT {} {} LIMIT {WRONG_ROWS}), E'\\n')",
        heap.label([]),
        Sample::All.of(heap, &format!("({bounds}) IS FALSE"))
    );
    let row = scan(ask, heap, &select).await?;
    let rows = Vec::from_iter(cell(&row, 0).text().lines().map(str::to_owned));
    Ok((!rows.is_empty()).then(|| {
        let damage = Damage {
            advice: Some(TO_MOVE_THEM),
            ..Damage::in_rows(MISPLACED, rows)
        };
        Audit::Damaged(damage.into())
    }))
}
