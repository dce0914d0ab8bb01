//! Tasks that share memory, which the reduction does not see. None of these may pass.

use std::cell::Cell;
use std::rc::Rc;

use eta::Address;

use crate::{assert_mentions, failure_of, in_child};

#[test]
fn a_cache_that_two_handlers_share() {
    let report = failure_of(|| {
        eta::explore(|world| {
            let cache = Rc::new(Cell::new(None));
            let (db, mut requests) = world.mailbox::<(bool, Address<u32>)>("db");
            world.spawn_server("db", async move {
                let mut value = 0;
                loop {
                    let (is_write, to) = requests.recv().await;
                    value += u32::from(is_write);
                    to.send(value);
                }
            });
            for (name, is_write) in [("reader", false), ("writer", true)] {
                let (cache, (me, mut replies)) = (cache.clone(), world.mailbox(name));
                world.spawn(name, async move {
                    db.send((is_write, me));
                    cache.set(Some(replies.recv().await).filter(|_| !is_write));
                });
            }
            world.at_end(move || assert_ne!(cache.get(), Some(0), "stale cache"));
        })
    });
    assert_mentions(&report, &["stale cache", "replay: "]);
}

#[test]
fn a_race_between_the_first_steps() {
    let report = failure_of(|| {
        eta::explore(|world| {
            let last = Rc::new(Cell::new(0));
            for number in [1, 2] {
                let last = last.clone();
                world.spawn("writer", async move { last.set(number) });
            }
            world.at_end(move || assert_eq!(last.get(), 2, "the other order"));
        })
    });
    assert_mentions(&report, &["the other order", "the tasks share state"]);
}

#[test]
fn tasks_that_never_meet_explore_nothing() {
    let strangers = |choices| {
        eta::explore(|world| {
            for _ in 0..2 {
                world.spawn("stranger", async move { _ = world.choose(0..choices) });
            }
        })
    };
    if std::env::var_os("CHILD").is_some() {
        return assert_eq!(strangers(2).executions(), 4);
    }
    assert_mentions(&failure_of(|| strangers(1)), &["nothing was explored"]);
    let (passed, output) = in_child(&[("CHILD", "1")]);
    assert!(passed, "{output}");
    assert_mentions(&output, &["no order of the tasks was explored"]);
}
