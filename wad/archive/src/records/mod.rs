//! The values in the archive's tables. They are the stored format: a tag is never reused.
//!
//! Enum fields hold the numbers of the API's enums, which never change.

mod content;
mod party;

use std::collections::BTreeMap;

pub use content::{
    Attendance, CalendarEvent, Call, Content, Event, File, KeptFile, Labelled, Location,
    Transcript, label,
};
pub use party::{ChatState, Party, Roster};
use prost::{Message, Oneof};
use wa_proto::v1::{Delivery, MessageKind};

use super::tables::{ME, PartyNo};

/// What there is one of per archive.
#[derive(Clone, PartialEq, Message)]
pub struct Header {
    /// Tells this archive's feed cursors from another's.
    #[prost(fixed32, tag = "1")]
    pub epoch: u32,
    #[prost(uint32, tag = "2")]
    pub last_party: PartyNo,
    #[prost(uint32, tag = "3")]
    pub last_seq: u32,
    #[prost(uint64, tag = "4")]
    pub last_change: u64,
    /// People with a name in the phone's address book.
    #[prost(uint64, tag = "5")]
    pub contacts: u64,
    #[prost(message, required, tag = "6")]
    pub history: HistoryTotals,
    /// Whether a new message takes its chat out of the archived ones.
    #[prost(message, required, tag = "7")]
    pub messages_unarchive: Stamped,
    #[prost(message, repeated, tag = "8")]
    pub state_places: Vec<StatePlace>,
    /// The cursor at which the feed of the archive ended that this one was restored over.
    #[prost(string, optional, tag = "9")]
    pub replaced_feed_end: Option<String>,
    /// The size of all kept files.
    #[prost(uint64, tag = "10")]
    pub kept_bytes: u64,
    /// The names of the phone's lists of chats, by their ids. A deleted list has none.
    #[prost(btree_map = "string, message", tag = "11")]
    pub labels: BTreeMap<String, StampedText>,
    /// Drawn anew whenever the table of names changes.
    #[prost(fixed64, tag = "12")]
    pub names_mark: u64,
}

/// How far one collection of the phone's state has been read.
#[derive(Clone, PartialEq, Message)]
pub struct StatePlace {
    #[prost(string, tag = "1")]
    pub collection: String,
    /// The registration id of the device that read it. Versions start over with a new phone.
    #[prost(uint32, tag = "2")]
    pub device: u32,
    #[prost(uint64, tag = "3")]
    pub version: u64,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct HistoryTotals {
    #[prost(uint64, tag = "1")]
    pub stored: u64,
    #[prost(uint64, tag = "2")]
    pub pending: u64,
    #[prost(uint64, tag = "3")]
    pub lost: u64,
    #[prost(uint64, tag = "4")]
    pub messages: u64,
    /// Of the recent history, in per cent. The chunks before it have no figure.
    #[prost(uint32, optional, tag = "5")]
    pub progress: Option<u32>,
    /// Of the full history, which follows and is counted apart.
    #[prost(uint32, optional, tag = "6")]
    pub full_progress: Option<u32>,
}

impl HistoryTotals {
    /// The figure of the part that is least far.
    pub fn percent(&self) -> Option<u32> {
        self.progress.into_iter().chain(self.full_progress).min().map(|percent| percent.min(100))
    }

