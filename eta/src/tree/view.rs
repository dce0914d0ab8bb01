use std::fmt;

use super::state::{EXPLORED, MARKED, NONE, OPEN, Tree};

/// An execution that has just ended, and the tree as known at that moment.
#[derive(Clone, Copy)]
pub struct Execution<'a> {
    pub(super) tree: &'a Tree,
}

impl<'a> Execution<'a> {
    /// Which execution this is, counting from 1.
    pub fn number(&self) -> u64 {
        self.tree.executions
    }

    /// How long it took, in the trace's own units.
    pub fn time(&self) -> f64 {
        self.tree.time
    }

    /// The time of all executions so far, this one included.
    pub fn elapsed(&self) -> f64 {
        self.tree.elapsed
    }

    /// The nodes that it went through, from the root to the one where it ended.
    pub fn path(&self) -> impl DoubleEndedIterator<Item = Node<'a>> + ExactSizeIterator + use<'a> {
        let tree = self.tree;
        tree.path.iter().map(move |&index| Node { tree, index })
    }

    /// The nodes at or below which anything happened since the execution before, children before
    /// their parents: the path, and the ancestors of any node added or marked elsewhere.
    ///
    /// An estimator that keeps a value for each node has only these to bring up to date.
    pub fn changed(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let tree = self.tree;
        tree.changed.iter().map(move |&index| Node { tree, index })
    }

    /// Children before their parents.
    pub(crate) fn all_nodes(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let tree = self.tree;
        (0..tree.nodes() as u32)
            .rev()
            .map(move |index| Node { tree, index })
    }

    /// The number of nodes in the whole tree that are marked but not explored.
    pub(crate) fn waiting(&self) -> u64 {
        self.tree.waiting
    }
}

impl fmt::Debug for Execution<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution")
            .field("number", &self.number())
            .field("time", &self.time())
            .field("elapsed", &self.elapsed())
            .finish_non_exhaustive()
    }
}

/// A point of choice in the tree.
///
/// A node is *marked* once the exploration has decided to go there, and *explored* once an
/// execution has been there, even if its subtree is not finished.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree,
    index: u32,
}

impl<'a> Node<'a> {
    /// Counts up from 0, the root, in the order that nodes were added. It is not the trace's id.
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// `None` for the root.
    pub fn parent(self) -> Option<Self> {
        self.at(self.tree.links[self.index()].parent)
    }

    /// The children added so far, the latest first.
    pub fn children(self) -> impl Iterator<Item = Self> + use<'a> {
        let youngest = self.at(self.tree.family(self.index).youngest);
        std::iter::successors(youngest, |child| {
            child.at(child.tree.links[child.index()].older_sibling)
        })
    }

    /// The number of its children.
    pub fn added_children(self) -> usize {
        self.tree.family(self.index).added as usize
    }

    /// The number of its marked children, which includes the explored ones.
    pub fn marked_children(self) -> usize {
        self.tree.family(self.index).marked as usize
    }

    /// The number of its explored children.
    pub fn explored_children(self) -> usize {
        self.tree.family(self.index).explored as usize
    }

    /// Whether the exploration has decided to go here, or has been here.
    pub fn is_marked(self) -> bool {
        self.tree.flags[self.index()] & MARKED != 0
    }

    /// Whether an execution has been here.
    pub fn is_explored(self) -> bool {
        self.tree.flags[self.index()] & EXPLORED != 0
    }

    /// Whether any node below this one, at any depth, is marked but not explored.
    pub fn is_open(self) -> bool {
        self.tree.flags[self.index()] & OPEN != 0
    }

    fn at(self, index: u32) -> Option<Self> {
        (index != NONE).then_some(Self { index, ..self })
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.index).finish()
    }
}
