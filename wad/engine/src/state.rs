//! The state that the account's devices share about chats and messages, read receipts, and typing.

use std::collections::BTreeMap;
use std::time::Duration;

use wa_common::{Error, Reason, Result};
use wad_archive::facts::{Fact, NewAddon, PartyChange, Who};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::Action;
use wad_archive::tables::NOBODY;
use wad_runtime::clock::now_ms;
use whatsapp_rust::ChatStateType;
use whatsapp_rust::schemas::{self, Schema};
use whatsapp_rust::wacore::iq::keepalive::KeepaliveSpec;
use whatsapp_rust::waproto::buffa::MessageField;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::sync_action_value::{
    SyncActionMessage, SyncActionMessageRange,
};

use super::directory::jid;
use super::stored::{Naming, StoredMessage};
use super::{Session, errors};
use crate::Attempt;

/// Changes to one chat.
pub struct StateChange {
    pub chat: ChatId,
    /// The time of its newest row. What comes after the caller asked is not read or deleted.
    pub through: i64,
    /// Its newest message, by which phones find the end of that stretch.
    pub newest: Option<StoredMessage>,
    pub changes: Vec<ChatChange>,
}

pub enum ChatChange {
    /// With the messages that get a read receipt.
    Read(Vec<StoredMessage>),
    Unread,
    /// For so long, or for ever.
    Mute(Option<Duration>),
    Unmute,
    Archive(bool),
    Pin(bool),
    Clear {
        keep_starred: bool,
    },
    Delete,
    Star(Box<StoredMessage>, bool),
    Hide(Box<StoredMessage>),
    /// Whether it is in the list with this id.
    Label(String, bool),
}

#[derive(Clone, Copy)]
pub enum Activity {
    Typing,
    Recording,
    Nothing,
}

/// One entry of the shared state, and what it means to the archive.
struct Mutation {
    schema: &'static Schema,
    index: Vec<String>,
    value: Box<wa::SyncActionValue>,
    fact: Fact,
}

impl StateChange {
    pub async fn apply(&self, attempt: &Attempt) -> Result<()> {
        let session = attempt.session().await?;
        session.require_state_keys().await?;
        let naming = session.naming(&self.chat).await;
        let name = session.name_on_phone(&self.chat).await?;
        for change in &self.changes {
            if let ChatChange::Read(unread) = change {
                session.send_read_receipts(attempt, &self.chat, unread, naming).await?;
            }
            let Mutation { schema, index, value, fact } = self.mutation(change, naming, &name);
            session.mutate(attempt, schema, &index, &value).await?;
            session.record(fact);
        }
        Ok(())
    }

    fn mutation(&self, change: &ChatChange, naming: Naming, name: &str) -> Mutation {
        // The fact has the entry's own time, so that the server's echo of it changes nothing.
        let at_ms = now_ms();
        let through = self.through;
        let mut value =
            Box::new(wa::SyncActionValue { timestamp: Some(at_ms), ..Default::default() });
        let range = self.range(naming, name);
        let mut index = vec![name.to_owned()];
        let flag = |on: bool| u8::from(on).to_string();
        let of_chat = |change| Fact::Party { id: self.chat.clone(), at_ms, change };
        let mut of_message = |message: &StoredMessage, action| {
            let participant = message.participant(naming).unwrap_or_else(|| flag(false));
            index.extend([message.row.id.clone(), flag(message.is_own()), participant]);
            let author = Who::Other(ChatId::stored(&message.author(naming)));
            let author = if message.row.sender == NOBODY { Who::Unknown } else { author };
            let chat = self.chat.clone();
            let target = MessageId::new(&message.row.id);
            Fact::Addon(NewAddon { chat, target, actor: Who::Me, author, at_ms, action, via: None })
        };
        let (schema, fact) = match change {
            ChatChange::Read(_) | ChatChange::Unread => {
                let is_read = matches!(change, ChatChange::Read(_));
                let action = value.mark_chat_as_read_action.get_or_insert_default();
                action.read = Some(is_read);
                action.message_range = range;
                let read = is_read.then_some(PartyChange::ReadThrough(through));
                (
                    &schemas::MARK_CHAT_AS_READ,
                    of_chat(read.unwrap_or(PartyChange::MarkedUnread(true))),
                )
            }
            ChatChange::Mute(length) => {
                let length = length.and_then(|length| i64::try_from(length.as_millis()).ok());
                let end_ms = length.and_then(|length| at_ms.checked_add(length));
                let action = value.mute_action.get_or_insert_default();
                action.muted = Some(true);
                action.mute_end_timestamp = end_ms.or(Some(-1));
                (
                    &schemas::MUTE,
                    of_chat(PartyChange::Muted(end_ms.map_or(i64::MAX, |it| it / 1000))),
                )
            }
            ChatChange::Unmute => {
                value.mute_action.get_or_insert_default().muted = Some(false);
                (&schemas::MUTE, of_chat(PartyChange::Muted(0)))
            }
            &ChatChange::Archive(on) => {
                let action = value.archive_chat_action.get_or_insert_default();
                action.archived = Some(on);
                action.message_range = range;
                (&schemas::ARCHIVE, of_chat(PartyChange::Archived(on)))
            }
            &ChatChange::Pin(on) => {
                value.pin_action.get_or_insert_default().pinned = Some(on);
                (&schemas::PIN, of_chat(PartyChange::Pinned(on)))
            }
            &ChatChange::Clear { keep_starred } => {
                value.clear_chat_action.get_or_insert_default().message_range = range;
                // The last flag of this and the next leaves the files in the phone's gallery.
                index.extend([flag(!keep_starred), flag(false)]);
                (&schemas::CLEAR_CHAT, of_chat(PartyChange::Cleared { through, keep_starred }))
            }
            ChatChange::Delete => {
                value.delete_chat_action.get_or_insert_default().message_range = range;
                index.push(flag(false));
                (&schemas::DELETE_CHAT, of_chat(PartyChange::Deleted { through }))
            }
            ChatChange::Label(id, on) => {
                value.label_association_action.get_or_insert_default().labeled = Some(*on);
                index.insert(0, id.clone());
                (&schemas::LABEL_JID, of_chat(PartyChange::Labelled(id.clone(), *on)))
            }
            ChatChange::Star(message, on) => {
                value.star_action.get_or_insert_default().starred = Some(*on);
                (&schemas::STAR, of_message(message, Action::Star(*on)))
            }
            ChatChange::Hide(message) => {
                let action = value.delete_message_for_me_action.get_or_insert_default();
                action.delete_media = Some(false);
                action.message_timestamp = Some(message.time);
                (&schemas::DELETE_MESSAGE_FOR_ME, of_message(message, Action::Hide(())))
            }
        };
        Mutation { schema, index, value, fact }
    }

