//! States that are explored once. `soundness` compares that with plain enumeration.

use eta::{Explorer, World};

use crate::{assert_mentions, failure_of, in_child};

fn merging() -> Explorer {
    Explorer::new().merge_states()
}

/// A server adds up the numbers of `count` senders.
fn sum(world: World, count: u32, is_hashed: bool) {
    let (total, mut numbers) = world.mailbox::<u32>("numbers");
    if is_hashed {
        numbers.hashed();
    }
    for number in 0..count {
        world.spawn("sender", async move { total.send(number) });
    }
    world.spawn_server("total", async move {
        let mut sum = 0;
        loop {
            if is_hashed {
                world.remember(&sum);
            }
            sum += numbers.recv().await;
        }
    });
}

#[test]
fn each_state_is_met_once() {
    let report = merging().run(|world| sum(world, 9, true));
    // One for each set of numbers that has arrived, and one before each task's start.
    assert_eq!(
        (report.states(), report.executions()),
        (Some((1 << 9) + 10), 1)
    );
}

#[test]
fn tasks_that_say_nothing_are_known_by_their_history() {
    assert_eq!(
        merging().run(|world| sum(world, 5, false)).executions(),
        120
    );
}

#[test]
fn what_the_set_up_chooses_is_part_of_every_state() {
    let report = failure_of(|| {
        merging().run(|world| {
            let (address, mut inbox) = world.mailbox("inbox");
            inbox.hashed();
            address.send(());
            let is_broken = world.choose([false, true]);
            world.spawn("task", async move {
                world.remember(&());
                inbox.recv().await;
                assert!(!is_broken, "broken");
            });
        })
    });
    assert_mentions(&report, &["broken", "set-up  chooses true"]);
}

#[test]
fn a_cycle_is_an_endless_execution() {
    let report = failure_of(|| {
        merging().step_limit(500).run(|world| {
            let (me, mut inbox) = world.mailbox("poller");
            inbox.hashed();
            world.spawn("stopper", async move { me.send("stop") });
            world.spawn("poller", async move {
                loop {
                    world.remember(&());
                    me.send("again");
                    if inbox.recv().await == "stop" {
                        return;
                    }
                }
            });
        })
    });
    assert_mentions(
        &report,
        &[
            "does not end",
            r#""stop" from stopper to poller is still on its way"#,
            "replay: ",
        ],
    );
}

#[test]
fn a_task_that_remembers_too_little_is_noticed() {
    let report = failure_of(|| {
        merging().run(|world| {
            let (server, mut inbox) = world.mailbox("server");
            let (log, lines) = world.mailbox("log");
            inbox.hashed();
            lines.hashed();
            for number in 0..3 {
                world.spawn("sender", async move { server.send(number) });
            }
            world.spawn_server("server", async move {
                let mut last = 0;
                for round in 0..3 {
                    world.remember(&round);
                    log.send(std::mem::replace(&mut last, inbox.recv().await));
                }
            });
        })
    });
    assert_mentions(
        &report,
        &[
            "states were merged that are not the same",
            "`server`",
            "world.remember",
        ],
    );
}

#[test]
fn a_check_of_shared_state_is_refused() {
    let report = failure_of(|| {
        merging().run(|world| {
            world.spawn("task", async move { world.at_end(|| {}) });
        })
    });
    assert_mentions(
        &report,
        &["`world.at_end` cannot be used with `merge_states`"],
    );
}

#[test]
fn the_memory_limit_stops_a_search_and_names_what_does_not_merge() {
    let report = failure_of(|| {
        merging()
            .memory_limit(50_000)
            .run(|world| sum(world, 12, false))
    });
    assert_mentions(
        &report,
        &[
            "memory limit of 48.83 KiB",
            "`world.remember`: `total`",
            "`hashed`: `numbers`",
        ],
    );
}

#[test]
fn each_shard_runs_all_of_it() {
    if std::env::var_os("ETA_SHARD").is_some() {
        return assert!(merging().run(|world| sum(world, 2, true)).is_complete());
    }
    let (passed, output) = in_child(&[("ETA_SHARD", "1/2")]);
    assert!(passed, "{output}");
    assert_mentions(&output, &["so each shard runs all of it"]);
}

/// Too rare among random programs: the first way to a state spends a fault, and the second does not.
#[test]
fn the_faults_left_are_part_of_a_state() {
    let report = merging().losses(1).run(|world| {
        let (receiver, mut inbox) = world.mailbox("receiver");
        inbox.hashed();
        world.spawn("sender", async move {
            (world.choose(0..2)..2).for_each(|number| receiver.send(number));
        });
        world.spawn_server("receiver", async move {
            if inbox.recv().await == 1 {
                world.remember(&());
                receiver.send(2);
                receiver.send(3);
                inbox.recv().await;
            }
        });
    });
    // The receiver gets nothing, 0, 1 and 3, or 1 and 2 with and without a loss left.
    assert_eq!(report.executions(), 5);
}
