//! What a failure says.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use eta::{Explorer, World};

use crate::{assert_mentions, failure_of, in_child, story};

fn report_of(program: impl Fn(World) + Sync) -> String {
    let report = failure_of(|| eta::explore(program));
    println!("{report}");
    report
}

#[derive(Clone, Debug)]
enum Msg {
    Get(eta::Address<u32>),
    Put(u32),
}

#[test]
#[should_panic(expected = "lost update")]
fn counter() {
    eta::explore(lost_update);
}

#[test]
fn the_manual_shows_the_real_report() {
    let manual = include_str!("../../../docs/explorer.md");
    let shown = manual.split("```text").nth(1).unwrap();
    let shown = shown.split("```").next().unwrap();
    let report = failure_of(|| Explorer::new().threads(1).run(lost_update));
    assert_eq!(story(&report), story(shown));
    let (_, footer) = shown.split_once("found in").unwrap();
    assert_mentions(&report, &[footer.split(" cargo").next().unwrap()]);
}

fn lost_update(world: World) {
    let (store, mut inbox) = world.mailbox::<Msg>("store");
    for name in ["left", "right"] {
        let (me, mut replies) = world.mailbox(name);
        world.spawn(name, async move {
            store.send(Msg::Get(me));
            store.send(Msg::Put(replies.recv().await + 1));
        });
    }
    world.spawn("store", async move {
        let mut n = 0;
        for _ in 0..4 {
            match inbox.recv().await {
                Msg::Get(to) => to.send(n),
                Msg::Put(value) => n = value,
            }
        }
        assert_eq!(n, 2, "lost update");
    });
}

#[test]
fn a_story_leaves_out_all_that_does_not_matter() {
    // The first failure of a depth-first search has all twelve senders in it.
    let report = report_of(|world| {
        let (server, mut inbox) = world.mailbox("server");
        for number in 1..=12 {
            world.spawn("client", async move { server.send(number) });
        }
        world.spawn_server("server", async move {
            let mut last = 0;
            loop {
                let number = inbox.recv().await;
                assert!((last, number) != (12, 11), "out of order");
                last = number;
            }
        });
    });
    let expected = [
        "client#11 sends 11 to server",
        "client#12 sends 12 to server",
        "server receives 12 from client#12",
        "server receives 11 from client#11",
        "server panics",
    ];
    assert_eq!(story(&report), expected);
    assert_mentions(
        &report,
        &[
            "task `server` panicked at tests/tests/explorer/reports.rs:",
            "out of order",
        ],
    );
}

#[test]
fn a_story_tells_of_faults_and_choices() {
    let program = |world: World| {
        let (server, mut inbox) = world.mailbox("inbox");
        world.spawn("client", async move {
            server.send("first");
            server.send(world.choose(["second", "other"]));
        });
        world.spawn_server("server", async move {
            let seen = [
                inbox.recv_timeout().await,
                inbox.recv_timeout().await,
                inbox.recv_timeout().await,
            ];
            assert_ne!(seen, [None, Some("other"), Some("other")]);
        });
    };
    let report = failure_of(|| {
        Explorer::new()
            .losses(1)
            .duplicates(1)
            .crashes(1)
            .run(program)
    });
    let expected = [
        r#"client sends "first" to inbox (lost)"#,
        r#"client chooses "other""#,
        r#"client sends "other" to inbox"#,
        "server times out",
        r#"server receives "other" from client in inbox"#,
        r#"server receives "other" from client in inbox again (duplicate)"#,
        "server panics",
    ];
    assert_eq!(story(&report), expected);
}

