//! The phone's history, which holds each message together with all that was added to it.

use wa_proto::v1::{CallOutcome, ChatEventKind, Delivery, MessageKind};
use wad_archive::facts::{Fact, NewMessage, PartyChange, Who};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::{Action, Content};
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::call_log_record::CallResult;
use whatsapp_rust::waproto::whatsapp::conversation::EndOfHistoryTransferType as End;
use whatsapp_rust::waproto::whatsapp::group_participant::Rank;
use whatsapp_rust::waproto::whatsapp::message::protocol_message::Type;
use whatsapp_rust::waproto::whatsapp::web_message_info::{Status, StubType};

use super::children::{self, Child};
use super::{Envelope, addons, content, label, push_name, state, verified_name, who};

fn parse(id: Option<&String>) -> Option<ChatId> {
    ChatId::parse(id?)
}

pub fn conversation(mut chat: wa::Conversation, facts: &mut Vec<Fact>) -> Option<()> {
    let id = ChatId::parse(&chat.id)?;
    let others = [&chat.pn_jid, &chat.lid_jid, &chat.account_lid].into_iter();
    facts.extend(others.filter_map(|other| Fact::same_person(id.clone(), parse(other.as_ref())?)));

    let time = |it: &wa::HistorySyncMsg| it.message.message_timestamp.unwrap_or(0).cast_signed();
    let mut messages = std::mem::take(&mut chat.messages);
    // Newest first is how they come. Within a second, the order of storing is the order shown.
    messages.reverse();
    messages.sort_by_key(time);
    children::add_stand_ins(&mut messages);
    let newest = messages.last().map(time);
    for entry in messages {
        message(&id, &entry.message, facts);
    }

    let stated = chat.conversation_timestamp.or(chat.last_msg_timestamp).map(u64::cast_signed);
    let active = stated.max(newest).unwrap_or(0);
    let dated = |time: i64, change| Fact::Party {
        id: id.clone(),
        at_ms: time.saturating_mul(1000),
        change,
    };
    facts.extend(chat.unread_count.map(|count| dated(active, PartyChange::UnreadCount(count))));
    let timer_set = chat.ephemeral_setting_timestamp.unwrap_or(0);
    facts.extend(
        chat.ephemeral_expiration.map(|seconds| dated(timer_set, PartyChange::Timer(seconds))),
    );
    let is_admin =
        |person: &wa::GroupParticipant| matches!(person.rank, Some(Rank::ADMIN | Rank::SUPERADMIN));
    let roster = chat
        .participant
        .iter()
        .filter_map(|person| Some((ChatId::parse(&person.user_jid)?, is_admin(person))));
    let undated = [
        Some(PartyChange::Active(active)),
        chat.name
            .or(chat.display_name)
            .filter(|name| !name.is_empty())
            .map(|name| PartyChange::Title(label(&name))),
        chat.description.map(PartyChange::Description),
        chat.archived.map(PartyChange::Archived),
        chat.pinned.map(|time| PartyChange::Pinned(time > 0)),
        chat.mute_end_time
            .filter(|&end| end > 0)
            .map(|end| PartyChange::Muted(state::mute_end(end.cast_signed()))),
        chat.marked_as_unread.map(PartyChange::MarkedUnread),
        chat.end_of_history_transfer_type.map(|end| {
            PartyChange::MoreOnPhone(end != End::COMPLETE_AND_NO_MORE_MESSAGE_REMAIN_ON_PRIMARY)
        }),
        (!chat.participant.is_empty()).then(|| PartyChange::Roster(roster.collect())),
    ];
    facts.extend(undated.into_iter().flatten().map(|change| dated(0, change)));
    Some(())
}

