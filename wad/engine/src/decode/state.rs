//! What the owner changes on the phone: contacts, and the state of chats and messages.

use wad_archive::facts::{Fact, NewAddon, PartyChange, Who};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::Action;
use wad_runtime::clock::now_ms;
use whatsapp_rust::wacore::appstate::Mutation;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::sync_action_value::label_edit_action::ListType;
use whatsapp_rust::waproto::whatsapp::sync_action_value::{
    LabelEditAction, SyncActionMessageRange,
};
use whatsapp_rust::waproto::whatsapp::syncd_mutation::SyncdOperation;

use super::{label, who};

/// The person whom an entry of the address book is about.
pub fn contact(mutation: &Mutation) -> Option<ChatId> {
    match &mutation.index[..] {
        [kind, id, ..] if kind == "contact" || kind == "lid_contact" => ChatId::parse(id),
        _ => None,
    }
}

pub fn mutation(mutation: &Mutation, facts: &mut Vec<Fact>) -> Option<()> {
    let value = mutation.action_value.as_ref();
    let time_ms = value.and_then(|value| value.timestamp);
    if let Some(fact) = of_label(mutation, time_ms.unwrap_or_else(now_ms)) {
        facts.push(fact);
        return Some(());
    }
    if mutation.operation == SyncdOperation::REMOVE {
        let id = contact(mutation)?;
        let at_ms = time_ms.unwrap_or_else(now_ms);
        facts.push(Fact::Party { id, at_ms, change: PartyChange::BookName(String::new()) });
        return Some(());
    }
    let value = value?;
    let at_ms = time_ms.unwrap_or(0);
    match &mutation.index[..] {
        [kind] if kind == "setting_unarchiveChats" => {
            let on = is_on(value.unarchive_chats_setting.as_option()?.unarchive_chats);
            facts.push(Fact::MessagesUnarchive { at_ms, on });
        }
        [kind, chat, arguments @ ..] => {
            Entry { chat: ChatId::parse(chat)?, arguments, value, at_ms }.decode(kind, facts)?;
        }
        _ => {}
    }
    Some(())
}

/// One of the phone's lists, or a chat's place in one.
fn of_label(mutation: &Mutation, at_ms: i64) -> Option<Fact> {
    let is_removed = mutation.operation == SyncdOperation::REMOVE;
    let value = mutation.action_value.as_ref();
    match &mutation.index[..] {
        [kind, id] if kind == "label_edit" => {
            let list = value.and_then(|value| value.label_edit_action.as_option());
            // The phone fills the others by a rule, such as "Unread", and names no chats for them.
            let is_kept_by_hand = |list: &&LabelEditAction| {
                matches!(
                    list.r#type.unwrap_or(ListType::NONE),
                    ListType::NONE
                        | ListType::CUSTOM
                        | ListType::PREDEFINED
                        | ListType::SERVER_ASSIGNED
                )
            };
            let name = match list.filter(is_kept_by_hand) {
                Some(list) if !is_removed && !is_on(list.deleted) => label(list.name.as_ref()?),
                _ => String::new(),
            };
            Some(Fact::Label { id: label(id), at_ms, name })
        }
        [kind, id, chat] if kind == "label_jid" => {
            let is_in = !is_removed && is_on(value?.label_association_action.labeled);
            let change = PartyChange::Labelled(label(id), is_in);
            Some(Fact::Party { id: ChatId::parse(chat)?, at_ms, change })
        }
        _ => None,
    }
}

/// An entry whose index names a chat.
struct Entry<'a> {
    chat: ChatId,
    /// The rest of the index.
    arguments: &'a [String],
    value: &'a wa::SyncActionValue,
    at_ms: i64,
}

