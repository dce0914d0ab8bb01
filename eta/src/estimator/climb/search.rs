//! What a depth-first search has shown so far, in memory that grows only with its depth.

/// How much the earlier subtrees count in [`Level::recent`] when another is finished.
pub(super) const KEPT_OF_RECENT: f64 = 0.7;

/// A node with several children, on the path of an execution.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// These two only tell one path from another.
    pub node: u32,
    pub child: u32,
    pub added: u32,
    pub marked: u32,
    /// The children before the one on the path.
    pub finished: u32,
}

pub(super) struct Level {
    pub step: Step,
    /// When the search entered the node, and its current child.
    pub began: f64,
    pub child_began: f64,
    /// How long its first child took, and its latest finished one.
    pub first: f64,
    pub last: f64,
    /// The time of its finished children but the first, and of those of its first child, and so on
    /// down. The latest count for most.
    pub recent: Mean,
    /// The time of each finished node down those first children, over that of its own first child.
    pub compounding: Mean,
}

/// A weighted mean of logarithms.
#[derive(Clone, Copy, Default)]
pub(super) struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    pub(super) fn get(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }

    /// What was there before counts for `kept` times as much as it did.
    fn add(&mut self, value: f64, weight: f64, kept: f64) {
        self.sum = kept * self.sum + weight * value;
        self.weight = kept * self.weight + weight;
    }
}

#[derive(Default)]
pub(super) struct Search {
    pub levels: Vec<Level>,
    pub elapsed: f64,
    /// The time of the latest execution, and the mean time of one.
    pub time: f64,
    pub unit: f64,
    /// Some child has gone unmarked, so the explorer skips orders.
    pub reduced: bool,
    /// The time of a second child over that of the first. Large subtrees count for more, being more
    /// like those that are left.
    pub second_ratio: Mean,
    /// The length of the first path that was seen.
    pub first_depth: usize,
    /// By level, the time of recent children that were not their parent's first.
    pub peers: Vec<Mean>,
}

impl Search {
    /// Moves on to the path of an execution that has just ended. Any number may have gone unseen
    /// since the last call. Returns `false` if a depth-first search cannot have come here.
    pub(super) fn advance(
        &mut self,
        path: &[Step],
        elapsed: f64,
        time: f64,
        executions: u64,
    ) -> bool {
        if self.levels.is_empty() {
            self.first_depth = path.len();
        }
        let mut same = 0;
        for (level, step) in self.levels.iter_mut().zip(path) {
            if (level.step.node, level.step.child) != (step.node, step.child) {
                break;
            }
            level.step = *step;
            same += 1;
        }
        self.reduced = self.reduced || path.iter().any(|step| step.marked < step.added);
        self.unit = elapsed / executions as f64;
        if self.peers.len() < path.len() {
            self.peers.resize(path.len(), Mean::default());
        }

        // The node at which the two paths part.
        let turn = (path.get(same).zip(self.levels.get(same)))
            .filter(|(step, level)| step.node == level.step.node);
        let turn =
            turn.map(|(&step, level)| (step, step.finished.saturating_sub(level.step.finished)));
        let kept = same + usize::from(turn.is_some());

        // The unseen time went into finishing the old path's subtrees, and into those that lie before
        // the new path. If there are both kinds, each is taken to have had half.
        let unseen = (elapsed - time - self.elapsed).max(0.0);
        let before_new_path = match path[kept..].iter().any(|step| step.finished > 0) {
            true if kept == 0 => unseen,
            true => unseen / 2.0,
            false => 0.0,
        };
        self.leave_levels(kept, unseen - before_new_path);
        if let Some((step, newly_finished)) = turn {
            if newly_finished == 0 {
                return false;
            }
            self.finish_children(newly_finished, self.elapsed + unseen - before_new_path);
            self.levels[same].step = step;
        }
        self.enter_levels(&path[kept..], before_new_path, self.elapsed + unseen);
        (self.elapsed, self.time) = (elapsed, time);
        true
    }

    /// Finishes all levels but the first `kept`. They and the turn above them took `unseen` time.
    fn leave_levels(&mut self, kept: usize, unseen: f64) {
        /// The turn counts for this many levels, since the largest subtrees end there.
        const TURN: usize = 2;
        let had_work = |level: &Level| level.step.marked > level.step.finished + 1;
        let all = TURN + self.levels[kept..].iter().filter(|it| had_work(it)).count();
        let mut passed = 0;
        while let Some(level) = self.levels[kept..].last() {
            passed += usize::from(had_work(level));
            let ended = self.elapsed + self.deepest_part(unseen, passed, all);
            self.finish_children(level.step.marked - level.step.finished, ended);
            if let (Some(child), Some(parent)) = (self.levels.pop(), self.levels.last_mut())
                && parent.step.finished == 0
            {
                (parent.recent, parent.compounding) = (child.recent, child.compounding);
                let factor = ((ended - child.began) / child.first).max(1.0);
                parent.compounding.add(factor.ln(), 1.0, KEPT_OF_RECENT);
            }
        }
    }

    /// Adds levels whose finished children took `unseen` time together, which ended at `now`.
    fn enter_levels(&mut self, steps: &[Step], unseen: f64, now: f64) {
        let all = steps.iter().filter(|step| step.finished > 0).count();
        let mut below = all;
        for &step in steps {
            let began = self.levels.last().map_or(0.0, |parent| parent.child_began);
            let child_began = if step.finished == 0 {
                began
            } else {
                below -= 1;
                now - self.deepest_part(unseen, below, all)
            };
            let each = (child_began - began) / f64::from(step.finished.max(1));
            self.levels.push(Level {
                step,
                began,
                child_began,
                first: each,
                last: each,
                recent: Mean::default(),
                compounding: Mean::default(),
            });
        }
    }

    /// How much of a time that `all` levels took was taken by the `deepest` of them.
    ///
    /// Subtrees grow by a factor with each level, from about one execution at the bottom. Equal shares
    /// would make the deep ones far too large, and the climb would multiply that error.
    fn deepest_part(&self, time: f64, deepest: usize, all: usize) -> f64 {
        if time == 0.0 {
            return 0.0;
        }
        self.unit * ((1.0 + time / self.unit).powf(deepest as f64 / all as f64) - 1.0)
    }

    /// The logarithm of the total time over the elapsed time, if every node that is still on its
    /// first child multiplies the time as those below it did.
    pub(super) fn compounded(&self) -> f64 {
        let mut levels = self.levels.iter().enumerate();
        let first_turn = levels.find(|(_, level)| level.step.finished > 0);
        first_turn.map_or(0.0, |(above, level)| {
            above as f64 * level.compounding.get().unwrap_or(0.0)
        })
    }

    /// Learns from the children of the deepest level that were over by `now`.
    fn finish_children(&mut self, count: u32, now: f64) {
        let depth = self.levels.len() - 1;
        let level = &mut self.levels[depth];
        // Executions may take no time at all, which has no logarithm.
        let least = (self.unit / 4.0).max(f64::MIN_POSITIVE);
        let size = ((now - level.child_began) / f64::from(count)).max(least);
        if level.step.finished == 0 {
            level.first = size;
        } else {
            let (log, before) = (size.ln(), level.last.max(least));
            if level.step.finished == 1 {
                self.second_ratio.add(log - before.ln(), size + before, 1.0);
            }
            level.recent.add(log, 1.0, KEPT_OF_RECENT);
            self.peers[depth].add(log, 1.0, 0.6);
        }
        (level.last, level.child_began) = (size, now);
    }
}
