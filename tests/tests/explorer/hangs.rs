//! Executions that have spent their timeouts with a task waiting, and whether they can still end.

use eta::{Address, Explorer, World};

use crate::{assert_mentions, failure_of, in_child};

/// Each way to search, for a program with these settings.
fn searches(explorer: Explorer) -> [Explorer; 4] {
    [
        explorer.clone(),
        explorer.clone().merge_states(),
        explorer.clone().sample(300),
        explorer.deepen(std::time::Duration::from_secs(600)),
    ]
}

/// A client retries until it is answered. The server may take a retry for a duplicate.
fn retries(world: World, answers_again: bool) {
    let (server, mut requests) = world.mailbox("server");
    let (client, mut replies) = world.mailbox("client");
    world.spawn("client", async move {
        loop {
            server.send(());
            if replies.recv_timeout().await.is_some() {
                return;
            }
        }
    });
    world.spawn_server("server", async move {
        for count in 0.. {
            requests.recv().await;
            if count == 0 || answers_again {
                client.send(());
            }
        }
    });
}

#[test]
fn a_retry_that_heals_passes_and_one_that_cannot_fails() {
    for explorer in searches(Explorer::new().losses(2)) {
        assert!(explorer.run(|world| retries(world, true)).cut_off() > 0);
        let report = failure_of(|| explorer.run(|world| retries(world, false)));
        let expected = [
            "an execution cannot end",
            "`client` waits for",
            "sends () to client (lost)",
            "timers fire fairly",
            "replay: ",
        ];
        assert_mentions(&report, &expected);
        assert!(report.lines().count() < 50, "{report}");
    }
}

#[test]
fn a_hang_replays() {
    if std::env::var_os("CHILD").is_some() {
        Explorer::new().losses(1).run(|world| retries(world, false));
        return;
    }
    let (_, found) = in_child(&[("CHILD", "1")]);
    let code = found.split("ETA_REPLAY=").nth(1).unwrap().split(' ').next();
    let (passed, replayed) = in_child(&[("CHILD", "1"), ("ETA_REPLAY", code.unwrap())]);
    assert!(!passed && !replayed.contains("found in"), "{replayed}");
    assert_eq!(crate::story(&found), crate::story(&replayed));
}

#[test]
fn a_timer_that_ticks_hides_no_deadlock() {
    let report = failure_of(|| {
        eta::explore(|world| {
            let (_, mut inbox) = world.mailbox::<()>("inbox");
            world.spawn("waiter", async move {
                if world.choose([false, true]) {
                    inbox.recv().await;
                }
            });
            world.spawn_server("ticker", async move {
                loop {
                    world.timeout(std::future::pending::<()>()).await;
                }
            });
        })
    });
    assert_mentions(&report, &["cannot end", "`waiter` waits for a message"]);
}

#[test]
fn a_task_may_wait_for_ever_for_one_that_has_crashed() {
    for explorer in searches(Explorer::new().crashes(1)) {
        assert!(explorer.run(|world| retries(world, true)).cut_off() > 0);
    }
}

#[test]
fn a_partition_heals() {
    let report = eta::explore(|world| {
        let (server, mut requests) = world.mailbox::<Address<()>>("server");
        let (me, mut replies) = world.mailbox("client");
        let client = world.spawn("client", async move {
            server.send(me);
            while replies.recv_timeout().await.is_none() {
                server.send(me);
            }
        });
        world.spawn_server("server", async move {
            loop {
                requests.recv().await.send(());
            }
        });
        world.partition([client]);
    });
    assert!(report.cut_off() > 0);
}

