//! `ChatStorage.sqlite`, as an iPhone or a Mac has it.

mod blobs;
mod notices;

use std::collections::HashSet;

use prost::Message as _;
use wa_common::Result;
use wa_proto::v1::{CallOutcome, Delivery, ImportFormat, MessageKind};
use wad_archive::facts::{PartyChange, Who};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::{Action, Content, File, Location, label};

use crate::database::{ROWID, Table};
use crate::message::{author, is_file};
use crate::record::Record;
use crate::{Backup, Database, Found, Message, Take, archived, is_status, name, same_person};

/// Its dates count from the start of 2001.
const EPOCH: i64 = 978_307_200;
const CARD_SEPARATOR: &str = "_$!<VCard-Separator>!$_";
const FORWARDED: i64 = 0x180;

const GROUP_NOTICE: i64 = 6;
const NOTICE: i64 = 10;
const DELETED: i64 = 14;
/// It only ties its photos together.
const ALBUM: i64 = 66;

pub struct Ios<'db> {
    database: &'db Database,
    messages: Table<'db>,
    messages_by_key: Table<'db>,
    messages_by_type: Table<'db>,
    chats: Table<'db>,
    members: Table<'db>,
    media: Table<'db>,
    media_by_message: Table<'db>,
    infos: Table<'db>,
}

impl<'db> Ios<'db> {
    pub fn open(database: &'db Database) -> Result<Self> {
        Ok(Self {
            database,
            messages: database.table("ZWAMESSAGE", "ZCHATSESSION")?,
            messages_by_key: database.table("ZWAMESSAGE", "Z_PK")?,
            messages_by_type: database.table("ZWAMESSAGE", "ZMESSAGETYPE")?,
            chats: database.table("ZWACHATSESSION", "Z_PK")?,
            members: database.table("ZWAGROUPMEMBER", "Z_PK")?,
            media: database.table("ZWAMEDIAITEM", "Z_PK")?,
            media_by_message: database.table("ZWAMEDIAITEM", "ZMESSAGE")?,
            infos: database.table("ZWAMESSAGEINFO", "ZMESSAGE")?,
        })
    }

    fn read_names(&self, take: Take<'_>) -> Result<()> {
        for chat in self.chats.records() {
            let chat = chat?;
            if let Some(id) = chat.id("ZCONTACTJID").filter(|id| !is_status(id)) {
                same_person(Some(id.clone()), chat.id("ZCONTACTIDENTIFIER"), take)?;
                name(&id, chat.text("ZPARTNERNAME"), PartyChange::Title, take)?;
                if chat.is("ZARCHIVED") {
                    archived(&id, take)?;
                }
            }
        }
        for person in self.database.table("ZWAPROFILEPUSHNAME", ROWID)?.records() {
            let person = person?;
            if let Some(id) = person.id("ZJID") {
                name(&id, person.text("ZPUSHNAME"), PartyChange::PushName, take)?;
            }
        }
        for member in self.members.records() {
            let member = member?;
            if let Some(id) = member.id("ZMEMBERJID") {
                name(&id, member.text("ZCONTACTNAME"), PartyChange::Title, take)?;
            }
        }
        Ok(())
    }

    fn read_message(&self, record: &Record) -> Result<Found> {
        let chat = self.chats.one(record.integer("ZCHATSESSION"))?.id("ZCONTACTJID");
        let (Some(chat), Some(id)) = (chat, record.text("ZSTANZAID")) else {
            return Ok(Found::Unreadable("without a chat or an id".to_owned()));
        };
        let message_type = record.integer("ZMESSAGETYPE").unwrap_or(0);
        if is_status(&chat) || message_type == ALBUM {
            return Ok(Found::Nothing);
        }
        let key = record.integer("Z_PK");
        let mut media = self.media.one(record.integer("ZMEDIAITEM"))?;
        if !media.exists() {
            media = self.media_by_message.one(key)?;
        }
        let member = self.members.one(record.integer("ZGROUPMEMBER"))?.id("ZMEMBERJID");
        let named = member.clone().or(record.id("ZFROMJID").filter(ChatId::is_person));
        let sender = author(&chat, record.is("ZISFROMME"), named);
        let mut message =
            Message::new(chat, id, sender, time_of(record), kind(message_type, &media));

        let event = record.integer("ZGROUPEVENTTYPE").unwrap_or(0);
        let metadata = blobs::Metadata::decode(media.blob("ZMETADATA")).unwrap_or_default();
        match message_type {
            GROUP_NOTICE => {
                return Ok(notices::of_group(message, event, member, record.text("ZTEXT")));
            }
            NOTICE => return Ok(notices::of_chat(message, event)),
            DELETED => message.delete(),
            _ if message.content().kind() == MessageKind::Call => {
                match metadata.call.and_then(|call| call.log) {
                    Some(call) if call.outcome == 0 => {
                        message.set_call(call.video, CallOutcome::Answered, call.seconds)
                    }
                    Some(call) => message.set_call(call.video, CallOutcome::Missed, None),
                    None => message.set_call(false, CallOutcome::Rang, None),
                }
            }
            _ => {
                let info = blobs::Info::decode(self.infos.one(key)?.blob("ZRECEIPTINFO"))
                    .unwrap_or_default();
                read_content(&mut message, record, &media, info.poll);
                if message.content().kind() == MessageKind::Unsupported {
                    message.unreadable = Some(format!("message {message_type}"));
                }
                let parent = self.messages_by_key.one(record.integer("ZPARENTMESSAGE"))?;
                let quoted = metadata.quoted_id.as_deref().or(parent.text("ZSTANZAID"));
                message.content().reply_to = quoted.map(|id| MessageId::new(id).to_string());
                read_marks(&mut message, record, info.reactions.unwrap_or_default());
            }
        }
        Ok(message.into())
    }
}

