//! Programs whose number of executions is known.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use eta::{Explorer, World};
use futures_util::stream::{FuturesUnordered, StreamExt};

use crate::catalog;

fn senders(world: World, count: usize, each: usize) {
    let (receiver, mut inbox) = world.mailbox("receiver");
    for sender in 0..count {
        world.spawn("sender", async move {
            (0..each).for_each(|_| receiver.send(sender))
        });
    }
    world.spawn_server("receiver", async move {
        loop {
            inbox.recv().await;
        }
    });
}

#[test]
fn n_senders_give_n_factorial() {
    for (count, factorial) in [(1, 1), (2, 2), (5, 120), (8, 40_320)] {
        assert_eq!(
            eta::explore(|world| senders(world, count, 1)).executions(),
            factorial
        );
    }
}

#[test]
fn one_senders_messages_keep_their_order_unless_told() {
    assert_eq!(eta::explore(|world| senders(world, 2, 2)).executions(), 6);
    assert_eq!(
        Explorer::new()
            .any_order()
            .run(|world| senders(world, 2, 2))
            .executions(),
        24
    );
}

#[test]
fn two_phase_commit_with_five_participants() {
    let report = eta::explore(|world| {
        let (coordinator, mut votes) = world.mailbox::<bool>("coordinator");
        let participant = |_| {
            let (address, mut orders) = world.mailbox::<Option<bool>>("participant");
            world.spawn("participant", async move {
                assert_eq!(orders.recv().await, None);
                let vote = world.choose([true, false]);
                coordinator.send(vote);
                assert!(orders.recv().await == Some(false) || vote);
            });
            address
        };
        let participants = [0; 5].map(participant);
        world.spawn("coordinator", async move {
            participants.iter().for_each(|to| to.send(None));
            let mut commit = true;
            for _ in participants {
                commit &= votes.recv().await;
            }
            participants.iter().for_each(|to| to.send(Some(commit)));
        });
    });
    assert_eq!(report.executions(), 3_840);
}

#[test]
fn each_fault_adds_its_executions() {
    let count = |explorer: Explorer| explorer.run(|world| senders(world, 1, 2)).executions();
    assert_eq!(count(Explorer::new()), 1);
    // Both, the first or the second.
    assert_eq!(count(Explorer::new().losses(1)), 3);
    assert_eq!(count(Explorer::new().duplicates(1)), 3);
    // None, the sender before either send, or the receiver after 0, 1 or 2 messages.
    assert_eq!(count(Explorer::new().crashes(1)), 6);
}

#[test]
fn a_timeout_beyond_the_budget_cuts_off_and_is_no_deadlock() {
    let report = Explorer::new().timeouts(1).losses(1).run(|world| {
        let (me, mut inbox) = world.mailbox("client");
        world.spawn("client", async move {
            me.send(());
            for _ in 0..5 {
                if inbox.recv_timeout().await.is_some() {
                    return;
                }
            }
        });
    });
    assert_eq!((report.executions(), report.cut_off()), (2, 1));
}

#[test]
fn threads_share_the_work_and_agree_on_the_count() {
    let workload = catalog::by_name("store_2_2_3", false).unwrap();
    let explore = |threads| {
        let used = Mutex::new(HashSet::new());
        let report = Explorer::new().threads(threads).run(|world| {
            used.lock().unwrap().insert(std::thread::current().id());
            // On a busy machine, the first thread could be done before another has started.
            if threads > 1 && used.lock().unwrap().len() == 1 {
                std::thread::sleep(Duration::from_millis(5));
            }
            workload(world);
        });
        (report.executions(), used.lock().unwrap().len())
    };
    let together = (0..20)
        .map(|_| explore(5))
        .find(|(_, threads)| *threads > 1);
    assert_eq!(explore(1), (together.expect("it stays on one thread").0, 1));
}

#[test]
fn other_libraries_combinators_work() {
    let report = eta::explore(|world| {
        let (addresses, mut mailboxes): (Vec<_>, Vec<_>) =
            (0..4).map(|id| world.mailbox(id)).unzip();
        addresses.iter().for_each(|to| to.send(1));
        world.spawn("gather", async move {
            let replies: FuturesUnordered<_> =
                mailboxes.iter_mut().map(|mailbox| mailbox.recv()).collect();
            assert_eq!(replies.collect::<Vec<u32>>().await, [1; 4]);
        });
    });
    assert_eq!(report.executions(), 24);
}

#[test]
fn a_mailbox_can_be_handed_to_a_child() {
    let report = eta::explore(|world| {
        let (address, mut inbox) = world.mailbox("inbox");
        for number in [1, 2, 4] {
            world.spawn("sender", async move { address.send(number) });
        }
        world.spawn("parent", async move {
            let first = inbox.recv().await;
            world.spawn("child", async move {
                assert_eq!(first + inbox.recv().await + inbox.recv().await, 7)
            });
        });
    });
    assert_eq!(report.executions(), 6);
}

#[test]
fn a_crashed_task_runs_no_farewell() {
    struct Farewell(eta::Address<&'static str>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.send("bye");
        }
    }
    let report = Explorer::new().crashes(1).run(|world| {
        let (listener, mut inbox) = world.mailbox("listener");
        let heard = std::rc::Rc::new(std::cell::Cell::new(0));
        let speaker = world.spawn("speaker", async move {
            let _farewell = Farewell(listener);
            listener.send("hello");
        });
        let count = heard.clone();
        let listen = async move {
            loop {
                inbox.recv().await;
                count.set(count.get() + 1);
            }
        };
        world.spawn_server("listener", listen).reliable();
        world.at_end(move || assert_eq!(heard.get() < 2, speaker.crashed()));
    });
    assert_eq!(report.executions(), 3);
}

#[test]
fn a_long_execution_needs_only_a_higher_limit() {
    let report = Explorer::new().step_limit(100_000).run(|world| {
        for _ in 0..2 {
            let (me, mut inbox) = world.mailbox("echo");
            world.spawn("echo", async move {
                for number in 0..10_000 {
                    me.send(number);
                    assert_eq!(inbox.recv().await, number);
                }
            });
        }
    });
    assert_eq!(report.executions(), 1);
}

/// Too rare among random programs: a task passes over a message, then over a loss, for a message
/// that only a timeout brings.
#[test]
fn a_task_can_be_late_twice() {
    let report = Explorer::new().losses(1).run(|world| {
        let (receiver, mut inbox) = world.mailbox("receiver");
        let (early, mut nudges) = world.mailbox("early");
        nudges.reliable();
        early.send(());
        world.spawn("receiver", async move { _ = inbox.recv().await });
        world.spawn_server("early", async move {
            receiver.send(1);
            nudges.recv().await;
            receiver.send(2);
        });
        world.spawn("slow", async move {
            world.timeout(std::future::pending::<()>()).await;
            receiver.send(3);
        });
    });
    assert_eq!(report.executions(), 3);
}
