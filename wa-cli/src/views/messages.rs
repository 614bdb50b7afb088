//! Messages, drawn as a conversation.

use indicatif::HumanBytes;
use wa_proto::Named;
use wa_proto::v1::{
    Attachment, CalendarEvent, Change, ChangeKind, ChatEvent, ChatEventKind, Delivery, Message,
    MessageKind, Poll, Sent, Unread,
};

use super::screen::{Screen, Span, Style, formatted};
use super::text::{one_line, truncate};

/// The width of `18:05  `.
const MARGIN: &str = "       ";
const POLL_BAR_COLUMNS: u64 = 10;

/// A heading starts each run of messages from one chat and day.
pub fn list(screen: &mut Screen, messages: &[Message]) {
    let mut heading = None;
    for message in messages {
        let day = screen.day(message.timestamp.unwrap_or_default().timestamp());
        if heading
            .replace((&message.chat_id, day.clone()))
            .is_none_or(|it| it != (&message.chat_id, day.clone()))
        {
            screen.gap();
            let title = truncate(
                &one_line(&message.chat_title),
                screen.columns().saturating_sub(day.len() + 3),
            );
            screen.line([Style::Bold.on(title), Style::Dim.on(format!(" · {day}"))]);
        }
        let quoted =
            message.reply_to_id.as_ref().and_then(|id| messages.iter().find(|it| it.id == *id));
        entry(screen, message, "", quoted);
    }
}

pub fn one(screen: &mut Screen, message: &Message) {
    list(screen, std::slice::from_ref(message));
}

pub fn inbox(screen: &mut Screen, chats: &[Unread]) {
    for Unread { chat, messages } in chats {
        let chat = chat.clone().unwrap_or_default();
        list(screen, messages);
        let earlier = (chat.unread_count as usize).saturating_sub(messages.len());
        if messages.is_empty() {
            screen.gap();
            screen.line([Style::Bold.on(&chat.title), Style::Dim.on(" · marked as unread")]);
        } else if earlier > 0 {
            detail(screen, Style::Dim.on(format!("and {earlier} earlier unread")));
        }
    }
}

pub fn sent(screen: &mut Screen, sent: &Sent) {
    if let Some(waiting) = &sent.outbox {
        return super::outbox::accepted(screen, waiting, sent.replayed);
    }
    let message = sent.message.clone().unwrap_or_default();
    let verb = if sent.replayed { "Already sent" } else { "Sent" };
    let state = match sent.delivery() {
        Delivery::Delivered => ", and delivered",
        Delivery::Read => ", and read",
        Delivery::Accepted | Delivery::Unspecified => "",
    };
    let to = Some(&message.chat_title)
        .filter(|title| !title.is_empty())
        .map(|title| format!(" to {title}"));
    let count = match sent.earlier_messages.len() {
        0 => String::new(),
        earlier => format!(" {} files", earlier + 1),
    };
    screen.paragraph(
        &[Style::Good.on("✓ ")],
        format!("{verb}{count}{}{state}.", to.unwrap_or_default()),
    );
    screen.paragraph(
        &["  ".into()],
        Style::Dim.on(format!("message {}, operation {}", message.id, sent.operation_id)),
    );
}

/// One line of `watch`.
pub fn change(screen: &mut Screen, change: &Change) {
    let actor =
        change.actor.as_ref().map(|actor| format!(" by {}", actor.name)).unwrap_or_default();
    let what = match change.event() {
        _ if let Some(operation) = &change.operation => {
            format!(" · outbox: {} {}", operation.operation_id, operation.outcome().name())
        }
        ChangeKind::Message => String::new(),
        other => format!(" · {}{actor}", other.name()),
    };
    match &change.message {
        Some(message) => {
            let is_obvious =
                message.chat_title == message.sender_name || message.chat_title.is_empty();
            let chat =
                if is_obvious { String::new() } else { format!(" in {}", message.chat_title) };
            entry(screen, message, &(chat + &what), None);
        }
        None => {
            let chat = change.chat.as_ref().map_or(&change.chat_id, |chat| &chat.title);
            detail(screen, Style::Dim.on(format!("{chat}{what}")));
        }
    }
}

pub fn poll(screen: &mut Screen, poll: &Poll) {
    screen.paragraph(&[], Style::Bold.on(&poll.question));
    votes(screen, poll, "");
}

