//! Receipts: how far our messages have come, and what the owner has read on another device.

use wa_proto::v1::Delivery;
use wad_archive::facts::{Fact, NewAddon, Who};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::Action;
use whatsapp_rust::wacore::stanza::receipt::parse_participants;
use whatsapp_rust::wacore::time::{from_secs, now_utc};
use whatsapp_rust::wacore::types::events::Receipt;
use whatsapp_rust::wacore::types::message::MessageSource;
use whatsapp_rust::wacore::types::presence::ReceiptType;
use whatsapp_rust::wacore_binary::NodeRef;

use super::{chat_id, who};

/// The facts of a receipt, and how far it proves a message of ours to have come.
pub fn receipt(receipt: &Receipt, own: &[ChatId]) -> (Vec<Fact>, Option<Delivery>) {
    use ReceiptType::{
        Delivered, Inactive, Played, PlayedSelf, Read, ReadSelf, Retry, Sender, Sent,
    };
    let Some(chat) = chat_id(&receipt.source.chat) else { return (Vec::new(), None) };
    let sender = chat_id(&receipt.source.sender);
    let from_own_device = sender.as_ref().is_some_and(|sender| own.contains(sender));
    let addons = |actor: Who, author: Who, action: Action| {
        let at_ms = receipt.timestamp.timestamp_millis();
        let addon = |id: &String| {
            let chat = chat.clone();
            let target = MessageId::new(id);
            let action = action.clone();
            Fact::Addon(NewAddon {
                chat,
                target,
                actor: actor.clone(),
                author: author.clone(),
                at_ms,
                action,
                via: None,
            })
        };
        receipt.message_ids.iter().map(addon).collect()
    };
    let delivery = match (&receipt.r#type, from_own_device) {
        // The event leaves out which private chat was read; `read_elsewhere` has that.
        (ReadSelf | PlayedSelf | Read | Played, true) if own.contains(&chat) => {
            return (Vec::new(), None);
        }
        (ReadSelf | PlayedSelf, _) | (Read | Played, true) => {
            return (addons(Who::Me, Who::Unknown, Action::Read(())), None);
        }
        (Read | Played, false) => Delivery::Read,
        (Delivered | Inactive, false) => Delivery::Delivered,
        (Delivered | Inactive | Sender | Sent | Retry, _) => {
            return (Vec::new(), Some(Delivery::Accepted));
        }
        _ => return (Vec::new(), None),
    };
    (addons(who(sender), Who::Me, Action::Deliver(delivery.into())), Some(delivery))
}

/// A group's receipt may be for several messages, and the engine raises events only for the first.
pub fn beyond_the_first(node: &NodeRef<'_>) -> Vec<Receipt> {
    let mut attributes = node.attrs();
    let chat = attributes.jid("from");
    let kind = attributes.optional_string("type");
    let mut receipts = Vec::new();
    let children = node.children().unwrap_or_default().iter();
    for readers in children.filter(|it| it.tag == "participants").skip(1) {
        let (id, key, readers) = parse_participants(readers);
        let Some(id) = id.or(key) else { continue };
        receipts.extend(readers.into_iter().map(|reader| {
            let kind = reader.r#type.as_deref().or(kind.as_deref()).unwrap_or("delivery");
            let chat = chat.clone();
            let sender = reader.jid;
            let time = reader.timestamp.and_then(|time| from_secs(time.cast_signed()));
            Receipt::builder()
                .source(MessageSource { chat, sender, ..MessageSource::default() })
                .message_ids(vec![id.clone()])
                .timestamp(time.unwrap_or_else(now_utc))
                .r#type(ReceiptType::parse(kind))
                .offline(node.get_attr("offline").is_some())
                .build()
        }));
    }
    receipts
}

/// The facts of a receipt by which another device of the account says that it read a private chat.
pub fn read_elsewhere(node: &NodeRef<'_>, own: &[ChatId]) -> Vec<Fact> {
    let mut attributes = node.attrs();
    let is_read = attributes
        .optional_string("type")
        .is_some_and(|it| it.starts_with("read") || it.starts_with("played"));
    let from_own_device = attributes
        .optional_jid("from")
        .as_ref()
        .and_then(chat_id)
        .is_some_and(|it| own.contains(&it));
    let chat = attributes.optional_jid("recipient").as_ref().and_then(chat_id);
    let Some(chat) = chat.filter(|_| is_read && from_own_device) else { return Vec::new() };
    let listed = node.get_optional_child("list").and_then(NodeRef::children).unwrap_or_default();
    let ids = [node]
        .into_iter()
        .chain(listed)
        .filter_map(|it| Some(MessageId::new(&it.attrs().optional_string("id")?)));
    let read = |target| NewAddon {
        chat: chat.clone(),
        target,
        actor: Who::Me,
        author: Who::Unknown,
        at_ms: 0,
        action: Action::Read(()),
        via: None,
    };
    ids.map(|id| Fact::Addon(read(id))).collect()
}
