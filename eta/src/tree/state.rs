use super::ids::Ids;
use crate::trace::Event;

/// An index that stands for no node, and for no family.
pub(super) const NONE: u32 = u32::MAX;

pub(super) const MARKED: u8 = 1;
pub(super) const EXPLORED: u8 = 2;
/// Some node below this one is marked but not explored.
pub(super) const OPEN: u8 = 4;
/// The node is in `Tree::touched`, and so are its ancestors.
const TOUCHED: u8 = 8;

#[derive(Clone, Copy)]
pub(super) struct Links {
    pub parent: u32,
    pub older_sibling: u32,
    pub family: u32,
}

/// A node's children. Most nodes have none, so this is kept apart from [`Links`].
#[derive(Clone, Copy)]
pub(super) struct Family {
    pub youngest: u32,
    pub added: u32,
    pub marked: u32,
    pub explored: u32,
    pub open: u32,
}

const CHILDLESS: Family = Family {
    youngest: NONE,
    added: 0,
    marked: 0,
    explored: 0,
    open: 0,
};

/// The tree as known so far. A node's index is greater than its parent's; the root's is 0.
pub(crate) struct Tree {
    ids: Ids,
    pub(super) links: Vec<Links>,
    pub(super) flags: Vec<u8>,
    families: Vec<Family>,
    root_added: bool,
    running: bool,
    /// From the root to where the execution is, or ended.
    pub(super) path: Vec<u32>,
    /// The nodes at or below which something happened since the last `End`.
    touched: Vec<u32>,
    /// The same for the time between the last two, children before parents.
    pub(super) changed: Vec<u32>,
    /// Nodes that are marked but not explored.
    pub(super) waiting: u64,
    pub(super) time: f64,
    pub(crate) elapsed: f64,
    pub(crate) executions: u64,
    /// The most transitions in one execution.
    pub(crate) depth: usize,
}

impl Tree {
    pub(crate) fn new() -> Self {
        let mut ids = Ids::default();
        ids.push(0);
        let root = Links {
            parent: NONE,
            older_sibling: NONE,
            family: NONE,
        };
        Self {
            ids,
            links: vec![root],
            flags: vec![MARKED | EXPLORED],
            families: Vec::new(),
            root_added: false,
            running: false,
            path: vec![0],
            touched: Vec::new(),
            changed: Vec::new(),
            waiting: 0,
            time: 0.0,
            elapsed: 0.0,
            executions: 0,
            depth: 0,
        }
    }

    pub(crate) fn nodes(&self) -> usize {
        self.links.len()
    }

    #[inline]
    pub(super) fn family(&self, node: u32) -> &Family {
        let family = self.links[node as usize].family;
        self.families.get(family as usize).unwrap_or(&CHILDLESS)
    }

    /// Why the exploration cannot be over yet.
    pub(crate) fn unfinished(&self) -> Option<String> {
        if self.running {
            let number = self.executions + 1;
            Some(format!("it stops inside execution {number}"))
        } else if self.executions == 0 {
            Some("it holds no execution".into())
        } else if self.waiting > 0 {
            let waits = |flags: &u8| flags & (MARKED | EXPLORED) == MARKED;
            let first = self.ids.id(self.flags.iter().position(waits)? as u32);
            Some(match self.waiting - 1 {
                0 => format!("node {first} is marked but never explored"),
                more => format!("node {first} and {more} more are marked but never explored"),
            })
        } else {
            None
        }
    }

