//! Observers, linearizability and `sometimes`.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use eta::{Address, Explorer, World};

use crate::{assert_mentions, failure_of, story};

fn both_searches() -> [Explorer; 2] {
    [Explorer::new(), Explorer::new().merge_states()]
}

#[test]
fn an_observer_sees_an_execution_that_is_cut_off() {
    for explorer in both_searches() {
        let report = failure_of(|| {
            explorer.run(|world| {
                let leaders = world.observer("one leader", None, |leader, name: &str| {
                    assert_eq!(*leader.get_or_insert(name), name, "two leaders");
                });
                let (log, _) = world.mailbox("log");
                world.spawn("bystander", async move { log.send(()) });
                for name in ["left", "right"] {
                    world.spawn(name, async move {
                        world.note(format_args!("I am {name}"));
                        leaders.tell(name).await;
                        while world.timeout(std::future::pending::<()>()).await.is_none() {}
                    });
                }
            })
        });
        assert!(
            report.starts_with("observer `one leader` panicked at"),
            "{report}"
        );
        let expected = [
            "left notes: I am left",
            r#"left tells one leader: "left""#,
            "right notes: I am right",
            r#"right tells one leader: "right""#,
        ];
        assert_eq!(story(&report), expected);
    }
}

#[test]
fn real_time_gives_every_order_of_events_that_messages_allow() {
    let orders = |explorer: Explorer, real_time: bool| {
        let orders = Arc::new(Mutex::new(BTreeSet::new()));
        explorer.run(|world| {
            let log = world.observer("log", String::new(), String::push);
            if real_time {
                log.real_time();
            }
            let orders = orders.clone();
            log.at_end(move |log| _ = orders.lock().unwrap().insert(log.clone()));
            let (second, mut inbox) = world.mailbox("second");
            world.spawn("first", async move {
                log.tell('a').await;
                second.send(());
                log.tell('b').await;
            });
            world.spawn("second", async move {
                log.tell('x').await;
                inbox.recv().await;
                log.tell('y').await;
            });
        });
        Vec::from_iter(orders.lock().unwrap().clone())
    };
    assert!(orders(Explorer::new(), false).len() < 5);
    for explorer in both_searches() {
        assert_eq!(
            orders(explorer, true),
            ["abxy", "axby", "axyb", "xaby", "xayb"]
        );
    }
}

#[derive(Clone, Copy, Debug, Hash)]
enum Op {
    Read,
    Write(u8),
}

fn register(value: &mut u8, op: &Op) -> u8 {
    if let Op::Write(new) = *op {
        *value = new;
    }
    *value
}

/// A primary and its backup. One client writes, and another reads.
fn replicated(world: World, reads_the_backup: bool) {
    let history = world.linearizable("register", 0, register);
    let [(primary, first), (backup, second)] =
        ["primary", "backup"].map(|name| world.mailbox::<(Op, Option<Address<u8>>)>(name));
    for (name, mut inbox, next) in [("primary", first, Some(backup)), ("backup", second, None)] {
        world.spawn_server(name, async move {
            let mut value = 0;
            loop {
                let (op, client) = inbox.recv().await;
                let result = register(&mut value, &op);
                client.inspect(|client| client.send(result));
                next.inspect(|next| next.send((op, None)));
            }
        });
    }
    let source = if reads_the_backup { backup } else { primary };
    for (name, op, server) in [
        ("writer", Op::Write(1), primary),
        ("reader", Op::Read, source),
    ] {
        let (me, mut replies) = world.mailbox(name);
        world.spawn(name, async move {
            history.invoke(op).await;
            server.send((op, Some(me)));
            if let Some(result) = replies.recv_timeout().await {
                history.returns(result).await;
            }
        });
    }
}

#[test]
fn a_stale_read_is_not_linearizable() {
    for explorer in both_searches() {
        // A write that its client gave up on may still be read.
        explorer.run(|world| replicated(world, false));
        let report = failure_of(|| explorer.run(|world| replicated(world, true)));
        assert_mentions(
            &report,
            &[
                "not linearizable: Read returned 0, and could only have returned 1",
                concat!("panicked at ", file!()),
            ],
        );
        let told: Vec<_> = story(&report)
            .into_iter()
            .filter(|line| line.contains("tells"))
            .collect();
        let expected = [
            "writer tells register: Invoke(Write(1))",
            "writer tells register: Return(1)",
            "reader tells register: Invoke(Read)",
            "reader tells register: Return(0)",
        ];
        assert_eq!(told, expected);
    }
}

/// An operation, its result if it returned, and the times of its two ends.
type Call = (Op, Option<u8>, usize, usize);

