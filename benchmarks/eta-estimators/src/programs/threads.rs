use std::sync::Arc;

use super::thread;

/// Runs `work` for each index below `count`, each on a thread of its own, and waits for them.
pub fn spawned<S: Send + Sync + 'static>(
    count: usize,
    state: S,
    work: impl Fn(&S, usize) + Send + Sync + 'static,
) {
    run(count, state, work, false);
}

/// The same, but the calling thread does the last index itself.
pub fn shared<S: Send + Sync + 'static>(
    count: usize,
    state: S,
    work: impl Fn(&S, usize) + Send + Sync + 'static,
) {
    run(count, state, work, true);
}

fn run<S: Send + Sync + 'static>(
    count: usize,
    state: S,
    work: impl Fn(&S, usize) + Send + Sync + 'static,
    caller_works: bool,
) {
    let both = Arc::new((state, work));
    let threads: Vec<_> = (0..count - usize::from(caller_works))
        .map(|index| {
            let both = both.clone();
            thread::spawn(move || both.1(&both.0, index))
        })
        .collect();
    if caller_works {
        both.1(&both.0, count - 1);
    }
    threads
        .into_iter()
        .for_each(|thread| thread.join().unwrap());
}

pub fn many<T>(count: usize, make: impl Fn() -> T) -> Vec<T> {
    (0..count).map(|_| make()).collect()
}
