//! Checks the rule that everything rests on: a task does the same whenever it is given the same.

use std::collections::BTreeMap;

use super::story::{Story, cut};
use crate::explore::runtime::{Deed, Execution, Executor, Key, Program};
use crate::explore::schedule::{Follower, Script};

pub(super) const RULE: &str =
    "A task may depend only on its messages, its timeouts and `world.choose`.";

pub(super) const USUAL_CAUSES: &str = "Look for a clock, a random number, the order of a HashMap or HashSet, or a static or captured\n  variable that outlives an execution.";

/// Each task's name, and what it did.
type Conduct = BTreeMap<Key, (String, Vec<String>)>;

/// Runs the last run of `execution` again, as it was and in an equivalent order, and compares.
pub(in crate::explore) fn audit(program: Program<'_>, execution: &Execution) -> Result<(), String> {
    let (script, reversed) = (Script::whole(execution), Script::reversed(execution));
    let mut executor = Executor::narrating(program, false);
    // What they check depends on the order of steps, and no task can hear from them.
    (executor.checks, executor.execution().mutes_observers) = (false, true);
    executor.patience = None;
    let first = conduct(&mut executor, &script);
    let Some(reordered) = difference(&first, &conduct(&mut executor, &reversed)) else {
        return Ok(());
    };
    // A random order may come out the same a few times, and must not be taken for shared state.
    Err(
        match (0..16).find_map(|_| difference(&first, &conduct(&mut executor, &script))) {
            Some(repeated) => format!(
                "the program behaves differently on replay\n\n{repeated}\n\n  {RULE}\n  {USUAL_CAUSES}\n"
            ),
            None => format!(
                "the program behaves differently on replay: its tasks share state\n\n{reordered}\n\n  \
             Only the order of steps that have no message between them was changed.\n  {RULE}\n  \
             Give the shared state to one task, and reach it by message.\n"
            ),
        },
    )
}

fn conduct(executor: &mut Executor<'_>, script: &Script) -> Conduct {
    executor.run(&mut Follower::exact(script));
    let execution = &*executor.execution();
    let story = Story::verbatim(execution);
    let mut conduct: Conduct = ((0..).zip(execution.tasks()))
        .map(|(id, task)| (task.key, (story.task(id).to_owned(), Vec::new())))
        .collect();
    for event in story
        .events()
        .iter()
        .filter(|event| !matches!(event.deed, Deed::Notes(_)))
    {
        let task = execution.task(execution.steps[event.step as usize].task);
        let (_, deeds) = conduct.get_mut(&task.key).expect("every task is listed");
        // What a task receives is another's doing, and is compared there.
        deeds.push(
            if matches!(event.deed, Deed::Receives(_) | Deed::Misses(_)) {
                RECEIVES.into()
            } else {
                story.deed(event)
            },
        );
    }
    conduct
}

const RECEIVES: &str = "waits for a message";

fn difference(first: &Conduct, second: &Conduct) -> Option<String> {
    let differences = first.iter().filter_map(|(key, (name, mine))| {
        let theirs = &second.get(key)?.1;
        let at = (0..mine.len().max(theirs.len()))
            .find(|&at| mine.get(at).map(essence) != theirs.get(at).map(essence))?;
        Some((name, at, [mine.get(at), theirs.get(at)]))
    });
    // A task that merely waits in vain is a victim, not the cause.
    let is_victim =
        |deeds: &[Option<&String>; 2]| deeds.iter().flatten().all(|deed| *deed == RECEIVES);
    let (name, _, deeds) = differences.min_by_key(|(_, at, deeds)| (is_victim(deeds), *at))?;
    let [once, then] = excerpts(deeds.map(|deed| deed.map_or("does nothing more", String::as_str)));
    Some(format!(
        "  in one run   `{name}` {once}\n  in another   `{name}` {then}"
    ))
}

/// Two texts of any length, cut so that the place where they part is in view.
fn excerpts(texts: [&str; 2]) -> [String; 2] {
    const CONTEXT: usize = 100;
    let pairs = texts[0].chars().zip(texts[1].chars());
    let alike = pairs.take_while(|(a, b)| a == b).count();
    texts.map(|text| {
        if alike <= 2 * CONTEXT {
            return cut(text);
        }
        let head: String = text.chars().take(CONTEXT).collect();
        let tail: String = text.chars().skip(alike - CONTEXT).collect();
        cut(&format!("{head}...{tail}"))
    })
}

/// A set or a map that prints in another order is the same message, so in a text with braces the
/// order of the words does not count.
fn essence(deed: &impl AsRef<str>) -> Vec<&str> {
    let deed = deed.as_ref();
    let mut words: Vec<_> = deed.split([' ', ',', '{', '}']).collect();
    if deed.contains('{') {
        words.sort_unstable();
    }
    words
}