impl Backup for Ios<'_> {
    fn format(&self) -> ImportFormat {
        ImportFormat::Ios
    }

    fn rows(&self) -> u64 {
        self.messages.len()
    }

    fn as_of_ms(&self) -> Result<i64> {
        Ok(time_of(&self.messages.newest()?).saturating_mul(1000))
    }

    /// A group's notices are addressed to the account.
    fn own_numbers(&self) -> Result<Vec<ChatId>> {
        let mut numbers = HashSet::new();
        for notice in self.messages_by_type.all(Some(GROUP_NOTICE)) {
            numbers.extend(notice?.id("ZTOJID").filter(|id| id.phone().is_some()));
        }
        Ok(numbers.into_iter().collect())
    }

    fn read(&self, take: Take<'_>) -> Result<()> {
        self.read_names(take)?;
        for record in self.messages.records() {
            take(self.read_message(&record?)?)?;
        }
        Ok(())
    }
}

fn time_of(record: &Record) -> i64 {
    record.integer("ZMESSAGEDATE").unwrap_or(0).saturating_add(EPOCH)
}

fn kind(message_type: i64, media: &Record) -> MessageKind {
    match message_type {
        // 7 has a link, and the last three answer a business's buttons.
        0 | 7 | DELETED | 25 | 31 | 34 => MessageKind::Text,
        1 => MessageKind::Image,
        2 | 11 | 54 => MessageKind::Video,
        3 if media.text("ZVCARDSTRING").is_some_and(|it| it.starts_with("audio/ogg")) => {
            MessageKind::Voice
        }
        3 => MessageKind::Audio,
        4 => MessageKind::Contact,
        5 => MessageKind::Location,
        8 => MessageKind::Document,
        12 => MessageKind::Undecryptable,
        15 => MessageKind::Sticker,
        19 | 20 | 23 | 24 | 30 | 32 | 41 | 42 => MessageKind::Business,
        38 | 39 | 53 => MessageKind::ViewOnce,
        46 => MessageKind::Poll,
        59 => MessageKind::Call,
        _ => MessageKind::Unsupported,
    }
}

/// What the columns of `media` hold depends on the kind, whatever their names say.
fn read_content(message: &mut Message, record: &Record, media: &Record, poll: Option<blobs::Poll>) {
    let text = record.text("ZTEXT");
    let title = media.text("ZTITLE");
    match message.content().kind() {
        kind if is_file(kind) => {
            let is_document = kind == MessageKind::Document;
            let name = if is_document { text.or(title) } else { None };
            message.set_text(title.or(text).filter(|caption| Some(*caption) != name));
            message.set_file(File {
                mime_type: media.label("ZVCARDSTRING"),
                name: name.map(label),
                size: media.positive("ZFILESIZE"),
                seconds: if is_document { None } else { media.positive("ZMOVIEDURATION") },
                ..File::default()
            });
            message.path = media.label("ZMEDIALOCALPATH");
            message.sha256 = media.hash("ZVCARDNAME");
            let keys = blobs::MediaKey::decode(media.blob("ZMEDIAKEY")).unwrap_or_default();
            message.set_host(media.text("ZMEDIAURL"), &keys.key, keys.encrypted_sha256);
        }
        MessageKind::Location => {
            message.set_text(text);
            message.set_location(Location {
                latitude: media.real("ZLATITUDE").unwrap_or(0.0),
                longitude: media.real("ZLONGITUDE").unwrap_or(0.0),
                name: title.map(label),
                address: media.label("ZVCARDNAME"),
                live: false,
            });
        }
        MessageKind::Contact => {
            for card in
                media.text("ZVCARDSTRING").into_iter().flat_map(|it| it.split(CARD_SEPARATOR))
            {
                message.add_card(card);
            }
        }
        MessageKind::Poll => {
            let poll = poll.unwrap_or_default();
            message.set_text(poll.question.as_deref().or(text));
            let options = poll.options.iter().take(Content::MAX_PARTS);
            message.content().options = options.map(|option| label(&option.name)).collect();
            message.unreadable = Some("votes of a poll".to_owned());
        }
        MessageKind::ViewOnce => {}
        _ => message.set_text(text.or(title)),
    }
}

fn read_marks(message: &mut Message, record: &Record, reactions: blobs::Reactions) {
    message.set_delivery(match record.integer("ZMESSAGESTATUS") {
        Some(1) => Delivery::Accepted,
        Some(6) => Delivery::Delivered,
        Some(8) => Delivery::Read,
        _ => Delivery::Unspecified,
    });
    message.content().forwarded =
        record.integer("ZFLAGS").is_some_and(|flags| flags & FORWARDED == FORWARDED);
    for reaction in reactions.others.into_iter().take(Content::MAX_PARTS) {
        let sender = author(&message.row.chat, false, ChatId::parse(&reaction.sender));
        message.add(sender, reaction.at_ms, Action::react(&reaction.emoji));
    }
    if let Some(reaction) = reactions.own {
        message.add(Who::Me, reaction.at_ms, Action::react(&reaction.emoji));
    }
    if record.is("ZSTARRED") {
        message.star();
    }
}