/// All of a chunk but its conversations.
pub fn remainder(chunk: wa::HistorySync, own: &[ChatId]) -> Vec<Fact> {
    let mut facts = Vec::new();
    let undated = |id, change| Fact::Party { id, at_ms: 0, change };
    for it in &chunk.phone_number_to_lid_mappings {
        facts.extend(
            parse(it.pn_jid.as_ref())
                .zip(parse(it.lid_jid.as_ref()))
                .and_then(|(a, b)| Fact::same_person(a, b)),
        );
    }
    for it in &chunk.inline_contacts {
        let phone = parse(it.pn_jid.as_ref());
        let lid = parse(it.lid_jid.as_ref());
        facts.extend(
            phone.clone().zip(lid.clone()).and_then(|(phone, lid)| Fact::same_person(phone, lid)),
        );
        let name = it.full_name.as_deref().map(|name| PartyChange::BookName(label(name)));
        facts.extend(lid.or(phone).zip(name).map(|(id, name)| undated(id, name)));
    }
    for it in &chunk.pushnames {
        let name = it.pushname.as_deref().and_then(push_name);
        facts.extend(parse(it.id.as_ref()).zip(name).map(|(id, name)| undated(id, name)));
    }
    for status in &chunk.status_v3_messages {
        message(&ChatId::status(), status, &mut facts);
    }
    facts.extend(chunk.call_log_records.iter().filter_map(|record| call(record, own)));
    if let Some(on) = chunk.global_settings.auto_unarchive_chats {
        facts.push(Fact::MessagesUnarchive { at_ms: 0, on });
    }
    facts
}

/// Who wrote the message with this key, which is from our own point of view.
fn author(chat: &ChatId, key: &wa::MessageKey, participant: Option<&String>) -> Who {
    let named = parse(key.participant.as_ref()).or(parse(participant));
    match key.from_me {
        Some(true) => Who::Me,
        _ if chat.is_person() => Who::Other(chat.clone()),
        _ if chat.server() == wad_archive::ids::Server::Channel => Who::Other(chat.clone()),
        _ => who(named),
    }
}

fn message(chat: &ChatId, info: &wa::WebMessageInfo, facts: &mut Vec<Fact>) -> Option<()> {
    let mut envelope = Envelope {
        chat: chat.clone(),
        id: MessageId::new(info.key.id.as_deref()?),
        sender: author(chat, &info.key, info.participant.as_ref()),
        time: info.message_timestamp.unwrap_or(0).min(u32::MAX.into()).cast_signed(),
    };
    let time_ms = envelope.time * 1000;
    if let Who::Other(id) = &envelope.sender {
        let verified = info.verified_biz_name.as_deref().and_then(verified_name);
        for change in info.push_name.as_deref().and_then(push_name).into_iter().chain(verified) {
            facts.push(Fact::Party { id: id.clone(), at_ms: time_ms, change });
        }
    }
    // The phone also lists what it never managed to send.
    if envelope.sender == Who::Me && info.status == Some(Status::ERROR) {
        return None;
    }
    let first = facts.len();
    match info.message.as_option() {
        Some(message) => {
            let inner = content::unwrap(message);
            let protocol = &inner.message.protocol_message;
            if protocol.r#type == Some(Type::MESSAGE_EDIT) && Child::of(&inner).is_none() {
                // Here the edit stands in the place of the message that it changed.
                envelope.id = MessageId::new(protocol.key.id.as_deref()?);
                envelope.decode(&protocol.edited_message, facts);
            }
            envelope.decode(message, facts);
        }
        None => facts.extend(stub(&envelope, info)),
    }
    if let Some(Fact::Message(row)) = facts.get_mut(first) {
        let secret =
            info.message_secret.clone().filter(|secret| secret.len() == 32 && !row.deleted);
        row.content.secret = row.content.secret.take().or(secret);
        row.delivery = match info.status.filter(|_| row.sender == Who::Me) {
            Some(Status::READ | Status::PLAYED) => Delivery::Read,
            Some(Status::DELIVERY_ACK) => Delivery::Delivered,
            Some(Status::PENDING) => Delivery::Unspecified,
            _ => row.delivery,
        };
        row.content.comment_on(info.comment_metadata.comment_parent_key.id.as_deref());
        row.spared = info.starred == Some(true);
    }
    let added = |key: &wa::MessageKey, at_ms: Option<i64>, action| {
        envelope.addon(author(chat, key, None), at_ms.unwrap_or(time_ms), action)
    };
    for it in &info.reactions {
        facts.push(added(&it.key, it.sender_timestamp_ms, addons::reaction(it.text.as_deref())));
    }
    for it in info.poll_updates.iter().filter(|it| it.vote.is_set()) {
        let vote = addons::vote(it.vote.selected_options.clone());
        facts.push(added(&it.poll_update_message_key, it.sender_timestamp_ms, vote));
    }
    for it in &info.event_responses {
        let answer = addons::attendance(&it.event_response_message);
        facts.push(added(&it.event_response_message_key, it.timestamp_ms, answer));
    }
    if let Some(it) = info
        .pin_in_chat
        .as_option()
        .filter(|it| it.r#type == Some(wa::pin_in_chat::Type::PIN_FOR_ALL))
    {
        let length = it.message_add_on_context_info.message_add_on_duration_in_secs.unwrap_or(0);
        let until = it.sender_timestamp_ms.unwrap_or(time_ms) / 1000 + i64::from(length);
        facts.push(added(&it.key, it.sender_timestamp_ms, Action::Pin(until)));
    }
    if info.starred == Some(true) {
        facts.push(envelope.addon(Who::Me, 0, Action::Star(true)));
    }
    Some(())
}

