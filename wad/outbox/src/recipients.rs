//! The list of chats that writes may reach.

use redb::{ReadableTable, TableDefinition};
use wa_common::Result;
use wad_archive::Reader;
use wad_archive::ids::ChatId;
use wad_archive::store::TxResult;

use super::Outbox;

/// One value, which exists while the list is on.
pub const RECIPIENTS: TableDefinition<(), Vec<&str>> = TableDefinition::new("recipients");

/// `None` while the list is off.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recipients(pub Option<Vec<ChatId>>);

impl Recipients {
    /// Whether `chat` may be written to, under whichever of its ids it was listed.
    pub fn allow(&self, archive: &Reader<'_>, chat: &ChatId) -> TxResult<bool> {
        let Some(listed) = &self.0 else { return Ok(true) };
        for id in listed {
            if archive.is_same(id, chat)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn load(table: &impl ReadableTable<(), Vec<&'static str>>) -> TxResult<Recipients> {
    Ok(Recipients(table.get(())?.map(|ids| ids.value().into_iter().map(ChatId::stored).collect())))
}

impl Outbox {
    pub fn recipients(&self) -> Result<Recipients> {
        self.store.read(|tx| load(&tx.open_table(RECIPIENTS)?))
    }

    /// `change` runs outside the transaction, since it may wait for the archive. It runs again if
    /// someone else has changed the list meanwhile.
    pub fn change_recipients(
        &self,
        change: impl Fn(&mut Recipients) -> Result<()>,
    ) -> Result<Recipients> {
        loop {
            let before = self.recipients()?;
            let mut recipients = before.clone();
            change(&mut recipients)?;
            let is_stored = self.store.write(|tx| {
                let mut table = tx.open_table(RECIPIENTS)?;
                if load(&table)? != before {
                    return Ok(false);
                }
                match &recipients.0 {
                    Some(ids) => {
                        table.insert((), ids.iter().map(ChatId::as_str).collect::<Vec<_>>())?
                    }
                    None => table.remove(())?,
                };
                Ok(true)
            })?;
            if is_stored {
                return Ok(recipients);
            }
        }
    }
}
