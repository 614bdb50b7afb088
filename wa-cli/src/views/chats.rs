//! The list of chats.

use std::collections::HashMap;

use wa_proto::Named;
use wa_proto::v1::{Chat, ChatKind};

use super::phrases::snippet;
use super::screen::{Screen, Style};
use super::table::{Fit, table};

pub fn list(screen: &mut Screen, chats: &[Chat]) {
    let mut titles = HashMap::<&str, usize>::new();
    for chat in chats {
        *titles.entry(&chat.title).or_default() += 1;
    }
    let row = |chat: &Chat| {
        let unread = match chat.unread_count {
            0 if chat.marked_unread => "•".to_owned(),
            0 => String::new(),
            count => count.to_string(),
        };
        let states = [(chat.pinned, "pinned"), (chat.muted, "muted"), (chat.archived, "archived")];
        let states = states.iter().filter(|(holds, _)| *holds).map(|(_, name)| *name);
        let states: Vec<_> = states.chain(chat.labels.iter().map(String::as_str)).collect();
        let kind = if chat.is_community() { "community" } else { chat.kind().name() };
        let is_group = chat.kind() == ChatKind::Group;
        let last = chat.last_message.as_ref().map(|last| snippet(last, is_group));
        vec![
            if unread.is_empty() { Style::Plain } else { Style::Bold }.on(&chat.title),
            // Only where the title does not tell it from another.
            Style::Dim.on(if titles[chat.title.as_str()] > 1 { &chat.id } else { "" }),
            Style::Good.on(unread),
            chat.last_message_at
                .map(|time| screen.when(time.timestamp()))
                .unwrap_or_default()
                .into(),
            Style::Dim.on(last.unwrap_or_default()),
            kind.into(),
            states.join(", ").into(),
        ]
    };
    let rows: Vec<_> = chats.iter().map(row).collect();
    let columns = [
        ("CHAT", Fit::Text),
        ("ID", Fit::Whole),
        ("UNREAD", Fit::Number),
        ("LAST", Fit::Whole),
        ("MESSAGE", Fit::Text),
        ("KIND", Fit::Whole),
        ("STATE", Fit::Whole),
    ];
    table(screen, &columns, &rows);
}
