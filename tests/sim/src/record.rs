//! What the simulator saw, for tests and scripts to look at.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use whatsapp_rust::Jid;
use whatsapp_rust::proto_helpers::MessageExt;
use whatsapp_rust::wacore_binary::Node;

use crate::world::DeviceId;
use crate::{Chat, Person, Post, wa};

/// One copy of a linked device's message that a phone decrypted.
#[derive(Clone, Debug, Serialize)]
pub struct Received {
    pub id: String,
    /// The LID of the person whose phone it is.
    pub to: String,
    /// The chat as the sender sees it: the person's LID, or the group's id.
    pub chat_id: String,
    /// The text or the caption.
    pub text: Option<String>,
    #[serde(skip)]
    pub message: wa::Message,
    #[serde(skip)]
    pub(crate) route: Route,
}

/// How a copy travelled, which is the way back for receipts.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub sender: DeviceId,
    pub chat: Chat,
    pub reader: Person,
    /// The reader's id in the form that the sender used.
    pub address: Jid,
    pub time: i64,
}

impl Received {
    pub(crate) fn new(id: &str, route: Route, message: wa::Message) -> Self {
        Self {
            id: id.to_owned(),
            to: route.reader.id(),
            chat_id: route.chat.id(),
            text: message.text_content().or_else(|| message.get_caption()).map(str::to_owned),
            message,
            route,
        }
    }

    /// The message as a post, to react to, vote on, or echo in history.
    pub fn post(&self) -> Post {
        Post::new(self.route.sender.owner, self.message.clone())
            .in_chat(self.route.chat)
            .with_id(&self.id)
            .at(self.route.time)
    }
}

/// What a phone tells the sender about a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    Delivered,
    Read,
    Played,
    /// The phone could not decrypt it, and asks for it again.
    Retry,
}

/// A device's word that its owner read or played messages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadReceipt {
    pub chat: Chat,
    /// Who wrote them, in a group or among statuses.
    pub author: Option<Person>,
    pub ids: Vec<String>,
    /// `read` or `played`, with `-self` if the author is not told.
    pub kind: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChatState {
    Typing,
    Recording,
    Paused,
}

/// One app-state change that a device made.
#[derive(Clone, Debug)]
pub struct Patch {
    /// The action and its arguments, as in `["mute", "100000000000002@lid"]`.
    pub index: Vec<String>,
    pub value: wa::SyncActionValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Client,
    Server,
}

/// One stanza on the wire.
#[derive(Clone, Debug, Serialize)]
pub struct Stanza {
    pub from: Side,
    pub tag: String,
    pub attrs: BTreeMap<String, String>,
    /// The whole stanza, with its children.
    #[serde(skip)]
    pub node: Arc<Node>,
}

impl Stanza {
    pub(crate) fn new(from: Side, node: Arc<Node>) -> Self {
        let attrs = node.attrs.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        Self { from, tag: node.tag.to_string(), attrs: attrs.collect(), node }
    }

    pub fn attr(&self, key: &str) -> Option<&str> {
        self.attrs.get(key).map(String::as_str)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Status {
    /// Whether a linked device is logged in.
    pub connected: bool,
    /// Handshakes so far, refused logins included.
    pub connections: u64,
    /// Messages that a device has yet to acknowledge.
    pub queued: usize,
}