/// The time, the sender and the id on one line, and what the message holds below.
fn entry(screen: &mut Screen, message: &Message, context: &str, quoted: Option<&Message>) {
    let time =
        formatted("%H:%M  ", &screen.local(message.timestamp.unwrap_or_default().timestamp()));
    let room = screen.columns().saturating_sub(MARGIN.len());
    let sender = sender(message);
    let sender = sender.with(truncate(&one_line(sender.text()), room));
    let mut header = vec![Style::Dim.on(time), sender];
    for part in [context.to_owned(), marks(message), format!("  {}", message.id)] {
        let part = Style::Dim.on(part);
        let used = header.iter().map(Span::width).sum::<usize>();
        header.extend((used + part.width() <= screen.columns()).then_some(part));
    }
    screen.line(header);

    if let Some(id) = &message.reply_to_id {
        let quote =
            quoted.map_or(format!("↪ {id}"), |it| format!("↪ {}: {}", it.sender_name, it.text()));
        detail(screen, Style::Dim.on(truncate(&one_line(&quote), room)));
    }
    for content in contents(message).iter() {
        detail(screen, Style::Warning.on(content));
    }
    if let Some(text) =
        message.shown_text().filter(|text| !text.is_empty() && message.poll.is_none())
    {
        detail(screen, text.into());
    }
    if let Some(transcript) = &message.transcript {
        let words = if transcript.text.is_empty() { "no speech" } else { &transcript.text };
        detail(screen, Style::Dim.on("[machine transcript]"));
        detail(screen, words.into());
    }
    if let Some(event) = &message.calendar_event {
        invitation(screen, event);
    }
    if let Some(poll) = &message.poll {
        votes(screen, poll, MARGIN);
    }
    for button in &message.buttons {
        detail(screen, format!("[ {} ] {}", button.text, button.value()).into());
    }
    if !message.reactions.is_empty() {
        let reactions =
            message.reactions.iter().map(|it| format!("{} {}", it.emoji, it.sender_name));
        detail(screen, Style::Dim.on(reactions.collect::<Vec<_>>().join("  ")));
    }
}

fn invitation(screen: &mut Screen, event: &CalendarEvent) {
    let times = [event.starts_at, event.ends_at].into_iter().flatten();
    let times = times.map(|time| formatted("%a %-d %b %Y, %H:%M", &screen.local(time.timestamp())));
    let when = times.collect::<Vec<_>>().join(" to ");
    let kind = if event.cancelled { "cancelled event" } else { "event" };
    let about = joined([kind, &when, event.place(), event.call_link()]);
    detail(screen, Style::Warning.on(format!("[{about}]")));
    if let Some(description) = &event.description {
        detail(screen, description.into());
    }
    for (answer, people) in
        [("going", &event.going), ("maybe", &event.maybe), ("not going", &event.not_going)]
    {
        let names: Vec<_> = people.iter().map(|person| person.name.as_str()).collect();
        if !names.is_empty() {
            detail(screen, Style::Dim.on(format!("{answer}: {}", names.join(", "))));
        }
    }
}

fn detail(screen: &mut Screen, text: Span) {
    screen.paragraph(&[MARGIN.into()], text);
}

fn sender(message: &Message) -> Span {
    if message.outgoing {
        Style::Good.on("You")
    } else {
        Style::Person(message.sender_id.bytes().fold(0, u8::wrapping_add)).on(&message.sender_name)
    }
}

fn marks(message: &Message) -> String {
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
fn contents(message: &Message) -> Vec<String> {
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

fn votes(screen: &mut Screen, poll: &Poll, margin: &str) {
    let most = poll.options.iter().map(|option| u64::from(option.votes)).max().unwrap_or(0).max(1);
    for option in &poll.options {
        let filled = (u64::from(option.votes) * POLL_BAR_COLUMNS).div_ceil(most) as usize;
        let bar = format!("{:░<1$}", "█".repeat(filled), POLL_BAR_COLUMNS as usize);
        let voters: Vec<_> = option.voters.iter().map(|voter| voter.name.as_str()).collect();
        let lead = [margin.into(), Style::Good.on(bar), format!(" {:>2}  ", option.votes).into()];
        screen.paragraph(&lead, joined([&option.name, &voters.join(", ")]));
    }
}

fn length(seconds: Option<u32>) -> String {
    seconds.map(|seconds| format!("{}:{:02}", seconds / 60, seconds % 60)).unwrap_or_default()
}

fn joined<const N: usize>(parts: [&str; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}