/// A leader needs twelve ticks in a row, and loses them whenever one of two rivals times out.
#[test]
fn timers_of_very_different_lengths_are_fair() {
    let report = eta::explore(|world| {
        let (leader, mut challenges) = world.mailbox("leader");
        world.spawn("leader", async move {
            let mut ticks = world.choose([0, 12]);
            while ticks < 12 {
                ticks = challenges.recv_timeout().await.map_or(ticks + 1, |()| 0);
            }
        });
        for _ in 0..2 {
            world.spawn_server("rival", async move {
                loop {
                    world.timeout(std::future::pending::<()>()).await;
                    leader.send(());
                }
            });
        }
    });
    assert!(report.cut_off() > 0);
}

#[test]
fn the_checks_at_the_end_see_an_execution_that_has_healed() {
    let report = failure_of(|| {
        Explorer::new().timeouts(0).losses(1).run(|world| {
            let (me, mut inbox) = world.mailbox("client");
            let retried = world.observer("retried", false, |retried, ()| *retried = true);
            retried.at_end(|retried| assert!(!retried, "wrong after a retry"));
            me.send(());
            world.spawn("client", async move {
                if inbox.recv_timeout().await.is_none() {
                    retried.tell(()).await;
                }
            });
        })
    });
    assert_mentions(&report, &["wrong after a retry", "timers fire fairly"]);
}

/// Two proposers outbid each other until each has had a value accepted.
#[test]
fn paxos_with_rival_proposers_ends() {
    let report = Explorer::new().losses(2).sample(300).run(|world| {
        let acceptors = ["a1", "a2", "a3"].map(|name| {
            let (address, mut socket) = world.mailbox::<(u32, bool)>(name);
            world.spawn_server(name, async move {
                let mut promised = 0;
                loop {
                    let (request @ (ballot, _), from) = socket.recv_from().await;
                    if ballot >= promised {
                        promised = ballot;
                        socket.send_to(from, request);
                    }
                }
            });
            address
        });
        for first in [1, 2] {
            let (_, mut socket) = world.mailbox("proposer");
            world.spawn("proposer", async move {
                'ballots: for ballot in (first..).step_by(2) {
                    for request in [(ballot, false), (ballot, true)] {
                        acceptors.iter().for_each(|&to| socket.send_to(to, request));
                        let mut votes = 0;
                        while votes < 2 {
                            match socket.recv_timeout().await {
                                Some(reply) => votes += u32::from(reply == request),
                                None => continue 'ballots,
                            }
                        }
                    }
                    return;
                }
            });
        }
    });
    assert!(report.cut_off() > 0);
}

/// Raft's elections go on all the time, while a client asks one node after the other for the leader.
#[test]
fn a_client_finds_the_leader_of_raft() {
    #[derive(Clone, Copy, Debug)]
    enum Msg {
        RequestVote(u32),
        Vote(u32),
        Ask,
    }
    let report = Explorer::new().timeouts(3).sample(300).run(|world| {
        let (nodes, sockets): (Vec<_>, Vec<_>) = (0..3).map(|_| world.mailbox("node")).unzip();
        for mut socket in sockets {
            let mut peers = nodes.clone();
            peers.retain(|&node| node != socket.address());
            world.spawn_server("node", async move {
                let (mut term, mut leads) = (0, false);
                loop {
                    match world.timeout(socket.recv_from()).await {
                        None if !leads => {
                            term += 1;
                            (peers.iter())
                                .for_each(|&to| socket.send_to(to, Msg::RequestVote(term)));
                        }
                        Some((Msg::RequestVote(new), from)) if new > term => {
                            (term, leads) = (new, false);
                            socket.send_to(from, Msg::Vote(term));
                        }
                        Some((Msg::Vote(of), _)) => leads |= of == term,
                        Some((Msg::Ask, from)) if leads => socket.send_to(from, Msg::Ask),
                        _ => {}
                    }
                }
            });
        }
        let (_, mut socket) = world.mailbox("client");
        world.spawn("client", async move {
            for &node in nodes.iter().cycle() {
                socket.send_to(node, Msg::Ask);
                if socket.recv_timeout().await.is_some() {
                    return;
                }
            }
        });
    });
    assert!(report.cut_off() > 100);
}
