//! Messages and events as the server delivers them.

use wa_proto::v1::{CallOutcome, MessageKind};
use wad_archive::facts::{Fact, PartyChange, Source, Who};
use wad_archive::ids::{ChatId, MessageId, Server};
use wad_archive::records::{Action, Call, Content};
use whatsapp_rust::Jid;
use whatsapp_rust::wacore::types::call::{
    CallAction, ElsewhereOutcome, IncomingCall, MissedReason,
};
use whatsapp_rust::wacore::types::events::{DecryptFailMode, Event, UnavailableType};
use whatsapp_rust::wacore::types::message::{EditAttribute, MessageCategory, MessageInfo};
use whatsapp_rust::wacore_binary::NodeRef;
use whatsapp_rust::waproto::whatsapp as wa;

use super::{
    Envelope, chat_id, content, groups, label, push_name, same_person, verified_name, who,
};

pub fn message(info: &MessageInfo, message: &wa::Message, facts: &mut Vec<Fact>) {
    let Some(envelope) = envelope(info, facts) else { return };
    // Each message in a private chat repeats the chat's timer, with the time when it was set.
    let context =
        content::context(content::unwrap(message).message).filter(|_| envelope.chat.is_person());
    if let Some((seconds, set_at)) = context.and_then(|it| {
        Some((it.expiration?, it.ephemeral_setting_timestamp.filter(|time| *time > 0)?))
    }) {
        facts.push(envelope.timer(seconds, Some(set_at)));
    }
    let first = facts.len();
    envelope.decode(message, facts);
    if let (Some(Fact::Message(row)), Some(post)) = (facts.get_mut(first), &info.comment_target) {
        row.content.comment_on(post.id.as_deref());
    }
    // A channel edits a post by sending it again.
    if envelope.chat.server() == Server::Channel && info.edit == EditAttribute::AdminEdit {
        let edit = super::addons::edit(message);
        facts.extend(edit.map(|edit| {
            envelope.addon(envelope.sender.clone(), wad_runtime::clock::now_ms(), edit)
        }));
    }
}

/// The placeholder for a message that has to be asked for again.
pub fn missed(info: &MessageInfo, stanza: &NodeRef<'_>) -> Vec<Fact> {
    let has = |attribute, value| {
        let mut parts = stanza.get_children_by_tag("enc");
        parts.any(|part| part.get_attr(attribute).is_some_and(|given| given.as_str() == value))
    };
    // In a group, a stanza that is for this device alone may carry only a sender's key.
    let is_shown = !has("decrypt-fail", "hide") && (!info.source.is_group || has("type", "skmsg"));
    let mut facts = Vec::new();
    if is_shown && let Some(envelope) = envelope(info, &mut facts) {
        facts.push(envelope.row(Content::of(MessageKind::Undecryptable)).into());
    }
    facts
}

/// A channel deletes a post with an empty stanza, for which the engine raises no event.
pub fn channel_deletion(stanza: &NodeRef<'_>) -> Option<Fact> {
    stanza.get_attr("edit").filter(|edit| edit.as_str() == "8")?;
    let mut attributes = stanza.attrs();
    let chat =
        chat_id(&attributes.optional_jid("from")?).filter(|id| id.server() == Server::Channel)?;
    let id = MessageId::new(&attributes.optional_string("id")?);
    let post = Envelope { sender: Who::Other(chat.clone()), chat, id, time: 0 };
    Some(post.addon(post.sender.clone(), wad_runtime::clock::now_ms(), Action::RevokeAsAdmin(())))
}

/// The notice of a call in a group. The engine's event leaves out which group.
pub fn group_call(stanza: &NodeRef<'_>) -> Option<Fact> {
    let mut notice = stanza.get_optional_child("offer_notice")?.attrs();
    let caller = notice.optional_jid("call-creator")?;
    let id = notice.optional_string("call-id")?;
    let chat = notice.optional_jid("group-jid").unwrap_or_else(|| caller.clone());
    let is_video = notice.optional_string("media").as_deref() == Some("video");
    let rang = ringing(&chat, &caller, &id, stanza.attrs().optional_u64("t")?.cast_signed())?;
    Some(rang.row(content::call(is_video, CallOutcome::Rang, None)).into())
}

