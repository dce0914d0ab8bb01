use std::rc::Rc;

use eta::{Explorer, World};

use crate::model::{MOST_USERS, Model, Request, Store};

pub fn explore(model: Model, threads: usize) -> u64 {
    let report = Explorer::new().threads(threads).run(|world| match model {
        Model::Senders(count) => senders(world, count),
        Model::Commit(participants) => commit(world, participants),
        Model::Store(sizes) => store(world, sizes),
    });
    report.executions()
}

fn senders(world: World, count: usize) {
    let (receiver, mut inbox) = world.mailbox("receiver");
    world.spawn("receiver", async move {
        for _ in 0..count {
            inbox.recv().await;
        }
    });
    for sender in 0..count {
        world.spawn("sender", async move { receiver.send(sender) });
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    Prepare,
    Commit,
    Abort,
}

fn commit(world: World, count: usize) {
    let (coordinator, mut votes) = world.mailbox::<bool>("coordinator");
    let participant = |_| {
        let (address, mut orders) = world.mailbox("participant");
        world.spawn("participant", async move {
            orders.recv().await;
            let vote = world.choose([true, false]);
            coordinator.send(vote);
            assert!(orders.recv().await == Order::Abort || vote);
        });
        address
    };
    let participants: Vec<_> = (0..count).map(participant).collect();
    world.spawn("coordinator", async move {
        participants.iter().for_each(|to| to.send(Order::Prepare));
        let mut all = true;
        for _ in 0..count {
            all &= votes.recv().await;
        }
        participants
            .iter()
            .for_each(|to| to.send(if all { Order::Commit } else { Order::Abort }));
    });
}

fn store(world: World, store: Store) {
    let (addresses, inboxes): (Vec<_>, Vec<_>) =
        (0..store.processes()).map(|id| world.mailbox(id)).unzip();
    let addresses = Rc::new(addresses);
    for (id, mut inbox) in inboxes.into_iter().enumerate() {
        let addresses = addresses.clone();
        world.spawn(id, async move {
            if id < store.users {
                addresses[store.writer(id)].send((Request::Put, id));
            }
            let mut copies = [0; MOST_USERS];
            for _ in 0..store.messages_to(id) {
                let (request, user) = inbox.recv().await;
                store.handle(&mut copies, request, user, |to, request| {
                    addresses[to].send((request, user))
                });
            }
        });
    }
}