impl Entry<'_> {
    fn decode(&self, kind: &str, facts: &mut Vec<Fact>) -> Option<()> {
        let value = self.value;
        let change = match kind {
            "contact" => {
                let contact = value.contact_action.as_option()?;
                let others = contact.lid_jid.iter().chain(&contact.pn_jid);
                facts.extend(
                    others
                        .filter_map(|id| Fact::same_person(self.chat.clone(), ChatId::parse(id)?)),
                );
                let name = contact.full_name.as_deref().or(contact.first_name.as_deref());
                PartyChange::BookName(label(name.unwrap_or_default()))
            }
            // A contact who is saved by username has no number.
            "lid_contact" => {
                let contact = value.lid_contact_action.as_option()?;
                let name = contact.full_name.as_ref().or(contact.first_name.as_ref());
                PartyChange::BookName(label(name.or(contact.username.as_ref())?))
            }
            "pin" | "pin_v1" => PartyChange::Pinned(is_on(value.pin_action.as_option()?.pinned)),
            "archive" => {
                PartyChange::Archived(is_on(value.archive_chat_action.as_option()?.archived))
            }
            "mute" => {
                let mute = value.mute_action.as_option()?;
                let end = mute_end(mute.mute_end_timestamp.unwrap_or(-1));
                PartyChange::Muted(if is_on(mute.muted) { end } else { 0 })
            }
            "markChatAsRead" | "mark_chat_as_read" => {
                let mark = value.mark_chat_as_read_action.as_option()?;
                if is_on(mark.read) {
                    // These settle a message from the last second that has yet to arrive.
                    let named = mark.message_range.messages.iter();
                    for id in named.filter_map(|message| message.key.id.as_deref()) {
                        facts.push(self.addon(id, Who::Unknown, Action::Read(())));
                    }
                    PartyChange::ReadThrough(self.reach(&mark.message_range))
                } else {
                    PartyChange::MarkedUnread(true)
                }
            }
            "clearChat" => PartyChange::Cleared {
                through: self.reach(&value.clear_chat_action.as_option()?.message_range),
                keep_starred: self.arguments.first().is_none_or(|deletes| deletes != "1"),
            },
            "deleteChat" => PartyChange::Deleted {
                through: self.reach(&value.delete_chat_action.as_option()?.message_range),
            },
            "star" => {
                let star = Action::Star(is_on(value.star_action.as_option()?.starred));
                facts.push(self.of_message(star)?);
                return Some(());
            }
            "deleteMessageForMe" if value.delete_message_for_me_action.is_set() => {
                facts.push(self.of_message(Action::Hide(()))?);
                return Some(());
            }
            _ => return None,
        };
        facts.push(Fact::Party { id: self.chat.clone(), at_ms: self.at_ms, change });
        Some(())
    }

    /// The time of the last message that an action covers.
    fn reach(&self, range: &SyncActionMessageRange) -> i64 {
        let acted = self.at_ms / 1000;
        let last = range.last_message_timestamp.max(range.last_system_message_timestamp);
        // A time far ahead would swallow messages that are yet to be written.
        last.filter(|time| (1..acted + 300).contains(time)).unwrap_or(acted)
    }

    fn of_message(&self, action: Action) -> Option<Fact> {
        let [id, from_me, participant, ..] = self.arguments else { return None };
        let author = if from_me == "1" { Who::Me } else { who(ChatId::parse(participant)) };
        Some(self.addon(id, author, action))
    }

    fn addon(&self, id: &str, author: Who, action: Action) -> Fact {
        let chat = self.chat.clone();
        let target = MessageId::new(id);
        let at_ms = self.at_ms;
        Fact::Addon(NewAddon { chat, target, actor: Who::Me, author, at_ms, action, via: None })
    }
}

fn is_on(switch: Option<bool>) -> bool {
    switch == Some(true)
}

/// Phones write "for ever" as a negative number, and an end in seconds or in milliseconds.
pub fn mute_end(end: i64) -> i64 {
    match end {
        ..=0 => i64::MAX,
        1..100_000_000_000 => end,
        _ => end / 1000,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const CHAT: &str = "100000000000002@lid";

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn a_clearing_never_reaches_far_past_its_own_time(
            kind in select(vec!["clearChat", "deleteChat"]),
            arguments in vec("[01x]?", 0..4),
            at_ms: i64,
            last: Option<i64>,
        ) {
            let range = SyncActionMessageRange { last_message_timestamp: last, ..Default::default() };
            let mut value = wa::SyncActionValue { timestamp: Some(at_ms), ..Default::default() };
            value.clear_chat_action.get_or_insert_default().message_range = range.clone().into();
            value.delete_chat_action.get_or_insert_default().message_range = range.into();
            let index = [vec![kind.to_owned(), CHAT.to_owned()], arguments].concat();
            let (action_value, operation) = (Some(value), SyncdOperation::SET);
            let mut facts = Vec::new();
            mutation(&Mutation { action_value, index, operation }, &mut facts);
            let [Fact::Party { change, .. }] = &facts[..] else { panic!("{facts:?}") };
            let (PartyChange::Cleared { through, .. } | PartyChange::Deleted { through }) = change
            else {
                panic!("{change:?}")
            };
            prop_assert!(*through < at_ms / 1000 + 300);
        }
    }
}
