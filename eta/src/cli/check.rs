use std::io::{self, Write};

use serde::Serialize;

use super::args::Check;
use super::output::{Status, Time, json_line, table};
use crate::score::rounded;
use crate::tree::Replay;

#[derive(Serialize)]
struct Summary {
    trace: String,
    executions: u64,
    nodes: usize,
    depth: usize,
    total: Time,
    complete: bool,
}

pub(super) fn run(args: &Check, out: &mut impl Write, status: &mut Status) -> io::Result<()> {
    let summaries = args.traces.read(status, |reader| {
        let mut replay = Replay::new(reader);
        while replay.next()?.is_some() {}
        if !args.traces.allow_incomplete {
            replay.complete()?;
        }
        Ok(Summary {
            trace: String::new(),
            executions: replay.tree.executions,
            nodes: replay.tree.nodes(),
            depth: replay.tree.depth,
            total: Time(replay.tree.elapsed),
            complete: replay.complete().is_ok(),
        })
    });
    let mut summaries = (summaries.into_iter()).map(|(trace, summary)| Summary {
        trace: trace.path,
        ..summary
    });
    if args.json {
        return summaries.try_for_each(|summary| json_line(out, &summary));
    }
    let row = |Summary {
                   trace,
                   executions,
                   nodes,
                   depth,
                   total,
                   complete,
               }| {
        let remark = if complete { "" } else { " (incomplete)" };
        format!(
            "{trace}\t{executions}\t{nodes}\t{depth}\t{}{remark}",
            rounded(total.0)
        )
    };
    let rows: Vec<_> = summaries.map(row).collect();
    table(out, "trace\texecutions\tnodes\tdepth\ttotal time", &rows)
}
