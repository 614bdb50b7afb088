//! One message in the outbox, as the journal has it. Its text and its file lie beside the journal.

use prost::{Enumeration, Message};
use wad_archive::ids::ChatId;

use crate::GrantRef;

/// The stored form: a tag is never reused.
#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub operation: String,
    #[prost(string, tag = "2")]
    pub chat: String,
    #[prost(enumeration = "EntryKind", tag = "3")]
    pub kind: i32,
    /// With `place`, the order in which messages leave. It never runs backwards with the clock.
    #[prost(int64, tag = "4")]
    pub order_ms: i64,
    #[prost(uint64, tag = "5")]
    pub place: u64,
    /// This and the other times are times of day, since people chose them by their clocks.
    #[prost(int64, tag = "6")]
    pub accepted_at_ms: i64,
    #[prost(int64, optional, tag = "7")]
    pub send_at_ms: Option<i64>,
    #[prost(int64, optional, tag = "8")]
    pub expires_at_ms: Option<i64>,
    #[prost(message, optional, tag = "9")]
    pub grant: Option<GrantRef>,
    /// The caller's `yes`, `permissions` and `agent`, which bind the message when it leaves.
    #[prost(bool, tag = "10")]
    pub yes: bool,
    #[prost(string, repeated, tag = "11")]
    pub permissions: Vec<String>,
    #[prost(bool, tag = "12")]
    pub by_agent: bool,
    /// Of its text and its file.
    #[prost(uint64, tag = "13")]
    pub bytes: u64,
    /// Of its stored content, with a salt. What leaves is what was accepted.
    #[prost(bytes = "vec", tag = "14")]
    pub content_hash: Vec<u8>,
    /// Set for a draft.
    #[prost(message, optional, tag = "15")]
    pub question: Option<Question>,
    #[prost(int64, optional, tag = "16")]
    pub ended_at_ms: Option<i64>,
    /// The number of the outcome that the feed, and for a draft the owner, have been told.
    #[prost(int32, tag = "17")]
    pub told: i32,
    /// Someone has seen that it could not be sent.
    #[prost(bool, tag = "18")]
    pub is_dismissed: bool,
    #[prost(bool, tag = "19")]
    pub has_file: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum EntryKind {
    Message = 0,
    /// It needs the owner's yes.
    Draft = 1,
    /// From wad to the owner, about a draft.
    Notice = 2,
}

/// How a draft is put to the owner.
#[derive(Clone, PartialEq, Message)]
pub struct Question {
    /// Of the message that asks. Nobody can foresee it, and so nobody can take it first.
    #[prost(string, tag = "1")]
    pub operation: String,
    #[prost(string, tag = "2")]
    pub chat: String,
    /// That message is in the outbox, or has left it.
    #[prost(bool, tag = "3")]
    pub is_put: bool,
    #[prost(bool, tag = "4")]
    pub is_approved: bool,
    /// The reason for which it did not reach the owner.
    #[prost(string, optional, tag = "5")]
    pub failure: Option<String>,
}

impl Entry {
    pub fn chat_id(&self) -> ChatId {
        ChatId::stored(&self.chat)
    }

    pub fn has_ended(&self) -> bool {
        self.ended_at_ms.is_some()
    }

    pub fn awaits_approval(&self) -> bool {
        !self.has_ended() && self.question.as_ref().is_some_and(|question| !question.is_approved)
    }

    /// Why the owner was not asked about a draft that waits.
    pub fn unasked_because(&self) -> Option<&str> {
        if !self.awaits_approval() {
            return None;
        }
        self.question.as_ref()?.failure.as_deref()
    }

    pub fn has_expired(&self, now_ms: i64) -> bool {
        self.expires_at_ms.is_some_and(|end_ms| end_ms <= now_ms)
    }

    /// Whether only the link and the limits keep it from leaving.
    pub fn is_due(&self, now_ms: i64) -> bool {
        !self.has_ended()
            && !self.awaits_approval()
            && self.send_at_ms.is_none_or(|send_at_ms| send_at_ms <= now_ms)
    }
}
