//! Chat history, in the form in which a phone pushes it.

mod generated;
mod standard;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub use generated::Generated;
pub use generated::{COMMON_WORD, RARE_WORD};
pub(crate) use standard::standard;

use crate::wa::history_sync::HistorySyncType;
use crate::wa::web_message_info::Status;
use crate::{ACCOUNT, Chat, MessageField, Person, Post, wa};

/// One chunk of history with these posts, none of them unread. It maps the LID and number of
/// everyone whose addressing reveals both. Change it at will before
/// [`Sim::push_history`](crate::Sim::push_history).
pub fn chunk(posts: impl IntoIterator<Item = Post>) -> wa::HistorySync {
    let mut chats: BTreeMap<String, Vec<wa::HistorySyncMsg>> = BTreeMap::new();
    let mut mapped = BTreeSet::new();
    for (order, post) in (1..).zip(posts) {
        if post.addressing.reveals_mapping() {
            mapped.insert(post.from);
            if let Chat::Private(person) = post.chat {
                mapped.insert(person);
            }
        }
        let messages = chats.entry(post.chat.jid(post.addressing).to_string()).or_default();
        let message = MessageField::some(entry(post));
        messages.push(wa::HistorySyncMsg { message, msg_order_id: Some(order) });
    }
    wa::HistorySync {
        sync_type: HistorySyncType::RECENT,
        conversations: chats.into_iter().map(conversation).collect(),
        phone_number_to_lid_mappings: mapped.into_iter().map(mapping).collect(),
        ..Default::default()
    }
}

/// The chunk in which a phone lists people's push names.
pub fn push_names(people: impl IntoIterator<Item = Person>) -> wa::HistorySync {
    let entry = |person: Person| wa::Pushname {
        id: Some(person.pn().to_string()),
        pushname: Some(person.name.to_owned()),
    };
    wa::HistorySync {
        sync_type: HistorySyncType::PUSH_NAME,
        pushnames: people.into_iter().map(entry).collect(),
        ..Default::default()
    }
}

/// A post as history holds it. As on a real phone, a group message names its author only in the
/// outer `participant`, not in its key.
pub fn entry(post: Post) -> wa::WebMessageInfo {
    let mut key = post.key(ACCOUNT);
    wa::WebMessageInfo {
        participant: key.participant.take(),
        key: MessageField::some(key),
        message_timestamp: u64::try_from(post.time).ok(),
        status: (post.from == ACCOUNT).then_some(Status::READ),
        message_secret: post.secret().map(<[u8]>::to_vec),
        verified_biz_name: post.verified_name,
        push_name: (post.from != ACCOUNT).then_some(post.push_name),
        message: MessageField::some(post.message),
        ..Default::default()
    }
}

fn conversation((id, mut messages): (String, Vec<wa::HistorySyncMsg>)) -> wa::Conversation {
    messages.sort_by_key(|entry| Reverse((entry.message.message_timestamp, entry.msg_order_id)));
    wa::Conversation {
        id,
        conversation_timestamp: messages.first().and_then(|entry| entry.message.message_timestamp),
        messages,
        unread_count: Some(0),
        ..Default::default()
    }
}

fn mapping(person: Person) -> wa::PhoneNumberToLIDMapping {
    wa::PhoneNumberToLIDMapping {
        pn_jid: Some(person.pn().to_string()),
        lid_jid: Some(person.id()),
    }
}
