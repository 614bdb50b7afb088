//! Messages, drawn as a conversation.

use wa_proto::Named;
use wa_proto::v1::{CalendarEvent, Change, ChangeKind, Delivery, Message, Poll, Sent, Unread};

use super::phrases::{contents, joined, marks, quote, short_id};
use super::screen::{Screen, Span, Style, formatted};
use super::text::{one_line, truncate};

/// The width of `18:05  `.
pub const MARGIN: &str = "       ";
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
        entry(screen, message, "");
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
        Style::Dim.on(format!(
            "message {}, operation {}",
            short_id(&message.id),
            sent.operation_id
        )),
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
            entry(screen, message, &(chat + &what));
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
fn entry(screen: &mut Screen, message: &Message, context: &str) {
    let time =
        formatted("%H:%M  ", &screen.local(message.timestamp.unwrap_or_default().timestamp()));
    let room = screen.columns().saturating_sub(MARGIN.len());
    let sender = sender(message);
    let sender = sender.with(truncate(&one_line(sender.text()), room));
    let mut header = vec![Style::Dim.on(time), sender];
    for part in [context.to_owned(), marks(message), format!("  {}", short_id(&message.id))] {
        let part = Style::Dim.on(part);
        let used = header.iter().map(Span::width).sum::<usize>();
        header.extend((used + part.width() <= screen.columns()).then_some(part));
    }
    screen.line(header);

    if let Some(quote) = quote(message) {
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
    extras(screen, message);
}

/// What follows a message's text.
pub fn extras(screen: &mut Screen, message: &Message) {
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