    fn range(&self, naming: Naming, name: &str) -> MessageField<SyncActionMessageRange> {
        let entry = |message: &StoredMessage| SyncActionMessage {
            key: MessageField::some(wa::MessageKey {
                remote_jid: Some(name.to_owned()),
                ..message.key(naming)
            }),
            timestamp: Some(message.time),
        };
        MessageField::some(SyncActionMessageRange {
            last_message_timestamp: Some(self.through),
            last_system_message_timestamp: None,
            messages: self.newest.iter().map(entry).collect(),
        })
    }
}

impl Session {
    /// A phone that has not moved its chats to LIDs finds a private one by its number.
    pub(super) async fn name_on_phone(&self, chat: &ChatId) -> Result<String> {
        let naming = if self.client.is_lid_migrated().await { Naming::Lid } else { Naming::Phone };
        let party = self
            .shared
            .wiring
            .archive
            .read(|reader| Ok(reader.party_of(chat)?.map(|party| naming.id_of(&party))))?;
        Ok(party.unwrap_or_else(|| chat.to_string()))
    }

    pub(super) async fn require_state_keys(&self) -> Result<()> {
        let keys = self.client.persistence_manager().backend();
        keys.get_latest_sync_key_id().await.map_err(Error::bug)?.map(drop).ok_or_else(|| {
            let message = "The phone has not yet sent the keys that this change needs, and nothing \
                           was changed. Open WhatsApp on it, and try again in a few minutes.";
            Error::new(Reason::KeysMissing, message)
        })
    }

    pub(super) async fn mutate(
        &self,
        attempt: &Attempt,
        schema: &Schema,
        index: &[String],
        value: &wa::SyncActionValue,
    ) -> Result<()> {
        self.align(schema.collection.as_str().parse().map_err(|_| Error::bug("no collection"))?)
            .await?;
        let index: Vec<_> = index.iter().map(String::as_str).collect();
        self.change(attempt, self.client.send_app_state_action(schema, &index, value)).await
    }

    /// Receipts get no answer. The server's answer to the next request shows that they arrived.
    async fn send_read_receipts(
        &self,
        attempt: &Attempt,
        chat: &ChatId,
        unread: &[StoredMessage],
        naming: Naming,
    ) -> Result<()> {
        if chat.is_person() && !unread.is_empty() {
            self.heed_read_receipt_setting().await?;
        }
        let mut by_author = BTreeMap::<_, Vec<_>>::new();
        for message in unread {
            by_author.entry(message.participant(naming)).or_default().push(message.row.id.as_str());
        }
        for (author, ids) in by_author {
            let author = author.map(|id| jid(&ChatId::stored(&id))).transpose()?;
            let chat = jid(chat)?;
            let sending = async {
                let sent = self.client.mark_as_read(&chat, author.as_ref(), &ids).await;
                sent.map_err(std::io::Error::other)
            };
            self.change(attempt, sending).await?;
        }
        Ok(())
    }

    pub async fn show_activity(&self, attempt: &Attempt, activity: Activity) -> Result<()> {
        let state = match activity {
            Activity::Typing => ChatStateType::Composing,
            Activity::Recording => ChatStateType::Recording,
            Activity::Nothing => ChatStateType::Paused,
        };
        self.change(attempt, self.client.chatstate().send(&jid(&attempt.chat()?.id)?, state))
            .await?;
        // It gets no answer, but the server reads in order, and answers a ping.
        let ping = self.client.execute(KeepaliveSpec::with_timeout(Duration::from_secs(20)));
        let answered = self.change(attempt, ping).await;
        answered.map(drop).map_err(|cause| errors::unknown("WhatsApp fell silent").caused_by(cause))
    }
}
