//! `store_X_Y_Z`: X users of a key-value store with Y front ends and Z back ends. A front end
//! writes to every back end and reads from one. Each user writes a key through one front end and
//! reads it back through the next.
//!
//! The bug: a write is acknowledged as soon as one back end has it. It takes two front ends and
//! two back ends to show.

use eta::{Address, Mailbox, World};

type Key = usize;

#[derive(Clone, Debug)]
enum ToFront {
    Put(Key, u32, Address<Reply>),
    Get(Key, Address<Reply>),
    Stored(Key),
}

#[derive(Clone, Debug)]
enum ToBack {
    Write(Key, u32, Address<ToFront>),
    Read(Key, Address<Reply>),
}

#[derive(Clone, Debug, PartialEq)]
enum Reply {
    Done,
    Value(Option<u32>),
}

pub(crate) fn set_up(world: World, users: usize, fronts: usize, backs: usize, bug: bool) {
    let backs: Vec<_> = (0..backs)
        .map(|_| {
            let (address, inbox) = world.mailbox("back");
            world.spawn_server("back", back_end(inbox, users));
            address
        })
        .collect();
    let fronts: Vec<_> = (0..fronts)
        .map(|_| {
            let (address, inbox) = world.mailbox("front");
            let quorum = if bug { 1 } else { backs.len() };
            world.spawn_server("front", front_end(inbox, backs.clone(), quorum, users));
            address
        })
        .collect();
    for key in 0..users {
        let (first, second) = (fronts[key % fronts.len()], fronts[(key + 1) % fronts.len()]);
        let (me, mut replies) = world.mailbox("user");
        world.spawn("user", async move {
            first.send(ToFront::Put(key, 7, me));
            replies.recv().await;
            second.send(ToFront::Get(key, me));
            assert_eq!(
                replies.recv().await,
                Reply::Value(Some(7)),
                "a user cannot read its own write"
            );
        });
    }
}

async fn front_end(
    mut inbox: Mailbox<ToFront>,
    backs: Vec<Address<ToBack>>,
    quorum: usize,
    keys: usize,
) {
    // For each key, who is writing it and how many back ends have it.
    let mut writes = vec![(None, 0); keys];
    loop {
        match inbox.recv().await {
            ToFront::Put(key, value, user) => {
                writes[key] = (Some(user), 0);
                for back in &backs {
                    back.send(ToBack::Write(key, value, inbox.address()));
                }
            }
            ToFront::Stored(key) => {
                let (user, copies) = &mut writes[key];
                *copies += 1;
                if *copies == quorum {
                    user.unwrap().send(Reply::Done);
                }
            }
            ToFront::Get(key, user) => backs[key % backs.len()].send(ToBack::Read(key, user)),
        }
    }
}

async fn back_end(mut inbox: Mailbox<ToBack>, keys: usize) {
    let mut values = vec![None; keys];
    loop {
        match inbox.recv().await {
            ToBack::Write(key, value, front) => {
                values[key] = Some(value);
                front.send(ToFront::Stored(key));
            }
            ToBack::Read(key, user) => user.send(Reply::Value(values[key])),
        }
    }
}
