//! What a message shows.

use wa_proto::v1::{CallOutcome, MessageKind};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::{CalendarEvent, Call, Content, Labelled, Location};
use whatsapp_rust::waproto::whatsapp::message::call_log_message;
use whatsapp_rust::waproto::{codec, whatsapp as wa};

use super::files::Attached;
use super::{business, label};

pub const MAX_RAW_BYTES: usize = 1 << 20;

/// A message without its wrappers.
pub struct Inner<'a> {
    pub message: &'a wa::Message,
    pub association: Option<&'a wa::MessageAssociation>,
    /// The id of the post that it comments on.
    comments_on: Option<&'a str>,
    secret: Option<&'a [u8]>,
    view_once: bool,
}

/// The first of these fields that is set.
macro_rules! first_of {
    ($message:expr, $then:expr, $($field:ident)*) => {
        None$(.or_else(|| $message.$field.as_option().and_then($then)))*
    };
}

pub fn unwrap(message: &wa::Message) -> Inner<'_> {
    let mut inner =
        Inner { message, association: None, comments_on: None, secret: None, view_once: false };
    loop {
        let outer = inner.message;
        let about = &outer.message_context_info;
        inner.secret = inner.secret.or(about.message_secret.as_deref());
        inner.association = inner.association.or(about.message_association.as_option());
        inner.comments_on =
            inner.comments_on.or(outer.comment_message.target_message_key.id.as_deref());
        let once = first_of!(outer, |it| it.message.as_option(),
            view_once_message view_once_message_v2 view_once_message_v2_extension);
        inner.view_once |= once.is_some();
        let wrapped = once.or(first_of!(outer, |it| it.message.as_option(),
            ephemeral_message document_with_caption_message edited_message device_sent_message
            group_mentioned_message bot_invoke_message lottie_sticker_message associated_child_message
            poll_creation_message_v4 group_status_message group_status_message_v2 question_message
            question_reply_message bot_forwarded_message spoiler_message comment_message));
        match wrapped {
            Some(wrapped) => inner.message = wrapped,
            None => return inner,
        }
    }
}

pub fn context(message: &wa::Message) -> Option<&wa::ContextInfo> {
    first_of!(message, |it| it.context_info.as_option(),
        extended_text_message image_message video_message ptv_message audio_message document_message
        sticker_message location_message live_location_message contact_message contacts_array_message
        poll_creation_message poll_creation_message_v2 poll_creation_message_v3 poll_creation_message_v5
        poll_creation_message_v6 template_message buttons_message list_message interactive_message
        buttons_response_message list_response_message template_button_reply_message
        interactive_response_message group_invite_message event_message rich_response_message)
}

/// `None` for what is only plumbing between devices.
pub fn content(inner: &Inner<'_>) -> Option<Content> {
    let message = inner.message;
    let is_plumbing = message.keep_in_chat_message.is_set()
        || message.album_message.is_set()
        || message.sticker_sync_rmr_message.is_set()
        || message.enc_event_response_message.is_set()
        || message.message_history_bundle.is_set()
        || message.message_history_notice.is_set();
    if is_plumbing {
        return None;
    }
    let shown = text(message).or_else(|| media(message)).or_else(|| structured(message));
    let mut content =
        shown.or_else(|| business::content(message)).unwrap_or_else(|| unsupported(message));
    // Businesses wrap their buttons as view-once, and phones show those like any message.
    let is_once = inner.view_once
        || first_of!(message, |it| it.view_once.filter(|&once| once), image_message video_message audio_message).is_some();
    if is_once && content.kind() != MessageKind::Business {
        return Some(Content::of(MessageKind::ViewOnce));
    }
    content.fit_text();
    if let Some(context) = context(message) {
        content.reply_to = context.stanza_id.as_deref().map(|id| MessageId::new(id).to_string());
        let mentions = context
            .mentioned_jid
            .iter()
            .take(Content::MAX_PARTS)
            .filter_map(|id| ChatId::parse(id));
        content.mentions = mentions.map(|id| id.to_string()).collect();
        content.forwarded = context.is_forwarded == Some(true);
        content.lifetime = context.expiration.filter(|&seconds| seconds > 0);
    }
    content.comment_on(inner.comments_on);
    content.secret = inner.secret.filter(|secret| secret.len() == 32).map(<[u8]>::to_vec);
    if !matches!(content.kind(), MessageKind::Text | MessageKind::Call) {
        content.raw = Some(codec::message_to_vec(message)).filter(|raw| raw.len() <= MAX_RAW_BYTES);
    }
    Some(content)
}

fn with_text(kind: MessageKind, text: Option<&String>) -> Content {
    Content { text: text.cloned(), ..Content::of(kind) }
}

pub fn short(text: Option<&String>) -> Option<String> {
    text.filter(|text| !text.is_empty()).map(|text| label(text))
}

