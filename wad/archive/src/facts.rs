//! What the archive can be told. Facts may come in any order, and any number of times.
//!
//! A fact that is logged or set aside is stored as JSON, under the names of these variants and fields.

use serde::{Deserialize, Serialize};
use wa_proto::v1::Delivery;

use super::records::{Action, Content, Draft, StatePlace};
use super::set_aside::encoded;
use crate::ids::{ChatId, MessageId, Server};

/// How facts reached the archive. Only the first two appear in the feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Live,
    Backlog,
    History,
    /// An exported chat, which has no ids.
    Import,
    /// A phone's own backup, which knows nothing of what happened after `as_of_ms`.
    PhoneBackup {
        as_of_ms: i64,
    },
}

impl Source {
    pub fn is_news(self) -> bool {
        matches!(self, Self::Live | Self::Backlog)
    }

    pub fn is_phone_backup(self) -> bool {
        matches!(self, Self::PhoneBackup { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Who {
    Me,
    Other(ChatId),
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fact {
    /// One of the account's own ids.
    OwnId(ChatId),
    SamePerson {
        phone: ChatId,
        lid: ChatId,
    },
    /// WhatsApp answered a lookup of `typed` with an id that has other digits.
    Spelling {
        typed: ChatId,
        id: ChatId,
    },
    Message(Box<NewMessage>),
    Addon(NewAddon),
    /// `at_ms` is 0 where the time is not known, so that any dated change wins.
    Party {
        id: ChatId,
        at_ms: i64,
        change: PartyChange,
    },
    Chunk {
        id: MessageId,
        state: ChunkState,
    },
    /// A new device was linked, so the phone sends its history from the start.
    Linked,
    /// Whether a new message takes its chat out of the archived ones. It is set on the phone.
    MessagesUnarchive {
        at_ms: i64,
        on: bool,
    },
    /// One of the phone's lists of chats. An empty name deletes it.
    Label {
        id: String,
        at_ms: i64,
        name: String,
    },
    /// All of the phone's state up to here is stored.
    StateRead(#[serde(with = "encoded")] StatePlace),
    /// `None` forgets the draft.
    Draft {
        id: MessageId,
        #[serde(with = "encoded")]
        draft: Option<Draft>,
    },
    /// A message's wait in the outbox is over. The journal knows how.
    OutboxEnded {
        chat: ChatId,
        operation: String,
    },
}

impl Fact {
    /// That two ids are one person's, if they are a number and a LID.
    pub fn same_person(one: ChatId, other: ChatId) -> Option<Self> {
        match (one.server(), other.server()) {
            (Server::Phone, Server::Lid) => Some(Self::SamePerson { phone: one, lid: other }),
            (Server::Lid, Server::Phone) => Some(Self::SamePerson { phone: other, lid: one }),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewMessage {
    pub chat: ChatId,
    pub id: MessageId,
    pub sender: Who,
    pub time: i64,
    #[serde(with = "encoded")]
    pub content: Content,
    #[serde(with = "encoded")]
    pub delivery: Delivery,
    /// Only the notice of its deletion is left.
    pub deleted: bool,
    /// The phone says that it is starred, so a clearing of its chat may have spared it.
    pub spared: bool,
}

impl NewMessage {
    pub fn new(chat: ChatId, id: MessageId, sender: Who, time: i64, content: Content) -> Self {
        let delivery = Delivery::Unspecified;
        Self { chat, id, sender, time, content, delivery, deleted: false, spared: false }
    }
}

impl From<NewMessage> for Fact {
    fn from(message: NewMessage) -> Self {
        Self::Message(Box::new(message))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewAddon {
    pub chat: ChatId,
    pub target: MessageId,
    pub actor: Who,
    /// Who wrote the target, as the actor claims.
    pub author: Who,
    pub at_ms: i64,
    #[serde(with = "encoded")]
    pub action: Action,
    /// The message that carried it, if one did.
    pub via: Option<MessageId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PartyChange {
    /// An empty name takes the name away.
    Alias(String),
    AgentAlias(String),
    BookName(String),
    PushName(String),
    VerifiedName(String),
    Title(String),
    Description(String),
    /// The chat exists, and was active at this time.
    Active(i64),
    /// Muted until this time; 0 is not muted.
    Muted(i64),
    Archived(bool),
    Pinned(bool),
    /// The seconds after which new messages disappear; 0 is never.
    Timer(u32),
    MarkedUnread(bool),
    ReadThrough(i64),
    /// The phone's count, as of the message at `at_ms`.
    UnreadCount(u32),
    Cleared {
        through: i64,
        keep_starred: bool,
    },
    Deleted {
        through: i64,
    },
    /// Whether the phone has older messages than it sent.
    MoreOnPhone(bool),
    /// All of a group's people, and whether each is an admin.
    Roster(Vec<(ChatId, bool)>),
    Member(ChatId, Membership),
    /// Whether it is in the phone's list with this id.
    Labelled(String, bool),
    /// The community of a group. That of a community is itself.
    Community(Option<ChatId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Membership {
    Gone,
    Member,
    Admin,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ChunkState {
    Announced {
        pointer: Vec<u8>,
        at: i64,
    },
    Stored {
        messages: u64,
        /// The phone counts its recent history and its full one apart, each in per cent.
        progress: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        full_progress: Option<u32>,
    },
    Lost,
}

/// What opening an [`Action::Sealed`] takes. The key is derived from the ids as their writer saw
/// them, so every known id of both people is offered.
pub struct Sealed<'a> {
    pub bytes: &'a [u8],
    pub secret: &'a [u8],
    pub target: &'a str,
    pub author_ids: Vec<ChatId>,
    pub actor_ids: Vec<ChatId>,
}

/// The engine's way to open a sealed action.
pub type Unseal = fn(&Sealed<'_>) -> Option<Action>;

/// Where WhatsApp has or had a file, and the key to it, as a phone's backup tells.
pub struct Hosted {
    pub direct_path: Option<String>,
    pub media_key: Vec<u8>,
    pub sha256: Vec<u8>,
    pub encrypted_sha256: Vec<u8>,
}
