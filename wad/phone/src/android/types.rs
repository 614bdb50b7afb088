//! What Android's numbers mean, in both schemas.

use wa_proto::v1::{ChatEventKind, Delivery, MessageKind};
use wad_archive::facts::Who;
use wad_archive::ids::ChatId;

use crate::{Found, Message};

pub const NOTICE: i64 = 7;
pub const MISSED_CALL: i64 = 10;
pub const TIMER: i64 = 36;
pub const LIVE_LOCATION: i64 = 16;
/// The `status` of a notice in the older schema.
pub const NOTICE_STATUS: i64 = 6;
/// The `key_id` of the row that each table of messages starts with.
pub const FIRST_ROW: &str = "-1";

pub fn is_deleted(message_type: i64) -> bool {
    matches!(message_type, 15 | 64)
}

/// An album only ties its photos together, and the log has each call.
pub fn is_plumbing(message_type: i64) -> bool {
    matches!(message_type, 90 | 99 | 116)
}

/// `origin` tells a voice note from other audio.
pub fn kind(message_type: i64, origin: Option<i64>) -> MessageKind {
    match message_type {
        // The last three answer a business's buttons.
        0 | 15 | 64 | 32 | 46 | 49 => MessageKind::Text,
        1 => MessageKind::Image,
        2 if origin == Some(1) => MessageKind::Voice,
        2 => MessageKind::Audio,
        3 | 13 | 81 => MessageKind::Video,
        4 | 14 => MessageKind::Contact,
        5 | LIVE_LOCATION => MessageKind::Location,
        NOTICE | TIMER => MessageKind::Event,
        8 | MISSED_CALL => MessageKind::Call,
        9 => MessageKind::Document,
        11 => MessageKind::Undecryptable,
        20 => MessageKind::Sticker,
        25..=28 | 45 | 55 | 57 => MessageKind::Business,
        42 | 43 | 82 => MessageKind::ViewOnce,
        66 | 106 => MessageKind::Poll,
        _ => MessageKind::Unsupported,
    }
}

/// Any other status has no word from the server.
pub fn delivery(status: Option<i64>) -> Delivery {
    match status {
        Some(4) => Delivery::Accepted,
        Some(5) => Delivery::Delivered,
        Some(8 | 13) => Delivery::Read,
        _ => Delivery::Unspecified,
    }
}

/// Makes `message` the notice of this action. Where nobody is named, it is about its sender.
pub fn notice(
    mut message: Message,
    action: i64,
    mut people: Vec<ChatId>,
    text: Option<&str>,
) -> Found {
    // The names of the others are those that the phone's history gives them.
    let other = |name| (ChatEventKind::Other, Some(name));
    let (kind, value) = match action {
        1 => (ChatEventKind::Title, text),
        4 | 12 | 20 | 52 | 79 => (ChatEventKind::Added, None),
        5 | 7 | 13 | 14 => (ChatEventKind::Removed, None),
        11 => (ChatEventKind::Created, text),
        27 => (ChatEventKind::Description, text),
        6 => other("group_change_icon"),
        10 => other("group_participant_change_number"),
        15 => other("group_participant_promote"),
        16 => other("group_participant_demote"),
        18 | 57 => other("e2e_identity_changed"),
        21 => other("group_change_invite_link"),
        28 => other("individual_change_number"),
        29 | 30 => other("group_change_restrict"),
        31 | 32 => other("group_change_announce"),
        56 | 59 => other("change_ephemeral_setting"),
        // The banner about encryption, and one that is shown nowhere.
        19 | 67 | 60 => return Found::Nothing,
        _ => return Found::Unreadable(format!("notice {action}")),
    };
    if let Who::Other(sender) = &message.row.sender
        && people.is_empty()
        && matches!(action, 4 | 5 | 13 | 20 | 52 | 79)
    {
        people.push(sender.clone());
    }
    message.set_notice(kind, &people, value);
    message.into()
}

/// A group's notice is marked as the account's own, whoever acted.
pub fn actor(named: Option<ChatId>) -> Who {
    named.map_or(Who::Unknown, Who::Other)
}
