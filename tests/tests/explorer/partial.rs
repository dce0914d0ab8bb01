//! Searches that cover only a part: samples, deepening, shards, and those that go on later.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use eta::{Explorer, World};

use crate::{assert_mentions, failure_of, in_child};

/// Gives `check` the order in which `count` senders' numbers arrived.
fn arrivals(world: World, count: u32, check: impl FnOnce(&[u32]) + 'static) {
    let (receiver, mut inbox) = world.mailbox("receiver");
    for number in 0..count {
        world.spawn("sender", async move { receiver.send(number) });
    }
    let order = Rc::new(RefCell::new(Vec::new()));
    let log = order.clone();
    world.spawn_server("receiver", async move {
        loop {
            let number = inbox.recv().await;
            log.borrow_mut().push(number);
        }
    });
    world.at_end(move || check(&order.borrow()));
}

#[test]
fn a_search_without_end_finds_a_bug_far_from_where_it_began() {
    let explorer = Explorer::new().threads(1);
    let report =
        failure_of(|| explorer.run(|world| arrivals(world, 20, |order| assert_ne!(order[0], 19))));
    assert_mentions(&report, &["the check at the end panicked", "replay: "]);
}

#[test]
fn samples_follow_from_the_seed() {
    let orders = |seed| {
        let orders = Arc::new(Mutex::new(BTreeSet::new()));
        let report = Explorer::new().sample(50).seed(seed).run(|world| {
            let orders = orders.clone();
            arrivals(world, 8, move |order| {
                _ = orders.lock().unwrap().insert(order.to_vec())
            });
        });
        assert_eq!((report.executions(), report.is_complete()), (50, false));
        orders.lock().unwrap().clone()
    };
    let first = orders(1);
    assert!(first.len() >= 45);
    assert_eq!(first, orders(1));
    assert_ne!(first, orders(2));
}

#[test]
fn samples_hold_a_message_back_and_crash_a_task_late() {
    // Even odds would get there once in 2^60 runs.
    let report = failure_of(|| {
        Explorer::new().crashes(1).sample(20_000).run(|world| {
            let (counter, mut inbox) = world.mailbox("counter");
            world
                .spawn("slow", async move { counter.send(0) })
                .reliable();
            let fast = world.spawn("fast", async move { (0..40).for_each(|_| counter.send(1)) });
            let before = world.observer("before", 0, |before, count| *before = count);
            let count = async move {
                let mut count = 0;
                while inbox.recv().await == 1 {
                    count += 1;
                }
                before.tell(count).await;
            };
            world.spawn("counter", count).reliable();
            before.at_end(move |&before| assert!(before < 30 || !fast.crashed(), "found"));
        })
    });
    assert_mentions(&report, &["found"]);
}

/// A client retries for as long as it may. With all of its timeouts, it always gets through.
fn retries(world: World) {
    let (server, mut inbox) = world.mailbox("server");
    let served = world.observer("served", false, |served, ()| *served = true);
    served.at_end(|&served| assert!(served));
    world.spawn_server("client", async move {
        loop {
            server.send(());
            world.timeout(std::future::pending::<()>()).await;
        }
    });
    world.spawn_server("server", async move {
        inbox.recv().await;
        served.tell(()).await;
    });
}

#[test]
fn deepening_does_not_take_a_withheld_timeout_for_the_end() {
    for explorer in [Explorer::new(), Explorer::new().merge_states()] {
        let explorer = explorer.timeouts(2).losses(2);
        let whole = explorer.run(retries);
        let deepened = explorer.deepen(Duration::from_secs(600)).run(retries);
        assert_eq!(
            (deepened.is_complete(), deepened.fault_bound()),
            (true, Some(4))
        );
        assert_eq!(
            (deepened.executions(), deepened.cut_off()),
            (whole.executions(), 0)
        );
    }
}

#[test]
fn deepening_goes_by_the_sum_of_the_faults_and_stops_in_time() {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let program = |world: World| {
        let (receiver, mut inbox) = world.mailbox("receiver");
        (0..3).for_each(|number| receiver.send(number));
        let seen = seen.clone();
        world.spawn_server("receiver", async move {
            let mut timeouts = 0;
            let losses = loop {
                match inbox.recv_timeout().await {
                    Some(number) => break number,
                    None => timeouts += 1,
                }
            };
            seen.lock().unwrap().insert((timeouts, losses));
            if timeouts + losses > 2 {
                (0..20).for_each(|_| _ = world.choose(0..10));
            }
        });
    };
    let deepen = |millis| {
        Explorer::new()
            .timeouts(5)
            .losses(5)
            .deepen(Duration::from_millis(millis))
            .run(program)
    };
    // The longer times are for a busy machine.
    let mut reports = [200, 2_000, 20_000].into_iter().map(deepen);
    let report = reports
        .find(|report| report.fault_bound() >= Some(2))
        .unwrap();
    assert_eq!(
        (report.is_complete(), report.fault_bound()),
        (false, Some(2))
    );
    let seen = seen.lock().unwrap();
    assert!(
        [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0)]
            .iter()
            .all(|faults| seen.contains(faults))
    );
}

