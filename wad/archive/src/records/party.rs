//! The stored form of a person, a group or a channel.

use std::collections::BTreeMap;

use prost::Message;

use super::{Stamped, StampedText};
use crate::ids::{ChatId, Server};
use crate::tables::{ME, PartyNo};

/// A person, a group or a channel, with its chat.
#[derive(Clone, PartialEq, Message)]
pub struct Party {
    #[prost(uint32, tag = "1")]
    pub no: PartyNo,
    /// A person's LID once that is known.
    #[prost(string, tag = "2")]
    pub id: String,
    /// The id of a person's number.
    #[prost(string, optional, tag = "3")]
    pub phone_id: Option<String>,
    /// Set when this turned out to be another party, which then holds everything.
    #[prost(uint32, optional, tag = "4")]
    pub merged_into: Option<PartyNo>,
    /// The parties that were merged into this one. Rows may still name them as senders.
    #[prost(uint32, repeated, tag = "5")]
    pub absorbed: Vec<PartyNo>,
    #[prost(message, required, tag = "6")]
    pub alias: StampedText,
    #[prost(message, required, tag = "7")]
    pub book_name: StampedText,
    #[prost(message, required, tag = "8")]
    pub push_name: StampedText,
    /// A group's or channel's title; for a person, the label that history gave the chat.
    #[prost(message, required, tag = "9")]
    pub title: StampedText,
    #[prost(message, required, tag = "10")]
    pub chat: ChatState,
    /// A business's name, as WhatsApp has checked it.
    #[prost(message, required, tag = "11")]
    pub verified_name: StampedText,
    /// The alias that an agent gave. It is in no title, and names nobody for the owner.
    #[prost(message, required, tag = "12")]
    pub agent_alias: StampedText,
}

impl Party {
    /// Someone of whom only an id is known.
    pub fn unknown(id: &ChatId) -> Self {
        Self { id: id.to_string(), phone_id: id.phone().map(|_| id.to_string()), ..Self::default() }
    }

    pub fn chat_id(&self) -> ChatId {
        ChatId::stored(&self.id)
    }

    pub fn phone(&self) -> Option<&str> {
        self.phone_id.as_deref()?.split('@').next()
    }

    /// The name that the account's owner gave.
    pub fn given_name(&self) -> Option<&str> {
        self.alias.text().or(self.book_name.text())
    }

    /// The name that someone else chose.
    pub fn claimed_name(&self) -> Option<&str> {
        self.own_name().or(self.title.text())
    }

    /// The name under which a person or a business appears.
    pub fn own_name(&self) -> Option<&str> {
        self.verified_name.text().or(self.push_name.text())
    }

    pub fn name(&self) -> String {
        match (self.given_name().or(self.claimed_name()), self.phone()) {
            (Some(name), _) => name.to_owned(),
            (None, _) if self.no == ME => "Me".to_owned(),
            (None, Some(phone)) => format!("+{phone}"),
            (None, None) => self.id.clone(),
        }
    }

    pub fn community_id(&self) -> Option<&str> {
        self.chat.community.as_ref()?.text()
    }

    pub fn is_community(&self) -> bool {
        self.community_id() == Some(&self.id)
    }

    /// Whether the two could be one person: one known only by number, the other only by LID.
    pub fn may_be(&self, other: &Self) -> bool {
        let only = |party: &Self| match party.chat_id().server() {
            Server::Lid if party.phone_id.is_some() => Server::Other,
            server => server,
        };
        let forms = (only(self), only(other));
        self.no == other.no
            || matches!(forms, (Server::Phone, Server::Lid) | (Server::Lid, Server::Phone))
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct ChatState {
    /// It appears among the chats.
    #[prost(bool, tag = "1")]
    pub listed: bool,
    #[prost(uint64, tag = "2")]
    pub messages: u64,
    /// The time of its newest row.
    #[prost(uint32, optional, tag = "3")]
    pub last_at: Option<u32>,
    /// When the phone last saw it active. It orders a chat that has no rows.
    #[prost(uint32, tag = "4")]
    pub active_at: u32,
    /// Its entries in the table of unread rows.
    #[prost(uint32, tag = "5")]
    pub unread: u32,
    /// Rows older than this are read when they arrive.
    #[prost(uint32, tag = "6")]
    pub read_through: u32,
    /// The unread count that history reported, stamped with the chat's newest message then.
    #[prost(message, required, tag = "7")]
    pub reported_unread: Stamped,
    /// How many of those the archive does not hold yet.
    #[prost(uint32, tag = "8")]
    pub unread_not_held: u32,
    #[prost(message, required, tag = "9")]
    pub marked_unread: Stamped,
    /// The time through which it was cleared.
    #[prost(message, required, tag = "10")]
    pub cleared: Stamped,
    /// The time at which its mute ends.
    #[prost(message, required, tag = "11")]
    pub muted: Stamped,
    #[prost(message, required, tag = "12")]
    pub archived: Stamped,
    #[prost(message, required, tag = "13")]
    pub pinned: Stamped,
    /// The seconds after which new messages disappear.
    #[prost(message, required, tag = "14")]
    pub timer: Stamped,
    #[prost(message, required, tag = "15")]
    pub description: StampedText,
    /// The phone said that it has nothing older.
    #[prost(bool, tag = "16")]
    pub history_complete: bool,
    /// The phone said that it has older messages than it sent.
    #[prost(bool, tag = "17")]
    pub more_on_phone: bool,
    /// The time through which it was deleted.
    #[prost(uint32, tag = "18")]
    pub deleted_through: u32,
    /// The time of the newest row that came from an exported chat.
    #[prost(uint32, tag = "19")]
    pub imported_through: u32,
    /// Whether it is in each of the phone's lists, by their ids.
    #[prost(btree_map = "string, message", tag = "20")]
    pub labels: BTreeMap<String, Stamped>,
    /// The id of a group's community. A community has its own.
    #[prost(message, optional, tag = "21")]
    pub community: Option<StampedText>,
}

impl ChatState {
    pub fn has_label(&self, id: &str) -> bool {
        self.labels.get(id).is_some_and(|mark| mark.value != 0)
    }

    pub fn unread_count(&self) -> u32 {
        self.unread.saturating_add(self.unread_not_held)
    }

    pub fn is_unread(&self) -> bool {
        self.unread_count() > 0 || self.marked_unread.value != 0
    }
}

/// The people in a group.
#[derive(Clone, PartialEq, Message)]
pub struct Roster {
    #[prost(int64, tag = "1")]
    pub at_ms: i64,
    #[prost(uint32, repeated, tag = "2")]
    pub members: Vec<PartyNo>,
    #[prost(uint32, repeated, tag = "3")]
    pub admins: Vec<PartyNo>,
}