#[test]
fn a_deadlock_names_who_waits_for_what() {
    let program = |world: World| {
        let (left, mut left_inbox) = world.mailbox("orders");
        let (right, mut right_inbox) = world.mailbox("orders");
        world.spawn("leader", async move {
            [left, right].into_iter().for_each(|to| to.send("go"))
        });
        world
            .spawn("left", async move { _ = left_inbox.recv().await })
            .reliable();
        world
            .spawn_server("right", async move { _ = right_inbox.recv().await })
            .reliable();
    };
    let crashed = failure_of(|| Explorer::new().crashes(1).run(program));
    assert!(
        crashed.starts_with("deadlock: `left` waits for a message in `orders#1`\n"),
        "{crashed}"
    );
    assert_eq!(story(&crashed), ["leader crashes"]);
    let lost = failure_of(|| Explorer::new().losses(1).run(program));
    assert_eq!(story(&lost)[0], r#"leader sends "go" to orders#1 (lost)"#);
}

#[test]
fn an_endless_execution_is_reported_briefly() {
    let report = report_of(|world| {
        world.spawn("flood", async move { while world.choose([true]) {} });
    });
    assert_mentions(
        &report,
        &["does not end", "step limit of 10000", "ETA_REPLAY=1:0 "],
    );
    assert!(report.lines().count() < 40);
}

#[test]
fn a_loop_that_waits_for_a_delayed_message_is_explained() {
    let report = failure_of(|| {
        Explorer::new().step_limit(100).run(|world| {
            let (me, mut inbox) = world.mailbox("poller");
            world.spawn("stopper", async move { me.send("stop") });
            world.spawn("poller", async move {
                me.send("again");
                while inbox.recv().await == "again" {
                    me.send("again");
                }
            });
        })
    });
    println!("{report}");
    assert_mentions(
        &report,
        &[
            "does not end",
            r#""stop" from stopper to poller is still on its way"#,
        ],
    );
}

#[test]
fn a_clock_is_noticed() {
    let report = report_of(|world| {
        let (log, _inbox) = world.mailbox("log");
        world.spawn("timer", async move { log.send(std::time::Instant::now()) });
    });
    assert_mentions(
        &report,
        &[
            "behaves differently on replay\n",
            "`timer` sends Instant",
            "a clock",
        ],
    );
}

#[test]
fn the_order_of_a_hash_set_is_noticed_where_it_matters() {
    let program = |world: World, one_by_one: bool| {
        let (log, _inbox) = world.mailbox("log");
        world.spawn("sender", async move {
            let set: HashSet<u32> = (0..30).collect();
            match one_by_one {
                true => set
                    .into_iter()
                    .for_each(|item| log.send(HashSet::from([item]))),
                false => log.send(set),
            }
        });
    };
    assert_mentions(
        &report_of(|world| program(world, true)),
        &["behaves differently on replay\n", "HashMap"],
    );
    assert_eq!(eta::explore(|world| program(world, false)).executions(), 1);
}

#[test]
fn a_set_too_long_to_print_is_still_the_same_message() {
    let report = eta::explore(|world| {
        let (log, _inbox) = world.mailbox("log");
        world.spawn("sender", async move {
            log.send(world.choose([(0..500).collect::<HashSet<u32>>()]));
        });
    });
    assert_eq!(report.executions(), 1);
}

#[test]
fn a_clock_at_the_end_of_a_long_message_is_noticed() {
    let report = report_of(|world| {
        let (log, _inbox) = world.mailbox("log");
        world.spawn("timer", async move {
            log.send(([0; 500], std::time::Instant::now()));
        });
    });
    assert_mentions(&report, &["behaves differently on replay\n", "Instant"]);
    assert!(report.len() < 2000);
}

#[test]
fn a_task_handle_in_a_message_is_no_shared_state() {
    let report = eta::explore(|world| {
        let (log, _inbox) = world.mailbox("log");
        for _ in 0..2 {
            world.spawn("parent", async move {
                log.send(world.spawn("child", async {}));
            });
        }
    });
    assert_eq!(report.executions(), 1);
}

#[test]
fn state_that_outlives_an_execution_is_noticed() {
    let runs = AtomicU32::new(0);
    let strays = report_of(|world| {
        let options = if runs.fetch_add(1, Relaxed) < 40 {
            100
        } else {
            101
        };
        world.spawn("task", async move { _ = world.choose(0..options) });
    });
    assert_mentions(&strays, &["behaves differently on replay"]);

    let runs = AtomicU32::new(0);
    let flaky = report_of(|world| {
        let run = runs.fetch_add(1, Relaxed);
        world.spawn(
            "task",
            async move { assert!(run > 0, "only the first time") },
        );
    });
    assert_mentions(
        &flaky,
        &["behaves differently on replay", "only the first time"],
    );
}

#[test]
fn state_shared_between_tasks_is_noticed() {
    let report = report_of(|world| {
        let (log, _inbox) = world.mailbox("log");
        let next = Rc::new(Cell::new(0));
        for name in ["a", "b"] {
            let next = next.clone();
            world.spawn(name, async move { log.send(next.replace(next.get() + 1)) });
        }
    });
    assert_mentions(
        &report,
        &["its tasks share state", "sends 0 to log", "sends 1 to log"],
    );
}

#[test]
fn a_failure_through_shared_state_is_told_in_full() {
    let report = report_of(|world| {
        let (log, _inbox) = world.mailbox("log");
        let taken = Rc::new(Cell::new(false));
        for name in ["a", "b"] {
            let taken = taken.clone();
            world.spawn(name, async move {
                log.send(name);
                assert!(!taken.replace(true), "taken twice");
            });
        }
    });
    assert_mentions(&report, &["taken twice", "the tasks share state"]);
    assert_eq!(story(&report).len(), 3);
}

#[test]
fn mistakes_are_named() {
    type Program = fn(World);
    let mistakes: [(Program, &str); 7] = [
        (|_| {}, "the program has no task"),
        (
            |world| _ = world.spawn("idle", std::future::pending()),
            "`idle` awaits something that the explorer does not control",
        ),
        (
            |world| _ = world.choose(0..0),
            "`choose` was given no value",
        ),
        (|world| _ = world.choose(0u64..), "was given over 1000000"),
        (
            |world| _ = world.spawn("task", async {}).crashed(),
            "`Task::crashed` works only in an `at_end` check",
        ),
        (
            |world| {
                let (address, _inbox) = world.mailbox("inbox");
                world.spawn("task", async {});
                world.at_end(move || address.send(()));
            },
            "an `at_end` check cannot send",
        ),
        (
            |world| {
                let (_, mut inbox) = world.mailbox::<()>("inbox");
                world.spawn("task", async move {
                    inbox.recv_timeout().await;
                    inbox.recv_timeout().await;
                });
            },
            "raise `Explorer::timeouts`",
        ),
    ];
    for (program, words) in mistakes {
        assert_mentions(&report_of(program), &[words]);
    }
}

#[test]
fn a_mailbox_behind_a_lock_is_refused() {
    let report = report_of(|world| {
        let (address, inbox) = world.mailbox("jobs");
        let inbox = Rc::new(futures_util::lock::Mutex::new(inbox));
        address.send(());
        for _ in 0..2 {
            let inbox = inbox.clone();
            world.spawn_server("worker", async move { inbox.lock().await.recv().await });
        }
    });
    assert_mentions(
        &report,
        &["awaits something that the explorer does not control"],
    );
}

#[test]
fn an_address_is_numbered_like_its_mailbox() {
    let report = report_of(|world| {
        let (server, mut inbox) = world.mailbox("server");
        for _ in 0..2 {
            world.spawn("client", async move {
                server.send(world.mailbox::<()>("reply").0)
            });
        }
        world.spawn("server", async move {
            let first = inbox.recv().await;
            assert_eq!(first, inbox.recv().await, "at {server:?}");
        });
    });
    assert_mentions(
        &report,
        &[
            "sends @reply#1 to server",
            "sends @reply#2 to server",
            "at @server\n",
        ],
    );
}

#[test]
fn a_mailbox_that_two_tasks_take_turns_on_is_refused() {
    let report = report_of(|world| {
        let (address, inbox) = world.mailbox("jobs");
        let (go, mut signal) = world.mailbox("signal");
        let shelf = Rc::new(Cell::new(None));
        address.send(());
        go.send(());
        let first = shelf.clone();
        world.spawn("first", async move {
            let mut inbox = inbox;
            inbox.recv().await;
            first.set(Some(inbox));
        });
        world.spawn_server("second", async move {
            signal.recv().await;
            shelf.take().unwrap().recv().await;
        });
    });
    assert_mentions(&report, &["two tasks share a mailbox"]);
}

#[test]
fn a_wake_past_the_mailboxes_is_refused() {
    let report = report_of(|world| {
        let (_, mut inbox) = world.mailbox::<()>("inbox");
        let (stop, registration) = futures_util::future::AbortHandle::new_pair();
        world.spawn("worker", async move {
            _ = futures_util::future::Abortable::new(inbox.recv(), registration).await;
        });
        world.spawn("boss", async move { stop.abort() });
    });
    assert_mentions(
        &report,
        &["task `boss` woke another task without a message"],
    );
}

#[test]
fn a_failure_can_be_written_as_a_diagram() {
    if std::env::var_os("ETA_DIAGRAM").is_some() {
        Explorer::new().losses(1).run(|world| {
            let (server, mut inbox) = world.mailbox("server");
            world.spawn("a;b", async move {
                ["one", "<b>#2;\n%%"]
                    .into_iter()
                    .for_each(|text| server.send(text))
            });
            world.spawn_server("end", async move {
                assert!(inbox.recv().await == "one", "no\nway")
            });
        });
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (passed, output) = in_child(&[("ETA_DIAGRAM", folder.path().to_str().unwrap())]);
    let path = output
        .lines()
        .find_map(|line| line.strip_prefix("  diagram: "))
        .expect(&output);
    let diagram = std::fs::read_to_string(path).unwrap();
    let expected = [
        "sequenceDiagram",
        "    participant t1 as a#59;b",
        "    participant t2 as end",
        "    Note over t1: sends #34;one#34; to server (lost)",
        "    t1->>t2: #34;#60;b#62;#35;2#59;#92;n#37;#37;#34;",
        "    Note over t2: panics",
    ];
    let lines: Vec<_> = diagram.lines().collect();
    assert!(!passed);
    assert_eq!(lines[..6], expected);
    assert!(
        lines.len() == 7 && lines[6].ends_with("<br/>no<br/>way"),
        "{diagram}"
    );
}