/// The definition, tried on every order.
fn is_linearizable(value: u8, calls: &[Call]) -> bool {
    let may_be_first = |at: usize| {
        let (op, result, invoked, _) = calls[at];
        let (mut value, mut rest) = (value, calls.to_vec());
        let given = register(&mut value, &op);
        rest.remove(at);
        result.is_none_or(|result| result == given)
            && rest.iter().all(|other| other.3 > invoked)
            && is_linearizable(value, &rest)
    };
    calls.iter().all(|call| call.1.is_none()) || (0..calls.len()).any(may_be_first)
}

#[test]
fn the_checker_agrees_with_the_definition_on_random_histories() {
    use proptest::prelude::RngExt;
    let mut random = proptest::test_runner::TestRunner::deterministic().new_rng();
    let mut verdicts = [0, 0];
    for _ in 0..150 {
        // Each event is a client and what it tells: an operation, or a result.
        let (mut events, mut calls, mut open) = (Vec::new(), Vec::<Call>::new(), [None; 3]);
        for time in 0..9 {
            let (client, value) = (random.random_range(0..3), random.random_range(0..2));
            match open[client].take().filter(|_| random.random_ratio(5, 6)) {
                Some(call) => {
                    let call: &mut Call = &mut calls[call];
                    let result = if let Op::Write(written) = call.0 {
                        written
                    } else {
                        value
                    };
                    (call.1, call.3) = (Some(result), time);
                    events.push((client, Err(result)));
                }
                None => {
                    let op = if random.random_bool(0.5) {
                        Op::Read
                    } else {
                        Op::Write(value)
                    };
                    open[client] = Some(calls.len());
                    calls.push((op, None, time, usize::MAX));
                    events.push((client, Ok(op)));
                }
            }
        }
        // A baton goes from each event's client to the next, so there is just this one order.
        let program = |world: World| {
            let history = world.linearizable("register", 0, register);
            let (addresses, inboxes): (Vec<_>, Vec<_>) =
                (0..3).map(|id| world.mailbox::<usize>(id)).unzip();
            addresses[events[0].0].send(0);
            for mut inbox in inboxes {
                let (events, addresses) = (events.clone(), addresses.clone());
                world.spawn_server("client", async move {
                    loop {
                        let time = inbox.recv().await;
                        match events[time].1 {
                            Ok(op) => history.invoke(op).await,
                            Err(result) => history.returns(result).await,
                        }
                        events
                            .get(time + 1)
                            .inspect(|next| addresses[next.0].send(time + 1));
                    }
                });
            }
        };
        let expected = is_linearizable(0, &calls);
        verdicts[usize::from(expected)] += 1;
        if expected {
            assert_eq!(eta::explore(program).executions(), 1);
        } else {
            assert_mentions(&failure_of(|| eta::explore(program)), &["not linearizable"]);
        }
    }
    assert!(verdicts.iter().all(|&count| count > 20), "{verdicts:?}");
}

#[test]
fn a_complete_search_must_reach_each_sometimes() {
    let program = |world: World| {
        world.sometimes("the line after the loop", false);
        world.spawn("die", async move {
            let face = world.choose(1..=6);
            world.sometimes("a six", face == 6);
            world.sometimes("a seven", face == 7);
        });
    };
    for explorer in both_searches() {
        let report = failure_of(|| explorer.run(program));
        assert_mentions(
            &report,
            &["in no execution does this hold: `a seven`, `the line after the loop`\n"],
        );
    }
    let sampled = Explorer::new().sample(100).run(program);
    assert_eq!(sampled.unreached(), ["a seven", "the line after the loop"]);
}

#[test]
fn mistakes_are_named() {
    type Program = fn(World);
    let mistakes: [(Program, &str); 4] = [
        (
            |world| {
                _ = world.spawn("task", async move {
                    _ = world.observer("late", (), |(), ()| {})
                })
            },
            "an observer belongs in the set-up",
        ),
        (
            |world| {
                let meddler = world.observer("meddler", (), move |(), ()| _ = world.choose(0..2));
                world.spawn("task", meddler.tell(()));
            },
            "an observer cannot choose",
        ),
        (
            |world| {
                _ = world.spawn(
                    "task",
                    world.linearizable("register", 0, register).returns(0),
                )
            },
            "a task that has no operation open",
        ),
        (
            |world| {
                let (address, mut inbox) = world.mailbox("inbox");
                address.send(7);
                world.spawn("task", async move { _ = inbox.recv_from().await });
            },
            "7 has no sender for `recv_from`",
        ),
    ];
    for (program, words) in mistakes {
        assert_mentions(&failure_of(|| eta::explore(program)), &[words]);
    }
}
