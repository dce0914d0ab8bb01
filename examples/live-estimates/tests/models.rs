use std::sync::Arc;

use concurrent_queue::ConcurrentQueue;

#[test]
fn the_queue_loses_nothing() {
    eta::loom::model(|| {
        let queue = Arc::new(ConcurrentQueue::unbounded());
        let theirs = queue.clone();
        let producer = loom::thread::spawn(move || (0..2).for_each(|n| theirs.push(n).unwrap()));
        let mut taken: Vec<_> = (0..2).filter_map(|_| queue.pop().ok()).collect();
        producer.join().unwrap();
        taken.extend(queue.try_iter());
        assert_eq!(taken, [0, 1]);
    });
}

#[test]
fn every_deposit_counts() {
    let model = || {
        let balance = Arc::new(shuttle::sync::Mutex::new(0));
        let clerks = [2, 1].map(|deposits| {
            let balance = balance.clone();
            shuttle::thread::spawn(move || {
                (0..deposits).for_each(|_| *balance.lock().unwrap() += 1)
            })
        });
        *balance.lock().unwrap() += 1;
        clerks.into_iter().for_each(|clerk| clerk.join().unwrap());
        assert_eq!(*balance.lock().unwrap(), 4);
    };
    eta::shuttle::check_dfs(model, None);
}
