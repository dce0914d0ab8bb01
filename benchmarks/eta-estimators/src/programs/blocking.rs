//! Programs with locks, condition variables and channels.

use super::sync::atomic::{AtomicUsize, Ordering::*};
use super::sync::{Condvar, Mutex, RwLock, mpsc};
use super::thread;
use super::threads::{many, shared, spawned};
use crate::{Program, Size};

pub const ALL: &[Program] = &[
    ("ledger", ledger),
    ("transfer", transfer),
    ("barrier", barrier),
    ("permits", permits),
    ("handoff", handoff),
    ("registry", registry),
    ("lazy", lazy),
    ("jobs", jobs),
    ("turns", turns),
    ("fanin", fanin),
    ("pipeline", pipeline),
    ("server", server),
];

/// A number that threads can wait on.
struct Gate(Mutex<usize>, Condvar);

impl Gate {
    fn new(value: usize) -> Self {
        Self(Mutex::new(value), Condvar::new())
    }

    /// Waits until `change` accepts the number.
    fn update(&self, change: impl Fn(usize) -> Option<usize>) {
        let mut value = self.0.lock().unwrap();
        loop {
            match change(*value) {
                Some(new) => break *value = new,
                None => value = self.1.wait(value).unwrap(),
            }
        }
        self.1.notify_all();
    }
}

fn ledger([threads, entries, stats]: Size) {
    spawned(
        threads + 1,
        (Mutex::new(0), AtomicUsize::new(0)),
        move |(book, count), _| {
            (0..entries).for_each(|_| *book.lock().unwrap() += 1);
            (1..stats).for_each(|_| _ = count.fetch_add(1, Relaxed));
        },
    );
}

fn transfer([threads, payments, accounts]: Size) {
    shared(
        threads + 1,
        many(accounts + 1, || Mutex::new(0)),
        move |all, me| {
            for payment in me..me + payments {
                let (from, to) = (payment % all.len(), (payment + 1) % all.len());
                let mut first = all[from.min(to)].lock().unwrap();
                *all[from.max(to)].lock().unwrap() += 1;
                *first -= 1;
            }
        },
    );
}

fn barrier([threads, phases, work]: Size) {
    shared(
        threads + 1,
        (Gate::new(0), AtomicUsize::new(0)),
        move |(gate, sum), _| {
            for phase in 1..=phases {
                (1..work).for_each(|_| _ = sum.fetch_add(1, SeqCst));
                gate.update(|arrived| Some(arrived + 1));
                gate.update(|arrived| (arrived >= phase * (threads + 1)).then_some(arrived));
            }
        },
    );
}

fn permits([threads, rounds, permits]: Size) {
    spawned(threads + 1, Gate::new(permits), move |gate, _| {
        for _ in 0..rounds {
            gate.update(|free| free.checked_sub(1));
            gate.update(|free| Some(free + 1));
        }
    });
}

fn handoff([producers, items, capacity]: Size) {
    shared(producers + 1, Gate::new(0), move |gate, me| {
        if me < producers {
            (0..items).for_each(|_| gate.update(|held| (held < capacity).then_some(held + 1)));
        } else {
            (0..items * producers).for_each(|_| gate.update(|held| held.checked_sub(1)));
        }
    });
}

fn registry([threads, lookups, keys]: Size) {
    spawned(threads + 1, RwLock::new(Vec::new()), move |table, me| {
        for key in (me..me + lookups).map(|n| n % keys) {
            if !table.read().unwrap().contains(&key) {
                table.write().unwrap().push(key);
            }
        }
    });
}

fn lazy([threads, cells, uses]: Size) {
    let cells = many(cells, || (AtomicUsize::new(0), Mutex::new(())));
    shared(threads + 1, cells, move |cells, _| {
        for (ready, lock) in cells.iter().cycle().take(cells.len() + uses - 1) {
            if ready.load(Acquire) == 0 {
                let _held = lock.lock().unwrap();
                if ready.load(Relaxed) == 0 {
                    ready.store(1, Release);
                }
            }
        }
    });
}

fn jobs([workers, jobs, cost]: Size) {
    spawned(
        workers + 1,
        (Mutex::new(0..jobs), AtomicUsize::new(0)),
        move |(queue, done), _| {
            while let Some(job) = { queue.lock().unwrap().next() } {
                (0..1 + job % cost).for_each(|_| _ = done.fetch_add(1, AcqRel));
            }
        },
    );
}

fn turns([threads, rounds, work]: Size) {
    spawned(
        threads + 1,
        (Gate::new(0), AtomicUsize::new(0)),
        move |(gate, log), me| {
            for _ in 0..rounds {
                gate.update(|turn| (turn % (threads + 1) == me).then_some(turn + 1));
                (1..work).for_each(|_| log.store(me, Release));
            }
        },
    );
}

fn fanin([senders, messages, extra]: Size) {
    let (sender, receiver) = mpsc::channel();
    let counts: Vec<_> = (0..=senders)
        .map(|me| messages + me * (extra - 1))
        .collect();
    for &count in &counts {
        let sender = sender.clone();
        thread::spawn(move || (0..count).for_each(|n| sender.send(n).unwrap()));
    }
    (0..counts.iter().sum()).for_each(|_| _ = receiver.recv());
}

fn pipeline([stages, items, audit]: Size) {
    let seen = std::sync::Arc::new(AtomicUsize::new(0));
    let (first, mut receiver) = mpsc::channel();
    for _ in 0..stages {
        let (sender, next) = mpsc::channel();
        let (input, seen) = (std::mem::replace(&mut receiver, next), seen.clone());
        thread::spawn(move || {
            for _ in 0..items {
                let item = input.recv().unwrap();
                (1..audit).for_each(|_| _ = seen.fetch_add(1, Relaxed));
                sender.send(item).unwrap();
            }
        });
    }
    (0..items).for_each(|item| first.send(item).unwrap());
    (0..items).for_each(|_| _ = receiver.recv());
}

fn server([clients, calls, casts]: Size) {
    let (sender, requests) = mpsc::channel();
    let threads = many(clients, || {
        let sender = sender.clone();
        thread::spawn(move || {
            for _ in 0..calls {
                (1..casts).for_each(|_| sender.send(None).unwrap());
                let (reply, answer) = mpsc::channel();
                sender.send(Some(reply)).unwrap();
                answer.recv().unwrap()
            }
        })
    });
    for _ in 0..clients * calls * casts {
        if let Some(reply) = requests.recv().unwrap() {
            reply.send(()).unwrap();
        }
    }
    threads
        .into_iter()
        .for_each(|thread| thread.join().unwrap());
}
