//! The failure report.

use super::audit::{RULE, USUAL_CAUSES, audit};
use super::diagram;
use super::replay_code::Call;
use super::shrink::{relevant_steps, shrink};
use super::story::Story;
use crate::explore::runtime::{Ending, Event, Execution, Executor, Failure, Program};
use crate::explore::schedule::{Follower, Plain, Script};
use crate::explore::tape::Source;
use crate::live::stop;

/// The lines shown at each end of an endless story.
const ENDLESS_LINES: usize = 12;

/// A failed run, apart from the executor that it happened in.
pub(in crate::explore) struct Finding {
    failure: Failure,
    script: Script,
}

impl Finding {
    pub(in crate::explore) fn new(failure: Failure, execution: &Execution) -> Self {
        Self {
            failure,
            script: Script::whole(execution),
        }
    }
}

/// The report for a failure that came after `passed` executions.
pub(in crate::explore) fn explain(
    program: Program<'_>,
    call: Call,
    finding: Finding,
    passed: u64,
) -> String {
    let Finding { failure, script } = finding;
    let mut executor = Executor::narrating(program, true);
    executor.checks = matches!(failure, Failure::Panic { step: None, .. });
    let tapes = match failure {
        Failure::NoTasks => return NO_TASKS.into(),
        Failure::SharedMailbox => return SHARED_MAILBOX.into(),
        Failure::Strayed => Vec::new(),
        // The shorter the code the better: the story is as long as the limit anyway.
        Failure::Endless => {
            let tape = tape_of(&mut executor, &script);
            (0..=tape.len().max(1).ilog2() + 1)
                .rev()
                .map(|halvings| tape[..tape.len() >> halvings].to_vec())
                .collect()
        }
        _ => [&shrink(program, script.clone(), &failure), &script]
            .map(|script| tape_of(&mut executor, script))
            .into(),
    };
    for tape in tapes {
        if let Ending::Failed(again) = run(&mut executor, &tape)
            && again.is_like(&failure)
        {
            let report = tell(program, executor.execution(), &again);
            return format!(
                "{report}\n  found in execution {}\n  replay: {}\n",
                passed + 1,
                call.command(&tape)
            );
        }
    }
    unrepeatable(program, &mut executor, &script, &failure)
}

/// Runs one execution from a replay code. The error is its report.
pub(in crate::explore) fn replay(
    program: Program<'_>,
    call: Call,
    tape: &[u32],
) -> Result<(), String> {
    let mut executor = Executor::narrating(program, true);
    executor.loud = true;
    let ending = run(&mut executor, tape);
    let execution = executor.execution();
    let unused = tape
        .iter()
        .skip(execution.tape.position())
        .any(|&number| number > 0);
    match ending {
        Ending::Failed(Failure::NoTasks) => Err(NO_TASKS.into()),
        Ending::Failed(Failure::SharedMailbox) => Err(SHARED_MAILBOX.into()),
        Ending::Failed(Failure::Strayed) => stop(MISFIT),
        Ending::Failed(failure) => Err(format!(
            "{}\n  replay: {}\n",
            tell(program, execution, &failure),
            call.command(tape)
        )),
        _ if unused => stop(MISFIT),
        _ => Ok(()),
    }
}

const NO_TASKS: &str =
    "the program has no task, so there is nothing to explore: start one with `world.spawn`";

const SHARED_MAILBOX: &str = "two tasks share a mailbox. Move it into one task, which may hand it on to \
    a task that it spawns.";

const MISFIT: &str = "ETA_REPLAY does not fit this program: its messages or choices have changed since the code was \
    printed, or the code is for another test. Run without ETA_REPLAY to explore it again.";

fn tape_of(executor: &mut Executor<'_>, script: &Script) -> Vec<u32> {
    executor.run(&mut Follower::plainly(script));
    executor
        .execution()
        .tape
        .points
        .iter()
        .map(|point| point.taken)
        .collect()
}

fn run(executor: &mut Executor<'_>, tape: &[u32]) -> Ending {
    executor
        .execution()
        .tape
        .load(Vec::new(), Source::Given(tape.to_vec()));
    executor.run(&mut Plain::default())
}

/// The report for a program that did not do again what it had done.
fn unrepeatable(
    program: Program<'_>,
    executor: &mut Executor<'_>,
    script: &Script,
    failure: &Failure,
) -> String {
    let once = match failure {
        Failure::Panic { panic, .. } => format!(
            "  It panicked once, and not when that run was repeated:\n  {}",
            panic.message
        ),
        Failure::Strayed => {
            "  Given the same decisions twice, it sent other messages or offered other choices."
                .into()
        }
        _ => "  It got stuck once, and not when that run was repeated.".into(),
    };
    // A replay starts each task as soon as it is spawned, while the script may start it later. So
    // the script can fail where its replay does not.
    let mut runs = std::iter::repeat_with(|| executor.run(&mut Follower::exact(script))).take(16);
    let fails_alike = |ending| matches!(ending, Ending::Failed(again) if again.is_like(failure));
    if runs.all(fails_alike) && !matches!(failure, Failure::Strayed) {
        return format!(
            "{}\n  The failure depends on which task starts first, so the tasks share state.\n  {RULE}\n",
            tell(program, executor.execution(), failure)
        );
    }
    match (0..16).try_for_each(|_| audit(program, executor.execution())) {
        Err(report) if matches!(failure, Failure::Strayed) => report,
        Err(report) => format!("{report}\n{once}\n"),
        Ok(()) => format!(
            "the program behaves differently on replay\n\n{once}\n\n  {RULE}\n  {USUAL_CAUSES}\n"
        ),
    }
}