#[test]
fn a_pass_says_what_it_left_out_even_when_output_is_captured() {
    if std::env::var_os("CHILD").is_some() {
        Explorer::new().sample(100).run(|world| {
            world.sometimes("a miracle", false);
            arrivals(world, 15, |_| {});
        });
        Explorer::new().crashes(1).run(|world| {
            let (me, mut inbox) = world.mailbox("client");
            world.spawn("server", async move { me.send(()) });
            world
                .spawn("client", async move {
                    while inbox.recv_timeout().await.is_none() {}
                })
                .reliable();
        });
        return;
    }
    let (passed, output) = in_child(&[("CHILD", "1")]);
    assert!(passed, "{output}");
    let expected = [
        "incomplete: sampled 100 executions, under 0.1% of an estimated 1e12",
        "not reached in this part of the search: `a miracle`",
        "1 of 3 executions were cut off",
    ];
    assert_mentions(&output, &expected);
}

/// Explores a program in which most messages can come late, and prints each outcome.
fn print_outcomes() {
    let report = Explorer::new().losses(1).run(|world| {
        let (collector, mut inbox) = world.mailbox("collector");
        let log = world.observer("log", Vec::new(), Vec::push);
        log.at_end(move |log| {
            world.sometimes(
                "it begins with 0 and 1",
                log.starts_with(&[Some(0), Some(1)]),
            );
            if std::env::var_os("ETA_BUDGET").is_some() {
                std::thread::sleep(Duration::from_millis(3));
            }
            // Past the capture, which would keep it from a test that passes.
            let line = format!("outcome {log:?}\n");
            std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
        });
        world.spawn_server("collector", async move {
            loop {
                log.tell(inbox.recv_timeout().await).await;
            }
        });
        for number in 0..5 {
            let (relay, mut inbox) = world.mailbox("relay");
            inbox.reliable();
            relay.send(());
            world.spawn("relay", async move {
                inbox.recv().await;
                collector.send(number);
            });
        }
    });
    assert_eq!(
        report.is_complete(),
        std::env::var_os("ETA_SHARD").is_none()
    );
}

fn outcomes(output: &str) -> BTreeSet<String> {
    output
        .lines()
        .filter(|line| line.starts_with("outcome "))
        .map(String::from)
        .collect()
}

/// All five in any order with a timeout in any of six places, or four with one in any of five.
const OUTCOMES: usize = 120 * 6 + 120 * 5;

#[test]
fn shards_miss_nothing_together() {
    if std::env::var_os("ETA_SHARD").is_some() {
        return print_outcomes();
    }
    let mut all = BTreeSet::new();
    for shard in ["1/3", "2/3", "3/3"] {
        let (passed, output) = in_child(&[("ETA_SHARD", shard), ("ETA_JOBS", "2")]);
        assert!(passed, "{output}");
        assert_mentions(&output, &["explored only a part"]);
        assert!(outcomes(&output).len() < OUTCOMES);
        all.extend(outcomes(&output));
    }
    assert_eq!(all.len(), OUTCOMES);
}

#[test]
fn a_search_goes_on_where_its_budget_ended() {
    if std::env::var_os("ETA_RESUME").is_some() {
        return print_outcomes();
    }
    let folder = tempfile::tempdir().unwrap();
    let resume = ("ETA_RESUME", folder.path().to_str().unwrap());
    let (passed, first) = in_child(&[resume, ("ETA_BUDGET", "1s"), ("ETA_JOBS", "1")]);
    assert!(!passed && first.contains("ETA_BUDGET"), "{first}");
    let (passed, second) = in_child(&[resume, ("ETA_JOBS", "1")]);
    assert!(passed, "{second}");
    assert_mentions(
        &second,
        &["going on after", "explored all 1,320 executions"],
    );
    assert_eq!(outcomes(&(first + &second)).len(), OUTCOMES);
}

#[test]
fn a_check_on_a_static_sees_every_part_of_a_resumed_search() {
    static SEEN: Mutex<BTreeSet<Vec<u32>>> = Mutex::new(BTreeSet::new());
    if let Ok(forbidden) = std::env::var("FORBIDDEN") {
        let report = Explorer::new().threads(1).run(|world| {
            arrivals(world, 6, |order| {
                std::thread::sleep(Duration::from_millis(1));
                SEEN.lock().unwrap().insert(order.to_vec());
            });
        });
        assert!(report.is_complete() && [0, 720].contains(&report.executions()));
        let seen = SEEN.lock().unwrap();
        return assert!(seen.iter().all(|order| format!("{order:?}") != forbidden));
    }
    // The first is among the earliest executions, which the last run does not repeat.
    for (forbidden, passes) in [("[0, 1, 2, 3, 5, 4]", false), ("none", true)] {
        let folder = tempfile::tempdir().unwrap();
        let resume = ("ETA_RESUME", folder.path().to_str().unwrap());
        let forbidden = ("FORBIDDEN", forbidden);
        let (passed, first) = in_child(&[resume, forbidden, ("ETA_BUDGET", "300ms")]);
        assert!(!passed, "{first}");
        let (passed, second) = in_child(&[resume, forbidden]);
        assert_eq!(passed, passes, "{second}");
        assert!(!passes || second.contains("going on after"), "{second}");
    }
}

#[test]
fn jobs_sets_the_number_of_threads() {
    if std::env::var_os("ETA_JOBS").is_none() {
        let (passed, output) = in_child(&[("ETA_JOBS", "1")]);
        return assert!(passed, "{output}");
    }
    let own = std::thread::current().id();
    Explorer::new().threads(4).run(|world| {
        assert_eq!(std::thread::current().id(), own);
        arrivals(world, 6, |_| {});
    });
}
