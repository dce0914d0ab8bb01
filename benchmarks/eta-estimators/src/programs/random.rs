//! Generated programs, for shapes that nobody thought to write.

use super::sync::Mutex;
use super::sync::atomic::{AtomicUsize, Ordering::*};
use super::threads::{many, shared, spawned};
use crate::{Program, Size};

pub const ALL: &[Program] = &[
    ("randoma", |size| generated(1, size)),
    ("randomb", |size| generated(2, size)),
    ("randomc", |size| generated(3, size)),
    ("randomd", |size| generated(4, size)),
    ("randome", |size| generated(5, size)),
    ("randomf", |size| generated(6, size)),
];

fn generated(seed: u64, [threads, length, objects]: Size) {
    let state = (
        many(objects, || AtomicUsize::new(0)),
        many(objects, || Mutex::new(0)),
    );
    let work = move |(cells, locks): &(Vec<AtomicUsize>, Vec<Mutex<usize>>), me: usize| {
        let mut random = fastrand::Rng::with_seed(seed * 1000 + (me * 10 + objects) as u64);
        let mut skip = false;
        for _ in 0..length + random.usize(0..3) {
            let (cell, lock) = (
                &cells[random.usize(..objects)],
                &locks[random.usize(..objects)],
            );
            let operation = random.u8(0..6);
            if std::mem::take(&mut skip) {
                continue;
            }
            match operation {
                0 => skip = cell.load(Acquire) % 2 == 1,
                1 => cell.store(me, Release),
                2 => _ = cell.fetch_add(1, AcqRel),
                3 => _ = cell.fetch_update(AcqRel, Acquire, |old| Some(old + 1)),
                4 => *lock.lock().unwrap() += 1,
                _ => cell.store(*lock.lock().unwrap(), Relaxed),
            }
        }
    };
    match seed % 2 {
        0 => spawned(threads + 1, state, work),
        _ => shared(threads + 1, state, work),
    }
}
