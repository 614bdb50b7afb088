//! Messages that change another message: edits, deletions, reactions, votes, answers and pins.

use wad_archive::facts::{NewAddon, Sealed, Who};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::{Action, Attendance, Choices, Content};
use whatsapp_rust::features::message_edit::{decrypt_secret_encrypted, extract_secret_encrypted};
use whatsapp_rust::wacore::event::decrypt_event_response_with_secret;
use whatsapp_rust::wacore::poll::{PollVoteCiphertext, decrypt_poll_vote_with_secret};
use whatsapp_rust::waproto::whatsapp::message::event_response_message::EventResponseType;
use whatsapp_rust::waproto::whatsapp::message::pin_in_chat_message;
use whatsapp_rust::waproto::whatsapp::message::protocol_message::Type;
use whatsapp_rust::waproto::{codec, whatsapp as wa};
use whatsapp_rust::{Jid, SecretEncKind};

use super::content;
use super::{Envelope, who};

/// The longest emoji has ten characters.
const MAX_SEALED_BYTES: usize = 512 << 10;
const STANDARD_PIN_SECONDS: u32 = 7 * 24 * 3600;
/// A sender's clock may run ahead by this much. More would let an add-on outrank all later ones.
const CLOCK_SLACK_MS: i64 = 300_000;

pub fn addon(envelope: &Envelope, message: &wa::Message) -> Option<NewAddon> {
    let (key, claimed_ms, action) = parts(message, envelope.time)?;
    let time_ms = envelope.time.saturating_mul(1000);
    let at_ms = claimed_ms
        .filter(|&ms| ms > 0)
        .unwrap_or(time_ms)
        .min(time_ms.saturating_add(CLOCK_SLACK_MS));
    // The key describes the target as the actor sees it.
    let author = match (&key.participant, &envelope.sender) {
        _ if key.from_me == Some(true) => envelope.sender.clone(),
        (Some(author), _) => who(ChatId::parse(author)),
        (None, Who::Me) if envelope.chat.is_person() => Who::Other(envelope.chat.clone()),
        (None, _) if envelope.chat.is_person() => Who::Me,
        (None, _) => Who::Unknown,
    };
    let target = MessageId::new(key.id.as_deref()?);
    Some(NewAddon {
        chat: envelope.chat.clone(),
        target,
        actor: envelope.sender.clone(),
        author,
        at_ms,
        action,
        via: Some(envelope.id.clone()),
    })
}

fn parts(message: &wa::Message, time: i64) -> Option<(&wa::MessageKey, Option<i64>, Action)> {
    let sealed =
        || Some(codec::message_to_vec(message)).filter(|raw| raw.len() <= MAX_SEALED_BYTES);
    if let Some(it) = message.protocol_message.as_option() {
        let action = match it.r#type? {
            Type::REVOKE if it.key.from_me == Some(true) => Action::Revoke(()),
            Type::REVOKE => Action::RevokeAsAdmin(()),
            Type::MESSAGE_EDIT => edit(&it.edited_message)?,
            _ => return None,
        };
        Some((&it.key, it.timestamp_ms, action))
    } else if let Some(it) = message.reaction_message.as_option() {
        Some((&it.key, it.sender_timestamp_ms, reaction(it.text.as_deref())))
    } else if let Some(it) = message.pin_in_chat_message.as_option() {
        let length =
            message.message_context_info.message_add_on_duration_in_secs.filter(|&it| it > 0);
        let until = time.saturating_add(length.unwrap_or(STANDARD_PIN_SECONDS).into());
        let pins = it.r#type == Some(pin_in_chat_message::Type::PIN_FOR_ALL);
        Some((&it.key, it.sender_timestamp_ms, Action::Pin(if pins { until } else { 0 })))
    } else if let Some(it) = message.poll_update_message.as_option() {
        Some((&it.poll_creation_message_key, it.sender_timestamp_ms, Action::Sealed(sealed()?)))
    } else if let Some(it) = message.enc_event_response_message.as_option() {
        Some((&it.event_creation_message_key, None, Action::Sealed(sealed()?)))
    } else {
        use SecretEncKind::{EncReaction, EventEdit, MessageEdit};
        let it = extract_secret_encrypted(message)?;
        if !matches!(it.kind, MessageEdit | EventEdit | EncReaction) {
            return None;
        }
        Some((it.target_message_key, None, Action::Sealed(sealed()?)))
    }
}

pub fn edit(new: &wa::Message) -> Option<Action> {
    let Content { text, mentions, truncated, calendar_event, .. } =
        content::content(&content::unwrap(new))?;
    Some(Action::Edit(Box::new(Content {
        text,
        mentions,
        truncated,
        calendar_event,
        ..Content::default()
    })))
}

pub fn reaction(emoji: Option<&str>) -> Action {
    Action::react(emoji.unwrap_or_default())
}

pub fn vote(mut hashes: Vec<Vec<u8>>) -> Action {
    hashes.retain(|hash| hash.len() == 32);
    hashes.truncate(Content::MAX_PARTS);
    Action::Vote(Choices { hashes })
}

pub fn attendance(answer: &wa::message::EventResponseMessage) -> Action {
    let attendance = match answer.response {
        Some(EventResponseType::GOING) => Some(Attendance::Going),
        Some(EventResponseType::NOT_GOING) => Some(Attendance::NotGoing),
        Some(EventResponseType::MAYBE) => Some(Attendance::Maybe),
        _ => None,
    };
    Action::Vote(Choices { hashes: attendance.map(Attendance::choice).into_iter().collect() })
}

pub fn unseal(sealed: &Sealed<'_>) -> Option<Action> {
    let message = codec::message_decode(sealed.bytes).ok()?;
    let mut pairs = sealed
        .author_ids
        .iter()
        .flat_map(|author| sealed.actor_ids.iter().map(move |actor| (author, actor)));
    pairs.find_map(|(author, actor)| open(&message, sealed, author.as_str(), actor.as_str()))
}

fn open(message: &wa::Message, sealed: &Sealed<'_>, author: &str, actor: &str) -> Option<Action> {
    if let Some(it) = message.poll_update_message.vote.as_option() {
        let cipher = PollVoteCiphertext {
            enc_payload: it.enc_payload.as_deref()?,
            enc_iv: it.enc_iv.as_deref()?,
        };
        return decrypt_poll_vote_with_secret(cipher, sealed.secret, sealed.target, author, actor)
            .ok()
            .map(vote);
    }
    if let Some(it) = message.enc_event_response_message.as_option() {
        let payload = it.enc_payload.as_deref()?;
        let iv = it.enc_iv.as_deref()?;
        let answer = decrypt_event_response_with_secret(
            payload,
            iv,
            sealed.secret,
            sealed.target,
            author,
            actor,
        );
        return Some(attendance(&answer.ok()?));
    }
    let it = extract_secret_encrypted(message)?;
    let (author, actor): (Jid, Jid) = (author.parse().ok()?, actor.parse().ok()?);
    let plain = decrypt_secret_encrypted(
        it.enc_payload,
        it.enc_iv,
        sealed.secret,
        it.kind,
        sealed.target,
        &author,
        &actor,
    );
    let plain = plain.ok()?;
    match it.kind {
        SecretEncKind::EncReaction => Some(reaction(plain.reaction_message.text.as_deref())),
        SecretEncKind::EventEdit if plain.event_message.is_set() => edit(&plain),
        _ => edit(content::unwrap(&plain).message.protocol_message.edited_message.as_option()?),
    }
}