    /// Takes in one event, or says why it cannot come here.
    #[inline]
    pub(crate) fn apply(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::AddNode { node, parent } => match parent {
                Some(parent) => self.add(node, parent)?,
                None => self.add_root(node)?,
            },
            Event::Explore(id) => self.mark(self.index(id)?),
            Event::Transition(id) if self.running => self.enter(id)?,
            Event::End(time) if self.running => self.end(time),
            Event::Transition(_) | Event::End(_) => {
                return Err(format!(
                    "`{event}` outside an execution: `Start` must come first"
                ));
            }
            Event::Start if self.running => {
                return Err("`Start` inside an execution: `End` must come first".into());
            }
            Event::Start => {
                self.running = true;
                self.path.truncate(1);
                self.touch(0);
            }
        }
        Ok(())
    }

    #[inline]
    fn index(&self, id: u64) -> Result<u32, String> {
        (self.ids.index(id)).ok_or_else(|| format!("unknown node {id}: no `AddNode` has added it"))
    }

    fn add_root(&mut self, id: u64) -> Result<(), String> {
        if id != 0 {
            return Err(format!("node {id} has parent -1, but the root is node 0"));
        }
        if std::mem::replace(&mut self.root_added, true) {
            return Err("node 0 is added twice".into());
        }
        Ok(())
    }

    fn add(&mut self, id: u64, parent: u64) -> Result<(), String> {
        if id == 0 {
            return Err("node 0 is the root, so its parent must be -1".into());
        }
        if self.ids.index(id).is_some() {
            return Err(format!("node {id} is added twice"));
        }
        let parent = self.index(parent)?;
        let node = self.links.len() as u32;
        if node == NONE {
            return Err(format!("the trace has more than the limit of {NONE} nodes"));
        }
        let family = &mut self.links[parent as usize].family;
        if *family == NONE {
            *family = self.families.len() as u32;
            self.families.push(CHILDLESS);
        }
        let family = &mut self.families[*family as usize];
        family.added += 1;
        self.links.push(Links {
            parent,
            older_sibling: std::mem::replace(&mut family.youngest, node),
            family: NONE,
        });
        self.flags.push(0);
        self.ids.push(id);
        self.touch(parent);
        Ok(())
    }

    fn mark(&mut self, node: u32) {
        if self.flags[node as usize] & MARKED == 0 {
            self.flags[node as usize] |= MARKED;
            self.waiting += 1;
            self.siblings(node).marked += 1;
            self.touch(self.links[node as usize].parent);
        }
    }

    #[inline]
    fn enter(&mut self, id: u64) -> Result<(), String> {
        let node = self.index(id)?;
        let here = self.path[self.path.len() - 1];
        if self.links[node as usize].parent != here {
            if node == 0 && here == 0 {
                return Ok(());
            }
            let here = self.ids.id(here);
            return Err(format!(
                "node {id} is not a child of the current node, {here}"
            ));
        }
        if self.flags[node as usize] & EXPLORED == 0 {
            self.mark(node);
            self.flags[node as usize] |= EXPLORED;
            self.waiting -= 1;
            self.siblings(node).explored += 1;
        }
        self.path.push(node);
        self.touch(node);
        Ok(())
    }

    fn end(&mut self, time: f64) {
        self.running = false;
        self.time = time;
        self.elapsed += time;
        self.executions += 1;
        self.depth = self.depth.max(self.path.len() - 1);

        std::mem::swap(&mut self.changed, &mut self.touched);
        self.touched.clear();
        self.changed.sort_unstable_by(|a, b| b.cmp(a));
        for at in 0..self.changed.len() {
            let node = self.changed[at];
            let family = self.family(node);
            let open = family.marked > family.explored || family.open > 0;
            let flags = &mut self.flags[node as usize];
            *flags &= !TOUCHED;
            if open != (*flags & OPEN != 0) {
                *flags ^= OPEN;
                match (node, open) {
                    (0, _) => {}
                    (_, true) => self.siblings(node).open += 1,
                    (_, false) => self.siblings(node).open -= 1,
                }
            }
        }
    }

    /// The family that `node`, which is not the root, is a child in.
    fn siblings(&mut self, node: u32) -> &mut Family {
        let parent = self.links[node as usize].parent;
        &mut self.families[self.links[parent as usize].family as usize]
    }

    #[inline]
    fn touch(&mut self, mut node: u32) {
        while node != NONE && self.flags[node as usize] & TOUCHED == 0 {
            self.flags[node as usize] |= TOUCHED;
            self.touched.push(node);
            node = self.links[node as usize].parent;
        }
    }
}
