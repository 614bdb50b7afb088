//! The phone's names for people: Android's `wa.db`, and `ContactsV2.sqlite` of an iPhone or a Mac.

use wa_common::{Error, Reason, Result};
use wad_archive::facts::PartyChange;
use wad_archive::ids::ChatId;

use crate::database::ROWID;
use crate::{Database, Take, name, same_person};

const ANDROID: &str = "wa_contacts";
const IOS: &str = "ZWAADDRESSBOOKCONTACT";

pub(crate) fn are_in(database: &Database) -> bool {
    database.has_table(ANDROID) || database.has_table(IOS)
}

pub fn read_contacts(database: &Database, take: Take<'_>) -> Result<()> {
    if !are_in(database) {
        let message = "The --contacts file holds no names. Give wa.db or ContactsV2.sqlite.";
        return Err(Error::new(Reason::InputInvalid, message).detail("argument", "contacts"));
    }
    for contact in database.table(ANDROID, ROWID)?.records() {
        let contact = contact?;
        if let Some(id) = contact.id("jid").filter(ChatId::is_person) {
            name(&id, contact.text("display_name"), PartyChange::BookName, take)?;
            name(&id, contact.text("wa_name"), PartyChange::PushName, take)?;
        }
    }
    for contact in database.table(IOS, ROWID)?.records() {
        let contact = contact?;
        if let Some(id) = contact.text("ZWHATSAPPID").and_then(ChatId::of_argument) {
            same_person(Some(id.clone()), contact.id("ZLID"), take)?;
            name(&id, contact.text("ZFULLNAME"), PartyChange::BookName, take)?;
        }
    }
    Ok(())
}