fn leave_out_the_middle(lines: &mut Vec<String>) {
    if lines.len() > 2 * ENDLESS_LINES {
        lines.splice(
            ENDLESS_LINES..lines.len() - ENDLESS_LINES,
            ["  ...".to_owned()],
        );
    }
}

/// The headline, the story and the advice for a narrated run.
fn tell(program: Program<'_>, execution: &Execution, failure: &Failure) -> String {
    let story = Story::new(execution);
    let mut steps = relevant_steps(execution, failure);
    let mut notes = Vec::new();
    if let Some(step) = failure.step() {
        let mut executor = Executor::new(program);
        executor.checks = false;
        let alone = executor.run(&mut Follower::exact(&Script::of(
            execution,
            steps.iter().copied(),
        )));
        if !matches!(alone, Ending::Failed(again) if again.is_like(failure)) {
            steps = (0..=step as usize).collect();
            notes.push("The failure depends on steps that no message leads from, so the tasks share state.".into());
            notes.push(RULE.into());
        }
    }
    let ended = matches!(
        failure,
        Failure::Deadlock | Failure::Panic { step: None, .. }
    );
    let mut lines = story.lines(&steps, ended);
    if let Some(overtime) = &execution.overtime {
        let before = |event: &&Event| (event.step as usize) < overtime.first_step;
        let mut later = lines.split_off(story.events().iter().filter(before).count());
        leave_out_the_middle(&mut later);
        lines.push(
            "  The timeouts are spent. From here on there is no fault, and timers fire fairly:"
                .into(),
        );
        lines.extend(later);
    }
    let headline = match failure {
        Failure::Panic {
            step,
            observer,
            panic,
        } => {
            let who = match (*step, *observer) {
                (_, Some(observer)) => format!("observer `{}`", story.observer(observer)),
                (Some(0), _) => "the set-up".into(),
                (Some(step), _) => format!("task `{}`", story.actor(step)),
                (None, _) => "the check at the end".into(),
            };
            let timers = story.waiting(|task| {
                step.is_none() && execution.overtime.is_none() && execution.has_timer(task)
            });
            notes.extend(
                timers
                    .iter()
                    .map(|wait| format!("{wait}, but the budget of timeouts is spent.")),
            );
            let place = panic
                .location
                .as_ref()
                .map(|at| format!(" at {at}"))
                .unwrap_or_default();
            format!("{who} panicked{place}:\n{}", story.tidy(&panic.message))
        }
        Failure::Deadlock => {
            let stuck = story.waiting(|task| !execution.task(task).is_server);
            notes.push(
                "If a task is meant to wait for ever, start it with `world.spawn_server`.".into(),
            );
            format!("deadlock: {}", stuck.join("; "))
        }
        Failure::Hang => {
            let stuck = story.waiting(|task| !execution.task(task).is_server);
            notes.push("If a task is meant to wait for ever, start it with `world.spawn_server`. If it is merely slow, raise `Explorer::step_limit`.".into());
            format!(
                "an execution cannot end, however often its timers fire: {}",
                stuck.join("; ")
            )
        }
        Failure::Endless => {
            leave_out_the_middle(&mut lines);
            notes.extend(story.most_overdue().map(|message| {
                format!("{message} is still on its way. A message may take any time, so a loop that runs until it comes needs a bound.")
            }));
            notes.push("If the execution is merely long, raise `Explorer::step_limit`.".into());
            format!(
                "an execution does not end: it reached the step limit of {}",
                execution.settings.step_limit
            )
        }
        Failure::ForeignWait { step } => {
            notes.push("A task can wait for `Mailbox::recv` and `world.timeout`, but not for I/O, a real timer, or another library's channel or lock.".into());
            format!(
                "task `{}` awaits something that the explorer does not control",
                story.actor(*step)
            )
        }
        Failure::ForeignWake { step } => {
            notes.push("Use a mailbox in place of another library's channel or lock.".into());
            format!(
                "task `{}` woke another task without a message, so the tasks share state",
                story.actor(*step)
            )
        }
        Failure::Strayed | Failure::NoTasks | Failure::SharedMailbox => {
            unreachable!("these have no story")
        }
    };
    // A diagram of the whole overtime would be too large to draw.
    steps.retain(|&step| {
        step < execution.scheduled_steps() + ENDLESS_LINES || !matches!(failure, Failure::Hang)
    });
    notes.extend(diagram::save(execution, &steps, ended, &headline));
    let notes: Vec<_> = notes.iter().map(|note| format!("  {note}")).collect();
    let paragraphs = [headline, lines.join("\n"), notes.join("\n")];
    paragraphs
        .iter()
        .filter(|text| !text.is_empty())
        .map(|text| format!("{text}\n"))
        .collect::<Vec<_>>()
        .join("\n")
}