/// A row that the phone made itself.
fn stub(envelope: &Envelope, info: &wa::WebMessageInfo) -> Option<Fact> {
    use StubType as Stub;
    let parameters = &info.message_stub_parameters;
    let people = |kind| {
        let ids = parameters.iter().take(Content::MAX_PARTS).filter_map(|id| ChatId::parse(id));
        envelope.notice(kind, ids.collect(), None)
    };
    let valued =
        |kind| envelope.notice(kind, Vec::new(), parameters.first().map(|value| label(value)));
    let missed = |video| envelope.row(content::call(video, CallOutcome::Missed, None)).into();
    let plain = |kind| envelope.row(Content::of(kind));
    Some(match info.message_stub_type? {
        Stub::REVOKE | Stub::ADMIN_REVOKE => {
            NewMessage { deleted: true, ..plain(MessageKind::Text) }.into()
        }
        Stub::CIPHERTEXT => plain(MessageKind::Undecryptable).into(),
        Stub::FUTUREPROOF | Stub::OVERSIZED => plain(MessageKind::Unsupported).into(),
        Stub::VIEWED_ONCE => plain(MessageKind::ViewOnce).into(),
        Stub::CALL_MISSED_VOICE | Stub::CALL_MISSED_GROUP_VOICE => missed(false),
        Stub::CALL_MISSED_VIDEO | Stub::CALL_MISSED_GROUP_VIDEO => missed(true),
        Stub::GROUP_CREATE => valued(ChatEventKind::Created),
        Stub::GROUP_CHANGE_SUBJECT => valued(ChatEventKind::Title),
        Stub::GROUP_CHANGE_DESCRIPTION => valued(ChatEventKind::Description),
        Stub::CHANGE_EPHEMERAL_SETTING => valued(ChatEventKind::Timer),
        Stub::GROUP_PARTICIPANT_ADD | Stub::GROUP_PARTICIPANT_INVITE => {
            people(ChatEventKind::Added)
        }
        Stub::GROUP_PARTICIPANT_REMOVE | Stub::GROUP_PARTICIPANT_LEAVE => {
            people(ChatEventKind::Removed)
        }
        Stub::GROUP_PARTICIPANT_PROMOTE => people(ChatEventKind::Promoted),
        Stub::GROUP_PARTICIPANT_DEMOTE => people(ChatEventKind::Demoted),
        // The banner at the top of every chat.
        Stub::UNKNOWN | Stub::E2E_ENCRYPTED => return None,
        other => envelope.notice(
            ChatEventKind::Other,
            Vec::new(),
            Some(format!("{other:?}").to_lowercase()),
        ),
    })
}

fn call(record: &wa::CallLogRecord, own: &[ChatId]) -> Option<Fact> {
    let caller = parse(record.call_creator_jid.as_ref());
    // Phones do not agree on which way `is_incoming` points.
    let is_incoming = match &caller {
        Some(caller) => !own.contains(caller),
        None => record.is_incoming == Some(true),
    };
    let called = || {
        record
            .participants
            .iter()
            .filter_map(|it| parse(it.user_jid.as_ref()))
            .find(|id| Some(id) != caller.as_ref())
    };
    let chat = parse(record.group_jid.as_ref())
        .or_else(|| if is_incoming { caller.clone() } else { called() })?;
    let outcome = match record.call_result {
        Some(CallResult::CONNECTED | CallResult::ACCEPTEDELSEWHERE | CallResult::ONGOING) => {
            CallOutcome::Answered
        }
        Some(CallResult::REJECTED) => CallOutcome::Rejected,
        _ => CallOutcome::Missed,
    };
    let seconds = record.duration.and_then(|it| u32::try_from(it).ok()).filter(|&it| it > 0);
    let content = content::call(record.is_video == Some(true), outcome, seconds);
    let id = MessageId::new(record.call_id.as_deref()?);
    let sender = if is_incoming { who(caller) } else { Who::Me };
    Some(NewMessage::new(chat, id, sender, record.start_time?, content).into())
}
