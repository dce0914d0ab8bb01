//! `tlp_X`: a top-level scheduler does one round of balancing over X workers (`tlp` has four),
//! while new jobs reach them. It polls their loads until a timeout, then moves a job from the
//! busiest to the idlest.
//!
//! The bug: a load report that comes after the timeout is taken for a refusal to give up the job.

use std::cell::Cell;
use std::rc::Rc;

use eta::{Address, Mailbox, World};

#[derive(Clone, Debug)]
enum ToWorker {
    Run,
    Poll,
    Evict,
}

#[derive(Clone, Debug)]
enum ToScheduler {
    Load { worker: usize, jobs: usize },
    Evicted,
}

pub(crate) fn set_up(world: World, workers: usize, bug: bool) {
    let (to_scheduler, inbox) = world.mailbox("scheduler");
    let (mut addresses, mut loads) = (Vec::new(), Vec::new());
    for id in 0..workers {
        let (address, inbox) = world.mailbox("worker");
        let jobs = Rc::new(Cell::new(0));
        world.spawn_server("worker", worker(id, inbox, jobs.clone(), to_scheduler));
        world.spawn("client", async move { address.send(ToWorker::Run) });
        addresses.push(address);
        loads.push(jobs);
    }
    world.spawn("scheduler", round(inbox, addresses, bug));
    world.at_end(move || {
        let running: usize = loads.iter().map(|jobs| jobs.get()).sum();
        assert_eq!(running, workers, "a job is lost");
    });
}

async fn round(mut inbox: Mailbox<ToScheduler>, workers: Vec<Address<ToWorker>>, bug: bool) {
    for worker in &workers {
        worker.send(ToWorker::Poll);
    }
    let mut loads = Vec::new();
    while loads.len() < workers.len()
        && let Some(ToScheduler::Load { worker, jobs }) = inbox.recv_timeout().await
    {
        loads.push((jobs, worker));
    }
    loads.sort();
    let [(fewest, idlest), .., (most, busiest)] = loads[..] else {
        return;
    };
    if most > fewest {
        workers[busiest].send(ToWorker::Evict);
        while let ToScheduler::Load { .. } = inbox.recv().await {
            if bug {
                return;
            }
        }
        workers[idlest].send(ToWorker::Run);
    }
}

async fn worker(
    id: usize,
    mut inbox: Mailbox<ToWorker>,
    jobs: Rc<Cell<usize>>,
    scheduler: Address<ToScheduler>,
) {
    loop {
        match inbox.recv().await {
            ToWorker::Run => jobs.set(jobs.get() + 1),
            ToWorker::Poll => scheduler.send(ToScheduler::Load {
                worker: id,
                jobs: jobs.get(),
            }),
            ToWorker::Evict => {
                jobs.set(jobs.get() - 1);
                scheduler.send(ToScheduler::Evicted);
            }
        }
    }
}
