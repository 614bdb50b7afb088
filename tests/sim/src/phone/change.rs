//! What the owner can change on the phone, and the app-state mutation for each.

use whatsapp_rust::schemas::{self, Schema};

use crate::stanza::now;
use crate::wa::sync_action_value as action;
use crate::wa::syncd_mutation::SyncdOperation;
use crate::{ACCOUNT, Chat, MessageField, Person, Post, wa};

/// A change on the phone that reaches linked devices as an app-state patch. Those that cover a
/// chat's messages cover the ones up to now.
#[derive(Clone, Copy, Debug)]
pub enum PhoneChange<'a> {
    PushName(&'a str),
    /// Saves the person in the address book under this name.
    Contact(Person, &'a str),
    /// The same on an older phone, which knows the person only by number.
    ContactByNumber(Person, &'a str),
    /// The same for a person whose number the phone does not know.
    ContactByLid(Person, &'a str),
    DeleteContact(Person),
    /// Turns "Keep chats archived" off, or on again.
    MessagesUnarchive(bool),
    /// Mutes until this time, in seconds since the epoch, or for ever.
    Mute(Chat, Option<i64>),
    Unmute(Chat),
    Archive(Chat, bool),
    Pin(Chat, bool),
    /// Marks the chat as read, or as unread.
    Read(Chat, bool),
    Clear(Chat),
    DeleteChat(Chat),
    Star(&'a Post, bool),
    DeleteForMe(&'a Post),
    /// Makes or renames the list with this id.
    Label(&'a str, &'a str),
    DeleteLabel(&'a str),
    /// Puts a chat into a list, or takes it out.
    Labelled(&'a str, Chat, bool),
}

pub struct Mutation {
    pub operation: SyncdOperation,
    pub schema: &'static Schema,
    /// The index, after the schema's name.
    pub arguments: Vec<String>,
    pub value: wa::SyncActionValue,
}

impl PhoneChange<'_> {
    pub(crate) fn mutation(self) -> Mutation {
        let timestamp = Some(whatsapp_rust::wacore::time::now_millis());
        let mut value = wa::SyncActionValue { timestamp, ..Default::default() };
        let message_range = MessageField::some(action::SyncActionMessageRange {
            last_message_timestamp: Some(now()),
            ..Default::default()
        });
        let (schema, arguments) = match self {
            Self::PushName(name) => {
                value.push_name_setting.get_or_insert_default().name = Some(name.to_owned());
                (&schemas::SETTING_PUSH_NAME, vec![])
            }
            Self::Contact(person, name) => {
                value.contact_action = MessageField::some(action::ContactAction {
                    full_name: Some(name.to_owned()),
                    first_name: name.split(' ').next().map(str::to_owned),
                    lid_jid: Some(person.id()),
                    ..Default::default()
                });
                (&schemas::CONTACT, vec![person.pn().to_string()])
            }
            Self::ContactByNumber(person, name) => {
                value.contact_action.get_or_insert_default().full_name = Some(name.to_owned());
                (&schemas::CONTACT, vec![person.pn().to_string()])
            }
            Self::ContactByLid(person, name) => {
                value.lid_contact_action.get_or_insert_default().full_name = Some(name.to_owned());
                (&schemas::LID_CONTACT, vec![person.id()])
            }
            Self::DeleteContact(person) => (&schemas::CONTACT, vec![person.pn().to_string()]),
            Self::MessagesUnarchive(on) => {
                value.unarchive_chats_setting.get_or_insert_default().unarchive_chats = Some(on);
                (&schemas::UNARCHIVE_CHATS_SETTING, vec![])
            }
            Self::Mute(chat, until) => {
                let mute = value.mute_action.get_or_insert_default();
                mute.muted = Some(true);
                mute.mute_end_timestamp = Some(until.map_or(-1, |time| time.saturating_mul(1000)));
                (&schemas::MUTE, vec![chat.id()])
            }
            Self::Unmute(chat) => {
                value.mute_action.get_or_insert_default().muted = Some(false);
                (&schemas::MUTE, vec![chat.id()])
            }
            Self::Archive(chat, archived) => {
                let archive = action::ArchiveChatAction { archived: Some(archived), message_range };
                value.archive_chat_action = MessageField::some(archive);
                (&schemas::ARCHIVE, vec![chat.id()])
            }
            Self::Pin(chat, pinned) => {
                value.pin_action.get_or_insert_default().pinned = Some(pinned);
                (&schemas::PIN, vec![chat.id()])
            }
            Self::Read(chat, read) => {
                let read = action::MarkChatAsReadAction { read: Some(read), message_range };
                value.mark_chat_as_read_action = MessageField::some(read);
                (&schemas::MARK_CHAT_AS_READ, vec![chat.id()])
            }
            Self::Clear(chat) => {
                value.clear_chat_action.get_or_insert_default().message_range = message_range;
                // The flags say that starred messages go too, and that media files stay.
                (&schemas::CLEAR_CHAT, vec![chat.id(), "1".into(), "0".into()])
            }
            Self::DeleteChat(chat) => {
                value.delete_chat_action.get_or_insert_default().message_range = message_range;
                (&schemas::DELETE_CHAT, vec![chat.id(), "1".into()])
            }
            Self::Star(post, starred) => {
                value.star_action.get_or_insert_default().starred = Some(starred);
                (&schemas::STAR, message_index(post))
            }
            Self::DeleteForMe(post) => {
                let delete = value.delete_message_for_me_action.get_or_insert_default();
                delete.delete_media = Some(false);
                delete.message_timestamp = Some(post.time);
                (&schemas::DELETE_MESSAGE_FOR_ME, message_index(post))
            }
            Self::Label(id, name) => {
                value.label_edit_action.get_or_insert_default().name = Some(name.to_owned());
                (&schemas::LABEL_EDIT, vec![id.to_owned()])
            }
            Self::DeleteLabel(id) => {
                value.label_edit_action.get_or_insert_default().deleted = Some(true);
                (&schemas::LABEL_EDIT, vec![id.to_owned()])
            }
            Self::Labelled(id, chat, labeled) => {
                value.label_association_action.get_or_insert_default().labeled = Some(labeled);
                (&schemas::LABEL_JID, vec![id.to_owned(), chat.id()])
            }
        };
        let operation = match self {
            Self::DeleteContact(_) => SyncdOperation::REMOVE,
            _ => SyncdOperation::SET,
        };
        Mutation { operation, schema, arguments, value }
    }
}

fn message_index(post: &Post) -> Vec<String> {
    vec![
        post.chat.jid(post.addressing).to_string(),
        post.id.clone(),
        u8::from(post.from == ACCOUNT).to_string(),
        post.key(ACCOUNT).participant.unwrap_or_else(|| "0".into()),
    ]
}
