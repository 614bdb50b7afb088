//! The layout of the file through which a test steers the shim: one `i64` for each [`Word`].

pub const WORDS: usize = Word::OtherUser as usize + 1;

/// In place of an error number: the process is killed at the write.
pub const KILL: i64 = -1;

#[derive(Clone, Copy)]
pub enum Word {
    /// One bit for each [`Store`] whose writes are counted.
    Stores,
    /// How many writes still succeed.
    Spared,
    /// How many fail after those.
    Doomed,
    Errno,
    /// How many have failed.
    Failed,
    /// Seconds added to the time of day.
    WallOffset,
    /// Seconds added to the clock that runs on during a suspend.
    BootOffset,
    /// How many syncs the process has asked for.
    Syncs,
    /// Unless 0, what happens in a profile's folder goes to the trace.
    Recording,
    /// Unless 0, the process believes that it is another user's.
    OtherUser,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Keys,
    Archive,
    Journal,
    Index,
}

impl Store {
    pub const ALL: [Self; 4] = [Self::Keys, Self::Archive, Self::Journal, Self::Index];

    pub fn bit(self) -> i64 {
        1 << self as u32
    }

    /// How its files' names start, in a profile's folder.
    pub fn file(self) -> &'static str {
        match self {
            Self::Keys => "keys.db",
            Self::Archive => "archive.redb",
            Self::Journal => "journal.redb",
            Self::Index => "index",
        }
    }
}
