//! Android's `msgstore.db`. A file that was moving from the older schema has rows in both.

mod calls;
mod current;
mod older;
mod types;

use calls::Calls;
use current::Current;
use older::Older;
use wa_common::Result;
use wa_proto::v1::{ImportFormat, MessageKind};
use wad_archive::facts::PartyChange;
use wad_archive::ids::ChatId;
use wad_archive::records::File;

use crate::database::{ROWID, Table};
use crate::record::Record;
use crate::{Backup, Database, Found, Message, Take, archived, name, same_person};

/// The column by which a table belongs to a message.
const MESSAGE: &str = "message_row_id";

pub struct Android<'db> {
    database: &'db Database,
    jids: Jids<'db>,
    current: Current<'db>,
    older: Older<'db>,
    calls: Calls<'db>,
}

/// The ids of people and chats, by their row numbers.
struct Jids<'db>(Table<'db>);

impl Jids<'_> {
    /// The id that a column of `record` refers to.
    fn of(&self, record: &Record, column: &str) -> Result<Option<ChatId>> {
        let jid = self.0.one(record.positive(column))?;
        Ok(match jid.text("user").zip(jid.text("server")) {
            Some((user, server)) => ChatId::parse(&format!("{user}@{server}")),
            None => jid.id("raw_string"),
        })
    }
}

impl<'db> Android<'db> {
    pub fn open(database: &'db Database) -> Result<Self> {
        let jids = Jids(database.table("jid", "_id")?);
        Ok(Self {
            current: Current::open(database)?,
            older: Older::open(database)?,
            calls: Calls::open(database, &jids)?,
            database,
            jids,
        })
    }

    /// Other programs have tables of these names too.
    pub fn is_whatsapps(&self) -> bool {
        self.current.messages.has_column("key_id") || self.older.messages.has_column("key_id")
    }

    fn read_names(&self, take: Take<'_>) -> Result<()> {
        for pair in self.database.table("jid_map", ROWID)?.records() {
            let pair = pair?;
            same_person(
                self.jids.of(&pair, "lid_row_id")?,
                self.jids.of(&pair, "jid_row_id")?,
                take,
            )?;
        }
        for table in ["chat", "chat_list"] {
            for chat in self.database.table(table, ROWID)?.records() {
                let chat = chat?;
                if let Some(id) = self.jids.of(&chat, "jid_row_id")?.or(chat.id("key_remote_jid")) {
                    name(&id, chat.text("subject"), PartyChange::Title, take)?;
                    if chat.is("archived") {
                        archived(&id, take)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// A call may be a row of its chat as well as of the log, under another id.
    fn unless_logged(&self, found: Found) -> Found {
        match &found {
            Found::Message(message) if self.calls.has(&message.row) => Found::Nothing,
            _ => found,
        }
    }
}

impl Backup for Android<'_> {
    fn format(&self) -> ImportFormat {
        ImportFormat::Android
    }

    fn rows(&self) -> u64 {
        self.current.messages.len() + self.older.messages.len() + self.calls.log.len()
    }

    fn as_of_ms(&self) -> Result<i64> {
        let current = self.current.messages.newest()?.integer("timestamp");
        Ok(current.max(self.older.messages.newest()?.integer("timestamp")).unwrap_or(0))
    }

    fn own_numbers(&self) -> Result<Vec<ChatId>> {
        self.calls.own_numbers(&self.jids)
    }

    fn read(&self, take: Take<'_>) -> Result<()> {
        self.read_names(take)?;
        for record in self.current.messages.records() {
            take(self.unless_logged(self.current.read(&record?, &self.jids)?))?;
        }
        for record in self.older.messages.records() {
            take(self.unless_logged(self.older.read(&record?, &self.current.media)?))?;
        }
        for record in self.calls.log.records() {
            take(calls::read(&record?, &self.jids)?)?;
        }
        Ok(())
    }
}

/// Takes a row of `message_media`, which both schemas have.
fn attach(message: &mut Message, media: &Record) {
    let is_document = message.content().kind() == MessageKind::Document;
    message.set_file(File {
        mime_type: media.label("mime_type"),
        // That of any other file is one that the phone made up.
        name: if is_document { media.label("media_name") } else { None },
        size: media.positive("file_length").or(media.positive("file_size")),
        width: media.positive("width"),
        height: media.positive("height"),
        seconds: media.positive("media_duration"),
        ..File::default()
    });
    message.path = media.label("file_path");
    message.sha256 = media.hash("file_hash");
    let address = media.text("direct_path").or(media.text("message_url"));
    message.set_host(address, media.blob("media_key"), media.hash("enc_file_hash"));
}
