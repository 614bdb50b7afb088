//! The schema since 2022: a row in `message`, and its parts in tables of their own.

use sha2::{Digest, Sha256};
use wa_common::Result;
use wa_proto::v1::{CallOutcome, ChatEventKind, MessageKind};
use wad_archive::ids::MessageId;
use wad_archive::records::{Action, Choices, Content, Location};

use super::{Jids, MESSAGE, attach, types};
use crate::database::Table;
use crate::message::{author, is_file};
use crate::record::Record;
use crate::{Database, Found, Message, is_status};

const ADDON: &str = "message_add_on_row_id";

pub struct Current<'db> {
    pub messages: Table<'db>,
    pub media: Table<'db>,
    chats: Table<'db>,
    quotes: Table<'db>,
    mentions: Table<'db>,
    forwards: Table<'db>,
    lifetimes: Table<'db>,
    secrets: Table<'db>,
    edits: Table<'db>,
    revokes: Table<'db>,
    locations: Table<'db>,
    cards: Table<'db>,
    templates: Table<'db>,
    polls: Table<'db>,
    options: Table<'db>,
    notices: Table<'db>,
    participants: Table<'db>,
    timers: Table<'db>,
    missed_calls: Table<'db>,
    addons: Table<'db>,
    reactions: Table<'db>,
    votes: Table<'db>,
    choices: Table<'db>,
}

impl<'db> Current<'db> {
    pub fn open(database: &'db Database) -> Result<Self> {
        let part = |name| database.table(name, MESSAGE);
        Ok(Self {
            messages: database.table("message", "chat_row_id")?,
            media: part("message_media")?,
            chats: database.table("chat", "_id")?,
            quotes: part("message_quoted")?,
            mentions: part("message_mentions")?,
            forwards: part("message_forwarded")?,
            lifetimes: part("message_ephemeral")?,
            secrets: part("message_secret")?,
            edits: part("message_edit_info")?,
            revokes: part("message_revoked")?,
            locations: part("message_location")?,
            cards: part("message_vcard")?,
            templates: part("message_template")?,
            polls: part("message_poll")?,
            options: part("message_poll_option")?,
            notices: part("message_system")?,
            participants: part("message_system_chat_participant")?,
            timers: part("message_ephemeral_setting")?,
            missed_calls: part("missed_call_logs")?,
            addons: database.table("message_add_on", "parent_message_row_id")?,
            reactions: database.table("message_add_on_reaction", ADDON)?,
            votes: database.table("message_add_on_poll_vote", ADDON)?,
            choices: database.table("message_add_on_poll_vote_selected_option", ADDON)?,
        })
    }

    pub fn read(&self, record: &Record, jids: &Jids<'_>) -> Result<Found> {
        let row = record.integer("_id");
        let message_type = record.integer("message_type").unwrap_or(0);
        if record.text("key_id") == Some(types::FIRST_ROW) || types::is_plumbing(message_type) {
            return Ok(Found::Nothing);
        }
        let chat = jids.of(&self.chats.one(record.integer("chat_row_id"))?, "jid_row_id")?;
        // An edit or a deletion gives the row its own id.
        let edit = self.edits.one(row)?;
        let revoke = self.revokes.one(row)?;
        let id = edit
            .text("original_key_id")
            .or(revoke.text("revoked_key_id"))
            .or(record.text("key_id"));
        let (Some(chat), Some(id)) = (chat, id) else {
            return Ok(Found::Unreadable("without a chat or an id".to_owned()));
        };
        if is_status(&chat) {
            return Ok(Found::Nothing);
        }
        let named = jids.of(record, "sender_jid_row_id")?;
        let sender = match message_type {
            types::NOTICE => types::actor(named),
            _ => author(&chat, record.is("from_me"), named),
        };
        let time = record.integer("timestamp").unwrap_or(0) / 1000;
        let kind = types::kind(message_type, record.integer("origin"));
        let mut message = Message::new(chat, id, sender, time, kind);

        if message_type == types::NOTICE {
            let action = self.notices.one(row)?.integer("action_type").unwrap_or(0);
            let mut people = Vec::new();
            for participant in self.participants.all(row) {
                people.extend(jids.of(&participant?, "user_jid_row_id")?);
            }
            return Ok(types::notice(message, action, people, record.text("text_data")));
        } else if message_type == types::TIMER {
            let seconds = self.timers.one(row)?.integer("setting_duration").unwrap_or(0);
            message.set_notice(ChatEventKind::Timer, &[], Some(&seconds.to_string()));
        } else if kind == MessageKind::Call {
            let video = self.missed_calls.one(row)?.is("video_call");
            let outcome = if message_type == types::MISSED_CALL {
                CallOutcome::Missed
            } else {
                CallOutcome::Rang
            };
            message.set_call(video, outcome, None);
        } else if types::is_deleted(message_type) {
            message.delete();
        } else {
            message.set_delivery(types::delivery(record.integer("status")));
            self.read_content(&mut message, record, message_type)?;
            self.read_context(&mut message, row, jids)?;
            if let Some(at_ms) =
                edit.integer("sender_timestamp").or(edit.integer("edited_timestamp"))
            {
                message.note_edit(at_ms);
            }
            self.read_addons(&mut message, row, jids)?;
            if record.is("starred") {
                message.star();
            }
        }
        Ok(message.into())
    }

