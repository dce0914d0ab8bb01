//! The programs that all three tools explore.

#[derive(Clone, Copy, Debug)]
pub enum Model {
    /// Each sends one message to the same receiver.
    Senders(usize),
    /// Two-phase commit, with participants who vote freely.
    Commit(usize),
    Store(Store),
}

/// Each user writes its key through one front end, which waits for every back end, and reads it
/// through the next front end, which asks one back end.
#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub users: usize,
    pub fronts: usize,
    pub backs: usize,
}

/// The messages of [`Store`], each with its user.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Put,
    Get,
    Write,
    Read,
    Stored,
    Done,
    Found,
    Missing,
}

/// Where a process of [`Store`] sends a message: users come first, then front ends, then back ends.
pub type Process = usize;

impl Store {
    pub fn processes(self) -> usize {
        self.users + self.fronts + self.backs
    }

    pub fn writer(self, user: usize) -> Process {
        self.users + user % self.fronts
    }

    pub fn reader(self, user: usize) -> Process {
        self.writer(user + 1)
    }

    fn back(self, index: usize) -> Process {
        self.users + self.fronts + index % self.backs
    }

    /// How many messages a process receives. With that, none has to be left blocked.
    pub fn messages_to(self, process: Process) -> usize {
        let for_user = |user| {
            2 * usize::from(process == user)
                + (1 + self.backs) * usize::from(process == self.writer(user))
                + usize::from(process == self.reader(user))
                + usize::from(process >= self.back(0))
                + usize::from(process == self.back(user))
        };
        (0..self.users).map(for_user).sum()
    }

    /// Handles one message. `copies` is the process's state, by user.
    pub fn handle(
        self,
        copies: &mut [usize],
        request: Request,
        user: usize,
        mut send: impl FnMut(Process, Request),
    ) {
        match request {
            Request::Put => (0..self.backs).for_each(|back| send(self.back(back), Request::Write)),
            Request::Write => {
                copies[user] = 1;
                send(self.writer(user), Request::Stored);
            }
            Request::Stored => {
                copies[user] += 1;
                if copies[user] == self.backs {
                    send(user, Request::Done);
                }
            }
            Request::Done => send(self.reader(user), Request::Get),
            Request::Get => send(self.back(user), Request::Read),
            Request::Read => send(
                user,
                if copies[user] > 0 {
                    Request::Found
                } else {
                    Request::Missing
                },
            ),
            Request::Found => {}
            Request::Missing => panic!("a user cannot read its own write"),
        }
    }
}

/// The size of a process's state.
pub const MOST_USERS: usize = 8;
