use traceforge::thread::{self, ThreadId};
use traceforge::{Config, nondet, recv_msg_block, recv_tagged_msg_block, send_msg};

use crate::model::{MOST_USERS, Model, Request, Store};

pub fn explore(model: Model) -> u64 {
    let config = Config::builder().with_progress_report(usize::MAX).build();
    let stats = traceforge::verify(config, move || match model {
        Model::Senders(count) => senders(count),
        Model::Commit(participants) => commit(participants),
        Model::Store(sizes) => store(sizes),
    });
    stats.execs as u64
}

fn senders(count: usize) {
    let receiver = thread::current().id();
    for sender in 0..count {
        thread::spawn(move || send_msg(receiver, sender));
    }
    for _ in 0..count {
        recv_msg_block::<usize>();
    }
}

fn commit(count: usize) {
    let coordinator = thread::current().id();
    let participant = move || {
        recv_msg_block::<()>();
        let vote = nondet();
        send_msg(coordinator, vote);
        assert!(!recv_msg_block::<bool>() || vote);
    };
    let participants: Vec<_> = (0..count)
        .map(|_| thread::spawn(participant).thread().id())
        .collect();
    participants.iter().for_each(|&to| send_msg(to, ()));
    let all = (0..count).fold(true, |all, _| all & recv_msg_block::<bool>());
    participants.iter().for_each(|&to| send_msg(to, all));
}

fn store(store: Store) {
    let main = thread::current().id();
    let process = move |id: usize| {
        // Ids exist only after the spawn, so they come in a first message.
        let ids: Vec<ThreadId> = recv_tagged_msg_block(move |sender, _| sender == main);
        if id < store.users {
            send_msg(ids[store.writer(id)], (Request::Put, id));
        }
        let mut copies = [0; MOST_USERS];
        for _ in 0..store.messages_to(id) {
            let (request, user) = recv_msg_block();
            store.handle(&mut copies, request, user, |to, request| {
                send_msg(ids[to], (request, user))
            });
        }
    };
    let ids: Vec<_> = (0..store.processes())
        .map(|id| thread::spawn(move || process(id)).thread().id())
        .collect();
    ids.iter().for_each(|&to| send_msg(to, ids.clone()));
}