fn text(message: &wa::Message) -> Option<Content> {
    let text = message.conversation.as_ref().filter(|text| !text.is_empty());
    let text = text.or(message.extended_text_message.text.as_ref())?;
    Some(with_text(MessageKind::Text, Some(text)))
}

fn media(message: &wa::Message) -> Option<Content> {
    let attached = Attached::of(message)?;
    let file = Some(Box::new(attached.file()));
    Some(Content { file, ..with_text(attached.kind(), attached.caption()) })
}

fn structured(message: &wa::Message) -> Option<Content> {
    let place = |latitude: Option<f64>, longitude: Option<f64>| {
        // JSON has no way to write what is not a number.
        let finite = |degrees: Option<f64>| degrees.filter(|it| it.is_finite()).unwrap_or(0.0);
        Location { latitude: finite(latitude), longitude: finite(longitude), ..Location::default() }
    };
    let located = |location, text| Content {
        location: Some(Box::new(location)),
        ..with_text(MessageKind::Location, text)
    };
    if let Some(it) = message.location_message.as_option() {
        let name = short(it.name.as_ref());
        let address = short(it.address.as_ref());
        let live = it.is_live == Some(true);
        let location =
            Location { name, address, live, ..place(it.degrees_latitude, it.degrees_longitude) };
        return Some(located(location, it.comment.as_ref()));
    }
    if let Some(it) = message.live_location_message.as_option() {
        let location = Location { live: true, ..place(it.degrees_latitude, it.degrees_longitude) };
        return Some(located(location, it.caption.as_ref()));
    }
    if message.contact_message.is_set() || message.contacts_array_message.is_set() {
        let all = message
            .contact_message
            .as_option()
            .into_iter()
            .chain(&message.contacts_array_message.contacts);
        let mut bytes = 0;
        let cards = all.take(Content::MAX_PARTS).map(|card| {
            bytes += card.vcard.as_ref().map_or(0, String::len);
            let label = short(card.display_name.as_ref()).unwrap_or_default();
            let value = if bytes <= Content::MAX_CARDS_BYTES { card.vcard.clone() } else { None };
            Labelled { label, value }
        });
        return Some(Content { cards: cards.collect(), ..Content::of(MessageKind::Contact) });
    }
    if let Some(it) = message.event_message.as_option() {
        return Some(invitation(it));
    }
    if let Some(it) = message.call_log_messsage.as_option() {
        use call_log_message::CallOutcome as Logged;
        let outcome = match it.call_outcome {
            Some(Logged::CONNECTED | Logged::ACCEPTED_ELSEWHERE | Logged::ONGOING) => {
                CallOutcome::Answered
            }
            Some(Logged::REJECTED) => CallOutcome::Rejected,
            _ => CallOutcome::Missed,
        };
        let seconds = it.duration_secs.and_then(|seconds| seconds.try_into().ok());
        return Some(call(it.is_video == Some(true), outcome, seconds));
    }
    let poll = first_of!(message, Some, poll_creation_message poll_creation_message_v2
        poll_creation_message_v3 poll_creation_message_v5 poll_creation_message_v6)?;
    let options = poll
        .options
        .iter()
        .take(Content::MAX_PARTS)
        .filter_map(|it| short(it.option_name.as_ref()));
    let selectable = poll.selectable_options_count.unwrap_or(0);
    Some(Content {
        options: options.collect(),
        selectable,
        ..with_text(MessageKind::Poll, poll.name.as_ref())
    })
}

fn invitation(event: &wa::message::EventMessage) -> Content {
    let time = |seconds: Option<i64>| u32::try_from(seconds?).ok().filter(|seconds| *seconds > 0);
    let place = [&event.location.name, &event.location.address];
    let place: Vec<_> = place.into_iter().filter_map(|part| short(part.as_ref())).collect();
    let description = event.description.as_ref().filter(|text| !text.is_empty());
    let details = CalendarEvent {
        description: description.map(|text| text.chars().take(Content::MAX_TEXT_CHARS).collect()),
        starts_at: time(event.start_time),
        ends_at: time(event.end_time),
        place: (!place.is_empty()).then(|| place.join(", ")),
        call_link: short(event.join_link.as_ref()),
        cancelled: event.is_canceled == Some(true),
    };
    let named = with_text(MessageKind::CalendarEvent, event.name.as_ref());
    Content { calendar_event: Some(Box::new(details)), ..named }
}

pub fn call(video: bool, outcome: CallOutcome, seconds: Option<u32>) -> Content {
    Content {
        call: Some(Call { video, outcome: outcome.into(), seconds }),
        ..Content::of(MessageKind::Call)
    }
}

/// Keeps what words there are, so that the row can be found.
fn unsupported(message: &wa::Message) -> Content {
    if message.placeholder_message.is_set() {
        return Content::of(MessageKind::PhoneOnly);
    }
    with_text(MessageKind::Unsupported, message.group_invite_message.caption.as_ref())
}