    /// Whether the phone has said that it sent everything, and all of that is here.
    pub fn is_whole(&self, awaits_full: bool) -> bool {
        let has_parts = self.progress.is_some() && (self.full_progress.is_some() || !awaits_full);
        has_parts && self.percent() == Some(100) && self.pending == 0
    }
}

/// Whether a change dated `at_ms` takes the place of one dated `stored_ms`. The later one wins,
/// except that a change made now beats one from a clock that was ahead.
pub fn supersedes(at_ms: i64, stored_ms: i64) -> bool {
    const TOLERANCE_MS: u64 = 60_000;
    if at_ms >= stored_ms {
        return true;
    }
    let now_ms = wad_runtime::clock::now_ms();
    at_ms.abs_diff(now_ms) <= TOLERANCE_MS && stored_ms.abs_diff(now_ms) > TOLERANCE_MS
}

/// A value with the time when it was set, so that the latest wins in any order of arrival.
macro_rules! stamped {
    ($name:ident, $value:ty, $kind:ident) => {
        #[derive(Clone, PartialEq, Message)]
        pub struct $name {
            #[prost(int64, tag = "1")]
            pub at_ms: i64,
            #[prost($kind, tag = "2")]
            pub value: $value,
        }

        impl $name {
            /// Returns whether the value changed.
            pub fn set(&mut self, at_ms: i64, value: $value) -> bool {
                if !supersedes(at_ms, self.at_ms) {
                    return false;
                }
                let changed = self.value != value;
                *self = Self { at_ms, value };
                changed
            }

            pub fn absorb(&mut self, other: Self) {
                if other != Self::default() {
                    self.set(other.at_ms, other.value);
                }
            }
        }
    };
}

stamped!(Stamped, i64, int64);
stamped!(StampedText, String, string);

impl StampedText {
    pub fn text(&self) -> Option<&str> {
        Some(self.value.as_str()).filter(|text| !text.is_empty())
    }
}

/// One message, with all that was added to it.
#[derive(Clone, PartialEq, Message)]
pub struct Row {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(uint32, tag = "2")]
    pub sender: PartyNo,
    #[prost(message, required, tag = "3")]
    pub content: Content,
    #[prost(enumeration = "Delivery", tag = "4")]
    pub delivery: i32,
    #[prost(int64, optional, tag = "5")]
    pub edited_at_ms: Option<i64>,
    #[prost(bool, tag = "6")]
    pub deleted: bool,
    #[prost(message, optional, tag = "7")]
    pub starred: Option<Stamped>,
    /// The time at which its pin ends.
    #[prost(message, optional, tag = "8")]
    pub pinned: Option<Stamped>,
    #[prost(message, repeated, tag = "9")]
    pub reactions: Vec<Mark>,
    #[prost(message, repeated, tag = "10")]
    pub votes: Vec<Mark>,
    /// The feed has told of it.
    #[prost(bool, tag = "11")]
    pub announced: bool,
    /// It came from an exported chat, and WhatsApp does not know its id.
    #[prost(bool, tag = "12")]
    pub imported: bool,
    #[prost(message, optional, tag = "13")]
    pub kept: Option<KeptFile>,
    #[prost(message, optional, boxed, tag = "14")]
    pub transcript: Option<Box<Transcript>>,
}

impl Row {
    pub fn is_starred(&self) -> bool {
        self.starred.as_ref().is_some_and(|star| star.value != 0)
    }

    /// Leaves only the notice that it was deleted.
    pub fn erase(&mut self) {
        self.deleted = true;
        self.content = Content::of(MessageKind::Text);
        self.edited_at_ms = None;
        self.kept = None;
        self.transcript = None;
        self.reactions.clear();
        self.votes.clear();
    }

    /// Whether it counts as unread until someone reads it.
    pub fn wants_reading(&self) -> bool {
        let is_notice = matches!(self.content.kind(), MessageKind::Event | MessageKind::Call);
        self.sender != ME && !self.imported && !is_notice
    }
}

/// One person's latest reaction or vote. An empty one was taken back.
#[derive(Clone, PartialEq, Message)]
pub struct Mark {
    #[prost(uint32, tag = "1")]
    pub by: PartyNo,
    #[prost(int64, tag = "2")]
    pub at_ms: i64,
    #[prost(string, tag = "3")]
    pub emoji: String,
    /// The SHA-256 of each chosen option's name.
    #[prost(bytes = "vec", repeated, tag = "4")]
    pub choices: Vec<Vec<u8>>,
    /// The message that carried a reaction. The journal knows it if wa sent it.
    #[prost(string, optional, tag = "5")]
    pub via: Option<String>,
}

