//! The schema until 2022, with nearly all of a message in one row of `messages`.

use wa_common::Result;
use wa_proto::v1::{CallOutcome, ChatEventKind, MessageKind};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::{Content, File, Location, label};

use super::{attach, types};
use crate::database::Table;
use crate::message::{author, is_file};
use crate::record::Record;
use crate::{Database, Found, Message, is_status};

/// The `edit_version` of a message that was deleted for everyone.
const REVOKED: i64 = 7;

pub struct Older<'db> {
    pub messages: Table<'db>,
    quotes: Table<'db>,
}

impl<'db> Older<'db> {
    pub fn open(database: &'db Database) -> Result<Self> {
        Ok(Self {
            messages: database.table("messages", "key_remote_jid")?,
            quotes: database.table("messages_quotes", "_id")?,
        })
    }

    /// `media` is `message_media`, which has a row for the later files only.
    pub fn read(&self, record: &Record, media: &Table<'_>) -> Result<Found> {
        let message_type = record.integer("media_wa_type").unwrap_or(0);
        if record.text("key_id") == Some(types::FIRST_ROW) || types::is_plumbing(message_type) {
            return Ok(Found::Nothing);
        }
        let (Some(chat), Some(id)) = (record.id("key_remote_jid"), record.text("key_id")) else {
            return Ok(Found::Unreadable("without a chat or an id".to_owned()));
        };
        if is_status(&chat) {
            return Ok(Found::Nothing);
        }
        let named = record.id("remote_resource");
        let time = record.integer("timestamp").unwrap_or(0) / 1000;
        let kind = types::kind(message_type, record.integer("origin"));
        if record.integer("status") == Some(types::NOTICE_STATUS) && message_type == 0 {
            let message = Message::new(chat, id, types::actor(named), time, kind);
            let action = record.integer("media_size").unwrap_or(0);
            let people =
                java_strings(record.blob("thumb_image")).filter_map(ChatId::parse).collect();
            return Ok(types::notice(message, action, people, record.text("data")));
        }
        let sender = author(&chat, record.is("key_from_me"), named);
        let mut message = Message::new(chat, id, sender, time, kind);
        if types::is_deleted(message_type) || record.integer("edit_version") == Some(REVOKED) {
            message.delete();
        } else if kind == MessageKind::Event {
            let seconds = record.integer("media_duration").unwrap_or(0);
            message.set_notice(ChatEventKind::Timer, &[], Some(&seconds.to_string()));
        } else if kind == MessageKind::Call {
            let is_missed = message_type == types::MISSED_CALL;
            let outcome = if is_missed { CallOutcome::Missed } else { CallOutcome::Rang };
            let video = record.text("media_caption") == Some("video");
            message.set_call(video, outcome, record.positive("media_duration"));
        } else {
            message.set_delivery(types::delivery(record.integer("status")));
            read_content(&mut message, record, message_type, &media.one(record.integer("_id"))?);
            let content = message.content();
            let quote = self.quotes.one(record.positive("quoted_row_id"))?;
            content.reply_to = quote.text("key_id").map(|id| MessageId::new(id).to_string());
            content.forwarded = record.integer("forwarded").is_some_and(|flags| flags & 1 == 1);
            let mentions = record.text("mentioned_jids").unwrap_or_default().split(',');
            let mentions = mentions.filter_map(ChatId::parse).take(Content::MAX_PARTS);
            content.mentions = mentions.map(|id| id.to_string()).collect();
            if record.is("starred") {
                message.star();
            }
        }
        Ok(message.into())
    }
}

fn read_content(message: &mut Message, record: &Record, message_type: i64, media: &Record) {
    let caption = record.text("media_caption");
    match message.content().kind() {
        kind if is_file(kind) => {
            message.set_text(caption.filter(|text| Some(*text) != record.text("media_name")));
            if media.exists() {
                return attach(message, media);
            }
            message.set_file(File {
                mime_type: record.label("media_mime_type"),
                name: if kind == MessageKind::Document { record.label("media_name") } else { None },
                size: record.positive("media_size"),
                seconds: record.positive("media_duration"),
                ..File::default()
            });
            message.sha256 = record.hash("media_hash");
            let mut strings = java_strings(record.blob("thumb_image"));
            message.path = strings.find(|text| text.contains("Media/")).map(label);
        }
        MessageKind::Location => {
            message.set_text(caption);
            let mut place = record.text("media_name").unwrap_or_default().lines().map(label);
            message.set_location(Location {
                latitude: record.real("latitude").unwrap_or(0.0),
                longitude: record.real("longitude").unwrap_or(0.0),
                name: place.next(),
                address: place.next(),
                live: message_type == types::LIVE_LOCATION,
            });
        }
        MessageKind::Contact => {
            let several = java_strings(record.blob("raw_data"));
            let cards = record.text("data").into_iter().chain(several);
            for card in cards.filter(|text| text.starts_with("BEGIN:VCARD")) {
                message.add_card(card);
            }
        }
        MessageKind::ViewOnce => {}
        kind => {
            message.set_text(record.text("data").or(caption));
            if kind == MessageKind::Unsupported {
                message.unreadable = Some(format!("message {message_type}"));
            }
        }
    }
}

/// The strings in a serialised Java object: each is a `t`, its length in two bytes, and its text.
fn java_strings(mut object: &[u8]) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        while let Some((first, rest)) = object.split_first() {
            object = rest;
            if *first == b't'
                && let Some((length, rest)) = rest.split_first_chunk()
                && let Some((text, rest)) =
                    rest.split_at_checked(u16::from_be_bytes(*length).into())
                && let Ok(text) = str::from_utf8(text)
            {
                object = rest;
                return Some(text);
            }
        }
        None
    })
}
