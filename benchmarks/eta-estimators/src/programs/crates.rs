//! Drivers for published crates that support loom.

use concurrent_queue::ConcurrentQueue;
use event_listener::{Event, Listener};

use super::sync::atomic::{AtomicUsize, Ordering::*};
use super::thread;
use super::threads::{many, shared, spawned};
use crate::{Program, Size};

pub const ALL: &[Program] = &[
    ("arrayqueue", |size| {
        queue(ConcurrentQueue::bounded(2), size)
    }),
    ("listqueue", |size| {
        queue(ConcurrentQueue::unbounded(), size)
    }),
    ("slotqueue", |size| queue(ConcurrentQueue::bounded(1), size)),
    ("shutdown", shutdown),
    ("latch", latch),
    ("parker", parker),
];

fn queue(queue: ConcurrentQueue<usize>, [producers, pushes, pops]: Size) {
    shared(producers + 1, queue, move |queue, me| {
        match me < producers {
            true => (0..pushes).for_each(|item| _ = queue.push(item)),
            false => (0..pops).for_each(|_| _ = queue.pop()),
        }
    });
}

fn shutdown([users, rounds, capacity]: Size) {
    spawned(
        users + 1,
        ConcurrentQueue::bounded(capacity),
        move |queue, me| {
            if me == users {
                queue.close();
                return;
            }
            for round in me..me + rounds {
                let _ = if round % 2 == 0 {
                    queue.push(round).is_ok()
                } else {
                    queue.pop().is_ok()
                };
            }
        },
    );
}

fn latch([waiters, steps, extra]: Size) {
    shared(
        waiters + 1,
        (Event::new(), loom::sync::Mutex::new(0)),
        move |(event, count), me| {
            if me == waiters {
                for _ in 0..steps {
                    *count.lock().unwrap() += 1;
                    (0..extra).for_each(|_| _ = event.notify(usize::MAX));
                }
                return;
            }
            loop {
                let listener = event.listen();
                if *count.lock().unwrap() == steps {
                    break;
                }
                listener.wait();
            }
        },
    );
}

fn parker([wakers, wakes, work]: Size) {
    let (parker, unparker) = parking::pair();
    let count = std::sync::Arc::new(AtomicUsize::new(0));
    let threads = many(wakers, || {
        let (count, unparker) = (count.clone(), unparker.clone());
        thread::spawn(move || {
            for _ in 0..wakes {
                (0..work).for_each(|_| _ = count.fetch_add(1, SeqCst));
                unparker.unpark();
            }
        })
    });
    parker.park();
    count.load(SeqCst);
    threads
        .into_iter()
        .for_each(|thread| thread.join().unwrap());
}
