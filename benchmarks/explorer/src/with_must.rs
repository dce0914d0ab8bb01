use must::event::Model::P2p;
use must::{Config, CountingObserver, Ctx, System};

use crate::model::{MOST_USERS, Model, Request, Store};

pub fn explore(model: Model) -> u64 {
    let counter = CountingObserver::new();
    let system = || {
        let mut system = System::new();
        match model {
            Model::Senders(count) => senders(&mut system, count),
            Model::Commit(participants) => commit(&mut system, participants),
            Model::Store(sizes) => store(&mut system, sizes),
        }
        system
    };
    must::explore(system, &counter, Config::default());
    assert_eq!((counter.errors(), counter.blocked()), (0, 0));
    counter.full() as u64
}

fn senders(system: &mut System, count: usize) {
    let receiver = system.add(move |c: Ctx| async move {
        for _ in 0..count {
            c.recv(|_| true).await;
        }
    });
    for _ in 0..count {
        system.add(move |c: Ctx| async move { c.send(receiver, "hello", P2p) });
    }
}

fn commit(system: &mut System, count: usize) {
    let coordinator = system.add(move |c: Ctx| async move {
        (1..=count).for_each(|to| c.send(to, "prepare", P2p));
        let mut all = true;
        for _ in 0..count {
            all &= c.recv(|_| true).await == "yes";
        }
        (1..=count).for_each(|to| c.send(to, if all { "commit" } else { "abort" }, P2p));
    });
    for _ in 0..count {
        system.add(move |c: Ctx| async move {
            c.recv(|_| true).await;
            let yes = c.nondet(["yes", "no"]).await == "yes";
            c.send(coordinator, if yes { "yes" } else { "no" }, P2p);
            let order = c.recv(|_| true).await;
            c.assert_that(order == "abort" || yes, "committed against a vote");
        });
    }
}

fn store(system: &mut System, store: Store) {
    use Request::*;
    const REQUESTS: [Request; 8] = [Put, Get, Write, Read, Stored, Done, Found, Missing];
    // Messages are strings here: one digit for the request, one for the user.
    let encode = |request: Request, user: usize| {
        String::from_iter([request as u8, user as u8].map(|n| (b'0' + n) as char))
    };
    for id in 0..store.processes() {
        system.add(move |c: Ctx| async move {
            if id < store.users {
                c.send(store.writer(id), encode(Put, id), P2p);
            }
            let mut copies = [0; MOST_USERS];
            for _ in 0..store.messages_to(id) {
                let message = c.recv(|_| true).await;
                let [request, user] = [0, 1].map(|at| usize::from(message.as_bytes()[at] - b'0'));
                store.handle(&mut copies, REQUESTS[request], user, |to, request| {
                    c.send(to, encode(request, user), P2p)
                });
            }
        });
    }
}
