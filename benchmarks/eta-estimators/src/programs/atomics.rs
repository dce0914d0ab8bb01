//! Programs that never block.

use super::sync::atomic::{AtomicUsize, Ordering::*};
use super::threads::{many, shared, spawned};
use super::{sync, thread};
use crate::{Program, Size};

pub const ALL: &[Program] = &[
    ("tally", tally),
    ("maximum", maximum),
    ("uneven", uneven),
    ("litmus", litmus),
    ("publish", publish),
    ("versioned", versioned),
    ("freelist", freelist),
    ("ring", ring),
    ("stealing", stealing),
    ("hazard", hazard),
    ("splitter", splitter),
    ("refcount", refcount),
    ("forkjoin", forkjoin),
];

fn zero() -> AtomicUsize {
    AtomicUsize::new(0)
}

fn tally([threads, adds, shards]: Size) {
    spawned(threads + 1, many(shards, zero), move |cells, me| {
        for round in 0..adds {
            cells[(me + round) % shards].fetch_add(1, AcqRel);
        }
    });
}

fn maximum([threads, rounds, stride]: Size) {
    shared(threads + 1, zero(), move |best, me| {
        for round in 0..rounds {
            let mine = 1 + me + round * stride;
            let _ = best.fetch_update(AcqRel, Acquire, |old| (old < mine).then_some(mine));
        }
    });
}

fn uneven([threads, long, position]: Size) {
    spawned(threads + 1, zero(), move |cell, me| {
        let steps = if me + 1 == position {
            2 * long + 1
        } else {
            1 + me % 2
        };
        for _ in 0..steps {
            cell.swap(me, SeqCst);
        }
    });
}

fn litmus([threads, writes, reads]: Size) {
    shared(threads + 1, many(threads + 1, zero), move |cells, me| {
        (0..writes).for_each(|value| cells[me].store(value + 1, Relaxed));
        for other in 1..=reads {
            cells[(me + other) % cells.len()].load(Relaxed);
        }
    });
}

fn publish([readers, items, looks]: Size) {
    spawned(
        readers + 1,
        (many(items, zero), zero()),
        move |(slots, length), me| {
            if me == 0 {
                for (at, slot) in slots.iter().enumerate() {
                    slot.store(1, Relaxed);
                    length.store(at + 1, Release);
                }
                return;
            }
            for _ in 0..looks {
                if let Some(last) = length.load(Acquire).checked_sub(1) {
                    slots[last].load(Relaxed);
                }
            }
        },
    );
}

fn versioned([readers, writes, tries]: Size) {
    shared(
        readers + 1,
        (zero(), zero()),
        move |(version, value), me| {
            if me < readers {
                let _ = (0..tries).any(|_| {
                    let before = version.load(Acquire);
                    before % 2 == 0 && value.load(Acquire) * 2 == version.load(Acquire)
                });
                return;
            }
            for write in 1..=writes {
                version.fetch_add(1, AcqRel);
                value.store(write, Release);
                version.fetch_add(1, Release);
            }
        },
    );
}

fn freelist([threads, pushes, pops]: Size) {
    let links = many((threads + 1) * pushes + 1, zero);
    spawned(threads + 1, (zero(), links), move |(head, links), me| {
        for node in (1..=pushes).map(|push| me * pushes + push) {
            let _ = head.fetch_update(Release, Acquire, |old| {
                links[node].store(old, Relaxed);
                Some(node)
            });
        }
        for _ in 1..pops {
            let _ = head.fetch_update(AcqRel, Acquire, |old| {
                (old > 0).then(|| links[old].load(Relaxed))
            });
        }
    });
}

fn ring([capacity, puts, takes]: Size) {
    shared(
        2,
        (zero(), zero(), many(capacity, zero)),
        move |(head, tail, slots), me| {
            let mut at = 0;
            for _ in 0..=[puts, takes][me] {
                if me == 0 && at < head.load(Acquire) + capacity {
                    slots[at % capacity].store(at, Relaxed);
                    at += 1;
                    tail.store(at, Release);
                } else if me == 1 && at < tail.load(Acquire) {
                    slots[at % capacity].load(Relaxed);
                    at += 1;
                    head.store(at, Release);
                }
            }
        },
    );
}

fn stealing([thieves, jobs, steals]: Size) {
    shared(thieves + 1, (zero(), zero()), move |(top, bottom), me| {
        let take = || {
            let first = top.load(SeqCst);
            first < bottom.load(SeqCst)
                && top
                    .compare_exchange(first, first + 1, SeqCst, SeqCst)
                    .is_ok()
        };
        if me == thieves {
            (1..=jobs).for_each(|count| bottom.store(count, SeqCst));
            while take() {}
        } else {
            (0..steals).for_each(|_| _ = take());
        }
    });
}

fn hazard([readers, swaps, reads]: Size) {
    spawned(
        readers + 1,
        (zero(), many(readers, zero)),
        move |(current, guards), me| {
            if me == 0 {
                for new in 1..=swaps {
                    let old = current.swap(new, SeqCst);
                    let _ = guards.iter().any(|guard| guard.load(SeqCst) == old + 1);
                }
                return;
            }
            for _ in 0..reads {
                let seen = current.load(SeqCst);
                guards[me - 1].store(seen + 1, SeqCst);
                if current.load(SeqCst) != seen {
                    guards[me - 1].store(0, SeqCst);
                }
            }
        },
    );
}

fn splitter([threads, stages, work]: Size) {
    let gates = many(stages, || (zero(), zero()));
    shared(threads + 1, (gates, zero()), move |(gates, prize), me| {
        let wins = gates.iter().any(|(last, closed)| {
            last.store(me, SeqCst);
            closed.swap(1, SeqCst) == 0 && last.load(SeqCst) == me
        });
        if wins {
            (1..work).for_each(|_| _ = prize.fetch_add(1, Relaxed));
        }
    });
}

fn refcount([threads, clones, uses]: Size) {
    let value = sync::Arc::new(zero());
    let threads = many(threads + 1, || {
        let value = value.clone();
        thread::spawn(move || {
            let held = many(clones, || value.clone());
            (0..uses).for_each(|_| _ = held[0].fetch_add(1, Relaxed));
        })
    });
    threads
        .into_iter()
        .for_each(|thread| thread.join().unwrap());
}

fn forkjoin([depth, before, after]: Size) {
    fn level(depth: usize, steps: [usize; 2], sum: std::sync::Arc<AtomicUsize>) {
        let theirs = sum.clone();
        let child = (depth > 0).then(|| thread::spawn(move || level(depth - 1, steps, theirs)));
        (0..steps[0]).for_each(|_| _ = sum.fetch_add(1, SeqCst));
        child.into_iter().for_each(|child| child.join().unwrap());
        (1..steps[1]).for_each(|_| _ = sum.load(SeqCst));
    }
    level(depth, [before + 1, after], zero().into());
}
