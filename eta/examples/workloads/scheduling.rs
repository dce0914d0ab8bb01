//! `scheduling_X`: X users ask at once for a job to be run, on two machines that each have room
//! for one. Jobs that do not fit are queued.
//!
//! The bug: a machine counts as busy only once it has reported that its job has started.

use std::collections::VecDeque;

use eta::{Address, Mailbox, World};

const MACHINES: usize = 2;

/// A user, who is told which machine runs its job.
type User = Address<Address<ToMachine>>;

#[derive(Clone, Debug)]
enum ToScheduler {
    Submit(User),
    Started(usize),
    Ended(usize),
}

#[derive(Clone, Debug)]
enum ToMachine {
    Launch(User),
    Finish,
}

pub(crate) fn set_up(world: World, users: usize, bug: bool) {
    let (to_scheduler, inbox) = world.mailbox("scheduler");
    let machines = std::array::from_fn(|id| {
        let (address, inbox) = world.mailbox("machine");
        world.spawn_server("machine", machine(id, inbox, to_scheduler));
        address
    });
    world.spawn_server("scheduler", scheduler(inbox, machines, bug));
    for _ in 0..users {
        let (me, mut placements) = world.mailbox("user");
        world.spawn("user", async move {
            to_scheduler.send(ToScheduler::Submit(me));
            placements.recv().await.send(ToMachine::Finish);
        });
    }
}

async fn scheduler(
    mut inbox: Mailbox<ToScheduler>,
    machines: [Address<ToMachine>; MACHINES],
    bug: bool,
) {
    let mut busy = [false; MACHINES];
    let mut queue = VecDeque::new();
    loop {
        match inbox.recv().await {
            ToScheduler::Submit(user) => queue.push_back(user),
            ToScheduler::Started(machine) => busy[machine] = true,
            ToScheduler::Ended(machine) => busy[machine] = false,
        }
        if let Some(machine) = busy.iter().position(|&busy| !busy)
            && let Some(user) = queue.pop_front()
        {
            machines[machine].send(ToMachine::Launch(user));
            busy[machine] = !bug;
        }
    }
}

async fn machine(id: usize, mut inbox: Mailbox<ToMachine>, scheduler: Address<ToScheduler>) {
    let mut running = false;
    loop {
        match inbox.recv().await {
            ToMachine::Launch(user) => {
                assert!(!running, "a machine is given two jobs");
                running = true;
                scheduler.send(ToScheduler::Started(id));
                user.send(inbox.address());
            }
            ToMachine::Finish => {
                running = false;
                scheduler.send(ToScheduler::Ended(id));
            }
        }
    }
}
