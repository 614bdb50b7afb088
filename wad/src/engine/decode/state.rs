//! What the owner changes on the phone: contacts, and the state of chats and messages.

use whatsapp_rust::Jid;
use whatsapp_rust::chrono::{DateTime, Utc};
use whatsapp_rust::wacore::types::events::Event;
use whatsapp_rust::waproto::whatsapp::sync_action_value::SyncActionMessageRange;

use super::{chat_id, label, pair, who};
use crate::archive::facts::{Fact, NewAddon, PartyChange, Who};
use crate::archive::records::Action;
use crate::ids::{ChatId, MessageId};

pub fn update(event: &Event, facts: &mut Vec<Fact>) -> Option<()> {
    let on = |switch: Option<bool>| switch == Some(true);
    let (jid, time, change) = match event {
        Event::ContactUpdate(it) => {
            let others = it.action.lid_jid.iter().chain(&it.action.pn_jid);
            facts.extend(others.filter_map(|other| pair(chat_id(&it.jid)?, ChatId::parse(other)?)));
            let name = it.action.full_name.as_deref().or(it.action.first_name.as_deref());
            (&it.jid, it.timestamp, PartyChange::BookName(label(name.unwrap_or_default())))
        }
        Event::PinUpdate(it) => (&it.jid, it.timestamp, PartyChange::Pinned(on(it.action.pinned))),
        Event::ArchiveUpdate(it) => {
            (&it.jid, it.timestamp, PartyChange::Archived(on(it.action.archived)))
        }
        Event::MuteUpdate(it) => {
            let until = if on(it.action.muted) {
                mute_end(it.action.mute_end_timestamp.unwrap_or(-1))
            } else {
                0
            };
            (&it.jid, it.timestamp, PartyChange::Muted(until))
        }
        Event::MarkChatAsReadUpdate(it) if on(it.action.read) => {
            // These settle a message from the last second that has yet to arrive.
            let named = it
                .action
                .message_range
                .messages
                .iter()
                .filter_map(|message| message.key.id.as_deref());
            facts.extend(
                named.filter_map(|id| {
                    addon(&it.jid, id, Who::Unknown, it.timestamp, Action::Read(()))
                }),
            );
            (
                &it.jid,
                it.timestamp,
                PartyChange::ReadThrough(reach(&it.action.message_range, it.timestamp)),
            )
        }
        Event::MarkChatAsReadUpdate(it) => (&it.jid, it.timestamp, PartyChange::MarkedUnread(true)),
        Event::ClearChatUpdate(it) => {
            let through = reach(&it.action.message_range, it.timestamp);
            (
                &it.jid,
                it.timestamp,
                PartyChange::Cleared { through, keep_starred: !it.delete_starred },
            )
        }
        Event::DeleteChatUpdate(it) => {
            let through = reach(&it.action.message_range, it.timestamp);
            (&it.jid, it.timestamp, PartyChange::Deleted { through })
        }
        Event::StarUpdate(it) => {
            let (by, star) = (
                author(it.from_me, it.participant_jid.as_ref()),
                Action::Star(on(it.action.starred)),
            );
            facts.extend(addon(&it.chat_jid, &it.message_id, by, it.timestamp, star));
            return None;
        }
        Event::DeleteMessageForMeUpdate(it) => {
            let by = author(it.from_me, it.participant_jid.as_ref());
            facts.extend(addon(&it.chat_jid, &it.message_id, by, it.timestamp, Action::Hide(())));
            return None;
        }
        _ => return None,
    };
    facts.push(Fact::Party { id: chat_id(jid)?, at_ms: time.timestamp_millis(), change });
    Some(())
}

/// Phones write "for ever" as a negative number, and an end in seconds or in milliseconds.
pub fn mute_end(end: i64) -> i64 {
    match end {
        ..=0 => i64::MAX,
        1..100_000_000_000 => end,
        _ => end / 1000,
    }
}

/// The time of the last message that an action covers.
fn reach(range: &SyncActionMessageRange, acted: DateTime<Utc>) -> i64 {
    let last = range.last_message_timestamp.max(range.last_system_message_timestamp);
    // A time far ahead would swallow messages that are yet to be written.
    last.filter(|&time| (1..acted.timestamp() + 300).contains(&time)).unwrap_or(acted.timestamp())
}

fn author(from_me: bool, participant: Option<&Jid>) -> Who {
    if from_me { Who::Me } else { who(participant.and_then(chat_id)) }
}

fn addon(chat: &Jid, id: &str, author: Who, time: DateTime<Utc>, action: Action) -> Option<Fact> {
    let (chat, target, at_ms) = (chat_id(chat)?, MessageId::new(id), time.timestamp_millis());
    Some(Fact::Addon(NewAddon { chat, target, actor: Who::Me, author, at_ms, action, via: None }))
}
