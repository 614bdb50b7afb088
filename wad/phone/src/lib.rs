//! Reads a phone's own backup into facts for the archive. The file is untrusted: all that it
//! holds is bounded here, and any table or column may be missing.

mod android;
mod contacts;
mod crypt15;
mod database;
mod ios;
mod message;
mod record;
mod unpack;
mod wal;

pub use contacts::read_contacts;
pub use database::Database;
pub use message::Message;
pub use unpack::{Input, unpack};
use wa_common::{Error, Reason, Result};
use wa_proto::v1::ImportFormat;
use wad_archive::facts::{Fact, PartyChange};
use wad_archive::ids::{ChatId, Server};
use wad_archive::records::label;

pub enum Found {
    /// A name, or two ids of one person.
    Fact(Fact),
    Message(Box<Message>),
    /// A row that says nothing to a reader, such as the banner at the top of a chat.
    Nothing,
    /// A row that is left out, with its type.
    Unreadable(String),
}

/// An error stops the reading.
pub type Take<'a> = &'a mut dyn FnMut(Found) -> Result<()>;

pub trait Backup {
    fn format(&self) -> ImportFormat;

    /// How many times `read` gives something other than a [`Found::Fact`].
    fn rows(&self) -> u64;

    /// The time of its last message.
    fn as_of_ms(&self) -> Result<i64>;

    /// The numbers that it shows to be the account's. Many backups show none.
    fn own_numbers(&self) -> Result<Vec<ChatId>>;

    /// Gives the names first, and then the messages, chat by chat.
    fn read(&self, take: Take<'_>) -> Result<()>;
}

pub fn open(database: &Database) -> Result<Box<dyn Backup + '_>> {
    if database.has_table("ZWAMESSAGE") {
        return Ok(Box::new(ios::Ios::open(database)?));
    }
    if database.has_table("message") || database.has_table("messages") {
        let android = android::Android::open(database)?;
        if android.is_whatsapps() {
            return Ok(Box::new(android));
        }
    }
    let message = if contacts::are_in(database) {
        "The file holds the phone's names, and no messages. Give it as --contacts, beside the backup."
    } else {
        "The database is not one of WhatsApp's messages. Give msgstore.db or ChatStorage.sqlite."
    };
    Err(Error::new(Reason::InputInvalid, message))
}

/// The fact that two ids are one person's, if they are a number and a LID.
fn same_person(one: Option<ChatId>, other: Option<ChatId>, take: Take<'_>) -> Result<()> {
    match one.zip(other).and_then(|(one, other)| Fact::same_person(one, other)) {
        Some(fact) => take(Found::Fact(fact)),
        None => Ok(()),
    }
}

/// A phone shows a number where it has no name, and that is none.
fn name(
    id: &ChatId,
    text: Option<&str>,
    change: fn(String) -> PartyChange,
    take: Take<'_>,
) -> Result<()> {
    let name = label(text.unwrap_or_default().trim_matches(['\u{200E}', ' ']));
    if name.is_empty() || (id.is_person() && ChatId::of_number(&name).is_some()) {
        return Ok(());
    }
    take(Found::Fact(Fact::Party { id: id.clone(), at_ms: 0, change: change(name) }))
}

fn archived(id: &ChatId, take: Take<'_>) -> Result<()> {
    take(Found::Fact(Fact::Party { id: id.clone(), at_ms: 0, change: PartyChange::Archived(true) }))
}

/// Status updates are gone after a day, and are in no chat.
fn is_status(chat: &ChatId) -> bool {
    chat.server() == Server::Status || chat.as_str().ends_with("status")
}
