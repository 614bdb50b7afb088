//! The stored form of what a message holds.

use prost::Message;
use wa_proto::v1::{CallOutcome, ChatEventKind, FileKind, MessageKind};

use crate::ids::MessageId;

/// The longest name, title or other one-line text that is kept.
const MAX_LABEL_CHARS: usize = 1024;

pub fn label(text: &str) -> String {
    text.chars().take(MAX_LABEL_CHARS).collect()
}

/// What a message holds.
#[derive(Clone, PartialEq, Message)]
pub struct Content {
    #[prost(enumeration = "MessageKind", tag = "1")]
    pub kind: i32,
    #[prost(string, optional, tag = "2")]
    pub text: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub reply_to: Option<String>,
    #[prost(string, repeated, tag = "4")]
    pub mentions: Vec<String>,
    #[prost(bool, tag = "5")]
    pub forwarded: bool,
    /// The seconds after which it disappears from the phones.
    #[prost(uint32, optional, tag = "6")]
    pub lifetime: Option<u32>,
    #[prost(message, optional, boxed, tag = "7")]
    pub file: Option<Box<File>>,
    #[prost(message, optional, boxed, tag = "8")]
    pub location: Option<Box<Location>>,
    /// Contact cards: a name and its vCard.
    #[prost(message, repeated, tag = "9")]
    pub cards: Vec<Labelled>,
    /// A poll's options. Its question is the text.
    #[prost(string, repeated, tag = "10")]
    pub options: Vec<String>,
    /// How many options a voter may choose; 0 is any number.
    #[prost(uint32, tag = "11")]
    pub selectable: u32,
    #[prost(message, repeated, tag = "12")]
    pub buttons: Vec<Labelled>,
    #[prost(message, optional, boxed, tag = "13")]
    pub event: Option<Box<Event>>,
    #[prost(message, optional, tag = "14")]
    pub call: Option<Call>,
    /// The key of its encrypted edits, reactions and votes.
    #[prost(bytes = "vec", optional, tag = "15")]
    pub secret: Option<Vec<u8>>,
    /// WhatsApp's own encoding, where that holds more than these fields: a file's keys, or a
    /// type that a later release may understand.
    #[prost(bytes = "vec", optional, tag = "16")]
    pub raw: Option<Vec<u8>>,
    #[prost(bool, tag = "17")]
    pub truncated: bool,
    /// An unsupported message as it came, wrappers and all, with the fields that `raw` lacks
    /// because the engine does not know them.
    #[prost(bytes = "vec", optional, tag = "18")]
    pub original: Option<Vec<u8>>,
    /// An invitation. The event's name is the text.
    #[prost(message, optional, boxed, tag = "19")]
    pub calendar_event: Option<Box<CalendarEvent>>,
}

impl Content {
    /// WhatsApp's own limit on a text.
    pub const MAX_TEXT_CHARS: usize = 65_536;
    /// The most mentions, cards, options or buttons that are kept.
    pub const MAX_PARTS: usize = 1024;
    pub const MAX_CARDS_BYTES: usize = 1 << 20;

    pub fn of(kind: MessageKind) -> Self {
        Self { kind: kind.into(), ..Self::default() }
    }

    /// Whether it has a file of one of these kinds. With no kinds, any will do.
    pub fn has_file_of(&self, kinds: &[FileKind]) -> bool {
        let Some(file) = &self.file else { return false };
        let kind = file.kind.unwrap_or(self.kind);
        kinds.is_empty() || kinds.iter().any(|wanted| i32::from(*wanted) == kind)
    }

    /// A comment in a community answers its post, unless it quotes another comment.
    pub fn comment_on(&mut self, post: Option<&str>) {
        if self.reply_to.is_none() {
            self.reply_to = post.map(|id| MessageId::new(id).to_string());
        }
    }

    /// Cuts a text that is past the limit, and drops an empty one.
    pub fn fit_text(&mut self) {
        self.text.take_if(|text| text.is_empty());
        if let Some(text) = &mut self.text
            && let Some((end, _)) = text.char_indices().nth(Self::MAX_TEXT_CHARS)
        {
            text.truncate(end);
            text.shrink_to_fit();
            self.truncated = true;
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct File {
    #[prost(string, optional, tag = "1")]
    pub mime_type: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
    #[prost(uint64, optional, tag = "3")]
    pub size: Option<u64>,
    #[prost(uint32, optional, tag = "4")]
    pub width: Option<u32>,
    #[prost(uint32, optional, tag = "5")]
    pub height: Option<u32>,
    #[prost(uint32, optional, tag = "6")]
    pub seconds: Option<u32>,
    /// The id under which phones know the file, if it came after its message.
    #[prost(string, optional, tag = "7")]
    pub carrier: Option<String>,
    /// What it is, where its message is of another kind.
    #[prost(enumeration = "MessageKind", optional, tag = "8")]
    pub kind: Option<i32>,
}

/// The copy of a message's file on this machine.
#[derive(Clone, PartialEq, Message)]
pub struct KeptFile {
    #[prost(bytes = "vec", tag = "1")]
    pub sha256: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub size: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Location {
    #[prost(double, tag = "1")]
    pub latitude: f64,
    #[prost(double, tag = "2")]
    pub longitude: f64,
    #[prost(string, optional, tag = "3")]
    pub name: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub address: Option<String>,
    #[prost(bool, tag = "5")]
    pub live: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Labelled {
    #[prost(string, tag = "1")]
    pub label: String,
    #[prost(string, optional, tag = "2")]
    pub value: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Event {
    #[prost(enumeration = "ChatEventKind", tag = "1")]
    pub kind: i32,
    #[prost(string, repeated, tag = "2")]
    pub people: Vec<String>,
    #[prost(string, optional, tag = "3")]
    pub value: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Call {
    #[prost(bool, tag = "1")]
    pub video: bool,
    #[prost(enumeration = "CallOutcome", tag = "2")]
    pub outcome: i32,
    #[prost(uint32, optional, tag = "3")]
    pub seconds: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CalendarEvent {
    #[prost(string, optional, tag = "1")]
    pub description: Option<String>,
    #[prost(uint32, optional, tag = "2")]
    pub starts_at: Option<u32>,
    #[prost(uint32, optional, tag = "3")]
    pub ends_at: Option<u32>,
    #[prost(string, optional, tag = "4")]
    pub place: Option<String>,
    #[prost(string, optional, tag = "5")]
    pub call_link: Option<String>,
    #[prost(bool, tag = "6")]
    pub cancelled: bool,
}

/// Someone's answer to an invitation. It is stored as their vote, with its number as the choice.
#[derive(Clone, Copy)]
pub enum Attendance {
    Going = 1,
    NotGoing = 2,
    Maybe = 3,
}

impl Attendance {
    pub fn choice(self) -> Vec<u8> {
        vec![self as u8]
    }
}

/// What a speech engine heard in a message's file.
#[derive(Clone, PartialEq, Message)]
pub struct Transcript {
    #[prost(string, tag = "1")]
    pub text: String,
    #[prost(string, optional, tag = "2")]
    pub language: Option<String>,
    #[prost(string, tag = "3")]
    pub engine: String,
}