/// A change to a message. It is stored while its message has not come.
#[derive(Clone, PartialEq, Message)]
pub struct Addon {
    #[prost(string, tag = "1")]
    pub target: String,
    #[prost(uint32, tag = "2")]
    pub actor: PartyNo,
    /// Who wrote the target, as the actor claims.
    #[prost(uint32, tag = "3")]
    pub author: PartyNo,
    #[prost(int64, tag = "4")]
    pub at_ms: i64,
    #[prost(oneof = "Action", tags = "5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17")]
    pub action: Option<Action>,
    #[prost(string, optional, tag = "30")]
    pub via: Option<String>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Action {
    /// Only the text, the mentions and an event's details count.
    #[prost(message, tag = "5")]
    Edit(Box<Content>),
    #[prost(message, tag = "6")]
    Revoke(()),
    #[prost(message, tag = "7")]
    RevokeAsAdmin(()),
    #[prost(string, tag = "8")]
    React(String),
    #[prost(message, tag = "9")]
    Vote(Choices),
    /// Until this time; 0 unpins.
    #[prost(int64, tag = "10")]
    Pin(i64),
    #[prost(bool, tag = "11")]
    Star(bool),
    #[prost(enumeration = "Delivery", tag = "12")]
    Deliver(i32),
    /// The owner read the chat up to here.
    #[prost(message, tag = "13")]
    Read(()),
    /// The owner deleted it for themselves.
    #[prost(message, tag = "14")]
    Hide(()),
    #[prost(message, tag = "15")]
    EndCall(Call),
    /// An action that is encrypted with its target's secret.
    #[prost(bytes, tag = "16")]
    Sealed(Vec<u8>),
    /// A sharper copy of a photo or a video. Only the kind, the file and its keys count.
    #[prost(message, tag = "17")]
    ReplaceFile(Box<Content>),
}

impl Action {
    /// An empty `emoji` takes a reaction back.
    pub fn react(emoji: &str) -> Self {
        const MAX_EMOJI_CHARS: usize = 32;
        Self::React(emoji.chars().take(MAX_EMOJI_CHARS).collect())
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Choices {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub hashes: Vec<Vec<u8>>,
}

/// One line of the feed. It holds no text: a deleted message must not live on here.
#[derive(Clone, PartialEq, Message)]
pub struct Change {
    #[prost(enumeration = "wa_proto::v1::ChangeKind", tag = "1")]
    pub kind: i32,
    #[prost(bool, tag = "2")]
    pub backlog: bool,
    #[prost(uint32, tag = "3")]
    pub chat: PartyNo,
    #[prost(uint32, tag = "4")]
    pub actor: PartyNo,
    #[prost(string, optional, tag = "5")]
    pub message_id: Option<String>,
    #[prost(uint32, tag = "6")]
    pub sender: PartyNo,
    /// For an end in the outbox.
    #[prost(string, optional, tag = "7")]
    pub operation: Option<String>,
    /// When it was stored, in seconds.
    #[prost(int64, optional, tag = "8")]
    pub at: Option<i64>,
}

/// A part of the phone's history.
#[derive(Clone, PartialEq, Message)]
pub struct Chunk {
    /// Where to fetch it; dropped once it is stored or given up.
    #[prost(bytes = "vec", optional, tag = "1")]
    pub pointer: Option<Vec<u8>>,
    #[prost(int64, tag = "2")]
    pub announced_at: i64,
    #[prost(bool, tag = "3")]
    pub lost: bool,
}

/// A message of ours that left, or is about to, and that the server has not acknowledged.
#[derive(Clone, PartialEq, Message)]
pub struct Draft {
    #[prost(string, tag = "1")]
    pub chat: String,
    #[prost(bytes = "vec", tag = "2")]
    pub raw: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub at: i64,
    /// For one of several files: the id of the last, which is the one that the journal knows.
    #[prost(string, optional, tag = "4")]
    pub precedes: Option<String>,
}
