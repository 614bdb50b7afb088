//! Puts into words what a message holds beside its text.

use wa_common::error::shorten;
use wa_proto::Named;
use wa_proto::v1::{
    Attachment, CalendarEvent, CallOutcome, ChatEvent, ChatEventKind, Message, MessageKind,
};

const QUOTE_CHARS: usize = 120;

/// The whole message, if it is WhatsApp's notice rather than something that a person wrote.
pub fn notice(message: &Message) -> Option<String> {
    match (message.kind(), &message.event, &message.call) {
        (_, Some(event), _) => Some(change(&message.sender_name, event)),
        (_, _, Some(call)) => {
            let medium = if call.video { "Video" } else { "Voice" };
            let missed = if call.outcome() == CallOutcome::Missed { ", missed" } else { "" };
            Some(format!("{medium} call from {}{missed}", message.sender_name))
        }
        (MessageKind::Event, ..) => message.text.clone(),
        _ => None,
    }
}

fn change(actor: &str, event: &ChatEvent) -> String {
    let actor = if actor.is_empty() { "Someone" } else { actor };
    let people = event.people.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
    let value = event.value();
    match event.kind() {
        ChatEventKind::Created => format!("{actor} created the group"),
        ChatEventKind::Added if people == actor => format!("{actor} joined"),
        ChatEventKind::Added => format!("{actor} added {people}"),
        ChatEventKind::Removed if people == actor => format!("{actor} left"),
        ChatEventKind::Removed => format!("{actor} removed {people}"),
        ChatEventKind::Promoted => format!("{actor} made {people} an admin"),
        ChatEventKind::Demoted => format!("{actor} dismissed {people} as admin"),
        ChatEventKind::Title => format!("{actor} changed the title to “{value}”"),
        ChatEventKind::Description => format!("{actor} changed the description"),
        ChatEventKind::Timer if value == "0" => format!("{actor} turned disappearing messages off"),
        ChatEventKind::Timer => format!("{actor} turned disappearing messages on"),
        ChatEventKind::Other | ChatEventKind::Unspecified => format!("Notice: {value}"),
    }
}

/// One line for each file, transcript, place, card, answer, button or detail of an event.
pub fn extras(message: &Message) -> Vec<String> {
    let absent = match message.kind() {
        _ if message.deleted => Some("This message was deleted"),
        MessageKind::ViewOnce => Some("View-once message"),
        MessageKind::PhoneOnly => Some("Message that WhatsApp shows on the phone only"),
        MessageKind::Undecryptable => Some("This message could not be decrypted"),
        MessageKind::Unsupported => Some("Message of a kind that only the phone shows"),
        _ => None,
    };
    let place = message.location.iter().map(|place| {
        let position = format!("{:.5}, {:.5}", place.latitude, place.longitude);
        labelled("Location", [place.name.clone(), place.address.clone(), Some(position)])
    });
    let cards = message.contacts.iter().map(|card| format!("Contact: {}", card.name));
    let answers = message.poll.iter().flat_map(|poll| &poll.options);
    let answers = answers.map(|answer| format!("Poll option: {} ({})", answer.name, answer.votes));
    let buttons = message.buttons.iter();
    let buttons = buttons.map(|it| labelled("Button", [Some(it.text.clone()), it.value.clone()]));
    let files = absent.map(String::from).into_iter().chain(message.attachments.iter().map(file));
    let heard = message.transcript.iter().map(|transcript| match transcript.text.as_str() {
        "" => "Machine transcript: no speech".to_owned(),
        text => format!("Machine transcript: “{text}”"),
    });
    let event = message.calendar_event.iter().flat_map(invitation);
    files
        .chain(heard)
        .chain(place)
        .chain(cards)
        .chain(answers)
        .chain(buttons)
        .chain(event)
        .collect()
}

fn invitation(event: &CalendarEvent) -> Vec<String> {
    let times = [event.starts_at, event.ends_at].into_iter().flatten();
    let times: Vec<_> = times.map(|it| it.timestamp().strftime("%F %R UTC").to_string()).collect();
    let when = (!times.is_empty()).then(|| times.join(" to "));
    let label = if event.cancelled { "Cancelled event" } else { "Event" };
    let mut lines = vec![labelled(label, [when, event.place.clone(), event.call_link.clone()])];
    lines.extend(event.description.clone());
    for (answer, people) in
        [("Going", &event.going), ("Maybe", &event.maybe), ("Not going", &event.not_going)]
    {
        let names: Vec<_> = people.iter().map(|person| person.name.as_str()).collect();
        if !names.is_empty() {
            lines.push(format!("{answer}: {}", names.join(", ")));
        }
    }
    lines
}

pub fn file(file: &Attachment) -> String {
    let kind = match file.kind() {
        MessageKind::Image => "Photo",
        MessageKind::Video => "Video",
        MessageKind::Audio => "Audio",
        MessageKind::Voice => "Voice message",
        MessageKind::Sticker => "Sticker",
        _ => "Document",
    };
    let length = file.duration_seconds.map(|all| format!("{}:{:02}", all / 60, all % 60));
    let size = file.size.map(|bytes| match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    });
    labelled(kind, [file.filename.clone(), length, size])
}

fn labelled<const N: usize>(label: &str, details: [Option<String>; N]) -> String {
    let details: Vec<_> = details.into_iter().flatten().collect();
    if details.is_empty() { label.to_owned() } else { format!("{label}: {}", details.join(" · ")) }
}

/// The start of a message, on one line.
pub fn gist(message: &Message) -> String {
    let text =
        message.shown_text().map(str::to_owned).or_else(|| extras(message).into_iter().next());
    let text = text.unwrap_or_else(|| message.kind().name().to_owned());
    shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), QUOTE_CHARS)
}

/// Such as "forwarded" and "edited".
pub fn remarks(message: &Message) -> impl Iterator<Item = &'static str> {
    let edited = message.edited_at.is_some();
    [("forwarded", message.forwarded), ("edited", edited), ("starred", message.starred)]
        .into_iter()
        .filter_map(|(remark, applies)| applies.then_some(remark))
}
