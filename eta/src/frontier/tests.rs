//! The frontier on made-up trees, whose leaves mark children of their ancestors as a reduction does.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::shard::Shard;
use super::*;
use crate::live::{Progress, Run, Tool, checksum};

type Leaves = Mutex<Vec<Vec<u32>>>;

struct Tree<'a> {
    seed: u8,
    leaves: &'a Leaves,
    /// It fails once this many leaves have been reached.
    fails_at: usize,
}

impl Tree<'_> {
    fn dice(&self, path: &[Branch<()>]) -> fastrand::Rng {
        let choices = path.iter().map(|branch| branch.taken as u8);
        fastrand::Rng::with_seed(checksum(&choices.chain([self.seed]).collect::<Vec<_>>()).into())
    }

    fn reach_a_leaf(&self, path: &mut Vec<Branch<()>>) {
        while path.len() < 9 {
            let is_unreduced = self.dice(path).u8(..4) == 0;
            path.push(Branch {
                point: (),
                options: 3,
                taken: 0,
                waiting: if is_unreduced { vec![1, 2] } else { Vec::new() },
                others: Vec::new(),
            });
        }
        let mut dice = self.dice(path);
        for _ in 0..3 {
            let (branch, child) = (&mut path[dice.usize(..9)], dice.u32(..3));
            if !branch.is_marked(child) {
                branch.waiting.push(child);
            }
        }
    }
}

impl Worker for Tree<'_> {
    type Point = ();
    type Failure = ();
    const LONGEST_SLICE: u64 = 100;

    fn run(&mut self, job: &Job<()>, runs: u64) -> Result<Slice<()>, ()> {
        let (mut rest, mut done) = (Some(job.clone()), 0);
        while let Some(mut job) = rest.take_if(|_| done < runs) {
            self.reach_a_leaf(&mut job.path);
            let mut leaves = self.leaves.lock().unwrap();
            if leaves.len() >= self.fails_at {
                return Err(());
            }
            leaves.push(job.path.iter().map(|branch| branch.taken).collect());
            (rest, done) = (job.advance(), done + 1);
        }
        let totals = Totals::of(done);
        Ok(Slice { rest, totals })
    }
}

/// Adds the leaves that it reaches, and says whether the search ended well.
fn explore(seed: u8, plan: &Plan, run: &Run, leaves: &Leaves, fails_at: usize) -> bool {
    let tree = || Tree {
        seed,
        leaves,
        fails_at,
    };
    search(plan, run, "", Progress::start(), &mut tree(), tree).is_ok()
}

fn plain(seed: u8) -> Vec<Vec<u32>> {
    let leaves = Leaves::default();
    let mut tree = Tree {
        seed,
        leaves: &leaves,
        fails_at: usize::MAX,
    };
    tree.run(&Job::whole_tree(), u64::MAX).unwrap();
    leaves.into_inner().unwrap()
}

fn assert_same_leaves(seed: u8, leaves: Leaves) {
    let distinct = |leaves| BTreeSet::from_iter(leaves);
    let expected = distinct(plain(seed));
    assert!(expected.len() > 500, "{}", expected.len());
    assert!(distinct(leaves.into_inner().unwrap()) == expected, "{seed}");
}

fn run() -> Run {
    Run::next(Tool::Explorer, &())
}

fn plan(jobs: usize) -> Plan {
    Plan::parse(Some(&jobs.to_string()), None, None, false).unwrap()
}

#[test]
fn one_worker_keeps_the_order() {
    let leaves = Leaves::default();
    assert!(explore(0, &plan(1), &run(), &leaves, usize::MAX));
    assert!(leaves.into_inner().unwrap() == plain(0));
}

#[test]
fn workers_reach_the_same_leaves() {
    for seed in 0..4 {
        let (plan, leaves) = (plan(2 + usize::from(seed)), Leaves::default());
        assert!(explore(seed, &plan, &run(), &leaves, usize::MAX));
        assert_same_leaves(seed, leaves);
    }
}

#[test]
fn shards_together_reach_the_same_leaves() {
    for seed in 0..2 {
        let leaves = Leaves::default();
        for number in 1..=3 {
            let shard = Some(Shard { number, count: 3 });
            let plan = Plan { shard, ..plan(1) };
            let before = leaves.lock().unwrap().len();
            assert!(explore(seed, &plan, &run(), &leaves, usize::MAX));
            assert!(leaves.lock().unwrap().len() - before < plain(seed).len());
        }
        assert_same_leaves(seed, leaves);
    }
}

#[test]
fn a_search_goes_on_from_where_it_was_stopped() {
    let (folder, run) = (tempfile::tempdir().unwrap(), run());
    let leaves = Leaves::default();
    let reached = || leaves.lock().unwrap().len();
    let mut attempts = (1..30).map(|attempt| Plan {
        resume: Some(folder.path().into()),
        ..plan(1 + attempt % 3)
    });
    let step = plain(0).len() / 3;
    assert!(attempts.any(|plan| explore(0, &plan, &run, &leaves, reached() + step)));
    assert_same_leaves(0, leaves);
}

#[test]
fn a_bad_variable_is_named() {
    for jobs in ["0", "-1", "two", "100000"] {
        let error = Plan::parse(Some(jobs), None, None, false).unwrap_err();
        assert!(error.contains(&format!("ETA_JOBS=`{jobs}`")), "{error}");
    }
    for shard in ["0/4", "5/4", "2", "1/0", "a/b"] {
        let error = Plan::parse(None, Some(shard), None, false).unwrap_err();
        assert!(error.contains(&format!("ETA_SHARD=`{shard}`")), "{error}");
    }
    assert!(Plan::parse(Some(" 2\r"), Some(" 2 / 4\r"), None, false).is_ok());
    assert!(Plan::parse(None, Some("1/2"), None, true).is_err());
}