    fn read_content(
        &self,
        message: &mut Message,
        record: &Record,
        message_type: i64,
    ) -> Result<()> {
        let row = record.integer("_id");
        let text = record.text("text_data");
        message.set_text(text);
        match message.content().kind() {
            kind if is_file(kind) => {
                let media = self.media.one(row)?;
                attach(message, &media);
                // A document without a caption has its name for a text.
                let text = text.filter(|text| Some(*text) != media.text("media_name"));
                message.set_text(media.text("media_caption").or(text));
            }
            MessageKind::Location => {
                let place = self.locations.one(row)?;
                message.set_location(Location {
                    latitude: place.real("latitude").unwrap_or(0.0),
                    longitude: place.real("longitude").unwrap_or(0.0),
                    name: place.label("place_name"),
                    address: place.label("place_address"),
                    live: message_type == types::LIVE_LOCATION,
                });
            }
            MessageKind::Contact => {
                for card in self.cards.all(row) {
                    message.add_card(card?.text("vcard").unwrap_or_default());
                }
                // The text is the name on the card.
                if !message.content().cards.is_empty() {
                    message.set_text(None);
                }
            }
            MessageKind::Poll => {
                let selectable = self.polls.one(row)?.positive("selectable_options_count");
                message.content().selectable = selectable.unwrap_or(0);
                for option in self.options.all(row).take(Content::MAX_PARTS) {
                    message.content().options.extend(option?.label("option_name"));
                }
            }
            MessageKind::Business => {
                message.set_text(self.templates.one(row)?.text("content_text_data").or(text));
            }
            MessageKind::ViewOnce => message.set_text(None),
            MessageKind::Unsupported => {
                message.unreadable = Some(format!("message {message_type}"))
            }
            _ => {}
        }
        Ok(())
    }

    fn read_context(&self, message: &mut Message, row: Option<i64>, jids: &Jids<'_>) -> Result<()> {
        let content = message.content();
        let quote = self.quotes.one(row)?;
        content.reply_to = quote.text("key_id").map(|id| MessageId::new(id).to_string());
        content.forwarded = self.forwards.one(row)?.exists();
        content.lifetime = self.lifetimes.one(row)?.positive("duration");
        for mention in self.mentions.all(row).take(Content::MAX_PARTS) {
            content.mentions.extend(jids.of(&mention?, "jid_row_id")?.map(|id| id.to_string()));
        }
        let secret = self.secrets.one(row)?;
        content.secret = Some(secret.blob("message_secret").to_vec()).filter(|it| it.len() == 32);
        Ok(())
    }

    fn read_addons(&self, message: &mut Message, row: Option<i64>, jids: &Jids<'_>) -> Result<()> {
        let mut options = Vec::new();
        for option in self.options.all(row).take(Content::MAX_PARTS) {
            let option = option?;
            let hash = Sha256::digest(option.label("option_name").unwrap_or_default());
            options.push((option.integer("_id"), hash));
        }
        for addon in self.addons.all(row) {
            let addon = addon?;
            let key = addon.integer("_id");
            let reaction = self.reactions.one(key)?;
            let vote = self.votes.one(key)?;
            let mut hashes = Vec::new();
            for choice in self.choices.all(key).take(options.len()) {
                let chosen = choice?.integer("message_poll_option_id");
                hashes.extend(
                    options.iter().find(|(id, _)| *id == chosen).map(|(_, it)| it.to_vec()),
                );
            }
            let action = if reaction.exists() {
                Action::react(reaction.text("reaction").unwrap_or_default())
            } else if vote.exists() || !hashes.is_empty() {
                Action::Vote(Choices { hashes })
            } else {
                continue;
            };
            let at_ms = reaction.positive("sender_timestamp").or(vote.positive("sender_timestamp"));
            let at_ms = at_ms.or(addon.integer("timestamp")).unwrap_or(0);
            let named = jids.of(&addon, "sender_jid_row_id")?;
            message.add(author(&message.row.chat, addon.is("from_me"), named), at_ms, action);
        }
        Ok(())
    }
}
