//! Messages that wait, or waited, in the outbox.

use wa_proto::v1::{OutboxMessage, Outcome};
use wa_proto::{Named, Time};

use super::screen::{Screen, Span, Style};
use super::table::{Fit, table};

pub fn accepted(screen: &mut Screen, message: &OutboxMessage, replayed: bool) {
    let title = &message.chat_title;
    let already = if replayed { "Already in the outbox. " } else { "" };
    let verdict = match (message.state(), message.send_at) {
        (Outcome::Draft, _) => format!("The draft for {title} waits for the owner's yes."),
        (_, Some(time)) => format!("Scheduled for {title} at {}.", screen.when(time.timestamp())),
        (_, None) => format!("Queued for {title}."),
    };
    screen.paragraph(&[Style::Dim.on("… ")], format!("{already}{verdict}"));
    let mut details = format!("operation {}", message.operation_id);
    if let Some(time) = message.expires_at {
        details += &format!(", expires {}", screen.when(time.timestamp()));
    }
    screen.paragraph(&["  ".into()], Style::Dim.on(details));
}

pub fn one(screen: &mut Screen, message: &OutboxMessage) {
    let more = message.more_filenames.iter().map(|name| format!("; {name}")).collect::<String>();
    let file = message
        .filename
        .as_ref()
        .map(|name| format!("{name}, {} bytes{more}", message.file_size()));
    let expires_at = match message.state() {
        Outcome::Draft | Outcome::Queued => message.expires_at,
        _ => None,
    };
    let pairs = [
        ("operation", message.operation_id.clone()),
        ("state", state(message).text().to_owned()),
        ("reason", message.reason().to_owned()),
        ("to", format!("{} ({})", message.chat_title, message.chat_id)),
        ("grant", message.grant().to_owned()),
        ("scheduled for", when(screen, message.send_at)),
        ("expires", when(screen, expires_at)),
        ("in reply to", message.reply_to_id().to_owned()),
        ("file", file.unwrap_or_default()),
        ("place", message.location().to_owned()),
        ("cards", message.contacts.join(", ")),
    ];
    let set = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    let pairs: Vec<_> = set.map(|(name, value)| (Style::Dim.on(name), value.into())).collect();
    screen.pairs(0, &pairs);
    if let Some(text) = &message.text {
        screen.gap();
        screen.paragraph(&[Style::Dim.on("│ ")], text);
    }
}

pub fn list(screen: &mut Screen, messages: &[OutboxMessage]) {
    let row = |message: &OutboxMessage| {
        let gist =
            [&message.text, &message.filename, &message.location].into_iter().flatten().next();
        vec![
            (&message.operation_id).into(),
            state(message),
            (&message.chat_title).into(),
            when(screen, message.send_at).into(),
            gist.cloned().unwrap_or_else(|| message.contacts.join(", ")).into(),
            Style::Dim.on(message.reason()),
        ]
    };
    let rows: Vec<_> = messages.iter().map(row).collect();
    let columns = [
        ("ID", Fit::Whole),
        ("STATE", Fit::Whole),
        ("TO", Fit::Text),
        ("SCHEDULED", Fit::Whole),
        ("MESSAGE", Fit::Text),
        ("REASON", Fit::Whole),
    ];
    table(screen, &columns, &rows);
}

fn state(message: &OutboxMessage) -> Span {
    let style = match message.state() {
        Outcome::Sent => Style::Good,
        Outcome::Draft => Style::Bold,
        Outcome::Failed | Outcome::Refused | Outcome::Expired | Outcome::OutcomeUnknown => {
            Style::Bad
        }
        _ => Style::Plain,
    };
    style.on(message.state().name())
}

fn when(screen: &Screen, time: Option<Time>) -> String {
    time.map(|time| screen.when(time.timestamp())).unwrap_or_default()
}