/// Also adds what the stanza tells of people's ids and names.
fn envelope(info: &MessageInfo, facts: &mut Vec<Fact>) -> Option<Envelope> {
    if info.category == MessageCategory::Peer {
        return None;
    }
    let source = &info.source;
    let time = info.timestamp.timestamp();
    let mut chat = chat_id(&source.chat)?;
    let sender = chat_id(&source.sender);
    if source.is_from_me {
        let others = source.recipient_alt.iter().chain(&info.peer_recipient_pn);
        facts.extend(others.filter_map(|other| same_person(&source.chat, other)));
    } else {
        facts.extend(
            source.sender_alt.as_ref().and_then(|other| same_person(&source.sender, other)),
        );
        // The phone shows a message to a broadcast list in the chat with its sender.
        if source.chat.server == whatsapp_rust::Server::Broadcast && chat != ChatId::status() {
            chat = sender.clone()?;
        }
    }
    if let Some(id) = sender.as_ref().filter(|id| id.is_person()) {
        let verified = info.verified_name.as_ref().and_then(|it| it.name.as_deref());
        for change in push_name(&info.push_name).into_iter().chain(verified.and_then(verified_name))
        {
            facts.push(Fact::Party { id: id.clone(), at_ms: time * 1000, change });
        }
    }
    // Where the engine does not know who wrote in a group, it names the group.
    let sender = sender.filter(|id| id.server() != Server::Group);
    let sender = if source.is_from_me { Who::Me } else { who(sender) };
    Some(Envelope { chat, id: MessageId::new(&info.id), sender, time })
}

/// The facts of any event but a message or a receipt.
pub fn event(event: &Event, own: &[ChatId]) -> (Vec<Fact>, Source) {
    let mut facts = Vec::new();
    let is_backlog = match event {
        Event::UndecryptableMessage(it) => {
            let kind = match it.unavailable_type {
                UnavailableType::ViewOnce if it.is_unavailable => MessageKind::ViewOnce,
                _ => MessageKind::Undecryptable,
            };
            // The sender marks what would show nothing by itself, such as a reaction.
            let is_shown =
                it.decrypt_fail_mode == DecryptFailMode::Show || kind == MessageKind::ViewOnce;
            let envelope = envelope(&it.info, &mut facts).filter(|_| is_shown);
            facts.extend(envelope.map(|envelope| envelope.row(Content::of(kind)).into()));
            it.info.is_offline
        }
        Event::GroupUpdate(update) => {
            groups::update(update, &mut facts);
            update.offline.is_some()
        }
        Event::IncomingCall(incoming) => {
            call(incoming, &mut facts);
            incoming.offline
        }
        Event::MissedCall(it) => {
            let rang = ringing(&it.from, &it.from, &it.call_id, it.timestamp.timestamp());
            facts.extend(
                rang.iter()
                    .map(|rang| rang.row(content::call(false, CallOutcome::Rang, None)).into()),
            );
            facts.extend(rang.map(|rang| ended(&rang, CallOutcome::Missed, None)));
            matches!(it.reason, MissedReason::Offline)
        }
        Event::CallEndedElsewhere(it) => {
            let outcome = match it.outcome {
                ElsewhereOutcome::Accepted => CallOutcome::Answered,
                _ => CallOutcome::Rejected,
            };
            let rang = ringing(&it.from, &it.from, &it.call_id, it.timestamp.timestamp());
            facts.extend(rang.map(|rang| ended(&rang, outcome, None)));
            false
        }
        Event::SelfPushNameUpdated(it) => {
            let named = |id: &ChatId| {
                let change = PartyChange::PushName(label(&it.new_name));
                Fact::Party { id: id.clone(), at_ms: wad_runtime::clock::now_ms(), change }
            };
            facts.extend(own.first().map(named));
            false
        }
        _ => false,
    };
    (facts, if is_backlog { Source::Backlog } else { Source::Live })
}

fn ringing(chat: &Jid, caller: &Jid, id: &str, time: i64) -> Option<Envelope> {
    Some(Envelope {
        chat: chat_id(chat)?,
        id: MessageId::new(id),
        sender: who(chat_id(caller)),
        time,
    })
}

fn ended(call: &Envelope, outcome: CallOutcome, seconds: Option<u32>) -> Fact {
    let end = Call { video: false, outcome: outcome.into(), seconds };
    call.addon(call.sender.clone(), call.time * 1000, Action::EndCall(end))
}

fn call(incoming: &IncomingCall, facts: &mut Vec<Fact>) -> Option<()> {
    let action = &incoming.action;
    let time = incoming.timestamp.timestamp();
    let at = |chat| ringing(chat, action.call_creator(), action.call_id(), time);
    let caller = action.call_creator();
    let fact = match action {
        CallAction::Offer { is_video, group_jid, caller_pn, .. } => {
            facts.extend(caller_pn.as_ref().and_then(|number| same_person(caller, number)));
            let content = content::call(*is_video, CallOutcome::Rang, None);
            at(group_jid.as_ref().unwrap_or(caller))?.row(content).into()
        }
        CallAction::Accept { .. } => ended(&at(caller)?, CallOutcome::Answered, None),
        CallAction::Reject { .. } => ended(&at(caller)?, CallOutcome::Rejected, None),
        CallAction::Terminate { duration: seconds @ Some(1..), .. } => {
            ended(&at(caller)?, CallOutcome::Answered, *seconds)
        }
        CallAction::Terminate { .. } => ended(&at(caller)?, CallOutcome::Missed, None),
        _ => return None,
    };
    facts.push(fact);
    Some(())
}
