use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::args;
use super::output::{Status, Time, json_line};
use crate::estimator::{Estimate, Estimator};
use crate::live::{Display, Progress, is_being_recorded};
use crate::score::rounded;
use crate::trace::{Error, ErrorKind, Input, Reader};
use crate::tree::Replay;

/// A trace has no last line, and one that looks complete may yet go on. So `--follow` waits.
const SETTLE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Serialize)]
struct Answer {
    executions: u64,
    elapsed: Time,
    estimate: f64,
    low: f64,
    high: f64,
}

struct Watch {
    replay: Replay<'static>,
    estimator: Box<dyn Estimator>,
    latest: Option<Answer>,
}

pub(super) fn run(
    args: &args::Estimate,
    json: bool,
    out: &mut impl Write,
    status: &mut Status,
) -> io::Result<()> {
    let Some(reader) = status.ok(open(args)) else {
        return Ok(());
    };
    let mut watch = Watch {
        replay: Replay::new(reader),
        estimator: args.estimator.make(),
        latest: None,
    };
    let read = match args.follow {
        true => follow(&mut watch, args, json, out)?,
        false => watch.read_all(),
    };
    match status.ok(read.and_then(|()| watch.answer())) {
        // `follow` has printed it.
        Some(_) if json && args.follow => Ok(()),
        Some(answer) if json => json_line(out, &answer),
        Some(answer) => writeln!(out, "{answer}"),
        None => Ok(()),
    }
}

fn is_stdin(file: &Path) -> bool {
    file.as_os_str() == "-"
}

fn open(args: &args::Estimate) -> Result<Reader<'static>, Error> {
    let input = Input::file(&args.file);
    let refuse = |why| Err(Error::new(ErrorKind::Unreadable, args.file.display(), why));
    if is_stdin(&args.file) {
        Ok(Reader::new(io::stdin(), "standard input"))
    } else if input.is_archive() || args.file.is_dir() {
        refuse("`eta estimate` takes one trace, not a folder or an archive")
    } else if args.follow && input.is_compressed() {
        refuse("--follow needs a file that is not compressed")
    } else {
        input.open()
    }
}

/// Reads until the exploration is complete, its writer has stopped, or standard input is closed.
fn follow(
    watch: &mut Watch,
    args: &args::Estimate,
    json: bool,
    out: &mut impl Write,
) -> io::Result<Result<(), Error>> {
    let from_file = !is_stdin(&args.file);
    watch.replay.reader.set_growing(from_file);
    let mut display = Display::new(Input::file(&args.file).whole().name).at_once();
    let began = Instant::now();
    let (mut shown, mut next_tick, mut last_news) = (0, began, began);
    let (mut was_recorded, mut size, mut last_sign_of_life) = (false, 0, began);
    loop {
        let more = match watch.read_one() {
            Ok(more) => more,
            Err(error) => return Ok(Err(error)),
        };
        let now = Instant::now();
        let due = !more || (!from_file && now >= next_tick);
        if let Some(answer) = watch.latest.filter(|_| due) {
            next_tick = now + Progress::TICK;
            if !json {
                display.show(now - began, answer.share_done(), answer.to_string());
            } else if std::mem::replace(&mut shown, answer.executions) < answer.executions {
                json_line(out, &answer)?;
            }
        }
        if more {
            last_news = now;
            continue;
        }
        if !from_file || (now >= last_news + SETTLE && watch.replay.complete().is_ok()) {
            return Ok(Ok(()));
        }
        // A long execution adds lines, but no news.
        let size_now = args.file.metadata().map_or(0, |file| file.len());
        if is_being_recorded(&args.file) {
            (was_recorded, last_sign_of_life) = (true, now);
        } else if std::mem::replace(&mut size, size_now) != size_now {
            last_sign_of_life = now;
        }
        let patience = if was_recorded { SETTLE } else { args.idle };
        if now - last_sign_of_life >= patience && watch.replay.complete().is_err() {
            let cause = match was_recorded {
                true => "incomplete: the run that wrote it has failed or was stopped".into(),
                false => format!(
                    "incomplete, and it has not grown for {}: its run has failed or was stopped \
                     (--idle waits longer)",
                    humantime::format_duration(patience)
                ),
            };
            return Ok(Err(watch.replay.reader.error(ErrorKind::CutOff, cause)));
        }
        std::thread::sleep(Progress::TICK);
    }
}

impl Watch {
    /// Whether there was another execution.
    fn read_one(&mut self) -> Result<bool, Error> {
        let Some(execution) = self.replay.next()? else {
            return Ok(false);
        };
        let Estimate {
            total, low, high, ..
        } = self.estimator.estimate(&execution);
        self.latest = Some(Answer {
            executions: execution.number(),
            elapsed: Time(execution.elapsed()),
            estimate: total,
            low,
            high,
        });
        Ok(true)
    }

    fn read_all(&mut self) -> Result<(), Error> {
        while self.read_one()? {}
        Ok(())
    }

    fn answer(&self) -> Result<Answer, Error> {
        let cause = "no execution has ended yet, so there is nothing to estimate from";
        (self.latest).ok_or_else(|| self.replay.reader.error(ErrorKind::CutOff, cause))
    }
}

impl Answer {
    fn share_done(&self) -> f64 {
        if self.estimate > 0.0 {
            (self.elapsed.0 / self.estimate).min(1.0)
        } else {
            0.0
        }
    }
}

impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} executions, {:.1}% done: time {} of about {}",
            self.executions,
            100.0 * self.share_done(),
            rounded(self.elapsed.0),
            rounded(self.estimate),
        )?;
        if self.low < self.high {
            write!(f, " ({} to {})", rounded(self.low), rounded(self.high))?;
        }
        Ok(())
    }
}
