use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

/// Maps a trace's node ids to indices that count up from 0.
///
/// Ids that themselves count up from 0, as nearly all do, cost no memory.
#[derive(Default)]
pub(super) struct Ids {
    /// The ids below this are their own index.
    dense: u32,
    /// The ids of the nodes from index `dense` on.
    sparse: Vec<u64>,
    /// Positions in `sparse`, hashed by id.
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl Ids {
    #[inline]
    pub(super) fn index(&self, id: u64) -> Option<u32> {
        if id < u64::from(self.dense) {
            return Some(id as u32);
        }
        let same = |&at: &u32| self.sparse[at as usize] == id;
        Some(self.dense + self.table.find(self.hasher.hash_one(id), same)?)
    }

    pub(super) fn id(&self, index: u32) -> u64 {
        match index.checked_sub(self.dense) {
            Some(at) => self.sparse[at as usize],
            None => index.into(),
        }
    }

    /// Gives the next index to an id that has none yet.
    pub(super) fn push(&mut self, id: u64) {
        if self.sparse.is_empty() && id == u64::from(self.dense) {
            self.dense += 1;
            return;
        }
        let rehash = |&at: &u32| self.hasher.hash_one(self.sparse[at as usize]);
        let at = self.sparse.len() as u32;
        self.table
            .insert_unique(self.hasher.hash_one(id), at, rehash);
        self.sparse.push(id);
    }
}
