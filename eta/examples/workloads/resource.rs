//! `resource_X`: X users each acquire, use and release a resource from a pool of X, once or twice.
//!
//! The bug: the pool only counts what is lent, as if resources came back in reverse order.

use eta::{Address, Mailbox, World};

#[derive(Clone, Debug)]
enum ToPool {
    Acquire(Address<Address<ToResource>>),
    Release(Address<ToResource>),
}

#[derive(Clone, Debug)]
enum ToResource {
    Open,
    Close(Address<()>),
}

pub(crate) fn set_up(world: World, users: usize, bug: bool) {
    let resources = (0..users).map(|_| {
        let (address, inbox) = world.mailbox("resource");
        world.spawn_server("resource", resource(inbox));
        address
    });
    let (to_pool, inbox) = world.mailbox("pool");
    world.spawn_server("pool", pool(inbox, resources.collect(), bug));
    for _ in 0..users {
        world.spawn("user", user(world, to_pool));
    }
}

async fn user(world: World, pool: Address<ToPool>) {
    let (me, mut grants) = world.mailbox("user");
    let (receipt, mut receipts) = world.mailbox("receipts");
    for _ in 0..world.choose([1, 2]) {
        pool.send(ToPool::Acquire(me));
        let resource = grants.recv().await;
        resource.send(ToResource::Open);
        resource.send(ToResource::Close(receipt));
        receipts.recv().await;
        pool.send(ToPool::Release(resource));
    }
}

async fn pool(mut inbox: Mailbox<ToPool>, mut resources: Vec<Address<ToResource>>, bug: bool) {
    // The first `lent` resources are in use.
    let mut lent = 0;
    loop {
        match inbox.recv().await {
            ToPool::Acquire(user) => {
                user.send(resources[lent]);
                lent += 1;
            }
            ToPool::Release(resource) => {
                lent -= 1;
                if !bug {
                    let index = resources.iter().position(|&r| r == resource).unwrap();
                    resources.swap(index, lent);
                }
            }
        }
    }
}

async fn resource(mut inbox: Mailbox<ToResource>) {
    let mut open = false;
    loop {
        match inbox.recv().await {
            ToResource::Open => {
                assert!(!open, "two users hold one resource");
                open = true;
            }
            ToResource::Close(user) => {
                open = false;
                user.send(());
            }
        }
    }
}
