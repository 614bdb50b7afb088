//! Turns WhatsApp's messages and events into facts for the archive. Nothing here does I/O, and
//! everything that a sender chose is bounded here.

mod addons;
mod business;
mod buttons;
mod children;
mod content;
mod files;
pub mod groups;
pub mod history;
pub mod live;
pub mod receipts;
pub mod state;

pub use addons::unseal;
pub use business::buttons;
pub use buttons::Button;
use children::Child;
pub use content::{MAX_RAW_BYTES, context};
pub use files::Attached;
use wa_proto::v1::{ChatEventKind, Delivery, MessageKind};
use wad_archive::facts::{Fact, NewAddon, NewMessage, PartyChange, Who};
use wad_archive::ids::{ChatId, MessageId};
pub use wad_archive::records::label;
use wad_archive::records::{Action, Content, Draft, Event};
use whatsapp_rust::Jid;
use whatsapp_rust::wacore_binary::NodeRef;
use whatsapp_rust::waproto::whatsapp::message::protocol_message::Type;
use whatsapp_rust::waproto::{codec, whatsapp as wa};

pub fn chat_id(jid: &Jid) -> Option<ChatId> {
    ChatId::parse(&jid.to_non_ad_string())
}

/// The phone writes a dash for "none".
fn push_name(name: &str) -> Option<PartyChange> {
    (!["", "-"].contains(&name)).then(|| PartyChange::PushName(label(name)))
}

/// The name that WhatsApp has checked for a business.
pub fn verified_name(name: &str) -> Option<PartyChange> {
    (!name.is_empty()).then(|| PartyChange::VerifiedName(label(name)))
}

/// The fact that two ids are one person's, if they are a number and a LID.
pub fn same_person(one: &Jid, other: &Jid) -> Option<Fact> {
    Fact::same_person(chat_id(one)?, chat_id(other)?)
}

fn who(id: Option<ChatId>) -> Who {
    id.map_or(Who::Unknown, Who::Other)
}

/// What the server or the phone says about a message, as opposed to what its sender says.
#[derive(Clone)]
struct Envelope {
    chat: ChatId,
    id: MessageId,
    sender: Who,
    time: i64,
}

impl Envelope {
    fn row(&self, content: Content) -> NewMessage {
        let is_notice = matches!(content.kind(), MessageKind::Event | MessageKind::Call);
        let is_ours = self.sender == Who::Me && !is_notice;
        NewMessage {
            delivery: if is_ours { Delivery::Accepted } else { Delivery::Unspecified },
            ..NewMessage::new(
                self.chat.clone(),
                self.id.clone(),
                self.sender.clone(),
                self.time,
                content,
            )
        }
    }

    fn notice(&self, kind: ChatEventKind, people: Vec<ChatId>, value: Option<String>) -> Fact {
        let people = people.iter().map(ChatId::to_string).collect();
        let event = Some(Box::new(Event { kind: kind.into(), people, value }));
        self.row(Content { event, ..Content::of(MessageKind::Event) }).into()
    }

    fn change(&self, change: PartyChange) -> Fact {
        Fact::Party { id: self.chat.clone(), at_ms: self.time.saturating_mul(1000), change }
    }

    /// Both phones know a private chat's timer by the time that its setter gave it.
    fn timer(&self, seconds: u32, set_at: Option<i64>) -> Fact {
        let time = set_at.filter(|time| *time > 0).map_or(self.time, |time| time.min(self.time));
        Self { time, ..self.clone() }.change(PartyChange::Timer(seconds))
    }

    /// An add-on to this very message.
    fn addon(&self, actor: Who, at_ms: i64, action: Action) -> Fact {
        let chat = self.chat.clone();
        let target = self.id.clone();
        let author = self.sender.clone();
        Fact::Addon(NewAddon { chat, target, actor, author, at_ms, action, via: None })
    }

    /// The facts of one message: a row, an add-on to another row, or nothing.
    fn decode(&self, message: &wa::Message, facts: &mut Vec<Fact>) {
        let inner = content::unwrap(message);
        if let Some(child) = Child::of(&inner) {
            return facts.extend(child.fact(self, &inner));
        }
        if let Some(addon) = addons::addon(self, inner.message) {
            return facts.push(Fact::Addon(addon));
        }
        if let Some(protocol) = inner.message.protocol_message.as_option() {
            // In a group only the server's notification counts: any member can send this.
            if protocol.r#type == Some(Type::EPHEMERAL_SETTING) && self.chat.is_person() {
                let seconds = protocol.ephemeral_expiration.unwrap_or(0);
                facts.push(self.timer(seconds, protocol.ephemeral_setting_timestamp));
                facts.push(self.notice(ChatEventKind::Timer, vec![], Some(seconds.to_string())));
            }
            return;
        }
        facts.extend(content::content(&inner).map(|content| self.row(content).into()));
    }
}

/// A message of ours, read as its echo would be.
pub fn facts_of_draft(id: &MessageId, draft: &Draft, time: i64) -> Vec<Fact> {
    let envelope =
        Envelope { chat: ChatId::stored(&draft.chat), id: id.clone(), sender: Who::Me, time };
    let mut facts = Vec::new();
    if let Ok(message) = codec::message_decode(&draft.raw) {
        envelope.decode(&message, &mut facts);
    }
    facts
}

/// A post that was fetched from a channel.
pub fn channel_post(channel: &ChatId, post: &NodeRef<'_>, facts: &mut Vec<Fact>) -> Option<()> {
    let mut attributes = post.attrs();
    let is_own = attributes.optional_string("is_sender").as_deref() == Some("true");
    let sender = if is_own { Who::Me } else { Who::Other(channel.clone()) };
    let id = MessageId::new(&attributes.optional_string("id")?);
    let time = attributes.optional_u64("t")?.cast_signed();
    let message = codec::message_decode(post.get_optional_child("plaintext")?.content_bytes()?);
    Envelope { chat: channel.clone(), id, sender, time }.decode(&message.ok()?, facts);
    Some(())
}

/// The content of a message, if it would be an `unsupported` row.
pub fn unsupported(message: &wa::Message) -> Option<Content> {
    content::content(&content::unwrap(message)).filter(|it| it.kind() == MessageKind::Unsupported)
}

/// Whether a message points to a chunk of history.
pub fn announces_history(message: &wa::Message) -> bool {
    message.protocol_message.r#type == Some(Type::HISTORY_SYNC_NOTIFICATION)
}
