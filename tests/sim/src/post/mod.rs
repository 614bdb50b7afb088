//! A message that someone writes, described before it is delivered.

mod addons;

use crate::stanza::{new_id, now};
use crate::{Addressing, Chat, MessageField, Person, wa};

/// A message with its id and time fixed, so that it can be delivered, repeated, referred to, or
/// put into history, in any order.
#[derive(Clone, Debug)]
pub struct Post {
    pub id: String,
    pub from: Person,
    pub chat: Chat,
    /// Seconds since the epoch.
    pub time: i64,
    pub addressing: Addressing,
    pub push_name: String,
    /// The name that WhatsApp has checked, if a business wrote it.
    pub verified_name: Option<String>,
    pub message: wa::Message,
    pub(crate) form: Form,
}

/// How a post travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    Garbled,
    ViewOnceStub,
    /// From the phone to its own device, outside any chat.
    Peer,
    /// The same, for an announcement of history whose first copy lacks its pointer.
    PeerWithoutPointer,
}

impl Form {
    pub fn is_peer(self) -> bool {
        matches!(self, Self::Peer | Self::PeerWithoutPointer)
    }
}

impl Post {
    /// Any message, written now in the author's private chat with the account.
    pub fn new(from: Person, message: wa::Message) -> Self {
        Self::with_identity(new_id(), now(), from, message)
    }

    pub(crate) fn with_identity(id: String, time: i64, from: Person, message: wa::Message) -> Self {
        Self {
            id,
            from,
            chat: from.into(),
            time,
            addressing: Addressing::default(),
            push_name: from.name.to_owned(),
            verified_name: None,
            message,
            form: Form::Plain,
        }
    }

    pub fn text(from: Person, text: impl Into<String>) -> Self {
        Self::new(from, text_message(text))
    }

    /// A poll that allows any number of choices.
    pub fn poll(from: Person, question: &str, options: &[&str]) -> Self {
        let option = |name: &&str| wa::message::poll_creation_message::Option {
            option_name: Some((*name).to_owned()),
            ..Default::default()
        };
        let poll_creation_message = MessageField::some(wa::message::PollCreationMessage {
            name: Some(question.to_owned()),
            options: options.iter().map(option).collect(),
            selectable_options_count: Some(0),
            ..Default::default()
        });
        Self::new(from, wa::Message { poll_creation_message, ..Default::default() }).with_secret()
    }

    /// `from` sets a private chat's disappearing timer, in seconds; 0 turns it off.
    pub fn timer(from: Person, seconds: u32) -> Self {
        let setting = wa::message::ProtocolMessage {
            r#type: Some(wa::message::protocol_message::Type::EPHEMERAL_SETTING),
            ephemeral_expiration: Some(seconds),
            ..Default::default()
        };
        Self::new(from, protocol_message(setting))
    }

    /// What a linked device gets in place of a view-once message: a stanza with no content.
    pub fn view_once_stub(from: Person) -> Self {
        Self { form: Form::ViewOnceStub, ..Self::new(from, wa::Message::default()) }
    }

    pub(crate) fn peer(owner: Person, protocol: wa::message::ProtocolMessage) -> Self {
        Self { form: Form::Peer, ..Self::new(owner, protocol_message(protocol)) }
    }

    pub fn in_chat(self, chat: impl Into<Chat>) -> Self {
        Self { chat: chat.into(), ..self }
    }

    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    pub fn at(self, time: i64) -> Self {
        Self { time, ..self }
    }

    pub fn addressed(self, addressing: Addressing) -> Self {
        Self { addressing, ..self }
    }

    pub fn with_push_name(self, name: impl Into<String>) -> Self {
        Self { push_name: name.into(), ..self }
    }

    /// A business has no push name.
    pub fn from_business(self, verified_name: impl Into<String>) -> Self {
        Self { push_name: String::new(), verified_name: Some(verified_name.into()), ..self }
    }

    /// Adds the message secret that encrypted edits, reactions and votes are keyed with.
    pub fn with_secret(mut self) -> Self {
        self.message.message_context_info.get_or_insert_default().message_secret =
            Some(rand::random::<[u8; 32]>().to_vec());
        self
    }

    /// The first copy cannot be decrypted. The answer to the device's retry request can.
    pub fn garbled(self) -> Self {
        Self { form: Form::Garbled, ..self }
    }

    /// The key by which `viewer`'s phone refers to this message.
    pub fn key(&self, viewer: Person) -> wa::MessageKey {
        let chat = match self.chat {
            Chat::Private(other) if other == viewer => crate::ACCOUNT.into(),
            chat => chat,
        };
        let from_me = self.from == viewer;
        let names_author = self.chat.has_participants() && !from_me;
        wa::MessageKey {
            remote_jid: Some(chat.jid(self.addressing).to_string()),
            from_me: Some(from_me),
            id: Some(self.id.clone()),
            participant: names_author.then(|| self.from.jid(self.addressing).to_string()),
        }
    }

    pub fn secret(&self) -> Option<&[u8]> {
        self.message.message_context_info.message_secret.as_deref()
    }
}

pub(crate) fn text_message(text: impl Into<String>) -> wa::Message {
    wa::Message { conversation: Some(text.into()), ..Default::default() }
}

fn protocol_message(protocol: wa::message::ProtocolMessage) -> wa::Message {
    wa::Message { protocol_message: MessageField::some(protocol), ..Default::default() }
}
