//! Short wordings about a message, for the lists and for the full-screen client.

use indicatif::HumanBytes;
use wa_proto::Named;
use wa_proto::v1::{Attachment, ChatEvent, ChatEventKind, Delivery, Message, MessageKind, Snippet};

/// Among 10,000 messages, one such ending in 1,700 is not unique. The daemon then lists those that fit.
const SHORT_ID_CHARS: usize = 6;

/// The ending that commands take in the place of the id.
pub fn short_id(id: &str) -> &str {
    let ending = id.char_indices().nth_back(SHORT_ID_CHARS - 1).map(|(start, _)| &id[start..]);
    ending.filter(|ending| !ending.starts_with('-')).unwrap_or(id)
}

/// What a reply answers.
pub fn quote(message: &Message) -> Option<String> {
    let id = message.reply_to_id.as_ref()?;
    Some(match &message.quoted {
        Some(quoted) => format!("↪ {}", snippet(quoted, true)),
        None => format!("↪ {}, which is not in the archive", short_id(id)),
    })
}

pub fn snippet(snippet: &Snippet, names_sender: bool) -> String {
    let content = match (snippet.kind(), snippet.text()) {
        _ if snippet.deleted => "[deleted]".to_owned(),
        (MessageKind::Text, text) => text.to_owned(),
        (MessageKind::Event, _) => return "[notice]".to_owned(),
        (kind, text) => format!("[{}] {text}", kind.name().replace('_', " ")).trim_end().to_owned(),
    };
    if snippet.outgoing {
        format!("You: {content}")
    } else if names_sender && !snippet.sender_name.is_empty() {
        format!("{}: {content}", snippet.sender_name)
    } else {
        content
    }
}

pub fn marks(message: &Message) -> String {
    let marks = [
        (message.forwarded, "forwarded"),
        (message.edited_at.is_some(), "edited"),
        (message.starred, "starred"),
        (message.pinned, "pinned"),
        (message.delivery() == Delivery::Accepted, "✓"),
        (message.delivery() == Delivery::Delivered, "✓✓"),
        (message.delivery() == Delivery::Read, "✓✓ read"),
    ];
    marks.iter().filter(|(holds, _)| *holds).flat_map(|(_, mark)| [" · ", mark]).collect()
}

/// What a message holds beside its text, each in brackets.
pub fn contents(message: &Message) -> Vec<String> {
    let mut contents: Vec<_> = message.attachments.iter().map(attachment).collect();
    contents.extend(message.location.iter().map(|place| {
        let position = format!("{:.5}, {:.5}", place.latitude, place.longitude);
        joined(["location", place.name(), place.address(), &position])
    }));
    contents.extend(message.contacts.iter().map(|card| joined(["contact", &card.name])));
    contents.extend(message.poll.iter().map(|poll| joined(["poll", &poll.question])));
    contents.extend(message.event.iter().map(event));
    contents.extend(message.call.iter().map(|call| {
        let kind = if call.video { "video call" } else { "voice call" };
        joined([kind, call.outcome().name(), &length(call.duration_seconds)])
    }));
    let remark = match message.kind() {
        _ if message.deleted => "deleted",
        MessageKind::ViewOnce => "view once; it opens on the phone only",
        MessageKind::PhoneOnly => "WhatsApp shows it on the phone only",
        MessageKind::Undecryptable => "not decrypted yet; the sender was asked again",
        MessageKind::Unsupported => "a kind of message that only the phone can show",
        _ => "",
    };
    contents.extend((!remark.is_empty()).then(|| remark.to_owned()));
    contents.into_iter().map(|content| format!("[{content}]")).collect()
}

fn attachment(file: &Attachment) -> String {
    let size = file.size.map(|size| HumanBytes(size).to_string()).unwrap_or_default();
    joined([file.kind().name(), file.filename(), &length(file.duration_seconds), &size])
}

fn event(event: &ChatEvent) -> String {
    let people: Vec<_> = event.people.iter().map(|person| person.name.as_str()).collect();
    let people = people.join(", ");
    let value = event.value();
    match event.kind() {
        ChatEventKind::Created => joined(["created the group", value]),
        ChatEventKind::Added => format!("added {people}"),
        ChatEventKind::Removed => format!("removed {people}"),
        ChatEventKind::Promoted => format!("made admin: {people}"),
        ChatEventKind::Demoted => format!("no longer admin: {people}"),
        ChatEventKind::Title => format!("new title: {value}"),
        ChatEventKind::Description => format!("new description: {value}"),
        ChatEventKind::Timer => match value.parse::<u32>() {
            Ok(0) | Err(_) => "messages no longer disappear".to_owned(),
            Ok(seconds) => format!("messages disappear after {} hours", seconds.div_ceil(3600)),
        },
        ChatEventKind::Other | ChatEventKind::Unspecified => joined(["notice", value, &people]),
    }
}

fn length(seconds: Option<u32>) -> String {
    seconds.map(|seconds| format!("{}:{:02}", seconds / 60, seconds % 60)).unwrap_or_default()
}

pub fn joined<const N: usize>(parts: [&str; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}
