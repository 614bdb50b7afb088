//! The rows of `ChatStorage.sqlite` that the phone made itself.

use wa_proto::v1::{CallOutcome, ChatEventKind};
use wad_archive::facts::Who;
use wad_archive::ids::ChatId;

use crate::{Found, Message};

/// `member` is the one whom the row names.
pub fn of_group(
    mut message: Message,
    event: i64,
    member: Option<ChatId>,
    text: Option<&str>,
) -> Found {
    let other = |name| (ChatEventKind::Other, Some(name));
    let title = text.and_then(title_in);
    let (kind, value) = match event {
        1 | 56 => (ChatEventKind::Title, title.as_deref().or(text)),
        2 | 15 | 23 | 50 => (ChatEventKind::Added, None),
        3 | 7 => (ChatEventKind::Removed, None),
        12 => (ChatEventKind::Created, title.as_deref().or(text)),
        17 | 22 => (ChatEventKind::Description, None),
        26 => (ChatEventKind::Timer, text.or(Some("0"))),
        4 | 5 => other("group_change_icon"),
        9 => other("group_participant_change_number"),
        10 => other("group_participant_promote"),
        11 => other("group_participant_demote"),
        18 | 19 => other("group_change_restrict"),
        20 | 21 => other("group_change_announce"),
        _ => return Found::Unreadable(format!("group notice {event}")),
    };
    let mut actor = member.clone();
    let mut people = Vec::new();
    if matches!(kind, ChatEventKind::Added | ChatEventKind::Removed) {
        // The text is `actor;one,another`, or the actor alone.
        let text = text.unwrap_or_default();
        let (by, whom) = text.split_once(';').unwrap_or((text, ""));
        actor = ChatId::parse(by).or(actor);
        people.extend(whom.split(',').filter_map(ChatId::parse));
        if people.is_empty() {
            people.extend(member);
        }
    }
    message.row.sender = actor.map_or(Who::Unknown, Who::Other);
    message.set_notice(kind, &people, value);
    message.into()
}

pub fn of_chat(mut message: Message, event: i64) -> Found {
    let mut other = |name| message.set_notice(ChatEventKind::Other, &[], Some(name));
    match event {
        // The banner about encryption.
        2 => return Found::Nothing,
        3 | 36 => other("e2e_identity_changed"),
        5 | 6 => other("individual_change_number"),
        1 | 21 | 45 => message.set_call(false, CallOutcome::Missed, None),
        4 | 22 | 46 => message.set_call(true, CallOutcome::Missed, None),
        _ => return Found::Unreadable(format!("notice {event}")),
    }
    message.into()
}

/// Later releases write a title as JSON.
fn title_in(text: &str) -> Option<String> {
    let fields: serde_json::Value = serde_json::from_str(text).ok()?;
    fields["new_subject"].as_str().or(fields["subject"].as_str()).map(str::to_owned)
}
